"""From a table's draws to the quantiles that the engine is given."""

import numpy as np
import polars as pl

from hedgerow.tables.rows.forecasts import ForecastList
from hedgerow.tables.samples.draws import SUMMARY_LEVELS, Samples


def summarised(draws: ForecastList, names: tuple[str, ...]) -> tuple[ForecastList, pl.DataFrame]:
    """The quantiles of each forecast, and a row for each with its lists of `path` and `value`."""
    rows = draws.to_frame().rename({"column": "path"})
    samples = rows.group_by("item", "expert", maintain_order=True).agg("path", "value")
    size = len(SUMMARY_LEVELS)
    item, expert = (samples[name].to_numpy().repeat(size) for name in ("item", "expert"))
    column = np.tile(np.arange(size, dtype=np.int32), samples.height)
    quantiles = Samples.of(samples["value"]).quantiles().ravel()
    samples = samples.with_columns(expert=pl.Series(names, dtype=pl.String)[samples["expert"]])
    return ForecastList(item, expert, column, quantiles), samples

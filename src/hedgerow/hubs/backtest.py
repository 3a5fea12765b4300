"""Scores by horizon: the combination, the median of the models, and the hub's own ensembles."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from hedgerow.hubs.config import Question
from hedgerow.hubs.season import Season, cell_keys
from hedgerow.results import Result
from hedgerow.shapes import Floats

ALL_HORIZONS = "all"


def score_by_horizon(result: Result, question: Question, ensembles: Season | None) -> pl.DataFrame:
    """A row for each horizon and forecaster. `combined_loss` is ours on that one's forecasts."""
    card, keys = result.scorecard, result.prepared.keys
    rivals = {("combined", "combined"): card.predictions, ("median", "median"): card.median}
    if ensembles is not None:
        rivals |= {(name, "ensemble"): said for name, said in _aligned(result, question, ensembles)}
    horizons = (
        keys["horizon" if "horizon" in keys else "days_ahead"].cast(pl.String).fill_null("NA")
    )
    names = sorted(horizons.unique(), key=lambda h: float("inf") if h == "NA" else float(h))
    group = horizons.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64)
    ours = card.loss.evaluate(card.predictions, card.targets)
    parts = [
        pl.DataFrame(
            {"target": question.target, "output_type": question.output_type, "horizon": labels}
            | {"name": name, "kind": kind}
            | card.judge(said, card.targets, ours, who, len(labels))
        )
        for who, labels in ((group, names), (0 * group, [ALL_HORIZONS]))
        for (name, kind), said in rivals.items()
    ]
    scores = pl.concat(parts).filter(pl.col("forecasts") > 0).fill_nan(None)
    return scores.sort(pl.col("horizon").cast(pl.Enum([*names, ALL_HORIZONS])), maintain_order=True)


def _aligned(result: Result, question: Question, ensembles: Season) -> Iterator[tuple[str, Floats]]:
    """Each ensemble's forecasts, laid out as the result's predictions are."""
    prepared = result.prepared
    items = cell_keys(ensembles.hub, prepared.keys).with_row_index("item")
    cells = ensembles.cells(question).join(items, prepared.keys.columns, nulls_equal=True)
    column = pl.lit(0)
    if (labels := prepared.layout.columns.labels) is not None:
        column = (
            pl.col("output_type_id")
            .cast(pl.Enum(labels.cast(pl.String)), strict=False)
            .to_physical()
        )
    rows = ensembles.forecasts.rows_of(
        cells["cell"], cells.select("item", column=column)
    ).drop_nulls()
    for (name,), own in sorted(rows.partition_by("model_id", as_dict=True).items()):
        said = np.full(result.scorecard.predictions.shape, np.nan)
        said[own["item"].to_numpy(), own["column"].to_numpy()] = own["value"].to_numpy()
        yield str(name), said

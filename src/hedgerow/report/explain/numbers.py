"""The split of the chosen forecasts' moves, averaged over them."""

import numpy as np
import polars as pl

from hedgerow.analysis.moves import split
from hedgerow.report.source import Source
from hedgerow.shapes import Integers

PARTS = ("own_change", "reweighting", "came_or_went")
#: An effect this small beside the forecasts is only rounding.
ROUNDING = 1e-13


class Move:
    """`pairs` is 2 x pairs: the items before, and now."""

    def __init__(self, source: Source, pairs: Integers, column: int) -> None:
        said = _said(source, np.unique(pairs), column)
        before, now = (
            pl.DataFrame({"item": items}).with_row_index("pair").join(said, "item").drop("item")
            for items in pairs
        )
        rows = now.join(before, ["pair", "code"], "full", suffix="_before", coalesce=True)
        rows = rows.sort("pair", "code").with_columns(pl.col("^weight.*$").fill_null(0))
        pair = rows["pair"].to_numpy().astype(np.int64)
        forecasts, weights = (rows[f"{n}_before", n].to_numpy().T for n in ("forecast", "weight"))
        terms = np.nan_to_num(weights * forecasts)
        mixed = np.array([np.bincount(pair, each) for each in terms], np.float64)
        #: 2 x pairs: the forecasts, before and now.
        self.combined = source.card.predictions[pairs, column] if source.samples is None else mixed
        self.previous, self.forecast = self.combined.mean(axis=1).tolist()

        found, count = split(pair, forecasts, weights, self.combined), pairs.shape[1]
        was, is_ = found.counted
        left, absent = was & ~is_ & (weights[0] != 0), np.isnan(forecasts[1])
        rows = rows.with_columns(
            **{part: getattr(found, part) for part in PARTS},
            came=is_ & ~was & (weights[1] != 0),
            went=left & absent,
            fenced=left & ~absent,
        )
        experts = rows.group_by("code", maintain_order=True).agg(
            pl.mean("forecast_before", "forecast"),
            pl.sum("weight_before", "weight", *PARTS) / count,
            pl.sum("came", "went", "fenced"),
        )
        noise, effects = ROUNDING * np.abs(self.combined).mean(), pl.col(PARTS)
        experts = experts.with_columns(
            pl.when(effects.abs() > noise).then(effects).otherwise(0.0),
            expert=source.experts[experts["code"]],
        )
        size = pl.sum_horizontal(effects.abs())
        #: Per `expert`, largest effect first: its mean forecasts and weights, its `PARTS`, and how
        #: often it `came`, `went` and was `fenced`.
        self.experts = experts.sort(-size, -pl.col("weight").abs(), "expert")
        rest = np.mean([found.total_weight, found.correction, self.combined[1] - mixed[1]], axis=1)
        #: The `shift` is the correction itself, now.
        self.total_weight, correction, self.shift = np.where(abs(rest) > noise, rest, 0).tolist()
        self.parts = self.experts[PARTS].sum().row(0, named=True) | {"correction": correction}
        self.parts["reweighting"] += self.total_weight


def _said(source: Source, items: Integers, column: int) -> pl.DataFrame:
    """Each expert's forecast and weight in these items. Shadow experts take no part."""
    entries = source.entries_of(items)
    weights, forecasts = source.trace.weights[entries.position], entries.forecasts[:, column]
    said = pl.DataFrame({"item": entries.item, "code": entries.expert, "forecast": forecasts})
    if source.samples is None:
        return said.with_columns(weight=weights[:, column]).drop_nans("forecast")
    # A sample is explained by its mean. The table knows it by name, and by its own order of items.
    names, places = pl.Series(source.panel.names)[entries.expert], source.order[entries.item]
    said = said.with_columns(weight=weights.mean(axis=1), expert=names, at=places)
    means = source.samples.select("expert", at="item", forecast=pl.col("value").list.mean())
    return said.drop_nans("forecast").drop("forecast").join(means, ["at", "expert"])

"""The split of the chosen forecasts' moves, averaged over them."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hedgerow.analysis.moves import split
from hedgerow.report.source import Source
from hedgerow.shapes import Floats, Integers

PARTS = ("own_change", "reweighting", "came_or_went")
#: An effect this small beside the forecasts is only rounding.
ROUNDING = 1e-13


@dataclass(frozen=True)
class Move:
    combined: Floats
    """2 x pairs: the forecasts, before and now."""
    experts: pl.DataFrame
    """Per expert: its `code`, mean forecasts and weights, `PARTS`, and how often it `came`,
    `went` and was `fenced`."""
    total_weight: float
    correction: float
    shift: float
    """The correction itself, now."""


def move(source: Source, pairs: Integers, column: int) -> Move:
    """`pairs` is 2 x pairs: the items before, and now."""
    said = _said(source, np.unique(pairs), column)
    before, now = (
        pl.DataFrame({"item": items}).with_row_index("pair").join(said, "item").drop("item")
        for items in pairs
    )
    rows = now.join(before, ["pair", "code"], "full", suffix="_before", coalesce=True)
    rows = rows.with_columns(pl.col("weight", "weight_before").fill_null(0)).sort("pair", "code")
    pair = rows["pair"].to_numpy().astype(np.int64)
    forecasts, weights = (rows[f"{n}_before", n].to_numpy().T for n in ("forecast", "weight"))
    combined = source.card.predictions[pairs, column]
    if source.means is not None:
        combined = np.stack(
            [np.bincount(pair, each) for each in np.nan_to_num(weights * forecasts)]
        )

    found, count = split(pair, forecasts, weights, combined), pairs.shape[1]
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
    noise = ROUNDING * np.abs(combined).mean()
    experts = experts.with_columns(
        pl.when(pl.col(part).abs() > noise).then(part).otherwise(0.0) for part in PARTS
    )
    shift = combined[1] - np.bincount(pair, np.nan_to_num(weights[1] * forecasts[1]))
    rest = np.mean([found.total_weight, found.correction, shift], axis=1)
    return Move(combined, experts, *np.where(np.abs(rest) > noise, rest, 0).tolist())


def _said(source: Source, items: Integers, column: int) -> pl.DataFrame:
    """Each expert's forecast and weight in these items. Shadow experts take no part."""
    entries = source.entries_of(items)
    weights = source.trace.weights[entries.position]
    said = pl.DataFrame({"item": entries.item, "code": entries.expert})
    if source.means is not None:
        said = said.with_columns(weight=weights.mean(axis=1))
        return said.filter(~np.isnan(entries.forecasts[:, 0])).join(source.means, ["item", "code"])
    said = said.with_columns(weight=weights[:, column], forecast=entries.forecasts[:, column])
    return said.drop_nans("forecast")

"""The measures of accuracy that planners report, for point forecasts.

Each is a total over a size, and both add up across series. So any share of the series can be
summed on its own, as Spark's workers do.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import polars as pl

from hedgerow.analysis.scores import Scorecard
from hedgerow.errors import InputError

#: Before a metric's name: the rival's own figure, and the combination's on the same forecasts.
SIDES = ("", "combined_")
#: What the naive forecast is measured on. A step is anything that sorts as time does.
OUTCOMES = pl.Schema({"series": pl.Int32, "step": pl.Int64, "outcome": pl.Float64})
_WEIGHT, _NAIVE, _NAIVE_SQUARE = pl.col("weight"), pl.col("naive"), pl.col("naive_square")
_SCALED_WEIGHT = pl.when(_NAIVE > 0).then(_WEIGHT)


class Metric(NamedTuple):
    """(Σ total / Σ size) ** power, over the series."""

    error: Callable[[pl.Expr], pl.Expr]
    """What is summed within a series, by weight, given forecast − outcome."""
    size: pl.Expr = _WEIGHT
    power: float = 1
    scaled: Callable[[pl.Expr], pl.Expr] | None = None
    """A series' total from that sum, if they differ."""


METRICS = {
    "mae": Metric(abs),
    "rmse": Metric(lambda error: error**2, power=0.5),
    "wape": Metric(abs, pl.col("volume")),
    "bias": Metric(lambda error: error),
    "mase": Metric(abs, _SCALED_WEIGHT, scaled=lambda total: total / _NAIVE),
    # As in the M5 competition, each series takes its own root before they are averaged.
    "rmsse": Metric(
        lambda error: error**2,
        _SCALED_WEIGHT,
        scaled=lambda total: _WEIGHT * (total / _WEIGHT / _NAIVE_SQUARE).sqrt(),
    ),
}


def naive_errors(outcomes: pl.DataFrame, seasonality: int) -> pl.DataFrame:
    """Per `series`: how far an `outcome` lies from the one a season before, in order of `step`."""
    steps = outcomes.drop_nulls("step").group_by("series", "step").agg(pl.max("outcome"))
    change = pl.col("outcome").diff(seasonality)
    by_series = steps.sort("series", "step").group_by("series")
    errors = by_series.agg(naive=change.abs().mean(), naive_square=(change**2).mean())
    return errors.filter(_NAIVE > 0)


def totals(
    card: Scorecard, items: pl.DataFrame, naive: pl.DataFrame, metrics: Sequence[str]
) -> pl.DataFrame:
    """A row per `group` and forecaster, with each metric's totals and size.

    `items` has a `group` and a `series` for each item of the panel. One with no group, or with a
    row weight of 0, is left out.
    """
    column, panel = _point_column(card), card.panel
    items = items.with_columns(
        outcome=pl.Series(panel.outcomes, nan_to_null=True),
        combined_forecast=pl.Series(card.predictions[:, column], nan_to_null=True),
        weight=pl.Series(card.row_weight).replace(0, None),
    )
    outcome, keys = pl.col("outcome"), ("group", "series", "who")
    sums = {"forecasts": pl.len().cast(pl.Int64), "weight": _WEIGHT.sum()}
    sums["volume"] = (_WEIGHT * outcome.abs()).sum()
    terms = {"forecasts": pl.col("forecasts")}
    for name in metrics:
        error, size, _, scaled = METRICS[name]
        terms[f"{name}_size"] = size
        if scaled:
            terms["unscaled"] = pl.col("forecasts") * _NAIVE.is_null()
        for side in SIDES:
            sums[side + name] = (_WEIGHT * error(pl.col(f"{side}forecast") - outcome)).sum()
            total = pl.col(side + name)
            terms[side + name] = pl.when(_WEIGHT > 0).then(scaled(total)) if scaled else total
    parts = (
        items[item]
        .with_columns(who=who, forecast=pl.Series(forecasts[:, column], nan_to_null=True))
        .drop_nulls()
        .group_by(keys)
        .agg(**sums)
        for item, who, forecasts in card.forecasts()
    )
    by_series = pl.concat(parts).group_by(keys).sum().join(naive, "series", "left").sort(keys)
    table = by_series.select("group", "who", **terms).group_by("group", "who").sum()
    table = table.sort("group", "who")
    return table.select("group", *card.forecasters[table["who"]], *terms)


def figures(metrics: Sequence[str], ratio: Callable[[str, str], Any]) -> list[Any]:
    """The final columns, in polars or Spark. `ratio` divides two columns of the totals."""
    return [
        (ratio(side + name, f"{name}_size") ** METRICS[name].power).alias(side + name)
        for side in SIDES
        for name in metrics
    ]


def _point_column(card: Scorecard) -> int:
    """Among quantiles, the median is the point forecast."""
    if card.levels is not None and 0.5 in card.levels:
        return card.levels.index(0.5)
    if card.panel.columns > 1:
        raise InputError(
            "evaluate measures point forecasts, or quantiles that include the level 0.5. For other "
            "distributions, read the scores (--scores)."
        )
    return 0

"""Why a combined forecast moved: an exact split of the change between two of them.

A forecast is Σ w x + a correction. Those who took part in both rounds are the *stayers*. Their
weights are scaled up to u, with the same total as w. Their weighted mean is the consensus m. Then

    Σ w x = Σ u x over the stayers + Σ w (x − m) over the others,

so an expert who comes or goes counts by how far it lies from those who stay. With Δ for the change
and a bar for the mean of the two rounds, the stayers' sum changes by

    Σ ū Δx  +  Σ Δu (x̄ − m̄)  +  m̄ ΔΣw:

their own changes, the shifts of weight among them, and a term that is 0 if weights sum to 1. No
other part changes when a constant is added to every forecast, and exchanging the rounds only
changes the signs.
"""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from hedgerow.shapes import Flags, Floats, Integers

#: A forecast with no weight counts as absent if it is this many times further out than is usual.
FAR = 3
_MEDIANS: tuple[Literal["lower", "higher"], ...] = ("lower", "higher")


class Split(NamedTuple):
    """The first four are per row, and the last two per pair."""

    own_change: Floats
    reweighting: Floats
    came_or_went: Floats
    counted: Flags
    """2 x rows: whether the expert took part, before and now."""
    total_weight: Floats
    correction: Floats
    """The change in whatever lies between Σ w x and the forecast, sorted quantiles included."""


def split(pair: Integers, forecasts: Floats, weights: Floats, combined: Floats) -> Split:
    """Split each pair's move. The first axis of the other arguments is before, now.

    `combined` has a column for each pair. `forecasts` and `weights` have one for each row, which is
    an expert in a `pair`. An absent expert has a forecast of NaN and a weight of 0.
    """

    def total(values: Floats) -> Floats:
        return np.stack([np.bincount(pair, side, combined.shape[1]) for side in values])

    def per_total(values: Floats, totals: Floats) -> Floats:
        return values / np.where(totals > 0, totals, 1)

    counted = ~np.isnan(forecasts) & ~_set_aside(pair, forecasts - combined[:, pair], weights)
    x, stays = np.where(counted, forecasts, 0), counted.all(axis=0)

    # Sizes stand in for weights, since negative ones could sum to 0.
    size = np.abs(weights) * stays
    size = np.where(total(size)[:, pair] > 0, size, size[::-1])
    share = per_total(size, total(size)[:, pair])
    midway = per_total(total(np.abs(weights) * x).sum(axis=0), total(np.abs(weights)).sum(axis=0))
    consensus = np.where(total(size) > 0, total(share * x), midway)

    passing, gap = weights * ~stays, x - consensus[:, pair]
    kept = weights * stays + share * total(passing)[:, pair]
    return Split(
        own_change=kept.mean(axis=0) * _change(x),
        reweighting=_change(kept) * gap.mean(axis=0),
        came_or_went=_change(passing * gap),
        counted=counted,
        total_weight=_change(total(weights)) * consensus.mean(axis=0),
        correction=_change(combined - total(weights * x)),
    )


def _set_aside(pair: Integers, misses: Floats, weights: Floats) -> Flags:
    """Fenced forecasts. As a stayer's, a wild one would give two huge parts that cancel."""
    distance = np.abs(misses)
    sides = pl.DataFrame(distance.T, orient="row").fill_nan(None)
    lower, upper = (
        sides.select(pl.all().quantile(0.5, end).over(pl.Series(pair))).to_numpy().T
        for end in _MEDIANS
    )
    # Of two experts, the upper median is the one in doubt, and the lower may be the forecast.
    usual = np.max([lower, upper[::-1], distance[::-1]], axis=0)
    return np.asarray((weights == 0) & (distance > FAR * usual))


def _change(values: Floats) -> Floats:
    return np.asarray(values[1] - values[0])

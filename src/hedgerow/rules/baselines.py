"""Combinations that learn nothing, and are famously hard to beat."""

import math

from hedgerow.compiler.jit import inlined
from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import is_present
from hedgerow.compiler.parts import Scratch
from hedgerow.rules.base import Rule, WeightRule, weighted_mean
from hedgerow.rules.selection import around, summary
from hedgerow.rules.settings import number, settle
from hedgerow.shapes import Floats


class Mean(WeightRule):
    """A baseline: the mean of those present."""

    def weigh(self, present: Floats, weights: Floats) -> None:
        for i in lanes(len(present)):
            weights[i] = 1.0


class TrimmedMean(Rule):
    """A baseline: the mean of those present, less the share `trim` at each end."""

    trim: float = 0.1

    work = Scratch()

    def __post_init__(self) -> None:
        settle(self, "trim", number("trim", self.trim, 0, 0.5, ends="[]"))

    def predict(
        self, forecasts: Floats, present: Floats, combined: Floats, weights: Floats
    ) -> None:
        for cell in range(len(combined)):
            combined[cell] = trimmed_mean(forecasts[cell], self.trim, self.work, weights[cell])


class Median(Rule):
    """A baseline: the median of those present."""

    trim = 0.5
    work = Scratch()
    predict = TrimmedMean.predict


@inlined
def trimmed_mean(forecasts: Floats, trim: float, work: Floats, weights: Floats) -> float:
    """The mean of the middle ranks. Equal forecasts share the weight of the ranks they span."""
    whole = summary(forecasts)
    count, low, high = int(whole[0]), math.nan, math.nan
    cut = min(int(trim * count + 1e-9), (count - 1) // 2)
    if count - 2 * cut > 2:
        low, high = around(forecasts, whole, cut)[0], around(forecasts, whole, count - 1 - cut)[0]
    elif count:
        low, high = around(forecasts, whole, (count - 1) / 2)
    below = at_low = above = at_high = 0
    for i in lanes(len(forecasts)):
        x = forecasts[i]
        below, at_low = below + (is_present(x) & (x < low)), at_low + (x == low)
        above, at_high = above + (is_present(x) & (x > high)), at_high + (x == high)
    low_share, high_share = (below + at_low - cut) / at_low, (above + at_high - cut) / at_high
    for i in lanes(len(forecasts)):
        x = forecasts[i]
        work[i] = low_share if x == low else high_share if x == high else (low < x) & (x < high)
    return weighted_mean(forecasts, work, weights)[0]

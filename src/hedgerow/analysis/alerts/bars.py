"""The one test that every measure is put to: is it far beyond what its own past has shown?

Each measure has a bar, which stands a margin above the largest of its recent values. An odd value
leaves the bar where it is, or one fault would hide the next. Heights are logarithms to base 2, so
a step of 1 is a doubling in any units.
"""

from typing import Any

import numpy as np

from hedgerow.analysis.alerts.checks import CHECKS
from hedgerow.compiler.jit import inlined_with

BAR = np.dtype([("height", "f4"), ("age", "u1"), ("lasted", "u1")])
#: A bar only learns from its first values, which in daily rounds cover each day of the week.
WARM_UP = 7
#: In about this many rounds, a bar sinks most of the way to what later values need.
_MEMORY = 100
#: Heights that differ by less are equal but for rounding.
_ROUNDING = 1e-3

LIMITS = np.array([(check.floor, check.margin, check.lasts) for check in CHECKS], np.float64)
#: Exact arithmetic, so that a backtest and daily runs agree.
helper = inlined_with(fastmath=False)


@helper
def excess(bar: Any, measure: float, check: int) -> float:
    """By how many doublings the measure clears its bar, or 0. The bar then takes it in.

    `lasted` counts the odd values running. It stays 0 during the warm-up.
    """
    floor, margin, lasts = LIMITS[check, 0], LIMITS[check, 1], LIMITS[check, 2]
    above, is_warm = 0.0, bar["age"] == WARM_UP
    if measure > floor and (is_warm or (floor > 0 and bar["age"] > 0)):
        above = np.log2(measure) - bar["height"]
    if above > _ROUNDING and is_warm and bar["lasted"] < lasts:
        bar["lasted"] += 1
        return above
    bar["lasted"] = 0
    needed = max(margin * measure, floor)
    if needed > 0:
        height = np.log2(needed)
        if bar["age"] > 0 and bar["height"] > height:
            height = bar["height"] + (height - bar["height"]) / _MEMORY
        bar["height"], bar["age"] = height, min(bar["age"] + 1, WARM_UP)
    return above if above > _ROUNDING and not is_warm else 0.0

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
#: After this many odd values running, they are taken as usual.
LASTS = 30
#: In about this many rounds, a bar sinks most of the way to what later values need.
_MEMORY = 100
#: Heights that differ by less are equal but for rounding.
_ROUNDING = 1e-3

_LIMITS = np.array([(np.log2(c.floor) if c.floor else -np.inf, np.log2(c.margin)) for c in CHECKS])
#: Exact arithmetic, so that a backtest and daily runs agree.
helper = inlined_with(fastmath=False)


@helper
def excess(bar: Any, measure: float, check: int) -> float:
    """By how many doublings the measure clears its bar, or 0. The bar then takes it in.

    `lasted` counts the odd values running. It stays 0 during the warm-up.
    """
    floor, margin = _LIMITS[check, 0], _LIMITS[check, 1]
    height = np.log2(measure) if measure > 0 else -np.inf
    above = height - bar["height"] if height - bar["height"] > _ROUNDING else 0.0
    is_warm = bar["age"] == WARM_UP
    if above and is_warm and bar["lasted"] < LASTS:
        bar["lasted"] += 1
        return float(above)
    # A floor gives even a young bar a meaning, and so shows what is ordinary in the table.
    is_early_sign = not is_warm and bar["age"] > 0 and floor > -np.inf
    bar["lasted"], needed = 0, max(height + margin, floor)
    if needed > -np.inf:
        if bar["age"] > 0 and bar["height"] > needed:
            needed = bar["height"] + (needed - bar["height"]) / _MEMORY
        bar["height"], bar["age"] = needed, min(bar["age"] + 1, WARM_UP)
    return float(above) if is_early_sign else 0.0

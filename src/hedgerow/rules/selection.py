"""Order statistics, by counting the values below a pivot.

No value moves, so each count runs in vectors. A few counts are enough, since each pivot is
interpolated between two values whose ranks are known. NaN is absent.
"""

import math

from hedgerow.compiler.jit import inlined
from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import HIGHEST, LOWEST, larger, smaller
from hedgerow.losses.base import ROUNDING
from hedgerow.shapes import Floats

#: How many values there are, and their least, mean and greatest.
Summary = tuple[float, float, float, float]
#: After so many tries, the values may span many magnitudes, and interpolation cannot be relied on.
PATIENCE = 7


@inlined
def summary(values: Floats) -> Summary:
    count, total, least, most = 0, 0.0, HIGHEST, LOWEST
    for i in lanes(len(values)):
        here = abs(values[i]) < HIGHEST
        value, banished = (values[i], 0.0) if here else (0.0, HIGHEST)
        count, total = count + here, total + value
        least, most = smaller(least, value + banished), larger(most, value - banished)
    return float(count), least, total / max(count, 1), most


@inlined
def distances_from(centre: float, values: Floats, distances: Floats) -> None:
    """Fill in each one's distance, which is 0 within rounding, and NaN for the absent."""
    for i in lanes(len(values)):
        distance = abs(values[i] - centre)
        distances[i] = 0.0 if distance <= ROUNDING * abs(centre) else distance


@inlined
def middle_pair(values: Floats) -> tuple[float, float]:
    """The two values whose mean is the median."""
    whole = summary(values)
    return around(values, whole, (whole[0] - 1) / 2)


@inlined
def around(values: Floats, whole: Summary, rank: float) -> tuple[float, float]:
    """The values at `rank`, rounded down and up, in ascending order from 0. There must be some."""
    count, low, pivot, high = whole
    # `low` has the rank `first`, and `high` the rank `last`. Each try moves one of them inwards.
    first, last, caution, rose, tries = 0.0, count - 1, 1.0, False, 0
    while first < rank < last and last - first > 1 and low < high:
        count, below, above = split(values, pivot if low <= pivot < high else low)
        if count - 1 < rank < count:
            return below, above
        rises = count <= rank
        first, low = (count, above) if rises else (first, low)
        last, high = (last, high) if rises else (count - 1, below)
        # An end that stays put has ties or a long tail beside it, so its pull fades ever faster.
        caution = smaller(caution * caution, 0.5) if tries and rises == rose else 1.0
        step, rose, tries = caution * (high - low) / (last - first), rises, tries + 1
        pivot = high - step * (last - rank) if rises else low + step * (rank - first)
        if tries >= PATIENCE and tries % 2:
            pivot = halfway_in_magnitude(low, high)
    return high if rank == last else low, low if rank == first else high


@inlined
def halfway_in_magnitude(low: float, high: float) -> float:
    size = math.sqrt(larger(abs(low), 1e-300)) * math.sqrt(larger(abs(high), 1e-300))
    return 0.0 if low < 0 < high else size if high > 0 else -size


@inlined
def split(values: Floats, pivot: float) -> tuple[float, float, float]:
    """How many values are at most `pivot`, the greatest of them, and the least of the others."""
    count, below, above = 0, LOWEST, HIGHEST
    for i in lanes(len(values)):
        value = values[i]
        count += value <= pivot
        below = larger(below, value if value <= pivot else LOWEST)
        above = smaller(above, value if value > pivot else HIGHEST)
    return float(count), below, above

"""Order statistics in linear time."""

from hedgerow.compiler.jit import inlined
from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import is_present, larger, smaller
from hedgerow.shapes import LARGEST, Floats


@inlined
def gather_present(values: Floats, into: Floats) -> int:
    """Copy the values that are present to the start of `into`, and count them."""
    count = 0
    for i in range(len(values)):
        into[count] = values[i]
        count += is_present(values[i])
    return count


@inlined
def select(values: Floats, rank: int) -> float:
    """The value at `rank` in ascending order. Moves smaller values before it, larger after."""
    start, stop, draw = 0, len(values), 0
    while stop - start > 1:
        # Pivots from fixed places would take quadratic time on forecasts that come sorted.
        draw, third = (draw * 1103515245 + 12345) & 0x7FFFFFFF, (stop - start) // 3
        first = start + (draw * (stop - start - 2 * third) >> 31)
        a, b, c = values[first], values[first + third], values[first + 2 * third]
        pivot = larger(smaller(a, b), smaller(larger(a, b), c))
        split = _partition(values, start, stop, pivot, False)
        if split == start:  # The pivot is the least, so set aside all its copies.
            split = _partition(values, start, stop, pivot, True)
            if rank < split:
                break
        start, stop = (start, split) if rank < split else (split, stop)
    return values[rank]


@inlined
def middle_pair(values: Floats) -> tuple[float, float]:
    """The two values whose mean is the median. Reorders `values`."""
    half = len(values) // 2
    high = select(values, half)
    low = high if len(values) % 2 else -LARGEST
    for i in lanes(half):
        low = larger(low, values[i])
    return low, high


@inlined
def _partition(values: Floats, start: int, stop: int, pivot: float, inclusive: bool) -> int:
    """Move values below the pivot to the front. It always swaps, as a branch would mispredict."""
    split = start
    for i in range(start, stop):
        value = values[i]
        values[i] = values[split]
        values[split] = value
        split += value <= pivot if inclusive else value < pivot
    return split

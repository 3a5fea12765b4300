"""Lets a series' successive rounds share one roster, for as long as its experts stay the same."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.compiler.jit import kernel
from hedgerow.shapes import Flags, Integers, Narrow, offsets


class SharedRosters(NamedTuple):
    of_round: Integers
    """Per round: which roster it has."""
    start: Integers
    """Per roster, and one more: where it starts in `codes`."""
    codes: Integers

    @classmethod
    def of(cls, series: Integers, roster_start: Integers, roster: Narrow) -> "SharedRosters":
        # As bytes, codes of every width need only one compiled function.
        data = np.ascontiguousarray(roster).view(np.uint8)
        new, widths = _are_new(series, roster_start * roster.itemsize, data), np.diff(roster_start)
        codes = roster[new.repeat(widths)].astype(np.int64, copy=False)
        return cls(np.cumsum(new) - 1, offsets(widths[new]), codes)


@kernel
def _are_new(series: Integers, start: Integers, data: NDArray[np.uint8]) -> Flags:
    new = np.empty(len(series), dtype=np.bool_)
    for k in range(len(series)):
        size = start[k + 1] - start[k]
        differs = k == 0 or series[k] != series[k - 1] or size != start[k] - start[k - 1]
        if not differs:
            before, now = data[start[k - 1] :], data[start[k] :]
            for at in range(size):
                differs |= before[at] != now[at]
        new[k] = differs
    return new

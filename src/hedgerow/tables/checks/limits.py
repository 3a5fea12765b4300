"""The largest tables that are taken on."""

import sys
from contextlib import suppress
from pathlib import Path

import psutil

from hedgerow.errors import InputError
from hedgerow.tables.options import spell

MOST_CELLS = 500_000_000
#: Beyond this many cells, the rounds must be no emptier than one forecast in `MOST_PADDING`.
MOST_SPARSE_CELLS = 100_000_000
MOST_PADDING = 20

#: A run holds a forecast and a weight for each cell.
_BYTES_PER_CELL = 16
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_cells(cells: int, filled: int) -> None:
    """Refuse to lay out `filled` numbers in this many cells, if that is too many."""
    if cells > MOST_SPARSE_CELLS and cells > MOST_PADDING * filled:
        raise InputError(
            f"The table's {filled:,} forecasts would spread over {cells:,} cells, as each round "
            "holds all of its items by all of its experts, levels and classes. If these have "
            f"little in common, tell them apart with {spell('series')}, not {spell('item')}."
        )
    if cells > MOST_CELLS:
        raise InputError(
            f"The table needs {cells:,} cells, and the limit is {MOST_CELLS:,}. Combine its series "
            "in several calls."
        )
    check_memory(cells * _BYTES_PER_CELL)


def check_memory(needed: int) -> None:
    """Refuse work that needs more memory than this process can get."""
    if needed > (free := max(free_memory(), 0)):
        raise InputError(
            f"It needs about {needed >> 20:,} MB of memory, and {free >> 20:,} MB are free. "
            "Split the input by series, or run with more memory."
        )


def free_memory() -> int:
    """The bytes left under the tightest of the machine's, the container's and the shell's limit."""
    used = psutil.Process().memory_info()
    room = [psutil.virtual_memory().available]
    with suppress(OSError, ValueError):
        room.append(int(_CONTAINER_LIMIT.read_text()) - used.rss)
    if sys.platform == "linux":
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (cap := psutil.Process().rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                room.append(cap - taken)
    return int(min(room))

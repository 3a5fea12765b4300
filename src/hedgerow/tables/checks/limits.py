"""The largest tables that are taken on."""

from hedgerow.errors import InputError
from hedgerow.tables.options import spell

MOST_CELLS = 500_000_000
#: Beyond this many cells, the rounds must be no emptier than one forecast in `MOST_PADDING`.
MOST_SPARSE_CELLS = 100_000_000
MOST_PADDING = 20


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

"""Steps that bring the layouts that people have into the one that roles describe.

Each step is a pure function of a `TableInput`, and leaves alone a table that is not of its kind.
"""

from hedgerow.tables.reshape.categories import with_categories_listed
from hedgerow.tables.reshape.cutoffs import with_cutoffs
from hedgerow.tables.reshape.dates_across import with_dates_down
from hedgerow.tables.reshape.loose_times import with_latest_settled
from hedgerow.tables.reshape.margins import with_dated_index, without_totals
from hedgerow.tables.reshape.table_input import TableInput
from hedgerow.tables.reshape.time_parts import with_times_joined

__all__ = ["TableInput", "tidy"]

_STEPS = (
    with_dates_down,
    with_dated_index,
    without_totals,
    with_times_joined,
    with_cutoffs,
    with_categories_listed,
    with_latest_settled,
)


def tidy(given: TableInput) -> TableInput:
    """Take every step. The options that come back say what the steps settled."""
    for step in _STEPS:
        given = step(given)
    return given

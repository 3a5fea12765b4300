"""Steps that bring the layouts that people have into the one that roles describe.

Each is a pure function, and leaves alone a table that is not of its kind.
"""

from hedgerow.tables.reshape.dates_across import with_dates_down
from hedgerow.tables.reshape.loose_times import with_latest_settled
from hedgerow.tables.reshape.margins import with_dated_index, without_totals
from hedgerow.tables.reshape.table_input import TableInput
from hedgerow.tables.reshape.time_parts import with_times_joined
from hedgerow.tables.roles.forecasts import with_categories_listed
from hedgerow.tables.roles.nixtla import with_cutoffs

__all__ = ["TableInput", "tidy"]


def tidy(given: TableInput) -> TableInput:
    """Take every step. The options that come back say what the steps settled."""
    for step in (with_dates_down, with_dated_index, without_totals, with_times_joined):
        given = step(given)
    frame, outcomes = with_cutoffs(given.frame, given.options), given.outcomes
    options = with_categories_listed(frame, outcomes, given.options)
    outcome = given.column("outcome") if outcomes is None else None
    return TableInput(frame, outcomes, with_latest_settled(frame, options, outcome), given.notes)

"""What pandas and spreadsheets add at a table's edges: an index, and a row of totals."""

from contextlib import suppress
from math import isclose

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.tables.cells.numbers import as_text, read_numbers
from hedgerow.tables.cells.times import holds_dates
from hedgerow.tables.options import Options
from hedgerow.tables.reshape.table_input import TableInput
from hedgerow.tables.roles.headers import is_index

#: A total may be the sum of figures that were rounded after it was taken.
_ROUNDING = 5e-3
#: With fewer figures above them, small whole numbers add up by chance.
_ENOUGH_FIGURES = 6


def with_dated_index(given: TableInput) -> TableInput:
    """An index of dates that was saved without a name is the time, as it is in pandas."""
    frame, _, options, _ = given
    if options.time is not None or options.experts is not None or given.column("time"):
        return given
    for name in filter(is_index, frame.columns):
        if name not in options.mentioned and holds_dates(frame[name]):
            return given._replace(frame=frame.rename({name: "time"}))
    return given


def without_totals(given: TableInput) -> TableInput:
    """Leave out a last row that adds up those above it."""
    if not _ends_in_totals(given.frame, given.options):
        return given
    outcomes = given.outcomes
    if outcomes is not None and outcomes.height == given.frame.height:
        outcomes = outcomes[:-1] if _summed(outcomes[:, -1], given.options) else outcomes
    shorter = given._replace(frame=given.frame[:-1], outcomes=outcomes)
    return shorter.noting("Skipped the last row, which holds the totals of those above it.")


def _ends_in_totals(frame: pl.DataFrame, options: Options) -> bool:
    if frame.height < 3:
        return False
    figures = []
    for column in frame.get_columns()[::-1]:  # Figures, which settle it soonest, come last.
        if column[-1:].has_nulls() or is_index(column.name):
            continue
        if (count := _summed(column, options)) is not None:
            figures += [count] * (count > 1)
        elif not _is_label(column):
            return False
    return len(figures) > 1 and sum(figures) >= _ENOUGH_FIGURES


def _summed(column: pl.Series, options: Options) -> int | None:
    """If the last cell is the sum of those above it: how many of them are not 0."""
    with suppress(InputError):
        # The last cell is cheap to read, and rules out a column of names or dates.
        last, above = read_numbers(column[-1:], options)[0] or 0, read_numbers(column[:-1], options)
        # A last row that merely resembles one large figure above it is no total.
        exceeds_each = not (np.abs(above.to_numpy()) >= abs(last) * (1 - 2 * _ROUNDING)).any()
        if isclose(last, above.sum(), rel_tol=_ROUNDING if exceeds_each else 1e-9):
            return int((above != 0).sum())
    return None


def _is_label(column: pl.Series) -> bool:
    """Whether the last cell is a word that no other row has."""
    if column.dtype != pl.String or any(map(str.isdigit, column[-1])):
        return False
    return not (as_text(column[:-1]) == column[-1]).any()

"""Lining up two files that share no key, in which a blank row may be a missing value."""

from itertools import product

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.grid import Table


def in_step(forecasts: Table, outcomes: Table) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Both tables, with the blank rows that it takes to match them by position."""
    tables = forecasts, outcomes
    spaced = [_rows(table, table.gaps) for table in tables]
    if len(spaced[0]) == len(spaced[1]):
        return _taken(forecasts, spaced[0]), _taken(outcomes, spaced[1])
    fits = {
        (_padded(ours, len(theirs)), _padded(theirs, len(ours)))
        for ours, theirs in product(*map(_readings, tables))
        if -outcomes.spare <= len(theirs) - len(ours) <= forecasts.spare
    }
    if len(fits) == 1:
        ours, theirs = fits.pop()
        return _taken(forecasts, ours), _taken(outcomes, theirs)
    if not (forecasts.gaps or outcomes.gaps):
        return forecasts.frame, outcomes.frame
    raise InputError(
        "The outcomes are matched to the forecasts by position, but it is not clear which blank "
        f"rows count: the forecasts have {len(spaced[0]):,} rows, {len(forecasts.gaps):,} of them "
        f"blank, and the outcomes {len(spaced[1]):,}, {len(outcomes.gaps):,} of them blank. Write "
        "NA for a missing value and remove the other blank rows, or give both a column of times."
    )


#: A table's rows by their places, with -1 for a blank one.
_Rows = tuple[int, ...]


def _readings(table: Table) -> set[_Rows]:
    """A lone column has no other way to write an empty cell. Elsewhere a gap may be for the eye."""
    return {_rows(table, table.gaps), _rows(table, table.gaps if table.frame.width == 1 else [])}


def _rows(table: Table, gaps: list[int]) -> _Rows:
    return tuple(np.insert(np.arange(table.frame.height), gaps, -1).tolist())


def _padded(rows: _Rows, length: int) -> _Rows:
    return rows + (-1,) * (length - len(rows))


def _taken(table: Table, rows: _Rows) -> pl.DataFrame:
    places = pl.Series(rows, dtype=pl.Int64).replace(-1, None)
    return table.frame.select(pl.all().gather(places))

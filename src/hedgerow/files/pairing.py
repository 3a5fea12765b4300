"""Lining up two files that share no key, in which a blank row may be a missing value."""

from itertools import product

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.grid import Table

#: A table's rows by their places, with -1 for a blank one.
_Rows = tuple[int, ...]


def in_step(forecasts: Table, outcomes: Table) -> list[pl.DataFrame]:
    """Both tables, with the blank rows that it takes to match them by position."""
    tables = forecasts, outcomes
    readings = [_readings(table) for table in tables]
    ours, theirs = (each[0] for each in readings)
    # Blank rows at its end may pad the shorter one.
    spare = [table.blanks.count(table.frame.height) for table in tables]
    fits = {
        (a + (-1,) * (len(b) - len(a)), b + (-1,) * (len(a) - len(b)))
        for a, b in ([(ours, theirs)] if len(ours) == len(theirs) else product(*readings))
        if -spare[1] <= len(b) - len(a) <= spare[0]
    }
    if len(fits) == 1:
        places = (pl.Series(rows, dtype=pl.Int64).replace(-1, None) for rows in fits.pop())
        return [t.frame.select(pl.all().gather(at)) for t, at in zip(tables, places, strict=True)]
    if -1 not in ours + theirs:
        return [forecasts.frame, outcomes.frame]
    raise InputError(
        "The outcomes are matched to the forecasts by position, but it is not clear which blank "
        f"rows count: the forecasts have {len(ours):,} rows, {ours.count(-1):,} of them "
        f"blank, and the outcomes {len(theirs):,}, {theirs.count(-1):,} of them blank. Write "
        "NA for a missing value and remove the other blank rows, or give both a column of times."
    )


def _readings(table: Table) -> list[_Rows]:
    """A lone column has no other way to write an empty cell. Elsewhere a gap may be for the eye."""
    height, width = table.frame.shape
    gaps = [above for above in table.blanks if above < height]
    spaced = tuple(np.insert(np.arange(height), gaps, -1).tolist())
    return [spaced] if width == 1 else [spaced, tuple(range(height))]

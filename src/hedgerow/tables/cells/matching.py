"""Matching the keys of two tables, which may have been saved with different types."""

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.shapes import Integers
from hedgerow.tables.cells.codes import Indexes, constant, encode, group
from hedgerow.tables.cells.numbers import as_text
from hedgerow.tables.cells.times import parse_times
from hedgerow.tables.options import spell
from hedgerow.tables.wording import quoted


def alike(ours: pl.Series, theirs: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Both columns in one type. Text stays exact unless the other side has numbers or times."""
    types = (ours.dtype, theirs.dtype)
    if types[0] == types[1]:
        return ours, theirs
    if any(dtype.is_temporal() for dtype in types):
        return comparable(parse_times(ours), parse_times(theirs))
    if any(dtype.is_numeric() or dtype == pl.Boolean for dtype in types):
        return _as_numerals(ours), _as_numerals(theirs)
    return as_text(ours), as_text(theirs)


def _as_numerals(column: pl.Series) -> pl.Series:
    """Text in which 1, 01, 1.0 and TRUE read the same."""
    text = as_text(column).str.to_lowercase().replace({"true": "1", "false": "0"})
    return text.str.replace(r"^0+(\d)", "${1}").str.replace(r"^(-?\d+)\.0*$", "${1}")


def comparable(ours: pl.Series, theirs: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Two columns of parsed times in one type."""
    if ours.null_count() == len(ours):
        return ours.cast(theirs.dtype), theirs
    if theirs.null_count() == len(theirs) or ours.dtype == theirs.dtype:
        return ours, theirs.cast(ours.dtype)
    if ours.dtype.is_numeric() and theirs.dtype.is_numeric():
        return ours.cast(pl.Float64), theirs.cast(pl.Float64)
    raise InputError(
        f"Times such as {quoted(ours.drop_nulls()[0])} in {ours.name!r} cannot be compared with "
        f"{quoted(theirs.drop_nulls()[0])} in {theirs.name!r}. Write both as dates or both as "
        f"numbers, or describe them with {spell('time_format')}, such as '%Y' for years."
    )


def shared_codes(ours: pl.DataFrame, theirs: pl.DataFrame) -> tuple[Indexes, Indexes]:
    """Number the rows of two tables so that equal keys, column by column, get equal numbers."""
    pairs = zip(ours, theirs, strict=True)
    keys = [encode(pl.concat(alike(here, there))) for here, there in pairs]
    label = group(constant(ours.height + theirs.height), *keys).label
    return label[: ours.height], label[ours.height :]


def look_up(ours: pl.DataFrame, theirs: pl.DataFrame) -> Integers:
    """For each of our rows: a row of theirs with the same keys, or -1."""
    here, there = shared_codes(ours, theirs)
    rows = np.full(len(here) + len(there), -1)
    rows[there] = np.arange(len(there))
    return rows[here]

"""Key columns as small integers, so that grouping and sorting never touch text."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.shapes import Flags, Integers, Narrow
from hedgerow.tables.cells.numbers import as_text, filled
from hedgerow.tables.wording import CellError, misread

Indexes = NDArray[np.int32]
#: polars' streaming engine splits one column among threads, and keeps its hash tables in the
#: cache. Below so many rows that does not repay the cost of starting it.
_WORTH_STREAMING = 20_000


class Codes(NamedTuple):
    """A number per row that sorts as the row's key does, and is less than `size`."""

    values: Narrow
    size: int


class Groups(NamedTuple):
    """Rows with equal keys, numbered in the keys' order."""

    label: Indexes
    """Per row: its group."""
    first: Indexes
    """Per group: its first row."""

    @property
    def codes(self) -> Codes:
        return Codes(self.label, len(self.first))


def encode(column: pl.Series) -> Codes:
    return encode_with_values(column)[0]


def encode_with_values(column: pl.Series) -> tuple[Codes, pl.Series]:
    """The column's codes, and the value of each code. Null sorts last.

    The order of two values never depends on the others, so neither does the order of any sum.
    """
    if not (column.dtype.is_numeric() or column.dtype.is_temporal()):
        column = as_text(column)
    values = filled(distinct_values(column))
    if column.dtype == pl.String:
        values = _in_natural_order(values)
        codes = _evaluated(pl.first().cast(pl.Enum(values)).to_physical(), column)
    else:
        values = values.sort()
        codes = values.search_sorted(column)
    codes = codes.cast(pl.Int32)
    if column.has_nulls():
        codes, values = codes.set(column.is_null(), len(values)), values.extend_constant(None, 1)
    return Codes(codes.to_numpy(), len(values)), values


def distinct_values(column: pl.Series) -> pl.Series:
    """In no particular order."""
    return _evaluated(pl.first().unique(), column)


def _evaluated(expression: pl.Expr, column: pl.Series) -> pl.Series:
    if len(column) < _WORTH_STREAMING:
        return column.to_frame().select(expression).to_series()
    return column.to_frame().lazy().select(expression).collect(engine="streaming").to_series()


def _in_natural_order(text: pl.Series) -> pl.Series:
    """Numbers first and by value, so that a CSV's keys sort as the typed table's do."""
    if (numbers := text.cast(pl.Float64, strict=False)).count():
        return text.to_frame().sort(pl.lit(numbers), pl.first(), nulls_last=True).to_series()
    return text.sort()


def constant(rows: int) -> Codes:
    return Codes(np.broadcast_to(np.int32(0), rows), 1)


def arrange(*keys: Codes) -> tuple[Indexes, Flags]:
    """The stable order that sorts rows by the keys, and which sorted rows start a new key.

    Sorting numbers is several times quicker than finding their order, so the row number rides
    along in the low bits of each merged key.
    """
    rows = len(keys[0].values)
    bits = rows.bit_length()
    merged = _merge(*keys, constant(rows)._replace(size=1 << bits))
    del keys  # They may have been made for this call, with an entry for each forecast.
    merged |= np.arange(rows, dtype=np.int32)
    merged.sort()
    order = merged.astype(np.int32)
    order &= (1 << bits) - 1
    merged >>= bits
    return order, changes(merged)


def _merge(*keys: Codes) -> Integers:
    """One number per row that sorts as the keys do."""
    merged, size = np.zeros(len(keys[0].values), np.int64), 1
    for key in (key for key in keys if key.size > 1):
        if size * key.size >= 2**63:
            distinct, merged = np.unique(merged, return_inverse=True)
            size = len(distinct)
        merged *= key.size
        merged += key.values
        size *= key.size
    return merged


def group(*keys: Codes) -> Groups:
    return grouped(*arrange(*keys))


def grouped(order: Indexes, starts: Flags) -> Groups:
    """The groups of rows that were arranged so."""
    label = np.empty(len(order), np.int32)
    label[order] = run_numbers(starts)
    return Groups(label, order[starts])


def changes(*columns: NDArray[np.generic]) -> Flags:
    """Which rows differ from the row before. The first does."""
    differs = np.zeros(len(columns[0]), np.bool_)
    differs[:1] = True
    for column in columns:
        differs[1:] |= column[1:] != column[:-1]
    return differs


def run_numbers(starts: Flags) -> Indexes:
    """Per row: which run it is in, given the rows that start one."""
    numbers = starts.astype(np.int32)
    numbers.cumsum(out=numbers)
    numbers -= 1
    return numbers


def places_in_runs(starts: Flags) -> Integers:
    """Per row: how many of its run come before it."""
    return np.arange(len(starts)) - np.flatnonzero(starts)[run_numbers(starts)]


@contextmanager
def standing_for(column: pl.Series, cells: pl.Series) -> Iterator[None]:
    """While its distinct `cells` are read in a column's place, errors name the column's own row."""
    try:
        yield
    except CellError as error:
        rows = (as_text(column) == as_text(cells)[error.row]).arg_true()
        raise misread(column, rows[0], error.why) from None

"""The pieces that messages and notes are made of."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from hedgerow.errors import InputError
from hedgerow.shapes import Flags

_FIRST_LISTED, _LAST_LISTED = 8, 4


def listing(values: Iterable[object]) -> str:
    """The values, quoted. Of many, only the first and the last few."""
    every = list(values)
    if (hidden := len(every) - _FIRST_LISTED - _LAST_LISTED) <= 1:
        return ", ".join(map(quoted, every))
    return f"{listing(every[:_FIRST_LISTED])}, {hidden:,} more, {listing(every[-_LAST_LISTED:])}"


def quoted(value: object) -> str:
    if value is None:
        return "nothing"
    return repr(value[:60]) if isinstance(value, str) else str(value)


def counted(count: object, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def place(frame: pl.DataFrame, columns: Sequence[str], row: int) -> str:
    """A row by its keys, such as: store 'A', week 3."""
    return ", ".join(f"{name} {quoted(frame[name][int(row)])}" for name in columns)


class CellError(InputError):
    """Its arguments are the column's name, the row, what the cell reads, and what is wrong."""

    def __str__(self) -> str:
        name, row, cell, why = self.args
        shown = f"{cell:.12g}" if isinstance(cell, float) else quoted(cell)
        return f"Column {name!r}, row {row + 1}, reads {shown}, {why}"


def misread(column: pl.Series, row: int, why: str) -> CellError:
    return CellError(column.name, row, column[row], why)


@contextmanager
def standing_for(column: pl.Series, cells: pl.Series) -> Iterator[None]:
    """While its distinct `cells` are read in a column's place, errors name the column's own row."""
    try:
        yield
    except CellError as error:
        _, at, _, why = error.args
        is_it = column.cast(pl.String) == cells[at : at + 1].cast(pl.String)
        raise misread(column, is_it.arg_true()[0], why) from None


def refuse_cells(column: pl.Series, wrong: pl.Series | Flags, why: str) -> None:
    """Name the first of these cells, if there is one."""
    if wrong.any():
        raise misread(column, pl.Series(wrong).arg_true()[0], why)


def refuse_empty(
    name: str | None, rows: Iterable[int], holds: str, remedy: str = "Fill it in"
) -> None:
    for row in rows:
        raise InputError(
            f"Column {name!r} is empty in row {row + 1}, which holds {holds}. {remedy}, or remove "
            "the row."
        )


def first_line(error: BaseException) -> str:
    """Of a library's message, which may go on to quote a whole query or file."""
    return str(error).partition("\n")[0][:200]


def ceiling_percent(share: float) -> str:
    """Rounded up, since it is a limit."""
    return f"{math.ceil(100 * share):,}%"

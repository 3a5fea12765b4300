"""The pieces that messages and notes are made of."""

import math
from collections.abc import Iterable, Sequence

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
    """One cell is at fault."""

    row: int
    why: str


def misread(column: pl.Series, row: int, why: str) -> CellError:
    shown = f"{cell:.12g}" if isinstance(cell := column[row], float) else quoted(cell)
    error = CellError(f"Column {column.name!r}, row {row + 1}, reads {shown}, {why}")
    error.row, error.why = row, why
    return error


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

"""The pieces that messages and notes are made of."""

import math
from collections.abc import Iterable, Sequence

import polars as pl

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


def ceiling_percent(share: float) -> str:
    """Rounded up, since it is a limit."""
    return f"{math.ceil(100 * share):,}%"

"""Rows of a text file with too few cells, which may lack their last ones or one in the middle."""

from collections.abc import Callable

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.header import show
from hedgerow.shapes import Integers
from hedgerow.tables.cells.numbers import ABSENT, reads_as_number

#: Tells from a file's column names whether the last is that of the outcomes.
EndsInOutcome = Callable[[list[str]], bool]


def count_cells(data: bytes, separator: str, skip_lines: int) -> tuple[Integers, Integers]:
    """Per row below the skipped lines: its number of cells, and the line on which it ends."""
    characters = np.frombuffer(data, np.uint8)
    ends = np.append(np.flatnonzero(characters == ord("\n")), len(data))
    characters = characters[ends[skip_lines - 1] + 1 :]
    ends = ends[skip_lines:] - ends[skip_lines - 1] - 1
    marks, quotes = (np.flatnonzero(characters == ord(each)) for each in (separator, '"'))
    lines = np.flatnonzero((np.searchsorted(quotes, ends) % 2 == 0) | (ends == len(characters)))
    if len(quotes):
        marks = marks[np.searchsorted(quotes, marks) % 2 == 0]
    return np.diff(np.searchsorted(marks, ends[lines]), prepend=0) + 1, lines + skip_lines + 1


def check_short_rows(
    body: pl.DataFrame,
    rows: Integers,
    cells: Integers,
    lines: Integers,
    names: list[str],
    ends_in_outcome: EndsInOutcome,
) -> str | None:
    """Refuse a short row, unless its last value could not belong in a later column.

    `rows` are those of `body` that hold data, and `cells` and `lines` are theirs. The last rows may
    lack the outcome, which is yet to come. Returns a note if they do.
    """
    named = max(at for at, name in enumerate(names) if name) + 1
    # Some programs end every row with a separator.
    usual = max(named, int(np.bincount(cells, minlength=1).argmax()))
    short, note = cells < usual, None
    latest = np.logical_and.accumulate(cells[::-1] == named - 1)[::-1]
    if latest.any() and not latest.all() and ends_in_outcome(names[:named]):
        note = f"From line {lines[latest][0]} on, rows have no last cell, {names[named - 1]!r}."
        short &= ~latest
    if not short.any():
        return note
    kinds = np.column_stack([_kinds(column) for column in body[rows, :named]])
    whole, kinds, lacking = kinds[cells >= usual], kinds[short], usual - cells[short]
    last = named - 1 - (kinds[:, ::-1] > 0).argmax(axis=1)
    kind, doubtful = kinds[np.arange(len(last)), last], np.zeros(len(last), np.bool_)
    for at, held in enumerate(np.bitwise_or.reduce(whole, axis=0)):
        doubtful |= (last < at) & (at <= last + lacking) & (kind & (held or 0xFF) > 0)
    for at in np.flatnonzero(short)[doubtful][:1]:
        raise InputError(
            f"Line {lines[at]}, {show(body.row(int(rows[at])))}, has {cells[at]} cells where "
            f"{usual} are expected, and nothing shows which are missing. Give every row all its "
            "separators, also those of empty cells at its end. If a spreadsheet left them out, "
            "give the workbook itself."
        )
    return note


def _kinds(column: pl.Series) -> Integers:
    """Per cell: 0 if it is absent, and a bit each for a number, a date or code, and a word."""
    text = column.fill_null("").str.strip_chars().str.to_lowercase()
    kinds = (text.is_in(ABSENT), reads_as_number(text), text.str.contains(r"^\d"))
    return np.select([each.to_numpy() for each in kinds], [0, 1, 2], 4).astype(np.uint8)

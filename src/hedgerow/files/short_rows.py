"""Rows of a text file with too few cells, which may lack their last ones or one in the middle."""

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.files import grid
from hedgerow.shapes import Integers
from hedgerow.tables.cells.numbers import ABSENT, reads_as_number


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


def refuse_shifted(
    body: pl.DataFrame, rows: Integers, cells: Integers, lines: Integers, header: grid.Row
) -> None:
    """Refuse a short row, unless its last value could not belong in a later column.

    `rows` are those of `body` that hold data, and `cells` and `lines` are theirs.
    """
    named = max(at for at, name in enumerate(header) if name and name.strip()) + 1
    # Some programs end every row with a separator.
    usual = max(named, int(np.bincount(cells, minlength=1).argmax()))
    if not (short := cells < usual).any():
        return
    kinds = np.column_stack([_kinds(column) for column in body[rows, :named]])
    whole, kinds, lacking = kinds[~short], kinds[short], usual - cells[short]
    last = named - 1 - (kinds[:, ::-1] > 0).argmax(axis=1)
    kind, doubtful = kinds[np.arange(len(last)), last], np.zeros(len(last), np.bool_)
    for at, held in enumerate(np.bitwise_or.reduce(whole, axis=0)):
        doubtful |= (last < at) & (at <= last + lacking) & (kind & (held or 0xFF) > 0)
    for at in np.flatnonzero(short)[doubtful][:1]:
        raise InputError(
            f"Line {lines[at]}, {grid.show(body.row(int(rows[at])))}, has {cells[at]} cells where "
            f"{usual} are expected, and nothing shows which are missing. Give every row all its "
            "separators, also those of empty cells at its end. If a spreadsheet left them out, "
            "give the workbook itself."
        )


def _kinds(column: pl.Series) -> Integers:
    """Per cell: 0 if it is absent, and a bit each for a number, a date or code, and a word."""
    text = column.fill_null("").str.strip_chars().str.to_lowercase()
    kinds = (text.is_in(ABSENT), reads_as_number(text), text.str.contains(r"^\d"))
    return np.select([each.to_numpy() for each in kinds], [0, 1, 2], 4).astype(np.uint8)

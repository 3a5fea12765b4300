"""What a row of text cells looks like: figures, words or a comment."""

import re
from collections.abc import Sequence

from hedgerow.tables.cells.numbers import ABSENT

Row = Sequence[str | None]

FIGURE = r"^[-+−(]?[$€£]?[.,]?\d"


def filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell and cell.strip()]


def has_figure(row: Row) -> bool:
    return any(re.match(FIGURE, cell) for cell in filled(row))


def all_absent(row: Row) -> bool:
    return all(cell.lower() in (*ABSENT, "inf", "-inf") for cell in filled(row))


def is_comment(row: Row) -> bool:
    """Unlike a header #, a code #N/A, or the figures of store #1."""
    first, *others = filled(row) or [""]
    if not first.startswith("#") or all_absent([first]) or (first == "#" and others):
        return False
    return first.lstrip("#").startswith(" ") or not has_figure(others)


def words_above_figures(row: Row, below: Row) -> set[str]:
    """The cells that would name columns of figures, if this row were a header."""
    pairs = zip(row, below, strict=False)
    words = (cell for cell, under in pairs if has_figure([under]) and not all_absent([cell]))
    return set() if has_figure(row) else set(map(str, words))


def show(row: Row) -> str:
    return repr(", ".join(filled(row))[:60])

"""Telling rows of words from rows of figures, and so finding those that name the columns."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median_high
from typing import NamedTuple

from hedgerow.errors import InputError
from hedgerow.tables.cells.numbers import ABSENT
from hedgerow.tables.roles.headers import is_year, merged_names, refuse_patterns

Row = Sequence[str | None]

FIGURE = r"^[-+−(]?[$€£]?[.,]?\d"
#: The header must be among this many rows at the top.
HEAD_ROWS = 200
#: pandas writes three for columns of two levels.
_MOST_HEADER_ROWS = 4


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


class Header(NamedTuple):
    names: list[str]
    """Per column, and empty where it has none."""
    first: int
    last: int


def find_header(head: Sequence[Row]) -> Header:
    """One row if that names every column, or else the fewest neighbouring rows that do better."""
    rows = [[] if is_comment(row) else row for row in head]
    at = _fullest(rows if any(map(filled, rows)) else head)
    if at and is_comment(head[at - 1]):  # NumPy writes its header as a comment.
        named = words_above_figures(head[at - 1], head[at])
        at -= bool(named) and len(filled(head[at - 1])) >= len(filled(head[at]))
    reach = range(max(at - _MOST_HEADER_ROWS, 0), min(at + _MOST_HEADER_ROWS, len(head) - 1))
    spans = [
        (first, last) for first in reach for last in reach if _is_header(rows, first, last, at)
    ]
    headers = (
        Header(merged_names(head[first : last + 1]), first, last)
        for first, last in [(at, at), *sorted(spans, key=lambda span: span[1] - span[0])]
    )
    return min(headers, key=lambda header: _faults(header, rows))


def check_header(header: Header, head: Sequence[Row]) -> None:
    for at in range(header.first - 2):
        if all(len(words_above_figures(head[at], head[at + step])) > 1 for step in (1, 2)):
            raise second_table(header.names)
    given = filled(header.names)
    counting = given in ([str(n + start) for n in range(len(given))] for start in (0, 1))
    # Dates across the header stand beside a corner that may be empty.
    corner = not header.names[0] and any(
        filled(row[:1]) and not has_figure(row[:1]) for row in head[header.last + 1 :][:1]
    )
    if not (counting or corner) and all(re.fullmatch(r"[-+\d.,/: eT]*\d", name) for name in given):
        raise InputError(f"Its first row, {show(given)}, is data. Add a row of column names.")
    refuse_patterns(given)
    name, count = Counter(given).most_common(1)[0]
    if count > 1:
        places = [at for at, each in enumerate(header.names) if each == name]
        apart = "" in header.names[places[0] : places[1]]
        remedy = " If these are two tables side by side, give each a file or sheet." * apart
        raise InputError(
            f"{count} columns are called {name!r}. Give each a name of its own.{remedy}"
        )


def second_table(header: Row) -> InputError:
    return InputError(
        f"It holds several tables: a second table starts at the row {show(header)}. Give each its "
        "own file or sheet, or make them one table with a column that tells them apart."
    )


def _fullest(head: Sequence[Row]) -> int:
    """The one row that is likeliest to name the columns."""
    cells_at = {at: cells for at, row in enumerate(head) if (cells := filled(row))}
    if not cells_at:
        raise InputError("It is empty.")
    width = median_high([len(cells) for cells in cells_at.values()][-20:])
    # A header may leave an index column unnamed, but a title is one cell wherever it stands.
    wide = [
        at
        for at, cells in cells_at.items()
        if len(cells) >= max(width - 1, min(width, 2)) or (width == 2 and not head[at][0])
    ]
    figures = [has_figure(cells_at[at]) for at in wide] + [True]
    data = next((n for n in range(len(wide)) if figures[n] and figures[n + 1]), 0)
    wordy = [at for at, figure in zip(wide[:data], figures, strict=False) if not figure]
    wordy = [at for at in wordy if not all_absent(cells_at[at])]
    if width == 1 and all(len(cells_at[at]) == 1 for at in wordy):
        return max(wordy, key=lambda at: (at > 0 and at - 1 not in cells_at, at), default=wide[0])
    # Rows of groups or units repeat their words, and a blank row parts a table from its title.
    return max(
        wordy, key=lambda at: (len(set(cells_at[at])), at - 1 not in cells_at), default=wide[0]
    )


def _is_header(rows: Sequence[Row], first: int, last: int, fullest: int) -> bool:
    """Whether these rows may be a header of several, as merged cells and pandas make."""
    if not (
        0 < last - first < _MOST_HEADER_ROWS
        and first <= fullest <= last + has_figure(rows[fullest])
    ):
        return False
    is_above_data = has_figure(rows[last]) or words_above_figures(rows[last], rows[last + 1])
    is_title = not filled(rows[first][1:])
    return bool(is_above_data) and not is_title and all(map(_are_labels, rows[first : last + 1]))


def _are_labels(row: Row) -> bool:
    """Words, levels such as 0.1 and 0.9 that repeat under each model, or years merged across."""
    figures = Counter(cell for cell in filled(row) if has_figure([cell]))
    if figures and all(map(is_year, figures)) and 2 * len(filled(row)) <= len(row):
        return True
    return bool(filled(row)) and len(figures) != 1 and 1 not in figures.values()


def _faults(header: Header, rows: Sequence[Row]) -> float:
    """How many columns lack a name of their own. A name that is a figure counts for less."""
    below = rows[header.last + 1 :][:20]
    used = {at for row in below for at, cell in enumerate(row) if cell and cell.strip()}
    names = filled(header.names)
    unnamed = used - {at for at, name in enumerate(header.names) if name}
    return len(unnamed) + len(names) - len({*names}) + has_figure(names) / 2

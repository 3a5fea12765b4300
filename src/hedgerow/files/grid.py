"""Find the table in a grid of text cells, among its titles, blank rows and footnotes."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import median_high
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.rounds.values import ABSENT
from hedgerow.shapes import Integers
from hedgerow.tables.roles.headers import is_year, merged_names, refuse_patterns
from hedgerow.tables.wording import counted

#: Receives one sentence for each thing that a reader skipped or chose.
Notify = Callable[[str], None]
Row = Sequence[str | None]

_FIGURE = r"^[-+−(]?[$€£]?[.,]?\d"
#: The header must be among this many rows at the top.
HEAD_ROWS = 200
#: pandas writes three for columns of two levels.
_MOST_HEADER_ROWS = 4
_TOTAL = re.compile(r"(grand )?(totals?|totale|sum|summe|gesamt|average|mean):?", re.IGNORECASE)


class Table(NamedTuple):
    """The rows of a file that hold data, and what else was noticed about it."""

    frame: pl.DataFrame
    blanks: tuple[int, ...] = ()
    """Per blank row: how many of those rows stood above it."""
    semicolons: bool = False
    """Whether semicolons parted its cells, as they do where people write decimal commas."""
    other_sheets: tuple[str, ...] = ()
    """Those of its workbook."""


class Header(NamedTuple):
    names: list[str]
    """Per column, and empty where it has none."""
    first: int
    last: int


def find_header(head: Sequence[Row]) -> Header:
    """One row if that names every column, or else the fewest neighbouring rows that do better."""
    rows = [[] if _is_comment(row) else row for row in head]
    at = _fullest(rows if any(map(_filled, rows)) else head)
    if at and _is_comment(head[at - 1]):  # NumPy writes its header as a comment.
        named = _words_above_figures(head[at - 1], head[at])
        at -= bool(named) and len(_filled(head[at - 1])) >= len(_filled(head[at]))
    reach = range(max(at - _MOST_HEADER_ROWS, 0), min(at + _MOST_HEADER_ROWS, len(head) - 1))
    spans = [
        (first, last) for first in reach for last in reach if _is_header(rows, first, last, at)
    ]
    headers = (
        Header(merged_names(head[first : last + 1]), first, last)
        for first, last in [(at, at), *sorted(spans, key=lambda span: span[1] - span[0])]
    )
    return min(headers, key=lambda header: _faults(header, rows))


def _check_header(header: Header, head: Sequence[Row]) -> None:
    for at in range(header.first - 2):
        if all(len(_words_above_figures(head[at], head[at + step])) > 1 for step in (1, 2)):
            raise _second_table(header.names)
    given = _filled(header.names)
    counting = given in ([str(n + start) for n in range(len(given))] for start in (0, 1))
    # Dates across the header stand beside a corner that may be empty.
    corner = not header.names[0] and any(
        _filled(row[:1]) and not _has_figure(row[:1]) for row in head[header.last + 1 :][:1]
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


def _fullest(head: Sequence[Row]) -> int:
    """The one row that is likeliest to name the columns."""
    cells_at = {at: cells for at, row in enumerate(head) if (cells := _filled(row))}
    if not cells_at:
        raise InputError("It is empty.")
    width = median_high([len(cells) for cells in cells_at.values()][-20:])
    # A header may leave an index column unnamed, but a title is one cell wherever it stands.
    wide = [
        at
        for at, cells in cells_at.items()
        if len(cells) >= max(width - 1, min(width, 2)) or (width == 2 and not head[at][0])
    ]
    figures = [_has_figure(cells_at[at]) for at in wide] + [True]
    data = next((n for n in range(len(wide)) if figures[n] and figures[n + 1]), 0)
    wordy = [at for at, figure in zip(wide[:data], figures, strict=False) if not figure]
    wordy = [at for at in wordy if not _all_absent(cells_at[at])]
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
        and first <= fullest <= last + _has_figure(rows[fullest])
    ):
        return False
    is_above_data = _has_figure(rows[last]) or _words_above_figures(rows[last], rows[last + 1])
    is_title = not _filled(rows[first][1:])
    return bool(is_above_data) and not is_title and all(map(_are_labels, rows[first : last + 1]))


def _are_labels(row: Row) -> bool:
    """Words, levels such as 0.1 and 0.9 that repeat under each model, or years merged across."""
    figures = Counter(cell for cell in _filled(row) if _has_figure([cell]))
    if figures and all(map(is_year, figures)) and 2 * len(_filled(row)) <= len(row):
        return True
    return bool(_filled(row)) and len(figures) != 1 and 1 not in figures.values()


def _faults(header: Header, rows: Sequence[Row]) -> float:
    """How many columns lack a name of their own. A name that is a figure counts for less."""
    below = rows[header.last + 1 :][:20]
    used = {at for row in below for at, cell in enumerate(row) if cell and cell.strip()}
    names = _filled(header.names)
    unnamed = used - {at for at, name in enumerate(header.names) if name}
    return len(unnamed) + len(names) - len({*names}) + _has_figure(names) / 2


def to_table(
    head: Sequence[Row], header: Header, body: pl.DataFrame, notify: Notify
) -> tuple[Table, Integers]:
    """The table in `body`, the rows below the header, and which of those rows it holds."""
    _check_header(header, head)
    if titles := [row for row in head[: header.first] if _filled(row)]:
        notify(f"Skipped {counted(len(titles), 'row')} above the header, from: {show(titles[0])}")
    if header.first < header.last:
        notify(f"Read a header of {header.last - header.first + 1} rows as: {show(header.names)}")
    names = header.names + [""] * (body.width - len(header.names))
    body, holds_data = _stripped(body)
    blank = (~holds_data).arg_true().to_numpy()
    _refuse_second_table(body, blank, names)
    holds_data &= ~_comments(body, notify) & ~_repeated_headers(body, names)
    body.columns = [name or f"Unnamed: {at}" for at, name in enumerate(names)]
    body, rows = _without_empty_columns(body.filter(holds_data), names), holds_data.arg_true()
    if _starts_with_units(body):
        notify(f"Skipped the row of units below the header: {show(body.row(0))}")
        body, rows = body[1:], rows[1:]
    while _ends_with_footer(body):
        notify(f"Skipped a row below the table: {show(body.row(-1))}")
        body, rows = body[:-1], rows[:-1]
    body = _without_empty_columns(body, names)
    if body.columns[-1] not in names:
        raise too_many_cells(body.row(body[:, -1].is_not_null().arg_true()[0]))
    kept = rows.to_numpy().astype(np.int64)
    return Table(body, tuple(np.searchsorted(kept, blank).tolist())), kept


def _stripped(body: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """The cells without spaces around them, and which rows are not blank."""
    stripped = body.select(pl.all().str.strip_chars(" \t\n\r\0\x1a\u00a0\u200b\ufeff"))
    cells = stripped.select(pl.all().replace("", None))
    holds_data = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    if body.width == 1:  # In a lone column, "" marks a missing value and keeps the rows in step.
        holds_data |= body.to_series().eq_missing("")
    return cells, holds_data


def _refuse_second_table(body: pl.DataFrame, blank: Integers, names: list[str]) -> None:
    """Another header follows a blank row or a title, or starts as the first one does."""
    gaps = blank[np.diff(blank, append=-1) != 1][:HEAD_ROWS]
    alike = (body[:, 0] == names[0]).arg_true().head(HEAD_ROWS)
    for at in sorted({*(gaps + 1).tolist(), *(gaps + 2).tolist(), *alike}):
        if 0 < at < body.height - 1:
            above, row, below = body[at - 1 : at + 2].rows()
            is_titled = (
                len(_filled(above)) == 1 and not _has_figure(above) and not _is_comment(above)
            )
            is_new = _filled(row) != _filled(names) or is_titled
            if is_new and not _is_comment(row) and len(_words_above_figures(row, below)) > 1:
                raise _second_table(row)


def _comments(body: pl.DataFrame, notify: Notify) -> pl.Series:
    first = body[:, 0]
    marked = (first.str.starts_with("#") & ~first.str.contains(r"^#\d")).fill_null(False)
    comments = marked.arg_true().filter(
        pl.Series(map(_is_comment, body.filter(marked).iter_rows()), dtype=pl.Boolean)
    )
    if len(comments):
        notify(f"Skipped {counted(len(comments), 'comment')}, from: {show(body.row(comments[0]))}")
    return pl.repeat(False, body.height, eager=True).scatter(comments, True)


def _repeated_headers(body: pl.DataFrame, names: list[str]) -> pl.Series:
    same = pl.repeat(any(re.match(r"\D", name) for name in names), body.height, eager=True)
    for column, name in zip(body, names, strict=True):
        if name and same.any():
            same &= column.eq_missing(name)
    return same


def _without_empty_columns(body: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    named = set(names)
    return body[[column.name for column in body if column.name in named or column.count()]]


def _second_table(header: Row) -> InputError:
    return InputError(
        f"It holds several tables: a second table starts at the row {show(header)}. Give each its "
        "own file or sheet, or make them one table with a column that tells them apart."
    )


def too_many_cells(row: Row) -> InputError:
    """The error for a row that runs past the last named column."""
    return InputError(
        f"The row {show(row)} has more cells than the header has names. Name every column, and "
        "put quotes around any cell that holds the separator, such as 12,5."
    )


def _holds_figures(cells: pl.Series) -> bool:
    values = cells.drop_nulls().head(HEAD_ROWS)
    return bool((values.str.contains(_FIGURE) | values.str.to_lowercase().is_in(ABSENT)).all())


def _starts_with_units(body: pl.DataFrame) -> bool:
    if body.height < 2 or body.width < 2:
        return False
    cells = _filled(body.row(0))
    if _has_figure(cells) or (_all_absent(cells) and set(cells) != {"-"}):
        return False
    return all(_holds_figures(column[1:]) for column in body if column[0] is not None)


def _ends_with_footer(body: pl.DataFrame) -> bool:
    """A labelled total, or a remark, which the separator may have cut into several cells."""
    if body.height < 2 or not (cells := _filled(last := body.row(-1))):
        return False
    above = body[: max(body.height // 4, 1)]
    label = next(column for column in body if column[-1] is not None)
    among_figures = _holds_figures(above[label.name])
    if _TOTAL.fullmatch(cells[0]):
        lacks_key = any(column[-1] is None and column.null_count() == 1 for column in body[:, :2])
        return among_figures or (lacks_key and (label == cells[0]).sum() == 1)
    if (
        body.width == 1
        or last[0] is None
        or _all_absent(cells[:1])
        or (label == cells[0]).sum() > 1
    ):
        return False
    words = r"[ :]" if among_figures else r"[^\W\d]{2}(:( |$)| .*[^\W\d]{2})"
    is_prose = re.search(words, cells[0]) is not None
    if _has_figure(cells[:1]) and not re.fullmatch(r"\(?\d\W? \D+ \D+", cells[0]):
        return False
    if among_figures and len(cells) == 1:
        return True
    # A row of data has figures, or codes for none, where the other rows have them.
    wanted = [
        cell
        for cell, each in zip(last, above, strict=True)
        if each.count() and _holds_figures(each)
    ]
    fitting = sum(
        cell is not None and (_has_figure([cell]) or _all_absent([cell])) for cell in wanted
    )
    return is_prose and bool(wanted) and fitting <= among_figures * len(wanted) // 2


def _filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell and cell.strip()]


def _has_figure(row: Row) -> bool:
    return any(re.match(_FIGURE, cell) for cell in _filled(row))


def _all_absent(row: Row) -> bool:
    return all(cell.lower() in (*ABSENT, "inf", "-inf") for cell in _filled(row))


def _is_comment(row: Row) -> bool:
    """Unlike a header #, a code #N/A, or the figures of store #1."""
    first, *others = _filled(row) or [""]
    if not first.startswith("#") or _all_absent([first]) or (first == "#" and others):
        return False
    return first.lstrip("#").startswith(" ") or not _has_figure(others)


def _words_above_figures(row: Row, below: Row) -> set[str]:
    """The cells that would name columns of figures, if this row were a header."""
    pairs = zip(row, below, strict=False)
    words = (cell for cell, under in pairs if _has_figure([under]) and not _all_absent([cell]))
    return set() if _has_figure(row) else set(map(str, words))


def show(row: Row) -> str:
    return repr(", ".join(_filled(row))[:60])

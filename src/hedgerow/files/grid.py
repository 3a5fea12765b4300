"""Find the table in a grid of text cells, among its titles, blank rows and footnotes."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.header import (
    FIGURE,
    HEAD_ROWS,
    Header,
    Row,
    all_absent,
    check_header,
    filled,
    has_figure,
    is_comment,
    second_table,
    show,
    words_above_figures,
)
from hedgerow.shapes import Integers
from hedgerow.tables.cells.numbers import ABSENT
from hedgerow.tables.wording import counted

#: Receives one sentence for each thing that a reader skipped or chose.
Notify = Callable[[str], None]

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

    @property
    def gaps(self) -> list[int]:
        """The blank rows that have data below them."""
        return [above for above in self.blanks if above < self.frame.height]

    @property
    def spare(self) -> int:
        """The number of blank rows at the end."""
        return self.blanks.count(self.frame.height)


def to_table(
    head: Sequence[Row], header: Header, body: pl.DataFrame, notify: Notify
) -> tuple[Table, Integers]:
    """The table in `body`, the rows below the header, and which of those rows it holds."""
    check_header(header, head)
    if titles := [row for row in head[: header.first] if filled(row)]:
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
            is_titled = len(filled(above)) == 1 and not has_figure(above) and not is_comment(above)
            is_new = filled(row) != filled(names) or is_titled
            if is_new and not is_comment(row) and len(words_above_figures(row, below)) > 1:
                raise second_table(row)


def _comments(body: pl.DataFrame, notify: Notify) -> pl.Series:
    first = body[:, 0]
    marked = (first.str.starts_with("#") & ~first.str.contains(r"^#\d")).fill_null(False)
    comments = marked.arg_true().filter(
        pl.Series(map(is_comment, body.filter(marked).iter_rows()), dtype=pl.Boolean)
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


def too_many_cells(row: Row) -> InputError:
    """The error for a row that runs past the last named column."""
    return InputError(
        f"The row {show(row)} has more cells than the header has names. Name every column, and "
        "put quotes around any cell that holds the separator, such as 12,5."
    )


def _holds_figures(cells: pl.Series) -> bool:
    values = cells.drop_nulls().head(HEAD_ROWS)
    return bool((values.str.contains(FIGURE) | values.str.to_lowercase().is_in(ABSENT)).all())


def _starts_with_units(body: pl.DataFrame) -> bool:
    if body.height < 2 or body.width < 2:
        return False
    cells = filled(body.row(0))
    if has_figure(cells) or (all_absent(cells) and set(cells) != {"-"}):
        return False
    return all(_holds_figures(column[1:]) for column in body if column[0] is not None)


def _ends_with_footer(body: pl.DataFrame) -> bool:
    """A labelled total, or a remark, which the separator may have cut into several cells."""
    if body.height < 2 or not (cells := filled(last := body.row(-1))):
        return False
    above = body[: max(body.height // 4, 1)]
    label = next(column for column in body if column[-1] is not None)
    among_figures = _holds_figures(above[label.name])
    if _TOTAL.fullmatch(cells[0]):
        lacks_key = any(column[-1] is None and column.null_count() == 1 for column in body[:, :2])
        return among_figures or (lacks_key and (label == cells[0]).sum() == 1)
    if body.width == 1 or last[0] is None or all_absent(cells[:1]) or (label == cells[0]).sum() > 1:
        return False
    words = r"[ :]" if among_figures else r"[^\W\d]{2}(:( |$)| .*[^\W\d]{2})"
    is_prose = re.search(words, cells[0]) is not None
    if has_figure(cells[:1]) and not re.fullmatch(r"\(?\d\W? \D+ \D+", cells[0]):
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
        cell is not None and (has_figure([cell]) or all_absent([cell])) for cell in wanted
    )
    return is_prose and bool(wanted) and fitting <= among_figures * len(wanted) // 2

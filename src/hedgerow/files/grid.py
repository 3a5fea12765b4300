"""Find the table in a grid of text cells, among its titles, blank rows and footnotes."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import median_high
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.shapes import Integers
from hedgerow.tables.cells.numbers import ABSENT
from hedgerow.tables.roles.headers import refuse_patterns

#: Receives one sentence for each thing that a reader skipped or chose.
Notify = Callable[[str], None]
Row = Sequence[str | None]

#: The header must be among this many rows at the top.
HEAD_ROWS = 200
_FIGURE = r"^[-+−(]?[$€£]?[.,]?\d"
_TOTAL = re.compile(r"(grand )?(totals?|totale|sum|summe|gesamt|average|mean):?", re.IGNORECASE)


class Table(NamedTuple):
    """The rows of a file that hold data, and what else was noticed about it."""

    frame: pl.DataFrame
    blanks: tuple[int, ...] = ()
    """Per blank row: how many of those rows stood above it."""
    semicolons: bool = False
    """Whether semicolons parted its cells, as they do where people write decimal commas."""

    @property
    def gaps(self) -> list[int]:
        """The blank rows that have data below them."""
        return [above for above in self.blanks if above < self.frame.height]

    @property
    def spare(self) -> int:
        """The number of blank rows at the end."""
        return self.blanks.count(self.frame.height)


def find_header(head: Sequence[Row]) -> int:
    """The position of the row that names the columns."""
    filled = {at: cells for at, row in enumerate(head) if (cells := _filled(row))}
    if not filled:
        raise InputError("It is empty.")
    width = median_high([len(cells) for cells in filled.values()][-20:])
    # A header may leave an index column unnamed, but a title is one cell wherever it stands.
    wide = [
        at
        for at, cells in filled.items()
        if len(cells) >= max(width - 1, min(width, 2)) or (width == 2 and not head[at][0])
    ]
    figures = [_has_figure(filled[at]) for at in wide] + [True]
    data = next((n for n in range(len(wide)) if figures[n] and figures[n + 1]), 0)
    wordy = [at for at, figure in zip(wide[:data], figures, strict=False) if not figure]
    wordy = [at for at in wordy if not _all_absent(filled[at])]
    if width == 1 and all(len(filled[at]) == 1 for at in wordy):
        return max(wordy, key=lambda at: (at > 0 and at - 1 not in filled, at), default=wide[0])
    # Rows of groups or units repeat their words, and a blank row parts a table from its title.
    return max(wordy, key=lambda at: (len(set(filled[at])), at - 1 not in filled), default=wide[0])


def to_table(header: Row, body: pl.DataFrame, notify: Notify) -> tuple[Table, Integers]:
    """The table in `body`, the rows below `header`, and which of those rows it holds."""
    names = [" ".join((cell or "").split()) for cell in header]
    names += [""] * (body.width - len(names))
    _check_header(names)
    body, holds_data = _stripped(body)
    rows, blank = holds_data.arg_true().to_numpy(), (~holds_data).arg_true().to_numpy()
    body = _named(body.filter(holds_data), names)
    if (body[:, -1] == body.columns[-1]).any() and any(re.match(r"\D", name) for name in names):
        same = [column.eq_missing(column.name) for column in body if column.name in names]
        is_data = ~pl.select(pl.all_horizontal(same)).to_series()
        body, rows = body.filter(is_data), rows[is_data.to_numpy()]
    if _starts_with_units(body):
        notify(f"Skipped the row of units below the header: {show(body.row(0))}")
        body, rows = body[1:], rows[1:]
    while _ends_with_footer(body):
        notify(f"Skipped a row below the table: {show(body.row(-1))}")
        body, rows = body[:-1], rows[:-1]
    return Table(body, tuple(np.searchsorted(rows, blank).tolist())), rows.astype(np.int64)


def note_titles(rows: Sequence[Row], notify: Notify) -> None:
    """Say what stood above the header."""
    if titles := [row for row in rows if _filled(row)]:
        notify(f"Skipped {len(titles)} row(s) above the header, from: {show(titles[0])}")


def _filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell and cell.strip()]


def _has_figure(cells: Sequence[str]) -> bool:
    return any(re.match(_FIGURE, cell) for cell in cells)


def _all_absent(cells: Sequence[str]) -> bool:
    return all(cell.lower() in (*ABSENT, "inf", "-inf") for cell in cells)


def show(row: Row) -> str:
    return repr(", ".join(_filled(row))[:60])


def _check_header(names: list[str]) -> None:
    given = [name for name in names if name]
    counting = given in ([str(n + start) for n in range(len(given))] for start in (0, 1))
    if not counting and all(re.fullmatch(r"[-+\d.,/: eT]*\d", name) for name in given):
        raise InputError(f"Its first row, {show(given)}, is data. Add a row of column names.")
    refuse_patterns(given)
    name, count = Counter(given).most_common(1)[0]
    if count > 1:
        raise InputError(f"{count} columns are called {name!r}. Give each a name of its own.")


def _stripped(body: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """The cells without spaces around them, and which rows are not blank."""
    stripped = body.select(pl.all().str.strip_chars(" \t\n\r\0\x1a\u00a0\u200b\ufeff"))
    cells = stripped.select(pl.all().replace("", None))
    holds_data = cells.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    if body.width == 1:  # In a lone column, "" marks a missing value and keeps the rows in step.
        holds_data |= body.to_series().eq_missing("")
    return cells, holds_data


def _named(body: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    last = max(at for at, name in enumerate(names) if name)
    columns = []
    for at, (name, column) in enumerate(zip(names, body, strict=True)):
        if not name and column.null_count() == len(column):
            continue
        if at > last:
            raise too_many_cells(body.row(column.is_not_null().arg_true()[0]))
        columns.append(column.rename(name or f"Unnamed: {at}"))
    return pl.DataFrame(columns)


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
    if body.height < 2 or not (cells := _filled(body.row(-1))):
        return False
    label = next(column for column in body if column[-1] is not None)
    among_figures = _holds_figures(label[: max(body.height // 2, 1)])
    if _TOTAL.fullmatch(cells[0]):
        lacks_key = any(column[-1] is None and column.null_count() == 1 for column in body[:, :2])
        return among_figures or (lacks_key and (label == cells[0]).sum() == 1)
    is_remark = len(cells) == 1 and not _has_figure(cells) and not _all_absent(cells)
    return is_remark and among_figures and body.width > 1 and label.name == body.columns[0]

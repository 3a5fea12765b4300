"""CSV and its relatives, read as text so that keys come back as they were written."""

import csv
import io
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import IO

import chardet
import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.files import grid, limits
from hedgerow.files.grid import HEAD_ROWS, Notify
from hedgerow.rounds.values import ABSENT
from hedgerow.shapes import Flags, Integers
from hedgerow.tables.cells.numbers import reads_as_number

#: Tells from a file's column names whether the last is that of the outcomes. None if it never is.
EndsInOutcome = Callable[[list[str]], bool] | None

_SEPARATORS = ("\t", ";", "|", ",")
#: What programs and Excel save. Figures give too few letters to choose among more.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "cp1252")
_HEAD_BYTES = 4 * 2**20


def read_delimited(data: bytes, ends_in_outcome: EndsInOutcome, notify: Notify) -> grid.Table:
    """The table in UTF-8 text, whatever its separator and surroundings."""
    data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    data = re.sub(rb"\A```\w*\n((?s:.*)\n)```\s*\Z", rb"\1", data) if data[:3] == b"```" else data
    head = data[:_HEAD_BYTES].decode(errors="ignore")
    separator = _find_separator(head)
    reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
    ends = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)]
    rows = [row for row, _ in ends]
    header = grid.find_header(rows)
    width, skip_lines = max(map(len, rows[header.first :])), ends[header.last][1]
    limits.check_shape(data.count(b"\n"), width)
    if re.search(f'[{separator}] "[^"{separator}\\n]', head):
        data = data.replace(f'{separator} "'.encode(), f'{separator}"'.encode())
    body = _read_body(data, separator, width, skip_lines)
    table, kept = grid.to_table(rows, header, body, notify)
    cells, lines = (each[kept] for each in _count_cells(data, separator, skip_lines))
    for at in (cells > width).nonzero()[0][:1]:
        line = data.split(b"\n", lines[at])[lines[at] - 1]
        raise grid.too_many_cells(line.decode().split(separator))
    names = header.names[: max(at for at, name in enumerate(header.names) if name) + 1]
    # The last rows may lack the outcome, which is yet to come.
    waiting = np.logical_and.accumulate(cells[::-1] == len(names) - 1)[::-1]
    if waiting.any() and not waiting.all() and ends_in_outcome and ends_in_outcome(names):
        notify(f"From line {lines[waiting][0]} on, rows have no last cell, {names[-1]!r}.")
    else:
        waiting[:] = False
    _check_short_rows(body[:, : len(names)], kept, cells, lines, waiting)
    return grid.Table(_restore_names(table.frame), table.blanks, semicolons=separator == ";")


def write_delimited(frame: pl.DataFrame, file: IO[bytes], separator: str = ",") -> None:
    """Write a table in which no text can be taken for a formula by a spreadsheet."""
    text = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    names = pl.select(_as_inert(pl.lit(pl.Series(frame.columns)))).to_series()
    frame = frame.with_columns(_as_inert(text))
    frame.columns = names.to_list()
    frame.write_csv(file, separator=separator)


def _as_inert(text: pl.Expr) -> pl.Expr:
    signed_number = text.str.contains(r"^[+-][\d.,: ]*([eE][+-]?\d+)?%?$")
    formula = text.str.contains(r"^\s*[=+@-]") & ~signed_number
    return pl.when(formula).then(text.str.replace("^", "'")).otherwise(text)


def _restore_names(table: pl.DataFrame) -> pl.DataFrame:
    """Undo the apostrophe that `write_delimited` puts before what looks like a formula."""
    marked = [column.name for column in table if column.str.starts_with("'").any()]
    table = table.with_columns(table[name].str.replace(r"^'([=+@-])", "${1}") for name in marked)
    return table.rename(lambda name: re.sub(r"^'(?=[=+@-])", "", name))


def decoded(data: bytes, encoding: str | None, usual: str | None, notify: Notify) -> bytes:
    """Text as UTF-8."""
    if encoding is None:
        found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)
        encoding = found["encoding"] or "UTF-8"
        if usual and found["encoding"] in (None, "Windows-1252"):  # Only Unicode shows what it is.
            encoding = usual
        elif encoding == "Windows-1252":
            notify(f"Read as {encoding} text. If names look wrong, give --encoding.")
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode()
    except (LookupError, UnicodeError):
        raise InputError(
            f"It is not {encoding} text. Save it as UTF-8, or name its encoding, as in "
            "--encoding cp1250."
        ) from None


def _find_separator(head: str) -> str:
    lines = [line for line in head.split("\n", HEAD_ROWS)[:HEAD_ROWS] if line.strip()]
    lone = (re.fullmatch(r"-?[\d. ]+(,\d+)?|[^,;\t|]*", line) for line in lines[1:])
    if lines and "," not in lines[0] and all(lone):  # One column, perhaps with decimal commas.
        return ";"
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines if not line.startswith("# ")]
    # The separator is on the most lines. Commas lose a tie, as they may be decimal marks.
    counts = {mark: sum(mark in line for line in unquoted) for mark in _SEPARATORS}
    return max(counts, key=counts.__getitem__)


def _read_body(data: bytes, separator: str, width: int, skip_lines: int) -> pl.DataFrame:
    schema = {f"column_{at + 1}": pl.String for at in range(width)}
    try:
        return pl.read_csv(
            data,
            has_header=False,
            separator=separator,
            skip_lines=skip_lines,
            schema=schema,
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
            raise_if_empty=False,
        )
    except pl.exceptions.PolarsError:
        raise _locate_fault(data, separator, skip_lines) from None


def _locate_fault(data: bytes, separator: str, skip_lines: int) -> InputError:
    """Polars does not say which row it could not split, so look for it."""
    lines = islice(io.TextIOWrapper(io.BytesIO(data), encoding="utf-8"), skip_lines, None)
    reader = csv.reader(lines, delimiter=separator, strict=True)
    line = skip_lines
    with suppress(csv.Error):
        for _ in reader:
            line = skip_lines + reader.line_num
        return InputError('A cell holds a stray quote. Write it as "", in a quoted cell.')
    return InputError(f"Line {line + 1} has a quote that is not closed where its cell ends.")


def _count_cells(data: bytes, separator: str, skip_lines: int) -> tuple[Integers, Integers]:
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


def _check_short_rows(
    body: pl.DataFrame, rows: Integers, cells: Integers, lines: Integers, excused: Flags
) -> None:
    """Refuse a short row, unless its last value could not belong in a later column.

    `rows` are those of `body` that hold data, and the other arrays are theirs.
    """
    # Some programs end every row with a separator.
    usual = max(body.width, int(np.bincount(cells, minlength=1).argmax()))
    if not (short := (cells < usual) & ~excused).any():
        return
    kinds = np.column_stack([_kinds(column) for column in body[rows]])
    whole, kinds, lacking = kinds[cells >= usual], kinds[short], usual - cells[short]
    last = body.width - 1 - (kinds[:, ::-1] > 0).argmax(axis=1)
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

"""Spreadsheets: Excel and OpenDocument in, Excel out."""

import io
import re
import zipfile
from datetime import date
from typing import IO, Any

import polars as pl

from hedgerow.errors import InputError, require
from hedgerow.files import limits
from hedgerow.files.grid import HEAD_ROWS, Notify, Table, find_header, to_table
from hedgerow.tables.cells.numbers import as_text, reads_as_number
from hedgerow.tables.roles.headers import plain
from hedgerow.tables.wording import first_line, listing, quoted

_MAX_ROWS, _MAX_COLUMNS = 1_048_575, 16_384
_MAX_CHARACTERS = 32_767
_FORMATS = {
    pl.Date: "yyyy-mm-dd",
    pl.Datetime: "yyyy-mm-dd hh:mm:ss",
    pl.Time: "hh:mm:ss",
    pl.Duration: "[h]:mm:ss",
}
#: A sheet's calendar starts in 1900, and has a 29 February in that year.
_FIRST_DAY = date(1900, 3, 1)


def read_excel(data: bytes, sheet: str | None, usual: str | None, notify: Notify) -> Table:
    """Read the table on a sheet, wherever it starts."""
    fastexcel = require("fastexcel", "excel")
    try:
        _check_size(data)
        workbook = fastexcel.read_excel(data)
        sheet = _choose_sheet(workbook, sheet, usual, notify)
        cells = _read_cells(workbook, sheet)
    except InputError:
        raise
    except (fastexcel.FastExcelError, ValueError, RuntimeError) as error:
        raise InputError(f"It is not a readable workbook: {first_line(error)}") from None
    head = cells.head(HEAD_ROWS).rows()
    header = find_header(head)
    table, _ = to_table(head, header, cells[header.last + 1 :], notify)
    others = tuple(name for name in workbook.sheet_names if name != sheet)
    return table._replace(frame=pl.DataFrame([*map(_retyped, table.frame)]), other_sheets=others)


def write_excel(frame: pl.DataFrame, file: IO[bytes]) -> None:
    """Write one sheet, on which text is always text."""
    if frame.height > _MAX_ROWS or frame.width > _MAX_COLUMNS:
        raise InputError(
            f"A sheet cannot hold {frame.height:,} rows of {frame.width:,} columns. "
            "Write .csv or .parquet instead."
        )
    frame = pl.DataFrame([*map(_storable, frame)])
    options = {"constant_memory": True, "nan_inf_to_errors": True}
    with require("xlsxwriter", "excel").Workbook(file, options) as workbook:
        sheet = workbook.add_worksheet()
        sheet.add_write_handler(str, type(sheet).write_string)
        formats = {kind: workbook.add_format({"num_format": how}) for kind, how in _FORMATS.items()}
        for at, dtype in enumerate(frame.dtypes):
            sheet.set_column(at, at, 19, formats.get(dtype.base_type()))
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, frame.columns, workbook.add_format({"bold": True}))
        for at, row in enumerate(frame.iter_rows(), start=1):
            sheet.write_row(at, 0, row)


def _storable(column: pl.Series) -> pl.Series:
    """What a sheet would change goes as text: zones, early dates, and integers of 16 digits."""
    dtype = column.dtype
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return column.dt.to_string("%Y-%m-%d %H:%M:%S%.f%:z")
    if dtype in (pl.Date, pl.Datetime) and (column.cast(pl.Date) < _FIRST_DAY).any():
        return column.dt.to_string("%Y-%m-%d" if dtype == pl.Date else "%Y-%m-%d %H:%M:%S%.f")
    if dtype.is_integer() and (column.cast(pl.Float64).abs() >= 1e15).any():
        return column.cast(pl.String)
    if dtype.is_numeric() or dtype.is_temporal() or dtype == pl.Boolean:
        return column
    text = as_text(column)
    if len(column.name) > _MAX_CHARACTERS or (text.str.len_chars() > _MAX_CHARACTERS).any():
        raise InputError(
            f"Column {quoted(column.name)} has a cell of over {_MAX_CHARACTERS:,} characters, "
            "which a sheet cannot hold. Write .csv or .parquet instead."
        )
    return text


def _check_size(data: bytes) -> None:
    """A small workbook can unpack to gigabytes, or span billions of empty cells."""
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        limits.check_bytes(sum(part.file_size for part in archive.infolist()))
        for name in archive.namelist():
            with archive.open(name) as part:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            if corner:
                width = sum(26**at * (letter - 64) for at, letter in enumerate(corner[1][::-1]))
                limits.check_shape(int(corner[2]), width)


def _choose_sheet(workbook: Any, sheet: str | None, usual: str | None, notify: Notify) -> str:
    names: list[str] = workbook.sheet_names
    if sheet is None and usual is not None:
        if usual in names:
            return usual
        if len(names) > 1:
            raise InputError(
                f"It has no sheet {usual!r}, which earlier runs read. Choose from {listing(names)} "
                "with --sheet, or --outcomes-sheet for outcomes."
            )
        notify(f"Read its only sheet, {names[0]!r}, in place of {usual!r}.")
    if sheet is not None and sheet not in names:
        raise InputError(f"It has no sheet {sheet!r}. Its sheets are: {', '.join(names)}.")
    if sheet is not None or len(names) == 1:
        return sheet or names[0]
    head = {"header_row": None, "n_rows": HEAD_ROWS, "dtypes": "string"}
    sheets = (workbook.load_sheet(name, **head) for name in names)
    tables = {
        each.name: each.to_polars()
        for each in sheets
        if each.visible == "visible" and each.height > 1 and each.width > 1
    }
    # A sheet of notes has no numbers.
    numeric = [name for name, cells in tables.items() if reads_as_number(pl.concat([*cells])).any()]
    headers = {
        name: {*map(plain, find_header(tables[name].rows()).names)} - {""}
        for name in numeric or tables
    }
    chosen = next(iter(headers), names[0])
    ours = headers.get(chosen, set())
    if len(alike := [name for name, its in headers.items() if its <= ours or its >= ours]) > 1:
        raise InputError(
            f"Its sheets {listing(alike)} have like columns. Choose one with --sheet, or "
            "--outcomes-sheet for outcomes. Repeat the flag to stack several."
        )
    notify(f"Read the sheet {chosen!r}, of {listing(names)}. Choose another with --sheet.")
    return chosen


def _read_cells(workbook: Any, sheet: str) -> pl.DataFrame:
    """Every cell as text. The library rounds numbers in text, so their digits are put back."""
    texts, numbers = (
        workbook.load_sheet(sheet, header_row=None, dtypes=dtype).to_polars()
        for dtype in ("string", "float")
    )
    columns = []
    for text, number in zip(texts, numbers, strict=True):
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        columns.append(text.zip_with(~rounded, number.cast(pl.String)))
    return pl.DataFrame(columns)


def _retyped(column: pl.Series) -> pl.Series:
    """Give back their type to days and to fractions, which no decimal mark may then reread."""
    column = _as_shown(column)
    if column.str.contains(r"^\d{4}-\d\d-\d\d 00:00:00$").all():
        return column.str.head(10)
    numbers = column.cast(pl.Float64, strict=False)
    as_written = numbers.cast(pl.String).str.strip_suffix(".0").eq_missing(column).all()
    return numbers if as_written and column.str.contains(".", literal=True).any() else column


def _as_shown(column: pl.Series) -> pl.Series:
    """Times as the sheet shows them. Filling a column downwards lets 00:00 drift to 23:59:59.99."""
    times = column.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", strict=False)
    if times.null_count() > column.null_count() or not times.count():
        return column
    if times.dt.round("1s").n_unique() == times.n_unique():
        column = times.dt.round("1s").dt.to_string("%Y-%m-%d %H:%M:%S")
    # A time of day is held as a time on the calendar's day 0.
    if column.str.contains(r"^(1899-12-3[01] |1900-01-01 00:00:00$)").all():
        return column.replace("1900-01-01 00:00:00", "1899-12-31 24:00:00").str.slice(11)
    return column

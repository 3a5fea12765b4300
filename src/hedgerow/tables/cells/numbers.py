"""Columns of numbers, as people and spreadsheets write them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.rounds.values import ABSENT
from hedgerow.shapes import LARGEST, Flags
from hedgerow.tables.options import Options
from hedgerow.tables.wording import misread, refuse_cells

# Each pattern matches a whole tidied cell. A doubtful cell, such as 1,234, reads both ways.
_DOUBTFUL_COMMA = r"^[+-]?[1-9]\d{0,2},\d{3}%?$"
_DOUBTFUL_POINT = r"^[+-]?[1-9]\d{0,2}\.\d{3}%?$"
_GROUPED_BY_COMMAS = r"^[+-]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d*)?%?$"
_GROUPED_BY_POINTS = r"^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?%?$"
_DECIMAL_COMMA = r"^[+-]?\d*,\d+(e[+-]?\d+)?%?$"
_DECIMAL_POINT = r"^[+-]?\d*\.\d+(e[+-]?\d+)?%?$"

_TIDIED = (
    pl.first()
    .str.normalize("NFKC")
    .str.to_lowercase()
    .str.strip_chars()
    .str.replace_all("−", "-", literal=True)
    .str.replace(r"^([(+-]?)\p{Sc}\s*", "${1}")
    .str.replace(r"\s*\p{Sc}(\)?)$", "${1}")
    .str.replace(r"\s+%$", "%")
    .str.replace(r"^\((\d.*)\)$|^(\d.*)-$", "-${1}${2}")
    .str.replace_all(r"[ '’](\d{3})\b", "${1}")
)


def parse_numbers(
    column: pl.Series, *, decimal: str | None = None, missing: Sequence[float | str] = ()
) -> pl.Series:
    """Read a column of any type as Float64, with null wherever a value is absent.

    `decimal` settles the cells that read both ways, such as 1,234. `missing` lists further codes
    for an absent value. A cell that is neither a number nor absent raises `InputError`.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"--decimal is '.' or ',', not {decimal!r}.")
    words, codes = _read_codes(tuple(map(str, missing)), decimal or ".")
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        numbers = column.cast(pl.Float64)
    else:
        numbers = _parse_text(as_text(column), decimal, words)
    absent = pl.Series(~(np.abs(numbers.to_numpy()) < LARGEST))
    for code in codes:
        # A Float32 column holds only the nearest value to a code such as -0.01.
        absent |= column == code if column.dtype == pl.Float32 else numbers == code
    return numbers.set(absent, None) if absent.any() else numbers


def read_numbers(column: pl.Series, options: Options) -> pl.Series:
    return parse_numbers(column, decimal=options.decimal, missing=options.missing_codes)


def as_text(column: pl.Series) -> pl.Series:
    """The column as strings, whatever mix of Python objects it holds."""
    if column.dtype == pl.Object:
        cells = [None if cell is None else str(cell) for cell in column]
        return pl.Series(column.name, cells, dtype=pl.String)
    if column.dtype.is_nested():
        raise InputError(f"Column {column.name!r} holds several values in a cell. Give one a cell.")
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise InputError(f"Column {column.name!r} is not numbers or text. Convert it.") from None


def filled(column: pl.Series) -> pl.Series:
    """The cells that are not null. `drop_nulls` runs a query even where there are none."""
    return column.drop_nulls() if column.has_nulls() else column


def blanked(column: pl.Series, where: pl.Series | Flags) -> pl.Series:
    return column.zip_with(~pl.Series(where), column.clear(1)) if where.any() else column


def decimal_mark(columns: Sequence[pl.Series]) -> str | None:
    """The decimal mark that these text columns use, or None if no cell depends on it.

    Cells such as 1,234.5 and $1,234 settle the doubtful ones. If nothing does, a point is taken
    as the decimal mark where commas are stray, and anything else raises `InputError`.
    """
    written = pl.concat(columns)
    cells = _tidy(written)
    commas, points = cells.str.contains(_DOUBTFUL_COMMA), cells.str.contains(_DOUBTFUL_POINT)
    if not (commas | points).any():
        return None
    sure = cells.filter(~(commas | points))
    comma_groups, point_groups, decimal_commas, decimal_points = (
        int(sure.str.contains(pattern).sum())
        for pattern in (_GROUPED_BY_COMMAS, _GROUPED_BY_POINTS, _DECIMAL_COMMA, _DECIMAL_POINT)
    )
    comma_groups += int(written.filter(commas).str.contains(r"[$£¥]\s*-?\d").sum())
    says_comma, says_point = point_groups + decimal_commas, comma_groups + decimal_points
    if says_comma and not says_point and (point_groups or not points.any()):
        return ","
    if comma_groups and not says_comma:
        return "."
    stray_commas = says_point or 4 * decimal_commas < points.sum()
    if not commas.any() and not point_groups and stray_commas:
        return "."
    raise _ambiguity(columns, _DOUBTFUL_COMMA if commas.any() else _DOUBTFUL_POINT)


def shared_decimal_mark(frames: Sequence[pl.DataFrame], *, semicolons: bool = False) -> str | None:
    """The decimal mark of the frames' text, so that 1.234,5 in one column settles 1.234 in all.

    Semicolons part the cells where people write decimal commas, so there 1.234 is not presumed.
    """
    text = [column for frame in frames for column in frame if column.dtype == pl.String]
    if _may_show_a_mark(text) and (mark := decimal_mark(text)):
        return mark
    for column in text:
        _refuse_possible_thousands(column)
    if semicolons and text:  # Only a cell such as 0.5 shows that points start decimals.
        cells = _tidy(pl.concat(text))
        doubtful = cells.str.contains(_DOUBTFUL_POINT)
        if doubtful.any() and not cells.filter(~doubtful).str.contains(_DECIMAL_POINT).any():
            raise _ambiguity(text, _DOUBTFUL_POINT)
    return None


def _may_show_a_mark(columns: Sequence[pl.Series]) -> bool:
    return bool(columns) and pl.concat(columns).str.contains(r",\d|\.\d{3}\.\d{3}$").any()


def _refuse_possible_thousands(text: pl.Series) -> None:
    """Refuse a column like 987, 1.012, 1.230, whose points may well be grouping whole numbers."""
    whole = r"^-?\d{1,3}$"
    either = f"{whole}|{_DOUBTFUL_POINT}"
    top = filter(None, text.head(10))
    if not (all(re.match(either, cell) for cell in top) and text.str.contains(either).all()):
        return
    sizes, is_whole = text.cast(pl.Float64, strict=False).abs(), text.str.contains(whole)
    if (sizes.filter(is_whole) >= 100).any() and (sizes.filter(~is_whole) < 10).any():
        raise _ambiguity([text], _DOUBTFUL_POINT)


def reads_as_number(cells: pl.Series) -> pl.Series:
    """Which cells of a text column are numbers under either decimal mark."""
    return numbers_among(cells).is_not_null()


def numbers_among(cells: pl.Series, decimal: str | None = None) -> pl.Series:
    """Each cell of text as a number, or null, whatever the other cells hold."""
    return _to_numbers(_tidy(cells), decimal or ".")


@lru_cache(maxsize=16)
def _read_codes(missing: tuple[str, ...], decimal: str) -> tuple[list[str], list[float]]:
    """The words and the numbers that mean absent. A wide table asks once for each column."""
    codes = _tidy(pl.Series(missing, dtype=pl.String))
    return [*ABSENT, *codes], _to_numbers(codes, decimal).drop_nulls().to_list()


def _parse_text(text: pl.Series, decimal: str | None, absent: list[str]) -> pl.Series:
    numbers = text.cast(pl.Float64, strict=False)
    is_read = numbers.null_count() == text.null_count()
    leftovers = () if is_read else filled(text.filter(numbers.is_null()).unique())
    if decimal != "," and all(cell.lower() in absent for cell in leftovers):
        return numbers
    cells = _tidy(text)
    if decimal == "," and (doubtful := cells.str.contains(_DOUBTFUL_POINT)).any():
        why = f"the decimal mark is a comma, which makes thousands of {text.filter(doubtful)[0]}"
        sure = cells.str.contains(_DECIMAL_POINT) & ~doubtful
        refuse_cells(text, sure, f"but {why}. Correct the cell, or say --decimal .")
    numbers = _to_numbers(cells, decimal or decimal_mark([text]) or ".")
    remedy = "Correct it, or if it means that there is no value, declare it with --missing."
    unread = numbers.is_null() & ~cells.is_in(absent)
    refuse_cells(text, unread, f"which is not a number. {remedy}")
    if (percent := cells.str.ends_with("%") & numbers.is_not_null()).any():
        bare = ~percent & numbers.is_finite() & (numbers != 0)
        refuse_cells(text, bare, "among percentages. Give every cell a % sign, or none.")
    return numbers


def _tidy(text: pl.Series) -> pl.Series:
    """Drop what is only decoration: spaces, currency, and the accountants' ways to say minus."""
    return text.to_frame().select(_TIDIED).to_series()


def _to_numbers(cells: pl.Series, decimal: str) -> pl.Series:
    cell = pl.first()
    doubtful_fraction = cell.str.contains(_DOUBTFUL_COMMA if decimal == "," else _DOUBTFUL_POINT)
    plain = (
        pl.when(cell.str.contains(_GROUPED_BY_COMMAS) & ~doubtful_fraction)
        .then(cell.str.replace_all(",", "", literal=True))
        .when(cell.str.contains(_GROUPED_BY_POINTS) & ~doubtful_fraction)
        .then(cell.str.replace_all(".", "", literal=True))
        .otherwise(cell)
        .str.replace(",", ".", literal=True)
        .str.replace(r"%$", "e-2")
        .replace({"true": "1", "false": "0"})
    )
    return cells.to_frame().select(plain.cast(pl.Float64, strict=False)).to_series()


def _ambiguity(columns: Sequence[pl.Series], pattern: str) -> InputError:
    column = next(column for column in columns if _tidy(column).str.contains(pattern).any())
    row = _tidy(column).str.contains(pattern).arg_true()[0]
    remedy = "Say which mark starts the decimals: --decimal . or --decimal ,"
    return misread(column, row, f"which could be thousands or a fraction. {remedy}")


def shown_decimal_mark(columns: Sequence[pl.Series]) -> str | None:
    """The mark by which a cell such as 1,234 would be read beside these, if they settle it."""
    if _may_show_a_mark(columns):
        with suppress(InputError):
            return decimal_mark([*columns, pl.Series(["1,234"])])
    return None

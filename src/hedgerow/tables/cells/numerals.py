"""Times written in digits alone, which may count rounds or may be dates."""

from datetime import datetime

import numpy as np
import polars as pl

from hedgerow.rounds.values import ABSENT
from hedgerow.tables.cells.numbers import as_text

_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", "(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
#: A date with its largest unit first, which sorts as a number does, and how to write it out.
_COMPACT = {
    f"({_YEAR})": "${1}-01-01/${1}-12-31",
    rf"({_YEAR})\.?({_MONTH})": "${1}-${2}",
    f"({_YEAR})({_MONTH})({_DAY})": "${1}-${2}-${3}",
    rf"({_YEAR})({_MONTH})({_DAY})([01]\d|2[0-4])": "${1}-${2}-${3} ${4}:00",
    rf"({_YEAR})({_MONTH})({_DAY})([01]\d|2[0-4])([0-5]\d)": "${1}-${2}-${3} ${4}:${5}",
}
COMPACT_DAY = f"{_YEAR}{_MONTH}{_DAY}"
_DAY_AND_MONTH = _DAY + _MONTH, _MONTH + _DAY
_MINUTES = 24 * 60


def as_written_dates(column: pl.Series) -> pl.Series:
    """A column such as 202012, 20201231, 45322.5 or 1609459200 as dates, or else as it is."""
    cells = as_text(column).str.strip_chars().str.replace(r"\.0$", "")
    cells = cells.set(cells.str.to_lowercase().is_in(ABSENT).fill_null(False), None)
    if not cells.count():
        return column
    for pattern, written in _COMPACT.items():
        if cells.str.contains(f"^{pattern}$").all():
            return cells.str.replace(f"^{pattern}$", written)
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.count() < cells.count():
        return column
    if (moments := from_unix_times(numbers)) is not None:
        return moments.dt.replace_time_zone("UTC")
    return _from_day_numbers(numbers) if _may_be_day_numbers(numbers) else column


def from_unix_times(numbers: pl.Series) -> pl.Series | None:
    """Numbers of these sizes count seconds or milliseconds since 1970, rather than rounds."""
    for per_second in (1, 1000):
        if numbers.is_between(1e9 * per_second, 4e9 * per_second).all():
            return (numbers * (10**6 // per_second)).cast(pl.Int64).cast(pl.Datetime("us"))
    return None


def numeral_form(cells: pl.Series) -> str | None:
    """What sets apart numbers that might be dates. Two columns of one form compare as they are."""
    numbers = cells.cast(pl.Float64, strict=False).drop_nulls().drop_nans()
    if numbers.is_empty() or not 1000 <= numbers[0] < np.inf:
        return None
    timed = _may_be_day_numbers(numbers) and not _are_multiples(numbers, 1, within=0)
    return "days with times of day" if timed else f"{len(str(int(numbers[0])))} digits"


def read(numbers: pl.Series) -> pl.Series:
    """Numbers, unless they are a spreadsheet's days with fractions that no counter would have."""
    if numbers.dtype.is_integer():
        return numbers.cast(pl.Int64)
    numbers = numbers.cast(pl.Float64)
    numbers = numbers.set(~numbers.is_finite(), None)
    if _may_be_day_numbers(numbers) and not _are_multiples(numbers, 2000, within=1e-6):
        return _from_day_numbers(numbers)
    return numbers


def with_year_last(numbers: pl.Series) -> pl.Series | None:
    """Numbers such as 31012024, which do not sort as their dates do, with hyphens put in."""
    if not numbers.dtype.is_integer() or not numbers.is_between(1_011_900, 31_122_099).all():
        return None
    text = numbers.cast(pl.String).str.zfill(8)
    if text.str.contains(f"^{COMPACT_DAY}$").all():
        return None
    fits = (text.str.contains(f"^{order}{_YEAR}$").all() for order in _DAY_AND_MONTH)
    return text.str.replace(r"(\d\d)(\d\d)", "${1}-${2}-") if any(fits) else None


def lacks_its_year(numbers: pl.Series, *, labelled: bool = False) -> bool:
    """Whether numbers, in the table's order, are days such as 31.01 or weeks that start again."""
    highest = numbers.max()
    if not isinstance(highest, int | float) or not 1 < highest <= 53:
        return False
    values = numbers.drop_nulls().unique(maintain_order=True).to_numpy()
    if values.min() < 1:
        return False
    whole, hundredths = np.divmod(np.round(100 * values, 6), 100)
    if hundredths.any():  # Within one month they sort as they should.
        are_months = np.isin(hundredths, range(1, 13)).all() and len(set(hundredths)) > 1
        return bool(are_months and whole.max() <= 31)
    steps = np.diff(values)
    # In a table that runs backwards too, every step but one is to a neighbour.
    jumps = np.abs(steps[np.abs(steps) != 1]).tolist()
    wraps = highest in (12, 52, 53) and jumps == [highest - 1]
    hollow = highest >= 52 and values.min() == 1 and np.diff(np.sort(values)).max() > 26
    return bool((wraps or hollow) if labelled else (wraps and hollow))


def _may_be_day_numbers(numbers: pl.Series) -> bool:
    """Whether these are days from 1982 to 2064, with any times of day in whole minutes."""
    return numbers.is_between(30_000, 60_000).all() and _are_multiples(numbers, _MINUTES, 0.1)


def _are_multiples(numbers: pl.Series, per_unit: int, within: float) -> bool:
    scaled = numbers * per_unit
    return ((scaled - scaled.round()).abs() <= within).all()


def _from_day_numbers(numbers: pl.Series) -> pl.Series:
    since = pl.duration(minutes=(pl.first() * _MINUTES).round().cast(pl.Int64))
    return numbers.to_frame().select(datetime(1899, 12, 30) + since).to_series().alias(numbers.name)

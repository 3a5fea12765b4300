"""The ways in which people and spreadsheets write a time. Each function takes distinct cells."""

import re
from contextlib import suppress

import polars as pl

from hedgerow.errors import InputError
from hedgerow.tables.cells import numerals
from hedgerow.tables.wording import CellError, first_line, refuse_cells

INSTANT = pl.Datetime("us")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = f"(?:{'|'.join(MONTHS)})"
_MONTH_ENDING = "(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)"
_FIRST_MONTHS = {"q1": "jan", "q2": "apr", "q3": "jul", "q4": "oct", "h1": "jan", "h2": "jul"}

#: The shapes that a date comes in, and the formats that each could mean once its separators are
#: hyphens. A format counts only if it reads every date of that shape in the column.
_SHAPES = {
    r"\d{4}[-/. ]\d\d?[-/. ]\d\d?": ("%Y-%m-%d",),
    r"\d{8}": ("%Y%m%d",),
    r"\d\d?\. ?\d\d?\. ?\d{4}": ("%d-%m-%Y",),
    r"\d\d?\.\d\d?\.\d\d": ("%d-%m-%y",),
    r"\d\d?[-/ ]\d\d?[-/ ]\d{4}": ("%d-%m-%Y", "%m-%d-%Y"),
    r"\d\d?/\d\d?/\d\d": ("%d-%m-%y", "%m-%d-%y"),
    r"\d\d?-\d\d?-\d\d": ("%d-%m-%y", "%m-%d-%y", "%y-%m-%d"),
    rf"\d\d?\W+{_MONTH}\W+\d{{4}}": ("%d-%b-%Y",),
    rf"\d\d?\W+{_MONTH}\W+\d\d": ("%d-%b-%y",),
    rf"{_MONTH}\W+\d\d?\W+\d{{4}}": ("%b-%d-%Y",),
    rf"\d{{4}}\W+{_MONTH}\W+\d\d?": ("%Y-%b-%d",),
    rf"{_MONTH}\W+\d{{4}}": ("%b-%Y",),
    rf"{_MONTH} ?[-']\d\d": ("%b-%y",),
    rf"\d{{4}}\W+{_MONTH}": ("%Y-%b",),
    r"\d{4}[-/]\d\d?": ("%Y-%m",),
    r"\d\d?[-/.]\d{4}": ("%m-%Y",),
    r"\d{4}-w\d\d?-\d": ("%G-w%V-%u",),
}
_MONTH_SHAPES = [shape for shape, forms in _SHAPES.items() if not re.search("%[du]", forms[0])]
#: How pandas writes a week.
_DAY_RANGE = r"^(\d{4}-\d\d-\d\d)/(\d{4}-\d\d-\d\d)$"
_PLAIN_DAY = "^[0-9]+[-/.][0-9]+[-/.][0-9]+$"
#: How power markets write an hour.
_SPAN = r"^(\d\S+ \d\d?:\d\d.*?) +[-\x{2013}] +(\d\S+ \d\d?:\d\d.*)$"
#: Hours east of UTC. The American names are those of e-mail's standard, RFC 5322.
_ZONES = {"z": 0, "utc": 0, "gmt": 0, "bst": 1, "wet": 0, "west": 1, "eet": 2, "eest": 3}
_ZONES |= {"cet": 1, "cest": 2, "mez": 1, "mesz": 2, "aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13}
_ZONES |= {"est": -5, "edt": -4, "cst": -6, "cdt": -5, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_CLOCK = (
    r"^(?<date>.+?)(?:(?:t|,? +)(?<hour>[01]?\d|2[0-4]):(?<minute>[0-5]\d)"
    r"(?::(?<second>[0-5]\d(?:\.\d+)?))? *(?<half>[ap]m)?"
    rf" *(?<zone>{'|'.join(_ZONES)}|(?<sign>[+-])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?)?$"
)
_NO_YEAR = (
    "which looks like a date without its year, so the times cannot be put in order. Write the "
    "year too, as in 2024-02-01 or 2024-W01."
)
ENDS_IN_A_ZONE = re.compile(
    rf"(?i)(:|\dT\d*)\d\d(\.\d+)? *([ap]m)? *({'|'.join(_ZONES)}|[+-]\d\d:?(\d\d)?)\s*$"
)
#: Most keys are names, which this tells from dates at a glance.
LIKE_A_DATE = re.compile(rf"(?i)\d\W+\d|{_MONTH}.*\d|\d.*{_MONTH}|\d{{4}}\W?[qhwm]\d|[qh]\d{{5}}")


def from_numbers(numbers: pl.Series, *, labelled: bool = False) -> pl.Series:
    """Numbers, unless they can only be dates."""
    if numbers.count() and (dates := numerals.with_year_last(numbers)) is not None:
        return _dates(dates, strict=True).cast(INSTANT)
    times = numerals.read(numbers)
    if numerals.lacks_its_year(times, labelled=labelled):
        refuse_cells(numbers, times == times.min(), _NO_YEAR)
    return times


def from_text(cells: pl.Series, time_format: str | None, wall_clock: bool) -> pl.Series:
    cells = cells.str.normalize("NFKC").str.strip_chars().str.replace(_SPAN, "${1}")
    if time_format is not None:
        return _from_format(cells, time_format, wall_clock)
    bare = _without_label(cells)
    month_and_year = cells.str.contains(r"^(0?[1-9]|1[0-2])\.(19|20)\d\d$").all()
    # As numbers, 2020.10 would come before 2020.9.
    year_and_month = cells.str.contains(r"^(19|20)\d\d\.([1-9]|1[0-2])$").all()
    if year_and_month and cells.str.len_chars().n_unique() > 1:
        return _recognise(cells.str.replace(".", "-", literal=True), wall_clock)
    numbers = bare.cast(pl.Float64, strict=False)
    if cells.is_empty() or (numbers[0] is not None and not month_and_year):
        why = "but the times above it are numbers. Correct the row."
        refuse_cells(cells, numbers.is_null(), why)
        refuse_cells(cells, cells.str.contains(r"^0[1-9]\.\d\d$"), _NO_YEAR)
        integers = bare.cast(pl.Int64, strict=False)
        numbers = numbers if integers.has_nulls() else integers
        return from_numbers(numbers, labelled=bare is not cells)
    return _recognise(cells, wall_clock)


def period_ends(
    cells: pl.Series, starts: pl.Series, time_format: str | None, *, days: bool
) -> pl.Series:
    """By the local clock: when each cell that spells out a period, such as 2024-W05, is over.

    With `days`, so does a date among cells that have a time of day.
    """
    if cells.str.contains(_PLAIN_DAY).all():
        return starts.clear(len(starts))
    cells = cells.str.normalize("NFKC").str.strip_chars()
    if cells.str.contains(_SPAN).all():
        # The starts may be what settles day and month.
        both = pl.concat([cells.str.extract(_SPAN, 2), cells])
        read = from_text(both, time_format, wall_clock=False)
        return starts + (read.head(len(cells)) - read.tail(len(cells)))
    cells = cells.str.to_lowercase()
    cell, months = pl.first(), "|".join(_MONTH_SHAPES)
    timed = cell.str.contains(":[0-5]\\d")
    signs = [
        ("1w", cell.str.contains(r"w\d\d?$")),
        ("1q", cell.str.contains("q[1-4]")),
        ("6mo", cell.str.contains(r"h[12]") & ~cell.str.contains(r"[a-z]h")),
        ("1mo", pl.lit(_tidy_dates(cells)).str.contains(f"^({months})$")),
        ("1d", ~timed & timed.any() & days),
    ]
    # A format without a day, such as %Y%m, makes whole months or years of the cells it reads.
    if time_format is not None and re.fullmatch(r"([^%]|%[YymbB])+", time_format):
        fits = cell.str.to_datetime(time_format, strict=False).is_not_null()
        signs.insert(0, ("1mo" if re.search("%[mbB]", time_format) else "1y", fits))
    length = pl.coalesce(pl.when(sign).then(pl.lit(length)) for length, sign in signs)
    last_days = cells.str.extract(_DAY_RANGE, 2).str.to_date("%Y-%m-%d", strict=False)
    ranges = last_days.cast(INSTANT).dt.offset_by("1d")
    lengths = cells.to_frame().with_columns(length=length)["length"]
    return ranges.fill_null(starts.dt.offset_by(lengths))


def likely_days(cells: pl.Series) -> pl.Series:
    """The day of each cell that reads as a date, even if none settles its day and month."""
    return _dates(without_clock(cells), strict=False)


def without_clock(cells: pl.Series) -> pl.Series:
    return _clock_parts(cells)["date"]


def _clock_parts(cells: pl.Series) -> pl.DataFrame:
    cells = cells.str.strip_chars().str.replace(_SPAN, "${1}").str.to_lowercase()
    return cells.str.extract_groups(_CLOCK).struct.unnest()


def _without_label(cells: pl.Series) -> pl.Series:
    """Times such as "week 9" and "week 10" go by their numbers."""
    parts = cells.str.to_lowercase().str.extract_groups(r"^(\pL+)[ _]?(\d+)$").struct.unnest()
    label, number = parts
    if label.has_nulls() or label.n_unique() != 1 or re.match(_MONTH, label[0]):
        return cells
    return number


def _from_format(cells: pl.Series, time_format: str, wall_clock: bool) -> pl.Series:
    if wall_clock and (bare := re.sub(r"\s*%[:#]*z$", "", time_format)) != time_format:
        cells, time_format = cells.str.replace(r"\s*(Z|[+-]\d\d:?(\d\d)?)$", ""), bare
    try:
        times = cells.str.to_datetime(time_format, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"--time-format {time_format!r}: {first_line(error)}") from None
    if "%Y" in time_format:  # Polars would read 24 as the year 24.
        times = times.set(times.dt.year() < 100, None)
    may_be_dates = times.has_nulls() and "%d" in time_format
    if may_be_dates and not (days := _days_like(cells, time_format)).has_nulls():
        return _recognise(cells, wall_clock, days)
    if times.null_count() == len(times):
        # One format serves every time column of a table, and the others may need none.
        with suppress(CellError):
            return from_text(cells, None, wall_clock)
    refuse_cells(cells, times.is_null(), f"which does not fit --time-format {time_format!r}.")
    return times.dt.replace_time_zone(None)


def _days_like(cells: pl.Series, form: str) -> pl.Series:
    """The dates in this format's order, whatever a spreadsheet did to the year, marks and clock."""
    dates = without_clock(cells)
    if not form.startswith(("%Y", "%y")):  # If it rewrites those, it moves the year too.
        dates, form = dates.str.replace_all("/", "-"), form.replace("/", "-")
    short, long = (_read(dates, re.sub("%[Yy]", year, form)) for year in ("%y", "%Y"))
    return short.fill_null(long)


def _recognise(cells: pl.Series, wall_clock: bool, days: pl.Series | None = None) -> pl.Series:
    parts = _clock_parts(cells)
    zoned = parts["zone"].is_not_null()
    why = "but only some times give a UTC offset. Give all one, or none."
    refuse_cells(cells, zoned != zoned[0], why)

    def part(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    afternoon = 12 * (pl.col("half") == "pm")
    hour = pl.coalesce(part("hour") % 12 + afternoon, part("hour"))
    seconds = 3600 * hour + 60 * part("minute") + part("second")
    if not wall_clock:
        east = pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
        seconds -= east * (3600 * part("zone_hour") + 60 * part("zone_minute"))
        seconds -= 3600 * pl.col("zone").replace_strict(_ZONES, default=0)
    clock = parts.select((seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us")))
    days = _dates(parts["date"], strict=True) if days is None else days
    return days.cast(INSTANT) + clock.to_series()


def _dates(text: pl.Series, *, strict: bool) -> pl.Series:
    text = _tidy_dates(text)
    hyphenated = text.str.replace_all(r"\W+", "-")
    dates = pl.repeat(None, len(text), dtype=pl.Date, eager=True)
    for shape, formats in _SHAPES.items():
        if (fits := text.str.contains(f"^{shape}$")).any():
            dates = dates.fill_null(_only_reading(hyphenated.set(~fits, None), formats, strict))
            if dates.count() == text.count():
                return dates
    remedy = "Correct or remove the row, or describe the times with --time-format"
    unread = dates.is_null() & text.is_not_null() & strict
    refuse_cells(text, unread, f"which is not a time. {remedy}, such as '%d/%m/%Y %H:%M'.")
    return dates


def _tidy_dates(text: pl.Series) -> pl.Series:
    """Drop weekdays and ordinals, shorten months, and turn a period into its first day."""
    if text.str.contains(_PLAIN_DAY).all():
        return text
    return (
        text.str.replace(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+", "")
        .str.replace(r"(\d)(st|nd|rd|th)\b", "${1}")
        .str.replace(rf"({_MONTH}){_MONTH_ENDING}\b", "${1}")
        .str.replace(rf"^(\d\d?)({_MONTH})(\d+)$", "${1}-${2}-${3}")
        .str.replace(rf"^(\d{{4}})({_MONTH})$", "${1}-${2}")
        .str.replace(_DAY_RANGE, "${1}")
        .str.replace(r"^(\d{4})\W?m(\d\d?)$", "${1}-${2}")
        .str.replace(r"^(\d{4})\W?w(\d\d?)$", "${1}-w${2}-1")
        .str.replace_many({period: f" {month} " for period, month in _FIRST_MONTHS.items()})
        .str.strip_chars()
    )


def _only_reading(text: pl.Series, formats: tuple[str, ...], strict: bool) -> pl.Series:
    """The dates under the format that reads most of them, unless another does as well."""
    readings = sorted((_read(text, form) for form in formats), key=pl.Series.null_count)
    best = readings[0]
    for other in readings[1:]:
        if strict and other.null_count() == text.null_count():
            why = "and no row settles which part is the day and which the month"
            remedy = "Say so with --time-format, such as '%d/%m/%Y' or '%m/%d/%Y'."
            refuse_cells(text, other != best, f"{why}. {remedy}")
    return best


def _read(text: pl.Series, form: str) -> pl.Series:
    if "%d" not in form and "%u" not in form:
        text, form = text + "-1", form + "-%d"
    dates = text.str.to_date(form, strict=False)
    if "%y" in form:  # Records reach back to the 1950s far more often than on to the 2050s.
        return dates.zip_with(dates.dt.year() < 2050, dates.dt.offset_by("-100y"))
    return dates

"""A time in several columns: year and quarter, year and month, year and week, date and hour."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from hedgerow.errors import InputError
from hedgerow.rounds.values import ABSENT
from hedgerow.tables.cells import zones
from hedgerow.tables.cells.codes import Indexes, encode, group, standing_for
from hedgerow.tables.cells.notations import MONTHS
from hedgerow.tables.cells.numbers import as_text
from hedgerow.tables.cells.times import dated, holds_dates, parse_times
from hedgerow.tables.options import Options, several, spell
from hedgerow.tables.reshape.table_input import TableInput
from hedgerow.tables.roles.headers import Headers, plain
from hedgerow.tables.wording import listing, refuse_cells

#: The words in a header that tell its unit, and the most that the unit counts to.
_UNITS = {
    "year": ("year|yr|yyyy", 9999),
    "half": ("half|semester", 2),
    "quarter": ("quarter|qtr|q$", 4),
    "month": ("month|mth|mon$|mo$|mm$", 12),
    "week": ("week|wk", 53),
    "day": ("day|dd$", 31),
    "hour": ("hour|hr|he$|h$", 25),
    "minute": ("minute|min$", 59),
}
_DATE = ("year", "month", "day")
#: The units that make a time, in the order of `_UNITS`.
_FORMS = "year (half|quarter|month|week|month day)|(year month day|date) (hour|hour minute|clock)"
#: Power markets write an hour as 02 - 03, and the one that comes twice as 3A and 3B.
_HOUR_RANGE, _HOUR_LETTER = r"(\d) *[-–] *\d\d?\s*$", r"(\d)([ab])\s*$"


class _WholeTimes(NamedTuple):
    """The times that a table's parts make."""

    distinct: pl.Series
    """As text that spells out a period, or as dates with their times of day."""
    place: Indexes
    """Per row: which of them is its own."""
    hours: pl.Series | None = None
    """Their hours as written, in lower case, if they were numbered."""


def with_times_joined(given: TableInput) -> TableInput:
    """Add the whole time as a column that is named after its parts, such as year,quarter."""
    timing = ("target_time", "known", "as_of", "round", "delay")
    only_orders = not any(getattr(given.options, role) or given.column(role) for role in timing)
    for role in ("time", "target_time"):
        name, headers = getattr(given.options, role), Headers(given.frame.columns)
        if name is None or "," not in name or headers.find(name):
            continue
        frame, outcomes, options, _ = given
        asked = [part.strip() for part in name.split(",")]
        ours, theirs = (_parts(table, asked) for table in (frame, outcomes))
        if ours is None and theirs is None:
            continue
        name = ",".join(asked if ours is None else ours.columns)
        options = replace(options, **{role: name})  # type: ignore[arg-type]
        both = []
        for parts in (each for each in (ours, theirs) if each is not None):
            times, options = _joined(parts, options, only_orders)
            both.append(times)
        if ours is not None:
            frame = frame.with_columns(_per_row(both[0], both, options.time_zone).alias(name))
        if outcomes is not None and theirs is not None:
            time = _per_row(both[-1], both, options.time_zone)
            keys = {*map(plain, several(options.series, options.item))}
            spent = [part for part in theirs.columns if plain(part) not in keys]
            outcomes = outcomes.drop(spent).with_columns(time.alias(name))
        given = TableInput(frame, outcomes, options, given.notes)
    return given


def _parts(table: pl.DataFrame | None, asked: list[str]) -> pl.DataFrame | None:
    if table is None:
        return None
    found = [name for name in map(Headers(table.columns).find, asked) if name is not None]
    return table[found] if len({*found}) == len(asked) else None


def _joined(
    parts: pl.DataFrame, options: Options, only_orders: bool
) -> tuple[_WholeTimes, Options]:
    """A time that `only_orders` the rounds needs no unit for the part after its year."""
    groups, units = group(*map(encode, parts)), [_unit(column, options) for column in parts]
    if sorted(units) == ["", "date"]:
        units = [unit or "hour" for unit in units]
    if sorted(units) == ["", "year"] and only_orders:
        units = [unit or "week" for unit in units]
    if not re.fullmatch(_FORMS, " ".join(sorted(units, key=["", "date", *_UNITS, "clock"].index))):
        raise InputError(
            f"The columns {listing(parts.columns)} make no time. Give a year with a quarter, month "
            "or week, or a date with an hour, and name each column for its unit."
        )
    cells, counts = dict(zip(units, parts[groups.first], strict=True)), {}
    for unit in filter(cells.__contains__, _UNITS):
        with standing_for(parts[cells[unit].name], cells[unit]):
            counts[unit] = _counts(cells[unit], unit)
    if "date" not in cells and "day" not in cells:
        return _WholeTimes(_periods(counts), groups.label), options
    if "day" in cells:
        year, month, day = (counts[unit].cast(pl.String) for unit in _DATE)
        cells["date"] = (year + "-" + month + "-" + day).alias(",".join(parts.columns))
    days = dated(cells["date"], options.time_format)
    with standing_for(days.gather(groups.label), days):
        time = parse_times(days, time_format=options.time_format, wall_clock=True)
    time = time.cast(pl.Datetime("us")).dt.truncate("1d")
    if "clock" in cells:
        # An hour that ends at 24:00 belongs to the day that it ends.
        clock = as_text(cells["clock"]).str.replace(r"^24:00(:00)?$", "23:59:59")
        time = time.dt.to_string("%F ") + clock.str.replace(r" [-–] \d\d?:\d\d$", "")
    hours = as_text(cells["hour"]).str.to_lowercase() if "hour" in cells else None
    if hours is not None:
        options = _with_first_hour(counts["hour"], hours.str.contains(_HOUR_RANGE).any(), options)
        # The 25th hour of the day on which the clocks go back stays last, and within that day.
        minutes = ((counts["hour"] - options.first_hour) * 60).clip(upper_bound=23 * 60 + 30)
        time += ((minutes + counts.get("minute", 0)) * 60_000_000).cast(pl.Duration("us"))
    return _WholeTimes(time, groups.label, hours), options


def _per_row(times: _WholeTimes, both: Iterable[_WholeTimes], zone: str | None) -> pl.Series:
    """The forecasts and the outcomes number their hours alike, and either may show how."""
    distinct, place, hours = times
    if hours is not None and zone is not None:
        zones.check_zone(zone)
        every = pl.concat([distinct, *(each.distinct for each in both if each.hours is not None)])
        distinct = zones.on_the_clock(every, zone).head(len(distinct))
        if (letters := hours.str.extract(_HOUR_LETTER, 2)).count():
            distinct = zones.as_lettered(distinct, letters, zone)
    return distinct.gather(place)


def _unit(column: pl.Series, options: Options) -> str:
    """Going by the first cell if that shows it, and otherwise by the header."""
    first = as_text(column.drop_nulls().head(1)).str.strip_chars().str.to_lowercase()
    cell = next(iter(first), "").removesuffix(".0")
    if holds_dates(column, options.time_format) or re.fullmatch(r"\d{8}", cell):
        return "date"
    shapes = {"clock": r"\d\d?:\d\d.*", "year": r"(18|19|20|21)\d\d", "quarter": r"q\d"}
    shapes |= {"week": r"w\d\d?", "month": f"({'|'.join(MONTHS)}).*|m\\d\\d?"}
    by_cell = (unit for unit, shape in shapes.items() if re.fullmatch(shape, cell))
    words = plain(column.name).split("_")
    by_name = (
        unit
        for word in words
        for unit, (names, _) in _UNITS.items()
        if re.search(f"^({names})|{unit}$", word)
    )
    return next(by_cell, None) or next(by_name, "")


def _counts(cells: pl.Series, unit: str) -> pl.Series:
    text = as_text(cells).str.strip_chars().str.to_lowercase()
    if unit == "hour":
        text = text.str.replace(_HOUR_RANGE, "${1}").str.replace(_HOUR_LETTER, "${1}")
    numbers = text.str.extract(r"^\pL*\s*(\d+)(\.0)?$").cast(pl.Int64, strict=False)
    if unit == "month":
        named = text.str.head(3).replace_strict(MONTHS, range(1, 13), default=None)
        numbers = numbers.fill_null(named)
    least, most = {"year": 1000, "hour": 0, "minute": 0}.get(unit, 1), _UNITS[unit][1]
    unread = numbers.is_null() & ~text.is_in(ABSENT)
    months = ", and no month in English" * (unit == "month")
    refuse_cells(cells, unread, f"which is no number{months}. Write it as a number.")
    outside = ~numbers.is_between(least, most)
    refuse_cells(cells, outside, f"which is no {unit} from {least} to {most}. Correct it.")
    return numbers


def _with_first_hour(hours: pl.Series, are_ranges: bool, options: Options) -> Options:
    """Power markets count a day's hours from 1 to 24, and clocks and ranges from 0 to 23."""
    first = options.first_hour
    if first is None:
        first = int((hours >= 24).any() or (hours.min() == 1 and not are_ranges))
    if first not in (0, 1) or ((hours == 0) if first else (hours >= 24)).any():
        raise InputError(
            f"Column {hours.name!r} runs from {hours.min()!s} to {hours.max()!s}, but the day's "
            f"first hour is taken to be {first}. Count from 0 to 23, or from 1 to 24, in every "
            f"table, and say which with {spell('first_hour')}."
        )
    return replace(options, first_hour=first)


def _periods(counts: dict[str, pl.Series]) -> pl.Series:
    (_, year), (unit, count) = counts.items()
    mark = {"half": "H", "quarter": "Q", "month": "-", "week": "-W"}[unit]
    text = year.cast(pl.String) + mark + count.cast(pl.String)
    if unit != "week":
        return text
    # Other calendars have a week 53 where ISO's has none. It starts on the Sunday of ISO's 52nd.
    lacking = (count == 53) & (pl.select(pl.date(pl.lit(year), 12, 28).dt.week()).to_series() == 52)
    return text.zip_with(~lacking.fill_null(False), year.cast(pl.String) + "-W52-7")

"""The hour that comes twice when the clocks go back, in times that have no zone to tell by."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import polars as pl

from hedgerow.errors import InputError
from hedgerow.tables.cells.codes import distinct_values
from hedgerow.tables.cells.numbers import as_text
from hedgerow.tables.cells.times import has_zone, holds_dates, parse_times
from hedgerow.tables.options import Options, several, spell
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.wording import counted, quoted

#: One zone for each date and hour at which the world's clocks go back, or lately did.
_ZONES = (
    *("Europe/London", "Europe/Paris", "Europe/Helsinki", "Asia/Jerusalem", "Africa/Cairo"),
    *("America/New_York", "America/Mexico_City", "America/Santiago", "America/Sao_Paulo"),
    *("Australia/Sydney", "Pacific/Auckland"),
)
_MINUTE = pl.duration(minutes=1)
_CLOCK = r"(?:^|[ Tt])\d\d?:\d[05]"
_HOUR_AND_MINUTE = r"^(\d\d?)(?::(\d\d)(?::00)?(?: ?- ?\d\d?:\d\d)?)?$"
#: The number by which power markets know the extra hour.
_EXTRA_HOUR = 25
_FEWEST_HOURS = 23


def with_repeated_hours(
    frame: pl.DataFrame,
    outcomes: pl.DataFrame | None,
    roles: Roles,
    options: Options,
    notes: list[str],
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Both tables, with the second 02:00 written 02:01, or the second hour 2 written 25."""
    if outcomes is not None:
        outcomes = outcomes_with_repeated_hours(outcomes, roles, options)
    keys = [*roles.keys, *several(roles.expert), *several(roles.cell), *several(roles.as_of)]
    names = {name: name for name in keys if name in frame}
    return _told_apart(frame, names, roles, options, notes), outcomes


def outcomes_with_repeated_hours(
    table: pl.DataFrame, roles: Roles, options: Options
) -> pl.DataFrame:
    names = dict(roles.joined) | {name: name for name in several(roles.as_of)}
    return _told_apart(table, names, roles, options, [])


def as_on_the_clock(times: pl.Series) -> pl.Series:
    """Local times, without the minute that tells a repeated one apart."""
    time = pl.first()
    moved = (time.dt.minute() % 5 == 1) & _comes_twice(time - _MINUTE)
    return times.to_frame().select(pl.when(moved).then(time - _MINUTE).otherwise(time)).to_series()


def _told_apart(
    table: pl.DataFrame, names: dict[str, str], roles: Roles, options: Options, notes: list[str]
) -> pl.DataFrame:
    """`names` has this table's name for each of the key columns that it holds."""
    dated = roles.target_time if roles.target_time in names else roles.time
    if dated not in names or not holds_dates(column := table[names[dated]]) or has_zone(column):
        return table
    items = [names[name] for name in roles.item if name in names]
    if column.dtype == pl.Date and not items:
        return table
    cells, times = _on_days_of_change(column, options)
    whole_days = cells.is_empty() or (times.dt.truncate("1d") == times).all()
    if cells.is_empty() or (whole_days and not items):
        return table
    rows = column.is_in(cells.implode()).arg_true()
    keys = table[rows, list(dict.fromkeys(names.values()))]
    times = keys[column.name].replace_strict(cells, times)
    if whole_days:
        if (hour := next(filter(_holds_hours, keys[items]), None)) is None:
            return table
        column, times = table[hour.name], times + _since_midnight(hour)
    again = rows.filter(_second_comings(times, keys.drop(column.name).get_columns()))
    if again.is_empty():
        return table
    if column.name == names.get(str(roles.time)) and not _rounds_hold_hours(times, roles):
        raise InputError(
            f"Column {column.name!r} has {quoted(column[again[0]])} twice (row {again[0] + 1}), "
            "as the clocks went back. Give its times a zone or their UTC offsets. Or, if a day's "
            f"forecasts are issued together, say {spell('round', '1d')}."
        )
    marked = _marked(column, again)
    notes.append(
        f"The clocks went back, so {counted(len(again), 'row')} repeated an hour. The second "
        f"{quoted(column[again[0]])} in {column.name!r} is written {quoted(marked[again[0]])}."
    )
    return table.with_columns(marked)


def _comes_twice(times: pl.Expr) -> pl.Expr:
    place = partial(times.dt.replace_time_zone, non_existent="null")
    differ = (place(z, ambiguous="earliest") != place(z, ambiguous="latest") for z in _ZONES)
    return pl.any_horizontal(differ).fill_null(False)


def _on_days_of_change(column: pl.Series, options: Options) -> tuple[pl.Series, pl.Series]:
    """The column's distinct cells that lie on such days, and their times."""
    cells = distinct_values(column)
    times = pl.Series()
    with suppress(InputError):  # Reading the whole column will say which row is at fault.
        times = parse_times(cells, time_format=options.time_format)
    if times.dtype != pl.Datetime:
        return cells.clear(), times.clear()
    days = times.dt.truncate("1d")
    changes = (_comes_twice(pl.first() + pl.duration(hours=hour)) for hour in (1, 2, 3, 23))
    changing = days.unique().to_frame().filter(pl.any_horizontal(changes)).to_series()
    wanted = days.is_in(changing.implode())
    return cells.filter(wanted), times.filter(wanted)


def _holds_hours(column: pl.Series) -> bool:
    hours = as_text(column.unique()).str.extract(_HOUR_AND_MINUTE, 1).cast(pl.Int64, strict=False)
    return not hours.has_nulls() and hours.n_unique() >= _FEWEST_HOURS and (hours <= 24).all()


def _since_midnight(column: pl.Series) -> pl.Series:
    parts = as_text(column).str.extract_groups(_HOUR_AND_MINUTE).struct.unnest()
    hour, minute = (pl.nth(at).cast(pl.Int64).fill_null(0) for at in (0, 1))
    return parts.select(pl.duration(hours=hour, minutes=minute)).to_series()


def _second_comings(times: pl.Series, others: Sequence[pl.Series]) -> pl.Series:
    """Which rows are the later of a pair, on a day that runs in order but for its one such hour."""
    day = [pl.lit(column).alias(f"key {at}") for at, column in enumerate(others)]
    rows = times.to_frame("time").with_columns(*day, day=pl.col("time").dt.date())
    time, day_keys = pl.col("time"), rows.columns[1:]
    rows = rows.with_columns(
        count=pl.len().over(rows.columns), turn=pl.int_range(pl.len()).over(rows.columns)
    )
    twice = pl.col("count") > 1
    steps = time.filter(~twice).diff().drop_nulls().to_physical()
    forwards, backwards = (steps > 0).all(), (steps < 0).all()
    # A time may label the start of its hour or the end.
    possible = (_comes_twice(time) | _comes_twice(time - _MINUTE)) & (time.dt.minute() % 5 == 0)
    rows = rows.with_columns(possible=possible & (pl.col("count") == 2))
    within_an_hour = time.filter(twice).max() - time.filter(twice).min() < pl.duration(hours=1)
    fits = pl.col("possible").filter(twice).all() & within_an_hour & (forwards != backwards)
    later = twice & (pl.col("turn") == forwards.cast(pl.Int64))
    return rows.select((fits & later).over(day_keys).fill_null(False)).to_series()


def _rounds_hold_hours(times: pl.Series, roles: Roles) -> bool:
    """Whether it is all one to the weights which of an hour's rows came first."""
    if roles.round is None:
        return False
    hour = times.head(1).dt.truncate("1d").dt.offset_by("2h")
    return hour.dt.truncate(roles.round).equals(hour.dt.offset_by("59m").dt.truncate(roles.round))


def _marked(column: pl.Series, rows: pl.Series) -> pl.Series:
    cells = column[rows]
    if cells.dtype == pl.Datetime:
        return column.clone().scatter(rows, cells.dt.offset_by("1m"))
    if cells.dtype.is_numeric():
        return column.clone().scatter(rows, _EXTRA_HOUR)
    column, cells = as_text(column), as_text(cells)
    parts = cells.str.extract_groups(f"^(.*?{_CLOCK})(.*)$").struct.unnest()
    head, tail = parts
    later = head.str.replace("0$", "1").str.replace("5$", "6") + tail
    return column.clone().scatter(rows, later.fill_null(str(_EXTRA_HOUR)))

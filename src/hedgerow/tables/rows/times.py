"""Putting all of a table's columns of times on one scale, so that they can be compared."""

import re
from collections.abc import Sequence
from functools import partial

import polars as pl

from hedgerow.errors import InputError
from hedgerow.tables.cells import zones
from hedgerow.tables.cells.numerals import as_written_dates, numeral_form
from hedgerow.tables.cells.times import has_zone, holds_dates, parse_times, sample
from hedgerow.tables.options import Options, several, spell
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.wording import misread
from hedgerow.timing.delay import BY_CALENDAR

_DATES = "dates"


def with_dates(
    frame: pl.DataFrame, outcomes: pl.DataFrame | None, roles: Roles, options: Options, dates: bool
) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Both tables, with numbers such as 202012 written out as dates if they must be dates.

    They must if `dates` or an option says so, and beside dates or numbers of another form.
    """
    ours = _time_columns(frame, {key: key for key in roles.keys}, roles)
    theirs = [] if outcomes is None else _time_columns(outcomes, dict(roles.joined), roles)
    columns = [*ours, *theirs]
    forms = {_form(column, options) for column in columns if len(columns) > 1} - {None}
    by_calendar = re.search(BY_CALENDAR, f"{roles.round or ''}{roles.delay or ''}")
    if dates or len(forms) > 1 or by_calendar or options.time_zone is not None:
        frame = frame.with_columns(_dated(ours, options))
        outcomes = None if outcomes is None else outcomes.with_columns(_dated(theirs, options))
    if options.time_zone is None:
        _check_zones(columns, options)
    return frame, outcomes


def placed_forecasts(frame: pl.DataFrame, roles: Roles, options: Options) -> pl.DataFrame:
    others = several([roles.expert, roles.cell])
    return _placed(frame, {key: key for key in roles.keys}, others, roles, options)


def aligned_outcomes(
    table: pl.DataFrame, roles: Roles, options: Options, *, dates: bool = False
) -> pl.DataFrame:
    """A table of outcomes, with its times on the scale of the forecasts'."""
    keys = dict(roles.joined)
    if dates:
        table = table.with_columns(_dated(_time_columns(table, keys, roles), options))
    return _placed(table, keys, (), roles, options)


def _time_columns(table: pl.DataFrame, keys: dict[str, str], roles: Roles) -> list[pl.Series]:
    """`keys` has this table's name for each of the key columns that it holds."""
    names = [*map(keys.get, several([roles.time, roles.target_time])), roles.known, roles.as_of]
    return [table[name] for name in dict.fromkeys(names) if name is not None and name in table]


def _form(column: pl.Series, options: Options) -> str | None:
    return _DATES if holds_dates(column, options.time_format) else numeral_form(sample(column))


def _dated(columns: list[pl.Series], options: Options) -> list[pl.Series]:
    return [as_written_dates(c) for c in columns if _form(c, options) not in (_DATES, None)]


def _check_zones(columns: list[pl.Series], options: Options) -> None:
    """Times without a zone are compared as UTC, which is a guess beside times of another zone."""
    is_zoned = partial(has_zone, time_format=options.time_format)
    for zoned in filter(is_zoned, columns if len(columns) > 1 else ()):
        bare = [c for c in columns if not is_zoned(c) and holds_dates(c, options.time_format)]
        read = partial(parse_times, zoned, time_format=options.time_format)
        if bare and (read() != read(wall_clock=True)).any():
            raise InputError(
                f"Times such as {zoned.drop_nulls()[0]} in {zoned.name!r} have a time zone, and "
                f"times such as {bare[0].drop_nulls()[0]} in {bare[0].name!r} have none. Name "
                f"theirs with {spell('time_zone')}."
            )


def _placed(
    table: pl.DataFrame, keys: dict[str, str], more: Sequence[str], roles: Roles, options: Options
) -> pl.DataFrame:
    """The table with its `time` and `target_time` in the user's zone."""
    if (zone := options.time_zone) is None:
        return table
    zones.check_zone(zone)
    names = [n for n in dict.fromkeys([*keys.values(), *more, roles.as_of]) if n and n in table]
    for key in dict.fromkeys((roles.target_time, roles.time)):
        if key in keys and (column := table[keys[key]]).count():
            times = parse_times(column, time_format=options.time_format)
            if times.dtype != pl.Datetime:
                raise InputError(
                    f"{spell('time_zone')} needs dates, but column {column.name!r} holds numbers."
                )
            if not has_zone(column, options.time_format):
                others = [table[name] for name in names if name != column.name]
                times = _instants(times, others, zone)
            table = table.with_columns(zones.in_zone(times, zone))
    return table


def _instants(local: pl.Series, others: list[pl.Series], zone: str) -> pl.Series:
    """Two rows that differ in no key, in the hour that comes twice, are told apart by order."""
    keys = [column.alias(f"key {place}") for place, column in enumerate(others)]
    rows = zones.readings(local, zone).with_columns(*keys, local=local, day=local.dt.date())
    first, last, end, time = (pl.col(name) for name in ("first", "last", "as_an_end", "local"))
    rows = rows.with_columns(instant=pl.coalesce(first, end), doubtful=end < last).with_row_index()
    skipped = first.is_null() & time.is_not_null() & (end.is_null() | end.is_in(first.implode()))
    for row in rows.filter(skipped)["index"]:
        raise misread(local, row, f"which the clocks in {zone} skip. Check the zone.")

    same_day = [*(key.name for key in keys), "day"]
    near = rows.filter(pl.col("day").is_in(pl.col("day").filter("doubtful").implode()))
    paired = pl.col("doubtful") & (pl.len().over(*same_day, time) == 2)
    near = near.with_columns(paired=paired, again=~time.is_first_distinct().over(same_day))
    steps = time.filter(~pl.col("paired")).diff().to_physical()
    near = near.with_columns(
        forwards=(steps >= 0).all().over(same_day), backwards=(steps <= 0).all().over(same_day)
    )
    # One without its twin is the first if the table leads up to it, or if it is just a date.
    led_up_to = (time > pl.lit(rows.filter(~pl.col("doubtful"))["local"]).min()).fill_null(False)
    alone = (first < last) & ~led_up_to & (time != time.dt.truncate("1d"))
    unsettled = pl.when("paired").then(~pl.any_horizontal("forwards", "backwards")).otherwise(alone)
    for row in near.filter(unsettled)["index"]:
        why = f"which comes twice in {zone}, and the rows' order does not show which is meant"
        remedy = "Give both rows, in order, or give the times their UTC offsets."
        raise misread(local, row, f"{why}. {remedy}")
    pairs = near.filter("paired")
    chosen = pairs.select(pl.when(pl.col("again") == pl.col("forwards")).then(last).otherwise(end))
    return rows["instant"].scatter(pairs["index"], chosen.to_series()).alias(local.name)

"""Signs that the next round could not really have known this round's outcome."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import timedelta

import polars as pl

from hedgerow.errors import InputError
from hedgerow.shapes import Integers
from hedgerow.tables.cells.times import holds_dates, parse_times
from hedgerow.tables.options import Options, spell
from hedgerow.tables.periods import names_an_end
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.clean import Rows
from hedgerow.tables.rows.outcomes import by_position
from hedgerow.tables.wording import listing, place, quoted

_HORIZON = re.compile(r"horizons?(?![a-z])|lead.?time|s.?ahead", re.IGNORECASE)
_TARGET = re.compile(r"target.?(end.?)?(date|time|period|week|month|quarter|year)", re.IGNORECASE)
#: A pattern counts if this share of the rows keep to it, which leaves room for holidays and gaps.
_MOSTLY = 0.7
_OR_NEXT_ROUND = f"If each outcome really is known by the next round, say {spell('delay', 1)}."


def refuse_likely_leaks(rows: Rows, item: Integers) -> None:
    """Make the user say when outcomes are known, if the default looks wrong for these items."""
    _refuse_horizons(rows)
    if rows.roles.time is not None:
        keys = rows.keys[item]
        _refuse_dated_keys(keys, rows)
        _refuse_hours(rows.items[item], keys, rows)
        _refuse_repeated_outcomes(keys, rows)


def refuse_dates_left_aside(frame: pl.DataFrame, roles: Roles, options: Options) -> None:
    """Columns of dates that have no role may belie the default delay."""
    if roles.says_when:
        return
    refuse = _refuse_rows_out_of_step if roles.time is None else _refuse_later_days
    refuse(frame, roles, options)


def _refuse_later_days(frame: pl.DataFrame, roles: Roles, options: Options) -> None:
    for days in _days(frame, (*roles.unused, *roles.keep), options):
        for issued in _days(frame, [str(roles.time)], options):
            later = days.n_unique() > 1 and (days > issued).sum() >= _MOSTLY * len(days)
            if later and not _ends_before_the_next_round(days, issued):
                raise _may_be_targets(days.name, f"holds dates that come after {roles.time!r}")


def _ends_before_the_next_round(days: pl.Series, issued: pl.Series) -> bool:
    """As a week's last day does, beside its first."""
    rounds = issued.drop_nulls().unique().sort()
    following = issued.replace_strict(rounds, rounds.shift(-1), default=None)
    return names_an_end(days.name) and len(rounds) > 1 and (days < following).all()


def _refuse_rows_out_of_step(frame: pl.DataFrame, roles: Roles, options: Options) -> None:
    """Without `time` each row learns from those above it."""
    series = [pl.lit(frame[name]) for name in roles.series] or [pl.lit(0)]
    stalls = [
        days.to_frame().select(pl.first().diff().over(series) <= timedelta(0)).to_series()
        for days in _days(frame, (*roles.keep, *roles.ignored), options)
    ]
    if stalls and all(column.any() for column in stalls):
        name, row = stalls[0].name, stalls[0].arg_true()[0]
        raise InputError(
            f"Without {spell('time')} each row learns from those above it, but row {row + 1} of "
            f"{name!r}, {quoted(frame[name][row])}, is not on a later day than they are. Say "
            f"{spell('time', name)}, with {spell('round', '1d')} or {spell('item')} if a day's "
            f"forecasts are issued together. {_OR_NEXT_ROUND}"
        )


def refuse_targets_not_over(items: pl.DataFrame, keys: pl.DataFrame, roles: Roles) -> None:
    """`items` have `used`, the time from which their target alone would let an outcome be used."""
    name = str(roles.target_time)
    remedy = f"Say when outcomes are known, with {spell('known')} or {spell('delay')}."
    first_use = pl.col("used").filter(pl.col("outcome").is_not_null()).min()
    leaks = first_use.over("series", "target_time") <= pl.col("time")
    any_late = (items["target_time"] < items["time"]).any()
    for at in items.select(leaks.arg_true().head(1)).to_series() if any_late else ():
        raise InputError(
            f"The forecast for {place(keys, roles.keys, at)} (row {items['row'][at] + 1}) was "
            f"issued after its {name!r}, whose outcome would by then have been learnt. {remedy}"
        )
    if not names_an_end(name) and len(doubtful := _starting_longer_periods(items)):
        at = doubtful[0]
        raise InputError(
            f"The times in {name!r}, such as {quoted(keys[name][at])} (row {items['row'][at] + 1}),"
            " are evenly spaced, and further apart than the rounds. Each may start a period, whose "
            f"outcome would be used before it is over. {remedy} If each ends what is forecast, you "
            f"may instead say so in the column's name, as in '{name}_end'."
        )


def _starting_longer_periods(items: pl.DataFrame) -> pl.Series:
    """Items whose targets may start a period that is not the calendar's, such as a fortnight."""
    target, gap = pl.col("target_time"), pl.col("gap")
    items = items.with_row_index()
    if items.schema["target_time"] == pl.Datetime:
        month_end = pl.col("local_target").dt.offset_by("4d").dt.day() <= 4
        items = items.filter(pl.col("target_end").is_null(), ~month_end.all().over("series"))
    items = items.with_columns(pl.col("time", "target_time", "used").to_physical())
    paces = items.group_by("series").agg(pace=pl.col("time").unique().sort().diff().median())
    targets = items.group_by("series", target).agg(pl.min("used", "index")).join(paces, "series")
    targets = targets.sort("series", target).with_columns(gap=-target.diff(-1).over("series"))
    usual = gap.median()
    early = pl.col("used") < target + pl.min_horizontal(gap, usual)
    even = (pl.len() > 1) & (((gap - usual).abs() <= usual / 10).mean() >= _MOSTLY)
    doubtful = early & (early.mean() >= _MOSTLY) & even & (usual > 1.5 * pl.col("pace"))
    return targets.drop_nulls("gap").filter(doubtful.over("series"))["index"]


def _days(frame: pl.DataFrame, names: Iterable[str], options: Options) -> Iterator[pl.Series]:
    for column in filter(holds_dates, map(frame.get_column, names)):
        with suppress(InputError):
            yield parse_times(column, time_format=options.time_format, wall_clock=True).dt.date()


def _refuse_horizons(rows: Rows) -> None:
    roles = rows.roles
    for name in (*roles.keys, *roles.pool, *roles.keep, *roles.unused, *roles.ignored):
        if _HORIZON.search(name):
            raise InputError(
                f"Column {name!r} suggests forecasts made several steps ahead, so say when their "
                f"outcomes are known: {spell('delay', name)} if it counts rounds from 1, or else "
                f"{spell('target_time')} or {spell('known')}. {_OR_NEXT_ROUND}"
            )
        if _TARGET.fullmatch(name) and name != roles.time:
            raise _may_be_targets(name, "is named like a target time")


def _refuse_dated_keys(keys: pl.DataFrame, rows: Rows) -> None:
    for name in (*rows.roles.item, *rows.roles.series):
        if holds_dates(keys[name]):
            example = quoted(keys[name].drop_nulls()[0])
            raise _may_be_targets(name, f"holds dates, such as {example}")


def _may_be_targets(name: str, why: str) -> InputError:
    return InputError(
        f"Column {name!r} {why}. If these are the times being forecast, say "
        f"{spell('target_time', name)}, so that no outcome is used before it happened. "
        f"{_OR_NEXT_ROUND}"
    )


def _refuse_hours(items: pl.DataFrame, keys: pl.DataFrame, rows: Rows) -> None:
    items = _with_unix_times_read(items)
    if items.schema["time"] != pl.Datetime:
        return
    gap = pl.col("time").diff()
    same_day = pl.col("local_time").dt.date().diff() == timedelta(0)
    # A day that the clocks shorten has 23 hours.
    soon = gap.is_between(timedelta(0), timedelta(hours=23), closed="none")
    finer = items.select(soon & same_day & (pl.col("series").diff() == 0)).to_series()
    if finer.any():
        second, times = finer.arg_true()[0], keys[str(rows.roles.time)]
        raise InputError(
            f"Column {times.name!r} has times finer than a day, such as {times[second - 1]} and "
            f"{times[second]} (row {items['row'][second] + 1}), so say when outcomes are known. If "
            f"a day's forecasts are issued together, say {spell('round', '1d')}. {_OR_NEXT_ROUND}"
        )


def _with_unix_times_read(items: pl.DataFrame) -> pl.DataFrame:
    """Numbers of this size count seconds or milliseconds since 1970, rather than rounds."""
    for per_second in (1, 1000) if items.schema["time"].is_numeric() else ():
        if (items["time"] / per_second).is_between(1e9, 4e9).all():
            times = (pl.col("time") * (10**6 // per_second)).cast(pl.Int64).cast(pl.Datetime("us"))
            return items.with_columns(time=times, local_time=times)
    return items


def _refuse_repeated_outcomes(keys: pl.DataFrame, rows: Rows) -> None:
    roles = rows.roles
    shared = [here for here, _ in roles.joined]
    if by_position(roles) or roles.time in shared:
        return
    event = list(dict.fromkeys([*roles.series, *shared]))
    again = keys.select(pl.col(str(roles.time)).n_unique().over(event) > 1).to_series()
    if again.any():
        raise InputError(
            f"Outcomes are matched by {listing(shared)}, and several rounds forecast "
            f"{place(keys, event, again.arg_true()[0])}. Say when each outcome is known, with "
            f"{spell('known')} or {spell('target_time')}. {_OR_NEXT_ROUND}"
        )

"""Signs that the next round could not really have known this round's outcome."""

import re
from collections.abc import Iterable, Iterator
from datetime import timedelta

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.tables.cells.codes import Codes, arrange, encode, places_in_runs, run_numbers
from hedgerow.tables.cells.numerals import from_unix_times
from hedgerow.tables.cells.times import days_in, names_an_end
from hedgerow.tables.options import Options, spell
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.outcomes import by_position
from hedgerow.tables.wording import listing, place, quoted
from hedgerow.timing.leaks import forecast_once_learnt, shifted_copy
from hedgerow.timing.spans import DAY, numbers
from hedgerow.timing.timetable import Timetable

_HORIZON = re.compile(r"horizons?(?![a-z])|lead.?time|s.?ahead", re.IGNORECASE)
_TARGET = re.compile(r"target.?(end.?)?(date|time|period|week|month|quarter|year)", re.IGNORECASE)
#: A pattern counts if this share of the rows keep to it, which leaves room for holidays and gaps.
_MOSTLY = 0.7
_OR_NEXT_ROUND = f"If each outcome really is known by the next round, say {spell('delay', 1)}."


def refuse_leaks(timetable: Timetable, keys: pl.DataFrame, roles: Roles, *, pooled: bool) -> None:
    """Make the user say when outcomes are known, if the data belie what would be assumed.

    `keys` has the key columns of the timetable's items, which have `outcome` and `row`. `pooled`
    says whether the rule lets series learn from one another.
    """
    if roles.goes_by_target and roles.as_of is None:
        _refuse_late_forecasts(timetable, keys, roles, pooled)
    if not roles.says_when:
        _refuse_telling_names(roles)
        if roles.time is not None:
            _refuse_dated_keys(keys, roles)
            _refuse_hours(timetable.items, keys, roles)
            _refuse_repeated_outcomes(keys, roles)
    if not roles.says_how_late:
        refuse_shifted_copies(timetable, keys, roles)


def _refuse_telling_names(roles: Roles) -> None:
    """A name is evidence too, and the only kind where there is one horizon or few rounds."""
    for name in (*roles.keys, *roles.pool, *roles.kept, *roles.unused, *roles.ignored):
        if _HORIZON.search(name):
            raise _may_be_a_horizon(name, f"Column {name!r}")
        if _TARGET.fullmatch(name) and name not in (roles.time, *roles.parts(roles.time)):
            raise _may_be_targets(name, "is named like a target time")


def _refuse_late_forecasts(
    timetable: Timetable, keys: pl.DataFrame, roles: Roles, pooled: bool
) -> None:
    if (at := forecast_once_learnt(timetable, pooled=pooled)) is not None:
        apart = f" If the series forecast different things, part them with {spell('pool')}."
        is_shared = forecast_once_learnt(timetable, pooled=False) is None
        raise InputError(
            f"The forecast for {_where(timetable, keys, at)} was issued after its "
            f"{roles.target_time!r}, whose outcome would by then have been learnt. Say when "
            f"outcomes are known, with {spell('known')} or {spell('delay')}.{apart * is_shared}"
        )


def refuse_shifted_copies(timetable: Timetable, keys: pl.DataFrame, roles: Roles) -> None:
    """Whatever a horizon is called, its outcomes are those of a shorter one, some rounds early."""
    if not roles.series and not roles.item:
        return
    series = Codes(timetable.series.astype(np.int32), int(timetable.series.max()) + 1)
    order, starts = arrange(series, *(encode(keys[name]) for name in roles.item))
    outcomes = timetable.items["outcome"].to_numpy()[order]
    clock = timetable.clock[order]
    if roles.time is None:  # Each series counts its own rows.
        clock = places_in_runs(starts)
    given = ~np.isnan(outcomes)
    track = run_numbers(starts)[given].astype(np.int64)
    if (pair := shifted_copy(track, clock[given], outcomes[given])) is None:
        return
    early, late = order[given][list(pair)].tolist()
    names = [name for name in (*roles.series, *roles.item) if keys[name][early] != keys[name][late]]
    raise _may_be_a_horizon(
        names[-1],
        f"The outcomes up to {_where(timetable, keys, early)} come again later, up to "
        f"{_where(timetable, keys, late)}. So {listing(names)}",
    )


def _may_be_a_horizon(name: str, subject: str) -> InputError:
    return InputError(
        f"{subject} seems to say how far ahead a forecast is. Say when outcomes are known: "
        f"{spell('delay', name)} if it counts rounds from 1, or else {spell('target_time')} or "
        f"{spell('known')}. {_OR_NEXT_ROUND}"
    )


def _where(timetable: Timetable, keys: pl.DataFrame, at: int) -> str:
    row = timetable.items["row"][at]
    return place(keys, keys.columns, at) + ("" if row is None else f" (row {row + 1})")


def refuse_dates_left_aside(frame: pl.DataFrame, roles: Roles, options: Options) -> None:
    """Columns of dates that have no role may belie the default delay."""
    if roles.says_when:
        return
    refuse = _refuse_rows_out_of_step if roles.time is None else _refuse_later_days
    refuse(frame, roles, options)


def _refuse_later_days(frame: pl.DataFrame, roles: Roles, options: Options) -> None:
    for days in _days(frame, (*roles.unused, *roles.kept), options):
        for issued in _days(frame, [str(roles.time)], options):
            later = (
                days.drop_nulls().n_unique() > 1 and (days > issued).sum() >= _MOSTLY * days.count()
            )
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
        for days in _days(frame, (*roles.kept, *roles.ignored), options)
    ]
    if stalls and all(column.any() for column in stalls):
        name, row = stalls[0].name, stalls[0].arg_true()[0]
        raise InputError(
            f"Without {spell('time')} each row learns from those above it, but row {row + 1} of "
            f"{name!r}, {quoted(frame[name][row])}, is not on a later day than they are. Say "
            f"{spell('time', name)}, with {spell('round', '1d')} or {spell('item')} if a day's "
            f"forecasts are issued together. {_OR_NEXT_ROUND}"
        )


def _days(frame: pl.DataFrame, names: Iterable[str], options: Options) -> Iterator[pl.Series]:
    for name in names:
        if (days := days_in(frame[name], options.time_format)) is not None:
            yield days


def _refuse_dated_keys(keys: pl.DataFrame, roles: Roles) -> None:
    for name in (*roles.item, *roles.series):
        if (days := days_in(keys[name])) is not None:
            example = keys[name].filter(days.is_not_null())[0]
            raise _may_be_targets(name, f"holds dates, such as {quoted(example)}")


def _may_be_targets(name: str, why: str) -> InputError:
    return InputError(
        f"Column {name!r} {why}. If these are the times being forecast, say "
        f"{spell('target_time', name)}, so that no outcome is used before it happened. "
        f"{_OR_NEXT_ROUND}"
    )


def _refuse_hours(items: pl.DataFrame, keys: pl.DataFrame, roles: Roles) -> None:
    if items["time"].dtype.is_numeric() and (unix := from_unix_times(items["time"])) is not None:
        items = items.with_columns(time=unix, local_time=unix)
    if items["time"].dtype != pl.Datetime:
        return
    gap = np.diff(numbers(items["time"]))
    same_day = np.diff(numbers(items["local_time"]) // DAY) == 0
    soon = (gap > 0) & (gap < DAY * 23 / 24)  # A day that the clocks shorten has 23 hours.
    finer = soon & same_day & (np.diff(items["series"].to_numpy()) == 0)
    if finer.any():
        second, times = int(finer.argmax()) + 1, keys[str(roles.time)]
        raise InputError(
            f"Column {times.name!r} has times finer than a day, such as {times[second - 1]} and "
            f"{times[second]}, so say when outcomes are known. If "
            f"a day's forecasts are issued together, say {spell('round', '1d')}. {_OR_NEXT_ROUND}"
        )


def _refuse_repeated_outcomes(keys: pl.DataFrame, roles: Roles) -> None:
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

"""A table's rows put to `timing/`, which says when each outcome may be used."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.engine.revisions import Revisions
from hedgerow.errors import InputError
from hedgerow.shapes import Integers
from hedgerow.tables.cells.codes import changes
from hedgerow.tables.cells.matching import comparable
from hedgerow.tables.cells.times import names_an_end
from hedgerow.tables.checks.leaks import refuse_leaks
from hedgerow.tables.options import spell
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.clean import Rows
from hedgerow.tables.wording import counted
from hedgerow.timing.delay import NEXT_ROUND, Delay
from hedgerow.timing.spans import Spans
from hedgerow.timing.timetable import Timetable, Wait

#: So few minutes, between rounds that are days apart, were meant as months.
_MOST_MONTHS = 36


class Scheduled(NamedTuple):
    """The items that someone forecast, by series, by round and then as their outcomes fall due."""

    item: Integers
    """Each one's place in `Rows.items`."""
    clock: Integers
    """The place of its time among all the table's rounds."""
    due: Integers
    revisions: Revisions | None

    @classmethod
    def of(cls, timetable: Timetable) -> "Scheduled":
        """All of a timetable's items, by their latest outcomes."""
        return cls(timetable.order, timetable.clock, timetable.due[timetable.order], None)


def wait_of(roles: Roles) -> Wait:
    """The first of these that the user gave decides."""
    if roles.known is not None:
        return "known"
    if roles.delay_column is not None:
        return "delay"
    if roles.delay is None and roles.target_time is not None:
        return "target that ends" if names_an_end(roles.target_time) else "target that starts"
    return roles.delay or NEXT_ROUND


def describe(roles: Roles) -> str:
    time, target = repr(roles.time), repr(roles.target_time)
    match wait_of(roles):
        case "known":
            when = f"once {time} reached {roles.known!r}, never in their own round"
        case "delay":
            when = f"after the delay in {roles.delay_column!r}"
        case "target that ends":
            when = f"at the first {time} after their {target}"
        case "target that starts":
            when = f"at the first {time} after the whole period that starts at their {target}"
        case Delay(rounds, span):
            when = f"{span or counted(rounds, 'round')} after their forecast"
    revised = f" Each round saw the values published by then, going by {roles.as_of!r}."
    return f"Outcomes were taken as known {when}.{revised if roles.as_of else ''}"


def lone_targets(rows: Rows) -> int:
    """How many outcomes of past targets wait for ever, since their series has no other target."""
    if wait_of(rows.roles) != "target that starts":
        return 0
    target = pl.col("target_time")
    endless = pl.Series(np.isnan(Spans.of(rows.items, "target_time").end))
    lone = (target.min() == target.max()).over("series") & endless
    past = target.to_physical() < pl.col("time").max().to_physical()
    return int(rows.items.select((lone & past & pl.col("outcome").is_not_null()).sum()).item())


def schedule(rows: Rows, *, pooled: bool = True) -> Scheduled:
    """`pooled` says whether the rule may let series learn from one another."""
    forecast = rows.forecasts.item
    item = forecast[changes(forecast)].astype(np.int64)
    items = rows.items[item]
    _check_times(items, rows)
    timetable = Timetable(items, wait_of(rows.roles))
    keys = pl.DataFrame([column[item] for column in rows.keys])
    refuse_leaks(timetable, keys, rows.roles, pooled=pooled)
    order, revisions = timetable.order, None
    if rows.vintages is not None:
        vintages = rows.vintages.filter(np.isin(rows.vintages["item"], item))
        vintages = vintages.with_columns(item=np.searchsorted(item, vintages["item"]))
        revisions = timetable.revisions(vintages, order)
    return Scheduled(item[order], timetable.clock, timetable.due[order], revisions)


def _check_times(items: pl.DataFrame, rows: Rows) -> None:
    """Whatever says when outcomes are known must be on the scale of the rounds."""
    roles = rows.roles
    time = items["time"].alias(roles.time or "row")
    if roles.known is not None or roles.goes_by_target:
        role = "target_time" if roles.goes_by_target else "known"
        comparable(time, items[role].alias(getattr(roles, role)))
    if rows.vintages is not None:
        comparable(time, rows.vintages["as_of"].alias(str(roles.as_of)))
    check_delays(items, roles)


def check_delays(items: pl.DataFrame, roles: Roles) -> None:
    delays = items["delay"].unique() if roles.delay_column else [roles.delay or NEXT_ROUND]
    for delay in map(str, delays):
        _check_span(Delay.parse(delay).span, items)


def _check_span(span: str, items: pl.DataFrame) -> None:
    if span and items.schema["time"] != pl.Datetime:
        raise InputError(
            f"A delay that is a duration needs a {spell('time')} column of dates. Give the "
            f"delay in rounds, or describe the times with {spell('time_format')}."
        )
    minutes = re.fullmatch(r"(\d+)ms?", span)
    if minutes is None or int(minutes[1]) > _MOST_MONTHS or items["time"].n_unique() == 1:
        return
    if Spans.of(items, "time").at_midnight.all():
        raise InputError(
            f"A delay of {span} is under an hour, but the rounds are days or more apart. For "
            f"months, say {spell('delay', minutes[1] + 'mo')}. For the next round, say "
            f"{spell('delay', 1)}."
        )

"""Giving a time zone to a state that began without one, by rewriting its times as instants."""

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.rounds.batch import WRITTEN
from hedgerow.store.daily.log import DailyLog
from hedgerow.store.daily.settings import with_option
from hedgerow.tables.cells import zones
from hedgerow.tables.cells.times import has_zone
from hedgerow.tables.options import spell
from hedgerow.timing.spans import COLUMNS, as_dates, numbers

_MINUTE = pl.duration(minutes=1)


def adopt_zone(log: DailyLog) -> None:
    """Every run so far gets the zone too, so undoing one does not take it back."""
    zone, roles, segments = str(log.settings.options.time_zone), log.settings.roles, log.segments
    zones.check_zone(zone)
    if not log.settings.dates:
        raise InputError(f"{spell('time_zone')} needs dates, but the state's times are numbers.")
    latest = segments.read(segments.latest(1), ["items"]).items
    # The log does not keep how `known` and `as_of` were written, so they go by `time`.
    columns = {role: roles.target_time if role == "target_time" else roles.time for role in COLUMNS}
    local = {
        role for role, name in columns.items() if name and not has_zone(latest[WRITTEN + name])
    }
    segments.rewrite(
        lambda frame: _placed(frame, local, zone),
        lambda settings: with_option(settings, "time_zone", zone),
    )
    for checkpoint in log.checkpoints():
        log.forget(checkpoint)


def _placed(frame: pl.DataFrame, roles: set[str], zone: str) -> pl.DataFrame:
    names = ["instant", "arrival", "cap"] if "time" in roles else []
    for start, local, end in (COLUMNS[role] for role in roles if role in frame):
        names += [start, end]
        frame = frame.with_columns(pl.col(start).replace(-np.inf, None).alias(local))
    return frame.with_columns(_instants(frame[name], zone) for name in names if name in frame)


def _instants(column: pl.Series, zone: str) -> pl.Series:
    times = column.to_numpy()
    local = as_dates(np.where(np.isfinite(times), np.ceil(times), np.nan))
    is_key = column.name in ("time", "instant", "target_time")
    placed = numbers(_keys_in_utc(local, zone) if is_key else zones.to_utc(local, zone))
    return pl.Series(column.name, np.where(np.isinf(times), times, placed), nan_to_null=True)


def _keys_in_utc(local: pl.Series, zone: str) -> pl.Series:
    """Release 0.2.0 logged the second 02:00 of an autumn night as 02:01."""
    time = pl.col("time")
    rows = zones.readings(local, zone).with_columns(time=local, late=zones.to_utc(local, zone))
    before = zones.readings(local.dt.offset_by("-1m"), zone)
    has_next = (time + _MINUTE).is_in(time.implode())
    is_second = (time.dt.minute() % 5 == 1) & ~has_next & (before["as_an_end"] < before["last"])
    is_first = has_next & ~(time + 2 * _MINUTE).is_in(time.implode()) & (time.dt.minute() % 5 == 0)
    instant = pl.when(is_second).then(before["last"]).when(is_first).then("as_an_end")
    return rows.select(pl.coalesce(instant, "first", "as_an_end", "late")).to_series()

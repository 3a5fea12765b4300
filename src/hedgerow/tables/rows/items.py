"""Sorting a table's rows into series, rounds and items."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.tables.cells.codes import Codes, Groups, changes, constant, encode, group
from hedgerow.tables.cells.times import parse_times, period_ends
from hedgerow.tables.options import Options, spell
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.wording import place, quoted

APART = (
    "If these are different things, name the column that tells them apart with "
    f"{spell('series')} or {spell('item')}."
)


@dataclass(frozen=True)
class Items:
    """A table's rows, grouped by series, time and item."""

    frame: pl.DataFrame
    roles: Roles
    groups: Groups
    keys: pl.DataFrame
    """Per item: its key columns, as read."""
    table: pl.DataFrame
    """Per item: row, series, pool, time, local_time; target_time, local_target, target_end."""

    @cached_property
    def undated(self) -> pl.Series | None:
        """Per row: whether it has no time, if any row has none."""
        empty = self.table["time"].is_null()
        return empty.gather(self.groups.label) if empty.any() else None

    def agreed(self, column: pl.Series, remedy: str = APART) -> pl.Series:
        """Per item: the one value that its rows hold in this column."""
        if self.undated is not None:
            column = blanked(column, self.undated)
        return agreed(column, self.groups, self.frame.select(self.roles.keys), remedy)

    def read_times(self, name: str, options: Options) -> pl.Series:
        return parse_times(self.frame[name], time_format=options.time_format)


def find_items(frame: pl.DataFrame, roles: Roles, options: Options) -> Items:
    series = [encode(frame[name]) for name in roles.series] or [constant(frame.height)]
    groups = group(*series, *_within_series(frame, roles, options))
    at_first = [Codes(key.values[groups.first], key.size) for key in series]
    del series
    keys = pl.DataFrame([frame[name].gather(groups.first) for name in roles.keys])
    table = pl.DataFrame({"row": groups.first, "series": group(*at_first).label})
    table = table.with_columns(*_times(keys, table["row"], roles, options))
    items = Items(frame, roles, groups, keys, table)
    return replace(items, table=table.with_columns(pool=_pools(items)))


def _within_series(frame: pl.DataFrame, roles: Roles, options: Options) -> list[Codes]:
    def times(name: str | None) -> list[Codes]:
        if name is None:
            return []
        return [encode(parse_times(frame[name], time_format=options.time_format))]

    if _rows_are_rounds(roles):
        return [Codes(np.arange(frame.height, dtype=np.int32), frame.height)]
    items = [encode(frame[name]) for name in roles.item]
    return [*times(roles.time), *times(roles.target_time), *items]


def _rows_are_rounds(roles: Roles) -> bool:
    return roles.keys == roles.series and not roles.long and roles.cell is None


def _times(keys: pl.DataFrame, rows: pl.Series, roles: Roles, options: Options) -> list[pl.Series]:
    def read(name: str, wall_clock: bool = False) -> pl.Series:
        return parse_times(keys[name], time_format=options.time_format, wall_clock=wall_clock)

    if roles.time is None:
        time = local = (rows + 1 if _rows_are_rounds(roles) else rows * 0).cast(pl.Int64)
    else:
        time, local = read(roles.time), read(roles.time, wall_clock=True)
    if roles.round is not None:
        time, local = _round_starts(time, local, roles)
    times = {"time": time, "local_time": local}
    if (name := roles.target_time) is not None:
        times["target_time"], times["local_target"] = read(name), read(name, wall_clock=True)
        times["target_end"] = period_ends(keys[name], times["target_time"], options.time_format)
    return [column.alias(role) for role, column in times.items()]


def _round_starts(time: pl.Series, local: pl.Series, roles: Roles) -> tuple[pl.Series, pl.Series]:
    """When each row's round starts, by instant and by the local clock, which draws the days."""
    if time.dtype != pl.Datetime:
        raise InputError(
            f"{spell('round', roles.round)} needs dates, but column {roles.time!r} holds numbers. "
            f"If they are dates, describe them with {spell('time_format')}."
        )
    try:
        start = local.dt.truncate(str(roles.round))
    except pl.exceptions.PolarsError:
        raise InputError(f"{spell('round')} takes one unit, such as 6h, 1d or 1w.") from None
    rows = pl.DataFrame({"instant": time - (local - start), "start": start, "time": time})
    # The clocks may change within a round, and its first row is the nearest to its start.
    first = pl.col("instant").sort_by("time", "instant").first().over("start")
    return rows.select(first).to_series(), start


def _pools(items: Items) -> pl.Series:
    roles, series = items.roles, items.table["series"]
    if not roles.pool:
        return series if roles.time is None else series * 0
    first = np.flatnonzero(changes(series.to_numpy()))
    by_series = Groups(series.to_numpy()[items.groups.label], items.groups.first[first])
    remedy = f"A series lies in one pool. Add the column to {spell('series')}."
    keys = items.frame.select(roles.series)
    codes = [encode(agreed(items.frame[name], by_series, keys, remedy)) for name in roles.pool]
    return pl.Series(group(*codes).label).gather(series)


def blanked(column: pl.Series, where: pl.Series) -> pl.Series:
    return column.zip_with(~where, column.clear(1))


def agreed(column: pl.Series, groups: Groups, keys: pl.DataFrame, remedy: str) -> pl.Series:
    """Per group: the one value that its rows hold. Rows that hold none have no say."""
    source = groups.first
    if column.has_nulls():
        source, filled = source.copy(), column.is_not_null().arg_true().to_numpy()[::-1]
        source[groups.label[filled]] = filled
    values = column.gather(source)
    if (differs := column != values.gather(groups.label)).any():
        second = differs.arg_true()[0]
        first = int(source[groups.label[second]])
        where = f" for {place(keys, keys.columns, first)}" if keys.columns else ""
        raise InputError(
            f"Column {column.name!r} has two values{where}: {quoted(column[first])} in row "
            f"{first + 1} and {quoted(column[second])} in row {second + 1}. {remedy}"
        )
    return values

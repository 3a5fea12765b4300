"""Sorting a table's rows into series, rounds and items."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property, partial

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.shapes import Flags
from hedgerow.tables.cells.codes import Codes, Groups, Indexes, changes, constant, encode, group
from hedgerow.tables.cells.numbers import blanked
from hedgerow.tables.cells.times import parse_times, read_span
from hedgerow.tables.options import Options, spell
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.wording import place, quoted
from hedgerow.timing.spans import numbers

APART = (
    "If these are different things, name the column that tells them apart with "
    f"{spell('series')} or {spell('item')}. If an hour came twice as the clocks went back, "
    f"put the day and hour in the time, and name its zone with {spell('time_zone')}."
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
    """Per item: row, series, pool, `instant` (its own time), and its round's and target's spans."""

    @cached_property
    def undated(self) -> Flags:
        """Per row: whether it has no time."""
        return np.asarray(np.isnan(numbers(self.table["time"]))[self.groups.label])

    def agreed(self, column: pl.Series, remedy: str = APART) -> pl.Series:
        """Per item: the one value that its rows hold in this column."""
        keys = self.frame[list(self.roles.keys)]
        return agreed(blanked(column, self.undated), self.groups, keys, remedy)


def find_items(frame: pl.DataFrame, written: pl.DataFrame, roles: Roles, options: Options) -> Items:
    """`frame` is the `written` one with its times placed in their zone."""
    names = {role: name for role in ("time", "target_time") if (name := getattr(roles, role))}
    read = partial(parse_times, time_format=options.time_format)
    parsed = {role: read(frame[name]) for role, name in names.items()}
    series = [encode(frame[name]) for name in roles.series] or [constant(frame.height)]
    within = [*parsed.values(), *(frame[name] for name in roles.item)]
    if rows_are_rounds := not (within or roles.long or roles.cell):
        within = [pl.int_range(frame.height, eager=True)]
    groups = group(*series, *map(encode, within))
    series = [Codes(key.values[groups.first], key.size) for key in series]
    keys = pl.DataFrame([frame[name][groups.first] for name in roles.keys])
    times = {"time": pl.Series((groups.first + 1) * rows_are_rounds, dtype=pl.Int64)}
    for role, starts in parsed.items():
        times |= read_span(written[names[role]][groups.first], role, options, starts[groups.first])
    times |= {"instant": times["time"]} | (round_spans(times, roles) if roles.round else {})
    label = pl.Series(group(*series).label)
    pool = _pools(frame, groups, label, roles)
    table = pl.DataFrame({"row": groups.first, "series": label, **times, "pool": pool})
    return Items(frame, roles, groups, keys, table)


def round_spans(times: dict[str, pl.Series], roles: Roles) -> dict[str, pl.Series]:
    """The span of the round that each time lies in. The local clock draws the days."""
    if (time := times["time"]).dtype != pl.Datetime:
        raise InputError(
            f"{spell('round', roles.round)} needs dates, but column {roles.time!r} holds numbers. "
            f"If they are dates, describe them with {spell('time_format')}."
        )
    local, length = times["local_time"], str(roles.round)
    try:
        start = local.dt.truncate(length)
    except pl.exceptions.PolarsError:
        raise InputError(f"{spell('round')} takes one unit, such as 6h, 1d or 1w.") from None
    begun = time - (local - start)
    # A round of an hour or less comes twice when the clocks go back. A longer one is drawn out.
    if ((start.dt.offset_by(length) - start) > timedelta(hours=1)).any():
        # The clocks may change within a round, and its first row is the nearest to its start.
        rows = pl.DataFrame({"begun": begun, "start": start, "time": time})
        first = pl.col("begun").sort_by("time", "begun").first().over("start")
        begun = rows.select(first).to_series()
    return {"time": begun, "local_time": start, "time_end": begun.dt.offset_by(length)}


def _pools(frame: pl.DataFrame, items: Groups, series: pl.Series, roles: Roles) -> pl.Series:
    if not roles.pool:
        return series if roles.time is None else series * 0
    first = np.flatnonzero(changes(series.to_numpy()))
    by_series = Groups(series.to_numpy()[items.label], items.first[first])
    remedy = f"A series lies in one pool. Add the column to {spell('series')}."
    keys = frame.select(roles.series)
    codes = [encode(agreed(frame[name], by_series, keys, remedy)) for name in roles.pool]
    return pl.Series(group(*codes).label).gather(series)


def first_filled(column: pl.Series, groups: Groups) -> Indexes:
    """Per group: its first row that holds a value, or else its first row."""
    source = groups.first
    if column.has_nulls():
        source, filled = source.copy(), column.is_not_null().arg_true().to_numpy()[::-1]
        source[groups.label[filled]] = filled
    return source


def agreed(column: pl.Series, groups: Groups, keys: pl.DataFrame, remedy: str) -> pl.Series:
    """Per group: the one value that its rows hold. Rows that hold none have no say."""
    source = first_filled(column, groups)
    values = column[source]
    if (differs := column != values[groups.label]).any():
        second = differs.arg_true()[0]
        first = int(source[groups.label[second]])
        where = f" for {place(keys, keys.columns, first)}" if keys.columns else ""
        if keys.columns and None in keys.row(first):
            remedy = f"If a key is merged down several rows, write it in each. {remedy}"
        raise InputError(
            f"Column {column.name!r} has two values{where}: {quoted(column[first])} in row "
            f"{first + 1} and {quoted(column[second])} in row {second + 1}. {remedy}"
        )
    return values

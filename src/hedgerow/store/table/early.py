"""Outcomes that come before a forecast of them, and are kept until it does."""

import math
from collections.abc import Iterable

import polars as pl

from hedgerow.store.table.batch import VALUES, WRITTEN, stacked
from hedgerow.store.table.delivery import Outcomes
from hedgerow.store.table.record import Record
from hedgerow.store.table.settings import Settings
from hedgerow.tables.cells.matching import look_up, shared_codes
from hedgerow.tables.cells.times import parse_times
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.outcomes import parsed_keys, read_outcomes

#: The `known` or `as_of` of an outcome whose table has no such column.
_UNSAID = -math.inf


def key_columns(roles: Roles) -> dict[str, str]:
    """Each key, with the column in which stored items have it."""
    times = {roles.time: "instant", roles.target_time: "target_time"}
    return {key: times.get(key, WRITTEN + key) for key in roles.keys}


def as_stored(outcomes: Outcomes, settings: Settings) -> pl.DataFrame:
    """A table's outcomes under the keys that it has. Any that it contradicts are left out."""
    table, reading = outcomes
    roles, names = reading.roles, key_columns(settings.roles)
    parsed = parsed_keys(table, dict(roles.joined), reading)
    keys = [
        (column if WRITTEN in names[key] else settings.numbers(column)).alias(names[key])
        for (key, _), column in zip(roles.joined, parsed, strict=True)
    ]

    def times(name: str | None) -> pl.Series | float:
        if name is None or name not in table:
            return _UNSAID
        return settings.numbers(parse_times(table[name], time_format=reading.options.time_format))

    values = pl.DataFrame(keys).with_columns(
        outcome=read_outcomes(table[str(roles.outcome)], reading),
        known=times(roles.known),
        as_of=times(roles.as_of),
    )
    values = values.drop_nulls("outcome" if roles.as_of is None else "as_of")
    return values.unique(maintain_order=True).unique(
        [*_keys(values), "as_of"], keep="none", maintain_order=True
    )


def unmatched(values: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    if items.is_empty() or values.is_empty():
        return values
    return values.filter(look_up(values.select(_keys(values)), items.select(_keys(values))) < 0)


def not_yet_kept(values: pl.DataFrame, record: Record) -> pl.DataFrame:
    if values.is_empty():
        return values
    kept = [each for each in record.early(values) if {*each.columns} == {*values.columns}]
    if not kept:
        return values
    latest = stacked(kept).unique([*_keys(values), "as_of"], keep="last").select(values.columns)
    return values.filter(look_up(values, latest) < 0)


def claimed(new: pl.DataFrame, record: Record) -> Iterable[pl.DataFrame]:
    """The kept outcomes of items that are about to be issued, oldest first."""
    for values in record.early(new) if new.height else ():
        keys = _keys(values)
        ours, theirs = shared_codes(new.select(keys), values.select(keys))
        asked = new.select("id", key=ours, usual="known")
        known = pl.when(pl.col("known") == _UNSAID).then("usual").otherwise("known")
        found = asked.join(values.with_columns(key=theirs), "key")
        yield found.with_columns(known=known).select("id", *VALUES)


def _keys(values: pl.DataFrame) -> list[str]:
    return [name for name in values.columns if name not in VALUES]

"""Outcomes that come before a forecast of them, and are kept until it does."""

import math
from collections.abc import Iterable

import polars as pl
import polars.selectors as cs

from hedgerow.rounds.batch import KNOWN, VALUES, WRITTEN
from hedgerow.store.daily.reading import OutcomeTable, given_weights
from hedgerow.store.daily.settings import Settings
from hedgerow.store.frames import stacked
from hedgerow.store.segments import Segments
from hedgerow.tables.cells.matching import look_up, shared_codes
from hedgerow.tables.cells.times import read_span
from hedgerow.tables.roles.headers import Headers
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.outcomes import parsed_keys, read_outcomes

#: The `known` or `as_of` of an outcome whose table has no such column.
_UNSAID = -math.inf


def key_columns(roles: Roles) -> dict[str, str]:
    """Each key, with the column in which logged items have it."""
    times = {roles.time: "instant", roles.target_time: "target_time"}
    return {key: times.get(key, WRITTEN + key) for key in roles.keys}


def as_logged(outcomes: OutcomeTable, settings: Settings) -> pl.DataFrame:
    """A table's outcomes under the keys that it has. Any that it contradicts are left out."""
    table, reading = outcomes
    roles, names = reading.roles, key_columns(settings.roles)
    parsed = parsed_keys(table, dict(roles.joined), reading)
    keys = [
        (column if WRITTEN in names[key] else settings.numbers(column)).alias(names[key])
        for (key, _), column in zip(roles.joined, parsed, strict=True)
    ]

    outcome = read_outcomes(table[str(roles.outcome)], reading)
    values = pl.DataFrame(keys).with_columns(outcome=outcome, known=_UNSAID, as_of=_UNSAID)
    for role in ("known", "as_of"):
        if (name := getattr(roles, role)) in table.columns:
            span = pl.DataFrame(read_span(table[name], role, reading.options))
            values = values.with_columns(settings.spans(span, role))
    if (name := settings.roles.row_weight) and (name := Headers(table.columns).find(name)):
        values = values.with_columns(given_weights(table[name], settings.options))
    values = values.drop_nulls("outcome" if roles.as_of is None else "as_of")
    return values.unique(maintain_order=True).unique(
        [*_keys(values), "as_of"], keep="none", maintain_order=True
    )


def unmatched(values: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    if items.is_empty() or values.is_empty():
        return values
    return values.filter(look_up(values.select(_keys(values)), items.select(_keys(values))) < 0)


def not_yet_kept(values: pl.DataFrame, segments: Segments) -> pl.DataFrame:
    if values.is_empty():
        return values
    keys = _keys(values)
    kept = [each for each in segments.spare(values) if {*_keys(each)} == {*keys}]
    if not kept:
        return values
    latest, said = (
        stacked(kept).unique([*keys, "as_of"], keep="last"),
        ("outcome", "known", "as_of"),
    )
    return values.filter(look_up(values.select(*keys, *said), latest.select(*keys, *said)) < 0)


def claimed(new: pl.DataFrame, segments: Segments) -> Iterable[pl.DataFrame]:
    """The kept outcomes of items that are about to be issued, oldest first."""
    for values in segments.spare(new) if new.height else ():
        found = paired(new, values)
        is_said = pl.col("known").ne_missing(_UNSAID)
        usual = found.filter(~is_said).drop(KNOWN).join(new.select("id", KNOWN), "id")
        yield stacked([found.filter(is_said), usual]).select("id", VALUES)


def paired(items: pl.DataFrame, values: pl.DataFrame) -> pl.DataFrame:
    """The values that have the keys of some of these items, with their ids."""
    keys = _keys(values)
    ours, theirs = shared_codes(items.select(keys), values.select(keys))
    return items.select("id", key=ours).join(values.with_columns(key=theirs), "key")


def _keys(values: pl.DataFrame) -> list[str]:
    return list(cs.expand_selector(values, ~VALUES))

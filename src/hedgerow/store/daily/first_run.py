"""Reading a first run as any table is read, and settling what the file will remember."""

import difflib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from hedgerow import rules
from hedgerow.errors import InputError
from hedgerow.store.daily.notation import decimal_of, with_time_format
from hedgerow.store.daily.reading import (
    ABOUT_OUTCOMES,
    OutcomeTable,
    RunInput,
    digest_of,
    other_columns,
)
from hedgerow.store.daily.settings import Settings
from hedgerow.tables.cells.numbers import read_numbers
from hedgerow.tables.extras import extras_of
from hedgerow.tables.options import Options, spell
from hedgerow.tables.prepared import refuse_likely_mistakes
from hedgerow.tables.reshape import TableInput, tidy
from hedgerow.tables.roles.headers import Headers, plain
from hedgerow.tables.roles.resolve import Roles, resolve
from hedgerow.tables.rows.clean import Rows, clean
from hedgerow.tables.rows.outcomes import OutcomeFormat, by_position, no_outcome
from hedgerow.tables.schedule import schedule
from hedgerow.tables.wording import listing

_LATER = "If outcomes only come in later runs, add an empty column for them to this table."


def read_first(
    table: pl.DataFrame | None, beside: pl.DataFrame | None, options: Options, rule: Any
) -> RunInput:
    if table is None or table.is_empty():
        raise InputError("The table has no rows, and a state must begin with forecasts.")
    table, beside, options, found = tidy(TableInput(table, beside, options))
    notes = [*found]
    options = replace(options, decimal=options.decimal or decimal_of(options, table, beside))
    columns = table.columns
    if beside is None:
        table = _with_room_for_outcomes(table, options, notes)
    roles = resolve(table, options, beside)
    if roles.outcome is None and _holds_no_outcomes(table, roles, options):
        options = replace(options, outcome="outcome")
        table = _with_room_for_outcomes(table, options, notes)
        roles = resolve(table, options, beside)
    _check_first(roles, table)
    rows, rule = clean(table, roles, options, beside), rules.resolve(rule or "auto")
    if not len(rows.forecasts.value):
        raise InputError(
            "The table has no experts: none has made a forecast to begin a state with."
        )
    if beside is None and roles.outcome not in columns:
        _check_not_misnamed(rows, table, options)
    refuse_likely_mistakes(table, rows, options)
    schedule(rows, pooled=rule.pools or extras_of(roles, rows.columns, options).pools)
    rule.check(rows.loss)
    dates = rows.items.schema["time"] == pl.Datetime
    remembered = with_time_format(options, table, str(roles.time))
    others = other_columns(roles, columns)
    settings = Settings(rule, rows.loss, remembered, roles, rows.columns, dates, others)
    settings = Settings.from_bytes(settings.to_bytes(), rule, rows.loss)
    reading = OutcomeFormat(roles, options, rows.columns, rows.loss)
    outcomes = (
        None if beside is None or by_position(roles) else OutcomeTable.of(beside, reading, dates)
    )
    return RunInput(
        settings,
        rows,
        outcomes,
        joined=outcomes is not None,
        known_beside=roles.known not in table.columns,
        digest=digest_of(rows, beside, roles),
        notes=(*notes, *rows.notes),
    )


def _with_room_for_outcomes(
    table: pl.DataFrame, options: Options, notes: list[str]
) -> pl.DataFrame:
    """A first day has no outcomes, and perhaps no column for them."""
    for role in ABOUT_OUTCOMES:
        name = getattr(options, role)
        if not isinstance(name, str) or Headers(table.columns).find(name):
            continue
        if role == "outcome" or not (
            _resembles(name, table.columns) or _has_outcomes(table, options)
        ):
            notes.append(f"There is no column {name!r} yet. A later run may bring it.")
            copied = (
                Headers(table.columns).find(options.time or "time") if role == "known" else None
            )
            table = table.with_columns((pl.col(copied) if copied else pl.lit(None)).alias(name))
    return table


def _resembles(name: str, columns: Iterable[str]) -> bool:
    return bool(difflib.get_close_matches(plain(name), [*map(plain, columns)], cutoff=0.7))


def _has_outcomes(table: pl.DataFrame, options: Options) -> bool:
    name = Headers(table.columns).find(options.outcome or "outcome")
    return name is not None and table[name].count() > 0


def _is_empty(column: pl.Series, options: Options) -> bool:
    with suppress(InputError):
        return not read_numbers(column, options).count()
    return False


def _holds_no_outcomes(table: pl.DataFrame, roles: Roles, options: Options) -> bool:
    """Whether no column could be the outcomes: none is spare, or all are of one time and filled."""
    if roles.long or roles.time is None:
        return roles.long and not roles.unused
    filled = not any(_is_empty(table[name], options) for name in roles.experts)
    return table[roles.time].n_unique() == 1 and filled


def _check_first(roles: Roles, table: pl.DataFrame) -> None:
    if roles.time is None:
        raise InputError(
            "There is no state under that name yet, so this run begins one. To tell new rounds "
            f"from repeated ones, a state needs {spell('time')}. Choose from: "
            f"{listing(table.columns)}."
        )
    if roles.outcome is None:
        raise no_outcome(roles.unused or roles.experts, _LATER)


def _check_not_misnamed(rows: Rows, table: pl.DataFrame, options: Options) -> None:
    """Outcomes that are here under another name would be lost, or taken for an expert's."""
    roles, name = rows.roles, str(rows.roles.outcome)
    spare = roles.unused if roles.long or options.experts is not None else roles.experts
    # A first round's outcomes lie in the future, so their column is empty. Earlier ones need not.
    empty = [column for column in spare if _is_empty(table[column], options)]
    if empty or (spare and (rows.items["time"].n_unique() > 1 or _resembles(name, spare))):
        raise InputError(
            f"There is no {name!r} for {spell('outcome')}. Choose from: {listing(empty or spare)}. "
            f"{_LATER}"
        )

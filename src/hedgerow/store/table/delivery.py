"""What one run brings, and reading a later run's tables as the first run's were read."""

import hashlib
from collections.abc import Container
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import polars as pl

from hedgerow.errors import InputError
from hedgerow.store.table.catalogue import Catalogue
from hedgerow.store.table.record import Record
from hedgerow.store.table.settings import ROLES, Settings, contradiction, role_of
from hedgerow.tables.cells.numbers import as_text
from hedgerow.tables.checks.lookalikes import refuse_lookalikes
from hedgerow.tables.checks.unnamed_series import refuse_unnamed_series
from hedgerow.tables.options import Options, several, spell
from hedgerow.tables.roles.headers import Headers, plain
from hedgerow.tables.roles.resolve import Roles, resolve
from hedgerow.tables.rows.clean import Rows, clean
from hedgerow.tables.rows.experts import models_of
from hedgerow.tables.rows.outcomes import Reading, by_position, maybe_the_outcome
from hedgerow.tables.rows.times import aligned_outcomes
from hedgerow.tables.schedule import schedule
from hedgerow.tables.wording import listing

#: The roles whose columns a table need not have on a day with no outcomes.
ABOUT_OUTCOMES = ("outcome", "known", "as_of")


class Outcomes(NamedTuple):
    """A table of outcomes with keys, which may be those of items in any run."""

    table: pl.DataFrame
    reading: Reading

    @classmethod
    def of(cls, table: pl.DataFrame, reading: Reading, dates: bool) -> Self:
        return cls(aligned_outcomes(table, reading.roles, reading.options, dates=dates), reading)


@dataclass(frozen=True)
class Delivery:
    settings: Settings
    rows: Rows | None
    outcomes: Outcomes | None = None
    joined: bool = False
    """Whether `rows` already have these `outcomes`, as in a first run."""
    known_beside: bool = False
    """Whether the `known` of `rows` came with their outcomes, not their forecasts."""
    digest: str = ""
    """The same whenever the same outcomes are fed in the same company."""
    notes: tuple[str, ...] = ()


def read_later(
    table: pl.DataFrame | None,
    beside: pl.DataFrame | None,
    settings: Settings,
    record: Record,
    catalogue: Catalogue,
) -> Delivery:
    table, beside = (None if each is None or each.is_empty() else each for each in (table, beside))
    if table is not None and beside is None and _only_outcomes(table, settings):
        table, beside = None, table
    outcomes = None if beside is None else _keyed(beside, settings)
    joined = outcomes.reading.roles if outcomes else settings.roles
    aligned = beside if outcomes and by_position(joined) else None
    if table is None:
        if outcomes is None:
            raise InputError("The table has no rows.")
        if aligned is not None:
            raise InputError(f"Give the outcomes their keys: {listing(settings.roles.keys)}.")
        return Delivery(settings, None, outcomes, digest=digest_of(None, beside, joined))
    table = _respelt(table, settings, catalogue.names)
    rows = _clean(table, aligned, settings)
    refuse_lookalikes(table, rows, settings.options, catalogue.spellings)
    refuse_unnamed_series(rows, catalogue.spellings)
    _check_timing(rows, replace(settings.roles, joined=joined.joined, unused=rows.roles.unused))
    outcomes, digest = outcomes if aligned is None else None, digest_of(rows, beside, joined)
    if beside is None and rows.roles.outcome is None:
        _check_not_renamed(rows.roles, settings, catalogue.names, record)
    settings = replace(settings, others=other_columns(rows.roles, table.columns))
    return Delivery(settings, rows, outcomes, digest=digest, notes=rows.notes)


def _check_not_renamed(
    roles: Roles, settings: Settings, experts: list[str], record: Record
) -> None:
    """In a table with no outcomes, a new column may be them under another name.

    It is taken for a new expert only where outcomes have been coming apart from the forecasts.
    """
    outcome, options = str(settings.roles.outcome), settings.options
    columns = roles.experts if options.experts is None else ()
    models = dict(zip(columns, models_of(roles), strict=False))
    seen = {*map(plain, (*experts, *settings.others, *several(options.ignore)))}
    spare = (*columns, *roles.unused, *roles.ignored)
    new = [name for name in spare if plain(models.get(name, name)) not in seen]
    if new and (
        outcome in settings.others or roles.experts == (new[0],) or not record.has_outcomes
    ):
        raise maybe_the_outcome(new[0], outcome)


def other_columns(roles: Roles, columns: Container[str]) -> tuple[str, ...]:
    """Those that hold the outcome, or have no role."""
    return tuple(filter(columns.__contains__, (str(roles.outcome), *roles.unused, *roles.ignored)))


def _check_timing(rows: Rows, roles: Roles) -> None:
    """Raise what a backtest would about delays and likely leaks. Targets were checked at first."""
    if len(rows.forecasts.value) and roles.known is None and not roles.goes_by_target:
        schedule(replace(rows, roles=roles))


def _only_outcomes(table: pl.DataFrame, settings: Settings) -> bool:
    roles, headers = settings.roles, Headers(table.columns)
    if roles.long:
        return headers.find(str(roles.forecast)) is None
    spoken_for = (*roles.columns, *several(settings.options.ignore))
    return {*table.columns} <= {*map(headers.find, spoken_for)}


def _respelt(table: pl.DataFrame, settings: Settings, experts: list[str]) -> pl.DataFrame:
    """The table with the columns that every run needs, all under their remembered names."""
    roles, headers = settings.roles, Headers(table.columns)
    optional = {getattr(roles, role) for role in ABOUT_OUTCOMES} | set(roles.keep)
    found = {name: headers.find(name) for name in roles.columns}
    for name in roles.columns:
        if found[name] is None and (name not in optional or name in roles.keys):
            remedy = " Add it, with each series' last 'ds' before these forecasts."
            raise InputError(
                f"The table has no column {name!r}, which the state's earlier tables had. It has: "
                f"{listing(table.columns)}.{remedy * (roles.nixtla and name == roles.time)}"
            )
    absent = {plain(name): name for name in ([] if roles.long else experts) if name not in table}
    known = {*experts, *found.values()}
    spellings = {
        absent[plain(n)]: n for n in table.columns if n not in known and plain(n) in absent
    }
    table = table.rename({here: name for name, here in (spellings | found).items() if here})
    return table.with_columns(pl.lit(None).alias(name) for name in roles.keep if not found[name])


def _clean(table: pl.DataFrame, aligned: pl.DataFrame | None, settings: Settings) -> Rows:
    options = _present(settings.options, table if aligned is None else aligned, table)
    options = _wanting(options, table, settings.roles)
    roles = resolve(table, options, aligned)
    for role in ROLES:
        ours, theirs = role_of(settings.roles, role), role_of(roles, role)
        if ours != theirs and not (
            role in ABOUT_OUTCOMES and (theirs is None or aligned is not None)
        ):
            raise InputError(
                f"{contradiction(role, ours, theirs)} To leave out a column, use {spell('ignore')}."
            )
    rows = clean(table, roles, options, aligned, settings.columns, dates=settings.dates)
    if rows.items["outcome"].count():
        _check_dated(roles, settings)
    return rows


def _present(options: Options, outcomes: pl.DataFrame, table: pl.DataFrame) -> Options:
    """The options without the roles whose columns these tables lack."""
    headers = Headers(outcomes.columns)
    absent = [role for role in ABOUT_OUTCOMES if not headers.find(getattr(options, role) or "")]
    return replace(
        options, **{role: None for role in absent if vars(options)[role] not in [*table.columns]}
    )


def _wanting(options: Options, table: pl.DataFrame, roles: Roles) -> Options:
    """Experts who are chosen or ignored need not be in every run."""
    if options.experts is None and options.ignore is None:
        return options
    names = as_text(table[str(roles.expert)]).drop_nulls().unique().to_list() if roles.long else []
    names += [name.split("-lo-")[0] for name in table.columns] if roles.nixtla else []
    headers = Headers(dict.fromkeys([*names, *table.columns]))
    chosen, ignored = (
        [name for name in several(given) if headers.find(name)]
        for given in (options.experts, options.ignore)
    )
    if options.experts is None:
        return replace(options, ignore=ignored)
    return replace(options, experts=chosen, ignore=ignored if chosen else [*ignored, *names])


def _keyed(table: pl.DataFrame, settings: Settings) -> Outcomes:
    roles = settings.roles
    wanted = set(roles.columns) - {roles.outcome, roles.as_of, roles.known} | set(roles.keys)
    skeleton = pl.DataFrame(schema=sorted(wanted))
    options = _present(settings.options, table, skeleton)
    ignored = [name for name in several(options.ignore) if Headers(table.columns).find(name)]
    options = replace(options, experts=None, ignore=ignored, keep=None)
    reading = Reading(resolve(skeleton, options, table), options, settings.columns, settings.loss)
    for role in ("known", "as_of"):
        if getattr(roles, role) is None and (found := getattr(reading.roles, role)):
            raise contradiction(role, None, found)
    _check_dated(reading.roles, settings)
    return Outcomes.of(table, reading, settings.dates)


def _check_dated(roles: Roles, settings: Settings) -> None:
    if settings.roles.as_of is not None and roles.as_of is None:
        raise InputError(
            f"These outcomes have no column {settings.roles.as_of!r}, which the state's earlier "
            "ones had. Say when each was published."
        )


def digest_of(rows: Rows | None, beside: pl.DataFrame | None, roles: Roles) -> str:
    """Whatever the order of the rows."""
    tables = [] if rows is None else [[*rows.keys, rows.items["outcome"]]]
    if beside is not None:
        used = {there for _, there in roles.joined} | {roles.outcome, roles.as_of}
        tables.append([column for column in beside if column.name in used])
    digest = hashlib.sha256()
    for columns in tables:
        text = pl.DataFrame({str(k): _printable(each) for k, each in enumerate(columns)})
        digest.update(text.sort(text.columns).write_csv().encode())
    return digest.hexdigest()


def _printable(column: pl.Series) -> pl.Series:
    is_plain = column.dtype.is_numeric() or column.dtype.is_temporal()
    return column.to_physical() if is_plain else as_text(column)

"""What one run brings, and reading a later run's tables as the first run's were read."""

import hashlib
from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import polars as pl

from hedgerow.errors import InputError
from hedgerow.rounds.batch import written
from hedgerow.store.daily.log import DailyLog
from hedgerow.store.daily.notation import with_time_format
from hedgerow.store.daily.settings import READING, ROLES, Settings, contradiction, role_of
from hedgerow.store.segments import Segments
from hedgerow.tables.cells.numbers import as_text, read_numbers
from hedgerow.tables.cells.times import parse_times
from hedgerow.tables.checks.names import refuse_lookalikes, refuse_unnamed_series
from hedgerow.tables.extras import row_weights
from hedgerow.tables.options import Options, several, spell
from hedgerow.tables.reshape import TableInput, tidy
from hedgerow.tables.roles.headers import Headers, plain
from hedgerow.tables.roles.nixtla import last_before
from hedgerow.tables.roles.resolve import Roles, resolve
from hedgerow.tables.rows.clean import Rows, clean
from hedgerow.tables.rows.experts import models_of
from hedgerow.tables.rows.outcomes import OutcomeFormat, by_position, maybe_the_outcome
from hedgerow.tables.rows.times import aligned_outcomes
from hedgerow.tables.wording import listing

#: The roles whose columns a table need not have on a day with no outcomes.
ABOUT_OUTCOMES = ("outcome", "known", "as_of")
_ABOUT_FORECASTS: Any = dict.fromkeys(
    (
        "expert",
        "experts",
        "forecast",
        "columns",
        "odds",
        "level",
        "category",
        "sample",
        "pool",
        "keep",
        "context",
        "row_weight",
        "delay",
    )
)


class OutcomeTable(NamedTuple):
    """A table of outcomes with keys, which may be those of items in any run."""

    table: pl.DataFrame
    reading: OutcomeFormat

    @classmethod
    def of(cls, table: pl.DataFrame, reading: OutcomeFormat, dates: bool) -> Self:
        return cls(aligned_outcomes(table, reading.roles, reading.options, dates=dates), reading)


@dataclass(frozen=True)
class RunInput:
    settings: Settings
    rows: Rows | None
    outcomes: OutcomeTable | None = None
    joined: bool = False
    """Whether `rows` already have these `outcomes`, as in a first run."""
    known_beside: bool = False
    """Whether the `known` of `rows` came with their outcomes, not their forecasts."""
    digest: str = ""
    """The same whenever the same outcomes are fed in the same company."""
    notes: tuple[str, ...] = ()
    table: pl.DataFrame | None = None
    """The frame that `rows` were read from, in a later run."""

    @property
    def roles(self) -> Roles:
        """The remembered roles, with the columns that this run left unused or joined by."""
        assert self.rows is not None
        joined = (self.outcomes.reading.roles if self.outcomes else self.rows.roles).joined
        return replace(self.settings.roles, joined=joined, unused=self.rows.roles.unused)


def read_later(table: pl.DataFrame | None, beside: pl.DataFrame | None, log: DailyLog) -> RunInput:
    settings, segments, catalogue = log.settings, log.segments, log.catalogue
    table, beside = (None if each is None or each.is_empty() else each for each in (table, beside))
    frame = pl.DataFrame() if table is None else table
    frame, beside, options, notes = tidy(TableInput(frame, beside, settings.options))
    table, reading = None if table is None else frame, {n: vars(options)[n] for n in READING}
    settings = replace(settings, options=replace(settings.options, **reading))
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
        return RunInput(settings, None, outcomes, digest=digest_of(None, beside, joined))
    table = _respelt(_with_cutoffs(table, settings, segments), settings, catalogue.names)
    rows = _clean(table, aligned, settings)
    refuse_lookalikes(table, rows, settings.options, catalogue.spellings)
    refuse_unnamed_series(rows, catalogue.spellings)
    outcomes, digest = outcomes if aligned is None else None, digest_of(rows, beside, joined)
    if beside is None and rows.roles.outcome is None:
        _check_not_renamed(rows.roles, settings, catalogue.names, segments)
    options = with_time_format(settings.options, table, str(settings.roles.time))
    settings = replace(settings, options=options, others=other_columns(rows.roles, table.columns))
    return RunInput(
        settings, rows, outcomes, digest=digest, notes=(*notes, *rows.notes), table=table
    )


def _check_not_renamed(
    roles: Roles, settings: Settings, experts: list[str], segments: Segments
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
        outcome in settings.others or roles.experts == (new[0],) or not segments.has_outcomes
    ):
        raise maybe_the_outcome(new[0], outcome)


def given_weights(column: pl.Series, options: Options) -> pl.Series:
    """Row weights, with null where none is given, since it may yet come with the outcome."""
    weights = pl.Series("row_weight", row_weights(column, options))
    return weights.set(read_numbers(column, options).fill_nan(None).is_null(), None)


def other_columns(roles: Roles, columns: Container[str]) -> tuple[str, ...]:
    """Those that hold the outcome, or have no role."""
    return tuple(filter(columns.__contains__, (str(roles.outcome), *roles.unused, *roles.ignored)))


def _with_cutoffs(table: pl.DataFrame, settings: Settings, segments: Segments) -> pl.DataFrame:
    """Nixtla's forecasts do not say when they were issued, but the log's targets show it."""
    roles, headers = settings.roles, Headers(table.columns)
    time, target = str(roles.time), str(roles.target_time)
    keys = [name for name in map(headers.find, (*roles.series, target)) if name]
    if not roles.nixtla or headers.find(time) or len(keys) != 2:
        return table
    time_format = settings.options.time_format
    first = settings.numbers(parse_times(table[keys[1]], time_format=time_format)).min()
    before = "SELECT coalesce(max(last_target), ?1) FROM segments WHERE last_target < ?1"
    items = segments.read(segments.where(f"last_target >= ({before})", first), ["items"]).items
    cutoffs = last_before(table[keys], written(items, [target]).to_series(), time_format)
    return table if cutoffs.has_nulls() else table.with_columns(cutoffs.alias(time))


def _only_outcomes(table: pl.DataFrame, settings: Settings) -> bool:
    roles, headers = settings.roles, Headers(table.columns)
    if roles.long:
        return headers.find(str(roles.forecast or roles.expert)) is None
    spoken_for = (*roles.columns, *several(settings.options.ignore))
    return {*table.columns} <= {*map(headers.find, spoken_for)}


def _respelt(table: pl.DataFrame, settings: Settings, experts: list[str]) -> pl.DataFrame:
    """The table with the columns that every run needs, all under their remembered names."""
    roles, headers = settings.roles, Headers(table.columns)
    optional = {getattr(roles, role) for role in ABOUT_OUTCOMES} | {*roles.keep} - {
        *roles.attributes
    }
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
    options = _present(settings.admitting_shadows, table if aligned is None else aligned, table)
    roles = resolve(table, options, aligned, later=True)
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


def _keyed(table: pl.DataFrame, settings: Settings) -> OutcomeTable:
    roles = settings.roles
    # The forecasts that they are for may lie in the log, so a table of their keys stands in.
    skeleton = pl.DataFrame(schema=sorted({*roles.keys, *roles.shown_keys}))
    options = _present(settings.options, table, skeleton)
    ignored = [name for name in several(options.ignore) if Headers(table.columns).find(name)]
    options = replace(options, ignore=ignored, **_ABOUT_FORECASTS)
    joined = resolve(skeleton, replace(options, threshold=None), table)
    reading = OutcomeFormat(joined, options, settings.columns, settings.loss)
    for role in ("known", "as_of"):
        if getattr(roles, role) is None and (found := getattr(reading.roles, role)):
            raise contradiction(role, None, found)
    _check_dated(reading.roles, settings)
    return OutcomeTable.of(table, reading, settings.dates)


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

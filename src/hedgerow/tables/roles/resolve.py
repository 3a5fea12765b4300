"""Which column plays which role."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from hedgerow.errors import InputError
from hedgerow.tables.cells.codes import encode_with_values
from hedgerow.tables.cells.matching import comparable
from hedgerow.tables.cells.numbers import as_text
from hedgerow.tables.cells.times import days_in, holds_dates, parse_times
from hedgerow.tables.options import Options, several, spell
from hedgerow.tables.roles import nixtla
from hedgerow.tables.roles.forecasts import check_choice, left_out, meanings_of, scored
from hedgerow.tables.roles.headers import Headers, is_index, refuse_patterns
from hedgerow.tables.roles.patterns import Meaning
from hedgerow.tables.wording import listing
from hedgerow.timing.delay import Delay, parse_span

#: These tell apart the numbers of one forecast. Only the first two are taken from a column's name.
_CELLS = ("level", "category", "threshold", "sample")
_ONE_COLUMN = ("time", "expert", "forecast", "target_time", *_CELLS)
_MANY_COLUMNS = ("series", "item", "pool")
#: These may be columns of a separate table of outcomes.
_ABOUT_OUTCOMES = ("outcome", "known", "as_of")
_KEYS = ("series", "time", "item", "target_time")
#: A column that carries the name of one of these has that role.
BY_NAME = (*_ONE_COLUMN, *_MANY_COLUMNS, *_ABOUT_OUTCOMES)
_ALL = (*BY_NAME, "context", "row_weight")


@dataclass(frozen=True, kw_only=True)
class Roles:
    """The roles, under the columns' real names."""

    time: str | None = None
    expert: str | None = None
    forecast: str | None = None
    outcome: str | None = None
    series: tuple[str, ...] = ()
    item: tuple[str, ...] = ()
    target_time: str | None = None
    known: str | None = None
    level: str | None = None
    category: str | None = None
    threshold: str | None = None
    sample: str | None = None
    pool: tuple[str, ...] = ()
    context: tuple[str, ...] = ()
    row_weight: str | None = None
    as_of: str | None = None
    round: str | None = None
    delay: Delay | None = None
    """The delay, when one serves the whole table."""
    delay_column: str | None = None
    keep: tuple[str, ...] = ()
    experts: tuple[str, ...] = ()
    """The columns of forecasts, where there is no one `forecast` column."""
    meanings: dict[str, Meaning] = field(default_factory=dict)
    """What their headers say."""
    unused: tuple[str, ...] = ()
    """Columns that play no part, although the user did not ask to leave them out."""
    ignored: tuple[str, ...] = ()
    """Columns that the user left out."""
    joined: tuple[tuple[str, str], ...] = ()
    """The keys shared with a table of outcomes, each by its name here and its name there."""
    nixtla: bool = False

    @property
    def long(self) -> bool:
        return self.expert is not None

    @property
    def forecasts(self) -> dict[str, Meaning]:
        """Every column of forecasts, with what its header says."""
        if self.long and self.forecast is not None:
            return {self.forecast: Meaning()}
        return {name: self.meanings.get(name, Meaning(name)) for name in self.experts}

    @property
    def says_when(self) -> bool:
        """Whether the user has said when outcomes are known."""
        return self.round is not None or self.says_how_late

    @property
    def says_how_late(self) -> bool:
        """Whether anything but the next round decides when an outcome is known."""
        ways = (self.known, self.delay, self.delay_column, self.target_time, self.as_of)
        return any(way is not None for way in ways)

    @property
    def goes_by_target(self) -> bool:
        """Whether nothing but the target time says when outcomes are known."""
        return self.target_time is not None and not (self.known or self.delay or self.delay_column)

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that tell items apart."""
        return several(self.series, self.time, self.item, self.target_time)

    def parts(self, key: str | None) -> tuple[str, ...]:
        """The columns that a time such as year,quarter was made of."""
        names = tuple(str(key).split(","))
        is_joined = key in (self.time, self.target_time) and {*names} <= {*self.keep}
        return names if is_joined and len(names) > 1 else ()

    @property
    def shown_keys(self) -> tuple[str, ...]:
        """The keys as the table wrote them."""
        return several(name for key in self.keys for name in self.parts(key) or (key,))

    @property
    def cell(self) -> str | None:
        """The column that tells apart the numbers of one forecast."""
        return self.level or self.category or self.threshold or self.sample

    @property
    def attributes(self) -> tuple[str, ...]:
        """The columns that tell the rule something about an item. They may be keys as well."""
        return several(self.context, self.row_weight)

    @property
    def kept(self) -> tuple[str, ...]:
        """The columns that results show beside the keys."""
        return several(self.keep, self.attributes)

    @property
    def passed_through(self) -> tuple[str, ...]:
        """The columns that results give back as they were read."""
        kept = (name for name in self.kept if name != self.outcome)
        return several(name for name in (*self.keys, self.cell, *kept) if name != self.sample)

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column with a role."""
        return several(
            *(getattr(self, role) for role in (*_ALL, "delay_column", "keep", "experts"))
        )

    def describe(self) -> dict[str, str]:
        """Each role in use, with its columns."""
        given = {role: getattr(self, role) for role in (*_ALL, "round", "keep")}
        meanings = self.forecasts.values()
        given["keep"] = [name for name in self.keep if name not in self.shown_keys]
        given["forecast"] = tuple(self.forecasts) if self.long else None
        given["experts"] = None if self.long else [meaning.expert for meaning in meanings]
        given["levels"] = sorted(meaning.level for meaning in meanings if meaning.level)
        given["categories"] = [meaning.category for meaning in meanings if meaning.category]
        given["delay"] = self.delay_column or self.delay
        return {role: listing(several(names)) for role, names in given.items() if several(names)}


def resolve(
    frame: pl.DataFrame, options: Options, outcomes: pl.DataFrame | None = None, later: bool = False
) -> Roles:
    """Match the options, and the columns that carry a role's name, against the tables.

    A `later` table need not hold every expert who was chosen or ignored.
    """
    headers = Headers(frame.columns)
    beside = Headers([] if outcomes is None else outcomes.columns)
    if is_nixtla := nixtla.recognises(headers, options):
        options = nixtla.with_roles(headers, options)
    roles = replace(_as_given(headers, beside, options), nixtla=is_nixtla)
    spoken_for = {each.find(name) for each in (headers, beside) for name in several(options.ignore)}
    spoken_for.update(map(headers.find, several(options.experts)))
    if options.columns is not None:
        spoken_for.add(headers.find("forecast"))
    roles = _with_named_columns(roles, headers, beside, spoken_for)
    if outcomes is not None:
        roles = _with_outcomes(roles, frame, outcomes, spoken_for)
    if not later and several(options.experts, options.ignore):
        _check_choice(roles, frame, beside, options)
    roles = with_experts(roles, frame, options)
    _check_fit(roles, headers, options)
    return roles


def _as_given(headers: Headers, beside: Headers, options: Options) -> Roles:
    found: dict[str, Any] = {}
    for role in (*_MANY_COLUMNS, "context", "keep"):
        found[role] = several(headers.get(name, role) for name in several(getattr(options, role)))
    for role in (*_ONE_COLUMN, *_ABOUT_OUTCOMES, "row_weight"):
        names = several(getattr(options, role))
        if len(names) > 1:
            raise InputError(f"{spell(role)} takes one column, not {listing(names)}.")
        for name in names:
            found[role] = _home(role, name, headers, beside).get(name, role)
    for parts in (found.get(role, "").split(",") for role in ("time", "target_time")):
        if len(parts) > 1 and {*parts} <= {*headers.names}:
            found["keep"] = several(found["keep"], parts)
    if options.round is not None:
        found["round"] = parse_span(options.round, "round")
    if isinstance(options.delay, str) and (column := headers.find(options.delay)):
        found["delay_column"] = column
    elif options.delay is not None:
        found["delay"] = Delay.parse(options.delay)
    return Roles(**found)


def _home(role: str, name: str, headers: Headers, beside: Headers) -> Headers:
    """The table in which to look for a role's column."""
    if role not in _ABOUT_OUTCOMES or not beside.names:
        return headers
    return headers if role == "known" and headers.find(name) else beside


def _with_named_columns(
    roles: Roles, headers: Headers, beside: Headers, spoken_for: set[str | None]
) -> Roles:
    taken = spoken_for | set(roles.columns) - set(roles.kept) | {None}
    # A key column may also name the pools, or say when outcomes are known.
    taken_for_keys = taken - {*roles.pool, roles.known, roles.delay_column} | {*roles.keys, None}
    for role in (*BY_NAME, "delay_column"):
        name = role.removesuffix("_column")
        column = _home(role, name, headers, beside).find(name)
        if column in roles.attributes and role in _CELLS:
            continue  # Such as a product's category.
        if column not in (taken_for_keys if role in _KEYS else taken) and _is_open(role, roles):
            value: Any = (column,) if role in _MANY_COLUMNS else column
            roles = replace(roles, **{role: value})
    return roles


def _is_open(role: str, roles: Roles) -> bool:
    if role in ("known", "delay_column"):
        return not (roles.known or roles.delay or roles.delay_column)
    if role in _CELLS:
        return roles.cell is None and role in _CELLS[:2]
    return not several(getattr(roles, role)) and (role != "forecast" or roles.long)


def _with_outcomes(
    roles: Roles, frame: pl.DataFrame, outcomes: pl.DataFrame, spoken_for: set[str | None]
) -> Roles:
    beside = Headers(outcomes.columns)
    by_role = {roles.time: "time", roles.target_time: "target_time"}
    pairs = [(key, beside.find(key) or beside.find(by_role.get(key, key))) for key in roles.keys]
    joined = tuple((here, there) for here, there in pairs if there is not None)
    taken = spoken_for | {there for _, there in joined} | {roles.known, roles.as_of}
    others = [name for name in beside.names if name not in taken]
    dates = [name for name in others if name != roles.outcome and holds_dates(outcomes[name])]
    if len(dates) == 1 and _join_by_dates(roles, frame, outcomes[dates[0]], outcomes, dict(joined)):
        joined += ((str(roles.target_time or roles.time), dates[0]),)
        others.remove(dates[0])
    if roles.outcome is None and len(others) != 1:
        when = roles.target_time or roles.time
        remedy = f" To match outcomes by their times, call that column {when!r}."
        is_dated = when is None or not {roles.time, when}.isdisjoint(dict(joined))
        raise InputError(
            f"Which column of the table of outcomes holds them? Give {spell('outcome')} one of: "
            f"{listing(others or beside.names)}.{'' if is_dated else remedy}"
        )
    return replace(roles, joined=joined, outcome=roles.outcome or others[0])


def _join_by_dates(
    roles: Roles,
    frame: pl.DataFrame,
    dates: pl.Series,
    outcomes: pl.DataFrame,
    joined: dict[str, str],
) -> bool:
    """Whether the outcomes' one column of dates is needed to tell which forecast each is of."""
    when = roles.target_time or roles.time
    if when is None or not {roles.time, when}.isdisjoint(joined):
        return False
    if not {*joined} <= {*roles.series}:
        keys = [*joined.values(), *several(roles.as_of)]
        return outcomes.n_unique(keys) < outcomes.n_unique([*keys, dates.name])
    if len(dates) != frame.height:
        return True
    # Rows that line up are matched by position, unless the dates are the targets, or any of
    # them would put an outcome before its forecast.
    times = frame[str(roles.time)]
    if roles.target_time is not None:
        return not as_text(dates).equals(as_text(times))
    ours, theirs = days_in(times), days_in(dates)
    if ours is None or theirs is None:
        return False
    with suppress(InputError):
        if (moments := parse_times(dates, wall_clock=True)).dt.time().n_unique() > 1:
            ours, theirs = comparable(parse_times(times, wall_clock=True), moments)
    if 2 * theirs.n_unique() <= ours.n_unique():  # A week or month only labels the days in it.
        return False
    shared = theirs.is_in(ours.implode())
    return (theirs < ours).any() and shared.any() and not shared.all()


def with_experts(roles: Roles, frame: pl.DataFrame, options: Options) -> Roles:
    """Share out the columns that have no role: they hold the forecasts, or go unused."""
    headers, taken = Headers(frame.columns), set(roles.columns)
    ignored = set(map(headers.find, several(options.ignore)))
    spare = [name for name in headers.names if name not in taken]
    meanings = _candidates(roles, frame, options)
    owners = {} if roles.long else {name: str(each.expert) for name, each in meanings.items()}
    out = ignored | left_out(owners, options)
    ignored |= out - taken
    meanings = {name: meaning for name, meaning in meanings.items() if name not in out}
    meanings = scored(meanings, options, points=roles.cell is not None)
    # pandas and R save the numbers of the rows, which skip some if the frame was filtered.
    for name in filter(is_index, [*meanings]) if options.experts is None else ():
        if as_text(frame[name]).str.contains(r"^\d+$").all():
            del meanings[name]
    return replace(
        roles,
        experts=tuple(meanings),
        meanings=meanings,
        ignored=tuple(name for name in headers.names if name in ignored),
        unused=tuple(name for name in spare if name not in ignored and name not in meanings),
    )


def _candidates(roles: Roles, frame: pl.DataFrame, options: Options) -> dict[str, Meaning]:
    """The columns that may hold forecasts. A kept one does if `experts` names it."""
    if roles.forecast is not None:
        return {}
    taken = set(roles.columns) - set(() if roles.long or options.experts is None else roles.keep)
    spare = [name for name in frame.columns if name not in taken]
    return meanings_of(spare, options, long=roles.long, nixtla=roles.nixtla)


def _check_choice(roles: Roles, frame: pl.DataFrame, beside: Headers, options: Options) -> None:
    if roles.expert is None:
        meanings = _candidates(roles, frame, options)
        experts = several(meanings, (meaning.expert for meaning in meanings.values()))
    elif not (experts := several(encode_with_values(as_text(frame[roles.expert]))[1])):
        return  # Spark gives only the header.
    check_choice(experts, [*frame.columns, *beside.names], options)


def _check_fit(roles: Roles, headers: Headers, options: Options) -> None:
    if roles.forecast is not None and options.columns is not None:
        raise InputError(f"Give {spell('forecast')} or {spell('columns')}, not both.")
    if roles.long and len({meaning.expert for meaning in roles.forecasts.values()}) > 1:
        raise InputError(
            f"Column {roles.expert!r} names the experts, but {listing(roles.experts)} forecast "
            f"several things. Choose one with {spell('columns')}, such as sales_q{{level}}."
        )
    if roles.cell is not None and any(meaning.category for meaning in roles.forecasts.values()):
        raise InputError(f"Give categories in {spell('columns')} or in {roles.cell!r}, not both.")
    if roles.forecast is not None and not roles.long:
        raise InputError(f"Which column says who made each forecast? Give {spell('expert')}.")
    if roles.long and not roles.forecasts:
        raise InputError(
            f"Which column holds the forecasts? Give {spell('forecast')} one of: "
            f"{listing(roles.unused or headers.names)}."
        )
    if len(cells := [spell(role) for role in _CELLS if getattr(roles, role)]) > 1:
        raise InputError(f"Give {cells[0]} or {cells[1]}, not both.")
    if roles.known is not None and options.delay is not None:
        raise InputError(f"Give {spell('known')} or {spell('delay')}, not both.")
    if roles.time is None:
        _check_timeless(roles)
    _check_clashes(roles)


def _check_timeless(roles: Roles) -> None:
    for role in ("expert", "item", "target_time", "known", *_CELLS, "pool", "as_of"):
        if names := several(getattr(roles, role)):
            raise InputError(
                f"With {listing(names)} as {role}, the table needs a column that says when each "
                f"forecast was issued. Name it with {spell('time')}."
            )
    if roles.round is not None:
        raise InputError(f"{spell('round')} groups times. Name their column with {spell('time')}.")


def _check_clashes(roles: Roles) -> None:
    values = (roles.expert, roles.forecast, roles.cell, None if roles.joined else roles.outcome)
    named = [*roles.keys, *(name for name in values if name is not None)]
    named += [name for name in roles.attributes if name not in roles.keys]
    if twice := [name for name in named if named.count(name) > 1]:
        raise InputError(f"Column {twice[0]!r} has two roles that cannot go together. Keep one.")
    refuse_patterns(roles.columns)
    if "combined" in (*roles.keys, *roles.kept, roles.cell, roles.outcome):
        raise InputError("The result goes in a column called 'combined'. Rename the table's own.")

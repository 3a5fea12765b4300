"""Finding each item's outcome, in the table itself or in a second one."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.losses import Loss
from hedgerow.rounds.values import ABSENT
from hedgerow.shapes import Flags, Floats, Integers
from hedgerow.tables.cells.codes import Codes, Groups, Indexes, encode, group
from hedgerow.tables.cells.matching import alike, comparable, look_up, shared_codes
from hedgerow.tables.cells.numbers import as_text, blanked, read_numbers
from hedgerow.tables.cells.times import has_zone, holds_dates, parse_times, read_span
from hedgerow.tables.checks.values import check_outcomes, refuse_mixed_percentages
from hedgerow.tables.options import Options, several, spell
from hedgerow.tables.roles.headers import plain
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.columns import Columns
from hedgerow.tables.rows.items import APART, Items, agreed
from hedgerow.tables.wording import counted, listing, place, quoted, refuse_cells, refuse_empty
from hedgerow.timing.spans import COLUMNS, DAY, Spans

_OR_REVISED = f"If one revises the other, name their dates with {spell('as_of')}."


class ItemOutcomes(NamedTuple):
    """The items' outcomes."""

    latest: pl.DataFrame
    """Per item: outcome and, if the table of outcomes has that role, known."""
    vintages: pl.DataFrame | None = None
    """item, as_of, outcome: each published value that differs from the one before."""


class OutcomeFormat(NamedTuple):
    """What it takes to make sense of a column of outcomes."""

    roles: Roles
    options: Options
    columns: Columns
    loss: Loss


class _Match(NamedTuple):
    """Which rows of outcomes are whose."""

    keys: pl.DataFrame
    groups: Groups
    spare: Flags
    """Per row: whether it is no item's, and so has no say."""
    owner: Indexes
    """Per item: its group, or -1."""


def find_outcomes(
    items: Items, table: pl.DataFrame | None, reading: OutcomeFormat, notes: list[str]
) -> ItemOutcomes:
    roles = items.roles
    if roles.outcome is None:
        return ItemOutcomes(pl.DataFrame(schema={"outcome": pl.Float64}).clear(items.table.height))
    written = (items.frame if table is None else table)[roles.outcome]
    forecasts = [items.frame[name] for name in roles.forecasts]
    are_chances = reading.columns.classes is not None or roles.threshold is not None
    refuse_mixed_percentages(forecasts, None if are_chances else written, reading.options)
    if table is not None and roles.outcome in items.frame and roles.outcome != roles.forecast:
        notes.append(f"Used {roles.outcome!r} from the table of outcomes, not the forecasts' own.")
    match = _matched(items, table, reading, notes)
    table = items.frame if table is None else table
    values = {"outcome": read_outcomes(written, reading)}
    if roles.known is not None and roles.known not in items.frame:
        values |= read_span(table[roles.known], "known", reading.options)
    if by_position(roles):  # Unlike a blank row, one with an outcome needs its time.
        refuse_empty(roles.time, _holding(values["outcome"], match.spare), "an outcome")
    if roles.as_of is not None:
        return _revised(values, table[roles.as_of], match, reading.options)
    latest = _settled(values, match, f"{APART} {_OR_REVISED}")
    if by_position(roles):
        return ItemOutcomes(latest)
    return ItemOutcomes(latest.vstack(latest.clear(1))[match.owner])


def _holding(outcomes: pl.Series, among: Flags) -> Integers:
    return np.flatnonzero(among & ~np.isnan(outcomes.to_numpy()))


def _settled(values: dict[str, pl.Series], match: _Match, remedy: str) -> pl.DataFrame:
    """Per group of rows: the one value of each role."""
    keys, groups, spare, _ = match
    values = values | {"outcome": _unrounded(values["outcome"], groups)}
    return pl.DataFrame(
        {role: agreed(blanked(each, spare), groups, keys, remedy) for role, each in values.items()}
    )


def _revised(
    values: dict[str, pl.Series], as_of: pl.Series, match: _Match, options: Options
) -> ItemOutcomes:
    values = values | read_span(as_of, "as_of", options)
    undated = _holding(values["outcome"], values["as_of"].is_null().to_numpy())
    refuse_empty(as_of.name, undated, "an outcome", "Say when it was published")
    versions = group(match.groups.codes, encode(values["as_of"]))
    dated = match._replace(keys=match.keys.with_columns(as_of), groups=versions)
    published = _settled(values, dated, APART).with_columns(key=match.groups.label[versions.first])
    published = published.drop_nulls("as_of")
    asked = pl.DataFrame({"key": match.owner}).with_row_index("item")
    latest = published.unique("key", keep="last").drop(COLUMNS["as_of"], strict=False)
    latest = asked.join(latest, "key", "left", maintain_order="left").drop("item", "key")
    changed = published.filter(pl.col("outcome").ne_missing(pl.col("outcome").shift().over("key")))
    vintages = asked.join(changed, "key").drop("key", *COLUMNS["known"], strict=False)
    return ItemOutcomes(latest, vintages.sort("item", "as_of"))


def by_position(roles: Roles) -> bool:
    return all(here in roles.series for here, _ in roles.joined)


def no_outcome(choices: Iterable[str], remedy: str = "") -> InputError:
    question = f"Which column holds the outcomes? Give {spell('outcome')} one of: "
    return InputError(f"{question}{listing(choices)}. {remedy}".rstrip())


def maybe_the_outcome(column: str, outcome: str) -> InputError:
    """The error for a new column in a table that lacks its outcomes."""
    return InputError(
        f"Is {column!r} the outcome, or a new expert or other column? If the outcome, call it "
        f"{outcome!r}. If not, add an empty column {outcome!r}."
    )


def _check_aligned(frame: pl.DataFrame, table: pl.DataFrame, roles: Roles) -> None:
    shared = (alike(frame[here], table[there]) for here, there in roles.joined)
    if frame.height != table.height or not all(a.eq_missing(b).all() for a, b in shared):
        keys = [key for key in roles.keys if key not in roles.series]
        remedy = f"Give it {listing(keys)}" if keys else f"Name a column of both as {spell('time')}"
        raise InputError(
            f"The table of outcomes ({listing(table.columns)}) shares no time or item with the "
            f"forecasts, and its {counted(table.height, 'row')} do not line up with their "
            f"{frame.height:,}. {remedy}."
        )


def _check_in_step(items: Items, table: pl.DataFrame, options: Options) -> None:
    """Outcomes that have dates of their own are matched by position only if those agree."""
    roles = items.roles
    aside = {*map(plain, several(roles.known, roles.as_of, options.ignore))}
    dated = [c for c in table if plain(c.name) not in aside and holds_dates(c) and c.n_unique() > 1]
    pairs = [(role, c) for role in ("target_time", "time") if getattr(roles, role) for c in dated]
    strays = [_out_of_step(items, role, theirs, options) for role, theirs in pairs]
    if pairs and all(rows.any() for rows in strays):
        ours, theirs, row = roles.target_time or roles.time, dated[0], strays[0].arg_true()[0]
        raise InputError(
            f"The outcomes would be matched by position, but their {theirs.name!r} is out of step "
            f"with the forecasts' {ours!r} in row {row + 1}. To match by time, call both columns "
            f"{ours!r}. To match by position, say {spell('known', theirs.name)} if that is when "
            f"they were known, or else {spell('ignore', theirs.name)}."
        )


def _out_of_step(items: Items, role: str, theirs: pl.Series, options: Options) -> pl.Series:
    """Per row: whether the outcome's date is that of another round, or lies beyond one."""
    ours = items.frame[getattr(items.roles, role)]
    by_clock = not all(has_zone(column, options.time_format) for column in (ours, theirs))
    read = partial(parse_times, time_format=options.time_format, wall_clock=by_clock)
    try:
        here, there = comparable(read(ours), read(theirs))
        dates = pl.DataFrame(read_span(theirs, "known", options))
    except InputError:
        return pl.Series([False])
    # Times that overlap agree, as an hour does with its day, and a day with its round of a week.
    start, end = _stretches(Spans.of(items.table[items.groups.label], role), by_clock)
    their_start, their_end = _stretches(Spans.of(dates, "known"), by_clock)
    apart = pl.Series((end <= their_start) | (their_end <= start))
    series = items.table["series"].gather(items.groups.label)
    rows, time = pl.DataFrame({"series": series, "time": here}), pl.col("time")
    rounds = rows.unique().drop_nulls().sort("series", "time")
    rounds = rounds.with_columns(before=time.shift().over("series"))
    rounds = rounds.with_columns(after=time.shift(-1).over("series"))
    rows = rows.join(rounds, ["series", "time"], "left", maintain_order="left")
    before, after = rows["before"], rows["after"]
    if there.is_in(here.implode()).any():  # They keep the rounds' calendar, which goes on.
        step = (after - here if after.count() else here.unique().sort().diff()).bottom_k(1)
        before, after = before.fill_null(here - step), after.fill_null(here + step)
    elif items.roles.says_how_late:  # They may be dates of publication.
        return apart & (there <= before)
    return apart & ((there <= before) | (there >= after))


def _stretches(spans: Spans, by_clock: bool) -> tuple[Floats, Floats]:
    """Where each starts and ends. A date lasts for its day, and a moment for one tick."""
    start = spans.local if by_clock else spans.start
    unwritten = np.where(spans.at_midnight, DAY, 1)
    return start, start + np.where(np.isnan(spans.end), unwritten, spans.end - spans.start)


def _answers_as_numbers(written: pl.Series) -> pl.Series:
    """A column of nothing but yes and no holds ones and zeros."""
    if written.dtype != pl.String or written.str.contains(r"[0-9]").any():
        return written
    words = written.str.strip_chars().str.to_lowercase()
    is_answer = words.is_in(["yes", "no", *ABSENT])
    return words.replace({"yes": "1", "no": "0"}) if is_answer.all() else written


def read_outcomes(written: pl.Series, reading: OutcomeFormat) -> pl.Series:
    """Outcomes as numbers, or as the places of the classes that they name."""
    if reading.columns.classes is None:
        outcomes = read_numbers(_answers_as_numbers(written), reading.options)
        check_outcomes(outcomes, reading.loss, reading.options)
        return outcomes
    assert reading.columns.labels is not None
    places = pl.Series(written.name, look_up(written.to_frame(), reading.columns.labels.to_frame()))
    absent = [*ABSENT, *(code.lower() for code in reading.options.missing_codes)]
    unknown = (places < 0) & ~as_text(written).str.to_lowercase().is_in(absent)
    why = f"which is not one of the classes: {listing(reading.columns.classes)}"
    remedy = f"Correct it, or if it means no outcome, declare it with {spell('missing')}."
    refuse_cells(written, unknown, f"{why}. {remedy}")
    return places.cast(pl.Float64).set(places < 0, None)


def _unrounded(outcomes: pl.Series, groups: Groups) -> pl.Series:
    """Where one row has an outcome in 32 bits and another in full, both get it in full."""
    firsts = outcomes[groups.first][groups.label]
    if outcomes.equals(firsts):
        return outcomes
    rows = np.flatnonzero(
        np.isin(groups.label, groups.label[outcomes.ne_missing(firsts).to_numpy()])
    )
    value, narrow = pl.col("value"), pl.col("value").cast(pl.Float32)
    # A 32-bit number comes widened, or by way of text with its fewest digits.
    loss = 2 * (narrow == value) + (narrow.cast(pl.String).cast(pl.Float64) == value)
    fullest = value.sort_by(loss, value).first().over("group", narrow)
    table = pl.DataFrame({"group": groups.label[rows], "value": outcomes.gather(rows)})
    settled = table.select(pl.when(loss > 0).then(fullest).otherwise(value))
    return outcomes.clone().scatter(rows, settled.to_series())


def parsed_keys(table: pl.DataFrame, pairs: dict[str, str], reading: OutcomeFormat) -> pl.DataFrame:
    """A table's keys with their times parsed. `pairs` maps the roles' names to the table's."""
    times = reading.roles.time, reading.roles.target_time
    read = partial(parse_times, time_format=reading.options.time_format)
    return pl.DataFrame([read(table[n]) if key in times else table[n] for key, n in pairs.items()])


def _matched(
    items: Items, table: pl.DataFrame | None, reading: OutcomeFormat, notes: list[str]
) -> _Match:
    roles, pairs = items.roles, dict(items.roles.joined)
    for ours, theirs in roles.joined:
        if plain(theirs) not in (plain(ours), "time", "target_time"):
            notes.append(f"Matched the outcomes' {theirs!r} to the forecasts' {ours!r}.")
    if table is None or by_position(roles):
        if table is not None:
            _check_aligned(items.frame, table, roles)
            _check_in_step(items, table, reading.options)
            notes.append("The outcomes were matched to the forecasts by position.")
        owner = np.arange(items.table.height, dtype=np.int32)
        return _Match(items.frame[list(roles.keys)], items.groups, items.undated, owner)
    asked = parsed_keys(items.keys, {name: name for name in pairs}, reading)
    _check_joinable(asked, keys := parsed_keys(table, pairs, reading), roles)
    here, there = shared_codes(asked, keys)
    _check_targets(items, here)
    if (spare := ~np.isin(there, here)).any():
        notes.append(f"{counted(spare.sum(), 'row')} of outcomes matched no forecast.")
    owner = np.full(len(here) + len(there), -1, np.int32)
    groups = group(Codes(there, len(owner)))
    owner[there] = groups.label
    return _Match(keys, groups, spare, owner[here])


def _check_joinable(ours: pl.DataFrame, theirs: pl.DataFrame, roles: Roles) -> None:
    for here, there in zip(ours, theirs, strict=True):
        if here.name in (roles.time, roles.target_time):
            comparable(here, there)
        elif len(there) and here.name in roles.series:
            a, b = alike(here.unique(), there.unique())
            if not a.is_in(b.implode(), nulls_equal=True).any():
                raise InputError(
                    f"The forecasts have {here.name} such as {quoted(here[0])} and the outcomes "
                    f"such as {quoted(there[0])}, with none in common. Write them the same way."
                )


def _check_targets(items: Items, key: Indexes) -> None:
    """Outcomes that are not joined by their target must not leave it in doubt."""
    roles, pairs = items.roles, dict(items.roles.joined)
    if roles.target_time in (None, *pairs):
        return
    targets = items.table.select("row", "target_time", key=key).drop_nulls()
    targets = targets.unique(["key", "target_time"], keep="first", maintain_order=True)
    for row in targets["row"].filter(targets["key"].is_duplicated()):
        raise InputError(
            f"The table of outcomes has no column {roles.target_time!r}, so the forecast for "
            f"{place(items.frame, roles.keys, row)} would share its outcome with another "
            "target time. Give the outcomes' times that name."
        )
    # An outcome's only date is more often when it happened than when it was forecast.
    if roles.time in pairs and pl.Series.ne(*comparable(*items.table["time", "target_time"])).any():
        raise InputError(
            f"Is the outcomes' {pairs[roles.time]!r} when they happened, or when they were "
            f"forecast? If it is when they happened, call it {roles.target_time!r}. If not, add "
            "that column beside it."
        )

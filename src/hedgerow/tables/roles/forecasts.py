"""Which of the columns that have no role hold forecasts, and whose."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import polars as pl

from hedgerow import losses
from hedgerow.errors import InputError
from hedgerow.losses.distributions import Quantiles
from hedgerow.tables.cells.numbers import as_text
from hedgerow.tables.options import Options, several, spell
from hedgerow.tables.roles.conventions import recognised
from hedgerow.tables.roles.headers import Headers
from hedgerow.tables.roles.patterns import MEDIAN, Meaning, described, with_categories
from hedgerow.tables.wording import listing

#: A column with more values than this holds no categories.
_MOST_CATEGORIES = 1000


def meanings_of(
    columns: Sequence[str], options: Options, *, long: bool, nixtla: bool
) -> dict[str, Meaning]:
    """The columns that may hold forecasts. In a wide table each has an expert."""
    if patterns := several(options.columns):
        meanings = described(columns, patterns)
    else:
        meanings = recognised(columns, long=long, nixtla=nixtla)
        if not (long or nixtla or _say_more_than_names(meanings, columns)):
            meanings = {}
        # A long table's header may name what is forecast, as darts' does.
        points = {meaning.expert for meaning in meanings.values()} if long else columns
        meanings = {name: Meaning(name) for name in columns if name in points} | meanings
    experts = {meaning.expert for meaning in meanings.values()}
    if not long and None in experts:
        raise InputError(f"Which column says who made each forecast? Give {spell('expert')}.")
    return {name: meanings[name] for name in columns if name in meanings}


def left_out(owners: Mapping[str, str], options: Options) -> set[str]:
    """The names that `experts` and `ignore` keep out, by themselves or by their `owners`."""
    choices = Headers(several(owners, owners.values()))
    wanted = set(map(choices.find, several(options.experts, options.shadow)))
    ignored = set(map(choices.find, several(options.ignore)))
    return {
        name
        for name, expert in owners.items()
        if {name, expert} & ignored or not (options.experts is None or {name, expert} & wanted)
    }


def check_choice(experts: Iterable[str], columns: Iterable[str], options: Options) -> None:
    """A misspelt name would leave an expert out, or let one in."""
    choices = Headers(several(experts))
    for name in several(options.experts):
        choices.get(name, "experts")
    choices = Headers(several(columns, choices.names))
    for name in several(options.ignore):
        choices.get(name, "ignore")


def scored(meanings: dict[str, Meaning], options: Options, *, points: bool) -> dict[str, Meaning]:
    """The columns that the loss judges. A point forecast stands in for a missing median.

    With `points`, or a loss of points, that is one column for each expert.
    """
    meanings = {name: meaning for name, meaning in meanings.items() if not meaning.unused}
    levels = {meaning.level for meaning in meanings.values()}
    if levels <= {None}:
        return meanings
    loss = options.loss
    if not (loss is None or isinstance(loss, Quantiles)):
        loss = losses.resolve(loss)
    of_quantiles = loss in (None, losses.Pinball()) or isinstance(loss, Quantiles)
    if of_quantiles and not points and levels - {None, MEDIAN}:
        medians = {meaning.expert for meaning in meanings.values() if meaning.level == MEDIAN}
        return {
            name: meaning._replace(level=meaning.level or MEDIAN)
            for name, meaning in meanings.items()
            if meaning.level or meaning.expert not in medians
        }
    best = MEDIAN if isinstance(loss, losses.Absolute) else getattr(loss, "quantile", None)
    columns: dict[str | None, str] = {}
    for level in (MEDIAN, None, best):
        columns |= {each.expert: name for name, each in meanings.items() if each.level == level}
    if not columns:
        raise InputError(
            f"The columns {listing(meanings)} are quantiles, and none is a point forecast or a "
            f"median. Leave out {spell('loss')} and {spell('level')} to combine them."
        )
    kept = set(columns.values())
    return {name: Meaning(meaning.expert) for name, meaning in meanings.items() if name in kept}


def _say_more_than_names(meanings: dict[str, Meaning], columns: Sequence[str]) -> bool:
    """Where each expert has one column, all at one level, the headers serve as their names."""
    experts = {meanings[name].expert if name in meanings else name for name in columns}
    levels, unused = {m.level for m in meanings.values()}, any(m.unused for m in meanings.values())
    return len(experts) < len(columns) or len(levels) > 1 or unused


def with_categories_listed(
    table: pl.DataFrame, outcomes: pl.DataFrame | None, options: Options
) -> Options:
    """Settle what {category} stands for, so that later tables need no outcomes to show it."""
    if not any("{category}" in pattern for pattern in several(options.columns)):
        return options
    home = table if outcomes is None else outcomes
    name = Headers(home.columns).find(options.outcome or "outcome")
    if name is None and outcomes is not None:
        name = next((name for name in reversed(home.columns) if name not in table), None)
    values = pl.Series(dtype=pl.String) if name is None else as_text(home[name])
    words = values.drop_nulls().unique().str.strip_suffix(".0").head(_MOST_CATEGORIES).to_list()
    headers = [header for header in table.columns if header != name]
    patterns = [with_categories(pattern, headers, words) for pattern in several(options.columns)]
    return replace(options, columns=patterns)

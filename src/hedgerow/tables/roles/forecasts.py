"""Which of the columns that have no role hold forecasts, and whose."""

from collections.abc import Sequence

from hedgerow import losses
from hedgerow.errors import InputError
from hedgerow.losses.distributions import Quantiles
from hedgerow.tables.options import Options, several, spell
from hedgerow.tables.roles.conventions import recognised
from hedgerow.tables.roles.headers import Headers, plain
from hedgerow.tables.roles.patterns import MEDIAN, Meaning, described
from hedgerow.tables.wording import listing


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


def chosen(meanings: dict[str, Meaning], options: Options) -> dict[str, Meaning]:
    """A wide table's columns that `experts` and `ignore` let in, by their own name or expert's."""
    choices = Headers(dict.fromkeys([*meanings, *(str(m.expert) for m in meanings.values())]))
    wanted = {choices.get(name, "experts") for name in several(options.experts)}
    wanted.update(filter(None, map(choices.find, several(options.shadow))))
    ignored = set(map(plain, several(options.ignore)))
    return {
        name: meaning
        for name, meaning in meanings.items()
        if (options.experts is None or {name, meaning.expert} & wanted)
        and plain(str(meaning.expert)) not in ignored
    }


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

"""Quantiles and the ends of intervals, where they would be taken for experts."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, permutations

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.shapes import Flags, Floats
from hedgerow.tables.cells.codes import Indexes, constant, encode, group
from hedgerow.tables.options import spell
from hedgerow.tables.roles.conventions import are_symmetric
from hedgerow.tables.roles.headers import plain
from hedgerow.tables.roles.patterns import read_level
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.wording import listing

_LEVEL = re.compile(r"(.*?)(\d*[.,]?\d+%?)(\D*)")
_LOWER = "lower", "lwr", "lb", "low", "lo", "min"
_UPPER = "upper", "upr", "ub", "high", "hi", "max"
_BOUND = re.compile(rf"(.*[\W_]|)({'|'.join(_LOWER + _UPPER)})([\W_\d].*|)", re.IGNORECASE)
#: Before another word, these tell a model's setting, as in ets_low_alpha and rf_max_depth.
_SETTING = re.compile(r".+[\W_](low|high|min|max)[\W_]+[^\W\d_]+", re.IGNORECASE)
_REMEDY = "put the interval's coverage in their headers, as in ets-lo-80 and ets-hi-80"
#: Alone, these name forecasts in their own right.
_SCENARIOS = "low", "high"
#: With fewer, they may be one model at several settings, such as ses_0.1 and ses_0.9.
_ENOUGH_LEVELS = 5
#: A name with one word after it or before it.
_AFFIXED = re.compile(r"(.+?)[\W_]+[^\W\d_]+\W*"), re.compile(r"[^\W\d_]+[\W_]+(.+)")
#: With fewer rows, a model's variants may be evenly spaced, or may enclose the outcomes, by chance.
_ROWS_IF_EVEN, _ROWS_IF_ENCLOSING = 5, 12
#: Rounding may put a forecast this far from the middle of its interval, as a share of the width.
_OFF_CENTRE = 0.02
#: More columns than this under one name are a family of models.
_MOST_RELATIVES = 12
#: Under unrelated names, a forecast and its bounds lie among this many neighbouring columns.
_NEIGHBOURS = 5
#: So many rows rule out nearly all neighbours.
_PROBES = 8


def refuse_unread_quantiles(values: Floats, roles: Roles) -> None:
    """Headers that differ only by a level, over values that keep their order, are quantiles."""
    stems: dict[tuple[str, str], dict[float, int]] = defaultdict(dict)
    for at, (name, meaning) in enumerate(roles.forecasts.items()):
        if plain(name) in _SCENARIOS or _SETTING.fullmatch(name):
            continue
        if meaning.expert == name and (parts := _BOUND.fullmatch(name)):
            stems["bounds", parts[1] + parts[3]][0.25 if parts[2].lower() in _LOWER else 0.75] = at
        elif meaning.expert == name and (parts := _LEVEL.fullmatch(name)):
            stems["levels", parts[1] + parts[3]][read_level(parts[2])] = at
    ordered = {}
    for stem, places in stems.items():
        if are_symmetric(places):
            steps = np.diff(values[:, [places[level] for level in sorted(places)]])
            if (steps > 0).any() and not (steps < 0).any():
                ordered[stem] = [roles.experts[at] for at in places.values()]
    for (kind, rest), names in ordered.items():
        remedy = f"describe their headers with {spell('columns')}, such as {{expert}}_{{level}}"
        if kind == "bounds":
            remedy = _REMEDY
        elif plain(rest) in ("", "q", "p"):
            remedy = f"name the column that says whose with {spell('expert')}"
        elif len(ordered) == 1 and len(names) < _ENOUGH_LEVELS:
            continue
        raise _seem_quantiles(names, remedy)


def _seem_quantiles(names: list[str], remedy: str) -> InputError:
    return InputError(
        f"The columns {listing(names)} seem to be quantiles, and not experts. If so, {remedy}. "
        f"Or list the real experts with {spell('experts')}."
    )


def refuse_bounds(
    values: Floats, names: Sequence[str], outcomes: Floats, series: Sequence[pl.Series]
) -> None:
    """Two columns that always lie on either side of a third. The arrays are per row."""
    for low, middle, high in _relatives(names):
        if any(_signs(values[:, low], values[:, middle], values[:, high], outcomes)):
            raise _seem_quantiles([names[low], names[high]], _REMEDY)
    for low, middle, high in _neighbours(values):
        # What is worked out stands after what it comes from, so a middle after both is their mean.
        if middle > max(low, high) or plain(names[low]) in _SCENARIOS:
            continue
        trio = values[:, low], values[:, middle], values[:, high]
        if all(_signs(*trio, outcomes)):
            label = group(constant(len(values)), *map(encode, series)).label
            if _has_own_width(*trio, outcomes, label):
                raise _seem_quantiles([names[low], names[high]], _REMEDY)


def _relatives(names: Sequence[str]) -> Iterator[Sequence[int]]:
    """Each column, between two that are named after it."""
    relatives = defaultdict(set)
    for at, name in enumerate(names):
        for parts in filter(None, (pattern.fullmatch(name) for pattern in _AFFIXED)):
            relatives[parts[1]].add(at)
    for at, name in enumerate(names):
        if len(relatives[name]) <= _MOST_RELATIVES:
            yield from ((low, at, high) for low, high in permutations(sorted(relatives[name]), 2))


def _neighbours(values: Floats) -> Iterator[Sequence[int]]:
    """Columns close together that are evenly spaced in most of a few rows, lowest first."""
    probes, count = values[:: 1 + len(values) // _PROBES], values.shape[1]
    steps = [(0, *pair) for pair in combinations(range(1, _NEIGHBOURS), 2)]
    trios = (np.arange(count)[:, None, None] + steps).reshape(-1, 3)
    trios = trios[trios[:, 2] < count]
    low, middle, high = np.sort(probes[:, trios]).T
    even = _are_even(low, middle, high)
    for at in np.flatnonzero(2 * even.sum(axis=1) > (low < high).sum(axis=1)):
        yield trios[at][probes[even[at].argmax(), trios[at]].argsort()].tolist()


def _are_even(low: Floats, middle: Floats, high: Floats) -> Flags:
    return (low < high) & (np.abs((low + high) / 2 - middle) <= _OFF_CENTRE * (high - low))


def _signs(low: Floats, middle: Floats, high: Floats, outcomes: Floats) -> tuple[bool, bool]:
    """Whether columns that keep their order are evenly spaced, and enclose the outcomes.

    On a trend a model's variants keep their order too, but unevenly, and all lag behind.
    """
    if (low > middle).any() or (middle > high).any():
        return False, False
    apart = (low < middle) & (middle < high)
    judged = apart & ~np.isnan(outcomes)
    inside = judged & (low <= outcomes) & (outcomes <= high)
    even = apart.sum() >= _ROWS_IF_EVEN and _are_even(low, middle, high).sum() > 0.9 * apart.sum()
    enclose = judged.sum() >= _ROWS_IF_ENCLOSING and 2 * inside.sum() > judged.sum()
    return bool(even), bool(enclose)


def _has_own_width(
    low: Floats, middle: Floats, high: Floats, outcomes: Floats, series: Indexes
) -> bool:
    """An interval does, beyond its rounding, and its centre is the forecast.

    A series' scenarios lie a fixed amount or share from their base, and biased experts have errors
    of their own.
    """
    kept = (low < middle) & (middle < high) & ~np.isnan(outcomes)
    low, middle, high, outcomes = (each[kept] for each in (low, middle, high, outcomes))
    rows = pl.DataFrame({"series": series[kept], "width": high - low, "base": middle})
    rows = rows.with_columns(pl.exclude("series") - pl.exclude("series").mean().over("series"))
    width, base = pl.col("width"), pl.col("base")
    share = (width.dot(base) / base.dot(base)).fill_nan(0).over("series")
    own_width = rows.select((width - share * base).abs().mean()).item()
    rounding = np.diff(np.unique([low, middle, high])).min()
    off_centre, error = np.abs((low + high) / 2 - middle).mean(), np.abs(outcomes - middle).mean()
    least = max(10 * off_centre, rounding, (high - low).mean() / 100)
    return bool(own_width > least and error > 10 * off_centre)

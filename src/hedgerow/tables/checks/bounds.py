"""Quantiles and the ends of intervals, where they would be taken for experts."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import permutations

import numpy as np

from hedgerow.errors import InputError
from hedgerow.shapes import Floats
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


def refuse_bounds(values: Floats, names: Sequence[str], outcomes: Floats) -> None:
    """Two columns that are named after a third, and always lie on either side of it."""
    for low, middle, high in _relatives(names):
        if _surround(values[:, low], values[:, middle], values[:, high], outcomes):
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


def _surround(low: Floats, middle: Floats, high: Floats, outcomes: Floats) -> bool:
    """On a trend a model's variants keep their order too, but unevenly, and all lag behind."""
    if (low > middle).any() or (middle > high).any():
        return False
    apart = (low < middle) & (middle < high)
    even = apart & (np.abs((low + high) / 2 - middle) <= _OFF_CENTRE * (high - low))
    judged = apart & ~np.isnan(outcomes)
    inside = judged & (low <= outcomes) & (outcomes <= high)
    return bool(
        (apart.sum() >= _ROWS_IF_EVEN and even.sum() > 0.9 * apart.sum())
        or (judged.sum() >= _ROWS_IF_ENCLOSING and 2 * inside.sum() > judged.sum())
    )

"""The ends of an expert's interval, under any words, where they would be taken for experts."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, permutations

import numpy as np
import polars as pl

from hedgerow.shapes import Flags, Floats
from hedgerow.tables.cells.numbers import read_numbers
from hedgerow.tables.checks.false_experts import BOUNDS_REMEDY, seem_quantiles
from hedgerow.tables.options import Options
from hedgerow.tables.rows.clean import Rows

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
#: So many items rule out nearly all neighbours, without their columns being read again.
_PROBES = 8


def refuse_bounds(frame: pl.DataFrame, rows: Rows, options: Options) -> None:
    """Two columns that always lie on either side of a third."""
    if rows.roles.long or options.experts is not None or options.columns is not None:
        return
    outcomes = rows.items["outcome"].to_numpy()

    @cache
    def read(name: str) -> Floats:
        return read_numbers(frame[name][rows.items["row"]], options).to_numpy()

    for trios, are_related in (_relatives(rows.roles.experts), True), (_neighbours(rows), False):
        for low, middle, high in trios:
            if _surround(read(low), read(middle), read(high), outcomes, are_related):
                raise seem_quantiles([low, high], BOUNDS_REMEDY)


def _relatives(columns: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    """Each column, between two that are named after it."""
    relatives: dict[str, list[str]] = {name: [] for name in columns}
    for name in columns:
        stems = {parts[1] for pattern in _AFFIXED if (parts := pattern.fullmatch(name))}
        for stem in stems & relatives.keys():
            relatives[stem].append(name)
    for stem, names in relatives.items():
        if len(names) <= _MOST_RELATIVES:
            yield from ((low, stem, high) for low, high in permutations(names, 2))


def _neighbours(rows: Rows) -> Iterator[tuple[str, ...]]:
    """Columns close together that are evenly spaced for most of a few items, lowest first."""
    names, (item, expert, _, value) = rows.roles.experts, rows.forecasts
    if {*names} != {*rows.names} or rows.columns.count > 1 or not len(item):
        return
    probes = np.full((_PROBES, len(names) + _NEIGHBOURS), np.nan)
    places = {name: place for place, name in enumerate(names)}
    place = np.array([places[name] for name in rows.names])
    for row, at in zip(probes, item[np.arange(_PROBES) * len(item) // _PROBES], strict=True):
        cells = slice(item.searchsorted(at), item.searchsorted(at, "right"))
        row[place[expert[cells]]] = value[cells]
    steps = [(0, *pair) for pair in combinations(range(1, _NEIGHBOURS), 2)]
    trios = (np.arange(len(names))[:, None, None] + steps).reshape(-1, 3)
    low, middle, high = np.sort(probes[:, trios]).T
    even = _are_even(low, middle, high)
    for at in np.flatnonzero(2 * even.sum(axis=1) > (low < high).sum(axis=1)):
        order = probes[even[at].argmax(), trios[at]].argsort()
        yield tuple(names[column] for column in trios[at][order])


def _are_even(low: Floats, middle: Floats, high: Floats) -> Flags:
    return (low < high) & (np.abs((low + high) / 2 - middle) <= _OFF_CENTRE * (high - low))


def _surround(low: Floats, middle: Floats, high: Floats, outcomes: Floats, related: bool) -> bool:
    """On a trend a model's variants keep their order too, but unevenly, and all lag behind."""
    if (low > middle).any() or (middle > high).any():
        return False
    apart = (low < middle) & (middle < high)
    judged = apart & ~np.isnan(outcomes)
    inside = judged & (low <= outcomes) & (outcomes <= high)
    even = apart.sum() >= _ROWS_IF_EVEN and _are_even(low, middle, high).sum() > 0.9 * apart.sum()
    enclose = judged.sum() >= _ROWS_IF_ENCLOSING and 2 * inside.sum() > judged.sum()
    if related or not (even and enclose):
        return bool(related and (even or enclose))
    # Scenarios lie a fixed amount or share from their base, and biased experts have errors of
    # their own. An interval has a width of its own, and its centre is the forecast.
    low, middle, high, outcomes = (each[judged] for each in (low, middle, high, outcomes))
    width, terms = high - low, np.column_stack([middle, np.ones(len(middle))])
    own_width = np.abs(width - terms @ np.linalg.lstsq(terms, width)[0]).mean()
    off_centre, error = np.abs((low + high) / 2 - middle).mean(), np.abs(outcomes - middle).mean()
    return bool(10 * off_centre < min(own_width, error) and 100 * own_width > width.mean())

"""The ends of an expert's interval, under any words, where they would be taken for experts."""

import re
from itertools import permutations

import numpy as np
import polars as pl

from hedgerow.shapes import Floats
from hedgerow.tables.checks.false_experts import BOUNDS_REMEDY, seem_quantiles
from hedgerow.tables.options import Options
from hedgerow.tables.rows.clean import Rows
from hedgerow.tables.rows.experts import read_numbers

#: A name with one word after it or before it.
_AFFIXED = re.compile(r"(.+?)[\W_]+[^\W\d_]+\W*"), re.compile(r"[^\W\d_]+[\W_]+(.+)")
#: With fewer rows, a model's variants may be evenly spaced, or may enclose the outcomes, by chance.
_ROWS_IF_EVEN, _ROWS_IF_ENCLOSING = 5, 12
#: Rounding may put a forecast this far from the middle of its interval, as a share of the width.
_OFF_CENTRE = 0.02
#: More columns than this under one name are a family of models.
_MOST_RELATIVES = 12


def refuse_bounds(frame: pl.DataFrame, rows: Rows, options: Options) -> None:
    """Two columns that are named after a third, and always lie on either side of it."""
    if rows.roles.long or options.experts is not None or options.columns is not None:
        return
    relatives: dict[str, list[str]] = {name: [] for name in rows.roles.experts}
    for name in rows.roles.experts:
        stems = {parts[1] for pattern in _AFFIXED if (parts := pattern.fullmatch(name))}
        for stem in stems & relatives.keys():
            relatives[stem].append(name)
    for stem, names in relatives.items():
        if not 2 <= len(names) <= _MOST_RELATIVES:
            continue
        cells = frame[rows.items["row"], [stem, *names]]
        values = {column.name: read_numbers(column, options).to_numpy() for column in cells}
        for low, high in permutations(names, 2):
            if _surround(values[low], values[stem], values[high], rows.items["outcome"].to_numpy()):
                raise seem_quantiles([low, high], BOUNDS_REMEDY)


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

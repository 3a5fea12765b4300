"""The place that each value of a context has in a pool's state."""

import math
from typing import Any

import numpy as np

from hedgerow.engine.loop.seating import CAPACITY
from hedgerow.engine.memory import Memory
from hedgerow.errors import InputError
from hedgerow.rules.contexts.bins import BINS
from hedgerow.shapes import LARGEST, Floats

#: A whole number below this may be a code, such as an hour or a category, so it is a label too.
LARGEST_CODE = 1000
MOST_LABELS = 20_000
#: In numbers, which is 4 GB.
MOST_STATE = 1 << 29


def numbered(memory: Memory, context: Floats) -> tuple[Floats, Floats]:
    """For columns x items: each one's number and its label's place, or NaN where it has none.

    Every column's bins come first, and then the labels in their order of arrival.
    """
    first = len(context) * BINS
    places, labels = np.full(context.shape, np.nan), dict(memory.labels)
    for column, named in enumerate((context == np.round(context)) & _is_named(context)):
        values, which = np.unique(context[column, named], return_inverse=True)
        numbers = [labels.setdefault((column, each), len(labels)) for each in values.tolist()]
        places[column, named] = first + np.array(numbers)[which]
    if first + len(labels) > memory.contexts:
        _check_room(memory, len(labels))
        memory.hold_contexts(first + len(labels))
    memory.labels = labels
    return np.where(np.abs(context) < LARGEST, context, np.nan), places


def look_up(memory: Memory, columns: int, column: int, value: float) -> tuple[float, float]:
    """The same for one value. A label that has no place yet raises KeyError."""
    if not (value.is_integer() and _is_named(value)):
        return value, math.nan
    return value if value < LARGEST else math.nan, columns * BINS + memory.labels[column, value]


def _is_named(value: Any) -> Any:
    """Of a whole number, or of each in an array."""
    return (value >= LARGEST) | (abs(value) < LARGEST_CODE)


def _check_room(memory: Memory, labels: int) -> None:
    seats = int(memory.blocks[memory.pools, CAPACITY].sum())
    most = min(MOST_LABELS, MOST_STATE // max(seats * memory.layout.rows_per_context, 1))
    if labels > most:
        raise InputError(
            f"The context has {labels:,} different values, and with these pools and experts it may "
            f"have at most {most:,}. Name a column whose values recur, such as a category."
        )

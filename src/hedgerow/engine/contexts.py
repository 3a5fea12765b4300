"""The values of contexts as floats, and the place that each has in a pool's state."""

import hashlib
import math
from numbers import Real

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


def label(text: str) -> float:
    """A float that stands for this text in every run. It lies beyond all real numbers."""
    digest = hashlib.sha256(text.encode(errors="surrogatepass")).digest()
    return 2.0**500 * (2**52 + (int.from_bytes(digest[:7]) >> 4))


def value(given: object) -> float:
    """A number as itself, None as missing, and anything else as the label of its text."""
    if isinstance(given, Real | np.bool_):
        return float(given) if abs(float(given)) < LARGEST else math.nan
    return math.nan if given is None else label(str(given))


def numbered(memory: Memory, context: Floats) -> tuple[Floats, Floats]:
    """For columns x items: each one's number and its label's place, or NaN where it has none.

    Every column's bins come first, and then the labels in their order of arrival.
    """
    size, first = np.abs(context), len(context) * BINS
    is_code = (size < LARGEST_CODE) & (context == np.round(context))
    places, labels = np.full(context.shape, np.nan), dict(memory.labels)
    for column, named in enumerate(is_code | (size >= LARGEST) & np.isfinite(size)):
        values, which = np.unique(context[column, named], return_inverse=True)
        numbers = [labels.setdefault((column, each), len(labels)) for each in values.tolist()]
        places[column, named] = first + np.array(numbers)[which]
    if first + len(labels) > memory.contexts:
        _check_room(memory, len(labels))
        memory.hold_contexts(first + len(labels))
    memory.labels = labels
    return np.where(size < LARGEST, context, np.nan), places


def _check_room(memory: Memory, labels: int) -> None:
    seats = int(memory.blocks[memory.pools, CAPACITY].sum())
    most = min(MOST_LABELS, MOST_STATE // max(seats * memory.layout.rows_per_context, 1))
    if labels > most:
        raise InputError(
            f"The context has {labels:,} different values, and with these pools and experts it may "
            f"have at most {most:,}. Name a column whose values recur, such as a category."
        )

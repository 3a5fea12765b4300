"""The record of a run from which a rule certifies a sequence of experts."""

from collections.abc import Mapping

import numpy as np

from hedgerow.shapes import Floats, Integers

#: For each of a rule's `witnesses`, its value after each update: one row an update.
History = Mapping[str, Floats]


def entry_costs(history: History, experts: Integers, updates: Integers | int = -1) -> Floats:
    """log(Π / π) for each of `experts`, with Π as it stood at `updates`."""
    costs: Floats = history["entries.log_total"][updates, 0]
    return costs - np.log(history["entries.mass"][-1, experts])


def switches(experts: Integers) -> Integers:
    """The updates, from 0, at which a sequence turns to another expert."""
    return np.flatnonzero(np.diff(experts)) + 1

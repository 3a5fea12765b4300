"""Signs in the data that a round would learn an outcome which was not yet known."""

import numpy as np
import polars as pl

from hedgerow.shapes import Flags, Floats, Integers
from hedgerow.timing.timetable import Timetable

#: The lengths of the runs that are compared. Each is twice the one before.
_RUNS = (2, 4, 8, 16, 32, 64)
#: Copies show within this many rounds of a pair of series, unless their outcomes barely vary.
ROUNDS_TO_CLEAR = 64
#: Two runs are copies if chance would make such a pair in under one table in 2 to this power.
_SURE_BITS = 6
#: A run must change at half of its steps, or this many times.
_CHANGES = 8
#: The most pairs of equal runs that are weighed, earliest first.
_MOST_PAIRS = 50_000
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


def forecast_once_learnt(timetable: Timetable, *, pooled: bool) -> int | None:
    """The first item that is forecast after its target's outcome has been learnt.

    Another series of its pool counts only once its own target is over: a month and a day may start
    together.
    """
    items = timetable.items
    if not (items["target_time"] < items["time"]).any():
        return None
    items = items.with_columns(clock=timetable.clock, due=timetable.due, over=timetable.over)
    learnt, now = pl.when(pl.col("outcome").is_not_null()).then("due").min(), pl.col("clock")
    leaks = learnt.over("series", "target_time") <= now
    if pooled:
        leaks |= (learnt.over("pool", "target_time") <= now) & (pl.col("over") <= now)
    found = items.with_row_index().filter(leaks).sort("clock", "index")["index"]
    return next(iter(found), None)


def shifted_copy(track: Integers, clock: Integers, outcomes: Floats) -> tuple[int, int] | None:
    """Two items that end the same run of outcomes in different tracks, the earlier round first.

    A track is one thing followed through time, and the items are in order within each. If its
    outcomes come again later in another, both forecast the same events from different distances.
    """
    place = np.arange(len(track))
    before = place - np.maximum.accumulate(place * (np.diff(track, prepend=-1) != 0))
    marks = (outcomes + 0.0).view(np.uint64)
    changes = np.cumsum(np.diff(outcomes, prepend=np.nan) != 0)
    # Any two of the items so far might have matched.
    needed = 2 * np.log2(np.cumsum(np.bincount(clock)).clip(1))[clock] + _SURE_BITS
    for length in (length for length in _RUNS if length <= before.max(initial=0) + 1):
        marks = _joined(marks, length // 2)
        ends = np.flatnonzero((before >= length - 1) & (needed <= length * np.log2(length)))
        ends = ends[changes[ends] - changes[ends - length + 1] >= min(length // 2, _CHANGES)]
        ordered = np.sort(marks[ends])
        if not len(repeated := ordered[1:][np.diff(ordered) == 0]):
            continue
        ends = ends[pl.Series(marks[ends]).is_in(pl.Series(repeated).implode()).to_numpy()]
        earlier, later = _equal_runs(ends, marks[ends], track, clock)
        runs = outcomes[later[:, None] - np.arange(length)]
        bits = np.minimum(_information(runs), _information(np.abs(np.diff(runs))))
        for pair in np.flatnonzero((bits >= needed[later]) & ~_is_cycle(runs))[:1]:
            return int(earlier[pair]), int(later[pair])
    return None


def _joined(marks: np.ndarray, step: int) -> np.ndarray:
    """From a hash of the `step` values up to each item, one of twice as many."""
    mixed = (marks ^ (marks >> np.uint64(31))) * _SCRAMBLE
    return np.asarray((mixed ^ (mixed >> np.uint64(29))) * _SCRAMBLE + np.roll(mixed, step))


def _equal_runs(
    ends: Integers, marks: np.ndarray, track: Integers, clock: Integers
) -> tuple[Integers, Integers]:
    """Each run's first occurrence and its next in a later round, unless a track repeats itself."""
    runs = pl.DataFrame({"mark": marks, "end": ends, "track": track[ends], "clock": clock[ends]})
    runs = runs.filter(~pl.struct("mark", "track").is_duplicated()).sort("mark", "clock", "end")
    pairs = runs.with_columns(earlier=pl.col("end").shift()).filter(
        pl.col("mark") == pl.col("mark").shift(), pl.col("clock").diff() > 0
    )
    pairs = pairs.sort("clock", "end").head(_MOST_PAIRS)
    return pairs["earlier"].to_numpy(), pairs["end"].to_numpy()


def _is_cycle(runs: Floats) -> Flags:
    """Per row: whether it is one pattern over and over, as two shops' closing days are."""
    periods = range(1, runs.shape[1] // 2 + 1)
    return np.asarray(np.any([(runs[:, n:] == runs[:, :-n]).all(axis=1) for n in periods], axis=0))


def _information(runs: Floats) -> Floats:
    """Per row: the bits that it takes to write, given how often each of its values occurs."""
    scale = np.abs(runs).max(axis=1, keepdims=True, initial=0)
    values = np.round(runs / np.where(scale > 0, scale, 1), 6)
    counts = sum(values == values[:, [place]] for place in range(runs.shape[1]))
    return np.asarray(np.log2(runs.shape[1] / counts).sum(axis=1))

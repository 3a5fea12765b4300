"""Puts a panel's forecasts and outcomes in the order in which they happen."""

from typing import NamedTuple

import numpy as np

from hedgerow.compiler.jit import kernel
from hedgerow.engine.loop.steps import CELLS, ISSUE, LEARN, STEP_FIELDS, VERB, write_step
from hedgerow.engine.panel import NEVER, Panel
from hedgerow.shapes import Flags, Integers, offsets


class Timeline(NamedTuple):
    """Rounds sorted by pool and then by time."""

    rounds: Integers
    pool_start: Integers
    """Per pool, and one more: where its rounds start."""

    def part(self, first: int, end: int) -> "Timeline":
        """That of these pools alone."""
        starts = self.pool_start[first : end + 1]
        return Timeline(self.rounds[starts[0] : starts[-1]], starts - starts[0])


class Schedule(NamedTuple):
    steps: Integers
    """Pool by pool, up to each one's last forecast."""
    pool_start: Integers
    round_start: Integers
    """Per round of the timeline: the first of the updates that precede it."""
    closing: Integers
    """The updates that come after a pool's last forecast."""


def timeline(panel: Panel, *, pooled: bool) -> Timeline:
    """Under a rule that does not pool, each series is a pool of its own."""
    pool_of_series = panel.pool if pooled else np.arange(len(panel.pool))
    pool = pool_of_series[panel.series]
    alone = np.array_equal(pool, panel.series)
    rounds = np.arange(len(pool)) if alone else np.lexsort((panel.clock, pool))
    sizes = np.bincount(pool, minlength=int(pool_of_series.max(initial=-1)) + 1)
    return Timeline(rounds, offsets(sizes))


def schedule(
    panel: Panel, order: Timeline, block_of_series: Integers, issued: Flags, *, fuse: bool
) -> Schedule:
    """Before each round come the updates that have fallen due in its pool, oldest first.

    Rounds already `issued` are only learnt from. With `fuse`, an update that directly follows its
    own round shares that round's step.
    """
    updates = _updates(*order, panel.clock, panel.item_start, panel.due)
    rosters = panel.shared_rosters
    places = panel.item_start, rosters.of_round, rosters.start, panel.block_start
    owners = panel.series, block_of_series
    return Schedule(*_interleave(*order, *updates, issued, *owners, *places, panel.columns, fuse))


@kernel
def _updates(
    rounds: Integers, pool_start: Integers, clock: Integers, item_start: Integers, due: Integers
) -> tuple[Integers, Integers]:
    """Group items into updates of (round, first item, end), sorted by the round they precede.

    Pool k has a slot before each of its rounds and one after the last, so its first slot is
    pool_start[k] + k. Also returns where each slot's updates start.
    """
    times = clock[rounds]
    found = np.empty((len(due), 4), dtype=np.int64)
    slot_start = np.zeros(len(rounds) + len(pool_start) + 1, dtype=np.int64)
    count = 0
    for pool in range(len(pool_start) - 1):
        end, later = pool_start[pool + 1], pool_start[pool]
        for position in range(pool_start[pool], end):
            round_ = rounds[position]
            # An outcome is never used at the time of its own round.
            while later < end and times[later] <= times[position]:
                later += 1
            before, previous = later, -1
            for item in range(item_start[round_], item_start[round_ + 1]):
                if due[item] == NEVER:
                    break
                if before < end and times[before] < due[item]:
                    before += np.searchsorted(times[before:end], due[item])
                if before != previous:
                    found[count, 0], found[count, 1], found[count, 3] = round_, item, before + pool
                    slot_start[before + pool + 2] += 1
                    count, previous = count + 1, before
                found[count - 1, 2] = item + 1
    slot_start = np.cumsum(slot_start)
    updates = np.empty((count, 3), dtype=np.int64)
    for k in range(count):
        place = slot_start[found[k, 3] + 1]
        slot_start[found[k, 3] + 1] += 1
        for field in range(3):
            updates[place, field] = found[k, field]
    return updates, slot_start


@kernel
def _interleave(
    rounds: Integers,
    pool_start: Integers,
    updates: Integers,
    slot_start: Integers,
    issued: Flags,
    series: Integers,
    blocks: Integers,
    item_start: Integers,
    roster_of: Integers,
    roster_start: Integers,
    block_start: Integers,
    columns: int,
    fuse: bool,
) -> tuple[Integers, Integers, Integers, Integers]:
    def write(step: Integers, verb: int, round_: int, first: int, end: int) -> None:
        roster = roster_start[roster_of[round_]]
        width = roster_start[roster_of[round_] + 1] - roster
        cell, cells = first * columns, (end - first) * columns
        value = block_start[round_] + (first - item_start[round_]) * columns * width
        write_step(step, verb, blocks[series[round_]], roster, width, cell, cells, value)

    steps = np.empty((len(rounds) + len(updates), STEP_FIELDS), dtype=np.int64)
    closing = np.empty((len(updates), STEP_FIELDS), dtype=np.int64)
    step_start, round_start = np.zeros_like(pool_start), np.empty_like(rounds)
    count = closed = 0
    for pool in range(len(pool_start) - 1):
        latest = -1  # The round that the latest step issued, while nothing else has happened.
        for position in range(pool_start[pool], pool_start[pool + 1]):
            round_start[position] = count
            for k in range(slot_start[position + pool], slot_start[position + pool + 1]):
                round_, first, end = updates[k, 0], updates[k, 1], updates[k, 2]
                if round_ == latest and (end - first) * columns == steps[count - 1, CELLS]:
                    steps[count - 1, VERB] |= LEARN
                else:
                    write(steps[count], LEARN, round_, first, end)
                    count += 1
                latest = -1
            round_ = rounds[position]
            if not issued[round_]:
                write(steps[count], ISSUE, round_, item_start[round_], item_start[round_ + 1])
                count, latest = count + 1, round_ if fuse else -1
        last_slot = pool_start[pool + 1] + pool
        for k in range(slot_start[last_slot], slot_start[last_slot + 1]):
            write(closing[closed], LEARN, updates[k, 0], updates[k, 1], updates[k, 2])
            closed += 1
        step_start[pool + 1] = count
    return steps[:count], step_start, round_start, closing[:closed]

"""Outcomes that were revised: each round sees only the values published by its time.

When a value that was already learnt changes, its pool goes back to just before that update and
replays from there. Only the states that some later revision will return to are kept.
"""

from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from operator import ge
from typing import NamedTuple

import numpy as np

from hedgerow import progress
from hedgerow.engine.loop.seating import POOL, SIZE, START
from hedgerow.engine.loop.steps import CELL, CELLS, ISSUE, SERIES, VERB
from hedgerow.engine.memory import Memory
from hedgerow.engine.panel import Panel
from hedgerow.engine.program import Program, Tape
from hedgerow.engine.schedule import Schedule, Timeline
from hedgerow.rounds.replay import replay
from hedgerow.shapes import Floats, Integers, ranges

#: Steps in one call, so that Ctrl-C is noticed.
STEPS_PER_CALL = 1024


class Revisions(NamedTuple):
    """From `clock` on, `item`'s published value is `outcome`. Before its first, there is none."""

    item: Integers
    clock: Integers
    outcome: Floats


class Vintage(NamedTuple):
    """Values that a pool first sees at step `seen`. It must go on from step `resume`."""

    seen: int
    resume: int
    items: Integers
    targets: Floats


class VintageRun:
    """Takes a schedule whose steps are not fused. The tape's outcomes start as all NaN."""

    def __init__(self, program: Program, memory: Memory, plan: Schedule, tape: Tape) -> None:
        self.program, self.memory, self.plan, self.tape = program, memory, plan, tape
        self.workspace = program.workspace(memory, plan.steps)
        # What was issued stands, so a replay writes its forecasts elsewhere.
        self.rehearsal = tape._replace(
            issued=np.zeros_like(tape.issued), weights=np.empty_like(tape.weights)
        )
        self.notes_as_issued = tape.notes.copy()
        self.replayed = False
        #: By step, the values at `_span`.
        self._saved: dict[int, Floats] = {}

    def run(self, panel: Panel, order: Timeline, revisions: Revisions) -> None:
        for pool, vintages in enumerate(self._vintages(panel, order, revisions)):
            start, stop = self.plan.pool_start[pool : pool + 2].tolist()
            self._run_pool(start, stop, vintages)

    def _vintages(self, panel: Panel, order: Timeline, all_: Revisions) -> Iterator[list[Vintage]]:
        plan, changes = self.plan, _changes(all_)
        learnt_at = np.full(len(panel.due), len(plan.steps))
        updates = np.flatnonzero(plan.steps[:, VERB] != ISSUE)
        first, count = (plan.steps[updates, field] // panel.columns for field in (CELL, CELLS))
        learnt_at[ranges(first, count)] = np.repeat(updates, count)
        pool_of_round = np.empty_like(order.rounds)
        sizes = np.diff(order.pool_start)
        pool_of_round[order.rounds] = np.repeat(np.arange(len(sizes)), sizes)
        pools = panel.per_item(pool_of_round)[changes.item]
        by_pool = np.lexsort((changes.clock, pools))
        items, clocks = changes.item[by_pool], changes.clock[by_pool]
        targets = self.program.loss.targets(changes.outcome[by_pool])
        spans = pairwise(np.searchsorted(pools[by_pool], np.arange(len(order.pool_start))))
        for pool, (start, stop) in enumerate(spans):
            rounds = slice(*order.pool_start[pool : pool + 2])
            step_of = np.append(plan.round_start[rounds], plan.pool_start[pool + 1])
            times = panel.clock[order.rounds[rounds]]
            seen, cuts = np.unique(
                step_of[np.searchsorted(times, clocks[start:stop])], return_index=True
            )
            parts = [slice(*ends) for ends in pairwise([*(start + cuts), stop])]
            yield [
                Vintage(
                    step, min(step, int(learnt_at[items[part]].min())), items[part], targets[part]
                )
                for step, part in zip(seen.tolist(), parts, strict=True)
            ]

    def newest_checkpoint(self) -> int | None:
        return next(reversed(self._saved), None)

    def forget(self, checkpoint: int) -> None:
        del self._saved[checkpoint]

    def run_from(self, checkpoint: int | None) -> None:
        """Catch up with the step that first sees the latest vintage."""
        assert checkpoint is not None
        self.memory.values[self._span], self.replayed = self._saved.pop(checkpoint), True
        self._advance(checkpoint, self._seen, rehearse=True)

    def _run_pool(self, start: int, stop: int, vintages: list[Vintage]) -> None:
        passes = [Vintage(start, start, np.empty(0, dtype=np.int64), np.empty((0, 1))), *vintages]
        ends = [vintage.seen for vintage in vintages] + [stop]
        outcomes = self.tape.outcomes.reshape(-1, self.program.loss.columns)
        self._span = self._places(start, stop)
        for vintage, end, saves in zip(passes, ends, _saves(passes), strict=True):
            outcomes[vintage.items], self._seen, self._saves = vintage.targets, vintage.seen, saves
            if vintage.resume < vintage.seen:
                replay(self, partial(ge, vintage.resume))
            self._advance(vintage.seen, end, rehearse=False)
            progress.report("running", end, len(self.plan.steps))

    def _advance(self, start: int, stop: int, *, rehearse: bool) -> None:
        saves = [step for step in self._saves if start <= step < stop]
        for here, there in pairwise(sorted({start, *saves, stop})):
            if here in self._saves:
                self._saved[here] = self.memory.values[self._span]
            self._take(here, there, rehearse=rehearse)

    def _take(self, start: int, stop: int, *, rehearse: bool) -> None:
        for first in range(start, stop, STEPS_PER_CALL):
            steps = self.plan.steps[first : min(stop, first + STEPS_PER_CALL)]
            self.program.run(
                self.memory, self.workspace, steps, self.rehearsal if rehearse else self.tape
            )
            if self.program.notes > 1 and not rehearse:
                cells = ranges(*steps[steps[:, VERB] == ISSUE][:, [CELL, CELLS]].T)
                self.notes_as_issued[:, cells] = self.tape.notes[:, cells]

    def _places(self, start: int, stop: int) -> Integers:
        """The places in memory that these steps can change."""
        table, series = self.memory.blocks, np.unique(self.plan.steps[start:stop, SERIES])
        blocks = np.union1d(series, table[series, POOL])
        return ranges(table[blocks, START], table[blocks, SIZE])


def _changes(revisions: Revisions) -> Revisions:
    """Leave out the values that were merely published again."""
    order = np.lexsort((revisions.clock, revisions.item))
    item, clock, outcome = revisions.item[order], revisions.clock[order], revisions.outcome[order]
    changed = np.ones(len(item), dtype=bool)
    changed[1:] = (item[1:] != item[:-1]) | (outcome[1:] != outcome[:-1])
    return Revisions(item[changed], clock[changed], outcome[changed])


def _saves(passes: list[Vintage]) -> list[set[int]]:
    """For each pass, the steps from which a later pass resumes.

    A pass resumes from the latest earlier pass to have gone over its starting step.
    """
    saves: list[set[int]] = [set() for _ in passes]
    standing: list[int] = []  # The passes not wholly redone since, whose starts ascend.
    for index, vintage in enumerate(passes):
        if vintage.resume < vintage.seen:
            kept = bisect_right(standing, vintage.resume, key=lambda each: passes[each].resume)
            saves[standing[kept - 1]].add(vintage.resume)
            del standing[kept:]
        standing.append(index)
    return saves

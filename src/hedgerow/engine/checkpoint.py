"""All that the engine has learnt about some series, from which a later panel can go on."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hedgerow.engine.loop.steps import (
    CELL,
    CELLS,
    ISSUE,
    ROSTER,
    SERIES,
    STEP_FIELDS,
    VALUE,
    VERB,
    WIDTH,
)
from hedgerow.engine.members import Members
from hedgerow.engine.memory import Memory
from hedgerow.engine.panel import Panel, Standings
from hedgerow.engine.program import Brief, Program
from hedgerow.engine.schedule import Timeline
from hedgerow.shapes import Integers


@dataclass(frozen=True)
class Checkpoint:
    """A later panel must keep the numbers of these series, pools and experts, and may add more."""

    memory: Memory
    series_members: Members
    pool_members: Members
    series_blocks: Integers
    pool_blocks: Integers
    pool_of_series: Integers

    @classmethod
    def empty(cls, program: Program) -> Self:
        none = np.empty(0, dtype=np.int64)
        return cls(Memory(program.layout), Members.none(), Members.none(), none, none, none)

    def copy(self) -> Self:
        return replace(self, memory=self.memory.copy())

    def admitting(
        self, program: Program, panel: Panel, order: Timeline, threads: int
    ) -> tuple["Checkpoint", Integers]:
        """A copy with room for the panel's series and experts, and the rosters for its tape."""
        memory, old = self.memory.copy(), len(self.series_blocks)
        of_round, start, codes = panel.shared_rosters
        rosters = np.empty((2, len(codes)), dtype=np.int64)
        code_count = max(len(panel.names), self.series_members.code_count)
        series_start = np.searchsorted(panel.series, np.arange(len(panel.pool) + 1))
        members = self.series_members.extended(
            of_round, series_start, start, codes, rosters[0], code_count, threads
        )
        program.check_room(int(members.sizes.max(initial=0)))
        pool_members, pool_blocks, pools = self.pool_members, self.pool_blocks, None
        if program.pools:
            pool_members = pool_members.extended(
                of_round[order.rounds],
                order.pool_start,
                start,
                codes,
                rosters[1],
                code_count,
                threads,
            )
            memory.widen(pool_blocks, pool_members.sizes[: len(pool_blocks)], pool=True)
            added = memory.add(pool_members.sizes[len(pool_blocks) :], pool=True)
            pool_blocks = np.concatenate([pool_blocks, added])
            pools = pool_blocks[panel.pool[old:]]
        records = np.zeros(len(members.sizes), np.int64)
        if (per_item := program.layout.per_item) and panel.item_name is not None:
            np.maximum.at(records, panel.series, per_item.count(np.diff(panel.item_start)))
        memory.widen(self.series_blocks, members.sizes[:old], records=records[:old])
        added = memory.add(members.sizes[old:], pools, records=records[old:])
        blocks = np.concatenate([self.series_blocks, added])
        if program.layout.lookups:
            groups, numbers = members.groups, members.numbers
            memory.introduce(blocks[groups], numbers, members.codes, panel.names)
        return Checkpoint(memory, members, pool_members, blocks, pool_blocks, panel.pool), rosters

    def standings(self, program: Program) -> Standings:
        """The weights come from a trial round, on a copy, in which a series' experts all agree."""
        members, columns = self.series_members, program.loss.columns
        series = np.flatnonzero(members.sizes)
        first, width = members.start[series], members.sizes[series]
        steps = np.empty((len(series), STEP_FIELDS), dtype=np.int64)
        steps[:, VERB], steps[:, SERIES] = ISSUE, self.series_blocks[series]
        steps[:, ROSTER], steps[:, WIDTH], steps[:, VALUE] = first, width, first * columns
        steps[:, CELL], steps[:, CELLS] = series * columns, columns
        groups, numbers = members.groups, members.numbers
        rosters = np.array([numbers, numbers])
        if program.pools:
            _, rosters[1] = self.pool_members.pooling(members, self.pool_of_series)
        agreed = np.full(len(numbers) * columns, 1 / max(columns, 2))
        tape = program.tape(rosters, agreed, np.empty(len(members.sizes) * columns))
        trial = self.memory.copy()
        program.brief(trial, tape.notes, Brief())
        program.run(trial, program.workspace(self.memory, steps), steps, tape)
        places, stride = members.start[groups] * columns + numbers, members.sizes[groups]
        weight = np.mean([tape.weights[places + k * stride] for k in range(columns)], axis=0)
        ledger = self.memory.ledger(self.series_blocks[groups], numbers)
        return Standings(groups, members.codes, weight, *ledger)

"""Runs a rule over a panel, from the start or from a checkpoint."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hedgerow.engine.checkpoint import Checkpoint
from hedgerow.engine.loop.steps import CELL, CELLS, LEARN, VERB
from hedgerow.engine.panel import Panel, Standings
from hedgerow.engine.program import Brief, Program, Tape, program_for
from hedgerow.engine.revisions import Revisions, VintageRun
from hedgerow.engine.schedule import Schedule, Timeline, schedule, timeline
from hedgerow.engine.threads import even_shares, side_by_side, threads_for
from hedgerow.engine.workers import take_steps
from hedgerow.losses import Loss
from hedgerow.rules import NO_EXTRAS, Extras, Rule
from hedgerow.shapes import Flags, Floats, Integers, ranges


class Resumption(NamedTuple):
    """Where an earlier run stopped. The panel repeats the items that it had yet to learn."""

    checkpoint: Checkpoint
    issued: Flags
    """Per round of the panel: whether the earlier run issued it."""
    predictions: Floats
    """The earlier run's predictions for the items of those rounds, in order."""
    notes: Floats
    """Its `Trace.notes` for the same items."""
    rank: Integers
    """Per series: its turn among those of its pool whose rounds share a time."""


@dataclass(frozen=True)
class Trace:
    program: Program
    tape: Tape
    plans: list[Schedule]
    """One for each thread."""
    checkpoint: Checkpoint
    """The state just after each pool's last forecast."""
    adjustments: dict[str, Floats]
    intervals: dict[str, Floats]
    replayed: bool

    @property
    def predictions(self) -> Floats:
        """Items x columns."""
        return self.tape.issued.reshape(-1, self.program.loss.columns)

    @property
    def weights(self) -> Floats:
        """Laid out like `Panel.forecasts`."""
        return self.tape.weights

    @property
    def notes(self) -> Floats:
        """Notes x items x columns: what the rule needs, with the checkpoint, to learn an item."""
        return self.tape.notes.reshape(self.program.notes, -1, self.program.loss.columns)

    @property
    def learnt(self) -> Flags:
        """Per item: whether its turn to be learnt came before the checkpoint."""
        learnt = np.zeros(len(self.predictions), dtype=bool)
        for plan in self.plans:
            updates = plan.steps[plan.steps[:, VERB] & LEARN > 0]
            learnt[ranges(*updates[:, [CELL, CELLS]].T // self.program.loss.columns)] = True
        return learnt

    @cached_property
    def final(self) -> Checkpoint:
        """The state once every usable outcome has been learnt."""
        final = self.checkpoint.copy()
        take_steps(self.program, final.memory, [plan.closing for plan in self.plans], self.tape)
        return final

    @cached_property
    def standings(self) -> Standings:
        standings = self.final.standings(self.program)
        if not self.replayed:
            return standings
        # After a replay the ledger is of forecasts that were never issued.
        unknown = np.full(len(standings.weight), np.nan)
        return replace(standings, regret=unknown, certificate=unknown)


def backtest(
    rule: Rule,
    loss: Loss,
    panel: Panel,
    *,
    extras: Extras = NO_EXTRAS,
    revisions: Revisions | None = None,
    resume: Resumption | None = None,
    threads: int | None = None,
) -> Trace:
    """Issue every round of the panel, each from the outcomes usable by its time."""
    program, threads = program_for(rule, loss, extras), threads_for(len(panel.forecasts), threads)
    unseen = (
        panel if revisions is None else replace(panel, outcomes=np.full(len(panel.due), np.nan))
    )
    order, state, tape, issued = set_up(program, unseen, resume, threads)
    if revisions is None:
        plans = side_by_side(
            lambda pools: schedule(
                panel, order.part(*pools), state.series_blocks, issued, fuse=True
            ),
            even_shares(order.pool_start, threads),
        )
        take_steps(program, state.memory, [plan.steps for plan in plans], tape)
        notes, replayed = tape.notes, False
    else:
        plans = [schedule(panel, order, state.series_blocks, issued, fuse=False)]
        replayer = VintageRun(program, state.memory, plans[0], tape)
        replayer.run(panel, order, revisions)
        notes, replayed = replayer.notes_as_issued, replayer.replayed
    as_issued = program.adjustments(notes), program.intervals(notes)
    return Trace(program, tape, plans, state, *as_issued, replayed)


def set_up(
    program: Program, panel: Panel, resume: Resumption | None = None, threads: int = 1
) -> tuple[Timeline, Checkpoint, Tape, Flags]:
    """The order of the rounds, the state before them, their tape, and which are issued already."""
    order = timeline(_ranked(panel, resume.rank) if resume else panel, pooled=program.pools)
    start = resume.checkpoint if resume else Checkpoint.empty(program)
    state, rosters = start.admitting(program, panel, order, threads)
    tape = program.tape(rosters, panel.heard, program.loss.targets(panel.outcomes).reshape(-1))
    brief = Brief(panel.row_weight, panel.context, panel.item_name, panel.displaced)
    program.brief(state.memory, tape.notes, brief)
    if not resume:
        return order, state, tape, np.zeros(len(panel.series), dtype=bool)
    cells = np.repeat(resume.issued, np.diff(panel.item_start) * panel.columns)
    tape.issued[cells] = resume.predictions.reshape(-1)
    tape.notes[:, cells] = resume.notes.reshape(program.notes, -1)
    return order, state, tape, resume.issued


def _ranked(panel: Panel, rank: Integers) -> Panel:
    """Series that joined later have higher numbers, but take their turns as if there all along."""
    return replace(panel, clock=panel.clock * len(rank) + rank[panel.series])

"""Runs one series whose rounds all have the same shape, as arrays do."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from hedgerow import progress
from hedgerow.compiler.jit import kernel
from hedgerow.engine.inputs import Arrays
from hedgerow.engine.loop.steps import ISSUE, LEARN, STEP_FIELDS, VERB, write_step
from hedgerow.engine.memory import Memory
from hedgerow.engine.program import (
    NOTHING_WATCHED,
    Brief,
    Program,
    Tape,
    Workspace,
    stage_for,
    step_cost,
)
from hedgerow.engine.workers import WORK_PER_CALL
from hedgerow.shapes import LARGEST, Floats, Integers

#: Steps are written a few at a time, so that they stay in the processor's cache.
STEPS_PER_CALL = 4096


class GridRun(NamedTuple):
    tape: Tape
    memory: Memory
    block: int
    history: dict[str, Floats]
    """The watched state once each round has been learnt, a row for each round."""


def run_grid(program: Program, data: Arrays, delay: int, watched: Sequence[str] = ()) -> GridRun:
    """Run rounds x columns x experts, using each outcome `delay` rounds after its own."""
    forecasts, (rounds, columns, width) = data.forecasts, data.forecasts.shape
    program.check_room(width)
    numbers, capacity = np.arange(width), np.array([width])
    memory = Memory(program.layout)
    pool = memory.add(capacity, pool=True) if program.pools else None
    block = int(memory.add(capacity, pool)[0])
    memory.introduce(np.full(width, block), numbers, numbers, range(width))
    tape = program.tape(
        np.array([numbers, numbers]), forecasts.reshape(-1), data.targets.reshape(-1)
    )
    program.brief(memory, tape.notes, Brief(data.row_weight, data.context))

    places = {path: memory.places(path, block, width) for path in watched}
    flat = np.concatenate([NOTHING_WATCHED[0], *places.values()])
    cost = int(step_cost(program, columns, width, width))
    batch = min(STEPS_PER_CALL, 2 * rounds, 1 + WORK_PER_CALL // cost)
    steps = np.empty((batch, STEP_FIELDS), dtype=np.int64)
    workspace = Workspace(program.scratch(width), stage_for(columns, width))
    history, recent = np.empty((rounds, len(flat))), np.empty((batch, len(flat)))
    known = np.empty(0, dtype=np.int64)
    if delay > 1:
        known = _known_rows(forecasts.reshape(rounds, -1), min(delay, rounds))
    issued = learnt = 0
    while learnt < rounds:
        first = learnt
        count, issued, learnt = _write_steps(
            steps, issued, learnt, known, rounds, block, columns, width
        )
        program.run(memory, workspace, steps[:count], tape, (flat, recent))
        if watched:
            history[first:learnt] = recent[np.flatnonzero(steps[:count, VERB] & LEARN)]
        progress.report("running", learnt, rounds)
    ends = list(accumulate(map(len, places.values()), initial=0))
    parts = {path: history[:, ends[k] : ends[k + 1]] for k, path in enumerate(places)}
    return GridRun(tape, memory, block, parts)


@kernel
def _known_rows(forecasts: Floats, delay: int) -> Integers:
    """How many rows have usable outcomes when each is issued. An empty row is not a round."""
    known, round_ends = np.zeros((2, len(forecasts)), dtype=np.int64)
    rounds = 0
    for row in range(len(forecasts)):
        if rounds >= delay:
            known[row] = round_ends[rounds - delay]
        for k in range(forecasts.shape[1]):
            if abs(forecasts[row, k]) < LARGEST:
                round_ends[rounds], rounds = row + 1, rounds + 1
                break
    return known


@kernel
def _write_steps(
    steps: Integers,
    issued: int,
    learnt: int,
    known: Integers,
    rows: int,
    block: int,
    columns: int,
    width: int,
) -> tuple[int, int, int]:
    """Go on from the rows issued and learnt so far. With no `known`, each is learnt at once."""
    count = 0
    while count < len(steps) and learnt < rows:
        if not len(known):
            verb = ISSUE | LEARN
        else:
            verb = LEARN if issued == rows or learnt < known[issued] else ISSUE
        cell = (issued if verb & ISSUE else learnt) * columns
        write_step(steps[count], verb, block, 0, width, cell, columns, cell * width)
        count, issued, learnt = count + 1, issued + (verb != LEARN), learnt + (verb != ISSUE)
    return count, issued, learnt

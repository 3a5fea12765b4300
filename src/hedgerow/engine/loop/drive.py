"""The one loop over rounds, which serves every rule and every interface."""

from numba import types

from hedgerow.compiler.build import ALL_OURS, bind
from hedgerow.compiler.staging import copy_present, padded
from hedgerow.compiler.views import prefetch, view
from hedgerow.engine.loop.seating import CAPACITY, POOL, ROWS, SCALARS, SIZE, START, seat
from hedgerow.engine.loop.steps import (
    CELL,
    CELLS,
    ISSUE,
    LEARN,
    ROSTER,
    SERIES,
    VALUE,
    VERB,
    WIDTH,
    step_at,
)
from hedgerow.shapes import LARGEST, Floats, Integers

#: Forecasts and weights pass through once, so they are fetched this many steps before their turn.
AHEAD = 4


def drive(
    settings: Floats,
    memory: Floats,
    blocks: Integers,
    scratch: Floats,
    stage: Floats,
    steps: Integers,
    rosters: Integers,
    forecasts: Floats,
    outcomes: Floats,
    issued: Floats,
    weights: Floats,
    notes: Floats,
    watched: Integers,
    history: Floats,
) -> None:
    """Take `steps` in order, copying the `watched` places of memory to `history` after each."""
    k = 0
    while k < len(steps):
        series, roster, width = steps[k, SERIES], steps[k, ROSTER], steps[k, WIDTH]
        # A pool's series take turns, so the next step's state is seldom in the cache.
        soon = step_at(steps, k + 1)
        prefetch(memory, blocks[soon[SERIES], START], blocks[soon[SERIES], SIZE])
        for side in range(len(rosters)):
            prefetch(rosters[side], soon[ROSTER], soon[WIDTH])
        for note in range(len(notes)):
            prefetch(notes[note], soon[CELL], 1)
        own = blocks[series]
        pool = blocks[own[POOL]]
        for side in range(1 if own[POOL] == series else 2):
            seat(memory, pool if side else own, view(rosters[side], roster, (width,)))
        seen, pool_seen = int(memory[own[START]]), int(memory[pool[START]])
        # Users' code sees no padding, since it may count its experts with `len`.
        room, seats = padded(width, ALL_OURS), padded(seen, ALL_OURS)
        state = (
            (settings, 0, 0, 0),
            (memory, own[SCALARS], own[ROWS] - own[SCALARS], seen),
            (memory, own[ROWS], own[CAPACITY], seats),
            (memory, pool[SCALARS], 0, pool_seen),
            (memory, pool[ROWS], pool[CAPACITY], padded(pool_seen, ALL_OURS)),
            (scratch, 0, scratch.shape[1], seats),
        )
        # While the same experts stay seated, every address in `state` is worked out only once.
        while k < len(steps):
            step, later = step_at(steps, k), step_at(steps, k + AHEAD)
            if (step[SERIES], step[ROSTER], step[WIDTH]) != (series, roster, width):
                break
            verb, cell, cells, value = step[VERB], step[CELL], step[CELLS], step[VALUE]
            spare = (stage, cells * room, 0, cells * (room + 1))
            session = bind((*state, (notes, cell, notes.shape[1], cells), spare))
            block, ours = view(stage, 0, (cells, room)), view(issued, cell, (cells,))
            for j in range(cells):
                said = view(forecasts, value + j * width, (width,))
                copy_present(said, block[j], LARGEST if session.enough(said) else 0.0)
            session.attend(block)
            prefetch(forecasts, later[VALUE], later[CELLS] * later[WIDTH])
            if verb & ISSUE:
                session.issue(block, ours, view(weights, value, (cells, width)))
            prefetch(weights, later[VALUE], later[CELLS] * later[WIDTH])
            if verb & LEARN:
                if verb & ISSUE and not ALL_OURS:  # Users' code may have written to `present`.
                    session.attend(block)
                session.learn(block, ours, view(outcomes, cell, (cells,)))
            for j in range(len(watched)):
                history[k, j] = memory[watched[j]]
            k += 1


_VECTOR, _MATRIX, _TABLE = types.float64[::1], types.float64[:, ::1], types.int64[:, ::1]
# Rules cannot write to the staged forecasts either. Only `copy_present` does.
_INPUT = _VECTOR.copy(readonly=True)
SIGNATURE = (
    *(_VECTOR, _VECTOR, _TABLE, _MATRIX, _INPUT, _TABLE, _TABLE),
    *(_INPUT, _INPUT, _VECTOR, _VECTOR, _MATRIX),
    *(types.int64[::1], _MATRIX),
)

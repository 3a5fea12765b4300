"""A rule and a loss, compiled into the loop."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hedgerow.compiler.build import build
from hedgerow.compiler.layout import Layout, Region
from hedgerow.compiler.views import LINE, Count, whole_lines
from hedgerow.engine.loop.drive import SIGNATURE, drive
from hedgerow.engine.loop.seating import CAPACITY
from hedgerow.engine.loop.session import Session
from hedgerow.engine.loop.steps import CELLS, WIDTH
from hedgerow.engine.memory import Memory, aligned
from hedgerow.errors import InputError
from hedgerow.losses import Loss
from hedgerow.rules import Rule
from hedgerow.shapes import Floats, Integers

NOTHING_WATCHED = (np.empty(0, dtype=np.int64), np.empty((0, 0)))
#: A number for each pair of this many experts takes 512 MB.
MOST_PAIRED = 8192


class Tape(NamedTuple):
    """The data that steps point into."""

    rosters: Integers
    """Two rows: each expert's number in its series, and in its pool."""
    forecasts: Floats
    outcomes: Floats
    """Per cell, from `Loss.targets`."""
    issued: Floats
    weights: Floats
    notes: Floats
    """The rule's `PerCell` notes x cells. Learning needs them as issuing left them."""


class Workspace(NamedTuple):
    """What one thread writes in while it takes steps."""

    scratch: Floats
    """The rule's `Scratch` rows."""
    stage: Floats
    """A step's forecasts, as the rule sees them."""


class Program:
    def __init__(self, rule: Rule, loss: Loss) -> None:
        rule.check(loss)
        self.rule, self.loss = rule, loss
        self.layout = Layout(Session(rule, loss), loss)
        initial = self.layout.initial
        self.pools = bool(initial[Region.POOL_SCALARS] or initial[Region.POOL_ROWS])
        self.notes = len(initial[Region.NOTES])
        self.drive = build(drive, self.layout.root, SIGNATURE)

    def check_room(self, experts: int) -> None:
        """Refuse a series of so many experts that the rule's state would exhaust the memory."""
        if self.layout.squares and experts > MOST_PAIRED:
            raise InputError(
                f"{self.rule.name} keeps a number for each pair of experts, so a series may have "
                f"at most {MOST_PAIRED:,}, not {experts:,}. Choose another rule."
            )

    def tape(self, rosters: Integers, forecasts: Floats, outcomes: Floats) -> Tape:
        """These inputs, with room for the outputs."""
        cells = len(outcomes)
        issued, weights, notes = map(aligned, [(cells,), (len(forecasts),), (self.notes, cells)])
        notes.fill(0.0)  # A round that no one forecasts writes none.
        return Tape(rosters, forecasts, outcomes, issued, weights, notes)

    def scratch(self, capacity: int) -> Floats:
        """The `Scratch` rows for blocks of up to this capacity."""
        return aligned((len(self.layout.initial[Region.SCRATCH]), whole_lines(capacity)))

    def workspace(self, memory: Memory, steps: Integers) -> Workspace:
        """Room enough for any of these steps."""
        capacity = int(memory.blocks[: memory.count, CAPACITY].max(initial=1))
        return Workspace(self.scratch(capacity), stage_for(steps[:, CELLS], steps[:, WIDTH]))

    def run(
        self,
        memory: Memory,
        workspace: Workspace,
        steps: Integers,
        tape: Tape,
        watch: tuple[Integers, Floats] = NOTHING_WATCHED,
    ) -> None:
        self.drive(
            self.layout.settings, memory.values, memory.blocks, *workspace, steps, *tape, *watch
        )

    def adjustments(self, notes: Floats) -> dict[str, Floats]:
        """What moved each cell's forecast besides the weights, as items x columns."""
        return {
            name: notes[self.layout.find(f"rule.{path}").at].reshape(-1, self.loss.columns)
            for name, path in self.rule.adjustments.items()
        }


def stage_for(cells: Count, width: Count) -> Floats:
    """Room for the forecasts of the largest of these steps, padded, and for their `Spare`."""
    return aligned((int(np.max(cells * (2 * (width + LINE) + 1), initial=0)),))


def program_for(rule: Rule, loss: Loss) -> Program:
    try:
        hash((rule, loss))
    except TypeError as error:
        raise InputError(
            f"Settings must be hashable ({error}). For several numbers, "
            "take a tuple and make the array in a @hr.rules.derived method."
        ) from None
    return _cached(rule, loss)


_cached = lru_cache(maxsize=256)(Program)

"""A rule and a loss, compiled into the loop."""

from collections.abc import Callable
from functools import cached_property, lru_cache, reduce
from typing import NamedTuple

import numpy as np

from hedgerow.compiler.build import build
from hedgerow.compiler.layout import Layout, Region
from hedgerow.compiler.routine import Routine
from hedgerow.compiler.views import LINE, Count, whole_lines
from hedgerow.engine import contexts
from hedgerow.engine.loop.drive import SIGNATURE, drive
from hedgerow.engine.loop.seating import CAPACITY
from hedgerow.engine.loop.session import Session
from hedgerow.engine.loop.steps import CELLS, SERIES, WIDTH
from hedgerow.engine.memory import Memory, aligned
from hedgerow.errors import InputError
from hedgerow.losses import Loss
from hedgerow.rules import NO_EXTRAS, Extras, Rule
from hedgerow.shapes import Floats, Integers

NOTHING_WATCHED = (np.empty(0, dtype=np.int64), np.empty((0, 0)))
#: A number for each pair of this many experts takes 512 MB.
MOST_PAIRED = 8192
#: What any step costs, in values touched.
STEP_OVERHEAD = 16
#: The cost of the steps that plain Python takes in the time of compiling. Both grow with the rule.
ALLOWANCE = 200_000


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


class Brief(NamedTuple):
    """What is known of some items besides their forecasts. `Panel` describes each."""

    row_weight: Floats | None = None
    context: Floats | None = None
    item_name: Floats | None = None
    displaced: Integers | None = None


class Workspace(NamedTuple):
    """What one thread writes in while it takes steps."""

    scratch: Floats
    """The rule's `Scratch` rows."""
    stage: Floats
    """A step's forecasts, as the rule sees them."""


class Program:
    def __init__(self, rule: Rule, loss: Loss, extras: Extras) -> None:
        rule.check(loss)
        extras.check(loss)
        self.rule, self.loss, self.extras = rule, loss, extras
        self.issuer, band = extras.around(rule, loss), extras.band
        session = Session(self.issuer, loss, band, extras.min_experts, extras.weighted)
        self.layout = Layout(session, loss, extras.given)
        initial = self.layout.initial
        self.pools = bool(initial[Region.POOL_SCALARS] or initial[Region.POOL_ROWS])
        self.notes = len(initial[Region.NOTES])
        loop = build(drive, self.layout.root, SIGNATURE, ALLOWANCE)
        # Tools that weigh an object, such as river's, stop at a function and so leave Numba out.
        self._loop: Callable[[], Routine] = lambda: loop

    @property
    def loop(self) -> Routine:
        return self._loop()

    @property
    def drive(self) -> Callable[..., None]:
        """The loop for a stream, whose every step must be as quick as the last, and round alike."""
        return self.loop.steady(SIGNATURE)

    def costs(self, memory: Memory, steps: Integers) -> Integers:
        capacities = memory.blocks[steps[:, SERIES], CAPACITY]
        return np.asarray(step_cost(self, steps[:, CELLS], steps[:, WIDTH], capacities))

    def check_room(self, experts: int) -> None:
        """Refuse a series of so many experts that the rule's state would exhaust the memory."""
        if Region.SERIES_ROWS in self.layout.tails and experts > MOST_PAIRED:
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

    def brief(self, memory: Memory, notes: Floats, brief: Brief) -> None:
        """Write what is known of each item in its cells' notes, before they are issued."""
        row_weight, context, item_name, displaced = brief
        self.weigh(notes, row_weight)
        if self.extras.intervals:
            for name, given in ("item_name", item_name), ("displaced", displaced):
                self._give(notes, name, np.zeros((1, 1)) if given is None else given)
        if self.extras.contexts:
            context = np.full((1, self.extras.contexts), np.nan) if context is None else context
            numbers, labels = contexts.numbered(memory, context.T)
            self._give(notes, "context", numbers)
            self._give(notes, "context_label", labels)

    def weigh(self, notes: Floats, row_weight: Floats | None) -> None:
        """Row weights alone. Only learning reads them, so they may come with the outcomes."""
        if self.extras.weighted:
            self._give(notes, "row_weight", np.ones((1, 1)) if row_weight is None else row_weight)

    def _give(self, notes: Floats, name: str, per_item: Floats | Integers) -> None:
        rows = notes[self.layout.rows(self.layout.given[name])]
        rows.reshape(len(rows), -1, self.loss.columns)[:] = per_item[..., None]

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
        state = self.layout.settings, memory.values, memory.blocks, *workspace
        self.loop(
            *state, steps, *tape, *watch, work=lambda *_: int(self.costs(memory, steps).sum())
        )

    def adjustments(self, notes: Floats) -> dict[str, Floats]:
        """What moved each cell's forecast besides the weights, as items x columns."""

        def total(paths: str) -> Floats:
            rows = (notes[self.layout.find(f"rule.{path}").at] for path in paths.split())
            return reduce(np.add, rows).reshape(-1, self.loss.columns)

        return {name: total(paths) for name, paths in self.issuer.adjustments.items()}

    def intervals(self, notes: Floats) -> dict[str, Floats]:
        """Each item's ends from the lowest to the highest, by names such as "lo-80"."""
        return {name: notes[row] for name, row in self._rows_of_ends.items()}

    @cached_property
    def _rows_of_ends(self) -> dict[str, int]:
        first = self.layout.rows(self.layout.find("band.ends")).start
        return {name: first + k for k, name in enumerate(self.extras.ends)}


def step_cost(
    program: Program, cells: Integers | int, width: Integers | int, capacity: Integers | int
) -> Integers | int:
    whole_state = cells * capacity * capacity if program.rule.quadratic else capacity
    return STEP_OVERHEAD + cells * width + whole_state


def stage_for(cells: Count, width: Count) -> Floats:
    """Room for the forecasts of the largest of these steps, padded, and for their `Spare`."""
    return aligned((int(np.max(cells * (2 * (width + LINE) + 1), initial=0)),))


def program_for(rule: Rule, loss: Loss, extras: Extras = NO_EXTRAS) -> Program:
    try:
        hash((rule, loss))
    except TypeError as error:
        raise InputError(
            f"Settings must be hashable ({error}). For several numbers, "
            "take a tuple and make the array in a @hr.rules.derived method."
        ) from None
    return _cached(rule, loss, extras)


_cached = lru_cache(maxsize=256)(Program)

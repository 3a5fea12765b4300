"""One buffer that holds all the compiled loop needs for a round, so a copy of it is the round."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from hedgerow.engine.loop.steps import ISSUE, LEARN, STEP_FIELDS
from hedgerow.engine.program import NOTHING_WATCHED, stage_for


class RoundBuffer:
    """steps | rosters | forecasts | issued | notes | outcomes, for rounds of one shape."""

    def __init__(self, cells: int, width: int, notes: int) -> None:
        self.cells, self.width = cells, width
        sizes = [2 * STEP_FIELDS, 2 * width, cells * width, cells, notes * cells, cells]
        whole = np.zeros(sum(sizes))
        steps, rosters, forecasts, issued, noted, outcomes = np.split(whole, np.cumsum(sizes)[:-1])
        self.rosters = rosters.view(np.int64).reshape(2, width)
        self.forecasts, self.issued, self.outcomes = forecasts, issued, outcomes
        self.notes, self.weights = noted.reshape(notes, cells), np.zeros(cells * width)
        tape = self.rosters, forecasts, outcomes, issued, self.weights, self.notes
        issue, learn = steps.view(np.int64).reshape(2, 1, STEP_FIELDS)
        stage = stage_for(cells, width)
        #: The arguments of the loop from its stage on.
        self.issuing = (stage, issue, *tape, *NOTHING_WATCHED)
        self.learning = (stage, learn, *tape, *NOTHING_WATCHED)

        # For a handful of numbers, struct and memoryview are several times quicker than NumPy.
        self.bytes = whole.data.cast("B")
        views: Any = issued.data, outcomes.data, noted.data
        self.first_issued, self.first_outcome, self.first_notes = views
        self._heading = struct.Struct(f"{2 * STEP_FIELDS + 2 * width}q")
        #: Takes `bytes`, 0, a heading and the forecasts.
        self.fill = struct.Struct(f"{self._heading.size}s{cells * width}d").pack_into

    def heading(self, block: int, in_series: Sequence[int], in_pool: Sequence[int]) -> bytes:
        """The steps and rosters of a round of the series in `block`."""
        step = block, 0, self.width, 0, self.cells, 0
        return self._heading.pack(ISSUE, *step, LEARN, *step, *in_series, *in_pool)

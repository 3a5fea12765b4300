"""What the engine is given, and what it gives back."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.rosters import SharedRosters
from hedgerow.shapes import Flags, Floats, Integers, Narrow, offsets, ranges

#: `due` of an outcome that may never be used.
NEVER = int(np.iinfo(np.int64).max)
#: `due` of an outcome that may be used only once every round has been issued.
AFTERWARDS = NEVER - 1


@dataclass(frozen=True)
class Panel:
    """The rounds of many series, sorted by series and then by time.

    Each round is a dense block of items x columns x the experts on its roster, so memory grows
    with what was forecast. The columns are the levels or classes; a point forecast has one.
    """

    names: Sequence[Hashable]
    """Per expert code: the expert's name."""
    pool: Integers
    """Per series: its pool, numbered from 0."""
    series: Integers
    """Per round: its series, numbered from 0."""
    clock: Integers
    """Per round: its time, on any scale that the series of a pool share."""
    item_start: Integers
    """Per round, and one more: where its items start."""
    roster_start: Integers
    """Per round, and one more: where its experts start in `roster`."""
    roster: Narrow
    """The codes of each round's experts, each at most once."""
    forecasts: Floats
    """The rounds' blocks, end to end, with NaN where an expert is absent."""
    outcomes: Floats
    """Per item: what happened (for classes, the index of its column), or NaN."""
    due: Integers
    """Per item: the first `clock` that may use its outcome. Ascending within a round."""
    columns: int = 1
    row_weight: Floats | None = None
    """Per item: what its loss is multiplied by."""
    context: Floats | None = None
    """Items x columns of context: a number, a `values.label`, or NaN."""
    displaced: Integers | None = None
    """Per item: its place in its round by its keys, less its place here, where `due` decides."""
    item_name: Floats | None = None
    """Per item: a `values.item_name`, which is the same in each round that has the item."""
    shadowed: Flags | None = None
    """Per entry of `roster`: whether the rule is not to see this expert in this round."""

    @cached_property
    def block_start(self) -> Integers:
        """Per round, and one more: where its block starts in `forecasts`."""
        sizes = np.diff(self.item_start) * np.diff(self.roster_start) * self.columns
        return offsets(sizes)

    def per_item(self, per_round: NDArray[Any]) -> NDArray[Any]:
        """Each round's value, once for each of its items."""
        return per_round.repeat(np.diff(self.item_start))

    @cached_property
    def heard(self) -> Floats:
        """`forecasts` without the shadowed."""
        if self.shadowed is None or not self.shadowed.any():
            return self.forecasts
        cells = np.diff(self.item_start) * self.columns
        first, width = self.roster_start[:-1], np.diff(self.roster_start)
        hidden = self.shadowed[ranges(first.repeat(cells), width.repeat(cells))]
        return np.where(hidden, np.nan, self.forecasts)

    @cached_property
    def shared_rosters(self) -> SharedRosters:
        return SharedRosters.of(self.series, self.roster_start, self.roster)


@dataclass(frozen=True)
class Standings:
    """One entry for each series and expert, once every usable outcome has been learnt."""

    series: Integers
    expert: Integers
    weight: Floats
    """The expert's share of a next round in which all of the series' experts agree."""
    regret: Floats
    certificate: Floats
    """NaN where no theorem applies."""

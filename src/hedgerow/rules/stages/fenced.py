"""Keeps wild forecasts and mistyped outcomes from a rule."""

import math
from typing import ClassVar

from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import (
    clamped,
    extremes,
    faded,
    is_present,
    larger,
    mark_present,
    smaller,
)
from hedgerow.compiler.parts import PerCell, Scalar, Scratch, Spare, derived, pooled
from hedgerow.compiler.views import view
from hedgerow.losses.base import Loss, differs
from hedgerow.rules.learning.constants import FREAK, LONG
from hedgerow.rules.learning.record import Row
from hedgerow.rules.selection import distances_from, middle_pair
from hedgerow.rules.stages.stage import Stage
from hedgerow.shapes import LARGEST, Floats

#: Rounded data often lands exactly on the fence, and the units must not decide its side.
LEEWAY = 1 + 1e-9
ABSURD = FREAK**3


class Fenced(Stage):
    """Hides forecasts that are far from the others, and draws in outcomes that are far from all.

    Far means `width` times the second largest miss that any forecast has had. So one freak
    leaves the fence where it was, while anything that recurs widens it until it is believed.
    """

    width: float = 2.0
    #: It also spans this many of the cell's own median absolute deviations.
    deviations: float = 8.0
    #: After n updates, the fence is 1 + doubt / (n + 1) times as wide.
    doubt: float = 40.0

    own_pools = True
    own_adjustments: ClassVar[dict[str, str]] = {"fenced": "fenced"}

    fenced = PerCell()
    centre = PerCell()
    radius = PerCell()

    largest_miss = Scalar()
    second_miss = Scalar()
    latest_outcome = Scalar()
    updates = Scalar()
    #: Over the pool: how often each expert has strayed, and how far out it proved right, in radii.
    strays = pooled(Row())
    earned = pooled(Row())

    spare = Spare()
    inside = Scratch()
    work = Scratch()

    @derived
    def least_radius(self, loss: Loss) -> float:
        """A probability cannot be wild."""
        return 1.0 if loss.bounds == (0.0, 1.0) else 0.0

    def predict(
        self, forecasts: Floats, present: Floats, combined: Floats, weights: Floats
    ) -> None:
        kept, inside = view(self.spare, 0, forecasts.shape), view(self.inside, 0, present.shape)
        for cell in range(len(combined)):
            self.place(cell, forecasts[cell])
            self.fenced[cell] = self.sift(cell, forecasts[cell], self.width, kept[cell])
            mark_present(kept[cell], inside, cell == 0)
        self.inner.predict(kept, inside, combined, weights)

    def widening(self) -> float:
        return (1 + self.doubt / (self.updates + 1)) * LEEWAY

    def place(self, cell: int, forecasts: Floats) -> None:
        """Note the centre and radius of the cell's fence. Most cells need no median for that."""
        low, high = extremes(forecasts)
        centre, size = (low + high) / 2, larger(self.width * self.second_miss, self.least_radius)
        if high - low > size * self.widening():
            centre = self.middle(forecasts)
            distances = view(self.work, 0, forecasts.shape)
            distances_from(centre, forecasts, distances)
            size = larger(size, self.deviations * middle_pair(distances)[0])
        # With no misses and no disagreement to go by, the forecasts' own size must do.
        self.centre[cell], self.radius[cell] = centre, (size or abs(centre)) * self.widening()

    def middle(self, values: Floats) -> float:
        """The median. Between two middle forecasts, the latest outcome has the casting vote."""
        low, high = middle_pair(values)
        return clamped(self.latest_outcome, low, high) if self.updates else (low + high) / 2

    def sift(self, cell: int, forecasts: Floats, reach: float, kept: Floats) -> float:
        """Copy the forecasts inside the fence, and return how many are not.

        An expert may stray `reach` times as far as it has, on average, proved right.
        """
        centre, radius, outside = self.centre[cell], self.radius[cell], 0.0
        for i in lanes(len(forecasts)):
            x, strays = forecasts[i], self.strays.values[i] + 1
            allowed = radius * larger(reach * self.earned.values[i], strays)
            out = abs(x - centre) * strays > allowed
            kept[i], outside = math.nan if out else x, outside + out
        return outside

    def learn(self, forecasts: Floats, present: Floats, combined: Floats, outcomes: Floats) -> None:
        kept, inside = view(self.spare, 0, forecasts.shape), view(self.inside, 0, present.shape)
        believed = view(self.spare, forecasts.size, outcomes.shape)
        worst = foreseen = total = cells = 0.0
        for cell in range(len(combined)):
            strays = self.sift(cell, forecasts[cell], 0.0, kept[cell])
            outcome, believed[cell] = outcomes[cell], math.nan
            if not (is_present(outcome) and is_present(combined[cell])):
                continue
            (low, high), margin = extremes(kept[cell]), self.margin(cell)
            beyond, limit = larger(low - outcome, outcome - high), FREAK * margin or LARGEST
            if strays and self.judge_strays(cell, forecasts[cell], outcome, kept[cell]):
                foreseen = larger(foreseen, smaller(abs(outcome - self.centre[cell]), limit))
            elif margin:
                outcome = clamped(outcome, low - margin, high + margin)
            if differs(low, outcome) or differs(high, outcome):
                worst = larger(worst, smaller(larger(outcome - low, high - outcome), limit))
            if beyond <= limit:
                mark_present(kept[cell], inside, cells == 0)
                believed[cell], total, cells = outcome, total + outcome, cells + 1
        largest, second = faded(self.largest_miss, LONG), faded(self.second_miss, LONG)
        if worst:  # Wild values that came before there was any fence must not hold it open.
            largest, second = smaller(largest, ABSURD * worst), smaller(second, ABSURD * worst)
        self.second_miss = larger(larger(second, smaller(worst, largest)), foreseen)
        self.largest_miss = larger(largest, worst)
        if cells:
            self.updates, self.latest_outcome = self.updates + 1, total / cells
            self.inner.learn(kept, inside, combined, believed)

    def margin(self, cell: int) -> float:
        """How far beyond every forecast an outcome is believed, or 0 if nothing can tell."""
        return larger(self.width * self.largest_miss * self.widening(), self.radius[cell])

    def judge_strays(self, cell: int, forecasts: Floats, outcome: float, kept: Floats) -> bool:
        """Credit those who foresaw the outcome, and return whether any did.

        If the rule weighed them all, it learns from them too.
        """
        centre, radius, right = self.centre[cell], self.radius[cell], False
        for i in range(len(forecasts)):
            x = forecasts[i]
            if abs(x - centre) > radius:
                won = abs(x - outcome) * self.width * LEEWAY < abs(centre - outcome)
                radii = smaller(abs(x - centre) / radius, FREAK) if radius else FREAK
                self.strays.values[i] += 1
                self.earned.values[i] += radii if won else 0.0
                kept[i], right = math.nan if self.fenced[cell] else x, right or won
        return right

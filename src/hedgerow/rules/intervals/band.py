"""Intervals around a point forecast."""

import math

import numpy as np

from hedgerow.compiler.numerics import clamped, exp, larger, smaller
from hedgerow.compiler.parts import CellTable, Part, Scalar, Vector, derived, pooled
from hedgerow.losses.base import ROUNDING, Loss
from hedgerow.rules.intervals.coverage import Coverage
from hedgerow.rules.intervals.debts import Debts
from hedgerow.rules.intervals.size import ErrorSize
from hedgerow.rules.learning.limits import Bounds
from hedgerow.shapes import LARGEST, Floats


class NoBand(Part):
    """A run without intervals."""

    #: Of the ends, ascending: the lower ends, and then as many upper ones.
    levels: tuple[float, ...] = ()

    ends = CellTable(rows=lambda band, _: len(band.levels))

    def issue(self, forecasts: Floats, issued: Floats) -> None:
        pass

    def learn(self, outcomes: Floats) -> None:
        pass


class Signs(Part):
    """How many outcomes there have been, and how many were negative."""

    outcomes = Scalar()
    negative = Scalar()

    def add(self, outcome: float) -> None:
        self.outcomes += 1
        self.negative += outcome < 0


class Band(NoBand):
    """end = centre + size × a multiple for each level, which the pool tracks."""

    sizes = ErrorSize()
    bounds = Bounds()
    signs = Signs()
    pool_signs = pooled(Signs())
    multiples = Vector(size=lambda band, _: len(band.levels))

    @derived
    def coverage(self, _: Loss) -> Coverage:
        return Coverage(self.levels)

    @derived
    def debts(self, _: Loss) -> Debts:
        return Debts(self.levels)

    @derived
    def start(self, _: Loss) -> Floats:
        """Before any tracking, errors are taken to be a little heavier-tailed than logistic."""
        logits = np.abs(np.log(np.array(self.levels) / (1 - np.array(self.levels))))
        return np.arcsinh(0.85 * logits * (1 + 0.02 * logits))

    def issue(self, forecasts: Floats, issued: Floats) -> None:
        self.coverage.settle()
        self.sizes.issue(forecasts, issued)
        seen = self.sizes.pool.updates
        for k in range(len(self.multiples)):
            # A sinh is a factor far out, and lets an end cross the centre.
            factor = exp(self.start[k] + self.coverage.widening(k))
            multiple = (factor - 1 / factor) / 2
            # A size that rests on few errors is unsure, as in Student's t.
            self.multiples[k] = multiple * (1 + abs(multiple) / larger(seen, 1.0))
        # Forecasts that have never missed at all need a long record for a band of no width.
        known = seen > 0 or self.pool_signs.outcomes * self.coverage.allowed[0] >= 1
        for cell in range(len(issued)):
            if known and not math.isnan(issued[cell]):
                self.place(cell, issued[cell])
            else:
                for k in range(len(self.ends)):
                    self.ends[k, cell] = math.nan

    def place(self, cell: int, forecast: float) -> None:
        centre = self.sizes.centre[cell]
        size = larger(self.sizes.size[cell], 2 * ROUNDING * abs(centre))
        signs_say = self.signs.negative if self.signs.outcomes else self.pool_signs.negative
        never_negative = signs_say == 0 and forecast + size >= 0
        floor, half = (
            larger(self.bounds.floor, 0.0) if never_negative else self.bounds.floor,
            len(self.ends) // 2,
        )
        low, high = LARGEST, -LARGEST
        for k in range(half):  # From the inside out, so that each interval holds those within it.
            lower, upper = half - 1 - k, half + k
            below = centre - self.debts.pushed(lower, self.multiples[lower] * size, size)
            above = centre + self.debts.pushed(upper, self.multiples[upper] * size, size)
            low, high = smaller(low, smaller(below, above)), larger(high, larger(below, above))
            self.ends[lower, cell] = clamped(low, floor, self.bounds.ceiling)
            self.ends[upper, cell] = clamped(high, floor, self.bounds.ceiling)

    def learn(self, outcomes: Floats) -> None:
        self.sizes.learn(outcomes)
        items = 0.0
        for cell in range(len(outcomes)):
            outcome = outcomes[cell]
            if math.isnan(outcome - self.sizes.forecast[cell]):
                continue
            self.signs.add(outcome)
            self.pool_signs.add(outcome)
            if not math.isnan(self.ends[0, cell]):
                items += 1
                # The first sizes may rest on wild values.
                if self.sizes.updates_at_issue[cell] >= self.sizes.youth:
                    self.debts.observe(
                        abs(outcome - self.sizes.centre[cell]), self.sizes.size[cell]
                    )
                for k in range(len(self.ends)):
                    self.debts.debt[k] += self.coverage.observe(k, self.ends[k, cell], outcome)
        self.debts.squares += self.sizes.lag * items * items
        self.coverage.update(items, 1 / self.sizes.lag)

"""Intervals around a point forecast. docs/guarantees.md proves that they cover in the long run."""

import math

import numpy as np

from hedgerow.compiler.numerics import clamped, exp, larger, smaller
from hedgerow.compiler.parts import CellTable, Part, Scalar, Vector, derived, pooled
from hedgerow.losses.base import Loss
from hedgerow.rules.intervals.coverage import Coverage
from hedgerow.rules.intervals.size import ErrorSize
from hedgerow.shapes import LARGEST, Floats


class NoBand(Part):
    """A run without intervals."""

    #: Of the ends, ascending: the lower ends, and then as many upper ones.
    levels: tuple[float, ...] = ()

    ends = CellTable(rows=lambda band, _: len(band.levels))

    def issue(self, forecasts: Floats, issued: Floats) -> None:
        pass

    def learn(self, issued: Floats, outcomes: Floats) -> None:
        pass


class Debts(Part):
    """For each end, a series' misses beyond those allowed. Too many push the end out."""

    levels: tuple[float, ...]
    #: The debt that is put down to luck, in standard deviations.
    tolerance: float = 3.0
    #: Each further standard deviation multiplies the push by about e to this power.
    growth: float = 0.25

    debt = Vector(size=lambda debts, _: len(debts.levels))
    #: The sum over updates of the squared number of items.
    squares = Scalar()
    misses = Scalar()
    #: The least of the first three misses, so that a push is never too small to tell.
    least_unit = Scalar()

    @derived
    def variance(self, _: Loss) -> Floats:
        return np.array(self.levels) * (1 - np.array(self.levels))

    def push(self, k: int, size: float) -> float:
        debt, variance = self.debt[k], self.variance[k] * self.squares
        if debt <= 0 or debt * debt <= self.tolerance**2 * variance:
            return 0.0
        beyond = debt / math.sqrt(variance) - self.tolerance
        return larger(size, self.least_unit) * (exp(smaller(self.growth * beyond, 400.0)) - 1)

    def add(self, k: int, excess: float, distance: float) -> None:
        self.debt[k] += excess
        if excess > 0 and self.misses < 3:
            self.least_unit = smaller(self.least_unit, distance) if self.misses else distance
            self.misses += 1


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

    @derived
    def floor(self, loss: Loss) -> float:
        return loss.bounds[0] if loss.bounds else -LARGEST

    @derived
    def ceiling(self, loss: Loss) -> float:
        return loss.bounds[1] if loss.bounds else LARGEST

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
                self.place(cell, self.sizes.centre[cell], self.sizes.size[cell])
            else:
                for k in range(len(self.ends)):
                    self.ends[k, cell] = math.nan

    def place(self, cell: int, centre: float, size: float) -> None:
        signs_say = self.signs.negative if self.signs.outcomes else self.pool_signs.negative
        never_negative = signs_say == 0 and centre + size >= 0
        floor, half = larger(self.floor, 0.0) if never_negative else self.floor, len(self.ends) // 2
        low, high = LARGEST, -LARGEST
        for k in range(half):  # From the inside out, so that each interval holds those within it.
            lower, upper = half - 1 - k, half + k
            below = centre - self.multiples[lower] * size - self.debts.push(lower, size)
            above = centre + self.multiples[upper] * size + self.debts.push(upper, size)
            low, high = smaller(low, smaller(below, above)), larger(high, larger(below, above))
            self.ends[lower, cell] = clamped(low, floor, self.ceiling)
            self.ends[upper, cell] = clamped(high, floor, self.ceiling)

    def learn(self, issued: Floats, outcomes: Floats) -> None:
        self.sizes.learn(issued, outcomes)
        items = 0.0
        for cell in range(len(issued)):
            outcome = outcomes[cell]
            if math.isnan(outcome - issued[cell]):
                continue
            self.signs.add(outcome)
            self.pool_signs.add(outcome)
            if not math.isnan(self.ends[0, cell]):
                items += 1
                for k in range(len(self.ends)):
                    end = self.ends[k, cell]
                    self.debts.add(k, self.coverage.observe(k, end, outcome), abs(outcome - end))
        self.debts.squares += items * items
        self.coverage.update(items, 1 / self.sizes.lag)

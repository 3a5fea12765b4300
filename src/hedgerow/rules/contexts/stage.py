"""Moves a rule's forecast towards whoever has done well in the same context."""

import math
from typing import ClassVar

from hedgerow.compiler.numerics import clamped, extremes, is_present, larger, smaller
from hedgerow.compiler.parts import (
    CellTable,
    Given,
    Part,
    PerCell,
    PerExpert,
    Scalar,
    Scratch,
    derived,
    pooled,
)
from hedgerow.losses.base import Loss, differs
from hedgerow.rules.contexts.bins import BINS, MISSING, Bins
from hedgerow.rules.contexts.specialists import ROWS, SHIFT, Specialists
from hedgerow.rules.learning.errors import Errors
from hedgerow.rules.learning.limits import Limits
from hedgerow.rules.stages.stage import Stage
from hedgerow.shapes import Floats

#: In typical misses: the most that one counts for in a context's difficulty.
MOST_MISSED = 10.0


class Places(Part):
    """Each expert's column in the specialists' records, which is its order of entry."""

    of = PerExpert(-1.0)
    count = Scalar()


class InContext(Stage):
    """In each context, one specialist leans towards or away from each expert, and one shifts.

    A column gives an item up to two contexts: its coarse bin, and then its label or its fine bin.
    Each of these layers works on what the earlier ones left, so their effects add up.
    """

    columns: int = 1
    specialists: Specialists = Specialists()
    errors: Errors = Errors(counts_zeros=False)
    limits = Limits()
    places = pooled(Places())

    own_pools = True
    own_adjustments: ClassVar[dict[str, str]] = {"correction": "shift"}

    numbers = Given(name="context")
    labels = Given(name="context_label")
    #: For the width of intervals: the logarithm of how much larger misses are in this context.
    difficulty = Given(name="difficulty")
    #: For each layer: the context, and the forecast before and after its lean.
    contexts = CellTable(rows=lambda stage, _: 2 * stage.columns)
    unleant = CellTable(rows=lambda stage, _: 2 * stage.columns)
    unshifted = CellTable(rows=lambda stage, _: 2 * stage.columns)
    shared = PerCell()
    shift = PerCell()
    #: What a shift is a share of. It is 0 where the experts agree, as that wins over correcting.
    size = PerCell()
    #: The typical miss before the outcome was seen. Spikes must not count for less than the quiet.
    noise = PerCell()
    shares = Scratch()

    @derived
    def bins(self, _: Loss) -> Bins:
        return pooled(Bins(self.columns))

    def predict(
        self, forecasts: Floats, present: Floats, combined: Floats, weights: Floats
    ) -> None:
        self.errors.issue(len(combined))
        self.inner.predict(forecasts, present, self.shared, weights)
        for i in range(len(present)):
            if present[i] and self.places.of[i] < 0:
                self.places.of[i] = self.places.count
                self.places.count += 1
        for cell in range(len(combined)):
            for column in range(self.columns):
                coarse, fine = self.bins.place(column, self.numbers[column, cell])
                label = self.labels[column, cell]
                self.contexts[2 * column, cell] = coarse
                fine = column * BINS + MISSING if math.isnan(fine) else fine
                self.contexts[2 * column + 1, cell] = fine if math.isnan(label) else label
            combined[cell] = self.adapt(cell, forecasts[cell], weights[cell])

    def adapt(self, cell: int, forecasts: Floats, weights: Floats) -> float:
        ours, (low, high) = self.shared[cell], extremes(forecasts)
        self.shift[cell] = self.difficulty[0, cell] = 0.0
        if self.errors.of_probabilities:
            self.noise[cell] = self.errors.noise(ours)
            self.size[cell] = self.noise[cell] ** 2
        else:
            # A young series' typical miss may be tiny by luck.
            miss = self.errors.miss
            doubt = larger(high - low, 0.0) / (miss.count + 1) if miss.count else 0.0
            self.noise[cell] = miss.typical + doubt
            self.size[cell] = abs(ours) + miss.typical
        if not (low < high and differs(low, high)):
            self.size[cell] = 0.0
        for layer in range(len(self.contexts)):
            if math.isnan(self.contexts[layer, cell]):
                continue
            row, overall = self.rows(layer, cell)
            for each in row, overall:
                self.specialists.settle(each, int(self.places.count))
            if layer % 2:
                self.difficulty[0, cell] += self.specialists.difficulty(row, overall)
            if self.size[cell]:
                self.unleant[layer, cell] = ours
                leant = self.lean(layer, cell, ours, forecasts, weights)
                # Leaning away from an expert enlarges any correction, which may pass a limit.
                self.unshifted[layer, cell] = ours = self.limits.within(leant, low)
                shift = self.size[cell] * self.specialists.shift(row, overall)
                ours += self.limits.allowed(shift, ours, low, high) if shift else 0.0
                self.shift[cell] += ours - leant
        return ours

    def rows(self, layer: int, cell: int) -> tuple[int, int]:
        """Where the records of the cell's context start, and those of all the layer's together."""
        return ROWS * int(self.contexts[layer, cell]), ROWS * (layer // 2 * BINS + layer % 2)

    def lean(self, layer: int, cell: int, ours: float, forecasts: Floats, weights: Floats) -> float:
        """The specialists' weighted mean. None takes more from an expert than it has."""
        mass, (row, overall) = 1.0, self.rows(layer, cell)
        for i in range(len(weights)):
            self.shares[i] = 0.0
            if is_present(forecasts[i]):
                held, place = clamped(weights[i], 0.0, 0.5), int(self.places.of[i])
                share, weight = self.specialists.lean(row, overall, place, held / (held - 1))
                self.shares[i], mass = share * weight, mass + weight
        if mass == 1:
            return ours
        kept, leant = 1.0, ours
        for i in range(len(weights)):
            self.shares[i] /= mass
            kept -= self.shares[i]
            leant += self.shares[i] * (forecasts[i] - ours) if self.shares[i] else 0.0
        for i in range(len(weights)):
            weights[i] = kept * weights[i] + self.shares[i]
        self.dilute(cell, kept)
        return leant

    def learn(self, forecasts: Floats, present: Floats, combined: Floats, outcomes: Floats) -> None:
        self.inner.learn(forecasts, present, self.shared, outcomes)
        cells, novelty = self.errors.learn(combined, outcomes)
        for cell in range(len(combined)):
            if is_present(combined[cell]) and is_present(outcomes[cell]):
                for column in range(self.columns):
                    self.bins.learn(column, self.numbers[column, cell])
                self.observe(cell, forecasts[cell], combined[cell], outcomes[cell], cells, novelty)
        self.limits.learn(self.shared, outcomes)

    def observe(
        self, cell: int, forecasts: Floats, ours: float, y: float, cells: float, novelty: float
    ) -> None:
        errors, specialists = self.errors, self.specialists
        best, noise = ours + errors.residual(self.loss.level(cell), ours, y), self.noise[cell]
        miss = smaller(abs(errors.error(ours, y)) / noise, MOST_MISSED) if noise else 0.0
        # The cells of a round share some of their luck, so n of them count as √n.
        noise /= math.sqrt(novelty * errors.importance.of_cell(cell) / math.sqrt(cells))
        for layer in range(len(self.contexts) if noise > 0 else 0):
            if math.isnan(self.contexts[layer, cell]):
                continue
            row, overall = self.rows(layer, cell)
            for each in row, overall:
                specialists.count(each, 1 / cells, novelty, miss)
            if not self.size[cell]:
                continue
            before, after = self.unleant[layer, cell], self.unshifted[layer, cell]
            for i in range(len(forecasts)):
                if differs(forecasts[i], before):
                    place, move = int(self.places.of[i]), forecasts[i] - before
                    specialists.observe(row, overall, place, move, best - before, noise)
            size = self.size[cell]
            specialists.observe(row + SHIFT, overall + SHIFT, 0, size, best - after, noise)

    def dilute(self, cell: int, share: float) -> None:
        self.shift[cell] *= share
        self.inner.dilute(cell, share)

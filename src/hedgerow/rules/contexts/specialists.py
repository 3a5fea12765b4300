"""The record of each specialist: one way to move the forecast, within one context."""

import math

from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import clamped, faded, larger, log, smaller
from hedgerow.compiler.parts import Part, PerContext
from hedgerow.rules.learning.constants import FREAK

#: A record's rows. G is Σ move × target and M is Σ move², in all and since the last forecast.
#: The sums of the products of each forecast's new G and M give the variance of any fit.
G, M, NEW_G, NEW_M, GG, GM, MM = range(7)
#: A context's rows are the records of its leans, the record of its shift, and some counts.
SHIFT, UPDATES, NOVELTY, CELLS, MISSES = 7, 14, 15, 16, 17
ROWS = 18


class Specialists(Part):
    """Each fits the share of its move that would have been best, over the whole pool.

    It is heard only as far as that share differs significantly both from 0 and from the share
    that is best over all contexts, which is the business of the rule itself.
    """

    memory: float = 0.998
    #: The squared t that is put down to luck.
    luck: float = 6.0
    #: How far beyond that a specialist weighs as much as leaving the forecast alone.
    even: float = 2.0
    #: In squared typical misses, so that a few close fits do not pass for certainty.
    least_variance: float = 0.6
    #: A fit to n forecasts is believed to explain n / (n + few) of what it seems to.
    few: float = 0.5
    #: Until a context has this many cells of its own, its misses are mostly taken to be usual.
    youth: float = 20.0

    table = PerContext(rows=ROWS)

    def lean(self, row: int, overall: int, place: int, least: float) -> tuple[float, float]:
        """The best share of the way to an expert, and its weight, where staying put has 1."""
        gain, mass = self.table[row + G, place], self.table[row + M, place]
        if gain * gain <= self.luck * self.least_variance * mass:  # As it is for most.
            return 0.0, 0.0
        best = gain / mass
        share, contrast = clamped(best, least, 1.0), best - self.best(overall, place)
        return share, self.weight(row, place, smaller(share * (2 * best - share), contrast**2))

    def shift(self, row: int, overall: int) -> float:
        """The share of the forecast's size to add."""
        share = self.best(row + SHIFT, 0)
        contrast = share - self.best(overall + SHIFT, 0)
        weight = self.weight(row + SHIFT, 0, smaller(share**2, contrast**2))
        return share * weight / (1 + weight)

    def best(self, row: int, place: int) -> float:
        mass = self.table[row + M, place]
        return self.table[row + G, place] / mass if mass else 0.0

    def weight(self, row: int, place: int, effect: float) -> float:
        """From the t-statistic of a share, whose square is `effect`."""
        table, mass, best = self.table, self.table[row + M, place], self.best(row, place)
        if effect * mass <= self.luck * self.least_variance:
            return 0.0
        explained = best * (2 * table[row + GM, place] - best * table[row + MM, place])
        forecasts = mass * mass / table[row + MM, place]
        scatter = table[row + GG, place] - explained * forecasts / (forecasts + self.few)
        t_squared = effect * mass / (larger(scatter, 0.0) / mass + self.least_variance)
        return (larger(t_squared - self.luck, 0.0) / self.even) ** 2

    def difficulty(self, row: int, overall: int) -> float:
        """The logarithm of the context's mean miss over that of all contexts."""
        table = self.table
        if not table[overall + MISSES, 0]:
            return 0.0
        usual = table[overall + MISSES, 0] / table[overall + CELLS, 0]
        return log(
            (table[row + MISSES, 0] / usual + self.youth) / (table[row + CELLS, 0] + self.youth)
        )

    def observe(
        self, row: int, overall: int, place: int, move: float, target: float, noise: float
    ) -> None:
        unit = 1 / larger(noise, abs(move) / FREAK)
        move, target = move * unit, clamped(target * unit, -FREAK, FREAK)
        for each in row, overall:
            self.table[each + NEW_G, place] += move * target
            self.table[each + NEW_M, place] += move * move

    def count(self, row: int, share: float, novelty: float, miss: float) -> None:
        """A cell, which is this share of one series' update, fell in the context."""
        self.table[row + CELLS, 0] += 1
        self.table[row + MISSES, 0] += miss
        self.table[row + UPDATES, 0] += share
        self.table[row + NOVELTY, 0] += share * novelty

    def settle(self, row: int, places: int) -> None:
        """Take in all that the context has seen since its last forecast, as one observation.

        Its series share some of their luck, so n of them count as √n.
        """
        table = self.table
        updates, novelty = table[row + UPDATES, 0], table[row + NOVELTY, 0]
        if not novelty > 0:
            return
        shared = updates / novelty / math.sqrt(larger(updates, 1.0))
        for place in lanes(places):
            self.absorb(row, place, shared)
        self.absorb(row + SHIFT, 0, shared)
        table[row + UPDATES, 0] = table[row + NOVELTY, 0] = 0.0

    def absorb(self, row: int, place: int, shared: float) -> None:
        table, once, twice = self.table, self.memory, self.memory**2
        gain, mass = table[row + NEW_G, place], table[row + NEW_M, place]
        table[row + G, place] = faded(table[row + G, place], once) + gain
        table[row + M, place] = faded(table[row + M, place], once) + mass
        table[row + GG, place] = faded(table[row + GG, place], twice) + shared * gain * gain
        table[row + GM, place] = faded(table[row + GM, place], twice) + shared * gain * mass
        table[row + MM, place] = faded(table[row + MM, place], twice) + shared * mass * mass
        table[row + NEW_G, place] = table[row + NEW_M, place] = 0.0

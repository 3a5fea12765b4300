"""The record of each specialist: one way to move the forecast, within one context."""

import math

from hedgerow.compiler.numerics import clamped, faded, larger, smaller
from hedgerow.compiler.parts import Part, PerContext
from hedgerow.rules.learning.constants import FREAK

#: A record's rows. G is Σ move × target and M is Σ move², in all and since the last forecast.
#: The sums of the products of each forecast's new G and M give the variance of any fit.
G, M, NEW_G, NEW_M, GG, GM, MM = range(7)
#: A context's rows are the records of its leans, the record of its shift, and what it last learnt.
SHIFT, UPDATES, NOVELTY = 7, 14, 15
ROWS = 16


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

    table = PerContext(rows=ROWS)

    def advice(
        self, row: int, overall: int, place: int, least: float, most: float
    ) -> tuple[float, float]:
        """The best share between these limits, and its weight, where staying put has 1."""
        table = self.table
        gain, mass = table[row + G, place], table[row + M, place]
        if not gain * gain > self.luck * self.least_variance * mass:
            return 0.0, 0.0
        best, usual = gain / mass, table[overall + G, place] / table[overall + M, place]
        share = clamped(best, least, most)
        explained = best * (2 * table[row + GM, place] - best * table[row + MM, place])
        forecasts = mass * mass / table[row + MM, place]
        scatter = table[row + GG, place] - explained * forecasts / (forecasts + self.few)
        variance = larger(scatter, 0.0) / mass + self.least_variance
        t_squared = smaller(share * (2 * best - share), (best - usual) ** 2) * mass / variance
        excess = larger(t_squared - self.luck, 0.0) / self.even
        return share, excess * excess

    def observe(
        self, row: int, overall: int, place: int, move: float, target: float, noise: float
    ) -> None:
        unit = 1 / larger(noise, abs(move) / FREAK)
        move, target = move * unit, target * unit
        for each in row, overall:
            self.table[each + NEW_G, place] += move * target
            self.table[each + NEW_M, place] += move * move

    def count(self, row: int, share: float, novelty: float) -> None:
        """This share of one series' update fell in the context."""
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
        for place in range(places):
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

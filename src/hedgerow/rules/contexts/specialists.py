"""The record of each specialist: one way to move the forecast, within one context."""

import math

from hedgerow.compiler.numerics import clamped, faded, larger
from hedgerow.compiler.parts import Part, PerContext
from hedgerow.rules.learning.constants import FREAK

#: A record's rows: Σ move × target, Σ move², the first's variance, and its part since last issued.
GAIN, MASS, VARIANCE, NEWS = range(4)
#: Where a context's rows start: the records of its leans, of its shift, and what was last learnt.
LEANS, SHIFT, UPDATES, NOVELTY = 0, 4, 8, 9
ROWS = 10


class Specialists(Part):
    """Each fits the share of its move that would have been best, over the whole pool.

    It is heard only as far as that share is significant.
    """

    memory: float = 0.998
    #: The squared t that is put down to luck.
    luck: float = 5.0
    #: How far beyond that a specialist weighs as much as leaving the forecast alone.
    even: float = 4.0
    least_variance: float = 0.5

    table = PerContext(rows=ROWS)

    def advice(self, row: int, place: int, least: float, most: float) -> tuple[float, float]:
        """The best share between these limits, and its weight, where staying put has 1."""
        gain, mass = self.table[row + GAIN, place], self.table[row + MASS, place]
        if not mass > 0:
            return 0.0, 0.0
        share, variance = clamped(gain / mass, least, most), self.table[row + VARIANCE, place]
        t_squared = share * (2 * gain - share * mass) / (variance / mass + self.least_variance)
        excess = larger(t_squared - self.luck, 0.0) / self.even
        return share, excess * excess

    def observe(
        self, row: int, place: int, move: float, target: float, noise: float, weight: float
    ) -> None:
        unit = 1 / larger(noise, abs(move) / FREAK)
        move, target = move * unit, target * unit
        self.table[row + NEWS, place] += weight * move * target
        self.table[row + MASS, place] += weight * move * move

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
            self.absorb(row + LEANS, place, shared)
        self.absorb(row + SHIFT, 0, shared)
        table[row + UPDATES, 0] = table[row + NOVELTY, 0] = 0.0

    def absorb(self, row: int, place: int, shared: float) -> None:
        table, memory = self.table, self.memory
        news, variance = table[row + NEWS, place], table[row + VARIANCE, place]
        table[row + GAIN, place] = faded(table[row + GAIN, place] + news, memory)
        table[row + MASS, place] = faded(table[row + MASS, place], memory)
        table[row + VARIANCE, place] = faded(variance + shared * news * news, memory * memory)
        table[row + NEWS, place] = 0.0

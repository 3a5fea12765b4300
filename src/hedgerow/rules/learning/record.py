"""What each expert has done, in its own series and over their pool."""

import math

from hedgerow.compiler.numerics import larger
from hedgerow.compiler.parts import Part, PerExpert, derived, pooled
from hedgerow.losses.base import Loss
from hedgerow.rules.learning.constants import TRACE


class Row(Part):
    values = PerExpert()


class Sum(Part):
    """A discounted sum for each expert, which fades only in the updates that include it.

    The pool's is the sum of its series', so the order of their updates does not matter.
    """

    memory: float

    own = PerExpert()
    pool = pooled(Row())

    def add(self, i: int, present: float, value: float) -> None:
        more = present * (value + TRACE - (1 - self.memory) * self.own[i])
        self.own[i] += more
        self.pool.values[i] += more


class Significance(Part):
    """How sure an expert's lead is: t = Σ gain / √(caution + Σ variance).

    Discounting bounds t, so its exponential cannot overflow.
    """

    memory: float
    #: The first few updates cannot look significant.
    caution: float = 20.0

    @derived
    def gain(self, _: Loss) -> Sum:
        return Sum(self.memory)

    @derived
    def variance(self, _: Loss) -> Sum:
        return Sum(self.memory)

    def add(self, i: int, present: float, novelty: float, gain: float, stake: float) -> None:
        """What was at stake counts even if it was not lost, or a rare loss would look like none."""
        self.gain.add(i, present, novelty * gain)
        # A heavy update is one observation all the same.
        self.variance.add(
            i, present, novelty * larger(novelty, 1.0) * (gain * gain + stake * stake) / 2
        )

    def in_series(self, i: int) -> float:
        return self.gain.own[i] / math.sqrt(self.caution + self.variance.own[i])

    def in_pool(self, i: int, share: float) -> float:
        variance = share * self.variance.pool.values[i]
        return share * self.gain.pool.values[i] / math.sqrt(self.caution + variance)

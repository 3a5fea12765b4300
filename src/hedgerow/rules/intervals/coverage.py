"""Widens or narrows the ends of intervals until they miss as often as they should."""

import math

import numpy as np

from hedgerow.compiler.numerics import clamped, larger, smaller
from hedgerow.compiler.parts import Part, Scalar, Vector, derived, pooled
from hedgerow.losses.base import Loss
from hedgerow.shapes import Floats


class Tally(Part):
    """What a pool has learnt about each level."""

    levels: int

    widening = Vector(size=lambda tally, _: tally.levels)
    #: Since the latest forecast: the misses beyond those allowed, and the cells that were judged.
    excess = Vector(size=lambda tally, _: tally.levels)
    judged = Vector(size=lambda tally, _: tally.levels)
    #: In independent observations: since the latest forecast, and before it.
    news = Scalar()
    evidence = Scalar()


class Coverage(Part):
    """Quantile tracking over a pool. Only hits and misses count, so no outcome is too wild for it.

    Call `observe` for each end and then `update`, and `settle` before reading `widening`.
    """

    levels: tuple[float, ...]
    #: After n observations the step is eagerness / (patience + n), and at least `least_step`.
    eagerness: float = 0.55
    patience: float = 30.0
    least_step: float = 0.0065
    longest_step: float = 0.55
    #: A rare miss says more, so a step is divided by this power of a miss's variance.
    rarity: float = 0.6
    #: An end that no widening can move, as at a bound, must not wind it up for ever.
    furthest: float = 3.0
    #: Whether the two ends of a central interval move as one.
    symmetric: bool = False

    @derived
    def pool(self, _: Loss) -> Tally:
        return pooled(Tally(len(self.levels)))

    @derived
    def outwards(self, _: Loss) -> Floats:
        return np.sign(np.array(self.levels) - 0.5)

    @derived
    def allowed(self, _: Loss) -> Floats:
        """The share of outcomes that should fall beyond each end."""
        return 0.5 - np.abs(np.array(self.levels) - 0.5)

    @derived
    def per_miss(self, _: Loss) -> Floats:
        return (np.array(self.levels) * (1 - np.array(self.levels))) ** -self.rarity

    @derived
    def shared_with(self, _: Loss) -> Floats:
        """The level whose widening each one uses."""
        levels = np.array(self.levels)
        mirrors = np.isclose(levels[:, None], 1 - levels) & self.symmetric
        return np.argmax(mirrors | np.eye(len(levels), dtype=bool), axis=1).astype(np.float64)

    def widening(self, k: int) -> float:
        """How far level k has moved outwards, as a logarithm."""
        return self.pool.widening[int(self.shared_with[k])]

    def observe(self, k: int, end: float, outcome: float) -> float:
        """Returns 1 for a miss, less the share allowed. An outcome on the end says nothing."""
        beyond = self.outwards[k] * (outcome - end)
        excess = (beyond > 0) - self.allowed[k] if beyond else 0.0
        self.pool.excess[int(self.shared_with[k])] += excess
        self.pool.judged[int(self.shared_with[k])] += 1
        return excess

    def update(self, items: float, novelty: float) -> None:
        """The items of a round share some of their luck, so n of them count as √n."""
        self.pool.news += novelty * math.sqrt(items)

    def settle(self) -> None:
        """One step for all that was learnt since the last forecast, whatever its order."""
        pool = self.pool
        if pool.news == 0:
            return
        news = math.sqrt(pool.news)  # The series of a pool share their luck too.
        pool.evidence += news
        step = larger(self.eagerness / (self.patience + pool.evidence), self.least_step)
        step = smaller(step * news, self.longest_step)
        for k in range(len(pool.widening)):
            move = step * self.per_miss[k] * pool.excess[k] / larger(pool.judged[k], 1.0)
            pool.widening[k] = clamped(pool.widening[k] + move, -self.furthest, self.furthest)
            pool.excess[k] = pool.judged[k] = 0.0
        pool.news = 0.0

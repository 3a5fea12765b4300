"""A small ridge regression, learnt over a pool's series."""

import numpy as np

from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import larger
from hedgerow.compiler.parts import Part, Scalar, derived, over, pooled
from hedgerow.compiler.views import local, whole_lines
from hedgerow.losses.base import Loss
from hedgerow.rules.learning.constants import FREAK, LONG, PEERS, TRACE
from hedgerow.rules.learning.record import Row
from hedgerow.shapes import Floats

#: A number for each term. Compiled code knows the length of a tuple, and unrolls loops over it.
Terms = tuple[float, ...]


class FitStatus(Part):
    series = Scalar()
    solved = Scalar()


class Regression(Part):
    """Minimises Σ (target − θ · terms)² / noise² + Σ penalty × (θ − centre)².

    Call `observe` for each cell of an update and then `update`, and `solve` before reading θ.
    A series' part of the pool's sums fades with its own updates, so their order does not matter.
    """

    penalties: Terms
    centre: float | Terms = 0.0
    #: An update adds at most this share to what its series knows of any term. One freak then
    #: moves θ little, while a lasting change gains ground geometrically.
    growth: float = 0.1

    pool = pooled(FitStatus())
    taught = Scalar()

    @derived
    def penalty(self, _: Loss) -> Floats:
        return np.array(self.penalties)

    @derived
    def pull(self, _: Loss) -> Floats:
        return np.array(self.penalties) * self.centre

    @derived
    def theta(self, _: Loss) -> Row:
        return pooled(over(len(self.penalties), Row()))

    @derived
    def own_sums(self, _: Loss) -> Row:
        return _equations(len(self.penalties))

    @derived
    def new_sums(self, _: Loss) -> Row:
        return _equations(len(self.penalties))

    @derived
    def pool_sums(self, _: Loss) -> Row:
        return pooled(_equations(len(self.penalties)))

    def fit(self, terms: Terms) -> float:
        total = 0.0
        for k in range(len(terms)):
            total += self.theta.values[k] * terms[k]
        return total

    def observe(self, terms: Terms, target: float, noise: float, weight: float) -> None:
        if not noise > 0:  # Nothing has been missed yet, so the terms may be rounding error.
            return
        size, sums, scaled = len(terms), self.new_sums.values, local()
        for j in range(size):
            scaled[j], noise = terms[j], larger(noise, abs(terms[j]) / FREAK)
        scaled[size], unit = target, 1 / noise
        for j in range(size + 1):
            scaled[j] *= unit
        for j in range(size):
            for k in range(size + 1):
                sums[j * (size + 1) + k] += weight * scaled[j] * scaled[k]

    def update(self, weight: float) -> None:
        new, own, pool = self.new_sums.values, self.own_sums.values, self.pool_sums.values
        size = len(self.theta.values)
        for j in range(size):
            most = self.growth * (self.penalty[j] + own[j * (size + 2)])
            if weight * new[j * (size + 2)] > most:
                weight = most / new[j * (size + 2)]
        for k in lanes(len(new)):
            more = weight * new[k] + TRACE - (1 - LONG) * own[k]
            own[k], pool[k], new[k] = own[k] + more, pool[k] + more, 0.0
        self.pool.series += 1 - self.taught
        self.taught, self.pool.solved = 1.0, 0.0

    def solve(self) -> None:
        """Gaussian elimination on the upper triangle. Loops of fixed length can be unrolled."""
        if self.pool.solved:
            return
        theta, sums, work = self.theta.values, self.pool_sums.values, local()
        size, width, share = len(theta), len(theta) + 1, PEERS / larger(self.pool.series, PEERS)
        for k in range(size * width):
            work[k] = share * sums[k]
        for j in range(size):
            work[j * width + j] += self.penalty[j]
            work[j * width + size] += self.pull[j]
        for j in range(size):
            work[j * width + j] = inverse = 1 / work[j * width + j]
            for below in range(size):
                factor = work[j * width + below] * inverse
                for k in range(width):
                    if j < below <= k:
                        work[below * width + k] -= factor * work[j * width + k]
        for step in range(size):
            j = size - 1 - step
            theta[j] = work[j * width + size] * work[j * width + j]
            for above in range(size):
                if above < j:
                    work[above * width + size] -= work[above * width + j] * theta[j]
        self.pool.solved = 1.0


def _equations(terms: int) -> Row:
    """For each term, its products with every term and then with the target."""
    return over(whole_lines(terms * (terms + 1)), Row())

"""What guarantees a series its coverage, whatever happens. docs/guarantees.md has the proof."""

import math

import numpy as np

from hedgerow.compiler.numerics import clamped, exp, larger, log, smaller
from hedgerow.compiler.parts import Part, Scalar, Vector, derived
from hedgerow.losses.base import Loss
from hedgerow.shapes import Floats


class Debts(Part):
    """An end's debt is its misses beyond those allowed. Too large a debt pushes the end out.

    At the limit it lies twice as far out as the largest error, so misses soon stop.
    """

    levels: tuple[float, ...]
    #: In standard deviations: the debt that is put down to luck, and the limit.
    tolerance: float = 2.0
    limit: float = 4.0

    debt = Vector(size=lambda debts, _: len(debts.levels))
    #: The sum over updates of the squared number of items, times the updates that overlap.
    squares = Scalar()
    #: It grows at most fourfold at a time, so that a few wild outcomes do not set it.
    largest_error = Scalar()

    @derived
    def variance(self, _: Loss) -> Floats:
        return np.array(self.levels) * (1 - np.array(self.levels))

    def pushed(self, k: int, distance: float, size: float) -> float:
        """How far from the centre end k must lie, if it would have lain at `distance`."""
        debt, variance = self.debt[k], self.variance[k] * self.squares
        if debt <= 0 or debt * debt <= self.tolerance**2 * variance or size == 0:
            return distance
        share = (debt / math.sqrt(variance) - self.tolerance) / (self.limit - self.tolerance)
        near = larger(distance, size / 10)
        far = larger(2 * self.largest_error, near)
        return near * exp(smaller(share, 1.0) * (log(far) - log(near)))

    def observe(self, error: float, size: float) -> None:
        most = 4 * larger(self.largest_error, size)
        self.largest_error = clamped(error, self.largest_error, most)

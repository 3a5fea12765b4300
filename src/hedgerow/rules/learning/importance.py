"""Row weights as shares, for statistics that must not depend on their units."""

from hedgerow.compiler.numerics import smaller
from hedgerow.compiler.parts import Part, Scalar, pooled
from hedgerow.losses.base import THE_LOSS


class WeightTotals(Part):
    total = Scalar()
    squares = Scalar()
    #: As of the latest forecast, so that the order of the series' updates does not matter.
    usual = Scalar()


class Importance(Part):
    """An update counts as its mean row weight w over the pool's usual one, Σ w² / Σ w.

    So heavy updates count about once, and many light ones do not pass for much evidence.
    """

    most: float = 10.0

    pool = pooled(WeightTotals())
    latest = Scalar()

    loss = THE_LOSS

    def issue(self) -> None:
        if self.pool.total:
            self.pool.usual = self.pool.squares / self.pool.total

    def learn(self, weight: float) -> float:
        """Takes an update's mean row weight, and returns what the update counts for."""
        if not len(self.loss.row_weights):
            return 1.0
        self.latest = weight
        self.pool.total += weight
        self.pool.squares += weight * weight
        return smaller(weight / self.pool.usual, self.most) if self.pool.usual else 1.0

    def of_cell(self, cell: int) -> float:
        """A cell's weight within the latest update, where the mean is 1."""
        return self.loss.row_weight(cell) / self.latest if self.latest else 1.0

"""Row weights as shares, for statistics that must not depend on their units."""

from hedgerow.compiler.numerics import smaller
from hedgerow.compiler.parts import Part, Scalar, pooled
from hedgerow.losses.base import THE_LOSS


class UsualWeight(Part):
    #: As of the latest forecast, so that the order of the series' updates does not matter.
    mean = Scalar()
    total = Scalar()
    count = Scalar()


class Importance(Part):
    """An update counts as its mean row weight over the pool's usual one."""

    #: Otherwise a few heavy updates would silence the rest, which still say who is good.
    most: float = 10.0
    #: The usual weight is that of about this many updates.
    remembered: float = 100.0

    pool = pooled(UsualWeight())
    latest = Scalar()

    loss = THE_LOSS

    def issue(self) -> None:
        pool = self.pool
        if pool.count:
            pool.mean, pool.count = pool.total / pool.count, smaller(pool.count, self.remembered)
            pool.total = pool.mean * pool.count

    def learn(self, weight: float) -> float:
        """Takes an update's mean row weight, and returns what the update counts for."""
        if not len(self.loss.row_weights):
            return 1.0
        usual = self.pool.mean or weight
        self.latest, share = weight, smaller(weight / usual, self.most)
        self.pool.total += share * usual
        self.pool.count += 1
        return share

    def of_cell(self, cell: int) -> float:
        """A cell's weight within the latest update, where the mean is 1."""
        return self.loss.row_weight(cell) / self.latest if self.latest else 1.0

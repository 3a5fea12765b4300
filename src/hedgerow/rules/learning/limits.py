"""The range that a corrected forecast must keep to, learnt from the outcomes."""

from hedgerow.compiler.numerics import clamped, faded, larger, smaller
from hedgerow.compiler.parts import Part, Scalar, derived
from hedgerow.losses.base import Loss, differs
from hedgerow.rules.learning.constants import FREAK, LONG, MEDIUM
from hedgerow.shapes import LARGEST, Floats


class Bounds(Part):
    """Those of the loss, if it has any."""

    @derived
    def floor(self, loss: Loss) -> float:
        return loss.bounds[0] if loss.bounds else -LARGEST

    @derived
    def ceiling(self, loss: Loss) -> float:
        return loss.bounds[1] if loss.bounds else LARGEST


class Limits(Bounds):
    """Nothing says that demand is never negative, or that a share ends at 1, but the data shows it.

    So unless something was negative, a correction goes down only to half the forecast, or to a
    lower outcome. It stays under the highest forecast or outcome, plus the `headroom` that
    outcomes earn by setting new records.
    """

    lowest = Scalar(LARGEST)
    highest = Scalar(-LARGEST)
    headroom = Scalar()
    worst_miss = Scalar()

    def allowed(self, shift: float, forecast: float, low: float, high: float) -> float:
        """The part of `shift` that keeps to the range. It goes at most halfway to a bound."""
        down, up = (self.floor - forecast) / 2, (self.ceiling - forecast) / 2
        if smaller(low, self.lowest) >= 0:
            down = larger(down, clamped(self.lowest, forecast / FREAK, forecast / 2) - forecast)
        up = smaller(up, larger(high, self.highest) + self.headroom - forecast)
        return clamped(shift, smaller(down, 0.0), larger(up, 0.0))

    def within(self, forecast: float, low: float) -> float:
        """The nearest value within the bounds, and not negative unless something was."""
        floor = larger(self.floor, 0.0) if smaller(low, self.lowest) >= 0 else self.floor
        return clamped(forecast, floor, self.ceiling)

    def learn(self, ours: Floats, outcomes: Floats) -> None:
        """An outcome missed by over twice any before may be mistyped, and sets no limit."""
        low, high, worst = self.lowest, self.highest, faded(self.worst_miss, LONG)
        for cell in range(len(ours)):
            miss = abs(outcomes[cell] - ours[cell])
            if miss <= 2 * self.worst_miss:
                low, high = smaller(low, outcomes[cell]), larger(high, outcomes[cell])
            worst = miss if miss > worst else worst
        # The second value ever seen sets a record too, and may be the 1 that follows a 0.
        varied = self.highest > self.lowest and differs(self.lowest, self.highest)
        self.headroom = faded(self.headroom, MEDIUM) + (high - self.highest if varied else 0.0)
        self.lowest, self.highest, self.worst_miss = low, high, worst

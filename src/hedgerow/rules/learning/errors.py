"""A forecast's errors, in terms that mean the same under every loss."""

import math

from hedgerow.compiler.numerics import clamped, is_present, larger, smaller
from hedgerow.compiler.parts import Part, PerCell, Scalar, derived
from hedgerow.losses.base import THE_LOSS, Loss, differs
from hedgerow.rules.learning.constants import FREAK
from hedgerow.rules.learning.importance import Importance
from hedgerow.rules.learning.scale import Scale
from hedgerow.shapes import Floats

#: Even a probability of 0 or 1 is taken to have this variance.
LEAST_VARIANCE = 1 / FREAK**2


class Errors(Part):
    """Call `issue` with each round and `learn` with each update, before anything else."""

    miss: Scale = Scale()
    #: Forecasts made before each other's outcomes share their luck. Up to this many count as one.
    longest_overlap: float = 10.0

    #: Whether outcomes of exactly 0 count towards the typical miss. Between sparse sales they make
    #: it tiny, so that each sale seems a freak, and the days without one seem to prove a bias.
    counts_zeros: bool = True

    importance = Importance()
    updates = Scalar()
    updates_at_issue = PerCell()

    loss = THE_LOSS

    @derived
    def of_probabilities(self, loss: Loss) -> bool:
        return loss.of_probabilities

    @derived
    def cells_as_one(self, loss: Loss) -> int:
        return loss.columns if loss.of_probabilities else 1

    @derived
    def has_slope(self, loss: Loss) -> bool:
        return loss.convex

    def issue(self, cells: int) -> None:
        self.importance.issue()
        for cell in range(cells):
            self.updates_at_issue[cell] = self.updates

    def learn(self, ours: Floats, outcomes: Floats) -> tuple[float, float]:
        """Returns how many cells count, and the share of an independent update that they are."""
        cells = missed = measured = issued_at = weight = 0.0
        for cell in range(len(ours)):
            if is_present(ours[cell]) and is_present(outcomes[cell]):
                if outcomes[cell] or self.counts_zeros:
                    missed += abs(self.error(ours[cell], outcomes[cell]))
                    measured += 1
                cells, issued_at = cells + 1, self.updates_at_issue[cell]
                weight += self.loss.row_weight(cell)
        self.updates += 1
        self.miss.add(missed / larger(measured, 1.0))
        overlap = smaller(self.updates - issued_at, self.longest_overlap)
        return cells, self.importance.learn(weight / cells) / overlap

    def weight(self, cells: float, novelty: float) -> float:
        """Each cell's share of an update. The classes of an item are one observation."""
        return novelty / cells * self.cells_as_one

    def error(self, forecast: float, outcome: float) -> float:
        return outcome - forecast if differs(forecast, outcome) else 0.0

    def noise(self, forecast: float) -> float:
        """How far from this forecast its outcome is expected to fall."""
        if self.of_probabilities:
            return math.sqrt(abs(forecast * (1 - forecast)) + LEAST_VARIANCE)
        return self.miss.unit

    def slope(self, level: float, forecast: float, outcome: float) -> float:
        """The loss's own or, if it has none, its mean over the typical miss."""
        loss, step = self.loss, self.miss.unit / 2
        if self.has_slope:
            at = forecast if differs(forecast, outcome) else outcome
            return loss.slope_at(level, at, outcome)
        rise = loss.regret_at(level, forecast + step, forecast - step, outcome)
        return rise / (2 * step) if step > 0 and is_present(rise) else 0.0

    def slopes_around(self, level: float, forecast: float) -> tuple[float, float]:
        """The slopes if the outcome were to fall below this forecast, and above it."""
        low, high = forecast - self.miss.unit, forecast + self.miss.unit
        low, high = (0.0, 1.0) if self.of_probabilities else (low, high)
        below, above = self.slope(level, forecast, low), self.slope(level, forecast, high)
        return (below, above) if is_present(below - above) else (0.0, 0.0)

    def slope_deviation(self, level: float, forecast: float) -> float:
        """The slope's standard deviation, if the forecast is right."""
        below, above = self.slopes_around(level, forecast)
        if self.of_probabilities:
            return abs(below - above) * math.sqrt(abs(forecast * (1 - forecast)))
        return math.sqrt(abs(below * above))

    def residual(self, level: float, forecast: float, outcome: float) -> float:
        """Newton's step for this forecast, which under square loss is its error."""
        if self.of_probabilities:
            return self.error(forecast, outcome)
        below, above = self.slopes_around(level, forecast)
        step = -2 * self.slope(level, forecast, outcome) / (below - above) if below > above else 0.0
        return clamped(step, -FREAK, FREAK) * self.miss.unit

"""The loss of cumulative probabilities."""

import numpy as np

from hedgerow.compiler.parts import derived
from hedgerow.losses.base import Loss
from hedgerow.losses.distributions import Quantiles
from hedgerow.losses.point import Square
from hedgerow.shapes import LARGEST, Floats


class Thresholds(Loss):
    """Brier loss of the probability that the outcome is at most each of `thresholds`."""

    thresholds: tuple[float, ...]

    name = "brier"
    bounds = (0.0, 1.0)
    of_probabilities = True
    value = Square.value
    slope = Square.slope
    regret_at = Square.regret_at
    #: Sorting makes the probabilities ascend, and can only bring them closer to the truth.
    tidy = Quantiles.tidy

    @property
    def columns(self) -> int:
        return len(self.thresholds)

    @property
    def span(self) -> float:
        return float(self.columns)

    @derived
    def grid(self, _: Loss) -> Floats:
        return np.array(self.thresholds)

    def targets(self, outcomes: Floats) -> Floats:
        outcomes = outcomes[:, None]
        return np.where(np.abs(outcomes) < LARGEST, outcomes <= np.array(self.thresholds), np.nan)

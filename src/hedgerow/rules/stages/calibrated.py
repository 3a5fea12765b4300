"""Makes combined quantiles cover as often as their levels say."""

import math
from typing import ClassVar

import numpy as np

from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import exp, extremes, is_present
from hedgerow.compiler.parts import PerCell, Scalar, derived
from hedgerow.errors import InputError
from hedgerow.losses.base import Loss, differs
from hedgerow.losses.distributions import Quantiles
from hedgerow.rules.intervals.coverage import Coverage
from hedgerow.rules.learning.limits import Limits
from hedgerow.rules.stages.stage import Stage
from hedgerow.shapes import Floats


def levels_of(loss: Loss) -> tuple[float, ...]:
    """The levels of a loss whose quantiles lie on both sides of the median, or none."""
    levels = loss.levels if isinstance(loss, Quantiles) else (0.5,)
    return levels if levels[0] < 0.5 < levels[-1] else ()


class Calibrated(Stage):
    """Moves each quantile away from the median, or towards it.

    Averaged quantiles forget that the experts disagree, which a mixture of their distributions
    would show as heavier tails. So that is put back first. Then each central interval is widened
    or narrowed, by how often it has missed over the pool.
    """

    #: A tail gains this much of the experts' disagreement, times its squared logit.
    tails: float = 0.15
    #: Widening goes by this share of an interval's own width, and this of the disagreement. It
    #: costs least where the experts are unsure.
    by_width: float = 0.85
    by_disagreement: float = 0.5

    limits = Limits()
    own_pools = True
    own_adjustments: ClassVar[dict[str, str]] = {"correction": "shift"}

    uncalibrated = PerCell()
    shift = PerCell()
    #: NaN for a quantile that was left alone, and so says nothing about the widening.
    updates_at_issue = PerCell()
    updates = Scalar()

    @derived
    def coverage(self, loss: Loss) -> Coverage:
        """Larger steps would widen after each peak of an epidemic, just when it costs most."""
        return Coverage(
            levels_of(loss),
            eagerness=0.0,
            least_step=0.03,
            rarity=0.3,
            furthest=1.5,
            symmetric=True,
        )

    @derived
    def logits(self, loss: Loss) -> Floats:
        return np.log(np.array(levels_of(loss)) / (1 - np.array(levels_of(loss))))

    def predict(
        self, forecasts: Floats, present: Floats, combined: Floats, weights: Floats
    ) -> None:
        self.coverage.settle()
        self.inner.predict(forecasts, present, self.uncalibrated, weights)
        for cell in range(len(combined)):
            combined[cell], self.updates_at_issue[cell] = self.uncalibrated[cell], math.nan
        self.loss.tidy(combined)
        for first in range(0, len(combined), len(self.logits)):
            self.calibrate(first, forecasts, combined, weights)
        for cell in range(len(combined)):
            moved = combined[cell] - self.uncalibrated[cell]
            self.shift[cell] = 0.0 if math.isnan(moved) else moved

    def calibrate(self, first: int, forecasts: Floats, combined: Floats, weights: Floats) -> None:
        """One item, whose median lies between the nearest levels that anyone gave."""
        below = above = -1
        for k in range(len(self.logits)):
            if is_present(combined[first + k]):
                below = first + k if self.logits[k] <= 0 else below
                above = first + k if self.logits[k] >= 0 and above < 0 else above
        if below < 0 or above < 0:
            return
        median = (combined[below] + combined[above]) / 2
        doubt = 0.0
        for cell in below, above:
            doubt += self.disagreement(forecasts[cell], weights[cell]) / 2
        for k in range(len(self.logits)):
            cell, (low, high) = first + k, extremes(forecasts[first + k])
            if low < high and differs(low, high):
                move = median + self.distance(k, combined[cell] - median, doubt) - combined[cell]
                move = move if self.coverage.pool.evidence else 0.0  # At first it is the mean.
                combined[cell] += self.limits.allowed(move, combined[cell], low, high)
                self.updates_at_issue[cell] = self.updates

    def disagreement(self, forecasts: Floats, weights: Floats) -> float:
        """The experts' mean distance from their mean, both by the rule's weights."""
        mean = distance = 0.0
        for i in lanes(len(weights)):
            mean += weights[i] * forecasts[i] if weights[i] else 0.0
        for i in lanes(len(weights)):
            distance += weights[i] * abs(forecasts[i] - mean) if weights[i] else 0.0
        return distance

    def distance(self, k: int, before: float, doubt: float) -> float:
        """Level k's distance from the median."""
        logit, factor = self.logits[k], exp(2 * self.coverage.widening(k))
        squared = before**2 + (self.tails * logit**2 * doubt) ** 2
        room = self.by_width**2 * squared + (self.by_disagreement * logit * doubt) ** 2
        # Narrowing is twice as quick, since it seldom costs any accuracy.
        squared = squared + (factor - 1) * room if factor > 1 else squared * factor * factor
        return self.coverage.outwards[k] * math.sqrt(squared)

    def learn(self, forecasts: Floats, present: Floats, combined: Floats, outcomes: Floats) -> None:
        self.inner.learn(forecasts, present, self.uncalibrated, outcomes)
        self.limits.learn(self.uncalibrated, outcomes)
        self.updates += 1
        items, latest, lag = 0.0, -1, 1.0
        for cell in range(len(combined)):
            if is_present(outcomes[cell] + self.updates_at_issue[cell]):
                item, k = divmod(cell, len(self.logits))
                self.coverage.observe(k, combined[cell], outcomes[cell])
                items, latest = items + (item != latest), item
                lag = self.updates - self.updates_at_issue[cell]
        self.coverage.update(items, 1 / lag)

    def dilute(self, cell: int, share: float) -> None:
        self.shift[cell] *= share
        self.inner.dilute(cell, share)

    def check(self, loss: Loss) -> None:
        super().check(loss)
        if not levels_of(loss):
            raise InputError(
                "calibrated needs quantiles on both sides of the median. For a band around point "
                "forecasts, use intervals= (--intervals)."
            )

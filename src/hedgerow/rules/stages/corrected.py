"""A learnt shift, for errors that the experts share and that no weights can remove."""

from typing import ClassVar

from hedgerow.compiler.numerics import clamped, extremes, faded, is_present, larger, log
from hedgerow.compiler.parts import PerCell, Scalar, derived
from hedgerow.losses.base import Loss, differs
from hedgerow.rules.learning.constants import FREAK, SHORT
from hedgerow.rules.learning.errors import LEAST_VARIANCE, Errors
from hedgerow.rules.learning.limits import Limits
from hedgerow.rules.learning.regression import Regression, Terms
from hedgerow.rules.learning.scale import Scale
from hedgerow.rules.stages.stage import Stage
from hedgerow.shapes import Floats

#: Probabilities need stretching less often than quantiles do, so their term is smaller.
SHARPENING = 1 / 16


class Corrected(Stage):
    """Adds Σ θ × term to a rule's forecast, with θ from a regression over the pool.

    Experts who all agree are never corrected.
    """

    #: A penalty for each term, in the order below. A larger one asks for more evidence.
    regression: Regression = Regression(penalties=(10.0, 60.0, 200.0, 1200.0, 2.0))
    #: The share of that fit which has held up on the outcomes that came after it.
    heed: Regression = Regression(penalties=(2.0,), centre=1.0, growth=1.0)
    errors: Errors = Errors(counts_zeros=False)
    #: The shift is at most this many times the recent miss of the forecast that it corrects.
    leash: float = 2.0
    miss: Scale = Scale()
    #: For the series' mean error and mean outcome, so that a shift that has passed is forgotten.
    memory: float = 0.98
    limits = Limits()

    own_pools = True
    own_adjustments: ClassVar[dict[str, str]] = {"correction": "shift"}

    uncorrected = PerCell()
    shift = PerCell()
    fitted = PerCell()
    #: The series' mean error in the long run, and lately.
    bias = PerCell()
    drift = PerCell()
    #: The way from the forecast to the latest outcome, and to the usual one.
    to_latest = PerCell()
    to_usual = PerCell()
    #: A quantile's distance from the mean of its item's, or a probability's log odds.
    stretch = PerCell()

    updates = Scalar()
    mean_error = Scalar()
    recent_error = Scalar()
    mean_outcome = Scalar()
    latest_outcome = Scalar()

    @derived
    def columns(self, loss: Loss) -> int:
        return loss.columns

    def predict(
        self, forecasts: Floats, present: Floats, combined: Floats, weights: Floats
    ) -> None:
        self.regression.solve()
        self.heed.solve()
        self.errors.issue(len(combined))
        self.inner.predict(forecasts, present, self.uncorrected, weights)
        heed = clamped(self.heed.theta.values[0], 0.0, 1.0)
        for first in range(0, len(combined), self.columns):
            centre = self.centre(first)
            for cell in range(first, first + self.columns):
                forecast, (low, high) = self.uncorrected[cell], extremes(forecasts[cell])
                self.note_terms(cell, centre, low < high and differs(low, high))
                self.fitted[cell] = self.leashed(self.regression.fit(self.terms(cell)))
                shift = heed * self.fitted[cell]
                shift = self.limits.allowed(shift, forecast, low, high) if shift else 0.0
                combined[cell], self.shift[cell] = forecast + shift, shift

    def leashed(self, shift: float) -> float:
        return clamped(shift, -self.leash * self.miss.typical, self.leash * self.miss.typical)

    def centre(self, first: int) -> float:
        """The mean of an item's cells."""
        total = count = 0.0
        for cell in range(first, first + self.columns):
            here = is_present(self.uncorrected[cell])
            total, count = total + (self.uncorrected[cell] if here else 0.0), count + here
        return total / larger(count, 1.0)

    def note_terms(self, cell: int, centre: float, wanted: bool) -> None:
        if not wanted:
            self.bias[cell] = self.drift[cell] = self.stretch[cell] = 0.0
            self.to_latest[cell] = self.to_usual[cell] = 0.0
            return
        p, room, stretch = self.uncorrected[cell], 1.0, self.uncorrected[cell] - centre
        if self.errors.of_probabilities:
            p = clamped(p, 0.0, 1.0)
            room = 4 * p * (1 - p)
            stretch = SHARPENING * log((p + LEAST_VARIANCE) / (1 - p + LEAST_VARIANCE))
        far = FREAK * self.miss.typical
        self.bias[cell] = room * self.mean_error * self.updates / (self.updates + 2)
        self.drift[cell] = room * self.recent_error
        self.to_latest[cell] = room * clamped(self.latest_outcome - centre, -far, far)
        self.to_usual[cell] = room * clamped(self.mean_outcome - centre, -far, far)
        self.stretch[cell] = room * stretch

    def terms(self, cell: int) -> Terms:
        towards = self.to_latest[cell], self.to_usual[cell]
        return self.bias[cell], self.drift[cell], towards[0], towards[1], self.stretch[cell]

    def learn(self, forecasts: Floats, present: Floats, combined: Floats, outcomes: Floats) -> None:
        self.inner.learn(forecasts, present, self.uncorrected, outcomes)
        errors = self.errors
        cells, novelty = errors.learn(combined, outcomes)
        error = missed = total = 0.0
        for cell in range(len(combined)):
            ours, outcome = combined[cell], outcomes[cell]
            if is_present(ours) and is_present(outcome):
                residual = errors.residual(self.loss.level(cell), ours, outcome)
                target = ours - self.uncorrected[cell] + residual
                noise, weight = errors.noise(ours), errors.importance.of_cell(cell)
                self.regression.observe(self.terms(cell), target, noise, weight)
                self.heed.observe((self.fitted[cell],), target, noise, weight)
                own = errors.error(self.uncorrected[cell], outcome)
                error, missed, total = error + own, missed + abs(own), total + outcome
        self.regression.update(errors.weight(cells, novelty))
        self.heed.update(errors.weight(cells, novelty))
        self.limits.learn(self.uncorrected, outcomes)
        self.remember(error / cells, missed / cells, total / cells)

    def remember(self, error: float, miss: float, outcome: float) -> None:
        self.miss.add(miss)
        self.updates = self.memory * self.updates + 1
        step = 1 / self.updates
        self.mean_error = self.leashed(faded(self.mean_error, 1 - step) + step * error)
        self.recent_error = self.leashed(faded(self.recent_error, SHORT) + (1 - SHORT) * error)
        self.mean_outcome = faded(self.mean_outcome, 1 - step) + step * outcome
        self.latest_outcome = outcome

    def dilute(self, cell: int, share: float) -> None:
        self.shift[cell] *= share
        self.inner.dilute(cell, share)

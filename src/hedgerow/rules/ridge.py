"""Online least squares, shrunk toward equal weights."""

import math

from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import dot, hypot, is_present, larger, total
from hedgerow.compiler.parts import PerExpert, PerPair, Scalar, Scratch, derived
from hedgerow.errors import InputError
from hedgerow.losses.base import Loss, differs
from hedgerow.losses.distributions import Quantiles
from hedgerow.losses.point import Linear, Pinball
from hedgerow.rules.base import Rule, weighted_mean
from hedgerow.rules.settings import number, settle
from hedgerow.shapes import LARGEST, Floats


class Ridge(Rule):
    """Use it when experts are biased, so that the best weights are negative or do not sum to 1.

    p = mean(x) + θ·x, where θ minimises the past squared errors plus `penalty` |θ|². An absent
    expert is taken to have said the mean. By default the penalty is the experts' mean squared
    error in the first update, which keeps it free of units. Each update multiplies the weight
    of earlier ones by `discount`; below 1, an update costs M³ rather than M².
    """

    penalty: float | None = None
    discount: float = 1.0

    guarantee = "Square-loss regret against any linear mix grows like M log T; no certificate."
    quadratic = True
    averages = False

    theta = PerExpert()
    #: The triangular system `factor` θ = `moment` is indexed by `place`, the order of entry.
    place = PerExpert(-1.0)
    factor = PerPair()
    moment = PerExpert()
    size = Scalar()
    root_penalty = Scalar()

    row = Scratch()
    right = Scratch()

    def __post_init__(self) -> None:
        if self.penalty is not None:
            settle(self, "penalty", number("penalty", self.penalty, 0))
        settle(self, "discount", number("discount", self.discount, 0, 1, ends="(]"))

    @derived
    def given_root_penalty(self, _: Loss) -> float:
        return math.sqrt(self.penalty or 0.0)

    @derived
    def low(self, loss: Loss) -> float:
        return loss.bounds[0] if loss.bounds else -LARGEST / 2

    @derived
    def high(self, loss: Loss) -> float:
        return loss.bounds[1] if loss.bounds else LARGEST / 2

    def predict(
        self, forecasts: Floats, present: Floats, combined: Floats, weights: Floats
    ) -> None:
        for cell in range(len(combined)):
            x, w = forecasts[cell], weights[cell]
            mean, _ = weighted_mean(x, present, w)
            unclaimed = total(self.theta)
            for i in range(len(w)):
                unclaimed -= self.theta[i] if w[i] > 0 else 0.0
            p = mean * (1 + unclaimed)
            for i in range(len(w)):
                if w[i] > 0:
                    w[i] = w[i] * (1 + unclaimed) + self.theta[i]
                    p += self.theta[i] * x[i]
            combined[cell] = self.low if p < self.low else self.high if p > self.high else p

    def learn(self, forecasts: Floats, present: Floats, combined: Floats, outcomes: Floats) -> None:
        if self.root_penalty == 0:
            self.root_penalty = self.given_root_penalty or self.root_error(forecasts, outcomes)
        if self.root_penalty == 0:
            return
        self.open(present)
        if self.discount < 1:
            self.forget()
        for cell in range(len(combined)):
            if is_present(combined[cell]) and is_present(outcomes[cell]):
                mean, _ = weighted_mean(forecasts[cell], present, self.row[:0])
                scale = math.sqrt(self.loss.row_weight(cell))
                for k in range(int(self.size)):
                    self.row[k] = scale * mean
                for i in range(len(present)):
                    if is_present(forecasts[cell, i]):
                        self.row[int(self.place[i])] = scale * forecasts[cell, i]
                self.absorb(scale * (outcomes[cell] - mean))
        self.solve()

    def root_error(self, forecasts: Floats, outcomes: Floats) -> float:
        root, count = 0.0, 0.0
        for cell in range(len(outcomes)):
            scale = math.sqrt(self.loss.row_weight(cell))
            for x in forecasts[cell]:
                if is_present(x) and is_present(outcomes[cell]):
                    error = x - outcomes[cell] if differs(x, outcomes[cell]) else 0.0
                    root, count = hypot(root, scale * error), count + 1
        return root / math.sqrt(larger(count, 1.0))

    def open(self, present: Floats) -> None:
        """Give newcomers their places, and lay out the right-hand side by place."""
        for i in range(len(self.place)):
            if i < len(present) and present[i] > 0 and self.place[i] < 0:
                self.place[i] = k = int(self.size)
                self.factor[k, k] = self.root_penalty
                self.size += 1
            if self.place[i] >= 0:
                self.right[int(self.place[i])] = self.moment[i]

    def forget(self) -> None:
        """Discount everything, then restore the penalty, which does not age."""
        size, keep = int(self.size), math.sqrt(self.discount)
        for k in range(size):
            self.right[k] *= keep
            for j in lanes(size):
                self.factor[k, j] *= keep
        for k in range(size):
            for j in lanes(size):
                self.row[j] = 0.0
            self.row[k] = math.sqrt(1 - self.discount) * self.root_penalty
            self.absorb(0.0)

    def absorb(self, target: float) -> None:
        """Add the equation `row`·θ = target, by Givens rotations, which square nothing."""
        size = int(self.size)
        for k in range(size):
            upper, row = self.factor[k, k:size], self.row[k:size]
            if row[0] == 0:
                continue
            length = hypot(upper[0], row[0])
            cos, sin = upper[0] / length, row[0] / length
            for j in lanes(len(row)):
                upper[j], row[j] = cos * upper[j] + sin * row[j], cos * row[j] - sin * upper[j]
            right = self.right[k]
            self.right[k], target = cos * right + sin * target, cos * target - sin * right

    def solve(self) -> None:
        size, theta = int(self.size), self.row
        for k in range(size - 1, -1, -1):
            known = dot(self.factor[k, k + 1 : size], theta[k + 1 : size])
            theta[k] = (self.right[k] - known) / self.factor[k, k]
        for i in range(len(self.place)):
            if self.place[i] >= 0:
                k = int(self.place[i])
                self.theta[i], self.moment[i] = theta[k], self.right[k]

    def check(self, loss: Loss) -> None:
        if loss.columns > 1 or isinstance(loss, Pinball | Quantiles | Linear):
            raise InputError("ridge fits point forecasts by least squares. Choose another rule.")

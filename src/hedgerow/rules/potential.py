"""Weights as the gradient of a potential of the regrets: w = ∇Φ(R)."""

import math
from collections.abc import Callable

from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import exp, larger, largest_among, log
from hedgerow.compiler.parts import PerExpert
from hedgerow.errors import InputError
from hedgerow.rules.base import WeightRule
from hedgerow.rules.conditions import Textbook
from hedgerow.rules.settings import number, settle
from hedgerow.shapes import Floats


class Cumulative(WeightRule):
    """A rule whose weights follow from R, the summed regrets."""

    R = PerExpert()

    def update(self, present: Floats, regrets: Floats) -> None:
        self.accumulate(regrets)

    def accumulate(self, regrets: Floats) -> None:
        for i in lanes(len(regrets)):
            self.R[i] += regrets[i]


class Potential(Cumulative):
    """Use it to try a potential of your own.

    w_i = derivative(R_i), for a function of one number that is never negative.
    """

    derivative: Callable[[float], float]
    gradient: bool = False

    guarantee = "None in general: it depends on the potential."

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.derivative):
            raise InputError(f"derivative is a function of one regret, not {self.derivative!r}.")

    def weigh(self, present: Floats, weights: Floats) -> None:
        for i in lanes(len(present)):
            weights[i] = self.derivative(self.R[i]) if present[i] > 0 else 0.0
            if not 0 <= weights[i] < math.inf:
                raise InputError(
                    "The potential's derivative must be finite and not negative. If it has "
                    "overflowed, as exp does beyond 709, divide the regret by the losses' size."
                )


class Polynomial(Cumulative):
    """Use it for a rule with no rate, which ignores every expert who is behind us.

    w_i = max(R_i, 0)^(p − 1).
    """

    p: float = 2.0
    gradient: bool = False

    guarantee = "For p ≥ 2 and convex losses in [0, 1], regret is at most √(T (p − 1) M^(2/p))."

    textbook = Textbook()
    certificate = PerExpert()

    def __post_init__(self) -> None:
        super().__post_init__()
        settle(self, "p", number("p", self.p, 1))

    def greet(self, present: Floats) -> None:
        self.textbook.turns.issue()

    def weigh(self, present: Floats, weights: Floats) -> None:
        top, power = largest_among(present, self.R), self.p - 1
        for i in lanes(len(present)):
            weight = exp(power * log(larger(self.R[i] / top, 1e-300)))
            weights[i] = weight if (present[i] > 0) & (self.R[i] > 0) else 0.0

    def audit(self, forecasts: Floats, combined: Floats, outcomes: Floats) -> None:
        book, bound = self.textbook, math.nan
        if book.holds(forecasts, combined, outcomes) and self.p >= 2 and not self.gradient:
            spread = (self.p - 1) * exp(2 / self.p * log(book.experts))
            bound = book.span * math.sqrt(book.turns.updates * spread)
        for cell in range(len(forecasts)):
            for i in lanes(forecasts.shape[1]):
                if not math.isnan(forecasts[cell, i]):
                    self.certificate[i] = bound

"""Exponential weights with a rate for each expert, as in R's opera."""

import math

from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import hypot, log, softmax
from hedgerow.compiler.parts import PerExpert
from hedgerow.rules.base import WeightRule
from hedgerow.rules.priors import Entrants
from hedgerow.shapes import Floats


class MLEwa(WeightRule):
    """Use it for exponential weights with nothing to tune.

    w_i = exp(η_i R_i) with η_i = √(log M / V_i), where M counts the experts so far.
    """

    gradient: bool = True

    R = PerExpert()
    #: √V, since V can overflow.
    root_V = PerExpert()
    entries = Entrants()

    def greet(self, present: Floats) -> None:
        self.entries.admit(present)

    def weigh(self, present: Floats, weights: Floats) -> None:
        root_log_m, exponents = math.sqrt(log(self.entries.entered)), self.regrets
        for i in lanes(len(present)):
            exponent = root_log_m * self.R[i] / self.root_V[i]
            exponents[i] = exponent if self.root_V[i] > 0 else 0.0
        softmax(present, exponents, weights)

    def update(self, present: Floats, regrets: Floats) -> None:
        for i in lanes(len(regrets)):
            self.R[i] += regrets[i]
            self.root_V[i] = hypot(self.root_V[i], regrets[i])

"""Adapt-ML-Prod (Gaillard, Stoltz and van Erven, 2014), with the range of r learnt as it goes."""

import math

from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import hypot, larger, largest_size, log, softmax
from hedgerow.compiler.parts import PerExpert, Scalar
from hedgerow.rules.base import WeightRule
from hedgerow.rules.priors import Entrants
from hedgerow.shapes import Floats


class MLProd(WeightRule):
    """Use it for a rule with nothing to tune whose updates are products, 1 + η r.

    w_i = η_i exp(η_i F_i), where F_i sums log(1 + η_i r_i) / η_i, B is the largest |r| so far, and
    η_i = min(1 / 2B, √(log M / (B² + V_i))).
    """

    gradient: bool = True

    guarantee = "Regret grows like √(V log M); no certificate is computed."

    F = PerExpert()
    #: √V, since V can overflow.
    root_V = PerExpert()
    B = Scalar(1e-300)
    entries = Entrants()

    def greet(self, present: Floats) -> None:
        self.entries.admit(present)

    def root_log_m(self) -> float:
        return math.sqrt(log(larger(self.entries.entered, 2.0)))

    def inverse_eta(self, i: int, largest: float, root_log_m: float) -> float:
        return larger(2 * largest, hypot(largest, self.root_V[i]) / root_log_m)

    def weigh(self, present: Floats, weights: Floats) -> None:
        largest, root_log_m, exponents = self.B, self.root_log_m(), self.regrets
        for i in lanes(len(present)):
            inverse = self.inverse_eta(i, largest, root_log_m)
            exponents[i] = self.F[i] / inverse - log(inverse / largest)
        softmax(present, exponents, weights)

    def update(self, present: Floats, regrets: Floats) -> None:
        self.B = largest = larger(self.B, largest_size(regrets))
        root_log_m = self.root_log_m()
        for i in lanes(len(regrets)):
            inverse = self.inverse_eta(i, largest, root_log_m)
            self.F[i] += inverse * log(1 + regrets[i] / inverse)
            self.root_V[i] = hypot(self.root_V[i], regrets[i])

"""AdaHedge (de Rooij, van Erven, Grünwald and Koolen, 2014)."""

from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import dot, exp, larger, largest_among, log, total
from hedgerow.compiler.parts import Scalar
from hedgerow.losses.base import ROUNDING
from hedgerow.rules.potential import Cumulative
from hedgerow.rules.priors import Entrants
from hedgerow.shapes import Floats

#: While Δ is 0 the rate is infinite, which follows the leader. This stands in for that.
LARGEST_ETA = 1e300


class AdaHedge(Cumulative):
    """Use it to follow the leader while that is safe, and to hedge once it is not.

    w_i = exp(η R_i) with η = log M / Δ, where Δ sums the mixability gaps.
    """

    gradient: bool = True

    guarantee = "Regret is at most 2Δ for a fixed set of experts; no certificate is computed."

    gap = Scalar()
    entries = Entrants()

    def greet(self, present: Floats) -> None:
        self.entries.admit(present)

    def eta(self) -> float:
        return log(larger(self.entries.entered, 2.0)) / self.gap if self.gap else LARGEST_ETA

    def potential(self, present: Floats, weights: Floats) -> float:
        """Fill in the weights, and return log Σ exp(η R) / η over those present."""
        eta, top = self.eta(), largest_among(present, self.R)
        for i in lanes(len(present)):
            weight = exp(eta * (self.R[i] - top))
            weights[i] = weight if present[i] > 0 else 0.0
        return top + log(total(weights)) / eta

    def weigh(self, present: Floats, weights: Floats) -> None:
        self.potential(present, weights)

    def update(self, present: Floats, regrets: Floats) -> None:
        weights = self.trust[: len(present)]
        before = self.potential(present, weights)
        expected = dot(weights, regrets) / total(weights)
        self.accumulate(regrets)
        gap = self.potential(present, weights) - before - expected
        # A gap that is only rounding would set the rate, and make it depend on the units.
        self.gap += gap if gap > ROUNDING * (abs(before) + abs(expected)) else 0.0

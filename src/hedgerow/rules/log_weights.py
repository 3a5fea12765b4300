"""Weights that live as logarithms, so that none is lost to underflow."""

from hedgerow.compiler.jit import inlined
from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import exp_between, largest_among, log_ratio
from hedgerow.compiler.parts import Headcount, Part, PerExpert, Scalar
from hedgerow.shapes import Floats

# While a total stays in this range, whatever `scaled` caps or flushes to 0 cannot matter to it.
LOW, HIGH = 1e-60, 1e60
CEILING, FLOOR = 300.0, -500.0


@inlined
def bounded_exp(exponent: float) -> float:
    return exp_between(exponent, FLOOR, CEILING)


class LogWeights(Part):
    """u, each expert's weight divided by its prior. It is 1 until the expert is in an update."""

    logs = PerExpert()
    #: exp(logs − shift), so that an update needs one exponential and a forecast none.
    scaled = PerExpert(1.0)
    shift = Scalar()
    #: How many experts there were when all of `scaled` was last right, or 0 if it is not.
    fresh = Scalar()
    known = Headcount()

    def raise_to(self, power: float, count: int) -> None:
        """u ← u^power for the first `count`, whose `scaled` then follows any change to `logs`."""
        logs, scaled = self.logs, self.scaled
        self.shift = shift = self.shift * power
        for i in lanes(count):
            logs[i] = value = logs[i] * power
            scaled[i] = bounded_exp(value - shift)
        self.fresh = self.known if count == len(logs) else 0

    def weigh(self, among: Floats, prior: Floats, weights: Floats) -> float:
        """Fill in π u / exp(shift) for those `among`, and return the sum."""
        scaled, shifted = self.scaled, False
        while True:
            if self.fresh < self.known:
                self.raise_to(1.0, len(among))
            total = 0.0
            for i in lanes(len(among)):
                weight = prior[i] * scaled[i]
                weights[i] = weight = weight if among[i] > 0 else 0.0
                total += weight
            if shifted or LOW < total < HIGH:
                return total
            self.shift, self.fresh, shifted = largest_among(among, self.logs), 0, True

    def grow(
        self, eta: float, regrets: Floats, among: Floats, prior: Floats, work: Floats
    ) -> tuple[float, float]:
        """Multiply by exp(η r). Returns log Σ q exp(η r) for q ∝ π u, and the new sum."""
        before, shift = self.weigh(among, prior, work), self.shift
        logs, scaled, after = self.logs, self.scaled, 0.0
        for i in lanes(len(among)):
            logs[i] = value = logs[i] + eta * regrets[i]
            scaled[i] = value = bounded_exp(value - shift)
            weight = prior[i] * value
            after += weight if among[i] > 0 else 0.0
        if not LOW < after < HIGH:
            after = self.weigh(among, prior, work)
        return log_ratio(after, before) + (self.shift - shift), after

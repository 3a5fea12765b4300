"""Learning rates: how η is chosen, and what Mohri's talk proves for each choice."""

import math
from collections.abc import Callable
from typing import ClassVar

from hedgerow.compiler.numerics import larger, largest_size, log, smaller
from hedgerow.compiler.parts import Part, Scalar, derived
from hedgerow.errors import InputError
from hedgerow.losses.base import Loss
from hedgerow.rules.settings import number, settle
from hedgerow.shapes import Floats


class Rate(Part):
    """η for update t, when M experts have entered."""

    #: Whether `bound` is a theorem about Hedge at this rate.
    proven: ClassVar[bool] = False

    def planned(self, t: float, experts: float, current: float) -> float:
        """The rate, as far as it can be known before the outcome."""
        return current

    def adapted(self, planned: float, experts: float, gap: float, regrets: Floats) -> float:
        """The rate once the update's regrets are known."""
        return planned

    def restarts(self, t: float) -> bool:
        """Whether everything learnt before update t is forgotten."""
        return False

    def bound(self, t: float, log_m: float, best_loss: float) -> float:
        """Hedge's regret after t updates with losses in [0, 1], or NaN."""
        return math.nan


class SelfTuned(Rate):
    """η = max(1, log M) / (B + Δ), never rising: B is the largest |r|, and Δ the mixability gap.

    Log loss is 1-exp-concave however large r is, so there η starts at 1 and B is left out.
    """

    logarithmic: bool

    largest = Scalar()

    def adapted(self, planned: float, experts: float, gap: float, regrets: Floats) -> float:
        if self.logarithmic:
            planned = smaller(planned, 1.0)
        else:
            self.largest = larger(self.largest, largest_size(regrets))
        return smaller(planned, larger(1.0, log(experts)) / (self.largest + gap))


class Constant(Rate):
    eta: float

    def planned(self, t: float, experts: float, current: float) -> float:
        return self.eta


class RateSchedule(Rate):
    eta: Callable[[int], float]

    def planned(self, t: float, experts: float, current: float) -> float:
        eta = self.eta(int(t))
        if not 0 < eta < math.inf:
            raise InputError("The schedule for eta must return a positive, finite number.")
        return float(eta)


class Scaled(Rate):
    """A rate for losses in [0, 1], divided by the loss's range where it declares one."""

    proven = True

    @derived
    def span(self, loss: Loss) -> float:
        return loss.span or 1.0

    def planned(self, t: float, experts: float, current: float) -> float:
        # A lone expert has no regret, so any positive rate will do for M = 1.
        return self.formula(t, log(larger(experts, 2.0))) / self.span

    def formula(self, t: float, log_m: float) -> float:
        raise NotImplementedError


class Horizon(Scaled):
    """η = √(8 log M / T), for a run known to last T `rounds`."""

    rounds: float

    def __post_init__(self) -> None:
        settle(self, "rounds", number("The horizon", self.rounds, 1, ends="[)"))

    def formula(self, t: float, log_m: float) -> float:
        return math.sqrt(8 * log_m / self.rounds)

    def bound(self, t: float, log_m: float, best_loss: float) -> float:
        return math.sqrt(self.rounds * log_m / 2) if t <= self.rounds else math.nan


class Anytime(Scaled):
    """η = √(8 log M / t)."""

    def formula(self, t: float, log_m: float) -> float:
        return math.sqrt(8 * log_m / t)

    def bound(self, t: float, log_m: float, best_loss: float) -> float:
        return math.sqrt(2 * t * log_m) + math.sqrt(log_m / 8)


class Doubling(Scaled):
    """Start afresh at each t = 2^k, with η = √(8 log M / 2^k)."""

    def formula(self, t: float, log_m: float) -> float:
        period = 1.0
        while 2 * period <= t:
            period *= 2
        return math.sqrt(8 * log_m / period)

    def restarts(self, t: float) -> bool:
        return int(t) & (int(t) - 1) == 0

    def bound(self, t: float, log_m: float, best_loss: float) -> float:
        factor = math.sqrt(2) / (math.sqrt(2) - 1)
        return factor * math.sqrt(t * log_m / 2) + math.sqrt(log_m / 2)


class SmallLoss(Scaled):
    """η = log(1 + √(2 log M / L)), when the best expert's summed loss is at most L, the `limit`."""

    limit: float

    def __post_init__(self) -> None:
        settle(self, "limit", number("The best expert's loss", self.limit, 0))

    def formula(self, t: float, log_m: float) -> float:
        return math.log1p(math.sqrt(2 * log_m * self.span / self.limit))

    def bound(self, t: float, log_m: float, best_loss: float) -> float:
        limit = self.limit / self.span
        return math.sqrt(2 * limit * log_m) + log_m if best_loss <= limit else math.nan


RateSetting = float | str | Rate | Callable[[int], float]
NAMES = ("auto", "exp-concave", "anytime", "doubling")


def checked(eta: RateSetting) -> RateSetting:
    if isinstance(eta, str) and eta not in NAMES:
        choices = ", ".join(map(repr, NAMES))
        raise InputError(f"eta is a positive number, a schedule or one of {choices}, not {eta!r}.")
    return eta if isinstance(eta, str | Rate) or callable(eta) else number("eta", eta, 0)


def resolve(eta: RateSetting, loss: Loss, *, gradient: bool) -> Rate:
    match eta:
        case Rate():
            return eta
        case "auto":
            return SelfTuned(logarithmic=loss.name == "log" and not gradient)
        case "anytime":
            return Anytime()
        case "doubling":
            return Doubling()
        case "exp-concave":
            if loss.exp_concavity is None:
                raise InputError(
                    f"eta='exp-concave' needs log loss, Brier loss or Square(bounds=(low, high)). "
                    f"This {loss.name} loss has no such constant: use eta='auto'."
                )
            return Constant(loss.exp_concavity)
    return RateSchedule(eta) if callable(eta) else Constant(float(eta))

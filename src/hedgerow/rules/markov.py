"""Exponential weights against a sequence of experts, by sharing weight after each update."""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import exp, log, log_ratio
from hedgerow.compiler.parts import Part, PerExpert, Scalar, derived
from hedgerow.errors import InputError
from hedgerow.losses.base import Loss
from hedgerow.rules.backlog import Backlog
from hedgerow.rules.hedge import ExponentialWeights
from hedgerow.rules.history import History, entry_costs, switches
from hedgerow.rules.log_weights import bounded_exp
from hedgerow.rules.priors import PriorSetting
from hedgerow.rules.rates import RateSetting
from hedgerow.rules.settings import number, settle
from hedgerow.shapes import Floats, Integers

ShareSetting = float | Callable[[int], float] | None

#: A smaller share could leave a weight that underflows, so it counts as no share.
SMALLEST_SHARE = 1e-100
#: Every expert is visited before putting off more could magnify rounding so many times.
MOST_MAGNIFIED = 1e5
#: Beyond this, a weight may have met the ceiling of `bounded_exp`.
LARGEST_GROWTH = 1e30


class Share(Part):
    """α_t = constant + per_t / t."""

    constant: float = 0.0
    per_t: float = 0.0

    def at(self, t: float) -> float:
        return self.constant + self.per_t / t


class ShareSchedule(Part):
    alpha: Callable[[int], float]

    def at(self, t: float) -> float:
        alpha = self.alpha(int(t))
        if not 0 <= alpha < 1:
            raise InputError("The schedule for alpha must return a number in [0, 1) for t >= 2.")
        return float(alpha)


class Sharing(ExponentialWeights):
    """u ← (1 − α_t) u^m + α_t, where u^m is the posterior, normalised over all who have entered.

    With v = π u / Π this is the talk's update: a newcomer, whose u is 1, takes π / Π, and the
    incumbents make room for it.
    """

    alpha = cast(Any, None)
    _python_only = (*ExponentialWeights._python_only, "alpha")

    witnesses = (*ExponentialWeights.witnesses, "last_alpha")

    #: α_{t+1}.
    last_alpha = Scalar()
    #: Σ π u / exp(u.shift) after the latest reweighing.
    evidence = Scalar()
    #: The part of Δ since an expert joined. A difference of totals could lose it all.
    gap_charged = PerExpert()

    #: For the absent, updates come to u ← A u + B. These are log A, B and the steps of Δ.
    scalings = Backlog()
    shares = Backlog()
    gaps = Backlog()
    #: How many roundings Σ π u may be from Π. After tempering, it may be anything.
    drift = Scalar(math.inf)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.alpha is None or callable(self.alpha)):
            settle(self, "alpha", number("alpha", self.alpha, 0, 1, ends="[)"))

    @derived
    def sharing(self, _: Loss) -> Share | ShareSchedule:
        if callable(self.alpha):
            return ShareSchedule(self.alpha)
        return Share(per_t=1.0) if self.alpha is None else Share(constant=self.alpha)

    def waive(self, i: int) -> None:
        self.gap_charged[i] = 0.0
        self.cost_waived[i] = self.entries.log_prior[i] + self.stays

    def temper(self, power: float, count: int) -> None:
        self.u.raise_to(power, count)
        self.drift = math.inf

    def can_defer(self, regrets: Floats, eta: float) -> bool:
        """Σ π u is Π before an update, so those in it tell the `evidence` after it."""
        logs, total, change = self.u.logs, self.entries.total, 0.0
        for i in lanes(len(regrets)):
            gain = bounded_exp(logs[i] + eta * regrets[i]) - bounded_exp(logs[i])
            change += self.entries.mass[i] * gain
        self.evidence = total + change
        sums = abs(self.scalings.total) + eta * self.gaps.total
        return (
            (self.drift + 1) / MOST_MAGNIFIED < self.evidence / total < LARGEST_GROWTH
            and sums < MOST_MAGNIFIED
            and self.shares.total <= MOST_MAGNIFIED * self.alpha_at(self.t + 2)
        )

    def reweigh(self, present: Floats, regrets: Floats, eta: float, count: int) -> float:
        """Everyone who has joined takes part, and those who are not in the round drew with us."""
        u, mass = self.u, self.entries.mass
        if count < len(mass):
            for i in lanes(count):
                u.logs[i] += eta * regrets[i]
            u.shift = 0.0
            u.raise_to(1.0, count)
            return log_ratio(self.evidence, self.entries.total)
        for i in lanes(len(mass) - len(regrets)):
            self.regrets[len(regrets) + i] = 0.0
        growth, self.evidence = u.grow(eta, self.regrets, mass, mass, self.trust)
        return growth

    def widen_gap(self, step: float, count: int) -> None:
        self.gap += step
        for i in lanes(count):
            self.gap_charged[i] += step
        self.gaps.add(step, count)

    def gap_for(self, i: int) -> float:
        return self.gap_charged[i]

    def alpha_at(self, t: float) -> float:
        alpha = self.sharing.at(t)
        return alpha if alpha >= SMALLEST_SHARE else 0.0

    def share(self, count: int) -> None:
        self.last_alpha = alpha = self.alpha_at(self.t + 1)
        self.stays -= log(1 - alpha)
        u, mass, normaliser = self.u, self.entries.mass, self.entries.total / self.evidence
        weight, step = 1 / (self.t + 1), 0.0 if alpha else log(normaliser) - u.shift
        for i in lanes(count):
            posterior = u.scaled[i] * normaliser
            posterior = posterior if mass[i] > 0 else 1.0
            u.scaled[i] = shared = posterior + alpha * (
                self.haven(i, posterior, weight) - posterior
            )
            # With no share, a weight may be too small for anything but its logarithm.
            u.logs[i] = log(shared) if alpha else u.logs[i] + (step if mass[i] > 0 else 0.0)
        u.shift, drift = 0.0, 0.0
        if count < len(mass):
            kept = (1 - alpha) * normaliser
            self.scalings.add(log(kept), count)
            self.shares.add((kept - 1) * self.shares.total + alpha, count)
            drift = kept * (self.drift + 1)
        self.drift = drift

    def catch_up(self, count: int) -> None:
        logs, shares = self.u.logs, self.shares
        for i in lanes(count):
            scaling = self.scalings.owed(i)
            kept, shared = logs[i] + scaling, shares.total - exp(scaling) * shares.had[i]
            now = log(exp(kept) + shared) if shared > 0 else kept
            logs[i] = now if self.entries.mass[i] > 0 else 0.0
            self.gap_charged[i] += self.gaps.owed(i)
        self.scalings.settle(count)
        self.shares.settle(count)
        self.gaps.settle(count)

    def haven(self, i: int, posterior: float, weight: float) -> float:
        """The u to which the share α returns: the prior's, which is 1."""
        return 1.0

    def sequence_cost(self, history: History, experts: Integers) -> tuple[int, float]:
        turns, alpha = switches(experts), history["last_alpha"][:-1, 0]
        ends = np.append(turns - 1, len(experts) - 1)
        to_incumbent = turns[history["entries.mass"][turns - 1, experts[turns]] > 0]
        with np.errstate(divide="ignore"):
            switching = -np.log(alpha[to_incumbent - 1]).sum()
        staying = -np.log1p(-np.delete(alpha, turns - 1)).sum()
        return 1, entry_costs(history, experts[ends], ends).sum() + switching + staying


class GrowingMarkovHedge(Sharing):
    """Use it when the best expert changes, to newcomers or to old hands.

    `alpha` is a number or a function of t. It is 1 / t by default.
    """

    eta: RateSetting = "auto"
    prior: PriorSetting = "cohort"
    alpha: ShareSetting = None
    gradient: bool = False

    guarantee = "Against any sequence of experts, each switch costs about 2 log T / η."


class FreshMarkovHedge(Sharing):
    """Use it when each new model may replace the last, and old ones never come back."""

    eta: RateSetting = "auto"
    prior: PriorSetting = "cohort"
    gradient: bool = False

    alpha = 0.0
    guarantee = "Against a sequence of newcomers, each switch costs about log T / η."


class FixedShare(Sharing):
    """Use it when the best expert changes about once in 1 / `alpha` rounds."""

    eta: RateSetting = "auto"
    alpha: float = 0.05
    gradient: bool = False

    guarantee = "Each switch costs log(M / α) / η, and each other round about α / η."


class MixingPastPosteriors(Sharing):
    """Use it when a few experts out of many take turns at being best.

    The share α returns to the mean of the prior and all earlier posteriors.
    """

    eta: RateSetting = "auto"
    alpha: float = 0.05
    gradient: bool = False

    guarantee = "Each distinct expert costs log M / η once, and each switch log(T / α) / η."

    past = PerExpert(1.0)

    def needed_at(self, eta: float, count: int) -> int:
        """Each absent expert's haven is its own, so no update can be put off."""
        return self.everyone()

    def haven(self, i: int, posterior: float, weight: float) -> float:
        past: float = self.past[i]
        self.past[i] = past + weight * (posterior - past)
        return past

    def sequence_cost(self, history: History, experts: Integers) -> tuple[int, float]:
        k, t = len(switches(experts)), len(experts)
        if not isinstance(self.alpha, float) or (k and not self.alpha):
            return 1, math.inf
        switching = k * math.log((t - 1) / self.alpha) if k else 0.0
        staying = -(t - k - 1) * math.log1p(-self.alpha)
        return 1, entry_costs(history, np.unique(experts)).sum() + switching + staying

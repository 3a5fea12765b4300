"""Hedge: the exponential update, which the Markov and sleeping rules extend with a share step.

docs/guarantees.md proves that regret ≤ Δ + cost / η for each of them.
"""

import math
from typing import Any, ClassVar, cast

import numpy as np

from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import exp, larger, log
from hedgerow.compiler.parts import PerExpert, Scalar, derived
from hedgerow.losses.base import Loss
from hedgerow.rules import priors, rates
from hedgerow.rules.backlog import Backlog
from hedgerow.rules.base import WeightRule
from hedgerow.rules.conditions import NoTheorem, RateTheorem
from hedgerow.rules.history import History, entry_costs, switches
from hedgerow.rules.log_weights import LogWeights
from hedgerow.rules.priors import Entrants, PriorSetting
from hedgerow.rules.rates import Rate, RateSetting
from hedgerow.rules.settings import settle
from hedgerow.shapes import Floats, Integers


class ExponentialWeights(WeightRule):
    """w = π u, where each update multiplies u by exp(η r) and then takes a `share` step.

    Each step visits only the first `count` experts, who are the round's own where that will do.
    What the others miss goes into a `Backlog`, and `catch_up` makes it good when they return.
    """

    # Not fields, so that each rule chooses which to offer as settings, and in what order.
    eta = cast(Any, "auto")
    prior = cast(Any, "uniform")
    _python_only: ClassVar[tuple[str, ...]] = ("eta", "prior")

    witnesses: ClassVar[tuple[str, ...]] = (
        "gap",
        "last_eta",
        "void",
        "entries.log_total",
        "entries.mass",
    )

    u = LogWeights()
    #: Updates so far.
    t = Scalar()
    #: The rate to which u is tempered, and the rate of the latest update.
    current_eta = Scalar(math.inf)
    last_eta = Scalar(math.inf)
    #: Δ.
    gap = Scalar()
    #: NaN once the rate has risen or restarted, which the proof does not cover, and 0 before.
    void = Scalar()
    #: Whether the latest step left any expert out.
    behind = Scalar()

    certificate = PerExpert()
    #: What it has cost a competitor, since the start, to stay with one expert.
    stays = Scalar()
    #: The part of the cost that an expert is not charged for.
    cost_waived = PerExpert()

    def __post_init__(self) -> None:
        super().__post_init__()
        settle(self, "eta", rates.checked(self.eta))
        settle(self, "prior", priors.checked(self.prior))

    @derived
    def rate(self, loss: Loss) -> Rate:
        return rates.resolve(self.eta, loss, gradient=self.gradient)

    @derived
    def entries(self, _: Loss) -> Entrants:
        return Entrants(priors.resolve(self.prior))

    def greet(self, present: Floats) -> None:
        self.open_round()
        self.entries.admit(present)
        eta = self.planned_eta()
        count = self.needed_at(eta, len(present))
        self.recall(count)
        self.retune(eta, count)

    def weigh(self, present: Floats, weights: Floats) -> None:
        """w = π u."""
        self.u.weigh(present, self.entries.prior, weights)

    def reweigh(self, present: Floats, regrets: Floats, eta: float, count: int) -> float:
        """u ← u exp(η r). Returns the logarithm of the total weight's growth."""
        return self.u.grow(eta, regrets, present, self.entries.prior, self.trust)[0]

    def update(self, present: Floats, regrets: Floats) -> None:
        self.recall(len(present))
        for i in range(len(present) if self.entries.awaits() else 0):
            if self.entries.join(i, present):
                self.waive(i)
        eta = self.rate.adapted(self.planned_eta(), self.entries.joined, self.gap, regrets)
        if eta > self.last_eta or (self.t > 0 and self.rate.restarts(self.t + 1)):
            self.void = math.nan
        # η stays infinite only while every regret has been 0.
        finite_eta, restarts = eta if eta < math.inf else 0.0, self.rate.restarts(self.t + 2)
        count = self.needed_at(eta, len(present))
        if count < self.everyone() and (restarts or not self.can_defer(regrets, finite_eta)):
            count = self.everyone()
        if count > len(present):
            self.recall(count)
        self.retune(eta, count)
        self.t, self.last_eta = self.t + 1, eta
        growth = self.reweigh(present, regrets, finite_eta, count)
        self.widen_gap(larger(growth, 0.0) / eta, count)
        self.certify(present)
        self.share(count)
        if restarts:
            self.temper(0.0, count)

    def everyone(self) -> int:
        return len(self.certificate)

    def recall(self, count: int) -> None:
        if self.behind:
            self.catch_up(count)
            self.u.fresh = 0
        self.behind = count < self.everyone()

    def planned_eta(self) -> float:
        return self.rate.planned(self.t + 1, self.entries.entered, self.current_eta)

    def retune(self, eta: float, count: int) -> None:
        if eta != self.current_eta:
            self.temper(eta / self.current_eta, count)
            self.current_eta = eta

    def certify(self, present: Floats) -> None:
        """Δ + (log(Π / π) + the cost of staying) / η, less what was waived."""
        void, cost = self.void, self.entries.log_total + self.stays
        per_cost = 1 / self.last_eta
        for i in lanes(len(present)):
            bound = void + self.gap_for(i) + (cost - self.cost_waived[i]) * per_cost
            before = self.certificate[i]
            self.certificate[i] = bound if present[i] > 0 else before

    def check(self, loss: Loss) -> None:
        super().check(loss)
        rates.resolve(self.eta, loss, gradient=self.gradient)

    def certify_sequence(self, history: History, experts: Integers) -> float | None:
        if not self.admits(history, experts):
            return None
        gaps, cost = self.sequence_cost(history, experts)
        gap, eta, void = (history[path][-1].item() for path in ("gap", "last_eta", "void"))
        bound = gaps * gap + float(cost) / eta + void
        return bound if math.isfinite(bound) else None

    def admits(self, history: History, experts: Integers) -> bool:
        """The theorems are about sequences that follow only experts who have entered."""
        return bool(history["entries.mass"][np.arange(len(experts)), experts].all())

    # The steps in which the rules differ, besides `weigh` and `reweigh`.

    def open_round(self) -> None:
        """Called before anything else in each round."""

    def waive(self, i: int) -> None:
        """Record what expert i, whose first update this is, will not be charged for."""
        self.cost_waived[i] = self.entries.log_prior[i]

    def widen_gap(self, step: float, count: int) -> None:
        self.gap += step

    def gap_for(self, i: int) -> float:
        """The part of Δ that expert i is charged for."""
        return self.gap

    def temper(self, power: float, count: int) -> None:
        """u ← u^power, which changes the rate of all that has been learnt."""
        self.u.raise_to(power, count)

    def share(self, count: int) -> None:
        """Move weight in readiness for update t + 1."""

    def needed_at(self, eta: float, count: int) -> int:
        """How many experts a step at this rate must visit, if `count` take part in it."""
        return count if eta == self.current_eta else self.everyone()

    def can_defer(self, regrets: Floats, eta: float) -> bool:
        """Whether the coming update, whose rate is settled, may leave out the absent."""
        return True

    def catch_up(self, count: int) -> None:
        """Give the first `count` experts the updates that they missed."""

    def sequence_cost(self, history: History, experts: Integers) -> tuple[int, float]:
        """How many times Δ is charged, and the sequence's cost: infinite if not covered."""
        raise NotImplementedError


class Hedge(ExponentialWeights):
    """Use it when one expert is best throughout.

    w_i = π_i exp(η R_i), where R_i is our regret against expert i on the rounds that it forecast.
    """

    eta: RateSetting = "auto"
    prior: PriorSetting = "uniform"
    gradient: bool = False

    guarantee = "Regret against each expert is at most Δ + log(Π / π) / η."

    #: The logarithms of the powers to which u was raised.
    tempering = Backlog()

    @derived
    def theorem(self, loss: Loss) -> NoTheorem:
        rate = rates.resolve(self.eta, loss, gradient=self.gradient)
        covered = rate.proven and self.prior == "uniform" and not self.gradient
        return RateTheorem(rate) if covered else NoTheorem()

    def open_round(self) -> None:
        self.theorem.issue()

    def needed_at(self, eta: float, count: int) -> int:
        """Only the first finite rate, whose power is 0, cannot wait."""
        return count if eta == self.current_eta or self.current_eta < math.inf else self.everyone()

    def temper(self, power: float, count: int) -> None:
        self.u.raise_to(power, count)
        self.tempering.add(log(power), count)

    def catch_up(self, count: int) -> None:
        for i in lanes(count):
            self.u.logs[i] *= exp(self.tempering.owed(i))
        self.tempering.settle(count)

    def audit(self, forecasts: Floats, combined: Floats, outcomes: Floats) -> None:
        bound = self.theorem.bound(forecasts, combined, outcomes)
        # The bound is proved for the rate at this M, which one who never counted would change.
        if not math.isnan(bound) and not self.entries.awaits():
            for i in range(len(self.certificate)):
                if self.entries.mass[i] > 0:
                    self.certificate[i] = bound

    def sequence_cost(self, history: History, experts: Integers) -> tuple[int, float]:
        return 1, math.inf if len(switches(experts)) else entry_costs(history, experts[:1]).sum()


class SpecialistHedge(Hedge):
    """Use it when experts skip rounds, and one is best on those it takes. It is `Hedge`."""


class GrowingHedge(Hedge):
    """Use it when experts keep arriving, and one is best from its arrival on. It is `Hedge`."""

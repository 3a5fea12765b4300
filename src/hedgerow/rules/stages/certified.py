"""Gives any rule a proven ceiling on its regret. docs/guarantees.md has the proof."""

import math
from typing import ClassVar

import numpy as np

from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import dot, hypot, is_present, larger, ratio, smaller
from hedgerow.compiler.parts import PerCell, PerExpert, Scalar, Scratch, derived
from hedgerow.losses.base import Loss
from hedgerow.rules.history import History
from hedgerow.rules.stages.stage import Stage
from hedgerow.shapes import LARGEST, Floats, Integers


class Certified(Stage):
    """Issues the rule's own forecast until an expert is significantly ahead, then leans to it.

    An expert's lead Q is our regret over the worst stretch that ends now, and its excess is
    E = max(Q − tolerance × √V, 0). The weights are E for each expert and B for the rule, which
    is the polynomial potential Σ E². The certificate is tolerance × √V + √G + U.
    """

    #: The lead that is put down to luck, in standard deviations.
    tolerance: float = 3.0

    guarantee = (
        "Regret against each expert, over any stretch, is at most 3 √V + √G + U, where V sums "
        "the squared regrets. G and U are 0 unless an expert gets significantly ahead."
    )
    own_adjustments: ClassVar[dict[str, str]] = {"held": "held"}
    witnesses = ("certificate",)

    certificate = PerExpert(0.0)
    Q = PerExpert()
    E = PerExpert()
    #: Roots are kept instead of V and G, since a square can overflow.
    root_V = PerExpert()
    root_G = Scalar()
    #: The regret against an expert with an excess, in the cells where it was out of reach.
    U = PerExpert()
    #: The largest regret in any one update.
    B = Scalar()
    #: Twice the furthest from the rule's forecast that an expert has been, and beaten us.
    reach = Scalar()

    proposal = PerCell()
    reach_at_issue = PerCell()
    held = PerCell()
    regrets = Scratch()
    earlier_E = Scratch()

    @derived
    def least_reach(self, loss: Loss) -> float:
        """Within bounds, no forecast is too wild to lean to."""
        return LARGEST if loss.bounds else 0.0

    def predict(
        self, forecasts: Floats, present: Floats, combined: Floats, weights: Floats
    ) -> None:
        behind = dot(present, self.E)
        self.inner.predict(forecasts, present, self.proposal, weights)
        for cell in range(len(combined)):
            combined[cell], self.held[cell] = self.proposal[cell], 0.0
            self.reach_at_issue[cell] = larger(self.reach, self.least_reach)
        self.loss.tidy(combined)
        for cell in range(len(combined) if behind else 0):
            combined[cell] = self.lean(cell, forecasts[cell], combined[cell], weights[cell])

    def within_reach(self, cell: int, forecast: float) -> bool:
        return abs(forecast - self.proposal[cell]) <= self.reach_at_issue[cell]

    def lean(self, cell: int, forecasts: Floats, ours: float, weights: Floats) -> float:
        mass = self.B
        for i in range(len(weights)):
            mass += self.E[i] if self.within_reach(cell, forecasts[i]) else 0.0
        leaning, kept = ours, ratio(self.B, mass)
        for i in range(len(weights)):
            weights[i] *= kept
            if self.E[i] and self.within_reach(cell, forecasts[i]):
                share = ratio(self.E[i], mass)
                weights[i], leaning = weights[i] + share, leaning + share * (forecasts[i] - ours)
        self.held[cell] = 1 - kept
        self.inner.dilute(cell, kept)
        return leaning

    def learn(self, forecasts: Floats, present: Floats, combined: Floats, outcomes: Floats) -> None:
        for i in lanes(len(present)):
            self.regrets[i] = 0.0
        for cell in range(len(combined)):
            if is_present(combined[cell]) and is_present(outcomes[cell]):
                self.observe(cell, forecasts[cell], combined[cell], outcomes[cell])
        self.update(present)
        self.inner.learn(forecasts, present, self.proposal, outcomes)

    def observe(self, cell: int, forecasts: Floats, ours: float, outcome: float) -> None:
        loss, level, proposal, furthest = self.loss, self.loss.level(cell), self.proposal[cell], 0.0
        weight = loss.row_weight(cell)
        for i in lanes(len(forecasts)):
            x = forecasts[i]
            regret = weight * loss.regret_at(level, ours, x, outcome)
            regret = regret if loss.tells_apart(x, ours) else 0.0
            unheard = (self.E[i] > 0) & (not self.within_reach(cell, x))
            self.regrets[i] += 0.0 if unheard else regret
            self.U[i] += larger(regret, 0.0) if unheard else 0.0
            furthest = larger(furthest, abs(x - proposal) if regret > 0 else 0.0)
        self.reach = larger(self.reach, 2 * furthest)

    def update(self, present: Floats) -> None:
        B, active = self.B, 0.0
        for i in lanes(len(present)):
            B = larger(B, self.regrets[i])
        for i in lanes(len(present)):
            r, before = self.regrets[i], self.E[i]
            # While we lean to an expert each update counts in full, so that the leaning ends.
            counted = present[i] * B if before > 0 else smaller(abs(r), B)
            self.root_V[i] = hypot(self.root_V[i], counted)
            self.Q[i] = larger(self.Q[i] + r, 0.0)
            self.E[i] = larger(self.Q[i] - self.tolerance * self.root_V[i], 0.0)
            self.earlier_E[i] = before
            active = larger(active, before + abs(r) if before + self.E[i] > 0 else 0.0)
        self.B = B
        if active:
            self.widen_G(len(present), active)
        for i in lanes(len(present)):
            bound = self.tolerance * self.root_V[i] + self.root_G + self.U[i]
            self.certificate[i] = bound if present[i] else self.certificate[i]

    def widen_G(self, count: int, unit: float) -> None:
        """Add the most by which Σ E² can have grown, working in a `unit` that cannot overflow."""
        pull = squares = 0.0
        for i in range(count):
            if self.earlier_E[i] + self.E[i] > 0:
                r = ratio(self.regrets[i], unit)
                pull, squares = pull + ratio(self.earlier_E[i], unit) * r, squares + r * r
        self.root_G = hypot(self.root_G, unit * math.sqrt(2 * larger(pull, 0.0) + squares))

    def certify_sequence(self, history: History, experts: Integers) -> float | None:
        """A certificate covers any stretch that ends where it was read, so they add up."""
        ends = np.flatnonzero(np.diff(experts, append=-1))
        return float(history["certificate"][ends, experts[ends]].sum())

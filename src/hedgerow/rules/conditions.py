"""Watches whether a run meets the conditions of the theorems in Mohri's talk."""

import math

from hedgerow.compiler.numerics import is_present, log
from hedgerow.compiler.parts import Part, PerCell, PerExpert, Scalar, derived
from hedgerow.losses.base import THE_LOSS, Loss
from hedgerow.rules.rates import Rate
from hedgerow.shapes import Floats


class Turns(Part):
    """Each update is one forecast of weight 1, made with all earlier updates already learnt."""

    broken = Scalar()
    updates = Scalar()
    updates_at_issue = PerCell()

    loss = THE_LOSS

    def issue(self) -> None:
        for cell in range(len(self.updates_at_issue)):
            self.updates_at_issue[cell] = self.updates

    def learn(self) -> None:
        in_turn = len(self.updates_at_issue) == 1 and self.updates_at_issue[0] == self.updates
        if not in_turn or self.loss.row_weight(0) != 1:
            self.broken = 1
        self.updates += 1


class Textbook(Part):
    """Turns are taken, all M experts are always present, and a convex loss stays in [0, span]."""

    turns = Turns()
    broken = Scalar()
    experts = Scalar()
    #: Each expert's summed loss, in units of `span`.
    losses = PerExpert()
    appearances = PerExpert()

    loss = THE_LOSS

    @derived
    def span(self, loss: Loss) -> float:
        return loss.span or 1.0

    @derived
    def convex(self, loss: Loss) -> bool:
        return loss.convex

    def holds(self, forecasts: Floats, combined: Floats, outcomes: Floats) -> bool:
        """Take in an update, and say whether the conditions have held up to it."""
        self.turns.learn()
        if self.broken or self.turns.broken or not self.convex:
            return False
        level, experts = self.loss.level(0), 0
        within = self.loss.value_at(level, combined[0], outcomes[0]) >= 0
        for i in range(forecasts.shape[1]):
            if is_present(forecasts[0, i]):
                loss = self.loss.value_at(level, forecasts[0, i], outcomes[0]) / self.span
                self.losses[i] += loss
                self.appearances[i] += 1
                within &= 0 <= loss <= 1 and self.appearances[i] == self.turns.updates
                experts += 1
        self.broken = not within or experts < self.experts
        self.experts = experts
        return not self.broken

    def best_loss(self) -> float:
        best = self.turns.updates
        for i in range(len(self.losses)):
            if self.appearances[i] > 0:
                best = min(best, self.losses[i])
        return best


class NoTheorem(Part):
    def issue(self) -> None:
        pass

    def bound(self, forecasts: Floats, combined: Floats, outcomes: Floats) -> float:
        return math.nan


class RateTheorem(NoTheorem):
    """Mohri's bound for a named rate, for as long as its conditions hold."""

    rate: Rate

    textbook = Textbook()

    def issue(self) -> None:
        self.textbook.turns.issue()

    def bound(self, forecasts: Floats, combined: Floats, outcomes: Floats) -> float:
        book = self.textbook
        if not book.holds(forecasts, combined, outcomes):
            return math.nan
        return book.span * self.rate.bound(book.turns.updates, log(book.experts), book.best_loss())

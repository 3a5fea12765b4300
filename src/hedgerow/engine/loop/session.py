"""What happens in one step, whatever the rule: who is present, and the ledger of regret."""

import math

from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import is_present, mark_present
from hedgerow.compiler.parts import Part, PerCell, PerExpert, Scratch
from hedgerow.compiler.views import view
from hedgerow.losses.base import Loss
from hedgerow.rules.base import Rule
from hedgerow.shapes import Floats


class Session(Part):
    """A rule at work under a loss."""

    rule: Rule
    loss: Loss

    present = Scratch()
    #: The rule's forecast before it was tidied, which is the one that it learns from.
    raw = PerCell()
    regret = PerExpert()
    #: What tidying has cost on an expert's cells. It adds to the certificate when positive.
    tidying = PerExpert()

    def attend(self, forecasts: Floats) -> None:
        """Mark those present in any cell. Every step starts with this."""
        for cell in range(len(forecasts)):
            mark_present(forecasts[cell], self.present, cell == 0)

    def anyone(self, present: Floats) -> bool:
        for i in range(len(present)):  # noqa: SIM110 - Numba compiles no generators here.
            if present[i]:
                return True
        return False

    def issue(self, forecasts: Floats, issued: Floats, weights: Floats) -> None:
        present = view(self.present, 0, (forecasts.shape[1],))
        if len(issued) and self.anyone(present):
            self.rule.predict(forecasts, present, self.raw, weights)
        else:
            for cell in range(len(issued)):
                self.raw[cell] = math.nan
                for i in range(weights.shape[1]):
                    weights[cell, i] = 0.0
        for cell in range(len(issued)):
            issued[cell] = self.raw[cell]
        self.loss.tidy(issued)

    def learn(self, forecasts: Floats, issued: Floats, outcomes: Floats) -> None:
        counted = 0
        for cell in range(len(issued)):
            if self.counts(cell, outcomes):
                self.book(cell, forecasts[cell], issued[cell], outcomes[cell])
                counted += 1
        if counted == 0:
            return
        afresh = True
        for cell in range(len(issued) if counted < len(issued) else 0):
            if self.counts(cell, outcomes):
                mark_present(forecasts[cell], self.present, afresh)
                afresh = False
        self.rule.learn(forecasts, view(self.present, 0, (forecasts.shape[1],)), self.raw, outcomes)

    def counts(self, cell: int, outcomes: Floats) -> bool:
        return is_present(self.raw[cell]) and is_present(outcomes[cell])

    def book(self, cell: int, forecasts: Floats, ours: float, outcome: float) -> None:
        """Enter one cell in the ledger."""
        loss, level, raw = self.loss, self.loss.level(cell), self.raw[cell]
        for i in lanes(len(forecasts)):
            regret = loss.regret_at(level, ours, forecasts[i], outcome)
            self.regret[i] += regret if loss.tells_apart(forecasts[i], ours) else 0.0
        if ours != raw:
            cost = loss.regret_at(level, ours, raw, outcome)
            for i in lanes(len(forecasts)):
                self.tidying[i] += 0.0 if math.isnan(forecasts[i]) else cost

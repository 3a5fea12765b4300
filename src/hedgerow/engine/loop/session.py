"""What happens in one step, whatever the rule: who is present, and the ledger of regret."""

import math

from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import is_present, mark_present
from hedgerow.compiler.parts import CellTable, Part, PerCell, PerExpert, Scratch
from hedgerow.compiler.views import view
from hedgerow.losses.base import Loss
from hedgerow.rules.base import Rule
from hedgerow.rules.intervals.band import NoBand
from hedgerow.shapes import Floats


class Session(Part):
    """A rule at work under a loss."""

    rule: Rule
    loss: Loss
    band: NoBand
    min_experts: int
    weighted: bool

    present = Scratch()
    #: The rule's forecast before it was tidied, which is the one that it learns from.
    raw = PerCell()
    regret = PerExpert()
    #: What tidying has cost on an expert's cells. It adds to the certificate when positive.
    tidying = PerExpert()
    #: With row weights, the outcomes that have any.
    counted = CellTable(rows=lambda session, _: int(session.weighted))

    def enough(self, forecasts: Floats) -> bool:
        """Whether enough experts took part in a cell. If not, none of them is shown to the rule."""
        count = 0
        for i in range(len(forecasts) if self.min_experts else 0):
            count += is_present(forecasts[i])
        return count >= self.min_experts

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
        self.band.issue(forecasts, issued)

    def learn(self, forecasts: Floats, issued: Floats, outcomes: Floats) -> None:
        if self.weighted:
            for cell in range(len(issued)):
                self.counted[0, cell] = outcomes[cell] if self.loss.row_weight(cell) else math.nan
            outcomes = view(self.counted[0], 0, outcomes.shape)
        counted = 0
        for cell in range(len(issued)):
            if self.counts(cell, outcomes):
                self.book(cell, forecasts[cell], issued[cell], outcomes[cell])
                counted += 1
        if counted == 0:
            return
        self.band.learn(outcomes)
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
        weight = loss.row_weight(cell)
        for i in lanes(len(forecasts)):
            regret = weight * loss.regret_at(level, ours, forecasts[i], outcome)
            self.regret[i] += regret if loss.tells_apart(forecasts[i], ours) else 0.0
        if ours != raw:
            cost = weight * loss.regret_at(level, ours, raw, outcome)
            for i in lanes(len(forecasts)):
                self.tidying[i] += 0.0 if math.isnan(forecasts[i]) else cost

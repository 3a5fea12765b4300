"""The median and two weighted means, in the shares that have done best together."""

import math

from hedgerow.compiler.jit import inlined
from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import clamped, is_present, larger
from hedgerow.compiler.parts import PerCell
from hedgerow.losses.base import ROUNDING
from hedgerow.rules.auto.trust import ExpertTrust
from hedgerow.rules.base import Rule
from hedgerow.rules.learning.constants import FREAK
from hedgerow.rules.learning.errors import Errors
from hedgerow.rules.learning.regression import Regression
from hedgerow.rules.selection import around, summary
from hedgerow.shapes import Floats


class Blend(Rule):
    """The weights inside `Auto`.

    forecast = median + a (form − median) + b (balance − median), with a and b from a regression.
    Form trusts those who lately beat the median, and balance those who offset its own errors.
    """

    trust: ExpertTrust = ExpertTrust()
    shares: Regression = Regression(penalties=(10.0, 10.0), centre=1 / 3, growth=1.0)
    errors: Errors = Errors()

    pools = True

    median = PerCell()
    form = PerCell()
    balance = PerCell()

    def predict(
        self, forecasts: Floats, present: Floats, combined: Floats, weights: Floats
    ) -> None:
        self.errors.issue(len(combined))
        self.shares.solve()
        self.trust.weigh(len(present))
        for cell in range(len(combined)):
            combined[cell] = self.mix(cell, forecasts[cell], weights[cell])

    def divide(self, edge: float) -> tuple[float, float]:
        """The shares of form and balance, given the edge of those whom form trusts."""
        if not self.shares.pool.series:  # Until an outcome is known, all experts weigh the same.
            return 0.5, 0.5
        fitted = self.shares.theta.values
        # The median alone would rule out what one expert thinks possible.
        on_form, on_balance = larger(fitted[0], 1 / FREAK), larger(fitted[1], 1 / FREAK)
        on_median = larger(1 - on_form - on_balance, 0.0) / larger(edge, 1.0)
        unit = (1 - on_median) / (on_form + on_balance)
        return on_form * unit, on_balance * unit

    def mix(self, cell: int, forecasts: Floats, weights: Floats) -> float:
        """The blend for one cell. Fills in the weights that it implies."""
        trust, whole = self.trust, summary(forecasts)
        count, least, _, most = whole
        if count == 0:
            for i in range(len(weights)):
                weights[i] = 0.0
            return math.nan
        low, high = around(forecasts, whole, (count - 1) / 2)
        median = (low + high) / 2
        form = balance = edges = form_mass = balance_mass = at_low = at_high = 0.0
        for i in lanes(len(forecasts)):
            x, here = forecasts[i], not math.isnan(forecasts[i])
            form_trust, balance_trust = trust.form[i], trust.balance[i]
            deviation = x - median if here else 0.0
            form, balance = form + form_trust * deviation, balance + balance_trust * deviation
            form_trust, edge = form_trust if here else 0.0, trust.edge[i]
            form_mass, edges = form_mass + form_trust, edges + form_trust * edge
            balance_mass += balance_trust if here else 0.0
            at_low, at_high = at_low + ties(x, low), at_high + ties(x, high)
        form, balance = form / form_mass, balance / balance_mass
        self.median[cell], self.form[cell], self.balance[cell] = median, form, balance

        on_form, on_balance = self.divide(edges / form_mass)
        half = larger(1 - on_form - on_balance, 0.0) / 2
        per_low, per_high = half / at_low, half / at_high
        per_form, per_balance = on_form / form_mass, on_balance / balance_mass
        for i in lanes(len(weights)):
            x, weight = forecasts[i], per_form * trust.form[i] + per_balance * trust.balance[i]
            weight += (per_low if ties(x, low) else 0.0) + (per_high if ties(x, high) else 0.0)
            weights[i] = 0.0 if math.isnan(x) else weight
        # Rounding must not carry the blend outside the forecasts, and so below 0.
        return clamped(median + on_form * form + on_balance * balance, least, most)

    def learn(self, forecasts: Floats, present: Floats, combined: Floats, outcomes: Floats) -> None:
        errors, loss = self.errors, self.loss
        cells, novelty = errors.learn(combined, outcomes)
        self.trust.begin(len(present))
        for cell in range(len(combined)):
            ours, outcome, median = combined[cell], outcomes[cell], self.median[cell]
            if not (is_present(ours) and is_present(outcome)):
                continue
            level, balance = loss.level(cell), median + self.balance[cell]
            x, weight = forecasts[cell], errors.importance.of_cell(cell)
            self.trust.observe_losses(x, level, median, outcome, weight)
            self.trust.observe_offsets(x, balance, weight * errors.slope(level, balance, outcome))
            self.trust.observe_stakes(x, ours, weight * errors.slope_deviation(level, ours))
            terms, noise = (self.form[cell], self.balance[cell]), errors.noise(ours)
            # Where the members are far apart, the outcome is less certain than usual too.
            apart = larger(noise, larger(abs(terms[0]), abs(terms[1])))
            target = ours - median + errors.residual(level, ours, outcome)
            self.shares.observe(terms, target, math.sqrt(noise * apart), weight)
        self.trust.update(present, cells, novelty)
        self.shares.update(errors.weight(cells, novelty))


@inlined
def ties(forecast: float, middle: float) -> bool:
    return abs(forecast - middle) <= ROUNDING * abs(middle)

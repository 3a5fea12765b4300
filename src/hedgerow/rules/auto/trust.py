"""How much the blend's two weighted means trust each expert."""

import math

from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import clamped, exp, larger, smaller
from hedgerow.compiler.parts import Part, Scratch, pooled
from hedgerow.losses.base import THE_LOSS, differs
from hedgerow.rules.learning.constants import FREAK, LONG, PEERS, SHORT
from hedgerow.rules.learning.record import Row, Significance, Sum
from hedgerow.rules.learning.scale import Scale
from hedgerow.shapes import Floats


class ExpertTrust(Part):
    """trust = edge × exp(boldness × t), where t says how sure an expert's lead is.

    The edge says how large it is: the median's loss over the expert's. In each update call
    `begin`, then each `observe_` for each cell, and then `update`.
    """

    boldness: float = 1.4
    #: The pool's share in balance's t. The rest is the series' own, as biases differ among them.
    pool_share: float = 0.2
    #: Form's gain is the median's loss less the expert's.
    leads: Significance = Significance(SHORT)
    #: Balance's is its linearised regret, which finds the mixture whose errors cancel.
    offsets: Significance = Significance(LONG)
    stake_scale: Scale = Scale(SHORT)
    loss_scale: Scale = Scale()

    own_loss = Sum(LONG)
    median_loss = Sum(LONG)
    #: How many of the pool's series have scored each expert.
    series = pooled(Row())

    edge = Scratch()
    form = Scratch()
    balance = Scratch()

    # Sums over the cells of the update under way.
    new_loss = Scratch()
    new_median_loss = Scratch()
    new_offset = Scratch()
    new_stake = Scratch()

    loss = THE_LOSS

    def weigh(self, count: int) -> None:
        """Fill in `edge`, `form` and `balance`."""
        for i in lanes(count):
            share = PEERS / larger(self.series.values[i], PEERS)
            theirs = share * self.own_loss.pool.values[i]
            medians = share * self.median_loss.pool.values[i]
            # A short record counts for little. The doubt fades, so an exact expert is approached.
            sureness = 1 + medians * medians / 2
            self.edge[i] = edge = (1 + sureness * medians) / (1 + sureness * theirs)
            here, overall = self.offsets.in_series(i), self.offsets.in_pool(i, share)
            offset = here + self.pool_share * (overall - here)
            self.form[i] = edge * exp(self.boldness * self.leads.in_pool(i, share))
            self.balance[i] = edge * exp(self.boldness * offset)

    def begin(self, count: int) -> None:
        for i in lanes(count):
            self.new_loss[i] = self.new_median_loss[i] = 0.0
            self.new_offset[i] = self.new_stake[i] = 0.0

    def observe_losses(
        self, forecasts: Floats, level: float, median: float, outcome: float, weight: float
    ) -> None:
        least = self.loss.value_at(level, outcome, outcome)
        medians = weight * self.excess(level, median, outcome, least)
        for i in lanes(len(forecasts)):
            self.new_loss[i] += weight * self.excess(level, forecasts[i], outcome, least)
            self.new_median_loss[i] += 0.0 if math.isnan(forecasts[i]) else medians

    def excess(self, level: float, forecast: float, outcome: float, least: float) -> float:
        """The loss above the `least` possible, so that ratios of losses mean something."""
        above = self.loss.value_at(level, forecast, outcome) - least
        return above if differs(forecast, outcome) & (above > 0) else 0.0

    def observe_offsets(self, forecasts: Floats, balance: float, slope: float) -> None:
        for i in lanes(len(forecasts)):
            x = forecasts[i]
            self.new_offset[i] += slope * (balance - x) if differs(x, balance) else 0.0

    def observe_stakes(self, forecasts: Floats, ours: float, slope_deviation: float) -> None:
        """The gain or loss to be expected from each expert's distance, whatever the outcome."""
        for i in lanes(len(forecasts)):
            x = forecasts[i]
            self.new_stake[i] += slope_deviation * abs(x - ours) if differs(x, ours) else 0.0

    def update(self, present: Floats, cells: float, novelty: float) -> None:
        stakes = losses = count = 0.0
        for i in lanes(len(present)):
            stakes, count = stakes + self.new_stake[i], count + present[i]
            losses += self.new_loss[i] + self.new_median_loss[i]
        if stakes == 0:
            return
        self.stake_scale.add(stakes / count)
        self.loss_scale.add(losses / (2 * count))
        per_stake = 2 / (self.stake_scale.typical + stakes / count)
        # The gains of independent cells add up as the root of their number.
        per_gain = per_stake * math.sqrt(cells)
        per_loss = novelty / self.loss_scale.unit if losses else 0.0
        for i in lanes(len(present)):
            here, stake = present[i], smaller(per_stake * self.new_stake[i], FREAK)
            lead = per_gain * (self.new_median_loss[i] - self.new_loss[i])
            offset = per_gain * self.new_offset[i]
            self.series.values[i] += here * (self.leads.variance.own[i] == 0)
            self.leads.add(i, here, novelty, clamped(lead, -FREAK, FREAK), stake)
            self.offsets.add(i, here, novelty, clamped(offset, -FREAK, FREAK), stake)
            self.own_loss.add(i, here, per_loss * self.new_loss[i])
            self.median_loss.add(i, here, per_loss * self.new_median_loss[i])

"""Exponential weights against a small pool of experts that keep coming back."""

import math

import numpy as np

from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import exp, larger, log
from hedgerow.compiler.parts import PerExpert, Scalar, Scratch
from hedgerow.rules.backlog import Backlog
from hedgerow.rules.hedge import ExponentialWeights
from hedgerow.rules.history import History, entry_costs, switches
from hedgerow.rules.priors import PriorSetting
from hedgerow.rules.rates import RateSetting
from hedgerow.shapes import Floats, Integers


class GrowingSleepingHedge(ExponentialWeights):
    """Use it when experts keep arriving, and a few of them take turns at being best.

    Each expert has an awake and an asleep weight, both π / 2 on entry. Only the awake one, `u`,
    forecasts and learns. Before update t, a share 1 / t of each moves to the other.
    """

    eta: RateSetting = "auto"
    prior: PriorSetting = "cohort"
    gradient: bool = False

    guarantee = "Each of n distinct experts costs about log(2TΠ / π) / η, each switch 2 log T / η."

    log_asleep = PerExpert()
    stays = Scalar(math.log(2))
    moves = Backlog()
    #: The share that moves each way.
    flip = Scratch()
    #: The awake and asleep weights after the move, over the larger of the two before it.
    up = Scratch()
    down = Scratch()

    def waive(self, i: int) -> None:
        self.cost_waived[i] = self.entries.log_prior[i] + log(self.t + 1)

    def temper(self, power: float, count: int) -> None:
        self.u.raise_to(power, count)
        log_asleep: Floats = self.log_asleep
        for i in lanes(count):
            log_asleep[i] *= power

    def share(self, count: int) -> None:
        flip = 1 / (self.t + 1)
        for i in lanes(count):
            self.flip[i] = flip
        self.move(count)
        self.moves.add(1.0, count)
        self.stays = log(2 * (self.t + 1))

    def catch_up(self, count: int) -> None:
        """Each move shrinks awake − asleep by (t − 1) / (t + 1), so n of them make one."""
        t = self.t
        for i in lanes(count):
            n = self.moves.owed(i)
            self.flip[i] = n * (2 * t + 1 - n) / (2 * larger(t, 1.0) * (t + 1))
        self.move(count)
        self.moves.settle(count)

    def move(self, count: int) -> None:
        u, asleep = self.u, self.log_asleep
        for i in lanes(count):
            lead = u.logs[i] - asleep[i]
            lesser = exp(-abs(lead))
            up, down = (1.0, lesser) if lead > 0 else (lesser, 1.0)
            moved = self.flip[i] * (up - down)
            self.up[i], self.down[i] = up - moved, down + moved
            u.logs[i] = asleep[i] = larger(u.logs[i], asleep[i])
        # Apart, these short loops run faster than one long one.
        u.raise_to(1.0, count)
        for i in lanes(count):
            u.scaled[i] *= self.up[i]
        for i in lanes(count):
            u.logs[i] += log(self.up[i])
            asleep[i] += log(self.down[i])

    def sequence_cost(self, history: History, experts: Integers) -> tuple[int, float]:
        pool = np.unique(experts)
        n, t = len(pool), len(experts)
        entering = entry_costs(history, pool).sum() - n * math.log(n)
        return n, entering + n * math.log(2 * t) + 2 * np.log(switches(experts) + 1).sum()

"""A vote among experts who say 0 or 1."""

import math

from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import is_present, log, softmax
from hedgerow.compiler.parts import PerExpert
from hedgerow.errors import InputError
from hedgerow.losses.base import Loss
from hedgerow.losses.point import ZeroOne
from hedgerow.rules.base import WeightRule
from hedgerow.rules.conditions import Turns
from hedgerow.rules.priors import Entrants
from hedgerow.rules.settings import number, settle
from hedgerow.shapes import Floats

#: Shares of the vote this close to a half are a tie.
TIE = 1e-12


class WeightedMajority(WeightRule):
    """Use it when experts say yes or no, and mistakes are counted.

    Issue the side with more weight, then multiply each wrong expert's weight by 1 − ε.
    """

    epsilon: float = 0.25

    guarantee = "Mistakes are at most 2 log M / ε + 2 (1 + ε) times an expert's, for ε ≤ 1/2."

    log_weight = PerExpert()
    mistakes = PerExpert()
    certificate = PerExpert()
    entries = Entrants()
    turns = Turns()

    def __post_init__(self) -> None:
        super().__post_init__()
        settle(self, "epsilon", number("epsilon", self.epsilon, 0, 1))

    def weigh(self, present: Floats, weights: Floats) -> None:
        softmax(present, self.log_weight, weights)

    def predict(
        self, forecasts: Floats, present: Floats, combined: Floats, weights: Floats
    ) -> None:
        self.entries.admit(present)
        self.turns.issue()
        self.mix(forecasts, present, combined, weights)
        for cell in range(len(combined)):
            ayes = 0.0
            for i in lanes(weights.shape[1]):
                ayes += weights[cell, i] * (forecasts[cell, i] >= 0.5)
            if is_present(combined[cell]):
                combined[cell] = ayes >= 0.5 - TIE

    def learn(self, forecasts: Floats, present: Floats, combined: Floats, outcomes: Floats) -> None:
        penalty, refund = log(1 - self.epsilon), -log(1 - self.epsilon / 2)
        for cell in range(len(combined)):
            y, weight = outcomes[cell], self.loss.row_weight(cell)
            # When the vote was wrong, those present lost at least ε/2 of their weight. Giving
            # it back keeps them level with the absent, and so keeps the bound.
            relief = refund * self.loss.value(combined[cell], y)
            for i in lanes(len(present) if is_present(y) else 0):
                wrong, here = self.loss.value(forecasts[cell, i], y), is_present(forecasts[cell, i])
                self.mistakes[i] += wrong if here else 0.0
                self.log_weight[i] += weight * (penalty * wrong + relief) if here else 0.0
        self.certify(present)

    def certify(self, present: Floats) -> None:
        self.turns.learn()
        epsilon = self.epsilon
        start = 2 * log(self.entries.entered) / epsilon
        if self.turns.broken or epsilon > 0.5:
            start = math.nan
        for i in lanes(len(present)):
            if present[i] > 0:
                self.certificate[i] = start + (1 + 2 * epsilon) * self.mistakes[i]

    def check(self, loss: Loss) -> None:
        if type(loss).value is not ZeroOne.value:
            raise InputError("weighted-majority counts mistakes: give it loss='zero-one'.")

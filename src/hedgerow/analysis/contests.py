"""One forecaster against another, like for like, and whether the gap is more than noise."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hedgerow.analysis.scores import Scorecard
from hedgerow.analysis.uncertainty import RISK, Uncertainty, uncertainty_of
from hedgerow.engine.panel import AFTERWARDS
from hedgerow.shapes import Floats

#: Losses this close, relative to their size, differ only by rounding.
ROUNDING = 1e-10

Finding = Literal["lower", "higher", "unclear", "same"]


@dataclass(frozen=True)
class Contest:
    """A mean loss against a reference's, on the forecasts that both made."""

    name: str
    forecasts: int
    loss: float
    reference: float
    difference: float
    """`loss - reference`, summed item by item so that one huge shared loss hides nothing."""
    uncertainty: Uncertainty

    @property
    def finding(self) -> Finding:
        if not self.difference:
            return "same"
        if abs(self.difference) > self.uncertainty.margin:
            return "lower" if self.difference < 0 else "higher"
        return "unclear"

    @property
    def change(self) -> float:
        """The difference, as a share of the reference's loss."""
        return self._share(self.difference) if self.difference else 0.0

    @property
    def interval(self) -> tuple[float, float]:
        """Around `change`. It stops at −100%, no loss at all, unless losses can be negative."""
        reach = self._share(self.uncertainty.margin)
        floor = -1.0 if self.change >= -1 else -math.inf
        return float(np.maximum(self.change - reach, floor)), self.change + reach

    def stands_out(self, finding: Finding, among: int) -> bool:
        """Whether luck would seldom give this finding to even one of so many contests."""
        # Bonferroni's bound, on the one side that is asked about.
        return self.finding == finding and among * self.uncertainty.chance / 2 < RISK

    def _share(self, amount: float) -> float:
        return amount / abs(self.reference) if self.reference else math.nan


class PairedTest:
    """Compares two forecasters item by item, on a scorecard's outcomes."""

    def __init__(self, card: Scorecard) -> None:
        self.card, panel = card, card.panel
        clocks, ranks = np.unique(panel.clock, return_inverse=True)
        self.times = panel.per_item(ranks)
        learnt = card.scored & (panel.due < AFTERWARDS)
        waits = np.searchsorted(clocks, panel.due[learnt]) - self.times[learnt]
        #: The number of times within which nine in ten of the outcomes were known.
        self.overlap = int(np.quantile(waits, 0.9, method="higher")) if len(waits) else 1

    def contest(self, name: str, losses: Floats, reference: Floats) -> Contest:
        """Both are items x columns, as `Scorecard.losses_of` gives them."""
        both = ~np.isnan(losses + reference)
        items = both.any(axis=1)
        if not items.any():
            return Contest(name, 0, 0.0, 0.0, 0.0, Uncertainty())
        # As in the scores, pinball loss is also averaged over its levels.
        weights = self.card.row_weight[items]
        unit = np.average(both[items].sum(axis=1), weights=weights) if self.card.levels else 1
        ours, theirs = (each.sum(axis=1, where=both)[items] / unit for each in (losses, reference))
        differences = ours - theirs
        differences[np.abs(differences) <= ROUNDING * np.abs(theirs)] = 0
        loss, other, difference = np.average([ours, theirs, differences], 1, weights).tolist()
        # An item pulls a weighted mean away from where it lies in proportion to its weight.
        pulls = (differences - difference) * weights / weights.mean()
        noise = uncertainty_of(difference + pulls, self.times[items], self.overlap)
        return Contest(name, len(ours), loss, other, difference, noise)

"""Forecasts that were made from a rule's output, and that have a score of their own.

Draws are taken by the rule's weights and judged by the CRPS. A hub rounds and clips the rule's
quantiles, and judges some of them by the weighted interval score.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from hedgerow.analysis.scores import BASELINES, Scorecard
from hedgerow.losses.point import Linear
from hedgerow.shapes import Floats, Integers


@dataclass(frozen=True, kw_only=True)
class Issued:
    """Items are in the order of the rule's own scorecard."""

    measure: str
    forecasts: Floats
    """Items x columns. Draws are given by their quantiles, or by their mean."""
    judged: pl.DataFrame
    """The `loss` of each `item` that is scored, by the `name` and `kind` of its forecaster."""
    are_draws: bool = False
    on_log_scale: bool = False
    thresholds: tuple[str, ...] | None = None
    """The names of thresholds that the rule knew by number."""

    @cached_property
    def scores(self) -> Floats:
        """Per item, and NaN for one that is not scored."""
        return self._scores_of("combined")

    @cached_property
    def baselines(self) -> dict[str, Floats]:
        """The same for the mean and, but for draws, the median."""
        kinds = ["mean"] if self.are_draws else ["mean", "median"]
        return {kind: self._scores_of(kind) for kind in kinds}

    def _scores_of(self, kind: str) -> Floats:
        own = self.judged.filter(kind=kind)
        return by_item(own["item"].to_numpy(), own["loss"].to_numpy(), len(self.forecasts))

    def forecast_card(self, card: Scorecard) -> Scorecard:
        """The rule's scorecard with these forecasts, on only the items that are scored."""
        return _Selection(card.panel, card.loss, self.forecasts, card.levels, self.scores)

    def score_card(self, card: Scorecard) -> Scorecard:
        """A scorecard whose forecasts are the scores themselves, as those of `allocate` are."""
        seats = np.zeros(len(card.panel.forecasts) // card.panel.columns)
        panel, ours = replace(card.panel, columns=1, forecasts=seats), self.scores[:, None]
        entries, names = Scorecard(panel, Linear(), ours).entries, pl.Series(panel.names)
        seated = pl.DataFrame({"item": entries.item, "name": names[entries.expert]})
        experts = self.judged.filter(~pl.col("kind").is_in(BASELINES))
        theirs = seated.join(experts, seated.columns, "left", maintain_order="left")
        panel = replace(panel, forecasts=theirs["loss"].to_numpy(), outcomes=0 * self.scores)
        return Scorecard(panel, Linear(), ours)


@dataclass(frozen=True)
class _Selection(Scorecard):
    scores: Floats | float = 0.0

    @cached_property
    def targets(self) -> Floats:
        return np.where(np.isnan(self.scores).reshape(-1, 1), np.nan, super().targets)


def by_item(item: Integers, values: Floats, items: int) -> Floats:
    """Each value in the place of its item, with NaN elsewhere."""
    placed = np.full((items, *values.shape[1:]), np.nan)
    placed[item] = values
    return placed

"""The answers to all six questions, for one run. Each is worked out on first use."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.report.explain.choice import Choice
from hedgerow.report.explain.explanation import Explanation, explain
from hedgerow.report.source import Source
from hedgerow.report.story import contexts, dropping, rivals
from hedgerow.report.story.alerts import AlertStory
from hedgerow.report.story.forecast import Forecast
from hedgerow.report.story.regret import Regret, regrets
from hedgerow.report.story.scope import Scope
from hedgerow.report.story.series import Overview
from hedgerow.report.story.trust import Trust

#: Of the largest, the best and the worst series each.
PICKS, PICKS_PER_PAGE = 5, 15
MOST_LISTED_EXPERTS = 500


class Exhibit(NamedTuple):
    """A table that a particular command adds, and perhaps the rows of an interval chart."""

    title: str
    caption: str
    table: pl.DataFrame
    conclusion: str = ""
    chart: pl.DataFrame | None = None


class View(Scope):
    """The answers that depend on which series the reader picks."""

    @property
    def name(self) -> str:
        return "All series" if self.series is None else str(self.source.series_names[self.series])

    @cached_property
    def forecast(self) -> Forecast:
        return Forecast(self)

    @cached_property
    def move(self) -> Explanation | None:
        try:
            return explain(self, Choice())
        except InputError:  # No forecast may have been issued.
            return None

    @cached_property
    def trust(self) -> Trust:
        return Trust(self)

    @cached_property
    def contexts(self) -> dict[str, pl.DataFrame]:
        return contexts.weights(self.source, self.items["item"].to_numpy(), lately=True)

    @property
    def scoring(self) -> Scope:
        return Scope(self.source.scoring, self.series) if self.source.issued else self


@dataclass(frozen=True)
class Story:
    source: Source
    exhibit: Exhibit | None = None
    heading: str = ""
    sharing: int = 1
    """How many stories share the page, and so its budget of size and time."""

    @property
    def many_series(self) -> bool:
        return len(self.source.series_names) > 1

    @cached_property
    def whole(self) -> View:
        return View(self.source, None if self.many_series else 0)

    @cached_property
    def rivals(self) -> rivals.Rivals:
        return rivals.Rivals(self.source.scoring)

    @cached_property
    def overview(self) -> Overview:
        return Overview(self.source.scoring, max(1, min(PICKS, PICKS_PER_PAGE // self.sharing)))

    @cached_property
    def views(self) -> list[View]:
        picked = dict.fromkeys(self.overview.picks["series"] if self.many_series else ())
        return [self.whole, *(View(self.source, series) for series in picked)]

    @cached_property
    def regrets(self) -> dict[int | None, Regret]:
        return regrets(self.source.scoring, [view.scoring for view in self.views])

    @cached_property
    def dropping(self) -> dropping.Dropping | None:
        if np.count_nonzero(~self.source.shadows) < 2 or not self.source.card.scored.any():
            return None
        return dropping.Dropping(self.whole, dropping.WORK // self.sharing)

    @cached_property
    def alerts(self) -> AlertStory | None:
        if (result := self.source.result) is None or result.noticed.table.is_empty():
            return None
        return AlertStory(self.whole, result.noticed, result.prepared.times)

    @cached_property
    def experts(self) -> pl.DataFrame:
        """The scores of those who forecast, with their tenures. The most trusted come first."""
        trials = self.dropping.trials if self.dropping else []
        changes = {trial.experts[0]: trial.contest.change for trial in trials}
        without = pl.col("code").replace_strict(changes, default=None, return_dtype=pl.Float64)
        tenures = self.whole.experts.select("code", "now", "first", "last", without=without)
        table = self.source.scoring.scores.join(tenures, "code")
        return table.sort(-pl.col("now"), -pl.col("forecasts"), "code").head(MOST_LISTED_EXPERTS)

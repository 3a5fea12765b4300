"""The answers to all six questions, for one run."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from hedgerow.analysis.contests import Contest
from hedgerow.errors import InputError
from hedgerow.report.explain.choice import Choice
from hedgerow.report.explain.explanation import Explanation, explain
from hedgerow.report.source import Source
from hedgerow.report.story import contexts, dropping, quality, rivals, series
from hedgerow.report.story.alerts import AlertStory, alerts
from hedgerow.report.story.forecast import Forecast, forecast
from hedgerow.report.story.regret import Regret, regrets
from hedgerow.report.story.scope import Scope
from hedgerow.report.story.trust import Trust, trust, weights_now

#: Of the largest, the best and the worst series each.
PICKS, PICKS_PER_PAGE = 5, 15
MOST_LISTED_EXPERTS = 500


@dataclass(frozen=True)
class View:
    """The answers that depend on which series the reader picks. None is all of them."""

    series: int | None
    name: str
    forecast: Forecast | None
    move: Explanation | None
    trust: Trust
    contexts: dict[str, pl.DataFrame]
    regret: Regret | None

    @property
    def key(self) -> str:
        return "all" if self.series is None else str(self.series)


@dataclass(frozen=True)
class Story:
    """Each part is worked out on first use."""

    source: Source
    sharing: int = 1
    """How many stories share the page, and so its budget of size and time."""

    @property
    def many_series(self) -> bool:
        return len(self.source.series_names) > 1

    @cached_property
    def contests(self) -> list[Contest]:
        return rivals.contests(self.source.scoring)

    @property
    def headline(self) -> str:
        return rivals.headline(self.contests[:-1])

    @property
    def rivals_frame(self) -> pl.DataFrame:
        return rivals.as_frame(self.contests, rivals.AGAINST_A_RIVAL)

    @cached_property
    def overview(self) -> series.Overview:
        return series.overview(self.source.scoring)

    @cached_property
    def picks(self) -> pl.DataFrame:
        return self.overview.picks(max(1, min(PICKS, PICKS_PER_PAGE // self.sharing)))

    @cached_property
    def views(self) -> list[View]:
        picked = [None] * self.many_series + [*dict.fromkeys(self.picks["series"])]
        behind = regrets(self.source.scoring, picked)
        return [self._view(code, behind.get(code)) for code in picked]

    @cached_property
    def dropping(self) -> dropping.Dropping:
        return dropping.dropping(self.source, dropping.WORK // self.sharing)

    @property
    def dropping_frame(self) -> pl.DataFrame:
        return rivals.as_frame(
            [trial.contest for trial in self.dropping.extremes], dropping.VERDICTS
        )

    @cached_property
    def faults(self) -> list[str]:
        return quality.faults(self.source)

    @property
    def adjustments(self) -> list[str]:
        """Nothing but the weights moves a draw."""
        return [] if self.source.are_draws else quality.adjustments(self.source)

    @cached_property
    def calibration(self) -> pl.DataFrame | None:
        return quality.calibration(self.source)

    @cached_property
    def coverage(self) -> dict[str, float]:
        return quality.coverage(self.source)

    @cached_property
    def alerts(self) -> AlertStory | None:
        return alerts(self.source)

    @property
    def forecasters(self) -> int:
        """The experts who made any forecast."""
        return self.views[0].trust.experts

    @property
    def span(self) -> tuple[object, object]:
        return self.source.times.min(), self.source.times.max()

    @cached_property
    def experts(self) -> pl.DataFrame:
        """The scores of those who forecast, with their tenures. The most trusted come first."""
        scope, times = Scope(self.source), self.source.times
        first, last = scope.tenures
        without = {trial.experts[0]: trial.contest.change for trial in self.dropping.trials}
        table = self.source.scoring.scores.drop_nulls("code").with_columns(
            weight=weights_now(scope),
            first=times[first],
            last=times[last],
            without=pl.col("code").replace_strict(without, default=None, return_dtype=pl.Float64),
        )
        table = table.filter(first >= 0).sort(
            "weight", "forecasts", descending=True, maintain_order=True
        )
        return table.head(MOST_LISTED_EXPERTS)

    def _view(self, code: int | None, regret: Regret | None) -> View:
        source, scope, move = self.source, Scope(self.source, code), None
        with suppress(InputError):  # No forecast may have been issued.
            move = explain(source, Choice(), code)
        return View(
            code,
            "All series" if code is None else source.series_names[code],
            None if code is None else forecast(scope),
            move,
            trust(scope),
            contexts.weights(source, np.r_[scope.items], lately=True),
            regret,
        )

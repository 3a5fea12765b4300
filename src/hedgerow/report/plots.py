"""The report's charts, one at a time."""

import altair as alt
import numpy as np

from hedgerow.errors import InputError
from hedgerow.report.charts import forecast, regret, scores, trust
from hedgerow.report.charts.style import Chart
from hedgerow.report.explain.choice import Choice, matches
from hedgerow.report.explain.explanation import explain
from hedgerow.report.finished import source_of
from hedgerow.report.story.quality import calibration
from hedgerow.report.story.regret import regrets
from hedgerow.report.story.whole import Story, View
from hedgerow.reportable import Reportable
from hedgerow.tables.wording import listing


class Plots:
    """Each method gives an Altair chart, whose `data` is the frame that it draws.

    `series` picks one series: by its value in the series column, or by a tuple for several columns.
    """

    def __init__(self, shown: Reportable) -> None:
        self._source = source_of(shown)
        self._story = Story(self._source)

    def scores(self) -> Chart:
        """The change in loss against the mean, the median and the best expert, with intervals."""
        return scores.against_rivals(self._scored().rivals.frame)

    def forecast(self, series: object = None) -> Chart:
        """The latest forecasts and outcomes, by default of the series with the most loss."""
        code = self._story.overview.largest if series is None else self._view(series).series
        return forecast.forecast(View(self._source, code).forecast.frame)

    def explain(self, time: object = None, **choice: object) -> Chart:
        """Why a forecast moved, as a waterfall. The arguments are those of `result.explain`."""
        if (steps := explain(self._story.whole, Choice(time, **choice)).steps).is_empty():
            raise InputError("There is no earlier forecast to compare with, so no move to draw.")
        return forecast.move(steps)

    def contexts(self, column: str | None = None, series: object = None) -> Chart:
        """The experts' weights at each value of a context column, by default the first."""
        tables = self._view(series).contexts
        if (column := column or next(iter(tables), "")) not in tables:
            raise InputError(f"This run's context columns are: {listing(tables) or 'none'}.")
        return trust.contexts(tables[column])

    def weights(self, series: object = None) -> Chart:
        """Weights over time, stacked."""
        return trust.stack(self._view(series).trust.stack)

    def roster(self, series: object = None) -> Chart:
        """When the leading experts were present, and their weights."""
        return trust.roster(self._view(series).trust.roster)

    def dropping(self) -> Chart:
        """The change in loss when the rule is run again without each expert."""
        if (found := self._scored().dropping) is None:
            raise InputError("There is only one expert, so none can be dropped.")
        return scores.without_experts(found.frame)

    def regret(self, series: object = None) -> Chart | alt.VConcatChart:
        """Regret over time. Under it is the certificate, for one series and a rule that has one."""
        scope = self._view(series).scoring
        if (found := regrets(scope.source, [scope]).get(scope.series)) is None:
            raise InputError("No forecast has an outcome yet, so there is no regret to draw.")
        paths = regret.paths(found.paths)
        return paths if found.ledger is None else regret.stacked(paths, regret.ledger(found.ledger))

    def calibration(self) -> Chart:
        """How often the stated quantiles, probabilities or intervals came true."""
        if (frame := calibration(self._source)) is None:
            raise InputError("Calibration needs outcomes, and quantiles, probabilities or a band.")
        return scores.calibration(frame)

    def alerts(self) -> Chart:
        """When each kind of alert was raised."""
        if (found := self._story.alerts) is None:
            raise InputError("This run raised no alert, so there is nothing to draw.")
        return trust.alerts(found.timeline)

    def _scored(self) -> Story:
        if not self._source.card.scored.any():
            raise InputError("No forecast has an outcome yet, so there are no scores to draw.")
        return self._story

    def _view(self, series: object) -> View:
        if series is None:
            return self._story.whole
        if len(found := np.flatnonzero(matches(self._source, "series", series))) != 1:
            keys = listing(self._source.series_keys.columns)
            raise InputError(f"There is no one series {series!r}. Give: {keys}.")
        return View(self._source, int(found[0]))

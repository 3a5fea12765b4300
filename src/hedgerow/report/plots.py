"""The report's charts, one at a time."""

import altair as alt
import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.report.charts import forecast, regret, scores, trust
from hedgerow.report.charts.names import defused
from hedgerow.report.charts.style import Chart, Draw
from hedgerow.report.explain.choice import Choice, matches
from hedgerow.report.explain.explanation import explain
from hedgerow.report.finished import Finished, source_of
from hedgerow.report.story import contexts
from hedgerow.report.story import forecast as forecast_story
from hedgerow.report.story import trust as trust_story
from hedgerow.report.story.regret import regrets
from hedgerow.report.story.scope import Scope
from hedgerow.report.story.whole import Story
from hedgerow.tables.wording import listing


class Plots:
    """Each method gives an Altair chart, whose `data` is the frame that it draws.

    `series` picks one series: by its value in the series column, or by a tuple for several columns.
    """

    def __init__(self, shown: Finished) -> None:
        self._source = source_of(shown)
        self._story = Story(self._source)

    def scores(self) -> Chart:
        """The change in loss against the mean, the median and the best expert, with intervals."""
        return _draw(scores.against_rivals, self._scored().rivals_frame)

    def forecast(self, series: object = None) -> Chart:
        """The latest forecasts and outcomes, by default of the series with the most loss."""
        code = self._story.overview.largest if series is None else self._code(series)
        return _draw(forecast.forecast, forecast_story.forecast(Scope(self._source, code)).frame)

    def explain(self, time: object = None, **choice: object) -> Chart:
        """Why a forecast moved, as a waterfall. The arguments are those of `result.explain`."""
        if (steps := explain(self._source, Choice(time, **choice)).steps).is_empty():
            raise InputError("There is no earlier forecast to compare with, so no move to draw.")
        return _draw(forecast.move, steps)

    def contexts(self, column: str | None = None, series: object = None) -> Chart:
        """The experts' weights at each value of a context column, by default the first."""
        tables = contexts.weights(self._source, np.r_[self._scope(series).items], lately=True)
        if (column := column or next(iter(tables), "")) not in tables:
            raise InputError(f"This run's context columns are: {listing(tables) or 'none'}.")
        return _draw(trust.contexts, tables[column])

    def weights(self, series: object = None) -> Chart:
        """Weights over time, stacked."""
        return _draw(trust.stack, trust_story.trust(self._scope(series)).stack)

    def roster(self, series: object = None) -> Chart:
        """When the leading experts were present, and their weights."""
        return _draw(trust.roster, trust_story.trust(self._scope(series)).roster)

    def dropping(self) -> Chart:
        """The change in loss when the rule is run again without each expert."""
        if not self._scored().dropping.trials:
            raise InputError("There is only one expert, so none can be dropped.")
        return _draw(scores.without_experts, self._story.dropping_frame)

    def regret(self, series: object = None) -> Chart | alt.VConcatChart:
        """Regret over time. Under it is the certificate, for one series and a rule that has one."""
        code = self._scope(series).series
        if (found := regrets(self._source.scoring, [code]).get(code)) is None:
            raise InputError("No forecast has an outcome yet, so there is no regret to draw.")
        paths = _draw(regret.paths, found.paths)
        if found.ledger is None:
            return paths
        return regret.stacked(paths, _draw(regret.ledger, found.ledger))

    def calibration(self) -> Chart:
        """How often the stated quantiles, probabilities or intervals came true."""
        if (frame := self._story.calibration) is None:
            raise InputError("Calibration needs outcomes, and quantiles, probabilities or a band.")
        return _draw(scores.calibration, frame)

    def alerts(self) -> Chart:
        """When each kind of alert was raised."""
        if (found := self._story.alerts) is None:
            raise InputError("This run raised no alert, so there is nothing to draw.")
        return _draw(trust.alerts, found.timeline)

    def _scored(self) -> Story:
        if not self._source.card.scored.any():
            raise InputError("No forecast has an outcome yet, so there are no scores to draw.")
        return self._story

    def _scope(self, series: object) -> Scope:
        everything = None if self._story.many_series else 0
        return Scope(self._source, everything if series is None else self._code(series))

    def _code(self, series: object) -> int:
        if len(found := np.flatnonzero(matches(self._source, "series", series))) != 1:
            keys = listing(self._source.series_keys.columns)
            raise InputError(f"There is no one series {series!r}. Give: {keys}.")
        return int(found[0])


def _draw(chart: Draw, frame: pl.DataFrame) -> Chart:
    return chart(defused(frame))

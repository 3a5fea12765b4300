"""The alerts of a stream, worked out from its calls when they are read.

A stream's series share no clock. So its calls are cut into sweeps, which stand for a table's
times: a sweep ends when one of its series is forecast again.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from hedgerow.analysis.alerts.checks import FEW_SERIES
from hedgerow.analysis.alerts.grouping import Alert, alerts_table, grouped
from hedgerow.analysis.alerts.past import Past
from hedgerow.analysis.alerts.review import Portion, review
from hedgerow.analysis.scores import Scorecard
from hedgerow.engine.panel import Panel
from hedgerow.rounds.events import Issue, Outcome, Undo
from hedgerow.shapes import offsets
from hedgerow.store.calls import Calls
from hedgerow.stream.recent import Call
from hedgerow.stream.state import Stream

#: Its calls, each with whether its series had been forecast in the sweep by then.
Sweep = list[tuple[Call, bool]]


class StreamAlerts:
    """Each reading reviews only the calls since the last, and the sweep that is still open."""

    def __init__(self) -> None:
        self._start()

    def read(self, stream: Stream, log: Calls | None) -> pl.DataFrame:
        closed = self._cut(self._logged(stream, log) if log else stream.recent.unread(stream))
        is_named = any(name is not None for name in self._series)
        series = pl.DataFrame([_column("series", self._series)] * is_named)
        if closed:
            told, self._past = self._review(stream, closed, series, is_open=False)
            self._told += told
        latest = self._review(stream, [self._sweep], series, is_open=True)[0] if self._sweep else []
        gone = {("absent", str(name)) for name in {*stream.names} - {*stream.experts}}
        rows = [row for row in self._told + latest if (row[0].kind, row[0].expert) not in gone]
        times = _column("time", [time for _, time in rows])
        return alerts_table([alert for alert, _ in rows], times, series)

    def _start(self) -> None:
        self._past, self._position, self._rounds = Past(), 0, 0
        self._series: dict[Hashable, int] = {}
        self._experts: dict[Hashable, int] = {}
        self._told: list[tuple[Alert, Hashable]] = []
        self._sweep: Sweep = []
        #: By series: the place of its round in the sweep.
        self._places: dict[Hashable, int] = {}

    def _logged(self, stream: Stream, log: Calls) -> list[Call]:
        events, kind, calls = [*log.after(self._position)], stream.kind, []
        if self._position and any(isinstance(event, Undo) for event in events):
            self._start()
            events = [*log.after(0)]
        issues = {event.id: event for event in events if isinstance(event, Issue)}

        def call(issue: Issue) -> Call:
            experts, values = kind.read(issue.forecasts, Counter())
            shadows = (*stream.method.shadows.at(issue.id),)
            time = self._rounds - 1 if issue.key is None else issue.key
            numbers = values, np.asarray(issue.issued)
            return Call(issue.series, time, (*experts,), *numbers, shadows=shadows)

        for event in events:
            if isinstance(event, Issue):
                self._rounds += event.replaces is None
                calls.append(call(event)._replace(is_reissue=event.replaces is not None))
            elif isinstance(event, Outcome):
                issue = issues.get(event.round) or log.issue(event.round)
                given = {item: kind.number(outcome) for item, outcome in event.outcomes.items()}
                outcomes = [given.get(item, np.nan) for item in issue.items or (None,)]
                calls.append(call(issue)._replace(outcomes=outcomes))
            self._position = event.id
        return calls

    def _cut(self, calls: Iterable[Call]) -> list[Sweep]:
        """Add calls to the open sweep. Returns the sweeps that they close."""
        closed = []
        for call in calls:
            self._series.setdefault(call.series, len(self._series))
            place = self._places.get(call.series)
            if call.is_reissue:  # In a sweep that is over, the first issue stands.
                if place is not None:
                    self._sweep[place] = call, True
                continue
            if not call.outcomes:
                if place is not None:
                    closed.append(self._sweep)
                    self._sweep, self._places = [], {}
                self._places[call.series] = len(self._sweep)
            self._sweep.append((call, call.series in self._places))
        return closed

    def _review(
        self,
        stream: Stream,
        sweeps: Sequence[Sweep],
        series: pl.DataFrame,
        *,
        is_open: bool,
    ) -> tuple[list[tuple[Alert, Hashable]], Past]:
        """Every call is a round of the panel, though those that bring outcomes are not fresh."""
        rows = [(call, k, k + late) for k, sweep in enumerate(sweeps) for call, late in sweep]
        rows.sort(key=lambda row: self._series[row[0].series])
        calls, clock, due = zip(*rows, strict=True)
        items, _, widths = np.array([call.forecasts.shape for call in calls]).T
        seats = [(name, name in call.shadows) for call in calls for name in call.experts]
        roster = [self._experts.setdefault(name, len(self._experts)) for name, _ in seats]
        outcomes = [y for call in calls for y in call.outcomes or [np.nan] * len(call.forecasts)]
        loss = stream.kind.loss
        panel = Panel(
            names=[*self._experts],
            pool=np.zeros(len(self._series), np.int64),
            series=np.array([self._series[call.series] for call in calls]),
            clock=np.array(clock),
            item_start=offsets(items),
            roster_start=offsets(widths),
            roster=np.array(roster, np.int64),
            forecasts=np.concatenate([call.forecasts.ravel() for call in calls]),
            outcomes=np.array(outcomes, np.float64),
            due=np.repeat(due, items),
            columns=loss.columns,
            shadowed=np.array([shadowed for _, shadowed in seats], np.bool_),
        )
        issued = np.concatenate([call.issued.ravel() for call in calls]).reshape(-1, loss.columns)
        fresh, every = np.array([not c.outcomes for c in calls]), np.ones(len(issued), np.bool_)
        portion = Portion(fresh, settled=every, ahead=every & is_open)
        findings, past = review(Scorecard(panel, loss, issued), self._past, portion)
        if is_open:  # Its other series may be yet to come.
            findings = findings[findings["check"] != FEW_SERIES]
        told: list[tuple[Alert, Hashable]] = []
        for alert in grouped(findings, panel.names, series):
            if alert.round is None:
                told.append((alert, None))
            elif alert.expert not in [*map(str, calls[alert.round].shadows)]:  # Even if absent.
                told.append((alert, calls[alert.round].time))
        return told, past


def _column(name: str, values: Iterable[Any]) -> pl.Series:
    """In their own type if they share a plain one, and otherwise as text."""
    values = [*values]
    types = {type(value) for value in values if value is not None}
    if len(types) == 1 and issubclass(types.pop(), int | float | date | np.number):
        return pl.Series(name, values, strict=False)
    return pl.Series(name, [None if value is None else str(value) for value in values], pl.String)

"""The alerts of a stream, worked out from its calls when they are read.

A stream's series share no clock. So its calls are cut into sweeps, which stand for a table's
times: a sweep ends when one of its series is forecast again.
"""

from collections.abc import Hashable, Iterable, Sequence
from datetime import date
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hedgerow.analysis.alerts.checks import FEW_SERIES
from hedgerow.analysis.alerts.grouping import Alert, alerts_table, grouped
from hedgerow.analysis.alerts.past import Past
from hedgerow.analysis.alerts.review import Portion, review
from hedgerow.analysis.scores import Scorecard
from hedgerow.engine.panel import Panel
from hedgerow.shapes import offsets
from hedgerow.stream.log import LoggedStream
from hedgerow.stream.state import Stream
from hedgerow.stream.values import Answer
from hedgerow.stream.waiting import Outcomes, Round


class Reading(NamedTuple):
    """A round being issued, or some of its items getting these outcomes."""

    round: Round
    outcomes: Outcomes
    time: Hashable
    """The key, or without one the round's number."""
    issued: Answer


#: Its calls, each with whether its series had been forecast in the sweep by then.
Sweep = list[tuple[Reading, bool]]


class StreamAlerts:
    """Each reading reviews only the calls since the last, and the sweep that is still open."""

    def __init__(self) -> None:
        self._start()

    def read(self, stream: Stream) -> pl.DataFrame:
        closed = self._cut(self._unread(stream))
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
        self._past, self._position = Past(), 0
        self._series: dict[Hashable, int] = {}
        self._experts: dict[Hashable, int] = {}
        self._told: list[tuple[Alert, Hashable]] = []
        self._sweep: Sweep = []
        #: By series: the place of its round in the sweep.
        self._places: dict[Hashable, int] = {}

    def _unread(self, stream: Stream) -> list[Reading]:
        if (
            self._position
            and isinstance(stream, LoggedStream)
            and stream.calls.has_undone(self._position)
        ):
            self._start()
        calls, self._position = stream.calls_after(self._position), stream.position
        readings, rounds, issued = [], stream.rounds, cache(stream.issued)
        for round_, outcomes in reversed(calls):
            time = rounds - 1 if round_.key is None else round_.key
            readings.append(Reading(round_, outcomes, time, issued(round_)))
            rounds -= not (outcomes or round_.is_reissue)
        return readings[::-1]

    def _cut(self, calls: Iterable[Reading]) -> list[Sweep]:
        """Add calls to the open sweep. Returns the sweeps that they close."""
        closed = []
        for call in calls:
            series = call.round.series
            self._series.setdefault(series, len(self._series))
            place = self._places.get(series)
            if call.round.is_reissue and not call.outcomes:  # In a past sweep, the first stands.
                if place is not None:
                    self._sweep[place] = call, True
                continue
            if not call.outcomes:
                if place is not None:
                    closed.append(self._sweep)
                    self._sweep, self._places = [], {}
                self._places[series] = len(self._sweep)
            self._sweep.append((call, series in self._places))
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
        rows.sort(key=lambda row: self._series[row[0].round.series])
        calls, clock, due = zip(*rows, strict=True)
        blocks, kind = [call.issued.block for call in calls], stream.kind
        items, _, widths = np.array([block.values.shape for block in blocks]).T
        shadows = [stream.method.shadows.at(call.round.id) for call in calls]
        seats = [
            (n, n in hidden) for b, hidden in zip(blocks, shadows, strict=True) for n in b.names
        ]
        roster = [self._experts.setdefault(name, len(self._experts)) for name, _ in seats]
        outcomes = [kind.numbers(dict(c.outcomes), c.round.items or (None,)) for c in calls]
        loss = kind.loss
        panel = Panel(
            names=[*self._experts],
            pool=np.zeros(len(self._series), np.int64),
            series=np.array([self._series[call.round.series] for call in calls]),
            clock=np.array(clock),
            item_start=offsets(items),
            roster_start=offsets(widths),
            roster=np.array(roster, np.int64),
            forecasts=np.concatenate([block.values.ravel() for block in blocks]),
            outcomes=np.concatenate(outcomes),
            due=np.repeat(due, items),
            columns=loss.columns,
            shadowed=np.array([shadowed for _, shadowed in seats], np.bool_),
        )
        issued = np.concatenate([c.issued.combined for c in calls], None).reshape(-1, loss.columns)
        fresh, every = np.array([not c.outcomes for c in calls]), np.ones(len(issued), np.bool_)
        portion = Portion(fresh, settled=every, ahead=every & is_open)
        findings, past = review(Scorecard(panel, loss, issued), self._past, portion)
        if is_open:  # Its other series may be yet to come.
            findings = findings[findings["check"] != FEW_SERIES]
        told: list[tuple[Alert, Hashable]] = []
        for alert in grouped(findings, panel.names, series):
            if alert.round is None:
                told.append((alert, None))
            elif alert.expert not in [*map(str, shadows[alert.round])]:  # Even if absent.
                told.append((alert, calls[alert.round].time))
        return told, past


def _column(name: str, values: Iterable[Any]) -> pl.Series:
    """In their own type if they share a plain one, and otherwise as text."""
    values = [*values]
    types = {type(value) for value in values if value is not None}
    if len(types) == 1 and issubclass(types.pop(), int | float | date | np.number):
        return pl.Series(name, values, strict=False)
    return pl.Series(name, [None if value is None else str(value) for value in values], pl.String)

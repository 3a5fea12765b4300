"""A stream that keeps every event in a database, which threads and processes may share."""

import math
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from operator import attrgetter, or_
from pathlib import Path
from typing import Self

import numpy as np

from hedgerow.engine.fields import fingerprint
from hedgerow.engine.program import program_for
from hedgerow.errors import InputError
from hedgerow.losses import Loss
from hedgerow.rounds.events import (
    Backtest,
    ByName,
    Configure,
    Discard,
    Event,
    Issue,
    Outcome,
    Revise,
    Undo,
)
from hedgerow.rounds.replay import replay
from hedgerow.rules import Rule
from hedgerow.store import names
from hedgerow.store.calls import Calls
from hedgerow.store.connection import SharedConnection
from hedgerow.store.log import EventLog, SavedCheckpoint, agree
from hedgerow.store.recipes import holds_code
from hedgerow.stream import archive
from hedgerow.stream.method import Method
from hedgerow.stream.recent import Call
from hedgerow.stream.snapshot import Snapshot
from hedgerow.stream.state import Stream
from hedgerow.stream.values import Answer, plain_forecasts
from hedgerow.stream.waiting import Round

#: Events between checkpoints, or more when the state is so large that writing it would dominate.
CHECKPOINT_EVERY = 2000


class LoggedStream(Stream, EventLog):
    """Inside a `turn` it is up to date with the database, and `apply` changes both."""

    has_record = True

    def __init__(
        self,
        path: Path | bytes,
        rule: str | Rule | None = None,
        loss: str | Loss | None = None,
        blank: Callable[[], Snapshot] | None = None,
    ) -> None:
        """A file that has no settings yet takes those of `blank`. Bytes are a log in memory."""
        self.path = path if isinstance(path, Path) else None
        if blank and self.path and not self.path.exists():
            archive.to_bytes(blank())  # So that a mistake in them leaves no file behind.
        self._connection = SharedConnection(path)
        self.given, self._is_current = (rule, loss), False
        with self._connection.turn() as database:
            if (settings := database.get("settings")) is None:
                if blank is None:
                    raise database.damaged("it has no settings")
                database.put("settings", settings := archive.to_bytes(blank()))
            self._start = archive.from_bytes(settings, rule, loss)
        super().__init__(self._start)

    @contextmanager
    def turn(self, expire_after: timedelta | None = None) -> Iterator[Self]:
        """A transaction. If it fails halfway, the next one restores the stream from the file."""
        with self._connection.lock:
            is_current, self._is_current, refusal = self._is_current, False, None
            with self._connection.turn() as database:
                if not (is_current and database is self.database and self._catch_up()):
                    self.database, self.calls = database, Calls(database)
                    self._replay()
                if expire_after:
                    self._expire(time.time() - expire_after.total_seconds())
                changes = database.connection.total_changes
                try:
                    yield self
                except InputError as error:
                    if database.connection.total_changes != changes:
                        raise
                    refusal = error
            self._is_current = True
        if refusal:
            raise refusal

    def close(self) -> None:
        self._connection.close()

    def saved(self) -> Snapshot:
        """A log in memory is saved itself."""
        if self.path:
            return super().saved()
        with self._connection.turn() as database:
            return self._start._replace(record=database.connection.serialize())

    @property
    def declared(self) -> Method:
        """`method` also has what the rounds have settled."""
        return self._declared

    def configure(self, method: Method) -> None:
        """Log a new method, and learn from the whole log as it asks."""
        if method != self._declared:
            program_for(self.rule, self.kind.loss, method.extras)
            self.calls.append(Configure(method.encode()))
            self._replay()

    def under(self, series: Hashable, key: Hashable) -> Round | None:
        round_ = self.waiting.get(series, key)
        if round_ or key is None or not (events := self.calls.of_key(series, key)):
            return round_
        round_ = _round(events[0])
        told = (event.outcomes for event in events if isinstance(event, Outcome | Revise))
        round_.outcomes = (*{item: y for each in told for item, y in each.items()}.items(),)
        round_.status = "discarded" if Discard in map(type, events) else "answered"
        return round_

    def issued(self, round_: Round) -> Answer:
        """After a replay, memory holds what would now have been issued."""
        issue = self.calls.issue(round_.id)
        block = self.kind.read(issue.forecasts, Counter())
        missing = {end: [math.nan] * len(issue.forecasts) for end in self.method.extras.ends}
        return Answer(block, np.asarray(issue.issued), missing | issue.intervals)

    def backtests(self, round_: Round) -> list[list[ByName]]:
        events = self.calls.of_key(round_.series, round_.key)
        return [event.forecasts for event in events if isinstance(event, Backtest)]

    def reweighed(self, round_: Round, weights: ByName) -> list[Hashable]:
        before = self.calls.row_weights(round_.id)
        return [item for item, weight in weights.items() if weight != before[item]]

    def calls_after(self, position: int) -> list[Call]:
        rounds: dict[int, Round] = {}
        calls: list[Call] = []
        for event in self.calls.after(position):
            if isinstance(event, Issue):
                calls.append((rounds.setdefault(event.id, _round(event)), ()))
            elif isinstance(event, Outcome):
                round_ = rounds.get(event.round) or _round(self.calls.issue(event.round))
                calls.append((round_, (*event.outcomes.items(),)))
        return calls

    def apply(self, event: Event) -> None:
        # What cannot be stored is refused before anything changes.
        if isinstance(event, Issue):
            names.encode((event.series, event.key, event.items, *event.context))
        if isinstance(event, Issue | Backtest):
            event.forecasts = plain_forecasts(event.forecasts)
        event.at = event.at or time.time()
        super().apply(event)
        self.calls.append(event)
        if isinstance(event, Revise):
            self._replay(before=self.calls.first_learnt(event.round))
        else:
            self._reached(event)

    def undo(self) -> Event:
        """Take back the last call that changed something. Returns its last event."""
        if not (events := self.calls.latest_call()):
            raise InputError(f"{self.path} holds no call to undo.")
        last = events[-1]
        changed = self.calls.first_learnt(last.round) if isinstance(last, Revise) else last.id
        self.calls.undo_from(events[0].id)
        self._replay(before=changed)
        return last

    @property
    def fingerprint(self) -> str:
        # The first forecasts may change the loss, so it goes by the one that was declared.
        method, start = self._declared, self._start
        rule = fingerprint(program_for(start.rule, start.kind.loss, method.extras))
        return f"3-{rule}{method.shadows.promotions}{''.join(map(repr, method.context))}"

    def run_from(self, checkpoint: SavedCheckpoint | None) -> None:
        self._resume(checkpoint)
        revised: dict[int, ByName] = {}
        reweighed: set[int] = set()
        backtests: dict[int, list[Backtest]] = {}
        for each in self.calls.amendments_after(self.position):
            if isinstance(each, Revise):
                revised.setdefault(each.round, {}).update(each.outcomes)
                if each.row_weights:
                    reweighed.add(each.round)
            elif self._declared.shadows.promotions:
                backtests.setdefault(each.round, []).append(each)
        for event in self.calls.after(self.position):
            if isinstance(event, Issue):
                for each in backtests.get(event.id, ()):
                    event.forecasts = [*map(or_, event.forecasts, each.forecasts)]
            if isinstance(event, Outcome) and event.round in revised:
                latest = {k: revised[event.round].get(k, y) for k, y in event.outcomes.items()}
                self.faithful &= latest == event.outcomes and event.round not in reweighed
                event.outcomes = latest
                if event.round in reweighed:
                    event.row_weights = self.calls.row_weights(event.round)
            self._repeat(event)
        if revised:
            self._checkpoint()

    def _series_with(self, key: Hashable) -> list[Hashable]:
        return self.waiting.series_with(key) if key is None else self.calls.series_with(key)

    def _replay(self, before: float = math.inf) -> None:
        self._declared = Method.decode(self.calls.method() or {})
        replay(self, lambda checkpoint: checkpoint.position < before)

    def _catch_up(self) -> bool:
        """Take in what other processes have logged. False if that changes the past."""
        for event in self.calls.after(self.position):
            if isinstance(event, Revise | Configure | Undo):
                return False
            self._repeat(event)
        return True

    def _repeat(self, event: Event) -> None:
        self.position = event.id - 1  # What was undone has left gaps.
        if isinstance(event, Issue):
            self.issue(again := replace(event))
            self.faithful &= agree(again.issued, event.issued)
        else:
            super().apply(event)
        self._reached(event)

    def _reached(self, event: Event) -> None:
        """Note that the stream has taken in this event, and leave a checkpoint if one is due."""
        self.position = event.id
        if isinstance(event, Issue) and (round_ := self.waiting.newest(event.series)):
            self._oldest_first.append(round_)
        if event.id >= self._next_checkpoint:
            newest = self.newest_checkpoint()
            if event.id >= (newest.position if newest else 0) + CHECKPOINT_EVERY:
                self._checkpoint()
            self._take_stock()

    def _expire(self, before: float) -> None:
        while self._oldest_first and self._oldest_first[0].at <= before:
            if (oldest := self._oldest_first.popleft()).status == "waiting":
                self.apply(Discard(oldest.series, oldest.key, oldest.id, expired=True))

    def _take_stock(self) -> None:
        """Let go of the rounds that wait no longer, and plan the next checkpoint."""
        self._oldest_first = deque(sorted(self.waiting, key=attrgetter("id")))
        size = len(self.series) + len(self._oldest_first)
        self._next_checkpoint = self.position + max(CHECKPOINT_EVERY, 2 * size)

    def _checkpoint(self) -> None:
        self.keep(self.position, {}, archive.to_bytes(self.snapshot()))

    def _resume(self, checkpoint: SavedCheckpoint | None) -> None:
        saved = self._start._replace(method=self._declared)
        if checkpoint:
            loss = saved.kind.loss if holds_code(saved.kind.loss) else None
            saved = archive.from_bytes(self.load(checkpoint), saved.rule, loss)
            saved = saved._replace(method=saved.method._replace(shadows=self._declared.shadows))
        self.restore(saved)
        self.position = checkpoint.position if checkpoint else 0
        self._take_stock()


def _round(issue: Issue) -> Round:
    is_reissue = issue.replaces is not None
    return Round(issue.series, issue.key, issue.items, (), issue.id, is_reissue=is_reissue)

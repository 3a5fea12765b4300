"""A stream that is kept in a file, which threads and processes share."""

import math
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from operator import or_
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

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
    Retire,
    Revise,
    RoundEvent,
    Undo,
)
from hedgerow.rounds.replay import replay
from hedgerow.rounds.shadows import DONE, Change
from hedgerow.rules import Rule
from hedgerow.store import names
from hedgerow.store.calls import Calls
from hedgerow.store.connection import MemoryConnection, SharedConnection
from hedgerow.store.log import EventLog, SavedCheckpoint, agree
from hedgerow.store.recipes import holds_code
from hedgerow.stream import archive
from hedgerow.stream.method import Method
from hedgerow.stream.snapshot import Snapshot
from hedgerow.stream.state import Stream
from hedgerow.stream.values import plain_forecasts
from hedgerow.stream.waiting import WaitingRound

if TYPE_CHECKING:
    import polars as pl

    from hedgerow.results import Result

#: Events between checkpoints, or more when the state is so large that writing it would dominate.
CHECKPOINT_EVERY = 2000


class LoggedRound(NamedTuple):
    issue: Issue
    outcomes: ByName
    """The latest of each item that has one."""
    discarded: bool
    backtests: list[list[ByName]]

    @classmethod
    def of(cls, events: list[Any]) -> Self | None:
        told = (event.outcomes for event in events if isinstance(event, Outcome | Revise))
        outcomes = {item: y for each in told for item, y in each.items()}
        discarded = any(isinstance(event, Discard) for event in events)
        backtests = [event.forecasts for event in events if isinstance(event, Backtest)]
        return cls(events[0], outcomes, discarded, backtests) if events else None


class StreamLog(EventLog):
    """Inside a `turn`, `stream` is up to date with the file, and `apply` changes both."""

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
        self._connection = (
            SharedConnection(path) if isinstance(path, Path) else MemoryConnection(path)
        )
        self.given, self._is_current = (rule, loss), False
        with self._connection.turn() as database:
            if (settings := database.get("settings")) is None:
                if blank is None:
                    raise database.damaged("it has no settings")
                database.put("settings", settings := archive.to_bytes(blank()))
            self._start = archive.from_bytes(settings, rule, loss)
        self.stream = Stream(self._start)

    @contextmanager
    def turn(self, expire_after: timedelta | None = None) -> Iterator[Stream]:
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
                    yield self.stream
                except InputError as error:
                    if database.connection.total_changes != changes:
                        raise
                    refusal = error
            self._is_current = True
        if refusal:
            raise refusal

    def close(self) -> None:
        self._connection.close()

    def apply(self, event: Event) -> None:
        # What cannot be stored is refused before anything changes.
        if isinstance(event, Issue):
            names.encode((event.series, event.key, event.items, *event.context))
        if isinstance(event, Issue | Backtest):
            event.forecasts = plain_forecasts(event.forecasts)
        self.stream.apply(event)
        self.calls.append(event)
        if isinstance(event, Revise):
            learnt_at = self._first_learnt(event)
            self._replay(before=learnt_at)
        else:
            self._reached(event)

    def configure(self, method: Method) -> None:
        """Log a new method, and learn from the whole log as it asks."""
        if method != self.method:
            program_for(self._start.rule, self.stream.kind.loss, method.extras)
            self.calls.append(Configure(method.encode()))
            self._replay()

    def snapshot(self) -> Snapshot:
        """The stream as it stands, or for a log in memory, the log itself."""
        if isinstance(self._connection, MemoryConnection):
            return self._start._replace(record=self._connection.contents())
        with self.turn() as stream:
            return stream.snapshot()

    def recall(self, series: Hashable, key: Hashable) -> LoggedRound | None:
        """The round that a call means, if the log knows more of it than the stream does."""
        round_ = self.stream.waiting.get(series, key)
        if round_ is None and key is not None and self.path:
            events = self.calls.of_key(series, key)
            homes = self.calls.series_with(key) if series is None and not events else []
            if len(homes) > 1:
                raise InputError(
                    f"Several series have used the key {key!r}. Say which with series=."
                )
            return LoggedRound.of(self.calls.of_key(homes[0], key) if homes else events)
        round_ = round_ or self.stream.waiting.find(series, key)
        return LoggedRound.of(self._events_of(round_, round_.id) if round_.delivered else [])

    def issued_under(self, series: Hashable, key: Hashable) -> LoggedRound | None:
        """The round that has this key, unless it was discarded. Only a file holds on to keys."""
        if key is None or not (self.path or self.stream.waiting.get(series, key)):
            return None
        past = LoggedRound.of(self.calls.of_key(series, key))
        return past if past and not past.discarded else None

    @property
    def fingerprint(self) -> str:
        # The first forecasts may change the loss, so it goes by the one that was declared.
        method, start = self.method, self._start
        rule = fingerprint(program_for(start.rule, start.kind.loss, method.extras))
        return f"2-{rule}{method.shadows.promotions}{''.join(map(repr, method.context))}"

    def run_from(self, checkpoint: SavedCheckpoint | None) -> None:
        self._restore(checkpoint)
        revised: dict[int, ByName] = {}
        backtests: dict[int, list[Backtest]] = {}
        for each in self.calls.amendments_after(self._position):
            if isinstance(each, Revise):
                revised.setdefault(each.round, {}).update(each.outcomes)
            elif self.method.shadows.promotions:
                backtests.setdefault(each.round, []).append(each)
        for event in self.calls.after(self._position):
            if isinstance(event, Issue):
                for each in backtests.get(event.id, ()):
                    event.forecasts = [*map(or_, event.forecasts, each.forecasts)]
            if isinstance(event, Outcome) and event.round in revised:
                latest = {k: revised[event.round].get(k, y) for k, y in event.outcomes.items()}
                self.stream.faithful &= latest == event.outcomes
                event.outcomes = latest
            self._repeat(event)
        if revised:
            self._checkpoint()

    def describe(self) -> list[str]:
        with self.turn() as stream:
            method = stream.method
            said = {
                "intervals": method.intervals,
                "context": method.context,
                "shadow": method.shadows.now,
            }
            lines = [f"{name}: {', '.join(map(repr, each))}" for name, each in said.items() if each]
            lines += [f"min_experts: {method.min_experts}"] * bool(method.min_experts)
            return [*lines, *stream.notes]

    def history(self) -> "Result":
        from hedgerow.stream.history import StreamResult

        with self.turn() as stream:
            settings, events = stream.settings, [*self.calls.after(0)]
        return StreamResult(events, settings)

    def recent(self, rounds: int) -> "Result":
        from hedgerow.stream.history import as_issued

        with self.turn() as stream:
            return as_issued(self.calls.recent(rounds, len(stream.series)), stream.settings)

    def replaced(self) -> "pl.DataFrame":
        from hedgerow.stream.history import as_issued, in_order

        with self.turn() as stream:
            events = [replace(each, replaces=None) for each in self.calls.replaced()]
            return in_order(as_issued(events, stream.settings).table)

    def standings(self) -> "pl.DataFrame":
        from hedgerow.stream.history import standings_table

        with self.turn() as stream:
            return standings_table({each: stream.standings(each) for each in stream.series})

    def retire(self, name: str) -> str:
        with self.turn() as stream:
            self.apply(Retire({str(each): each for each in stream.experts}.get(name, name)))
        return f"Retired {name!r}. If it forecasts again, it will be a newcomer."

    def change(self, change: Change, name: str) -> str:
        with self.turn() as stream:
            by_text = {str(each): each for each in (*stream.experts, *self.method.shadows.now)}
            self.shift(change, by_text.get(name, name))
        return DONE[change].format(name)

    def shift(self, change: Change, expert: Hashable) -> None:
        """`change`, inside a turn, for a name of any type."""
        shadows = self.method.shadows.after(change, expert, self.stream.experts, self.calls.next_id)
        self.configure(self.method._replace(shadows=shadows))

    def undo(self) -> str:
        with self.turn():
            if not (events := self.calls.latest_call()):
                raise InputError(f"{self.path} holds no call to undo.")
            last = events[-1]
            changed = self._first_learnt(last) if isinstance(last, Revise) else last.id
            self.calls.undo_from(events[0].id)
            self._replay(before=changed)
        at = datetime.fromtimestamp(last.at, UTC).isoformat(timespec="seconds")
        return f"Undid the call of {at}: {_spelt(last)}."

    def _replay(self, before: float = math.inf) -> None:
        #: As it was declared. The stream's own also has what its rounds have settled.
        self.method = Method.decode(self.calls.method() or {})
        replay(self, lambda checkpoint: checkpoint.position < before)

    def _catch_up(self) -> bool:
        """Take in what other processes have logged. False if that changes the past."""
        for event in self.calls.after(self._position):
            if isinstance(event, Revise | Configure | Undo):
                return False
            self._repeat(event)
        return True

    def _repeat(self, event: Event) -> None:
        if isinstance(event, Issue):
            self.stream.issue(again := replace(event))
            self.stream.faithful &= agree(again.issued, event.issued)
        else:
            self.stream.apply(event)
        self._reached(event)

    def _reached(self, event: Event) -> None:
        """Note that the stream has taken in this event, and leave a checkpoint if one is due."""
        self._position = event.id
        if isinstance(event, Issue):
            round_ = self._oldest_first[event.id] = self.stream.waiting.newest(event.series)
            round_.id, round_.at = event.id, event.at
            if event.replaces is not None:
                del self._oldest_first[event.replaces]
        elif isinstance(event, Outcome | Discard):
            round_ = self._oldest_first[event.round]
            if round_ not in self.stream.waiting:
                del self._oldest_first[event.round]
        if event.id >= self._next_checkpoint:
            newest = self.newest_checkpoint()
            if event.id >= (newest.position if newest else 0) + CHECKPOINT_EVERY:
                self._checkpoint()
            self._plan_checkpoint()

    def _expire(self, before: float) -> None:
        while (oldest := next(iter(self._oldest_first.values()), None)) and oldest.at <= before:
            self.apply(Discard(oldest.series, oldest.key, oldest.id, expired=True))

    def _events_of(self, round_: WaitingRound | RoundEvent, id_: int) -> list[Event]:
        keyless = round_.key is None
        return self.calls.of_round(id_) if keyless else self.calls.of_key(round_.series, round_.key)

    def _first_learnt(self, revision: Revise) -> int:
        """The id of the event that gave the revised round its first outcomes."""
        events = self._events_of(revision, revision.round)
        return next(event.id for event in events if isinstance(event, Outcome))

    def _plan_checkpoint(self) -> None:
        size = len(self.stream.series) + len(self._oldest_first)
        self._next_checkpoint = self._position + max(CHECKPOINT_EVERY, 2 * size)

    def _checkpoint(self) -> None:
        saved, rounds = self.stream.snapshot(), [*self.stream.waiting]
        if saved.progress:
            stamps = np.array([(each.id, each.at) for each in rounds])
            arrays = {**saved.progress.arrays, "waiting/logged": stamps}
            saved = saved._replace(progress=saved.progress._replace(arrays=arrays))
        self.keep(self._position, {"faithful": self.stream.faithful}, archive.to_bytes(saved))

    def _restore(self, checkpoint: SavedCheckpoint | None) -> None:
        saved, self._position = self._start._replace(method=self.method), 0
        if checkpoint:
            loss = saved.kind.loss if holds_code(saved.kind.loss) else None
            saved = archive.from_bytes(self.load(checkpoint), saved.rule, loss)
            method = saved.method._replace(shadows=self.method.shadows)
            saved = saved._replace(method=method, faithful=checkpoint.about["faithful"])
            self._position = checkpoint.position
        self.stream.restore(saved)
        stamps = saved.progress.arrays["waiting/logged"].tolist() if saved.progress else []
        for round_, (id_, at) in zip(self.stream.waiting, stamps, strict=True):
            round_.id, round_.at = int(id_), at
        by_id = {round_.id: round_ for round_ in self.stream.waiting}
        self._oldest_first = OrderedDict(sorted(by_id.items()))
        self._plan_checkpoint()


def _spelt(event: Any) -> str:
    if isinstance(event, Retire):
        return f"retire({event.expert!r})"
    if isinstance(event, Configure):
        return "a change of the shadows or the settings"
    call = {Issue: "predict", Backtest: "predict", Discard: "discard"}.get(type(event), "update")
    return f"{call}(key={event.key!r}, series={event.series!r})"

"""What a combiner holds in memory, and how each event changes it."""

import math
import struct
from collections import Counter
from collections.abc import Hashable
from typing import Any

import numpy as np

from hedgerow.engine.program import program_for
from hedgerow.errors import InputError
from hedgerow.rounds.events import ByName, Discard, Event, Issue, Outcome, Retire
from hedgerow.stream import snapshot
from hedgerow.stream.learner import Learner, SeriesStandings
from hedgerow.stream.snapshot import Snapshot
from hedgerow.stream.values import Block, Kind
from hedgerow.stream.waiting import Queues, WaitingRound


class Stream:
    """An event that raises an error changes nothing."""

    def __init__(self, saved: Snapshot) -> None:
        self.restore(saved)

    def restore(self, saved: Snapshot) -> None:
        self._settings, self.rule, self.kind = saved._replace(progress=None), saved.rule, saved.kind
        self._counts, self.waiting = Counter(saved.notes), Queues()
        #: Whether it issued and learnt what really was. If not, its regrets mean nothing.
        self.faithful = True
        self._learner: Learner | None = None
        #: The learner again, if its rounds need no checks and cannot fail.
        self._quick: Learner | None = None
        if saved.progress:
            program = program_for(saved.rule, saved.kind.loss)
            learner, self.waiting = snapshot.resume(program, saved.progress)
            self._adopt(saved.kind, learner)

    def snapshot(self) -> Snapshot:
        progress = snapshot.take(self._learner, self.waiting) if self._learner else None
        return self._settings._replace(kind=self.kind, notes=dict(self._counts), progress=progress)

    @property
    def series(self) -> list[Hashable]:
        return list(self._learner.series) if self._learner else []

    @property
    def experts(self) -> list[Hashable]:
        return list(self._learner.codes) if self._learner else []

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(f"{count:,} {what}." for what, count in self._counts.items() if count)

    def apply(self, event: Event) -> None:
        match event:
            case Issue():
                self.issue(event)
            case Outcome():
                self._learn(self.waiting.find(event.series, event.key), event.outcomes)
            case Discard():
                self.waiting.remove(self.waiting.find(event.series, event.key))
                if event.expired:
                    self._counts["forecasts expired without an outcome"] += 1
            case Retire(expert):
                learner = self._learner
                if not (learner and isinstance(expert, Hashable) and expert in learner.codes):
                    raise InputError(f"There is no expert {expert!r} to retire.")
                learner.retire(expert)

    def issue(self, event: Issue, *, keep: bool = True) -> Kind:
        """Fill in what the event issues. Returns the kind, which a first round may settle."""
        kind, learner, notes = self.kind, self._learner, Counter[str]()
        if learner is None:
            loss = None if self._settings.loss_is_default else kind.loss
            kind = kind.fitted(event.forecasts, loss)
            learner = Learner(program_for(self.rule, kind.loss))
        block, series = kind.read(event.forecasts, notes), event.series
        with learner.tentatively(series, keep=keep):
            buffer, event.weights = learner.issue(series, block)
        event.issued = buffer.issued.reshape(len(event.forecasts), -1).copy()
        if keep:
            self._adopt(kind, learner)
            self._counts.update(notes)
            contents = buffer.bytes.tobytes()
            if event.replaces is not None:
                self.waiting.remove(self.waiting.newest(series))
            self.waiting.add(WaitingRound(series, event.key, buffer, contents, event.items))
        return kind

    def issue_numbers(self, forecasts: ByName, key: Hashable, series: Hashable) -> float | None:
        """Issue a new round of numbers from known experts, quickly. None if it is anything else."""
        learner = self._quick
        if learner is None or self.waiting.get(series, key):
            return None
        if (group := learner.series.get(series)) is None:
            return None
        roster = group.roster
        if not (roster and roster.names == forecasts.keys()):
            roster = learner.roster(group, forecasts)
            if roster is None:
                return None
        _, pick, buffer, heading = roster
        try:
            buffer.fill(buffer.bytes, 0, heading, *pick(forecasts))
        except (struct.error, OverflowError):
            return None
        learner.run(buffer.issuing)
        self.waiting.add(WaitingRound(series, key, buffer, buffer.bytes.tobytes()))
        return buffer.first_issued[0]

    def learn_number(self, round_: WaitingRound, outcome: Any) -> bool:
        """Learn a finite outcome, quickly. False if it needs more than that."""
        if self._quick is None or round_.items is not None:
            return False
        buffer = round_.laid_out()
        buffer.first_outcome[0] = outcome
        self._quick.run(buffer.learning)
        self.waiting.remove(round_)
        return True

    def forecasts_of(self, round_: WaitingRound) -> Block:
        assert self._learner is not None
        codes, values = self._learner.forecasts_of(round_.series, round_.laid_out())
        return Block([self._learner.names[code] for code in codes], values)

    def standings(self, series: Hashable) -> SeriesStandings:
        known = self._learner.series if self._learner else {}
        if series is None and not known:
            return SeriesStandings({}, {}, None)
        if series is None and len(known) == 1:
            (series,) = known
        if self._learner is None or series not in known:
            raise InputError(
                f"There is no series {series!r}. Pass one of Combiner.series to standings()."
            )
        standings = self._learner.standings(series)
        if self.faithful:
            return standings
        return SeriesStandings(standings.weights, dict.fromkeys(standings.regret, math.nan), None)

    def _adopt(self, kind: Kind, learner: Learner) -> None:
        self.kind, self._learner = kind, learner
        self._quick = learner if kind.plain and not learner.fallible else None

    def _learn(self, round_: WaitingRound, given: ByName) -> None:
        assert self._learner is not None
        for item in given.keys() & round_.delivered:
            raise InputError(f"The round has no item {item!r} that is waiting for an outcome.")
        if round_.items is None and self.learn_number(round_, given[None]):
            return
        items, loss = round_.items or (None,), self.kind.loss
        outcomes = [self.kind.number(given[item]) if item in given else np.nan for item in items]
        targets, buffer = loss.targets(np.array(outcomes, dtype=np.float64)), round_.laid_out()
        buffer.outcomes[:] = targets.ravel()
        with self._learner.tentatively(round_.series):
            self._learner.run(buffer.learning)
        if idle := len(given) - np.count_nonzero(~np.isnan(targets[:, 0])):
            self._counts[f"outcomes teach nothing under {loss.name} loss"] += int(idle)
        round_.delivered |= frozenset(given)
        if len(round_.delivered) == len(items):
            self.waiting.remove(round_)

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
from hedgerow.shapes import Floats
from hedgerow.store.names import in_order
from hedgerow.stream import snapshot
from hedgerow.stream.buffer import RoundBuffer
from hedgerow.stream.learner import Learner, SeriesStandings
from hedgerow.stream.method import Method, read_context, read_weights
from hedgerow.stream.recent import RecentCalls
from hedgerow.stream.snapshot import Snapshot
from hedgerow.stream.values import Banded, Block, Kind
from hedgerow.stream.waiting import Queues, WaitingRound

#: Stands for the id of an event that no log has yet.
_LATEST = 2**62


class Stream:
    """An event that raises an error changes nothing."""

    def __init__(self, saved: Snapshot) -> None:
        self.restore(saved)

    def restore(self, saved: Snapshot) -> None:
        self._settings, self.rule, self.kind = saved._replace(progress=None), saved.rule, saved.kind
        self._counts, self.waiting, self.faithful = Counter(saved.notes), Queues(), saved.faithful
        self._learner: Learner | None = None
        if saved.progress:
            program = program_for(saved.rule, saved.kind.loss, saved.method.extras)
            self._learner, self.waiting = snapshot.resume(program, saved.progress)
        self.recent = RecentCalls(saved.progress.arrays if saved.progress else {})
        self.adopt(saved.method)

    def adopt(self, method: Method) -> None:
        """Go on with a method that fits the learner, if there is one."""
        self.method, learner = method, self._learner
        #: The learner again, if its rounds need no checks and cannot fail.
        self._quick = learner if learner and self.kind.plain and not learner.fallible else None
        #: Likewise, if it takes every forecast as it comes.
        self._bare = None if method.min_experts or method.shadows.now else self._quick
        self._has_band = bool(method.intervals)

    def snapshot(self) -> Snapshot:
        progress = snapshot.take(self._learner, self.waiting) if self._learner else None
        notes, faithful = dict(self._counts), self.faithful
        return self.settings._replace(notes=notes, progress=progress, faithful=faithful)

    @property
    def settings(self) -> Snapshot:
        return self._settings._replace(kind=self.kind, method=self.method)

    @property
    def series(self) -> list[Hashable]:
        return list(self._learner.series) if self._learner else []

    @property
    def experts(self) -> list[Hashable]:
        return list(self._learner.codes) if self._learner else []

    @property
    def names(self) -> list[Hashable]:
        """With those who were retired."""
        return self._learner.names if self._learner else []

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(f"{count:,} {what}." for what, count in self._counts.items() if count)

    def apply(self, event: Event) -> None:
        match event:
            case Issue():
                self.issue(event)
            case Outcome():
                self._learn(self.waiting.find(event.series, event.key), event)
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
        kind, method, notes, series = self.kind, self.method, Counter[str](), event.series
        if self._learner is None:
            loss = None if self._settings.loss_is_default else kind.loss
            kind = kind.fitted(event.forecasts, loss)
            method = method._replace(context=method.context or (*in_order(event.context),))
        block = kind.read(event.forecasts, notes)
        items = len(event.forecasts)
        brief = method.brief(event.row_weight, event.context, items)
        if shadows := method.shadows.at(event.id or _LATEST):
            block.values[:, :, [name in shadows for name in block.names]] = np.nan
        if event.row_weight and keep and not method.weighted:
            method = self._weigh(method)
        learner = self._learner or Learner(program_for(self.rule, kind.loss, method.extras))
        with learner.tentatively(series, keep=keep):
            buffer, event.weights = learner.issue(series, block, *brief)
        event.issued = buffer.issued.reshape(items, -1).copy()
        event.intervals = _intervals(learner, buffer)
        if keep:
            if learner is not self._learner:
                self.kind, self._learner = kind, learner
                self.adopt(method)
            if least := method.min_experts:
                lacking = np.isnan(event.issued).any(axis=1).sum()
                notes[f"forecasts had fewer than {least} experts, and no result"] = int(lacking)
            self._counts.update(notes)
            contents = buffer.bytes.tobytes()
            if event.replaces is not None:
                self.waiting.remove(self.waiting.newest(series))
            round_ = WaitingRound(series, event.key, buffer, contents, event.items)
            self.waiting.add(round_)
            self.recent.fit(len(learner.series), len(contents))
            self.recent.calls.append((round_, (), (*shadows,), event.replaces is not None))
            self.recent.rounds += event.replaces is None
        return kind

    def issue_numbers(
        self, forecasts: ByName, key: Hashable, series: Hashable, context: Any, row_weight: Any
    ) -> float | None:
        """Issue a new round of numbers from known experts, quickly. None if it is anything else."""
        learner = self._bare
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
        if learner.is_briefed or not (context is row_weight is None):
            if row_weight is not None and not self.method.weighted:
                return None
            given = read_weights(row_weight, None), read_context(context, None)
            learner.program.brief(learner.memory, buffer.notes, *self.method.brief(*given, 1))
        learner.run(buffer.issuing)
        self.waiting.add(round_ := WaitingRound(series, key, buffer, buffer.bytes.tobytes()))
        self.recent.calls.append((round_,))
        self.recent.rounds += 1
        if self._has_band:
            return Banded.of(buffer.first_issued[0], _intervals(learner, buffer), 0)
        return buffer.first_issued[0]

    def learn_number(self, round_: WaitingRound, outcome: Any) -> bool:
        """Learn a finite outcome, quickly. False if it needs more than that."""
        if self._quick is None or round_.items is not None:
            return False
        buffer = round_.laid_out()
        buffer.first_outcome[0] = outcome
        self._quick.run(buffer.learning)
        self.waiting.remove(round_)
        self.recent.calls.append((round_, (outcome,)))
        return True

    def forecasts_of(self, round_: WaitingRound) -> Block:
        assert self._learner is not None
        codes, values = self._learner.forecasts_of(round_.series, round_.laid_out())
        return Block([self._learner.names[code] for code in codes], values)

    def issued(self, round_: WaitingRound) -> tuple[Floats, dict[str, list[float]]]:
        """A round's combined forecasts and its intervals."""
        assert self._learner is not None
        return round_.laid_out().issued, _intervals(self._learner, round_.buffer)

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
        standings = self._learner.standings(series, self.method.shadows.now)
        if self.faithful:
            return standings
        return SeriesStandings(standings.weights, dict.fromkeys(standings.regret, math.nan), None)

    def _weigh(self, method: Method) -> Method:
        """Take row weights from now on. Every round so far had a weight of 1."""
        method = method._replace(weighted=True)
        if self._learner:
            program = program_for(self.rule, self.kind.loss, method.extras)
            progress = snapshot.take(self._learner, self.waiting)
            self._learner, relaid = snapshot.resume(program, progress)
            for round_, new in zip(self.waiting, relaid, strict=True):
                round_.buffer, round_.contents = new.buffer, new.contents
            self.adopt(method)
        return method

    def _learn(self, round_: WaitingRound, event: Outcome) -> None:
        given, weights = event.outcomes, event.row_weights
        for item in given.keys() & round_.delivered:
            raise InputError(f"The round has no item {item!r} that is waiting for an outcome.")
        if weights and not self.method.weighted:
            self._weigh(self.method)
        assert self._learner is not None
        if round_.items is None and not weights and self.learn_number(round_, given[None]):
            return
        items, loss = round_.items or (None,), self.kind.loss
        outcomes = [self.kind.number(given[item]) if item in given else np.nan for item in items]
        targets, buffer = loss.targets(np.array(outcomes, dtype=np.float64)), round_.laid_out()
        buffer.outcomes[:] = targets.ravel()
        if weights:
            self._learner.program.weigh(buffer.notes, np.array([weights.get(k, 1) for k in items]))
        with self._learner.tentatively(round_.series):
            self._learner.run(buffer.learning)
        if idle := len(given) - np.count_nonzero(~np.isnan(targets[:, 0])):
            self._counts[f"outcomes teach nothing under {loss.name} loss"] += int(idle)
        round_.delivered |= frozenset(given)
        self.recent.calls.append((round_, outcomes))
        if len(round_.delivered) == len(items):
            self.waiting.remove(round_)


def _intervals(learner: Learner, buffer: RoundBuffer) -> dict[str, list[float]]:
    ends = learner.program.intervals(buffer.notes) if learner.program.extras.intervals else {}
    return {name: values.tolist() for name, values in ends.items()}

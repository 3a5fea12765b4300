"""What a combiner holds in memory, and how each event changes it."""

import math
import struct
import threading
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, Self

import numpy as np

from hedgerow.engine.program import program_for
from hedgerow.errors import InputError
from hedgerow.rounds.events import ByName, Discard, Event, Issue, Outcome, Retire
from hedgerow.rounds.shadows import Change
from hedgerow.rounds.values import is_weight
from hedgerow.store.names import in_order, unambiguous
from hedgerow.stream import snapshot
from hedgerow.stream.learner import Learner, SeriesStandings
from hedgerow.stream.method import Method
from hedgerow.stream.recent import PER_SERIES, Call, Recent
from hedgerow.stream.snapshot import Snapshot
from hedgerow.stream.values import Answer, Banded, Block, Kind
from hedgerow.stream.waiting import Queues, Round, not_waiting

NUMBER = float, int


class Stream:
    """Use it inside a `turn`. An event that raises an error changes nothing."""

    #: Whether it keeps every event, and so can learn from the past again.
    has_record = False
    path: Path | None = None

    def __init__(self, saved: Snapshot) -> None:
        self.lock = threading.RLock()
        self.restore(saved)

    @contextmanager
    def turn(self, expire_after: timedelta | None = None) -> Iterator[Self]:
        with self.lock:
            yield self

    def restore(self, saved: Snapshot) -> None:
        self._settings, self.rule, self.kind = saved._replace(progress=None), saved.rule, saved.kind
        self._counts, self.waiting, self.faithful = Counter(saved.notes), Queues(), saved.faithful
        self._learner: Learner | None = None
        #: The id of its latest event, and how many rounds it has issued, without reissues.
        self.position = self.rounds = 0
        self._recent = Recent(room=0) if self.has_record else Recent()
        if progress := saved.progress:
            program = program_for(saved.rule, saved.kind.loss, saved.method.extras)
            self._learner, rounds = snapshot.resume(program, progress)
            self.position, self.rounds = progress.position, progress.rounds
            if progress.calls:
                self._recent = Recent([(rounds[place], given) for place, given in progress.calls])
            for round_ in rounds:
                if round_.status == "waiting":
                    self.waiting.add(round_)
        self._adopt(saved.method)

    def snapshot(self) -> Snapshot:
        saved = self.settings._replace(notes=dict(self._counts), faithful=self.faithful)
        if self._learner is None:
            return saved
        calls = self._recent.latest(PER_SERIES * len(self.series))
        progress = snapshot.take(self._learner, self._held(calls), calls)
        return saved._replace(
            progress=progress._replace(position=self.position, rounds=self.rounds)
        )

    def saved(self) -> Snapshot:
        """All that a copy needs. It takes its own turn."""
        with self.turn():
            return self.snapshot()

    @property
    def settings(self) -> Snapshot:
        return self._settings._replace(kind=self.kind, method=self.method)

    @property
    def declared(self) -> Method:
        """The method as the user asked for it."""
        return self.method

    def configure(self, method: Method) -> None:
        """Go on with a method that fits the learner, if there is one."""
        self._adopt(method)

    def shift(self, change: Change, expert: Hashable) -> None:
        shadows = self.method.shadows.after(change, expert, self.experts, self.position + 1)
        self.configure(self.declared._replace(shadows=shadows))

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

    def under(self, series: Hashable, key: Hashable) -> Round | None:
        """The round that has this key, or without one, the oldest that is waiting.

        Only a record keeps a key once its round has finished. Otherwise it is free again.
        """
        return self.waiting.get(series, key)

    def find(self, series: Hashable, key: Hashable) -> Round:
        """Likewise, where the series may be left out if only one fits."""
        if round_ := self.under(series, key := unambiguous(key)):
            return round_
        homes = self._series_with(key) if series is None else []
        if len(homes) != 1:
            raise not_waiting(series, key, homes)
        return self.find(homes[0], key)

    def issued(self, round_: Round) -> Answer:
        assert self._learner is not None
        learner, buffer = self._learner, round_.laid_out()
        codes, values = learner.forecasts_of(round_.series, buffer)
        block = Block([learner.names[code] for code in codes], values.copy())
        return Answer(block, buffer.issued.copy(), learner.intervals(buffer))

    def backtests(self, round_: Round) -> list[list[ByName]]:
        """What challengers have added to it."""
        return []

    def reweighed(self, round_: Round, weights: ByName) -> list[Hashable]:
        """The items whose row weights have so far been other than these, if a record shows it."""
        return []

    def calls_after(self, position: int) -> list[Call]:
        return self._recent.unread(self.position - position)

    def apply(self, event: Event) -> None:
        match event:
            case Issue():
                self.issue(event)
            case Outcome():
                self._learn(self.find(event.series, event.key), event)
            case Discard():
                self.waiting.remove(self.find(event.series, event.key), "discarded")
                self._counts["forecasts expired without an outcome"] += event.expired
            case Retire(expert):
                learner = self._learner
                if not (learner and isinstance(expert, Hashable) and expert in learner.codes):
                    raise InputError(
                        f"There is no expert {expert!r} to retire among those taking part."
                    )
                learner.retire(expert)

    def issue(self, event: Issue, *, keep: bool = True) -> Kind:
        """Fill in what the event issues. Returns the kind, which a first round may settle."""
        kind, method, notes, series = self.kind, self.method, Counter[str](), event.series
        if self._learner is None:
            loss = None if self._settings.loss_is_default else kind.loss
            kind = kind.fitted(event.forecasts, loss)
            method = method._replace(context=method.context or (*in_order(event.context),))
        block, items = kind.read(event.forecasts, notes), len(event.forecasts)
        brief = method.brief(event.row_weight, event.context, event.items)
        if shadows := method.shadows.at(self.position + 1):
            block.values[:, :, [name in shadows for name in block.names]] = np.nan
        if event.row_weight and keep and not method.weighted:
            method = self._weigh(method)
        learner = self._learner or Learner(program_for(self.rule, kind.loss, method.extras))
        with learner.tentatively(series, keep=keep):
            buffer, event.weights = learner.issue(series, block, brief)
        event.issued = buffer.issued.reshape(items, -1).copy()
        event.intervals = learner.intervals(buffer)
        if not keep:
            return kind
        if learner is not self._learner:
            self.kind, self._learner = kind, learner
            self._adopt(method)
        if least := method.min_experts:
            lacking = np.isnan(event.issued).any(axis=1).sum()
            notes[f"forecasts had fewer than {least} experts, and no result"] = int(lacking)
        self._counts.update(notes)
        round_ = Round(series, event.key, event.items, (), at=event.at).holding(buffer)
        if event.replaces is not None and (replaced := self.waiting.newest(series)):
            self.waiting.remove(replaced, "replaced")
            round_.is_reissue = True
        self._recent.fit(len(learner.series), len(round_.contents))
        self._add(round_)
        return kind

    def issue_numbers(
        self, forecasts: ByName, key: Hashable, series: Hashable, context: Any, row_weight: Any
    ) -> float | None:
        """Issue a new round of numbers from known experts, quickly. None if it is anything else."""
        if (learner := self._bare) is None:
            return None
        try:
            if key is not None and self.under(series, key):
                return None
            buffer = learner.lay_numbers(learner.series[series], forecasts)
            if learner.is_briefed or not (context is row_weight is None):
                if not self._is_plain(row_weight):
                    return None
                learner.brief_one(buffer, row_weight, self.method.values_of_one(context))
        except (KeyError, TypeError, OverflowError, struct.error):
            return None  # Something is new, or no number.
        learner.run(buffer.issuing)
        self._add(Round(series, key, None, ()).holding(buffer))
        if self._has_band:
            return Banded.of(buffer.first_issued[0], learner.intervals(buffer), 0)
        return buffer.first_issued[0]  # type: ignore[no-any-return]

    def learn_number(self, round_: Round, outcome: float, row_weight: Any) -> bool:
        """Learn a finite outcome, quickly. False if it needs more than that."""
        learner = self._quick
        if learner is None or round_.items is not None or round_.status != "waiting":
            return False
        buffer = round_.laid_out()
        if row_weight is not None:
            if not self._is_plain(row_weight):
                return False
            learner.brief_one(buffer, row_weight, ())
        buffer.first_outcome[0] = outcome
        learner.run(buffer.learning)
        round_.outcomes = outcomes = ((None, outcome),)
        self.position += 1
        self._recent.calls.append((round_, outcomes))
        self.waiting.remove(round_, "answered")
        return True

    def _adopt(self, method: Method) -> None:
        self.method, learner = method, self._learner
        #: The learner again, if its rounds need no checks and cannot fail.
        self._quick = learner if learner and self.kind.plain and not learner.fallible else None
        #: Likewise, if it takes every forecast as it comes.
        self._bare = None if method.min_experts or method.shadows.now else self._quick
        self._has_band = bool(method.intervals)

    def _is_plain(self, weight: Any) -> bool:
        is_number = self.method.weighted and isinstance(weight, NUMBER)
        return weight is None or (is_number and is_weight(weight))

    def _series_with(self, key: Hashable) -> list[Hashable]:
        return self.waiting.series_with(key)

    def _held(self, calls: list[Call]) -> list[Round]:
        """The rounds that wait, and after them the others of these calls."""
        others = {each: None for each, _ in calls if each.status != "waiting"}
        return [*self.waiting, *others]

    def _add(self, round_: Round) -> None:
        round_.id = self.position = self.position + 1
        self.rounds += not round_.is_reissue
        self.waiting.add(round_)
        self._recent.calls.append((round_, ()))

    def _weigh(self, method: Method) -> Method:
        """Take row weights from now on. Every round so far had a weight of 1."""
        method = method._replace(weighted=True)
        if self._learner:
            rounds = self._held([*self._recent.calls])
            program = program_for(self.rule, self.kind.loss, method.extras)
            self._learner, relaid = snapshot.resume(program, snapshot.take(self._learner, rounds))
            for round_, new in zip(rounds, relaid, strict=True):
                round_.holding(new.laid_out())
            self._adopt(method)
        return method

    def _learn(self, round_: Round, event: Outcome) -> None:
        given, weights = event.outcomes, event.row_weights
        if weights and not self.method.weighted:
            self._weigh(self.method)
        if round_.items is None and self.learn_number(round_, given[None], weights.get(None)):
            return
        assert self._learner is not None
        items, loss = round_.items or (None,), self.kind.loss
        targets, buffer = loss.targets(self.kind.numbers(given, items)), round_.laid_out()
        buffer.outcomes[:] = targets.ravel()
        if weights:
            self._learner.program.weigh(buffer.notes, np.array([weights.get(k, 1) for k in items]))
        with self._learner.tentatively(round_.series):
            self._learner.run(buffer.learning)
        idle = len(given) - np.count_nonzero(~np.isnan(targets[:, 0]))
        self._counts[f"outcomes teach nothing under {loss.name} loss"] += int(idle)
        round_.outcomes += (outcomes := (*given.items(),))
        self.position += 1
        self._recent.calls.append((round_, outcomes))
        if len(round_.outcomes) == len(items):
            self.waiting.remove(round_, "answered")

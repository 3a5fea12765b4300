"""The combiner that is fed one round at a time."""

import threading
import time
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self, SupportsIndex

from hedgerow.errors import InputError
from hedgerow.losses import Loss
from hedgerow.rounds.events import Discard, Event, Issue, Outcome, Retire, Revise
from hedgerow.rules import Rule
from hedgerow.shapes import LARGEST, Floats
from hedgerow.store.names import in_order
from hedgerow.stream import archive
from hedgerow.stream.learner import SeriesStandings
from hedgerow.stream.log import LoggedRound, StreamLog
from hedgerow.stream.snapshot import Snapshot
from hedgerow.stream.state import Stream
from hedgerow.stream.values import labelled
from hedgerow.stream.waiting import Waiting, WaitingRound


class Combiner:
    """Merges forecasts by name as they arrive, and learns from outcomes that come in any order.

    Args:
        rule: What sets the weights: a rule from `hr.rules`, or its name.
        loss: By default pinball with levels, log with classes, and otherwise square.
        levels: The quantile levels of each forecast.
        classes: The classes, by name or count. By default, those of the first forecasts.
        max_waiting: How many forecasts of a series may wait. Beyond that, the oldest expires.

    Example:
        >>> combiner = Combiner(rule="mlpol")
        >>> combiner.predict({"arima": 10, "gbm": 20}, key="monday")
        15.0
        >>> combiner.update(11, key="monday")
        >>> combiner.weights
        {'arima': 1.0, 'gbm': 0.0}
    """

    def __init__(
        self,
        rule: str | Rule = "auto",
        loss: str | Loss | None = None,
        *,
        levels: Sequence[float] | None = None,
        classes: Sequence[Hashable] | int | None = None,
        max_waiting: int | None = None,
    ) -> None:
        _check_limits(max_waiting)
        self._begin(Stream(Snapshot.blank(rule, loss, levels, classes)), max_waiting)

    @classmethod
    def open(
        cls,
        path: str | PathLike[str],
        rule: str | Rule | None = None,
        loss: str | Loss | None = None,
        *,
        levels: Sequence[float] | None = None,
        classes: Sequence[Hashable] | int | None = None,
        max_waiting: int | None = None,
        expire_after: timedelta | None = None,
    ) -> Self:
        """A combiner kept in an SQLite file, which threads and processes may share.

        A call that has returned is in the file. The file also remembers finished keys, so that a
        retry counts once and another outcome is a revision.

        It remembers the rule, loss, levels and classes, but holds no code: pass a rule or loss of
        your own each time. A forecast expires once its series has `max_waiting` newer ones
        waiting, or when it is older than `expire_after`.
        """
        _check_limits(max_waiting, expire_after)
        blank = partial(Snapshot.blank, rule or "auto", loss, levels, classes)
        log, combiner = StreamLog(Path(path).absolute(), rule, loss, blank), cls.__new__(cls)
        with log.turn() as stream:
            stream.kind.check_labels(levels, classes)
        combiner._begin(stream, max_waiting, log, expire_after)
        return combiner

    @classmethod
    def load(
        cls,
        path: str | PathLike[str],
        rule: str | Rule | None = None,
        loss: str | Loss | None = None,
    ) -> Self:
        """Go on from a saved file. It holds no code, so pass a rule or loss of your own again."""
        combiner = cls.__new__(cls)
        with archive.reading(path, rule, loss) as saved:
            combiner.__setstate__(saved)
        return combiner

    def predict(
        self,
        forecasts: Any,
        key: Hashable = None,
        series: Hashable = None,
        *,
        dry_run: bool = False,
        reissue: bool = False,
    ) -> Any:
        """Combine one round's forecasts, by expert, and keep the round until its outcome comes.

        Each forecast is a number, or one for each level or class, as a sequence or a dict. The
        result has the same form. Repeating a waiting `key` with the same forecasts counts once.

        Args:
            dry_run: Give the answer, and change nothing.
            reissue: Replace the series' latest round, which must have had no outcome.
        """
        if self._log is None and type(forecasts) is dict and not (dry_run or reissue):
            with self._lock:
                if (combined := self._stream.issue_numbers(forecasts, key, series)) is not None:
                    if self.max_waiting:
                        self._limit(series)
                    return combined
        event = Issue(series, key, None, [labelled(forecasts, "forecasts")])
        return self._issue(event, dry_run=dry_run, reissue=reissue)[0]

    def predict_items(
        self,
        items: Any,
        key: Hashable = None,
        series: Hashable = None,
        *,
        dry_run: bool = False,
        reissue: bool = False,
    ) -> Any:
        """Like `predict`, for a dict or a list of items that form one round and share weights."""
        by_label = labelled(items, "items")
        if not by_label:
            raise InputError("A round needs at least one item.")
        labels = tuple(in_order(by_label))
        event = Issue(series, key, labels, [labelled(by_label[k], "forecasts") for k in labels])
        answers = dict(
            zip(labels, self._issue(event, dry_run=dry_run, reissue=reissue), strict=True)
        )
        in_turn = {label: answers[label] for label in by_label}
        return in_turn if hasattr(items, "items") else list(in_turn.values())

    def preview(self, forecasts: Any, series: Hashable = None) -> Any:
        """What `predict` would return. Nothing is kept, and nothing changes."""
        return self.predict(forecasts, series=series, dry_run=True)

    def preview_items(self, items: Any, series: Hashable = None) -> Any:
        """What `predict_items` would return. Nothing is kept, and nothing changes."""
        return self.predict_items(items, series=series, dry_run=True)

    def update(self, outcome: Any, key: Hashable = None, series: Hashable = None) -> None:
        """Learn from the outcome of the forecast under `key`, or else of the oldest one waiting.

        A round of items takes a list of all their outcomes, or a dict of some. The rest wait on.
        With a file, another outcome under a key that has one is a revision.
        """
        if self._log is None and isinstance(outcome, float | int) and -LARGEST < outcome < LARGEST:
            with self._lock:
                if self._stream.learn_number(self._stream.waiting.find(series, key), outcome):
                    return
        with self._turn() as stream:
            past = self._recall(series, key)
            round_ = past.issue if past else stream.waiting.find(series, key)
            given = stream.kind.outcomes(outcome, round_.items)
            known, where, now = past.outcomes if past else {}, _where(round_), time.time()
            if fresh := {item: y for item, y in given.items() if item not in known}:
                if past and past.discarded:
                    raise InputError(
                        f"The forecast under the key {key!r} was discarded, or expired."
                    )
                self._apply(Outcome(*where, fresh, at=now))
            if revised := {item: y for item, y in given.items() if known.get(item, y) != y}:
                self._apply(Revise(*where, revised, at=now))

    def discard(self, key: Hashable = None, series: Hashable = None) -> None:
        """Forget a waiting forecast whose outcome will never come."""
        self._discard(series, key, expired=False)

    def expire(self, key: Hashable = None, series: Hashable = None) -> None:
        """Discard a forecast, and count it in `notes`."""
        self._discard(series, key, expired=True)

    def retire(self, expert: Hashable) -> None:
        """Take an expert as absent for good. If its name is used again, that is a newcomer."""
        with self._turn() as stream:
            if expert in stream.experts or not (self._log and self._log.calls.has_retired(expert)):
                self._apply(Retire(expert))

    def standings(self, series: Hashable = None) -> SeriesStandings:
        """A series' weights, regrets and certificates. If there is one series, it needs no name."""
        with self._turn() as stream:
            return stream.standings(series)

    @property
    def weights(self) -> dict[Hashable, float]:
        """Each expert's share of the next round."""
        return self.standings().weights

    @property
    def regret(self) -> dict[Hashable, float]:
        """Our summed loss minus each expert's, over the forecasts that it made."""
        return self.standings().regret

    @property
    def certificate(self) -> dict[Hashable, float] | None:
        """The proven ceiling on each `regret`, or None where no theorem applies."""
        return self.standings().certificate

    @property
    def waiting(self) -> list[Waiting]:
        """The forecasts that have no outcome yet: series by series, oldest first."""
        with self._turn() as stream:
            return [each.shown(stream.kind, self._as_issued(each)) for each in stream.waiting]

    @property
    def series(self) -> list[Hashable]:
        with self._turn() as stream:
            return stream.series

    @property
    def experts(self) -> list[Hashable]:
        """Those of all series who are not retired."""
        with self._turn() as stream:
            return stream.experts

    @property
    def loss(self) -> Loss:
        with self._turn() as stream:
            return stream.kind.loss

    @property
    def classes(self) -> tuple[Hashable, ...] | None:
        with self._turn() as stream:
            return stream.kind.classes

    @property
    def notes(self) -> tuple[str, ...]:
        """What was normalised, skipped or left to expire."""
        with self._turn() as stream:
            return stream.notes

    def save(self, path: str | PathLike[str]) -> None:
        """Write the state for `load`, waiting forecasts too. It is written whole or not at all."""
        if self._log and Path(path).resolve() == self._log.path.resolve():
            raise InputError(f"{path} is the combiner's own file, and is always up to date.")
        archive.save(self.__getstate__(), path)

    def close(self) -> None:
        """Let go of the file, if there is one, until the next call."""
        if self._log:
            self._log.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> Snapshot:
        with self._turn() as stream:
            return stream.snapshot()._replace(max_waiting=self.max_waiting)

    def __setstate__(self, saved: Snapshot) -> None:
        self._begin(Stream(saved), saved.max_waiting)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A copy of a combiner that has a file opens the same file."""
        if self._log is None:
            return super().__reduce_ex__(protocol)
        limits: Any = {"max_waiting": self.max_waiting, "expire_after": self.expire_after}
        return partial(type(self).open, **limits), (self._log.path, *self._log.given)

    def __repr__(self) -> str:
        with self._turn() as stream:
            return (
                f"<Combiner of {self.rule.name} under {stream.kind.loss.name} loss: "
                f"{len(stream.experts):,} experts, {len(stream.series):,} series, "
                f"{len([*stream.waiting]):,} waiting>"
            )

    def _begin(
        self,
        stream: Stream,
        max_waiting: int | None,
        log: StreamLog | None = None,
        expire_after: timedelta | None = None,
    ) -> None:
        self.rule, self.max_waiting, self.expire_after = stream.rule, max_waiting, expire_after
        self._stream, self._log, self._lock = stream, log, threading.Lock()

    def _turn(self) -> AbstractContextManager[Stream]:
        return self._log.turn(self.expire_after) if self._log else self._locked()

    @contextmanager
    def _locked(self) -> Iterator[Stream]:
        with self._lock:
            yield self._stream

    def _apply(self, event: Event) -> None:
        (self._log or self._stream).apply(event)

    def _recall(self, series: Hashable, key: Hashable) -> LoggedRound | None:
        return self._log.recall(series, key) if self._log else None

    def _as_issued(self, round_: WaitingRound) -> Floats | None:
        """After a replay the stream holds what it would now have issued."""
        return self._log.calls.issue(round_.id).issued if self._log else round_.laid_out().issued

    def _issue(self, event: Issue, *, dry_run: bool, reissue: bool) -> list[Any]:
        with self._turn() as stream:
            if (issued := self._issued_before(event, reissue=reissue)) is not None:
                return stream.kind.answers(issued, event.forecasts)
            if dry_run:
                return stream.issue(event, keep=False).answers(event.issued, event.forecasts)
            self._apply(event)
            self._limit(event.series)
            return stream.kind.answers(event.issued, event.forecasts)

    def _issued_before(self, event: Issue, *, reissue: bool) -> Floats | None:
        """What was issued for this very round, if the call is a retry. Else what it `replaces`."""
        stream, series, key = self._stream, event.series, event.key
        waiting = stream.waiting.get(series, key)
        if reissue and key is None and series in stream.waiting.by_series:
            if not stream.waiting.by_series[series]:
                raise InputError("No forecast of this series is waiting, so none can be reissued.")
            waiting = stream.waiting.newest(series)
            event.key = waiting.key
        if waiting:
            items, block = waiting.items, stream.forecasts_of(waiting)
            issued, state = self._as_issued(waiting), "is waiting"
        elif self._log and (past := self._log.finished(series, key)):
            items, block = past.items, stream.kind.read(past.forecasts, Counter())
            issued, state = past.issued, "was issued"
        else:
            return None
        now = stream.kind.read(event.forecasts, Counter())
        if (event.items, now.by_expert()) == (items, block.by_expert()):
            return issued
        changed = f"The key {event.key!r} {state} with other forecasts"
        if not waiting or waiting.delivered or waiting is not stream.waiting.newest(series):
            raise InputError(
                f"{changed}, and an issued forecast never changes once it has an outcome or a "
                f"later round. Use a new key{', or discard this one first' if waiting else ''}."
            )
        if not reissue:
            raise InputError(f"{changed}. To replace them, pass reissue=True. Or use a new key.")
        event.replaces = waiting.id
        return None

    def _limit(self, series: Hashable) -> None:
        waiting = self._stream.waiting
        while self.max_waiting and len(waiting.by_series[series]) > self.max_waiting:
            self._apply(Discard(*_where(waiting.find(series, None)), expired=True))

    def _discard(self, series: Hashable, key: Hashable, *, expired: bool) -> None:
        with self._turn() as stream:
            if not ((past := self._recall(series, key)) and past.discarded):
                self._apply(Discard(*_where(stream.waiting.find(series, key)), expired))


def _where(round_: Issue | WaitingRound) -> tuple[Hashable, Hashable, int]:
    return round_.series, round_.key, round_.id


def _check_limits(max_waiting: object, expire_after: object = None) -> None:
    if max_waiting is not None and not (isinstance(max_waiting, int) and max_waiting > 0):
        raise InputError(f"max_waiting is a whole number, at least 1, not {max_waiting!r}.")
    is_positive = isinstance(expire_after, timedelta) and expire_after > timedelta(0)
    if expire_after is not None and not is_positive:
        raise InputError(f"expire_after is a positive timedelta, not {expire_after!r}.")

"""The combiner that is fed one round at a time."""

import threading
import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, SupportsIndex

from hedgerow.errors import InputError
from hedgerow.losses import Loss
from hedgerow.rounds.events import Discard, Event, Issue, Outcome, Retire, Revise
from hedgerow.rounds.shadows import Change
from hedgerow.rules import Rule
from hedgerow.shapes import LARGEST, Floats
from hedgerow.store.names import in_order
from hedgerow.stream import archive
from hedgerow.stream.learner import SeriesStandings
from hedgerow.stream.log import LoggedRound, StreamLog
from hedgerow.stream.method import Method, listed, read_context, read_weights
from hedgerow.stream.retries import check_repeat, to_reissue
from hedgerow.stream.snapshot import Snapshot
from hedgerow.stream.state import Stream
from hedgerow.stream.values import labelled
from hedgerow.stream.waiting import Waiting, WaitingRound

if TYPE_CHECKING:
    import polars as pl

    from hedgerow.results import Result
    from hedgerow.stream.alerts import StreamAlerts

Names = Hashable | Sequence[Hashable]
_NUMBER = float, int


class Combiner:
    """Merges forecasts by name as they arrive, and learns from outcomes that come in any order.

    Args:
        rule: What sets the weights: a rule from `hr.rules`, or its name.
        loss: By default pinball with levels, log with classes, and otherwise square.
        levels: The quantile levels of each forecast.
        classes: The classes, by name or count. By default, those of the first forecasts.
        max_waiting: How many forecasts of a series may wait. Beyond that, the oldest expires.
        intervals: Percentages, such as [80]. Each answer then has `intervals`, its ends by name.
        min_experts: A forecast that fewer experts take part in is NaN.
        context: The names that `predict` may be given as context. By default, the first round's.
        shadow: Experts to score, but to give no weight. The combiner then keeps a record of its
            calls, for `history` and `promote`, and its memory grows with them.

    Example:
        >>> combiner = Combiner(rule="mlpol")
        >>> combiner.predict({"arima": 10, "gbm": 20}, key="monday")
        15.0
        >>> combiner.update(11, key="monday")
        >>> combiner.weights
        {'arima': 1.0, 'gbm': 0.0}
    """

    _alerts: "StreamAlerts | None"

    def __init__(
        self,
        rule: str | Rule = "auto",
        loss: str | Loss | None = None,
        *,
        levels: Sequence[float] | None = None,
        classes: Sequence[Hashable] | int | None = None,
        max_waiting: int | None = None,
        intervals: float | Sequence[float] | None = None,
        min_experts: int | None = None,
        context: Names = None,
        shadow: Names = None,
    ) -> None:
        _check_limits(max_waiting)
        blank = Snapshot.blank(rule, loss, levels, classes)
        log = StreamLog(b"", rule, loss, lambda: blank) if listed(shadow) else None
        self._begin(log.stream if log else Stream(blank), max_waiting, log)
        self._configure(intervals, min_experts, context, shadow)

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
        intervals: float | Sequence[float] | None = None,
        min_experts: int | None = None,
        context: Names = None,
        shadow: Names = None,
    ) -> Self:
        """A combiner kept in an SQLite file, which threads and processes may share.

        A call that has returned is in the file. The file also remembers finished keys, so that a
        retry counts once and another outcome is a revision.

        It remembers the rule, loss, levels and classes, but holds no code: pass a rule or loss of
        your own each time. A forecast expires once its series has `max_waiting` newer ones
        waiting, or when it is older than `expire_after`.

        It remembers `intervals`, `min_experts`, `context` and `shadow` too. If they are given
        anew, it learns again from its whole record.
        """
        _check_limits(max_waiting, expire_after)
        extras = Method().given(intervals, min_experts, context).extras

        def blank() -> Snapshot:
            saved = Snapshot.blank(rule or "auto", loss, levels, classes)
            extras.check(saved.kind.loss)
            return saved

        log, combiner = StreamLog(Path(path).absolute(), rule, loss, blank), cls.__new__(cls)
        with log.turn() as stream:
            stream.kind.check_labels(levels, classes)
        combiner._begin(stream, max_waiting, log, expire_after)
        combiner._configure(intervals, min_experts, context, shadow)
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
        context: Mapping[Any, Any] | None = None,
        row_weight: Any = None,
        dry_run: bool = False,
        reissue: bool = False,
    ) -> Any:
        """Combine one round's forecasts, by expert, and keep the round until its outcome comes.

        Each forecast is a number, or one for each level or class, as a sequence or a dict. The
        result has the same form. Repeating a waiting `key` with the same forecasts counts once.

        Args:
            context: What is known now and may change whom to trust, such as {"promotion": True}.
            row_weight: How much this forecast counts. By default 1.
            dry_run: Give the answer, and change nothing.
            reissue: Replace the series' latest round, which must have had no outcome.
        """
        if self._log is None and type(forecasts) is dict and not (dry_run or reissue):
            with self._lock:
                combined = self._stream.issue_numbers(forecasts, key, series, context, row_weight)
                if combined is not None:
                    if self.max_waiting:
                        self._limit(series)
                    return combined
        event = Issue(series, key, None, [labelled(forecasts, "forecasts")])
        return self._issue(event, context, row_weight, dry_run, reissue)[0]

    def predict_items(
        self,
        items: Any,
        key: Hashable = None,
        series: Hashable = None,
        *,
        context: Mapping[Any, Any] | None = None,
        row_weight: Any = None,
        dry_run: bool = False,
        reissue: bool = False,
    ) -> Any:
        """Like `predict`, for a dict or a list of items that form one round and share weights.

        A row weight, or a value in `context`, serves all the items or is given for each.
        """
        by_label = labelled(items, "items")
        if not by_label:
            raise InputError("A round needs at least one item.")
        labels = tuple(in_order(by_label))
        event = Issue(series, key, labels, [labelled(by_label[k], "forecasts") for k in labels])
        answers = dict(
            zip(labels, self._issue(event, context, row_weight, dry_run, reissue), strict=True)
        )
        in_turn = {label: answers[label] for label in by_label}
        return in_turn if hasattr(items, "items") else list(in_turn.values())

    def preview(self, forecasts: Any, series: Hashable = None, *, context: Any = None) -> Any:
        """What `predict` would return. Nothing is kept, and nothing changes."""
        return self.predict(forecasts, series=series, context=context, dry_run=True)

    def preview_items(self, items: Any, series: Hashable = None, *, context: Any = None) -> Any:
        """What `predict_items` would return. Nothing is kept, and nothing changes."""
        return self.predict_items(items, series=series, context=context, dry_run=True)

    def update(
        self, outcome: Any, key: Hashable = None, series: Hashable = None, *, row_weight: Any = None
    ) -> None:
        """Learn from the outcome of the forecast under `key`, or else of the oldest one waiting.

        A round of items takes a list of all their outcomes, or a dict of some. The rest wait on.
        With a file, another outcome under a key that has one is a revision. A `row_weight` takes
        the place of the one that `predict` was given.
        """
        if (
            self._log is row_weight is None
            and isinstance(outcome, _NUMBER)
            and -LARGEST < outcome < LARGEST
        ):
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
                weights = read_weights(row_weight, round_.items and (*fresh,)) or ()
                self._apply(Outcome(*where, fresh, dict(zip(fresh, weights, strict=False)), at=now))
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

    def suspend(self, expert: Hashable) -> None:
        """Make an expert a shadow: it has no weight from now on. A record still scores it."""
        self._shift("suspend", expert)

    def restore(self, expert: Hashable) -> None:
        """Let a shadow take part, without what it forecast as one."""
        self._shift("restore", expert)

    def promote(self, expert: Hashable) -> None:
        """Let a shadow take part, and learn from the record as if it had done so all along."""
        self._recorded("promote")
        self._shift("promote", expert)

    @property
    def shadows(self) -> list[Hashable]:
        """The experts who have no weight."""
        with self._turn() as stream:
            return stream.method.shadows.now

    @property
    def history(self) -> "Result":
        """Every forecast as it was issued, with scores. It takes a file, or `shadow`."""
        return self._recorded("history").history()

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
            return [each.shown(stream.kind, *self._as_issued(each)) for each in stream.waiting]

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

    @property
    def alerts(self) -> "pl.DataFrame":
        """What was unlike its own past so far. Nothing is worked out until this is read."""
        from hedgerow.stream.alerts import StreamAlerts

        with self._turn() as stream:
            self._alerts = self._alerts or StreamAlerts()
            return self._alerts.read(stream, self._log.calls if self._log else None)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the state for `load`, waiting forecasts too. It is written whole or not at all."""
        if self._log and self._log.path and Path(path).resolve() == self._log.path.resolve():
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
        with self._lock:
            saved = (self._log or self._stream).snapshot()
            if (progress := saved.progress) and not self._log:
                arrays = {**progress.arrays, **self._stream.recent.to_fields(self._stream)}
                saved = saved._replace(progress=progress._replace(arrays=arrays))
            return saved._replace(max_waiting=self.max_waiting)

    def __setstate__(self, saved: Snapshot) -> None:
        log = StreamLog(saved.record, saved.rule, saved.kind.loss) if saved.record else None
        self._begin(log.stream if log else Stream(saved), saved.max_waiting, log)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A copy of a combiner that has a file opens the same file."""
        if not (self._log and self._log.path):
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
        self._alerts = None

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

    def _recorded(self, what: str) -> StreamLog:
        if self._log is None:
            raise InputError(
                f"{what} needs a record of the calls, and this combiner keeps none. Make it with "
                "shadow=, or with Combiner.open."
            )
        return self._log

    def _configure(
        self, intervals: Any, min_experts: int | None, context: Any, shadow: Any
    ) -> None:
        with self._turn() as stream:
            # The record must still be read, so a context can be added but not taken away.
            context = None if context is None else [*listed(context), *stream.method.context]
            method = (self._log or stream).method.given(intervals, min_experts, context)
            method.extras.check(stream.kind.loss)
            if log := self._log:
                shadows = method.shadows.naming(listed(shadow), stream.names, log.calls.next_id)
                log.configure(method._replace(shadows=shadows))
            else:
                stream.adopt(method)

    def _shift(self, change: Change, expert: Hashable) -> None:
        with self._turn() as stream:
            if self._log:
                self._log.shift(change, expert)
            else:  # No round is ever issued again, so any id will do.
                shadows = stream.method.shadows.after(change, expert, stream.experts, 1)
                stream.adopt(stream.method._replace(shadows=shadows))

    def _as_issued(self, round_: WaitingRound) -> tuple[Floats | None, dict[str, list[float]]]:
        """After a replay the stream holds what it would now have issued."""
        issue = self._log and self._log.calls.issue(round_.id)
        return (issue.issued, issue.intervals) if issue else self._stream.issued(round_)

    def _issue(
        self, event: Issue, context: Any, row_weight: Any, dry_run: bool, reissue: bool
    ) -> list[Any]:
        if context is not None or row_weight is not None:
            event.context = read_context(context, event.items)
            event.row_weight = read_weights(row_weight, event.items)
        with self._turn() as stream:
            waiting = stream.waiting.get(event.series, event.key)
            if reissue and (replaced := to_reissue(event, stream)):
                event.key, event.replaces = replaced.key, replaced.id
            elif self._log and (past := self._log.issued_under(event.series, event.key)):
                if (backtest := check_repeat(event, stream, past)) and not dry_run:
                    self._apply(backtest)
                return stream.kind.answers(past.issue.issued, past.issue.intervals, event.forecasts)
            elif waiting:
                check_repeat(event, stream, waiting)
                return stream.kind.answers(*stream.issued(waiting), event.forecasts)
            if dry_run:
                kind = stream.issue(event, keep=False)
            else:
                self._apply(event)
                self._limit(event.series)
                kind = stream.kind
            return kind.answers(event.issued, event.intervals, event.forecasts)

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

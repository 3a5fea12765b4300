"""The combiner that is fed one round at a time."""

import time
from collections.abc import Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import timedelta
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, SupportsIndex

from hedgerow.errors import InputError
from hedgerow.losses import Loss
from hedgerow.rounds.events import Discard, Issue, Outcome, Retire, Revise
from hedgerow.rules import Rule
from hedgerow.shapes import LARGEST
from hedgerow.store.names import in_order, unambiguous
from hedgerow.stream import archive
from hedgerow.stream.learner import SeriesStandings
from hedgerow.stream.log import LoggedStream
from hedgerow.stream.method import Method, listed, read_context, read_weights
from hedgerow.stream.retries import repeated, to_reissue
from hedgerow.stream.snapshot import Snapshot
from hedgerow.stream.state import NUMBER, Stream
from hedgerow.stream.values import itemised, labelled
from hedgerow.stream.waiting import Round, Waiting, not_waiting

if TYPE_CHECKING:
    import polars as pl

    from hedgerow.results import Result
    from hedgerow.stream.alerts import StreamAlerts

Names = Hashable | Sequence[Hashable]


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

    expire_after: timedelta | None = None
    _alerts: "StreamAlerts | None" = None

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
        self.max_waiting = max_waiting
        self._stream = (
            LoggedStream(b"", rule, loss, lambda: blank) if listed(shadow) else Stream(blank)
        )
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

        A call that has returned is in the file. The file also remembers every key, so that a
        retry counts once however late it comes, and another outcome is a revision.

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

        combiner = cls.__new__(cls)
        combiner._stream = LoggedStream(Path(path).absolute(), rule, loss, blank)
        with combiner._turn() as stream:
            stream.kind.check_labels(levels, classes)
        combiner.max_waiting, combiner.expire_after = max_waiting, expire_after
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
        result has the same form. Repeating a `key` with the same forecasts counts once.

        Args:
            context: What is known now and may change whom to trust, such as {"promotion": True}.
            row_weight: How much this forecast counts. By default 1.
            dry_run: Give the answer, and change nothing.
            reissue: Replace the series' latest round, which must have had no outcome.
        """
        stream, key = self._stream, unambiguous(key)
        if type(forecasts) is dict and not (dry_run or reissue or stream.has_record):
            with stream.lock:
                combined = stream.issue_numbers(forecasts, key, series, context, row_weight)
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
        by_label, key = itemised(items, "items"), unambiguous(key)
        if not by_label:
            raise InputError("A round needs at least one item.")
        labels = tuple(in_order(by_label))
        event = Issue(series, key, labels, [labelled(by_label[k], "forecasts") for k in labels])
        combined = self._issue(event, context, row_weight, dry_run, reissue)
        answers = dict(zip(labels, combined, strict=True))
        in_turn = {label: answers[unambiguous(label)] for label in labelled(items, "items")}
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
        A `row_weight` takes the place of the one that `predict` was given. With a file, another
        outcome or row weight under a key that has an outcome is a revision.
        """
        stream = self._stream
        if isinstance(outcome, NUMBER) and -LARGEST < outcome < LARGEST and not stream.has_record:
            with stream.lock:
                if stream.learn_number(stream.find(series, key), outcome, row_weight):
                    return
        with self._turn():
            round_, now = stream.find(series, key), time.time()
            given, known = stream.kind.outcomes(outcome, round_.items), dict(round_.outcomes)
            each = read_weights(row_weight, round_.items and (*given,)) or ()
            weights = dict(zip(given, each, strict=False))
            changed = {item for item, y in given.items() if known.get(item, y) != y}
            if weights and known:
                changed |= known.keys() & stream.reweighed(round_, weights)
            fresh = {item: y for item, y in given.items() if item not in known}
            revised = {item: y for item, y in given.items() if item in changed}
            if fresh and round_.status == "discarded":
                raise InputError(f"The forecast under the key {key!r} was discarded, or expired.")
            if revised and not stream.has_record:
                raise InputError(
                    f"The item {next(iter(revised))!r} has had another outcome. To revise "
                    "outcomes, use Combiner.open."
                )
            if fresh:
                stream.apply(Outcome(*_where(round_), fresh, weights, at=now))
            if revised:
                stream.apply(Revise(*_where(round_), revised, weights, at=now))

    def discard(self, key: Hashable = None, series: Hashable = None) -> None:
        """Forget a waiting forecast whose outcome will never come."""
        self._discard(series, key, expired=False)

    def expire(self, key: Hashable = None, series: Hashable = None) -> None:
        """Discard a forecast, and count it in `notes`."""
        self._discard(series, key, expired=True)

    def retire(self, expert: Hashable) -> None:
        """Take an expert as absent for good. If its name is used again, that is a newcomer."""
        with self._turn() as stream:
            if expert in stream.experts or expert not in stream.names:  # Else it is a retry.
                stream.apply(Retire(expert))

    def suspend(self, expert: Hashable) -> None:
        """Make an expert a shadow: it has no weight from now on. A record still scores it."""
        with self._turn() as stream:
            stream.shift("suspend", expert)

    def restore(self, expert: Hashable) -> None:
        """Let a shadow take part, without what it forecast as one."""
        with self._turn() as stream:
            stream.shift("restore", expert)

    def promote(self, expert: Hashable) -> None:
        """Let a shadow take part, and learn from the record as if it had done so all along."""
        with self._recorded("promote").turn(self.expire_after) as stream:
            stream.shift("promote", expert)

    @property
    def shadows(self) -> list[Hashable]:
        """The experts who have no weight."""
        with self._turn() as stream:
            return stream.method.shadows.now

    @property
    def history(self) -> "Result":
        """Every forecast as it was issued, with scores. It takes a file, or `shadow`."""
        from hedgerow.stream.history import StreamResult

        return StreamResult(self._recorded("history"))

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
            return [_shown(each, stream) for each in stream.waiting]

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
    def rule(self) -> Rule:
        return self._stream.rule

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
            return self._alerts.read(stream)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the state for `load`, waiting forecasts too. It is written whole or not at all."""
        if self._stream.path and Path(path).resolve() == self._stream.path.resolve():
            raise InputError(f"{path} is the combiner's own file, and is always up to date.")
        archive.save(self.__getstate__(), path)

    def close(self) -> None:
        """Let go of the file, if there is one, until the next call."""
        if isinstance(self._stream, LoggedStream):
            self._stream.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> Snapshot:
        return self._stream.saved()._replace(max_waiting=self.max_waiting)

    def __setstate__(self, saved: Snapshot) -> None:
        self.max_waiting, record = saved.max_waiting, saved.record
        self._stream = (
            LoggedStream(record, saved.rule, saved.kind.loss) if record else Stream(saved)
        )

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """A copy of a combiner that has a file opens the same file."""
        if not (isinstance(stream := self._stream, LoggedStream) and stream.path):
            return super().__reduce_ex__(protocol)
        limits: Any = {"max_waiting": self.max_waiting, "expire_after": self.expire_after}
        return partial(type(self).open, **limits), (stream.path, *stream.given)

    def __repr__(self) -> str:
        with self._turn() as stream:
            return (
                f"<Combiner of {self.rule.name} under {stream.kind.loss.name} loss: "
                f"{len(stream.experts):,} experts, {len(stream.series):,} series, "
                f"{len([*stream.waiting]):,} waiting>"
            )

    def _turn(self) -> AbstractContextManager[Stream]:
        return self._stream.turn(self.expire_after)

    def _recorded(self, what: str) -> LoggedStream:
        if not isinstance(self._stream, LoggedStream):
            raise InputError(
                f"{what} needs a record of the calls, and this combiner keeps none. Make it with "
                "shadow=, or with Combiner.open."
            )
        return self._stream

    def _configure(self, intervals: Any, min_experts: Any, context: Any, shadow: Any) -> None:
        with self._turn() as stream:
            # The record must still be read, so a context can be added but not taken away.
            context = None if context is None else [*listed(context), *stream.method.context]
            method = stream.declared.given(intervals, min_experts, context)
            method.extras.check(stream.kind.loss)
            shadows = method.shadows.naming(listed(shadow), stream.names, stream.position + 1)
            stream.configure(method._replace(shadows=shadows))

    def _issue(
        self, event: Issue, context: Any, row_weight: Any, dry_run: bool, reissue: bool
    ) -> list[Any]:
        event.context = read_context(context, event.items)
        event.row_weight = read_weights(row_weight, event.items)
        with self._turn() as stream:
            if reissue and (replaced := to_reissue(event, stream)):
                event.key, event.replaces = replaced.key, replaced.id
            elif again := repeated(event, stream, reissue=reissue, keep=not dry_run):
                return stream.kind.answers(again.combined, again.intervals, event.forecasts)
            if dry_run:
                kind = stream.issue(event, keep=False)
            else:
                stream.apply(event)
                self._limit(event.series)
                kind = stream.kind
            return kind.answers(event.issued, event.intervals, event.forecasts)

    def _limit(self, series: Hashable) -> None:
        stream = self._stream
        while self.max_waiting and len(stream.waiting.by_series[series]) > self.max_waiting:
            stream.apply(Discard(*_where(stream.find(series, None)), expired=True))

    def _discard(self, series: Hashable, key: Hashable, *, expired: bool) -> None:
        with self._turn() as stream:
            if (round_ := stream.find(series, key)).status == "answered":
                raise not_waiting(series, key, [])
            if round_.status == "waiting":  # Else it is a retry.
                stream.apply(Discard(*_where(round_), expired))


def _where(round_: Round) -> tuple[Hashable, Hashable, int]:
    return round_.series, round_.key, round_.id


def _shown(round_: Round, stream: Stream) -> Waiting:
    _, combined, intervals = stream.issued(round_)
    answers = stream.kind.answers(combined, intervals, [{}] * len(round_.items or (None,)))
    if round_.items is None:
        return Waiting(round_.series, round_.key, answers[0])
    known, pairs = dict(round_.outcomes), zip(round_.items, answers, strict=True)
    return Waiting(round_.series, round_.key, {k: x for k, x in pairs if k not in known})


def _check_limits(max_waiting: object, expire_after: object = None) -> None:
    if max_waiting is not None and not (isinstance(max_waiting, int) and max_waiting > 0):
        raise InputError(f"max_waiting is a whole number, at least 1, not {max_waiting!r}.")
    is_positive = isinstance(expire_after, timedelta) and expire_after > timedelta(0)
    if expire_after is not None and not is_positive:
        raise InputError(f"expire_after is a positive timedelta, not {expire_after!r}.")

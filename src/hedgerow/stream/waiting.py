"""The forecasts that are waiting for their outcomes."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from hedgerow.errors import InputError
from hedgerow.rounds.events import Labels
from hedgerow.stream.buffer import RoundBuffer
from hedgerow.stream.values import Kind


@dataclass(slots=True, eq=False)
class WaitingRound:
    series: Hashable
    key: Hashable
    buffer: RoundBuffer
    contents: bytes
    """What the buffer held once the round was issued."""
    items: Labels = None
    delivered: frozenset[Hashable] = frozenset()
    """The items whose outcomes have come."""
    id: int = 0
    at: float = 0.0
    """With `id`, those of its `Issue` in a log."""

    def laid_out(self) -> RoundBuffer:
        self.buffer.bytes[:] = self.contents
        return self.buffer

    def shown(self, kind: Kind, issued: Any, intervals: Any) -> "Waiting":
        answers = kind.answers(issued, intervals, [{}] * len(self.items or (None,)))
        if self.items is None:
            return Waiting(self.series, self.key, answers[0])
        pairs = zip(self.items, answers, strict=True)
        return Waiting(self.series, self.key, {k: x for k, x in pairs if k not in self.delivered})


class Waiting(NamedTuple):
    """A forecast that has no outcome yet."""

    series: Hashable
    key: Hashable
    combined: Any
    """For a round of several items, a dict of those that are still waiting."""


_NOTHING: dict[Hashable, Any] = {}


class Queues:
    """Each series' rounds, oldest first. A round without a key is filed under itself."""

    def __init__(self) -> None:
        self.by_series: dict[Hashable, OrderedDict[Hashable, WaitingRound]] = {}
        #: For each key, the named series in which it is waiting.
        self._homes: dict[Hashable, set[Hashable]] = {}

    def __iter__(self) -> Iterator[WaitingRound]:
        return (round_ for queue in self.by_series.values() for round_ in queue.values())

    def __contains__(self, round_: WaitingRound) -> bool:
        return self.get(round_.series, round_ if round_.key is None else round_.key) is round_

    def newest(self, series: Hashable) -> WaitingRound:
        return next(reversed(self.by_series[series].values()))

    def get(self, series: Hashable, key: Hashable) -> WaitingRound | None:
        try:
            return self.by_series.get(series, _NOTHING).get(key)
        except TypeError:
            raise InputError(f"A key or a series must be hashable: {key!r}, {series!r}.") from None

    def add(self, round_: WaitingRound) -> None:
        series, key = round_.series, round_.key
        if (queue := self.by_series.get(series)) is None:
            queue = self.by_series[series] = OrderedDict()
        queue[round_ if key is None else key] = round_
        if series is not None and key is not None:
            self._homes.setdefault(key, set()).add(series)

    def remove(self, round_: WaitingRound) -> None:
        series, key = round_.series, round_.key
        del self.by_series[series][round_ if key is None else key]
        if series is not None and key is not None:
            self._homes[key].remove(series)
            if not self._homes[key]:
                del self._homes[key]

    def find(self, series: Hashable, key: Hashable) -> WaitingRound:
        """The round under `key`, or the oldest. The series may be left out if only one fits."""
        if (round_ := self.get(series, key)) is not None:
            return round_
        if key is None and (queue := self.by_series.get(series)):
            return next(iter(queue.values()))
        homes: Any = ()
        if series is None:
            homes = self._homes.get(key, ())
            homes = homes if key is not None else [s for s, some in self.by_series.items() if some]
        if len(homes) != 1:
            raise _not_found(series, key, list(homes))
        return self.find(next(iter(homes)), key)


def _not_found(series: Hashable, key: Hashable, homes: list[Hashable]) -> InputError:
    """The error for a forecast that waits in no series, or in all of `homes`."""
    where = ("" if key is None else f" under the key {key!r}") + (
        "" if series is None else f" in the series {series!r}"
    )
    if homes:
        return InputError(
            f"Forecasts are waiting{where} in several series, such as {homes[0]!r} and "
            f"{homes[1]!r}. Say which with series=."
        )
    return InputError(f"No forecast is waiting{where}. Combiner.waiting lists those that are.")

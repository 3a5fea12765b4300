"""A stream's rounds, and the queues in which they wait for their outcomes."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

from hedgerow.errors import InputError
from hedgerow.rounds.events import Labels
from hedgerow.stream.buffer import RoundBuffer

#: Pairs of an item and its outcome.
Outcomes = tuple[tuple[Hashable, Any], ...]
Status = Literal["waiting", "answered", "discarded", "replaced"]


@dataclass(slots=True, eq=False)
class Round:
    series: Hashable
    key: Hashable
    items: Labels
    outcomes: Outcomes
    id: int = 0
    """The place of its `Issue` among the stream's events."""
    status: Status = "waiting"
    is_reissue: bool = False
    is_overtaken: bool = False
    """Whether its series has had a later round, whose outcome a reissue could learn from."""
    at: float = 0.0
    buffer: RoundBuffer = field(init=False)
    contents: bytes = field(init=False)
    """What the buffer held once it was issued. A round that is read from a log has neither."""

    def holding(self, buffer: RoundBuffer) -> Self:
        self.buffer, self.contents = buffer, buffer.bytes.tobytes()
        return self

    def laid_out(self) -> RoundBuffer:
        self.buffer.bytes[:] = self.contents
        return self.buffer


class Waiting(NamedTuple):
    """A forecast that has no outcome yet."""

    series: Hashable
    key: Hashable
    combined: Any
    """For a round of several items, a dict of those that are still waiting."""


_NOTHING: dict[Hashable, Any] = {}


class Queues:
    """Each series' waiting rounds, oldest first. A round without a key is filed under itself."""

    def __init__(self) -> None:
        self.by_series: dict[Hashable, OrderedDict[Hashable, Round]] = {}
        #: For each key, the named series in which it is waiting.
        self._homes: dict[Hashable, set[Hashable]] = {}

    def __iter__(self) -> Iterator[Round]:
        return (round_ for queue in self.by_series.values() for round_ in queue.values())

    def get(self, series: Hashable, key: Hashable) -> Round | None:
        """The round under the key, or without one the oldest."""
        try:
            queue = self.by_series.get(series, _NOTHING)
            return next(iter(queue.values()), None) if key is None else queue.get(key)
        except TypeError:
            raise InputError(f"A key or a series must be hashable: {key!r}, {series!r}.") from None

    def newest(self, series: Hashable) -> Round | None:
        return self.get(series, None) and next(reversed(self.by_series[series].values()))

    def series_with(self, key: Hashable) -> list[Hashable]:
        """Those in which this key is waiting, or without one, any round."""
        if key is None:
            return [series for series, queue in self.by_series.items() if queue]
        return [*self._homes.get(key, ())]

    def add(self, round_: Round) -> None:
        series, key = round_.series, round_.key
        if (queue := self.by_series.get(series)) is None:
            queue = self.by_series[series] = OrderedDict()
        if queue:
            next(reversed(queue.values())).is_overtaken = True
        queue[round_ if key is None else key] = round_
        if series is not None and key is not None:
            self._homes.setdefault(key, set()).add(series)

    def remove(self, round_: Round, status: Status) -> None:
        series, key, round_.status = round_.series, round_.key, status
        del self.by_series[series][round_ if key is None else key]
        if series is not None and key is not None:
            self._homes[key].remove(series)
            if not self._homes[key]:
                del self._homes[key]


def not_waiting(series: Hashable, key: Hashable, homes: list[Hashable]) -> InputError:
    """The error for a forecast that is in no series, or in all of `homes`."""
    where = ("" if key is None else f" under the key {key!r}") + (
        "" if series is None else f" in the series {series!r}"
    )
    if homes:
        return InputError(
            f"There are forecasts{where} in several series, such as {homes[0]!r} and "
            f"{homes[1]!r}. Say which with series=."
        )
    return InputError(f"No forecast is waiting{where}. Combiner.waiting lists those that are.")

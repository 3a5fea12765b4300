"""The latest calls of a stream that has no log, kept in case its alerts are read."""

import json
import warnings
from collections import deque
from collections.abc import Hashable, Sequence
from itertools import islice, takewhile
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hedgerow.engine.fields import Fields
from hedgerow.errors import InputError
from hedgerow.shapes import Floats
from hedgerow.store import names
from hedgerow.stream.waiting import WaitingRound

if TYPE_CHECKING:
    from hedgerow.stream.state import Stream

#: So many calls are kept for each series, and in memory at least so many in all.
_PER_SERIES, _LEAST = 400, 4000
_MOST_BYTES, _BYTES_PER_CALL = 2**25, 300

Names = tuple[Hashable, ...]


class Call(NamedTuple):
    """A round being issued, or some of its items getting their outcomes."""

    series: Hashable
    time: Hashable
    """If it issues a round: the key, or without one the round's number."""
    experts: Names
    forecasts: Floats
    """Items x columns x experts."""
    issued: Floats
    outcomes: Sequence[float] = ()
    """If it brings any: one for each item, with NaN for those that it does not bring."""
    shadows: Names = ()
    is_reissue: bool = False


class RecentCalls:
    """It only refers to the rounds, so a call pays for no more than an append and a count."""

    def __init__(self, saved: Fields) -> None:
        #: How many rounds have been issued, without reissues.
        self.rounds, loaded = _loaded(saved) if "recent/calls" in saved else (0, [])
        #: Each is a `Call`, or a waiting round and then its fields from `outcomes` on.
        self.calls: deque[tuple[Any, ...]] = deque(loaded, max(_LEAST, 2 * len(loaded)))
        self._last_read: object = None

    def fit(self, series: int, round_bytes: int) -> None:
        """Make room for this many series, unless their rounds are too large."""
        most = _MOST_BYTES // (round_bytes + _BYTES_PER_CALL) + 1
        room = min(max(_LEAST, _PER_SERIES * series), most)
        if not room <= (self.calls.maxlen or 0) <= 2 * most:
            self.calls = deque(self.calls, min(2 * room, most))

    def unread(self, stream: "Stream") -> list[Call]:
        new = [*takewhile(lambda entry: entry is not self._last_read, reversed(self.calls))]
        if len(new) == self.calls.maxlen:
            warnings.warn(
                f"These alerts leave out what came before the last {len(new):,} calls. Read them "
                "more often, or use Combiner.open, which keeps every call.",
                stacklevel=4,
            )
        self._last_read = new[0] if new else self._last_read
        return self._latest(len(new), stream)

    def to_fields(self, stream: "Stream") -> Fields:
        calls = self._latest(_PER_SERIES * len(stream.series), stream)
        about = [(_labels(call), call.forecasts.shape, len(call.outcomes)) for call in calls]
        parts = (np.ravel(each) for c in calls for each in (c.forecasts, c.issued, c.outcomes))
        return {
            "recent/calls": np.frombuffer(json.dumps([self.rounds, about]).encode(), np.uint8),
            "recent/numbers": np.concatenate([np.empty(0), *parts], dtype=np.float64),
        }

    def _latest(self, count: int, stream: "Stream") -> list[Call]:
        def decoded(round_: WaitingRound, *rest: Any) -> Call:
            experts, values = stream.forecasts_of(round_)
            time = rounds - 1 if round_.key is None else round_.key
            numbers = values.copy(), round_.buffer.issued.copy()
            return Call(round_.series, time, (*experts,), *numbers, *rest)

        calls, rounds = [], self.rounds
        for entry in islice(reversed(self.calls), count):
            calls.append(call := entry if isinstance(entry, Call) else decoded(*entry))
            rounds -= not (call.outcomes or call.is_reissue)
        return calls[::-1]


def _labels(call: Call) -> Any:
    """The key of a round that has finished need not come back as it was."""
    labels = call.series, call.experts, call.shadows, call.is_reissue
    try:
        return names.encode((*labels, call.time))
    except InputError:
        return names.encode((*labels, str(call.time)))


def _loaded(saved: Fields) -> tuple[int, list[Call]]:
    rounds, about = json.loads(saved["recent/calls"].tobytes())
    calls, numbers = [], saved["recent/numbers"]
    for labels, shape, count in about:
        decoded: Any = names.decode(labels)
        series, experts, shadows, is_reissue, time = decoded
        ends = np.cumsum([np.prod(shape), shape[0] * shape[1], count])
        values, issued, outcomes, numbers = np.split(numbers, ends)
        last = outcomes.tolist(), shadows, is_reissue
        calls.append(Call(series, time, experts, values.reshape(shape), issued, *last))
    return rounds, calls

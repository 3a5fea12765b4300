"""The latest calls of a stream that has no log, kept for its alerts and to know a retry."""

import warnings
from collections import OrderedDict, deque
from collections.abc import Hashable, Sequence
from itertools import islice

from hedgerow.stream.waiting import Outcomes, Round

#: So many calls are kept for each series, and in memory at least so many in all.
PER_SERIES, _LEAST = 400, 4000
_MOST_BYTES, _BYTES_PER_CALL = 2**25, 300

#: A round being issued, or some of its items getting these outcomes.
Call = tuple[Round, Outcomes]


class Recent:
    """It only refers to the rounds, so a call pays for little more than an append."""

    def __init__(self, calls: Sequence[Call] = (), room: int = _LEAST) -> None:
        self.calls = deque(calls, max(room, 2 * len(calls)))
        #: By series and key. None marks a key that has served two rounds, and so names neither.
        self.finished: OrderedDict[tuple[Hashable, Hashable], Round | None] = OrderedDict()
        self._room = (self.calls.maxlen or 0) // 2

    def fit(self, series: int, round_bytes: int) -> None:
        """Make room for this many series, unless their rounds are too large."""
        most = _MOST_BYTES // (round_bytes + _BYTES_PER_CALL) + 1
        room = min(max(_LEAST, PER_SERIES * series), most)
        if self.calls.maxlen and not room <= self.calls.maxlen <= 2 * most:
            self.calls = deque(self.calls, room := min(2 * room, most))
            self._room = (room + 1) // 2

    def finish(self, round_: Round) -> None:
        """Remember a round that has a key, and waits no longer."""
        name, finished = (round_.series, round_.key), self.finished
        before = finished.pop(name, round_)
        is_first = before is round_ or (before and before.status == "discarded")
        finished[name] = round_ if is_first else None
        if len(finished) > self._room:
            finished.popitem(last=False)

    def latest(self, count: int) -> list[Call]:
        return [*islice(reversed(self.calls), count)][::-1]

    def unread(self, count: int) -> list[Call]:
        if count > len(self.calls) == self.calls.maxlen:
            warnings.warn(
                f"These alerts leave out what came before the last {len(self.calls):,} calls. Read "
                "them more often, or use Combiner.open, which keeps every call.",
                stacklevel=5,
            )
        return self.latest(count)

"""The latest calls of a stream that has no log, kept for its alerts."""

import warnings
from collections import deque
from collections.abc import Sequence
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

    def fit(self, series: int, round_bytes: int) -> None:
        """Make room for this many series, unless their rounds are too large."""
        most = _MOST_BYTES // (round_bytes + _BYTES_PER_CALL) + 1
        room = min(max(_LEAST, PER_SERIES * series), most)
        if self.calls.maxlen and not room <= self.calls.maxlen <= 2 * most:
            self.calls = deque(self.calls, min(2 * room, most))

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

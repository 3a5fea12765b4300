"""The running statistics, which are all that is kept of the rounds so far."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hedgerow.analysis.alerts.bars import BAR
from hedgerow.analysis.alerts.checks import FEW_EXPERTS, FEW_SERIES
from hedgerow.shapes import Integers

Records = NDArray[Any]

#: Raise it when the statistics change in layout or meaning. Stored ones are then not used.
REVISION = 3
#: Sums over some outcomes: of 1, their size, the median forecast's size, its error with and
#: without the sign, the combination's loss and the mean's.
COUNT, SIZE, FORECAST, BIAS, ERROR, LOSS, BASELINE = range(TERMS := 7)
#: A shift is an error that keeps its sign for this many deliveries of outcomes.
_STREAK = 4

TABLE = np.dtype([("times", "i8"), ("series", "f8"), ("bars", BAR, (1,))])
SERIES = np.dtype(
    [
        ("rounds", "i8"),
        ("experts", "f8"),  # In its last round that had the usual number.
        ("items", "f8"),
        ("waited", "i8"),  # Rounds since outcomes last came, counting that one. 0 if none has.
        ("delivered", "f8", (TERMS,)),  # Since its last round.
        ("biases", "f8", (_STREAK - 1,)),  # Of the latest deliveries, newest first.
        ("deficit", "f8"),
        ("bars", BAR, (FEW_SERIES - FEW_EXPERTS,)),
    ]
)
MEMBER = np.dtype(
    [
        ("key", "i8"),
        ("last", "i4"),  # The series' count of rounds when it last took part.
        ("run", "i4"),  # In how many rounds running it did, then.
        ("digest", "u8"),  # Of what it said.
        ("shadowed", "?"),
        ("bars", BAR, (FEW_EXPERTS,)),
    ]
)
_EXPERT_BITS = 32
_PREFIX = f"alerts/{REVISION}/"


class Past(NamedTuple):
    table: Records = np.zeros(1, TABLE)
    series: Records = np.zeros(0, SERIES)
    members: Records = np.zeros(0, MEMBER)
    """One for each series and each expert who has been in it, sorted by key."""
    scores: Records = np.zeros((0, 4))
    """Time, check and score of what has lately begun, and whether it was told."""
    told: Integers = np.zeros((0, 4), np.int64)
    """Check, series, expert and latest time of what has been told, and so is while it lasts."""

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        """Where the fields have no statistics, they start afresh."""
        return cls(
            **{name: fields[_PREFIX + name] for name in cls._fields if _PREFIX + name in fields}
        )

    def to_fields(self) -> dict[str, Any]:
        return {_PREFIX + name: array for name, array in self._asdict().items()}

    def admitting(self, series: int, keys: Integers) -> Self:
        """A copy with room for this many series, and for the members with these keys."""
        known = np.append(self.members["key"], np.iinfo(np.int64).max)
        keys = np.unique(keys[known[np.searchsorted(known, keys)] != keys])
        places, more = np.searchsorted(known, keys), max(series - len(self.series), 0)
        members = _with_blanks(self.members, places)
        members["key"][places + np.arange(len(keys))] = keys
        every = _with_blanks(self.series, np.full(more, len(self.series)))
        return self._replace(table=self.table.copy(), series=every, members=members)


def _with_blanks(records: Records, places: Integers) -> Records:
    """As bytes, since NumPy would copy the records field by field."""
    whole = np.dtype((np.void, records.itemsize))
    return np.insert(records.view(whole), places, np.zeros((), whole)).view(records.dtype)


def member_key(series: Any, expert: Any) -> Any:
    return series << _EXPERT_BITS | expert


def expert_of(keys: Integers) -> Integers:
    return keys & ((1 << _EXPERT_BITS) - 1)

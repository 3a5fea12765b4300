"""A checkpoint of a table's state: the engine's, and where in the record it stands."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from hedgerow.engine import fields
from hedgerow.engine.checkpoint import Checkpoint
from hedgerow.engine.program import Program
from hedgerow.shapes import Floats, Integers
from hedgerow.store import npz
from hedgerow.store.table.batch import Batch, from_bytes, to_bytes
from hedgerow.timing.periods import Evidence


class Marks(NamedTuple):
    """How far each series has come."""

    turns: Integers = np.empty(0, dtype=np.int64)
    """Its rounds so far."""
    last: Floats = np.empty(0)
    """The time of the latest."""
    evidence: Evidence = Evidence()

    def padded(self, count: int) -> "Marks":
        new = count - len(self.turns)
        turns, last = np.pad(self.turns, (0, new)), np.append(self.last, np.full(new, -np.inf))
        return Marks(turns, last, self.evidence)

    def frontier(self, pools: Integers) -> Floats:
        """Per series: the time of the latest round in its pool."""
        latest = np.full(pools.max(initial=0) + 1, -np.inf)
        np.maximum.at(latest, pools[: len(self.last)], self.last)
        return latest[pools]


class Reach(NamedTuple):
    """A checkpoint takes in what was fed up to `run`, and has issued every round up to `until`."""

    run: int = 0
    until: float = math.inf
    published: float = -math.inf
    """The latest `as_of` of its outcomes. No earlier round may be issued from it."""
    faithful: bool = True
    """Whether it issued what the record holds. After a revision its regrets are of a replay."""


@dataclass(frozen=True)
class Progress:
    program: Program
    reach: Reach = field(default_factory=Reach)
    arrays: dict[str, Any] | None = None

    @classmethod
    def of(
        cls, program: Program, reach: Reach, marks: Marks, engine: Checkpoint, unlearnt: Batch
    ) -> Self:
        arrays = fields.to_fields(engine) | {"marks/turns": marks.turns, "marks/last": marks.last}
        arrays |= {f"evidence/{name}": each for name, each in marks.evidence._asdict().items()}
        for kind, frame in unlearnt._asdict().items():
            arrays[f"unlearnt/{kind}"] = np.frombuffer(to_bytes(frame), np.uint8)
        return cls(program, reach, arrays)

    @classmethod
    def from_bytes(cls, program: Program, reach: Reach, data: bytes) -> Self:
        return cls(program, reach, npz.unpack(data)[1])

    def to_bytes(self) -> bytes:
        return npz.pack({}, self.arrays or {})

    @property
    def marks(self) -> Marks:
        evidence = Evidence(**self._stored("evidence", Evidence._fields))
        return Marks(**self._stored("marks", ("turns", "last")), evidence=evidence)

    @cached_property
    def unlearnt(self) -> Batch:
        """The issued items whose outcomes have come, but whose turn to be learnt has not."""
        stored = self._stored("unlearnt", Batch._fields)
        return Batch(**{kind: from_bytes(data.tobytes()) for kind, data in stored.items()})

    def engine(self) -> Checkpoint:
        if self.arrays is None:
            return Checkpoint.empty(self.program)
        return fields.from_fields(self.program, self.arrays)

    def _stored(self, folder: str, names: tuple[str, ...]) -> dict[str, Any]:
        arrays = self.arrays or {}
        return {name: arrays[path] for name in names if (path := f"{folder}/{name}") in arrays}

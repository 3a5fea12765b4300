"""A checkpoint of daily runs: the engine's state, and where in the log it stands."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from hedgerow.engine import fields
from hedgerow.engine.checkpoint import Checkpoint
from hedgerow.engine.program import Program
from hedgerow.rounds.batch import Batch
from hedgerow.shapes import Flags, Floats, Integers
from hedgerow.store.frames import from_bytes, to_bytes
from hedgerow.timing.periods import Evidence

_PER_SERIES = "turns", "last", "judged"


class Position(NamedTuple):
    """How far each series has come."""

    turns: Integers = np.empty(0, dtype=np.int64)
    """Its rounds so far."""
    last: Floats = np.empty(0)
    """The time of the latest."""
    judged: Floats = np.empty(0)
    """The time of the latest that has an outcome."""
    evidence: Evidence = Evidence()

    def padded(self, count: int) -> "Position":
        new = count - len(self.turns)
        last, judged = (np.append(each, np.full(new, -np.inf)) for each in (self.last, self.judged))
        return Position(np.pad(self.turns, (0, new)), last, judged, self.evidence)

    def after(self, items: pl.DataFrame, evidence: Evidence) -> "Position":
        turns, last, judged = self.turns.copy(), self.last.copy(), self.judged.copy()
        series, time = items["series"].to_numpy(), items["time"].to_numpy()
        np.maximum.at(turns, series, items["turn"].to_numpy() + 1)
        np.maximum.at(last, series, time)
        np.maximum.at(judged, series, np.where(items["outcome"].is_null(), -np.inf, time))
        return Position(turns, last, judged, evidence)

    def without(self, latest: pl.DataFrame) -> "Position":
        """Just before these items, which are their series' latest rounds."""
        turns, last, series = self.turns.copy(), self.last.copy(), latest["series"].to_numpy()
        turns[series], last[series] = turns[series] - 1, np.nextafter(last[series], -np.inf)
        return self._replace(turns=turns, last=last)

    def lies_before(self, items: pl.DataFrame) -> Flags:
        return np.asarray(items["turn"].to_numpy() >= self.turns[items["series"].to_numpy()])

    def frontier(self, pools: Integers) -> Floats:
        """Per series: the time of the latest round in its pool."""
        latest = np.full(pools.max(initial=0) + 1, -np.inf)
        np.maximum.at(latest, pools[: len(self.last)], self.last)
        return latest[pools]


class Extent(NamedTuple):
    """A checkpoint takes in what was fed up to `run`, and has issued every round up to `until`."""

    run: int = 0
    until: float = math.inf
    published: float = -math.inf
    """By when all its outcomes had been published. No earlier round may be issued from it."""
    faithful: bool = True
    """Whether it issued what the log holds. After a revision its regrets are of a replay."""


@dataclass(frozen=True)
class DailyCheckpoint:
    extent: Extent = field(default_factory=Extent)
    arrays: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, extent: Extent, position: Position, engine: Checkpoint, unlearnt: Batch) -> Self:
        arrays = fields.to_fields(engine)
        arrays |= {f"position/{name}": getattr(position, name) for name in _PER_SERIES}
        targets = position.evidence._asdict()
        arrays["evidence/timed"] = targets.pop("timed")
        # As frames they are compressed.
        frames = {f"unlearnt/{kind}": frame for kind, frame in unlearnt._asdict().items()}
        for name, frame in (frames | {"evidence/targets": pl.DataFrame(targets)}).items():
            arrays[name] = np.frombuffer(to_bytes(frame), np.uint8)
        return cls(extent, arrays)

    @property
    def rounds(self) -> int:
        return int(self.arrays["position/turns"].sum())

    @cached_property
    def position(self) -> Position:
        if not self.arrays:
            return Position()
        targets = {each.name: each.to_numpy() for each in self._frame("evidence/targets")}
        evidence = Evidence(**targets, timed=self.arrays["evidence/timed"])
        turns, last, judged = (self.arrays[f"position/{name}"] for name in _PER_SERIES)
        return Position(turns, last, judged, evidence)

    @cached_property
    def unlearnt(self) -> Batch:
        """The issued items whose outcomes have come, but whose turn to be learnt has not."""
        kinds = Batch._fields if self.arrays else ()
        return Batch(**{kind: self._frame(f"unlearnt/{kind}") for kind in kinds})

    def engine(self, program: Program) -> Checkpoint:
        if not self.arrays:
            return Checkpoint.empty(program)
        return fields.from_fields(program, self.arrays)

    def _frame(self, name: str) -> pl.DataFrame:
        return from_bytes(self.arrays[name].tobytes())

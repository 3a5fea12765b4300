"""What every state file is: a log of events, and checkpoints that the log can rebuild."""

import json
from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from hedgerow.store.database import Database, sealed

#: The gap between two checkpoints may be this many times the age of the later one.
SPACING = 2


class SavedCheckpoint(NamedTuple):
    id: int
    position: int
    """How far through the log it is: rounds of tables, or events of a stream."""
    about: dict[str, Any]


class EventLog(ABC):
    """Daily runs log their events in bulk, and a service one by one. `replay` takes either."""

    database: Database

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """Differs between releases that cannot use each other's checkpoints."""

    @abstractmethod
    def run_from(self, checkpoint: SavedCheckpoint | None) -> None: ...

    def newest_checkpoint(self) -> SavedCheckpoint | None:
        ours = (self.fingerprint,)
        if self.database.value("SELECT 1 FROM checkpoints WHERE fingerprint != ?", *ours):
            self.database.execute("DELETE FROM checkpoints WHERE fingerprint != ?", ours)
        return next(iter(self.checkpoints()), None)

    def checkpoints(self) -> list[SavedCheckpoint]:
        """Newest first."""
        rows = self.database.execute("SELECT id, position, about FROM checkpoints ORDER BY id DESC")
        try:
            return [SavedCheckpoint(id_, at, json.loads(about)) for id_, at, about in rows]
        except (TypeError, ValueError) as error:
            raise self.database.damaged(error) from None

    def load(self, checkpoint: SavedCheckpoint) -> bytes:
        query = "SELECT crc, data FROM checkpoints WHERE id = ?"
        return next(self.database.blobs(query, checkpoint.id))

    def keep(self, position: int, about: dict[str, Any], data: bytes) -> None:
        """Add a checkpoint, and thin the rest so that going back costs about as much as its age."""
        older, later = self.checkpoints(), position
        for saved, before in zip(older, [*(each.position for each in older[1:]), 0], strict=False):
            if saved.position == later or later - before <= SPACING * (position - later):
                self.forget(saved)
            else:
                later = saved.position
        self.database.execute(
            "INSERT INTO checkpoints VALUES (NULL, ?, ?, ?, ?, ?)",
            (position, self.fingerprint, json.dumps(about), *sealed(data)),
        )

    def forget(self, checkpoint: SavedCheckpoint) -> None:
        self.database.execute("DELETE FROM checkpoints WHERE id = ?", (checkpoint.id,))


def agree(replayed: Any, issued: Any) -> bool:
    """Whether a replay gave the forecasts that were issued, but for rounding."""
    is_equal = (replayed == issued).all()  # Usual, and many times quicker to tell.
    return bool(is_equal or np.allclose(replayed, issued, 1e-9, 0, equal_nan=True))

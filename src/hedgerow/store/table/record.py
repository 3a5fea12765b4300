"""What was fed and what was issued, in segments that each hold a stretch of one run's rounds."""

import math
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from hedgerow.store.database import Database, sealed
from hedgerow.store.table.batch import EMPTY, Batch, from_bytes, places, stacked, to_bytes

#: A long history is cut, between rounds, into segments of about this many forecasts.
SEGMENT_SIZE = 1 << 16


class Record:
    def __init__(self, database: Database) -> None:
        self.database = database

    @property
    def run(self) -> int:
        """The number of the latest run, or 0."""
        return self.database.value("SELECT max(run) FROM runs") or 0

    @property
    def next_id(self) -> int:
        query = "SELECT first_id + items FROM segments ORDER BY segment DESC LIMIT 1"
        return self.database.value(query) or 0

    @property
    def has_outcomes(self) -> bool:
        return bool(self.database.value("SELECT 1 FROM parts WHERE kind = 'outcomes' LIMIT 1"))

    def settings(self) -> bytes | None:
        query = "SELECT crc, settings FROM runs ORDER BY run DESC LIMIT 1"
        return next(self.database.blobs(query), None)

    def latest_run(self) -> tuple[str, str]:
        """When it was, and what it did."""
        query = "SELECT at, summary FROM runs ORDER BY run DESC LIMIT 1"
        return self.database.execute(query).fetchone()  # type: ignore[no-any-return]

    def has_seen(self, digest: str) -> bool:
        return bool(self.database.value("SELECT 1 FROM runs WHERE digest = ?", digest))

    def begin_run(self, summary: str, settings: bytes, digest: str | None = None) -> None:
        now = datetime.now(UTC).isoformat(timespec="seconds")
        row = self.run + 1, now, summary, digest, *sealed(settings)
        self.database.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?)", row)

    def undo_run(self) -> None:
        run = self.run
        for table in ("runs", "segments", "parts", "early"):
            self.database.execute(f"DELETE FROM {table} WHERE run = ?", (run,))

    def segments(self, where: str = "1", *parameters: Any) -> list[int]:
        query = f"SELECT segment FROM segments WHERE {where}"
        return sorted(row[0] for row in self.database.execute(query, parameters))

    def read(self, segments: Collection[int], kinds: Iterable[str]) -> Batch:
        return Batch(**{kind: self._read(kind, segments) for kind in kinds})

    def no_items(self) -> pl.DataFrame:
        """An empty frame with the columns that stored items have."""
        latest = self.database.value("SELECT max(segment) FROM segments")
        return self._read("items", [latest]).clear()

    def add_items(self, items: pl.DataFrame, forecasts: pl.DataFrame) -> pl.DataFrame:
        """Store new items, whose ids ascend with time. Returns them with their segments."""
        sizes = np.bincount(places(forecasts["id"], items["id"]), minlength=items.height)
        before = pl.Series(np.cumsum(sizes) - sizes)
        stretch = (pl.col("before").min().over("time") // SEGMENT_SIZE).rle_id().cast(pl.Int64)
        latest = self.database.value("SELECT max(segment) FROM segments") or 0
        items = items.with_columns(before=before, size=sizes)
        items = items.with_columns(segment=latest + 1 + stretch)
        time, target = pl.col("time"), pl.col("target_time")
        spans = items.group_by("segment").agg(
            run=pl.lit(self.run),
            first_id=pl.col("id").min(),
            items=pl.len(),
            size=pl.col("size").sum(),
            first=time.min(),
            last=time.max(),
            last_instant=pl.col("instant").max(),
            first_target=target.min(),
            last_target=target.max(),
        )
        insert = f"INSERT INTO segments VALUES ({', '.join('?' * spans.width)})"
        self.database.connection.executemany(insert, spans.rows())
        items = items.drop("before", "size")
        self.add("items", items, items)
        self.add("forecasts", forecasts, items)
        return items

    def add(self, kind: str, frame: pl.DataFrame, items: pl.DataFrame) -> None:
        """Store rows about some of `items`, as part of the latest run."""
        for segment, rows in _by_segment(frame, items):
            self._insert(kind, segment, self.run, rows)

    def add_early(self, outcomes: pl.DataFrame) -> None:
        """Store outcomes under their keys, for items that are yet to come."""
        row = self.run, *_ranges(outcomes), *sealed(to_bytes(outcomes))
        self.database.execute("INSERT INTO early VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def early(self, near: pl.DataFrame) -> Iterable[pl.DataFrame]:
        """Those among them whose times may be those of `near`, oldest first."""
        query = (
            "SELECT crc, data FROM early WHERE last_instant >= ? AND first_instant <= ? "
            "AND last_target >= ? AND first_target <= ? ORDER BY run, rowid"
        )
        return map(from_bytes, self.database.blobs(query, *_ranges(near)))

    def replace_notes(self, frame: pl.DataFrame, items: pl.DataFrame) -> None:
        """Notes belong with the checkpoints, and a replay writes them anew."""
        for segment, rows in _by_segment(frame, items):
            kept = self._read("notes", [segment]).join(rows, "id", "anti")
            self.database.execute(
                "DELETE FROM parts WHERE segment = ? AND kind = 'notes'", (segment,)
            )
            run = self.database.value("SELECT run FROM segments WHERE segment = ?", segment)
            self._insert("notes", segment, run, stacked([kept, rows]))

    def forget_notes(self) -> None:
        self.database.execute("DELETE FROM parts WHERE kind = 'notes'")

    def _insert(self, kind: str, segment: int, run: int, frame: pl.DataFrame) -> None:
        row = kind, segment, run, *sealed(to_bytes(frame))
        self.database.execute("INSERT INTO parts VALUES (?, ?, ?, ?, ?)", row)

    def _read(self, kind: str, segments: Collection[int]) -> pl.DataFrame:
        query = "SELECT crc, data FROM parts WHERE segment = ? AND kind = ? ORDER BY run"
        blobs = (data for each in segments for data in self.database.blobs(query, each, kind))
        return stacked([EMPTY[kind], *map(from_bytes, blobs)])


def _ranges(frame: pl.DataFrame) -> Iterable[Any]:
    """The first and last instant, then target time. A frame that has none may be about any."""
    for name in ("instant", "target_time"):
        times = frame.get_column(name, default=pl.Series())
        yield from (times.min(), times.max()) if times.count() else (-math.inf, math.inf)


def _by_segment(frame: pl.DataFrame, items: pl.DataFrame) -> Iterable[tuple[int, pl.DataFrame]]:
    segment = items["segment"].gather(places(frame["id"], items["id"])).alias("_segment")
    parts = frame.with_columns(segment).partition_by("_segment", as_dict=True, include_key=False)
    return ((key[0], rows) for key, rows in parts.items())

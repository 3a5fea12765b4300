"""Events that come in bulk, as Arrow frames. A segment holds a stretch of one run's rounds."""

import math
from collections.abc import Callable, Collection, Iterable
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from hedgerow.rounds.batch import EMPTY, REPLACED, Batch, among, places
from hedgerow.store.database import Database, sealed
from hedgerow.store.frames import from_bytes, stacked, to_bytes

#: A long history is cut, between rounds, into segments of about this many forecasts.
SEGMENT_SIZE = 1 << 16
_BOUNDS = {
    "first": pl.min("time"),
    "last": pl.max("time"),
    "last_instant": pl.max("instant"),
    "first_target": pl.min("target_time"),
    "last_target": pl.max("target_time"),
}


class Segments:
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
        self.database.upgrade()
        now = datetime.now(UTC).isoformat(timespec="seconds")
        row = self.run + 1, now, summary, digest, *sealed(settings)
        self.database.execute("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?)", row)

    def undo_run(self) -> None:
        run = self.run
        for table in ("runs", "segments", "parts", "early"):
            self.database.execute(f"DELETE FROM {table} WHERE run = ?", (run,))

    def where(self, condition: str = "1", *parameters: Any) -> list[int]:
        query = f"SELECT segment FROM segments WHERE {condition}"
        return sorted(row[0] for row in self.database.execute(query, parameters))

    def near(self, keys: pl.DataFrame) -> list[int]:
        """The segments that may have items with these keys. Without a time, that is all of them."""
        for name, condition in (
            ("instant", "last_instant >= ? AND +first <= ?"),
            ("target_time", "last_target >= ? AND first_target <= ?"),
        ):
            if name in keys:
                return self.where(condition, keys[name].min(), keys[name].max())
        return self.where()

    def at(self, times: pl.Series) -> list[int]:
        """Those that may have rounds at these times."""
        return self.where("last >= ? AND +first <= ?", times.min(), times.max())

    def latest(self, rounds: int) -> list[int]:
        """Those that hold at least the last so many rounds."""
        lasts = "SELECT DISTINCT last FROM segments ORDER BY last DESC LIMIT ?"
        return self.where(f"last >= (SELECT min(last) FROM ({lasts}))", rounds)

    def changed(self, run: int, done: float, until: float) -> list[int]:
        """Those with outcomes after `run`, or with rounds after it or `done` and up to `until`."""
        later = self.where("(run > ? OR last > ?) AND +first <= ?", run, done, until)
        answered = "SELECT segment FROM parts WHERE run > ? AND kind = 'outcomes'"
        return sorted({*later, *self.where(f"+run <= ? AND segment IN ({answered})", run, run)})

    def since(self, items: pl.DataFrame) -> list[int]:
        """Those with rounds or outcomes from a later run than the first of these items."""
        query = "SELECT run FROM segments WHERE segment = ?"
        return self.changed(self.database.value(query, items["segment"].min()), math.inf, math.inf)

    def sizes_beyond(self, run: int, done: float) -> Iterable[tuple[float, int]]:
        """The last time and the count of forecasts in each segment after `run` or `done`."""
        query = "SELECT last, size FROM segments WHERE run > ? OR last > ?"
        return self.database.execute(query, (run, done))

    def read(self, segments: Collection[int], kinds: Iterable[str]) -> Batch:
        """Without the items that a reissue replaced."""
        batch = Batch(**{kind: self._read(kind, segments) for kind in kinds})
        replaced = self._read(REPLACED, segments)["id"]
        return Batch(*(each.filter(~among(replaced)) for each in batch)) if len(replaced) else batch

    def read_replaced(self, kinds: Iterable[str]) -> Batch:
        """Only those."""
        segments = self.where("segment IN (SELECT segment FROM parts WHERE kind = ?)", REPLACED)
        batch = Batch(**{kind: self._read(kind, segments) for kind in kinds})
        return batch.only(self._read(REPLACED, segments)["id"])

    def replace(self, items: pl.DataFrame) -> None:
        """Set items aside, as part of the run that is about to begin."""
        for segment, rows in _by_segment(items.select("id"), items):
            self._insert(REPLACED, segment, self.run + 1, rows)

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
        spans = items.group_by("segment").agg(
            run=pl.lit(self.run),
            first_id=pl.col("id").min(),
            items=pl.len(),
            size=pl.sum("size"),
            **_BOUNDS,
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

    def add_spare(self, outcomes: pl.DataFrame) -> None:
        """Store outcomes under their keys, for items that are yet to come."""
        row = self.run, *_ranges(outcomes), *sealed(to_bytes(outcomes))
        self.database.execute("INSERT INTO early VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def spare(self, near: pl.DataFrame) -> Iterable[pl.DataFrame]:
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

    def rewrite(
        self, frames: Callable[[pl.DataFrame], pl.DataFrame], settings: Callable[[bytes], bytes]
    ) -> None:
        """Change the times in every frame that has any, and the settings of every run."""
        for row, data in self._rows("runs", "settings"):
            self._update("runs", row, ("crc", "settings"), sealed(settings(data)))
        for row, data in self._rows("parts", "data", "kind IN ('items', 'outcomes')"):
            frame = frames(from_bytes(data))
            self._update("parts", row, ("crc", "data"), sealed(to_bytes(frame)))
            if "segment" in frame:
                self._update(
                    "segments", frame["segment"][0], _BOUNDS, frame.select(**_BOUNDS).row(0)
                )
        for row, data in self._rows("early", "data"):
            frame = frames(from_bytes(data))
            columns = "first_instant", "last_instant", "first_target", "last_target", "crc", "data"
            self._update("early", row, columns, (*_ranges(frame), *sealed(to_bytes(frame))))

    def _rows(self, table: str, column: str, condition: str = "1") -> Iterable[tuple[int, bytes]]:
        rows = self.database.execute(f"SELECT rowid FROM {table} WHERE {condition}").fetchall()
        query = f"SELECT crc, {column} FROM {table} WHERE rowid = ?"
        return ((row, next(self.database.blobs(query, row))) for (row,) in rows)

    def _update(self, table: str, row: int, columns: Iterable[str], values: Iterable[Any]) -> None:
        changes = ", ".join(f"{name} = ?" for name in columns)
        self.database.execute(f"UPDATE {table} SET {changes} WHERE rowid = ?", (*values, row))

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
    if frame.is_empty():
        return ()
    segment = items["segment"].gather(places(frame["id"], items["id"])).alias("_segment")
    parts = frame.with_columns(segment).partition_by("_segment", as_dict=True, include_key=False)
    return ((key[0], rows) for key, rows in parts.items())

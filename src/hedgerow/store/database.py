"""The SQLite file: telling it from others, taking turns at it, and noticing damage."""

import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from os import PathLike
from os.path import samestat
from pathlib import Path
from typing import Any

from hedgerow.errors import InputError

APPLICATION_ID, VERSION = int.from_bytes(b"hdgr"), 2
#: SQLite cannot be interrupted while it waits, so it waits this many seconds at a time.
_PATIENCE = 0.2
#: The bytes at which a write-ahead log is copied into the file.
WAL_SIZE = 1 << 22

_SHARED = """
CREATE TABLE checkpoints (
    id INTEGER PRIMARY KEY, position INTEGER, fingerprint TEXT, about TEXT, crc INTEGER, data BLOB
);
CREATE TABLE catalogue (name TEXT PRIMARY KEY, crc INTEGER, data BLOB)
"""
_SCHEMAS = {
    "table": """
CREATE TABLE runs (
    run INTEGER PRIMARY KEY, at TEXT, summary TEXT, digest TEXT, crc INTEGER, settings BLOB
);
CREATE INDEX runs_by_digest ON runs (digest);
CREATE TABLE segments (
    segment INTEGER PRIMARY KEY, run INTEGER, first_id INTEGER, items INTEGER, size INTEGER,
    first REAL, last REAL, last_instant REAL, first_target REAL, last_target REAL
);
CREATE INDEX segments_by_run ON segments (run);
CREATE INDEX segments_by_last ON segments (last);
CREATE INDEX segments_by_instant ON segments (last_instant);
CREATE INDEX segments_by_target ON segments (last_target);
CREATE TABLE parts (kind TEXT, segment INTEGER, run INTEGER, crc INTEGER, data BLOB);
CREATE INDEX parts_by_segment ON parts (segment, kind);
CREATE INDEX parts_by_run ON parts (run);
CREATE TABLE early (
    run INTEGER, first_instant REAL, last_instant REAL, first_target REAL, last_target REAL,
    crc INTEGER, data BLOB
)
""",
    "stream": """
CREATE TABLE events (
    id INTEGER PRIMARY KEY, at REAL, verb TEXT, series TEXT, key TEXT, round INTEGER, data TEXT
);
CREATE INDEX events_by_key ON events (key, series) WHERE key IS NOT NULL
""",
}
_MADE_BY = {"table": "combine_table(state=) or --state", "stream": "Combiner.open"}


class Database:
    """One connection. A file holds one `kind` of state, and with None any kind will do."""

    def __init__(self, path: str | PathLike[str], kind: str | None = None) -> None:
        self.path, self.kind = Path(path).absolute(), kind
        if kind is None and not self.path.exists():
            raise InputError(f"There is no state file {path}.")
        self._wal, self._uses_wal, self._known = Path(f"{self.path.resolve()}-wal"), False, False
        with self._explaining():
            self.connection = self._connect()
        self.execute = self.connection.execute

    def close(self) -> None:
        self.connection.close()

    @contextmanager
    def transaction(self, *, write: bool = True, keep: bool = True) -> Iterator[None]:
        """Wait for this connection's turn. All that the block writes is kept, or none of it."""
        with self._explaining():
            try:
                self._patiently(lambda: self._begin(write))
                yield
                self.execute("COMMIT" if write and keep else "ROLLBACK")
            finally:
                self.connection.rollback()

    @contextmanager
    def removed_on_failure(self) -> Iterator[None]:
        """For a transaction that began a new file. It goes while nobody else can be writing it."""
        try:
            yield
        except BaseException:
            with suppress(OSError):  # Windows keeps an open file, and an empty one does no harm.
                self.path.unlink()
            raise

    def upgrade(self) -> None:
        """Mark the file as this format's, before adding to its log. The tables are the same."""
        if self.value("PRAGMA user_version") < VERSION:
            self.execute(f"PRAGMA user_version = {VERSION}")

    def work_on_a_copy(self) -> None:
        """From now on nothing reaches the file. SQLite deletes the copy when it is closed."""
        copy = sqlite3.connect("", isolation_level=None)
        with self.transaction(write=False):
            self.connection.backup(copy)
        self.close()
        self.connection, self.execute = copy, copy.execute

    def use_write_ahead_log(self) -> None:
        """Then a commit waits for the disk once, rather than several times."""
        with self.transaction():  # Changing the journal writes, so the file must prove to be ours.
            pass
        with self._explaining():
            self._patiently(lambda: self.execute("PRAGMA journal_mode = WAL"))
            self.execute(f"PRAGMA journal_size_limit = {WAL_SIZE}")
        self._uses_wal = True

    def value(self, query: str, *parameters: Any) -> Any:
        """The first column of the first row, or None."""
        return (self.execute(query, parameters).fetchone() or (None,))[0]

    def put(self, name: str, data: bytes) -> None:
        self.execute("REPLACE INTO catalogue VALUES (?, ?, ?)", (name, *sealed(data)))

    def get(self, name: str) -> bytes | None:
        return next(self.blobs("SELECT crc, data FROM catalogue WHERE name = ?", name), None)

    def blobs(self, query: str, *parameters: Any) -> Iterator[bytes]:
        """The data in rows of (crc, data), checked."""
        for crc, data in self.execute(query, parameters).fetchall():
            if not isinstance(data, bytes) or zlib.crc32(data) != crc:
                raise self.damaged("a checksum is wrong")
            yield data

    def damaged(self, why: object) -> InputError:
        return InputError(
            f"{self.path} is damaged, or is not a hedgerow state file: {why}. It was left as it "
            "is. Restore a backup, or name another file."
        )

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path, timeout=_PATIENCE, isolation_level=None, check_same_thread=False
        )
        self._file = self.path.stat()
        # With less than EXTRA a power cut can take back a commit. macOS also needs fullfsync.
        self._patiently(lambda: connection.execute("PRAGMA synchronous = EXTRA"))
        connection.execute("PRAGMA fullfsync = ON")
        connection.execute("PRAGMA wal_autocheckpoint = 0")  # `_empty_wal` does it instead.
        return connection

    def _empty_wal(self) -> None:
        """Copy the write-ahead log into the file, while this connection keeps all writers out.

        SQLite would do it unprompted, but without that lock. Up to version 3.51.2, another
        writer's commit at that instant can corrupt the file: the "WAL-reset bug".
        """
        with closing(self._connect()) as other:
            other.execute("PRAGMA wal_checkpoint(PASSIVE)")
        # Only a transaction that begins afterwards starts the log anew.
        self.connection.rollback()
        self.execute("BEGIN EXCLUSIVE")

    def _begin(self, write: bool) -> None:
        self.connection.rollback()
        try:
            # Readers hold up a commit, so they are waited for now and not when the work is done.
            self.execute("BEGIN EXCLUSIVE" if write else "BEGIN")
        except sqlite3.OperationalError:
            if not self._was_removed():
                raise
        if self._was_removed():
            self.close()
            self.connection = self._connect()
            self.execute = self.connection.execute
            self._begin(write)
        elif not (self._known and write):
            self._identify()
        if write and self._uses_wal and self._wal.stat().st_size > WAL_SIZE:
            self._empty_wal()

    def _was_removed(self) -> bool:
        """Whether a first run failed while this one waited, and took its file away."""
        return not (self._known or (self.path.exists() and samestat(self.path.stat(), self._file)))

    def _identify(self) -> None:
        tables = {name for (name,) in self.execute("SELECT name FROM sqlite_master")}
        application, version = map(self.value, ("PRAGMA application_id", "PRAGMA user_version"))
        # A write-ahead log can complete a page that a full disk cut short.
        mending = self._wal.exists() and self._wal.stat().st_size
        if self.path.stat().st_size % self.value("PRAGMA page_size") and not mending:
            raise self.damaged("it ends in the middle of a page")
        if not (tables or application):
            return self._create()
        if application != APPLICATION_ID:
            raise self.damaged("it is another program's database")
        if version > VERSION:
            raise InputError(
                f"{self.path} has format {version}, and this hedgerow reads up to {VERSION}. "
                "Upgrade hedgerow."
            )
        kind = "stream" if "events" in tables else "table"
        if self.kind not in (None, kind):
            raise InputError(f"{self.path} belongs to {_MADE_BY[kind]}. Name another file.")
        self.kind, self._known = kind, True
        return None

    def _create(self) -> None:
        if self.kind is None:
            raise InputError(f"{self.path} holds no state yet.")
        pragmas = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION}"
        for statement in f"{pragmas}; {_SHARED}; {_SCHEMAS[self.kind]}".split(";"):
            self.execute(statement.strip())

    def _patiently(self, attempt: Callable[[], object]) -> None:
        while True:
            try:
                attempt()
                return
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                    raise

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError:
            raise
        except sqlite3.DatabaseError as error:
            cause = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")
            if cause.startswith(("FULL", "IOERR")):
                raise OSError(
                    f"Cannot write {self.path}: {error}. The state is as before."
                ) from None
            if cause.startswith(("CANTOPEN", "READONLY", "PERM")):
                remedy = "Name a file that you may write, in a folder that exists"
                raise InputError(f"Cannot use {self.path}: {error}. {remedy}.") from None
            if cause == "TOOBIG":
                remedy = "Split the series among several files"
                raise InputError(
                    f"{self.path} cannot hold a checkpoint over 1 GB. {remedy}."
                ) from None
            raise self.damaged(error) from None


class MemoryDatabase(Database):
    """A stream's log that no file holds."""

    def __init__(self, contents: bytes) -> None:
        self.path, self.kind = Path("The combiner's record"), "stream"
        self._uses_wal, self._known = False, True
        self.connection = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self.execute = self.connection.execute
        if contents:
            self.connection.deserialize(contents)
        else:
            self._create()


def sealed(data: bytes) -> tuple[int, bytes]:
    return zlib.crc32(data), data

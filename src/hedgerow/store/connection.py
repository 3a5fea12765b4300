"""A connection that threads share, and that does not cross a fork, which SQLite cannot bear."""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hedgerow.store.database import Database, MemoryDatabase


class SharedConnection:
    def __init__(self, source: Path | bytes) -> None:
        """Bytes are a database in memory. That is never closed, and a fork gets a copy of it."""
        self.path, self.lock = source if isinstance(source, Path) else None, threading.RLock()
        self._database: Database | None = (
            MemoryDatabase(source) if isinstance(source, bytes) else None
        )
        with _registering:
            _open.add(self)

    @contextmanager
    def turn(self) -> Iterator[Database]:
        with self.lock:
            if self._database is None:
                database = Database(str(self.path), "stream")
                database.use_write_ahead_log()
                self._database = database
            with self._database.transaction():
                yield self._database

    def close(self) -> None:
        with self.lock:
            if self._database and self.path:
                self._database.close()
                self._database = None


_open = weakref.WeakSet[SharedConnection]()
_registering = threading.Lock()
_held: list[SharedConnection] = []


def _before_fork() -> None:
    _registering.acquire()
    for connection in list(_open):
        connection.lock.acquire()
        _held.append(connection)
        connection.close()


def _after_fork() -> None:
    while _held:
        _held.pop().lock.release()
    _registering.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )

"""A connection that threads share, and that does not cross a fork, which SQLite cannot bear."""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hedgerow.store.database import Database, MemoryDatabase


class SharedConnection:
    def __init__(self, path: Path) -> None:
        self.path, self.lock = path, threading.RLock()
        self._database: Database | None = None
        with _registering:
            _open.add(self)

    @contextmanager
    def turn(self) -> Iterator[Database]:
        with self.lock:
            database = self._database = self._database or self._connect()
            with database.transaction():
                yield database

    def close(self) -> None:
        with self.lock:
            if self._database:
                self._database.close()
            self._database = None

    def _connect(self) -> Database:
        database = Database(self.path, "stream")
        # Changing the journal writes to the file, so first it must prove to be ours.
        with database.transaction():
            pass
        database.use_write_ahead_log()
        return database


class MemoryConnection(SharedConnection):
    """It is never closed, and a fork gets a copy of it."""

    def __init__(self, contents: bytes) -> None:
        self._memory = MemoryDatabase(contents)
        super().__init__(self._memory.path)

    def contents(self) -> bytes:
        with self.lock:
            return self._memory.connection.serialize()

    def close(self) -> None:
        pass

    def _connect(self) -> Database:
        return self._memory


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

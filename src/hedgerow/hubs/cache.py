"""What a hub's files came to when they were last read, kept under a hash of their bytes.

Only reading is remembered. Every run checks and learns afresh, since hubs revise outcomes that are
months old in most weeks, and that would void any checkpoint of the rule.
"""

import functools
import hashlib
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Self, TypeVar, cast

from hedgerow.compiler.cache import folders
from hedgerow.compiler.sources import PACKAGE
from hedgerow.files.limits import MAX_BYTES

MOST_BYTES = 2 * 2**30
MOST_IDLE_SECONDS = 60 * 24 * 3600
_Value = TypeVar("_Value")


class Cache:
    """A folder of entries. One that is missing, damaged or half written is simply made again."""

    def __init__(self, hub: Path) -> None:
        self.folder = folders()[-1] / "hubs"
        self.is_in_hub = Path(os.path.realpath(self.folder)).is_relative_to(hub.resolve())
        self._program = _program()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Keep the entries that were used last."""
        with suppress(OSError):
            entries, total = [(path.stat(), path) for path in self.folder.glob("*.entry")], 0
            for stat, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
                total += stat.st_size
                if total > MOST_BYTES or time.time() - stat.st_mtime > MOST_IDLE_SECONDS:
                    path.unlink()

    def recall(
        self,
        read: Callable[[], _Value],
        paths: Sequence[Path],
        facts: object,
        keep: Callable[[_Value], bool] = lambda value: True,
    ) -> _Value:
        """What `read` gives. It may depend only on these files' bytes and the repr of `facts`."""
        if self.is_in_hub or (contents := _contents(paths)) is None:
            return read()
        key = _hash(repr((self._program, facts, contents)).encode())
        entry = self.folder / f"{key.hex()}.entry"
        with suppress(OSError):
            stored = memoryview(entry.read_bytes())
            checksum, data = stored[: len(key)], stored[len(key) :]
            if checksum == _hash(key, data):
                with suppress(OSError):
                    entry.touch()
                return cast(_Value, pickle.loads(data))
        value = read()
        if keep(value) and _contents(paths) == contents:
            with suppress(OSError):
                self.folder.mkdir(0o700, parents=True, exist_ok=True)
                pickled = pickle.dumps(value)
                entry.write_bytes(_hash(key, pickled) + pickled)
        return value


def _hash(*parts: bytes | memoryview) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.digest()


def _contents(paths: Iterable[Path]) -> list[bytes] | None:
    """Each file's hash. None if one is a pipe, too large or unreadable, as its reader will say."""
    hashes = []
    try:
        for path in paths:
            if not path.is_file() or path.stat().st_size > MAX_BYTES:
                return None
            with path.open("rb", buffering=0) as file:
                hashes.append(hashlib.file_digest(file, "sha256").digest())
    except OSError:
        return None
    return hashes


@functools.cache
def _program() -> bytes:
    """A hash of the code that reads. Two commits may share a version's number."""
    libraries = [sys.version, *map(version, ("polars", "numpy", "chardet"))]
    return _hash(repr(libraries).encode(), *map(Path.read_bytes, sorted(PACKAGE.rglob("*.py"))))

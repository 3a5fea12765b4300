"""Write a command's outputs: each one whole, all of them or none, and never over an input."""

import io
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

import polars as pl

from hedgerow.atomic import AtomicFiles
from hedgerow.errors import InputError, require
from hedgerow.files.delimited import write_delimited
from hedgerow.files.excel import write_excel
from hedgerow.files.paths import expand
from hedgerow.files.reading import STANDARD_STREAM
from hedgerow.tables.wording import first_line

WRITERS: dict[str, Callable[[pl.DataFrame, Any], object]] = {
    ".csv": write_delimited,
    ".tsv": partial(write_delimited, separator="\t"),
    ".txt": partial(write_delimited, separator="\t"),
    ".xlsx": write_excel,
    ".parquet": pl.DataFrame.write_parquet,
    ".arrow": pl.DataFrame.write_ipc,
    ".feather": pl.DataFrame.write_ipc,
    ".jsonl": pl.DataFrame.write_ndjson,
    ".ndjson": pl.DataFrame.write_ndjson,
    ".json": pl.DataFrame.write_json,
}


class Outputs:
    """Drafts of a command's output files, which replace the real ones if the block succeeds.

    Every destination is checked on entry, before any work is spent. None stands for an output
    that was not asked for, and `-` for CSV on standard output.
    """

    def __init__(
        self,
        *,
        tables: Iterable[Path | None] = (),
        others: Iterable[Path | None] = (),
        inputs: Iterable[Path] = (),
    ) -> None:
        self._tables = [path for path in tables if path]
        self._destinations = [*self._tables, *(path for path in others if path)]
        self._inputs = [path for path, _ in expand(inputs)]
        self._existing = set(filter(os.path.exists, self._destinations))
        self._drafts = AtomicFiles()
        self._printed: pl.DataFrame | None = None

    def __enter__(self) -> Self:
        for at, path in enumerate(self._destinations):
            if any(_same_file(path, earlier) for earlier in self._destinations[:at]):
                raise InputError(f"Two outputs are both sent to {path}. Give each its own file.")
            if path != STANDARD_STREAM or path not in self._tables:
                self._check(path)
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._drafts.__exit__(error)
        if error is None and self._printed is not None:
            text = io.BytesIO()
            write_delimited(self._printed, text)
            sys.stdout.buffer.write(text.getbuffer())
            sys.stdout.buffer.flush()

    def draft(self, path: Path) -> Path:
        """The temporary file to write in place of `path`."""
        return self._drafts[path]

    def write(self, frame: pl.DataFrame, path: Path) -> None:
        """Write a table in the format of the path's extension."""
        if path == STANDARD_STREAM:
            self._printed = frame
            return
        try:
            with self.draft(path).open("wb") as file:
                WRITERS[path.suffix.lower()](frame, file)
        except (OSError, pl.exceptions.PolarsError) as error:
            raise InputError(f"Cannot write {path}: {first_line(error)}") from None

    def receipt(self) -> str:
        """A sentence on what was written, or nothing."""
        written = (path for path in self._destinations if path in self._drafts)
        names = [f"{path}{' (replaced)' * (path in self._existing)}" for path in written]
        names += ["standard output"] * (self._printed is not None)
        return f"Wrote {', '.join(names)}." if names else ""

    def _check(self, path: Path) -> None:
        folder = path.resolve().parent
        if any(_is_read_from(source, path) for source in self._inputs):
            raise InputError(f"{path} is an input, and is never written over. Choose another name.")
        if path == STANDARD_STREAM or (path.exists() and not path.is_file()):
            raise InputError(f"Cannot write {path}: it is not a file. Name a file.")
        if path in self._tables and path.suffix.lower() not in WRITERS:
            raise InputError(f"Cannot tell a format from {path}. End it in {', '.join(WRITERS)}.")
        if path in self._tables and WRITERS[path.suffix.lower()] is write_excel:
            require("xlsxwriter", "excel")
        if not folder.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {folder}.")
        if not all(os.access(place, os.W_OK) for place in (folder, path) if place.exists()):
            raise InputError(f"Cannot write {path}: permission denied.")


def _same_file(one: Path, other: Path) -> bool:
    """A file that is yet to be made, such as a new state, is known by its name."""
    if one.exists():
        return other.exists() and one.samefile(other)
    return one.resolve() == other.resolve()


def _is_read_from(source: Path, path: Path) -> bool:
    if source != STANDARD_STREAM:
        return _same_file(source, path)
    with suppress(OSError):
        return os.path.samestat(os.fstat(sys.stdin.fileno()), path.stat())
    return False

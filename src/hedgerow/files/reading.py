"""Read tables from paths or standard input. A file's content tells its format."""

import csv
import gzip
import io
import re
import sys
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files import limits
from hedgerow.files.delimited import EndsInOutcome, decoded, read_delimited
from hedgerow.files.excel import read_excel
from hedgerow.files.grid import Notify, Table
from hedgerow.tables.roles.headers import merged_names
from hedgerow.tables.wording import first_line

STANDARD_STREAM = Path("-")
_CHUNK_BYTES = 32 * 2**20
_DAMAGE = (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error)
_BAD_ARCHIVE = (EOFError, zipfile.BadZipFile, zlib.error)


def read_file(
    path: Path,
    sheet: str | None = None,
    encoding: str | None = None,
    notify: Notify = lambda note: None,
    ends_in_outcome: EndsInOutcome = None,
    usual: tuple[str | None, str | None] = (None, None),
) -> Table:
    """The path `-` is standard input. Text files give text columns, with null for a blank cell.

    `notify` is told of everything that was skipped or chosen. Where no sheet or encoding is given
    and the file leaves a choice, it is the `usual` one.
    """
    name = "standard input" if path == STANDARD_STREAM else str(path)
    try:
        data, tell = _load(path), lambda note: notify(f"{name}: {note}")
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            table = read_excel(data, sheet, usual[0], tell)
        elif (frame := _read_typed(data)) is not None:
            table = Table(frame)
        else:
            table = read_delimited(decoded(data, encoding, usual[1], tell), ends_in_outcome, tell)
        return table._replace(frame=table.frame.rename(str.strip))
    except InputError as error:
        reason = f". {error}"
    except OSError as error:
        reason = f": {error.strerror or error}."
    except (*_DAMAGE, *_BAD_ARCHIVE) as error:
        reason = f". It seems damaged: {first_line(error)}"
    raise InputError(f"Cannot read {name}{reason}")


def stack(tables: Sequence[Table]) -> Table:
    """One table of all the rows, with columns matched by name in any letter case."""
    frames, blanks, height = [], [], 0
    spellings: dict[str, str] = {}
    for frame, blank, *_ in tables:
        if len({name.casefold() for name in frame.columns}) == frame.width:
            frame = frame.rename(lambda name: spellings.setdefault(name.casefold(), name))
        frames.append(frame)
        blanks += [height + at for at in blank]
        height += frame.height
    limits.check_shape(height, len({name for frame in frames for name in frame.columns}))
    try:
        frame = pl.concat(frames, how="diagonal_relaxed")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"The files' columns do not agree: {first_line(error)}") from None
    return Table(frame, tuple(blanks), any(table.semicolons for table in tables))


def _read_typed(data: bytes) -> pl.DataFrame | None:
    """The formats that name their own columns and types. None for any other."""
    if data.startswith(b"PAR1"):
        return _with_merged_names(_collect(pl.scan_parquet(io.BytesIO(data))))
    if data.startswith(b"ARROW1"):
        return _collect(pl.scan_ipc(io.BytesIO(data)))
    if data.startswith(b"\xff\xff\xff\xff"):
        return pl.read_ipc_stream(data)
    if data.startswith(b"version https://git-lfs.github.com/spec/"):
        raise InputError("It only points to a file in Git LFS. Fetch that with: git lfs pull")
    if data.startswith(b"SQLite format 3"):
        raise InputError("It is a database. If it is hedgerow's state file, name it with --state.")
    if start := re.match(rb"(?:\xef\xbb\xbf)?\s*(\[\s*)?(?=\{\s*\")", data):
        reader = pl.read_json if start[1] else pl.read_ndjson
        return reader(io.BytesIO(_strict_json(data)), infer_schema_length=None)
    return None


def _load(path: Path) -> bytes:
    if path == STANDARD_STREAM:
        data = _drain(sys.stdin.buffer)
    elif path.is_dir():
        raise InputError("It is a folder. Name the files in it, or for a hub, use: hedgerow hub")
    else:
        limits.check_bytes(path.stat().st_size)
        with path.open("rb") as file:
            data = _drain(file)
    return _drain(gzip.GzipFile(fileobj=io.BytesIO(data))) if data[:2] == b"\x1f\x8b" else data


def _drain(file: IO[bytes] | gzip.GzipFile) -> bytes:
    buffer = io.BytesIO()
    while buffer.write(file.read(_CHUNK_BYTES)):
        limits.check_bytes(buffer.tell())
    return buffer.getvalue()


def _strict_json(data: bytes) -> bytes:
    """Python writes NaN and Infinity, which JSON does not have. They mean absent, as null does."""
    if b"NaN" in data or b"Infinity" in data:
        data = re.sub(rb'("(?:[^"\\]|\\.)*")|NaN|-?Infinity', lambda m: m[1] or b"null", data)
    return data.removeprefix(b"\xef\xbb\xbf")


def _collect(table: pl.LazyFrame) -> pl.DataFrame:
    limits.check_shape(table.select(pl.len()).collect().item(), len(table.collect_schema()))
    return table.collect()


def _with_merged_names(frame: pl.DataFrame) -> pl.DataFrame:
    """pandas saves a header of several levels as tuples, such as ('arima', 'q10')."""
    tuples = [name for name in frame.columns if re.fullmatch(r"\('[^']*'(, '[^']*')+\)", name)]
    levels = zip(*(re.findall(r"'([^']*)'", name) for name in tuples), strict=False)
    return frame.rename(dict(zip(tuples, merged_names([*levels]), strict=True)))

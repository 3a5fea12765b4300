"""The file that `Combiner.save` writes: a zip of NumPy arrays, one of them a JSON header."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from hedgerow.atomic import AtomicFiles
from hedgerow.errors import InputError
from hedgerow.store import names, recipes
from hedgerow.store.npz import pack, unpack
from hedgerow.stream.method import Method
from hedgerow.stream.snapshot import Progress, Snapshot
from hedgerow.stream.values import Kind

FORMAT, VERSION = "hedgerow combiner", 2

_DATABASE = b"SQLite format 3"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError)
_NONSENSE = (ValueError, LookupError, TypeError, AttributeError)


def to_bytes(saved: Snapshot) -> bytes:
    header = {
        "format": FORMAT,
        "version": VERSION,
        "rule": recipes.describe(saved.rule),
        "loss": recipes.describe(saved.kind.loss),
        "classes": names.encode(saved.kind.classes),
        "loss_is_default": saved.loss_is_default,
        "max_waiting": saved.max_waiting,
        "notes": saved.notes,
        "method": saved.method.encode(),
        "faithful": saved.faithful,
    }
    if saved.progress is None:
        return pack({"record": np.frombuffer(saved.record, np.uint8)}, header)
    parts = saved.progress._asdict()
    arrays = parts.pop("arrays")
    # The key of a round that has finished need not come back as it was.
    encoded = {k: names.encode(v, or_text=k in ("finished", "calls")) for k, v in parts.items()}
    return pack(arrays, header | {"progress": encoded})


def from_bytes(contents: bytes, rule: Any, loss: Any) -> Snapshot:
    header, arrays = unpack(contents)
    if header["format"] != FORMAT:
        raise ValueError("its header is another program's")
    if header["version"] > VERSION:
        raise InputError(
            f"The file has format {header['version']}, and this hedgerow reads up to {VERSION}. "
            "Upgrade hedgerow."
        )
    rule = recipes.recall("rule", header["rule"], rule)
    classes: Any = names.decode(header["classes"])
    kind = Kind(recipes.recall("loss", header["loss"], loss), classes)
    parts: Any = {name: names.decode(each) for name, each in header.get("progress", {}).items()}
    progress = Progress(**parts, arrays=arrays) if parts else None
    settings = (header[name] for name in ("loss_is_default", "max_waiting", "notes"))
    record = arrays["record"].tobytes() if "record" in arrays else b""
    since_first = Method.decode(header.get("method", {})), header.get("faithful", True), record
    return Snapshot(rule, kind, *settings, progress, *since_first)  # type: ignore[call-arg]


def save(saved: Snapshot, path: str | PathLike[str]) -> None:
    contents = to_bytes(saved)
    with suppress(FileNotFoundError), Path(path).open("rb") as old:
        if old.read(len(_DATABASE)) == _DATABASE:
            raise InputError(f"{path} is a database, and is never saved over. Name another file.")
    with AtomicFiles() as files:
        files[Path(path)].write_bytes(contents)


@contextmanager
def reading(path: str | PathLike[str], rule: Any, loss: Any) -> Iterator[Snapshot]:
    """The file's snapshot. Whatever goes wrong in taking it up is put down to the file."""
    contents = Path(path).read_bytes()
    if contents.startswith(_DATABASE):
        raise InputError(f"{path} is a database, not a saved Combiner. Try Combiner.open.")
    try:
        if not contents.startswith(b"PK"):
            raise zipfile.BadZipFile("it is no zip archive")
        yield from_bytes(contents, rule, loss)
    except InputError:
        raise
    except (*_DAMAGE, *_NONSENSE) as error:
        raise InputError(f"{path} is damaged, or is not a saved Combiner: {error}.") from error

"""A name for the source that machine code was built from."""

import hashlib
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).parents[1]
_SHARED = PACKAGE / "shapes.py", PACKAGE / "compiler", PACKAGE / "engine/loop"


def is_ours(function: Callable[..., Any]) -> bool:
    return (getattr(function, "__module__", None) or "").startswith("hedgerow.")


def short_hash(*things: object) -> str:
    return hashlib.sha256(repr(things).encode()).hexdigest()[:16]


def digest(functions: Iterable[Callable[..., Any]]) -> str:
    """Of the folders that these functions are in, and the files that any compiled code may use."""
    folders = {Path(each.__globals__["__file__"]).parent for each in functions}
    return short_hash(*map(_contents, sorted({*_SHARED, *folders})))


@cache
def _contents(path: Path) -> str:
    files = sorted(path.glob("*.py")) if path.is_dir() else [path]
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


# Read now, since an upgrade may replace the files while this process still runs the old code.
for _path in (
    *_SHARED,
    PACKAGE / "losses",
    *{each.parent for each in PACKAGE.glob("rules/**/*.py")},
):
    _contents(_path)

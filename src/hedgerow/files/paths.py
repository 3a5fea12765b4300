"""Paths that stand for many files, such as runs/{expert}/*.csv."""

import glob
import re
from collections.abc import Iterable
from pathlib import Path

from hedgerow.errors import InputError

_WILDCARD = re.compile(r"(\{\w+\}|\*\*/|\*)")
_MATCHES = {"*": "[^/]*", "**/": "(?:.*/)?"}


def expand(paths: Iterable[Path]) -> list[tuple[Path, dict[str, str]]]:
    """Each file, with what stands in its path for each {name}."""
    return [file for path in paths for file in _matching(path)]


def _matching(path: Path) -> list[tuple[Path, dict[str, str]]]:
    first, *rest = _WILDCARD.split(path.as_posix())
    if not rest or path.exists():
        return [(path, {})]
    search, regex = glob.escape(first), re.escape(first)
    names: list[str] = []
    for wildcard, text in zip(rest[::2], rest[1::2], strict=True):
        search += (wildcard if wildcard in _MATCHES else "?*") + glob.escape(text)
        if wildcard in _MATCHES:
            regex += _MATCHES[wildcard]
        elif wildcard in names:
            regex += f"(?:\\{names.index(wildcard) + 1})"
        else:
            regex += "([^/]+)"
            names.append(wildcard)
        regex += re.escape(text)
    files = []
    # Path.glob takes no absolute pattern, and finds hidden files.
    for file in map(Path, sorted(glob.glob(search, recursive=True))):  # noqa: PTH207
        parts = re.fullmatch(regex, file.as_posix())
        # Excel keeps a ~$ file beside a workbook that is open.
        if parts and file.is_file() and not file.name.startswith("~$"):
            files.append((file, {name[1:-1]: parts[at + 1] for at, name in enumerate(names)}))
    if not files:
        raise InputError(f"No file matches {path}.")
    return files

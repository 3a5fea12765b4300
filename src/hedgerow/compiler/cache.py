"""Machine code on disk. A damaged, full or read-only cache is never a reason to fail.

Numba's own cache serves only the processor that filled it, and only from a writable folder.
"""

import sysconfig
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import numba

from hedgerow.atomic import AtomicFiles
from hedgerow.compiler import internals
from hedgerow.compiler.sources import PACKAGE, short_hash

#: Builds made ahead are for a generic processor with these features, the fastest first.
PORTABLE = "+avx2,+fma", ""
GENERIC = "generic"


def folders() -> list[Path]:
    """All are read, and the first that is writable is written."""
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, "hedgerow")]
    users = Path(internals.user_cache_folder())  # It is "~/..." for a user who has no home.
    return [PACKAGE / "__pycache__", *[users] * users.is_absolute()]


def writable_folder() -> Path | None:
    for folder in folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
            return folder
    return None


def portable_settings() -> list[dict[str, str]]:
    """The environments in which Numba makes the builds that other processors look for."""
    return [{"NUMBA_CPU_NAME": GENERIC, "NUMBA_CPU_FEATURES": each} for each in _portable()]


def _portable() -> list[str]:
    """Those of `PORTABLE` that this processor has."""
    present = {"", *internals.target()[2].split(",")}
    return [features for features in PORTABLE if present.issuperset(features.split(","))]


class Builds:
    """The files of one function, whose `name` changes whenever its machine code would."""

    def __init__(self, name: str) -> None:
        self.name = name
        system, processor, features = internals.target()
        others = [] if numba.config.CPU_NAME else _portable()
        tools = system, numba.__version__, sysconfig.get_config_var("EXT_SUFFIX")
        #: One for each processor whose code runs here, this one's first.
        self.stems = [
            f"{name}-{short_hash(tools, *each)}"
            for each in [(processor, features), *((GENERIC, each) for each in others)]
        ]

    def exist(self) -> bool:
        with suppress(OSError):
            return any(any(each.glob(f"{stem}-*")) for each in folders() for stem in self.stems)
        return False

    def read(self, signature: str) -> bytes | None:
        names = [f"{stem}-{short_hash(signature)}" for stem in self.stems]
        return next((data for name in names for data in _copies(name)), None)

    def write(self, signature: str, data: bytes) -> None:
        _write(f"{self.stems[0]}-{short_hash(signature)}", data)

    def work_done(self) -> int:
        """How much work earlier processes have done without a build."""
        return max(map(int, _copies(f"{self.name}.work")), default=0)

    def note_work(self, work: int) -> None:
        _write(f"{self.name}.work", b"%d" % work)


def _copies(name: str) -> Iterator[bytes]:
    for folder in folders():
        with suppress(OSError, zlib.error):  # Its checksum tells a damaged file.
            yield zlib.decompress((folder / name).read_bytes())


def _write(name: str, data: bytes) -> None:
    if folder := writable_folder():
        with suppress(OSError), AtomicFiles() as files:
            files[folder / name].write_bytes(zlib.compress(data, 1))

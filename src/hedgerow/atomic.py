"""Replaces files whole or not at all, by writing temporary files beside them first."""

import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Self


class AtomicFiles(dict[Path, Path]):
    """The temporary file to write in place of each path. Asking for one makes it.

    They replace the real files if the `with` block succeeds, and otherwise vanish.
    """

    def __missing__(self, path: Path) -> Path:
        name = f".hedgerow-{secrets.token_hex(6)}{path.suffix}"
        self[path] = temporary = path.resolve().with_name(name)
        temporary.touch(exist_ok=False)
        with suppress(FileNotFoundError):
            shutil.copymode(path, temporary)  # Now, so that a private file's copy is private too.
        return temporary

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            if error is None:
                self._publish()
        finally:
            for temporary in self.values():
                temporary.unlink(missing_ok=True)

    def _publish(self) -> None:
        for temporary in self.values():
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
        for path, temporary in self.items():
            temporary.replace(path.resolve())

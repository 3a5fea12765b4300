"""One note for each reason why files were skipped."""

from collections import defaultdict

from hedgerow.files.grid import Notify
from hedgerow.tables.wording import counted

_FILES_NAMED = 3


class Skipped(defaultdict[str, list[tuple[str, str]]]):
    """Files by what is wrong with them, each with a detail that shows it."""

    def __init__(self) -> None:
        super().__init__(list)

    def report(self, notify: Notify) -> None:
        for cause, files in self.items():
            names = ", ".join(name for name, _ in files[-_FILES_NAMED:])
            earlier = f"{len(files) - _FILES_NAMED} more, " * (len(files) > _FILES_NAMED)
            detail = f" ({files[-1][1]})" * bool(files[-1][1])
            notify(f"Skipped {counted(len(files), 'file')} {cause}: {earlier}{names}{detail}.")

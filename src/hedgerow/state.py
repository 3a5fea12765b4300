"""Opening a state file of either kind, to read or correct it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from hedgerow.store.daily.run import opened
from hedgerow.store.database import Database
from hedgerow.store.log import EventLog
from hedgerow.stream.log import StreamLog


@contextmanager
def open_log(path: Path, *, to_change: bool = False) -> Iterator[EventLog]:
    with closing(Database(path)) as database, database.transaction(write=False):
        is_stream = database.kind == "stream"
    with closing(StreamLog(Path(path))) if is_stream else opened(path, to_change=to_change) as log:
        yield log

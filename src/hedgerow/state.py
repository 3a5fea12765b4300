"""Opening a state file of either kind, to read or correct it."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from hedgerow.store.daily.log import DailyLog
from hedgerow.store.daily.run import opened
from hedgerow.store.database import Database
from hedgerow.stream.log import LoggedStream
from hedgerow.stream.service_log import ServiceLog


@contextmanager
def open_log(path: Path, *, to_change: bool = False) -> Iterator[DailyLog | ServiceLog]:
    with closing(Database(path)) as database, database.transaction(write=False):
        is_stream = database.kind == "stream"
    if is_stream:
        with closing(LoggedStream(Path(path))) as stream:
            yield ServiceLog(stream)
    else:
        with opened(path, to_change=to_change) as log:
            yield log

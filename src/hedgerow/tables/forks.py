"""polars' threads do not survive a fork, and a child that inherits them waits for them for ever."""

import os
from functools import cache

from hedgerow.errors import InputError

_IMPORTED_BY = os.getpid()
#: Seconds to wait for a query that takes a millisecond.
_PATIENCE = 2.0


def refuse_stalled_polars() -> None:
    """A forked worker is sound if its parent had not yet run a query, which only a trial shows."""
    if not _is_sound(os.getpid()):
        raise InputError(
            "polars cannot run in this process, which was forked from one that had used it. Start "
            'workers with "spawn", as in multiprocessing.get_context("spawn").Pool().'
        )


@cache
def _is_sound(process: int) -> bool:
    from multiprocessing import get_start_method, parent_process
    from threading import Thread

    import polars as pl

    if process == _IMPORTED_BY and (parent_process() is None or get_start_method() == "spawn"):
        return True
    query = pl.LazyFrame({"key": [2, 1, 2]}).unique().sort("key")
    trial = Thread(target=lambda: query.collect(engine="streaming"), daemon=True)
    trial.start()
    trial.join(_PATIENCE)
    return not trial.is_alive()

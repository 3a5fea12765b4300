"""When stored outcomes may be used: as in a backtest, but never before they arrived."""

import numpy as np
import polars as pl

from hedgerow.shapes import Floats
from hedgerow.store.table.batch import TIMES
from hedgerow.store.table.progress import Marks
from hedgerow.store.table.settings import Settings
from hedgerow.tables.schedule import Scheduled, wait_of
from hedgerow.timing.spans import COLUMNS
from hedgerow.timing.timetable import Timetable


def schedule(
    items: pl.DataFrame,
    settings: Settings,
    marks: Marks,
    frontier: Floats,
    vintages: pl.DataFrame | None = None,
) -> Scheduled:
    """`items` are judged, and sorted by series and time. What `marks` has issued is in the past."""
    if items.is_empty():
        none = np.empty(0, dtype=np.int64)
        return Scheduled(none, none, none, None)
    series = items["series"].to_numpy()
    arrival = items["arrival"].fill_null(np.inf).to_numpy()
    items = _with_times(items, settings).with_columns(
        arrival=np.maximum(arrival, np.nextafter(frontier[series], np.inf)),
        past_turns=marks.turns[series],
    )
    timetable = Timetable(items, wait_of(settings.roles), marks.evidence)
    order, revisions = timetable.order, None
    if vintages is not None:
        revisions = timetable.revisions(_with_times(vintages, settings), order)
    return Scheduled(order, timetable.clock, timetable.due[order], revisions)


def advanced(marks: Marks, items: pl.DataFrame, settings: Settings) -> Marks:
    """The marks once these items have been issued."""
    turns, last, series = marks.turns.copy(), marks.last.copy(), items["series"].to_numpy()
    np.maximum.at(turns, series, items["turn"].to_numpy() + 1)
    np.maximum.at(last, series, items["time"].to_numpy())
    return Marks(turns, last, marks.evidence.plus(_with_times(items, settings)).recent())


def _with_times(rows: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    names = (name for name in (*TIMES, *COLUMNS["as_of"]) if name in rows)
    return rows.with_columns(settings.times(rows[name]) for name in names)

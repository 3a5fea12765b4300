"""A backtest's checks for leaks, made on a run's new rounds together with the logged ones.

They look only at outcomes that came with their forecasts. Any other is not used before it
arrived, so it needs no guess at when it was known.
"""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from hedgerow.rounds.batch import Batch, written
from hedgerow.store.daily.checkpoint import Position
from hedgerow.store.daily.log import DailyLog
from hedgerow.store.daily.reading import RunInput
from hedgerow.store.frames import stacked
from hedgerow.tables.checks.leaks import refuse_dates_left_aside, refuse_leaks
from hedgerow.tables.schedule import check_delays
from hedgerow.timing.leaks import ROUNDS_TO_CLEAR

_CAME_TOGETHER = pl.col("arrival") == -math.inf


def refuse_leaks_across_runs(
    given: RunInput, new: pl.DataFrame, outcomes: pl.DataFrame, log: DailyLog, position: Position
) -> None:
    settings, roles = log.settings, given.roles
    if roles.known or (roles.goes_by_target and not (new["target_time"] < new["time"]).any()):
        return
    new = Batch(items=new, outcomes=outcomes).judged()
    has_outcomes = new.filter(_CAME_TOGETHER).height > 0
    past = log.segments.read(_bearing_on(new, has_outcomes, log), ("items", "outcomes"))
    items = stacked([past.judged(), new]).sort("series", "time", "id")
    items = items.with_columns(
        outcome=pl.when(_CAME_TOGETHER).then("outcome"),
        pool=log.catalogue.pools[items["series"].to_numpy()],
        row=pl.lit(None, pl.Int64),
    )
    # The rounds are judged as they were issued, so none counts as past.
    timetable = settings.timetable(items, Position(evidence=position.evidence))
    check_delays(timetable.items, roles)
    refuse_leaks(timetable, written(items, roles.keys), roles, pooled=settings.pools)
    if has_outcomes and given.table is not None:
        refuse_dates_left_aside(given.table, roles, settings.options)
        kept = written(items, [*dict.fromkeys([str(roles.time), *roles.kept])])
        refuse_dates_left_aside(kept, replace(roles, unused=()), settings.options)


def _bearing_on(new: pl.DataFrame, has_outcomes: bool, log: DailyLog) -> list[int]:
    """The segments that the checks need besides the new items. Most days need none."""
    roles = log.settings.roles
    if roles.goes_by_target:
        late = new.filter(pl.col("target_time") < pl.col("time"))
        return log.segments.near(late.select("target_time"))
    if not has_outcomes:
        return []
    if roles.says_how_late or not (roles.series or roles.item):
        return log.segments.latest(1)
    # A series that copies another shows it early. Later looks catch one that begins to.
    turn = new["turn"].to_numpy()
    is_due = np.any((turn < ROUNDS_TO_CLEAR) | (turn % (ROUNDS_TO_CLEAR // 2) == 0))
    return log.segments.latest(ROUNDS_TO_CLEAR if is_due else 1)

"""New rows as further rounds of a prepared table, issued once every outcome so far is known."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from hedgerow.engine.backtest import Resumption
from hedgerow.engine.checkpoint import Checkpoint
from hedgerow.engine.panel import NEVER, Panel
from hedgerow.errors import InputError
from hedgerow.shapes import Integers
from hedgerow.tables.cells.codes import changes, run_numbers
from hedgerow.tables.cells.matching import look_up
from hedgerow.tables.extras import with_extras
from hedgerow.tables.layout import TableLayout
from hedgerow.tables.options import several
from hedgerow.tables.packing import pack
from hedgerow.tables.prepared import Prepared
from hedgerow.tables.reshape import TableInput, tidy
from hedgerow.tables.roles.headers import Headers
from hedgerow.tables.roles.resolve import Roles, with_experts
from hedgerow.tables.rows.clean import Rows, clean
from hedgerow.tables.schedule import Scheduled, schedule
from hedgerow.tables.wording import place
from hedgerow.timing.delay import NEXT_ROUND


def read_new(frame: pl.DataFrame, past: Prepared) -> Rows:
    """Read new rows the way the past ones were read. They need no time and no outcome."""
    frame = tidy(TableInput(frame, None, past.options)).frame
    headers = Headers(frame.columns)
    spellings = {headers.find(name): name for name in past.roles.columns}
    frame = frame.rename({new: old for new, old in spellings.items() if new is not None})
    roles, options = _roles(frame, past.roles), past.options
    about_outcomes = past.roles.outcome, past.roles.known, past.roles.as_of, past.roles.delay_column
    left_out = several(options.ignore, about_outcomes)
    roles = with_experts(roles, frame, replace(options, ignore=left_out))
    columns, dates = past.layout.columns, past.layout.items.schema["time"] == pl.Datetime
    return clean(frame, roles, options, columns=columns, dates=dates)


def _roles(frame: pl.DataFrame, past: Roles) -> Roles:
    for name in (*past.keys, *past.context, past.expert, past.forecast, past.cell):
        if name not in (None, past.time) and name not in frame.columns:
            raise InputError(f"The new rows have no column {name!r}, which the earlier ones had.")
    timed = past.time is not None and past.time in frame
    return replace(
        past,
        time=past.time if timed else None,
        round=past.round if timed else None,
        keep=tuple(name for name in past.keep if name in frame),
        row_weight=past.row_weight if past.row_weight in frame.columns else None,
        pool=tuple(name for name in past.pool if name in frame),
        delay=NEXT_ROUND,
        experts=(),
        joined=(),
        outcome=None,
        known=None,
        as_of=None,
        delay_column=None,
    )


class Learnt(NamedTuple):
    """All that new rounds need of the earlier ones. Its size does not depend on their number."""

    checkpoint: Checkpoint
    """Once every usable outcome has been learnt."""
    names: Sequence[Hashable]
    series: pl.DataFrame
    """Per series: its keys, and those of its pool."""
    pools: Integers
    judged: pl.Series
    """Per series: the time of its latest round that has an outcome."""

    @classmethod
    def of(cls, prepared: Prepared, checkpoint: Checkpoint) -> Self:
        panel, roles = prepared.panel, prepared.roles
        names = [*dict.fromkeys([*roles.series, *roles.pool])]
        keys = prepared.layout.select(names, prepared.series_items)
        series = panel.per_item(panel.series)
        judged, latest = np.flatnonzero(~np.isnan(panel.outcomes)), np.full(len(panel.pool), -1)
        np.maximum.at(latest, series[judged], judged)
        return cls(checkpoint, panel.names, keys, panel.pool, _at(prepared.times, latest))

    def resumption(self, panel: Panel) -> Resumption:
        """For a panel of new rounds alone."""
        issued, nothing = np.zeros(len(panel.series), np.bool_), np.empty(0)
        return Resumption(self.checkpoint, issued, nothing, nothing, np.arange(len(panel.pool)))


def following(rows: Rows, past: Learnt, earlier: Prepared) -> Prepared:
    """New rows as rounds that teach nothing, with their series and experts numbered as before."""
    scheduled = schedule(rows)
    series, pools = _series_and_pools(rows, scheduled.item, past, earlier.roles)
    _refuse_earlier_rounds(rows, scheduled.item, _at(past.judged, series))
    order = np.argsort(series, kind="stable")
    item, never = scheduled.item[order], np.full(len(order), NEVER)
    panel = pack(rows, Scheduled(item, scheduled.clock[order], never, None))
    codes = {name: code for code, name in enumerate(dict.fromkeys([*past.names, *panel.names]))}
    panel = replace(
        panel,
        names=[*codes],
        roster=np.array([codes[name] for name in panel.names])[panel.roster],
        series=series[order][panel.item_start[:-1]],
        pool=pools,
    )
    layout = TableLayout.of(rows, item)
    panel = with_extras(panel, layout.written, item, rows.roles, earlier.options)
    return replace(earlier, panel=panel, revisions=None, layout=layout, samples=rows.samples)


def _series_and_pools(
    rows: Rows, item: Integers, past: Learnt, roles: Roles
) -> tuple[Integers, Integers]:
    """The number of each of these items' series, and the pools of all series, old and unseen."""
    if not roles.series:
        return np.zeros(len(item), np.int64), past.pools
    opens = changes(rows.items["series"].to_numpy()[item])
    layout, first = TableLayout.of(rows, item), item[opens]
    series = look_up(layout.select(roles.series, first), past.series.select(roles.series))
    unseen = series < 0
    series[unseen] = len(past.pools) + np.arange(np.count_nonzero(unseen))
    pool = np.full(len(series), 0 if roles.time is not None and not roles.pool else -1)
    if roles.pool and rows.roles.pool == roles.pool:
        sibling = look_up(layout.select(roles.pool, first), past.series.select(roles.pool))
        pool = np.where(sibling < 0, -1, past.pools[sibling])
    pool = np.where(pool < 0, len(past.pools) + rows.items["pool"].to_numpy()[first], pool)
    pools = np.unique(np.append(past.pools, pool[unseen]), return_inverse=True)[1]
    return series[run_numbers(opens)], pools


def _refuse_earlier_rounds(rows: Rows, item: Integers, judged: pl.Series) -> None:
    times = rows.items["time"][item]
    if rows.roles.time is None or times.dtype.is_numeric() != judged.dtype.is_numeric():
        return
    for at in (times < judged).arg_true().head(1):
        raise InputError(
            f"The row for {place(rows.keys, rows.roles.keys, int(item[at]))} is not new: later "
            "outcomes have been learnt, and would flatter it. Its forecast at the time is in "
            f"`table`. To combine it as of now, leave out the column {rows.roles.time!r}."
        )


def _at(values: pl.Series, places: Integers) -> pl.Series:
    """Null for a place that it does not have."""
    return values.gather(np.where(places < 0, len(values), places), null_on_oob=True)

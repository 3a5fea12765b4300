"""New rows as further rounds of a prepared table, issued once every outcome so far is known."""

from dataclasses import replace

import numpy as np
import polars as pl

from hedgerow.engine.panel import AFTERWARDS, NEVER, Panel
from hedgerow.engine.revisions import Revisions
from hedgerow.errors import InputError
from hedgerow.shapes import Integers, offsets, ranges
from hedgerow.tables.cells.matching import look_up
from hedgerow.tables.options import several
from hedgerow.tables.prepared import Prepared
from hedgerow.tables.reshape import TableInput, tidy
from hedgerow.tables.roles.headers import Headers
from hedgerow.tables.roles.resolve import Roles, with_experts
from hedgerow.tables.rows.clean import Rows, clean
from hedgerow.timing.delay import NEXT_ROUND


def read_new(frame: pl.DataFrame, past: Prepared) -> Rows:
    """Read new rows the way the past ones were read. They need no time and no outcome."""
    frame = tidy(TableInput(frame, None, past.options)).frame
    headers = Headers(frame.columns)
    spellings = {headers.find(name): name for name in past.roles.columns}
    frame = frame.rename({new: old for new, old in spellings.items() if new is not None})
    options = past.options
    if options.experts is not None and not past.roles.long and not past.roles.nixtla:
        options = replace(options, experts=[n for n in past.roles.experts if n in frame])
    if past.roles.long:
        frame, options = _only_wanted(frame, past), replace(options, experts=None, ignore=None)
    roles = _roles(frame, past.roles)
    about_outcomes = (past.roles.outcome, past.roles.known, past.roles.as_of)
    left_over = [name for name in (*about_outcomes, past.roles.delay_column) if name is not None]
    options = replace(options, ignore=[*several(options.ignore), *left_over])
    roles = with_experts(roles, Headers(frame.columns), options)
    return clean(frame, roles, replace(options, ignore=None), columns=past.layout.columns)


def _only_wanted(frame: pl.DataFrame, past: Prepared) -> pl.DataFrame:
    """Blank the forecasts of the experts that were left out, who need not be among these rows."""
    roles, options = past.roles, past.options
    if not {roles.expert, roles.forecast} <= set(frame.columns):
        return frame
    name = pl.col(str(roles.expert)).cast(pl.String)
    names = Headers(frame.select(name).to_series().drop_nulls().unique())
    ignored, chosen = (
        name.is_in([found for found in map(names.find, several(given)) if found is not None])
        for given in (options.ignore, options.experts)
    )
    wanted = ~ignored if options.experts is None else ~ignored & chosen
    return frame.with_columns(pl.when(wanted.fill_null(True)).then(str(roles.forecast)))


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


def extended(past: Prepared, new: Prepared) -> tuple[Panel, Revisions | None, Integers]:
    """One panel of the past rounds and then the new, with where the new items lie in it."""
    old, now = past.panel, int(past.panel.clock.max()) + 1
    series, pool = _series_and_pools(past, new)
    names = list(dict.fromkeys([*old.names, *new.panel.names]))
    codes = {name: code for code, name in enumerate(names)}
    later = replace(
        new.panel,
        names=names,
        pool=pool,
        series=series[new.panel.series],
        clock=new.panel.clock + now,
        roster=np.array([codes[name] for name in new.panel.names])[new.panel.roster],
        due=np.full(len(new.panel.due), NEVER),
    )
    panel, place = _merged(replace(old, due=_by(now, old.due)), later)
    revisions = past.revisions
    if revisions is not None:
        revisions = Revisions(place[revisions.item], _by(now, revisions.clock), revisions.outcome)
    return panel, revisions, place[len(old.due) :]


def _by(now: int, clocks: Integers) -> Integers:
    return np.where(clocks == AFTERWARDS, now, clocks)


def _series_and_pools(past: Prepared, new: Prepared) -> tuple[Integers, Integers]:
    """The numbers of the new rows' series, and the pools of all series, old and unseen."""
    old, roles = past.panel, past.roles
    if not roles.series:
        return np.zeros(1, np.int64), old.pool
    series = look_up(new.series_keys, past.series_keys)
    unseen = series < 0
    series[unseen] = len(old.pool) + np.arange(np.count_nonzero(unseen))
    pool = np.full(len(series), 0 if roles.time is not None and not roles.pool else -1)
    if roles.pool and new.roles.pool == roles.pool:
        ours, theirs = (each.layout.select(roles.pool, each.series_items) for each in (new, past))
        sibling = look_up(ours, theirs)
        pool = np.where(sibling < 0, -1, old.pool[sibling])
    pool = np.where(pool < 0, len(old.pool) + new.panel.pool, pool)
    return series, np.unique(np.append(old.pool, pool[unseen]), return_inverse=True)[1]


def _merged(first: Panel, second: Panel) -> tuple[Panel, Integers]:
    """Both panels' rounds, sorted by series, and where each of their items went."""

    def both(field: str) -> np.ndarray:
        return np.concatenate([getattr(first, field), getattr(second, field)])

    def ragged(field: str) -> tuple[Integers, Integers]:
        sizes = np.concatenate([np.diff(getattr(each, field)) for each in (first, second)])
        return offsets(sizes[order]), ranges(offsets(sizes)[order], sizes[order])

    order = np.lexsort((both("clock"), both("series")))
    item_start, items = ragged("item_start")
    roster_start, seats = ragged("roster_start")
    panel = replace(
        second,
        series=both("series")[order],
        clock=both("clock")[order],
        item_start=item_start,
        roster_start=roster_start,
        roster=both("roster")[seats],
        forecasts=both("forecasts")[ragged("block_start")[1]],
        outcomes=both("outcomes")[items],
        due=both("due")[items],
    )
    return panel, np.argsort(items)

"""Logged items as the tables' rows and the engine's panel."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.engine.panel import AFTERWARDS, Panel
from hedgerow.rounds.batch import ADJUSTMENT, INTERVAL, WRITTEN, Batch, cells, places, written
from hedgerow.rounds.shadows import Spell
from hedgerow.shapes import Flags, Integers
from hedgerow.store.daily.catalogue import Catalogue
from hedgerow.store.daily.settings import Settings
from hedgerow.store.history import AsIssued, LoggedTable
from hedgerow.store.segments import Segments
from hedgerow.tables.cells.codes import encode
from hedgerow.tables.cells.zones import in_zone
from hedgerow.tables.extras import with_item_names
from hedgerow.tables.frames import Restore
from hedgerow.tables.layout import TableLayout
from hedgerow.tables.options import several
from hedgerow.tables.packing import pack
from hedgerow.tables.prepared import Prepared
from hedgerow.tables.rows.clean import Rows
from hedgerow.tables.rows.forecasts import ForecastList
from hedgerow.tables.schedule import Scheduled
from hedgerow.timing.spans import Spans

#: The frames that a result needs.
SHOWN = ("items", "forecasts", "outcomes", "issued", "weights", "draws")


class Packed(NamedTuple):
    panel: Panel
    """Its experts and series are only those that it holds."""
    codes: Integers
    """Per expert of the panel: its number in the catalogue."""
    position: Integers
    """Per row of the forecasts: its place in the panel's blocks."""


def packed(
    items: pl.DataFrame,
    forecasts: pl.DataFrame,
    scheduled: Scheduled,
    settings: Settings,
    names: Sequence[str],
) -> Packed:
    """`items` have an outcome and a pool, and `names` is per number in the catalogue."""
    if forecasts.is_empty():
        none, zero, count = np.empty(0, np.int64), np.zeros(1, np.int64), settings.columns.count
        empty = Panel([], none, none, none, zero, zero, none, np.empty(0), np.empty(0), none, count)
        return Packed(empty, none, none)
    # Rosters go by name, as a backtest's do. Packing row numbers shows where each value goes.
    rank = encode(pl.Series(names)).values
    item, expert = places(forecasts["id"], items["id"]), rank[forecasts["expert"].to_numpy()]
    numbered = ForecastList(
        item.astype(np.int32),
        expert,
        forecasts["column"].to_numpy(),
        np.arange(len(item), dtype=float),
    )
    by_name = tuple(names[code] for code in np.argsort(rank))
    roles = replace(settings.roles, expert=None, experts=tuple(names), nixtla=False)
    nothing, loss, columns = pl.DataFrame(), settings.loss, settings.columns
    given = np.empty((0, 0), bool)
    rows = Rows(roles, loss, columns, by_name, nothing, nothing, items, given, numbered, None, ())
    panel = pack(rows, scheduled)
    filled, position = np.flatnonzero(~np.isnan(panel.forecasts)), np.empty(len(item), np.int64)
    position[panel.forecasts[filled].astype(np.int64)] = filled
    panel.forecasts[position] = forecasts["value"].to_numpy()
    numbers = {name: code for code, name in enumerate(names)}
    panel = _with_extras(panel, items, scheduled.item, settings)
    return Packed(panel, np.array([numbers[str(name)] for name in panel.names]), position)


def _with_extras(panel: Panel, items: pl.DataFrame, item: Integers, settings: Settings) -> Panel:
    if settings.extras.weighted:
        panel = replace(panel, row_weight=items["row_weight"].fill_null(0).to_numpy()[item])
    if settings.extras.contexts:
        panel = replace(panel, context=items["context"].to_numpy()[item])
    if settings.extras.intervals and settings.roles.item:
        panel = with_item_names(panel, written(items, settings.roles.item), item)
    return replace(panel, shadowed=_shadowed(panel, items, item, settings.shadows.spells))


def _shadowed(
    panel: Panel, items: pl.DataFrame, item: Integers, spells: Iterable[Spell]
) -> Flags | None:
    if not (spells := [spell for spell in spells if spell.expert in panel.names]):
        return None
    ids = items.get_column("event", default=items["id"]).to_numpy()[item]
    ids = ids[panel.item_start[:-1]].repeat(np.diff(panel.roster_start))
    hidden = [s.hides(ids) & (panel.roster == panel.names.index(s.expert)) for s in spells]
    return np.asarray(np.any(hidden, axis=0))


def logged(items: pl.DataFrame, segments: Segments) -> Batch:
    """These items, with what a result needs of them."""
    batch = segments.read(items["segment"].drop_nulls().unique().to_list(), SHOWN[1:])
    return batch._replace(items=items).only(items["id"])


def unscheduled(
    batch: Batch, settings: Settings, catalogue: Catalogue, restore: Restore
) -> tuple[Prepared, AsIssued]:
    """A batch's items, in their order. Any that nobody forecast bring their own outcome."""
    items = batch.items
    judged = batch.judged()
    if "outcome" in items:
        judged = judged.with_columns(pl.col("outcome").fill_null(items["outcome"]))
    item = np.flatnonzero(items["id"] >= 0)
    clock = np.unique(items["time"].to_numpy()[item], return_inverse=True)[1]
    scheduled = Scheduled(item, clock, np.full(len(item), AFTERWARDS), None)
    return as_issued(judged, batch, scheduled, settings, catalogue.names, catalogue.pools, restore)


def as_issued(
    items: pl.DataFrame,
    batch: Batch,
    scheduled: Scheduled,
    settings: Settings,
    names: Sequence[str],
    pools: Integers,
    restore: Restore,
) -> tuple[LoggedTable, AsIssued]:
    """Judged items as a table that has been prepared, and what the batch issued for them."""
    items = items.with_columns(pool=np.append(pools, 0)[items["series"].to_numpy()])
    # A backtest that came later had no weight.
    forecasts = batch.forecasts.join(batch.weights, ["id", "expert", "column"], "left")
    panel, _, filled = packed(items, forecasts, scheduled, settings, names)
    weights, ids = np.zeros(len(panel.forecasts)), items["id"].gather(scheduled.item)
    weights[filled] = forecasts["weight"].fill_null(0).to_numpy()
    adjustments = {
        name.removeprefix(ADJUSTMENT): cells(batch.issued, name, ids, panel.columns)
        for name in batch.issued.columns
        if name.startswith(ADJUSTMENT)
    }
    ends = batch.issued[places(ids, batch.issued["id"])]
    never = pl.Series(np.full(len(ids), np.nan))  # Intervals may have been asked for since.
    intervals = {
        name: ends.get_column(INTERVAL + name, default=never).to_numpy()
        for name in settings.extras.ends
    }
    combined = cells(batch.issued, "combined", ids, panel.columns)
    issued = AsIssued(combined, weights, adjustments, intervals)
    roles = settings.roles
    if not roles.long:
        roles = replace(roles, experts=(*map(str, panel.names),))
    rows = items.select("outcome", row="id", time=settings.times(items["time"]))
    columns, given = _users_columns(items, settings), items["given"].to_numpy()
    layout = TableLayout(roles, settings.columns, columns, rows, given, scheduled.item)
    options = replace(settings.admitting_shadows, shadow=several(settings.shadows.now) or None)
    spells = (spell._replace(promoted=False) for spell in settings.shadows.spells)
    issued_so = replace(panel, shadowed=_shadowed(panel, items, scheduled.item, spells))
    samples = None if roles.sample is None else _samples(batch.draws, items, names)
    table = issued_so, None, settings.loss, layout, options, (), restore, samples
    return LoggedTable(*table, sentence=settings.timing, hidden=panel.shadowed), issued


def _samples(draws: pl.DataFrame, items: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    item, expert = places(draws["id"], items["id"]), pl.Series(names)[draws["expert"]]
    return draws.select("path", "value", item=item, expert=expert).sort("item", "expert")


def _users_columns(items: pl.DataFrame, settings: Settings) -> dict[str, pl.Series]:
    """As they were written, unless runs wrote their times in different ways."""
    names = [name.removeprefix(WRITTEN) for name in items.columns if name.startswith(WRITTEN)]
    columns, roles = written(items, names).to_dict(), settings.roles
    for name, role in (roles.time, "time"), (roles.target_time, "target_time"):
        if name and items["segment"].drop_nulls().n_unique() > 1 and _is_mixed(columns[name]):
            columns[name] = _parsed(items, role, settings).alias(name)
    if (name := roles.row_weight) and name not in roles.keys:  # It may have come with the outcome.
        columns[name] = items["row_weight"].alias(name)
    return columns


def _is_mixed(times: pl.Series) -> bool:
    if times.dtype != pl.String:
        return False
    shapes = times.drop_nulls().unique().str.replace_all(r"\d+", "0")
    return shapes.str.replace_all(r"\p{L}{3,}", "a").n_unique() > 1


def _parsed(items: pl.DataFrame, role: str, settings: Settings) -> pl.Series:
    times = settings.times(items["instant" if role == "time" else role])
    if not settings.dates:
        return times.cast(pl.Int64) if (times % 1 == 0).all() else times
    spans, zone = Spans.of(items, role), settings.options.time_zone
    if zone or (np.abs(spans.local - spans.start) > 0).any():
        return in_zone(times, zone or "UTC")
    return times.dt.date() if (times.dt.truncate("1d") == times).all() else times

"""Stored items as the tables' rows and the engine's panel."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.engine.panel import Panel
from hedgerow.shapes import Floats, Integers
from hedgerow.store.table.batch import places
from hedgerow.store.table.settings import Settings
from hedgerow.tables.cells.codes import encode
from hedgerow.tables.packing import pack
from hedgerow.tables.rows.clean import Rows
from hedgerow.tables.rows.forecasts import ForecastList
from hedgerow.tables.schedule import Scheduled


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
    timing: Scheduled,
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
    panel = pack(rows, timing)
    filled, position = np.flatnonzero(~np.isnan(panel.forecasts)), np.empty(len(item), np.int64)
    position[panel.forecasts[filled].astype(np.int64)] = filled
    panel.forecasts[position] = forecasts["value"].to_numpy()
    numbers = {name: code for code, name in enumerate(names)}
    return Packed(panel, np.array([numbers[str(name)] for name in panel.names]), position)


def cells(frame: pl.DataFrame, name: str, ids: pl.Series, width: int) -> Floats:
    """The rows of an array column for these ids."""
    if ids.is_empty():
        return np.empty((0, width))
    return frame[name].gather(places(ids, frame["id"])).to_numpy(writable=True)

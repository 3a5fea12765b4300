"""Setting a run's rows beside the log: which repeat it, which contradict it, which are new."""

from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.rounds.batch import Batch, among, marked, written
from hedgerow.store.daily.catalogue import Catalogue
from hedgerow.store.daily.checkpoint import Position
from hedgerow.store.daily.reading import RunInput
from hedgerow.store.daily.settings import Settings
from hedgerow.store.segments import Segments
from hedgerow.tables.cells.codes import changes
from hedgerow.tables.cells.matching import look_up
from hedgerow.tables.rows.clean import Rows
from hedgerow.tables.rows.experts import models_of
from hedgerow.tables.wording import place

#: A number that went through text and back may have moved by this share of itself.
_SAME = 1e-12
_REMEDY = (
    "An issued forecast never changes. Leave that round out, or if the last run was a mistake, "
    "take it back with: hedgerow state FILE --undo"
)


class MatchedForecasts(NamedTuple):
    items: pl.DataFrame
    """One for each of the rows' items. Those that nobody has forecast have negative ids."""
    new: pl.DataFrame
    """The items to be issued, by id."""
    values: pl.DataFrame
    """Their forecasts."""


def match_forecasts(
    given: RunInput, segments: Segments, catalogue: Catalogue, position: Position
) -> MatchedForecasts:
    rows, settings, run = given.rows, given.settings, segments.run + 1
    if rows is None:
        return MatchedForecasts(Batch().items, Batch().items, Batch().forecasts)
    retired = pl.Series(rows.names, dtype=pl.String).is_in(catalogue.retired).arg_true().to_list()
    values = rows.forecasts.to_frame().filter(~pl.col("expert").is_in(retired))
    forecast = np.bincount(values["item"].to_numpy(), minlength=rows.items.height) > 0
    items = _as_logged(rows, given).with_columns(
        series=_series(rows, forecast, catalogue, run), forecast=forecast
    )
    stored = segments.read(segments.near(items), ("items", "forecasts"))
    items = _matched(items, stored.items, settings)
    repeated = items["id"].is_not_null().gather(values["item"])
    _check_repeats(values.filter(repeated), items, stored, rows, catalogue)
    new = _numbered(items, segments.next_id, position.padded(catalogue.series.height), rows)
    ids = (
        items["id"]
        .scatter(new["place"], new["id"])
        .fill_null(pl.Series(-1 - np.arange(len(items))))
    )
    values = values.filter(~repeated)
    codes = _codes(rows, values.with_columns(items["time"].gather(values["item"])), catalogue, run)
    forecasts = values.select(
        id=ids.gather(values["item"]),
        expert=codes[values["expert"]],
        column="column",
        value="value",
    )
    return MatchedForecasts(items.with_columns(ids), new.drop("place", "forecast"), forecasts)


def _as_logged(rows: Rows, given: RunInput) -> pl.DataFrame:
    settings, table = given.settings, rows.items
    items = pl.DataFrame(settings.spans(table, "time"))
    items = items.with_columns(target_time=pl.lit(None, pl.Float64)).with_columns(
        *marked([*rows.keys, *rows.kept]),
        *settings.spans(table, "target_time"),
        instant=settings.numbers(table["instant"]),
        given=rows.given,
    )
    # With nothing said, an outcome is known when it arrives.
    known = [] if given.known_beside else settings.spans(table, "known")
    items = items.with_columns(known or pl.col("time").alias("known"))
    return items.with_columns(table["delay"]) if "delay" in table else items


def _series(rows: Rows, forecast: np.ndarray, catalogue: Catalogue, run: int) -> np.ndarray:
    local, roles = rows.items["series"].to_numpy(), rows.roles
    first, columns = np.flatnonzero(changes(local)), rows.keys.hstack(rows.kept)
    keys = pl.DataFrame(
        [columns[n].gather(first) for n in dict.fromkeys(roles.series + roles.pool)]
    )
    return catalogue.number_series(keys, np.bincount(local, forecast) > 0, run).take(local)


def _matched(items: pl.DataFrame, stored: pl.DataFrame, settings: Settings) -> pl.DataFrame:
    """The items with the id, segment and turn of those that the log has, and otherwise null."""

    def keys(frame: pl.DataFrame) -> pl.DataFrame:
        times = ["instant", *["target_time"] * bool(settings.roles.target_time)]
        return frame.select("series", *times, *marked(written(frame, settings.roles.item)))

    found = look_up(keys(items), keys(stored)) if stored.height else np.full(items.height, -1)
    rows = pl.Series(found).set(pl.Series(found < 0), None)
    return items.with_columns(stored[name].gather(rows) for name in ("id", "segment", "turn"))


def _check_repeats(
    values: pl.DataFrame, items: pl.DataFrame, stored: Batch, rows: Rows, catalogue: Catalogue
) -> None:
    if values.is_empty():
        return
    names = pl.Series(rows.names).gather(values["expert"])
    values = values.with_columns(id=items["id"].gather(values["item"]), expert=names)
    before = stored.forecasts.filter(among(values["id"].unique())).rename({"value": "before"})
    before = before.with_columns(expert=catalogue.experts["name"].gather(before["expert"]))
    both = values.join(before, ["id", "expert", "column"], "left", maintain_order="left")
    same = (pl.col("value") - pl.col("before")).abs() <= _SAME * pl.col("before").abs()
    for row in both.filter(~same.fill_null(False)).head(1).to_dicts():
        says = f"Expert {row['expert']!r} says {row['value']} for {_where(rows, row['item'])}"
        if row["before"] is None:
            raise InputError(
                f"{says}, but said nothing when that round was issued. An issued forecast never "
                "changes. Leave its forecasts for issued rounds empty, and it joins with the next. "
                "To learn from its past too, feed the whole history to a new state file."
            )
        raise InputError(f"{says}, but said {row['before']} when that round was issued. {_REMEDY}")


def _numbered(items: pl.DataFrame, first_id: int, position: Position, rows: Rows) -> pl.DataFrame:
    new = items.with_row_index("place").filter("forecast", pl.col("id").is_null())
    series = new["series"].to_numpy()
    for late in new["place"].filter(new["time"].to_numpy() <= position.last[series]).head(1):
        raise InputError(
            f"The forecasts for {_where(rows, late)} are new, but their series has already been "
            f"issued up to that time or beyond. {_REMEDY}"
        )
    later = pl.col("time").rank("dense").over("series").cast(pl.Int64) - 1
    new = new.with_columns(turn=later + position.turns[series]).sort("time", maintain_order=True)
    return new.with_columns(id=first_id + pl.int_range(pl.len()))


def _codes(rows: Rows, values: pl.DataFrame, catalogue: Catalogue, run: int) -> np.ndarray:
    """Per expert of the rows: its number. Newcomers get theirs in a backtest's order."""
    first = values.group_by("expert").agg(pl.col("time").min()).sort("time", "expert")
    names = [rows.names[code] for code in first["expert"]]
    if not rows.roles.long:
        present = set(names)
        names = [name for name in dict.fromkeys(models_of(rows.roles)) if name in present]
    numbers = catalogue.number_experts(names, run)
    return np.array([numbers.get(name, -1) for name in rows.names], dtype=np.int32)


def _where(rows: Rows, item: int) -> str:
    return f"{place(rows.keys, rows.roles.keys, item)} (row {rows.items['row'][item] + 1})"

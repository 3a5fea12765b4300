"""Setting a run's rows beside the log, and numbering the items that are new."""

from collections.abc import Collection, Hashable
from typing import NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs

from hedgerow.rounds.batch import ATTRIBUTES, LOGGED, WRITTEN, Batch, among, marked, written
from hedgerow.shapes import Flags
from hedgerow.store.daily.catalogue import Catalogue
from hedgerow.store.daily.checkpoint import Position
from hedgerow.store.daily.log import DailyLog
from hedgerow.store.daily.reading import RunInput, given_weights
from hedgerow.store.daily.repeats import Repeats, said_by
from hedgerow.store.daily.settings import Settings
from hedgerow.tables.cells.codes import changes
from hedgerow.tables.cells.matching import look_up
from hedgerow.tables.extras import contexts_of
from hedgerow.tables.rows.clean import Rows
from hedgerow.tables.rows.experts import models_of
from hedgerow.tables.wording import counted


class MatchedForecasts(NamedTuple):
    items: pl.DataFrame = Batch().items
    """One for each of the rows' items. Those that nobody has forecast have negative ids."""
    new: pl.DataFrame = Batch().items
    """The items to be issued, by id."""
    values: pl.DataFrame = Batch().forecasts
    """Their forecasts."""
    backtests: pl.DataFrame = Batch().forecasts
    """The challengers' forecasts that logged items lack."""
    replaced: Batch = Batch()
    """The logged rounds whose place some of the new items take."""
    draws: pl.DataFrame = Batch().draws
    """The samples behind `values` and `backtests`."""


def match_forecasts(
    given: RunInput, log: DailyLog, position: Position, notes: list[str], *, reissue: bool
) -> MatchedForecasts:
    if (rows := given.rows) is None:
        return MatchedForecasts()
    segments, catalogue, shadows = log.segments, log.catalogue, log.settings.shadows
    values = rows.forecasts.to_frame().filter(~said_by(catalogue.retired, rows))
    # As in a backtest, shadows open no round. What they were thus denied stays out later too.
    forecast, never_denied = (_forecast(values, but, rows) for but in (shadows.now, shadows.ever))
    series = _series(rows, forecast, catalogue, segments.run + 1)
    position, items = position.padded(catalogue.series.height), _as_logged(rows, given)
    last = np.append(position.last, -np.inf)[series]
    forecast &= never_denied | (items["time"].to_numpy() >= last)
    items = items.with_columns(series=series, forecast=forecast, last=last)
    items = _matched(items, segments.read(segments.near(items), ["items"]).items, log.settings)

    repeats = Repeats(rows, items, values, log)
    replaced = repeats.to_replace() if reissue else Batch()
    backtests = repeats.backtests(replaced.items)
    repeats.refuse_late_items(replaced.items)
    if replaced.items.height:
        is_kept = ~among(replaced.items["id"])
        items = items.with_columns(pl.when(is_kept).then(pl.col("id", "segment", "turn")))
    if LOGGED + "context" in items:
        differs = pl.col("context").ne_missing(pl.col(LOGGED + "context"))
        if count := items.filter("forecast", pl.col("id").is_not_null(), differs).height:
            notes.append(f"Kept the context with which {counted(count, 'item')} had been issued.")
    is_new = (items["forecast"] & items["id"].is_null()).gather(values["item"])
    new = _numbered(items, segments.next_id, position.without(replaced.items))
    unlogged = pl.Series(-1 - np.arange(len(items)))
    ids = items["id"].scatter(new["place"], new["id"]).fill_null(unlogged)
    if skipped := values["item"].filter(ids[values["item"]] < 0).n_unique():
        notes.append(f"Skipped the shadows' forecasts of {counted(skipped, 'item')} never issued.")

    values = pl.concat([backtests, values.filter(is_new)])
    values = values.with_columns(id=ids[values["item"]], time=items["time"][values["item"]])
    codes = _codes(rows, values, catalogue, segments.run + 1)
    draws = Batch().draws if rows.samples is None else _draws(rows, values, codes)
    values = values.select("id", expert=codes[values["expert"]], column="column", value="value")
    new = new.drop("place", "forecast", "last", cs.starts_with(LOGGED))
    split = values[backtests.height :], values[: backtests.height]
    return MatchedForecasts(items.with_columns(ids), new, *split, replaced, draws)


def _forecast(values: pl.DataFrame, but: Collection[Hashable], rows: Rows) -> Flags:
    """Per item: whether anyone else forecast it."""
    said = values.filter(~said_by(but, rows)) if but else values
    return np.bincount(said["item"].to_numpy(), minlength=rows.items.height) > 0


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
    # These are kept as numbers, since a later run may be read by other options.
    if name := settings.roles.row_weight:
        items = items.with_columns(
            given_weights(items[WRITTEN + name].alias(name), settings.options)
        )
    if names := settings.roles.context:
        columns = written(items, names).to_dict()
        items = items.with_columns(context=contexts_of(columns, settings.roles, settings.options))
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
    logged = stored.select("id", "segment", "turn", ATTRIBUTES.name.prefix(LOGGED))
    return items.with_columns(column.gather(rows) for column in logged)


def _numbered(items: pl.DataFrame, first_id: int, position: Position) -> pl.DataFrame:
    new = items.with_row_index("place").filter("forecast", pl.col("id").is_null())
    later = pl.col("time").rank("dense").over("series").cast(pl.Int64) - 1
    new = new.with_columns(turn=later + position.turns[new["series"].to_numpy()]).sort(
        "time", maintain_order=True
    )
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


def _draws(rows: Rows, values: pl.DataFrame, codes: np.ndarray) -> pl.DataFrame:
    assert rows.samples is not None
    said = values.filter(column=0)
    said = said.select(
        "id", "item", code=codes[said["expert"]], expert=pl.Series(rows.names)[said["expert"]]
    )
    return said.join(rows.samples, ["item", "expert"]).select("id", "path", "value", expert="code")

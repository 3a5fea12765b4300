"""Setting a run's rows beside the log: which repeat it, which contradict it, which are new."""

from collections.abc import Collection, Hashable
from typing import NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs

from hedgerow.errors import InputError
from hedgerow.rounds.batch import WRITTEN, Batch, among, marked, written
from hedgerow.store.daily.catalogue import Catalogue
from hedgerow.store.daily.checkpoint import Position
from hedgerow.store.daily.log import DailyLog
from hedgerow.store.daily.reading import RunInput, given_weights
from hedgerow.store.daily.settings import Settings
from hedgerow.tables.cells.codes import changes
from hedgerow.tables.cells.matching import look_up
from hedgerow.tables.extras import context_values
from hedgerow.tables.options import spell
from hedgerow.tables.roles.headers import plain
from hedgerow.tables.rows.clean import Rows
from hedgerow.tables.rows.experts import models_of
from hedgerow.tables.wording import counted, place

#: A number that went through text and back may have moved by this share of itself.
_SAME = 1e-12
_ROUND = ["series", "time"]
_IS_SAME = (pl.col("value") - pl.col("before")).abs() <= _SAME * pl.col("before").abs()
_ATTRIBUTES = cs.by_name("context", "row_weight", require_all=False)
#: Marks what the log has for an item, beside what the run says.
LOGGED = "logged/"
_UNDO = "If the last run was a mistake, take it back with: hedgerow state FILE --undo"
_NEWCOMER = (
    "Leave its forecasts for issued rounds empty, and it joins with the next. If they are a new "
    f"model's backtest, name it in {spell('shadow')}."
)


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
    values = rows.forecasts.to_frame().filter(~_is_among(catalogue.retired, rows))
    # As in a backtest, shadows open no round.
    heard = values.filter(~_is_among(shadows.now, rows))["item"].to_numpy()
    forecast = np.bincount(heard, minlength=rows.items.height) > 0
    series = _series(rows, forecast, catalogue, segments.run + 1)
    items = _as_logged(rows, given).with_columns(series=series, forecast=forecast)
    position = position.padded(catalogue.series.height)
    last = np.append(position.last, -np.inf)[series]
    is_latest = pl.col("time").filter("forecast").max().over("series") == pl.col("time")
    latest = items.filter(is_latest, pl.col("time") == last)
    near = {*segments.near(items), *segments.at(latest["time"])}
    stored = segments.read(sorted(near), ("items", "forecasts", "outcomes"))
    items, replaced = _matched(items, stored.items, log.settings), Batch()
    compared = _compared(values, items, stored, rows, catalogue)
    latest = latest.join(stored.items.filter(among(stored.outcomes["id"])), _ROUND, "anti")
    is_open = pl.col("series").is_in(latest["series"].implode()) & (pl.col("time") == last)
    items = items.with_columns(open=is_open)
    if reissue:
        replaced = _to_replace(items, compared, stored, log)
        is_kept = ~among(replaced.items["id"])
        items = items.with_columns(pl.when(is_kept).then(pl.col("id", "segment", "turn")))
        compared, position = compared.filter(is_kept), position.without(replaced.items)
    is_backtest = pl.col("before").is_null() & _is_among(shadows.challengers, rows)
    _refuse_changes(compared.filter(~is_backtest), items, rows)
    new = _numbered(items, segments.next_id, position, rows)
    unlogged = pl.Series(-1 - np.arange(len(items)))
    ids = items["id"].scatter(new["place"], new["id"]).fill_null(unlogged)
    values = values.with_columns(id=ids[values["item"]], time=items["time"][values["item"]])
    if skipped := values.filter(pl.col("id") < 0)["item"].n_unique():
        notes.append(f"Skipped the shadows' forecasts of {counted(skipped, 'item')} never issued.")
    backtests = compared.filter(is_backtest).select(*values.columns[:-1], time=-np.inf)
    values = pl.concat([backtests, values.filter(among(new["id"]))])
    codes = _codes(rows, values, catalogue, segments.run + 1)
    draws = Batch().draws if rows.samples is None else _draws(rows, values, codes)
    values = values.select("id", expert=codes[values["expert"]], column="column", value="value")
    new = new.drop("place", "forecast", "open", cs.starts_with(LOGGED))
    split = values[backtests.height :], values[: backtests.height]
    return MatchedForecasts(items.with_columns(ids), new, *split, replaced, draws)


def _is_among(names: Collection[Hashable], rows: Rows) -> pl.Expr:
    return pl.col("expert").is_in([code for code, name in enumerate(rows.names) if name in names])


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
    if names := sorted(settings.roles.context, key=lambda name: (plain(name), name)):
        context = [context_values(items[WRITTEN + n].alias(n), settings.options) for n in names]
        items = items.with_columns(context=np.column_stack(context))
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
    logged = stored.select("id", "segment", "turn", _ATTRIBUTES.name.prefix(LOGGED))
    return items.with_columns(column.gather(rows) for column in logged)


def _compared(
    values: pl.DataFrame, items: pl.DataFrame, stored: Batch, rows: Rows, catalogue: Catalogue
) -> pl.DataFrame:
    """The forecasts for logged items, each with its expert's name and what it said `before`."""
    values = values.with_columns(id=items["id"].gather(values["item"])).drop_nulls("id")
    values = values.with_columns(name=pl.Series(rows.names, dtype=pl.String)[values["expert"]])
    before = stored.forecasts.filter(among(values["id"].unique()))
    before = before.select(
        "id", "column", name=catalogue.experts["name"][before["expert"]], before="value"
    )
    both = values.join(before, ["id", "name", "column"], "left", maintain_order="left")
    return both.with_columns(same=_IS_SAME.fill_null(False))


def _to_replace(items: pl.DataFrame, compared: pl.DataFrame, stored: Batch, log: DailyLog) -> Batch:
    """The logged rounds that are open to a reissue, but for those that it would only repeat."""
    given = items.filter("open", "forecast")
    logged = stored.items.join(given, _ROUND, "semi")
    repeats = compared.filter(pl.col("same").all().over("id"))["id"].value_counts()
    same = repeats.join(stored.forecasts["id"].value_counts(), repeats.columns)["id"]
    for name in cs.expand_selector(logged, _ATTRIBUTES):
        same = given.filter(among(same), pl.col(name).eq_missing(pl.col(LOGGED + name)))["id"]
    # Anything else that has happened since, such as a suspension, may change the result too.
    unchanged = [] if log.has_new_method else log.segments.where("run = ?", log.segments.run)
    is_repeat = (among(same) & pl.col("segment").is_in(unchanged)).fill_null(False)
    differ = pl.concat([each.filter(~is_repeat)["series"] for each in (given, logged)])
    return stored.only(logged.filter(pl.col("series").is_in(differ.implode()))["id"])


def _refuse_changes(compared: pl.DataFrame, items: pl.DataFrame, rows: Rows) -> None:
    changed = compared.filter(~pl.col("same"))
    changed = changed.with_columns(items["open"].gather(changed["item"]))
    for row in changed.sort("open", maintain_order=True).head(1).to_dicts():
        before, remedy = row["before"], f"Leave that round out. {_UNDO}"
        if before is None:
            before, remedy = "nothing", _NEWCOMER
        raise InputError(
            f"Expert {row['name']!r} says {row['value']} for {_where(rows, row['item'])}, but "
            f"said {before} when that round was issued. {_remedy(row['open'], remedy)}"
        )


def _remedy(is_open: bool, otherwise: str) -> str:
    if is_open:
        return f"To replace the round with this one, use {spell('reissue', True)}. {otherwise}"
    return f"An issued forecast never changes once it has an outcome or a later round. {otherwise}"


def _numbered(items: pl.DataFrame, first_id: int, position: Position, rows: Rows) -> pl.DataFrame:
    new = items.with_row_index("place").filter("forecast", pl.col("id").is_null())
    series = new["series"].to_numpy()
    late = new.filter(new["time"].to_numpy() <= position.last[series])
    for place_, is_open in late.sort("open", "place").select("place", "open").head(1).rows():
        raise InputError(
            f"The forecasts for {_where(rows, place_)} are new, but their series has already been "
            f"issued up to that time or beyond. {_remedy(is_open, f'Leave them out. {_UNDO}')}"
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


def _draws(rows: Rows, values: pl.DataFrame, codes: np.ndarray) -> pl.DataFrame:
    assert rows.samples is not None
    said = values.filter(column=0)
    said = said.select(
        "id", "item", code=codes[said["expert"]], expert=pl.Series(rows.names)[said["expert"]]
    )
    return said.join(rows.samples, ["item", "expert"]).select("id", "path", "value", expert="code")


def _where(rows: Rows, item: int) -> str:
    return f"{place(rows.keys, rows.roles.keys, item)} (row {rows.items['row'][item] + 1})"

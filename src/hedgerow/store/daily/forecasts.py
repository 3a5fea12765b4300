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
from hedgerow.tables.options import spell
from hedgerow.tables.rows.clean import Rows
from hedgerow.tables.rows.experts import models_of
from hedgerow.tables.wording import place

#: A number that went through text and back may have moved by this share of itself.
_SAME = 1e-12
_CELL = ["id", "expert", "column"]
_IS_SAME = (pl.col("value") - pl.col("before")).abs() <= _SAME * pl.col("before").abs()
_UNDO = "If the last run was a mistake, take it back with: hedgerow state FILE --undo"
_NEWCOMER = "Leave its forecasts for issued rounds empty, and it joins with the next."


class MatchedForecasts(NamedTuple):
    items: pl.DataFrame = Batch().items
    """One for each of the rows' items. Those that nobody has forecast have negative ids."""
    new: pl.DataFrame = Batch().items
    """The items to be issued, by id."""
    values: pl.DataFrame = Batch().forecasts
    """Their forecasts."""
    replaced: Batch = Batch()
    """The logged rounds whose place some of them take."""


def match_forecasts(
    given: RunInput, segments: Segments, catalogue: Catalogue, position: Position, reissue: bool
) -> MatchedForecasts:
    rows, settings, run = given.rows, given.settings, segments.run + 1
    if rows is None:
        return MatchedForecasts()
    retired = pl.Series(rows.names, dtype=pl.String).is_in(catalogue.retired).arg_true().to_list()
    values = rows.forecasts.to_frame().filter(~pl.col("expert").is_in(retired))
    forecast = np.bincount(values["item"].to_numpy(), minlength=rows.items.height) > 0
    items = _as_logged(rows, given).with_columns(
        series=_series(rows, forecast, catalogue, run), forecast=forecast
    )
    position = position.padded(catalogue.series.height)
    latest = items.filter("forecast").filter(pl.col("time") == pl.col("time").max().over("series"))
    latest = latest.filter(latest["time"].to_numpy() == position.last[latest["series"].to_numpy()])
    near = {*segments.near(items), *segments.at(latest["time"])}
    stored = segments.read(sorted(near), ("items", "forecasts", "outcomes"))
    items, replaced = _matched(items, stored.items, settings), Batch()
    compared = _compared(values, items, stored, rows, catalogue)
    is_open = pl.col("series").is_in(_replaceable(latest, stored).implode())
    items = items.with_columns(open=is_open & (pl.col("time") == position.last[items["series"]]))
    if reissue:
        replaced = _changed_rounds(items, compared, stored)
        is_kept = ~among(replaced.items["id"])
        items = items.with_columns(pl.when(is_kept).then(pl.col("id", "segment", "turn")))
        compared, position = compared.filter(is_kept), position.without(replaced.items)
    _refuse_changes(compared, items, rows)
    values = values.filter(items["id"].is_null().gather(values["item"]))
    new = _numbered(items, segments.next_id, position, rows)
    ids = (
        items["id"]
        .scatter(new["place"], new["id"])
        .fill_null(pl.Series(-1 - np.arange(len(items))))
    )
    codes = _codes(rows, values.with_columns(items["time"].gather(values["item"])), catalogue, run)
    forecasts = values.select(
        id=ids.gather(values["item"]),
        expert=codes[values["expert"]],
        column="column",
        value="value",
    )
    new = new.drop("place", "forecast", "open")
    return MatchedForecasts(items.with_columns(ids), new, forecasts, replaced)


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


def _compared(
    values: pl.DataFrame, items: pl.DataFrame, stored: Batch, rows: Rows, catalogue: Catalogue
) -> pl.DataFrame:
    """The forecasts for logged items, by experts' names, each with what was said `before`."""
    values = values.with_columns(id=items["id"].gather(values["item"])).drop_nulls("id")
    values = values.with_columns(expert=pl.Series(rows.names, dtype=pl.String)[values["expert"]])
    before = stored.forecasts.filter(among(values["id"].unique())).rename({"value": "before"})
    before = before.with_columns(expert=catalogue.experts["name"].gather(before["expert"]))
    both = values.join(before, _CELL, "left", maintain_order="left")
    return both.with_columns(same=_IS_SAME.fill_null(False))


def _replaceable(latest: pl.DataFrame, stored: Batch) -> pl.Series:
    """The series whose `latest` round, in the run and in the log alike, has had no outcome."""
    answered = stored.items.filter(among(stored.outcomes["id"]))
    return latest.join(answered, ["series", "time"], "anti")["series"]


def _changed_rounds(items: pl.DataFrame, compared: pl.DataFrame, stored: Batch) -> Batch:
    """The logged rounds that may be replaced, and to which the run adds or from which it takes."""
    given = items.filter("open", "forecast")
    logged = stored.items.join(given, ["series", "time"], "semi")
    repeats = compared.filter(pl.col("same").all().over("id"))["id"].value_counts()
    same = repeats.join(stored.forecasts["id"].value_counts(), repeats.columns)["id"]
    differ = [each.filter(~among(same).fill_null(False))["series"] for each in (given, logged)]
    return stored.only(logged.filter(pl.col("series").is_in(pl.concat(differ).implode()))["id"])


def _refuse_changes(compared: pl.DataFrame, items: pl.DataFrame, rows: Rows) -> None:
    changed = compared.filter(~pl.col("same"))
    changed = changed.with_columns(items["open"].gather(changed["item"]))
    for row in changed.sort("open", maintain_order=True).head(1).to_dicts():
        before, remedy = row["before"], f"Leave that round out. {_UNDO}"
        if before is None:
            before, remedy = "nothing", _NEWCOMER
        raise InputError(
            f"Expert {row['expert']!r} says {row['value']} for {_where(rows, row['item'])}, but "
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


def _where(rows: Rows, item: int) -> str:
    return f"{place(rows.keys, rows.roles.keys, item)} (row {rows.items['row'][item] + 1})"

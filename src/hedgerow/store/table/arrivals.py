"""The outcomes that a run brings: whose they are, which are news, and from when they count."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.shapes import Floats
from hedgerow.store.table import early
from hedgerow.store.table.batch import EMPTY, VALUES, among, places, stacked, written
from hedgerow.store.table.catalogue import Catalogue
from hedgerow.store.table.delivery import Delivery, Outcomes
from hedgerow.store.table.intake import Intake
from hedgerow.store.table.record import Record
from hedgerow.store.table.replay import Replay
from hedgerow.store.table.settings import Settings
from hedgerow.tables.cells.codes import Groups
from hedgerow.tables.rows.items import Items
from hedgerow.tables.rows.outcomes import find_outcomes
from hedgerow.tables.wording import counted

_VALUES = ("id", *VALUES)


class Arrivals(NamedTuple):
    items: pl.DataFrame
    """The items that were given an outcome, new or not."""
    outcomes: pl.DataFrame
    """The values that the record lacks."""
    revised: pl.DataFrame
    """The items among those that already had one."""
    early: list[pl.DataFrame]
    """The values that the record lacks, and that items yet to come may have."""


def find_arrivals(
    delivery: Delivery, intake: Intake, replay: Replay, frontier: Floats, notes: list[str]
) -> Arrivals:
    record, (items, given, spare) = replay.record, _given(delivery, intake, replay, notes)
    is_repeat = record.has_seen(delivery.digest)
    spare = [] if is_repeat else [early.not_yet_kept(each, record) for each in spare]
    spare = [each for each in spare if each.height]
    if count := sum(early.unmatched(each, items).height for each in spare):
        notes.append(f"Kept {counted(count, 'outcome')} for forecasts that may come later.")
    before = record.read(items["segment"].drop_nulls().unique().to_list(), ["outcomes"]).outcomes
    before = before.filter(among(items["id"]))
    news = _news(given, before, record.run + 1)
    if is_repeat and (stale := news.filter(among(before["id"])).height):
        notes.append(
            f"This was fed before. Kept the later revisions of {counted(stale, 'outcome')}."
        )
        news = news.filter(~among(before["id"]))
    if never := news.filter(pl.col("known").is_null()).height:
        notes.append(
            f"{counted(never, 'outcome')} will be scored but never known, and teach nothing."
        )
    news = _dated(
        news, items[places(news["id"], items["id"])], intake.new, frontier, delivery.settings
    )
    return Arrivals(items, news, items.filter(among(news["id"]), among(before["id"])), spare)


def _given(
    delivery: Delivery, intake: Intake, replay: Replay, notes: list[str]
) -> tuple[pl.DataFrame, pl.DataFrame, list[pl.DataFrame]]:
    """The items that have outcomes in this run, those outcomes, and what later items may have."""
    items, settings, record, spare = intake.items, delivery.settings, replay.record, []
    keys = [*early.key_columns(settings.roles).values()]
    given = [EMPTY["outcomes"].select(_VALUES), *early.claimed(intake.new, record)]
    if rows := delivery.rows:
        given.append(_by_id(items, rows.items, rows.vintages, settings))
        if not delivery.joined:
            unforecast = items.filter(pl.col("id") < 0).select("id", *keys)
            spare.append(unforecast.join(given[-1], "id").drop("id"))
        items = items.filter(pl.col("id") >= 0)
    if delivery.outcomes:
        if rows and not delivery.joined and rows.items["outcome"].count():
            notes.append("Where both tables give an outcome, the one in the second was used.")
        keyed = early.as_stored(delivery.outcomes, settings)
        if not delivery.joined:
            stored = record.read(_near(keyed, record), ["items"]).items
            items = stacked([items, stored.filter(~among(items["id"]))])
            if items.height and not _all_early(keyed, items, replay.catalogue):
                given.append(_joined(items, delivery.outcomes, settings, notes))
        # Without every key, as by target time alone, one outcome may serve later items too.
        spare.append(early.unmatched(keyed, items) if {*keys} <= {*keyed.columns} else keyed)
    values = stacked(given).filter(pl.col("id") >= 0).unique(["id", "as_of"], keep="last")
    return items.filter(among(values["id"])), values, spare


def _by_id(
    items: pl.DataFrame, latest: pl.DataFrame, vintages: pl.DataFrame | None, settings: Settings
) -> pl.DataFrame:
    known = settings.numbers(latest["known"]) if "known" in latest else items["known"]
    values = pl.DataFrame({"id": items["id"], "outcome": latest["outcome"], "known": known})
    if vintages is None:
        return values.drop_nulls("outcome").with_columns(as_of=-math.inf)
    as_of = settings.numbers(vintages["as_of"])
    return values[vintages["item"]].with_columns(vintages["outcome"], as_of)


def _near(keyed: pl.DataFrame, record: Record) -> list[int]:
    """The segments that these outcomes may belong to. Without a time, that is all of them."""
    for name, where in (
        ("instant", "last_instant >= ? AND +first <= ?"),
        ("target_time", "last_target >= ? AND first_target <= ?"),
    ):
        if name in keyed:
            return record.segments(where, keyed[name].min(), keyed[name].max())
    return record.segments()


def _all_early(keyed: pl.DataFrame, items: pl.DataFrame, catalogue: Catalogue) -> bool:
    """Whether no outcome has an item, although their series are not simply misspelt."""
    series = keyed.select(name for name in keyed.columns if name in catalogue.series)
    is_known = early.unmatched(series, catalogue.series).height < series.height
    return is_known and early.unmatched(keyed, items).height == keyed.height


def _joined(
    items: pl.DataFrame, outcomes: Outcomes, settings: Settings, notes: list[str]
) -> pl.DataFrame:
    roles, count = outcomes.reading.roles, items.height
    times = {roles.time: "instant", roles.target_time: "target_time"}
    keys = written(items, roles.keys).with_columns(
        settings.times(items[role]).alias(name) for name, role in times.items() if name
    )
    rows = np.arange(count, dtype=np.int32)
    table = items.select("target_time", row=rows)
    found = find_outcomes(
        Items(keys, roles, Groups(rows, rows), keys, table), outcomes.table, outcomes.reading, notes
    )
    return _by_id(items, found.latest, found.vintages, settings)


def _news(given: pl.DataFrame, before: pl.DataFrame, run: int) -> pl.DataFrame:
    """The values that differ from what was published just before them."""
    both = pl.concat(
        [before.select(*_VALUES, "run"), given.select(*_VALUES, run=pl.lit(run, pl.Int64))]
    )
    both = both.sort("id", "as_of", "run").with_columns(pl.col("known").forward_fill().over("id"))
    follows = (pl.col("id") == pl.col("id").shift()).fill_null(False)
    outcome, known = (
        pl.col(name).ne_missing(pl.col(name).shift()) for name in ("outcome", "known")
    )
    is_news = pl.when(follows).then(outcome | known).otherwise(pl.col("outcome").is_not_null())
    return both.filter(is_news, run=run)


def _dated(
    news: pl.DataFrame, items: pl.DataFrame, new: pl.DataFrame, frontier: Floats, settings: Settings
) -> pl.DataFrame:
    """Add the first time that may use each value, and the time by which it is surely usable.

    One that comes with its forecast is history, and goes by the table's own timing. A later one
    serves no round issued before it came, and settles what a default delay could only guess.
    """
    roles, series = settings.roles, items["series"].to_numpy()
    first_new = np.full(len(frontier), np.inf)
    np.minimum.at(first_new, new["series"].to_numpy(), new["time"].to_numpy())
    arrival = np.minimum(np.nextafter(frontier, np.inf), first_new)[series]
    now = np.maximum(arrival, new["time"].to_numpy().max(initial=-np.inf))
    is_default = roles.known is None and settings.options.delay in (None, 1)
    cap = np.fmax(now, items["target_time"].to_numpy()) if is_default else np.inf
    together = items["segment"].is_null().to_numpy()
    return news.with_columns(
        arrival=np.where(together, -np.inf, arrival), cap=np.where(together, np.inf, cap)
    )

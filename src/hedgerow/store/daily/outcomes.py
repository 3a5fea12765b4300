"""The outcomes that a run brings: whose they are, which are news, and from when they count."""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.rounds.batch import EMPTY, KNOWN, LOGGED, VALUES, among, places, written
from hedgerow.shapes import Floats
from hedgerow.store.daily import spare_outcomes
from hedgerow.store.daily.catalogue import Catalogue
from hedgerow.store.daily.forecasts import MatchedForecasts
from hedgerow.store.daily.log import DailyLog
from hedgerow.store.daily.reading import OutcomeTable, RunInput
from hedgerow.store.daily.settings import Settings
from hedgerow.store.daily.spare_outcomes import unmatched
from hedgerow.store.frames import stacked
from hedgerow.store.segments import Segments
from hedgerow.tables.cells.codes import Groups
from hedgerow.tables.rows.items import Items
from hedgerow.tables.rows.outcomes import find_outcomes
from hedgerow.tables.wording import counted
from hedgerow.timing.timetable import arrival_times


class MatchedOutcomes(NamedTuple):
    items: pl.DataFrame
    """The items that were given an outcome, new or not."""
    news: pl.DataFrame
    """The values that the log lacks."""
    revised: pl.DataFrame
    """The items among those that already had one."""
    spare: list[pl.DataFrame]
    """The values that the log lacks, and that items yet to come may have."""
    first: int
    """How many items had none before."""


def match_outcomes(
    given: RunInput, forecasts: MatchedForecasts, log: DailyLog, frontier: Floats, notes: list[str]
) -> MatchedOutcomes:
    segments, (items, values, spare) = log.segments, _values(given, forecasts, log, notes)
    is_repeat = segments.has_seen(given.digest)
    spare = [] if is_repeat else [spare_outcomes.not_yet_kept(each, segments) for each in spare]
    spare = [each for each in spare if each.height]
    if count := sum(unmatched(each, items).height for each in spare):
        notes.append(f"Kept {counted(count, 'outcome')} for forecasts that may come later.")
    before = segments.read(items["segment"].drop_nulls().unique().to_list(), ["outcomes"]).outcomes
    before = before.filter(among(items["id"]))
    news = _news(values, before, items, segments.run + 1)
    if is_repeat and (stale := news.filter(among(before["id"])).height):
        notes.append(
            f"This was fed before. Kept the later revisions of {counted(stale, 'outcome')}."
        )
        news = news.filter(~among(before["id"]))
    if never := news.filter(pl.col("known").is_null()).height:
        notes.append(
            f"{counted(never, 'outcome')} will be scored but never known, and teach nothing."
        )
    revised = items.filter(among(news["id"]), among(before["id"]))
    first = news["id"].n_unique() - revised.height
    if forecasts.replaced.items.height:
        again, outcomes = _since_first_issue(forecasts, segments, frontier)
        items = stacked([items, again.filter(~among(items["id"]))])
        news = stacked([news, outcomes.filter(~among(news["id"]))])
    owners, settings = items[places(news["id"], items["id"])], log.settings
    is_dated = settings.roles.known or settings.roles.as_of
    is_guess = not is_dated and settings.options.delay in (None, 1)
    arrival, cap = arrival_times(owners, forecasts.new, frontier, is_guess=is_guess)
    # One that comes with its forecast is history, and goes by the table's own timing.
    together = owners["segment"].is_null().to_numpy()
    news = news.with_columns(
        arrival=np.where(together, -np.inf, arrival), cap=np.where(together, np.inf, cap)
    )
    return MatchedOutcomes(items, news, revised, spare, first)


def _since_first_issue(
    forecasts: MatchedForecasts, segments: Segments, frontier: Floats
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The items whose outcomes came too late for a round but not for its reissue, and those."""
    batch = segments.read(segments.since(forecasts.replaced.items), ("items", "outcomes"))
    judged = batch.judged()
    arrival, _ = arrival_times(judged, forecasts.new, frontier, is_guess=False)
    batch = batch.only(judged["id"].filter(judged["arrival"] > pl.Series(arrival)))
    latest = batch.outcomes.unique(["id", "as_of"], keep="last")
    return batch.items, latest.select("id", VALUES, run=pl.lit(segments.run + 1, pl.Int64))


def _values(
    given: RunInput, forecasts: MatchedForecasts, log: DailyLog, notes: list[str]
) -> tuple[pl.DataFrame, pl.DataFrame, list[pl.DataFrame]]:
    """The items that have outcomes in this run, those outcomes, and what later items may have."""
    items, settings, segments, spare = forecasts.items, log.settings, log.segments, []
    keys = [*spare_outcomes.key_columns(settings.roles).values()]
    weights = [items.select("id", "row_weight")] if "row_weight" in items else []
    found = [
        EMPTY["outcomes"].select("id", VALUES),
        *spare_outcomes.claimed(forecasts.new, segments),
    ]
    if rows := given.rows:
        found.append(_by_id(items, rows.items, rows.vintages, settings))
        if not given.joined:
            unforecast = items.filter(pl.col("id") < 0).select("id", *keys)
            spare.append(unforecast.join(found[-1], "id").drop("id"))
        items = items.filter(pl.col("id") >= 0)
    if given.outcomes:
        if rows and not given.joined and rows.items["outcome"].count():
            notes.append("Where both tables give an outcome, the one in the second was used.")
        keyed = spare_outcomes.as_logged(given.outcomes, settings)
        if not given.joined:
            logged = segments.read(segments.near(keyed), ["items"]).items
            items = stacked([items, logged.filter(~among(items["id"]))])
        strays = unmatched(keyed, items)
        all_spare = strays.height == keyed.height and _has_known_series(keyed, log.catalogue)
        if items.height and not (given.joined or all_spare):
            found.append(_joined(items, given.outcomes, settings, notes))
        if "row_weight" in keyed:
            weights.append(spare_outcomes.paired(items, keyed).select("id", "row_weight"))
        # Without every key, as by target time alone, one outcome may serve later items too.
        spare.append(strays if {*keys} <= {*keyed.columns} else keyed)
    values = stacked(found).filter(pl.col("id") >= 0).unique(["id", "as_of"], keep="last")
    if weights:
        latest = pl.concat(weights).drop_nulls().unique("id", keep="last")
        values = (
            values.update(latest, "id")
            if "row_weight" in values
            else values.join(latest, "id", "left")
        )
    return items.filter(among(values["id"])), values, spare


def _by_id(
    items: pl.DataFrame, latest: pl.DataFrame, vintages: pl.DataFrame | None, settings: Settings
) -> pl.DataFrame:
    known = settings.spans(latest, "known") or items.select(KNOWN)
    values = pl.DataFrame([items["id"], latest["outcome"], *known])
    if vintages is None:
        return values.drop_nulls("outcome").with_columns(as_of=-math.inf)
    as_of = settings.spans(vintages, "as_of")
    return values[vintages["item"]].with_columns(vintages["outcome"], *as_of)


def _has_known_series(keyed: pl.DataFrame, catalogue: Catalogue) -> bool:
    """If none is, they may simply be misspelt."""
    series = keyed.select(name for name in keyed.columns if name in catalogue.series)
    return unmatched(series, catalogue.series).height < series.height


def _joined(
    items: pl.DataFrame, outcomes: OutcomeTable, settings: Settings, notes: list[str]
) -> pl.DataFrame:
    """Match them as a backtest does, with all its checks."""
    roles, count = outcomes.reading.roles, items.height
    times = {roles.time: "instant", roles.target_time: "target_time"}
    keys = written(items, roles.keys).with_columns(
        settings.times(items[role]).alias(name) for name, role in times.items() if name
    )
    rows = np.arange(count, dtype=np.int32)
    table = items.select("time", "target_time", row=rows)
    found = find_outcomes(
        Items(keys, roles, Groups(rows, rows), keys, table),
        outcomes.table,
        outcomes.reading,
        notes,
    )
    return _by_id(items, found.latest, found.vintages, settings)


def _news(
    values: pl.DataFrame, before: pl.DataFrame, items: pl.DataFrame, run: int
) -> pl.DataFrame:
    """The values that differ from what was published just before them."""
    ours = values.select("id", VALUES, run=pl.lit(run, pl.Int64))
    both = pl.concat([before.select("id", VALUES, "run"), ours], how="diagonal")
    # A revision that does not say when it is known goes by the value that it revises.
    inherited = pl.when(pl.col("known").is_null()).then(KNOWN.forward_fill().over("id"))
    both = both.sort("id", "as_of", "run").with_columns(inherited.otherwise(KNOWN))
    follows = (pl.col("id") == pl.col("id").shift()).fill_null(False)
    outcome, known = (
        pl.col(name).ne_missing(pl.col(name).shift()) for name in ("outcome", "known")
    )
    differs = outcome | known
    if "row_weight" in both:
        name = LOGGED + "row_weight"
        first = items.get_column(name, default=pl.Series([None] * items.height, dtype=pl.Float64))
        as_issued = pl.col("id").replace_strict(items["id"], first, default=None)
        both = both.with_columns(pl.col("row_weight").forward_fill().over("id"))
        weight = pl.col("row_weight").fill_null(as_issued)
        differs |= weight.ne_missing(weight.shift())
    is_news = pl.when(follows).then(differs).otherwise(pl.col("outcome").is_not_null())
    return both.filter(is_news, run=run)

"""Forecasts for rounds that were already issued: repeats, backtests, reissues and mistakes."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl
import polars.selectors as cs

from hedgerow.errors import InputError
from hedgerow.rounds.batch import ATTRIBUTES, LOGGED, Batch, among
from hedgerow.store.daily.log import DailyLog
from hedgerow.tables.options import spell
from hedgerow.tables.rows.clean import Rows
from hedgerow.tables.wording import counted, listing, place

#: A number that went through text and back may have moved by this share of itself.
_SAME = 1e-12
_ROUND = ["series", "time"]
_UNDO = "If the last run was a mistake, take it back with: hedgerow state FILE --undo"
_NEWCOMER = (
    "Otherwise leave its forecasts for issued rounds empty, and it joins with the next. If they "
    f"are a new model's backtest, name it in {spell('shadow')}."
)


@dataclass(frozen=True)
class Repeats:
    """A run's `items` have the `id` that the log gave them, and their series' `last` time."""

    rows: Rows
    items: pl.DataFrame
    values: pl.DataFrame
    log: DailyLog

    def to_replace(self) -> Batch:
        """The logged rounds that are open to a reissue, but for those that it would only repeat."""
        segments, stored = self.log.segments, self._open
        given = self.items.filter("forecast").join(stored.items, _ROUND, "semi")
        repeats = self._compared.filter(pl.col("same").all().over("id"))["id"].value_counts()
        same = repeats.join(stored.forecasts["id"].value_counts(), repeats.columns)["id"]
        for name in cs.expand_selector(stored.items, ATTRIBUTES):
            same = given.filter(among(same), pl.col(name).eq_missing(pl.col(LOGGED + name)))["id"]
        # Anything else that has happened since, such as a suspension, may change the result too.
        unchanged = [] if self.log.has_new_method else segments.where("run = ?", segments.run)
        is_repeat = (among(same) & pl.col("segment").is_in(unchanged)).fill_null(False)
        differ = pl.concat([each.filter(~is_repeat)["series"] for each in (given, stored.items)])
        return stored.only(stored.items.filter(pl.col("series").is_in(differ.implode()))["id"])

    def backtests(self, replaced: pl.DataFrame) -> pl.DataFrame:
        """What challengers add to logged items. Any other change must be to those `replaced`."""
        if not self.items["id"].gather(self.values["item"]).count():
            return self.values.clear()
        changed = self._compared.filter(~pl.col("same"), ~among(replaced["id"]))
        is_new = pl.col("before").is_null()
        is_backtest = is_new & said_by(self.log.settings.shadows.challengers, self.rows)
        if (wrong := changed.filter(~is_backtest)).height:
            row, remedy = self._first(wrong.with_columns(self.items[_ROUND][wrong["item"]]))
            before, otherwise = row["before"], f"Otherwise leave that round out. {_UNDO}"
            if before is None:
                before, otherwise = "nothing", _NEWCOMER
            raise InputError(
                f"Expert {row['name']!r} says {row['value']} for {self._where(row['item'])}, but "
                f"said {before} when that round was issued. {remedy} {otherwise}"
            )
        return changed.select(self.values.columns)

    def refuse_late_items(self, replaced: pl.DataFrame) -> None:
        items = self.items.with_row_index("item")
        late = items.filter("forecast", pl.col("id").is_null(), pl.col("time") <= pl.col("last"))
        if late.height and (late := late.join(replaced, _ROUND, "anti")).height:
            row, remedy = self._first(late.sort("item"))
            raise InputError(
                f"The forecasts for {self._where(row['item'])} are new, but their series has "
                f"already been issued up to that time or beyond. {remedy} "
                f"Otherwise leave them out. {_UNDO}"
            )

    @cached_property
    def _compared(self) -> pl.DataFrame:
        """The forecasts for logged items, each with its expert's name and what it said `before`."""
        values = self.values.with_columns(id=self.items["id"][self.values["item"]]).drop_nulls("id")
        values = values.with_columns(name=pl.Series(self.rows.names)[values["expert"]])
        segments = self.items["segment"].gather(values["item"]).unique().to_list()
        before = self.log.segments.read(segments, ["forecasts"]).forecasts
        before = before.filter(among(values["id"].unique()))
        names = self.log.catalogue.experts["name"][before["expert"]]
        before = before.select("id", "column", name=names, before="value")
        both = values.join(before, ["id", "name", "column"], "left", maintain_order="left")
        same = (pl.col("value") - pl.col("before")).abs() <= _SAME * pl.col("before").abs()
        return both.with_columns(same=same.fill_null(False))

    @cached_property
    def _open(self) -> Batch:
        """The rounds that are their series' latest, in the log and the run, and have no outcome."""
        latest = self.items.filter("forecast").group_by("series").agg(pl.max("time", "last"))
        latest, segments = latest.filter(pl.col("time") == pl.col("last")), self.log.segments
        stored = segments.read(segments.at(latest["time"]), ("items", "forecasts", "outcomes"))
        latest = latest.join(stored.items.filter(among(stored.outcomes["id"])), _ROUND, "anti")
        return stored.only(stored.items.join(latest, _ROUND, "semi")["id"])

    def _first(self, faults: pl.DataFrame) -> tuple[dict[str, Any], str]:
        """One to show, and what to do. A reissue is offered only if it would mend them all."""
        closed = faults.join(self._open.items, _ROUND, "anti", maintain_order="left")
        if closed.height:
            never = "An issued forecast never changes, unless it is the latest and has no outcome."
            return closed.row(0, named=True), never
        offer = f"To replace the round with this one, use {spell('reissue', True)}."
        return faults.row(0, named=True), offer

    def _where(self, item: int) -> str:
        rows = self.rows
        return f"{place(rows.keys, rows.roles.keys, item)} (row {rows.items['row'][item] + 1})"


def said_by(names: Collection[Hashable], rows: Rows) -> pl.Expr:
    return pl.col("expert").is_in([code for code, name in enumerate(rows.names) if name in names])


def check_reissue(replaced: Batch, new: Batch, names: list[str]) -> Iterator[str]:
    """Notes on what the `new` rounds lack of those that they replace."""
    items, key = new.items.join(replaced.items, _ROUND, "semi"), [*_ROUND, "expert"]
    if items.filter(among(new.outcomes["id"])).height:
        raise InputError(
            "The round to be reissued comes with outcomes, so it is too late to change its "
            "forecasts. Feed the outcomes alone, or with the forecasts as they were issued."
        )
    before, now = replaced.forecasts.join(replaced.items, "id"), new.forecasts.join(items, "id")
    if gone := [*before.join(now, key, "anti")["expert"].unique().sort()]:
        yield f"The reissue lacks {listing([names[code] for code in gone])}, who took part before."
    if items.height < replaced.items.height:
        yield f"The reissue has {counted(items.height, 'item')}, not {replaced.items.height:,}."

"""`evaluate` on a table: which forecasts count, how they are grouped, and what scales them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from numbers import Integral
from typing import Any, Self

import numpy as np
import polars as pl

from hedgerow.analysis.metrics import METRICS, OUTCOMES, figures, naive_errors, totals
from hedgerow.analysis.scores import Scorecard
from hedgerow.errors import InputError
from hedgerow.shapes import Flags
from hedgerow.tables.cells.codes import Groups, Indexes, constant, encode, group
from hedgerow.tables.cells.matching import shared_codes
from hedgerow.tables.cells.numbers import blanked, read_numbers
from hedgerow.tables.cells.times import parse_times
from hedgerow.tables.frames import to_polars
from hedgerow.tables.layout import beside
from hedgerow.tables.options import Names, several, spell
from hedgerow.tables.prepared import Prepared
from hedgerow.tables.reshape import TableInput
from hedgerow.tables.reshape.time_parts import with_times_joined
from hedgerow.tables.roles.headers import Headers
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.items import agreed
from hedgerow.tables.wording import counted, listing
from hedgerow.timing.delay import Delay, parse_span

Period = int | str | timedelta | None


@dataclass(frozen=True)
class Evaluation:
    """The arguments of `evaluate`, checked."""

    metrics: tuple[str, ...]
    by: tuple[str, ...]
    last: Delay
    """Neither rounds nor a span, if all forecasts count."""
    seasonality: int
    history: pl.DataFrame | None

    @classmethod
    def of(
        cls, roles: Roles, metrics: Names, by: Names, last: Period, seasonality: int, history: Any
    ) -> Self:
        known, columns = Headers(METRICS), Headers(_groupable(roles))
        if not isinstance(seasonality, Integral) or not 1 <= seasonality < 2**31:
            raise InputError(
                f"{spell('seasonality')} is the number of steps in a season, such as 7 for daily "
                f"data, not {seasonality!r}."
            )
        return cls(
            several(known.get(name, "metrics") for name in several(metrics) or METRICS),
            several(columns.get(name, "by") for name in several(by)),
            _period(last),
            int(seasonality),
            None if history is None else to_polars(history),
        )

    @property
    def counts(self) -> list[str]:
        """`unscaled` counts the forecasts that a scaled metric had to leave out."""
        return ["forecasts", *{"unscaled" for name in self.metrics if METRICS[name].scaled}]

    def table(self, prepared: Prepared, card: Scorecard) -> pl.DataFrame:
        groups, sums = self.totals(prepared, card)
        shown = figures(self.metrics, lambda total, size: total / pl.col(size).replace(0, None))
        return beside(*groups, *sums.select("name", "kind", *self.counts, *shown))

    def totals(
        self, prepared: Prepared, card: Scorecard, end: datetime | None = None
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Each row's group, and its totals. `end` is the end of a span, if not this table's."""
        layout = prepared.layout
        groups = _grouped(prepared, self.by)
        series, outcomes = np.zeros_like(groups.label), pl.DataFrame(schema=OUTCOMES)
        if "unscaled" in self.counts:
            series, outcomes = _outcomes(prepared, self.history)
        naive = naive_errors(outcomes, self.seasonality)
        items = pl.DataFrame({"group": groups.label, "series": series})[layout.item]
        recent = pl.when(self._is_recent(prepared, card, end)).then("group")
        sums = totals(card, items.with_columns(recent), naive, self.metrics)
        return layout.select(self.by, groups.first[sums["group"]].astype(int)), sums.drop("group")

    def _is_recent(self, prepared: Prepared, card: Scorecard, end: datetime | None) -> pl.Expr:
        if self.last.span:
            # Going forward, since three months before 30 April is not the end of January.
            times = scored_times(prepared, card)
            latest = pl.lit(end or times.max(), times.dtype)
            return pl.lit(times).dt.offset_by(self.last.span) > latest
        if not self.last.rounds:
            return pl.lit(True)
        panel = card.panel
        round_ = panel.per_item(np.arange(len(panel.clock)))
        rounds = pl.DataFrame({"round": round_, "series": panel.series[round_]})
        age = pl.when("scored").then("round").rank("dense", descending=True).over("series")
        ages = rounds.with_columns(scored=_is_scored(card)).select(age).to_series()
        return pl.lit(ages <= self.last.rounds)


def scored_times(prepared: Prepared, card: Scorecard) -> pl.Series:
    """Per item of the panel: the time that it is about, on the local clock, if it is scored."""
    when = prepared.roles.target_time or prepared.roles.time
    times = when and prepared.local_times(when)
    if not isinstance(times, pl.Series) or times.dtype != pl.Datetime:
        raise InputError(f"The table has no dates, so give {spell('last')} a number of rounds.")
    return times.set(pl.Series(~_is_scored(card)), None)


def _groupable(roles: Roles) -> tuple[str, ...]:
    return several([*roles.keys, *roles.pool, *(n for n in roles.kept if n != roles.cell)])


def _period(last: Period) -> Delay:
    if last is None:
        return Delay()
    if str(last).isdecimal() and int(str(last)) > 0:
        return Delay(rounds=min(int(str(last)), 2**31))
    return Delay(span=parse_span(last, "last", " Or give a whole number of rounds, from 1."))


def _is_scored(card: Scorecard) -> Flags:
    """Unlike `card.scored`, whether or not the loss can judge the outcome."""
    issued = ~np.isnan(card.predictions).all(axis=1)
    return np.asarray(issued & ~np.isnan(card.panel.outcomes) & (card.row_weight > 0))


def _times(prepared: Prepared, column: pl.Series) -> pl.Series:
    return parse_times(column, time_format=prepared.options.time_format)


def _grouped(prepared: Prepared, names: Sequence[str]) -> Groups:
    """The layout's items by these columns. Times go by what they mean, not how they are spelt."""
    layout, times = prepared.layout, (prepared.roles.time, prepared.roles.target_time)
    columns = (layout.written[name] for name in names)
    keys = (encode(_times(prepared, each) if each.name in times else each) for each in columns)
    return group(constant(layout.items.height), *keys)


def _series_columns(prepared: Prepared) -> list[str]:
    """What names a series of outcomes. An item does if it is a product, but not if a horizon."""
    roles = prepared.roles
    moment = [name for name in roles.keys if name not in roles.item]

    def count(*more: str) -> int:
        return len(_grouped(prepared, [*moment, *more]).first)

    return [*roles.series, *(name for name in roles.item if count(name) > count())]


def _outcomes(prepared: Prepared, history: pl.DataFrame | None) -> tuple[Indexes, pl.DataFrame]:
    """Each item's series of outcomes, and the outcomes that scale those series."""
    layout, roles, options = prepared.layout, prepared.roles, prepared.options
    names, when = _series_columns(prepared), several(roles.target_time or roles.time)
    ours = series = _grouped(prepared, names).label
    columns, outcomes = layout.written, layout.items["outcome"]
    if history is not None:
        history = with_times_joined(TableInput(history, None, options)).frame
        columns = _columns_of(history, [*names, *when, str(roles.outcome)])
        outcomes = read_numbers(columns[str(roles.outcome)], options)
        series = np.zeros(history.height, np.int32)
        if names:
            keys = (pl.DataFrame([each[n] for n in names]) for each in (layout.written, columns))
            ours, series = shared_codes(*keys)
    steps = _times(prepared, columns[when[0]]) if when else pl.int_range(len(series), eager=True)
    if history is not None:
        agreed(
            blanked(outcomes, steps.is_null()),
            group(encode(pl.Series(series)), encode(steps)),
            pl.DataFrame([columns[name] for name in (*names, *when)]),
            f"Give {spell('history')} one row for each.",
        )
    return ours, pl.DataFrame([series, steps, outcomes], list(OUTCOMES), orient="col")


def _columns_of(history: pl.DataFrame, names: Sequence[str]) -> dict[str, pl.Series]:
    found = {name: Headers(history.columns).find(name) for name in names}
    if None in found.values() or history.is_empty():
        raise InputError(
            f"{spell('history')} needs rows with the columns {listing(names)}. It has "
            f"{counted(history.height, 'row')} with {listing(history.columns)}."
        )
    return {name: history[str(header)] for name, header in found.items()}

"""Which forecasts to explain, and the earlier one that each is compared with."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import time, timedelta
from typing import Literal

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.report.source import Source
from hedgerow.report.story.scope import Scope
from hedgerow.report.wording import moment
from hedgerow.shapes import Flags, Integers
from hedgerow.tables.cells.matching import alike
from hedgerow.tables.cells.numbers import as_text
from hedgerow.tables.cells.times import has_zone, holds_dates, parse_times
from hedgerow.tables.options import spell
from hedgerow.tables.wording import listing, quoted
from hedgerow.timing.delay import parse_span

#: Such as "2 weeks" and pandas' "7D", but not the month "2024 Jan".
_SPAN = re.compile(r"(\d+\s*([a-z]+|[A-Z])\s*)+")
_TIME_OF_DAY = re.compile(r"\d?\d:\d\d")
_IS_LATEST = pl.col("clock") == pl.col("clock").max().over("series")


@dataclass(frozen=True)
class Choice:
    """The arguments of `explain`."""

    time: object = None
    against: object = None
    series: object = None
    item: object = None
    level: object = None


def chosen(scope: Scope, choice: Choice) -> pl.DataFrame:
    """A row for each `item` to explain, with the `earlier` one that it answers to, or null."""
    source, items = scope.source, scope.items
    items = items.with_columns(wanted=matches(source, "item", choice.item)[items["item"]])
    made = ~np.isnan(source.card.predictions[items["item"]]).all(axis=1)
    items = items.filter(matches(source, "series", choice.series)[items["series"]] & made)
    until = items if choice.time is None else _until(source, items, choice.time, "time")
    latest = until.filter("wanted").filter(_IS_LATEST)
    if latest.is_empty():
        raise InputError("No such forecast was made, so there is nothing to explain.")
    now = items.join(latest, ["series", "clock"], "semi")
    past = items.filter(pl.col("clock") < _per_series(now, "clock"))
    # A series that had stopped by the round before has no part in the latest move.
    now = now.filter(pl.col("clock") > pl.lit(past["clock"].max()).fill_null(-1))
    if choice.against is not None:
        past = _against(source, items, now, choice.against)
    before = past.join(now, "series", "semi").filter(_IS_LATEST)
    pairs = _pairs(source, now, before)
    return now.filter("wanted").select("item").join(pairs, "item", "left").sort("item")


def column_of(source: Source, items: Integers, level: object) -> tuple[int, str]:
    """The level, class or threshold to explain, and what to call its forecast."""
    card, name = source.card, spell("level")
    if source.samples is not None or not (card.levels or source.classes or source.thresholds):
        if level is not None:
            raise InputError(f"{name} is for quantiles, classes and thresholds. Leave it out.")
        point = "loss" if source.losses_only else "forecast"
        return 0, point if source.samples is None else "mixture's mean"
    labels = pl.Series(card.levels or source.classes or source.thresholds)
    chances = pl.DataFrame(card.predictions[items], orient="row").fill_nan(None).mean().row(0)
    means = np.array(chances, np.float64)
    if level is None:
        given = np.array(card.levels) + 0 * means if card.levels else means
        column = int(np.nanargmin(-given if source.classes else np.abs(given - 0.5)))
    else:
        found = _equal(labels if source.classes else labels.cast(pl.Float64), level, name)
        if not found.any():
            raise InputError(f"{name} is one of {listing(labels)}, not {quoted(level)}.")
        column = int(found.argmax())
    if card.levels:
        return column, f"{100 * card.levels[column]:g}% quantile"
    return column, f"probability of {'at most ' * bool(source.thresholds)}{labels[column]}"


def _per_series(items: pl.DataFrame, column: str) -> pl.Expr:
    rounds = items.unique("series")
    return pl.col("series").replace_strict(rounds["series"], rounds[column], default=None)


def _until(source: Source, items: pl.DataFrame, given: object, option: str) -> pl.DataFrame:
    """The items of the rounds up to a time, which may be written as the table wrote it."""
    written = source.times.filter(as_text(source.keys.to_series()) == str(given))
    limit = written if len(written) else _time(given, source.times, spell(option))
    times = items["time"]
    if source.instants is not None and has_zone(zoned := pl.Series([given])):
        times, limit = source.instants[items["item"]], parse_times(zoned)
    if (found := items.filter(times <= limit[0])).is_empty():
        first = moment(items["time"].min())
        raise InputError(f"{spell(option)} is {given}, which is before the first round, {first}.")
    return found


def _against(source: Source, items: pl.DataFrame, now: pl.DataFrame, given: object) -> pl.DataFrame:
    if not (isinstance(given, timedelta) or _SPAN.fullmatch(str(given))):
        return _until(source, items, given, "against")
    if not source.times.dtype.is_temporal():
        raise InputError(f"These times are numbers, so {spell('against')} takes a number too.")
    then = now.with_columns(pl.col("time").dt.offset_by(f"-{parse_span(given, 'against')}"))
    return items.filter(pl.col("time") <= _per_series(then, "time"))


def _time(given: object, like: pl.Series, name: str) -> pl.Series:
    try:
        parsed = parse_times(pl.Series([given]), wall_clock=True)
        if parsed.count() and parsed.dtype.is_temporal() == like.dtype.is_temporal():
            return parsed
    except InputError:
        pass
    raise InputError(f"{name} takes a time such as {moment(like[-1])}, not {quoted(given)}.")


def matches(source: Source, option: Literal["series", "item"], given: object) -> Flags:
    """Which of the series, or of the items, have the given values in their keys."""
    keys = source.series_keys if option == "series" else source.item_keys
    count = len(source.series_names if option == "series" else source.times)
    name, found = spell(option), np.ones(count, np.bool_)
    if given is None:
        return found
    if not keys.width:
        raise InputError(f"These forecasts have no {option} column, so leave out {name}.")
    values = tuple(given) if isinstance(given, tuple | list) else (given,)
    if isinstance(given, Mapping):
        if unknown := [column for column in given if column not in keys.columns]:
            raise InputError(f"{name} goes by {listing(keys.columns)}, not {listing(unknown)}.")
        wanted = [([column], value) for column, value in given.items()]
    elif len(values) == keys.width:
        wanted = [([column], value) for column, value in zip(keys.columns, values, strict=True)]
    else:
        wanted = [(keys.columns, value) for value in values]
    for columns, value in wanted:
        equal = {key: _equal(keys[key], value, name, source.key_times.get(key)) for key in columns}
        holding = [column for column in columns if equal[column].any()]
        if not holding:
            known = listing(keys[columns[-1]].unique(maintain_order=True).cast(pl.String))
            raise InputError(f"There is no {option} {quoted(value)}. {columns[-1]!r} has: {known}.")
        if len(holding) > 1:
            raise InputError(
                f"{quoted(value)} is in each of {listing(holding)}. Say which is meant, as in "
                f"{option}={{{holding[-1]!r}: {value!r}}} (--{option} {holding[-1]}={value})."
            )
        found &= equal[holding[0]]
    return found


def _equal(column: pl.Series, value: object, name: str, times: pl.Series | None = None) -> Flags:
    """`times` is the column as it was read, if it holds the items' times."""
    same = as_text(column) == str(value)
    if not same.any() and holds_dates(column if times is None else times):
        times = parse_times(column, wall_clock=True) if times is None else times
        if isinstance(value, time) or _TIME_OF_DAY.fullmatch(str(value)):
            same = times.dt.to_string("%H:%M") == str(value).zfill(5)[:5]
        elif has_zone(given := pl.Series([value])):
            same = parse_times(column) == parse_times(given) if has_zone(column) else same
        elif holds_dates(given):
            same = times == _time(value, times, name)
    elif not same.any() and column.dtype.is_float():
        same = column == pl.Series([str(value)]).cast(column.dtype, strict=False)
    elif not same.any() and not column.dtype.is_temporal():
        ours, theirs = alike(column, pl.Series([value], strict=False))
        same = ours == theirs
    return same.fill_null(False).to_numpy()


def _pairs(source: Source, now: pl.DataFrame, before: pl.DataFrame) -> pl.DataFrame:
    """Match the items of two rounds by their keys, or else by their times' places in the round."""
    both = pl.concat([now, before])
    later, round_ = pl.int_range(pl.len()) < now.height, ("series", "later")
    both, as_they_are, offsets, ranks = both.with_columns(later=later), [], [], []
    for place, whole in enumerate(source.item_keys):
        # A key that never tells a round's items apart, such as a service's, names the round.
        if not whole.ne_missing(whole.shift()).scatter(source.panel.item_start[:-1], False).any():
            continue
        key, is_time = source.key_times.get(whole.name, whole), whole.name in source.key_times
        both = both.with_columns(key.gather(both["item"]).alias(name := f"key {place}"))
        column = pl.col(name)
        as_they_are.append(column)
        offsets.append(column.to_physical() - pl.col("time").to_physical() if is_time else column)
        ranks.append(column.rank("dense").over(round_) if is_time else column)

    def matched(keys: list[pl.Expr]) -> pl.DataFrame:
        keyed = both.select("item", "series", *keys)
        earlier = keyed[now.height :].rename({"item": "earlier"})
        pairs = keyed[: now.height].join(earlier, keyed.columns[1:], nulls_equal=True)
        return pairs.group_by("item").agg(pl.max("earlier"))

    same = matched(as_they_are)
    return same if same.height else max(matched(offsets), matched(ranks), key=len)

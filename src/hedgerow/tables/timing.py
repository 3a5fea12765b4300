"""When each outcome may first be used."""

from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.engine.panel import AFTERWARDS, NEVER
from hedgerow.engine.revisions import Revisions
from hedgerow.errors import InputError
from hedgerow.shapes import Flags, Integers
from hedgerow.tables.cells.codes import changes, encode_with_values, run_numbers
from hedgerow.tables.cells.matching import comparable
from hedgerow.tables.checks.leaks import refuse_likely_leaks, refuse_targets_not_over
from hedgerow.tables.delays import parse_delay
from hedgerow.tables.options import spell
from hedgerow.tables.periods import PERIODS, later_by_clock, ruled_out
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.clean import Rows
from hedgerow.tables.wording import counted


class Schedule(NamedTuple):
    """The items that someone forecast, by series, by round and then as their outcomes fall due."""

    item: Integers
    """Each one's place in `Rows.items`."""
    clock: Integers
    """The place of its time among all the table's rounds."""
    due: Integers
    revisions: Revisions | None
    sentence: str


class Rounds:
    """The rounds of a table's forecast items."""

    def __init__(self, items: pl.DataFrame, roles: Roles) -> None:
        self.items, self.roles = items, roles
        codes, times = encode_with_values(items["time"])
        self.times = times.alias(roles.time or "row")
        self.clock = codes.values.astype(np.int64)
        series = items["series"].to_numpy()
        starts = changes(series, self.clock)
        self.round = run_numbers(starts)
        self._series, self._clocks = series[starts], self.clock[starts]

    def rounds_later(self, delay: Integers | int) -> Integers:
        """Per item: the clock of its series' round that many rounds on."""
        wanted = self.round.astype(np.int64) + delay
        later = np.minimum(wanted, len(self._clocks) - 1)
        exists = (later == wanted) & (self._series[later] == self._series[self.round])
        return np.where(exists, self._clocks[later], AFTERWARDS)

    def first_from(self, moments: pl.Series, *, strictly: bool = False) -> Integers:
        """Per moment: the first clock at or after it."""
        times, moments = comparable(self.times, moments)
        places = times.search_sorted(moments, "right" if strictly else "left").to_numpy()
        due = np.where(places < len(times), places.astype(np.int64), AFTERWARDS)
        return np.where(moments.is_null().to_numpy(), NEVER, due)

    def first_where(self, flags: Flags) -> Integers:
        """Per item: the clock of the first flagged item in its series."""
        series = self._series[self.round]
        first = np.full(series[-1] + 1, AFTERWARDS)
        np.minimum.at(first, series[flags], self.clock[flags])
        return first.take(series)

    def time_later(self, duration: str | pl.Series) -> Integers:
        if self.times.dtype != pl.Datetime:
            raise InputError(
                f"A delay that is a duration needs a {spell('time')} column of dates. Give the "
                f"delay in rounds, or describe the times with {spell('time_format')}."
            )
        durations = self.items.select(pl.lit(duration)).to_series()
        moments = self.items["time"].dt.offset_by(duration)
        if (in_days := durations.str.contains("[dwqy]|mo")).any():
            times = self.items.select("series", instant="time", local="local_time")
            moments = later_by_clock(times, duration).zip_with(in_days, moments)
        return self.first_from(moments)

    def periods_ruled_out(self) -> Integers:
        """Per item: a bit for each of the `PERIODS` that its series' targets cannot stand for."""
        return ruled_out(self.items["local_target"], str(self.roles.target_time))


def schedule(rows: Rows) -> Schedule:
    forecast = rows.forecasts.item
    item = forecast[changes(forecast)].astype(np.int64)
    rounds = Rounds(rows.items[item], rows.roles)
    if not rows.roles.says_when:
        refuse_likely_leaks(rows, item)
    due, sentence = due_clocks(rounds)
    due = np.maximum(due, rounds.clock + 1)
    if rows.roles.goes_by_target and rows.roles.as_of is None:
        used = rounds.times.gather(pl.Series(due).set(pl.Series(due >= len(rounds.times)), None))
        refuse_targets_not_over(rounds.items.with_columns(used=used), rows.keys[item], rows.roles)
    order = np.lexsort((due, rounds.round))
    item, due, revisions = item[order], due[order], None
    if rows.vintages is not None:
        revisions = revisions_seen(rows.vintages, rounds, item, due)
        sentence += f" Each round saw the values published by then, going by {rows.roles.as_of!r}."
    return Schedule(item, rounds.clock, due, revisions, sentence)


def due_clocks(rounds: Rounds) -> tuple[Integers, str]:
    roles, known = rounds.roles, "Outcomes were taken as known"
    if roles.known is not None:
        due = rounds.first_from(rounds.items["known"].alias(roles.known))
        return (
            due,
            f"{known} once {roles.time!r} reached {roles.known!r}, never in their own round.",
        )
    if roles.delay_column is not None:
        return _after_each_delay(rounds), f"{known} after the delay in {roles.delay_column!r}."
    if isinstance(roles.delay, str):
        return rounds.time_later(roles.delay), f"{known} {roles.delay} after their round."
    if roles.goes_by_target:
        due, moment = _after_target(rounds)
        return due, f"{known} at the first {roles.time!r} after {moment}."
    delay = roles.delay or 1
    return rounds.rounds_later(delay), f"{known} {counted(delay, 'round')} after their forecast."


def _after_target(rounds: Rounds) -> tuple[Integers, str]:
    """A target that stands for a whole hour, week or month has not passed until all of it has."""
    name, ends = str(rounds.roles.target_time), rounds.items["target_end"]
    due = at_once = rounds.first_from(rounds.items["target_time"].alias(name), strictly=True)
    if rounds.items.schema["target_time"] == pl.Datetime:
        due = np.where(ends.is_null(), _after_period(rounds, due), rounds.first_from(ends))
    whole = "" if (due == at_once).all() else "the whole period that starts at "
    return due, f"{whole}their {name!r}"


def _after_period(rounds: Rounds, due: Integers) -> Integers:
    """A series' targets stand for a period for as long as every one of them starts one."""
    targets = rounds.items.select("series", instant="target_time", local="local_target")
    bits = rounds.periods_ruled_out()
    for place, (length, _) in reversed([*enumerate(PERIODS)]):
        disproved = rounds.first_where(bits & (1 << place) > 0)
        if (disproved > due).any():
            # The hour that a change of the clocks repeats is two periods.
            if length.endswith("m"):
                ends = targets["instant"].dt.offset_by(length)
            else:
                ends = later_by_clock(targets, length)
            due = np.maximum(due, np.minimum(rounds.first_from(ends), disproved))
        if (disproved == AFTERWARDS).all():
            break
    return due


def _after_each_delay(rounds: Rounds) -> Integers:
    codes, values = encode_with_values(rounds.items["delay"])
    delays = [_read_delay(value, codes.values, code, rounds) for code, value in enumerate(values)]
    counts = np.array([delay if isinstance(delay, int) else 0 for delay in delays])[codes.values]
    due = rounds.rounds_later(counts)
    if not counts.all():
        durations = pl.Series([delay if isinstance(delay, str) else "0s" for delay in delays])
        due = np.where(counts > 0, due, rounds.time_later(durations.gather(codes.values)))
    return due


def _read_delay(value: object, codes: np.ndarray, code: int, rounds: Rounds) -> int | str:
    try:
        if value is None:
            raise InputError("It is empty. Give every forecast a delay.")
        return parse_delay(value)
    except InputError as error:
        row = rounds.items["row"].to_numpy()[codes == code].min()
        raise InputError(f"Column {rounds.roles.delay_column!r}, row {row + 1}: {error}") from None


def revisions_seen(
    vintages: pl.DataFrame, rounds: Rounds, item: Integers, due: Integers
) -> Revisions:
    """Of the values published between two rounds, only the last was ever seen."""
    scheduled = pl.DataFrame({"item": item, "due": due}).with_row_index("place")
    published = rounds.first_from(vintages["as_of"].alias(str(rounds.roles.as_of)))
    seen = (
        vintages.with_columns(pl.col("item").cast(pl.Int64), clock=published)
        .join(scheduled.filter(pl.col("due") != NEVER), "item", maintain_order="left")
        .with_columns(clock=pl.max_horizontal("clock", "due"))
        .unique(["place", "clock"], keep="last")
        .sort("place", "clock")
    )
    place = seen["place"].cast(pl.Int64)
    return Revisions(*(c.to_numpy(writable=True) for c in (place, seen["clock"], seen["outcome"])))

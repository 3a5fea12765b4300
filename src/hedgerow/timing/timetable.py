"""The first round that may use each outcome.

Two rules hold throughout. Where a time could mean several moments, an outcome waits for the
latest. And whether a round may use an outcome depends on nothing that came after that round.
"""

from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from hedgerow.engine.panel import AFTERWARDS, NEVER
from hedgerow.engine.revisions import Revisions
from hedgerow.shapes import Floats, Integers
from hedgerow.timing.delay import BY_CALENDAR, Delay
from hedgerow.timing.periods import Evidence
from hedgerow.timing.spans import COLUMNS, DAY, Spans, as_dates, by_series, numbers

#: What an outcome waits for: one delay, its own `delay`, its `known`, or its target to be over.
Wait = Delay | Literal["delay", "known", "target that starts", "target that ends"]

#: A known time is no coarser than its round if it is at most this many times as long.
_AS_LONG = 1.2


class Timetable:
    """Items' rounds, and when their outcomes fall due.

    `items` is sorted by `series` and then `time`, and has the columns that `wait` needs, as
    `spans.COLUMNS` names them. Where earlier rounds are left out, `evidence` stands for them: then
    `turn` numbers each series' rounds, and `past_turns` says how many of them are behind it.

    Outcomes that came apart from their forecasts have two more columns: `arrival`, before which
    they are never used, and `cap`, from which they are used whatever `wait` would have guessed.
    """

    def __init__(self, items: pl.DataFrame, wait: Wait, evidence: Evidence | None = None) -> None:
        self.items, self.wait, self._earlier = items, wait, evidence or Evidence()
        self.series = items["series"].to_numpy().astype(np.int64)
        issued = items["time"].to_physical().to_numpy()
        #: The distinct times of the rounds, in order.
        self.times = np.unique(issued)
        #: Per item: the place of its round in `times`.
        self.clock = self.times.searchsorted(issued)
        opens = np.diff(self.series * len(self.times) + self.clock, prepend=-1) != 0
        self._round, self._first = np.cumsum(opens) - 1, np.flatnonzero(opens)

    @cached_property
    def due(self) -> Integers:
        """Per item: the first clock that may use its outcome, or AFTERWARDS, or NEVER."""
        if self.items.is_empty():
            return self.clock
        if "arrival" not in self.items:
            return np.maximum(self.over, self.clock + 1)
        due, cap = (self.first_from(numbers(self.items[n])) for n in ("arrival", "cap"))
        # On most days every outcome's arrival has settled its wait.
        if self.wait == "known" or (np.minimum(cap, AFTERWARDS) > due).any():
            due = np.where(self.over == NEVER, NEVER, np.maximum(np.minimum(self.over, cap), due))
        return np.maximum(due, self.clock + 1)

    @cached_property
    def over(self) -> Integers:
        """Per item: the first clock at which its wait is over, which may be its own or earlier."""
        match self.wait:
            case Delay(rounds, span):
                return self._span_later(span) if span else self._rounds_later(rounds)
            case "delay":
                return self._each_delay_later()
            case "known":
                return self.first_from(self._known(self.items, "known", np.arange(len(self.clock))))
            case _:
                return self.first_from(self._targets_over())

    @cached_property
    def order(self) -> Integers:
        """The items by round, and then as they fall due, which is how the engine takes them."""
        return np.lexsort((self.due, self._round))

    def first_from(self, moments: Floats) -> Integers:
        """Per moment: the first clock at or after it. NaN is never."""
        clock = np.searchsorted(self.times, moments)
        clock[clock == len(self.times)] = AFTERWARDS
        clock[np.isnan(moments)] = NEVER
        return clock

    def published(self, vintages: pl.DataFrame) -> Floats:
        """Per value (item, as_of): the moment from which a round may see it."""
        return self._known(vintages, "as_of", vintages["item"].to_numpy())

    def revisions(
        self, vintages: pl.DataFrame, order: Integers, since: float = -np.inf
    ) -> Revisions:
        """What each round saw of the values (item, as_of, outcome), for items taken in `order`.

        If only the rounds from `since` on matter, what was published by then was always there.
        """
        item, published = vintages["item"].to_numpy(), self.published(vintages)
        clock = self.first_from(np.where(published <= since, -np.inf, published))
        clock = np.maximum(clock, self.due[item])
        seen = vintages.select(place=np.argsort(order)[item], clock=clock, outcome="outcome")
        # Of the values published between two rounds, only the last was ever seen.
        seen = seen.filter(clock != NEVER).unique(["place", "clock"], keep="last")
        return Revisions(*(each.to_numpy(writable=True) for each in seen.sort("place", "clock")))

    def _rounds_later(self, count: Integers | int) -> Integers:
        first, turn, past = self._first, self._round, np.zeros(1, np.int64)
        if "turn" in self.items:
            turn, past = (self.items[name].to_numpy() for name in ("turn", "past_turns"))
        rounds = by_series(self.series[first], turn[first])
        later = np.searchsorted(rounds, by_series(self.series, turn + count))
        ours = np.append(self.series[first], -1)[later] == self.series
        clock = np.where(ours, np.append(self.clock[first], 0)[later], AFTERWARDS)
        return np.where(turn + count < past, 0, clock)

    def _span_later(self, span: str | pl.Series) -> Integers:
        issued = self.items["time"]
        later = numbers(issued.dt.offset_by(span))
        by_calendar = pl.select(pl.lit(span).str.contains(BY_CALENDAR)).to_series().to_numpy()
        if by_calendar.any():
            local = self._by_local_clock(numbers(issued), np.arange(len(issued)), span)
            later = np.where(by_calendar, local, later)
        return self.first_from(later)

    def _each_delay_later(self) -> Integers:
        written = self.items["delay"]
        delays = {text: Delay.parse(text) for text in written.unique()}
        rounds = written.replace_strict({text: d.rounds for text, d in delays.items()}).to_numpy()
        if rounds.all():
            return self._rounds_later(rounds)
        spans = written.replace_strict({text: d.span or "0s" for text, d in delays.items()})
        return np.where(rounds > 0, self._rounds_later(rounds), self._span_later(spans))

    def _known(self, rows: pl.DataFrame, role: str, item: Integers) -> Floats:
        """A time as fine as the rounds' is known at an equal one. A coarser one must be over."""
        spans, evidence = Spans.of(rows, role), self._evidence.plus_times_of_day(rows)
        equal, rounds = self.first_from(spans.start), self._rounds
        first = np.minimum(np.maximum(equal, self.clock[item] + 1), len(self.times) - 1)
        unwritten = DAY * (self.times[first] < evidence.timed_from("time"))
        round_length = np.fmax((rounds.end - rounds.start)[self._round[item]], unwritten)
        length = np.where(np.isnan(spans.end), DAY * spans.at_midnight, spans.end - spans.start)
        coarser = length > _AS_LONG * round_length
        if not coarser.any():
            return spans.start
        ends = self._ends(spans, item, evidence.timed_from(role))
        return np.where(coarser, ends, spans.start)

    def _targets_over(self) -> Floats:
        targets = Spans.of(self.items, "target_time")
        timed = self._evidence.timed_from("target_time")
        ends = self._ends(targets, np.arange(len(self.clock)), timed)
        ends = np.maximum(ends, np.nextafter(targets.start, np.inf))
        if self.wait == "target that ends":
            return ends
        period_ends, is_an_end = self.evidence.periods(self.series, targets)
        return np.where(is_an_end | ~np.isnan(targets.end), ends, period_ends)

    def _ends(self, spans: Spans, item: Integers, timed: float) -> Floats:
        """When each is over. Midnight is a whole day until the column is `timed`."""
        ends = spans.start
        if spans.dates:
            day_ends = np.minimum(self._by_local_clock(spans.start, item, "1d"), timed)
            ends = np.where(spans.at_midnight, np.maximum(ends, day_ends), ends)
        return np.where(np.isnan(spans.end), ends, spans.end)

    def _by_local_clock(self, start: Floats, item: Integers, span: str | pl.Series) -> Floats:
        """When the local clock has moved on by `span`.

        Text gives offsets but no zone, so it is the series' own rounds that show its clock.
        """
        rounds = self._rounds
        offset = rounds.local - rounds.start
        if (offset == offset[0]).all():
            return np.asarray(numbers(as_dates(start + offset[0]).dt.offset_by(span)) - offset[0])
        owner, series, own = self.series[self._first], self.series[item], self._round[item]

        def latest(times: Floats, moments: Floats, side: Literal["left", "right"]) -> Integers:
            keys = np.maximum.accumulate(by_series(owner, times))
            return (np.searchsorted(keys, by_series(series, moments), side) - 1).clip(own)

        local = start + offset[latest(rounds.start, start, "right")]
        moved = numbers(as_dates(local).dt.offset_by(span))
        before = latest(rounds.local, moved, "left")
        after = np.append(np.where(np.diff(owner) == 0, rounds.start[1:], np.inf), np.inf)
        return np.asarray(np.minimum(moved - offset[before], after[before]))

    @cached_property
    def _rounds(self) -> Spans:
        times = self.items.select(name for name in COLUMNS["time"] if name in self.items)
        return Spans.of(times[self._first], "time")

    @cached_property
    def evidence(self) -> Evidence:
        """What these rounds and the earlier ones show, as far as `wait` needs it."""
        by_period = self.wait == "target that starts"
        return self._evidence.plus_targets(self.items) if by_period else self._evidence

    @cached_property
    def _evidence(self) -> Evidence:
        return self._earlier.plus_times_of_day(self.items)


def arrival_times(
    items: pl.DataFrame, new: pl.DataFrame, frontier: Floats, *, is_guess: bool
) -> tuple[Floats, Floats]:
    """The `arrival` and `cap` of `Timetable`, for the outcomes of items that were issued earlier.

    They serve no round that was issued before they came: `frontier` has the latest for each series,
    and `new` the items that come with them. If the wait `is_guess`, their coming settles it.
    """
    first_new = np.full(len(frontier), np.inf)
    np.minimum.at(first_new, new["series"].to_numpy(), new["time"].to_numpy())
    arrival = np.minimum(after(frontier), first_new)[items["series"].to_numpy()]
    now = np.maximum(arrival, new["time"].to_numpy().max(initial=-np.inf))
    cap = np.fmax(now, items["target_time"].to_numpy()) if is_guess else np.full(len(now), np.inf)
    return arrival, cap


def after(times: Floats) -> Floats:
    return np.nextafter(times, np.inf)

"""What the rounds so far have shown about how long a time lasts."""

from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.shapes import Flags, Floats, Integers
from hedgerow.timing.spans import COLUMNS, DAY, HOUR, Spans, as_dates, by_series, numbers

#: A series' spacing is the lower quartile of this many gaps, which a stray target cannot shorten
#: and a missing one cannot lengthen.
_GAPS = 12
#: Ten-day periods, half months and fiscal months are all within this factor of their kind.
_UNEVEN = 1.5


class Evidence(NamedTuple):
    """Each series' targets in order, and when each column first showed a time of day.

    Whoever feeds rounds a few at a time keeps `timetable.evidence.recent()` in their place.
    """

    series: Integers = np.empty(0, np.int64)
    target: Floats = np.empty(0)
    local: Floats = np.empty(0)
    issued: Floats = np.empty(0)
    """The first round that forecast the target."""
    timed: Floats = np.full(len(COLUMNS), np.inf)

    def plus_times_of_day(self, rows: pl.DataFrame) -> "Evidence":
        """`rows` are items, or published values, which are seen at their `as_of`."""
        timed = self.timed.copy()
        for place, role in enumerate(COLUMNS):
            seen = "as_of" if role == "as_of" else "time"
            if rows.schema.get(role) == pl.Datetime and seen in rows:
                spans = Spans.of(rows, role)
                shown = numbers(rows[seen])[~spans.at_midnight & ~np.isnan(spans.start)]
                timed[place] = shown.min(initial=timed[place])
        return self._replace(timed=timed)

    def timed_from(self, role: str) -> float:
        """Until this round, the role's times were all dates."""
        return float(self.timed[[*COLUMNS].index(role)])

    def plus_targets(self, items: pl.DataFrame) -> "Evidence":
        targets, issued = Spans.of(items, "target_time"), numbers(items["time"])
        new = (items["series"].to_numpy(), targets.start, targets.local, issued)
        columns: list[np.ndarray] = [*map(np.concatenate, zip(self[:-1], new, strict=True))]
        series, target, local, issued = columns
        keys = by_series(series, target)
        order = np.argsort(keys, kind="stable")  # Quick, since most are in order already.
        order = order[~np.isnan(target + issued)[order]]
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1) != 0)
        first, issued = order[starts], np.minimum.reduceat(issued[order], starts)
        both = Evidence(series[first], target[first], local[first], issued, self.timed)
        # One that is first forecast after a later one has begun must not rewrite the past.
        begun = by_series(both.series, both.begun)
        return both._only(begun == np.minimum.accumulate(begun[::-1])[::-1])

    def recent(self) -> "Evidence":
        """The part that later rounds, and the outcomes still waiting, can depend on."""
        now = np.full(self.series.max(initial=0) + 1, -np.inf)
        np.maximum.at(now, self.series, self.issued)
        latest = by_series(self.series, now[self.series])
        first_open = np.searchsorted(by_series(self.series, self.begun), latest, "right") - 1
        return self._only(np.arange(len(latest)) >= first_open - _GAPS)

    @property
    def begun(self) -> Floats:
        """When each target had both been forecast and come."""
        return np.maximum(self.target, self.issued)

    def periods(self, series: Integers, targets: Spans) -> tuple[Floats, Flags]:
        """Per target: when the period that it starts is over, and whether it ends one instead.

        A period lasts until the next begins, or for the usual spacing if that one is missing.
        """
        wanted = by_series(series, targets.start)
        place = np.searchsorted(by_series(self.series, self.target), wanted, "right") - 1
        # The extra entry serves the places just off either end.
        owner = np.append(self.series, -1)
        ours = owner[place] == series
        following = np.append(self.begun, np.inf)[place + 1]
        following[owner[place + 1] != series] = np.inf
        length = np.where(ours, np.append(self._lengths(targets.dates), np.inf)[place], np.inf)
        # No period starts on the last day of one month after another.
        month_ends = self._month_starts(self.local + DAY) & targets.dates
        ends = ours & np.append(month_ends, False)[place]
        return np.minimum(following, targets.start + length), ends

    def _lengths(self, dates: bool) -> Floats:
        """Per target: the longest that its period can be, going by the gaps up to it."""
        gaps = np.diff(self.target, prepend=np.nan)
        gaps[np.diff(self.series, prepend=-1) != 0] = np.nan
        table = pl.DataFrame({"series": self.series, "gap": gaps}, nan_to_null=True)
        quartile = pl.col("gap").rolling_quantile(0.25, "higher", _GAPS, min_samples=1)
        usual = table.select(quartile.over("series").fill_null(np.inf)).to_series().to_numpy()
        if not dates:  # Numbers may skip, as 202012 does to 202101.
            return np.where(usual == 1, usual, np.inf)
        lengths = np.where(usual > 7 * DAY, _UNEVEN * usual, usual)
        monthly = self._month_starts(self.local) & (usual > 27 * DAY)
        exact = _calendar_lengths(self.local[monthly], usual[monthly])
        lengths[monthly] = np.fmin(lengths[monthly], exact)
        # A change of the clocks may have shortened the gap, and another may lengthen the period.
        lengths += 2 * HOUR * ((self.local != self.target) & (usual > 0.9 * DAY))
        return np.where(self._hours_in_turn(np.abs(usual - DAY) <= HOUR), HOUR, lengths)

    def _hours_in_turn(self, daily: Flags) -> Flags:
        """Which `daily` targets are hours, in a table that has a series for each hour of the day.

        Each of the 23 hours before must have as many of them. So where a true day starts beside
        the hours, that hour has one too many, and all of its targets count as days.
        """
        daily = daily & (self.issued <= self.target)
        times, place, counts = np.unique(
            self.target[daily], return_inverse=True, return_counts=True
        )
        in_turn = np.ones(len(times), bool)
        for hours in range(1, 24):
            before = np.searchsorted(times, times - hours * HOUR)
            in_turn &= (times[before] == times - hours * HOUR) & (counts[before] >= counts)
        daily[daily] = in_turn[place]
        return daily

    def _month_starts(self, local: Floats) -> Flags:
        """Per target: whether its `local` time and the previous one's are each a month's first."""
        first = (as_dates(local).dt.day() == 1).fill_null(False).to_numpy()
        apart = (np.diff(self.series) == 0) & (np.diff(local) > 27 * DAY)
        return np.asarray(first & np.append(False, first[:-1] & apart))

    def _only(self, kept: Flags) -> "Evidence":
        return Evidence(
            self.series[kept], self.target[kept], self.local[kept], self.issued[kept], self.timed
        )


def _calendar_lengths(starts: Floats, usual: Floats) -> Floats:
    """The lengths of the calendar's own months, quarters and years. NaN for any other period."""
    months, dates = pl.Series(np.ceil(usual / (31 * DAY + HOUR))).cast(int), as_dates(starts)
    is_own = months.is_in([1, 3, 12]) & ((dates.dt.month() - 1) % months == 0)
    ends = numbers(dates.dt.offset_by(months.cast(str) + "mo"))
    return np.where(is_own, ends - starts, np.nan)

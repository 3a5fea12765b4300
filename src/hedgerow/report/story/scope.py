"""The part of a run that a chart covers, and its time cut into periods."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.report.source import Source
from hedgerow.shapes import Flags, Floats, Integers


class Periods(NamedTuple):
    of_item: Integers
    """Per item of the scope."""
    spans: pl.DataFrame
    """Per period: its `start` and `end`."""
    rounds: int
    """The distinct times that the periods cover."""
    size: int
    """The rounds in a period."""


@dataclass(frozen=True)
class Scope:
    """One series, or with None all of them."""

    source: Source
    series: int | None = None

    @cached_property
    def items(self) -> slice:
        return self.source.items_of(self.series)

    @cached_property
    def entries(self) -> slice:
        ends = [self.items.start, self.items.stop]
        return slice(*np.searchsorted(self.source.card.entries.item, ends))

    @property
    def entry_expert(self) -> Integers:
        return self.source.card.entries.expert[self.entries]

    @cached_property
    def entry_item(self) -> Integers:
        """Per entry of the scope: its place among the scope's items."""
        return np.asarray(self.source.card.entries.item[self.entries] - self.items.start)

    @cached_property
    def tenures(self) -> tuple[Integers, Integers]:
        """Per expert: the items of its first and last forecasts. They are -1 if it made none."""
        source, item = self.source, self.source.card.entries.item[self.entries]
        count, never = len(source.item_clock), np.iinfo(np.int64).max
        by_time = source.item_clock[item] * count + item
        first, last = np.full(len(source.experts), never), np.full(len(source.experts), -1)
        np.minimum.at(first, self.entry_expert, by_time)
        np.maximum.at(last, self.entry_expert, by_time)
        return np.where(last < 0, -1, first % count), np.where(last < 0, -1, last % count)

    @cached_property
    def tested(self) -> Flags:
        """Per expert: whether it takes part, and has made a forecast that was scored."""
        scored = self.entry_expert[self.source.card.scored[self.items][self.entry_item]]
        return (np.bincount(scored, minlength=len(self.source.experts)) > 0) & ~self.source.shadows

    def by_expert(self, values: Floats, *, sizes: bool = False) -> Floats:
        """Sum values given for every entry of the run, or their sizes, over the scope's."""
        own = np.abs(values[self.entries]) if sizes else values[self.entries]
        return np.bincount(self.entry_expert, own, len(self.source.experts)).astype(np.float64)

    def periods(self, most: int) -> Periods:
        """About `most` runs of equally many rounds. None reaches across a pause."""
        clocks = self.source.item_clock[self.items]
        _, first, round_ = np.unique(clocks, return_index=True, return_inverse=True)
        size = -(-len(first) // most)
        rounds = stretches(self.source.times[self.items].gather(first))
        opens = pl.int_range(pl.len()).over("stretch") % size == 0
        rounds = rounds.with_columns(period=opens.cum_sum().cast(pl.Int64) - 1)
        spans = rounds.group_by("period", maintain_order=True).agg(
            pl.first("start"), pl.last("end")
        )
        return Periods(rounds["period"].to_numpy()[round_], spans.drop("period"), len(first), size)


def stretches(times: pl.Series) -> pl.DataFrame:
    """Ascending times, each lasting from `start` to `end`. A long pause begins a new `stretch`."""
    # A local clock goes back when summer time ends.
    times = times.cum_max()
    ticks = times.to_physical().to_numpy()
    gaps = np.diff(ticks)
    day = 86_400_000_000 if times.dtype.is_temporal() else 1
    usual = np.quantile(gaps, 0.5, method="lower") if len(gaps) else day
    pause = gaps > max(4 * usual, (ticks[-1] - ticks[0]) / 25)
    ends = ticks + usual
    ends[:-1] = np.where(pause, ends[:-1], ticks[1:])
    stretch = np.append(0, pause.cumsum())
    return pl.DataFrame(
        {"start": times, "end": pl.Series(ends).cast(times.dtype), "stretch": stretch}
    )

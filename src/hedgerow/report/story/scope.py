"""The part of a run that a chart covers, summed up by time and by expert."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from hedgerow.analysis.leaders import latest_weights
from hedgerow.analysis.scores import Entries
from hedgerow.report.source import Source
from hedgerow.shapes import Floats

LEADERS = 3


@dataclass(frozen=True)
class Scope:
    """One series, or with None all of them."""

    source: Source
    series: int | None = None

    @cached_property
    def items(self) -> pl.DataFrame:
        every = self.source.items
        return every if self.series is None else every.filter(series=self.series)

    @cached_property
    def turns(self) -> pl.Series:
        """Per item: its place among `rounds`."""
        return self.items["clock"].rank("dense") - 1

    @cached_property
    def rounds(self) -> pl.DataFrame:
        """Each distinct `clock` in order, its `time`, and how many `items` it has."""
        rounds = self.items.group_by("clock").agg(pl.first("time"), items=pl.len())
        return rounds.sort("clock")

    @cached_property
    def record(self) -> pl.DataFrame:
        """A row for each `item` and the `code` of each expert who forecast it."""
        source, card, items = self.source, self.source.card, self.items["item"]
        own = slice(*np.searchsorted(card.entries.item, [items[0], items[-1] + 1]))
        item, code, forecasts, _ = entries = Entries._make(each[own] for each in card.entries)
        losses = card.loss.evaluate(forecasts, card.targets[item])
        return pl.DataFrame({"item": item, "code": code}).with_columns(
            turn=self.turns[item - items[0]],
            scored=card.scored[item],
            weight=source.weights_of(entries),
            loss=source.summed(losses, item),
            regret=source.summed(card.losses[item] - losses, item),
        )

    @cached_property
    def experts(self) -> pl.DataFrame:
        """Those who forecast, in order of arrival, with their records summed and weights `now`.

        `trust` adds up the sizes of an expert's weights, and `tried` those that were scored.
        """
        source, record = self.source, self.record
        sizes = np.abs(record["weight"].to_numpy())  # Polars would hold on to the memory.
        terms = pl.DataFrame({"trust": sizes, "tried": sizes * record["scored"].to_numpy()})
        terms = terms.hstack(record["loss", "regret"])
        experts = record.group_by("code").agg(
            pl.any("scored"), pl.min("item"), arrived=pl.min("turn"), left=pl.max("turn")
        )
        return experts.sort("arrived", "code").with_columns(
            # NumPy always adds in one order, so twins tie and a page repeats exactly.
            **{t.name: pl.lit(np.bincount(record["code"], t)).gather("code") for t in terms},
            name=pl.lit(source.experts).gather("code"),
            first=pl.lit(self.rounds["time"]).gather("arrived"),
            last=pl.lit(self.rounds["time"]).gather("left"),
            now=pl.lit(self.weights_now).gather("code"),
            tested=pl.col("scored") & ~pl.lit(source.shadows).gather("code"),
        )

    @cached_property
    def weights_now(self) -> Floats:
        """Per expert: its weight in each series' latest round, averaged over the series."""
        return latest_weights(self.source.panel, self.source.trace.weights, self.series)

    @property
    def leaders(self) -> list[tuple[str, float]]:
        """The largest of those weights."""
        now = self.weights_now
        largest = np.argsort(-np.abs(now), kind="stable")[:LEADERS].tolist()
        return [(self.source.experts[code], float(now[code])) for code in largest if now[code]]

    def step(self, most: int) -> int:
        """The rounds in each of about `most` periods."""
        return -(-self.rounds.height // most)

    def periods(self, most: int) -> tuple[pl.Series, pl.DataFrame]:
        """Each round's period, and each `period`'s `start`, `end` and `items`, up to any pause."""
        opens = pl.int_range(pl.len()).over("stretch") % self.step(most) == 0
        rounds = stretches(self.rounds["time"]).with_columns(
            self.rounds["items"], period=opens.cum_sum().cast(pl.Int64) - 1
        )
        spans = rounds.group_by("period").agg(pl.first("start"), pl.last("end"), pl.sum("items"))
        return rounds["period"], spans.sort("period")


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

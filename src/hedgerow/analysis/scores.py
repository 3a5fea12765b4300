"""How the combination did, beside the mean, the median and each expert."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from hedgerow.engine.panel import NEVER, Panel, Standings
from hedgerow.engine.threads import even_shares
from hedgerow.losses import Loss
from hedgerow.losses.distributions import Classes
from hedgerow.shapes import LARGEST, Flags, Floats, Integers, offsets, ranges

_BATCH_CELLS = 1 << 18


class Entries(NamedTuple):
    """One for each item and each expert who forecast it, sorted by item."""

    item: Integers
    expert: Integers
    forecasts: Floats
    """Entries x columns."""
    position: Integers
    """Entries x columns: where each number lies in the panel's blocks."""


class Judged(NamedTuple):
    """Forecasts, each with its targets, the combination's loss on them, and its forecaster."""

    forecasts: Floats
    targets: Floats
    ours: Floats
    who: Integers


@dataclass(frozen=True)
class Scorecard:
    """Judges `predictions`, which are items x columns, on a panel's outcomes."""

    panel: Panel
    loss: Loss
    predictions: Floats
    levels: Sequence[float] | None = None

    @cached_property
    def entries(self) -> Entries:
        return self._entries(0, len(self.panel.clock))

    def batches(self) -> Iterator[Entries]:
        """The entries, some rounds at a time. All at once they take four times the panel's room."""
        starts = self.panel.block_start
        for first, end in even_shares(starts, 1 + int(starts[-1]) // _BATCH_CELLS):
            yield self._entries(first, end)

    def _entries(self, first: int, end: int) -> Entries:
        """Those of these rounds."""
        panel = self.panel
        round_ = np.repeat(np.arange(first, end), np.diff(panel.item_start[first : end + 1]))
        width = panel.roster_start[round_ + 1] - panel.roster_start[round_]
        item = np.repeat(np.arange(len(width)) + panel.item_start[first], width)
        expert = panel.roster[ranges(panel.roster_start[round_], width)].astype(np.int64)
        position = ranges(panel.block_start[first] + offsets(width)[:-1] * panel.columns, width)
        position = position[:, None] + width.repeat(width)[:, None] * np.arange(panel.columns)
        forecasts = panel.forecasts[position]
        present = np.abs(forecasts) < LARGEST
        forecasts[~present] = np.nan
        made = present.any(axis=1)
        kept = slice(None) if made.all() else made
        return Entries(item[kept], expert[kept], forecasts[kept], position[kept])

    @property
    def mean(self) -> Floats:
        return self._baselines[0]

    @property
    def median(self) -> Floats:
        return self._baselines[1]

    @cached_property
    def _baselines(self) -> tuple[Floats, Floats]:
        mean, median = np.full((2, *self.predictions.shape), np.nan)
        for item, _, forecasts, _ in self.batches():
            starts = np.flatnonzero(np.diff(item, prepend=-1))
            given = ~np.isnan(forecasts)
            counts = np.add.reduceat(given, starts, dtype=np.float64)
            totals = np.add.reduceat(np.where(given, forecasts, 0), starts)
            mean[item[starts]] = totals / np.where(counts > 0, counts, np.nan)
            cells = pl.DataFrame(forecasts, orient="row").fill_nan(None)
            middle = cells.with_columns(item=pl.Series(item).set_sorted()).group_by("item").median()
            median[middle["item"].to_numpy()] = middle.drop("item").to_numpy()
        return self._issued(mean), self._issued(median)

    @cached_property
    def targets(self) -> Floats:
        return self.loss.targets(self.panel.outcomes)

    @cached_property
    def losses(self) -> Floats:
        """Items x columns: the combination's loss."""
        return self.losses_of(self.predictions)

    @cached_property
    def scored(self) -> Flags:
        """Per item: whether it has a combined forecast and an outcome."""
        return np.asarray(~np.isnan(self.losses).all(axis=1))

    @cached_property
    def summed_losses(self) -> Floats:
        """Per expert: its own loss, summed over all that it forecast."""
        totals = np.zeros(len(self.panel.names))
        for item, expert, forecasts, _ in self.batches():
            theirs = np.nansum(self.loss.evaluate(forecasts, self.targets[item]), axis=1)
            totals += np.bincount(expert, theirs, len(totals))
        return totals

    def losses_of(self, predictions: Floats) -> Floats:
        return self.loss.evaluate(predictions, self.targets)

    def table(
        self, certificates: Floats | None = None, where: Flags | None = None, *, sizes: bool = False
    ) -> pl.DataFrame:
        """A row per forecaster, over the items `where` allows. `certificates` is per expert.

        With `sizes`, each mean comes with its denominator, so that tables can be added up.
        """
        targets = self.targets if where is None else np.where(where[:, None], self.targets, np.nan)
        ours = self.loss.evaluate(self.predictions, targets)
        kinds = {"combined": self.predictions, "mean": self.mean, "median": self.median}
        everyone = np.zeros(len(targets), np.int64)
        count = len(self.panel.names)
        parts = [
            self.judge([Judged(each, targets, ours, everyone)], 1, sizes) for each in kinds.values()
        ]
        experts = (
            Judged(forecasts, targets[item], ours[item], expert)
            for item, expert, forecasts, _ in self.batches()
        )
        parts.append(self.judge(experts, count, sizes))
        certificate = np.full(len(kinds) + count, np.nan)
        if certificates is not None:
            certificate[len(kinds) :] = certificates
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        names = [*kinds, *map(str, self.panel.names)]
        table = pl.DataFrame({"name": names, "kind": [*kinds, *["expert"] * count], **columns})
        after = table.get_column_index("regret") + 1
        return table.insert_column(after, pl.Series("certificate", certificate)).fill_nan(None)

    def judge(
        self, batches: Iterable[Judged], count: int, sizes: bool = False
    ) -> dict[str, np.ndarray]:
        """Score each of `count` forecasters, and the combination on just what each one forecast."""
        totals: dict[str, Floats] = defaultdict(lambda: np.zeros(count))
        for batch in batches:
            for name, values in self._terms(batch):
                totals[name] += np.bincount(batch.who, values, count)
        scores: dict[str, np.ndarray] = {"forecasts": totals["forecasts"].astype(np.int64)}

        def average(name: str, total: Floats, size: Floats) -> None:
            scores[name] = total / np.where(size > 0, size, np.nan)
            if sizes:
                scores[f"{name}_size"] = size

        size = totals["forecasts" if self.levels is None else "cells"]
        average("loss", totals["theirs"], size)
        average("combined_loss", totals["ours"], size)
        scores["regret"] = totals["regret"]
        if self.levels is not None:
            average("weighted_interval_score", 2 * totals["theirs"], size)
            for name in central_intervals(self.levels):
                average(name, totals[name], totals[f"{name}_size"])
        return scores

    def _terms(self, batch: Judged) -> Iterator[tuple[str, ArrayLike]]:
        """What each forecast adds to its forecaster's totals."""
        forecasts, targets, ours, _ = batch
        theirs = self.loss.evaluate(forecasts, targets)
        judged = ~np.isnan(theirs + ours)
        theirs, ours = (np.where(judged, each, 0).sum(axis=1) for each in (theirs, ours))
        yield "forecasts", judged.any(axis=1)
        yield "theirs", theirs
        yield "ours", ours
        yield "regret", ours - theirs
        if self.levels is not None:
            yield "cells", judged.sum(axis=1)
            quantiles = np.where(judged, forecasts, np.nan)
            for name, inside in coverage(self.levels, quantiles, targets[:, 0]).items():
                yield name, inside == 1
                yield f"{name}_size", ~np.isnan(inside)

    def _issued(self, values: Floats) -> Floats:
        """A baseline as it would be issued: quantiles sorted, and probabilities summing to 1."""
        if self.levels is not None:
            ascending = np.sort(values, axis=1)
            values[~np.isnan(values)] = ascending[~np.isnan(ascending)]
        if isinstance(self.loss, Classes):
            values[values.sum(axis=1) == 0] = 1
            values /= values.sum(axis=1, keepdims=True)
        return values


def summed_certificates(scorecard: Scorecard, standings: Standings) -> Floats:
    """Per expert: its certificates summed over the series, where they cover all it is scored on."""
    panel = scorecard.panel
    certificates = np.bincount(standings.expert, standings.certificate, len(panel.names))
    unlearnt = (panel.due == NEVER) & ~np.isnan(scorecard.targets[:, 0])
    covered = np.ones(len(certificates), np.bool_)
    if unlearnt.any():
        for entries in scorecard.batches():
            covered[entries.expert[unlearnt[entries.item]]] = False
    return np.where(covered, certificates, np.nan)


def coverage(levels: Sequence[float], quantiles: Floats, outcomes: Floats) -> dict[str, Floats]:
    """For each central interval: 1 where it holds the outcome, 0 where not, NaN without an end."""
    covered = {}
    for name, ends in central_intervals(levels).items():
        low, high = quantiles[:, ends].T
        inside = (low <= outcomes) & (outcomes <= high)
        covered[name] = np.where(np.isnan(low + high), np.nan, inside)
    return covered


def central_intervals(levels: Sequence[float]) -> dict[str, tuple[int, int]]:
    """The columns at the ends of each central interval, narrowest first."""
    places = {round(level, 6): place for place, level in enumerate(levels)}
    return {
        f"coverage_{(2 * level - 1) * 100:g}": (places[round(1 - level, 6)], place)
        for level, place in places.items()
        if level > 0.5 and round(1 - level, 6) in places
    }

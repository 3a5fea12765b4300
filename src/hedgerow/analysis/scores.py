"""How the combination did, beside the mean, the median and each expert."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.analysis.coverage import interval_scores, quantile_scores
from hedgerow.engine.panel import NEVER, Panel, Standings
from hedgerow.engine.threads import even_shares
from hedgerow.losses import Loss, Pinball
from hedgerow.losses.distributions import Classes
from hedgerow.shapes import LARGEST, Flags, Floats, Integers, ranges

#: The forecasters that are numbered before the experts.
BASELINES = ("combined", "mean", "median")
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
    """The scores of some forecasts, before row weights."""

    item: Integers
    loss: Floats
    """Summed over the columns that the combination forecast too."""
    ours: Floats
    """The combination's loss on those columns."""
    size: Integers
    """What the loss is averaged over: its levels, or 1. It is 0 where there is no score."""
    others: Mapping[str, Floats]
    """Coverages and interval scores, or NaN."""
    are_quantiles: bool = False

    def terms(self, weight: Floats) -> Iterator[tuple[str, Floats, Floats | None]]:
        """What each forecast adds to each score's total and, if that is a mean, to its divisor."""
        size = weight * self.size
        counts = (size > 0).astype(np.float64)
        theirs, ours = (weight * np.where(counts, each, 0) for each in (self.loss, self.ours))
        yield "forecasts", counts, None
        yield "loss", theirs, size
        yield "combined_loss", ours, size
        yield "regret", ours - theirs, None
        if self.are_quantiles:
            yield "weighted_interval_score", 2 * theirs, size
        for name, values in self.others.items():
            # A coverage is a share of the outcomes, and no loss.
            size = ~np.isnan(values) * counts * (1.0 if name.startswith("coverage") else weight)
            yield name, np.where(size > 0, values * size, 0), size


@dataclass(frozen=True)
class Scorecard:
    """Judges `predictions`, which are items x columns, on a panel's outcomes."""

    panel: Panel
    loss: Loss
    predictions: Floats
    levels: Sequence[float] | None = None
    intervals: Mapping[str, Floats] = field(default_factory=dict, kw_only=True)
    """Per item: the ends of the combination's intervals, by names such as "lo-80"."""

    @cached_property
    def row_weight(self) -> Floats:
        """Per item. `losses` are not multiplied by it, but every total and mean is."""
        weights = self.panel.row_weight
        return np.ones(len(self.panel.outcomes)) if weights is None else weights

    @cached_property
    def kinds(self) -> list[str]:
        """Per expert: "shadow" if it is one in its latest round, and otherwise "expert"."""
        panel, shadows = self.panel, np.zeros(len(self.panel.names), np.bool_)
        if panel.shadowed is not None:
            order = np.argsort(panel.clock.repeat(np.diff(panel.roster_start)), kind="stable")
            shadows[panel.roster[order]] = panel.shadowed[order]
        return ["shadow" if shadow else "expert" for shadow in shadows]

    @cached_property
    def forecasters(self) -> pl.DataFrame:
        """The `name` and `kind` of the baselines, and then of the experts."""
        names = [*BASELINES, *map(str, self.panel.names)]
        return pl.DataFrame({"name": names, "kind": [*BASELINES, *self.kinds]})

    def forecasts(self) -> Iterator[tuple[Integers, Integers, Floats]]:
        """Some items at a time, which of the `forecasters` forecast each, and what they said."""
        item = np.arange(len(self.predictions))
        for who, forecasts in enumerate((self.predictions, self.mean, self.median)):
            yield item, np.full_like(item, who), forecasts
        for entries in self.batches():
            yield entries.item, entries.expert + len(BASELINES), entries.forecasts

    @cached_property
    def entries(self) -> Entries:
        return self.entries_in(np.arange(len(self.panel.clock)))

    def batches(self) -> Iterator[Entries]:
        """The entries, some rounds at a time. All at once they take four times the panel's room."""
        starts = self.panel.block_start
        for first, end in even_shares(starts, 1 + int(starts[-1]) // _BATCH_CELLS):
            yield self.entries_in(np.arange(first, end))

    def entries_in(self, rounds: Integers) -> Entries:
        panel = self.panel
        heights = panel.item_start[rounds + 1] - panel.item_start[rounds]
        round_, items = rounds.repeat(heights), ranges(panel.item_start[rounds], heights)
        width = panel.roster_start[round_ + 1] - panel.roster_start[round_]
        item = items.repeat(width)
        expert = panel.roster[ranges(panel.roster_start[round_], width)].astype(np.int64)
        above = (items - panel.item_start[round_]) * panel.columns * width
        position = ranges(panel.block_start[round_] + above, width)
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
        heard = replace(self, panel=replace(self.panel, forecasts=self.panel.heard))
        for item, _, forecasts, _ in heard.batches():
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
        """An item with a row weight of 0 has none."""
        return self.loss.targets(np.where(self.row_weight > 0, self.panel.outcomes, np.nan))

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
            totals += np.bincount(expert, theirs * self.row_weight[item], len(totals))
        return totals

    def losses_of(self, predictions: Floats) -> Floats:
        return self.loss.evaluate(predictions, self.targets)

    def judge(self, forecasts: Floats, item: Integers | None = None) -> Judged:
        """Forecasts of these items, or of all."""
        item = np.arange(len(forecasts)) if item is None else item
        targets, ours = self.targets[item], self.losses[item]
        theirs = self.loss.evaluate(forecasts, targets)
        both, outcomes = ~np.isnan(theirs + ours), targets[:, 0]
        theirs, ours = (np.where(both, each, 0).sum(axis=1) for each in (theirs, ours))
        if self.levels is not None:
            said = np.where(both, forecasts, np.nan)
            others = quantile_scores(self.levels, said, outcomes, self.intervals)
            return Judged(item, theirs, ours, both.sum(axis=1), others, are_quantiles=True)
        # Only the combination's own point forecasts have intervals.
        others = interval_scores(self.intervals if forecasts is self.predictions else {}, outcomes)
        if isinstance(self.loss, Pinball):
            others = quantile_scores([self.loss.quantile], forecasts, outcomes) | others
        return Judged(item, theirs, ours, np.minimum(both.sum(axis=1), 1), others)

    def table(
        self,
        certificates: Floats | None = None,
        where: Flags | None = None,
        *,
        sizes: bool = False,
        judged: Iterable[tuple[Integers, Judged]] = (),
    ) -> pl.DataFrame:
        """A row per forecaster, over the items `where` allows. `certificates` is per expert.

        With `sizes`, each mean comes with its denominator, so that tables can be added up.
        Forecasts that have a score of their own, as draws do, come already `judged`.
        """
        judged = judged or ((who, self.judge(said, item)) for item, who, said in self.forecasts())
        scores = self.totals(judged, len(self.forecasters), where, sizes=sizes)
        table = pl.DataFrame([*self.forecasters, *pl.DataFrame(scores)])
        certificate = np.full(table.height, np.nan)
        if certificates is not None:
            certificate[len(BASELINES) :] = certificates
        after = table.get_column_index("regret") + 1
        return table.insert_column(after, pl.Series("certificate", certificate)).fill_nan(None)

    def totals(
        self,
        judged: Iterable[tuple[Integers, Judged]],
        count: int,
        where: Flags | None = None,
        *,
        sizes: bool = False,
    ) -> dict[str, np.ndarray]:
        """The scores of `count` groups, from forecasts that each come with their group's number."""
        weight = self.row_weight if where is None else self.row_weight * where
        sums: dict[str, Floats] = defaultdict(lambda: np.zeros(count))
        for group, batch in judged:
            for name, total, size in batch.terms(weight[batch.item]):
                sums[name] += np.bincount(group, total, count)
                if size is not None:
                    sums[f"{name}_size"] += np.bincount(group, size, count)
        scores = {name: each for name, each in sums.items() if sizes or not name.endswith("_size")}
        for name in scores:
            if (size := sums.get(f"{name}_size")) is not None:
                scores[name] = sums[name] / np.where(size > 0, size, np.nan)
        return scores | {"forecasts": sums["forecasts"].astype(np.int64)}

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
    if panel.shadowed is not None:
        covered[panel.roster[panel.shadowed]] = False
    if unlearnt.any():
        for entries in scorecard.batches():
            covered[entries.expert[unlearnt[entries.item]]] = False
    return np.where(covered, certificates, np.nan)

"""How the combination did, beside the mean, the median and each expert."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from hedgerow.analysis.coverage import interval_scores, quantile_scores
from hedgerow.engine.panel import NEVER, Panel, Standings
from hedgerow.engine.threads import even_shares
from hedgerow.losses import Loss, Pinball
from hedgerow.losses.distributions import Classes
from hedgerow.shapes import LARGEST, Flags, Floats, Integers, ranges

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
    weight: Floats | None = None
    """The row weights, if they differ."""
    ends: Mapping[str, Floats] | None = None
    """The intervals around point forecasts, if they have any."""


class Term(NamedTuple):
    """What each forecast adds to a score's total and, if the score is a mean, to its divisor."""

    name: str
    values: ArrayLike
    size: ArrayLike | None = None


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
        count, weight = len(self.panel.names), self.row_weight
        parts = [
            self.judge([Judged(each, targets, ours, everyone, weight, ends)], 1, sizes)
            for each, ends in zip(kinds.values(), (self.intervals, None, None), strict=True)
        ]
        experts = (
            Judged(forecasts, targets[item], ours[item], expert, weight[item])
            for item, expert, forecasts, _ in self.batches()
        )
        parts.append(self.judge(experts, count, sizes))
        certificate = np.full(len(kinds) + count, np.nan)
        if certificates is not None:
            certificate[len(kinds) :] = certificates
        columns = pl.concat(map(pl.DataFrame, parts), how="diagonal")
        names = [*kinds, *map(str, self.panel.names)]
        table = pl.DataFrame({"name": names, "kind": [*kinds, *self.kinds]}).hstack(columns)
        after = table.get_column_index("regret") + 1
        return table.insert_column(after, pl.Series("certificate", certificate)).fill_nan(None)

    def judge(
        self, batches: Iterable[Judged], count: int, sizes: bool = False
    ) -> dict[str, np.ndarray]:
        """Score each of `count` forecasters, and the combination on just what each one forecast."""
        totals: dict[str, Floats] = defaultdict(lambda: np.zeros((2, count)))
        for batch in batches:
            for name, values, size in self._terms(batch):
                totals[name][0] += np.bincount(batch.who, values, count)
                if size is not None:
                    totals[name][1] += np.bincount(batch.who, size, count)
        scores: dict[str, np.ndarray] = {}
        for name, (total, size) in totals.items():
            if name in ("forecasts", "regret"):
                scores[name] = total.astype(np.int64) if name == "forecasts" else total
                continue
            scores[name] = total / np.where(size > 0, size, np.nan)
            if sizes:
                scores[f"{name}_size"] = size
        return scores

    def _terms(self, batch: Judged) -> Iterator[Term]:
        """What each forecast adds to its forecaster's totals."""
        forecasts, targets, ours, _, weight, _ = batch
        weight = np.ones(len(forecasts)) if weight is None else weight
        theirs = self.loss.evaluate(forecasts, targets)
        judged = ~np.isnan(theirs + ours)
        theirs, ours = (weight * np.where(judged, each, 0).sum(axis=1) for each in (theirs, ours))
        # Pinball loss is averaged over the levels, and other losses are summed over the columns.
        size = weight * (judged.any(axis=1) if self.levels is None else judged.sum(axis=1))
        yield Term("forecasts", judged.any(axis=1))
        yield Term("loss", theirs, size)
        yield Term("combined_loss", ours, size)
        yield Term("regret", ours - theirs)
        if self.levels is not None:
            yield Term("weighted_interval_score", 2 * theirs, size)
        for name, values in self._calibration(np.where(judged, forecasts, np.nan), batch).items():
            given = ~np.isnan(values)
            # A coverage is a share of the outcomes, and no loss.
            size = given * (1.0 if name.startswith("coverage") else weight)
            yield Term(name, np.where(given, values * size, 0), size)

    def _calibration(self, forecasts: Floats, batch: Judged) -> dict[str, Floats]:
        outcomes = batch.targets[:, 0]
        if self.levels is not None:
            return quantile_scores(self.levels, forecasts, outcomes, self.intervals)
        scores = interval_scores(batch.ends or {}, outcomes)
        if isinstance(self.loss, Pinball):
            return quantile_scores([self.loss.quantile], forecasts, outcomes) | scores
        return scores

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

"""How the combination did, beside the mean, the median and each expert."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from hedgerow.engine.panel import NEVER, Panel, Standings
from hedgerow.losses import Loss
from hedgerow.losses.distributions import Classes
from hedgerow.shapes import LARGEST, Flags, Floats, Integers


class Entries(NamedTuple):
    """One for each item and each expert who forecast it, sorted by item."""

    item: Integers
    expert: Integers
    forecasts: Floats
    """Entries x columns."""
    position: Integers
    """Entries x columns: where each number lies in the panel's blocks."""


@dataclass(frozen=True)
class Scorecard:
    """Judges `predictions`, which are items x columns, on a panel's outcomes."""

    panel: Panel
    loss: Loss
    predictions: Floats
    levels: Sequence[float] | None = None

    @cached_property
    def entries(self) -> Entries:
        panel = self.panel
        round_ = np.repeat(np.arange(len(panel.clock)), np.diff(panel.item_start))
        width = np.diff(panel.roster_start)[round_]
        before = np.cumsum(width) - width
        item = np.repeat(np.arange(len(width)), width)
        seat = np.arange(len(item)) - before[item]
        position = (before[item] * panel.columns + seat)[:, None]
        position = position + width[item, None] * np.arange(panel.columns)
        forecasts = panel.forecasts[position]
        present = np.abs(forecasts) < LARGEST
        forecasts[~present] = np.nan
        entries = Entries(
            item,
            panel.roster[panel.roster_start[round_][item] + seat].astype(np.int64),
            forecasts,
            position,
        )
        made = present.any(axis=1)
        return entries if made.all() else Entries(*(each[made] for each in entries))

    @cached_property
    def mean(self) -> Floats:
        item, _, forecasts, _ = self.entries
        starts = np.flatnonzero(np.diff(item, prepend=-1))
        counts = np.add.reduceat(~np.isnan(forecasts), starts, dtype=np.float64)
        totals = np.add.reduceat(np.nan_to_num(forecasts), starts)
        values = np.full(self.predictions.shape, np.nan)
        values[item[starts]] = totals / np.where(counts > 0, counts, np.nan)
        return self._issued(values)

    @cached_property
    def median(self) -> Floats:
        item, _, forecasts, _ = self.entries
        cells = pl.DataFrame(forecasts, orient="row").fill_nan(None)
        medians = cells.with_columns(item=pl.Series(item).set_sorted()).group_by("item").median()
        values = np.full(self.predictions.shape, np.nan)
        values[medians["item"].to_numpy()] = medians.drop("item").to_numpy()
        return self._issued(values)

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
        (item, expert, forecasts, _), count = self.entries, len(self.panel.names)
        parts = [self.judge(each, targets, ours, everyone, 1, sizes) for each in kinds.values()]
        parts.append(self.judge(forecasts, targets[item], ours[item], expert, count, sizes))
        certificate = np.full(len(kinds) + count, np.nan)
        if certificates is not None:
            certificate[len(kinds) :] = certificates
        columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        names = [*kinds, *map(str, self.panel.names)]
        table = pl.DataFrame({"name": names, "kind": [*kinds, *["expert"] * count], **columns})
        after = table.get_column_index("regret") + 1
        return table.insert_column(after, pl.Series("certificate", certificate)).fill_nan(None)

    def judge(
        self,
        forecasts: Floats,
        targets: Floats,
        ours: Floats,
        who: Integers,
        count: int,
        sizes: bool = False,
    ) -> dict[str, np.ndarray]:
        """Score each of `count` forecasters, and the combination on just what each one forecast."""

        def total(values: ArrayLike) -> Floats:
            return np.bincount(who, values, count).astype(np.float64)

        def average(name: str, values: ArrayLike, size: Floats) -> None:
            scores[name] = total(values) / np.where(size > 0, size, np.nan)
            if sizes:
                scores[f"{name}_size"] = size

        theirs = self.loss.evaluate(forecasts, targets)
        judged = ~np.isnan(theirs + ours)
        theirs, ours = (np.where(judged, each, 0).sum(axis=1) for each in (theirs, ours))
        made = total(judged.any(axis=1))
        size = made if self.levels is None else total(judged.sum(axis=1))
        scores: dict[str, np.ndarray] = {"forecasts": made.astype(np.int64)}
        average("loss", theirs, size)
        average("combined_loss", ours, size)
        scores["regret"] = total(ours - theirs)
        if self.levels is not None:
            average("weighted_interval_score", 2 * theirs, size)
            for name, (low, high) in central_intervals(self.levels).items():
                outcome, both = targets[:, low], judged[:, low] & judged[:, high]
                inside = (forecasts[:, low] <= outcome) & (outcome <= forecasts[:, high])
                average(name, inside & both, total(both))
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
    panel, entries = scorecard.panel, scorecard.entries
    certificates = np.bincount(standings.expert, standings.certificate, len(panel.names))
    unlearnt = (panel.due == NEVER) & ~np.isnan(scorecard.targets[:, 0])
    covered = np.ones(len(certificates), np.bool_)
    covered[entries.expert[unlearnt[entries.item]]] = False
    return np.where(covered, certificates, np.nan)


def central_intervals(levels: Sequence[float]) -> dict[str, tuple[int, int]]:
    """The columns at the ends of each central interval, narrowest first."""
    places = {round(level, 6): place for place, level in enumerate(levels)}
    return {
        f"coverage_{(2 * level - 1) * 100:g}": (places[round(1 - level, 6)], place)
        for level, place in places.items()
        if level > 0.5 and round(1 - level, 6) in places
    }

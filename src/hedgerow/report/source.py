"""A finished run in the one shape that the report reads, whether of a table or of arrays."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from hedgerow.analysis.issued import Issued
from hedgerow.analysis.scores import Entries, Scorecard, summed_certificates
from hedgerow.engine.backtest import Trace
from hedgerow.engine.panel import Panel
from hedgerow.engine.revisions import Revisions
from hedgerow.errors import InputError
from hedgerow.losses.point import Linear
from hedgerow.losses.thresholds import Thresholds
from hedgerow.report.wording import distinct_labels, key_labels
from hedgerow.rules import Rule
from hedgerow.shapes import Flags, Floats, Integers, ranges
from hedgerow.tables.cells.times import holds_dates, parse_times
from hedgerow.tables.frames import Restore, unchanged


@dataclass(frozen=True, kw_only=True)
class Source:
    rule: Rule
    card: Scorecard
    trace: Trace
    """Only its program, weights, adjustments and standings, which a state's history has too."""
    times: pl.Series
    """Per item: the time of its round, on the local clock."""
    instants: pl.Series | None = None
    """The same in UTC, if the table's zone is known."""
    order: Integers
    """Per item: its rank in the user's order, which within a round is not the panel's."""
    item_times: pl.Series
    """Per item: its own time, which is later than its round's where a round is a period."""
    keys: pl.DataFrame
    """Per item: what tells it from the others of its series, as the table wrote it."""
    target_times: pl.Series | None = None
    item_keys: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The keys that tell the items of one round apart."""
    dated: tuple[str, ...] = ()
    """The keys that are the items' times and targets."""
    series_keys: pl.DataFrame = field(default_factory=pl.DataFrame)
    classes: tuple[str, ...] | None = None
    revisions: Revisions | None = None
    notes: tuple[str, ...] = ()
    roles: Mapping[str, str] = field(default_factory=dict)
    timing: str
    issued: Issued | None = None
    """What was made of the rule's output, if that is what the page is about."""
    contexts: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Per item: the context columns."""
    means: pl.DataFrame | None = None
    """For samples: the mean of the draws, as `forecast`, by `item` and the expert's `code`."""
    restore: Restore = unchanged
    trials: Callable[[], pl.DataFrame] = pl.DataFrame
    """Finds the shadows' rows of the result's scores, which say whether each would have helped."""
    alerts: Callable[[], pl.DataFrame] = pl.DataFrame
    """Finds each alert's `time`, on the local clock, its `kind` and its `message`."""

    @property
    def panel(self) -> Panel:
        return self.card.panel

    @property
    def losses_only(self) -> bool:
        """Whether the experts gave losses rather than forecasts, as they do to `allocate`."""
        return isinstance(self.card.loss, Linear)

    @property
    def measure(self) -> str:
        return self.issued.measure if self.issued else f"{self.card.loss.name} loss"

    @property
    def are_draws(self) -> bool:
        return self.issued is not None and self.issued.are_draws

    @cached_property
    def scoring(self) -> "Source":
        """The source of every figure in the units of `measure`."""
        return replace(self, card=self.issued.score_card(self.card)) if self.issued else self

    @property
    def thresholds(self) -> tuple[str, ...] | None:
        if not isinstance(loss := self.card.loss, Thresholds):
            return None
        named = self.issued and self.issued.thresholds
        return named or tuple(f"{each:.12g}" for each in loss.thresholds)

    @cached_property
    def experts(self) -> pl.Series:
        """Per expert: a label that fits a chart."""
        # A bare number would read as a quantity.
        names = pl.Series(map(str, self.panel.names), dtype=pl.String)
        marks = pl.Series(
            [" (shadow)" * shadow for shadow in self.shadows.tolist()], dtype=pl.String
        )
        return distinct_labels(names.str.replace(r"^\d+$", "expert $0")) + marks

    @cached_property
    def shadows(self) -> Flags:
        """Per expert: whether it is scored but gets no weight."""
        return np.array([kind == "shadow" for kind in self.card.kinds], np.bool_)

    @cached_property
    def series_names(self) -> pl.Series:
        telling = pl.DataFrame([key for key in self.series_keys if key.n_unique() > 1])
        return key_labels(telling) if telling.width else pl.Series([""])

    @cached_property
    def key_times(self) -> dict[str, pl.Series]:
        """The `item_keys` that hold times, read on the local clock."""
        read = dict(zip(self.dated, (self.item_times, self.target_times), strict=False))
        found = {key.name: read.get(key.name) for key in self.item_keys}
        for key in self.item_keys.drop(self.dated, strict=False):
            with suppress(InputError):  # Dates that read both ways are only labels.
                found[key.name] = parse_times(key, wall_clock=True) if holds_dates(key) else None
        return {name: times for name, times in found.items() if times is not None}

    def item_labels(self, items: Integers) -> pl.Series:
        return key_labels(self.keys[items], self.dated[1:]).alias("item")

    @cached_property
    def item_round(self) -> Integers:
        return self.panel.per_item(np.arange(len(self.panel.clock)))

    @cached_property
    def item_series(self) -> Integers:
        return self.panel.series[self.item_round]

    @cached_property
    def item_clock(self) -> Integers:
        return self.panel.clock[self.item_round]

    @cached_property
    def entry_weights(self) -> Floats:
        return self.weights_of(self.card.entries)

    def weights_of(self, entries: Entries) -> Floats:
        """Per entry: its weight, averaged over the columns that were issued."""
        issued = np.isfinite(self.card.predictions).sum(axis=1).clip(min=1)
        return np.asarray(self.trace.weights[entries.position].sum(axis=1) / issued[entries.item])

    def entries_of(self, items: Integers) -> Entries:
        """As the rule saw them, with NaN for the forecasts of shadow experts."""
        first, end = np.searchsorted(self.card.entries.item, [items, items + 1])
        entries = Entries._make(each[ranges(first, end - first)] for each in self.card.entries)
        hidden = np.isnan(self.panel.heard[entries.position])
        return entries._replace(forecasts=np.where(hidden, np.nan, entries.forecasts))

    def items_of(self, series: int | None) -> slice:
        """Those of one series, or with None of all."""
        ends = [0, len(self.panel.pool)] if series is None else [series, series + 1]
        return slice(*np.searchsorted(self.item_series, ends))

    @cached_property
    def entry_losses(self) -> Floats:
        """Per entry: the expert's loss. Like all below, it is times the row's weight."""
        return self._summed(self._cell_losses, self.card.entries.item)

    @cached_property
    def entry_regrets(self) -> Floats:
        """Per entry: our loss minus the expert's, on the cells that it forecast."""
        item = self.card.entries.item
        return self._summed(self.card.losses[item] - self._cell_losses, item)

    @cached_property
    def item_losses(self) -> Floats:
        return self._summed(self.card.losses)

    @cached_property
    def baseline_regrets(self) -> dict[str, Floats]:
        """Per item: our loss minus each baseline's."""
        ours, losses_of = self.card.losses, self.card.losses_of
        return {name: self._summed(ours - losses_of(said)) for name, said in self.baselines.items()}

    @cached_property
    def _cell_losses(self) -> Floats:
        entries = self.card.entries
        return self.card.loss.evaluate(entries.forecasts, self.card.targets[entries.item])

    def _summed(self, cells: Floats, items: Integers | slice = slice(None)) -> Floats:
        return np.asarray(np.nansum(cells, axis=1) * self.card.row_weight[items])

    @cached_property
    def baselines(self) -> dict[str, Floats]:
        """The median of losses is not a loss that any weights could have promised."""
        if self.issued and self.losses_only:
            return {name: scores[:, None] for name, scores in self.issued.baselines.items()}
        mean = {"mean": self.card.mean}
        return mean if self.losses_only else mean | {"median": self.card.median}

    @cached_property
    def certificates(self) -> Floats:
        """Per expert: the ceiling on its regret over all series, or NaN."""
        if self.revisions is not None or self.issued:
            return np.full(len(self.experts), np.nan)
        return summed_certificates(self.card, self.trace.standings)

    @cached_property
    def scores(self) -> pl.DataFrame:
        """The scores of the combination and, under the charts' labels and codes, the experts."""
        table = self.card.table(self.certificates)
        experts = table.tail(len(self.experts)).with_columns(name=self.experts)
        return pl.concat([table.head(1), experts.with_row_index("code")], how="diagonal")

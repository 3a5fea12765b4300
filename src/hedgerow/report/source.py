"""A finished run in the one shape that the report reads, whether of a table or of arrays."""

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
from hedgerow.results import Result
from hedgerow.shapes import Flags, Floats, Integers, ranges
from hedgerow.tables.cells.times import holds_dates, parse_times


@dataclass(frozen=True, kw_only=True)
class Source:
    card: Scorecard
    trace: Trace
    """Of a state's latest rounds, only the weights and the adjustments."""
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
    notes: tuple[str, ...] = ()
    timing: str
    issued: Issued | None = None
    """What was made of the rule's output, if that is what the page is about."""
    contexts: pl.DataFrame = field(default_factory=pl.DataFrame)
    """Per item: the context columns."""
    result: Result | None = None
    """If it is a table's."""

    @property
    def panel(self) -> Panel:
        return self.card.panel

    @property
    def revisions(self) -> Revisions | None:
        return self.result.prepared.revisions if self.result else None

    @property
    def samples(self) -> pl.DataFrame | None:
        return self.result.prepared.samples if self.result else None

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
        marks = pl.Series(np.where(self.shadows, " (shadow)", ""))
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
    def items(self) -> pl.DataFrame:
        """Each `item`'s `round`, `series`, `clock` and `time`."""
        panel, round_ = self.panel, self.panel.per_item(np.arange(len(self.panel.clock)))
        columns = {"round": round_, "series": panel.series[round_], "clock": panel.clock[round_]}
        return pl.DataFrame({"item": np.arange(len(round_)), **columns, "time": self.times})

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

    def summed(self, cells: Floats, items: Integers | slice = slice(None)) -> Floats:
        """Each row's losses or regrets over its columns, times its item's row weight."""
        return np.asarray(np.nansum(cells, axis=1) * self.card.row_weight[items])

    @cached_property
    def baselines(self) -> dict[str, Floats]:
        """The median of losses is not a loss that any weights could have promised."""
        if self.issued and self.losses_only:
            return {name: scores[:, None] for name, scores in self.issued.baselines.items()}
        mean = {"mean": self.card.mean}
        return mean if self.losses_only else mean | {"median": self.card.median}

    @cached_property
    def scores(self) -> pl.DataFrame:
        """The scores of the combination and, under the charts' labels and codes, the experts."""
        is_certified = self.revisions is None and not self.issued
        ceilings = summed_certificates(self.card, self.trace.standings) if is_certified else None
        table = self.card.table(ceilings)
        experts = table.tail(len(self.experts)).with_columns(name=self.experts)
        experts = experts.with_columns(code=pl.int_range(pl.len()))
        return pl.concat([table.head(1), experts], how="diagonal")

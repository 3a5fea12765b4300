"""A table's result and an array run, in one shape."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl

from hedgerow.analysis.issued import Issued
from hedgerow.analysis.scores import Entries, Scorecard, summed_certificates
from hedgerow.engine.backtest import Trace, backtest
from hedgerow.engine.inputs import Arrays
from hedgerow.engine.panel import Panel
from hedgerow.engine.revisions import Revisions
from hedgerow.errors import InputError
from hedgerow.losses import Loss
from hedgerow.losses.distributions import Classes, Quantiles
from hedgerow.losses.point import Linear
from hedgerow.losses.thresholds import Thresholds
from hedgerow.report.wording import distinct_labels, key_labels
from hedgerow.rules import Extras, Rule
from hedgerow.shapes import LARGEST, Flags, Floats, Integers, ranges
from hedgerow.tables.alerts import Noticed
from hedgerow.tables.cells.times import has_zone, parse_times
from hedgerow.tables.frames import Restore, unchanged
from hedgerow.tables.options import several
from hedgerow.tables.prepared import Prepared
from hedgerow.tables.wording import counted


class FinishedTable(Protocol):
    """What the report reads of a `Result`."""

    prepared: Prepared
    rule: Rule
    trace: Trace

    @property
    def scorecard(self) -> Scorecard: ...

    @property
    def notes(self) -> tuple[str, ...]: ...

    @property
    def polars(self) -> "FinishedTable": ...

    @property
    def scores(self) -> Any: ...

    @property
    def noticed(self) -> Noticed: ...


@runtime_checkable
class FinishedDraws(Protocol):
    """What the report also reads of a `SampleResult`."""

    def issued(self) -> Issued: ...


@runtime_checkable
class FinishedArrays(Protocol):
    """What the report reads of a `Run`."""

    data: Arrays
    rule: Rule
    loss: Loss
    delay: int
    extras: Extras
    predictions: Floats
    notes: tuple[str, ...]

    @property
    def context(self) -> np.ndarray | None: ...


Finished = FinishedTable | FinishedArrays


@dataclass(frozen=True, kw_only=True)
class Source:
    rule: Rule
    card: Scorecard
    trace: Trace
    """Only its program, weights, adjustments and standings, which a state's history has too."""
    times: pl.Series
    """Per item: the time of its round, on the local clock."""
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

    def item_labels(self, items: Integers) -> pl.Series:
        return key_labels(self.keys[items], self.dated[1:]).alias("item")

    @cached_property
    def item_series(self) -> Integers:
        return np.repeat(self.panel.series, np.diff(self.panel.item_start))

    @cached_property
    def item_clock(self) -> Integers:
        return np.repeat(self.panel.clock, np.diff(self.panel.item_start))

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


def source_of(shown: Finished, issued: Issued | None = None) -> Source:
    issued = shown.issued() if isinstance(shown, FinishedDraws) else issued
    source = _of_run(shown) if isinstance(shown, FinishedArrays) else _of_result(shown)
    if issued is None:
        return source
    return replace(source, card=issued.forecast_card(source.card), issued=issued)


def _of_result(result: FinishedTable) -> Source:
    prepared, roles = result.prepared, result.prepared.roles
    times = own = prepared.times
    written = prepared.layout.written
    if roles.time and (roles.round or prepared.options.time_zone or has_zone(written[roles.time])):
        own = _local(prepared, roles.time)
        times = own if roles.round is None else own.dt.truncate(roles.round)
    keys = prepared.keys.drop(roles.series)
    targets = None if roles.target_time is None else _local(prepared, roles.target_time)
    return Source(
        rule=result.rule,
        card=result.scorecard,
        trace=result.trace,
        times=times,
        item_times=own,
        keys=keys
        if roles.time in keys.columns
        else pl.DataFrame([times.alias("row number"), *keys]),
        order=prepared.layout.item,
        target_times=None if targets is None or targets.has_nulls() else targets,
        item_keys=keys.drop([] if roles.round else several(roles.time), strict=False),
        dated=tuple(filter(None, (roles.time, roles.target_time))),
        series_keys=prepared.series_keys,
        classes=prepared.classes,
        revisions=prepared.revisions,
        notes=result.notes,
        roles=roles.describe(),
        timing=prepared.timing,
        contexts=prepared.layout.select(roles.context, prepared.layout.item),
        means=_means(prepared),
        restore=prepared.restore,
        trials=lambda: result.polars.scores.filter(kind="shadow"),
        alerts=lambda: _alerts(result, times),
    )


def _alerts(result: FinishedTable, local: pl.Series) -> pl.DataFrame:
    """One about an outcome that came after the latest round goes with that round."""
    noticed, clocks = result.noticed, pl.DataFrame({"own": result.prepared.times, "local": local})
    times = noticed.times.replace(*clocks.unique("own")).fill_null(local.max())
    return noticed.table.select("kind", "message").with_columns(time=times)


def _means(prepared: Prepared) -> pl.DataFrame | None:
    if (samples := prepared.samples) is None:
        return None
    places = pl.DataFrame({"item": prepared.layout.item}).with_row_index("place")
    return samples.join(places.cast({"item": samples["item"].dtype}), "item").select(
        item=pl.col("place").cast(pl.Int64),
        code=pl.col("expert").cast(pl.Enum(map(str, prepared.panel.names))).to_physical().cast(int),
        forecast=pl.col("value").list.mean(),
    )


def _local(prepared: Prepared, column: str) -> pl.Series:
    """Per item: its time on the table's own clock. Midnight in Paris is the day before in UTC."""
    written, time_format = prepared.layout.written[column], prepared.options.time_format
    return parse_times(written, time_format=time_format, wall_clock=True)[prepared.layout.item]


def _of_run(run: FinishedArrays) -> Source:
    rows = np.flatnonzero((np.abs(run.data.forecasts) < LARGEST).any(axis=(1, 2)))
    if not len(rows):
        raise InputError("No expert made a forecast, so there is nothing to show.")
    loss, panel = run.loss, _panel(run, rows)
    trace = backtest(run.rule, loss, panel, extras=run.extras)
    issued = run.predictions.reshape(-1, loss.columns)[rows]
    rounding = 1e-8 * np.nanmedian(np.abs(issued))
    if not np.allclose(trace.predictions, issued, atol=rounding, equal_nan=True):
        raise InputError("The forecasts were changed in place after this run. Combine a copy.")
    levels = loss.levels if isinstance(loss, Quantiles) else None
    return Source(
        rule=run.rule,
        card=Scorecard(panel, loss, issued, levels, intervals=trace.intervals),
        trace=trace,
        times=(times := pl.Series("round", rows)),
        item_times=times,
        keys=times.to_frame(),
        order=rows,
        classes=tuple(map(str, range(loss.columns))) if isinstance(loss, Classes) else None,
        contexts=pl.DataFrame() if run.context is None else _contexts(run.context[rows]),
        notes=(*run.notes, *_gaps(run, rows)),
        timing=f"Each outcome was used with a delay of {run.delay}. Rounds count from 0.",
    )


def _contexts(given: np.ndarray) -> pl.DataFrame:
    """As text, since a column may mix it with numbers."""
    columns = {f"context {k}": [*map(str, column)] for k, column in enumerate(given.T)}
    return pl.DataFrame(columns).select(pl.all().replace(["None", "nan"], None))


def _gaps(run: FinishedArrays, rows: Integers) -> list[str]:
    """What a table's notes would say of the rows that had no forecast or no outcome."""
    targets = run.data.targets[:, 0]
    counts = {
        "had no forecast, and so no result": len(targets) - len(rows),
        "had no usable outcome, and taught nothing": np.count_nonzero(np.isnan(targets[rows])),
    }
    return [f"{counted(count, 'row')} {what}." for what, count in counts.items() if count]


def _panel(run: FinishedArrays, rows: Integers) -> Panel:
    """These rows of a run, as one series."""
    forecasts, outcomes = run.data.forecasts[rows], run.data.outcomes[rows]
    rounds, columns, width = forecasts.shape
    edges = np.arange(rounds + 1)
    return Panel(
        names=range(width),
        pool=np.zeros(1, np.int64),
        series=np.zeros(rounds, np.int64),
        clock=edges[:-1],
        item_start=edges,
        roster_start=edges * width,
        roster=np.tile(np.arange(width), rounds),
        forecasts=forecasts.reshape(-1),
        outcomes=np.where(np.abs(outcomes) < LARGEST, outcomes, np.nan),
        due=edges[:-1] + min(run.delay, rounds),
        columns=columns,
        row_weight=None if run.data.row_weight is None else run.data.row_weight[rows],
        context=None if run.data.context is None else run.data.context[rows],
    )

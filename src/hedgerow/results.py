"""What combining a table gives."""

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hedgerow import rules
from hedgerow.analysis.scores import Scorecard, summed_certificates
from hedgerow.engine.backtest import backtest
from hedgerow.files.loading import load_any
from hedgerow.report.reportable import Reportable
from hedgerow.rules import Rule
from hedgerow.shapes import Floats, Integers
from hedgerow.tables.evaluation import Evaluation, Period
from hedgerow.tables.extension import extended, read_new
from hedgerow.tables.forks import refuse_stalled_polars
from hedgerow.tables.frames import restorer, to_polars, unchanged
from hedgerow.tables.layout import TableLayout, beside
from hedgerow.tables.options import Names
from hedgerow.tables.prepared import Prepared, pack_rows
from hedgerow.tables.wording import counted

_FRAMES = ("table", "pending", "weights", "scores", "standings", "adjustments")


class Result(Reportable):
    """One rule's run over a table. Its frames are of the table's kind, and built on first use."""

    def __init__(
        self, prepared: Prepared, rule: str | Rule = "auto", threads: int | None = None
    ) -> None:
        self.prepared = prepared
        self.rule = rules.resolve(rule)
        self.rule.check(prepared.loss)
        panel, loss = prepared.panel, prepared.loss
        self.trace = backtest(self.rule, loss, panel, revisions=prepared.revisions, threads=threads)
        self.scorecard = Scorecard(panel, loss, self.trace.predictions, prepared.levels)
        self._threads, self._restore = threads, prepared.restore

    @cached_property
    def table(self) -> Any:
        """The key columns, `combined`, and the outcome."""
        return self._give(self._table)

    @cached_property
    def pending(self) -> Any:
        """The rows of `table` that have no outcome yet."""
        outcome = self._table[str(self.prepared.roles.outcome)]
        return self._give(self._table.filter(outcome.is_null()))

    @cached_property
    def weights(self) -> Any:
        """The key columns, `expert` and `weight`, for every forecast that was made."""
        entries, layout = self.scorecard.entries, self.prepared.layout
        made = ~np.isnan(entries.forecasts) & layout.given[layout.item[entries.item]]
        entry, column = np.nonzero(made)
        item = layout.item[entries.item[entry]]
        order = layout.order(item)
        entry, column = entry[order], column[order]
        weight = pl.Series("weight", self.trace.weights[entries.position[entry, column]])
        keys = layout.keys(item[order], column)
        return self._give(beside(*keys, self._names.gather(entries.expert[entry]), weight))

    @cached_property
    def scores(self) -> Any:
        """The combination, the mean, the median and each expert, judged on the same forecasts."""
        certificates = None
        if self.prepared.revisions is None:
            certificates = summed_certificates(self.scorecard, self.trace.standings)
        return self._restore(self.scorecard.table(certificates))

    @cached_property
    def standings(self) -> Any:
        """Who is trusted now: each expert's weight, regret and certificate in each series."""
        standings = self.trace.standings
        keys = (column.gather(standings.series) for column in self.prepared.series_keys)
        numbers = (
            pl.Series(name, getattr(standings, name), nan_to_null=True)
            for name in ("weight", "regret", "certificate")
        )
        return self._give(beside(*keys, self._names.gather(standings.expert), *numbers))

    @cached_property
    def adjustments(self) -> Any:
        """The key columns, and whatever besides the weights moved each combined forecast."""
        layout = self.prepared.layout
        item, column = layout.in_order(layout.given)
        moves = (
            pl.Series(name, layout.spread(values)[item, column], nan_to_null=True)
            for name, values in self.trace.adjustments.items()
        )
        return self._give(beside(*layout.keys(item, column), *moves))

    @property
    def notes(self) -> tuple[str, ...]:
        """What was skipped, repeated or normalised."""
        return self.prepared.notes

    @property
    def loss_name(self) -> str:
        return f"{self.prepared.loss.name} loss"

    @property
    def description(self) -> str:
        """Which column played which role, and when outcomes were taken as known."""
        roles = [f"{role}: {names}" for role, names in self.prepared.roles.describe().items()]
        return "\n".join([*roles, self.prepared.timing])

    @cached_property
    def polars(self) -> "Result":
        """The same result, giving polars frames."""
        twin = copy(self)
        twin._restore = unchanged
        for name in _FRAMES:
            vars(twin).pop(name, None)
        return twin

    def evaluate(
        self,
        metrics: Names = None,
        by: Names = None,
        last: Period = None,
        *,
        seasonality: int = 1,
        history: Any = None,
    ) -> Any:
        """A row for each forecaster and a column for each metric, with `combined_*` beside it.

        Args:
            metrics: Any of "mae", "rmse", "wape", "bias", "mase" and "rmsse". By default, all.
            by: Key or kept columns, each value of which is measured apart.
            last: Only each series' latest rounds, such as 4, or the latest period, such as "28d".
            seasonality: The steps in a season, for the naive forecast that scales MASE and RMSSE.
            history: A table or path of the outcomes that scale them. By default, the table's own.
        """
        history = load_any(history, None, self.prepared.options, None, None)[0]
        asked = Evaluation.of(self.prepared.roles, metrics, by, last, seasonality, history)
        return self._restore(asked.table(self.prepared, self.scorecard), asked.by)

    def predict(self, frame: Any) -> Any:
        """Combine new rows, using every outcome so far. They teach nothing and are not kept."""
        refuse_stalled_polars()
        table = to_polars(frame)
        rows = read_new(table, self.prepared)
        if len(rows.forecasts.value) or not (rows.roles.long or rows.roles.experts):
            new = pack_rows(rows)
            panel, revisions, items = extended(self.prepared, new)
            loss = self.prepared.loss
            trace = backtest(self.rule, loss, panel, revisions=revisions, threads=self._threads)
            card = Scorecard(panel, loss, trace.predictions)
            combined = self._new_table(new, card, trace.weights, items)
        else:
            combined = TableLayout.of(rows, np.empty(0, np.int64)).table(self.trace.predictions[:0])
        written = [name for name in rows.roles.passed_through if name in table]
        return restorer(frame)(combined, written)

    def __repr__(self) -> str:
        panel, losses = self.prepared.panel, self.polars.scores["name", "loss"].head(3).drop_nulls()
        scores = ", ".join(f"{name} {loss:.4g}" for name, loss in losses.rows())
        return (
            f"<Result of {self.rule.name} under {self.loss_name}: "
            f"{counted(len(panel.names), 'expert')}, {len(panel.pool):,} series, "
            f"{counted(len(panel.clock), 'round')}, {counted(len(self.notes), 'note')}\n"
            f" loss: {scores or 'no outcomes yet'}>"
        )

    def _new_table(
        self, new: Prepared, card: Scorecard, weights: Floats, items: Integers
    ) -> pl.DataFrame:
        """`items` finds the new rows in a run over the old and the new."""
        return new.layout.table(card.predictions[items])

    def _give(self, table: pl.DataFrame) -> Any:
        return self._restore(table, self.prepared.roles.passed_through)

    @cached_property
    def _table(self) -> pl.DataFrame:
        return self.prepared.layout.table(self.trace.predictions)

    @cached_property
    def _names(self) -> pl.Series:
        return pl.Series("expert", self.prepared.panel.names, dtype=pl.String)

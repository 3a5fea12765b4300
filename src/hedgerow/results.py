"""What combining a table gives."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hedgerow import rules
from hedgerow.analysis.leaders import without
from hedgerow.analysis.scores import Scorecard, summed_certificates
from hedgerow.engine.backtest import Resumption, backtest
from hedgerow.files.loading import load
from hedgerow.reportable import Reportable
from hedgerow.rules import Extras, Rule
from hedgerow.shapes import Flags, Floats
from hedgerow.tables.alerts import Noticed, noticed
from hedgerow.tables.evaluation import Evaluation, Period
from hedgerow.tables.extension import Learnt, following, read_new
from hedgerow.tables.extras import ends_of
from hedgerow.tables.forks import refuse_stalled_polars
from hedgerow.tables.frames import restorer, to_polars, unchanged
from hedgerow.tables.layout import beside
from hedgerow.tables.options import Names
from hedgerow.tables.prepared import Prepared, no_experts, notes_on_items, unforecast
from hedgerow.tables.wording import counted

_FRAMES = ("table", "pending", "weights", "scores", "standings", "adjustments", "alerts")


class Result(Reportable):
    """One rule's run over a table. Its frames are of the table's kind, and built on first use."""

    def __init__(
        self,
        prepared: Prepared,
        rule: str | Rule = "auto",
        threads: int | None = None,
        resume: Resumption | None = None,
    ) -> None:
        self.prepared, self.rule = prepared, rules.resolve(rule)
        self._threads, self._restore = threads, prepared.restore
        self.trace = backtest(
            self.rule,
            prepared.loss,
            prepared.panel,
            extras=prepared.extras,
            revisions=prepared.revisions,
            resume=resume,
            threads=threads,
        )

    @property
    def extras(self) -> Extras:
        return self.prepared.extras

    @cached_property
    def scorecard(self) -> Scorecard:
        panel, loss, levels = self.prepared.panel, self.prepared.loss, self.prepared.levels
        ends = {} if self.prepared.samples is not None else self.intervals
        return Scorecard(panel, loss, self.trace.predictions, levels, intervals=ends)

    @cached_property
    def intervals(self) -> dict[str, Floats]:
        """Per item of the panel: the ends of its intervals, by names such as "lo-80"."""
        ends = ends_of(self.prepared.options)
        if self.prepared.levels is None:
            missing = np.full(len(self.trace.predictions), np.nan)
            return {name: self.trace.intervals.get(name, missing) for name in ends}
        places = self.prepared.layout.columns.places_of(ends)
        return {name: self.trace.predictions[:, place] for name, place in places.items()}

    @cached_property
    def table(self) -> Any:
        """The key columns, `combined`, the ends of its intervals, and the outcome."""
        return self._give(self._table)

    @cached_property
    def pending(self) -> Any:
        """The rows of `table` that have no outcome yet."""
        outcome = self._table[str(self.prepared.roles.outcome)]
        return self._give(self._table.filter(outcome.is_null()))

    @cached_property
    def weights(self) -> Any:
        """The keys, the contexts, `expert` and `weight`, for every forecast that was made."""
        entries, layout = self.scorecard.entries, self.prepared.layout
        made = ~np.isnan(entries.forecasts) & layout.given[layout.item[entries.item]]
        entry, column = np.nonzero(made)
        item = layout.item[entries.item[entry]]
        order = layout.order(item)
        entry, column = entry[order], column[order]
        weight = pl.Series("weight", self.trace.weights[entries.position[entry, column]])
        keys = *layout.keys(item[order], column), *layout.contexts(item[order])
        return self._give(beside(*keys, self._names.gather(entries.expert[entry]), weight))

    @cached_property
    def scores(self) -> Any:
        """The combination, the mean, the median and each expert, judged on the same forecasts.

        A shadow's row also has `combined_loss_if_added` and `would_help`.
        """
        scores = self._scores()
        return self._restore(self._with_trials(scores) if "shadow" in scores["kind"] else scores)

    @cached_property
    def standings(self) -> Any:
        """Who is trusted now: each expert's weight, regret and certificate in each series."""
        standings = without(self.trace.standings, np.array(self.scorecard.kinds) == "shadow")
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

    @cached_property
    def alerts(self) -> Any:
        """`time`, the series, `expert`, `kind` and `message`, for what was unlike its own past."""
        return self._restore(self.noticed.table)

    @cached_property
    def noticed(self) -> Noticed:
        return noticed(self.prepared, self.scorecard)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was skipped, repeated or normalised."""
        weights, least = self.prepared.panel.row_weight, self.extras.min_experts
        counts = {
            f"got no forecast, since fewer than {counted(least, 'expert')} took part": (
                least and np.isnan(self.trace.predictions).all(axis=1).sum()
            ),
            "had a row weight of 0 or none, and counted neither in learning nor in scores": (
                0 if weights is None else np.count_nonzero(weights == 0)
            ),
        }
        return (*self.prepared.notes, *notes_on_items(counts))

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
        history = load(history, None, self.prepared.options).frame
        asked = Evaluation.of(self.prepared.roles, metrics, by, last, seasonality, history)
        return self._restore(asked.table(self.prepared, self.scorecard), asked.by)

    def predict(self, frame: Any) -> Any:
        """Combine new rows, using every outcome so far. They teach nothing and are not kept."""
        refuse_stalled_polars()
        table = to_polars(frame)
        rows = read_new(table, self.prepared)
        if len(rows.forecasts.value):
            new = following(rows, self._past, self.prepared)
            combined = self._run(new, self._past.resumption(new.panel))._table
        elif rows.roles.long or rows.roles.experts:
            combined = unforecast(rows, self.prepared.options)
        else:
            raise no_experts()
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

    def _run(self, prepared: Prepared, resume: Resumption | None = None) -> "Result":
        """The same rule on other rounds."""
        return Result(prepared, self.rule, self._threads, resume)

    @cached_property
    def _past(self) -> Learnt:
        return Learnt.of(self.prepared, self.trace.final)

    def _scores(self, where: Flags | None = None) -> pl.DataFrame:
        certificates = None
        if self.prepared.revisions is None and where is None:
            certificates = summed_certificates(self.scorecard, self.trace.standings)
        return self.scorecard.table(certificates, where)

    def _with_trials(self, scores: pl.DataFrame) -> pl.DataFrame:
        """Run the rule again with each shadow in turn let in, from the start."""
        panel, scored = self.prepared.panel, self.scorecard.scored
        first, rows = scores.height - len(panel.names), (scores["kind"] == "shadow").arg_true()

        def losses(shadowed: Flags | None) -> Floats:
            trial = self._run(replace(self.prepared, panel=replace(panel, shadowed=shadowed)))
            return trial._scores(scored)["combined_loss"].to_numpy()

        ours = scores["combined_loss"].to_numpy()
        # A stored state may have issued other forecasts than a backtest of it does.
        without = losses(panel.shadowed) if self.trace.replayed else ours
        change = np.full(scores.height, np.nan)
        for row in rows:
            change[row] = (losses(panel.shadowed & (panel.roster != row - first)) - without)[row]
        changes = pl.Series(change, nan_to_null=True)
        return scores.with_columns(combined_loss_if_added=changes + ours, would_help=changes < 0)

    def _give(self, table: pl.DataFrame) -> Any:
        return self._restore(table, self.prepared.roles.passed_through)

    @cached_property
    def _table(self) -> pl.DataFrame:
        return self.prepared.layout.table(self.trace.predictions, self.intervals)

    @cached_property
    def _names(self) -> pl.Series:
        return pl.Series("expert", self.prepared.panel.names, dtype=pl.String)

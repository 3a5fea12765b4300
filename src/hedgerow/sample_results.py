"""What combining a table of samples gives: draws from the weighted mixture, scored by the CRPS."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hedgerow.analysis.coverage import interval_scores
from hedgerow.analysis.issued import Issued, by_item
from hedgerow.analysis.scores import BASELINES, Judged
from hedgerow.engine.backtest import Resumption
from hedgerow.results import Result
from hedgerow.rules import Rule
from hedgerow.shapes import Flags, Floats, Integers
from hedgerow.tables.extras import ends_of
from hedgerow.tables.layout import beside
from hedgerow.tables.prepared import Prepared
from hedgerow.tables.samples.draws import SUMMARY_LEVELS, Samples
from hedgerow.tables.samples.mixture import allot, numbered, take


def result_of(prepared: Prepared, rule: str | Rule, threads: int | None) -> Result:
    return (Result if prepared.samples is None else SampleResult)(prepared, rule, threads)


class SampleResult(Result):
    """Its scorecard and standings are those of the quantiles from which the weights were learnt."""

    @cached_property
    def weights(self) -> Any:
        """The keys, the contexts, `expert`, and as `weight` the expert's share of the draws."""
        layout, pair = self.prepared.layout, ["item", "expert"]
        allotted = allot(self._heard.drop("path", "value"))
        shares = self._entries.select(pair).join(allotted, pair, "left", maintain_order="left")
        item, weight = shares["item"].to_numpy(), (shares["count"] / shares["total"]).fill_null(0)
        keys = *layout.select(layout.roles.keys, item), *layout.contexts(item)
        return self._give(beside(*keys, shares["expert"], weight.alias("weight")))

    @cached_property
    def intervals(self) -> dict[str, Floats]:
        """The quantiles of the combined draws."""
        if not self._ends:
            return {}
        return dict(zip(self._ends, self._quantiles([*self._ends.values()]).T, strict=True))

    @cached_property
    def adjustments(self) -> Any:
        """Only the key columns, since nothing but the weights moves a draw."""
        return self._give(self.prepared.keys)

    @property
    def loss_name(self) -> str:
        return "CRPS"

    def issued(self) -> Issued:
        """The draws' own quantiles and scores, for the report."""
        who, judged = self._judged
        rows = self.scorecard.forecasters[who].with_columns(item=judged.item, loss=judged.loss)
        forecasts = self._quantiles(SUMMARY_LEVELS)
        return Issued(measure=self.loss_name, forecasts=forecasts, judged=rows, are_draws=True)

    def _run(self, prepared: Prepared, resume: Resumption | None = None) -> Result:
        return SampleResult(prepared, self.rule, self._threads, resume)

    def _scores(self, where: Flags | None = None) -> pl.DataFrame:
        """The CRPS of the combination, of an equal mixture as the `mean`, and of each expert."""
        scores = self.scorecard.table(where=where, judged=[self._judged])
        return scores.filter(pl.col("kind") != "median")

    @property
    def _ends(self) -> dict[str, float]:
        return ends_of(self.prepared.options)

    def _quantiles(self, levels: Sequence[float]) -> Floats:
        """Items x levels, of the combined draws."""
        drawn = _pooled(self._taken)
        quantiles = Samples.of(drawn["value"]).quantiles(levels)
        return by_item(drawn["place"].to_numpy(), quantiles, len(self.trace.predictions))

    @cached_property
    def _taken(self) -> pl.DataFrame:
        return _mixed(self._heard)

    @cached_property
    def _judged(self) -> tuple[Integers, Judged]:
        """Whose each sample is, among the scorecard's forecasters, and its scores."""
        mixtures = self._taken, _mixed(self._heard.with_columns(weight=1.0))
        parts = [_pooled(each).with_columns(who=who) for who, each in enumerate(mixtures)]
        drawn = pl.concat([*parts, self._entries["place", "value", "who"]], how="vertical_relaxed")
        item, who = drawn["place"].to_numpy(), drawn["who"].to_numpy()
        samples, outcomes = Samples.of(drawn["value"]), self.prepared.panel.outcomes[item]
        loss = samples.crps(outcomes)
        ours = by_item(item[who == 0], loss[who == 0], len(self.trace.predictions))[item]
        ends = dict(zip(self._ends, samples.quantiles([*self._ends.values()]).T, strict=True))
        size = np.isfinite(loss + ours).astype(np.int64)
        return who, Judged(item, loss, ours, size, interval_scores(ends, outcomes))

    @cached_property
    def _entries(self) -> pl.DataFrame:
        """Each expert's sample of each item, with its weight, and whether it may be drawn from.

        `item` is the layout's number, and `place` the panel's.
        """
        prepared, entries = self.prepared, self.scorecard.entries
        assert prepared.samples is not None
        panel, weights = prepared.panel, self.trace.weights
        rounds = panel.per_item(np.arange(len(panel.clock)))
        heard = panel.heard[entries.position[:, 0]] + self.trace.predictions[entries.item, 0]
        weighted = pl.DataFrame(
            {
                "item": prepared.layout.item[entries.item],
                "expert": self._names[entries.expert],
                "place": entries.item,
                "who": entries.expert + len(BASELINES),
                "round": rounds[entries.item],
                "weight": weights[entries.position].mean(axis=1),
                "heard": ~np.isnan(heard),
            }
        )
        samples = prepared.samples.cast({"item": pl.Int64})
        return samples.join(weighted, ["item", "expert"], maintain_order="left")

    @cached_property
    def _heard(self) -> pl.DataFrame:
        draws = pl.col("value").list
        heard = self._entries.filter("heard")
        return heard.with_columns(total=draws.len().max().over("round"), centre=draws.mean())

    @cached_property
    def _table(self) -> pl.DataFrame:
        """The keys, the draw's number, the kept columns, `combined`, its ends and the outcome."""
        layout, roles = self.prepared.layout, self.prepared.roles
        items = pl.DataFrame({"item": np.flatnonzero(layout.given[:, 0])})
        draws = items.join(numbered(self._taken), "item", "left").sort("item", "sample")
        item = draws["item"].to_numpy()
        kept = [name for name in roles.kept if name not in (*roles.keys, roles.cell, roles.outcome)]
        return beside(
            *layout.select(roles.keys, item),
            draws["sample"].alias(str(roles.sample)),
            *layout.select(kept, item),
            draws["value"].alias("combined"),
            *layout.bounds(self.intervals, item),
            *layout.outcome(item),
        )


def _mixed(entries: pl.DataFrame) -> pl.DataFrame:
    return take(entries, allot(entries.drop("path", "value").with_row_index("entry")))


def _pooled(taken: pl.DataFrame) -> pl.DataFrame:
    return taken.group_by("place").agg(pl.col("value").explode()).sort("place")

"""What combining a table of samples gives: draws from the weighted mixture, scored by the CRPS."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hedgerow.analysis.coverage import interval_scores
from hedgerow.analysis.issued import Issued, by_item
from hedgerow.engine.backtest import Resumption
from hedgerow.results import Result
from hedgerow.rules import Rule
from hedgerow.shapes import Flags, Floats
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
        item, count = self.prepared.layout.item, self.prepared.layout.items.height
        *mixtures, experts = self._judged
        ours, mean = (by_item(each, each["loss"].to_numpy(), count)[item] for each in mixtures)
        places = pl.DataFrame({"item": item}).with_row_index("place")
        return Issued(
            measure=self.loss_name,
            forecasts=self._quantiles(SUMMARY_LEVELS),
            scores=ours,
            baselines={"mean": mean},
            experts=experts.join(places, "item").select("name", "loss", item="place"),
            are_draws=True,
        )

    def _run(self, prepared: Prepared, resume: Resumption | None = None) -> Result:
        return SampleResult(prepared, self.rule, self._threads, resume)

    def _scores(self, where: Flags | None = None) -> pl.DataFrame:
        """The CRPS of the combination, of an equal mixture as the `mean`, and of each expert."""
        card, parts = self.scorecard, self._judged
        items = pl.DataFrame({"item": self.prepared.layout.item, "weight": card.row_weight})
        items = items.filter(card.scored if where is None else card.scored & where)
        ours = parts[0].select("item", combined_loss="loss").join(items, "item")
        weight, covered = pl.col("weight"), pl.col("^coverage_.*$")
        losses = pl.col("loss", "combined_loss"), pl.col("^interval_score_.*$")
        totals = (
            pl.concat(parts)
            .join(ours, "item")
            .group_by("name", "kind")
            .agg(
                *((each * weight).sum() / weight.sum() for each in losses),
                covered.mean(),
                forecasts=pl.len().cast(pl.Int64),
                regret=(weight * (pl.col("combined_loss") - pl.col("loss"))).sum(),
            )
        )
        kinds = [*self._mixtures, *card.kinds]
        everyone = pl.DataFrame({"name": [*self._mixtures, *self._names], "kind": kinds})
        scores = everyone.join(totals, ["name", "kind"], "left", maintain_order="left")
        return scores.select(
            "name",
            "kind",
            pl.col("forecasts").fill_null(0),
            "loss",
            "combined_loss",
            pl.col("regret").fill_null(0),
            pl.lit(None, pl.Float64).alias("certificate"),
            *parts[0].drop("item", "name", "kind", "loss").columns,
        )

    @property
    def _ends(self) -> dict[str, float]:
        return ends_of(self.prepared.options)

    def _quantiles(self, levels: Sequence[float]) -> Floats:
        """Items x levels, of the combined draws."""
        drawn, layout = self._mixtures["combined"], self.prepared.layout
        quantiles = Samples.of(drawn["value"]).quantiles(levels)
        return by_item(drawn, quantiles, layout.items.height)[layout.item]

    @cached_property
    def _taken(self) -> pl.DataFrame:
        return _mixed(self._heard)

    @cached_property
    def _mixtures(self) -> dict[str, pl.DataFrame]:
        taken = {"combined": self._taken, "mean": _mixed(self._heard.with_columns(weight=1.0))}
        return {
            name: each.group_by("item").agg(pl.col("value").explode()).sort("item")
            for name, each in taken.items()
        }

    @cached_property
    def _judged(self) -> list[pl.DataFrame]:
        """The scores item by item: of the combination, of the equal mixture, and of the experts."""
        code = self._entries["expert"].cast(pl.Enum(self._names)).to_physical()
        kinds = pl.Series(self.scorecard.kinds)[code]
        parts = [self._judge(drawn, name, name) for name, drawn in self._mixtures.items()]
        return [*parts, self._judge(self._entries, self._entries["expert"], kinds)]

    def _judge(
        self, drawn: pl.DataFrame, name: str | pl.Series, kind: str | pl.Series
    ) -> pl.DataFrame:
        outcomes = self.prepared.layout.items["outcome"][drawn["item"]].to_numpy()
        samples = Samples.of(drawn["value"])
        ends = dict(zip(self._ends, samples.quantiles([*self._ends.values()]).T, strict=True))
        scores = {"loss": samples.crps(outcomes)} | interval_scores(ends, outcomes)
        judged = drawn.select("item", name=pl.lit(name), kind=pl.lit(kind))
        return judged.hstack(pl.DataFrame(scores, nan_to_null=True))

    @cached_property
    def _entries(self) -> pl.DataFrame:
        """Each expert's sample of each item, with its weight, and whether it may be drawn from."""
        prepared, entries = self.prepared, self.scorecard.entries
        assert prepared.samples is not None
        panel, weights = prepared.panel, self.trace.weights
        rounds = panel.per_item(np.arange(len(panel.clock)))
        heard = panel.heard[entries.position[:, 0]] + self.trace.predictions[entries.item, 0]
        weighted = pl.DataFrame(
            {
                "item": prepared.layout.item[entries.item],
                "expert": self._names[entries.expert],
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

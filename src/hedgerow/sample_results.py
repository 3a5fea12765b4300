"""What combining a table of samples gives: draws from the weighted mixture, scored by the CRPS."""

from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hedgerow.analysis.issued import Issued, by_item
from hedgerow.analysis.scores import Scorecard
from hedgerow.results import Result
from hedgerow.rules import Rule
from hedgerow.shapes import Floats, Integers
from hedgerow.tables.layout import beside
from hedgerow.tables.prepared import Prepared
from hedgerow.tables.samples.draws import Samples
from hedgerow.tables.samples.mixture import allot, numbered, take


def result_of(prepared: Prepared, rule: str | Rule, threads: int | None) -> Result:
    return (Result if prepared.samples is None else SampleResult)(prepared, rule, threads)


class SampleResult(Result):
    """Its scorecard and standings are those of the quantiles from which the weights were learnt."""

    @cached_property
    def weights(self) -> Any:
        """The key columns, `expert`, and as `weight` the expert's share of the draws."""
        allotted, layout = allot(self._entries.drop("path", "value")), self.prepared.layout
        keys = layout.select(layout.roles.keys, allotted["item"].to_numpy())
        weight = (allotted["count"] / allotted["total"]).alias("weight")
        return self._give(beside(*keys, allotted["expert"], weight))

    @cached_property
    def scores(self) -> Any:
        """The CRPS of the combination, of an equal mixture as the `mean`, and of each expert."""
        parts = self._judged
        judged = pl.concat(parts).join(
            parts[0].select("item", combined_loss="loss"), "item", maintain_order="left"
        )
        scores = judged.group_by("name", "kind", maintain_order=True).agg(
            pl.col("loss").count().cast(pl.Int64).alias("forecasts"),
            pl.mean("loss", "combined_loss"),
            regret=(pl.col("combined_loss") - pl.col("loss")).sum(),
        )
        return self._restore(scores.with_columns(certificate=pl.lit(None, pl.Float64)))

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
        drawn = self._mixtures["combined"]
        places = pl.DataFrame({"item": item}).with_row_index("place")
        return Issued(
            measure=self.loss_name,
            forecasts=by_item(drawn, Samples.of(drawn["value"]).quantiles(), count)[item],
            scores=ours,
            baselines={"mean": mean},
            experts=experts.join(places, "item").select("name", "loss", item="place"),
            are_draws=True,
        )

    @cached_property
    def _mixtures(self) -> dict[str, pl.DataFrame]:
        weighted = {"combined": self._entries, "mean": self._entries.with_columns(weight=1.0)}
        return {
            name: _mixed(entries).group_by("item").agg(pl.col("value").explode())
            for name, entries in weighted.items()
        }

    @cached_property
    def _judged(self) -> list[pl.DataFrame]:
        """The CRPS item by item: of the combination, of the equal mixture, and of the experts."""
        experts = self._entries.sort(pl.col("expert").cast(pl.Enum(self._names)), "item")
        parts = [self._crps(drawn, name, name) for name, drawn in self._mixtures.items()]
        return [*parts, self._crps(experts, experts["expert"], "expert")]

    @cached_property
    def _entries(self) -> pl.DataFrame:
        items = np.arange(len(self.prepared.layout.item))
        return _weighted(self.prepared, self.scorecard, self.trace.weights, items)

    @cached_property
    def _table(self) -> pl.DataFrame:
        return _laid_out(self.prepared, self._entries)

    def _new_table(
        self, new: Prepared, card: Scorecard, weights: Floats, items: Integers
    ) -> pl.DataFrame:
        return _laid_out(new, _weighted(new, card, weights, items))

    def _crps(self, drawn: pl.DataFrame, name: str | pl.Series, kind: str) -> pl.DataFrame:
        outcomes = self.prepared.layout.items["outcome"][drawn["item"]].to_numpy()
        loss = pl.Series(Samples.of(drawn["value"]).crps(outcomes), nan_to_null=True)
        return drawn.select("item", name=pl.lit(name), kind=pl.lit(kind), loss=loss)


def _weighted(
    prepared: Prepared, card: Scorecard, weights: Floats, items: Integers
) -> pl.DataFrame:
    """Each expert's sample of each item, with its weight. `items` finds them in the card."""
    assert prepared.samples is not None
    entries, panel = card.entries, prepared.panel
    weighted = pl.DataFrame({"at": entries.item}).with_columns(
        expert=pl.Series(card.panel.names, dtype=pl.String)[entries.expert],
        weight=weights[entries.position].mean(axis=1),
    )
    rounds = np.arange(len(panel.clock)).repeat(np.diff(panel.item_start))
    places = pl.DataFrame({"at": items, "item": prepared.layout.item, "round": rounds})
    samples = prepared.samples.cast({"item": pl.Int64})
    weighted = weighted.join(places, "at").drop("at")
    draws = pl.col("value").list
    return samples.join(weighted, ["item", "expert"], maintain_order="left").with_columns(
        total=draws.len().max().over("round"), centre=draws.mean()
    )


def _mixed(entries: pl.DataFrame) -> pl.DataFrame:
    return take(entries, allot(entries.drop("path", "value").with_row_index("entry")))


def _laid_out(prepared: Prepared, entries: pl.DataFrame) -> pl.DataFrame:
    """The keys, the draw's number, the kept columns, `combined` and the outcome."""
    layout, roles = prepared.layout, prepared.roles
    items = pl.DataFrame({"item": np.flatnonzero(layout.given[:, 0])})
    draws = items.join(numbered(_mixed(entries)), "item", "left").sort("item", "sample")
    item = draws["item"].to_numpy()
    kept = [name for name in roles.kept if name not in (*roles.keys, roles.cell, roles.outcome)]
    outcome = [layout.items["outcome"][item].alias(roles.outcome)] if roles.outcome else []
    return beside(
        *layout.select(roles.keys, item),
        draws["sample"].alias(str(roles.sample)),
        *layout.select(kept, item),
        draws["value"].alias("combined"),
        *outcome,
    )

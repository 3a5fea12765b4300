"""The rule's run over one question, and its results in the hub's terms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from hedgerow.hubs.question_table import QuestionTable
from hedgerow.hubs.submission import within_limits
from hedgerow.results import Result
from hedgerow.rules import Rule
from hedgerow.shapes import Floats


@dataclass(frozen=True, eq=False)
class QuestionRun(QuestionTable):
    rule: Rule
    threads: int | None

    @cached_property
    def result(self) -> Result:
        return Result(self._prepared(), rule=self.rule, threads=self.threads)

    @cached_property
    def items(self) -> pl.DataFrame:
        """`tasks` in the order of the result's items, and whether each had `enough` experts."""
        keys = self.result.prepared.keys
        task = keys.join(self._keys.with_row_index("task"), keys.columns, maintain_order="left")
        experts = np.bincount(self.result.scorecard.entries.item, minlength=keys.height)
        enough = experts >= self.season.choices.min_experts
        items = self.tasks[task["task"]].with_columns(enough=enough).with_row_index("item")
        return items.with_columns(pl.col("enough").all().over(self._whole))

    @cached_property
    def places(self) -> pl.DataFrame:
        """`cells` with the `item` and `column` of the result that each is in."""
        column = pl.lit(0, pl.UInt32)
        if self._labels:
            labels = self.result.prepared.layout.columns.labels
            assert labels is not None
            places = {label: place for place, label in enumerate(labels)}
            column = self._label.replace_strict(places, return_dtype=pl.UInt32)
        items = self.items.select("task", "item", "enough")
        return self.cells.join(items, "task", maintain_order="left").with_columns(column=column)

    @cached_property
    def place_of_cell(self) -> pl.DataFrame:
        """The `item` and `column` of each of the season's cells, or nulls."""
        cells = self.season.forecasts.cells.select("cell")
        return cells.join(self.places, "cell", "left", maintain_order="left")["item", "column"]

    @cached_property
    def issued(self) -> Floats:
        """Items x columns: the combined forecasts as the hub takes them."""
        hub, values = self.season.hub, self.result.trace.predictions
        values = np.expm1(values) if self.on_log_scale else values
        value = pl.lit(pl.Series(values[self.places["item"], self.places["column"]]))
        cells = self.places.with_columns(value=within_limits(hub, value))
        if self.question.output_type == "pmf" or (self.share and self.form != "quantile"):
            parts = (
                (pl.col("value") / pl.col("value").sum()).fill_nan(1 / pl.len()).over(self._whole)
            )
            cells = cells.with_columns(value=parts)
        issued = np.full(values.shape, np.nan)
        issued[cells["item"], cells["column"]] = cells["value"]
        return issued

    @cached_property
    def weights(self) -> pl.DataFrame:
        """item, column, model_id and weight. A sample's weight is the mean over its summary."""
        entries, names = self.result.scorecard.entries, self.result.prepared.panel.names
        weights = np.where(
            np.isnan(entries.forecasts), np.nan, self.result.trace.weights[entries.position]
        )
        if self.form == "sample":
            weights = weights.mean(axis=1, keepdims=True)
        entry, column = np.nonzero(~np.isnan(weights))
        found = {"item": entries.item[entry], "column": column, "weight": weights[entry, column]}
        model_id = pl.Series(names, dtype=pl.Categorical)[entries.expert[entry]]
        return pl.DataFrame(found).cast({pl.Int64: pl.UInt32}).with_columns(model_id=model_id)

    @property
    def starts_afresh(self) -> bool:
        """Whether there are outcomes, but none in any series of the last round."""
        is_last = self.items[self.season.hub.round_id] == self.season.day
        taught = self.items.filter(~is_last & pl.Series(self.result.scorecard.scored))
        continued = self.items.filter(is_last).join(taught, self._roles[0], "semi")
        return continued.is_empty() and not taught.is_empty()

    @property
    def thresholds(self) -> tuple[str, ...] | None:
        """The hub's names for a cdf's columns."""
        names = self.places.unique("column").sort("column")["output_type_id"]
        return tuple(names) if self.form == "cdf" else None

    @property
    def _whole(self) -> list[str]:
        """The task ids of forecasts that go together: a task's, or those of a share's classes."""
        return [name for name in self.season.hub.task_ids if name != self.share]

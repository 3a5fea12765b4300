"""The rule's run over one question: a table of cells goes in, and their values come out."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hedgerow.analysis.scores import Entries
from hedgerow.errors import InputError
from hedgerow.hubs.config.tasks import Question, as_date
from hedgerow.hubs.season import Season
from hedgerow.hubs.submission import within_limits
from hedgerow.hubs.target_data import calendar
from hedgerow.hubs.target_data.outcomes import Matcher, TaskOutcomes
from hedgerow.results import Result
from hedgerow.rules import Rule
from hedgerow.shapes import Floats, narrowed
from hedgerow.tables.options import Options
from hedgerow.tables.prepared import Prepared, pack_rows
from hedgerow.tables.roles.resolve import resolve
from hedgerow.tables.rows.clean import clean
from hedgerow.tables.rows.experts import ForecastCells
from hedgerow.tables.samples.draws import SUMMARY_LEVELS

#: For each output type: the role of output_type_id, and the loss.
_FORMS = {
    "quantile": ("level", "pinball"),
    "sample": ("level", "pinball"),
    "pmf": ("category", "log"),
    "cdf": ("threshold", "brier"),
    "mean": (None, "square"),
    "median": (None, "absolute"),
}
#: Quantiles keep their meaning on another scale. Means and probabilities do not.
_SCALABLE = ("quantile", "median", "sample")
#: Outcomes are of another quantity if more than this share lie outside the range of the forecasts.
_MOST_OUTSIDE = 0.1
#: Scenario hubs ask for the levels 0 and 1, which are learnt as the nearest that a rule takes.
_LEAST_LEVEL = 1e-6


@dataclass(frozen=True, eq=False)
class QuestionRun:
    season: Season
    question: Question
    rule: Rule
    threads: int | None

    @cached_property
    def share(self) -> str | None:
        """The task id over which this target's forecasts sum to 1."""
        is_amount = self.question.output_type not in ("pmf", "cdf")
        return self.season.share(self.question.target) if is_amount else None

    @cached_property
    def form(self) -> str:
        """The output type that it is learnt as. A few counts cannot judge a share's spread."""
        kind = self.question.output_type
        return "mean" if self.share and kind == "sample" else kind

    @property
    def on_log_scale(self) -> bool:
        return self.season.choices.log_scale and self.form in _SCALABLE and not self.share

    def scaled(self, values: Floats) -> Floats:
        """Values on the scale of learning and scoring."""
        if self.on_log_scale and (values <= -1).any():
            raise InputError(
                f"--scale log takes log(1 + x), and {self.question} has the value "
                f"{np.nanmin(values):g}. Leave the flag out."
            )
        return np.log1p(values) if self.on_log_scale else values

    @cached_property
    def rows(self) -> pl.DataFrame:
        """The forecasts that are combined."""
        season = self.season
        is_sample = self.question.output_type == "sample"
        rows = season.combinable(season.forecasts.samples) if is_sample else season.eligible
        return rows.filter(pl.col("request").is_in(season.hub.requests_of(self.question)))

    @cached_property
    def cells(self) -> pl.DataFrame:
        """The cells that some expert forecast, each with the number of its `task`."""
        cells = self.season.forecasts.cells
        cells = cells.filter(np.bincount(self.rows["cell"], minlength=cells.height) > 0)
        return cells.with_columns(pl.col("task").rank("dense") - 1)

    @cached_property
    def tasks(self) -> pl.DataFrame:
        hub = self.season.hub
        tasks = self.cells.unique("task", keep="first").sort("task")
        tasks = tasks.select("task", "request", *hub.task_ids)
        return calendar.with_dates(hub, self.question.time_unit, tasks)

    @cached_property
    def result(self) -> Result:
        return Result(self._prepared(), rule=self.rule, threads=self.threads)

    @cached_property
    def items(self) -> pl.DataFrame:
        """`tasks` in the order of the result's items, and whether each had `enough` experts."""
        keys = self.result.prepared.keys
        task = keys.join(self._keys.with_row_index("task"), keys.columns, maintain_order="left")
        experts = np.bincount(self._entries.item, minlength=keys.height)
        enough = experts >= self.season.choices.min_experts
        items = self.tasks[task["task"]].with_columns(enough=enough).with_row_index("item")
        return items.with_columns(pl.col("enough").all().over(self._whole))

    @cached_property
    def places(self) -> pl.DataFrame:
        """The `cells` of the season's `days`, with the `item` and `column` that each is in."""
        column = pl.lit(0, pl.UInt32)
        if self._labels:
            labels = self.result.prepared.layout.columns.labels
            assert labels is not None
            places = {label: place for place, label in enumerate(labels)}
            column = self._label.replace_strict(places, return_dtype=pl.UInt32)
        items = self.items.filter(pl.col(self.season.hub.round_id).is_in(self.season.days))
        cells = self.cells.join(items.select("task", "item", "enough"), "task")
        # Cells are numbered as the files give them, which must not decide the order of a sum.
        return cells.with_columns(column=column).sort("item", "column")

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
        entries, names = self._entries, self.result.prepared.panel.names
        weights = np.where(
            np.isnan(entries.forecasts), np.nan, self.result.trace.weights[entries.position]
        )
        if self.form == "sample":
            weights = weights.mean(axis=1, keepdims=True)
        entry, column = np.nonzero(~np.isnan(weights))
        found = {"item": entries.item[entry], "column": column, "weight": weights[entry, column]}
        model_id = pl.Series(names, dtype=self.season.model_ids.dtype)[entries.expert[entry]]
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

    @cached_property
    def _entries(self) -> Entries:
        """Those of the season's `days`."""
        card, days = self.result.scorecard, self.result.prepared.keys[self.season.hub.round_id]
        days = days[card.panel.item_start[:-1]]
        return card.entries_in(np.flatnonzero(days >= date.fromisoformat(self.season.days[0])))

    @property
    def _whole(self) -> list[str]:
        """The task ids of forecasts that go together: a task's, or those of a share's classes."""
        return [name for name in self.season.hub.task_ids if name != self.share]

    @cached_property
    def _labels(self) -> dict[str, float | str]:
        """The levels, classes or thresholds. Thresholds such as weeks go by their place."""
        hub = self.season.hub
        if self.form not in ("quantile", "pmf", "cdf"):
            return {}
        listed = (hub.requests[at].output_type_ids for at in hub.requests_of(self.question))
        ids = pl.Series([each for names in listed for each in names]).unique(maintain_order=True)
        if self.form == "pmf":
            return {each: each for each in ids if each in self.cells["output_type_id"]}
        numbers = ids.cast(pl.Float64, strict=False)
        if self.form == "quantile":
            numbers = numbers.clip(_LEAST_LEVEL, 1 - _LEAST_LEVEL)
        return dict(
            zip(ids, map(float, range(len(ids))) if numbers.has_nulls() else numbers, strict=True)
        )

    @property
    def _label(self) -> pl.Expr:
        return pl.col("output_type_id").replace_strict(self._labels)

    @cached_property
    def _roles(self) -> tuple[list[str], list[str]]:
        """The series, and the items. The classes of a share are items, and so share weights."""
        hub = self.season.hub
        series = list(dict.fromkeys(n for n in (*hub.series, "horizon") if n != self.share))
        items = [self.share] if self.share else []
        if self.tasks.select(hub.round_id, *series, *items).is_duplicated().any():
            items = [name for name in hub.task_ids if name not in (hub.round_id, *series)]
        return series, items

    @cached_property
    def _keys(self) -> pl.DataFrame:
        series, items = self._roles
        labels = pl.col(*series, *items).cast(pl.Categorical)
        return self.tasks.select(as_date(self.season.hub.round_id), labels)

    def _prepared(self) -> Prepared:
        (series, items), (role, loss) = self._roles, _FORMS[self.form]
        known, versions = self._outcomes()
        if "as_of" in versions and not self.season.choices.scored:
            # A revision replays the past, so the last round depends only on the latest values.
            versions = versions.sort("task", "as_of").unique("task", keep="last").drop("as_of")
        cell: dict[str, Any] = {role: "output_type_id"} if role else {}
        options = Options(
            time=self.season.hub.round_id,
            series=series,
            item=items,
            expert="model_id",
            forecast="value",
            outcome="outcome",
            known="known",
            as_of="as_of" if "as_of" in versions else None,
            loss=loss,
            missing=[],
            **cell,
        )
        frame, said = self._table()
        outcomes = self._keys.with_columns(known)[versions["task"]].hstack(versions.drop("task"))
        # A hub has checked its own names, and may leave a task id empty, unlike `prepare`.
        roles = resolve(frame, options, outcomes)
        return pack_rows(clean(frame, roles, options, outcomes, said=said), options)

    def _table(self) -> tuple[pl.DataFrame, ForecastCells]:
        """A row for each cell, or for each quantile of its samples, and what the models said."""
        cells, rows, models = self.cells, self.rows, self.season.model_ids
        frame = self._keys[cells["task"]].with_columns(model_id=pl.lit(""), value=np.nan)
        if self._labels:
            frame = frame.hstack(cells.select(self._label))
        places = np.zeros(self.season.forecasts.cells.height, np.int32)
        places[cells["cell"]] = np.arange(cells.height)
        row, values = places[rows["cell"]], rows["value"].to_numpy()
        expert = narrowed(models.to_physical().to_numpy().astype(np.int32))[rows["file"]]
        if self.form == "sample":
            levels = pl.DataFrame({"output_type_id": SUMMARY_LEVELS})
            frame, count = frame.join(levels, how="cross", maintain_order="left_right"), len(levels)
            row = np.arange(frame.height, dtype=np.int32).reshape(-1, count)[row].ravel()
            expert, values = expert.repeat(count), rows["quantiles"].to_numpy().ravel()
        names = tuple(models.unique().sort())
        return frame, ForecastCells(row, expert, row, self.scaled(values).copy(), names)

    def _outcomes(self) -> TaskOutcomes:
        season, hub = self.season, self.season.hub
        matcher = Matcher(hub, self.question, self.tasks, self._labels, self.share, season.notify)
        known, versions = matcher.find(season.sources)
        if not season.choices.backtest:
            day = date.fromisoformat(season.day)
            seen = (column <= day for column in versions.select(pl.col("^as_of$")))
            versions = versions.filter(known[versions["task"]] <= day, *seen)
        if self.form in ("pmf", "cdf"):
            return TaskOutcomes(known, versions)
        limits = hub.of_request("minimum"), hub.of_request("maximum")
        judged = versions.with_columns(self.tasks["request"][versions["task"]])
        outside = judged.filter(~pl.col("outcome").is_between(*limits))
        if outside.height > _MOST_OUTSIDE * versions.height:
            season.notify(
                f"{self.question}: outcomes such as {outside['outcome'][0]:g} lie outside the "
                "range in tasks.json, so they measure something else, and nothing is learnt."
            )
            versions = versions.clear()
        outcome = pl.Series(self.scaled(versions["outcome"].to_numpy()), nan_to_null=True)
        return TaskOutcomes(known, versions.with_columns(outcome=outcome))

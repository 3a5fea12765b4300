"""What combining a Spark frame gives."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sf
from pyspark.sql.types import (
    DataType,
    DoubleType,
    LongType,
    StringType,
    StructField,
    StructType,
    TimestampNTZType,
)

from hedgerow import rules
from hedgerow.analysis.metrics import figures
from hedgerow.errors import InputError
from hedgerow.integrations.spark.batches import BATCH, batched, map_batches, routed
from hedgerow.integrations.spark.columns import collated, column, columns, portable
from hedgerow.integrations.spark.job import Job, Part, period_end, sized_scores, totals
from hedgerow.integrations.spark.survey import survey
from hedgerow.rules import Rule
from hedgerow.tables.evaluation import Evaluation, Period
from hedgerow.tables.extras import ends_of
from hedgerow.tables.options import Names, Options, several

_EXPERT = StructField("expert", StringType())
_FORECASTER = StructField("name", StringType()), StructField("kind", StringType())


def combine_table(
    frame: DataFrame,
    *,
    rule: str | Rule | None = None,
    outcomes: DataFrame | None = None,
    state: object = None,
    threads: int | None = None,
    **options: Any,
) -> "SparkResult":
    """`hr.combine_table` for Spark frames. `threads` is per task, and by default 1."""
    if state is not None:
        raise InputError("A state file lives on one machine. Give Spark the whole table instead.")
    if not isinstance(outcomes, DataFrame | None):
        raise InputError("The outcomes of a Spark frame are a column of it, or a Spark frame too.")
    rule = rules.resolve("auto" if rule is None else rule)
    asked = Options.of(options)
    asked.refuse_distributions("on Spark")
    schema = frame.schema
    frame, outcomes = portable(frame), None if outcomes is None else portable(outcomes)
    frame, job = survey(frame, outcomes, rule, asked, threads or 1)
    forecasts = batched(frame, outcomes, job)
    beside = None if outcomes is None else routed(outcomes, forecasts, job.roles)
    return SparkResult(job, forecasts, beside, schema)


@dataclass(frozen=True, repr=False)
class SparkResult:
    """The local result's frames as Spark frames: lazy, and with their rows in no order."""

    _job: Job
    _forecasts: DataFrame
    _outcomes: DataFrame | None
    _schema: StructType
    """As the table came."""

    @cached_property
    def table(self) -> DataFrame:
        """The key columns, `combined`, the ends of its intervals, and the outcome."""
        roles, cells = self._job.roles, self._job.columns
        combined = list(cells.headers) if roles.cell is None else ["combined"]
        ends = (f"combined-{end}" for end in ends_of(self._job.options))
        kind: DataType = DoubleType() if cells.classes is None else StringType()
        if roles.category is not None:
            kind = self._field(roles.category).dataType
        given = map(self._field, roles.passed_through)
        return self._run(
            "table",
            *given,
            *_numbers(several([*combined, *ends])),
            StructField(self._outcome, kind),
        )

    @cached_property
    def pending(self) -> DataFrame:
        """The rows of `table` that have no outcome yet."""
        return self.table.where(column(self._outcome).isNull())

    @cached_property
    def weights(self) -> DataFrame:
        """The keys, the contexts, `expert` and `weight`, for every forecast that was made."""
        roles = self._job.roles
        contexts = (self._field(name) for name in roles.context if name not in roles.keys)
        return self._run("weights", *self._cell_keys, *contexts, _EXPERT, *_numbers(["weight"]))

    @cached_property
    def standings(self) -> DataFrame:
        """Who is trusted now: each expert's weight, regret and certificate in each series."""
        series = map(self._field, self._job.roles.series)
        numbers = _numbers(["weight", "regret", "certificate"])
        return self._run("standings", *series, _EXPERT, *numbers)

    @cached_property
    def adjustments(self) -> DataFrame:
        """The key columns, and whatever besides the weights moved each combined forecast."""
        moves = self._job.extras.around(self._job.rule, self._job.loss).adjustments
        return self._run("adjustments", *self._cell_keys, *_numbers(moves))

    @cached_property
    def scores(self) -> DataFrame:
        """The combination, the mean, the median and each expert, judged on the same forecasts."""
        means, if_added = self._job.means, "combined_loss_if_added"
        numbers = [*means, *(f"{name}_size" for name in means), "regret", "certificate", if_added]
        fields = *_FORECASTER, StructField("forecasts", LongType()), *_numbers(numbers)
        ours, certified = (
            _overall_mean("combined_loss"),
            sf.every(sf.col("certificate").isNotNull()),
        )
        trial = _overall_mean(if_added, "combined_loss")
        trials = trial.alias(if_added), (trial < ours).alias("would_help")
        overall = [_overall_mean(name).alias(name) for name in means]
        return (
            self._by_batch(sized_scores, *fields)
            .groupBy("name", "kind")
            .agg(
                sf.sum("forecasts").alias("forecasts"),
                *overall[:2],
                sf.sum("regret").alias("regret"),
                sf.when(certified, sf.sum("certificate")).alias("certificate"),
                *overall[2:],
                *(trials if several(self._job.options.shadow) else ()),
            )
        )

    @cached_property
    def notes(self) -> DataFrame:
        """Each `note` on what was skipped or assumed, and how many `batches` made it."""
        notes = self._by_batch("notes", StructField("note", StringType()))
        if self._outcomes is not None:
            spare = self._outcomes.where(sf.col(BATCH).isNull()).groupBy(BATCH).count()
            said = sf.format_string("Rows of outcomes whose series has no forecast: %d.", "count")
            notes = notes.union(spare.select(said))
        return notes.groupBy("note").agg(sf.count("*").alias("batches"))

    @property
    def description(self) -> str:
        """Which column played which role."""
        return "\n".join(f"{role}: {names}" for role, names in self._job.roles.describe().items())

    def evaluate(
        self,
        metrics: Names = None,
        by: Names = None,
        last: Period = None,
        *,
        seasonality: int = 1,
        history: Any = None,
    ) -> DataFrame:
        """As the local result's. `history` is a local table, which each worker is sent."""
        asked, end = Evaluation.of(self._job.roles, metrics, by, last, seasonality, history), None
        if asked.last.span:
            ends = self._by_batch(period_end, StructField("end", TimestampNTZType()))
            [(end,)] = ends.agg(sf.max("end")).collect()
        terms = (each for n in asked.metrics for each in (n, f"combined_{n}", f"{n}_size"))
        by_batch = self._by_batch(
            partial(totals, asked, end),
            *map(self._field, asked.by),
            *_FORECASTER,
            *(StructField(name, LongType()) for name in asked.counts),
            *_numbers(terms),
        )
        table = by_batch.groupBy(*columns(asked.by), "name", "kind").agg(
            *(sf.sum(name).alias(name) for name in asked.counts),
            *figures(asked.metrics, lambda total, size: sf.try_divide(sf.sum(total), sf.sum(size))),
        )
        return collated(table, self._schema)

    def _run(self, part: Part, *fields: StructField) -> DataFrame:
        return collated(self._by_batch(part, *fields), self._schema)

    def _by_batch(self, part: Part, *fields: StructField) -> DataFrame:
        schema = StructType(list(fields))
        if len(set(schema.names)) < len(fields):
            raise InputError(f"The result would have the columns {schema.names}. Rename your own.")
        tables = [self._forecasts]
        if self._outcomes is not None:
            tables.append(self._outcomes.where(sf.col(BATCH).isNotNull()))
        return map_batches(partial(self._job.run, part), tables, schema)

    def _field(self, name: str) -> StructField:
        return StructField(name, self._forecasts.schema[name].dataType)

    @property
    def _outcome(self) -> str:
        return str(self._job.roles.outcome)

    @property
    def _cell_keys(self) -> list[StructField]:
        roles = self._job.roles
        keys = [*map(self._field, roles.keys)]
        if roles.cell is not None:
            return [*keys, self._field(roles.cell)]
        if self._job.columns.classes is not None:
            return [*keys, StructField("category", StringType())]
        return keys + _numbers(["level"] if self._job.columns.levels else [])


def _numbers(names: Iterable[str]) -> list[StructField]:
    return [StructField(name, DoubleType()) for name in names]


def _overall_mean(name: str, sized_as: str | None = None) -> Column:
    size = column(f"{sized_as or name}_size")
    return sf.try_divide(sf.sum(column(name) * size), sf.sum(size))

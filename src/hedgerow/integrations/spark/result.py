"""What combining a Spark frame gives."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from pyspark.sql import Column, DataFrame, types
from pyspark.sql import functions as sf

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

#: The types of the columns that a result adds. Any other holds numbers.
_TYPES = {
    **dict.fromkeys(["expert", "category", "name", "kind", "note"], types.StringType()),
    **dict.fromkeys(["forecasts", "unscaled"], types.LongType()),
    "end": types.TimestampNTZType(),
}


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
    _schema: types.StructType
    """As the table came."""

    @cached_property
    def table(self) -> DataFrame:
        """The key columns, `combined`, the ends of its intervals, and the outcome."""
        roles, cells = self._job.roles, self._job.columns
        combined = list(cells.headers) if roles.cell is None else ["combined"]
        ends = (f"combined-{end}" for end in ends_of(self._job.options))
        kind = types.DoubleType() if cells.classes is None else types.StringType()
        if roles.category is not None:
            kind = self._forecasts.schema[roles.category].dataType
        outcome = types.StructField(str(roles.outcome), kind)
        return self._run("table", roles.passed_through, several([*combined, *ends]), outcome)

    @cached_property
    def pending(self) -> DataFrame:
        """The rows of `table` that have no outcome yet."""
        return self.table.where(column(str(self._job.roles.outcome)).isNull())

    @cached_property
    def weights(self) -> DataFrame:
        """The keys, the contexts, `expert` and `weight`, for every forecast that was made."""
        keys, cell = self._cell_keys
        contexts = [name for name in self._job.roles.context if name not in keys]
        table = self._run("weights", [*keys, *contexts], [*cell, "expert", "weight"])
        return table.select(columns([*keys, *cell, *contexts, "expert", "weight"]))

    @cached_property
    def standings(self) -> DataFrame:
        """Who is trusted now: each expert's weight, regret and certificate in each series."""
        made = "expert", "weight", "regret", "certificate"
        return self._run("standings", self._job.roles.series, made)

    @cached_property
    def adjustments(self) -> DataFrame:
        """The key columns, and whatever besides the weights moved each combined forecast."""
        moves = self._job.extras.around(self._job.rule, self._job.loss).adjustments
        keys, cell = self._cell_keys
        return self._run("adjustments", keys, [*cell, *moves])

    @cached_property
    def scores(self) -> DataFrame:
        """The combination, the mean, the median and each expert, judged on the same forecasts."""
        means, if_added = self._job.means, "combined_loss_if_added"
        sums = ["forecasts", "regret", "certificate", *(f"{name}_size" for name in means)]
        by_batch = self._by_batch(sized_scores, (), ["name", "kind", *means, *sums, if_added])
        overall = [_overall_mean(name).alias(name) for name in means]
        certified = sf.every(sf.col("certificate").isNotNull())
        ours, trial = _overall_mean("combined_loss"), _overall_mean(if_added, "combined_loss")
        trials = trial.alias(if_added), (trial < ours).alias("would_help")
        return by_batch.groupBy("name", "kind").agg(
            sf.sum("forecasts").alias("forecasts"),
            *overall[:2],
            sf.sum("regret").alias("regret"),
            sf.when(certified, sf.sum("certificate")).alias("certificate"),
            *overall[2:],
            *(trials if several(self._job.options.shadow) else ()),
        )

    @cached_property
    def notes(self) -> DataFrame:
        """Each `note` on what was skipped or assumed, and how many `batches` made it."""
        notes = self._by_batch("notes", (), ["note"])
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
            [(end,)] = self._by_batch(period_end, (), ["end"]).agg(sf.max("end")).collect()
        terms = (each for n in asked.metrics for each in (n, f"combined_{n}", f"{n}_size"))
        made = "name", "kind", *asked.counts, *terms
        by_batch = self._by_batch(partial(totals, asked, end), asked.by, made)
        table = by_batch.groupBy(*columns(asked.by), "name", "kind").agg(
            *(sf.sum(name).alias(name) for name in asked.counts),
            *figures(asked.metrics, lambda total, size: sf.try_divide(sf.sum(total), sf.sum(size))),
        )
        return collated(table, self._schema)

    def _run(self, part: Part, given: Names, made: Iterable[str], *last: Any) -> DataFrame:
        return collated(self._by_batch(part, given, made, *last), self._schema)

    def _by_batch(self, part: Part, given: Names, made: Iterable[str], *last: Any) -> DataFrame:
        """Spark must know the columns in advance: the table's own, those made, and any `last`."""
        theirs = (types.StructField(n, self._forecasts.schema[n].dataType) for n in several(given))
        ours = (types.StructField(name, _TYPES.get(name, types.DoubleType())) for name in made)
        schema = types.StructType([*theirs, *ours, *last])
        if len(set(schema.names)) < len(schema):
            raise InputError(f"The result would have the columns {schema.names}. Rename your own.")
        tables = [self._forecasts]
        if self._outcomes is not None:
            tables.append(self._outcomes.where(sf.col(BATCH).isNotNull()))
        return map_batches(partial(self._job.run, part), tables, schema)

    @property
    def _cell_keys(self) -> tuple[list[str], list[str]]:
        """The table's key columns, and the one that is made if headers give levels or classes."""
        roles, cells = self._job.roles, self._job.columns
        if roles.cell is not None:
            return [*roles.keys, roles.cell], []
        return [*roles.keys], ["category"] if cells.classes else ["level"] if cells.levels else []


def _overall_mean(name: str, sized_as: str | None = None) -> Column:
    size = column(f"{sized_as or name}_size")
    return sf.try_divide(sf.sum(column(name) * size), sf.sum(size))

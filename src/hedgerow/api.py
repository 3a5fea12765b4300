"""The entry points that choose between working in memory and keeping durable state."""

from os import PathLike
from typing import TYPE_CHECKING, Any

from hedgerow import rules
from hedgerow.errors import InputError
from hedgerow.rules import Rule
from hedgerow.stream.combiner import Combiner as Combiner

if TYPE_CHECKING:
    from hedgerow.results import Result


def combine_table(
    frame: Any = None,
    *,
    rule: str | Rule | None = None,
    outcomes: Any = None,
    state: str | PathLike[str] | None = None,
    threads: int | None = None,
    **options: Any,
) -> "Result":
    """Combine the forecasts in a pandas, polars, pyarrow or Spark table, round by round.

    A table is long if it has an `expert` role. Otherwise it is wide, and every column without a
    role is an expert. A column that carries a role's name needs no argument, and neither does a
    Nixtla cross-validation table.

    Args:
        frame: The forecasts. With `state`, a run that brings only outcomes may leave them out.
        rule: What sets the weights: a rule from `hr.rules`, or its name. By default "auto".
        outcomes: The outcomes, if `frame` does not hold them.
        state: An SQLite file to go on from, and to add this table to. It remembers the options.
        threads: How many threads share the series. The result does not depend on it.
        **options: The roles `time`, `expert`, `forecast`, `outcome`, `series`, `item`,
            `target_time`, `known`, `level`, `category`, `threshold`, `sample`, `pool` and `as_of`;
            and `round`, `delay`, `loss`, `experts`, `ignore`, `keep`, `missing`, `time_format`,
            `time_zone` and `decimal`. `hedgerow.tables.options.Options` describes each.

    Example:
        >>> import polars as pl
        >>> sales = pl.DataFrame({"arima": [10, 11], "gbm": [20, 21], "sold": [12, None]})
        >>> combine_table(sales, outcome="sold", rule="mean").pending.rows()
        [(16.0, None)]
    """
    if any(type(table).__module__.startswith("pyspark.pandas.") for table in (frame, outcomes)):
        raise InputError(
            "A pandas-on-Spark frame must be made a Spark frame first. Pass frame.to_spark(), or "
            "frame.reset_index().to_spark() if its index holds keys."
        )
    if type(frame).__module__.startswith("pyspark.sql."):
        from hedgerow.integrations import spark

        given: Any = {"rule": rule, "outcomes": outcomes, "state": state, "threads": threads}
        return spark.combine_table(frame, **given, **options)  # type: ignore[return-value]
    # A stream has no use for polars, so it is imported only here.
    from hedgerow.sample_results import result_of
    from hedgerow.tables.options import Options
    from hedgerow.tables.prepared import prepare

    if state is None:
        rule = rules.resolve("auto" if rule is None else rule)
        return result_of(
            prepare(frame, Options(**options), outcomes, pooled=rule.pools), rule, threads
        )
    from hedgerow.store.table.runs import feeding

    with feeding(state, frame, outcomes, Options(**options), rule, threads) as result:
        return result

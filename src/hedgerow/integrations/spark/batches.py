"""Sharing a table out among workers, in batches of whole pools."""

import math
from collections.abc import Callable
from functools import reduce
from operator import and_
from typing import Any

import polars as pl
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, GroupedData
from pyspark.sql import functions as sf
from pyspark.sql.types import NumericType, StringType, StructField, StructType

from hedgerow.errors import InputError
from hedgerow.integrations.spark.checks import refuse_copies_between_batches
from hedgerow.integrations.spark.columns import column, columns
from hedgerow.integrations.spark.job import Job
from hedgerow.tables.frames import to_polars
from hedgerow.tables.options import spell
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.schedule import wait_of
from hedgerow.tables.wording import listing, quoted

BATCH = "hedgerow_batch"

#: Spark settings with their defaults, both counted in forecasts.
BATCH_SIZE = ("spark.hedgerow.batchSize", 1_000_000)
LARGEST_POOL = ("spark.hedgerow.largestPool", 20_000_000)
#: With this many pools to a batch, some batch holds both a series and its shifted copy.
_MANY_POOLS = 20


def batched(frame: DataFrame, outcomes: DataFrame | None, job: Job) -> DataFrame:
    """The columns that have a role, and each row's batch."""
    roles = job.roles
    names = roles.pool if job.pools else roles.series
    keys = [key for key in names if not _is_hour(frame, key, roles)]
    if job.pools and not set(roles.pool) <= set(roles.series):
        _check_one_pool_each(frame, roles)
    used = [name for name in frame.columns if name in roles.columns]
    batch, is_sparse = _batch(frame, keys, job)
    if is_sparse:
        refuse_copies_between_batches(frame, outcomes, roles, job.options)
    return frame.select(*columns(used), batch.alias(BATCH))


def _is_hour(frame: DataFrame, key: str, roles: Roles) -> bool:
    """Only a batch with a series for every hour of the day can tell that a target lasts one."""
    if wait_of(roles) != "target that starts":
        return False
    value, target = column(key), column(str(roles.target_time))
    counts = (sf.count_distinct(*each) for each in ([value], [target], [value, target]))
    [(values, targets, pairs)] = frame.agg(*counts).collect()
    return values in (24, 25) and pairs == targets  # Each target has one value of the key.


def _batch(frame: DataFrame, keys: list[str], job: Job) -> tuple[Column, bool]:
    """Each row's batch, and whether the batches have too few pools each to show a leak.

    Small pools share a batch, to spread Python's overhead. A large one has its own.
    """
    size = _setting(frame, *BATCH_SIZE)
    pool = sf.xxhash64(sf.lit(0), *columns(keys))
    forecasts = sf.count("*") * max(1, len(job.roles.experts))
    pools = frame.groupBy(pool.alias("pool")).agg(forecasts.alias("size"))
    large_pools = sf.collect_list(sf.when(sf.col("size") > size, sf.col("pool")))
    summary = pools.agg(sf.sum("size"), sf.max("size"), sf.count("*"), large_pools)
    [(total, largest, count, large)] = summary.collect()
    if total is None:
        raise InputError("The table has no rows.")
    _check_fits(largest, _setting(frame, *LARGEST_POOL), job)
    batches = math.ceil(total / size)
    batch = sf.when(pool.isin(large), pool).otherwise(sf.pmod(pool, batches))
    return batch, batches > 1 and 1 < count < _MANY_POOLS * batches


def _setting(frame: DataFrame, name: str, default: int) -> int:
    """A managed cluster may refuse to talk of its settings. Nobody can have set ours there."""
    try:
        value = str(frame.sparkSession.conf.getAll.get(name, default))
    except PySparkException:
        return default
    if not value.isdecimal() or not int(value):
        raise InputError(f"{name} is a number of forecasts, such as {default}, not {value!r}.")
    return int(value)


def _check_fits(largest: int, limit: int, job: Job) -> None:
    if largest <= limit:
        return
    if job.pools and job.roles.series:
        cause = f"{job.rule.name} lets" if job.rule.pools else "Intervals and contexts let"
        what = f"{cause} the series of a pool learn from one another, and one pool"
        remedy = (
            f"Split it with {spell('pool')}: name a column that groups the series, such as a "
            f"region, or {listing(job.roles.series)} to keep each series apart"
        )
    else:
        what, remedy = "One series", f"Split it with {spell('series')}"
    raise InputError(
        f"{what} has {largest:,} forecasts, which one worker must hold. The limit is {limit:,}. "
        f"{remedy}. Or, if the workers have the memory, raise {LARGEST_POOL[0]}."
    )


def _check_one_pool_each(frame: DataFrame, roles: Roles) -> None:
    """No batch could notice that the rest of a series went to another."""
    series, pool = sf.struct(*columns(roles.series)), sf.struct(*columns(roles.pool))
    pools = frame.groupBy(series.alias("series")).agg(sf.min(pool) != sf.max(pool))
    if torn := pools.toDF("series", "torn").where("torn").first():
        keys = ", ".join(f"{k} {quoted(v)}" for k, v in torn.series.asDict().items())
        raise InputError(
            f"A series lies in one pool, but {keys or 'the only series'} has several values of "
            f"{listing(roles.pool)}. Give all its rows the same, or add it to {spell('series')}."
        )


def routed(outcomes: DataFrame, forecasts: DataFrame, roles: Roles) -> DataFrame:
    """Each outcome, once for every batch with a series that it may belong to, or with none."""
    shared = {here: there for here, there in roles.joined if here in roles.series}
    ours = (column(name).alias(f"{BATCH}_{i}") for i, name in enumerate(shared))
    routes = forecasts.select(*ours, BATCH).distinct()
    same = (
        _same_key(outcomes.schema[name], routes.schema[f"{BATCH}_{i}"])
        for i, name in enumerate(shared.values())
    )
    used = {*dict(roles.joined).values(), roles.outcome, roles.known, roles.as_of}
    kept = columns(name for name in outcomes.columns if name in used)
    joined = outcomes.join(routes, reduce(and_, same, sf.lit(True)), "left").select(*kept, BATCH)
    if joined.where(sf.col(BATCH).isNotNull()).isEmpty() and not outcomes.isEmpty():
        raise InputError(
            f"The forecasts and the outcomes have no {listing(shared)} in common. Write them the "
            "same way."
        )
    return joined


def _same_key(one: StructField, other: StructField) -> Column:
    """Spark's own comparison fails, in ANSI mode, on text that is not of the other's type."""
    text, typed = sorted((one, other), key=lambda field: not _is_text(field))
    key = column(text.name)
    if _is_text(text) and not _is_text(typed):
        key = key.try_cast("double" if isinstance(typed.dataType, NumericType) else typed.dataType)
    return key.eqNullSafe(column(typed.name))


def _is_text(field: StructField) -> bool:
    return isinstance(field.dataType, StringType)


def map_batches(
    function: Callable[..., pl.DataFrame], tables: list[DataFrame], schema: StructType
) -> DataFrame:
    """Call `function` with each batch's rows of one table or two."""
    headers = [table.columns for table in tables]
    # Spark wants its own Arrow types back, and they vary with its version and settings.
    arrow = tables[0].sparkSession.createDataFrame([], schema).limit(0).toArrow().schema

    def run(*batches: Any) -> Any:
        pairs = zip(batches, headers, strict=True)
        frame = function(*(to_polars(batch.rename_columns(names)) for batch, names in pairs))
        # A batch may lack a column, such as an interval that none of its experts gave.
        filled = pl.concat([pl.DataFrame(schema=arrow.names), frame], how="diagonal_relaxed")
        return filled.to_arrow().select(arrow.names).cast(arrow)

    first, *second = map(_grouped, tables)
    if second:
        return first.cogroup(*second).applyInArrow(lambda left, right: run(left, right), schema)
    return first.applyInArrow(lambda batch: run(batch), schema)


def _grouped(table: DataFrame) -> GroupedData:
    """Columns travel under numbers, since applyInArrow cannot take a name with a dot."""
    numbers = [f"c{place}" for place in range(len(table.columns))]
    return table.toDF(*numbers).groupBy(numbers[table.columns.index(BATCH)])

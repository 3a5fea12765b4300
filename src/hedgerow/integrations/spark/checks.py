"""Mistakes that only the whole table shows, so that no batch could notice them."""

from dataclasses import replace

import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as sf
from pyspark.sql.types import DateType, IntegralType, StringType, TimestampNTZType, TimestampType

from hedgerow.integrations.spark.columns import column, columns
from hedgerow.tables.cells.times import days_in
from hedgerow.tables.checks.leaks import refuse_dates_left_aside, refuse_shifted_copies
from hedgerow.tables.checks.names import lookalikes, stray_blanks, unnamed_series
from hedgerow.tables.frames import to_polars
from hedgerow.tables.options import Options, several
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.items import find_items
from hedgerow.timing.delay import NEXT_ROUND
from hedgerow.timing.timetable import Timetable

#: The most rows that the driver collects to judge by.
_SAMPLE = 1_000_000
_EXAMPLES = 1000
_MAY_BE_DATES = (DateType, TimestampType, TimestampNTZType, StringType, IntegralType)


def refuse_likely_mistakes(frame: DataFrame, roles: Roles, options: Options) -> None:
    chosen = several(roles.expert) if options.experts is None else ()
    for name in (*chosen, *roles.series, *roles.item):
        if isinstance(frame.schema[name].dataType, StringType):
            _refuse_lookalikes(frame, name, roles, options)
    for name in roles.series:
        _refuse_unnamed_series(frame, name, roles)
    for name in () if roles.says_when else (*roles.unused, *roles.kept):
        if name != roles.time and isinstance(frame.schema[name].dataType, _MAY_BE_DATES):
            _refuse_later_dates(frame, name, roles, options)


def _refuse_lookalikes(frame: DataFrame, name: str, roles: Roles, options: Options) -> None:
    """Two such names are different only if both have a row for the same forecast."""
    others = {*roles.keys, *several(roles.expert), *several(roles.cell)} - {name}
    rows = frame.select(column(name).alias("name"), sf.struct(*columns(others)).alias("others"))
    bare = sf.regexp_replace(sf.lower("name"), r"(?U)^\s+|\.?\s*$", "")
    rows = rows.withColumn("bare", sf.regexp_replace(bare, r"(?U)\s+", " "))
    rows = rows.where(
        sf.col("name").isNotNull() & ~sf.col("name").isin(list(several(options.ignore)))
    )
    spellings, several_ways = sf.collect_set("name").alias("names"), sf.size("names") > 1
    alike = rows.groupBy("bare").agg(spellings).where(several_ways)
    if alike.isEmpty():
        return
    beside = rows.join(alike, "bare", "semi").groupBy("bare", "others").agg(spellings)
    if found := alike.join(beside.where(several_ways), "bare", "anti").first():
        raise lookalikes(name, sorted(found.names))


def _refuse_unnamed_series(frame: DataFrame, name: str, roles: Roles) -> None:
    time = str(roles.time)
    forecasts = columns(list(roles.forecasts))
    frame = frame.where(sf.array_contains(sf.array(*(f.isNotNull() for f in forecasts)), True))
    if frame.where(column(name).isNull()).isEmpty():
        return
    keys = _distinct(frame, [time, *roles.series])
    if (strays := stray_blanks(keys, keys[time], name, roles)).any():
        raise unnamed_series(name, f"a row for {time} {keys[time].filter(strays)[0]}")


def _refuse_later_dates(frame: DataFrame, name: str, roles: Roles, options: Options) -> None:
    example = frame.select(column(name)).where(column(name).isNotNull()).limit(_EXAMPLES)
    if days_in(to_polars(example.toArrow()).to_series(), options.time_format) is not None:
        only = replace(roles, unused=(name,), keep=(), context=(), row_weight=None)
        refuse_dates_left_aside(_distinct(frame, [str(roles.time), name]), only, options)


def refuse_copies_between_batches(
    frame: DataFrame, outcomes: DataFrame | None, roles: Roles, options: Options
) -> None:
    """A series and its shifted copy may each be large enough for a batch of their own."""
    roles = replace(roles, round=None, pool=())
    if roles.says_when or (outcomes is not None and len(roles.joined) < len(roles.keys)):
        return
    time, outcome = str(roles.time), str(roles.outcome)
    if outcomes is not None:
        keys = (column(there).alias(here) for here, there in roles.joined)
        frame = outcomes.select(*keys, column(outcome))
    frame = frame.where(column(time).isNotNull() & column(outcome).isNotNull())
    if (rows := _distinct(frame, [time, *roles.keys, outcome])).is_empty():
        return
    items = find_items(rows, rows, roles, options)
    values = rows[outcome].gather(items.table["row"]).cast(pl.Float64, strict=False)
    table = items.table.drop("row").with_columns(row=None, outcome=values)
    refuse_shifted_copies(Timetable(table, NEXT_ROUND), items.keys, roles)


def _distinct(frame: DataFrame, names: list[str]) -> pl.DataFrame:
    """The earliest rows, so that a sample holds whole rounds."""
    rows = frame.select(*columns(dict.fromkeys(names))).distinct()
    return to_polars(rows.orderBy(column(names[0])).limit(_SAMPLE).toArrow())

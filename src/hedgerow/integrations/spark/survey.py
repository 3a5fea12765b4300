"""What the driver settles for the whole table, so that every batch reads it the same way."""

from dataclasses import replace
from itertools import compress
from operator import not_

import polars as pl
from pyspark.sql import DataFrame
from pyspark.sql import functions as sf
from pyspark.sql.types import TimestampType

from hedgerow.errors import InputError
from hedgerow.integrations.spark.checks import refuse_likely_mistakes
from hedgerow.integrations.spark.columns import column
from hedgerow.integrations.spark.job import Job
from hedgerow.rules import Rule
from hedgerow.tables.cells.numbers import as_text
from hedgerow.tables.extras import check_shadows, extras_of
from hedgerow.tables.frames import to_polars
from hedgerow.tables.options import Options, several, spell
from hedgerow.tables.roles.forecasts import check_choice
from hedgerow.tables.roles.resolve import Roles, resolve
from hedgerow.tables.rows.columns import read_columns
from hedgerow.tables.rows.experts import models_of, wanted_experts
from hedgerow.tables.rows.outcomes import by_position, no_outcome
from hedgerow.tables.wording import listing

#: The most levels, classes or experts' names that the driver will collect.
_MOST_VALUES = 1_000_000
_TIME_ZONE = "spark.sql.session.timeZone"


def survey(
    frame: DataFrame, outcomes: DataFrame | None, rule: Rule, options: Options, threads: int
) -> tuple[DataFrame, Job]:
    """The forecasts that take part, and what to do with each batch of them."""
    header = _header(frame)
    roles = resolve(header, options, None if outcomes is None else _header(outcomes))
    _check_roles(roles, header, joins=outcomes is not None)
    _check_time_zone([frame] if outcomes is None else [frame, outcomes], roles)
    cells = header if roles.cell is None else _distinct(frame, roles.cell)
    columns, _ = read_columns(cells, roles, options)
    loss = columns.loss(options.loss)
    rule.check(loss)
    extras_of(roles, columns, options).check(loss)
    if several(options.shadow):
        _check_shadows(frame, roles, options)
    refuse_likely_mistakes(frame, roles, options)
    if roles.long and (options.experts is not None or options.ignore is not None):
        frame = _only_wanted(frame, roles, options)
        options = replace(options, experts=None, ignore=None)
    return frame, Job(rule, roles, options, columns, threads)


def _header(frame: DataFrame) -> pl.DataFrame:
    if frame.isStreaming:
        raise InputError("A streaming frame has no end. Save it to a table, and combine that.")
    return to_polars(frame.limit(0).toArrow())


def _distinct(frame: DataFrame, name: str) -> pl.DataFrame:
    values = to_polars(frame.select(column(name)).distinct().limit(_MOST_VALUES + 1).toArrow())
    if values.height > _MOST_VALUES:
        raise InputError(f"Column {name!r} has over {_MOST_VALUES:,} values. Check its role.")
    return values


def _check_roles(roles: Roles, header: pl.DataFrame, *, joins: bool) -> None:
    if roles.time is None:
        raise InputError(
            f"A Spark frame's rows have no order. Name the column that gives it with "
            f"{spell('time')}: one of {listing(header.columns)}."
        )
    if roles.outcome is None:
        raise no_outcome(roles.experts or roles.unused or header.columns)
    if joins and by_position(roles):
        raise InputError(
            "A Spark frame's rows have no order, so outcomes cannot be matched by position. Give "
            f"the table of outcomes the key columns: {listing(roles.keys)}."
        )


def _check_time_zone(tables: list[DataFrame], roles: Roles) -> None:
    """Timestamps reach the workers in the session's zone, under a name that only Java may know."""
    used = {*roles.columns, *dict(roles.joined).values()}
    types = [field.dataType for table in tables for field in table.schema if field.name in used]
    if TimestampType() not in types:
        return
    [(zone,)] = tables[0].sparkSession.sql("SELECT current_timezone()").collect()
    try:
        pl.Series(dtype=pl.Datetime).dt.replace_time_zone(zone)
    except pl.exceptions.PolarsError:
        raise InputError(
            f"{_TIME_ZONE} is {zone!r}, which is not in the time zone database. Set it to a name "
            "such as 'UTC' or 'Asia/Kolkata'."
        ) from None


def _check_shadows(frame: DataFrame, roles: Roles, options: Options) -> None:
    """A batch cannot tell a misspelt name from one that it lacks."""
    names = several(models_of(roles))
    if roles.expert is not None:
        names = tuple(as_text(_distinct(frame, roles.expert).to_series().drop_nulls()))
        names = tuple(compress(names, wanted_experts(names, _header(frame), options)))
    check_shadows(names, options)


def _only_wanted(frame: DataFrame, roles: Roles, options: Options) -> DataFrame:
    """Blank the forecasts of those left out, whom a batch cannot tell from misspelt names."""
    expert = str(roles.expert)
    values = _distinct(frame, expert).to_series().drop_nulls()
    check_choice(as_text(values), frame.columns, options)
    wanted = wanted_experts(tuple(as_text(values)), _header(frame), options)
    # The table is read again at each action, and may have gained an expert by then.
    if options.experts is None:
        left_out = column(expert).isin(list(compress(values, map(not_, wanted))))
    else:
        left_out = column(expert).isNull() | ~column(expert).isin(list(compress(values, wanted)))
    blanked = {name: sf.when(left_out, None).otherwise(column(name)) for name in roles.forecasts}
    return frame.withColumns(blanked)

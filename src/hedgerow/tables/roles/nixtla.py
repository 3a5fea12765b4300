"""The tables of statsforecast, mlforecast and neuralforecast."""

import re
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from hedgerow.tables.cells.matching import comparable
from hedgerow.tables.cells.times import parse_times
from hedgerow.tables.options import Options
from hedgerow.tables.roles.headers import Headers, plain

_INTERVAL = re.compile(r"(.+)-(lo|hi)-(\d\d?(?:\.\d+)?)")
_POINT = 0.5


def recognises(headers: Headers, options: Options) -> bool:
    """Whether this is a `cross_validation` table, and the user has not said otherwise."""
    return (
        all(headers.find(name) for name in ("unique_id", "ds", "cutoff"))
        and plain(str(options.time or "cutoff")) == "cutoff"
        and plain(str(options.target_time or "ds")) == "ds"
    )


def with_roles(headers: Headers, options: Options) -> Options:
    """The options, with the roles that the user left open filled in."""
    said_when = options.known is not None or options.delay is not None
    return replace(
        options,
        time="cutoff",
        target_time="ds",
        series=options.series or "unique_id",
        outcome=options.outcome or headers.find("y"),
        known=options.known if said_when else "ds",
    )


def with_cutoff(
    forecasts: pl.DataFrame, past: Sequence[pl.DataFrame], time_format: str | None
) -> pl.DataFrame:
    """A `forecast` table, issued at the last `ds` of the `past` ones before each series' first."""
    if "cutoff" in forecasts or not all(
        {"unique_id", "ds"} <= {*f.columns} for f in (forecasts, *past)
    ):
        return forecasts
    steps = pl.concat([frame.select("ds").unique() for frame in past], how="vertical_relaxed")["ds"]
    earlier, later = comparable(
        *(parse_times(times, time_format=time_format) for times in (steps, forecasts["ds"]))
    )
    first = forecasts.with_columns(ds=later).select(pl.min("ds").over("unique_id")).to_series()
    before = earlier.sort(nulls_last=True).search_sorted(first).cast(pl.Int64) - 1
    cutoffs = steps.gather(earlier.arg_sort(nulls_last=True)).gather(before.set(before < 0, None))
    return forecasts.with_columns(cutoff=cutoffs)


def is_interval(column: str) -> bool:
    return _INTERVAL.fullmatch(column) is not None


def meanings(columns: Sequence[str]) -> list[tuple[str, float]]:
    """Each column's model and quantile level. A point forecast stands for the median."""
    taken = set(columns)
    return [_meaning(column, taken) for column in columns]


def _meaning(column: str, taken: set[str]) -> tuple[str, float]:
    if interval := _INTERVAL.fullmatch(column):
        model, side, percent = interval.groups()
        half = float(percent) / 200
        return model, round(_POINT - half if side == "lo" else _POINT + half, 12)
    model = column.removesuffix("-median")
    return column if model in taken else model, _POINT


def column_name(model: str, level: float) -> str:
    """The column that holds this quantile of a model."""
    if level == _POINT:
        return model
    return f"{model}-{'lo' if level < _POINT else 'hi'}-{abs(level - _POINT) * 200:g}"

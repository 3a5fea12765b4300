"""The tables of statsforecast, mlforecast and neuralforecast."""

from dataclasses import replace

import polars as pl

from hedgerow.tables.cells.matching import comparable
from hedgerow.tables.cells.times import parse_times
from hedgerow.tables.options import Options, several
from hedgerow.tables.roles.headers import Headers, plain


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
    series, item = options.series, options.item
    if "unique_id" not in map(plain, several(item)):
        series = "unique_id" if series is None else series
        item = item if several(series) else ("unique_id", *several(item))
    return replace(
        options,
        time="cutoff",
        target_time="ds",
        series=series,
        item=item,
        outcome=options.outcome or headers.find("y"),
        known=options.known if said_when else "ds",
    )


def with_cutoffs(frame: pl.DataFrame, options: Options) -> pl.DataFrame:
    """Date the rows of a `forecast` table that is stacked below a cross-validation."""
    headers = Headers(frame.columns)
    if not recognises(headers, options):
        return frame
    series, ds, cutoff = (str(headers.find(name)) for name in ("unique_id", "ds", "cutoff"))
    undated = frame[cutoff].is_null()
    if outcome := headers.find(options.outcome or "y"):
        undated &= frame[outcome].is_null()
    if not undated.any():
        return frame
    past = frame[ds].filter(frame[cutoff].is_not_null())
    keys = frame.select(series, pl.when(undated).then(ds))
    found = last_before(keys, past, options.time_format)
    return frame.with_columns(pl.when(undated).then(found).otherwise(cutoff).alias(cutoff))


def last_before(keys: pl.DataFrame, past: pl.Series, time_format: str | None) -> pl.Series:
    """Per row of series and target: the last of the `past` times before its series' first."""
    (series, targets), past = keys, past.unique()
    earlier, later = comparable(*(parse_times(t, time_format=time_format) for t in (past, targets)))
    first = pl.DataFrame({"series": series, "ds": later}).select(pl.min("ds").over("series"))["ds"]
    before = earlier.sort(nulls_last=True).search_sorted(first).cast(pl.Int64) - 1
    return past.gather(earlier.arg_sort(nulls_last=True)).gather(before.set(before < 0, None))

"""Nixtla's `forecast` table, which does not say when it was issued."""

import polars as pl

from hedgerow.tables.cells.matching import comparable
from hedgerow.tables.cells.times import parse_times
from hedgerow.tables.reshape.table_input import TableInput
from hedgerow.tables.roles import nixtla
from hedgerow.tables.roles.headers import Headers


def with_cutoffs(given: TableInput) -> TableInput:
    """Date the forecasts that are stacked below a cross-validation."""
    frame, headers = given.frame, Headers(given.frame.columns)
    if not nixtla.recognises(headers, given.options):
        return given
    series, ds, cutoff = (str(headers.find(name)) for name in ("unique_id", "ds", "cutoff"))
    undated = frame[cutoff].is_null()
    if outcome := headers.find(given.options.outcome or "y"):
        undated &= frame[outcome].is_null()
    if not undated.any():
        return given
    past = frame[ds].filter(frame[cutoff].is_not_null())
    keys = frame.select(series, pl.when(undated).then(ds))
    found = last_before(keys, past, given.options.time_format)
    dated = frame.with_columns(pl.when(undated).then(found).otherwise(cutoff).alias(cutoff))
    return given._replace(frame=dated)


def last_before(keys: pl.DataFrame, past: pl.Series, time_format: str | None) -> pl.Series:
    """Per row of series and target: the last of the `past` times before its series' first."""
    (series, targets), past = keys, past.unique()
    earlier, later = comparable(*(parse_times(t, time_format=time_format) for t in (past, targets)))
    first = pl.DataFrame({"series": series, "ds": later}).select(pl.min("ds").over("series"))["ds"]
    before = earlier.sort(nulls_last=True).search_sorted(first).cast(pl.Int64) - 1
    return past.gather(earlier.arg_sort(nulls_last=True)).gather(before.set(before < 0, None))

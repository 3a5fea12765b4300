"""Makes a `Source` of a table's result or of an array run."""

from dataclasses import replace

import numpy as np
import polars as pl

from hedgerow.analysis.issued import Issued
from hedgerow.analysis.scores import Scorecard
from hedgerow.arrays import Run
from hedgerow.engine.backtest import backtest
from hedgerow.engine.panel import Panel
from hedgerow.errors import InputError
from hedgerow.losses.distributions import Classes, Quantiles
from hedgerow.report.source import Source
from hedgerow.reportable import Reportable
from hedgerow.results import Result
from hedgerow.sample_results import SampleResult
from hedgerow.shapes import LARGEST, Integers
from hedgerow.tables.cells.times import has_zone
from hedgerow.tables.options import several
from hedgerow.tables.wording import counted


def source_of(shown: Reportable, issued: Issued | None = None) -> Source:
    """`issued` is what a hub made of the result."""
    if isinstance(shown, Run):
        return _of_run(shown)
    assert isinstance(shown, Result)
    source = _of_result(shown)
    if issued := (shown.issued() if isinstance(shown, SampleResult) else issued):
        return replace(source, card=issued.forecast_card(source.card), issued=issued)
    return source


def _of_result(result: Result) -> Source:
    prepared, roles = result.prepared, result.prepared.roles
    times = own = prepared.times
    written = prepared.layout.written
    is_zoned = prepared.options.time_zone or (roles.time and has_zone(written[roles.time]))
    if roles.time and (roles.round or is_zoned):
        own = prepared.local_times(roles.time)
        times = own if roles.round is None else own.dt.truncate(roles.round)
    keys = prepared.keys.drop(roles.series)
    targets = None if roles.target_time is None else prepared.local_times(roles.target_time)
    return Source(
        card=result.scorecard,
        trace=result.trace,
        times=times,
        instants=prepared.times if is_zoned else None,
        item_times=own,
        keys=keys if roles.time else pl.DataFrame([times.alias("row number"), *keys]),
        order=prepared.layout.item,
        target_times=None if targets is None or targets.has_nulls() else targets,
        item_keys=keys.drop([] if roles.round else several(roles.time), strict=False),
        dated=tuple(filter(None, (roles.time, roles.target_time))),
        series_keys=prepared.series_keys,
        classes=prepared.classes,
        notes=result.notes,
        timing=prepared.timing,
        contexts=prepared.layout.select(roles.context, prepared.layout.item),
        result=result,
    )


def _of_run(run: Run) -> Source:
    """An array run keeps no trace, so it is run again as a table of one series would be."""
    rows = np.flatnonzero((np.abs(run.data.forecasts) < LARGEST).any(axis=(1, 2)))
    if np.isnan(run.predictions).all():
        raise InputError("No forecast was made, so there is nothing to show.")
    loss, panel = run.loss, _panel(run, rows)
    trace = backtest(run.rule, loss, panel, extras=run.extras)
    issued = run.predictions.reshape(-1, loss.columns)[rows]
    rounding = 1e-8 * np.nanmedian(np.abs(issued))
    if not np.allclose(trace.predictions, issued, atol=rounding, equal_nan=True):
        raise InputError("The forecasts were changed in place after this run. Combine a copy.")
    levels = loss.levels if isinstance(loss, Quantiles) else None
    unjudged = np.count_nonzero(np.isnan(run.data.targets[rows, 0]))
    gaps = {
        "had no forecast, and so no result": len(run.predictions) - len(rows),
        "had no usable outcome, and taught nothing": unjudged,
    }
    return Source(
        card=Scorecard(panel, loss, issued, levels, intervals=trace.intervals),
        trace=trace,
        times=(times := pl.Series("round", rows)),
        item_times=times,
        keys=times.to_frame(),
        order=rows,
        classes=tuple(map(str, range(loss.columns))) if isinstance(loss, Classes) else None,
        contexts=pl.DataFrame() if run.context is None else _contexts(run.context[rows]),
        notes=(*run.notes, *(f"{counted(n, 'row')} {what}." for what, n in gaps.items() if n)),
        timing=f"Each outcome was used with a delay of {run.delay}. Rounds count from 0.",
    )


def _contexts(given: np.ndarray) -> pl.DataFrame:
    """As text, since a column may mix it with numbers."""
    columns = {f"context {k}": [*map(str, column)] for k, column in enumerate(given.T)}
    return pl.DataFrame(columns).select(pl.all().replace(["None", "nan"], None))


def _panel(run: Run, rows: Integers) -> Panel:
    forecasts, outcomes = run.data.forecasts[rows], run.data.outcomes[rows]
    rounds, columns, width = forecasts.shape
    edges = np.arange(rounds + 1)
    return Panel(
        names=range(width),
        pool=np.zeros(1, np.int64),
        series=np.zeros(rounds, np.int64),
        clock=edges[:-1],
        item_start=edges,
        roster_start=edges * width,
        roster=np.tile(np.arange(width), rounds),
        forecasts=forecasts.reshape(-1),
        outcomes=np.where(np.abs(outcomes) < LARGEST, outcomes, np.nan),
        due=edges[:-1] + min(run.delay, rounds),
        columns=columns,
        row_weight=None if run.data.row_weight is None else run.data.row_weight[rows],
        context=None if run.data.context is None else run.data.context[rows],
    )

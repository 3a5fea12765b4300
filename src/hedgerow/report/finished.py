"""Makes a `Source` of a table's result or an array run, without importing either."""

from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl

from hedgerow.analysis.issued import Issued
from hedgerow.analysis.scores import Scorecard
from hedgerow.engine.backtest import Trace, backtest
from hedgerow.engine.inputs import Arrays
from hedgerow.engine.panel import Panel
from hedgerow.errors import InputError
from hedgerow.losses import Loss
from hedgerow.losses.distributions import Classes, Quantiles
from hedgerow.report.source import Source
from hedgerow.rules import Extras, Rule
from hedgerow.shapes import LARGEST, Floats, Integers
from hedgerow.tables.alerts import Noticed
from hedgerow.tables.cells.times import has_zone
from hedgerow.tables.options import several
from hedgerow.tables.prepared import Prepared
from hedgerow.tables.wording import counted


class FinishedTable(Protocol):
    """What the report reads of a `Result`."""

    prepared: Prepared
    rule: Rule
    trace: Trace

    @property
    def scorecard(self) -> Scorecard: ...

    @property
    def notes(self) -> tuple[str, ...]: ...

    @property
    def polars(self) -> "FinishedTable": ...

    @property
    def scores(self) -> Any: ...

    @property
    def noticed(self) -> Noticed: ...


@runtime_checkable
class FinishedDraws(Protocol):
    """What the report also reads of a `SampleResult`."""

    def issued(self) -> Issued: ...


@runtime_checkable
class FinishedArrays(Protocol):
    """What the report reads of a `Run`."""

    data: Arrays
    rule: Rule
    loss: Loss
    delay: int
    extras: Extras
    predictions: Floats
    notes: tuple[str, ...]

    @property
    def context(self) -> np.ndarray | None: ...


Finished = FinishedTable | FinishedArrays


def source_of(shown: Finished, issued: Issued | None = None) -> Source:
    issued = shown.issued() if isinstance(shown, FinishedDraws) else issued
    source = _of_run(shown) if isinstance(shown, FinishedArrays) else _of_result(shown)
    if issued is None:
        return source
    return replace(source, card=issued.forecast_card(source.card), issued=issued)


def _of_result(result: FinishedTable) -> Source:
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
        rule=result.rule,
        card=result.scorecard,
        trace=result.trace,
        times=times,
        instants=prepared.times if is_zoned else None,
        item_times=own,
        keys=keys
        if roles.time in keys.columns
        else pl.DataFrame([times.alias("row number"), *keys]),
        order=prepared.layout.item,
        target_times=None if targets is None or targets.has_nulls() else targets,
        item_keys=keys.drop([] if roles.round else several(roles.time), strict=False),
        dated=tuple(filter(None, (roles.time, roles.target_time))),
        series_keys=prepared.series_keys,
        classes=prepared.classes,
        revisions=prepared.revisions,
        notes=result.notes,
        roles=roles.describe(),
        timing=prepared.timing,
        contexts=prepared.layout.select(roles.context, prepared.layout.item),
        means=_means(prepared),
        restore=prepared.restore,
        trials=lambda: result.polars.scores.filter(kind="shadow"),
        alerts=lambda: _alerts(result, times),
    )


def _alerts(result: FinishedTable, local: pl.Series) -> pl.DataFrame:
    """One about an outcome that came after the latest round goes with that round."""
    noticed, clocks = result.noticed, pl.DataFrame({"own": result.prepared.times, "local": local})
    times = noticed.times.replace(*clocks.unique("own")).fill_null(local.max())
    return noticed.table.select("kind", "message").with_columns(time=times)


def _means(prepared: Prepared) -> pl.DataFrame | None:
    if (samples := prepared.samples) is None:
        return None
    places = pl.DataFrame({"item": prepared.layout.item}).with_row_index("place")
    return samples.join(places.cast({"item": samples["item"].dtype}), "item").select(
        item=pl.col("place").cast(pl.Int64),
        code=pl.col("expert").cast(pl.Enum(map(str, prepared.panel.names))).to_physical().cast(int),
        forecast=pl.col("value").list.mean(),
    )


def _of_run(run: FinishedArrays) -> Source:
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
    return Source(
        rule=run.rule,
        card=Scorecard(panel, loss, issued, levels, intervals=trace.intervals),
        trace=trace,
        times=(times := pl.Series("round", rows)),
        item_times=times,
        keys=times.to_frame(),
        order=rows,
        classes=tuple(map(str, range(loss.columns))) if isinstance(loss, Classes) else None,
        contexts=pl.DataFrame() if run.context is None else _contexts(run.context[rows]),
        notes=(*run.notes, *_gaps(run, rows)),
        timing=f"Each outcome was used with a delay of {run.delay}. Rounds count from 0.",
    )


def _contexts(given: np.ndarray) -> pl.DataFrame:
    """As text, since a column may mix it with numbers."""
    columns = {f"context {k}": [*map(str, column)] for k, column in enumerate(given.T)}
    return pl.DataFrame(columns).select(pl.all().replace(["None", "nan"], None))


def _gaps(run: FinishedArrays, rows: Integers) -> list[str]:
    """What a table's notes would say of the rows that had no forecast or no outcome."""
    targets = run.data.targets[:, 0]
    counts = {
        "had no forecast, and so no result": len(targets) - len(rows),
        "had no usable outcome, and taught nothing": np.count_nonzero(np.isnan(targets[rows])),
    }
    return [f"{counted(count, 'row')} {what}." for what, count in counts.items() if count]


def _panel(run: FinishedArrays, rows: Integers) -> Panel:
    """These rows of a run, as one series."""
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

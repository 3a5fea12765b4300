"""The record as a table's results, which always show the forecasts as they were issued."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from hedgerow.analysis.scores import Scorecard
from hedgerow.engine.panel import AFTERWARDS
from hedgerow.results import Result
from hedgerow.store.history import Issued, LoggedResult
from hedgerow.store.table import dues
from hedgerow.store.table.batch import WRITTEN, Batch, written
from hedgerow.store.table.panels import cells, packed
from hedgerow.store.table.progress import Marks
from hedgerow.tables.frames import Restore, unchanged
from hedgerow.tables.layout import TableLayout, beside
from hedgerow.tables.prepared import Prepared
from hedgerow.tables.schedule import Scheduled

KINDS = ("items", "forecasts", "outcomes", "issued", "weights")
_ADJUSTMENT = "adjustment/"


if TYPE_CHECKING:
    from hedgerow.store.table.replay import Replay


class RunResult(Result):
    """One run's rows. Its scores, standings and history are the whole file's, read on first use."""

    def __init__(
        self,
        prepared: Prepared,
        issued: Issued,
        summary: str,
        replay: Replay,
        reopen: Callable[[], AbstractContextManager[Replay]],
    ) -> None:
        self.prepared, self.rule, self._restore = prepared, replay.settings.rule, prepared.restore
        self.trace = issued  # type: ignore[assignment]
        self.scorecard = Scorecard(
            prepared.panel, prepared.loss, issued.predictions, prepared.levels
        )
        #: What the run added to the state.
        self.summary = summary
        self._reopen = reopen

    @cached_property
    def history(self) -> Result:
        """Everything that the file has issued."""
        with self._reopen() as replay:
            return history(replay, lambda table, written=(): self.prepared.restore(table))

    @cached_property
    def scores(self) -> Any:
        return self._restore(self.history.polars.scores)

    @cached_property
    def standings(self) -> Any:
        with self._reopen() as replay:
            return self._restore(standings(replay))

    @property
    def plot(self) -> Any:
        return self.history.plot

    def report(self, path: str | PathLike[str], title: str | None = None) -> None:
        self.history.report(path, title)

    def predict(self, frame: Any) -> Any:
        return self.history.predict(frame)

    def _repr_html_(self) -> None:
        """Showing a run in a notebook should not read the whole file."""


def history(replay: Replay, restore: Restore = unchanged) -> Result:
    """A backtest of the whole record, overwritten with what was really issued."""
    record, catalogue, settings = replay.record, replay.catalogue, replay.settings
    batch = record.read(record.segments(), KINDS)
    items = in_key_order(batch.judged(), replay)
    marks = Marks().padded(catalogue.series.height)
    timing = dues.schedule(
        items.with_columns(pl.col("series").rle_id().cast(int)), settings, marks, marks.last
    )
    prepared, issued = _prepared(items, batch, timing, replay, (), restore)
    return LoggedResult(prepared, settings.rule, issued, replay.threads)


def of_run(
    items: pl.DataFrame, replay: Replay, notes: tuple[str, ...], restore: Restore
) -> tuple[Prepared, Issued]:
    """These items, in their order. Any that nobody forecast bring their own outcome."""
    segments = items["segment"].drop_nulls().unique().to_list()
    batch = replay.record.read(segments, KINDS[1:])._replace(items=items).only(items["id"])
    judged = batch.judged()
    if "outcome" in items:
        judged = judged.with_columns(pl.col("outcome").fill_null(items["outcome"]))
    item = np.flatnonzero(items["id"] >= 0)
    clock = np.unique(items["time"].to_numpy()[item], return_inverse=True)[1]
    timing = Scheduled(item, clock, np.full(len(item), AFTERWARDS), None)
    return _prepared(judged, batch, timing, replay, notes, restore)


def in_key_order(items: pl.DataFrame, replay: Replay) -> pl.DataFrame:
    return items.sort(pl.Series(replay.catalogue.rank[items["series"].to_numpy()]), "time", "id")


def standings(replay: Replay) -> pl.DataFrame:
    """Who is trusted now, among the experts who are not retired."""
    catalogue, now = replay.catalogue, replay.engine_standings()
    rank = pl.Series(catalogue.rank[now.series])
    table = pl.DataFrame(vars(now), nan_to_null=True).sort(rank, "expert")
    table = table.filter(pl.col("expert").is_in([*catalogue.active.values()]))
    weight, total = pl.col("weight"), pl.col("weight").sum().over("series")
    if catalogue.experts["retired"].count():
        shares = pl.when(total != 0).then(weight / total).otherwise(1 / pl.len().over("series"))
        table = table.with_columns(shares.alias("weight"))
    keys = written(catalogue.series[table["series"]], replay.settings.roles.series)
    names = catalogue.experts["name"].gather(table["expert"]).alias("expert")
    return beside(*keys, names, *table.select("weight", "regret", "certificate"))


def _prepared(
    items: pl.DataFrame,
    batch: Batch,
    timing: Scheduled,
    replay: Replay,
    notes: tuple[str, ...],
    restore: Restore,
) -> tuple[Prepared, Issued]:
    settings, names = replay.settings, replay.catalogue.names
    pools = np.append(replay.catalogue.pools, 0)[items["series"].to_numpy()]
    forecasts = batch.forecasts.join(batch.weights, ["id", "expert", "column"])
    panel, _, position = packed(items.with_columns(pool=pools), forecasts, timing, settings, names)
    weights, ids = np.zeros(len(panel.forecasts)), items["id"].gather(timing.item)
    weights[position] = forecasts["weight"].to_numpy()
    adjustments = {
        name.removeprefix(_ADJUSTMENT): cells(batch.issued, name, ids, panel.columns)
        for name in batch.issued.columns
        if name.startswith(_ADJUSTMENT)
    }
    issued = Issued(cells(batch.issued, "combined", ids, panel.columns), weights, adjustments)
    roles = (
        settings.roles
        if settings.roles.long
        else replace(settings.roles, experts=(*map(str, panel.names),))
    )
    users = [name.removeprefix(WRITTEN) for name in items.columns if name.startswith(WRITTEN)]
    rows = items.select("outcome", row="id", time=settings.times(items["time"]))
    columns = written(items, users).to_dict()
    layout = TableLayout(
        roles, settings.columns, columns, rows, items["given"].to_numpy(), timing.item
    )
    return Prepared(panel, None, settings.loss, layout, settings.options, notes, restore), issued

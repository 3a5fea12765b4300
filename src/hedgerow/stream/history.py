"""A stream's log as a table's results."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hedgerow.engine.panel import NEVER, Panel
from hedgerow.rounds.events import Discard, Event, Issue, Outcome, Revise
from hedgerow.rules import Rule
from hedgerow.shapes import offsets
from hedgerow.store.history import Issued, LoggedResult, LoggedTable
from hedgerow.stream.learner import SeriesStandings
from hedgerow.stream.values import Block, Kind
from hedgerow.tables.frames import unchanged
from hedgerow.tables.layout import TableLayout
from hedgerow.tables.options import Options
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.columns import Columns

_TIMING = "Each outcome was used from the call that brought it."
_ITEM: Any = {
    **dict.fromkeys(("round", "code", "due"), pl.Int64),
    **dict.fromkeys(("at", "outcome"), pl.Float64),
    **dict.fromkeys(("series", "key", "item"), pl.String),
    "discarded": pl.Boolean,
}


class StreamResult(LoggedResult):
    """Its rows are in the order of the calls, and a discarded forecast is not pending."""

    def __init__(self, events: list[Event], rule: Rule, kind: Kind) -> None:
        issues = [event for event in events if isinstance(event, Issue)]
        blocks = [kind.read(issue.forecasts, Counter()) for issue in issues]
        self._items = items = _items(events, issues, kind)
        panel, item, issued = _packed(items, issues, blocks, kind.loss.columns)
        layout, options = _layout(items, item, kind), Options(loss=kind.loss)
        prepared = LoggedTable(
            panel, None, kind.loss, layout, options, (), unchanged, sentence=_TIMING
        )
        super().__init__(rule, prepared, issued)

    @cached_property
    def table(self) -> pl.DataFrame:
        first = [name for name in ("time", "series", "key", "item") if name in self._table]
        return self._table.select(*first, pl.exclude(first))

    @cached_property
    def pending(self) -> pl.DataFrame:
        discarded = np.repeat(self._items["discarded"].to_numpy(), self.prepared.loss.columns)
        return self.table.filter(pl.col("outcome").is_null(), ~discarded)


def standings_table(by_series: Mapping[Hashable, SeriesStandings]) -> pl.DataFrame:
    rows = [
        (_text(series), str(name), weight, regret[name], (certificate or {}).get(name))
        for series, (weights, regret, certificate) in by_series.items()
        for name, weight in weights.items()
    ]
    numbers = dict.fromkeys(("weight", "regret", "certificate"), pl.Float64)
    schema: Any = {"series": pl.String, "expert": pl.String, **numbers}
    return pl.DataFrame(rows, schema, orient="row").fill_nan(None)


def _items(events: list[Event], issues: list[Issue], kind: Kind) -> pl.DataFrame:
    """A row for each item that was issued. The ids of the events serve as the engine's clock."""
    told = [event for event in events if isinstance(event, Outcome | Revise)]
    latest = {(e.round, item): kind.number(y) for e in told for item, y in e.outcomes.items()}
    due = {(e.round, item): e.id for e in reversed(told) for item in e.outcomes}
    discarded = {event.round for event in events if isinstance(event, Discard)}
    codes: dict[Hashable, int] = {}
    rows = [
        (
            *(place, codes.setdefault(issue.series, len(codes)), due.get((issue.id, item), NEVER)),
            *(issue.at, latest.get((issue.id, item))),
            *map(_text, (issue.series, issue.key, item)),
            issue.id in discarded,
        )
        for place, issue in enumerate(issues)
        for item in issue.items or (None,)
    ]
    return pl.DataFrame(rows, _ITEM, orient="row")


def _packed(
    items: pl.DataFrame, issues: list[Issue], blocks: list[Block], columns: int
) -> tuple[Panel, np.ndarray, Issued]:
    """The items that someone forecast, their places among all, and what was issued for them."""
    made = [~np.isnan(block.values) for block in blocks]
    items = items.with_row_index("place").with_columns(row=pl.int_range(pl.len()).over("round"))
    items = items.filter(_joined([each.any(axis=(1, 2)) for each in made], bool))
    items = items.sort("code", "round", "due", "place")
    rounds = items.group_by("code", "round", maintain_order=True).agg("row")
    names: dict[Hashable, int] = {}
    rosters, forecasts, predictions, weights = [], [], [], []
    for _, place, rows in rounds.iter_rows():
        issue, block = issues[place], blocks[place]
        seats = np.flatnonzero(made[place].any(axis=(0, 1)))
        logged = np.full(block.values.shape, np.nan) if issue.weights is None else issue.weights
        rosters.append([names.setdefault(block.names[seat], len(names)) for seat in seats])
        forecasts.append(block.values[rows][:, :, seats])
        weights.append(logged.reshape(block.values.shape)[rows][:, :, seats])
        predictions.append(np.asarray(issue.issued)[rows])
    series = rounds["code"].rle_id().cast(pl.Int64).to_numpy(writable=True)
    panel = Panel(
        names=[str(name) for name in names],
        pool=np.zeros(rounds["code"].n_unique(), np.int64),
        series=series,
        clock=np.array([issues[place].id for place in rounds["round"]], np.int64),
        item_start=offsets(rounds["row"].list.len().to_numpy()),
        roster_start=offsets(np.array([len(each) for each in rosters], np.int64)),
        roster=_joined(rosters, np.int64),
        forecasts=_joined(forecasts, float),
        outcomes=items["outcome"].to_numpy(writable=True),
        due=items["due"].to_numpy(writable=True),
        columns=columns,
    )
    issued = Issued(_joined(predictions, float).reshape(-1, columns), _joined(weights, float), None)
    return panel, items["place"].cast(pl.Int64).to_numpy(), issued


def _layout(items: pl.DataFrame, item: np.ndarray, kind: Kind) -> TableLayout:
    time = (items["at"] * 1e6).cast(pl.Int64).cast(pl.Datetime("us")).alias("time")
    written = items.select(time.dt.replace_time_zone("UTC"), "series", "key", "item").to_dict()
    series, labelled = ((name,) if items[name].count() else () for name in ("series", "item"))
    roles = Roles(time="time", outcome="outcome", series=series, item=("key", *labelled))
    columns, labels = Columns(), [str(label) for label in kind.labels]
    if kind.classes:
        roles = replace(roles, category="category")
        columns = Columns(None, tuple(labels), pl.Series("category", labels))
    elif labels:
        roles = replace(roles, level="level")
        columns = Columns(kind.labels, None, pl.Series("level", kind.labels))  # type: ignore[arg-type]
    rows = items.select(time, "outcome", row=pl.int_range(pl.len()))
    given = np.full((len(rows), columns.count), True)
    return TableLayout(roles, columns, written, rows, given, item)


def _joined(parts: list[Any], dtype: Any) -> np.ndarray:
    return np.concatenate([np.empty(0, dtype), *map(np.ravel, parts)])


def _text(name: Hashable) -> str | None:
    return None if name is None else str(name)

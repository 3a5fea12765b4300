"""A stream's log as a table's results."""

from collections import Counter
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hedgerow.engine.panel import NEVER
from hedgerow.rounds.batch import EMPTY, Batch, among
from hedgerow.rounds.events import Discard, Event, Issue, Outcome, Revise
from hedgerow.rules import Rule
from hedgerow.store.daily import panels
from hedgerow.store.daily.settings import Settings
from hedgerow.store.history import AsIssued, IssuedResult, LoggedResult, LoggedTable
from hedgerow.stream.learner import SeriesStandings
from hedgerow.stream.state import Stream
from hedgerow.stream.values import Kind
from hedgerow.tables.frames import unchanged
from hedgerow.tables.options import Options
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.columns import Columns
from hedgerow.tables.schedule import Scheduled

_TIMING = "Each outcome was used from the call that brought it."
_ITEM: Any = {
    **dict.fromkeys(("series", "clock", "due"), pl.Int64),
    **dict.fromkeys(("time", "outcome"), pl.Float64),
    **dict.fromkeys(("written/series", "written/key", "written/item"), pl.String),
    "discarded": pl.Boolean,
}


class StreamResult(LoggedResult):
    """Its rows are in the order of the calls, and a discarded forecast is not pending."""

    def __init__(self, events: list[Event], rule: Rule, kind: Kind) -> None:
        self._items, table, issued = _shown(events, rule, kind)
        super().__init__(rule, table, issued)

    @cached_property
    def table(self) -> pl.DataFrame:
        return in_order(self._table)

    @cached_property
    def pending(self) -> pl.DataFrame:
        discarded = np.repeat(self._items["discarded"].to_numpy(), self.prepared.loss.columns)
        return self.table.filter(pl.col("outcome").is_null(), ~discarded)


def as_issued(events: list[Any], stream: Stream) -> IssuedResult:
    """The rounds among these events."""
    _, table, issued = _shown(events, stream.rule, stream.kind)
    return IssuedResult(stream.rule, table, issued)


def in_order(table: pl.DataFrame) -> pl.DataFrame:
    first = [name for name in ("time", "series", "key", "item") if name in table]
    return table.select(*first, pl.exclude(first))


def standings_table(by_series: Mapping[Hashable, SeriesStandings]) -> pl.DataFrame:
    rows = [
        (_text(series), str(name), weight, regret[name], (certificate or {}).get(name))
        for series, (weights, regret, certificate) in by_series.items()
        for name, weight in weights.items()
    ]
    numbers = dict.fromkeys(("weight", "regret", "certificate"), pl.Float64)
    schema: Any = {"series": pl.String, "expert": pl.String, **numbers}
    return pl.DataFrame(rows, schema, orient="row").fill_nan(None)


def _shown(
    events: list[Event], rule: Rule, kind: Kind
) -> tuple[pl.DataFrame, LoggedTable, AsIssued]:
    replaced = {event.replaces for event in events if isinstance(event, Issue)}
    events = [event for event in events if event.id not in replaced]
    items = _items(events, kind)
    batch, names = _batch([event for event in events if isinstance(event, Issue)], kind)
    made = items.filter(among(batch.forecasts["id"])).sort("series", "clock", "due", "id")
    item, clock, due = (made[name].to_numpy(writable=True) for name in ("id", "clock", "due"))
    settings, pools = _settings(items, rule, kind), np.zeros(items.height, np.int64)
    scheduled = Scheduled(item, clock, due, None)
    table, issued = panels.as_issued(items, batch, scheduled, settings, names, pools, unchanged)
    return items, replace(table, sentence=_TIMING), issued


def _items(events: list[Event], kind: Kind) -> pl.DataFrame:
    """A row for each item that was issued. The ids of the events serve as the engine's clock."""
    told = [event for event in events if isinstance(event, Outcome | Revise)]
    latest = {(e.round, item): kind.number(y) for e in told for item, y in e.outcomes.items()}
    due = {(e.round, item): e.id for e in reversed(told) for item in e.outcomes}
    discarded = {event.round for event in events if isinstance(event, Discard)}
    codes: dict[Hashable, int] = {}
    rows = [
        (
            *(codes.setdefault(e.series, len(codes)), e.id, due.get((e.id, item), NEVER)),
            *(e.at * 1e6, latest.get((e.id, item))),
            *map(_text, (e.series, e.key, item)),
            e.id in discarded,
        )
        for e in events
        if isinstance(e, Issue)
        for item in e.items or (None,)
    ]
    return pl.DataFrame(rows, _ITEM, orient="row").with_columns(
        pl.col("time").cast(pl.Int64).cast(pl.Datetime("us", "UTC")).alias("written/time"),
        id=pl.int_range(pl.len()),
        segment=None,
        given=np.full((len(rows), kind.loss.columns), True),
    )


def _batch(issues: list[Issue], kind: Kind) -> tuple[Batch, list[str]]:
    """What was forecast and issued for those items, and the experts' names by their codes."""
    codes: dict[Hashable, int] = {}
    cells, issued, first = [np.empty((0, 5))], [np.empty((0, kind.loss.columns))], 0
    for issue in issues:
        names, values = kind.read(issue.forecasts, Counter())
        item, column, seat = places = np.nonzero(~np.isnan(values))
        expert = [codes.setdefault(names[each], len(codes)) for each in seat.tolist()]
        weights = values * np.nan if issue.weights is None else issue.weights.reshape(values.shape)
        cells.append(
            np.column_stack([first + item, expert, column, values[places], weights[places]])
        )
        issued.append(np.asarray(issue.issued))
        first += len(values)
    schema = EMPTY["forecasts"].schema | EMPTY["weights"].schema
    both = pl.DataFrame(np.concatenate(cells), [*schema], orient="row").cast(schema)
    combined = pl.DataFrame({"id": np.arange(first), "combined": np.concatenate(issued)})
    batch = Batch(forecasts=both.drop("weight"), issued=combined, weights=both.drop("value"))
    # The names 1 and "1" are two experts.
    alike = Counter(map(str, codes))
    return batch, [repr(name) if alike[str(name)] > 1 else str(name) for name in codes]


def _settings(items: pl.DataFrame, rule: Rule, kind: Kind) -> Settings:
    series, item = (
        (name,) if items[f"written/{name}"].count() else () for name in ("series", "item")
    )
    roles = Roles(time="time", outcome="outcome", series=series, item=("key", *item))
    columns, labels = Columns(), [str(label) for label in kind.labels]
    if kind.classes:
        roles = replace(roles, category="category")
        columns = Columns(None, tuple(labels), pl.Series("category", labels))
    elif labels:
        roles = replace(roles, level="level")
        columns = Columns(kind.labels, None, pl.Series("level", kind.labels))  # type: ignore[arg-type]
    return Settings(rule, kind.loss, Options(loss=kind.loss), roles, columns, dates=True, others=())


def _text(name: Hashable) -> str | None:
    return None if name is None else str(name)

"""A stream's log as a table's results."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hedgerow.engine.panel import NEVER
from hedgerow.rounds.batch import EMPTY, INTERVAL, WRITTEN, Batch, among
from hedgerow.rounds.events import Backtest, Discard, Event, Issue, Outcome, Revise
from hedgerow.rounds.shadows import Shadows
from hedgerow.store.daily import panels
from hedgerow.store.daily.settings import Settings
from hedgerow.store.history import AsIssued, IssuedResult, LoggedResult, LoggedTable
from hedgerow.stream.log import LoggedStream
from hedgerow.stream.method import Method, context_values
from hedgerow.stream.snapshot import Snapshot
from hedgerow.stream.values import Kind
from hedgerow.tables.frames import unchanged
from hedgerow.tables.options import Options
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.columns import Columns
from hedgerow.tables.schedule import Scheduled

_TIMING = "Each outcome was used from the call that brought it."
_TAKEN = ("time", "series", "key", "item", "level", "category", "combined", "outcome", "row_weight")
_ITEM: Any = {
    **dict.fromkeys(("series", "clock", "due"), pl.Int64),
    **dict.fromkeys(("time", "outcome", "row_weight"), pl.Float64),
    **dict.fromkeys(("written/series", "written/key", "written/item"), pl.String),
    "discarded": pl.Boolean,
}


class StreamResult(LoggedResult):
    """Its rows are in the order of the calls, and a discarded forecast is not pending."""

    def __init__(self, stream: LoggedStream) -> None:
        with stream.turn():
            events, saved = [*stream.calls.after(0)], stream.settings
        self._items, table, issued = _shown(events, saved)
        super().__init__(saved.rule, table, issued)

    @cached_property
    def table(self) -> pl.DataFrame:
        return in_order(self._table)

    @cached_property
    def pending(self) -> pl.DataFrame:
        discarded = np.repeat(self._items["discarded"].to_numpy(), self.prepared.loss.columns)
        return self.table.filter(pl.col("outcome").is_null(), ~discarded)


def as_issued(events: list[Any], saved: Snapshot) -> IssuedResult:
    """The rounds among these events."""
    _, table, issued = _shown(events, saved)
    return IssuedResult(saved.rule, table, issued)


def in_order(table: pl.DataFrame) -> pl.DataFrame:
    first = [name for name in ("time", "series", "key", "item") if name in table]
    return table.select(*first, pl.exclude(first))


def _shown(events: list[Event], saved: Snapshot) -> tuple[pl.DataFrame, LoggedTable, AsIssued]:
    replaced = {event.replaces for event in events if isinstance(event, Issue)}
    events = [event for event in events if event.id not in replaced]
    items = _items(events, saved.kind, saved.method)
    batch, by_name = _batch(events, saved.kind)
    made = items.filter(among(batch.forecasts["id"])).sort("series", "clock", "due", "id")
    item, clock, due = (made[name].to_numpy(writable=True) for name in ("id", "clock", "due"))
    settings, names = _settings(items, saved, by_name), [*by_name.values()]
    pools = np.zeros(items.height, np.int64)
    scheduled = Scheduled(item, clock, due, None)
    table, issued = panels.as_issued(items, batch, scheduled, settings, names, pools, unchanged)
    return items, replace(table, sentence=_TIMING), issued


def _items(events: list[Event], kind: Kind, method: Method) -> pl.DataFrame:
    """A row for each item that was issued. The ids of the events serve as the engine's clock."""
    told = [event for event in events if isinstance(event, Outcome | Revise)]
    latest = {(e.round, item): kind.number(y) for e in told for item, y in e.outcomes.items()}
    due = {(e.round, item): e.id for e in reversed(told) for item in e.outcomes}
    weights = {(e.round, item): x for e in told for item, x in e.row_weights.items()}
    discarded = {event.round for event in events if isinstance(event, Discard)}
    issues, codes = [event for event in events if isinstance(event, Issue)], dict[Hashable, int]()
    rows = [
        (
            *(codes.setdefault(e.series, len(codes)), e.id, due.get((e.id, item), NEVER)),
            *(e.at * 1e6, latest.get((e.id, item))),
            weights.get((e.id, item), e.row_weight[place] if e.row_weight else 1.0),
            *map(text, (e.series, e.key, item)),
            e.id in discarded,
        )
        for e in issues
        for place, item in enumerate(e.items or (None,))
    ]
    context = {
        name: [x for e in issues for x in e.context.get(name, [None] * len(e.forecasts))]
        for name in method.context
    }
    return pl.DataFrame(rows, _ITEM, orient="row").with_columns(
        pl.col("time").cast(pl.Int64).cast(pl.Datetime("us", "UTC")).alias("written/time"),
        *(pl.Series(WRITTEN + _column(name), x, strict=False) for name, x in context.items()),
        context=context_values(context, method.context, len(rows)) if context and rows else None,
        id=pl.int_range(pl.len()),
        event="clock",
        segment=None,
        given=np.full((len(rows), kind.loss.columns), True),
    )


def _column(context: Hashable) -> str:
    return f"context {context}" if context in _TAKEN else str(context)


def _batch(events: list[Event], kind: Kind) -> tuple[Batch, dict[Hashable, str]]:
    """What was forecast and issued for those items, and the experts in the order of their codes."""
    codes: dict[Hashable, int] = {}
    issues = [event for event in events if isinstance(event, Issue)]
    starts = np.cumsum([0, *(len(issue.forecasts) for issue in issues)])
    first, cells = dict(zip((e.id for e in issues), starts, strict=False)), [np.empty((0, 5))]
    said: list[Issue | Backtest] = [e for e in events if isinstance(e, Issue | Backtest)]
    for event in (e for e in said if isinstance(e, Issue) or e.round in first):
        names, values = kind.read(event.forecasts, Counter())
        item, column, seat = places = np.nonzero(~np.isnan(values))
        expert = [codes.setdefault(names[each], len(codes)) for each in seat.tolist()]
        if isinstance(event, Backtest):
            item, weights = item + first[event.round], values * 0
        else:
            item, weights = item + first[event.id], values * np.nan
            weights = weights if event.weights is None else event.weights.reshape(values.shape)
        cells.append(np.column_stack([item, expert, column, values[places], weights[places]]))
    schema = EMPTY["forecasts"].schema | EMPTY["weights"].schema
    both = pl.DataFrame(np.concatenate(cells), [*schema], orient="row").cast(schema)
    combined = np.vstack(
        [np.empty((0, kind.loss.columns)), *(np.asarray(e.issued) for e in issues)]
    )
    ends = {
        INTERVAL + name: [
            x for e in issues for x in e.intervals.get(name, [np.nan] * len(e.forecasts))
        ]
        for name in {name for issue in issues for name in issue.intervals}
    }
    issued = pl.DataFrame({"id": np.arange(starts[-1]), "combined": combined, **ends})
    batch = Batch(forecasts=both.drop("weight"), issued=issued, weights=both.drop("value"))
    # The names 1 and "1" are two experts.
    alike = Counter(map(str, codes))
    return batch, {name: repr(name) if alike[str(name)] > 1 else str(name) for name in codes}


def _settings(items: pl.DataFrame, saved: Snapshot, names: dict[Hashable, str]) -> Settings:
    kind, method = saved.kind, saved.method
    series, item = (
        (name,) if items[f"written/{name}"].count() else () for name in ("series", "item")
    )
    roles = Roles(time="time", outcome="outcome", series=series, item=("key", *item))
    weight = "row_weight" if method.weighted else None
    roles = replace(roles, context=(*map(_column, method.context),), row_weight=weight)
    columns, labels = Columns(), [str(label) for label in kind.labels]
    if kind.classes:
        roles = replace(roles, category="category")
        columns = Columns(None, tuple(labels), pl.Series("category", labels))
    elif labels:
        roles = replace(roles, level="level")
        columns = Columns(kind.labels, None, pl.Series("level", kind.labels))  # type: ignore[arg-type]
    intervals, least = method.intervals or None, method.min_experts or None
    options = Options(loss=kind.loss, intervals=intervals, min_experts=least)
    spells = (
        s._replace(expert=names[s.expert]) for s in method.shadows.spells if s.expert in names
    )
    return Settings(saved.rule, kind.loss, options, roles, columns, True, (), Shadows((*spells,)))


def text(name: Hashable) -> str | None:
    return None if name is None else str(name)

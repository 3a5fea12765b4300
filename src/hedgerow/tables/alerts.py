"""Alerts beside the user's own times and series."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from hedgerow.analysis.alerts.grouping import Alert, alerts_table, grouped
from hedgerow.analysis.alerts.review import review
from hedgerow.analysis.scores import Scorecard
from hedgerow.engine.panel import NEVER
from hedgerow.tables.layout import TableLayout
from hedgerow.tables.prepared import Prepared


class Noticed(NamedTuple):
    table: pl.DataFrame
    times: pl.Series
    """Per row: the time of its round, parsed. Null for outcomes that no round has used."""
    latest: pl.DataFrame
    """The rows that bear on the forecasts now being issued."""

    @classmethod
    def of(cls, alerts: Sequence[Alert], layout: TableLayout, series: pl.DataFrame) -> Self:
        """Each alert's `round` is one of the layout's items."""
        alerts = [*alerts, *_unforecast(layout)]
        items = pl.Series([alert.round for alert in alerts], dtype=pl.Int64)
        parsed = layout.items["time"]
        written = layout.written.get(layout.roles.time or "", parsed)
        table, times = alerts_table(alerts, written.gather(items), series), parsed.gather(items)
        if not len(layout.item):
            return cls(table, times, table)
        last = parsed.gather(layout.item).max()
        is_latest = (times >= last).fill_null(True)
        if isinstance(last, datetime):  # A day's hours may each be a round, and be issued together.
            waits = layout.items["outcome"].gather(items).is_null()
            about = table.select(pl.struct(pl.exclude("time", "message"))).to_series()
            is_latest |= (times > last - timedelta(1)) & waits & about.is_last_distinct()
        return cls(table, times, table.filter(is_latest))


def noticed(prepared: Prepared, card: Scorecard) -> Noticed:
    """Review a whole table."""
    panel, layout, series = card.panel, prepared.layout, prepared.series_keys
    if prepared.revisions is not None:
        # The panel has the outcomes as last revised, which no round had seen.
        item, clock, outcome = prepared.revisions
        item, first = np.unique(item, return_index=True)
        outcomes, due = np.full(len(panel.due), np.nan), np.full(len(panel.due), NEVER)
        outcomes[item], due[item] = outcome[first], clock[first]
        card = replace(card, panel=replace(panel, outcomes=outcomes, due=due))
    findings, _ = review(card)
    findings["round"] = np.append(layout.item[panel.item_start[:-1]], -1)[findings["round"]]
    return Noticed.of(grouped(findings, panel.names, series), layout, series)


def _unforecast(layout: TableLayout) -> Iterator[Alert]:
    """A round that nobody forecast is in no panel. It matters if it is the one to be issued."""
    items = layout.items.with_row_index()
    time, forecast = pl.col("time"), items[layout.item]
    if forecast.filter(time == time.max())["outcome"].has_nulls():
        return
    later = items.filter(time > forecast["time"].max()) if forecast.height else items
    for item in later.filter(pl.col("outcome").is_null().all().over(time)).sort(time)["index"][:1]:
        yield Alert(item, None, None, "absent", "No expert gave a forecast.")

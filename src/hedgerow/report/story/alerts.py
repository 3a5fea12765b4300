"""When did something look wrong? A run's alerts, along its time."""

from dataclasses import dataclass

import polars as pl

from hedgerow.report.source import Source
from hedgerow.report.story.scope import Scope
from hedgerow.report.wording import moment

PERIODS, MOST_LISTED, MOST_LATEST = 120, 100, 5


@dataclass(frozen=True)
class AlertStory:
    count: int
    timeline: pl.DataFrame
    """Per period and kind: how many `alerts` there were, and the `last` one's message."""
    listed: pl.DataFrame
    """The latest, headed for the reader."""
    latest: list[str]
    """The messages since the latest round."""


def alerts(source: Source) -> AlertStory | None:
    table = source.alerts()
    if table.is_empty():
        return None
    spans = Scope(source).periods(PERIODS).spans
    period = (spans["start"].search_sorted(table["time"], "right").cast(pl.Int64) - 1).clip(0)
    counts = table.with_columns(period=period).group_by("kind", "period")
    cells = table.select(pl.col("kind").unique().sort()).join(
        spans.with_columns(period=pl.int_range(pl.len())), how="cross", maintain_order="left_right"
    )
    timeline = cells.join(
        counts.agg(alerts=pl.len(), last=pl.last("message")),
        ["kind", "period"],
        "left",
        maintain_order="left",
    )
    listed = table.tail(MOST_LISTED).reverse()
    latest = table.filter(pl.col("time") >= source.times.max())["message"].to_list()
    more = [f"And {len(latest) - MOST_LATEST:,} more."] * (len(latest) > MOST_LATEST)
    return AlertStory(
        table.height,
        timeline.drop("period").with_columns(pl.col("alerts").fill_null(0).cast(pl.Float64)),
        listed.select(Time=pl.Series(map(moment, listed["time"])), Kind="kind", Alert="message"),
        latest[:MOST_LATEST] + more,
    )

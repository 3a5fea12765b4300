"""When did something look wrong? A run's alerts, along its time."""

import polars as pl

from hedgerow.report.story.scope import Scope
from hedgerow.report.wording import moment
from hedgerow.tables.alerts import Noticed

PERIODS, MOST_LISTED, MOST_LATEST = 120, 100, 5


class AlertStory:
    def __init__(self, scope: Scope, noticed: Noticed, times: pl.Series) -> None:
        """`times` are the items' times as the alerts give them, which may not be local."""
        local, periods = scope.source.times, scope.periods(PERIODS)[1].drop("items")
        clocks = pl.DataFrame({"given": times, "local": local}).unique("given")
        # One about an outcome that came after the latest round goes with that round.
        when = noticed.times.replace(*clocks).fill_null(local.max())
        period = (periods["start"].search_sorted(when, "right").cast(pl.Int64) - 1).clip(0)
        table = noticed.table.select("kind", "message", time=when, period=period)
        self.count = table.height

        counts = table.group_by("kind", "period").agg(alerts=pl.len(), last=pl.last("message"))
        cells = table.select(pl.col("kind").unique()).join(periods, how="cross")
        cells = cells.join(counts, ["kind", "period"], "left").sort("kind", "period").drop("period")
        #: Per period and kind: how many `alerts` there were, and the `last` one's message.
        self.timeline = cells.with_columns(pl.col("alerts").fill_null(0).cast(pl.Float64))
        listed = table.tail(MOST_LISTED).reverse()
        moments = pl.Series(map(moment, listed["time"]))
        #: The latest, headed for the reader.
        self.listed = listed.select(Time=moments, Kind="kind", Alert="message")
        latest = table.filter(pl.col("time") >= local.max())["message"].to_list()
        more = [f"And {len(latest) - MOST_LATEST:,} more."] * (len(latest) > MOST_LATEST)
        #: The messages since the latest round.
        self.latest = latest[:MOST_LATEST] + more

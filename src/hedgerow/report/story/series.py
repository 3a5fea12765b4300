"""An overview of many series, and the few that the reader may look into."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hedgerow.analysis.scores import Judged
from hedgerow.report.source import Source

MOST_NAMED, MOST_BARS = 15, 150


@dataclass(frozen=True)
class Overview:
    table: pl.DataFrame
    """Per series: its code, name, forecasts, share of the loss, and change from the mean's loss."""

    @property
    def largest(self) -> int:
        return int(self.table.sort("share", descending=True, maintain_order=True)["series"][0])

    @property
    def judged(self) -> pl.DataFrame:
        """The series that have a change, best first."""
        return self.table.drop_nulls("change").sort("change", "series")

    @property
    def improved(self) -> int:
        return int((self.table["change"] < 0).sum())

    @property
    def bars(self) -> pl.DataFrame:
        """The judged series, or evenly spaced ones from the best to the worst."""
        ranked = self.judged.with_row_index("rank", 1)
        if ranked.height <= MOST_NAMED:
            return ranked.select("name", "change")
        kept = np.linspace(0, ranked.height - 1, min(ranked.height, MOST_BARS)).round()
        return ranked[kept.astype(np.int64)].select("rank", "name", "change")

    def picks(self, each: int) -> pl.DataFrame:
        """Up to `each` of the largest, the best and the worst, or all series if they are few."""
        if self.table.height <= 3 * each:
            return self.table.with_columns(group=pl.lit("Series"))
        groups = {
            "Largest": self.table.sort("share", descending=True, maintain_order=True),
            "Best": self.judged,
            "Worst": self.judged.reverse(),
        }
        return pl.concat(
            rows.head(each).with_columns(group=pl.lit(name)) for name, rows in groups.items()
        )


def overview(source: Source) -> Overview:
    card, count = source.card, len(source.series_names)
    mean = Judged(
        source.baselines["mean"], card.targets, card.losses, source.item_series, card.row_weight
    )
    scores = card.judge([mean], count)
    total = pl.lit(pl.Series(np.bincount(source.item_series, source.item_losses, count))).abs()
    change = ((pl.col("combined_loss") - pl.col("loss")) / pl.col("loss").abs()).round(10)
    table = pl.DataFrame({"name": source.series_names, **scores}).with_row_index("series")
    return Overview(
        table.select(
            *("series", "name", "forecasts"),
            share=(total / total.sum()).fill_nan(0),
            change=pl.when(change.is_finite()).then(change),
        )
    )

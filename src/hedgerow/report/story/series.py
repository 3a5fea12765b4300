"""An overview of many series, and the few that the reader may look into."""

import numpy as np
import polars as pl

from hedgerow.report.source import Source

MOST_NAMED, MOST_BARS = 15, 150


class Overview:
    def __init__(self, source: Source, each: int) -> None:
        table = _by_series(source)
        largest = table.sort("share", descending=True, maintain_order=True)
        self.largest = int(largest["series"][0])
        #: The series that have a change, best first.
        self.judged = table.drop_nulls("change").sort("change", "series")
        #: Up to `each` of the largest, the best and the worst, or all series if they are few.
        self.picks = table.with_columns(group=pl.lit("Series"))
        if table.height > 3 * each:
            groups = {"Largest": largest, "Best": self.judged, "Worst": self.judged.reverse()}
            self.picks = pl.concat(
                rows.head(each).with_columns(group=pl.lit(name)) for name, rows in groups.items()
            )
        self.improved = int((table["change"] < 0).sum())

    @property
    def bars(self) -> pl.DataFrame:
        """The judged series, or evenly spaced ones from the best to the worst."""
        ranked = self.judged.with_row_index("rank", 1)
        if ranked.height <= MOST_NAMED:
            return ranked.select("name", "change")
        kept = np.linspace(0, ranked.height - 1, min(ranked.height, MOST_BARS)).round()
        return ranked[kept.astype(np.int64)].select("rank", "name", "change")


def _by_series(source: Source) -> pl.DataFrame:
    """Each one's code, name, forecasts, share of the loss, and change from the mean's loss."""
    card, count, series = source.card, len(source.series_names), source.items["series"].to_numpy()
    mean = card.judge(source.baselines["mean"])
    total = pl.lit(np.bincount(series, source.summed(card.losses), count)).abs()
    change = ((pl.col("combined_loss") - pl.col("loss")) / pl.col("loss").abs()).round(10)
    table = pl.DataFrame({"name": source.series_names, **card.totals([(series, mean)], count)})
    return table.with_row_index("series").select(
        *("series", "name", "forecasts"),
        share=(total / total.sum()).fill_nan(0),
        change=pl.when(change.is_finite()).then(change),
    )

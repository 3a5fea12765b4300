"""Which experts a summary should name."""

import numpy as np
import polars as pl

from hedgerow.engine.panel import Panel
from hedgerow.shapes import LARGEST, Floats, ranges


def best_regular(scores: pl.DataFrame) -> pl.DataFrame:
    """The row of the regular who did best beside the combination, if any expert was scored.

    A few lucky forecasts do not count: a regular made at least half as many as anyone.
    """
    experts = scores.filter(pl.col("forecasts") > 0, kind="expert")
    regulars = experts.filter(2 * pl.col("forecasts") >= pl.col("forecasts").max())
    lead = (pl.col("loss") - pl.col("combined_loss")) / pl.col("combined_loss").abs()
    # 0 / 0 is a draw with a perfect combination.
    return regulars.sort(lead.fill_nan(0), "loss", "name").head(1)


def latest_weights(panel: Panel, weights: Floats, series: int | None = None) -> Floats:
    """Per expert: its weight in the last round of one series, or its mean over all of them."""
    last = np.flatnonzero(np.diff(panel.series, append=-1))
    last = last if series is None else last[panel.series[last] == series]
    starts, widths = panel.block_start[last], np.diff(panel.roster_start)[last]
    sizes = panel.block_start[last + 1] - starts
    places, which = ranges(starts, sizes), np.repeat(np.arange(len(last)), sizes)
    seats = (places - starts[which]) % widths[which]
    present = np.abs(panel.forecasts[places]) < LARGEST
    anyone = np.logical_or.reduceat(present, np.flatnonzero(seats == 0))
    cells = np.bincount(which[seats == 0], anyone)
    shares = weights[places] / np.maximum(cells, 1)[which] / len(last)
    experts = panel.roster[panel.roster_start[last][which] + seats]
    return np.bincount(experts, shares, len(panel.names)).astype(np.float64)

"""Which experts a summary should name, and how they stand."""

from dataclasses import replace

import numpy as np
import polars as pl

from hedgerow.engine.panel import Panel, Standings
from hedgerow.shapes import LARGEST, Flags, Floats, ranges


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


def without(standings: Standings, left_out: Flags) -> Standings:
    """These experts get no weight and no record, and each series' others share their weight."""
    series, out = standings.series, left_out[standings.expert]
    if not out.any():
        return standings
    weight = np.where(out, 0.0, standings.weight)
    weight = np.where(np.bincount(series, weight)[series] == 0, ~out, weight)
    total = np.bincount(series, weight)[series]
    return replace(
        standings,
        weight=weight / np.where(total == 0, 1, total),
        regret=np.where(out, np.nan, standings.regret),
        certificate=np.where(out, np.nan, standings.certificate),
    )

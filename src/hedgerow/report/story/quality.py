"""What was wrong with the data, and whether the stated uncertainty came true."""

import numpy as np
import polars as pl

from hedgerow.report.source import Source
from hedgerow.report.wording import percent
from hedgerow.shapes import Floats
from hedgerow.tables.wording import counted

PROBABILITY_BINS = 10
#: A bin of fewer probabilities than this says more about chance than about calibration.
FEWEST_IN_BIN = 10
#: Among fewer forecasts than this, one may well hold most of the loss by chance.
FEWEST_FOR_DOMINANCE = 30
_ADJUSTMENTS = {
    "correction": "A correction for errors that the experts share moved {}.",
    "held": "An expert was significantly ahead, and was given extra weight in {}.",
}


def faults(source: Source) -> list[str]:
    """What reading the data found, the gaps in it, and the values that were fenced out."""
    found = list(source.notes)
    if skipped := _skipped_rounds(source):
        found.append(
            f"Experts sat out {counted(skipped, 'round')} in all, between their first forecast "
            "in a series and their last. The others shared their weight."
        )
    fenced = np.nan_to_num(source.trace.adjustments.get("fenced", 0))
    if fenced.any():
        found.append(
            f"{counted(int(fenced.sum()), 'value')} lay far from the other experts' and got no "
            f"weight (fenced), in {_share_moved(fenced)}."
        )
    return found + _dominant(source)


def _dominant(source: Source) -> list[str]:
    """A mistyped outcome can make every mean on the page a score of that one item."""
    losses = np.abs(source.summed(source.card.losses))
    worst = np.array([losses.argmax()])
    if source.card.scored.sum() < FEWEST_FOR_DOMINANCE or losses.max() <= losses.sum() / 2:
        return []
    parts = source.series_names[source.items["series"][worst]], source.item_labels(worst)
    where = ", ".join(filter(None, (part.item() for part in parts)))
    return [
        f"One forecast ({where}) holds {percent(losses.max() / losses.sum())} of all the "
        "combination’s loss, and so decides the scores. Check it and its outcome."
    ]


def adjustments(source: Source) -> list[str]:
    """What else, besides the weights, moved the combined forecasts. Nothing else moves a draw."""
    return [
        _ADJUSTMENTS.get(name, f"Its “{name}” adjustment moved {{}}.").format(_share_moved(values))
        for name, values in source.trace.adjustments.items()
        if name != "fenced" and np.nan_to_num(values).any() and not source.are_draws
    ]


def _share_moved(values: Floats) -> str:
    moved = int(np.nan_to_num(values).any(axis=1).sum())
    return f"{moved:,} of {counted(len(values), 'combined forecast')}"


def _skipped_rounds(source: Source) -> int:
    entries, series = source.card.entries, source.panel.series
    order = np.argsort(entries.expert, kind="stable")
    rounds = source.items["round"].to_numpy()[entries.item[order]]
    stays = (np.diff(entries.expert[order]) == 0) & (np.diff(series[rounds]) == 0)
    return int((np.diff(rounds)[stays] - 1).clip(0).sum())


def coverage(source: Source) -> dict[str, float]:
    """The share of outcomes inside each interval, such as "80", or below a lone level, "q0.9"."""
    ours = source.scores.row(0, named=True).items()
    return {
        name.removeprefix("coverage_"): share
        for name, share in ours
        if name.startswith("coverage_") and share is not None
    }


def calibration(source: Source) -> pl.DataFrame | None:
    """For quantiles, probabilities and bands: how often what was `stated` was `observed`."""
    card = source.card
    if card.intervals and not card.levels:
        rows = [
            (float(width) / 100, share)
            for width, share in coverage(source).items()
            if width[0] != "q"
        ]
        table = pl.DataFrame(rows, ["stated", "observed"], orient="row")
        return table.with_columns(forecaster=pl.lit("the combination")) if rows else None
    targets = card.targets[source.card.scored]
    binary = card.loss.bounds == (0, 1) and np.isin(targets, (0, 1)).all()
    if not (len(targets) and (card.levels or binary)):
        return None
    parts = []
    # The mean of draws is a mixture, and not the mean of their quantiles.
    rival = {} if source.are_draws else {"the mean": card.mean}
    for name, said in {**rival, "the combination": card.predictions}.items():
        said = said[source.card.scored]
        part = _below(said, targets, np.array(card.levels)) if card.levels else _bins(said, targets)
        parts.append(part.sort("stated").with_columns(forecaster=pl.lit(name)))
    return table if (table := pl.concat(parts)).height else None


def _below(quantiles: Floats, targets: Floats, levels: Floats) -> pl.DataFrame:
    """An outcome equal to its quantile, as counts often are, is half below it."""
    below = (1 + np.sign(quantiles - targets)) / 2
    cells = pl.DataFrame({"stated": np.tile(levels, len(below)), "observed": below.ravel()})
    return cells.drop_nans().group_by("stated").agg(pl.mean("observed"), count=pl.len())


def _bins(probabilities: Floats, targets: Floats) -> pl.DataFrame:
    cells = pl.DataFrame({"stated": probabilities.ravel(), "observed": targets.ravel()}).drop_nans()
    bin_ = (pl.col("stated") * PROBABILITY_BINS).floor().clip(0, PROBABILITY_BINS - 1)
    bins = cells.group_by(bin=bin_).agg(pl.mean("stated", "observed"), count=pl.len())
    return bins.filter(pl.col("count") >= FEWEST_IN_BIN).drop("bin")

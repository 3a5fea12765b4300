"""Mean scores by horizon, and skill relative to the hub's baseline."""

import numpy as np
import polars as pl

from hedgerow.hubs.calendar import STEPS
from hedgerow.hubs.judging import chosen
from hedgerow.hubs.learning import QuestionRun
from hedgerow.shapes import Floats

ALL_HORIZONS = "all"


def score_by_horizon(run: QuestionRun, judged: pl.DataFrame) -> pl.DataFrame:
    """A row for each horizon and forecaster. `combined_loss` is ours on that one's forecasts."""
    season, judged = run.season, chosen(run, judged)
    horizons = judged.select("horizon").unique().sort(STEPS, "horizon", nulls_last=True)["horizon"]
    groups = {each: judged.filter(horizon=each) for each in horizons} | {ALL_HORIZONS: judged}
    kinds = {name: name for name in ("combined", "mean", "median")}
    kinds |= dict(sorted(season.models.kinds.items(), key=lambda pair: pair[1] == "model"))
    scores = pl.concat(
        _averaged(group, [*kinds], season.models.baseline).select(
            pl.lit(run.question.target).alias("target"),
            pl.lit(run.question.output_type).alias("output_type"),
            pl.lit(horizon).alias("horizon"),
            "name",
            pl.col("name").replace(kinds).alias("kind"),
            pl.exclude("name"),
        )
        for horizon, group in groups.items()
    )
    return scores.with_columns(weighted_interval_score="loss") if run.form == "quantile" else scores


def _averaged(judged: pl.DataFrame, names: list[str], baseline: str | None) -> pl.DataFrame:
    means = pl.exclude("item", "horizon", "loss", "combined_loss").mean()
    table = judged.group_by("name").agg(
        pl.len().cast(pl.Int64).alias("forecasts"), pl.mean("loss", "combined_loss"), means
    )
    table = table.sort(pl.col("name").cast(pl.Enum(names)))
    skill = ratio = np.full(table.height, np.nan)
    if baseline in table["name"].to_list():
        losses = judged.pivot("name", index="item", values="loss").select(table["name"].to_list())
        ratios, at = _score_ratios(losses.to_numpy()), losses.columns.index(str(baseline))
        skill = np.exp(np.nanmean(np.log(ratios), axis=1))
        skill, ratio = skill / skill[at], ratios[:, at]
    return table.with_columns(relative_skill=skill, ratio_to_baseline=ratio).fill_nan(None)


def _score_ratios(losses: Floats) -> Floats:
    """Each forecaster's mean score over each other's, on the items that both forecast."""
    totals = np.nan_to_num(losses).T @ ~np.isnan(losses)
    totals = np.where(totals > 0, totals, np.nan)
    ratios = totals / totals.T
    np.fill_diagonal(ratios, 1)
    return np.asarray(ratios)

"""Each forecaster's scores as scoringutils defines them: task by task, and then by horizon."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from hedgerow.analysis.coverage import central_intervals, coverage
from hedgerow.analysis.issued import Issued
from hedgerow.analysis.scores import BASELINES, Scorecard
from hedgerow.hubs.config.tasks import as_date
from hedgerow.hubs.learning import QuestionRun
from hedgerow.hubs.target_data.calendar import STEPS, season_dates
from hedgerow.shapes import Floats
from hedgerow.tables.samples.draws import Samples
from hedgerow.tables.wording import listing

#: Each output type's score, in short and in full.
MEASURES = {
    "quantile": ("WIS", "weighted interval score"),
    "sample": ("CRPS", "CRPS"),
    "pmf": ("log score", "log score"),
    "cdf": ("RPS", "ranked probability score"),
    "mean": ("squared error", "squared error"),
    "median": ("absolute error", "absolute error"),
}
ALL_HORIZONS = "all"
_SAMPLE_LEVELS = (0.025, 0.05, 0.25, 0.5, 0.75, 0.95, 0.975)
#: A forecaster's name and kind. A model may be called "mean" too.
Forecaster = tuple[str, str]


def judge_forecasts(run: QuestionRun) -> Iterator[tuple[Forecaster, pl.DataFrame]]:
    """Each forecaster's scores, a row for each item, and ours on the very same levels."""
    season = run.season
    card = replace(run.result.scorecard, predictions=run.scaled(run.issued))
    for name, said in zip(BASELINES, (card.predictions, card.mean, card.median), strict=True):
        yield (name, name), _judged(card, said)
    rows = season.forecasts.rows
    rows = rows.with_columns(*run.place_of_cell[rows["cell"]], season.model_ids[rows["file"]])
    for (name,), own in rows.drop_nulls("item").group_by("model_id"):
        said = np.full(card.predictions.shape, np.nan)
        said[own["item"], own["column"]] = run.scaled(own["value"].to_numpy())
        yield (name, season.models.kinds[name]), _judged(card, said)


def _judged(card: Scorecard, said: Floats) -> pl.DataFrame:
    item = np.flatnonzero(~np.isnan(said + card.losses).all(axis=1))
    said = said[item]
    judged = card.judge(said, item)
    # The weighted interval score is twice the mean pinball loss.
    scale = 2 / judged.size if card.levels else 1
    scores = {"loss": scale * judged.loss, "combined_loss": scale * judged.ours}
    if card.levels:
        middle = said[:, [np.abs(np.array(card.levels) - 0.5).argmin()]]
        spread = scale * card.loss.evaluate(said, middle).sum(axis=1, where=~np.isnan(said))
        scores |= _parts(scores["loss"], spread, middle[:, 0], card.targets[item, 0])
        scores |= {name: judged.others[name] for name in central_intervals(card.levels)}
    return pl.DataFrame({"item": item, **scores}, nan_to_null=True)


def judge_samples(run: QuestionRun, drawn: pl.DataFrame) -> pl.DataFrame:
    """The CRPS of one forecaster's samples, of which `drawn` has lists by cell."""
    drawn, samples = _by_item(run, drawn)
    outcomes = run.result.prepared.panel.outcomes[drawn["item"].to_numpy()]
    quantiles, loss = samples.quantiles(_SAMPLE_LEVELS), samples.crps(outcomes)
    middle = quantiles[:, _SAMPLE_LEVELS.index(0.5)]
    scores = {"loss": loss} | _parts(loss, samples.crps(middle), middle, outcomes)
    scores |= coverage(_SAMPLE_LEVELS, quantiles, outcomes)
    return drawn.select(pl.col("item").cast(pl.Int64), **scores).filter(~np.isnan(loss))


def _by_item(run: QuestionRun, drawn: pl.DataFrame) -> tuple[pl.DataFrame, Samples]:
    drawn = drawn.select("value", item=run.place_of_cell["item"][drawn["cell"]]).drop_nulls("item")
    if drawn["item"].is_duplicated().any():
        drawn = drawn.group_by("item").agg(pl.col("value").explode())
    samples = Samples.of(drawn["value"])
    return drawn, Samples(samples.sizes, run.scaled(samples.draws))


def _parts(loss: Floats, spread: Floats, middle: Floats, outcomes: Floats) -> dict[str, Floats]:
    """`spread` is the score had the outcome been the median. The rest is for missing it."""
    over, under = middle > outcomes, middle < outcomes
    error = loss - spread
    return {"dispersion": spread, "overprediction": error * over, "underprediction": error * under}


def chosen(run: QuestionRun, parts: Iterable[tuple[Forecaster, pl.DataFrame]]) -> pl.DataFrame:
    """The scores of the tasks that the combination forecast and the user asked about."""
    judged = pl.concat(
        part.with_columns(name=pl.lit(name), kind=pl.lit(kind)) for (name, kind), part in parts
    )
    choices, day = run.season.choices, as_date(run.season.hub.round_id)
    items = run.items.filter(day.is_between(*season_dates(choices.season)))
    if asked := choices.horizons:
        items = items.filter(pl.col("horizon").is_in(asked) | STEPS.cast(pl.String).is_in(asked))
    if items.is_empty():
        days = run.items[run.season.hub.round_id]
        horizons = run.items.sort(STEPS)["horizon"].unique(maintain_order=True)
        run.season.notify(
            f"{run.question}: no forecast is in the chosen --season and --horizon. Its rounds run "
            f"from {days.min()!s} to {days.max()!s}, with the horizons {listing(horizons)}."
        )
    ours = judged.filter(kind="combined").select("item", combined_loss="loss")
    judged = judged.join(ours.select("item") if "combined_loss" in judged else ours, "item")
    items = items.filter("enough").select(pl.col("item").cast(pl.Int64), "horizon")
    return judged.join(items, "item")


def as_issued(run: QuestionRun, judged: pl.DataFrame, drawn: Iterable[pl.DataFrame]) -> Issued:
    """The forecasts and scores that a page shows. `drawn` is the combination's samples."""
    card, are_draws = run.result.scorecard, run.question.output_type == "sample"
    forecasts = np.full(card.predictions.shape, np.nan) if are_draws else run.scaled(run.issued)
    for rows, samples in (_by_item(run, each) for each in drawn if are_draws):
        means = rows.select(pl.col("value").list.mean()).to_numpy()
        forecasts[rows["item"]] = samples.quantiles() if card.levels else means
    return Issued(
        measure=MEASURES[run.question.output_type][1] + " of log(1 + x)" * run.on_log_scale,
        forecasts=forecasts,
        judged=judged,
        are_draws=are_draws,
        on_log_scale=run.on_log_scale,
        thresholds=run.thresholds,
    )


def score_by_horizon(run: QuestionRun, judged: pl.DataFrame) -> pl.DataFrame:
    """A row for each horizon and forecaster. `combined_loss` is ours on that one's forecasts."""
    target, output_type = run.question.target, run.question.output_type
    if output_type != "sample":  # Hubs compare with the median wherever there is one.
        judged = judged.filter(pl.col("kind") != "mean")
    horizons = judged.select("horizon").unique().sort(STEPS, "horizon", nulls_last=True)["horizon"]
    groups = {each: judged.filter(horizon=each) for each in horizons} | {ALL_HORIZONS: judged}
    scores = pl.concat(
        _averaged(group, run.season.models.baseline).select(
            pl.lit(target).alias("target"),
            pl.lit(output_type).alias("output_type"),
            pl.lit(horizon).alias("horizon"),
            pl.all(),
        )
        for horizon, group in groups.items()
    )
    return scores.with_columns(weighted_interval_score="loss") if run.form == "quantile" else scores


def _averaged(judged: pl.DataFrame, baseline: str | None) -> pl.DataFrame:
    """The combination and its baselines come first, and the hub's ordinary models last."""
    means = pl.exclude("item", "horizon", "loss", "combined_loss").mean()
    table = judged.group_by("name", "kind").agg(
        pl.len().cast(pl.Int64).alias("forecasts"), pl.mean("loss", "combined_loss"), means
    )
    table = table.sort(~pl.col("kind").is_in(BASELINES), pl.col("kind") == "model", "name")
    skill = ratio = np.full(table.height, np.nan)
    if (baseline, "baseline") in (forecasters := table["name", "kind"].rows()):
        at = forecasters.index((baseline, "baseline"))
        judged = judged.join(table["name", "kind"].with_row_index("who"), ["name", "kind"])
        losses = np.full((judged["item"].to_numpy().max() + 1, table.height), np.nan)
        losses[judged["item"], judged["who"]] = judged["loss"]
        ratios = _score_ratios(losses)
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

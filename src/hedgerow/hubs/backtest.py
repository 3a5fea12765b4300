"""Scores by horizon, as scoringutils defines them, of the combination and of every model."""

import re
from collections.abc import Iterable, Iterator
from datetime import date

import numpy as np
import polars as pl

from hedgerow.analysis.issued import Issued, by_item
from hedgerow.analysis.scores import central_intervals
from hedgerow.errors import InputError
from hedgerow.hubs.calendar import STEPS
from hedgerow.hubs.config import as_date
from hedgerow.hubs.learning import QuestionRun
from hedgerow.shapes import Floats
from hedgerow.tables.samples.draws import Samples

ALL_HORIZONS = "all"
#: Each output type's score, in short and in full.
MEASURES = {
    "quantile": ("WIS", "weighted interval score"),
    "sample": ("CRPS", "CRPS"),
    "pmf": ("log score", "log score"),
    "cdf": ("RPS", "ranked probability score"),
    "mean": ("squared error", "squared error"),
    "median": ("absolute error", "absolute error"),
}
_SAMPLE_LEVELS = (0.025, 0.05, 0.25, 0.5, 0.75, 0.95, 0.975)
_FIRST_MONTH = 8


def season_dates(season: str | None) -> tuple[date, date]:
    """The first and last day of a season, of a year, or of FROM:TO."""
    try:
        if found := re.fullmatch(r"(\d{4})[-/_](\d\d){1,2}", season or ""):
            start = date(int(found[1]), _FIRST_MONTH, 1)
            if int(found[2]) == (start.year + 1) % 100:
                return start, date(start.year + 1, _FIRST_MONTH - 1, 31)
        if season and season.isdecimal():
            return date(int(season), 1, 1), date(int(season), 12, 31)
        first, last = (season or ":").split(":")
        return date.fromisoformat(first or str(date.min)), date.fromisoformat(last or str(date.max))
    except ValueError:
        raise InputError(
            f"--season takes 2025-26, 2025 or 2025-11-01:2026-03-31, not {season!r}."
        ) from None


def judge_forecasts(run: QuestionRun) -> Iterator[pl.DataFrame]:
    """Each forecaster's scores, a row for each item, and ours on the very same levels."""
    card = run.result.scorecard
    ours = card.losses_of(run.scaled(run.issued))
    yield _judged(run, "combined", run.scaled(run.issued), ours)
    yield _judged(run, "median", card.median, ours)
    rows = run.season.forecasts.rows.select("model_id", "cell", "value")
    rows = rows.hstack(run.place_of_cell[rows["cell"]]).drop_nulls("item")
    for (name,), own in rows.group_by("model_id"):
        said = np.full(ours.shape, np.nan)
        said[own["item"], own["column"]] = run.scaled(own["value"].to_numpy())
        yield _judged(run, str(name), said, ours)


def _judged(run: QuestionRun, name: str, said: Floats, ours: Floats) -> pl.DataFrame:
    card = run.result.scorecard
    made = np.flatnonzero(~np.isnan(said + ours).all(axis=1))
    said, ours, targets = said[made], ours[made], card.targets[made]
    counted = ~np.isnan(said + ours)

    def score(losses: Floats) -> Floats:
        """The weighted interval score is twice the mean pinball loss."""
        total = np.where(counted, losses, 0).sum(axis=1)
        return np.asarray(2 * total / counted.sum(axis=1) if card.levels else total)

    scores = {"loss": score(card.loss.evaluate(said, targets)), "combined_loss": score(ours)}
    if card.levels:
        middle = said[:, [np.abs(np.array(card.levels) - 0.5).argmin()]]
        spread = score(card.loss.evaluate(said, middle))
        scores |= _parts(scores["loss"], spread, middle[:, 0], targets[:, 0])
        scores |= _coverage(card.levels, said, targets[:, 0])
    return pl.DataFrame({"item": made, **scores}).fill_nan(None).with_columns(name=pl.lit(name))


def judge_samples(run: QuestionRun, name: str, drawn: pl.DataFrame) -> pl.DataFrame:
    """The CRPS of one forecaster's samples, of which `drawn` has lists by cell."""
    drawn, samples = _by_item(run, drawn)
    outcomes = run.result.prepared.panel.outcomes[drawn["item"].to_numpy()]
    quantiles, loss = samples.quantiles(_SAMPLE_LEVELS), samples.crps(outcomes)
    middle = quantiles[:, _SAMPLE_LEVELS.index(0.5)]
    scores = {"loss": loss} | _parts(loss, samples.crps(middle), middle, outcomes)
    scores |= _coverage(_SAMPLE_LEVELS, quantiles, outcomes)
    judged = drawn.select(pl.col("item").cast(pl.Int64), **scores).with_columns(name=pl.lit(name))
    return judged.filter(pl.col("loss").is_not_nan())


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


def _coverage(levels: Iterable[float], quantiles: Floats, outcomes: Floats) -> dict[str, Floats]:
    covered = {}
    for name, ends in central_intervals([*levels]).items():
        low, high = quantiles[:, ends].T
        covered[name] = np.where(
            np.isnan(low + high), np.nan, (low <= outcomes) & (outcomes <= high)
        )
    return covered


def as_issued(run: QuestionRun, judged: pl.DataFrame, drawn: Iterable[pl.DataFrame]) -> Issued:
    """The forecasts and scores that a page shows. `drawn` is the combination's samples."""
    card, are_draws = run.result.scorecard, run.question.output_type == "sample"
    forecasts = np.full(card.predictions.shape, np.nan) if are_draws else run.scaled(run.issued)
    if are_draws:
        for rows, samples in (_by_item(run, each) for each in drawn):
            means = rows.select(pl.col("value").list.mean()).to_numpy()
            forecasts[rows["item"]] = samples.quantiles() if card.levels else means
    else:
        mean = _judged(run, "mean", card.mean, card.losses_of(forecasts))
        judged = pl.concat([judged, mean])
    judged = _chosen(run, judged).select("item", "name", "loss")
    names = ["combined", "mean", *["median"] * (not are_draws)]
    own = {name: judged.filter(name=name) for name in names}
    scores = {n: by_item(rows, rows["loss"].to_numpy(), len(forecasts)) for n, rows in own.items()}
    return Issued(
        measure=MEASURES[run.question.output_type][1] + " of log(1 + x)" * run.on_log_scale,
        forecasts=forecasts,
        scores=scores.pop("combined"),
        baselines=scores,
        experts=judged,
        are_draws=are_draws,
        on_log_scale=run.on_log_scale,
        thresholds=run.thresholds,
    )


def _chosen(run: QuestionRun, judged: pl.DataFrame) -> pl.DataFrame:
    """The scores of the tasks that the combination forecast and the user asked about."""
    season, choices = run.season, run.season.choices
    items = run.items.filter(
        "enough", as_date(season.hub.round_id).is_between(*season_dates(choices.season))
    )
    if choices.horizons:
        named = pl.col("horizon").is_in(choices.horizons) | STEPS.cast(pl.String).is_in(
            choices.horizons
        )
        items = items.filter(named)
    ours = judged.filter(name="combined").select("item", combined_loss="loss")
    judged = judged.join(ours.select("item") if "combined_loss" in judged else ours, "item")
    return judged.join(items.select(pl.col("item").cast(pl.Int64), "horizon"), "item")


def score_by_horizon(run: QuestionRun, judged: pl.DataFrame) -> pl.DataFrame:
    """A row for each horizon and forecaster. `combined_loss` is ours on that one's forecasts."""
    season, judged = run.season, _chosen(run, judged)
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

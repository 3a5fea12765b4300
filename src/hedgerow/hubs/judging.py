"""Each forecaster's scores, task by task, as scoringutils defines them."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from hedgerow.analysis.coverage import coverage
from hedgerow.analysis.issued import Issued, by_item
from hedgerow.hubs.calendar import STEPS, season_dates
from hedgerow.hubs.config import as_date
from hedgerow.hubs.learning import QuestionRun
from hedgerow.shapes import Floats
from hedgerow.tables.samples.draws import Samples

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


def judge_forecasts(run: QuestionRun) -> Iterator[pl.DataFrame]:
    """Each forecaster's scores, a row for each item, and ours on the very same levels."""
    card = run.result.scorecard
    ours = card.losses_of(run.scaled(run.issued))
    yield _judged(run, "combined", run.scaled(run.issued), ours)
    yield _judged(run, "median", card.median, ours)
    rows = run.season.forecasts.rows
    rows = rows.with_columns(run.season.model_ids[rows["file"]])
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
        scores |= coverage(card.levels, said, targets[:, 0])
    return pl.DataFrame({"item": made, **scores}).fill_nan(None).with_columns(name=pl.lit(name))


def judge_samples(run: QuestionRun, name: str, drawn: pl.DataFrame) -> pl.DataFrame:
    """The CRPS of one forecaster's samples, of which `drawn` has lists by cell."""
    drawn, samples = _by_item(run, drawn)
    outcomes = run.result.prepared.panel.outcomes[drawn["item"].to_numpy()]
    quantiles, loss = samples.quantiles(_SAMPLE_LEVELS), samples.crps(outcomes)
    middle = quantiles[:, _SAMPLE_LEVELS.index(0.5)]
    scores = {"loss": loss} | _parts(loss, samples.crps(middle), middle, outcomes)
    scores |= coverage(_SAMPLE_LEVELS, quantiles, outcomes)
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


def chosen(run: QuestionRun, judged: pl.DataFrame) -> pl.DataFrame:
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
    judged = chosen(run, judged).select("item", "name", "loss")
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

import numpy as np
import polars as pl
import pytest

from tests.tables.samples import combine, ragged
from tests.tables.test_distributions import BY_CLASS, BY_LEVEL

KEYS = ["series", "time", "item"]
FORECAST, COMBINED, OUTCOME = pl.col("forecast"), pl.col("combined"), pl.col("outcome")


def score_of(result, name):
    return result.scores.row(by_predicate=pl.col("name") == name, named=True)


def test_each_forecaster_is_compared_on_the_forecasts_it_made():
    frame = ragged()
    result = combine(frame)
    by_item = frame.group_by(*KEYS, "outcome")
    rivals = pl.concat(
        [
            frame.drop("known"),
            by_item.agg(FORECAST.mean(), expert=pl.lit("mean")),
            by_item.agg(FORECAST.median(), expert=pl.lit("median")),
        ],
        how="diagonal",
    )
    theirs, ours = (FORECAST - OUTCOME) ** 2, (COMBINED - OUTCOME) ** 2
    expected = (
        rivals.drop_nulls()
        .join(result.table.drop("outcome"), KEYS)
        .group_by("expert")
        .agg(
            forecasts=pl.len(),
            loss=theirs.mean(),
            combined_loss=ours.mean(),
            regret=(ours - theirs).sum(),
        )
    )
    assert expected.height == 7
    for row in expected.to_dicts():
        score = score_of(result, row.pop("expert"))
        assert {name: score[name] for name in row} == pytest.approx(row)


def test_certificates_add_up_over_series_and_bound_the_regret():
    result = combine(ragged().drop("known"), "growing-markov-hedge", delay=2)
    summed = result.standings.group_by(name="expert").agg(pl.col("certificate", "regret").sum())
    scores = result.scores.join(summed, "name")
    assert scores.height == 5
    np.testing.assert_allclose(scores["certificate"], scores["certificate_right"])
    np.testing.assert_allclose(scores["regret"], scores["regret_right"])
    assert (scores["regret"] <= scores["certificate"]).all()


def test_no_certificate_covers_outcomes_that_were_never_learnt():
    frame = ragged().with_columns(known=pl.when(pl.col("time") > 1).then("time"))
    result = combine(frame, "growing-markov-hedge")
    assert score_of(result, "ann")["certificate"] is None
    assert score_of(result, "abe")["certificate"] > 0


def test_quantiles_get_the_interval_score_and_coverage():
    low, middle, high = (
        BY_LEVEL.filter(expert="b", level=level)["forecast"].to_numpy()
        for level in (0.15, 0.5, 0.85)
    )
    y, alpha = BY_LEVEL.filter(expert="b", level=0.5)["outcome"].to_numpy(), 0.3
    # Bracher, Ray, Gneiting and Reich (2021), with one interval.
    interval = high - low + 2 / alpha * (np.maximum(low - y, 0) + np.maximum(y - high, 0))
    expected = (np.abs(y - middle) / 2 + alpha / 2 * interval) / 1.5
    score = score_of(combine(BY_LEVEL), "b")
    assert score["forecasts"] == 10
    assert score["weighted_interval_score"] == pytest.approx(expected.mean())
    assert score["coverage_70"] == pytest.approx(np.mean((low <= y) & (y <= high)))


def test_scores_of_parts_add_up_by_their_sizes():
    scorecard = combine(BY_LEVEL.filter(pl.int_range(pl.len()) % 7 > 0)).scorecard
    early = np.arange(10) < 3
    parts = pl.concat(scorecard.table(where=part, sizes=True) for part in (early, ~early))
    for name in ("loss", "combined_loss", "coverage_70"):
        size = pl.col(f"{name}_size")
        whole = parts.group_by("name", maintain_order=True).agg(pl.col(name).dot(size) / size.sum())
        np.testing.assert_allclose(whole[name], scorecard.table()[name])


def test_classes_are_scored_on_the_one_that_happened():
    chance = BY_CLASS.filter(expert="c", category=OUTCOME)["forecast"]
    assert score_of(combine(BY_CLASS), "c")["loss"] == pytest.approx(-chance.log().mean())


@pytest.mark.parametrize("frame", [BY_LEVEL.gather_every(2), BY_CLASS])
def test_the_median_row_scores_what_the_median_rule_issues(frame):
    score = score_of(combine(frame, "median"), "median")
    assert score["loss"] == pytest.approx(score["combined_loss"])


def test_weights_reproduce_the_combined_forecast():
    frame = ragged()
    result = combine(frame)
    weighted = result.weights.join(frame, [*KEYS, "expert"], validate="1:1")
    assert weighted.height == frame.height
    mixed = weighted.group_by(KEYS).agg((pl.col("weight") * FORECAST).sum()).sort(KEYS)
    np.testing.assert_allclose(mixed["weight"], result.table["combined"])


@pytest.mark.parametrize("levels", [(), (10, 50, 90)])
@pytest.mark.parametrize("count", [128, 129, 300])
def test_many_experts_are_scored_alike_in_small_batches(monkeypatch, count, levels):
    monkeypatch.setattr("hedgerow.analysis.scores._BATCH_CELLS", 500)
    random = np.random.default_rng(0)
    said, outcome = random.normal(size=(count, 12)), random.normal(size=12)
    # Rosters repeat, and then change but keep their size.
    said[0, :6] = said[-1, 6:] = np.nan
    ends = [f"_q{level}" for level in levels] or [""]
    columns = {f"m{k}x{end}": row for k, row in enumerate(said) for end in ends}
    result = combine(pl.DataFrame({**columns, "outcome": outcome}), rule="mean")
    every = [np.nanmean(said, axis=0)] * 2 + [np.nanmedian(said, axis=0), *said]
    errors = np.array(every) - outcome
    expected = np.nanmean(np.abs(errors) / 2 if levels else errors**2, axis=1)
    assert result.scores["loss"].to_numpy() == pytest.approx(expected)
    assert result.standings["expert"].n_unique() == count

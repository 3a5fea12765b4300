"""Auto on ordinary kinds of data whose best forecast is known."""

import numpy as np
import polars as pl
import pytest
from scipy import special, stats

import hedgerow as hr

seeds = pytest.mark.parametrize("seed", range(3))


def panel(outcome, **experts):
    """Arrays of series x rounds, as a wide table."""
    series, time = np.indices(outcome.shape)
    columns = {"series": series, "time": time, "outcome": outcome, **experts}
    return pl.DataFrame({name: 1.0 * each.ravel() for name, each in columns.items()})


def losses(result):
    return dict(result.scores["name", "loss"].rows())


@seeds
def test_a_pool_finds_the_model_that_knows_events_too_rare_for_one_series(seed):
    random, shape = np.random.default_rng(seed), (200, 60)
    demand = 1 + 8 * (random.random(shape) < 0.02)
    unaware = {name: random.lognormal(0, 0.2, shape) for name in "abc"}
    loss = losses(hr.combine_table(panel(random.poisson(demand), aware=demand, **unaware)))
    assert loss["combined"] < 1.1 * loss["aware"]


@seeds
def test_forecasts_of_sparse_sales_add_up_to_what_is_sold(seed):
    random = np.random.default_rng(seed)
    sold = random.poisson(6, (120, 400)) * (random.random((120, 400)) < 0.07)
    past = np.lib.stride_tricks.sliding_window_view(sold[:, :-1], 50, axis=1)
    experts = {"yesterday": past[..., -1], "last_week": past[..., -7], "usual": past.mean(-1)}
    result = hr.combine_table(panel(sold[:, 50:], **experts))
    assert result.table["combined"].sum() == pytest.approx(sold[:, 50:].sum(), rel=0.15)
    assert losses(result)["combined"] < 1.02 * losses(result)["usual"]


@pytest.mark.parametrize("rate", [0.05, 0.01])
def test_the_days_without_a_sale_do_not_talk_unbiased_experts_down(rate):
    totals = np.zeros(2)
    for random in map(np.random.default_rng, range(10)):
        sold = (random.random(1000) < rate) * random.integers(1, 6, 1000)
        forecasts = 3 * rate * random.lognormal(-0.125, 0.5, (1000, 4))
        totals += hr.combine(forecasts, sold).predictions.sum(), forecasts.mean(axis=1).sum()
    assert totals[0] == pytest.approx(totals[1], rel=0.1)


@seeds
def test_each_series_own_bias_is_removed(seed):
    random, shape = np.random.default_rng(seed), (40, 60)
    truth, bias = random.normal(size=shape), 2 * random.normal(size=(40, 1))
    experts = {name: truth + bias + 0.2 * random.normal(size=shape) for name in "abc"}
    late = hr.combine_table(panel(truth + random.normal(size=shape), **experts)).table
    late = late.filter(pl.col("time") >= 20)
    assert ((late["combined"] - late["outcome"]) ** 2).mean() < 1.2


@seeds
@pytest.mark.parametrize("trend", [0, 2])
def test_a_bias_far_beyond_the_experts_spread_is_removed(seed, trend):
    random = np.random.default_rng(seed)
    truth = 80 + random.normal(trend, 1, 200).cumsum()
    forecasts = truth[:, None] - 25 + random.normal(size=(200, 4))
    issued = hr.combine(forecasts, truth + 3 * random.normal(size=200)).predictions
    assert np.mean((issued - truth)[40:] ** 2) < 3


@seeds
@pytest.mark.parametrize("level", [0.01, 0.975])
def test_a_lone_tail_quantile_stays_calibrated(seed, level):
    random = np.random.default_rng(seed)
    size = random.lognormal(0, 0.3, 4000)
    outcomes = size * random.standard_t(4, 4000)
    forecasts = (size * stats.t.ppf(level, 4))[:, None] * random.lognormal(0, 0.2, (4000, 7))
    ours, median = (
        hr.combine(forecasts[..., None], outcomes, rule, levels=[level])
        for rule in ("auto", "median")
    )
    assert np.mean(outcomes < ours.predictions[:, 0]) == pytest.approx(level, abs=0.008)
    scores = [
        run.loss.evaluate(run.predictions, outcomes[:, None]).mean() for run in (ours, median)
    ]
    assert scores[0] < 1.02 * scores[1]


@pytest.mark.parametrize("seed", range(30))
def test_what_one_expert_thinks_possible_is_not_ruled_out(seed):
    random = np.random.default_rng(seed)
    chance = random.uniform(0.05, 0.95, 200)
    happened = random.random(200) < chance
    run = hr.combine(np.c_[chance > 0.5, chance > 0.55, chance], 1.0 * happened, loss="log")
    assert np.where(happened, run.predictions, 1 - run.predictions).min() > 1e-4


@seeds
@pytest.mark.parametrize("certain", [1, 100])
def test_chances_stay_chances_though_the_loss_has_no_bounds(seed, certain):
    random = np.random.default_rng(seed)
    forecasts = certain * random.uniform(0.6, 0.995, (300, 3))
    run = hr.combine(forecasts, certain * (random.random(300) < 0.97))
    assert run.adjustments["correction"].mean() > 0
    assert run.predictions.max() <= certain


@seeds
def test_timid_probabilities_are_sharpened(seed):
    random = np.random.default_rng(seed)
    odds = 2 * random.normal(size=2000)
    forecasts = special.expit(odds[:, None] / 2 + 0.2 * random.normal(size=(2000, 4)))
    outcomes = 1.0 * (random.random(2000) < special.expit(odds))
    run = hr.combine(forecasts, outcomes, loss="log")
    best = run.loss.evaluate(special.expit(odds), outcomes).mean()
    assert run.loss.evaluate(run.predictions, outcomes).mean() < 1.025 * best

"""The scores, against scoringutils' definitions written out interval by interval."""

import numpy as np
import pytest

from tests.hubs.conftest import CENTRES, ROUNDS, SPREAD, WEEK, quantiles, sampled

OUTCOMES = np.array([100, 135, 180, 125, 60, 151])
PARTS = ["dispersion", "overprediction", "underprediction"]


def observe(hub):
    rows = [{"date": day, "value": y} for day, y in zip(ROUNDS, OUTCOMES, strict=True)]
    return hub.put("target-data/time-series.csv", rows)


def parts(model, scale=np.asarray):
    """An 80% interval counts α/2 times, and the median half."""
    y, alpha = scale(OUTCOMES), 0.2
    low, median, high = (scale(CENTRES[model] + step) for step in SPREAD.values())
    spread = np.full(len(y), alpha / 2 * (high - low))
    over = np.maximum(low - y, 0) + np.maximum(median - y, 0) / 2
    under = np.maximum(y - high, 0) + np.maximum(y - median, 0) / 2
    return np.array([spread, over, under]) / 1.5


@pytest.mark.parametrize(("flag", "scale"), [("natural", np.asarray), ("log", np.log1p)])
def test_the_interval_score_and_its_parts(hub, flag, scale):
    row = observe(hub.configure().forecast()).scores("--scale", flag).filter(name="t-high")
    wanted = parts("t-high", scale).mean(axis=1)
    assert row.select(PARTS).row(0) == pytest.approx(wanted)
    assert row["loss"].item() == pytest.approx(wanted.sum())
    assert row["coverage_80"].item() == pytest.approx(2 / 6)


def test_a_log_scale_applies_to_the_combination(hub):
    hub.configure().forecast()
    assert hub.median("--scale", "log") == [pytest.approx((101 * 131 * 161) ** (1 / 3) - 1)]


def test_relative_skill_is_a_tournament_on_shared_forecasts(hub):
    hub.configure().forecast(models=["t-good"]).forecast(models=["t-high"], rounds=ROUNDS[2:])
    hub.forecast(lambda _, task: quantiles("t-higher", task), ["hub-baseline"], ROUNDS[:4])
    scores = observe(hub).scores("--models", "t-good")
    good, high, base = (parts(model).sum(axis=0) for model in CENTRES)
    high[:2] = base[4:] = np.nan
    field = {"combined": good, "median": good, "t-good": good, "t-high": high, "hub-baseline": base}

    def ratio(one, other):
        both = ~np.isnan(one + other)
        return one[both].mean() / other[both].mean()

    def skill(one):
        return np.prod([ratio(one, other) for other in field.values()]) ** (1 / len(field))

    for row in scores.to_dicts():
        own = field[row["name"]]
        assert row["relative_skill"] == pytest.approx(skill(own) / skill(base))
        assert row["ratio_to_baseline"] == pytest.approx(ratio(own, base))
        assert row["combined_loss"] == pytest.approx(good[~np.isnan(own)].mean())
    assert f"{base[:4].mean():.5g} {good[:4].mean():.5g}" in " ".join(hub.said.split())


def test_a_model_may_be_called_what_the_combination_is(hub):
    hub.configure().forecast(models=["t-good"])
    hub.forecast(lambda _, task: quantiles("t-high", task), ["combined", "median", "hub-baseline"])
    scores = observe(hub).scores("--models", "t-good")
    good, high = (pytest.approx(parts(model).sum(axis=0).mean()) for model in ("t-good", "t-high"))
    for name in "combined", "median":
        rows = scores.filter(name=name)["kind", "forecasts", "loss"].rows()
        assert rows == [(name, 6, good), ("model", 6, high)]


def test_filters_choose_what_is_scored_but_not_what_is_learnt(hub):
    hub.configure(horizon=[-1, 0]).forecast().observe([ROUNDS[0] - WEEK, *ROUNDS])
    seasons = [
        hub.scores("--season", season, "--horizon", "-1").filter(name="combined")
        for season in ("2024-25", f"{ROUNDS[3]}:")
    ]
    assert [each["forecasts"].item() for each in seasons] == [3, 3]
    whole = hub.scores("--horizon", "-1").filter(name="combined")["loss"].item()
    assert np.mean([each["loss"].item() for each in seasons]) == pytest.approx(whole)
    assert "--season takes" in hub.refusal("--backtest", "--season", "winter")


def test_samples_get_the_crps_of_all_their_draws(hub):
    steps = np.random.default_rng(0).normal(0, 20, 23)

    def crps(draws, y):
        return np.abs(draws - y).mean() - np.abs(draws[:, None] - draws).mean() / 2

    hub.configure(sampled(23))
    hub.forecast(lambda m, _: [("sample", k, CENTRES[m] + step) for k, step in enumerate(steps)])
    scores, theirs = observe(hub).scores("-o", "all.parquet"), CENTRES["t-high"] + steps
    row = scores.filter(name="t-high")
    assert row["loss"].item() == pytest.approx(np.mean([crps(theirs, y) for y in OUTCOMES]))
    assert row["dispersion"].item() == pytest.approx(crps(theirs, np.median(theirs)))
    ours = hub.submission("--backtest")["value"].to_numpy().reshape(6, 23)
    assert row["combined_loss"].item() == pytest.approx(np.mean([*map(crps, ours, OUTCOMES)]))


@pytest.mark.parametrize("flags", [("--horizon", 9), ("--season", 2019)])
def test_a_choice_that_leaves_nothing_to_score_says_what_there_is(hub, flags):
    assert observe(hub.configure(horizon=[2, 10]).forecast()).scores(*flags).is_empty()
    assert f"from {ROUNDS[0]} to {ROUNDS[-1]}, with the horizons '2', '10'" in hub.said

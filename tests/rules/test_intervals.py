"""Intervals around point forecasts: their coverage, their shape and what they follow."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from hedgerow.engine.backtest import backtest
from hedgerow.losses import Square
from hedgerow.rules import Extras, Mean
from tests.engine.panels import from_arrays

WIDTHS = 50, 80, 95
EXTRAS = Extras(intervals=WIDTHS)
LEVELS = np.array([*EXTRAS.ends.values()])


def ends(forecasts, outcomes, rule="mean", delay=1):
    forecasts = np.reshape(forecasts, (len(outcomes), -1))
    run = hr.combine(forecasts, outcomes, rule, delay=delay, intervals=WIDTHS)
    return np.column_stack([*run.intervals.values()])


def pooled_ends(panel):
    return np.column_stack([*backtest(Mean(), Square(), panel, extras=EXTRAS).intervals.values()])


def coverage(found, outcomes):
    given = ~np.isnan(found[:, 0])
    inside = (found[:, 2::-1] <= outcomes[:, None]) & (outcomes[:, None] <= found[:, 3:])
    return inside[given].mean(axis=0)


def pinball(found, outcomes):
    error = (outcomes[:, None] - found)[len(outcomes) // 5 :]
    return np.maximum(LEVELS * error, (LEVELS - 1) * error).mean()


NOISES = {
    "normal": lambda random, n: random.normal(size=n),
    "biased": lambda random, n: random.normal(5, size=n),
    "skewed": lambda random, n: random.exponential(size=n) - 1,
    "bounded": lambda random, n: random.uniform(-1, 1, n),
    "heavy": lambda random, n: random.standard_t(2, n),
}


@pytest.mark.parametrize("delay", [1, 7])
@pytest.mark.parametrize("noise", NOISES)
def test_they_come_close_to_the_true_quantiles(noise, delay):
    random = np.random.default_rng(0)
    forecasts = random.normal(100, 10, 4000)
    outcomes = forecasts + NOISES[noise](random, 4000)
    truth = forecasts[:, None] + np.quantile(NOISES[noise](random, 200_000), LEVELS)
    found = ends(forecasts, outcomes, delay=delay)
    assert pinball(found, outcomes) < 1.04 * pinball(truth, outcomes)
    np.testing.assert_allclose(coverage(found, outcomes), [0.5, 0.8, 0.95], atol=0.025)
    assert (np.diff(found[delay:]) >= 0).all()


def test_they_leave_the_forecast_as_it_was():
    random = np.random.default_rng(0)
    forecasts, outcomes = random.normal(size=(300, 5)), random.normal(size=300)
    plain, banded = (hr.combine(forecasts, outcomes, intervals=each) for each in (None, WIDTHS))
    np.testing.assert_allclose(banded.predictions, plain.predictions, rtol=0, atol=1e-13)
    np.testing.assert_allclose(banded.certificate, plain.certificate, rtol=1e-12)
    assert [*banded.intervals] == ["lo-95", "lo-80", "lo-50", "hi-50", "hi-80", "hi-95"]
    assert plain.intervals == {}


def test_they_follow_the_experts_disagreement():
    random = np.random.default_rng(0)
    doubt = np.exp(random.normal(size=3000))
    outcomes = 100 + doubt * random.normal(size=3000)
    truth = 100 + doubt[:, None] * [NormalDist().inv_cdf(level) for level in LEVELS]
    found = ends(100 + doubt[:, None] * [-1, 1], outcomes)
    assert pinball(found, outcomes) < 1.05 * pinball(truth, outcomes)


@pytest.mark.parametrize("waits", [[0, 0, 0, 0], [0, 1, 2, 3]], ids=["hours", "horizons"])
def test_they_follow_the_item(waits):
    random, sizes = np.random.default_rng(0), np.array([1, 1, 10, 3])
    outcomes = (100 + sizes * random.normal(size=(500, 4))).ravel()
    panel = from_arrays(np.full((1, 500, 1, 1), 100.0), np.zeros(500))
    panel = replace(
        panel,
        item_start=panel.item_start * 4,
        forecasts=np.full(2000, 100.0),
        outcomes=outcomes,
        due=(panel.due[:, None] + waits).ravel(),
    )
    found = pooled_ends(panel).reshape(500, 4, -1)[100:]
    widths = (found[..., 4] - found[..., 1]).mean(axis=0)
    np.testing.assert_allclose(widths, 2 * 1.2816 * sizes, rtol=0.2)


def test_when_an_outcome_will_come_does_not_show_in_its_interval():
    random = np.random.default_rng(0)
    day, hour = np.divmod(np.arange(120), 3)
    table = pl.DataFrame({"time": day, "item": hour, "a": 0.0, "known": day + 1})
    table = table.with_columns(outcome=random.normal(size=120) * 5.0**hour)
    last_first_hour = (pl.col("time") == 39) & (pl.col("item") == 0)
    delayed = table.with_columns(known=pl.col("known") + 9 * last_first_hour)
    found = (hr.combine_table(each, rule="mean", intervals=80).table for each in (table, delayed))
    assert_frame_equal(*found)


def test_a_new_series_borrows_from_its_pool_in_its_own_units():
    random = np.random.default_rng(0)
    units = 10.0 ** random.uniform(-3, 6, (400, 1))
    outcomes = units * (100 + 5 * random.normal(size=(400, 30)))
    forecasts = units[..., None] * (100 + 3 * random.normal(size=(400, 30, 4)))
    forecasts[200:, :29] = np.nan
    first = pooled_ends(from_arrays(forecasts[..., None], outcomes)).reshape(400, 30, -1)[200:, 29]
    np.testing.assert_allclose(coverage(first, outcomes[200:, 29]), [0.5, 0.8, 0.95], atol=0.09)


def test_the_first_are_missing_and_the_next_are_not_narrow():
    random = np.random.default_rng(0)
    outcomes = random.normal(100, 5, (600, 8))
    panel = from_arrays(np.full((600, 8, 1, 1), 100.0), outcomes)
    found = pooled_ends(replace(panel, pool=np.arange(600))).reshape(600, 8, -1)
    assert np.isnan(found[:, 0]).all()
    for t in range(1, 8):
        assert (coverage(found[:, t], outcomes[:, t]) > [0.45, 0.75, 0.92]).all()


def test_forecasts_that_never_miss_get_no_width_in_the_end():
    found = ends(np.full(60, 0.1 + 0.2), np.full(60, 0.3))
    assert np.isnan(found[:39]).all()
    np.testing.assert_allclose(found[41:], 0.3, rtol=1e-12)
    assert (coverage(found, np.full(60, 0.3)) == 1).all()


def test_demand_that_was_never_negative_gets_no_negative_end():
    random = np.random.default_rng(0)
    outcomes = random.poisson(0.4, 500).astype(float)
    forecasts = random.normal(0.4, 0.3, (500, 3))
    assert np.nanmin(ends(forecasts, outcomes)) == 0
    outcomes[300] = -1
    assert ends(forecasts, outcomes)[301:].min() < 0


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_do_not_matter(unit):
    random = np.random.default_rng(0)
    forecasts, outcomes = random.normal(3, size=(200, 3)), random.normal(3, size=200)
    scaled = ends(forecasts * unit, outcomes * unit)
    np.testing.assert_allclose(scaled / unit, ends(forecasts, outcomes), atol=1e-8)


@pytest.mark.parametrize("when", [0, 1, 100])
@pytest.mark.parametrize("what", ["forecast", "outcome"])
def test_a_wild_value_is_soon_forgotten(what, when):
    random = np.random.default_rng(0)
    forecasts, outcomes = random.normal(100, 1, (400, 5)), random.normal(100, 1, 400)
    clean = np.ptp(ends(forecasts, outcomes, "auto")[when + 60 :], axis=1)
    (forecasts[:, 0] if what == "forecast" else outcomes)[when] = 1e88
    width = np.ptp(ends(forecasts, outcomes, "auto")[when + 60 :], axis=1)
    assert 0.7 < width.mean() / clean.mean() < 1.4


@pytest.mark.parametrize("when", [[0], [0, 1], [100]])
def test_a_lone_experts_wild_forecast_is_forgotten_too(when):
    forecasts, outcomes = np.full(600, 100.0), np.random.default_rng(0).normal(100, 1, 600)
    forecasts[when] = 1e88
    found = ends(forecasts, outcomes)[300:]
    assert (found[:, 4] - found[:, 1]).mean() == pytest.approx(2 * 1.2816, rel=0.25)


def test_a_slight_revision_changes_them_slightly():
    random, days = np.random.default_rng(0), np.arange(200)
    forecasts = pl.DataFrame({"time": days, "a": random.normal(100, 1, 200)})
    first = pl.DataFrame({"time": days, "as_of": days + 6, "outcome": random.normal(100, 1, 200)})
    revised = first[::20].with_columns(pl.col("as_of") + 9, pl.col("outcome") + 1e-9)
    found = (
        hr.combine_table(forecasts, outcomes=each, rule="mean", intervals=80).table
        for each in (first, pl.concat([first, revised]))
    )
    assert_frame_equal(*found, abs_tol=1e-6)


ADVERSARIES = {
    # Each sees the round's ends, and must stay within a bound that the band is never told.
    "just above": lambda t, band: min(band[-1] * (1 + 1e-9) + 1e-9, 1e6),
    "either side": lambda t, band: np.clip(band[[0, -1][t % 2]] + [-1, 1][t % 2], -1e6, 1e6),
    "lulls": lambda t, band: 1e6 if t % 100 > 60 and band[-1] < 1e6 else 1e-3 * 0.9 ** (t % 100),
}


@pytest.mark.parametrize("delay", [1, 10])
@pytest.mark.parametrize("adversary", ADVERSARIES)
def test_an_adversary_cannot_beat_the_proved_bound(adversary, delay):
    combiner, found, outcomes = hr.Combiner("mean", intervals=WIDTHS), [], []
    for t in range(3000):
        found.append([*combiner.predict({"only": 0.0}, key=t).intervals.values()])
        outcomes.append(ADVERSARIES[adversary](t, found[t]) if t >= delay else 1.0)
        if t + 1 >= delay:
            combiner.update(outcomes[t + 1 - delay], key=t + 1 - delay)
    found, outcomes = np.array(found[delay:]), np.array(outcomes[delay:])
    missed = np.where(LEVELS < 0.5, outcomes[:, None] < found, outcomes[:, None] > found)
    allowed, seen = np.minimum(LEVELS, 1 - LEVELS), np.arange(1, len(found) + 1)[:, None]
    doublings = np.log2(4e6 / np.abs(outcomes[outcomes != 0]).min())
    slack = 4 * np.sqrt(LEVELS * (1 - LEVELS) * delay * seen) + delay * (doublings + 11)
    assert (missed.cumsum(axis=0) <= allowed * seen + slack).all()
    assert (coverage(found, outcomes) > np.array([0.5, 0.8, 0.95]) - 0.05 * delay**0.5).all()


@pytest.mark.parametrize("given", [0.8, [100], [80, -5], "eighty", [float("nan")]])
def test_they_are_percentages(given):
    with pytest.raises(hr.InputError, match=r"such as \[50, 80, 95\]"):
        hr.combine([[1.0]], [1.0], intervals=given)


def test_a_probability_has_none():
    with pytest.raises(hr.InputError, match="a probability already says"):
        hr.combine([[0.3]], [1.0], loss="log", intervals=80)


@pytest.mark.parametrize("width", [0.4, 1.0, 2.5])
def test_combined_quantiles_cover_whatever_the_experts_claim(width):
    random, levels = np.random.default_rng(0), [0.025, 0.05, 0.25, 0.5, 0.75, 0.95, 0.975]
    outcomes = random.normal(100, 1, (30, 80))
    centres = random.normal(100, 0.5, (30, 80, 5, 1))
    forecasts = centres + width * np.array([NormalDist().inv_cdf(level) for level in levels])
    trace = backtest(hr.rules.Auto(), hr.losses.Quantiles(levels), from_arrays(forecasts, outcomes))
    found = np.delete(trace.predictions, 3, axis=1)
    np.testing.assert_allclose(coverage(found, outcomes.ravel()), [0.5, 0.9, 0.95], atol=0.03)


def test_the_first_quantiles_are_the_experts_mean():
    run = hr.combine([[[30, 40, 70], [34, 44, 78]]], [41], levels=[0.1, 0.5, 0.9])
    np.testing.assert_allclose(run.predictions, [[32, 42, 74]])


def test_quantiles_on_which_all_agree_are_not_calibrated():
    forecasts = np.tile([9.9, 10, 10.1], (100, 3, 1))
    outcomes = np.random.default_rng(0).normal(10, 3, 100)
    run = hr.combine(forecasts, outcomes, levels=[0.1, 0.5, 0.9])
    np.testing.assert_allclose(run.predictions, forecasts[:, 0])

"""Run this file to print the tables of coverage and power in docs/compare.md."""

import math
from functools import partial

import numpy as np
import pytest
from scipy.signal import lfilter

from hedgerow.analysis.uncertainty import RISK, uncertainty_of


def correlated(rng, times, correlation):
    """A stationary AR(1) series with variance 1."""
    shocks = rng.normal(size=times)
    shocks[1:] *= math.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], shocks)


def drifting(rng, times):
    """A slow drift, under noise that hides it from neighbouring times."""
    return 0.5 * correlated(rng, times, 0.9) + rng.normal(size=times)


def skewed(rng, times):
    return correlated(rng, times, 0.5) ** 2 - 1


def shifted(rng, times, errors):
    """Independent, with a mean that is so many standard errors from 0."""
    return rng.normal(size=times) + errors / math.sqrt(times)


def holding_zero(draw, times, samples=1000):
    """The share of intervals that hold 0."""
    rng = np.random.default_rng(0)
    draws = (draw(rng, len(times)) for _ in range(samples))
    return np.mean([abs(each.mean()) <= uncertainty_of(each, times).margin for each in draws])


@pytest.mark.parametrize("times", [20, 40, 200])
@pytest.mark.parametrize("correlation", [0, 0.5, 0.8])
def test_coverage_under_serial_correlation(times, correlation):
    assert holding_zero(partial(correlated, correlation=correlation), np.arange(times)) >= 0.92


@pytest.mark.parametrize(("times", "least"), [(20, 0.75), (200, 0.9)])
def test_a_real_difference_is_found(times, least):
    assert 1 - holding_zero(partial(shifted, errors=4), np.arange(times)) >= least


def test_coverage_when_horizons_overlap():
    def draw(rng, times):
        return np.convolve(rng.normal(size=times + 7), np.ones(8), "valid")

    assert holding_zero(draw, np.arange(100)) >= 0.94


@pytest.mark.parametrize("counts", [np.arange(60) % 20 + 1, np.where(np.arange(60) == 7, 300, 1)])
def test_coverage_when_series_share_their_shocks_and_come_and_go(counts):
    times = np.repeat(np.arange(60), counts)

    def draw(rng, items):
        return rng.normal(size=60)[times] + 0.3 * rng.normal(size=items)

    assert 0.9 <= holding_zero(draw, times) <= 0.995


def test_the_chance_of_a_mean_at_the_margin_is_the_risk():
    differences, times = correlated(np.random.default_rng(0), 50, 0.5), np.arange(50)
    at_margin = differences - differences.mean() + uncertainty_of(differences, times).margin
    assert uncertainty_of(at_margin, times).chance == pytest.approx(RISK)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_margin_is_in_the_units_of_the_differences(unit):
    differences, times = np.random.default_rng(0).normal(size=30), np.arange(30)
    margin, chance = uncertainty_of(differences * unit, times)
    assert (margin / unit, chance) == pytest.approx(uncertainty_of(differences, times))


def test_a_constant_difference_is_beyond_doubt():
    assert uncertainty_of(np.ones(30), np.arange(30)) == (0, 0)


@pytest.mark.parametrize(("times", "overlap"), [(19, 1), (30, 16)])
def test_many_items_at_a_few_times_give_no_interval(times, overlap):
    assert np.isnan(uncertainty_of(np.arange(900.0), np.arange(900) % times * 2, overlap)).all()


if __name__ == "__main__":
    nulls = [partial(correlated, correlation=each) for each in (0, 0.5, 0.8, 0.95)]
    for length in (20, 40, 100, 200, 1000):
        held = partial(holding_zero, times=np.arange(length), samples=4000)
        shares = [*map(held, [*nulls, drifting, skewed])]
        shares += [1 - held(partial(shifted, errors=errors)) for errors in (3, 4)]
        print(f"| {length:,} |", *(f"{share:.0%} |" for share in shares))

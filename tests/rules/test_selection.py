"""Order statistics, against sorting."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hedgerow as hr
from hedgerow.rules import selection

KINDS = {
    "normal": lambda random, n: random.normal(size=n),
    "sorted": lambda random, n: np.arange(n) - n / 2,
    "equal": lambda random, n: np.full(n, 0.1),
    "counts": lambda random, n: random.poisson(3, n) * 1.0,
    "mostly zero": lambda random, n: random.exponential(size=n) * (random.random(n) < 0.4),
    "two camps": lambda random, n: random.normal(size=n) + 1e6 * (random.random(n) < 0.5),
    "heavy": lambda random, n: random.standard_cauchy(n),
    "last digits": lambda random, n: 1 + random.integers(0, 50, n) * 2.0**-52,
    "all sizes": lambda random, n: 10 ** random.uniform(-300, 119, n) * random.choice([-1, 1], n),
    "all below": lambda random, n: -(10 ** random.uniform(-320, 119, n)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_rank_is_what_sorting_gives(kind):
    random = np.random.default_rng(0)
    for count in 1, 2, 3, 4, 9, 30:
        values = random.permutation(np.append(KINDS[kind](random, count), [np.nan, np.nan]))
        ordered, whole = np.sort(values), selection.summary(values)
        for twice in range(2 * count - 1):
            expected = ordered[twice // 2], ordered[(twice + 1) // 2]
            assert selection.around(values, whole, twice / 2) == expected


@pytest.mark.parametrize("huge", [1.5e120, 1e308])
def test_distances_may_be_larger_than_any_forecast(huge):
    with np.errstate(all="ignore"):
        assert selection.middle_pair(np.array([huge, 1.0, huge, -huge, huge])) == (huge, huge)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("experts", [5, 64, 1001])
def test_the_compiled_median_is_numpys(kind, experts):
    random = np.random.default_rng(0)
    forecasts = np.array([KINDS[kind](random, experts) for _ in range(30)])
    forecasts[:, 1:][random.random((30, experts - 1)) < 0.2] = np.nan
    run = hr.combine(forecasts, np.zeros(30), "median")
    assert_allclose(run.predictions, np.nanmedian(forecasts, axis=1), rtol=1e-12, atol=1e-320)


@pytest.mark.parametrize("kind", KINDS)
def test_a_few_passes_are_enough_however_the_values_lie(kind, monkeypatch):
    def counted(values, pivot):
        pivots.append(pivot)
        below = values <= pivot
        return below.sum(), values[below].max(), values[~below].min()

    values, pivots = KINDS[kind](np.random.default_rng(0), 20_001), []
    monkeypatch.setattr(selection, "split", counted)
    assert_array_equal(selection.middle_pair(values), np.median(values))
    assert len(pivots) <= (40 if kind.startswith("all") else 20)

"""The rules that R's opera has, against its output and against plain NumPy twins."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import hedgerow as hr
from hedgerow.engine.backtest import backtest
from hedgerow.rules import BOA, FixedShare, Hedge, MLEwa, MLPol, Ridge, TrimmedMean
from tests.engine.panels import from_arrays
from tests.worlds import full, ragged

OPERA = {
    "mlpol": MLPol(),
    "mlewa": MLEwa(),
    "boa": BOA(),
    "ewa": Hedge(eta=0.02, gradient=True),
    "fs": FixedShare(eta=0.02, alpha=0.05, gradient=True),
    "ridge": Ridge(penalty=10),
}


@pytest.mark.parametrize("panel", ["full", "ragged"])
def test_forecasts_match_opera(shared, panel):
    table = pl.read_csv(shared / "opera" / f"{panel}.csv", infer_schema_length=None)
    expected = pl.read_csv(shared / "opera" / f"{panel}_expected.csv").drop("time")
    if panel == "ragged":  # opera's rate for this rule uses the number of experts yet to come.
        expected = expected.drop("mlewa_square")
    for column in expected:
        prefix, loss, *rest = column.name.split("_")
        rule = hr.rules.resolve(OPERA[prefix], **({"gradient": False} if "plain" in rest else {}))
        loss = hr.losses.Pinball(0.9) if loss == "pinball" else loss
        run = hr.combine(table.drop("time", "outcome"), table["outcome"], rule, loss)
        assert_allclose(run.predictions, column, rtol=0, atol=1e-9, err_msg=column.name)


class Twin:
    """Plays a rule under square loss with the gradient trick. `here` marks those present."""

    def play(self, forecasts, outcomes):
        self.R, self.V, self.entered = np.zeros((3, forecasts.shape[1]))
        self.B = self.gap = 0.0
        for x, y in zip(forecasts, outcomes, strict=True):
            here = ~np.isnan(x)
            if not here.any():
                yield np.nan
                continue
            self.entered[here] = 1
            self.log_m = np.log(self.entered.sum())
            w = self.weights(here)
            self.w = w / w.sum() if w.any() else np.full(len(w), 1 / len(w))
            yield (p := self.w @ x[here] if len(w) > 1 else x[here][0])
            if not np.isnan(y):
                self.update(here, 2 * (p - y) * (p - x[here]))

    def update(self, here, r):
        self.R[here] += r
        self.V[here] += r**2
        self.B = max(self.B, np.abs(r).max())


class MLPolTwin(Twin):
    def weights(self, here):
        return np.maximum(self.R[here], 0) / (self.V[here] + (self.B**2 or 1))


class MLEwaTwin(Twin):
    def weights(self, here):
        return np.exp(np.sqrt(self.log_m / np.maximum(self.V[here], 1e-300)) * self.R[here])


class BOATwin(Twin):
    def weights(self, here):
        tried, root = self.V[here] > 0, np.sqrt(np.maximum(self.V[here], 1e-300))
        w = np.exp(self.R[here] / root) / root
        return np.where(tried, w, w[tried].mean() if tried.any() else 1)

    def update(self, here, r):
        self.V[here] += 2.2 * r**2
        self.R[here] += r - r**2 / np.sqrt(np.maximum(self.V[here], 1e-300))


class MLProdTwin(Twin):
    def eta(self, here):
        largest = self.B or 1.0
        variance = largest**2 + self.V[here]
        return np.minimum(1 / (2 * largest), np.sqrt(max(self.log_m, np.log(2)) / variance))

    def weights(self, here):
        return self.eta(here) * np.exp(self.eta(here) * self.R[here])

    def update(self, here, r):
        self.B = max(self.B, np.abs(r).max())
        self.R[here] += np.log1p(self.eta(here) * r) / self.eta(here)
        self.V[here] += r**2


class AdaHedgeTwin(Twin):
    def weights(self, here):
        behind = self.R[here] - self.R[here].max()
        return np.exp(self.log_m / self.gap * behind) if self.gap else 1.0 * (behind == 0)

    def update(self, here, r):
        if self.gap:
            eta = self.log_m / self.gap
            self.gap += np.log(self.w @ np.exp(eta * r)) / eta
        else:
            self.gap += (self.R[here] + r).max() - self.R[here].max()
        self.R[here] += r


def project(point):
    """Onto the simplex, by sorting."""
    thresholds = (np.cumsum(np.sort(point)[::-1]) - 1) / np.arange(1, len(point) + 1)
    return np.maximum(point - thresholds.max(), 0)


class OGDTwin(Twin):
    def weights(self, here):
        self.R[here & (self.V == 0)] = 1 / here.sum()
        self.V[here] = 1
        return project(self.R[here])

    def update(self, here, r):
        self.gap += np.sum((r - r.mean()) ** 2)
        if r.any():
            self.R[here] = project(self.w + r / np.sqrt(self.gap))


@pytest.mark.parametrize("twin", Twin.__subclasses__(), ids=lambda twin: twin.__name__)
@pytest.mark.parametrize("world", [full, ragged])
def test_rules_match_their_twins(twin, world):
    for seed in range(5):
        forecasts, outcomes = world(seed, rounds=80)
        run = hr.combine(forecasts, outcomes, twin.__name__.removesuffix("Twin"))
        assert_allclose(run.predictions, list(twin().play(forecasts, outcomes)), atol=1e-9)


@pytest.mark.parametrize("twin", Twin.__subclasses__(), ids=lambda twin: twin.__name__)
def test_rules_match_their_twins_when_rounds_seat_few_of_many_experts(twin):
    forecasts, outcomes = full(0, rounds=30, experts=19)
    forecasts[1::2, 2:][np.random.default_rng(0).random((15, 17)) < 0.8] = np.nan
    rule = hr.rules.resolve(twin.__name__.removesuffix("Twin"))
    trace = backtest(rule, hr.losses.Square(), from_arrays(forecasts[None, ..., None], outcomes))
    assert_allclose(trace.predictions[:, 0], list(twin().play(forecasts, outcomes)), atol=1e-9)


@pytest.mark.parametrize("unit", [1, 1e-140, 1e110])
@pytest.mark.parametrize("lead", [-1000, -130, 130, 1000])
def test_boa_goes_only_by_the_differences_between_its_exponents(lead, unit):
    """They take a million rounds to reach 1000, so the saved state is moved there instead."""
    combiner = hr.Combiner("boa")
    for x, y in zip(*full(0, rounds=10), strict=True):
        combiner.predict(dict(enumerate(unit * x)))
        combiner.update(unit * y)
    saved = combiner.__getstate__()
    saved.progress.arrays["series/state/rule.exponent"] += lead
    moved = hr.Combiner()
    moved.__setstate__(saved)
    assert moved.weights == pytest.approx(combiner.weights)


@pytest.mark.parametrize("discount", [1, 0.9])
def test_ridge_solves_its_least_squares_problem(discount):
    forecasts, outcomes = ragged(1, rounds=60)
    run = hr.combine(forecasts, outcomes, Ridge(0.3, discount))
    count = forecasts.shape[1]
    gram, moment, known = np.zeros((count, count)), np.zeros(count), np.zeros(count, dtype=bool)
    for x, y, issued in zip(forecasts, outcomes, run.predictions, strict=True):
        if np.isnan(x).all():
            continue
        mean = np.nanmean(x)
        row = np.where(np.isnan(x), mean, x)
        theta = np.linalg.solve(gram + 0.3 * np.eye(count), moment)
        assert issued == pytest.approx(mean + theta @ row, abs=1e-10)
        if not np.isnan(y):
            known |= ~np.isnan(x)
            gram = discount * gram + np.outer(row * known, row * known)
            moment = discount * moment + row * known * (y - mean)
    assert_allclose(np.nansum(run.weights * forecasts, axis=1), np.nan_to_num(run.predictions))


@pytest.mark.parametrize("experts", [1, 2, 7, 40])
def test_baselines_match_numpy_and_scipy_through_ties_and_gaps(experts):
    rng = np.random.default_rng(experts)
    forecasts = rng.integers(0, 9, (200, experts)).astype(float)
    forecasts[:, 1:][rng.random((200, experts - 1)) < 0.3] = np.nan
    expected = {
        "mean": np.nanmean(forecasts, axis=1),
        "median": np.nanmedian(forecasts, axis=1),
        TrimmedMean(0.2): [stats.trim_mean(row[~np.isnan(row)], 0.2) for row in forecasts],
    }
    for rule, values in expected.items():
        run = hr.combine(forecasts, np.zeros(200), rule)
        assert_allclose(run.predictions, values)
        assert_allclose(np.nansum(run.weights * forecasts, axis=1), values)


def test_ridge_waits_for_an_error_to_set_its_penalty():
    forecasts, outcomes = full(0, rounds=20, experts=3)
    forecasts[0] = outcomes[0]
    whole, later = (hr.combine(forecasts[k:], outcomes[k:], "ridge") for k in (0, 1))
    np.testing.assert_allclose(whole.predictions[1:], later.predictions)


def test_ridge_takes_the_first_mean_squared_error_as_its_penalty():
    forecasts, outcomes = full(0, rounds=20, experts=3)
    given = hr.rules.Ridge(np.mean((forecasts[0] - outcomes[0]) ** 2))
    ours, expected = (hr.combine(forecasts, outcomes, rule) for rule in ("ridge", given))
    np.testing.assert_allclose(ours.predictions, expected.predictions)

"""Weights that follow a context, row weights, and a least number of experts."""

from dataclasses import replace

import numpy as np
import pytest

import hedgerow as hr
from hedgerow.engine import fields
from hedgerow.engine.backtest import backtest
from hedgerow.losses import Square
from hedgerow.rounds.values import label
from hedgerow.rules import Auto, Extras, Mean
from tests.adversary import assert_certified
from tests.engine.panels import from_arrays, random_panel

#: The loss of the best mix of independent errors of sizes 1 and 6.
BEST = 36 / 37


def weather(stormy, seed=0):
    """The first expert is six times more accurate in storms, and the second in calm."""
    random = np.random.default_rng(seed)
    outcomes = random.normal(100, 10, stormy.shape)
    sizes = np.where(stormy[..., None], [1, 6], [6, 1])
    return outcomes[..., None] + sizes * random.normal(size=sizes.shape), outcomes


def auto(forecasts, outcomes, context, **more):
    """With intervals too, since other tests have compiled that."""
    return hr.combine(forecasts, outcomes, context=context, intervals=80, **more)


def loss(run, outcomes, rounds=slice(None)):
    return np.mean((run.predictions - outcomes)[rounds] ** 2)


class TestContexts:
    @pytest.mark.parametrize("seed", range(3))
    @pytest.mark.parametrize(
        "labels", [[False, True], ["calm", "storm"], [17, 5.0], [None, "storm"], [None, 0.5]]
    )
    def test_each_expert_is_trusted_in_its_own_weather(self, labels, seed):
        stormy = np.random.default_rng(seed + 9).random(1500) < 0.5
        forecasts, outcomes = weather(stormy, seed)
        run = auto(forecasts, outcomes, [labels[each] for each in stormy.tolist()])
        assert loss(run, outcomes) < 1.4 * BEST
        assert run.weights[-200:][stormy[-200:], 0].mean() > 0.9
        explained = (run.weights * forecasts).sum(axis=1) + run.adjustments["correction"]
        np.testing.assert_allclose(explained, run.predictions)
        assert (run.weights >= 0).all()
        assert_certified(run)

    @pytest.mark.parametrize("unit", [1, 1e-6])
    def test_numbers_are_binned(self, unit):
        wind = np.random.default_rng(9).gamma(4, 2, 4000)
        forecasts, outcomes = weather(wind > 10)
        wind[[0, 2000]], wind[::50] = 1e4, -9999
        run = hr.combine(forecasts, outcomes, "mean", context=wind * unit)
        assert loss(run, outcomes, slice(2500, None)) < 2.5 * BEST < 9

    def test_columns_add_their_effects(self):
        random = np.random.default_rng(0)
        promoted, holiday = random.random((2, 3000)) < 0.3
        forecasts = random.normal(100, 1, (3000, 3))
        outcomes = 100 + 20 * promoted - 10 * holiday + random.normal(size=3000)
        run = auto(forecasts, outcomes, np.column_stack([promoted, holiday]))
        assert loss(run, outcomes, slice(1000, None)) < 3 < outcomes.var() / 30

    def test_intervals_are_wider_where_misses_are_larger(self):
        random = np.random.default_rng(0)
        promoted = random.random(4000) < 0.15
        outcomes = 100 + random.normal(size=4000) * np.where(promoted, 5, 1)
        ends = auto(random.normal(100, 0.3, (4000, 3)), outcomes, promoted).intervals
        inside = (ends["lo-80"] <= outcomes) & (outcomes <= ends["hi-80"])
        assert inside[1000:][promoted[1000:]].mean() == pytest.approx(0.8, abs=0.06)

    def test_sparse_sales_keep_their_total(self):
        random = np.random.default_rng(0)
        outcomes = (random.random((300, 40)) < 0.2) * random.geometric(0.4, (300, 40)) * 1.0
        panel = from_arrays(random.gamma(10, 0.05, (300, 40, 4, 1)), outcomes)
        panel = replace(panel, context=np.resize(np.arange(7.0), (12_000, 1)))
        found = backtest(Auto(), Square(), panel, extras=Extras(intervals=(80,), contexts=1))
        plain = backtest(Auto(), Square(), panel)
        assert found.predictions.sum() == pytest.approx(plain.predictions.sum(), rel=0.02)
        assert np.nanmin(found.intervals["lo-80"]) >= 0

    def test_noise_costs_next_to_nothing(self):
        random = np.random.default_rng(0)
        outcomes = random.normal(100, 10, 3000)
        forecasts = outcomes[:, None] + random.normal(size=(3000, 6)) * [1, 1, 2, 2, 3, 3]
        noise = np.column_stack([random.integers(0, 5, 3000), random.normal(size=3000)])
        plain = loss(hr.combine(forecasts, outcomes), outcomes)
        assert loss(auto(forecasts, outcomes, noise), outcomes) < 1.01 * plain

    def test_a_context_starts_as_the_shared_weights_and_never_looks_ahead(self):
        stormy = np.random.default_rng(9).random(300) < 0.5
        forecasts, outcomes = weather(stormy)
        context = np.where(stormy, "storm", "calm").astype(object)
        context[[200, 250]] = "fog", None
        run = hr.combine(forecasts, outcomes, "mean", context=context)
        np.testing.assert_allclose(run.weights[[0, 1, 200, 250]], 0.5, atol=0.03)
        cut = hr.combine(forecasts[:150], outcomes[:150], "mean", context=context[:150])
        np.testing.assert_array_equal(cut.predictions, run.predictions[:150])

    def test_a_pool_teaches_together_in_any_order(self):
        stormy = np.random.default_rng(9).random((300, 8)) < 0.2
        forecasts, outcomes = weather(stormy)

        def predictions(order):
            panel = from_arrays(forecasts[order, ..., None], outcomes[order])
            panel = replace(panel, context=stormy[order].reshape(-1, 1) * 1.0)
            trace = backtest(Mean(), Square(), panel, extras=Extras(contexts=1))
            return trace.predictions.reshape(300, 8)[order]

        forwards = predictions(slice(None))
        assert np.mean((forwards - outcomes)[:, 2:] ** 2) < 1.6 * BEST
        np.testing.assert_allclose(predictions(slice(None, None, -1)), forwards)

    def test_its_state_survives_being_stored_and_widened(self):
        panel = random_panel(0)
        labels = [label(str(k)) for k in range(6)]
        panel = replace(panel, context=np.resize(labels, (len(panel.due), 1)))
        trace = backtest(Mean(), Square(), panel, extras=Extras(contexts=1))
        stored = fields.to_fields(trace.final)
        table = stored[next(name for name in stored if name.endswith("specialists.table"))]
        assert table.any()
        again = fields.from_fields(trace.program, stored)
        again.memory.widen(again.pool_blocks, np.array([64, 64]), pool=True)
        for name, values in fields.to_fields(again).items():
            if not name.endswith("capacity"):
                np.testing.assert_array_equal(values, stored[name])

    def test_values_that_never_recur_are_refused(self):
        names = [f"order {k}" for k in range(30_000)]
        with pytest.raises(hr.InputError, match="30,000 different values"):
            hr.combine(np.ones((30_000, 2)), np.ones(30_000), "mean", context=names)


RULES = ["auto", "mlpol", "hedge", "ridge"]


def sample(rounds=200):
    random = np.random.default_rng(0)
    outcomes = random.normal(10, 3, rounds)
    return outcomes[:, None] + random.normal(size=(rounds, 3)) * [1, 2, 3], outcomes


class TestRowWeights:
    @pytest.mark.parametrize("rule", RULES)
    def test_equal_ones_only_scale_the_ledger(self, rule):
        plain, weighted = (hr.combine(*sample(), rule, row_weight=w) for w in (None, [7] * 200))
        np.testing.assert_allclose(weighted.predictions, plain.predictions, rtol=1e-9)
        np.testing.assert_allclose(weighted.regret, 7 * plain.regret, rtol=1e-9)

    @pytest.mark.parametrize("rule", RULES)
    def test_0_is_like_no_outcome(self, rule):
        forecasts, outcomes = sample()
        counts = np.arange(200) % 3 > 0
        weighted = hr.combine(forecasts, np.where(counts, outcomes, 1e9), rule, row_weight=counts)
        missing = hr.combine(forecasts, np.where(counts, outcomes, np.nan), rule)
        np.testing.assert_allclose(weighted.predictions, missing.predictions, rtol=1e-9)

    @pytest.mark.parametrize("rule", ["mlpol", "hedge", "ridge"])
    def test_a_weight_of_4_is_like_twice_the_errors(self, rule):
        forecasts, outcomes = sample()
        scale = np.random.default_rng(1).integers(1, 4, 200)
        weighted = hr.combine(forecasts, outcomes, rule, row_weight=scale**2)
        scaled = hr.combine(forecasts * scale[:, None], outcomes * scale, rule)
        np.testing.assert_allclose(weighted.predictions * scale, scaled.predictions, rtol=1e-8)
        np.testing.assert_allclose(weighted.regret, scaled.regret, rtol=1e-8)

    def test_auto_follows_whoever_is_best_where_it_counts(self):
        heavy = np.random.default_rng(9).random(2000) < 0.3
        forecasts, outcomes = weather(heavy)
        weights = np.where(heavy, 100, 1)
        run = hr.combine(forecasts, outcomes, row_weight=weights)
        assert run.weights[-500:, 0].mean() > 0.8
        ours, theirs = (run.predictions - outcomes) ** 2, (forecasts - outcomes[:, None]) ** 2
        np.testing.assert_allclose(run.regret, weights @ (ours[:, None] - theirs))
        assert_certified(run)

    def test_a_heavy_series_counts_for_more_in_its_pool(self):
        heavy = np.arange(40)[:, None].repeat(30, axis=1) < 8
        forecasts, outcomes = weather(heavy)
        panel = from_arrays(forecasts[..., None], outcomes)
        panel = replace(panel, row_weight=np.where(heavy, 100.0, 1.0).ravel())
        plain, weighted = (
            backtest(Auto(), Square(), panel, extras=Extras(weighted=each)).predictions[:240, 0]
            for each in (False, True)
        )
        errors = [np.mean((each - outcomes[:8].ravel()) ** 2) for each in (plain, weighted)]
        assert errors[1] < 0.75 * errors[0]

    def test_one_heavy_row_does_not_stall_the_learning(self):
        forecasts, outcomes = sample(600)
        forecasts[100:] = forecasts[100:, ::-1]
        weights, later = np.where(np.arange(600) == 50, 1000, 1), slice(200, None)
        plain, weighted = (hr.combine(forecasts, outcomes, row_weight=w) for w in (None, weights))
        assert loss(weighted, outcomes, later) < 1.2 * loss(plain, outcomes, later)

    @pytest.mark.parametrize("weight", [-1, np.nan, np.inf])
    def test_it_is_a_number_from_0_up(self, weight):
        with pytest.raises(hr.InputError, match="in row 1"):
            hr.combine([[1, 2], [1, 2]], [1, 1], row_weight=[1, weight])


def test_an_item_that_no_one_forecast_stays_missing_in_a_context():
    panel = random_panel(0)
    panel = replace(panel, context=np.ones((len(panel.due), 1)))
    found, plain = (
        backtest(Mean(), Square(), panel, extras=Extras(contexts=count, min_experts=4)).predictions
        for count in (1, 0)
    )
    assert np.isnan(plain).any()
    np.testing.assert_array_equal(np.isnan(found), np.isnan(plain))


def test_a_round_with_too_few_experts_is_like_one_with_none():
    forecasts, outcomes = sample()
    forecasts[np.random.default_rng(1).random(forecasts.shape) < 0.3] = np.nan
    few = np.isfinite(forecasts).sum(axis=1) < 2
    run = hr.combine(forecasts, outcomes, min_experts=2)
    blank = hr.combine(np.where(few[:, None], np.nan, forecasts), outcomes)
    np.testing.assert_array_equal(np.isnan(run.predictions), few)
    np.testing.assert_array_equal(run.predictions, blank.predictions)

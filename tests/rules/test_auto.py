"""Auto: real mistakes, what it promises, and what its series learn from one another."""

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from tests import auto_twin

LEVELS = [0.1, 0.5, 0.9]


def market(rounds=400, noise=(0.5, 1, 1, 2, 2), seed=0):
    """Experts who see a wandering level through their own noise, and its noisy outcomes."""
    random = np.random.default_rng(seed)
    level = 100 + random.normal(size=rounds).cumsum()
    forecasts = level[:, None] + random.normal(size=(rounds, len(noise))) * noise
    return forecasts, level + random.normal(size=rounds)


def error(forecasts, outcomes, rounds=slice(None), truth=None):
    truth = outcomes if truth is None else truth
    return np.mean((hr.combine(forecasts, outcomes).predictions - truth)[rounds] ** 2)


def with_gaps(forecasts, share=0.2):
    return np.where(np.random.default_rng(1).random(forecasts.shape) < share, np.nan, forecasts)


def quantiles(forecasts):
    widths = np.linspace(0.5, 2, forecasts.shape[1])
    return forecasts[..., None] + widths[:, None] * [-1, 0, 1]


class TestFormulas:
    @pytest.mark.parametrize("delay", [1, 3, 14])
    @pytest.mark.parametrize("level", [None, 0.8])
    def test_it_matches_a_naive_twin(self, delay, level):
        forecasts, outcomes = market(150)
        forecasts[:, 2] += 1.5
        forecasts[[0, 30], 3], forecasts[120:, 4] = 1e88, 900
        outcomes[40], outcomes[45], outcomes[50] = 1e9, np.nan, 300
        forecasts[100, 1] = outcomes[100] = 4000
        forecasts[70:85, 0] += 25
        forecasts = with_gaps(forecasts, 0.1)
        twin = auto_twin.auto(5, auto_twin.Pinball(level) if level else auto_twin.Square)
        expected = auto_twin.play(twin, forecasts, outcomes, delay)
        given = forecasts[..., None] if level else forecasts
        run = hr.combine(given, outcomes, delay=delay, levels=level and [level])
        np.testing.assert_allclose(run.predictions.ravel(), expected, rtol=1e-8)
        np.testing.assert_allclose(run.certificate, twin.certificate, rtol=1e-6)

    def test_experts_who_tie_at_the_median_share_its_weight(self):
        forecasts = np.array([[1, 2, 2, 2, 5, 5, 5, 9]] * 3)
        run = hr.combine(forecasts, [3, 4, 3])
        np.testing.assert_allclose(run.weights.sum(axis=1), 1)
        np.testing.assert_allclose(run.weights[:, [2, 3, 5, 6]], run.weights[:, [1, 1, 4, 4]])

    @pytest.mark.parametrize("outcome", [1e-4, -30])
    def test_a_correction_stays_above_0_unless_something_was_negative(self, outcome):
        forecasts = np.array([[10, 20, 30]] * 20 + [[0.001, 0.002, 0.1]])
        run = hr.combine(forecasts, np.full(21, outcome))
        assert run.adjustments["correction"][20] < 0
        assert (run.predictions[20] < 0) == (outcome < 0)

    def test_weights_and_the_correction_explain_each_forecast(self):
        forecasts, outcomes = market()
        forecasts[50, 0] = 1e88
        forecasts = with_gaps(forecasts + 1, 0.1)
        run = hr.combine(forecasts, outcomes)
        weighted = np.nansum(run.weights * forecasts, axis=1)
        np.testing.assert_allclose(weighted + run.adjustments["correction"], run.predictions)
        np.testing.assert_allclose(run.weights.sum(axis=1), 1)
        assert run.weights.min() == 0
        assert not run.weights[np.isnan(forecasts)].any()
        assert run.adjustments["fenced"][1:].nonzero()[0].tolist() == [49]
        assert run.adjustments["correction"][100:].mean() < -0.3

    def test_without_outcomes_the_weights_are_equal(self):
        run = hr.combine([[10, 20, np.nan], [10, 20, 60], [np.nan] * 3], [np.nan] * 3)
        np.testing.assert_allclose(run.predictions, [15, 30, np.nan])
        np.testing.assert_allclose(run.weights, [[0.5, 0.5, 0], [1 / 3] * 3, [0] * 3])

    def test_experts_who_agree_are_never_corrected(self):
        forecasts, outcomes = market()
        forecasts[200:] = forecasts[200:, :1]
        run = hr.combine(forecasts, outcomes + 3)
        assert np.array_equal(run.predictions[200:], forecasts[200:, 0])
        assert np.array_equal(hr.combine(forecasts[:, :1], outcomes).predictions, forecasts[:, 0])

    def test_allocate_uses_the_self_tuned_markov_rule(self):
        losses = np.random.default_rng(0).random((20, 3))
        expected = hr.allocate(losses, rule="growing-markov-hedge").weights
        assert np.array_equal(hr.allocate(losses).weights, expected)


class TestPresentation:
    @pytest.mark.parametrize("unit", [1e9, 1e-9, 3.0])
    @pytest.mark.parametrize("levels", [None, LEVELS])
    @pytest.mark.parametrize("seed", range(5))
    def test_units_do_not_matter_even_to_rounded_data(self, unit, levels, seed):
        forecasts, outcomes = (np.round(each) / 10 for each in market(150, seed=seed))
        forecasts[:20] = 0.1
        forecasts = np.column_stack([forecasts, outcomes + 0.1])
        forecasts[:20, 5] = np.nan
        forecasts = quantiles(forecasts) if levels else forecasts
        plain = hr.combine(forecasts, outcomes, levels=levels)
        scaled = hr.combine(forecasts * unit, outcomes * unit, levels=levels)
        np.testing.assert_allclose(scaled.weights, plain.weights, atol=1e-7)
        np.testing.assert_allclose(scaled.predictions / unit, plain.predictions, atol=1e-7)

    def test_the_order_of_tied_experts_does_not_matter(self):
        forecasts, outcomes = market()
        forecasts, order = with_gaps(np.round(forecasts)), [3, 0, 4, 2, 1]
        run, shuffled = hr.combine(forecasts, outcomes), hr.combine(forecasts[:, order], outcomes)
        np.testing.assert_allclose(shuffled.weights, run.weights[:, order], atol=1e-9)

    def test_the_order_of_a_rounds_items_does_not_matter(self):
        forecasts, outcomes = market(120)
        outcomes[[50, 90]], forecasts[50, 1] = 1000, 1000
        table = pl.DataFrame(forecasts, schema=list("abcde")).with_columns(
            time=np.arange(120) // 4, item=np.arange(120) % 4, outcome=outcomes
        )
        forwards = hr.combine_table(table).table.sort("time", "item")
        backwards = hr.combine_table(table.with_columns(-pl.col("item"))).table
        backwards = backwards.sort("time", -pl.col("item"))
        np.testing.assert_allclose(backwards["combined"], forwards["combined"])


class TestMistakes:
    @pytest.mark.parametrize("wild", [1e88, -1e88, 1e4])
    @pytest.mark.parametrize("when", [0, 1, 200])
    def test_one_wild_forecast_is_left_out(self, wild, when):
        forecasts, outcomes = market()
        clean = hr.combine(forecasts, outcomes).predictions
        forecasts[when, 0] = wild
        run = hr.combine(forecasts, outcomes)
        assert run.weights[when, 0] == 0
        assert np.abs(run.predictions - clean).max() < 1.5
        assert np.abs(run.predictions - clean)[when + 30 :].mean() < 0.05

    @pytest.mark.parametrize("noise", [(0.5, 1, 1, 2, 2), (1, 1, 2), (1, 2)])
    @pytest.mark.parametrize("factor", [1e88, 1000, 1.1, 0])
    @pytest.mark.parametrize("when", [0, 100])
    def test_an_expert_who_breaks_for_good_is_soon_as_good_as_gone(self, noise, factor, when):
        forecasts, outcomes = market(noise=noise)
        gone, after = forecasts.copy(), slice(when + 30, None)
        forecasts[when:, 0] *= factor
        gone[when:, 0] = np.nan
        assert error(forecasts, outcomes, after) < 1.15 * error(gone, outcomes, after)

    @pytest.mark.parametrize("noise", [(0.5, 3, 3, 3, 3), (0.5, 3)])
    @pytest.mark.parametrize("factor", [1e88, 1000, 0])
    @pytest.mark.parametrize("when", [0, 1, 100])
    @pytest.mark.parametrize("who", ["the outcome", "the best expert", "every expert"])
    def test_one_freak_round_is_soon_forgotten(self, noise, factor, when, who):
        forecasts, truth = market(noise=noise)
        outcomes, after = truth.copy(), slice(when + 30, None)
        clean = error(forecasts, outcomes, after)
        wrong = {"the outcome": outcomes, "the best expert": forecasts[:, 0]}.get(who, forecasts)
        wrong[when] *= factor
        assert error(forecasts, outcomes, after, truth) < 1.15 * clean

    @pytest.mark.parametrize("noise", [(0.5, 1, 2), (0.5, 1, 1, 2, 2)])
    @pytest.mark.parametrize("seed", range(3))
    def test_an_expert_who_breaks_inside_the_fence_is_soon_as_good_as_gone(self, noise, seed):
        forecasts, outcomes = market(250, noise, seed)
        gone, after = forecasts.copy(), slice(130, None)
        forecasts[100:, 0] += 25 * np.random.default_rng(seed).choice([-1, 1], 150)
        gone[100:, 0] = np.nan
        # It keeps its vote in the median, which costs a little among three.
        assert error(forecasts, outcomes, after) < 1.3 * error(gone, outcomes, after)

    @pytest.mark.parametrize("factor", [0, 10, 1000, 1e88])
    @pytest.mark.parametrize("gap", [1, 20])
    def test_two_wrong_outcomes_are_soon_forgotten(self, factor, gap):
        forecasts, truth = market()
        outcomes, after = truth.copy(), slice(130 + gap, None)
        outcomes[[100, 100 + gap]] *= factor
        assert error(forecasts, outcomes, after, truth) < 1.15 * error(forecasts, truth, after)

    @pytest.mark.parametrize("shift", [-70, 200, 1e5])
    def test_outcomes_that_move_for_good_are_followed(self, shift):
        forecasts, outcomes = market(600)
        outcomes[300:] += shift
        assert error(forecasts, outcomes, slice(400, None)) < (shift / 10) ** 2

    @pytest.mark.parametrize("factor", [10, 1e88])
    def test_outcomes_that_move_and_come_back_are_followed_back(self, factor):
        forecasts, truth = market(700)
        forecasts, outcomes, after = forecasts + np.arange(5) * 2, truth.copy(), slice(400, None)
        outcomes[100:112] *= factor
        assert error(forecasts, outcomes, after, truth) < 1.3 * error(forecasts, truth, after)

    @pytest.mark.parametrize("factor", [1000, 0.001, 2])
    @pytest.mark.parametrize("seed", range(3))
    def test_one_of_two_experts_who_slips_a_unit_is_left_out(self, factor, seed):
        forecasts, outcomes = market(noise=(1, 1), seed=seed)
        forecasts[300, 0] *= factor
        assert hr.combine(forecasts, outcomes).weights[300].tolist() == [0, 1]

    @pytest.mark.parametrize("delay", [1, 7, 30])
    @pytest.mark.parametrize("seed", range(3))
    def test_a_feed_that_falls_to_zero_is_left_out_before_any_outcome_shows_it(self, delay, seed):
        forecasts, outcomes = market(noise=(1, 1, 1), seed=seed)
        forecasts[300:314, 1] = 0
        assert not hr.combine(forecasts, outcomes, delay=delay).weights[300:314, 1].any()

    def test_a_majority_who_agree_do_not_fence_out_the_rest(self):
        assert hr.combine([[10, 10, 13]], [np.nan]).predictions[0] == pytest.approx(11)

    def test_a_bias_that_dwarfs_the_experts_spread_is_still_learnt_from(self):
        run = hr.combine(np.tile([10, 11], (60, 1)), np.full(60, 100))
        assert run.weights[-1, 1] > 0.75

    def test_a_long_run_stays_exact(self):
        forecasts, outcomes = market(100_000)
        forecasts[1000:, 0] = outcomes[1000:]
        run = hr.combine(forecasts, outcomes)
        np.testing.assert_allclose(run.predictions[-1000:], outcomes[-1000:], atol=1e-6)


class TestBeingRight:
    @pytest.mark.parametrize("noise", [(0, 1), (0, 1, 1, 1, 1)])
    def test_an_exact_expert_is_approached(self, noise):
        forecasts, outcomes = market(noise=noise)
        forecasts[:, 0] = outcomes
        run = hr.combine(forecasts, outcomes)
        assert run.weights[30:, 0].min() > 0.999
        np.testing.assert_allclose(run.predictions[60:], outcomes[60:], atol=1e-3)

    @pytest.mark.parametrize("gap", [7, 25, 100])
    @pytest.mark.parametrize("noise", [0, 0.5])
    def test_a_lone_foreseer_of_rare_spikes_is_followed(self, gap, noise):
        spikes = np.arange(gap, 12 * gap, gap)
        forecasts = noise * np.random.default_rng(0).random((12 * gap, 5))
        outcomes = np.zeros(12 * gap)
        forecasts[spikes, 4] = outcomes[spikes] = 100
        predictions = hr.combine(forecasts, outcomes).predictions
        np.testing.assert_allclose(predictions[spikes[4:]], 100, rtol=0.1)
        assert predictions.min() >= 0

    @pytest.mark.parametrize("jump", [10, 1000])
    def test_a_lone_expert_who_follows_a_break_wins(self, jump):
        forecasts, outcomes = market()
        forecasts[200:, 4] += jump
        outcomes[200:] += jump
        theirs = np.mean((forecasts[230:, 4] - outcomes[230:]) ** 2)
        assert error(forecasts, outcomes, slice(230, None)) < 1.15 * theirs

    def test_a_better_newcomer_leads_and_changes_nothing_before(self):
        forecasts, outcomes = market(700, noise=(3, 3, 3, 3, 0.2))
        forecasts[:500, 4] = np.nan
        run = hr.combine(forecasts, outcomes)
        before = hr.combine(forecasts[:500, :4], outcomes[:500])
        np.testing.assert_allclose(run.predictions[:500], before.predictions)
        assert run.weights[530:, 4].mean() > 0.7

    def test_long_delays_still_teach(self):
        forecasts, outcomes = market(noise=(0.2, 3, 3, 3))
        assert hr.combine(forecasts, outcomes, delay=100).weights[200:, 0].mean() > 0.7


class TestRanges:
    def test_a_correction_keeps_demand_from_going_negative(self):
        forecasts = np.random.default_rng(0).exponential(size=(500, 4)) ** 3
        run = hr.combine(forecasts, np.zeros(500))
        assert run.adjustments["correction"].min() < 0 <= run.predictions.min()

    def test_a_correction_keeps_within_the_bounds_of_the_loss(self):
        forecasts = 1 - np.random.default_rng(0).random((500, 4)) ** 4
        run = hr.combine(forecasts, np.ones(500), loss=hr.losses.Square(bounds=(0, 1)))
        assert run.adjustments["correction"].max() > 0
        assert run.predictions.max() <= 1

    def test_quantiles_that_are_too_narrow_are_widened(self):
        forecasts, outcomes = market()
        run = hr.combine(forecasts[..., None] + [-0.5, 0, 0.5], outcomes, levels=LEVELS)
        low, _, high = run.adjustments["correction"][100:].mean(axis=0)
        assert low < -0.15 < 0.15 < high

    def test_class_probabilities_stay_probabilities_through_zeros(self):
        random = np.random.default_rng(0)
        forecasts, outcomes = random.dirichlet([1, 1, 1], (200, 4)), random.integers(3, size=200)
        forecasts[:, 0], forecasts[50] = [1, 0, 0], np.eye(3)[outcomes[50] - 1]
        run = hr.combine(forecasts, outcomes)
        np.testing.assert_allclose(run.predictions.sum(axis=1), 1)
        assert run.predictions.min() >= 0
        assert run.weights[100:, 0].mean() < 0.15


def stores(count=6, rounds=30):
    """Series of very different sizes, in all of which expert a is the best."""
    tables = []
    for k in range(count):
        forecasts, outcomes = market(rounds, noise=(0.5, 2, 2, 2), seed=k)
        columns = dict(zip("abcd", forecasts.T * 100.0**k, strict=True))
        keys = {"series": f"store {k}", "time": np.arange(rounds)}
        tables.append(pl.DataFrame({**keys, **columns, "outcome": outcomes * 100.0**k}))
    return pl.concat(tables)


def combined(table, **options):
    return hr.combine_table(table, **options).table.sort("series", "time")


class TestPools:
    def test_a_new_series_starts_from_what_the_others_learnt(self):
        table = stores().filter((pl.col("series") != "store 0") | (pl.col("time") == 29))
        first = (pl.col("series") == "store 0") & (pl.col("expert") == "a")
        pooled = hr.combine_table(table).weights.filter(first)["weight"].item()
        alone = hr.combine_table(table.with_columns(pool="series")).weights.filter(first)
        assert alone["weight"].item() == pytest.approx(0.25)
        assert pooled > 0.6

    def test_a_pool_counts_for_at_most_fifty_series(self):
        def newcomer(count):
            combiner, said = hr.Combiner(), {"a": 9.0, "b": 10.0, "c": 14.0}
            for series in range(count):
                combiner.predict(said, series=series)
            for series in range(count):
                combiner.update(9.2, series=series)
            return combiner.predict(said, series="new")

        assert newcomer(1) > newcomer(10) > newcomer(50) == pytest.approx(newcomer(120))

    def test_no_series_sees_an_outcome_of_its_own_time_or_later(self):
        table, late = stores(), pl.col("time") >= 15
        changed = table.with_columns(outcome=pl.when(late).then("d").otherwise("outcome"))
        before, after = (
            combined(each)["combined"].to_numpy().reshape(6, 30) for each in (table, changed)
        )
        assert np.array_equal(before[:, :16], after[:, :16])
        assert np.all(before[:, 16] != after[:, 16])

    def test_neither_the_names_nor_the_units_of_a_series_matter(self):
        table, numbers = stores(), pl.col(*"abcd", "outcome")
        factor = pl.when(pl.col("series") == "store 0").then(1e9).otherwise(1.0)
        renamed = table.with_columns(numbers * factor, pl.col("series").replace("store 0", "z"))
        before, after = (combined(each)["combined"].to_numpy() for each in (table, renamed))
        np.testing.assert_allclose(after, np.concatenate([before[30:], before[:30] * 1e9]))

    def test_a_wild_series_does_not_harm_the_others(self):
        table, wild = stores(), (pl.col("series") == "store 5") & (pl.col("time") < 10)
        spoilt = table.with_columns(outcome=pl.when(wild).then(1e88).otherwise("outcome"))
        before, after = (combined(each)["combined"].to_numpy()[:30] for each in (table, spoilt))
        assert np.abs(after - before).mean() < 0.1


def test_a_lone_bold_probability_is_not_fenced():
    forecasts = np.tile([1e-4, 2e-4, 3e-4, 0.9], (20, 1))
    assert not hr.combine(forecasts, np.zeros(20), loss="log").adjustments["fenced"].any()


class TestAnExactMedian:
    def test_once_does_not_hand_everything_to_a_newcomer(self):
        run = hr.combine([[1.5, 2.5, np.nan], [1.7, 2.9, np.nan], [1.6, 2.8, 9]], [2, 1.8, np.nan])
        assert run.weights[2, 2] < 0.5

    @pytest.mark.parametrize("rounds", [6, 4000])
    def test_in_every_round_leaves_the_weights_summing_to_one(self, rounds):
        run = hr.combine([[10, 20]] * rounds, [15] * rounds)
        assert np.allclose(run.weights, 0.5, rtol=1e-12)

    def test_now_and_then_leaves_the_weights_summing_to_one(self):
        rng = np.random.default_rng(0)
        for _ in range(500):
            forecasts = rng.integers(0, 4, (8, rng.integers(2, 5))).astype(float)
            forecasts[:, 1:][rng.random(forecasts[:, 1:].shape) < 0.3] = np.nan
            run = hr.combine(forecasts, rng.integers(0, 4, 8))
            assert np.allclose(run.weights.sum(axis=1), 1, rtol=1e-12)


def test_a_correction_goes_halfway_to_an_upper_bound():
    forecasts = np.array([[0.1, 0.2, 0.3]] * 20 + [[0.9, 0.998, 0.999]])
    run = hr.combine(forecasts, np.ones(21), loss=hr.losses.Square(bounds=(0, 1)))
    assert run.predictions[20] == pytest.approx((1 + run.weights[20] @ forecasts[20]) / 2)


def test_levels_that_no_one_gave_change_nothing_for_the_others():
    forecasts, outcomes = market(30)
    given = quantiles(forecasts)
    given[..., 1] = np.nan
    three = hr.combine(given, outcomes, levels=LEVELS)
    two = hr.combine(given[..., ::2], outcomes, levels=LEVELS[::2])
    np.testing.assert_allclose(three.predictions[:, ::2], two.predictions)


@pytest.mark.parametrize("code", [-9999, 1e88])
def test_a_code_shared_by_a_forecast_and_its_outcome_does_not_open_the_fence(code):
    forecasts, outcomes = market(600)
    forecasts[50, 0] = outcomes[50] = forecasts[500, 1] = code
    assert hr.combine(forecasts, outcomes).weights[500, 1] == 0


def test_wild_values_from_before_there_was_a_fence_do_not_hold_it_open():
    forecasts, outcomes = market(100, noise=(1, 1))
    forecasts[[0, 1, 50], 0] = 1e88
    assert hr.combine(forecasts, outcomes, delay=2).weights[50, 0] == 0


@pytest.mark.parametrize("seed", range(10))
def test_chances_that_rise_from_nearly_0_stay_under_1(seed):
    random = np.random.default_rng(seed)
    chance = 1 / (1 + np.exp(np.linspace(6, -6, 80)))
    forecasts = chance[:, None] * random.uniform(0.8, 1, (80, 3))
    assert hr.combine(forecasts, 1.0 * (random.random(80) < 2 * chance)).predictions.max() <= 1


def test_a_small_regret_after_a_huge_one_is_still_certified():
    run = hr.combine([[1e88, 10, np.nan], [10, 11, 13]], [10, 13])
    assert 0 < run.regret[2] <= run.certificate[2]


@pytest.mark.parametrize("unit", [1e-100, 1e-9, 1e77, 1e110])
def test_extreme_units_change_no_weight(unit):
    for forecasts, outcomes in market(100), (np.array([[3, 4, 2], [3, 3, 4]]), np.array([3, 3])):
        scaled = hr.combine(forecasts * unit, outcomes * unit).weights
        np.testing.assert_allclose(scaled, hr.combine(forecasts, outcomes).weights, atol=1e-7)

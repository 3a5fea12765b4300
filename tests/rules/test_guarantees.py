"""Attempts to break the certificates."""

from functools import partial
from itertools import product

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import hedgerow as hr
from hedgerow import rules
from tests import twins, worlds
from tests.adversary import (
    SLACK,
    UNIT_SQUARE,
    assert_at_most,
    assert_certified,
    hostile,
    presence,
    regret_against,
    sequences,
)
from tests.rules import test_talks as talks
from tests.worlds import CHAIN

CERTIFIED = {
    "growing": rules.GrowingHedge,
    "growing-markov": rules.GrowingMarkovHedge,
    "fresh": rules.FreshMarkovHedge,
    "fixed-share": rules.FixedShare,
    "past-posteriors": rules.MixingPastPosteriors,
    "sleeping": rules.GrowingSleepingHedge,
    "markov": partial(rules.MarkovHedge, CHAIN),
}
TRACKING = [name for name in CERTIFIED if name != "growing"]


def make_wild(forecasts, outcomes, seed, size):
    rng = np.random.default_rng(seed)
    forecasts[rng.random(forecasts.shape) < 0.02] *= size
    outcomes[rng.random(outcomes.shape) < 0.02] *= -size


class TestCertificates:
    @pytest.mark.parametrize("name", CERTIFIED)
    @pytest.mark.parametrize("eta", ["auto", 0.01, 1.0, 300.0])
    @pytest.mark.parametrize("size", [1, 1e3, 1e9, 1e88])
    def test_hold_with_absences_delays_and_wild_values(self, name, eta, size):
        for seed, (gradient, delay) in enumerate(product([False, True], [1, 2, 7, 100])):
            data = worlds.ragged(seed, experts=4)
            make_wild(*data, seed, size)
            rule = CERTIFIED[name](eta, gradient=gradient)
            assert_certified(hr.combine(*data, rule=rule, delay=delay))

    @pytest.mark.parametrize("name", CERTIFIED)
    def test_hold_with_items(self, name):
        for seed, (gradient, size) in enumerate(product([False, True], [1, 1e3, 1e9])):
            forecasts, outcomes, delays = worlds.with_items(partial(worlds.ragged, experts=4), seed)
            make_wild(forecasts, outcomes, seed, size)
            table = pl.DataFrame(worlds.long_table(forecasts, outcomes, delays))
            result = hr.combine_table(table, rule=CERTIFIED[name](gradient=gradient))
            experts = result.scores.filter(kind="expert")
            assert_at_most(experts["regret"], experts["certificate"])

    @pytest.mark.parametrize("name", CERTIFIED)
    @pytest.mark.parametrize("eta", ["auto", 5.0])
    @pytest.mark.parametrize("delay", [1, 4])
    def test_hold_against_a_greedy_adversary(self, name, eta, delay):
        run, _ = hostile(CERTIFIED[name](eta), presence(worlds.gappy, rounds=25), delay=delay)
        assert run.regret.max() > 0
        assert_certified(run)

    @pytest.mark.parametrize("gradient", [False, True])
    @pytest.mark.parametrize("delay", [1, 3])
    def test_hold_under_log_loss_when_experts_are_certain_and_wrong(self, gradient, delay):
        rule = rules.GrowingMarkovHedge(gradient=gradient)
        assert_certified(hostile(rule, presence(worlds.ragged), "log", delay)[0])

    @pytest.mark.parametrize("seed", range(20))
    def test_hold_when_quantiles_cross_or_are_left_out(self, seed):
        forecasts, outcomes = worlds.ragged(seed, rounds=30, experts=12)
        quantiles = forecasts.reshape(30, 4, 3)
        rule = rules.GrowingMarkovHedge(gradient=seed % 2 == 1)
        run = hr.combine(quantiles, outcomes, rule=rule, levels=[0.1, 0.5, 0.9])
        assert_certified(run)
        best = hr.oracles.best_sequence(quantiles, outcomes, switches=3, levels=[0.1, 0.5, 0.9])
        regret, certificate = run.against(best.sequence)
        assert_at_most(regret, np.inf if certificate is None else certificate)

    @pytest.mark.parametrize("name", TRACKING)
    @pytest.mark.parametrize(("eta", "delay"), [("auto", 1), ("auto", 2), (30.0, 1)])
    def test_hold_against_every_sequence(self, name, eta, delay):
        present = presence(worlds.gappy if name == "markov" else worlds.growing, 1, rounds=5)
        present[3, 0] = False
        check_every_sequence(CERTIFIED[name](eta), present, delay)

    @pytest.mark.parametrize(
        ("name", "twin", "world"),
        [
            ("growing-markov", twins.GrowingMarkov, worlds.growing),
            ("fresh", twins.fresh_markov, worlds.growing),
            ("fixed-share", twins.fixed_share, worlds.growing),
            ("past-posteriors", twins.PastPosteriors, worlds.full),
            ("sleeping", twins.Sleeping, worlds.growing),
            ("markov", partial(twins.Markov, CHAIN), worlds.full),
        ],
    )
    def test_against_a_sequence_are_the_gap_plus_its_cost(self, name, twin, world):
        data, twin = world(1, rounds=5, experts=4), twin()
        twins.play(twin, *data)
        run = hr.combine(*data, rule=CERTIFIED[name]())
        for sequence in sequences(~np.isnan(data[0])):
            gaps = len(set(sequence)) if name == "sleeping" else 1
            expected = gaps * twin.gaps[-1] + twin.cost(sequence) / twin.etas[-1]
            certificate = run.against(sequence).certificate
            assert (np.inf if certificate is None else certificate) == pytest.approx(expected)


def check_every_sequence(rule, present, delay=1):
    run, data = hostile(rule, present, delay=delay)
    for sequence in sequences(present):
        against = run.against(sequence)
        assert against.regret == pytest.approx(regret_against(run, data, sequence), abs=SLACK)
        assert_at_most(
            against.regret, np.inf if against.certificate is None else against.certificate
        )


class TestRounding:
    """The proofs are about real numbers. Each of these can defeat them in floating point."""

    def test_probabilities_next_to_1_are_told_apart_under_log_loss(self):
        forecasts = np.tile([1.0, 1 - 1e-14], (200, 1))
        run = hr.combine(forecasts, np.zeros(200), rule="growing-markov-hedge", loss="log")
        assert_certified(run)
        assert run.weights[-1, 1] > 0.9

    @pytest.mark.parametrize("gradient", [False, True])
    def test_a_wild_outcome_does_not_drown_the_differences_between_experts(self, gradient):
        run = hr.combine([[0.2, 0.7, 0.6]], [1.3e88], rules.GrowingMarkovHedge(gradient=gradient))
        assert_allclose(run.regret, 2 * 1.3e88 * np.array([-0.3, 0.2, 0.1]))
        assert_certified(run)

    def test_a_newcomer_is_charged_its_own_gap_after_a_huge_one(self):
        forecasts = [[0, 3e9, np.nan], [0, 0, 1]]
        assert_certified(hr.combine(forecasts, [0, 1], rules.GrowingMarkovHedge(300.0)))


class TestNoGuess:
    """Where no theorem applies there is no certificate."""

    @pytest.mark.parametrize(
        ("rule", "world", "options"),
        [
            (rules.Hedge("doubling"), worlds.full, {"delay": 2}),
            (rules.Hedge("doubling"), worlds.gappy, {}),
            (rules.Hedge("doubling", gradient=True), worlds.full, {}),
            (rules.Hedge("anytime"), worlds.growing, {}),
            (rules.Polynomial(1.5), worlds.full, {}),
            (rules.Polynomial(2), worlds.gappy, {}),
            (rules.Polynomial(2), worlds.full, {"delay": 2}),
        ],
    )
    def test_outside_mohris_conditions(self, rule, world, options):
        run = hr.combine(*world(0, experts=12), rule=rule, loss=UNIT_SQUARE, **options)
        assert run.certificate is None
        assert run.certificate_path is None

    def test_when_a_loss_leaves_the_unit_interval(self):
        forecasts, outcomes = worlds.full(0)
        outcomes[20] = 3
        assert hr.combine(forecasts, outcomes, rules.Polynomial(2)).certificate is None

    @pytest.mark.parametrize("eta", [hr.rates.Horizon(5), hr.rates.SmallLoss(0.01)])
    def test_a_broken_promise_leaves_only_the_measured_certificate(self, eta):
        data = worlds.full(0)
        promised = hr.combine(*data, rules.Hedge(eta), UNIT_SQUARE)
        rate = twins.horizon(5) if isinstance(eta, hr.rates.Horizon) else twins.small_loss(0.01)
        fixed = hr.combine(*data, rules.Hedge(rate(1, 4)), UNIT_SQUARE)
        assert_allclose(promised.certificate, fixed.certificate)

    def test_against_an_expert_who_has_not_entered(self):
        run = hr.combine([[0, np.nan], [0, 1]], [1, 1], "growing-markov-hedge")
        assert run.against([1, 1]).certificate is None
        assert run.against([0, 1]).certificate > 0


class NeverShares(rules.GrowingMarkovHedge):
    """A planted fault: the share α returns to where it came from."""

    def haven(self, i, posterior, weight):
        return posterior


class Timid(rules.Hedge):
    """A planted fault: it learns at a fifth of the rate that it reports."""

    def reweigh(self, present, regrets, eta, count):
        return self.u.grow(eta / 5, regrets, present, self.entries.prior, self.trust)[0]


class TestPlantedFaults:
    """The checks above and those of the talks' bounds can fail."""

    tripped = staticmethod(partial(pytest.raises, AssertionError, match="exceeds"))

    def test_trip_a_certificate(self):
        with self.tripped():
            assert_certified(hostile(Timid(5.0), presence(worlds.gappy, rounds=25))[0])

    def test_trip_the_search_over_every_sequence(self):
        with self.tripped():
            check_every_sequence(NeverShares(30.0), presence(worlds.full, rounds=5))

    def test_trip_the_bound_of_hedge(self):
        with self.tripped():
            talks.TestMourtadaAndMaillard().test_hedge_and_specialists(
                Timid, worlds.full, (0.2,) * 5
            )

    def test_trip_the_bound_against_sequences(self, monkeypatch):
        monkeypatch.setattr(rules, "GrowingMarkovHedge", NeverShares)
        with self.tripped():
            talks.TestMourtadaAndMaillard().test_growing_markov_hedge()

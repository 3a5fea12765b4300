"""Stages around other rules, and the certificate that `Certified` proves."""

import pickle

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.conformance import check_rule
from hedgerow.rules import Certified, Corrected, Fenced, Mean, MLPol
from tests import adversary, auto_twin
from tests.adversary import assert_at_most, assert_certified

#: The mean learns nothing, so only the stage can keep it near the best expert.
CERTIFIED_MEAN = Certified(Mean())
#: Another order than `Auto`'s, around a rule with a state of its own.
WRAPPED = Corrected(Fenced(MLPol()))
certified = pytest.mark.parametrize("rule", ["auto", CERTIFIED_MEAN], ids=["auto", "mean"])


def one_good_expert(rounds, seed=0):
    random = np.random.default_rng(seed)
    outcomes = random.normal(size=rounds)
    return outcomes[:, None] + random.normal([0, 2, 3], [0.3, 1, 1], (rounds, 3)), outcomes


class TestWrapping:
    def test_a_wrapped_rule_keeps_every_promise(self):
        check_rule(WRAPPED)

    def test_a_name_spells_the_stages(self):
        assert WRAPPED.name == "corrected-fenced-mlpol"
        assert hr.rules.resolve("Corrected_fenced-MLPol") == WRAPPED
        assert hr.rules.resolve("fenced-mlpol", gradient=False) == Fenced(MLPol(gradient=False))

    def test_a_stage_needs_a_rule(self):
        with pytest.raises(hr.InputError, match=r"Fenced\(hr.rules.MLPol\(\)\)"):
            Fenced("mlpol")

    def test_it_has_the_traits_of_the_rule_inside(self):
        assert (WRAPPED.pools, CERTIFIED_MEAN.pools) == (True, False)
        assert not Fenced(hr.rules.Ridge()).averages
        with pytest.raises(hr.InputError, match="gradient"):
            WRAPPED.check(hr.losses.ZeroOne())

    def test_a_fence_makes_a_wild_forecast_an_absent_one(self):
        forecasts, outcomes = one_good_expert(200)
        forecasts[100, 0] = np.nan
        absent = hr.combine(forecasts, outcomes, WRAPPED)
        forecasts[100, 0] = 1e88
        wild = hr.combine(forecasts, outcomes, WRAPPED)
        np.testing.assert_allclose(wild.predictions, absent.predictions)
        assert wild.adjustments["fenced"].nonzero()[0].tolist() == [100]
        assert wild.certificate is None

    def test_a_saved_combiner_remembers_its_stages(self, tmp_path):
        combiner = hr.Combiner(WRAPPED)
        combiner.predict({"a": 1.0, "b": 3.0})
        combiner.update(1.2)
        combiner.save(tmp_path / "saved")
        copies = hr.Combiner.load(tmp_path / "saved"), pickle.loads(pickle.dumps(combiner))
        assert len({each.predict({"a": 1.0, "b": 3.0}) for each in (combiner, *copies)}) == 1


class TestCertificate:
    @pytest.mark.parametrize("delay", [1, 6])
    def test_leaning_matches_a_naive_twin(self, delay):
        forecasts, outcomes = one_good_expert(300)
        forecasts[::7, 0] = np.nan
        held = hr.combine(forecasts, outcomes, CERTIFIED_MEAN, delay=delay).adjustments["held"]
        leaning = np.flatnonzero(held[:-delay] * held[delay:])[-1]
        forecasts[leaning, 0] = outcomes[leaning] = 50
        twin = auto_twin.Certified(auto_twin.Mean(), 3, auto_twin.Square)
        expected = auto_twin.play(twin, forecasts, outcomes, delay)
        run = hr.combine(forecasts, outcomes, CERTIFIED_MEAN, delay=delay)
        assert run.adjustments["held"].max() > 0.3
        assert twin.U[0] > 0
        np.testing.assert_allclose(run.predictions, expected, atol=1e-9)
        np.testing.assert_allclose(run.certificate, twin.certificate)
        np.testing.assert_allclose(np.nansum(run.weights * forecasts, axis=1), expected, atol=1e-9)

    @pytest.mark.parametrize("delay", [1, 10])
    def test_it_grows_as_the_root_of_the_rounds(self, delay):
        run = hr.combine(*one_good_expert(40_000), CERTIFIED_MEAN, delay=delay)
        assert_certified(run)
        assert run.certificate[0] < 6 * run.certificate_path[2500, 0]

    def test_an_expert_who_is_right_only_ever_further_out_is_accounted_for(self):
        outcomes = 3.0 ** np.arange(40)
        forecasts = np.c_[outcomes, np.zeros(40), np.ones(40)]
        assert_certified(hr.combine(forecasts, outcomes))

    def test_an_expert_who_leads_and_then_goes_wild_is_not_followed(self):
        forecasts, outcomes = one_good_expert(300)
        leaning = hr.combine(forecasts, outcomes, CERTIFIED_MEAN).adjustments["held"].argmax()
        forecasts[leaning, 0] = 1000
        run = hr.combine(forecasts, outcomes, CERTIFIED_MEAN)
        assert run.weights[leaning, 0] == pytest.approx(1 / 3)

    @certified
    @pytest.mark.parametrize("delay", [1, 4])
    @pytest.mark.parametrize("seed", range(2))
    def test_a_greedy_adversary_cannot_break_it(self, rule, delay, seed):
        present = np.random.default_rng(seed).random((120, 4)) < [1, 0.9, 0.6, 0.9]
        present[:50, 3] = False
        run, _ = adversary.hostile(rule, present, hr.losses.Square(), delay, seed)
        assert_certified(run)
        assert run.certificate.max() < 0.6 * len(present)

    @certified
    def test_an_adversary_who_always_sides_with_one_expert_gains_ever_less(self, rule):
        """The outcome falls just past the favourite, unless the rule has already moved to it."""
        random, combiner, regrets = np.random.default_rng(0), hr.Combiner(rule), []
        for _ in range(4000):
            said = random.uniform(size=4)
            ours = combiner.predict(dict(enumerate(said)))
            outcome = 1.0 * (said[0] > ours)
            combiner.update(outcome)
            regrets.append((ours - outcome) ** 2 - (said[0] - outcome) ** 2)
        assert sum(regrets) <= combiner.certificate[0] < 5 * np.sqrt(len(regrets))

    @certified
    @pytest.mark.parametrize("seed", range(20))
    def test_it_holds_through_wild_values_absences_and_delays(self, rule, seed):
        random = np.random.default_rng(seed)
        forecasts, outcomes = one_good_expert(150, seed)
        for values in forecasts, outcomes:
            values *= np.where(random.random(values.shape) < 0.02, 10.0 ** (4 * seed), 1)
            values[random.random(values.shape) < 0.1] = np.nan
        assert_certified(hr.combine(forecasts, outcomes, rule, delay=1 + seed % 5))

    @certified
    def test_it_covers_every_sequence_of_experts(self, rule):
        forecasts, outcomes = one_good_expert(600)
        forecasts[300:] = forecasts[300:, ::-1]
        run, random = hr.combine(forecasts, outcomes, rule), np.random.default_rng(0)
        cuts = [np.sort(random.integers(600, size=3)) for _ in range(20)]
        drawn = [random.integers(3, size=4)[np.searchsorted(each, range(600))] for each in cuts]
        for sequence in np.repeat([0, 2], 300), *drawn:
            regret, certificate = run.against(sequence)
            assert regret == pytest.approx(
                adversary.regret_against(run, (forecasts, outcomes), sequence)
            )
            assert_at_most(regret, certificate)

    @pytest.mark.parametrize("seed", range(3))
    def test_it_covers_pools_items_and_experts_who_give_only_some_levels(self, seed):
        random = np.random.default_rng(seed)
        names = ["series", "time", "item", "expert", "level"]
        keys = dict(zip(names, np.indices((3, 40, 2, 4, 3)).reshape(5, -1), strict=True))
        outcome = random.normal(size=(3, 40, 2))[keys["series"], keys["time"], keys["item"]]
        forecast = outcome + keys["level"] - 1 + keys["expert"] * random.normal(size=len(outcome))
        table = pl.DataFrame(keys | {"outcome": outcome, "forecast": forecast})
        table = table.with_columns((pl.col("level") + 1) / 4).sample(fraction=0.8, seed=seed)
        standings = hr.combine_table(table, delay=3).standings
        assert_at_most(standings["regret"].to_numpy(), standings["certificate"].to_numpy())

    def test_weights_and_the_correction_still_explain_a_forecast_that_leans(self):
        forecasts, outcomes = one_good_expert(200)
        run = hr.combine(forecasts, outcomes, hr.rules.Auto(tolerance=0.1))
        assert run.adjustments["held"].max() > 0.2
        weighted = (run.weights * forecasts).sum(axis=1)
        np.testing.assert_allclose(weighted + run.adjustments["correction"], run.predictions)

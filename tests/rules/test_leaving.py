"""The talks' rules visit only those in a round, and give what visiting everyone would.

An array seats every expert in every round, so it is the reference for a stream, which does not.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import hedgerow as hr
from hedgerow import rules
from hedgerow.engine.backtest import backtest
from hedgerow.engine.panel import Panel

FAMILIES = rules.GrowingHedge, rules.GrowingMarkovHedge, rules.FreshMarkovHedge
FAMILIES += (rules.FixedShare, rules.GrowingSleepingHedge)


def passing_through(seed, rounds=150):
    """A newcomer in each round stays for five, and two of those who left drop in."""
    rng = np.random.default_rng(seed)
    outcomes, forecasts = rng.normal(size=rounds), np.full((rounds, rounds + 4), np.nan)
    for t in range(rounds):
        here = np.append(np.arange(t, t + 5), rng.integers(t + 1, size=2))
        forecasts[t, here] = outcomes[t] + rng.normal(size=7) * (0.3 + here % 4)
    return forecasts, outcomes


def seating_those_present(rule, forecasts, outcomes, delay=1):
    present, clock = ~np.isnan(forecasts), np.arange(len(outcomes))
    panel = Panel(
        names=range(forecasts.shape[1]),
        pool=np.array([0]),
        series=np.zeros_like(clock),
        clock=clock,
        item_start=np.arange(len(clock) + 1),
        roster_start=np.cumsum([0, *present.sum(axis=1)]),
        roster=np.nonzero(present)[1].copy(),
        forecasts=forecasts[present],
        outcomes=outcomes,
        due=clock + delay,
    )
    return backtest(rule, hr.losses.Square(), panel)


def assert_as_if_all_were_seated(rule, forecasts, outcomes, delay=1):
    run = hr.combine(forecasts, outcomes, rule, delay=delay)
    trace = seating_those_present(rule, forecasts, outcomes, delay)
    assert_allclose(trace.weights, run.weights[~np.isnan(forecasts)], rtol=1e-8, atol=1e-200)
    certificate = np.nan if run.certificate is None else run.certificate
    assert_allclose(trace.standings.certificate, certificate, rtol=1e-8)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("delay", [1, 4])
@pytest.mark.parametrize("gradient", [False, True])
@pytest.mark.parametrize("eta", ["auto", 0.5, 30.0])
def test_experts_who_leave_and_return(family, eta, gradient, delay):
    assert_as_if_all_were_seated(family(eta=eta, gradient=gradient), *passing_through(0), delay)


@pytest.mark.parametrize("eta", ["anytime", "doubling"])
def test_a_rate_that_falls_or_restarts_while_they_are_away(eta):
    assert_as_if_all_were_seated(rules.Hedge(eta=eta), *passing_through(1), delay=2)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("alone", [False, True])
def test_a_round_in_which_those_present_gain_or_lose_nearly_all_the_weight(family, alone):
    forecasts, outcomes = passing_through(2)
    forecasts[60:63, 62], outcomes[60:63] = 12.0, 12.0
    forecasts[63:70, 62] = -12.0 if alone else outcomes[63:70]
    assert_as_if_all_were_seated(family(eta=1.0), forecasts, outcomes, delay=3)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_round_leaves_the_absent_alone(family):
    forecasts, outcomes = passing_through(0)
    before, after = (
        seating_those_present(family(), forecasts[:end], outcomes[:end]).checkpoint.memory
        for end in (146, 147)
    )
    assert before.size == after.size
    changed = before.values[: before.size] != after.values[: after.size]
    assert 0 < changed.sum() < 250

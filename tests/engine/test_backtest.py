"""The engine's order of events, seating and replays, against a simulation in plain Python."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hedgerow as hr
from hedgerow import progress
from hedgerow.compiler.parts import Part, PerExpert, pooled
from hedgerow.engine import threads, workers
from hedgerow.engine.backtest import Resumption, backtest, set_up
from hedgerow.engine.checkpoint import Checkpoint
from hedgerow.engine.ledger import ledger_paths
from hedgerow.engine.panel import AFTERWARDS
from hedgerow.engine.program import Program, program_for
from hedgerow.engine.revisions import Revisions
from hedgerow.rules import WeightRule
from tests.engine.panels import from_arrays, items_of, random_panel

SQUARE = hr.losses.Square()
LEVELS = (0.1, 0.5, 0.9)
PINBALL = hr.losses.resolve(None, levels=LEVELS)


class Tally(Part):
    R = PerExpert()


class Probe(WeightRule):
    """Its own record is discounted, so that the grouping and order of updates both show."""

    pools = True
    own = Tally()
    shared = pooled(Tally())

    def weigh(self, present, weights):
        for i in range(len(present)):
            weights[i] = np.exp(self.own.R[i] + self.shared.R[i])

    def update(self, present, regrets):
        for i in range(len(present)):
            self.own.R[i] = (0.5 if present[i] else 1) * self.own.R[i] + regrets[i]
            self.shared.R[i] += regrets[i]


def forecasts_by_item(panel):
    for round_ in range(len(panel.clock)):
        roster = panel.roster[slice(*panel.roster_start[round_ : round_ + 2])]
        block = panel.forecasts[slice(*panel.block_start[round_ : round_ + 2])]
        for row in block.reshape(-1, len(roster)):
            yield round_, {who: x for who, x in zip(roster, row, strict=True) if not np.isnan(x)}


def simulate(panel):
    round_of, said = zip(*forecasts_by_item(panel), strict=True)
    round_of, issued = np.array(round_of), np.full(len(said), np.nan)
    own, shared, regret = defaultdict(float), defaultdict(float), defaultdict(float)
    waiting, time = ~np.isnan(panel.outcomes), panel.clock[round_of]
    for pool in set(panel.pool):
        ours = panel.pool[panel.series[round_of]] == pool
        for now in [*np.unique(time[ours]), AFTERWARDS]:
            due = ours & waiting & (time < now) & (panel.due <= now)
            waiting &= ~due
            for round_ in np.unique(round_of[due]):
                update, series = defaultdict(float), panel.series[round_]
                for item in np.flatnonzero(due & (round_of == round_)):
                    y = panel.outcomes[item]
                    for who, x in said[item].items():
                        update[who] += (issued[item] - y) ** 2 - (x - y) ** 2
                for who, r in update.items():
                    own[series, who] = 0.5 * own[series, who] + r
                    shared[pool, who] += r
                    regret[series, who] += r
            for item in np.flatnonzero(ours & (time == now)):
                series = panel.series[round_of[item]]
                weights = [np.exp(own[series, who] + shared[pool, who]) for who in said[item]]
                if weights:
                    issued[item] = np.average(list(said[item].values()), weights=weights)
    return issued, regret


@pytest.mark.parametrize("seed", range(10))
def test_pools_items_and_delays_match_the_simulation(seed):
    panel = random_panel(seed)
    trace, (issued, regret) = backtest(Probe(), SQUARE, panel), simulate(panel)
    assert_allclose(trace.predictions[:, 0], issued)
    standings = trace.standings
    expected = [regret[key] for key in zip(standings.series, standings.expert, strict=True)]
    assert_allclose(standings.regret, expected, atol=1e-12)
    assert_allclose(np.bincount(standings.series, standings.weight), 1)


@pytest.mark.parametrize("rule", [Probe(), hr.rules.GrowingMarkovHedge()], ids=repr)
def test_threads_and_short_calls_give_the_same_bits(rule, monkeypatch):
    panel = random_panel(0, series=40)
    alone = backtest(rule, SQUARE, panel, threads=1)
    monkeypatch.setattr(workers, "WORK_PER_CALL", 100)
    monkeypatch.setattr(threads, "VALUES_PER_THREAD", 10)
    shared = backtest(rule, SQUARE, panel, threads=3)
    assert len(shared.plans) == (2 if rule.pools else 3)
    assert_array_equal(shared.weights, alone.weights)
    assert_array_equal(shared.learnt, alone.learnt)
    assert_array_equal(shared.standings.regret, alone.standings.regret)


@pytest.mark.parametrize(
    ("work", "count", "shares"),
    [
        ([1] * 6, 3, [(0, 2), (2, 4), (4, 6)]),
        ([9, 1, 1, 1], 2, [(0, 1), (1, 4)]),
        ([1, 1], 5, [(0, 1), (1, 2)]),
        ([1, 9], 2, [(0, 2)]),
        ([0, 0], 2, [(0, 2)]),
        ([], 2, [(0, 0)]),
    ],
)
def test_shares_are_even_and_never_empty(work, count, shares):
    assert threads.even_shares(np.cumsum([0, *work]), count) == shares


def test_threads_are_no_more_than_the_work_needs_or_the_caller_allows():
    sizes = np.array([0, 1, 2, 100]) * threads.VALUES_PER_THREAD
    assert [threads.threads_for(size, 4) for size in sizes] == [1, 2, 3, 4]


@pytest.mark.parametrize("rule", [Probe(), hr.rules.MLPol(), hr.rules.Auto()], ids=repr)
@pytest.mark.parametrize("seed", range(6))
def test_each_round_sees_the_vintage_of_its_time(rule, seed):
    panel, rng = random_panel(seed), np.random.default_rng(seed)
    time = np.repeat(panel.clock, np.diff(panel.item_start))
    item = np.repeat(np.arange(len(time)), rng.integers(0, 4, len(time)))
    lag = rng.geometric(0.2, len(item))
    item, clock = np.unique([item, time[item] + lag], axis=1)
    revisions = Revisions(item, clock, rng.random(len(item)))
    trace = backtest(rule, SQUARE, panel, revisions=revisions)
    for now in np.unique(time):
        vintage = np.full(len(time), np.nan)
        vintage[item[clock <= now]] = revisions.outcome[clock <= now]
        then = backtest(rule, SQUARE, replace(panel, outcomes=vintage))
        assert_allclose(trace.predictions[time == now], then.predictions[time == now])
        issued = (time == now) & ~np.isnan(then.predictions[:, 0])
        for name, moved in then.adjustments.items():
            assert_allclose(trace.adjustments[name][issued], moved[issued])


@pytest.mark.parametrize("rule", [hr.rules.GrowingMarkovHedge(), hr.rules.Auto()], ids=repr)
@pytest.mark.parametrize(("seed", "pause"), [(0, 3), (1, 12), (2, 20)])
def test_a_resumed_run_goes_on_as_the_whole_one_did(rule, seed, pause):
    panel = random_panel(seed, series=3, columns=len(LEVELS))
    early = np.repeat(panel.clock, np.diff(panel.item_start)) < pause
    whole, first = (backtest(rule, PINBALL, each) for each in (panel, items_of(panel, early)[1]))
    waiting, wanted = ~first.learnt, ~early
    wanted[early] = waiting
    rounds, rest = items_of(panel, wanted)
    issued, notes = first.predictions[waiting], first.notes[:, waiting]
    resume = Resumption(first.checkpoint, panel.clock[rounds] < pause, issued, notes, np.arange(3))
    second = backtest(rule, PINBALL, rest, resume=resume)
    assert_allclose(second.predictions, whole.predictions[wanted])
    assert_allclose(second.standings.weight, whole.standings.weight)
    assert_allclose(second.standings.regret, whole.standings.regret)


def two_series_of_quantiles():
    rng = np.random.default_rng(0)
    forecasts = rng.random((2, 12, 10, len(LEVELS)))
    forecasts[:, :, 1:][rng.random((2, 12, 9)) < 0.4] = np.nan
    return forecasts, rng.random((2, 12))


@pytest.mark.parametrize("delay", [1, 3])
@pytest.mark.parametrize(
    ("since", "count", "rounds"), [(0, 99, range(12)), (3, 3, [3, 7, 11]), (12, 5, [11])]
)
def test_a_ledgers_path_is_that_of_the_series_as_an_array(delay, since, count, rounds):
    (forecasts, outcomes), rule = two_series_of_quantiles(), hr.rules.GrowingMarkovHedge()
    panel, program = from_arrays(forecasts, outcomes, delay), program_for(rule, PINBALL)
    item, regret, certificate = np.transpose(
        ledger_paths(program, panel, {1: (4, 12 + since)}, count)[1]
    )
    run = hr.combine(forecasts[1], outcomes[1], rule, delay=delay, levels=LEVELS)
    assert_array_equal(item - 12, rounds)
    assert_allclose(regret, run.regret_path[rounds, 4], atol=1e-12)
    assert_allclose(certificate, run.certificate_path[rounds, 4], atol=1e-12)


def test_a_ledger_is_read_in_its_own_series_of_a_pool():
    panel, rule = from_arrays(*two_series_of_quantiles()), hr.rules.Auto()
    item, regret, _ = np.transpose(
        ledger_paths(program_for(rule, PINBALL), panel, {0: (0, 0)}, 99)[0]
    )
    assert_array_equal(item, range(12))
    assert regret[-1] == backtest(rule, PINBALL, panel).standings.regret[0]


@pytest.mark.parametrize("revised", [False, True])
def test_a_panel_of_quantiles_is_run_as_its_array_is(revised):
    (forecasts, outcomes), rule = two_series_of_quantiles(), hr.rules.GrowingMarkovHedge()
    panel = from_arrays(forecasts, outcomes, delay=2)
    published = Revisions(np.arange(24), panel.due, panel.outcomes) if revised else None
    trace = backtest(rule, PINBALL, panel, revisions=published)
    run = hr.combine(forecasts[1], outcomes[1], rule, delay=2, levels=LEVELS)
    assert_allclose(trace.predictions[12:], run.predictions)
    ours = trace.standings.series == 1
    experts = trace.standings.expert[ours]
    assert_allclose(trace.standings.regret[ours], run.regret[experts])
    assert_allclose(np.bincount(trace.standings.series, trace.standings.weight), 1)


def test_items_of_quantiles_may_fall_due_apart():
    panel = random_panel(3, series=1, columns=len(LEVELS))
    trace = backtest(hr.rules.GrowingMarkovHedge(), PINBALL, panel)
    round_of = np.repeat(np.arange(len(panel.clock)), np.diff(panel.item_start))
    widths, regret = np.diff(panel.roster_start)[round_of], np.zeros(len(panel.names))
    blocks = np.split(panel.forecasts, np.cumsum(widths * len(LEVELS))[:-1])
    for item in np.flatnonzero(panel.due <= AFTERWARDS):
        quantiles = np.vstack([trace.predictions[item], blocks[item].reshape(3, -1).T])
        errors = panel.outcomes[item] - quantiles
        losses = errors * (np.array(LEVELS) - (errors < 0))
        experts = panel.roster[panel.roster_start[round_of[item]] :][: widths[item]]
        regret[experts] += np.nansum(losses[0] - losses[1:], axis=1)
    assert_allclose(trace.standings.regret, regret[trace.standings.expert], atol=1e-12)


def test_a_round_with_no_experts_does_not_silence_the_next():
    forecasts = np.array([[np.nan, np.nan], [1, 3], [1, 3]])[None, :, :, None]
    trace = backtest(hr.rules.MLPol(), SQUARE, from_arrays(forecasts, np.ones(3)))
    assert_array_equal(trace.predictions[:, 0], [np.nan, 2, 1])


def test_sorting_is_charged_only_to_those_who_gave_the_level():
    forecasts = np.array([[[3, 2, np.nan], [np.nan, np.nan, 1]]])
    rule = hr.rules.GrowingMarkovHedge(eta=1.0)
    run = hr.combine(forecasts, [5], rule, levels=LEVELS)
    # 3, 2, 1 is issued as 1, 2, 3. That costs 0.1 x 2 at the first level, and gains at the last.
    assert_array_equal(run.predictions, [[1, 2, 3]])
    assert_allclose(run.certificate, np.log(2) + np.array([0.2, 0]))


def test_series_whose_rounds_share_a_time_take_turns_by_rank():
    forecasts, outcomes = (each[:, :4] for each in two_series_of_quantiles())
    rule = hr.rules.Auto()
    start = Checkpoint.empty(program_for(rule, PINBALL)), np.zeros(8, bool), *np.empty((2, 0))
    panel = from_arrays(forecasts, outcomes)
    for rank in ([0, 1], [1, 0]):
        order = set_up(program_for(rule, PINBALL), panel, Resumption(*start, np.array(rank)))[0]
        assert_array_equal(panel.series[order.rounds], rank * 4)


def test_progress_ends_with_every_step_taken():
    seen = []
    with progress.watching(lambda *report: seen.append(report)):
        (plan,) = backtest(hr.rules.MLPol(), SQUARE, random_panel(0)).plans
    assert seen[-1] == ("running", len(plan.steps), len(plan.steps))


def test_only_a_changed_value_that_was_learnt_is_a_replay():
    panel, rule = from_arrays(*two_series_of_quantiles(), delay=3), hr.rules.GrowingMarkovHedge()
    for clock, replayed in [(3, False), (4, True)]:
        revisions = Revisions(np.array([0, 0]), np.array([1, clock]), np.array([0.2, 0.8]))
        trace = backtest(rule, PINBALL, panel, revisions=revisions)
        assert np.isnan(trace.standings.regret).all() == replayed


def test_an_error_on_another_thread_reaches_the_caller(monkeypatch):
    def fail(*_):
        raise hr.InputError("on a worker")

    monkeypatch.setattr(threads, "VALUES_PER_THREAD", 10)
    monkeypatch.setattr(Program, "run", fail)
    with pytest.raises(hr.InputError, match="on a worker"):
        backtest(hr.rules.MLPol(), SQUARE, random_panel(0), threads=2)


def test_the_standings_of_quantiles_are_the_weights_of_one_more_round():
    (forecasts, outcomes), rule = two_series_of_quantiles(), hr.rules.GrowingMarkovHedge()
    standings = backtest(rule, PINBALL, from_arrays(forecasts, outcomes)).standings
    for series in range(2):
        more = np.vstack([forecasts[series], np.ones((1, 10, 3))]), [*outcomes[series], np.nan]
        ours, weights = standings.series == series, hr.combine(*more, rule, levels=LEVELS).weights
        assert_allclose(standings.weight[ours], weights[-1, standings.expert[ours]])

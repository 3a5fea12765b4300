import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hedgerow as hr
from hedgerow import progress
from hedgerow.engine import program
from hedgerow.engine.loop.drive import ISSUE, LEARN
from hedgerow.engine.memory import Memory
from hedgerow.rules import FixedShare, GrowingMarkovHedge, Hedge, MarkovHedge, MLPol
from hedgerow.rules.chain import MatrixSchedule
from hedgerow.rules.markov import ShareSchedule
from hedgerow.rules.priors import Formula
from hedgerow.rules.rates import RateSchedule
from tests.worlds import full, ragged

NAN = np.nan
LEVELS = [0.1, 0.5, 0.9]


def pinball(forecasts, outcomes):
    errors = outcomes.reshape(-1, *[1] * (forecasts.ndim - 1)) - forecasts
    return np.maximum(np.array(LEVELS) * errors, (np.array(LEVELS) - 1) * errors)


@pytest.mark.parametrize(
    "disguise",
    [
        np.asfortranarray,
        pd.DataFrame,
        lambda x: pd.DataFrame(x).astype("Float64"),
        np.ma.masked_invalid,
        lambda x: np.where(np.isnan(x), None, x).tolist(),
        lambda x: np.frombuffer(x.tobytes()).reshape(x.shape),
        lambda x: np.nan_to_num(x, nan=9e307),
    ],
)
def test_any_kind_of_array_gives_the_same_result(disguise):
    forecasts, outcomes = ragged(0)
    expected = hr.combine(forecasts, outcomes, "mlpol").predictions
    assert_array_equal(hr.combine(disguise(forecasts), outcomes, "mlpol").predictions, expected)


@pytest.mark.parametrize(
    ("forecasts", "outcomes", "options", "message"),
    [
        ([], [], {}, "no rounds"),
        ([[], []], [1, 2], {}, "no experts"),
        (3, 3, {}, "rounds x experts"),
        ([1, 2], [1, 2], {}, "rounds x experts"),
        ([[1, 2], [3]], [1, 2], {}, "rectangular"),
        ([["a", 2]], [1], {}, "numbers"),
        ([[1j, 2]], [1], {}, "complex"),
        ([[10**400, 2]], [1], {}, "too large"),
        ([[1, 2]], [1], {"loss": hr.losses.Square}, "an instance"),
        ([[1, 2]], [1], {"levels": [0.9], "rule": "ridge"}, "point forecasts"),
        ([[1, 2]], [1, 2], {}, "one outcome for each row"),
        ([[1, 2]], [1], {"delay": 0}, "at least 1"),
        ([[1, 2]], [1], {"delay": 1.5}, "whole number"),
        ([[1, 2]], [1], {"rule": "best"}, "no rule 'best'.*mlpol"),
        ([[1, 2]], [1], {"rule": "markov-hedge"}, "needs its transition"),
        ([[1, 2]], [1], {"loss": "l2"}, "no loss 'l2'.*square"),
        ([[1, 2]], [1], {"rule": Hedge("exp-concave")}, "bounds"),
        ([[1, 2]], [1], {"rule": Hedge(prior=[1])}, "no entry for expert 1"),
        ([[1, 2]], [1], {"rule": MarkovHedge([[1]])}, "no row for expert 1"),
        ([[1, 2]], [1], {"rule": "weighted-majority"}, "zero-one"),
        ([[1, 0]], [1], {"rule": "mlpol", "loss": "zero-one"}, "convex"),
        ([[0.5, 0.5], [0.5, -0.01]], [1, 0], {"loss": "log"}, "Expert 1 forecast -0.01 in row 1"),
        ([[35, 0.5]], [1], {"loss": "brier"}, "Expert 0 forecast 35 in row 0"),
        ([[0.5, 0.5]], [0.5], {"loss": "log"}, "row 0 is 0.5"),
        ([[0.5, 0.5]], [2], {"loss": hr.losses.Square((0, 1))}, r"in \[0, 1\]"),
        ([[[0.5, 0.5]]], [2], {}, "from 0 to 1"),
        ([[[3, 5]]], [4], {}, "give levels"),
        ([[[3, 5]]], [4], {"levels": [0.5]}, "1 levels"),
        ([[[3, 5]]], [4], {"levels": [0.9, 0.1]}, "ascend"),
        ([[[3, 5]]], [4], {"levels": [0.5, 1]}, "strictly between"),
        ([[[3, 5]]], [4], {"levels": [0.1, 0.9], "loss": "square"}, "pinball"),
        ([[[3, 5]]], [4], {"levels": [0.1, 0.9], "rule": "ridge"}, "point forecasts"),
    ],
)
def test_bad_input_is_named(forecasts, outcomes, options, message):
    with pytest.raises(hr.InputError, match=message):
        hr.combine(forecasts, outcomes, **options)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("hedge", {"eta": 0}),
        ("hedge", {"eta": NAN}),
        ("hedge", {"eta": "fast"}),
        ("hedge", {"prior": "flat"}),
        ("hedge", {"prior": [1, 0]}),
        ("hedge", {"alpha": 0.1}),
        ("hedge", {"gradient": "no"}),
        ("fixed-share", {"alpha": 1}),
        ("markov-hedge", {"transition": [[0.5, 0.4], [0, 1]]}),
        ("polynomial", {"p": 1}),
        ("potential", {"derivative": 2}),
        ("ridge", {"discount": 0}),
        ("ridge", {"discount": 1.5}),
        ("ridge", {"penalty": -1}),
        ("trimmed-mean", {"trim": 0.6}),
        ("weighted-majority", {"epsilon": 1}),
    ],
)
def test_bad_settings_are_named(name, parameters):
    with pytest.raises(hr.InputError, match=next(iter(parameters))):
        hr.rules.resolve(name, **parameters)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"transition": [[1, 0], [1]]}, "square matrix"),
        ({"transition": np.eye(2), "experts": ["a", "a"]}, "name the 2 rows"),
        ({"transition": np.eye(2), "prior": {"a": 1, "b": 2}}, "needs experts="),
    ],
)
def test_a_chain_that_does_not_fit_is_refused(parameters, message):
    with pytest.raises(hr.InputError, match=message):
        MarkovHedge(**parameters)


@pytest.mark.parametrize("rate", [hr.rates.Horizon, hr.rates.SmallLoss])
def test_a_rate_for_no_rounds_or_no_loss_is_refused(rate):
    with pytest.raises(hr.InputError, match="not 0"):
        rate(0)


def test_a_chain_finds_its_rows_by_name():
    forecasts, outcomes = full(0, rounds=20, experts=2)
    theta = np.array([[0.9, 0.1], [0.4, 0.6]])
    by_place = hr.combine(forecasts, outcomes, MarkovHedge(theta))
    by_name = hr.combine(forecasts, outcomes, MarkovHedge(theta[::-1, ::-1], experts=[1, 0]))
    assert_allclose(by_name.weights, by_place.weights)
    assert_allclose(by_name.against([0, 1] * 10), by_place.against([0, 1] * 10))


@pytest.mark.parametrize(
    ("call", "good", "bad"),
    [
        (lambda f: RateSchedule(f).planned(1, 2, 1), 0.5, [0, np.inf, NAN]),
        (lambda f: ShareSchedule(f).at(2), 0.0, [-0.1, 1, NAN]),
        (lambda f: Formula(f).of(0, 1, 1), 3.0, [0, 1e50, NAN]),
    ],
)
def test_what_a_users_function_returns_is_checked(call, good, bad):
    assert call(lambda *_: good) == good
    for value in bad:
        with pytest.raises(hr.InputError, match="must return"):
            call(lambda *_, value=value: value)


@pytest.mark.parametrize("theta", [[[1.5, -0.5], [0, 1]], [[0.5, 0.4], [0, 1]], [[1]]])
def test_each_matrix_of_a_chain_that_changes_is_checked(theta):
    with pytest.raises(hr.InputError, match="transition matrix must"):
        MatrixSchedule(lambda _: np.array(theta), size=2).load(3)


def test_outcomes_may_be_a_column():
    run = hr.combine([[10, 20], [10, 20]], [[11], [NAN]], "mlpol")
    assert_allclose(run.predictions, [15, 10])
    assert repr(run) == "<Run of mlpol: 2 rounds, 2 experts, mean square loss 16>"


@pytest.mark.parametrize("sequence", [[0], [0, 2], [0, -1], [0, 0.5], [[0, 1]]])
def test_a_sequence_is_an_expert_for_each_round(sequence):
    with pytest.raises(hr.InputError, match="0 to 1, for each of 2 rounds"):
        hr.combine([[1, 2], [1, 2]], [1, 1], "mlpol").against(sequence)


def test_only_a_rule_with_a_theorem_certifies_even_an_empty_run():
    plain, proven = (hr.combine([[1, 2]], [NAN], r) for r in (MLPol(), GrowingMarkovHedge()))
    assert (plain.against([0]), proven.against([0])) == ((0, None), (0, 0))
    assert plain.certificate_path is None


def test_a_loss_is_missing_where_either_side_is_absent():
    losses = hr.losses.Square().evaluate([3, np.inf, 3, 1e200], [1, 1, -np.inf, 1])
    assert_array_equal(losses, [4, NAN, NAN, NAN])


@pytest.mark.parametrize(
    ("losses", "rule", "message"),
    [([1, 2], "hedge", "rounds x experts"), ([[1, 2]], "median", "looks at forecasts")],
)
def test_what_cannot_be_allocated_is_named(losses, rule, message):
    with pytest.raises(hr.InputError, match=message):
        hr.allocate(losses, rule)


def test_a_labelled_prior_goes_by_its_labels():
    assert Hedge(prior=pd.Series({"b": 1, "a": 3})) == Hedge(prior={"a": 3, "b": 1})
    with pytest.raises(hr.InputError, match="prior"):
        Hedge(prior={1, 3})


def test_too_many_experts_for_a_matrix_are_refused():
    with pytest.raises(hr.InputError, match="at most 8,192, not 100,000"):
        hr.combine(np.zeros((1, 100_000)), [0], "ridge")
    table = pd.DataFrame({"time": 1, "expert": range(9000), "forecast": 1.0, "outcome": 1.0})
    with pytest.raises(hr.InputError, match="at most 8,192, not 9,000"):
        hr.combine_table(table, rule="ridge")


def test_past_posteriors_certify_a_sequence_only_at_a_constant_share():
    run = hr.combine(*full(0, rounds=5), hr.rules.MixingPastPosteriors(alpha=None))
    assert run.against([0, 0, 1, 1, 0]).certificate is None


def test_quantiles_never_cross_and_are_scored_as_issued():
    rng = np.random.default_rng(0)
    outcomes = rng.normal(size=80)
    forecasts = rng.normal(size=(80, 4, 3)) + np.array([-0.3, 0, 0.3])
    forecasts[rng.random(forecasts.shape) < 0.5] = NAN
    run = hr.combine(forecasts, outcomes, GrowingMarkovHedge(), levels=LEVELS, delay=2)
    assert_array_equal(np.isnan(run.predictions), np.isnan(forecasts).all(axis=1))
    assert all((np.diff(row[~np.isnan(row)]) >= 0).all() for row in run.predictions)
    regrets = pinball(run.predictions, outcomes)[:, None] - pinball(forecasts, outcomes)
    assert_allclose(run.regret_path, np.nansum(regrets, axis=2).cumsum(axis=0), atol=1e-12)
    assert (run.regret_path <= run.certificate_path + 1e-12).all()
    assert_allclose(run.weights.sum(axis=1), ~np.isnan(forecasts).all(axis=(1, 2)))


def test_one_level_is_pinball_loss():
    forecasts, outcomes = ragged(1)
    single = hr.combine(forecasts, outcomes, "mlpol", hr.losses.Pinball(0.9))
    stacked = hr.combine(forecasts[..., None], outcomes, "mlpol", levels=[0.9])
    assert_allclose(stacked.predictions[:, 0], single.predictions)


def test_two_classes_are_one_probability():
    forecasts, outcomes = ragged(2)
    outcomes = outcomes.round()
    single = hr.combine(forecasts, outcomes, "mlpol", "log")
    both = hr.combine(np.stack([1 - forecasts, forecasts], axis=2), outcomes, "mlpol")
    assert_allclose(both.predictions[:, 1], single.predictions)
    assert_allclose(both.regret, single.regret)
    assert both.notes == ()


def test_class_probabilities_are_normalised_and_reported():
    run = hr.combine([[[0.535, 0.535], [0.25, 0.75], [0.3, NAN]]], [0], "mlpol")
    assert_allclose(run.predictions, [[0.375, 0.625]])
    assert [note[:20] for note in run.notes] == ["1 forecasts did not ", "1 forecasts lacked a"]


def test_class_probabilities_that_are_all_0_or_infinite_count_as_absent():
    run = hr.combine([[[0, 0], [0.25, 0.75], [np.inf, 0.5], [NAN, NAN]]], [0], "mlpol")
    assert_allclose(run.weights, [[0, 1, 0, 0]])
    assert [note[:20] for note in run.notes] == ["2 forecasts lacked a"]


def test_nothing_moved_the_forecast_of_an_empty_round(monkeypatch):
    monkeypatch.setattr(program, "aligned", lambda shape: np.full(shape, 7.0))
    run = hr.combine([[1, 2], [NAN, NAN]], [1, 1])
    assert [moved[1] for moved in run.adjustments.values()] == [0, 0, 0]
    assert_array_equal(run.weights[1], 0)


def test_a_level_that_no_one_gave_has_no_weights(monkeypatch):
    monkeypatch.setattr(program, "aligned", lambda shape: np.full(shape, NAN))
    run = hr.combine([[[1, NAN, 3], [2, NAN, 4]]], [1], GrowingMarkovHedge(), levels=LEVELS)
    assert_allclose(run.predictions, [[1.5, NAN, 3.5]])
    assert_allclose(run.weights, 0.5)


def test_an_outcome_of_zero_teaches_nothing_under_percentage_loss():
    run = hr.combine([[1, 3], [1, 3], [1, 3]], [0, -1, 1], "mlpol", "percentage")
    assert run.predictions.tolist() == [2, 2, 1]
    assert "1 outcomes teach nothing" in run.notes[0]


def test_allocating_never_sees_the_rounds_own_losses():
    losses, _ = full(0)
    changed = np.vstack([losses[:-1], losses[-1, ::-1] * 100])
    assert_array_equal(hr.allocate(changed).weights, hr.allocate(losses).weights)
    with pytest.raises(hr.InputError, match="cannot allocate"):
        hr.allocate(losses, "median")


@pytest.mark.parametrize("delay", [1, 3, 5000, 10**30])
def test_paths_end_at_the_totals_across_many_calls(delay):
    run = hr.combine(*ragged(3, rounds=5000), FixedShare(), delay=delay)
    assert_array_equal(run.regret_path[-1], run.regret)
    assert_array_equal(run.certificate_path[-1], run.certificate)


def test_changing_the_input_afterwards_cannot_give_a_wrong_path():
    forecasts, outcomes = full(4)
    run = hr.combine(forecasts, outcomes, MLPol())
    forecasts[0, 0] = 7
    assert_array_equal(run.regret, hr.combine(*full(4), MLPol()).regret)
    with pytest.raises(hr.InputError, match="changed in place"):
        _ = run.regret_path


def test_long_work_reports_progress():
    seen = []
    with progress.watching(lambda *report: seen.append(report)):
        hr.combine(*full(5, rounds=5000), "mlpol")
    assert seen[-2:] == [("running", 4096, 5000), ("running", 5000, 5000)]


@pytest.mark.parametrize("rule", ["mlpol", "growing-markov-hedge"])
def test_the_bits_do_not_depend_on_where_the_arrays_lie(rule):
    forecasts, outcomes = full(0, rounds=5)
    run = hr.combine(forecasts, outcomes, rule)
    built = program.program_for(run.rule, run.loss)
    memory = Memory(built.layout)
    memory.add(np.array([4]))
    side_by_side = np.tile(forecasts.ravel(), 2)
    tape = built.tape(np.tile(np.arange(4), (2, 1)), side_by_side[:20], outcomes)
    tape = tape._replace(weights=side_by_side[20:])
    steps = np.array([[ISSUE | LEARN, 0, 0, 4, row, 1, 4 * row] for row in range(5)])
    built.run(memory, built.workspace(memory, steps), steps, tape)
    assert_array_equal(tape.issued, run.predictions)

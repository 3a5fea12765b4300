import copy
import gc
import math
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from types import FunctionType

import numpy as np
import polars as pl
import pytest

import hedgerow as hr

RULES = ["mlpol", "growing-markov-hedge", "auto"]
LEVELS = [0.1, 0.5, 0.9]


def world(seed=0, rounds=60, experts=5):
    """Experts who skip rounds, the last of whom joins late."""
    rng = np.random.default_rng(seed)
    outcomes = rng.normal(size=rounds).cumsum()
    forecasts = outcomes[:, None] + rng.normal(size=(rounds, experts)) * np.arange(experts, 0, -1)
    forecasts[:, 1:][rng.random((rounds, experts - 1)) < 0.2] = np.nan
    forecasts[: rounds // 3, -1] = np.nan
    return forecasts, outcomes


def by_name(row):
    return {f"e{i}": value for i, value in enumerate(row) if not np.isnan(value).all()}


def play(combiner, forecasts, outcomes, delay=1, name=by_name):
    issued = []
    for t, row in enumerate(forecasts):
        issued.append(combiner.predict(name(row), key=t))
        if t >= delay - 1:
            combiner.update(outcomes[t - delay + 1], key=t - delay + 1)
    return issued


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("delay", [1, 3])
def test_agrees_with_arrays(rule, delay):
    forecasts, outcomes = world()
    combiner, run = hr.Combiner(rule), hr.combine(forecasts, outcomes, rule, delay=delay)
    np.testing.assert_allclose(play(combiner, forecasts, outcomes, delay), run.predictions, 1e-9)
    for waiting in combiner.waiting:
        combiner.update(outcomes[waiting.key])
    np.testing.assert_allclose(list(combiner.regret.values()), run.regret, 1e-9)
    if run.certificate is None:
        assert combiner.certificate is None
    else:
        np.testing.assert_allclose(list(combiner.certificate.values()), run.certificate, 1e-9)


@pytest.mark.parametrize("rule", RULES)
def test_series_and_items_agree_with_tables(rule):
    rng, combiner, rows, issued = np.random.default_rng(1), hr.Combiner(rule), [], {}
    for day in range(25):
        outcomes = {shop: dict(enumerate(rng.normal(size=3))) for shop in "ab"}
        for shop, hours in outcomes.items():
            items = {
                hour: {
                    e: y + k * rng.normal() for k, e in enumerate("xyz", 1) if k != day % 5 + hour
                }
                for hour, y in hours.items()
            }
            for hour, combined in combiner.predict_items(items, day, shop).items():
                issued[shop, day, hour] = combined
                rows += [(shop, day, hour, *said, hours[hour]) for said in items[hour].items()]
        for shop, hours in outcomes.items():
            combiner.update(hours, day, shop)
    columns = ["series", "time", "item", "expert", "forecast", "outcome"]
    result = hr.combine_table(pl.DataFrame(rows, columns, orient="row"), rule=rule)
    expected = {row[:3]: row[3] for row in result.table.rows()}
    assert issued == pytest.approx(expected, rel=1e-9)
    weights = dict(result.standings.filter(series="b").select("expert", "weight").rows())
    assert combiner.standings("b").weights == pytest.approx(weights, rel=1e-9)


def test_items_may_be_delivered_apart():
    apart, alone = hr.Combiner("mlpol"), hr.Combiner("mlpol")
    assert apart.predict_items([{"a": 1, "b": 3}, {"a": 5, "b": 9}]) == [2, 7]
    apart.update({1: 9})
    alone.predict({"a": 5, "b": 9})
    alone.update(9)
    assert apart.standings() == alone.standings()
    assert apart.waiting == [(None, None, {0: 2})]
    for wrong in ({1: 8}, [1], 4.0, {}):
        with pytest.raises(hr.InputError, match="item"):
            apart.update(wrong)


def test_quantiles_agree_with_arrays():
    forecasts, outcomes = world()
    quantiles = forecasts[:, :, None] + np.array([-1, 0, 1])
    expected = hr.combine(quantiles, outcomes, "mlpol", levels=LEVELS).predictions
    combiner = hr.Combiner("mlpol", levels=LEVELS)
    np.testing.assert_allclose(play(combiner, quantiles, outcomes), expected, 1e-9)
    assert combiner.predict({"e0": {0.9: 3, 0.5: 2, 0.1 + 1e-17: 1}}) == {0.1: 1, 0.5: 2, 0.9: 3}


def test_classes_agree_with_arrays():
    rng, classes = np.random.default_rng(2), ["away", "draw", "home"]
    chances, happened = 1.07 * rng.dirichlet(np.full(3, 5), (30, 4)), rng.integers(3, size=30)
    expected = hr.combine(chances, happened, "mlpol").predictions
    np.testing.assert_allclose(play(hr.Combiner("mlpol"), chances, happened), expected, 1e-9)

    def as_dicts(row):
        return {i: dict(zip(classes, each, strict=True)) for i, each in enumerate(row)}

    combiner = hr.Combiner("mlpol", "log")
    issued = play(combiner, chances, [classes[k] for k in happened], name=as_dicts)
    np.testing.assert_allclose([[each[c] for c in classes] for each in issued], expected, 1e-9)
    assert combiner.notes == ("120 forecasts did not sum to 1, and were normalised.",)
    with pytest.raises(hr.InputError, match=r"Expert 'a' forecast -0\.01"):
        combiner.predict({"a": [-0.01, 0.5, 0.5]})
    with pytest.raises(hr.InputError, match="classes="):
        combiner.predict({"a": {"abandoned": 1}})


@pytest.mark.parametrize("rule", RULES)
def test_the_order_and_kind_of_a_dict_change_no_bit(rule):
    forecasts, outcomes = world()
    expected = play(hr.Combiner(rule), forecasts, outcomes)
    for form in (dict, pytest.importorskip("pandas").Series):
        issued = play(
            hr.Combiner(rule),
            forecasts,
            outcomes,
            name=lambda row, form=form: form(dict(reversed(by_name(row).items()))),
        )
        assert issued == expected


def test_outcomes_out_of_order_are_scored_against_their_own_forecasts():
    combiner = hr.Combiner("mlpol")
    assert combiner.predict({"a": 10, "b": 20}, key="first") == 15
    assert combiner.predict({"a": 0, "b": 4}, key="second") == 2
    combiner.update(4, key="second")
    combiner.update(10, key="first")
    assert combiner.regret == {"a": (4 - 16) + 25, "b": 4 + (25 - 100)}


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda c: c.update(1.0, key="unknown"), "No forecast is waiting under the key 'unknown'"),
        (lambda c: c.update(1.0, key="k", series="other"), "in the series 'other'"),
        (lambda c: c.predict({"a": 1, "b": 3}, key="k"), "waiting with other forecasts"),
        (lambda c: c.predict({"a": 1, "b": 2, "c": 3}, key="k"), "waiting with other forecasts"),
        (lambda c: c.update("12", key="k"), "not a number"),
        (lambda c: c.update(math.nan, key="k"), "discard"),
        (lambda c: c.update(None, key="k"), "discard"),
        (lambda c: c.update([1.0], key="k"), "not a number"),
        (lambda c: c.predict({"a": 1, "b": "oops"}), "'b' is 'oops'"),
        (lambda c: c.predict({"new": 1, "b": [1, 2]}, series="new"), "levels="),
        (lambda c: c.predict(3.0), "dict"),
        (lambda c: c.predict({"a": 1, "b": 2}, key=[]), "hashable"),
        (lambda c: c.preview({"a": 1}, series=[]), "hashable"),
        (lambda c: c.retire("c"), "no expert 'c'"),
        (lambda c: c.discard("unknown"), "No forecast"),
        (lambda c: c.standings("unknown"), "no series"),
    ],
)
def test_a_mistake_changes_nothing(mistake, message):
    combiner = hr.Combiner("growing-markov-hedge")
    combiner.predict({"a": 1, "b": 2}, key="k")
    before = pickle.dumps(combiner)
    with pytest.raises(hr.InputError, match=message):
        mistake(combiner)
    assert pickle.dumps(combiner) == before


def test_an_error_inside_the_rule_changes_nothing():
    rule = hr.rules.GrowingMarkovHedge(alpha=lambda t: 0.1 if t < 3 else 2.0)
    combiner = hr.Combiner(rule)
    play(combiner, [[1.0, 2.0]], [1.0])
    combiner.predict({"e0": 1, "e1": 2})
    before = combiner.standings(), combiner.waiting
    with pytest.raises(hr.InputError, match="alpha"):
        combiner.update(2.0)
    assert (combiner.standings(), combiner.waiting) == before


@pytest.mark.parametrize("rule", RULES)
def test_retries_previews_and_standings_change_nothing(rule):
    forecasts, outcomes = world()
    combiner, issued = hr.Combiner(rule), []
    for t, row in enumerate(forecasts):
        combiner.preview({str(k): k for k in range(20)}, series=t % 2 or None)
        foreseen = combiner.preview(by_name(row))
        issued.append(combiner.predict(by_name(row), key=t))
        assert combiner.predict(by_name(row) | {"absent": None}, key=t) == issued[-1] == foreseen
        assert sum(combiner.weights.values()) == pytest.approx(1)
        combiner.update(outcomes[t])
    assert issued == play(hr.Combiner(rule), forecasts, outcomes)
    assert combiner.series == [None]


@pytest.mark.parametrize("kept", ["saved", "copied", "weighted", "shadow", "file"])
def test_with_a_record_a_retry_counts_once_even_after_the_outcome(kept, tmp_path):
    path, (forecasts, outcomes) = tmp_path / "kept", world(rounds=12)
    model = hr.Combiner("mlpol")
    ours = hr.Combiner.open(path, "mlpol") if kept == "file" else hr.Combiner("mlpol", shadow="new")
    said, issued = {"e0": 1, "e1": 3}, []
    for each in model, ours:
        issued = play(each, forecasts, outcomes)
        items = each.predict_items([said, said], "items", "north")
        each.update([1, 2], "items")
        each.predict(said, "lost")
        each.discard("lost")
        each.predict(said, "waits", row_weight=1 if kept == "weighted" else None)
        each.retire("e4")
    if kept == "saved":
        ours.save(path)
        ours = hr.Combiner.load(path)
    elif kept == "copied":
        ours = copy.deepcopy(ours)
    assert play(ours, forecasts, outcomes) == issued
    assert ours.predict_items([said, said], "items", "north") == items
    ours.update({1: 2}, "items")
    ours.discard("lost")
    ours.retire("e4")
    with pytest.raises(hr.InputError, match="discarded"):
        ours.update(1, "lost")
    assert ours.waiting == model.waiting
    assert [*map(ours.standings, ours.series)] == [*map(model.standings, model.series)]


def test_without_a_file_a_key_may_serve_round_after_round():
    forecasts = [[1, 3], [1, 3], [0, 0], [0, 0], [2, 3], [2, 3], [2, 3]]
    outcomes, combiner, issued = [3, 2, 0, 0, 3, 3, 2], hr.Combiner("mlpol"), []
    for row, outcome in zip(forecasts, outcomes, strict=True):
        issued.append(combiner.predict(dict(enumerate(row)), key="next"))
        combiner.update(outcome, key="next")
    np.testing.assert_allclose(issued, hr.combine(forecasts, outcomes, "mlpol").predictions)
    with pytest.raises(hr.InputError, match="No forecast is waiting under the key 'next'"):
        combiner.update(2, key="next")


@pytest.mark.parametrize("keys", ["xy", "xyz", "xzy"])
def test_a_round_is_not_reissued_with_the_outcome_of_a_later_one(keys):
    combiner = hr.Combiner("mlpol")
    for key in keys:
        combiner.predict({"a": 1, "b": 3}, key)
    combiner.update(3, "y")
    if "z" in keys:
        combiner.discard("z")
    for key in "x", None:
        with pytest.raises(hr.InputError, match=r"never changes|cannot be reissued"):
            copy.deepcopy(combiner).predict({"a": 1, "b": 4}, key, reissue=True)


def test_absent_is_normal():
    combiner = hr.Combiner()
    assert combiner.weights == {}
    assert math.isnan(combiner.predict({}))
    assert combiner.predict({"a": 10, "b": 20, "c": None, "d": math.inf, "e": math.nan}) == 15
    assert math.isnan(combiner.predict({"a": math.nan, "b": math.nan}))
    assert combiner.predict({"a": 7}) == 7
    for _ in range(4):
        combiner.update(12)
    assert combiner.weights.keys() == {"a", "b"}


def test_an_outcome_that_never_comes_blocks_nothing():
    combiner = hr.Combiner("mlpol", max_waiting=2)
    for key in "wxyz":
        combiner.predict({"a": 1, "b": 3}, key=key)
    combiner.discard("y")
    assert combiner.waiting == [(None, "z", 2)]
    assert combiner.notes == ("2 forecasts expired without an outcome.",)


def test_a_series_need_be_named_only_when_a_key_is_in_several():
    combiner = hr.Combiner("mlpol")
    for series, key in [("north", 1), ("south", 1), ("south", 2)]:
        combiner.predict({"a": 1, "b": 3}, key, series)
    for key in (1, None):
        with pytest.raises(hr.InputError, match="several series"):
            combiner.update(1, key)
    combiner.update(1, 2)
    combiner.update(3, 1, "north")
    combiner.update(1)
    assert combiner.standings("north").weights == {"a": 0, "b": 1}
    assert combiner.standings("south").weights == {"a": 1, "b": 0}


@pytest.mark.parametrize("rule", RULES)
def test_a_retired_name_returns_as_a_newcomer(rule):
    forecasts, outcomes = world(experts=3)
    combiner = hr.Combiner(rule)
    issued = play(combiner, forecasts[:30], outcomes[:30])
    combiner.retire("e0")
    assert combiner.weights.keys() == {"e1", "e2"}
    issued += play(combiner, forecasts[30:], outcomes[30:])
    split = np.c_[forecasts, forecasts[:, 0]]
    split[30:, 0] = split[:30, 3] = np.nan
    np.testing.assert_allclose(issued, hr.combine(split, outcomes, rule).predictions, 1e-9)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda c: pickle.loads(pickle.dumps(c))])
def test_a_copy_goes_its_own_way(clone):
    forecasts, outcomes = world()
    combiner = clone(hr.Combiner())
    play(combiner, forecasts[:30], outcomes)
    twin = clone(combiner)
    assert play(twin, forecasts[30:], outcomes[30:]) == play(
        combiner, forecasts[30:], outcomes[30:]
    )


def test_threads_may_share_it():
    forecasts, outcomes = world(rounds=300)
    combiner = hr.Combiner("mlpol")

    def feed(series):
        issued = []
        for row, outcome in zip(forecasts, outcomes, strict=True):
            issued.append(combiner.predict(by_name(row), series=series))
            combiner.update(outcome, series=series)
        return issued

    with ThreadPoolExecutor(3) as threads:
        assert (
            list(threads.map(feed, "abc")) == [play(hr.Combiner("mlpol"), forecasts, outcomes)] * 3
        )


def test_memory_does_not_grow_with_rounds():
    forecasts, outcomes = world(rounds=3000)
    combiner = hr.Combiner()
    play(combiner, forecasts[:50], outcomes)
    tracemalloc.start()
    held = []
    for _ in range(3):  # The first pass fills the window of calls that is kept for alerts.
        play(combiner, forecasts, outcomes)
        gc.collect()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert min(np.diff(held)) < 10_000  # A leak shows in every pass, and a test runner's in one.
    assert held[-1] < 2_000_000


def test_a_tool_that_weighs_a_combiner_does_not_wander_into_numba():
    combiner, seen = hr.Combiner(), {}
    play(combiner, *world(rounds=3))
    found = [combiner]
    while found:
        found = [x for x in found if id(x) not in seen and not isinstance(x, type | FunctionType)]
        seen |= {id(x): x for x in found}
        found = gc.get_referents(*found)
    assert not [x for x in seen.values() if type(x).__module__.startswith(("numba", "_dynfunc"))]


def test_a_stream_is_held_to_the_limit_on_pairs_of_experts():
    combiner = hr.Combiner("ridge")
    combiner.predict({"old": 1.0})
    with pytest.raises(hr.InputError, match="at most 8,192, not 8,193"):
        combiner.predict(dict.fromkeys(map(str, range(8192)), 1.0))
    assert list(combiner.weights) == ["old"]

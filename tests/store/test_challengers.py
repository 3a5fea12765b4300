"""Shadows, against backtests and combiners that never saw them, or saw them all along."""

import copy
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.state import open_log
from tests.store import contents
from tests.store.feeds import assert_same, backtest, feed, feed_all, history

FORECASTS, OUTCOMES = history(days=8)
NEW, TIME = pl.col("expert") == "m8", pl.col("time")


def change(state, *arguments):
    with open_log(state) as log:
        log.change(*arguments)


def assert_issued(state, days, seen):
    """On these days the state issued what a backtest would that had only the `seen` forecasts."""
    expected = backtest(FORECASTS.filter(seen), OUTCOMES).table
    assert_same(contents.read(state).table.filter(days), expected.filter(days))


def test_a_shadow_changes_nothing_until_it_is_promoted_with_its_record(state):
    feed(state, FORECASTS, OUTCOMES, 0, shadow="M8")
    feed_all(state, FORECASTS, OUTCOMES, range(1, 5))
    before = contents.read(state)
    assert before.history.scores.filter(name="m8")["loss"].item() > 0
    assert before.standings.filter(NEW)["weight"].sum() == 0
    change(state, "promote", "m8")
    assert contents.read(state).standings.filter(NEW)["weight"].min() > 0
    contents.undo(state)
    assert_same(contents.read(state).standings, before.standings)
    change(state, "promote", "m8")
    *_, last = feed_all(state, FORECASTS, OUTCOMES, range(5, 8), shadow="m8")
    assert any("has since been let in" in note for note in last.notes)
    assert_issued(state, TIME < 5, ~NEW)
    assert_issued(state, TIME >= 5, True)


def test_the_intervals_after_a_promotion_are_as_if_it_had_taken_part_all_along(state):
    fed = FORECASTS, OUTCOMES
    feed_all(state, *fed, range(5), shadow="m8", intervals=80)
    change(state, "promote", "m8")
    expected = backtest(*fed, intervals=80).table.filter(time=5)
    assert_same(feed(state, *fed, 5).table.drop("outcome"), expected.drop("outcome"))


def test_a_restored_expert_comes_back_without_what_it_said_while_suspended(state):
    for day in range(8):
        if verb := {3: "suspend", 6: "restore"}.get(day):
            change(state, verb, "m8")
        feed(state, FORECASTS, OUTCOMES, day)
    assert_issued(state, True, ~(NEW & TIME.is_between(3, 5)))
    assert contents.read(state).history.weights.filter(NEW).height == FORECASTS.filter(NEW).height


def test_a_backtest_informs_the_standing_and_changes_nothing_that_was_issued(state):
    feed_all(state, FORECASTS.filter(~NEW), OUTCOMES, range(5))
    past = FORECASTS.filter(NEW)
    past = pl.concat([past.filter(TIME < 6), past.head(1).with_columns(TIME - 9)])
    with pytest.raises(hr.InputError, match="--shadow"):
        hr.combine_table(past, state=state)
    run = hr.combine_table(past, state=state, shadow="m8")
    assert "Issued 0 rounds" in run.summary
    assert "Logged a backtest" in run.summary
    assert any("Skipped the shadows'" in note for note in run.notes)
    assert hr.combine_table(past, state=state).summary == "Nothing was new."
    with pytest.raises(hr.InputError, match="when that round was issued"):
        hr.combine_table(past.with_columns(forecast=0.0), state=state)
    change(state, "promote", "m8")
    assert hr.combine_table(past.filter(TIME < 5), state=state).summary == "Nothing was new."
    feed_all(state, FORECASTS, OUTCOMES, range(5, 8))
    assert_issued(state, TIME < 5, ~NEW)
    assert_issued(state, TIME >= 5, True)


def test_a_vendor_is_suspended_and_the_morning_reissued(cli):
    Path("today.csv").write_text("time,a,b,wild,outcome\n1,1,3,14,\n")
    morning = "combine", "today.csv", "--state", "s.db", "--rule", "mlpol", "--pending", "--reissue"
    assert cli(*morning).out.endswith("1,6.0,\n")
    assert "Choose from: 'a'" in cli("state", "s.db", "--suspend", "tame").err
    assert "not a shadow" in cli("state", "s.db", "--promote", "wild").err
    assert "Suspended 'wild'" in cli("state", "s.db", "--suspend", "wild").err
    assert cli(*morning).out.endswith("1,2.0,\n")
    shown = cli("state", "s.db", "--replaced", "-")
    assert shown.out.endswith("1,6.0,\n")
    assert "shadow: 'wild'" in shown.err
    assert "Restored 'wild'" in cli("state", "s.db", "--restore", "wild").err


def test_predict_leaves_out_shadows_and_the_retired_and_refuses_learnt_rounds(state):
    table = pl.DataFrame({"time": [1, 2], "a": 1, "b": 3, "old": 7, "new": 9, "outcome": 2})
    hr.combine_table(table, state=state, shadow="new", rule="mean")
    contents.retire(state, "old")
    run = hr.combine_table(pl.DataFrame({"time": 3, "a": 1, "outcome": None}), state=state)
    assert run.predict(table.head(1).drop("time", "outcome"))["combined"].item() == 2
    with pytest.raises(hr.InputError, match="is not new"):
        run.predict(table.head(1))


def rounds(count):
    rng = np.random.default_rng(0)
    return [
        (key, {"a": y + rng.normal(), "b": y + 2 * rng.normal(), "new": y + rng.normal() / 5}, y)
        for key, y in enumerate(rng.normal(10, 2, count))
    ]


def without_new(said):
    return {name: x for name, x in said.items() if name != "new"}


@pytest.mark.parametrize("kept", ["file", "copy", "saved"])
def test_a_combiner_promotes_a_shadow_with_its_record(kept, state):
    def again(combiner):
        if kept == "saved":
            combiner.save(state)
            return hr.Combiner.load(state)
        return hr.Combiner.open(state, shadow="new") if kept == "file" else copy.deepcopy(combiner)

    ours = hr.Combiner.open(state, shadow=["new"]) if kept == "file" else hr.Combiner(shadow="new")
    never, always = hr.Combiner(), hr.Combiner()
    for key, said, outcome in rounds(12):
        expected = never.predict(without_new(said), key), always.predict(said, key)
        assert ours.predict(said, key) == expected[key > 7]
        if key == 7:
            ours = again(ours)
            assert ours.history.scores.filter(name="new")["loss"].item() < 0.2
            ours.promote("new")
            assert ours.predict(said, key) == ours.waiting[0].combined == expected[0]
            ours = again(ours)
        for each in ours, never, always:
            each.update(outcome, key)
    assert (ours.weights, ours.shadows, ours.certificate) == (always.weights, [], None)


@pytest.mark.parametrize("has_file", [False, True])
def test_a_combiner_suspends_and_restores(has_file, state):
    ours, plain = hr.Combiner.open(state) if has_file else hr.Combiner(), hr.Combiner()
    for key, said, outcome in rounds(9):
        if verb := {3: ours.suspend, 6: ours.restore}.get(key):
            verb("new")
        expected = plain.predict(without_new(said) if 3 <= key < 6 else said)
        assert ours.predict(said, key) == ours.predict(said, key) == pytest.approx(expected)
        assert (ours.weights["new"] == 0) == (3 <= key < 6)
        for each in ours, plain:
            each.update(outcome)
    with pytest.raises(hr.InputError, match="not a shadow" if has_file else "keeps none"):
        ours.promote("new")


def test_a_service_takes_a_backtest_and_undoes_a_promotion(state):
    ours, always = hr.Combiner.open(state), hr.Combiner()
    issued = []
    for key, said, outcome in rounds(6):
        issued.append(ours.predict(without_new(said), key))
        always.predict(said, key)
        for each in ours, always:
            each.update(outcome, key)
    before, other = ours.weights, hr.Combiner.open(state, shadow="new")
    for key, said, _ in rounds(6):
        for call in {"new": said["new"]}, said, without_new(said):
            assert other.predict(call, key) == issued[key]
    with pytest.raises(hr.InputError, match="never changes"):
        other.predict({"new": 0}, 0)
    assert ours.history.weights.filter(expert="new")["weight"].to_list() == [0] * 6
    change(state, "promote", "new")
    assert ours.weights == always.weights
    assert ours.history.table["combined"].to_list() == issued
    contents.undo(state)
    assert (ours.weights, ours.shadows) == (before, ["new"])

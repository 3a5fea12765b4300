"""Repeats, mistakes, undoing, retiring and upgrades, for a table's state."""

import sqlite3
from contextlib import closing
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.engine.program import Program
from tests.store import contents
from tests.store.feeds import assert_same, backtest, feed, feed_all, history


def day(number, outcome=None, **experts):
    experts = experts or {"a": 1.0, "b": 3.0}
    return pl.DataFrame({"day": [number], **experts, "y": [outcome]})


@pytest.fixture
def run(state):
    """Feeds a state in which `a` was right on day 1, and day 2 is waiting."""
    hr.combine_table(
        pl.concat([day(1, 1.0), day(2)], how="vertical_relaxed"),
        state=state,
        time="day",
        outcome="y",
        rule="mlpol",
    )
    return lambda *frame, **options: hr.combine_table(*frame, state=state, **options)


def test_feeding_a_table_twice_changes_nothing(run, state):
    today = pl.concat([day(2, 3.0), day(3)], how="vertical_relaxed")
    first, before = run(today), state.read_bytes()
    again = run(today.reverse(), time="DAY", rule="mlpol", loss="square")
    assert again.table.equals(first.table)
    assert (again.summary, state.read_bytes()) == ("Nothing was new.", before)


def test_a_revision_moves_later_forecasts_only_and_an_old_table_does_not_undo_it(run):
    assert run(day(2, 1.0)).table["combined"].item() == 1
    assert run(day(1, 3.0)).table.row(0) == (1, 2, 3)
    run(day(2, 3.0))
    assert "fed before" in run(day(2, 1.0)).notes[-1]
    latest = run(day(3))
    assert latest.history.table.rows() == [(1, 2, 3), (2, 1, 3), (3, 3, None)]
    assert latest.scores.filter(kind="combined")["loss"].item() == (1 + 4) / 2


def test_a_first_day_needs_no_column_of_outcomes(state):
    hr.combine_table(day(1).drop("y"), time="day", state=state, rule="mlpol")
    result = hr.combine_table(day(2).drop("y"), outcomes=day(1, 3.0)["day", "y"], state=state)
    assert result.table.to_dicts() == [{"day": 2, "combined": 3, "outcome": None}]


def test_a_day_without_forecasts_has_a_missing_result(run):
    result = run(day(3, a=None, b=None))
    assert result.table.rows() == [(3, None, None)]
    assert result.weights.is_empty()
    assert run(day(3)).table["combined"].item() == 1


def test_keys_may_change_their_type(state):
    first = pl.DataFrame(
        {"time": "2024-01-01", "series": ["1", "2"], "a": 1, "b": 3, "outcome": None}
    )
    hr.combine_table(first, state=state, rule="mlpol")
    typed = first.with_columns(pl.col("time").str.to_date(), pl.col("series").cast(int))
    hr.combine_table(typed.select("time", "series", outcome=pl.Series([1, 3])), state=state)
    result = hr.combine_table(typed.with_columns(pl.col("time").dt.offset_by("1d")), state=state)
    assert result.table.select("series", "combined").rows() == [(1, 1), (2, 3)]
    assert result.history.table["series"].to_list() == ["1", "1", "2", "2"]


def test_experts_that_are_left_out_stay_out(state):
    forecasts, outcomes = history(days=6)
    forecasts = forecasts.filter((pl.col("expert") != "m8") | (pl.col("time") % 2 == 0))
    feed(state, forecasts, outcomes, 0, ignore="m8", rule="mlpol")
    last = feed_all(state, forecasts, outcomes, range(1, 6))[-1]
    assert_same(last.history.table, backtest(forecasts, outcomes, "mlpol", ignore="m8").table)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (day(2, a=1.0, b=4.0), {}, r"'b' says 4.0 for day 2 .* said 3.0 .*--undo"),
        (day(2, a=1.0, c=4.0), {}, "said nothing"),
        (day(3, actual=1.0).drop("y"), {}, "Is 'actual' the outcome, or a new expert"),
        (day(0), {}, "already been issued"),
        (day(3, a="oops"), {}, "oops"),
        (day("2024-01-01"), {}, "times are numbers"),
        (day(3).drop("day"), {}, "no column 'day'"),
        (day(3).with_columns(series=1), {}, "series="),
        (day(3).clear(), {}, "no rows"),
        (day(3), {"rule": "mean"}, "rule is MLPol, not Mean"),
        (day(3), {"loss": "absolute"}, "loss is Square, not Absolute"),
        (day(3), {"delay": 2}, "delay="),
        (day(3), {"outcome": "a"}, "'y' as outcome="),
    ],
)
def test_a_mistake_leaves_the_file_as_it_was(frame, options, message, run, state):
    before = state.read_bytes()
    with pytest.raises(hr.InputError, match=message):
        run(frame, **options)
    assert state.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcome": "y", "ignore": "day"}, "needs time="),
        ({"time": "day"}, "Which column holds the outcomes"),
        ({"time": "day", "outcome": "salse"}, "There is no 'salse'"),
    ],
)
def test_a_mistake_in_the_first_run_leaves_no_file(options, message, state):
    with pytest.raises(hr.InputError, match=message):
        hr.combine_table(day(1).with_columns(sales=2), state=state, **options)
    assert not state.exists()


@pytest.mark.parametrize("long", [False, True])
def test_a_historys_outcomes_are_not_passed_over_for_a_wrong_name(long, state):
    table = pl.concat([day(1, 1.0), day(2, 3.0)])
    if long:
        table = table.unpivot(index=["day", "y"], variable_name="expert", value_name="forecast")
    with pytest.raises(hr.InputError, match=r"no 'actual'.*'y'.*add an empty column"):
        hr.combine_table(table, state=state, time="day", outcome="actual")
    assert not state.exists()


@pytest.mark.parametrize("rule", ["auto", "growing-markov-hedge"])
def test_runs_repeated_and_undone_at_random_come_to_the_backtest(rule, state):
    forecasts, outcomes = history(3, days=10, revised=0.4)
    rng, today = np.random.default_rng(0), 0
    while today < 10:
        feed(state, forecasts, outcomes, today, rule=rule)
        today += 1
        match rng.integers(4):
            case 0:
                before = state.read_bytes()
                feed(state, forecasts, outcomes, rng.integers(today))
                assert state.read_bytes() == before
            case 1:
                wrong = forecasts.with_columns(
                    series=pl.lit("new"), expert=pl.col("expert") + pl.col("series")
                )
                feed(
                    state,
                    wrong,
                    outcomes.with_columns(as_of=today, outcome=0).unique(),
                    min(today, 9),
                )
                for _ in range(1 + (steps := min(rng.integers(3), today))):
                    contents.undo(state)
                today -= steps
    held, whole = contents.read(state), backtest(forecasts, outcomes, rule)
    assert_same(held.table, whole.table)
    assert_same(
        held.standings.drop("regret", "certificate"), whole.standings.drop("regret", "certificate")
    )


def test_a_retired_expert_stays_out_although_the_files_still_have_it(state):
    forecasts, outcomes = history(days=8)
    feed_all(state, forecasts, outcomes, range(4), rule="growing-markov-hedge")
    contents.retire(state, "m9")
    standings = contents.read(state).standings
    assert "m9" not in standings["expert"]
    assert standings["weight"].sum() == pytest.approx(2)
    last = feed_all(state, forecasts, outcomes, [3, 4, 5, 5, 6, 7])[-1]
    assert "Left out the retired 'm9'." in last.notes
    without = forecasts.filter((pl.col("expert") != "m9") | (pl.col("time") < 4))
    whole = backtest(without, outcomes, "growing-markov-hedge").table
    assert_same(last.history.table, whole)


def test_a_new_expert_is_named(run):
    assert run(day(3, a=1.0, c=3.0)).notes == ("New among the experts: 'c'.",)


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%y", "%d-%m-%Y %H:%M"])
def test_the_first_run_settles_day_and_month_for_later_ones(form, state):
    for today in (datetime(2024, 1, 31), datetime(2024, 2, 1), datetime(2024, 2, 2)):
        rows = day(f"{today:{form}}", 1.0)
        last = hr.combine_table(rows, time="day", outcome="y", rule="mlpol", state=state)
    assert last.history.table["combined"].to_list() == [2, 1, 1]
    with pytest.raises(hr.InputError, match="already been issued"):
        hr.combine_table(day(f"{datetime(2024, 1, 3):{form}}"), state=state)


@pytest.mark.parametrize(
    ("time", "first", "later"),
    [
        ("day", "%m/%d/%Y %I:%M:%S %p", "%m/%d/%Y %I:%M:%S %p"),
        ("day", "%d/%m/%Y %H:%M:%S", "%d/%m/%Y %H:%M"),
        ("day", "%Y-%m-%d %H:%M", "%m/%d/%Y %H:%M"),
        ("day", "%d/%m/%Y %H:%M", "%d/%m/%y %H:%M"),
        ("day", "%m/%d/%y %H:%M", "%m-%d-%Y %H:%M"),
        ("day,hour", "%m/%d/%Y", "%m/%d/%Y"),
    ],
)
def test_any_run_settles_day_and_month_whatever_the_clock(time, first, later, state):
    options = {"time": time, "outcome": "y", "round": "1d", "rule": "mlpol", "state": state}
    for n, form in enumerate([first, later, later, later]):
        rows = day(f"{datetime(2024, 1, 30, 13) + timedelta(n):{form}}", 1.0)
        rows = rows.with_columns(hour=13) if "hour" in time else rows
        last = hr.combine_table(rows, **options)
    assert last.history.table["combined"].to_list() == [2, 1, 1, 1]


def test_a_later_release_relearns_from_the_record_and_keeps_what_was_issued(state, monkeypatch):
    forecasts, outcomes = history(days=8, revised=0.3)
    before = feed_all(state, forecasts, outcomes, range(7), rule="mlpol")[-1].history.table
    # The file now names a rule that is not the one that made its checkpoints.
    monkeypatch.setattr(
        "hedgerow.store.recipes.recall",
        lambda role, *_: hr.rules.Auto() if role == "rule" else hr.losses.Square(),
    )
    last = feed(state, forecasts, outcomes, 7)
    assert_same(last.table, backtest(forecasts, outcomes, "auto").table.filter(time=7))
    assert_same(
        last.history.table.filter(pl.col("time") < 7).drop("outcome"), before.drop("outcome")
    )


def test_adjustments_of_an_earlier_release_stay_beside_the_new(state, monkeypatch):
    def feed_day(number):
        return hr.combine_table(day(number, 1.0), time="day", outcome="y", state=state)

    with monkeypatch.context() as earlier:
        earlier.setattr(Program, "adjustments", lambda _, notes: {"gone": np.full((1, 1), 7.0)})
        feed_day(1)
    today = feed_day(2)
    both = today.history.adjustments
    assert both["gone"].to_list() == [7, None]
    assert both.drop("gone").tail(1).equals(today.adjustments)


def test_checkpoints_thin_out_and_stay_near_recent_revisions(run, state):
    for today in range(3, 26):
        revised = day(max(today - 3, 1), float(today))
        run(pl.concat([revised, day(today - 1, 2.0), day(today)], how="vertical_relaxed"))
    with closing(sqlite3.connect(state)) as file:
        ages = [25 - at for (at,) in file.execute("SELECT position FROM checkpoints")]
    assert len(ages) <= 8
    assert any(3 <= age <= 9 for age in ages)

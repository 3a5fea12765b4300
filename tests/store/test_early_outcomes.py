"""Outcomes that come before a forecast of them."""

import polars as pl
import pytest

import hedgerow as hr
from tests.store import contents
from tests.store.feeds import KEYS, assert_same, backtest, feed_all, history


def day(time, series="s", **more):
    return pl.DataFrame({"time": time, "series": series, "a": 1.0, "b": 3.0, **more})


def happened(time, outcome, series="s", **more):
    return pl.DataFrame({"time": time, "series": series, "outcome": float(outcome), **more})


@pytest.fixture
def run(state):
    return lambda *frame, **options: hr.combine_table(*frame, state=state, rule="mlpol", **options)


def next_forecast(run, series="s"):
    """1 if it has learnt an outcome of 1, 3 for one of 3, and 2 if it has learnt nothing."""
    return run(day(9, series)).table["combined"].item()


WAYS = {
    "alone": lambda run, y: run(outcomes=y),
    "beside": lambda run, y: run(day(0), outcomes=y),
    "in a row": lambda run, y: run(pl.concat([day(0), y], how="diagonal")),
}


@pytest.mark.parametrize(("way", "series"), [("alone", "s"), ("beside", "s"), ("in a row", "new")])
def test_it_waits_for_its_forecast_and_is_not_used_for_it(way, series, run, state):
    run(day(0, ["s", "idle"]))
    assert "Kept 1 outcome" in WAYS[way](run, happened(1, 3, series)).notes[-1]
    before = state.read_bytes()
    assert WAYS[way](run, happened(1, 3, series)).summary == "Nothing was new."
    assert state.read_bytes() == before
    assert run(day(1, series)).table.row(0) == (series, 1, 2, 3)
    assert next_forecast(run, series) == 3


@pytest.mark.parametrize("way", ["beside", "in a row"])
def test_the_first_run_may_bring_it(way, run):
    WAYS[way](run, happened(1, 3))
    run(day(1))
    assert next_forecast(run) == 3


def test_a_series_that_skipped_a_day_is_not_taken_for_a_misspelt_one(run):
    run(day(0, ["s", "idle"]))
    assert "Kept 1 outcome" in run(day(1), outcomes=happened(1, 3, "idle")).notes[-1]
    with pytest.raises(hr.InputError, match="Write them the same way"):
        run(outcomes=happened(1, 3, "Shop S"))


def test_it_may_be_revised_and_undone(run, state):
    run(day(0))
    for outcome in (3, 1, 3, 2):
        run(outcomes=happened(1, outcome))
    contents.undo(state)
    run(day(1))
    assert next_forecast(run) == 1


def test_a_longer_table_that_repeats_it_keeps_it_once(run):
    run(day(0))
    run(outcomes=happened(1, 3))
    assert "Kept 1 outcome" in run(outcomes=happened([1, 2], 3)).notes[-1]


def test_its_known_and_its_vintages_hold(run):
    dated = pl.concat(happened(1, y, known=3, as_of=as_of) for y, as_of in [(3, 1), (1, 4)])
    run(day(0), outcomes=dated)
    last = [run(day(time)) for time in range(1, 5)][-1]
    assert last.history.table["combined"].to_list() == [2, 2, 2, 3, 1]


def test_an_outcome_by_target_time_serves_later_forecasts_of_that_target(run):
    forecasts = pl.concat([day(t, target_time=[t - 1, t + 1]) for t in range(5)])
    actuals = pl.DataFrame({"series": "s", "target_time": range(4), "outcome": [3.0, 1, 2, 1]})
    for t in range(5):
        last = run(forecasts.filter(time=t), outcomes=actuals.filter(target_time=t - 1))
    arrived = actuals.with_columns(known=pl.col("target_time") + 1)
    whole = hr.combine_table(forecasts, outcomes=arrived, rule="mlpol")
    assert_same(last.history.table, whole.table)


@pytest.mark.parametrize("rule", ["auto", "mlpol"])
def test_early_late_and_revised_outcomes_come_to_the_backtest(rule, state):
    forecasts, outcomes = history(days=10, revised=0.4)
    outcomes = outcomes.with_columns((pl.col("as_of") - 3).clip(0))
    outcomes = outcomes.unique([*KEYS, "as_of"], keep="last", maintain_order=True)
    outcomes = outcomes.with_columns(known=pl.col("as_of").min().over(KEYS))
    last = feed_all(state, forecasts, outcomes, rule=rule)[-1]
    assert_same(last.history.table, backtest(forecasts, outcomes, rule).table)

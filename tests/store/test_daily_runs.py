"""Daily runs against one backtest over the same history."""

from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.store import segments
from tests.store.feeds import KEYS, assert_same, backtest, feed, feed_all, history


def issued(results):
    return pl.concat([each.table.drop("outcome") for each in results])


@pytest.mark.parametrize(
    ("rule", "revised"), [("auto", 0), ("auto", 0.3), ("mlpol", 0.3), ("growing-markov-hedge", 0)]
)
def test_late_and_revised_outcomes(rule, revised, state):
    forecasts, outcomes = history(revised=revised)
    results, whole = (
        feed_all(state, forecasts, outcomes, rule=rule),
        backtest(forecasts, outcomes, rule),
    )
    last = results[-1]
    assert_same(issued(results), whole.table.drop("outcome"))
    assert_same(pl.concat([each.weights for each in results]), whole.weights)
    assert_same(last.history.table, whole.table)
    assert_same(last.history.adjustments, whole.adjustments)
    assert_same(last.scores.drop("certificate"), whole.scores.drop("certificate"))
    ledger = ["regret", "certificate"]
    assert_same(last.standings.drop(ledger), whole.standings.drop(ledger))
    if revised:
        assert not last.standings["certificate"].count()
    else:
        known = hr.combine_table(forecasts, outcomes=outcomes.rename({"as_of": "known"}), rule=rule)
        assert_same(last.standings, known.standings)
        assert_same(last.scores, known.scores)


def test_the_first_run_brings_a_history_with_its_vintages(state, monkeypatch):
    monkeypatch.setattr(segments, "SEGMENT_SIZE", 30)
    forecasts, outcomes = history(1, days=20, revised=0.3)
    dated = outcomes.with_columns(known=pl.col("as_of").min().over(KEYS))
    hr.combine_table(
        forecasts.filter(pl.col("time") < 12),
        outcomes=dated.filter(pl.col("as_of") < 14),
        state=state,
    )
    for day in (13, 14, 17, 19):
        so_far = forecasts.filter(pl.col("time") <= day)
        last = hr.combine_table(so_far, outcomes=dated.filter(pl.col("as_of") <= day), state=state)
    assert_same(last.table, backtest(forecasts, outcomes).table)


def wide(times, series=("a", "b"), seed=0):
    rng = np.random.default_rng(seed)
    keys = pl.DataFrame({"time": times}).join(pl.DataFrame({"series": list(series)}), how="cross")
    truth = rng.normal(size=keys.height) + 5
    experts = {name: truth + rng.normal(size=keys.height) * k for k, name in enumerate("xyz", 1)}
    return keys.with_columns(**experts, outcome=truth)


DAYS = [date(2023, 12, 26) + timedelta(days=k) for k in range(12)]
HOURS = [datetime(2024, 1, 1) + timedelta(hours=8 * k) for k in range(18)]
SPRING = [datetime(2024, 3, day, 12, tzinfo=ZoneInfo("Europe/Berlin")) for day in (28, 29, 30, 31)]
SPRING += [each + timedelta(days=4) for each in SPRING]
AHEAD = pl.col("time") + timedelta(days=2)


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (wide(DAYS), {}),
        (wide(DAYS).filter(pl.int_range(pl.len()) % 7 != 3), {"delay": 3}),
        (wide(DAYS), {"delay": "2d"}),
        (
            wide(DAYS).with_columns(h=pl.col("series").replace({"a": "2", "b": "3d"})),
            {"delay": "h"},
        ),
        (wide(DAYS).with_columns(known=pl.when(pl.col("x") > 4).then(AHEAD)), {}),
        (wide(DAYS).with_columns(target_time=AHEAD), {}),
        (wide(DAYS).with_columns(target_time=pl.col("time").dt.truncate("1mo")), {}),
        (wide(DAYS).with_columns(target_time=pl.col("time").dt.truncate("1w")), {}),
        (wide(DAYS).with_columns(target_time=pl.col("time").dt.to_string("%G-W%V")), {}),
        (wide(SPRING), {"delay": "1d"}),
        (wide(SPRING).with_columns(target_time=pl.col("time").dt.truncate("1w")), {}),
        (wide(HOURS), {"round": "1d"}),
        (wide(DAYS, "abc").with_columns(pool=pl.col("series") == "b"), {}),
    ],
)
def test_outcomes_that_come_early_still_wait_their_turn(table, options, state):
    days = table.with_columns(day=pl.col("time").cast(pl.Date)).partition_by(
        "day", include_key=False
    )
    results = [hr.combine_table(days[0], state=state, **options)]
    results += [hr.combine_table(each, state=state) for each in days[1:]]
    whole = hr.combine_table(table, **options)
    assert_same(pl.concat([each.table for each in results]), whole.table)
    assert_same(results[-1].standings, whole.standings)


def test_a_growing_file_fills_in_yesterdays_outcome(state):
    table = wide(DAYS)
    for day in DAYS:
        outcome = pl.when(pl.col("time") < day).then("outcome")
        so_far = table.filter(pl.col("time") <= day).with_columns(outcome)
        result = hr.combine_table(so_far, state=state)
        assert result.pending["time"].to_list() == [day, day]
    assert_same(result.table, hr.combine_table(so_far).table)
    tomorrow = table.head(2).drop("time", "outcome")
    assert_same(result.predict(tomorrow), hr.combine_table(so_far).predict(tomorrow))


def test_catching_up_uses_no_outcome_before_its_target(state):
    table = wide(DAYS).with_columns(target_time=pl.col("time") + timedelta(days=4))
    hr.combine_table(table.head(6).with_columns(outcome=None), state=state)
    assert_same(hr.combine_table(table, state=state).table, hr.combine_table(table).table)


def test_outcomes_may_come_alone_and_by_target_time(state):
    table = wide(DAYS).with_columns(target_time=AHEAD)
    actuals = table.select("series", "target_time", actual="outcome")
    results = []
    for day in DAYS:
        today = table.filter(time=day).drop("outcome")
        results.append(hr.combine_table(today, outcome="outcome", state=state))
        if (arrived := actuals.filter(target_time=day)).height:
            assert hr.combine_table(outcomes=arrived, state=state).pending.is_empty()
    assert_same(issued(results), hr.combine_table(table).table.drop("outcome"))


@pytest.mark.parametrize("rule", ["auto", "mlpol"])
def test_series_may_come_in_separate_runs_and_bring_their_past(rule, state):
    table = wide(DAYS, "abc")
    for k, day in enumerate(DAYS):
        outcome = pl.when(pl.col("time") < day).then("outcome")
        so_far = table.filter(pl.col("time") <= day).with_columns(outcome)
        for series in "cb" if k < 6 else "cba":
            result = hr.combine_table(so_far.filter(series=series), state=state, rule=rule)
    assert_same(result.table, hr.combine_table(so_far, rule=rule).table.filter(series="a"))


def test_a_rule_that_holds_code_is_passed_each_time(state):
    rule = hr.rules.GrowingMarkovHedge(prior=[1, 2, 3, 4], alpha=lambda t: 0.1)
    forecasts, outcomes = history(days=5)
    last = feed_all(state, forecasts, outcomes, rule=rule)[-1]
    assert_same(last.history.table, backtest(forecasts, outcomes, rule).table)
    with pytest.raises(hr.InputError, match="Pass the same rule again"):
        feed(state, forecasts, outcomes, 4)


def test_quantiles(state):
    forecasts, outcomes = history(days=7, revised=0.3)
    levels = pl.DataFrame({"level": [0.1, 0.5, 0.9]})
    forecasts = forecasts.join(levels, how="cross").with_columns(
        pl.col("forecast") + pl.col("level")
    )
    forecasts = forecasts.filter(pl.int_range(pl.len()) % 11 != 10)
    last = feed_all(state, forecasts, outcomes, rule="mlpol")[-1]
    assert_same(last.history.table, backtest(forecasts, outcomes, "mlpol").table)


def test_classes(state):
    forecasts, outcomes = history(days=7, revised=0.3)
    chance = 1 / (1 + (10 - pl.col("forecast")).exp())
    shares = {"up": chance, "down": 0.7 * (1 - chance), "flat": 0.3 * (1 - chance)}
    forecasts = pl.concat(
        forecasts.with_columns(category=pl.lit(c), forecast=p) for c, p in shares.items()
    )
    outcomes = outcomes.with_columns(
        outcome=pl.when(pl.col("outcome") > 10).then(pl.lit("up")).otherwise(pl.lit("down"))
    )
    last = feed_all(state, forecasts, outcomes, rule="mlpol")[-1]
    assert_same(last.history.table, backtest(forecasts, outcomes, "mlpol").table)


def test_a_nixtla_table_in_pandas(state):
    pandas = pytest.importorskip("pandas")
    table = wide(DAYS[:6]).rename(
        {"series": "unique_id", "time": "cutoff", "y": "w", "outcome": "y"}
    )
    table = table.with_columns(ds=pl.col("cutoff") + timedelta(days=1)).to_pandas()
    table = table.astype({"unique_id": "category"})
    for _, today in table.groupby("cutoff"):
        arrived = table.loc[table.ds == today.cutoff.iloc[0], ["unique_id", "ds", "y"]]
        result = hr.combine_table(today.drop(columns="y"), outcomes=arrived, state=state)
    expected = hr.combine_table(table).table.loc[lambda t: t.cutoff == t.cutoff.max()]
    pandas.testing.assert_frame_equal(
        result.table.drop(columns="y"), expected.drop(columns="y").reset_index(drop=True)
    )
    assert isinstance(result.scores, pandas.DataFrame)


def test_a_day_reads_no_more_as_history_grows(state, monkeypatch):
    """Even though some outcomes never come, and series end with theirs unlearnt."""
    forecasts, outcomes = history(days=16, late=0)
    ended = forecasts.filter(series="a", time=0).with_columns(series=pl.lit("z"))
    forecasts = pl.concat([forecasts, ended])
    outcomes = pl.concat(
        [outcomes, outcomes.filter(series="a", time=0).with_columns(series=pl.lit("z"))]
    )
    reads, read = [], segments.from_bytes
    monkeypatch.setattr(segments, "from_bytes", lambda data: reads.append(day) or read(data))
    for day in range(16):
        feed(state, forecasts, outcomes, day, rule="mlpol")
    assert reads.count(15) == reads.count(5) > 0

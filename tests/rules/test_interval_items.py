"""Intervals tell a round's items apart, through every interface."""

import pickle
from statistics import NormalDist

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import hedgerow as hr

TIME, ENDS = pl.col("time"), ["combined-lo-80", "combined-hi-80"]


def products(count, rounds, skipped):
    """All sell 100, and only their own errors show how erratic each is."""
    random = np.random.default_rng(0)
    time, product = np.divmod(np.arange(rounds * count), count)
    spread = np.exp(random.uniform(0, 2, count))[product]
    table = pl.DataFrame({"time": time, "item": [f"p{each:03}" for each in product], "a": 100.0})
    table = table.with_columns(outcome=random.normal(100, spread), spread=spread)
    return table.filter(random.random(len(time)) >= skipped)


def ends(table, **options):
    return hr.combine_table(table, rule="mean", intervals=80, **options).table[ENDS].to_numpy()


@pytest.fixture(scope="module")
def growing():
    """A range that outgrows its room three times."""
    table = products(70, 16, 0.2).drop("spread")
    table = table.filter(pl.col("item").str.slice(1).cast(int) < 4 + 5 * TIME)
    return table, ends(table)


@pytest.mark.parametrize(("count", "skipped"), [(10, 0.3), (200, 0), (200, 0.3)])
def test_each_product_gets_its_own_width(count, skipped):
    table = products(count, 200, skipped)
    low, high = ends(table.drop("spread")).T
    truth = 2 * NormalDist().inv_cdf(0.9) * table["spread"]
    table = table.with_columns(ratio=(high - low) / truth.to_numpy()).filter(TIME >= 80)
    assert_allclose(table.group_by("item").agg(pl.mean("ratio"))["ratio"], 1, atol=0.3)


@pytest.mark.parametrize("timing", [{"round": "1d"}, {"target_time": "target"}])
def test_each_time_or_horizon_of_a_product_gets_its_own_width(timing):
    random, steps = np.random.default_rng(0), np.arange(300 * 4 * 3)
    day, step, product = steps // 12, steps // 3 % 4, steps % 3
    spread = 2.0**step * (1 + product)
    time = np.datetime64("2024-01-01", "ms") + (4 * day + step) * np.timedelta64(6, "h")
    table = pl.DataFrame({"time": time, "item": product, "outcome": 100.0})
    if "target_time" in timing:
        table = table.with_columns(time=day, target=day + step + 1)
    table = table.with_columns(a=random.normal(100, spread), spread=spread, day=day)
    table = table.filter(random.random((300, 3))[day, product] > 0.2)
    low, high = ends(table.drop("spread", "day"), time="time", **timing).T
    truth = 2 * NormalDist().inv_cdf(0.9) * table["spread"]
    table = table.with_columns(ratio=(high - low) / truth.to_numpy()).filter(pl.col("day") >= 100)
    assert_allclose(table.group_by("item", "spread").agg(pl.mean("ratio"))["ratio"], 1, atol=0.3)


@pytest.mark.parametrize("label", [pl.first() + 10**17, pl.format("{}e999", pl.first() + 10)])
def test_labels_that_no_float_can_hold_stay_apart(label):
    table = products(5, 40, 0.3).drop("spread")
    labels = table.select(pl.col("item").str.slice(1).cast(int)).select(item=label)
    assert_allclose(ends(table.with_columns(labels)), ends(table), rtol=1e-12)


def test_labels_that_never_come_again_go_by_their_place():
    table = products(5, 60, 0).drop("spread")
    numbered = table.with_columns(item=pl.int_range(pl.len()))
    assert_allclose(ends(numbered), ends(table), rtol=1e-12)


def test_a_longer_round_to_come_changes_nothing(growing):
    table, whole = growing
    for last in 2, 5, 9:
        early = ends(table.filter(last >= TIME))
        assert_allclose(early, whole[: len(early)], rtol=1e-12)


def test_daily_runs_equal_a_backtest(growing, tmp_path):
    table, whole = growing
    for day in range(16):
        rows = table.filter(TIME.is_between(day - 1, day))
        rows = rows.with_columns(pl.when(day > TIME).then("outcome"))
        run = hr.combine_table(rows, rule="mean", intervals=80, state=tmp_path / "state.db")
        assert_allclose(run.pending[ENDS].to_numpy(), whole[table["time"] == day], rtol=1e-9)


def test_predict_equals_a_backtest(growing):
    table, whole = growing
    result = hr.combine_table(table.filter(TIME < 12), rule="mean", intervals=80)
    found = result.predict(table.filter(time=12).drop("outcome"))
    assert_allclose(found[ENDS].to_numpy(), whole[table["time"] == 12], rtol=1e-9)


@pytest.mark.parametrize("kind", [int, str])
def test_a_stream_that_is_saved_and_previewed_equals_a_backtest(growing, kind):
    table, _ = growing
    table = table.with_columns(pl.col("item").str.slice(1).cast(int).cast(kind))
    combiner, found = hr.Combiner("mean", intervals=80), []
    for rows in table.partition_by("time"):
        combiner.preview_items({item: {"a": 1.0} for item in range(500)})
        answers = combiner.predict_items({item: {"a": 100.0} for item in rows["item"]})
        found += [[*answer.intervals.values()] for answer in answers.values()]
        combiner = pickle.loads(pickle.dumps(combiner))
        combiner.update(dict(rows["item", "outcome"].rows()))
    assert_allclose(found, ends(table), rtol=1e-9)


def test_endless_new_names_take_no_more_room():
    sizes = []
    for rounds in 20, 200:
        table = products(5, rounds, 0).drop("spread").with_columns(item=pl.int_range(pl.len()))
        result = hr.combine_table(table, rule="mean", intervals=80)
        sizes.append(result.trace.checkpoint.memory.size)
    assert sizes[0] == sizes[1]

"""On random timelines, nothing is used before it came, and every interface agrees."""

from collections import defaultdict
from itertools import pairwise

import polars as pl
import pytest

import hedgerow as hr
from tests.timing.timelines import KEYS, WAYS, world

SEEDS = range(3 * len(WAYS))
TIME, TRUE, OUTCOME = pl.col("time"), pl.col("true"), pl.col("outcome")
REFUSED = ()


def run(world, forecasts, outcomes, rule="auto", **options):
    forecasts, outcomes = world.written(forecasts), world.written(outcomes)
    try:
        return hr.combine_table(forecasts, outcomes=outcomes, rule=rule, **world.options, **options)
    except hr.InputError as error:
        if "would by then have been learnt" not in str(error):
            raise
        return REFUSED


def issued(world, result, forecasts):
    """The combined forecasts for these rows."""
    if result is REFUSED:
        return REFUSED
    rows = world.written(forecasts).join(result.table, KEYS, maintain_order="left")
    assert rows.height == forecasts.height
    return rows["combined"].to_list()


def rounds(world):
    return world.forecasts["time"].unique().sort().to_list()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_round_owes_nothing_to_what_came_after_it(seed):
    truth = world(seed)
    whole = run(truth, truth.forecasts, truth.outcomes)
    for now in rounds(truth)[1 + seed % 7 :: 7]:
        so_far = truth.forecasts.filter(now >= TIME)
        wrong = truth.outcomes.with_columns(OUTCOME + 99 * (now < TRUE))
        cut = issued(truth, run(truth, so_far, wrong), so_far)
        # What is refused may have been sound until the round that showed otherwise.
        then = run(truth, so_far, truth.outcomes) if whole is REFUSED else whole
        assert cut == pytest.approx(issued(truth, then, so_far), rel=1e-9)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_outcome_waits_much_longer_than_it_must(seed):
    truth = world(seed)
    if (result := run(truth, truth.forecasts, truth.outcomes, "mlpol")) is REFUSED:
        assert truth.forecasts["ahead"].min() < 0
        return
    times, target = rounds(truth), truth.options["target_time"]
    came = truth.outcomes.group_by("site", target).agg(TRUE.min())
    rows = truth.forecasts.join(came, ["site", target])
    rows = truth.written(rows).with_columns(
        first=pl.Series(times).search_sorted(rows["true"]).clip(rows["time"].rank("dense"))
    )
    rows = rows.join(result.prepared.keys.with_columns(due=result.prepared.panel.due), KEYS)
    late = rows["due"].clip(None, len(times)) - rows["first"]
    assert late.min() >= 0 or "as_of" in truth.outcomes
    assert late.median() <= 1 or "delay" in truth.options or is_sparse(truth)


def is_sparse(truth):
    """Whether periods are shorter than the rounds are apart, which hides their length."""
    target = truth.options["target_time"]
    return (
        truth.forecasts.filter(site="x", ahead=truth.forecasts["ahead"][0])[target]
        .is_unique()
        .all()
    )


@pytest.mark.parametrize("seed", SEEDS[: 2 * len(WAYS)])
def test_daily_runs_agree_with_a_backtest(seed, tmp_path):
    truth = world(seed)
    times, keys = rounds(truth), ["site", truth.options["target_time"]]
    is_live = "as_of" in truth.outcomes and seed % 2
    if is_live:  # A state learns a first value when it comes, as a backtest does once it is known.
        truth.outcomes = truth.outcomes.with_columns(known=TRUE.min().over(keys))
        truth.dated += ("known",) * len(truth.dated)
    for first, last in pairwise([0, 1, 5, 6, 14, len(times)]):
        today = truth.forecasts.filter(TIME.is_between(times[first], times[last - 1]))
        so_far = truth.forecasts.filter(times[last - 1] >= TIME)
        outcomes = truth.outcomes.join(so_far, keys, "semi")
        if is_live:  # A feed is read late in the day, and has that day's values.
            outcomes = outcomes.filter(times[last - 1] + pl.duration(hours=20) >= TRUE)
        daily = run(truth, today, outcomes, state=tmp_path / "state.db")
        expected = issued(truth, run(truth, so_far, truth.outcomes), today)
        assert issued(truth, daily, today) == pytest.approx(expected, rel=1e-9)
        if daily is REFUSED:
            break


@pytest.mark.parametrize("seed", [seed for seed in SEEDS if WAYS[seed % len(WAYS)] == "known"])
def test_a_stream_told_each_outcome_as_it_comes_agrees_with_a_backtest(seed):
    truth = world(seed)
    truth.dated = ()
    rows = truth.forecasts.join(truth.outcomes, ["site", "for"], "left", maintain_order="left")
    stream, waiting, combined = hr.Combiner("mlpol"), defaultdict(list), []
    for row in rows.to_dicts():
        series, now = (row["site"], row["ahead"]), row["time"]
        for old in [old for old in waiting[series] if old["true"] and old["true"] <= now]:
            stream.update(old["outcome"], old["time"].isoformat(), series)
            waiting[series].remove(old)
        combined.append(
            stream.predict({name: row[name] for name in "abc"}, now.isoformat(), series)
        )
        waiting[series].append(row)
    backtest = run(truth, truth.forecasts, truth.outcomes, "mlpol")
    assert combined == pytest.approx(issued(truth, backtest, truth.forecasts), rel=1e-9)

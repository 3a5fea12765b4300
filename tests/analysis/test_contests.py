import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.analysis.contests import PairedTest
from hedgerow.analysis.leaders import best_regular


def paired(rounds=60, **options):
    table = pl.DataFrame({"a": np.arange(rounds) % 7 / 2, "b": 1.5, "outcome": 0.5})
    return PairedTest(hr.combine_table(table, rule="mean", **options).scorecard)


def test_a_delay_is_taken_as_the_overlap():
    assert paired(delay=6).overlap == 6


def test_luck_seldom_makes_one_of_many_equal_rivals_stand_out():
    rng, judge = np.random.default_rng(0), paired(200)
    fields = [
        [judge.contest("", each, np.full((200, 1), 9.0)) for each in rng.normal(9, 1, (20, 200, 1))]
        for _ in range(200)
    ]
    assert np.mean([any(each.finding == "lower" for each in field) for field in fields]) > 0.15
    assert np.mean([any(each.stands_out("lower", 20) for each in field) for field in fields]) < 0.05


def test_a_real_lead_stands_out_on_its_own_side():
    losses = np.random.default_rng(0).normal(9, 1, (200, 1))
    contest = paired(200).contest("", losses, np.full((200, 1), 9.6))
    assert contest.stands_out("lower", 20)
    assert not contest.stands_out("higher", 20)


def test_an_interval_under_row_weights_holds_the_truth():
    rng, prices = np.random.default_rng(0), np.tile([1.0] * 9 + [50], 30)
    table = pl.DataFrame({"a": 0.0, "b": 1.5, "outcome": 0.5, "price": prices})
    judge = PairedTest(hr.combine_table(table, rule="mean", row_weight="price").scorecard)
    draws = rng.normal(9, 1, (300, 300, 1))
    found = [judge.contest("", each, np.full((300, 1), 9.0)) for each in draws]
    assert found[0].loss == pytest.approx(prices @ draws[0, :, 0] / prices.sum())
    assert 0.9 < np.mean([each.finding == "unclear" for each in found]) < 1


def test_one_huge_shared_loss_hides_no_difference():
    ours, theirs = np.ones((60, 1)), np.full((60, 1), 2.0)
    ours[7] = theirs[7] = 1e176
    contest = paired().contest("", ours, theirs)
    assert (contest.difference, contest.finding) == (pytest.approx(-59 / 60), "lower")


def test_a_perfect_expert_is_the_best_beside_a_perfect_combination():
    table = pl.DataFrame({"high": [3, 7], "low": [1, 5], "right": [2, 6], "outcome": [2, 6]})
    scores = hr.combine_table(table, rule="mean", experts=["high", "low", "right"]).scores
    assert best_regular(scores)["name"].item() == "right"

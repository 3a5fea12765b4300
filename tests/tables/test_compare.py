from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.analysis.contests import Contest
from hedgerow.analysis.uncertainty import Uncertainty
from tests import worlds

ORACLES = {
    "best-expert": hr.oracles.best_expert,
    "best-convex": hr.oracles.best_convex,
    "best-linear": hr.oracles.best_linear,
    "best-sequence": lambda *data, **options: hr.oracles.best_sequence(
        *data, switches=5, **options
    ),
}


def wide(forecasts, outcomes):
    frame = pl.from_numpy(forecasts, [f"e{i}" for i in range(forecasts.shape[1])], orient="row")
    return frame.with_columns(time=np.arange(len(outcomes)), outcome=outcomes)


def filled(forecasts):
    """The mean stands in for the absent."""
    gaps = np.ma.masked_invalid(forecasts)
    return np.where(gaps.mask, gaps.mean(axis=1, keepdims=True).filled(np.nan), forecasts)


def by_name(comparison):
    return {row["name"]: row for row in comparison.table.to_dicts()}


def combined_loss(frame, rule, **options):
    scores = hr.combine_table(frame, rule=rule, **options).scores
    return scores.filter(kind="combined")["loss"].item()


def test_every_rule_is_ranked_or_left_out_with_a_reason():
    comparison = hr.compare(wide(*worlds.ragged(0)))
    aliases = {"growing-hedge", "specialist-hedge"}
    assert set(comparison.left_out) == {"markov-hedge", "potential", "weighted-majority", *aliases}
    assert {comparison.left_out[name] for name in aliases} == {"It is another name for hedge."}
    assert "zero-one" in comparison.left_out["weighted-majority"]
    assert {*by_name(comparison), *comparison.left_out} == {*hr.rules.RULES, *ORACLES}
    assert comparison.table["loss"].is_sorted()
    assert "Left out potential" in repr(comparison)


def test_losses_are_those_of_combine_table_with_the_same_options():
    frame = wide(*worlds.ragged(1))
    rows = by_name(hr.compare(frame, rules=["mlpol"], delay=3))
    for name in ("auto", "mlpol", "mean", "median"):
        assert rows[name]["loss"] == pytest.approx(combined_loss(frame, name, delay=3))
        assert rows[name]["difference"] == pytest.approx(rows[name]["loss"] - rows["auto"]["loss"])


def test_oracles_are_found_for_each_series_and_marked_as_hindsight():
    series = [worlds.ragged(seed, rounds=30 + seed, experts=3 + seed) for seed in range(3)]
    frames = [wide(*data).with_columns(series=at) for at, data in enumerate(series)]
    frames.append(wide(np.ones((5, 2)), np.full(5, np.nan)).with_columns(series=3))
    rows = by_name(hr.compare(pl.concat(frames, how="diagonal"), rules=[]))
    series = [(filled(forecasts), outcomes) for forecasts, outcomes in series]
    for name, oracle in ORACLES.items():
        errors = np.concatenate([oracle(*data).predictions - data[1] for data in series])
        assert rows[name]["loss"] == pytest.approx(np.nanmean(errors**2))
        assert (rows[name]["kind"], rows[name]["low"]) == ("hindsight", None)


def test_the_best_sequence_switches_between_rounds_and_not_between_items():
    items = {"time": [1, 1, 2, 2], "item": list("xyxy"), "outcome": [0.0, 1, 0, 1]}
    frame = pl.DataFrame(items).with_columns(low=0.0, high=1.0)
    assert by_name(hr.compare(frame, rules=[]))["best-sequence"]["loss"] == 0.5


def test_quantiles_are_scored_by_their_mean_over_levels():
    centres, outcomes = worlds.full(2, experts=3)
    levels = [0.1, 0.5, 0.9]
    quantiles = centres[..., None] + np.array([-0.2, 0, 0.2])
    frame = pl.concat(
        wide(quantiles[..., at], outcomes).with_columns(level=level)
        for at, level in enumerate(levels)
    )
    rows = by_name(hr.compare(frame, rules=[]))
    assert rows["auto"]["loss"] == pytest.approx(combined_loss(frame, "auto"))
    for name, oracle in ORACLES.items():
        assert rows[name]["loss"] == pytest.approx(oracle(quantiles, outcomes, levels=levels).loss)


def test_a_real_gap_is_called_and_a_copy_of_the_default_is_not():
    rng = np.random.default_rng(0)
    outcomes = rng.normal(size=300)
    forecasts = outcomes[:, None] + rng.normal(size=(300, 3)) * [0.1, 2, 2]
    rows = by_name(hr.compare(wide(forecasts, outcomes), rules={"again": "auto"}))
    assert 0 < rows["mean"]["low"] < rows["mean"]["difference"] < rows["mean"]["high"]
    verdicts = [rows[name]["verdict"] for name in ("auto", "again", "mean")]
    assert verdicts == ["default", "same", "worse"]


def test_copies_of_a_series_do_not_narrow_the_interval():
    frame = wide(*worlds.full(3))
    copies = pl.concat(frame.with_columns(series=at, pool=at) for at in range(9))
    one, many = (by_name(hr.compare(each, rules=[]))["mean"] for each in (frame, copies))
    assert (many["low"], many["high"]) == pytest.approx((one["low"], one["high"]))


def test_the_best_sequence_is_never_behind_the_best_expert():
    forecasts = np.tile([0.0, 9.0], (30, 1))
    forecasts[1::2, 0] = np.nan
    rows = by_name(hr.compare(wide(forecasts, np.full(30, 0.5)), rules=[]))
    assert rows["best-sequence"]["loss"] == rows["best-expert"]["loss"] == (0.5**2 + 8.5**2) / 2


@pytest.mark.parametrize(
    ("chance", "winners", "words"), [(0.001, ["mean"], "Clearly"), (0.04, [], "by luck")]
)
def test_a_winner_must_be_better_by_more_than_the_luck_of_the_field(chance, winners, words):
    found = hr.compare(wide(*worlds.full(0)), rules=["mlpol"])
    contests = {name: Contest(name, 40, 2, 2, 0, Uncertainty(0.5, 1)) for name in found.contests}
    contests["mean"] = Contest("mean", 40, 1, 2, -1, Uncertainty(0.5, chance))
    found = replace(found, contests=contests)
    assert found.winners == winners
    assert words in found.conclusion


def test_a_rule_that_skips_the_hard_forecasts_is_not_ranked():
    class Timid(hr.rules.Rule):
        def predict(self, forecasts, present, combined, weights):
            for cell in range(len(combined)):
                combined[cell] = forecasts[cell][0] if forecasts[cell][0] > 0.5 else np.nan

    assert (
        "no usable forecast" in hr.compare(wide(*worlds.full(0)), rules=Timid()).left_out["timid"]
    )


def test_a_short_table_is_ranked_without_a_verdict():
    comparison = hr.compare(wide(*worlds.full(0, rounds=19)), rules=[])
    assert "too few times" in comparison.conclusion
    mean = by_name(comparison)["mean"]
    assert (mean["low"], mean["high"], mean["verdict"]) == (None, None, "unclear")


def test_rules_with_settings_of_their_own_are_told_apart():
    chosen = [hr.rules.FixedShare(), hr.rules.FixedShare(alpha=0.2), hr.rules.FixedShare(alpha=0.3)]
    table = hr.compare(wide(*worlds.full(0)), rules=chosen).table.filter(kind="rule")
    assert table["name"].n_unique() == table["loss"].n_unique() == 3
    assert "fixed-share" in table["name"]


def test_what_is_too_costly_is_left_out_unless_asked_for(monkeypatch):
    monkeypatch.setattr("hedgerow.tables.compare.QUADRATIC_BUDGET", 40 * 4**2 - 1)
    frame = wide(*worlds.full(0))
    left_out = hr.compare(frame).left_out
    costly = {name for name, reason in left_out.items() if "costly" in reason}
    assert costly == {"ridge", "best-convex", "best-linear"}
    assert "ridge" in by_name(hr.compare(frame, rules="ridge"))


def test_a_linear_fit_with_nearly_as_many_weights_as_outcomes_is_left_out():
    comparison = hr.compare(wide(*worlds.full(0, rounds=12, experts=10)), rules=[])
    assert list(comparison.left_out) == ["best-linear"]


def test_pandas_in_gives_pandas_out():
    assert isinstance(hr.compare(wide(*worlds.full(0)).to_pandas(), rules=[]).table, pd.DataFrame)


@pytest.mark.parametrize(
    ("outcome", "options", "message"),
    [
        (np.nan, {}, "outcome"),
        (1.0, {"rules": ["mlpoll"]}, "no rule"),
        (1.0, {"rules": {"auto": "mlpol"}}, "Two rows"),
        (1.0, {"rules": {"best-expert": "mlpol"}}, "Two rows"),
        (1.0, {"switches": -1}, "switches"),
    ],
)
def test_mistakes_are_named(outcome, options, message):
    with pytest.raises(hr.InputError, match=message):
        hr.compare(wide(worlds.full(0)[0], np.full(40, outcome)), **options)

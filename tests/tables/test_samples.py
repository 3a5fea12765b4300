"""The roles `sample` and `threshold`."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from tests.cli.conftest import cli  # noqa: F401

ROLES = {"sample": "draw", "rule": "mlpol"}
#: Each expert's bias and number of draws.
EXPERTS = {"good": (0, 40), "high": (4, 25), "higher": (9, 7)}


def draws(rounds=8):
    rng, rows = np.random.default_rng(1), []
    for time in range(rounds):
        outcomes = rng.normal(size=2)
        for expert, (bias, count) in EXPERTS.items():
            for (draw, item), value in np.ndenumerate(rng.normal(bias, 1, (count, 2))):
                rows.append((time, item, expert, f"{expert}{draw}", value, outcomes[item]))
    names = ["time", "item", "expert", "draw", "forecast", "outcome"]
    return pl.DataFrame(rows, names, orient="row")


def crps(sample, outcome):
    sample = np.asarray(sample)
    return np.abs(sample - outcome).mean() - np.abs(sample[:, None] - sample).mean() / 2


def mean_crps(table, column):
    items = table.group_by("time", "item").agg(column, pl.first("outcome"))
    return np.mean([*map(crps, items[column], items["outcome"])])


def traced(result, table):
    """Each combined draw beside the expert's draw that it is."""
    keys = ["time", "item"]
    found = result.table.join(table, left_on=[*keys, "combined"], right_on=[*keys, "forecast"])
    assert found.height == result.table.height
    return found


def test_the_result_is_whole_paths_in_the_shares_of_the_weights():
    result = hr.combine_table(table := draws(), **ROLES)
    assert result.table.columns == ["time", "item", "draw", "combined", "outcome"]
    found = traced(result, table)
    paths = found.group_by("time", "draw").agg(pl.len(), pl.n_unique("draw_right"))
    assert paths.drop("time", "draw").unique().rows() == [(2, 1)]
    shares = found.group_by("time", "item", "expert").agg(weight=pl.len() / 40)
    assert_frame_equal(shares, result.weights.filter(pl.col("weight") > 0), check_row_order=False)
    good = shares.filter(expert="good", item=0).sort("time")["weight"]
    assert good[0] == pytest.approx(1 / 3, abs=1 / 40)
    assert good[-1] > 0.9


def test_the_scores_are_the_crps():
    result = hr.combine_table(table := draws(), **ROLES)
    losses = dict(result.scores["name", "loss"].rows())
    assert losses["combined"] == pytest.approx(mean_crps(result.table, "combined"))
    assert losses["combined"] < losses["mean"] / 2
    for expert in EXPERTS:
        assert losses[expert] == pytest.approx(mean_crps(table.filter(expert=expert), "forecast"))


def test_the_scores_are_those_of_scoringrules():
    """From its release 0.10, which takes too long to import: crps_ensemble, interval_score and
    rps_score, or brier_score summed for probabilities that fall."""
    scores = hr.combine_table(draws(), intervals=80, **ROLES).scores.filter(kind="expert")
    assert scores["loss"].to_list() == pytest.approx([0.45770412, 3.35054649, 8.40240687])
    assert scores["interval_score_80"].to_list() == pytest.approx([2.7458557, 28.406881, 79.053918])
    scores = hr.combine_table(chances(), threshold="at", rule="mlpol").scores.filter(kind="expert")
    assert scores["loss"].to_list() == pytest.approx([0.38, 0.81, 1.71])


def test_intervals_are_quantiles_of_the_combined_draws():
    result = hr.combine_table(draws(), intervals=80, **ROLES)
    ends = ["combined-lo-80", "combined-hi-80"]
    items = result.table.group_by("time", "item", "outcome", *ends).agg("combined")
    expected = np.quantile(items["combined"].to_list(), [0.1, 0.9], axis=1, method="inverted_cdf")
    np.testing.assert_array_equal(items[ends], expected.T)
    covered = items["outcome"].is_between(items[ends[0]], items[ends[1]]).mean()
    assert result.scores["coverage_80"][0] == covered


def test_a_shadow_gives_no_draw_and_sets_no_number_of_draws():
    table = draws()
    result = hr.combine_table(table, shadow="good", **ROLES)
    assert_frame_equal(result.table, hr.combine_table(table, ignore="good", **ROLES).table)
    assert set(result.weights.filter(expert="good")["weight"]) == {0}
    added = result.scores.filter(kind="shadow")["combined_loss_if_added"].item()
    assert added == pytest.approx(mean_crps(hr.combine_table(table, **ROLES).table, "combined"))


def test_names_order_and_later_rounds_do_not_matter():
    table = draws()
    whole = hr.combine_table(table, **ROLES).table
    renamed = table.with_columns(pl.col("expert", "draw").str.reverse())
    assert hr.combine_table(renamed.sample(fraction=1, shuffle=True, seed=0), **ROLES).table.equals(
        whole
    )
    past = hr.combine_table(table.filter(pl.col("time") < 7), **ROLES)
    assert past.table.equals(whole.filter(pl.col("time") < 7))
    new = past.predict(table.filter(time=7).drop("outcome"))
    assert new.equals(whole.filter(time=7).drop("outcome"))


def test_rounding_does_not_choose_between_paths_with_equal_means():
    shares = np.random.default_rng(0).dirichlet(np.ones(7), (2, 30))
    keys = pl.DataFrame([*np.ndindex(shares.shape)], ["expert", "draw", "item"], orient="row")
    table = keys.with_columns(time=1, forecast=shares.ravel(), outcome=None)
    flipped = hr.combine_table(table.with_columns(item=-pl.col("item")), **ROLES).table
    ours = hr.combine_table(table, **ROLES).table
    assert flipped.with_columns(item=-pl.col("item")).sort("item", "draw").equals(ours)


def test_a_few_draws_of_a_sorted_sample_span_it():
    wide = pl.DataFrame({"time": 1, "draw": range(100), "a": range(100), "outcome": None})
    wide = wide.with_columns(b=pl.col("a") + 1000, c=pl.col("a") + 2000, d=pl.col("a") + 3000)
    ours = hr.combine_table(wide, experts=[*"abcd"], **ROLES).pending["combined"]
    assert np.histogram(ours.filter(ours < 100), 5, (0, 100))[0] == pytest.approx([5] * 5, abs=1)


def test_an_expert_who_skips_an_item_splits_no_path():
    table = draws().filter((pl.col("expert") != "good") | (pl.col("item") == 0))
    found = traced(hr.combine_table(table, **ROLES), table)
    assert set(found.group_by("time", "item").len()["len"]) == {40}
    assert set(found.group_by("time", "draw").agg(pl.n_unique("draw_right"))["draw_right"]) == {1}


def chances():
    said = {"good": (0.1, 0.9, 1.0), "high": (0.0, 0.1, 0.8), "unsorted": (0.9, 0.1, 0.5)}
    rows = [
        (time, expert, at, chance, outcome)
        for time, outcome in enumerate([100, 110, 95, 150, 100])
        for expert in said
        for at, chance in zip(("90", "110.0", "1.4e2"), said[expert], strict=True)
    ]
    return pl.DataFrame(rows, ["time", "expert", "at", "forecast", "outcome"], orient="row")


def test_cumulative_probabilities_ascend_and_get_the_ranked_probability_score():
    table = chances()
    result = hr.combine_table(table, threshold="at", rule="mlpol")
    assert result.table["at"].to_list() == ["90", "110.0", "1.4e2"] * 5
    ours = result.table["combined"].to_numpy().reshape(5, 3)
    assert (np.diff(ours) >= 0).all()
    assert ours[3, 1] > 0.7
    reached = np.array([100, 110, 95, 150, 100])[:, None] <= [90, 110, 140]
    losses = dict(result.scores["name", "loss"].rows())
    assert losses["combined"] == pytest.approx(((ours - reached) ** 2).sum(axis=1).mean())
    assert result.weights.group_by("time", "expert").agg(pl.n_unique("weight"))["weight"].max() == 1


def test_a_column_called_sample_or_threshold_is_still_an_expert():
    table = pl.DataFrame({"sample": [1.0], "threshold": [3.0], "outcome": [2.0]})
    assert hr.combine_table(table, rule="mlpol").table["combined"].item() == 2


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (draws(1), {}, "--sample"),
        (draws(1).with_columns(draw=1), {"sample": "draw"}, "two forecasts"),
        (draws(1), {"sample": "draw", "loss": "square"}, "CRPS"),
        (chances(), {"threshold": "at", "loss": "log"}, "brier"),
        (chances().with_columns(forecast=2), {"threshold": "at"}, "from 0 to 1"),
    ],
)
def test_a_mistake_names_its_cause(table, options, message):
    with pytest.raises(hr.InputError, match=message):
        hr.combine_table(table, **options)


def test_the_command_gives_the_same_draws(cli):  # noqa: F811
    draws().write_csv("in.csv")
    run = cli("combine", "in.csv", "--sample", "draw", "--rule", "mlpol", "-o", "out.csv")
    assert "mlpol, CRPS" in run.err
    wanted = hr.combine_table(draws(), **ROLES).table["combined"]
    assert np.allclose(pl.read_csv("out.csv")["combined"], wanted)

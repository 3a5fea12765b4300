"""Intervals, contexts, row weights, shadows and a least number of experts, as a table has them."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from hedgerow.errors import InputError
from hedgerow.rounds.values import label
from hedgerow.tables.extras import context_values
from hedgerow.tables.options import Options
from hedgerow.tables.prepared import prepare
from tests.cli.conftest import cli  # noqa: F401
from tests.tables.samples import combine, ragged, shuffled, wide
from tests.tables.test_distributions import BY_CLASS, BY_LEVEL
from tests.tables.test_scores import score_of

ENDS = ["combined-lo-95", "combined-lo-50", "combined-hi-50", "combined-hi-95"]
#: One compiled loop serves every test that needs more than a plain rule.
EVERYTHING = {"rule": "auto", "intervals": [95, 50], "context": "sky", "row_weight": "price"}


def weather(rounds=200):
    """`c` is the better in calm and `a` in storms."""
    random = np.random.default_rng(0)
    storm, outcome = random.random(rounds) < 0.5, random.normal(50, 10, rounds)
    return pl.DataFrame(
        {
            "time": np.arange(rounds),
            "sky": np.where(storm, "storm", "calm"),
            "price": random.integers(0, 5, rounds),
            "c": outcome + random.normal(0, np.where(storm, 6, 1)),
            "a": outcome + random.normal(0, np.where(storm, 1, 6)),
            "outcome": outcome,
        }
    )


def test_intervals_come_in_nixtlas_order_and_are_scored():
    result = combine(weather(), **EVERYTHING)
    assert result.table.columns == ["time", "sky", "price", "combined", *ENDS, "outcome"]
    judged = result.table.drop_nulls().filter(pl.col("price") > 0)
    low, high, y, price = judged[ENDS[1], ENDS[2], "outcome", "price"].to_numpy().T
    score = high - low + 4 * ((low - y) * (y < low) + (y - high) * (y > high))
    ours = score_of(result, "combined")
    assert ours["coverage_50"] == pytest.approx(np.mean((low <= y) & (y <= high)))
    assert ours["interval_score_50"] == pytest.approx(np.average(score, weights=price))
    assert score_of(result, "a")["coverage_50"] is None


def test_predict_gives_what_the_table_would_without_running_it_again(monkeypatch):
    frame = weather().with_columns(series=pl.col("time") % 2, time=pl.col("time") // 2)
    new = frame.tail(3).with_columns(time=100, outcome=None, series=pl.Series([1, 2, 0]))
    expected = combine(pl.concat([frame, new], how="vertical_relaxed"), **EVERYTHING).pending
    result, rounds = combine(frame, **EVERYTHING), []
    backtest = hr.results.backtest
    monkeypatch.setattr(
        "hedgerow.results.backtest",
        lambda *given, **more: rounds.append(len(given[2].clock)) or backtest(*given, **more),
    )
    for _ in range(2):
        predicted = result.predict(new.drop("outcome", "price"))
        assert_frame_equal(predicted, expected.drop("outcome", "price"), check_dtypes=False)
    assert rounds == [3, 3]
    with pytest.raises(InputError, match="no column 'sky'"):
        result.predict(new.drop("sky"))
    with pytest.raises(InputError, match="is not new"):
        result.predict(frame.head(1))


def test_row_weights_scale_every_loss():
    frame = weather().with_columns(price=pl.when(pl.col("time") != 3).then("price"))
    result, price = combine(frame, **EVERYTHING), frame["price"].fill_null(0).to_numpy()
    said = {"combined": result.table["combined"], "mean": (frame["a"] + frame["c"]) / 2}
    losses = {
        name: (each - frame["outcome"]).to_numpy() ** 2
        for name, each in (said | {"a": frame["a"]}).items()
    }
    for name, loss in losses.items():
        score = score_of(result, name)
        assert score["forecasts"] == np.count_nonzero(price)
        assert score["loss"] == pytest.approx(np.average(loss, weights=price))
        assert score["regret"] == pytest.approx(price @ (losses["combined"] - loss))
    assert f"{np.sum(price == 0)} items had a row weight of 0 or none" in result.notes[-1]


def test_a_context_means_the_same_in_any_format():
    text = pl.Series(["1", "TRUE", "1,5", " storm", "none", "n/a", None, "-999", "1,234"])
    expected = [1, 1, 1.5, label("storm"), label("none"), np.nan, np.nan, np.nan, 1234]
    options = Options(missing=-999)
    np.testing.assert_array_equal(context_values(text, options), expected)
    alone = [context_values(text[at : at + 1], options)[0] for at in range(len(text))]
    np.testing.assert_array_equal(alone, expected)
    assert len({*context_values(pl.Series(["\u00e9t\u00e9", "e\u0301te\u0301"]), options)}) == 1
    for typed in ([True, None], [1, -999], [1.0, np.inf]):
        np.testing.assert_array_equal(context_values(pl.Series(typed), options), [1, np.nan])


def test_contexts_may_be_keys_or_carry_a_roles_name_and_their_order_is_no_matter():
    frame = ragged().with_columns(category=pl.col("series").str.head(1))
    one, other = (
        prepare(frame, Options(context=names))
        for names in (["item", "category"], ["Category", "item"])
    )
    assert (one.roles.item, one.roles.category) == (("item",), None)
    np.testing.assert_array_equal(one.panel.context, other.panel.context)
    np.testing.assert_array_equal(one.panel.context[:, 1], one.keys["item"])
    named = wide().rename({"a": "context", "b": "row_weight"})
    assert combine(named).scores["name"][3:].to_list() == ["c", "context", "row_weight"]


def test_a_shadow_is_scored_and_changes_nothing():
    frame = ragged().drop("known")
    result, without = combine(frame, shadow="di", delay=2), combine(frame, ignore="di", delay=2)
    np.testing.assert_allclose(result.table["combined"], without.table["combined"])
    assert set(result.weights.filter(expert="di")["weight"]) == {0}
    expected = result.standings.join(without.standings, ["series", "expert"], "left")
    np.testing.assert_allclose(expected["weight"], expected["weight_right"].fill_null(0))
    others = result.scores.filter(pl.col("kind") != "shadow")
    assert_frame_equal(others[without.scores.columns], without.scores)


def test_scores_say_whether_a_shadow_would_have_helped():
    frame = wide(60).with_columns(pl.col("b") + 500)
    result = combine(frame, experts="a", shadow=["c", "b"])
    for name, other, helps in ("c", "b", True), ("b", "c", False):
        score, added = score_of(result, name), combine(frame, ignore=other)
        assert score["combined_loss_if_added"] == pytest.approx(added.scores["loss"][0])
        assert (score["kind"], score["would_help"]) == ("shadow", helps)


def test_too_few_experts_give_no_forecast_and_a_note():
    frame = wide().with_columns(pl.when(pl.col("time") % 4 != 1).then("a"))
    result = combine(frame, min_experts=3)
    assert result.table["combined"].is_null().to_list() == frame["a"].is_null().to_list()
    assert "3 items got no forecast, since fewer than 3 experts took part." in result.notes


def test_the_intervals_of_quantiles_are_their_levels():
    table = combine(BY_LEVEL, intervals=70).table
    for end, level in ("combined-lo-70", 0.15), ("combined-hi-70", 0.85):
        assert table.filter(level=0.5)[end].equals(table.filter(level=level)["combined"])
    names = {0.15: "lo-70", 0.5: "median", 0.85: "hi-70"}
    header = pl.format("{}-{}", "expert", pl.col("level").replace_strict(names))
    nixtla = BY_LEVEL.select("time", "outcome", "forecast", header=header)
    nixtla = nixtla.pivot("header", values="forecast")
    assert_frame_equal(combine(nixtla, intervals=70).table, combine(nixtla).table)


@pytest.mark.parametrize("levels", [[0.15, 0.5, 0.85], [0.15, 0.85]])
def test_an_expert_with_only_a_point_joins_the_median_and_narrows_nothing(levels):
    quantiles = BY_LEVEL.filter(pl.col("level").is_in(levels))
    own = BY_LEVEL.filter(expert="a", level=0.5).with_columns(expert=pl.lit("point"))
    frame = pl.concat([quantiles, own.with_columns(level=None)], how="vertical_relaxed")
    result = combine(shuffled(frame), "mean")
    assert_frame_equal(result.table, combine(pl.concat([quantiles, own]), "mean").table)
    across = frame.pivot("expert", values="forecast")
    assert_frame_equal(combine(across, "mean").table, result.table)
    assert_frame_equal(combine(frame, ignore="point").table, combine(quantiles).table)
    widths = (
        table.group_by("time", maintain_order=True).agg(pl.max("combined") - pl.min("combined"))
        for table in (result.table, combine(quantiles, "mean").table)
    )
    assert np.greater_equal(*(each["combined"].to_numpy() for each in widths)).all()


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (wide().with_columns(price=5 - pl.col("time")), {"row_weight": "price"}, "row 7.*negative"),
        (ragged(), {"context": "forecast"}, "two roles"),
        (wide(), {"row_weight": "outcome"}, "two roles"),
        (ragged().with_row_index("sky"), {"context": "sky"}, "two values.*one context"),
        (wide(), {"shadow": "d"}, "no 'd' for shadow"),
        (wide(), {"shadow": ["a", "b", "c"]}, "every expert"),
        (wide(), {"intervals": [0.8]}, "percentages"),
        (BY_LEVEL, {"intervals": 80}, "need the quantiles at 0.1, 0.9"),
        (BY_CLASS, {"intervals": 80}, "probability"),
    ],
)
def test_a_mistake_names_its_cause(frame, options, message):
    with pytest.raises(InputError, match=message):
        combine(frame, **options)


def test_the_summary_shows_coverage_shadows_and_contexts(cli):  # noqa: F811
    frame = weather().with_columns(new=pl.col("outcome") + 0.1)
    frame.write_csv("sales.csv")
    flags = "--intervals 50,95 --context sky --row-weight price --shadow new"
    run = cli("combine", "sales.csv", *flags.split(), "--weights", "weights.csv")
    assert pl.read_csv("weights.csv").columns == ["time", "sky", "expert", "weight"]
    covered = combine(frame, shadow="new", **EVERYTHING).scores["coverage_95"][0]
    assert f"the 95% interval covered {covered:.0%}" in run.err
    assert "% better on the" in run.err
    calm, storm = run.err.split("by sky")[1].strip().splitlines()[:2]
    assert (calm.split()[:2], storm.split()[:2]) == (["calm", "c"], ["storm", "a"])


def test_the_summary_says_when_a_p90_is_none(cli):  # noqa: F811
    wide(200).write_csv("sales.csv")
    run = cli("combine", "sales.csv", "--quantile", 0.9, "--rule", "mlpol", "-o", "out.csv")
    covered = pl.read_csv("out.csv").select(pl.col("outcome") <= pl.col("combined")).mean().item()
    assert f"P90 covered {covered:.0%} of the outcomes, where a P90 should cover 90%" in run.err
    assert "--intervals 80" in run.err

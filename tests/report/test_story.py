"""The report's numbers, each against a way of finding it that shares no code with the report."""

import math
from datetime import datetime, timedelta
from statistics import NormalDist

import numpy as np
import polars as pl
import pytest
from polars import col

import hedgerow as hr
from hedgerow.analysis.contests import Contest
from hedgerow.analysis.uncertainty import Uncertainty
from hedgerow.engine.backtest import backtest
from hedgerow.report.finished import source_of
from hedgerow.report.story import dropping
from hedgerow.report.story.quality import faults
from hedgerow.report.story.rivals import headline
from hedgerow.report.story.whole import Story
from hedgerow.report.wording import figure, percent
from tests.report.samples import LEVELS, classes, combine, points, quantiles, words

CERTIFIED = "growing-markov-hedge"


def story_of(result):
    return Story(source_of(result))


def ragged(**options):
    """A fifth of the forecasts are missing, and `fair` joins late."""
    table = points(**options).sample(fraction=0.8, seed=1)
    return table.filter((col("expert") != "fair") | (col("time").rank("dense") > 30))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("table", [ragged(series=3, waiting=2), quantiles(), classes()])
def test_contests_agree_with_the_scores(table, weighted):
    priced = table.with_columns(price=col("time").rank("dense") % 4)
    result = combine(priced, row_weight="price") if weighted else combine(table)
    for contest in story_of(result).rivals.contests:
        name = contest.name.removeprefix("the ").removesuffix(", the best expert")
        row = result.scores.row(by_predicate=col("name") == name, named=True)
        expected = row["forecasts"], row["combined_loss"], row["loss"]
        assert (contest.forecasts, contest.loss, contest.reference) == pytest.approx(expected)


def test_the_interval_is_the_one_that_compare_gives():
    table = ragged(series=3)
    mean = hr.compare(table, rules=[], delay=3).table.row(
        by_predicate=col("name") == "mean", named=True
    )
    contest = story_of(combine(table, "auto", delay=3)).rivals.contests[0]
    assert contest.uncertainty.margin == pytest.approx((mean["high"] - mean["low"]) / 2)


@pytest.mark.parametrize(
    ("mean", "median", "margin", "expected"),
    [
        (12, 13, 1, "Combining helped."),
        (20, 10.5, 1, "Combining beat the mean, but its lead over the median could be chance."),
        (10.8, 10.5, 1, "Combining came out ahead, but that could be chance."),
        (20, 15, math.nan, "Combining came out ahead, but it is too early to be sure."),
        (20, 8, 1, "Combining did not help: the median did better."),
        (9.5, 20, 1, "Combining did not help: the mean did better, though that could be chance."),
        (10, 20, 1, "Combining did no better than the mean."),
        (10, 10, 0, "Combining made no difference."),
    ],
)
def test_the_verdict_claims_no_more_than_the_toughest_baseline_allows(
    mean, median, margin, expected
):
    rivals = {"the mean": mean, "the median": median}
    contests = [
        Contest(name, 99, 10, loss, 10 - loss, Uncertainty(margin)) for name, loss in rivals.items()
    ]
    assert headline(contests) == expected


@pytest.mark.parametrize("rule", ["mlpol", "auto"])
def test_dropping_an_expert_is_running_the_table_without_it(rule):
    table = points(series=2).filter((col("expert") != "fair") | (col("time").rank("dense") > 30))
    everyone = combine(table, rule).scores["loss"][0]
    trials = story_of(combine(table, rule)).dropping.trials
    assert [trial.contest.name for trial in trials][:1] == ["sharp"]
    for trial in trials:
        without = combine(table.filter(col("expert") != trial.contest.name), rule).scores["loss"][0]
        assert trial.contest.change == pytest.approx(without / everyone - 1)


def test_the_reruns_of_a_compiled_run_need_no_other_build(monkeypatch):
    result = combine(points(), "auto", intervals=80)
    asked = set()

    def noting(*arguments, extras, **options):
        asked.add(extras)
        return backtest(*arguments, extras=extras, **options)

    monkeypatch.setattr(dropping, "backtest", noting)
    result.plot.dropping()
    assert asked == {result.extras}


def test_twins_with_all_the_weight_are_each_dispensable_but_not_both():
    table = points({"good": 1, "poor": 9, "worse": 12}, rounds=400)
    table = pl.concat([table, table.filter(expert="good").with_columns(expert=pl.lit("twin"))])
    story = story_of(combine(table))
    assert {name for name, weight in story.whole.leaders if weight > 0.4} == {
        "good",
        "twin",
    }
    alone = story_of(combine(table.filter(col("expert") != "twin"))).dropping
    assert alone.missed[0].contest.name == "good"
    assert alone.missed[0].contest.change > 10
    assert all(trial.contest.change < 1 for trial in story.dropping.trials)


def test_twins_tie_exactly_in_a_large_table():
    table = points({"good": 1, "poor": 2}, rounds=100, series=1000)
    table = pl.concat([table, table.filter(expert="good").with_columns(expert=pl.lit("twin"))])
    twins = story_of(combine(table)).whole.experts.filter(col("name") != "poor")
    assert twins["regret"][0] == twins["regret"][1]


def test_the_only_expert_of_a_series_is_never_called_needless():
    table = points(series=2)
    loner = table.filter(series="s1", expert="poor").with_columns(expert=pl.lit("loner"))
    found = story_of(combine(pl.concat([table.filter(series="s0"), loner]))).dropping
    trial = next(trial for trial in found.trials if trial.contest.name == "loner")
    assert (trial.alone, trial.contest.change, trial.needless) == (120, 0, False)


def test_a_small_budget_goes_to_the_most_and_least_promising_who_remain(monkeypatch):
    monkeypatch.setattr(dropping, "FEWEST_TRIED", 2)
    table = points({"gone": 0.1, "sharp": 1, "fair": 3, "middling": 4, "poor": 9})
    table = table.filter((col("expert") != "gone") | (col("time").rank("dense") < 70))
    found = dropping.Dropping(story_of(combine(table)).whole, work=0)
    assert {trial.contest.name for trial in found.trials} == {"sharp", "poor"}


def test_weights_are_the_results_own_and_absences_are_blank():
    result = combine(ragged(rounds=60))
    shown = result.plot.roster().data.select(
        col("start").dt.date().alias("time"), "expert", "weight"
    )
    assert shown.sort("time", "expert").equals(result.weights.drop("series").sort("time", "expert"))


def test_grouping_small_experts_loses_no_weight():
    table = points({f"e{n}": 1 + n / 50 for n in range(400)}, rounds=250)
    table = table.filter(col("expert").str.slice(1).cast(int) < 5 + 2 * col("time").rank("dense"))
    stack = combine(table).plot.weights().data
    assert stack["expert"].n_unique() == 11
    assert stack["start"].n_unique() <= 120
    np.testing.assert_allclose(stack.group_by("start").agg(col("high").max())["high"], 1)


def test_no_step_is_drawn_across_a_pause():
    table = points(rounds=400).filter(col("time").dt.year() != 2027)
    roster = combine(table).plot.roster().data
    assert (roster["end"] - roster["start"]).max() < timedelta(weeks=10)


def test_regret_paths_end_at_the_scores_regret():
    result = combine(ragged(series=3, noise={"a": 1, "fair": 1.1, "c": 1.2}), delay=2)
    ends = result.plot.regret().data.group_by("rival").agg(col("regret").last())
    expected = dict(result.scores["name", "regret"].rows())
    assert ends.height == 5
    for name, regret in ends.rows():
        assert regret == pytest.approx(expected[name.removeprefix("the ")])


@pytest.mark.parametrize("delay", [1, 3])
def test_a_series_certificate_path_is_the_array_runs(delay):
    table = points(series=2, rounds=80).filter(
        (col("expert") != "sharp") | (col("time").rank("dense") > 9)
    )
    found = story_of(combine(table, CERTIFIED, delay=delay)).regrets[1]
    wide = table.filter(series="s1").pivot("expert", index=["time", "outcome"], values="forecast")
    run = hr.combine(
        wide["sharp", "fair", "poor"].to_numpy(), wide["outcome"], CERTIFIED, delay=delay
    )
    assert found.toughest["name"] == "sharp"
    np.testing.assert_allclose(found.ledger["certificate"], run.certificate_path[9:, 0])
    np.testing.assert_allclose(found.ledger["regret"], run.regret_path[9:, 0])
    assert found.ceiling == pytest.approx(run.certificate[0])


def test_a_rule_without_a_certificate_is_shown_none():
    found = story_of(combine(points(), "mlpol")).regrets[0]
    assert (found.ceiling, found.ceiling_share, found.ledger) == (None, None, None)


def test_the_certificate_is_said_as_a_share_of_the_experts_own_loss():
    result = combine(points(), "auto")
    found = story_of(result).regrets[0]
    row = result.scores.filter(name=found.toughest["name"]).row(0, named=True)
    share = row["certificate"] / (row["loss"] * row["forecasts"])
    assert found.ceiling_share == f"{np.ceil(100 * share):.0f}%"


def test_the_forecast_is_the_tables_with_the_experts_range():
    table = points(waiting=2)
    result = combine(table)
    shown = result.plot.forecast().data
    np.testing.assert_allclose(shown["combined"], result.table["combined"])
    lowest = table.group_by("time").agg(col("forecast").min()).sort("time")["forecast"]
    np.testing.assert_allclose(shown["lowest"], lowest)
    assert shown["waiting"].arg_true().to_list() == [118, 119]


def test_a_wild_forecast_does_not_set_the_scale():
    table = points()
    table[100, "forecast"] = 1e88
    now = story_of(combine(table, "auto")).views[0].forecast
    assert now.cut
    assert now.frame["ceiling"].max() < 200
    assert now.frame["highest"].max() == 1e88


def test_a_days_items_are_drawn_at_their_hours():
    hours = [datetime(2025, 1, 1) + timedelta(hours=n) for n in range(24 * 30)]
    table = pl.DataFrame({"time": hours, "a": 1.0, "b": 3.0, "outcome": np.arange(24.0 * 30)})
    shown = combine(table, round="1d").plot.forecast().data
    assert shown["time"].to_list() == hours[-400:]
    assert shown["outcome"].to_list() == table["outcome"].to_list()[-400:]


HOURS = pl.datetime_range(datetime(2024, 10, 24), datetime(2024, 10, 27, 5), "1h", eager=True)


@pytest.mark.parametrize(
    ("keys", "options", "labels"),
    [
        ({"time": HOURS}, {"round": "1d"}, ["2024-10-27 00:00", "2024-10-27 03:00"]),
        ({"time": HOURS}, {"round": "6h"}, ["2024-10-27 00:00", "2024-10-27 03:00"]),
        (
            {"time": HOURS.dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Paris")},
            {"round": "1d"},
            ["2024-10-27 02:00 CEST", "2024-10-27 04:00"],
        ),
        (
            {"time": HOURS.dt.date(), "hour": HOURS.dt.hour()},
            {"item": "hour"},
            ["2024-10-27 · hour 0", "2024-10-27 · hour 3"],
        ),
    ],
)
def test_waiting_forecasts_are_named_by_their_own_keys(keys, options, labels):
    table = pl.DataFrame(keys).with_columns(a=1.0, b=3.0, outcome=pl.Series([2] * 70 + [None] * 8))
    waiting = story_of(combine(table, **options)).views[0].forecast.waiting["Forecast"]
    assert waiting[[2, 5]].to_list() == labels
    assert not waiting.str.contains("(", literal=True).any()


def test_each_target_time_shows_its_latest_forecast():
    rows = [(t, t + h, 10.0 * t + h, 10.0 * t + h, 1.0) for t in range(5) for h in (1, 2, 3)]
    table = pl.DataFrame(rows, ["time", "target_time", "a", "b", "outcome"], orient="row")
    shown = combine(table).plot.forecast().data
    assert shown["time"].to_list() == [1, 2, 3, 4, 5, 6, 7]
    assert shown["combined"].to_list() == pytest.approx([1, 11, 21, 31, 41, 42, 43])


@pytest.mark.parametrize("spread", [1, 0.4])
def test_quantile_calibration_is_the_normal_distributions(spread):
    shown = combine(quantiles(spread, rounds=3000)).plot.calibration().data
    expected = [NormalDist().cdf(NormalDist(0, spread).inv_cdf(level)) for level in LEVELS]
    ours = shown.filter(forecaster="the combination")
    np.testing.assert_allclose(ours["observed"], expected, atol=0.025)


def test_probability_calibration_counts_what_happened():
    said = np.tile([[0.2, 0.2], [0.9, 0.9]], (20, 1))
    run = hr.combine(said, np.tile([1, 1, 0, 1], 10), "mean", hr.losses.Square(bounds=(0, 1)))
    ours = run.plot.calibration().data.filter(forecaster="the combination")
    np.testing.assert_allclose(ours["stated", "observed", "count"], [[0.2, 0.5, 20], [0.9, 1, 20]])


def test_faults_count_gaps_repeats_and_fenced_values():
    table = points({"a": 1, "b": 1, "c": 1, "d": 1, "e": 1})
    table[300, "forecast"] = 1e9
    table = pl.concat([table[:51], table[52:], table[:1]])
    found = " ".join(faults(source_of(combine(table, "auto"))))
    assert "sat out 1 round in all" in found
    assert "repeat" in found
    assert "(fenced)" in found


def test_the_picker_offers_the_largest_best_and_worst():
    table = points(series=40, rounds=30)
    result = combine(table)
    errors = result.table.join(
        table.group_by("series", "time").agg(mean=col("forecast").mean()), ["series", "time"]
    )
    ours, mean = (((col(name) - col("outcome")) ** 2).sum() for name in ("combined", "mean"))
    totals = errors.group_by("series").agg(loss=ours, ratio=ours / mean)
    picks = dict(story_of(result).overview.picks.group_by("group").agg("name").rows())
    assert picks["Largest"] == totals.sort("loss", descending=True)["series"][:5].to_list()
    assert picks["Best"] == totals.sort("ratio")["series"][:5].to_list()
    assert picks["Worst"] == totals.sort("ratio", descending=True)["series"][:5].to_list()


def test_an_array_run_tells_the_same_story_as_its_table():
    table = ragged().filter(col("time").rank("dense") != 50).with_columns(col("time").rank("dense"))
    wide = table.pivot("expert", index=["time", "outcome"], values="forecast").sort("time")
    forecasts = np.insert(wide["sharp", "fair", "poor"].to_numpy(), 70, np.nan, axis=0)
    run = hr.combine(forecasts, np.insert(wide["outcome"].to_numpy(), 70, 5), "mlpol", delay=2)
    ours, expected = (each.plot.scores().data for each in (run, combine(table, delay=2)))
    np.testing.assert_allclose(ours["change", "low", "high"], expected["change", "low", "high"])


def test_numbers_read_well():
    values = [1234567.8, 999.96, 5.81, -0.00012345, 0.0, 1e88, 12, None, math.nan]
    assert list(map(figure, values)) == [
        *("1,234,568", "1,000", "5.810", "−0.0001234", "0", "1.000e+88", "12", "–", "–")
    ]
    shares = [0.314, -0.0314, 0.00031, -1e-9, 0.0, 1e80, math.nan]
    assert [percent(share, signed=True) for share in shares] == [
        *("+31%", "−3.1%", "+0.03%", "0.00%", "0%", "+1e+82%", "–")
    ]


def test_the_only_expert_at_a_level_is_never_called_needless():
    table = quantiles().filter((col("level") < 0.9) | (col("expert") == "b"))
    assert [trial.contest.name for trial in story_of(combine(table)).dropping.needless] == ["a"]


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize(("step", "options"), [("1d", {}), ("1h", {"round": "1d"}), ("15m", {})])
def test_times_are_those_of_the_tables_own_clock(page_of, text, step, options):
    ends = datetime(2024, 10, 25), datetime(2024, 10, 29)
    times = pl.datetime_range(*ends, step, time_zone="Europe/Paris", eager=True)
    table = pl.DataFrame({"time": times.dt.to_string() if text else times})
    result = combine(table.with_columns(a=1.0, b=3.0, outcome=1.5), delay=1, **options)
    assert "2024-10-25 to 2024-10-29 rule" in words(page_of(result))
    steps = result.plot.weights().data
    assert (steps["start"] <= steps["end"]).all()


def test_an_outcome_that_the_loss_cannot_judge_is_not_waiting():
    run = hr.combine(np.ones((4, 2)), [1, 0, 2, np.nan], "mlpol", "percentage")
    assert story_of(run).views[0].forecast.waiting_count == 1

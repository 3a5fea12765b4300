"""Bands, contexts, shadow experts and alerts, on the page and in `explain`."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from polars import col

import hedgerow as hr
from hedgerow.report.wording import figure, percent
from tests.report.cases import everything, noise, weather
from tests.report.samples import combine, points, words


@pytest.fixture(scope="module")
def result():
    return everything()


@pytest.fixture(scope="module")
def text(case_page):
    return words(case_page("everything"))


def test_the_band_is_the_tables(result, text):
    shown, table = result.plot.forecast("s1").data, result.table.filter(series="s1")
    ends = ["combined-lo-90", "combined-lo-50", "combined-hi-50", "combined-hi-90"]
    drawn = shown["outer_low", "inner_low", "inner_high", "outer_high"]
    np.testing.assert_allclose(drawn, table[ends].tail(drawn.height))
    waiting = table[*ends[:2], "combined", *ends[2:]].row(-1)
    assert " ".join(figure(each, 5) for each in waiting) in text


def test_the_bands_calibration_counts_the_outcomes_inside(result, text):
    shown = dict(result.plot.calibration().data["stated", "observed"].rows())
    for width in (50, 90):
        inside = col("outcome").is_between(f"combined-lo-{width}", f"combined-hi-{width}")
        share = result.table.select(inside.mean()).item()
        assert shown[width / 100] == pytest.approx(share)
        score = result.scores[f"interval_score_{width}"][0]
        assert f"{width}% {percent(share)} {figure(score)}" in text


def test_a_lone_level_shows_its_coverage(page_of):
    result = combine(points(), loss=hr.losses.Pinball(0.9))
    share = (result.table["outcome"] <= result.table["combined"]).mean()
    assert f"up to the 0.9 quantile {percent(share)}" in words(page_of(result))


def test_each_context_shows_its_own_weights(result, text):
    shown = result.plot.contexts(series="s0").data
    weights = result.weights.filter(series="s0").join(weather()["time", "sky"].unique(), "time")
    for sky, expert in {"calm": "fair", "storm": "sharp"}.items():
        own = weights.filter(sky=sky, expert=expert)["weight"]
        leader = shown.filter(value=sky).top_k(1, by="weight")["expert", "weight"].row(0)
        assert leader == (expert, pytest.approx(own[len(own) // 2 :].mean()))
    assert "By sky" in text


def test_explain_says_who_is_trusted_in_the_context(result):
    weights = result.weights.filter(series="s0")
    for day, sky in weather()["time", "sky"].unique().sort("time").tail(3).rows():
        expert, weight = weights.filter(time=day).top_k(1, by="weight")["expert", "weight"].row(0)
        said = str(result.explain(day, series="s0"))
        assert f"Where sky is {sky}, the most weight went to {expert} ({percent(weight)})" in said
        assert ("For the earlier forecast, sky was" in said) == (day != result.table["time"].max())


@pytest.mark.parametrize(
    ("context", "values"),
    [
        (["wet", None, "dry"] * 20, ["missing", "dry", "wet"]),
        ([10, 9, np.nan] * 20, ["missing", "9", "10"]),
        (np.arange(60) + 100.0, [f"{low} to {low + 11}" for low in range(100, 160, 12)]),
    ],
)
def test_an_array_runs_band_and_contexts(context, values):
    run = hr.combine(noise(60, 2), noise(60), intervals=80, context=context, row_weight=range(60))
    assert run.plot.contexts().data["value"].unique(maintain_order=True).to_list() == values
    np.testing.assert_allclose(run.plot.forecast().data["outer_high"], run.intervals["hi-80"])
    assert "Where context 0 is " in str(run.explain())


def test_a_shadow_expert_is_marked_and_changes_nothing_that_is_shown(result, text):
    row = result.scores.filter(name="trial").row(0, named=True)
    assert "trial (shadow) 0% " in text
    assert f"{row['forecasts']} {figure(row['loss'])} {figure(row['combined_loss'])}" in text
    added = everything(shadow=None).scores["loss"][0]
    assert f"{figure(row['combined_loss'])} {figure(added)} yes" in text
    assert "without each of 3 experts" in text
    plain = everything(shadow=None, ignore="trial")
    assert str(result.explain()) == str(plain.explain())
    assert result.plot.forecast().data.equals(plain.plot.forecast().data)
    assert result.plot.scores().data.equals(plain.plot.scores().data)
    assert result.plot.regret().data.equals(plain.plot.regret().data)


def test_the_timeline_has_every_alert_at_its_time(result, text):
    marks = result.plot.alerts().data.filter(col("alerts") > 0)
    assert marks["alerts"].sum() == result.alerts.height
    for day, kind in result.alerts["time", "kind"].drop_nulls().rows():
        assert marks.filter(col("start") <= day, col("end") > day, kind=kind).height == 1
    assert f"Alert: {result.alerts.filter(kind='absent')['message'][-1]}" in text


def test_alerts_are_drawn_on_the_tables_own_clock():
    ends = datetime(2024, 1, 1), datetime(2024, 3, 1)
    days = pl.datetime_range(*ends, "1d", time_zone="Asia/Tokyo", eager=True)
    table = pl.DataFrame(noise(len(days), 4), ["a", "b", "c", "outcome"]).with_columns(time=days)
    table[50, "a"] = None
    marks = combine(table).plot.alerts().data.filter(col("alerts") > 0, kind="absent")
    assert marks["start"].to_list() == [datetime(2024, 2, 20)]

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars import col
from polars.testing import assert_frame_equal

import hedgerow as hr
from tests.mornings import FAULTS, ROLES, VENDORS, changed, day, found, prices


def alerts_of(table, **options):
    return hr.combine_table(table, **(ROLES | options)).alerts


def troubled(days=160):
    table = prices(days)
    for k, (inject, _) in enumerate(FAULTS.values()):
        table = inject(table, 15 + 13 * k)
    return table


def shops(count, days, seed=0):
    rng = np.random.default_rng(seed)
    level = rng.uniform(50, 500, (count, 1)) * rng.normal(1, 0.1, (count, days))
    numbers = {name: (level * rng.normal(1, 0.05, level.shape)).ravel() for name in "abcy"}
    dates = pl.Series([day(k) for k in range(days)]).gather(np.tile(np.arange(days), count))
    return pl.DataFrame({"shop": np.arange(count).repeat(days), "date": dates, **numbers})


SHOPS = {"series": "shop", "item": None, "outcome": "y", "delay": 1}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_found_on_its_first_day_after_two_weeks(fault):
    inject, expected = FAULTS[fault]
    alerts = alerts_of(inject(prices(16), 14))
    assert found(alerts, 14) == expected
    assert alerts["time"].min() == day(14)


def test_sound_days_have_no_alert():
    alerts = alerts_of(prices(365))
    assert alerts.is_empty()
    assert alerts.columns == ["time", "expert", "kind", "message"]


def test_a_lasting_fault_is_told_each_day_and_then_taken_as_usual():
    table = changed(prices(70), 20, ["v0"], lambda x: x * 1e3, days=50)
    alerts = alerts_of(changed(table, 20, ["v1"], lambda _: None, days=50))
    assert alerts.filter(kind="wild")["time"].to_list() == [day(k) for k in range(20, 50)]
    assert alerts.filter(kind="absent")["message"].to_list() == [
        "'v1' gave no forecast.",
        *(f"'v1' gave no forecast, for {k} rounds now." for k in range(2, 31)),
    ]


@pytest.mark.parametrize("is_tidy", [True, False])
def test_missing_vendors_and_hours_are_told_for_a_month(is_tidy):
    table = changed(prices(60), 21, VENDORS[1:], lambda _: None, days=39)
    table = table.filter((col("date") < day(21)) | (col("hour") < 12))
    for k in range(0 if is_tidy else 7):
        table = changed(table, 13 + k, [VENDORS[k]], lambda x: x * 1e3)
    alerts, month = alerts_of(table), {day(k) for k in range(21, 51)}
    assert {*alerts.filter(kind="absent")["time"]} == month
    assert {*alerts.filter(kind="short")["time"]} == month
    assert alerts.filter(kind="absent", expert="v7").height == (30 if is_tidy else 3)


def test_each_newcomer_is_told_until_joining_is_the_custom():
    joins = {f"new{at}": pl.when(col("date") >= day(at)).then("v0") for at in range(15, 60, 3)}
    alerts = alerts_of(prices(60).with_columns(**joins))
    assert alerts.filter(kind="newcomer")["time"].to_list() == [day(k) for k in (15, 18, 21, 24)]


@pytest.mark.parametrize("fault", ["too large", "yesterday's", "seven of eight missing"])
def test_one_fault_does_not_hide_the_next(fault):
    table, (inject, expected) = prices(30), FAULTS[fault]
    for at in 15, 20, 25:
        table = inject(table, at)
    assert found(alerts_of(table), 20) == expected
    assert {kind for _, kind in found(alerts_of(table), 25)} == {kind for _, kind in expected}


def test_habits_are_no_alerts_but_a_break_with_them_is():
    weekend = col("date").dt.weekday() > 5
    table = prices(90).with_columns(
        v0=pl.when(~weekend).then("v0"), v1=col("v1").mean().over("date"),
        price=pl.when(~weekend).then("price"),
    )  # fmt: skip
    table = table.filter((col("date") != day(84)) | (col("hour") != 2))  # The clocks go forward.
    assert alerts_of(table).is_empty()
    assert found(alerts_of(changed(table, 60, ["v1"], lambda x: x * 0)), 60) == {("v1", "flat")}
    assert found(alerts_of(changed(table, 60, ["v2"], lambda _: None)), 60) == {("v2", "absent")}


@pytest.mark.parametrize("experts", [["v4"], ["v3", "v4"]])
def test_the_wild_one_is_named_where_no_majority_can_tell(experts):
    table = FAULTS["too large"][0](prices(20), 19).filter(hour=0).drop_nulls()
    table = table.with_columns(price=pl.when(col("date") < day(19)).then("price"))
    assert found(alerts_of(table, experts=experts), 19) == {("v4", "wild")}


def test_an_expert_that_leaves_the_others_is_wild():
    alerts = alerts_of(changed(prices(30), 29, ["v0"], lambda x: x + 25))
    assert found(alerts, 29) == {("v0", "wild")}


def test_outcomes_that_stay_away_have_shifted():
    alerts = alerts_of(changed(prices(60), 40, ["price"], lambda x: x + 8, days=20))
    assert set(alerts["kind"]) == {"shifted"}
    assert alerts["time"][0] == day(44)


def test_an_outcome_that_no_round_has_used_has_no_time():
    alerts = alerts_of(changed(prices(20), 19, ["price"], lambda x: x * 1e3))
    assert alerts.select("time", "kind").rows() == [(None, "wild")]


def test_a_combination_that_falls_behind_the_mean_is_told():
    # The rule follows the early leader long after it has become the worst.
    table = prices(120).with_columns(v0=col("price") + col("v0") / 100)
    table = changed(table, 90, ["v0"], lambda x: x + 10, days=30)
    frozen = hr.rules.Hedge(eta=1)
    behind = alerts_of(table.with_columns(col(VENDORS[1:]) + 4 * (-1) ** col("hour")), rule=frozen)
    assert day(90) < behind.filter(kind="behind")["time"].min() < day(115)
    assert alerts_of(table).filter(kind="behind").is_empty()


def test_a_round_that_nobody_forecast_is_an_alert():
    table = changed(prices(3), 2, [*VENDORS, "price"], lambda _: None)
    assert alerts_of(table).rows() == [(day(2), None, "absent", "No expert gave a forecast.")]


def test_alerts_do_not_look_ahead_and_owe_nothing_to_presentation():
    table = troubled()
    whole = alerts_of(table)
    assert set(whole["kind"]) >= {kind for _, pairs in FAULTS.values() for _, kind in pairs}
    for cut in 15, 67, 135:
        early = alerts_of(table.filter(col("date") <= day(cut)))
        assert_frame_equal(early, whole.filter(col("time") <= day(cut)))
    other = table.with_columns(pl.exclude("date", "hour") * 1e-9).sample(
        fraction=1, shuffle=True, seed=0
    )
    other = other.unpivot(
        index=["date", "hour", "price"], variable_name="expert", value_name="forecast"
    )
    assert set(alerts_of(other).drop("message").rows()) == set(whole.drop("message").rows())


def test_a_revised_outcome_is_judged_as_first_published():
    table = prices(30)
    first = table.select("date", "hour", "price", as_of=col("date") + timedelta(1))
    revised = first.filter(date=day(20)).with_columns(col("price") * 1e3, as_of=day(28))
    outcomes = pl.concat([first, revised])
    assert alerts_of(table.drop("price"), outcomes=outcomes).is_empty()


def test_one_broken_feed_is_one_alert_and_one_broken_series_is_named():
    table = changed(shops(2000, 25), 20, ["a"], lambda x: x * 1e3)
    table = changed(
        table, 22, ["b"], lambda x: pl.when(col("shop") == 7).then(x * 1e3).otherwise(x)
    )
    table = table.filter((col("date") != day(24)) | (col("shop") < 900))
    alerts = alerts_of(table, **SHOPS)
    assert alerts.drop("message").rows() == [
        (day(20), None, "a", "wild"),
        (day(22), 7, "b", "wild"),
        (day(24), None, None, "short"),
    ]
    assert "in 2,000 of 2,000 series" in alerts["message"][0]
    assert alerts["message"][2] == "Only 900 of the usual 2,000 series were forecast."


def test_a_series_column_may_have_a_name_of_ours_and_frames_keep_their_kind():
    table = changed(shops(2, 20), 19, ["a"], lambda _: None).rename({"shop": "kind"})
    alerts = alerts_of(table.to_pandas(), **SHOPS | {"series": "kind"})
    assert [*alerts] == ["time", "series_kind", "expert", "kind", "message"]
    assert alerts["kind"].tolist() == ["absent"]


@pytest.mark.parametrize("rule", ["mean", "auto"])
def test_daily_runs_give_the_alerts_of_a_backtest(tmp_path, rule):
    table = changed(shops(3, 24), 14, ["a"], lambda x: x * 1e3, days=3)
    table = changed(changed(table, 15, ["y"], lambda x: x * 1e3), 19, ["b"], lambda _: None)
    table = changed(table, 20, ["y"], lambda _: None)
    # This shop's wild outcome falls due on a day that it skips.
    table = table.filter((col("date") != day(17)) | (col("shop") != 1))
    options = ROLES | SHOPS | {"delay": "2d", "rule": rule}
    starts = [0, 13, 15, 16, 17, 18, 19, 22]
    parts = table.with_columns(run=sum(col("date") >= day(k) for k in starts)).sort("run")
    daily = [
        hr.combine_table(part, state=tmp_path / "state.db", **options).alerts
        for part in parts.partition_by("run", include_key=False)
    ]
    whole = hr.combine_table(table, **options).alerts
    assert set(whole["kind"]) == {"wild", "absent", "overdue"}
    assert_frame_equal(pl.concat(daily).drop_nulls("time"), whole)


@pytest.mark.parametrize("case", ["hub_covid", "retail_grocery", "survey_ecb", "price_pjm"])
def test_sound_real_panels_seldom_have_an_alert(shared, case):
    table = pl.read_parquet(shared / f"arena/{case}.parquet")
    alerts = hr.combine_table(table, rule="mean").alerts
    assert alerts["time"].n_unique() <= table["time"].n_unique() / 50


def test_a_withheld_forecast_is_an_alert_from_the_first_round_on():
    table = changed(prices(2), 0, VENDORS[2:], lambda x: pl.when(col("hour") > 3).then(x))
    assert alerts_of(table, min_experts=3).rows() == [
        (day(0), None, "withheld", "Too few experts took part, so 4 of 24 items got no forecast.")
    ]


def test_a_shadow_raises_no_alert():
    table = changed(FAULTS["too large"][0](prices(20), 15), 17, ["v4"], lambda _: None)
    assert alerts_of(table).height == 2
    assert alerts_of(table, shadow="v4").is_empty()

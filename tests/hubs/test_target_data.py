import shlex
from datetime import date, timedelta

import polars as pl
import pytest

import hedgerow as hr
from tests.hubs.conftest import CENTRES, CHANCE, LAST, ROUNDS, SPREAD, WEEK, output

DAY = timedelta(days=1)


def expected(outcomes=(100,) * 6, delay=1):
    """The last median, by the array interface."""
    said = [[[centre + step for step in SPREAD.values()] for centre in CENTRES.values()]] * 6
    run = hr.combine(said, list(outcomes), rule="mlpol", levels=[*SPREAD], delay=delay)
    return [pytest.approx(run.predictions[-1][1])]


def test_dated_snapshots_are_vintages_and_come_before_final_data(hub):
    hub.configure().forecast().observe(file="latest.csv", observation=160)
    for n, day in enumerate(ROUNDS, 1):
        hub.observe(ROUNDS[:n], f"snapshots/{day + 4 * DAY}-hosp.csv")
    hub.observe(file=f"archive/hosp_{LAST + WEEK:%Y%m%d}.csv", observation=160)
    assert hub.median() == expected()


def test_a_file_named_after_its_last_date_is_out_a_step_later(hub):
    hub.configure(horizon=[1]).forecast()
    for day in ROUNDS:
        hub.observe([day], f"{day}.csv")
    assert hub.median() == expected(delay=2)


def test_one_dated_file_is_final_data_and_late_vintages_are_pointed_out(hub):
    hub.configure().forecast().observe(file=f"{LAST + WEEK}-hosp.csv")
    assert hub.median() == expected()
    assert hub.observe(file=f"{LAST + 2 * WEEK}-hosp.csv").median() == [pytest.approx(130)]
    assert "6 rounds had few or no new outcomes" in hub.said


def test_an_outcome_published_early_is_used_early(hub):
    def dated(task):
        return task | {"target_end_date": task["origin"] + 4 * DAY}

    hub.configure(horizon=[2], target_end_date=[], entry={"derived_task_ids": ["target_end_date"]})
    rows = [{"date": day + 4 * DAY, "as_of": day + 6 * DAY, "observation": 100} for day in ROUNDS]
    hub.forecast(derive=dated).put("target-data/time-series.csv", rows)
    assert hub.median() == expected(delay=1)
    assert hub.median("--target-columns", "as_of=") == expected(delay=3)


def test_nothing_after_the_last_data_date_is_learnt(hub):
    hub.configure(entry={"last_data_date": ROUNDS[1]}).forecast().observe()
    assert hub.median() == expected([100, 100, *[float("nan")] * 4])


def test_a_withdrawn_outcome_is_neither_learnt_nor_scored(hub):
    rows = [{"date": day, "as_of": day + DAY, "observation": 100} for day in ROUNDS]
    rows[1]["observation"] = 9999
    rows.append({"date": ROUNDS[1], "as_of": ROUNDS[3], "observation": None})
    hub.configure().forecast().put("target-data/time-series.csv", rows)
    assert hub.median() == expected([100, float("nan"), 100, 100, 100, 100])
    assert hub.scores()["forecasts"].unique().to_list() == [5]


def test_a_week_may_end_the_day_before_the_next_round(hub):
    hub.configure(horizon=["1 wk"]).forecast().observe([day + 6 * DAY for day in ROUNDS])
    assert hub.median() == expected(delay=2)


MONTH_ENDS = [date(2024, month, 1) - DAY for month in range(2, 9)]


@pytest.mark.parametrize("by_horizon", [True, False])
@pytest.mark.parametrize("named_by", [MONTH_ENDS, [day.replace(day=1) for day in MONTH_ENDS]])
def test_months_of_any_length_are_one_series(hub, by_horizon, named_by):
    def dated(task):
        return task | {"target_date": MONTH_ENDS[MONTH_ENDS.index(task["origin"]) + 1]}

    if by_horizon:
        hub.configure(rounds=MONTH_ENDS[:6], unit="month", horizon=[1]).forecast()
    else:
        hub.configure(rounds=MONTH_ENDS[:6], unit="month", horizon=None, target_date=MONTH_ENDS)
        hub.forecast(derive=dated, target_date=None)
    assert hub.observe(named_by).median() == expected(delay=2)


def test_a_target_with_no_date_is_learnt_only_from_vintages(hub):
    rows = [{"origin": day, "as_of": day + WEEK, "observation": 100} for day in ROUNDS]
    hub.configure(horizon=None).forecast().put("target-data/time-series.csv", rows)
    assert hub.median() == expected()
    assert hub.median("--target-columns", "as_of=") == [pytest.approx(130)]
    assert "nothing is learnt" in hub.said


def wide(days, value=100, **names):
    row = {"region": "A", "flu": value, "rsv": 260 - value}
    return [{"week": day} | {names.get(k, k): v for k, v in row.items()} for day in days]


def test_a_column_for_each_target_in_files_that_overlap(hub):
    hub.configure(target=["wk flu", "wk rsv"], location=["A", "B"]).forecast(location=["A"])
    hub.put("target-data/2024/data.csv", wide(ROUNDS[:2]) + wide(ROUNDS[2:3], 7))
    hub.put("target-data/2025/data.csv", wide(ROUNDS[2:]))
    hub.put("target-data/places.csv", [{"region": "A", "population": 5}])
    assert hub.median() == expected() + expected([160] * 6)
    assert "places.csv" in hub.said


def test_a_file_for_each_target(hub):
    hub.configure(target=["wk flu", "wk rsv"]).forecast()
    hub.observe(file="flu.csv", target=None).observe(file="rsv.csv", target=None, observation=160)
    assert hub.median() == expected() + expected([160] * 6)


def test_an_unsafe_guess_is_offered_as_a_flag(hub):
    hub.configure(target=["wk flu", "wk rsv"]).forecast()
    hub.put("target-data/data.csv", wide(ROUNDS, rsv="syncytial"))
    flag = shlex.split(hub.refusal().splitlines()[0].partition("Check and add: ")[2])
    assert hub.median(*flag) == expected() + expected([160] * 6)


def test_versions_under_another_name_are_offered_as_a_flag(hub):
    rows = [
        {"date": day, "value": value, "issue": day + wait}
        for day in ROUNDS
        for value, wait in ((100, DAY), (160, 9 * WEEK))
    ]
    hub.configure().forecast().put("target-data/data.csv", rows)
    flag = shlex.split(hub.refusal().splitlines()[0].partition("check and add: ")[2])
    assert hub.median(*flag) == expected()


def test_a_location_without_outcomes_is_named_and_one_without_its_zero_is_found(hub):
    hub.configure(location=["06", "US"]).forecast().observe(location=6)
    assert hub.median()[:1] == expected()
    assert "no outcome for location 'US'" in hub.said


def test_hives_null_partition_and_spaces(hub):
    hub.configure().forecast()
    hub.observe(file="oracle-output/horizon=__HIVE_DEFAULT_PARTITION__/0.csv", observation=" 100 ")
    path = f"hub/model-output/t-good/{LAST}-t-good.csv"
    pl.read_csv(path).with_columns(pl.format(" {} ", "value")).write_csv(path)
    assert hub.median() == expected()


def test_a_message_names_only_flags_that_hub_has(hub):
    message = hub.configure().forecast().observe(observation="oops").refusal()
    assert "'oops'" in message
    assert "--" not in message


def test_the_reason_why_nothing_is_learnt_is_given(hub):
    hub.configure(horizon=None, lead=[1]).forecast().observe().submission()
    assert "no task id called horizon or target_end_date" in hub.said
    hub.configure({"pmf": output(["low", "high"], CHANCE)})
    hub.forecast(lambda *_: [("pmf", "low", 0.5), ("pmf", "high", 0.5)]).submission()
    assert "no oracle-output" in hub.said

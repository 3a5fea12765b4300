import json
from pathlib import Path

import polars as pl
import pytest
from polars import col

from tests.mornings import FAULTS, changed, day, prices, real_prices

FIRST = ["--time", "date", "--item", "hour", "--outcome", "price", "--rule", "mean"]
JOB = [
    "combine",
    "today.csv",
    "--state",
    "desk.db",
    "--pending",
    "-o",
    "out.csv",
    "--json",
    "run.json",
]


def write_file(table, first, last=None):
    """The forecasts of some days, and each one's outcomes but the last's, which come tomorrow."""
    today = col("date") == day(first if last is None else last)
    rows = table.filter(
        col("date").is_between(day(first - 1), day(first if last is None else last))
    )
    rows = rows.with_columns(price=pl.when(~today).then("price"))
    rows.drop(c.name for c in rows if c.name == "stray" and not c.count()).write_csv("today.csv")


def told():
    return json.loads(Path("run.json").read_text())


def begin(cli, days=20):
    table = prices(days + 3)
    write_file(table, 0, days - 1)
    assert cli(*JOB, *FIRST).status == 0
    return table


@pytest.mark.parametrize("source", ["real", "generated"])
def test_a_year_of_prices_has_each_fault_found_on_its_first_morning(cli, request, source):
    is_real = source == "real"
    table = real_prices(request.getfixturevalue("shared"), 365) if is_real else prices(60)
    days = dict(zip(FAULTS, range(21, 365, 32) if is_real else (14, 21, 40), strict=False))
    for fault, at in days.items():
        table = FAULTS[fault][0](table, at)
    fed, flags, noisy = 0, FIRST, set()
    for fault, at in [*days.items(), ("the end", 364 if is_real else 59)]:
        write_file(table, fed, at)
        run = cli(*JOB, *flags, "--alerts", "all.parquet")
        fed, flags = at + 1, []
        alerts, expected = told()["alerts"], FAULTS.get(fault, (None, set()))[1]
        assert {(alert["expert"], alert["kind"]) for alert in alerts} == expected, fault
        assert {alert["time"] for alert in alerts} <= {str(day(at))}
        assert (run.status, run.err.count("\nAlert: ")) == (0, len(expected))
        noisy |= set(pl.read_parquet("all.parquet")["time"])
    lasting = {"a stray column": 1, "ten days without outcomes": 10}
    faulty = {str(day(at + k)) for fault, at in days.items() for k in range(lasting.get(fault, 1))}
    assert noisy >= faulty
    assert len(noisy - faulty) <= fed / 50


def test_fail_on_changes_nothing_but_tells_the_scheduler_on_each_bad_morning(cli):
    table = begin(cli)
    before = {name: Path(name).read_bytes() for name in ("desk.db", "out.csv")}
    broken = FAULTS["too large"][0](FAULTS["too large"][0](table, 20), 21)
    for last in 20, 21:
        write_file(broken, 20, last)
        run = cli(*JOB, "--fail-on", "absent,wild", "--report", "page.html")
        assert (run.status, run.out) == (3, "")
        assert "Alert: 'v4' forecast about" in run.err
        assert told()["stopped_by"] == ["wild"]
        assert [alert["time"] for alert in told()["alerts"]] == [str(day(last))]
        assert {name: Path(name).read_bytes() for name in before} == before
        assert {path.name for path in Path().iterdir()} == {*before, "today.csv", "run.json"}
    assert cli(*JOB, "--fail-on", "stale").status == 0
    assert told()["stopped_by"] == []


def test_yesterdays_file_again_is_an_alert_and_leaves_the_forecasts(cli):
    table = begin(cli)
    forecasts = Path("out.csv").read_text()
    assert cli(*JOB, "--fail-on", "any").status == 3
    assert [alert["kind"] for alert in told()["alerts"]] == ["repeated"]

    # The outcomes have come, so nothing is waiting any more.
    table.filter(date=day(19)).write_csv("today.csv")
    assert cli(*JOB[:4], "--fail-on", "any").status == 0
    run = cli(*JOB)
    assert "Alert: Nothing new was fed" in run.err
    assert "out.csv was left as it was" in run.err
    assert Path("out.csv").read_text() == forecasts


def test_yesterdays_file_with_its_outcomes_does_not_pass_for_a_forecast(cli):
    begin(cli).filter(date=day(19)).write_csv("today.csv")
    forecasts = Path("out.csv").read_text()
    assert cli(*JOB, "--fail-on", "repeated").status == 3
    run = cli(*JOB)
    assert "took in 24 outcomes" in run.err
    assert "Alert: No new forecast was fed" in run.err
    assert Path("out.csv").read_text() == forecasts


def test_a_fault_in_any_of_the_days_hourly_rounds_stops_the_run(cli):
    early = col("hour") < 6
    table = changed(prices(4), 3, ["v4"], lambda x: pl.when(early).then(x * 1e3).otherwise(x))
    table = table.with_columns(
        date=col("date").cast(pl.Datetime) + pl.duration(hours="hour"),
        price=pl.when(col("date") < day(3)).then("price"),
    )
    flags = "--time", "date", "--outcome", "price", "--rule", "mean", "--delay", "1d"
    table.drop("hour").write_csv("today.csv")
    assert cli(*JOB, *flags, "--fail-on", "wild").status == 3
    (alert,) = told()["alerts"]
    assert (alert["expert"], alert["time"][11:16]) == ("v4", "05:00")


def test_a_run_of_wild_outcomes_alone_is_stopped(cli):
    outcomes = begin(cli).filter(date=day(19)).select("date", "hour", "price")
    command = [
        "combine",
        "--outcomes",
        "y.csv",
        "--state",
        "desk.db",
        "--fail-on",
        "any",
        "--json",
        "run.json",
    ]
    outcomes.with_columns(col("price") * 1e3).write_csv("y.csv")
    assert cli(*command).status == 3
    outcomes.write_csv("y.csv")
    assert cli(*command).status == 0


def test_a_retired_expert_is_not_missed(cli):
    write_file(begin(cli).drop("v3"), 20)
    assert cli(*JOB, "--fail-on", "absent").status == 3
    cli("state", "desk.db", "--retire", "v3")
    assert cli(*JOB, "--fail-on", "any").status == 0


def test_the_summary_for_a_scheduler(cli):
    Path("t.csv").write_text("time,a,<b>,outcome\n1,10,20,12\n2,10,20,\n")
    assert cli("combine", "t.csv", "--rule", "mean", "--json", "run.json").status == 0
    summary = told()
    assert [*summary] == ["stopped_by", "alerts", "scores", "weights", "notes"]
    assert {row["name"]: row["loss"] for row in summary["scores"]} == {
        "combined": 9, "mean": 9, "median": 9, "a": 4, "<b>": 64
    }  # fmt: skip
    assert summary["weights"] == [{"expert": "a", "weight": 0.5}, {"expert": "<b>", "weight": 0.5}]
    assert summary["notes"] == ["1 item had no outcome, and taught nothing."]


def test_an_unknown_kind_is_refused_before_any_work(cli):
    run = cli("combine", "missing.csv", "--fail-on", "absent,wilde")
    assert run.status == 2
    assert "no kind 'wilde'" in run.err

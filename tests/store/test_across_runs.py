"""What one run's table shows must hold for the next, as it would in one backtest of both."""

from dataclasses import fields
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.store.daily.run import opened
from hedgerow.store.daily.settings import READING, ROLES
from hedgerow.tables.options import Options
from tests.store import contents
from tests.store.feeds import assert_same

DAY = timedelta(days=1)
DAYS = [date(2024, 1, 1) + k * DAY for k in range(40)]


@pytest.fixture
def run(state):
    return lambda *frame, **options: hr.combine_table(*frame, state=state, rule="mlpol", **options)


def panel(**keys):
    frame, rng = pl.DataFrame(keys), np.random.default_rng(0)
    return frame.with_columns(
        **{n: 100 + rng.normal(size=len(frame)) for n in ("a", "b", "outcome")}
    )


def test_every_option_is_remembered(run, state):
    assert {*ROLES, *READING, "loss"} == {field.name for field in fields(Options)}
    said = {"missing": -1.5, "odds": False, "time_zone": "Asia/Tokyo", "ignore": ("b",)}
    run(panel(time=DAYS[:1]), **said)
    run(panel(time=DAYS[1:2]))
    with opened(state) as log:
        assert {name: getattr(log.settings.options, name) for name in said} == said
    with pytest.raises(hr.InputError, match="made with 'Asia/Tokyo'"):
        run(panel(time=DAYS[2:3]), time_zone="Europe/Paris")


@pytest.mark.parametrize("separator", ["\t", ";"])
@pytest.mark.parametrize(
    ("shown", "doubtful"), [("1.200,5", "1.210"), ("12,5", "1.210"), ("1,200.5", "1,210")]
)
def test_the_command_remembers_the_decimal_mark(shown, doubtful, separator, cli):
    for day, cell in enumerate(("7", shown, "8", doubtful)):
        Path("in.csv").write_text(
            f"time,a,outcome\n{day},X,\n".replace(",", separator).replace("X", cell)
        )
        done = cli("combine", "in.csv", "--state", "s.db", "--rule", "mlpol", "--pending")
    assert done.out.splitlines()[1] == "3,1210.0,"


def test_a_table_that_shows_another_mark_is_read_by_it(run):
    def combined(day, a, b):
        return run(pl.DataFrame({"time": day, "a": a, "b": b, "outcome": None})).table["combined"][
            0
        ]

    assert combined(1, "1.000,5", "999,5") == 1000
    assert combined(2, "1.000", "3.000") == 2000
    assert combined(3, "1,000.0", "3,000") == 2000
    assert combined(4, "1.000", "3.000") == 2


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("2024-01-01", datetime(2024, 1, 2), DAYS[:2]),
        ("Jan 1 2024", "2024-01-02", DAYS[:2]),
        (DAYS[0], datetime(2024, 1, 2, 9), [datetime(2024, 1, 1), datetime(2024, 1, 2, 9)]),
        ("Jan 31 2024", "Feb 1 2024", ["Jan 31 2024", "Feb 1 2024"]),
    ],
)
def test_the_history_has_its_times_in_one_form(first, second, expected, run):
    run(panel(time=[first]))
    assert run(panel(time=[second])).history.table["time"].to_list() == expected


def shifted():
    y = np.random.default_rng(1).normal(size=50)
    table = panel(time=DAYS * 2, series=["near"] * 40 + ["far"] * 40)
    return table.with_columns(outcome=np.r_[y[:40], y[3:43]]).sort("time")


def nowcast():
    table = panel(time=[*DAYS[:6], DAYS[6]], target_time=[*DAYS[1:7], DAYS[3]])
    return table.with_columns(pl.col("outcome").first().over("target_time"))


LEAKS = {
    "come again later": (shifted, {}),
    "issued after its": (nowcast, {}),
    "finer than a day": (lambda: panel(time=[datetime(2024, 1, 1, h) for h in range(3)]), {}),
    "come after 'time'": (lambda: panel(time=DAYS[:3], due=DAYS[7:10]), {"keep": "due"}),
    "under an hour": (lambda: panel(time=DAYS[:3]), {"delay": "3m"}),
}


@pytest.mark.parametrize("message", LEAKS)
def test_runs_are_refused_from_the_round_at_which_a_backtest_is(message, run, state):
    make, options = LEAKS[message]
    table = make()
    for time in table["time"].unique().sort():
        try:
            hr.combine_table(table.filter(pl.col("time") <= time), rule="mlpol", **options)
        except hr.InputError:
            break
        run(table.filter(time=time), **options)
    before = state.read_bytes()
    with pytest.raises(hr.InputError, match=message):
        run(table.filter(time=time))
    assert state.read_bytes() == before


def test_outcomes_that_come_once_they_are_known_are_no_leak(run):
    known = pl.col("time") + pl.when(series="far").then(4 * DAY).otherwise(DAY)
    table = shifted().with_columns(known=known)
    for today in DAYS[::3]:
        outcome = pl.when(pl.col("known") <= today).then("outcome")
        last = run(table.filter(pl.col("time") <= today).with_columns(outcome).drop("known"))
    assert last.table.height == table.height


@pytest.mark.parametrize("role", ["known", "as_of"])
@pytest.mark.parametrize(("form", "early"), [(None, False), ("%Y-%m-%d", True), ("%G-W%V", False)])
def test_a_coarse_time_of_publication_waits_as_in_a_backtest(role, form, early, run):
    table = panel(time=[datetime(2024, 1, 5, 9) + k * DAY for k in range(5)])
    when = (pl.col("time") + DAY).dt.date()
    outcomes = table.select(
        "time", "outcome", (when.dt.to_string(form) if form else when).alias(role)
    )
    table = table.drop("outcome")
    for day in range(5):
        last = run(table[day], outcomes=outcomes if early else outcomes[: day + 1])
    whole = hr.combine_table(table, outcomes=outcomes, rule="mlpol").table
    assert whole["combined"][1] == (table["a"][1] + table["b"][1]) / 2
    assert_same(last.history.table, whole)


def test_each_outcome_of_the_repeated_hour_finds_its_own_forecast(run):
    hours = [datetime(2024, 10, 27, h) for h in (0, 1, 2, 2, 3)]
    run(panel(time=hours).with_columns(outcome=None), round="1d", time_zone="Europe/Berlin")
    with pytest.raises(hr.InputError, match="comes twice"):
        run(outcomes=pl.DataFrame({"time": hours[2:3], "outcome": 40.0}))
    for time, outcome in ("2024-10-27 02:00+02:00", 40.0), ("2024-10-27 02:00+01:00", 60.0):
        last = run(outcomes=pl.DataFrame({"time": time, "outcome": outcome}))
    assert last.history.table["outcome"].to_list() == [None, None, 40, 60, None]
    assert last.history.table["time"].to_list() == hours


def test_a_state_takes_a_zone_when_the_clocks_first_go_back(run, state):
    times = [datetime(2024, 10, d, h) for d in range(25, 30) for h in (1, 2, *[2] * (d == 27), 3)]
    table = panel(time=times).with_columns(known=pl.col("time") + DAY / 2)

    def up_to(day, **options):
        outcome = pl.when(pl.col("time").dt.day() < day).then("outcome")
        return run(table.filter(pl.col("time").dt.day() <= day).with_columns(outcome), **options)

    up_to(25, round="1d")
    up_to(26)
    with pytest.raises(hr.InputError, match="time_zone="):
        up_to(27)
    up_to(27, time_zone="Europe/Berlin")
    contents.undo(state)
    last = [up_to(day) for day in (27, 28, 29)][-1]
    whole = hr.combine_table(table, rule="mlpol", round="1d", time_zone="Europe/Berlin")
    assert_same(last.history.table.drop("outcome"), whole.table.drop("outcome"))


def test_layouts_that_are_reshaped(run):
    def day(time, outcome):
        return pl.DataFrame(
            {"time": time, "aH": 0.5, "aA": 0.5, "bH": 0.75, "bA": 0.25, "outcome": outcome}
        )

    table = pl.concat([day(1, "H"), day(2, "A"), day(3, "H")])
    run(table[:2], columns="{expert}{category}")
    run(table[2].with_columns(outcome=None))
    whole = hr.combine_table(table, rule="mlpol", columns="{expert}{category}")
    assert_same(run(table[2]["time", "outcome"]).history.table, whole.table)


def test_a_time_in_several_columns(run):
    table = panel(year=[2023, 2024, 2024], quarter=[4, 1, 2], note=list("xyz"))
    options = {"time": ["year", "quarter"], "keep": "note"}
    for row in table.iter_slices(1):
        run(row.with_columns(outcome=None), **options)
        last = run(outcomes=row["year", "quarter", "outcome"])
    assert_same(last.history.table, hr.combine_table(table, rule="mlpol", **options).table)


def test_nixtlas_forecasts_follow_its_cross_validation_without_a_cutoff(run):
    table = panel(unique_id=["s"] * 4, cutoff=DAYS[:4], ds=DAYS[1:5]).rename({"outcome": "y"})
    run(table[:3])
    expected = hr.combine_table(table, rule="mlpol").table[3].drop("y")
    for _ in range(2):
        assert_same(run(table[3].drop("cutoff", "y")).table.drop("y"), expected)

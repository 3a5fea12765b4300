"""Files of each format, from scripts/make_state_fixtures.py. Every release must open them."""

import shutil
import sqlite3
from contextlib import closing
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest

import hedgerow as hr
from tests.store import contents

#: What the files were fed, and then day 4's outcome and day 5's forecasts.
FORECASTS = [[10, 20], [11, 19], [12, 21], [10, 18], [9, 17]]
OUTCOMES = [12, 13, 11, 10, None]
EACH_FORMAT = pytest.mark.parametrize("number", [1, 2])


@pytest.fixture
def copy(tmp_path):
    return lambda name: shutil.copy(Path(__file__).with_name("fixtures") / name, tmp_path)


def day_five(combiner):
    assert [each[:2] for each in combiner.waiting] == [("shop", 4)]
    combiner.update(10, key=4)
    return combiner.predict({"low": 9, "high": 17}, series="shop")


def expected(rule):
    return pytest.approx(hr.combine(FORECASTS, OUTCOMES, rule).predictions[-1], rel=1e-9)


@EACH_FORMAT
def test_a_tables_state(number, copy):
    today = pl.DataFrame({"time": [4, 5], "low": [10, 9], "high": [18, 17], "outcome": [10, None]})
    result = hr.combine_table(
        today.with_columns(series=pl.lit("shop")), state=copy(f"table-{number}.db")
    )
    assert result.pending["combined"].item() == expected("auto")
    assert result.history.table["outcome"].to_list() == OUTCOMES
    assert result.history.table["combined"][0] == 15


def test_a_file_that_may_only_be_read_is_rebuilt_aside(copy, monkeypatch):
    state = Path(copy("table-1.db"))
    before = state.read_bytes()
    monkeypatch.setattr("os.access", lambda *_: False)
    assert contents.read(state).standings["weight"].sum() == pytest.approx(1)
    assert state.read_bytes() == before


def test_a_repeated_hour_that_was_keyed_a_minute_later(copy):
    """Its runs: noon on the 26th with its outcome, five hours of the 27th, an early outcome."""
    state = Path(copy("autumn-1.db"))
    before = contents.read(state).history
    assert before.table["time"].dt.strftime("%R")[3:5].to_list() == ["02:00", "02:01"]
    hours = [datetime(2024, 10, 27, hour) for hour in (1, 2, 2)]
    outcomes = pl.DataFrame({"time": hours, "outcome": [11.0, 13.0, 14.0]})
    today = pl.DataFrame({"time": datetime(2024, 10, 28, 12), "low": 9, "high": 17})
    after = hr.combine_table(
        today, outcomes=outcomes, state=state, time_zone="Europe/Paris"
    ).history
    assert after.table["outcome"].to_list() == [12, None, 11, 13, 14, None, 15]
    assert after.adjustments[before.adjustments.columns].head(6).equals(before.adjustments)
    contents.undo(state)
    assert contents.read(state).table.equals(before.table)


@EACH_FORMAT
def test_a_services_state(number, copy):
    with hr.Combiner.open(copy(f"service-{number}.db")) as combiner:
        assert combiner.predict({"low": 10, "high": 20}, key=1, series="shop") == 15
        assert day_five(combiner) == expected("auto")


@EACH_FORMAT
def test_a_saved_combiner(number, copy):
    assert day_five(hr.Combiner.load(copy(f"mlpol-{number}.combiner"))) == expected("mlpol")


@pytest.mark.filterwarnings("error")
def test_a_saved_combiner_of_a_rule_that_has_changed_keeps_what_it_learnt(copy):
    combiner = hr.Combiner.load(copy("auto-1.combiner"))
    assert combiner.weights["low"] > 0.6
    assert combiner.regret["high"] < 0
    assert combiner.certificate == {"low": pytest.approx(combiner.regret["low"]), "high": 0}
    assert 8 < day_five(combiner) < 13
    assert combiner.regret["low"] < combiner.certificate["low"]


@pytest.mark.filterwarnings("error")
@EACH_FORMAT
def test_saved_quantiles_keep_what_was_learnt_and_their_waiting_forecast(number, copy):
    combiner = hr.Combiner.load(copy(f"quantiles-{number}.combiner"))
    assert combiner.weights["low"] > 0.6
    issued = combiner.waiting[0].combined
    assert 7 <= issued[0] < issued[1] < issued[2] < 18
    combiner.update(10, key=4)
    assert 8 < combiner.predict({"low": [6, 9, 12], "high": [14, 17, 20]}, series="shop")[1] < 13


@pytest.mark.filterwarnings("error")
def test_the_second_format_keeps_what_was_learnt_and_its_shadows(copy):
    assert hr.Combiner.load(copy("auto-2.combiner")).weights["low"] > 0.6
    assert hr.Combiner.load(copy("mlpol-2.combiner")).shadows == ["new"]
    for name in "table-2.db", "service-2.db":
        history = contents.read(copy(name)).history
        assert history.scores.filter(kind="shadow")["name", "forecasts"].rows() == [("new", 3)]
        assert history.table["combined-hi-80"][-1] > history.table["combined"][-1]


def version(path):
    with closing(sqlite3.connect(path)) as file:
        return file.execute("PRAGMA user_version").fetchone()[0]


def test_a_first_format_table_takes_the_new_features_and_only_then_becomes_the_second(copy):
    state = copy("table-1.db")
    before = contents.read(state).table
    assert version(state) == 1
    late = pl.DataFrame({"series": "shop", "time": 4, "low": 10, "high": 18, "new": 99})
    run = hr.combine_table(
        late.with_columns(outcome=None), state=state, shadow="new", intervals=80, reissue=True
    )
    assert run.table["combined"].item() == pytest.approx(
        hr.combine(FORECASTS[:4], OUTCOMES[:4]).predictions[-1]
    )
    assert "combined-lo-80" in run.table
    assert version(state) == 2
    contents.undo(state)
    assert contents.read(state).table.equals(before)


def test_a_first_format_service_does_likewise(copy):
    state = copy("service-1.db")
    with hr.Combiner.open(state) as combiner:
        issued = combiner.history.table["combined"]
    assert version(state) == 1
    with hr.Combiner.open(state, intervals=80, shadow="new") as combiner:
        answer = day_five(combiner)
        assert (answer, [*answer.intervals]) == (expected("auto"), ["lo-80", "hi-80"])
        assert combiner.history.table["combined"].head(4).equals(issued)
    assert version(state) == 2

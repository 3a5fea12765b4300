"""Times that take several columns, and times that the experts do not share."""

import calendar
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from hedgerow.errors import InputError
from tests.tables.samples import combine, shuffled, wide

STEP = pl.col("time")
MONTHS = pl.Series([calendar.month_name[(step + 9) % 12 + 1] for step in range(12)])


@pytest.mark.parametrize(
    "parts",
    [
        {"YEAR": 2023 + (STEP + 2) // 4, "qtr": (STEP + 2) % 4 + 1},
        {"x": "Q" + (STEP % 4 + 1).cast(pl.String), "jahr": 2023.0 + STEP // 4},
        {"year": 2023 + (STEP + 9) // 12, "month": (STEP + 9) % 12 + 1},
        {"year": 2023 + (STEP + 9) // 12, "name": MONTHS},
        {"Jahr": 2023 + (STEP + 9) // 12, "Monat": (STEP + 9) % 12 + 1},
        {"year": 2025 + (STEP + 47) // 53, "epiweek": (STEP + 47) % 53 + 1},
        {"year": pl.lit(2024), "month": 9 + STEP // 6, "day": 5 + STEP % 6 * 2},
    ],
)
def test_a_time_in_several_columns_orders_the_rounds_and_comes_back_as_written(parts):
    frame, names = wide().with_columns(**parts).drop("time"), list(parts)
    table = combine(shuffled(frame), time=names).table
    expected = frame.select(*names, combine(wide()).table["combined"], "outcome")
    assert_frame_equal(table, expected)
    outcomes = shuffled(frame.select(*names, "outcome"))
    apart = combine(frame.drop("outcome"), time=",".join(names).upper(), outcomes=outcomes)
    assert_frame_equal(apart.table, expected)
    assert apart.predict(frame[-1:].drop("outcome")).columns == [*names, "combined"]


@pytest.mark.parametrize(
    "hour",
    [
        STEP % 24,
        STEP % 24 + 1,
        (STEP % 24 + 1).cast(pl.String) + ":00",
        pl.format("{}:00 - {}:00", STEP % 24, STEP % 24 + 1),
    ],
)
def test_a_days_hours_stay_in_its_round(hour):
    frame = wide(72)
    whole = frame.with_columns(time=datetime(2024, 1, 1) + pl.duration(hours=STEP))
    split = frame.with_columns(date=20240101 + STEP // 24, hour=hour).drop("time")
    result = combine(shuffled(split), time=["date", "hour"], round="1d")
    assert result.table["combined"].equals(combine(whole, round="1d").table["combined"])
    assert_frame_equal(result.table["date", "hour"], split["date", "hour"])


def test_a_quarter_in_two_columns_is_a_target_that_lasts_the_quarter():
    issued = pl.date(2023, 1, 15).dt.offset_by(STEP.cast(pl.String) + "mo")
    frame = wide().with_columns(time=issued, year=2023, quarter=STEP // 3 + 1)
    frame = frame.with_columns(pl.first("outcome").over("quarter"))
    table = combine(frame, target_time=["year", "quarter"]).table
    learnt = (table["combined"] - frame["a", "b", "c"].mean_horizontal()).abs() > 1e-9
    assert learnt.arg_true()[0] == 3


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"year": 2024, "quarter": STEP + 1}, "'quarter', row 5, reads 5"),
        ({"day": 20, "n": STEP + 1}, "name each column for its unit"),
        ({"date": pl.date(2024, 1, 1), "hour": STEP * 24 // 11}, "--first-hour"),
    ],
)
def test_parts_that_make_no_time_are_explained(parts, message):
    with pytest.raises(InputError, match=message):
        combine(wide().with_columns(**parts).drop("time"), time=list(parts))


def log(seed=0):
    """Weeks in which each expert forecasts each question up to three times, at any moment."""
    random, rows = np.random.default_rng(seed), []
    for week in range(6):
        monday = datetime(2025, 1, 6) + timedelta(weeks=week)
        for item in "xy":
            truth = random.normal()
            for spread, expert in enumerate(("ann", "bob", "cy"), start=1):
                for second in random.integers(0, 7 * 86400, random.integers(1, 4)).tolist():
                    time = monday + timedelta(seconds=second)
                    rows.append((time, monday, item, expert, random.normal(truth, spread), truth))
    names = ["time", "monday", "item", "expert", "forecast", "outcome"]
    return pl.DataFrame(rows, schema=names, orient="row")


def by_hand(frame, **options):
    last = (
        frame.drop_nulls("forecast").sort("time").unique(["monday", "item", "expert"], keep="last")
    )
    return combine(last.with_columns(time="monday").drop("monday"), **options).table


def by_round(result):
    return result.table.sort(pl.col("time").dt.truncate("1w"), "item")["combined"]


@pytest.mark.parametrize("seed", range(3))
def test_a_round_takes_each_experts_latest_forecast(seed):
    frame = log(seed).with_columns(pl.when(pl.int_range(pl.len()) % 7 > 0).then("forecast"))
    expected = by_hand(frame)["combined"]
    long = shuffled(frame.drop("monday"))
    for table in (long, long.pivot("expert", values="forecast")):
        result = combine(table, round="1w")
        np.testing.assert_allclose(by_round(result), expected, rtol=1e-12)
        assert result.table["time"].is_in(frame["time"].implode()).all()


def test_a_round_learns_only_what_was_known_when_it_began():
    frame = log().with_columns(known=pl.col("monday").dt.offset_by("7d1s"))
    result = combine(frame.drop("monday"), round="1w")
    np.testing.assert_allclose(by_round(result), by_hand(frame.drop("known"), delay=2)["combined"])


def test_with_a_target_even_shared_times_give_way_to_the_latest():
    frame = wide(4).with_columns(time=datetime(2025, 1, 6) + pl.duration(days=STEP), outcome=50)
    frame = frame.with_columns(target_time=pl.date(2025, 1, 11))
    assert_frame_equal(combine(frame, round="1w").table, combine(frame[-1:], round="1w").table)
    assert combine(frame, round="1w", latest=False).table.height == 4


def test_hours_stay_items_beside_experts_who_skip_most_of_them():
    frame = wide(48).with_columns(
        pl.when(STEP % 24 == 0).then("a"),
        pl.when(STEP % 24 == 9).then("b"),
        time=datetime(2024, 1, 1) + pl.duration(hours=STEP),
    )
    assert combine(frame, round="1d").table.height == 48


def test_experts_who_never_meet_are_refused_without_a_round():
    frame = log().with_columns(target_time=pl.col("monday").dt.offset_by("7d")).drop("monday")
    for table, options in ((frame, {}), (frame.drop("target_time"), {"delay": 1})):
        with pytest.raises(InputError, match=r"not be combined.*--round"):
            combine(table, **options)
        assert combine(table, latest=False, **options).table.height == frame.height


@pytest.mark.parametrize(("options", "remedy"), [({}, "--round"), ({"round": "1w"}, "from Monday")])
def test_teams_that_date_a_round_on_sunday_never_meet_those_of_monday(options, remedy):
    long = wide().with_columns(d="a").unpivot(index=["time", "outcome"], variable_name="expert")
    sunday = pl.date(2025, 1, 5) + pl.duration(weeks=STEP)
    long = long.with_columns(
        time=sunday + pl.duration(days=pl.col("expert").is_in(["a", "b"]).cast(int)),
        target_time=sunday + pl.duration(days=6),
    )
    with pytest.raises(InputError, match=remedy):
        combine(long, forecast="value", **options)


def test_a_question_that_stays_open_must_say_when_it_closes():
    frame = log().drop("monday").with_columns(pl.first("outcome").over("item"))
    with pytest.raises(InputError, match=r"Several rounds forecast item '.'.*--known"):
        combine(frame, round="1w")

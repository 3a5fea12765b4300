from datetime import date, datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from hedgerow.errors import InputError
from tests.tables.samples import combine, first_row_to_learn, shuffled, wide


def every(step, rounds=12, start=datetime(2024, 1, 1)):
    return wide(rounds).with_columns(time=pl.Series([start + n * step for n in range(rounds)]))


DAILY = every(timedelta(days=1))
HOURLY = every(timedelta(hours=1), 96)
TIME = pl.col("time")
IN_CHICAGO = DAILY.with_columns(TIME.dt.replace_time_zone("America/Chicago"))


@pytest.mark.parametrize(
    ("column", "options", "row"),
    [
        ({}, {}, 1),
        ({}, {"delay": 3}, 3),
        ({}, {"delay": "3"}, 3),
        ({}, {"delay": 12}, None),
        ({}, {"delay": "4d"}, 4),
        ({}, {"delay": timedelta(hours=49)}, 3),
        ({"h": 5}, {"delay": "h"}, 5),
        ({"delay": 5}, {}, 5),
        ({"h": pl.lit("1w")}, {"delay": "h"}, 7),
        ({"h": timedelta(days=2)}, {"delay": "h"}, 2),
        ({"known": TIME.dt.offset_by("2d")}, {}, 2),
        ({"known": TIME.dt.offset_by("2d").dt.to_string("%d %b %Y")}, {}, 2),
        ({"known": TIME}, {}, 1),
        ({"known": TIME.dt.offset_by("-3d")}, {}, 1),
        ({"known": None}, {}, None),
        ({"target_time": TIME.dt.offset_by("2d")}, {}, 3),
        ({"target_time": TIME.dt.offset_by("60h")}, {}, 4),
        ({"end": TIME.dt.offset_by("60h")}, {"target_time": "end"}, 3),
        ({"target_time": TIME.dt.offset_by("2d")}, {"delay": 5}, 5),
    ],
)
def test_the_first_round_that_uses_an_outcome(column, options, row):
    assert first_row_to_learn(DAILY.with_columns(**column), 0, **options) == row


def test_a_delay_counts_only_rounds_that_hold_a_forecast():
    frame = wide().with_columns(pl.when(TIME != 1).then(pl.col(name)) for name in "abc")
    assert first_row_to_learn(frame, 0, delay=2) == 3


def test_a_delay_counts_its_own_series_rounds():
    frame = wide().with_columns(series=TIME % 2).sort("series", "time")
    assert first_row_to_learn(frame, 0, delay=2) == 2


def test_a_day_or_a_month_is_not_known_until_it_is_over():
    assert first_row_to_learn(HOURLY.with_columns(target_time=TIME.dt.date()), 0) == 24
    weekly = every(timedelta(weeks=1)).with_columns(target_time=TIME.dt.to_string("%b %Y"))
    assert first_row_to_learn(weekly, 0) == 5


def test_what_a_target_stands_for_owes_nothing_to_later_rows_or_other_series():
    weekly = every(timedelta(weeks=1)).with_columns(target_time=TIME.dt.month_start(), series=1)
    later = weekly.tail(1).with_columns(time=datetime(2025, 1, 9), target_time=datetime(2025, 1, 9))
    other = DAILY.with_columns(target_time=TIME, series=2)
    assert first_row_to_learn(pl.concat([weekly, later, other]), 0) == 5


@pytest.mark.parametrize(("options", "row"), [({}, 24), ({"delay": 2}, 48), ({"delay": "2d"}, 48)])
def test_round_makes_one_round_of_a_day(options, row):
    assert first_row_to_learn(HOURLY, 5, round="1d", **options) == row


@pytest.mark.parametrize("as_text", [False, True])
def test_rounds_follow_the_local_day_across_a_clock_change(as_text):
    local = TIME.dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Berlin")
    frame = every(timedelta(hours=1), 73, datetime(2024, 10, 25, 22)).with_columns(local)
    if as_text:
        frame = frame.with_columns(TIME.dt.to_string("%Y-%m-%dT%H:%M%:z"))
    result = combine(shuffled(frame), round="1d")
    assert result.prepared.panel.item_start.tolist() == [0, 24, 49, 73]
    assert result.table["time"].equals(frame["time"])


@pytest.mark.parametrize(
    "times",
    [
        ["2024-1-9", "2024-1-10", "2024-1-11"],
        ["9", "10", "11"],
        ["2020Q4", "2021Q1", "2021Q2"],
        ["2020H2", "2021H1", "2021 H2"],
        ["week 9", "Week 10", "week 11"],
        ["Dec 2020", "Jan 2021", "Feb 2021"],
        ["31/01/2024", "01/02/2024", "02/02/2024"],
    ],
)
def test_times_are_ordered_as_times(times):
    frame = wide(3).with_columns(time=pl.Series(times))
    expected = combine(wide(3)).table.with_columns(frame["time"])
    assert_frame_equal(combine(frame.reverse()).table, expected)


def test_day_and_month_are_not_guessed():
    frame = wide(2).with_columns(time=pl.Series(["03/04/2024", "04/03/2024"]))
    with pytest.raises(InputError, match="--time-format"):
        combine(frame)
    assert combine(frame, time_format="%d/%m/%Y").table["time"][0] == "04/03/2024"


@pytest.mark.parametrize(
    ("frame", "options", "remedy"),
    [
        (HOURLY, {}, "--round 1d.*--delay 1"),
        (HOURLY.with_columns(TIME.dt.epoch("s")), {}, "--round 1d.*--delay 1"),
        (HOURLY.with_columns(TIME.dt.epoch("ms")), {}, "--round 1d.*--delay 1"),
        (HOURLY.cast(pl.String), {}, "--round 1d.*--delay 1"),
        (DAILY.with_columns(item=TIME.dt.date()), {}, "--target-time item"),
        (DAILY.with_columns(item=pl.lit("03/04/2024")), {}, "--target-time item"),
        (HOURLY, {"ignore": "time"}, "row 2 of 'time'.*--time time.*--round 1d"),
        (DAILY.reverse(), {"experts": ["a", "b"], "ignore": "time"}, "not on a later day"),
    ],
)
def test_a_hint_of_a_leak_makes_the_user_say_when_outcomes_are_known(frame, options, remedy):
    with pytest.raises(InputError, match=remedy):
        combine(frame, **options)
    assert combine(frame, delay=1, **options).table.height == frame.height


def test_dates_left_aside_that_advance_in_each_series_are_no_hint():
    frame = pl.concat(DAILY.with_columns(series=n, saved=date(2025, 1, 1)) for n in range(2))
    assert first_row_to_learn(frame, 0, ignore=["time", "saved"]) == 1


def test_times_without_a_zone_go_with_utc():
    frame = DAILY.with_columns(TIME.dt.replace_time_zone("UTC"), known=TIME.dt.offset_by("2d"))
    assert first_row_to_learn(frame, 0) == 2


def test_durations_serve_as_times_and_are_no_hint_when_kept():
    since = TIME - TIME.min()
    assert first_row_to_learn(DAILY.with_columns(since, known=since + timedelta(days=2)), 0) == 2
    assert first_row_to_learn(DAILY.with_columns(age=since), 0, keep="age") == 1


def test_an_offset_in_a_given_format_is_not_placed_in_the_zone_again():
    frame = DAILY.with_columns(TIME.dt.to_string("%d|%m|%Y %H%M+0100"))
    result = combine(frame, time_format="%d|%m|%Y %H%M%z", time_zone="Europe/Berlin")
    assert result.prepared.times[0] == datetime(2023, 12, 31, 23)


@pytest.mark.parametrize(("zone", "month", "day"), [("Santiago", 9, 8), ("Havana", 11, 3)])
def test_a_date_is_a_day_even_where_the_clocks_change_at_midnight(zone, month, day):
    frame = every(timedelta(days=1), start=datetime(2024, month, day))
    frame = frame.with_columns(TIME.dt.date(), known=TIME.dt.date() + timedelta(days=2))
    assert first_row_to_learn(frame, 0, time_zone=f"America/{zone}") == 2


def test_daily_times_of_day_are_no_hint():
    assert first_row_to_learn(every(timedelta(hours=24), start=datetime(2024, 1, 1, 9)), 0) == 1


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (DAILY, {"delay": 0}, "at least 1"),
        (DAILY, {"delay": 1.5}, "whole number"),
        (DAILY, {"delay": "0d"}, "longer than"),
        (DAILY, {"delay": "999999999y"}, "any calendar"),
        (DAILY, {"delay": "3m"}, "--delay 3mo"),
        (DAILY, {"delay": "3ms"}, "--delay 3mo"),
        (DAILY, {"time_zone": "Berlin"}, "such as Europe/Berlin"),
        (wide(), {"time_zone": "UTC"}, "needs dates"),
        (DAILY, {"delay": "horzon"}, "column's name"),
        (DAILY.with_columns(h=0), {"delay": "h"}, "'h', row 1.*horizon 0 has delay 1"),
        (DAILY.with_columns(h=None), {"delay": "h"}, "'h', row 1.*empty"),
        (DAILY.with_columns(k=TIME), {"delay": 1, "known": "k"}, "not both"),
        (IN_CHICAGO.with_columns(known=DAILY["time"]), {}, "'known' have none"),
        (IN_CHICAGO.cast(pl.String).with_columns(known=DAILY["time"]), {}, "'known' have none"),
        (IN_CHICAGO.drop("outcome"), {"outcomes": DAILY["time", "outcome"]}, "have a time zone"),
        (wide(), {"delay": "2d"}, "column of dates"),
        (wide(), {"round": "1d"}, "needs dates"),
        (wide().with_columns(known=date(2024, 1, 1)), {}, "cannot be compared"),
        (wide().rename({"time": "known"}), {}, "--time"),
    ],
)
def test_bad_timing_is_explained(frame, options, message):
    with pytest.raises(InputError, match=message):
        combine(frame, **options)


def test_an_unused_column_of_later_dates_may_be_the_targets():
    long = DAILY.unpivot(["a", "b"], index=["time", "outcome"], variable_name="expert")
    long = long.rename({"value": "forecast"})
    with pytest.raises(InputError, match="--target-time delivery"):
        combine(long.with_columns(delivery=TIME.dt.offset_by("1w")))
    assert combine(long.with_columns(made=TIME, saved=date(2025, 1, 1))).table.height == 12

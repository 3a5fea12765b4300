"""A target that labels a period, and a delay in days, go by the local calendar."""

from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pytest

from hedgerow.errors import InputError
from tests.tables.samples import combine, first_row_to_learn, wide

TIME = pl.col("time")
BERLIN = ZoneInfo("Europe/Berlin")
MINUTE, HOUR, DAY, WEEK = (timedelta(minutes=n) for n in (1, 60, 24 * 60, 7 * 24 * 60))
MONDAY = datetime(2024, 1, 8)


def every(step, rounds, start=MONDAY):
    return wide(rounds).with_columns(time=pl.Series([start + n * step for n in range(rounds)]))


def following(length, lead="0d"):
    """The start of the next period of this length."""
    return TIME.dt.offset_by(lead).dt.truncate(length).dt.offset_by(length).dt.offset_by("-" + lead)


@pytest.mark.parametrize(
    ("step", "target", "row"),
    [
        (DAY, TIME.dt.to_string("%G-W%V"), 7),
        (DAY, following("1w").dt.to_string("%GW%V"), 14),
        (DAY, following("1w").dt.date(), 14),
        (DAY, following("1w", "1d").dt.date(), 13),
        (DAY, TIME.dt.to_string("%Y-%m"), 24),
        (WEEK, TIME.dt.to_string("%YQ") + TIME.dt.quarter().cast(str), 12),
        (WEEK, TIME.dt.to_string("%YH") + ((TIME.dt.month() + 5) // 6).cast(str), 25),
        (WEEK, TIME.dt.truncate("6mo"), 25),
        (5 * MINUTE, following("1h"), 24),
        (MINUTE, following("15m"), 30),
        (HOUR, following("6h"), 12),
        (DAY, following("1w", "2d"), 12),
        (DAY, following("2w"), 28),
        (HOUR, following("1d", "17h"), 31),
        (DAY, TIME.dt.to_string("%Y%m").cast(int), 24),
        (10 * WEEK, TIME.dt.year(), 6),
    ],
)
def test_an_outcome_waits_for_the_end_of_its_period(step, target, row):
    assert first_row_to_learn(every(step, 70).with_columns(target_time=target), 0) == row


@pytest.mark.parametrize(("last_day", "row"), [("SUN", 7), ("SAT", 6), ("FRI", 5), ("WED", 3)])
def test_a_pandas_week_ends_when_it_says(last_day, row):
    frame = every(DAY, 30).to_pandas()
    frame["target_time"] = frame["time"].dt.to_period(f"W-{last_day}")
    known = frame["target_time"].dt.start_time + WEEK
    assert known[0] == MONDAY + row * DAY
    pd.testing.assert_frame_equal(combine(frame).table, combine(frame.assign(known=known)).table)


@pytest.mark.parametrize(
    ("step", "name", "target", "row"),
    [
        (DAY, "target", TIME, 1),
        (HOUR, "target", TIME + HOUR, 2),
        (WEEK, "target", TIME + WEEK, 2),
        (WEEK, "target_end_date", TIME + 5 * DAY, 1),
        (DAY, "week_ending", following("1w", "1d"), 7),
        (DAY, "TargetEndDate", following("1w", "2d"), 6),
        (5 * MINUTE, "hour ending", following("1h"), 13),
        (DAY, "target_end", TIME.dt.to_string("%G-W%V"), 7),
    ],
)
def test_ordinary_targets_wait_no_longer_than_they_must(step, name, target, row):
    frame = every(step, 120).with_columns(target.alias(name))
    assert first_row_to_learn(frame, 0, target_time=name) == row


def test_month_ends_start_no_period():
    frame = every(DAY, 120).with_columns(target_time=TIME.dt.month_end())
    assert first_row_to_learn(frame, 30) == (datetime(2024, 3, 1) - MONDAY).days


@pytest.mark.parametrize(
    ("frame", "row"),
    [
        (wide(40).with_columns(target_time=TIME + 3), 4),
        (wide(40).with_columns(target_time=TIME // 7 * 7 + 7), 14),
        (wide(40).with_columns(time=2020 + TIME / 4, target_time=2021 + TIME // 4), 8),
    ],
)
def test_numbered_targets_last_until_the_next(frame, row):
    assert first_row_to_learn(frame, 0) == row


def test_a_missing_target_does_not_lengthen_a_period():
    frame = every(DAY, 40).filter(TIME.dt.weekday() < 6).with_columns(target_time=TIME)
    frame = frame.with_columns(TIME - 2 * DAY)
    assert frame["target_time"][9].weekday() == 4
    assert first_row_to_learn(frame, 9) == 10


@pytest.mark.parametrize("months", [1, 3])
def test_a_missing_month_does_not_lengthen_the_one_before(months):
    days = every(DAY, 500, datetime(2024, 1, 1))
    frame = days.with_columns(target_time=TIME.dt.truncate(f"{months}mo"))
    start, end, later = (datetime(2024, 1 + n * months, 1) for n in (1, 2, 3))
    frame = frame.with_columns(pl.col("target_time").replace(end, later))
    assert frame["time"][first_row_to_learn(frame, frame["time"].index_of(start))] == end


def test_a_short_season_does_not_shorten_a_long_one():
    year, month = TIME.dt.year(), TIME.dt.month()
    summer = pl.when(month.is_between(4, 10)).then(pl.date(year, 4, 1))
    season = summer.otherwise(pl.date(year - (month < 4), 11, 1))
    frame = every(WEEK, 60).with_columns(target_time=season)
    assert frame["time"][first_row_to_learn(frame, 15)] == datetime(2024, 11, 4)


def hours_as_series(hours):
    """Each morning at nine, a forecast for each of these hours of tomorrow."""
    series = pl.DataFrame({"hour": hours}).with_row_index("series")
    frame = series.join(every(DAY, 8, MONDAY + 9 * HOUR), how="cross", maintain_order="left_right")
    target = following("1d") + pl.duration(hours="hour")
    return frame.with_columns(target_time=target).drop("hour")


@pytest.mark.parametrize(
    ("hours", "series", "rounds"),
    [
        (range(24), 8, 1),
        (range(24), 9, 2),
        (range(24), 20, 2),
        ([*range(24), 6], 8, 1),
        ([*range(24), 6], 24, 2),
        ([4, 5, 6], 1, 2),
    ],
)
def test_a_series_for_each_hour_shows_hours_but_a_gas_day_stays_a_day(hours, series, rounds):
    row = 8 * series + 3
    assert first_row_to_learn(hours_as_series(hours), row) == row + rounds


def test_daily_runs_see_the_hours_as_a_backtest_does(tmp_path):
    frame = hours_as_series(range(24))
    for days in (TIME < MONDAY + 5 * DAY, TIME > MONDAY + 5 * DAY):
        daily = combine(frame.filter(days), state=tmp_path / "state.db").table
    expected = combine(frame).table.filter(days)
    assert daily["combined"].to_list() == pytest.approx(expected["combined"].to_list())


def test_series_with_one_target_each_are_told_how_to_teach():
    frame = every(DAY, 9).with_columns(series=TIME.dt.day() // 3, on=TIME + DAY)
    frame = frame.with_columns(pl.col("on").max().over("series"))
    assert "7 items taught nothing" in combine(frame, target_time="on").notes[0]
    assert not combine(frame.rename({"on": "end"}), target_time="end").notes


def test_a_stray_target_does_not_shorten_a_period():
    frame = every(DAY, 90).with_columns(target_time=following("1w", "2d"))
    frame = pl.concat([frame, frame[20].with_columns(pl.col("target_time") + DAY)]).sort("time")
    assert first_row_to_learn(frame, 50) == 1 + (frame["target_time"][50] + WEEK - MONDAY).days


def test_a_round_never_learns_the_outcome_that_it_forecasts():
    frame = every(DAY, 9).join(pl.DataFrame({"ahead": [-1, 0]}), how="cross")
    frame = frame.with_columns(target_time=TIME + pl.duration(days="ahead")).drop("ahead")
    with pytest.raises(InputError, match=r"issued after its 'target_time'.*--known"):
        combine(frame)


def in_berlin(frame, as_text):
    times = pl.col(pl.Datetime).dt.convert_time_zone("Europe/Berlin")
    return frame.with_columns(times.dt.to_string("%Y-%m-%dT%H:%M%:z") if as_text else times)


def hours_from(*moment):
    frame = every(HOUR, 100, datetime(*moment, tzinfo=BERLIN).astimezone(UTC))
    return in_berlin(frame, as_text=False)


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(("day", "hours"), [(date(2024, 3, 30), 23), (date(2024, 10, 26), 25)])
class TestAcrossAClockChange:
    def test_a_delay_in_days_goes_by_the_calendar(self, day, hours, as_text):
        frame = in_berlin(hours_from(day.year, day.month, day.day, 12), as_text)
        assert first_row_to_learn(frame, 0, delay="1d") == hours
        assert first_row_to_learn(frame, 0, delay="24h") == 24
        assert first_row_to_learn(frame.with_columns(delay=pl.lit("2d")), 0) == hours + 24
        assert first_row_to_learn(frame[[0, hours, hours + 24]], 0, delay="1d") == 1

    def test_so_does_a_delay_between_rounds_of_a_day(self, day, hours, as_text):
        frame = in_berlin(hours_from(day.year, day.month, day.day), as_text)
        assert first_row_to_learn(frame, 0, round="1d", delay="1d") == 24
        assert first_row_to_learn(frame, 24, round="1d", delay="1d") == 24 + hours
        assert first_row_to_learn(frame.with_columns(target_time=TIME), 23, round="1d") == 24

    def test_a_target_day_ends_at_local_midnight(self, day, hours, as_text):
        frame = hours_from(day.year, day.month, day.day).with_columns(target_time=following("1d"))
        assert first_row_to_learn(in_berlin(frame, as_text), 0) == 24 + hours


@pytest.mark.parametrize("day", ["%d.%m.%Y", "%d/%m/%Y", "%Y-%m-%d"])
def test_a_span_is_over_at_its_end(day):
    start = TIME.dt.offset_by("6h")
    span = [moment.dt.to_string(f"{day} %H:%M") for moment in (start, start.dt.offset_by("3d"))]
    table = every(DAY, 12).with_columns(target_time=pl.concat_str(span, separator=" - "))
    assert first_row_to_learn(table, 0) == 4


def test_a_month_may_follow_its_year_directly():
    table = every(DAY, 30).with_columns(target_time=TIME.dt.to_string("%Y%b"))
    assert first_row_to_learn(table, 0) == 24


def test_a_kept_end_of_the_round_needs_no_delay():
    def kept(name, days):
        table = every(WEEK, 5).with_columns((TIME + days * DAY).alias(name))
        return first_row_to_learn(table, 0, keep=name)

    assert kept("week_end", 6) == 1
    for name, days in (("week_end", 13), ("week_of", 6)):
        with pytest.raises(InputError, match="come after"):
            kept(name, days)


@pytest.mark.parametrize("written", [pl.Int64, pl.String])
@pytest.mark.parametrize("time_format", [None, "%Y%m%d"])
def test_numbers_of_two_lengths_are_days_and_months(written, time_format):
    days, months = (TIME.dt.to_string(form).cast(written) for form in ("%Y%m%d", "%Y%m"))
    table = every(DAY, 30).with_columns(days, target_time=months)
    assert first_row_to_learn(table, 0, time_format=time_format) == 24
    assert combine(table).table["time", "target_time"].equals(table["time", "target_time"])


def test_milliseconds_and_seconds_since_1970_are_on_one_scale():
    known = (TIME + 3 * DAY).dt.epoch("s")
    assert first_row_to_learn(every(DAY, 9).with_columns(TIME.dt.epoch("ms"), known=known), 0) == 3


def test_a_spreadsheets_day_numbers_make_rounds_of_a_day():
    assert first_row_to_learn(wide().with_columns(time=45322 + TIME / 4), 0, round="1d") == 4


def test_a_whole_day_number_beside_ones_with_times_of_day_is_the_whole_day():
    assert (
        first_row_to_learn(wide().with_columns(time=45322.375 + TIME, known=45324 + TIME), 0) == 3
    )
    seconds = wide().with_columns(time=34200.5 + TIME, known=34202.5 + TIME)
    assert first_row_to_learn(seconds, 0) == 2
    assert combine(seconds).prepared.times[0] == 34200.5


NINE, TENTH = every(DAY, 40, MONDAY + 9 * HOUR), TIME + 2 * DAY


@pytest.mark.parametrize("role", ["known", "as_of"])
@pytest.mark.parametrize(
    ("frame", "published", "options", "row"),
    [
        (NINE, TENTH, {}, 2),
        (NINE, TENTH - HOUR, {}, 2),
        (NINE, TENTH.dt.date(), {}, 3),
        (NINE, TENTH.dt.truncate("1d"), {}, 3),
        (NINE, TENTH.dt.to_string("%d %b %Y"), {}, 3),
        (NINE, TENTH.dt.date(), {"time_zone": "Asia/Tokyo"}, 3),
        (NINE, TENTH.dt.date(), {"round": "1d"}, 2),
        (NINE, TENTH.dt.to_string("%Y-%m"), {}, 24),
        (every(DAY, 40), TENTH.dt.date(), {}, 2),
        (every(DAY, 40), TENTH.dt.to_string("%G-W%V"), {}, 7),
        (every(HOUR, 99), TENTH.dt.date(), {"delay": 1}, 72),
    ],
)
def test_a_time_coarser_than_the_rounds_is_known_once_it_is_over(
    role, frame, published, options, row
):
    options = {name: value for name, value in options.items() if (name, role) != ("delay", "known")}
    assert first_row_to_learn(frame.with_columns(published.alias(role)), 0, **options) == row


@pytest.mark.parametrize("timing", [{"known": "at"}, {"as_of": "at", "delay": 1}])
def test_midnight_among_other_hours_is_only_midnight(timing):
    assert first_row_to_learn(every(HOUR, 99).with_columns(at=TENTH), 24, **timing) == 72


def test_a_quarter_is_known_in_a_round_of_that_quarter():
    quarters = [f"{2020 + n // 4}Q{1 + n % 4}" for n in range(14)]
    frame = wide().with_columns(time=pl.Series(quarters[:12]), known=pl.Series(quarters[2:]))
    assert first_row_to_learn(frame, 0) == 2


def test_a_date_among_times_of_day_is_its_whole_day():
    known = TENTH.dt.to_string("%F %R").str.replace("01-10 09:00", "01-10")
    assert first_row_to_learn(NINE.with_columns(known=known), 0) == 3

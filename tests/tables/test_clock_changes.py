"""Local times without a zone, on the day that the clocks go back."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.errors import InputError
from hedgerow.tables.cells.times import parse_times
from tests.tables.samples import combine, wide

RULE, BERLIN = "mlpol", "Europe/Berlin"
AT = pl.col("at")
NAIVE = AT.dt.replace_time_zone(None)
NIGHTS = {
    "Europe/Berlin": datetime(2024, 10, 27),
    "Europe/London": datetime(2023, 10, 29),
    "America/Chicago": datetime(2024, 11, 3),
    "Australia/Sydney": datetime(2024, 4, 7),
    "America/Santiago": datetime(2024, 4, 6),
}


def prices(zone="Europe/Berlin", step="1h"):
    """Five whole days around the change."""
    night = NIGHTS[zone]
    days = night - timedelta(2), night + timedelta(3)
    at = pl.datetime_range(*days, step, closed="left", time_zone=zone, eager=True)
    random = np.random.default_rng(0)
    outcome = random.normal(50, 10, len(at))
    a, b = (outcome + random.normal(0, spread, len(at)) for spread in (1, 5))
    return pl.DataFrame({"at": at, "a": a, "b": b, "outcome": outcome})


def combined(table, time_zone=BERLIN, **options):
    """In the order of the outcomes, which no two rows share."""
    result = hr.combine_table(table, rule=RULE, time_zone=time_zone, **options)
    return result.table.sort("outcome")["combined"].to_list()


def zoned(table):
    return pytest.approx(combined(table, None, time="at", round="1d"))


@pytest.mark.parametrize("zone", NIGHTS)
@pytest.mark.parametrize("step", ["1h", "15m"])
def test_local_times_give_what_zoned_ones_do(zone, step):
    table = prices(zone, step)
    assert combined(table.with_columns(NAIVE), zone, time="at", round="1d") == zoned(table)


@pytest.mark.parametrize(
    "written",
    [
        AT.dt.to_string("%d.%m.%Y %H:%M"),
        AT.dt.to_string("%m/%d/%Y %-I:%M:%S %p"),
        AT.dt.to_string("%Y-%m-%d %H:%M %Z"),
        AT.dt.to_string("%d.%m.%Y %H:%M - ") + NAIVE.dt.offset_by("1h").dt.to_string("%d.%m.%Y %R"),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_however_the_times_are_written(written, order):
    table = prices()
    assert combined(table.with_columns(written)[::order], time="at", round="1d") == zoned(table)


def test_times_may_label_the_ends_of_their_hours():
    table = prices()
    ends = table.with_columns(NAIVE.dt.offset_by("1h"))
    expected = combined(table.with_columns(AT.dt.offset_by("1h")), None, time="at", delay=1)
    assert combined(ends, time="at", delay=1) == pytest.approx(expected)


def test_utc_times_make_rounds_of_the_named_zones_days():
    table = prices()
    in_utc = table.with_columns(AT.dt.convert_time_zone("UTC"))
    assert combined(in_utc, time="at", round="1d") == zoned(table)


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Datetime("ns"), pl.Datetime("ms")])
def test_whatever_the_columns_type(dtype):
    table = prices()
    written = NAIVE.cast(str) if dtype == pl.Categorical else NAIVE
    assert combined(table.with_columns(written.cast(dtype)), time="at", round="1d") == zoned(table)


def test_a_long_table_with_its_outcomes_apart():
    table = prices()
    naive = table.with_columns(NAIVE)
    long = naive.unpivot(["a", "b"], index="at", variable_name="expert", value_name="forecast")
    outcomes = naive.select("at", "outcome")
    assert combined(long, outcomes=outcomes, time="at", round="1d") == zoned(table)


def test_keys_come_back_as_written_even_if_the_rows_are_equal():
    table = prices().with_columns(NAIVE.cast(str), a=1.0, b=2.0, outcome=1.5)
    result = hr.combine_table(table, rule=RULE, time="at", round="1d", time_zone=BERLIN)
    assert result.table["at"].equals(table["at"])


def test_a_repeated_target_still_stands_for_its_hour():
    table = prices().with_columns(time=AT.dt.date().cast(pl.Datetime) - timedelta(hours=13.5))
    with_zone = table.with_columns(pl.col("time").dt.replace_time_zone("Europe/Berlin"))
    expected = pytest.approx(combined(with_zone, None, target_time="at"))
    assert combined(table.with_columns(NAIVE), target_time="at") == expected


@pytest.mark.parametrize("apart", [False, True])
def test_every_morning_with_a_state(tmp_path, apart):
    table, state = prices(), tmp_path / "state.db"
    days = table.with_columns(NAIVE, day=AT.dt.date()).partition_by("day", include_key=False)
    issued = []
    for yesterday, today in zip([days[0].clear(), *days], days, strict=False):
        today, outcomes = today.with_columns(outcome=None), None
        if apart and yesterday.height:
            outcomes = yesterday.select("at", "outcome")
        else:
            today = pl.concat([yesterday, today])
        run = hr.combine_table(
            today,
            outcomes=outcomes,
            state=state,
            rule=RULE,
            time="at",
            round="1d",
            time_zone=BERLIN,
        )
        issued += run.pending["combined"].to_list()
    expected = hr.combine_table(table, rule=RULE, time="at", round="1d").table["combined"]
    assert issued == pytest.approx(expected.to_list())


@pytest.mark.parametrize("timing", [{"delay": 1}, {"round": "30m"}, {"round": "1d"}])
def test_without_a_zone_the_message_asks_for_one(timing):
    with pytest.raises(InputError, match="--time-zone"):
        combined(prices(step="15m").with_columns(NAIVE), None, time="at", **timing)


@pytest.mark.parametrize("timing", [{"delay": 1}, {"round": "30m"}, {"round": "1h"}])
def test_no_round_learns_from_the_hour_that_follows_under_its_name(timing):
    table = prices(step="15m")
    expected = combined(
        table.with_columns(AT.dt.convert_time_zone("UTC")), None, time="at", **timing
    )
    assert combined(table.with_columns(NAIVE), time="at", **timing) == pytest.approx(expected)


def test_an_hour_that_the_clocks_skip_is_refused():
    hours = pl.datetime_range(datetime(2024, 3, 31), datetime(2024, 4, 1), "1h", eager=True)
    with pytest.raises(InputError, match="row 3, reads 2024-03-31 02:00:00, which the clocks"):
        combined(prices().head(25).with_columns(at=hours), time="at", round="1d")


def test_one_of_the_two_hours_alone_is_not_guessed():
    with pytest.raises(InputError, match="comes twice"):
        combined(prices().with_columns(NAIVE)[51:], time="at", round="1d")


@pytest.mark.parametrize("when", [datetime(2024, 10, 26, 2), datetime(2024, 10, 27, 14)])
def test_an_hour_that_no_clock_repeats_is_still_a_clash(when):
    table = prices().with_columns(NAIVE)
    table = pl.concat([table, table.filter(at=when).with_columns(a=0.0)]).sort("at")
    with pytest.raises(InputError, match="two forecasts"):
        combined(table, time="at", round="1d")


def test_rows_in_no_order_are_not_paired_by_guess():
    table = prices().with_columns(NAIVE).sample(fraction=1, shuffle=True, seed=0)
    with pytest.raises(InputError, match="order does not show"):
        combined(table, time="at", round="1d")


def test_a_zones_name_orders_times_by_instant():
    written = pl.Series(["2024-10-27 02:30 CEST", "2024-10-27 02:10 CET", "2024-11-03 01:00 EST"])
    utc = [(10, 27, 0, 30), (10, 27, 1, 10), (11, 3, 6, 0)]
    assert parse_times(written).to_list() == [datetime(2024, *each) for each in utc]


SPRING, AUTUMN = "2024-03-31", "2024-10-27"


@pytest.mark.parametrize(
    ("day", "hours"),
    [
        (SPRING, range(1, 24)),
        (SPRING, [1, 2, *range(4, 25)]),
        (AUTUMN, ["1", "2", "3A", "3B", *map(str, range(4, 25))]),
        (AUTUMN, [f"{hour:02} - {hour + 1:02}" for hour in (0, 1, 2, *range(2, 24))]),
    ],
)
def test_a_markets_hours_follow_one_another_on_the_day_that_the_clocks_change(day, hours):
    frame = wide(len(hours)).drop("time").with_columns(date=pl.lit(day), hour=pl.Series(hours))
    result = combine(frame, time=["date", "hour"], delay=1, time_zone="Europe/Berlin")
    assert result.table["date", "hour", "outcome"].equals(frame["date", "hour", "outcome"])
    assert set(result.prepared.times.diff()[1:]) == {timedelta(hours=1)}


@pytest.mark.parametrize(
    ("day", "hours"),
    [(SPRING, range(1, 24)), (AUTUMN, ["1", "2", "3A", "3B", *map(str, range(4, 25))])],
)
def test_a_markets_hour_keeps_its_outcome_whichever_others_are_given(day, hours):
    frame = wide(len(hours)).drop("time").with_columns(date=pl.lit(day), hour=pl.Series(hours))
    options = {"time": ["date", "hour"], "delay": 1, "time_zone": BERLIN}
    for rows in [0, 1, *range(3, len(hours))], [3, 2, 0, 5]:
        outcomes = frame[rows, ["date", "hour", "outcome"]]
        table = combine(frame.drop("outcome"), outcomes=outcomes, **options).table
        assert {*table[outcomes.columns].drop_nulls().rows()} == {*outcomes.rows()}


def test_a_range_of_hours_is_read_off_the_clock():
    frame = wide(2).drop("time").with_columns(date=pl.lit(AUTUMN), hour=pl.Series(["1-2", "2-3"]))
    times = combine(frame, time=["date", "hour"], delay=1).prepared.times
    assert times.dt.hour().to_list() == [1, 2]

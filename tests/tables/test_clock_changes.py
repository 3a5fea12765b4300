"""Local times without a zone, on the day that the clocks go back."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.errors import InputError
from hedgerow.tables.cells.times import parse_times

RULE = "mlpol"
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


def combined(table, **options):
    """In the order of the outcomes, which no two rows share."""
    return hr.combine_table(table, rule=RULE, **options).table.sort("outcome")["combined"].to_list()


def zoned(table):
    return pytest.approx(combined(table, time="at", round="1d"))


@pytest.mark.parametrize("zone", NIGHTS)
@pytest.mark.parametrize("step", ["1h", "15m"])
def test_local_times_give_what_zoned_ones_do(zone, step):
    table = prices(zone, step)
    assert combined(table.with_columns(NAIVE), time="at", round="1d") == zoned(table)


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


@pytest.mark.parametrize(
    "hour", [AT.dt.hour(), AT.dt.hour() + 1, AT.dt.hour().cast(str), AT.dt.to_string("%H:%M")]
)
def test_a_column_of_days_and_one_of_hours(hour):
    table = prices()
    split = table.with_columns(AT.dt.date(), hour=hour)
    assert combined(split, time="at", item="hour") == zoned(table)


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


def test_the_second_is_marked_and_noted_even_if_the_rows_are_equal():
    table = prices().with_columns(NAIVE, a=1.0, b=2.0, outcome=1.5)
    result = hr.combine_table(table, rule=RULE, time="at", round="1d")
    assert set(result.table["at"]) - set(table["at"]) == {datetime(2024, 10, 27, 2, 1)}
    assert "clocks went back" in result.notes[0]


def test_a_repeated_target_still_stands_for_its_hour():
    table = prices().with_columns(time=AT.dt.date().cast(pl.Datetime) - timedelta(hours=13.5))
    with_zone = table.with_columns(pl.col("time").dt.replace_time_zone("Europe/Berlin"))
    expected = pytest.approx(combined(with_zone, target_time="at"))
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
            today, outcomes=outcomes, state=state, rule=RULE, time="at", round="1d"
        )
        issued += run.pending["combined"].to_list()
    expected = hr.combine_table(table, rule=RULE, time="at", round="1d").table["combined"]
    assert issued == pytest.approx(expected.to_list())


@pytest.mark.parametrize("timing", [{"delay": 1}, {"round": "15m"}])
def test_rounds_within_the_hour_need_a_zone(timing):
    with pytest.raises(InputError, match="clocks went back"):
        combined(prices(step="15m").with_columns(NAIVE), time="at", **timing)


@pytest.mark.parametrize("when", [datetime(2024, 10, 26, 2), datetime(2024, 10, 27, 14)])
def test_an_hour_that_no_clock_repeats_is_still_a_clash(when):
    table = prices().with_columns(AT.dt.convert_time_zone("UTC").dt.replace_time_zone(None))
    table = pl.concat([table, table.filter(at=when).with_columns(a=0.0)]).sort("at")
    with pytest.raises(InputError, match="two forecasts"):
        combined(table, time="at", round="1d")


def test_rows_in_no_order_are_not_paired_by_guess():
    table = prices().with_columns(NAIVE).sample(fraction=1, shuffle=True, seed=0)
    with pytest.raises(InputError, match="has two"):
        combined(table, time="at", round="1d")


def test_a_zones_name_orders_times_by_instant():
    written = pl.Series(["2024-10-27 02:30 CEST", "2024-10-27 02:10 CET", "2024-11-03 01:00 EST"])
    utc = [(10, 27, 0, 30), (10, 27, 1, 10), (11, 3, 6, 0)]
    assert parse_times(written).to_list() == [datetime(2024, *each) for each in utc]

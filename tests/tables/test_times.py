from datetime import date, datetime, timedelta

import polars as pl
import pytest

from hedgerow.errors import InputError
from hedgerow.tables.cells.times import parse_times
from hedgerow.timing.delay import parse_span


def parse(cells, **options):
    return parse_times(pl.Series("when", cells), **options).to_list()


@pytest.mark.parametrize(
    ("cell", "time"),
    [
        *[
            (cell, "2024-01-31")
            for cell in (
                *("2024-1-31", "2024/01/31", "31/01/2024", "1/31/2024", "31.01.2024", "1/31/24"),
                *("31 Jan 2024", "January 31st, 2024", "Wed, 31-Jan-24", "31JAN2024", "31.1.24"),
            )
        ],
        *[
            (cell, "2020-10-01")
            for cell in (
                *("2020Q4", "2020-Q4", "Q4 2020", "2020:Q4", "Oct 2020", "October 2020"),
                *("Oct-20", "2020-10", "2020M10", "10/2020", "10.2020", "01.10.2020"),
            )
        ],
        ("2021-W03", "2021-01-18"),
        ("1/31/59", "1959-01-31"),
        ("2024-01-31T09:30:15.25", "2024-01-31 09:30:15.25"),
        ("1/31/2024 12:30 AM", "2024-01-31 00:30"),
        ("1/31/2024 1:30:00 PM", "2024-01-31 13:30"),
        ("2024-01-31 24:00", "2024-02-01"),
        ("2024-01-31T09:30Z", "2024-01-31 09:30"),
        ("2024-01-31 09:30:00-03:30", "2024-01-31 13:00"),
        ("45322.041667", "2024-01-31 01:00"),
        (date(2024, 1, 31), "2024-01-31"),
    ],
)
def test_times_are_read_as_written(cell, time):
    assert parse([cell, None, cell]) == [datetime.fromisoformat(time), None, *parse([cell])]


def test_numbers_stay_numbers():
    assert parse(["9", " 10", "NA"]) == [9, 10, None]
    assert parse(["0.5", "10"]) == [0.5, 10]
    assert parse([1.5, float("nan")]) == [1.5, None]
    for seconds in ([34200.5, 34201.25], [34200.004241176, 34200.0252], [34200.0625, 34200.125]):
        assert parse(seconds) == parse([*map(str, seconds)]) == seconds
    for counter in ([52, 1, 17], [1, 2, 52], [202412, 202413], [1.25, 2.5], [10.01, 11.01]):
        assert parse(counter) == counter
    assert parse(["", None]) == [None, None]


@pytest.mark.parametrize(
    ("cells", "days"),
    [
        (["31012024", "01022024"], [(2024, 1, 31), (2024, 2, 1)]),
        ([31012024, 1022024], [(2024, 1, 31), (2024, 2, 1)]),
        ([12312023, 1022024], [(2023, 12, 31), (2024, 1, 2)]),
        (["2020.9", "2020.10"], [(2020, 9, 1), (2020, 10, 1)]),
    ],
)
def test_dates_that_would_sort_wrongly_as_numbers_are_read_as_dates(cells, days):
    assert parse(cells) == [datetime(*day) for day in days]


@pytest.mark.parametrize(
    "cells",
    [
        ["30.01", "31.01", "01.02"],
        ["30.10", "31.10", "10.11"],
        ["01.30", "01.31", "02.01"],
        [30.01, 31.01, 1.02],
        ["w51", "w52", "w1", "w2"],
        ["KW 2", "KW 52", "KW 1"],
        [f"week {1 + n % 52}" for n in range(9, 60)],
        ["M2", "M1", "M12", "M11"],
        [52, 53, 1, 2],
    ],
)
def test_dates_without_their_year_are_refused(cells):
    with pytest.raises(InputError, match="without its year"):
        parse(cells)


def test_one_row_settles_day_and_month_for_all():
    assert parse(["03/04/2024", "13/04/2024"])[0] == datetime(2024, 4, 3)
    assert parse(["03/04/2024", "04/13/2024"])[0] == datetime(2024, 3, 4)


def test_unsettled_day_and_month_ask_for_the_format():
    with pytest.raises(InputError, match=r"'when', row 2, reads '03/04/2024'.*--time-format"):
        parse(["01/01/2024", "03/04/2024"])
    assert parse(["03/04/2024"], time_format="%d/%m/%Y") == [datetime(2024, 4, 3)]


def test_a_format_leaves_other_kinds_of_column_alone():
    assert parse(["2024-04-03"], time_format="%d/%m/%Y") == [datetime(2024, 4, 3)]
    assert parse([20240403], time_format="%Y%m%d") == [datetime(2024, 4, 3)]
    assert parse(["13/04/24"], time_format="%Y-%m-%d") == [datetime(2024, 4, 13)]


@pytest.mark.parametrize("time_format", [None, "%Y-%m-%dT%H:%M%z"])
def test_offsets_order_by_instant_across_a_clock_change(time_format):
    cells = ["2024-10-27T02:30+02:00", "2024-10-27T02:15+01:00"]
    instants = [datetime(2024, 10, 27, 0, 30), datetime(2024, 10, 27, 1, 15)]
    clocks = [datetime(2024, 10, 27, 2, 30), datetime(2024, 10, 27, 2, 15)]
    zoned = pl.Series(instants).dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Paris")
    for column in (cells, zoned):
        assert parse(column, time_format=time_format) == instants
        assert parse(column, time_format=time_format, wall_clock=True) == clocks


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", "Total"],
        ["2024-01-31", "2024-02-31"],
        ["31/01/2024", "01/30/2024"],
        ["1", "Total"],
        ["2024-01-31 10:00Z", "2024-01-31 11:00"],
    ],
)
def test_a_cell_that_does_not_fit_is_named(cells):
    with pytest.raises(InputError, match=f"'when', row 2, reads '{cells[1]}'"):
        parse(cells)


@pytest.mark.parametrize(
    ("text", "duration"),
    [("14d", "14d"), ("2 Weeks", "2w"), ("1h 30min", "1h30m"), (timedelta(days=2), "2d")],
)
def test_durations(text, duration):
    assert parse_span(text, "delay") == duration


@pytest.mark.parametrize(
    "text", ["", "14", "-1d", "1.5d", "3 parsecs", "1M", "3MS", "2ME", "horizon"]
)
def test_what_is_no_duration_is_refused(text):
    with pytest.raises(InputError, match="not a duration"):
        parse_span(text, "delay")

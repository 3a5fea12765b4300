from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from hedgerow.errors import InputError
from tests.tables.samples import combine, ragged, shuffled, wide

KEYS = ["series", "time", "item"]


def split(frame):
    return frame.drop("outcome", "known"), frame.select(*KEYS, "outcome", "known").unique()


def test_outcomes_join_on_shared_keys_of_any_type():
    forecasts, outcomes = split(ragged())
    spare = outcomes.head(2).with_columns(pl.col("time") + 100)
    outcomes = pl.concat([outcomes, spare]).cast(pl.String).rename(str.upper)
    result = combine(forecasts, outcomes=shuffled(outcomes))
    assert result.table.rows() == combine(ragged()).table.rows()
    assert "2 rows of outcomes matched no forecast." in result.notes


@pytest.mark.parametrize(
    "convert", [pl.Series.to_frame, pl.Series.to_numpy, pl.Series.to_pandas, pl.Series.to_list]
)
def test_outcomes_with_no_key_go_by_position(convert):
    frame = shuffled(wide())
    table = combine(frame.drop("outcome"), outcomes=convert(frame["outcome"].alias("x"))).table
    assert table.rows() == combine(frame).table.rows()


def test_as_many_outcomes_that_end_a_day_earlier_go_by_their_dates():
    days = [date(2024, 1, day) for day in range(1, 6)]
    frame = wide(4).drop("outcome").with_columns(time=pl.Series(days[1:]))
    outcomes = pl.DataFrame({"date": days[:-1], "sold": [0, 1, 2, 3]})
    assert combine(frame, outcomes=outcomes).table["sold"].to_list() == [1, 2, 3, None]


@pytest.mark.parametrize("unit", ["days", "hours"])
def test_as_many_outcomes_are_not_matched_by_position_across_a_gap(unit):
    times = pl.Series([datetime(2024, 1, 1) + timedelta(**{unit: step}) for step in range(5)])
    frame = wide(4).drop("outcome").with_columns(time=times[[0, 1, 2, 4]])
    outcomes = pl.DataFrame({"date": times[:4], "sold": [0, 1, 2, 3]})
    assert combine(frame, outcomes=outcomes, delay=1).table["sold"].to_list() == [0, 1, 2, None]
    frame, outcomes = frame.with_columns(time=times[:4]), outcomes.with_columns(date=frame["time"])
    with pytest.raises(InputError, match=r"in row 4\. To match by time"):
        combine(frame, outcomes=outcomes, outcome="sold", delay=1)


def test_a_second_table_overrides_the_tables_own_outcomes_and_says_so():
    result = combine(wide().with_columns(outcome=0), outcomes=wide().select("time", "outcome"))
    assert_frame_equal(result.table, combine(wide()).table)
    assert "from the table of outcomes" in result.notes[0]


def test_a_reordered_pandas_index_is_not_matched_by_position():
    frame = wide().to_pandas()
    with pytest.raises(InputError, match="another order"):
        combine(frame.drop(columns="outcome"), outcomes=frame["outcome"][::-1])


def test_target_time_joins_every_horizon_to_its_outcome():
    truth = wide(15).select(day="time", sold="outcome")
    forecasts = pl.concat(
        wide(seed=ahead).drop("outcome").with_columns(day=pl.col("time") + ahead)
        for ahead in (1, 3)
    )
    roles = {"target_time": "day", "outcome": "sold"}
    joined = combine(forecasts.join(truth, "day"), **roles).table
    assert_frame_equal(combine(forecasts, outcomes=truth, **roles).table, joined)
    with pytest.raises(InputError, match="no column 'day'"):
        combine(forecasts, outcomes=truth.rename({"day": "time"}), **roles)


def test_an_event_forecast_in_several_rounds_needs_its_timing():
    forecasts = wide().drop("outcome").with_columns(item=pl.col("time") // 3)
    outcomes = pl.DataFrame({"item": range(4), "score": [3, 1, 4, 1]})
    with pytest.raises(InputError, match=r"several rounds.*--known"):
        combine(forecasts, outcomes=outcomes)
    dated = outcomes.with_columns(known=3 * pl.col("item") + 3)
    table = combine(forecasts, outcomes=dated).table
    np.testing.assert_allclose(
        table["combined"][:3], forecasts["a", "b", "c"][:3].mean_horizontal()
    )


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        (pl.DataFrame({"y": [1, 2]}), "2 rows do not line up"),
        (pl.DataFrame({"time": [1], "y": 1, "z": 2}), "--outcome.*'y', 'z'"),
        (pl.DataFrame({"time": [1, 1], "y": [5, 6]}), "5.0 in row 1 and 6.0 in row 2.*--as-of"),
        (pl.DataFrame({"time": [date(2024, 1, 1)], "y": 5}), "cannot be compared"),
        (pl.DataFrame({"time": [1], "series": "CA", "y": 5}), "none in common"),
        (pl.DataFrame({"time": [1], "as_of": None, "y": 5}), "'as_of' is empty in row 1"),
    ],
)
def test_outcomes_that_do_not_fit_are_explained(outcomes, message):
    with pytest.raises(InputError, match=message):
        combine(wide().drop("outcome").with_columns(series=pl.lit("06")), outcomes=outcomes)


def vintages(frame):
    """Each outcome is published, mostly wrong, and then republished twice."""
    outcomes = frame.select(*KEYS, "outcome").unique().drop_nulls().sort(KEYS)
    random = np.random.default_rng(0)
    return pl.concat(
        outcomes.with_columns(
            pl.col("outcome") + error * random.integers(0, 3, outcomes.height),
            as_of=pl.col("time") + lag + random.integers(0, 2, outcomes.height),
        )
        for lag, error in ((0, 2.0), (2, -1.0), (5, 0.0))
    )


def published_by(outcomes, time):
    seen = outcomes.filter(pl.col("as_of") <= time).sort("as_of")
    return seen.unique(KEYS, keep="last").drop("as_of")


@pytest.mark.parametrize("rule", ["mlpol", "auto"])
def test_each_round_sees_only_the_values_published_by_then(rule):
    forecasts, outcomes = split(ragged())[0], vintages(ragged())
    result = combine(forecasts, rule, outcomes=shuffled(outcomes))
    for time in range(6, 14):
        then = combine(forecasts, rule, outcomes=published_by(outcomes, time)).table
        ours, expected = (each.filter(time=time) for each in (result.table, then))
        np.testing.assert_allclose(ours["combined"], expected["combined"])
    assert result.table["outcome"].equals(combine(ragged()).table["outcome"])


def test_vintages_may_stand_in_the_table_itself():
    forecasts, outcomes = split(ragged())[0], vintages(ragged())
    together = combine(forecasts.join(outcomes, KEYS, "left")).table
    assert_frame_equal(together, combine(forecasts, outcomes=outcomes).table)


def test_predict_uses_the_latest_vintage():
    forecasts, outcomes = split(ragged())[0], vintages(ragged())
    new = forecasts.filter(time=10).drop("time")
    latest = combine(forecasts, outcomes=published_by(outcomes, 99))
    assert_frame_equal(combine(forecasts, outcomes=outcomes).predict(new), latest.predict(new))


def test_only_changed_values_become_revisions():
    frame = wide()
    republished = frame.select("time", "outcome").join_where(
        frame.select(as_of="time"), pl.col("as_of") > pl.col("time")
    )
    revisions = combine(frame.drop("outcome"), outcomes=republished).prepared.revisions
    assert revisions.clock.tolist() == list(range(1, 12))


def test_outcomes_dated_by_the_issue_time_alone_are_ambiguous_beside_a_target_time():
    frame = wide().with_columns(target_time=pl.col("time") + 2)
    with pytest.raises(InputError, match="when they happened, call it 'target_time'"):
        combine(frame.drop("outcome"), outcomes=frame["time", "outcome"])


def test_outcomes_are_not_matched_by_position_against_their_own_dates():
    frame = wide().with_columns(time=pl.date(2024, 1, pl.col("time") + 1))
    forecasts, outcomes = frame.drop("outcome"), frame.select(day="time", y="outcome")
    in_step = combine(forecasts, outcomes=outcomes, outcome="y")
    assert in_step.table["combined"].equals(combine(frame).table["combined"])
    for table in forecasts, forecasts.with_row_index("series"):
        with pytest.raises(InputError, match="call both columns 'time'"):
            combine(table, outcomes=outcomes.reverse(), outcome="y")


def test_outcomes_timed_within_their_forecasts_day_go_by_position():
    hours = pl.Series([datetime(2024, 1, day, hour) for day in (1, 2) for hour in (0, 12)])
    frame = wide(4).drop("outcome").with_columns(time=hours.dt.date(), item=hours.dt.hour())
    for rows in (2, 4):
        outcomes = pl.DataFrame({"at": hours, "sold": range(4)})[:rows]
        table = combine(frame[:rows], outcomes=outcomes, outcome="sold").table
        assert table["sold"].to_list() == [*range(rows)]


@pytest.mark.parametrize("days", [7, 14, 10, 700, -700])
def test_outcomes_whose_dates_are_out_of_step_do_not_go_by_position(days):
    frame = wide(4).with_columns(time=pl.date(2024, 1, 1 + 7 * pl.col("time")))
    forecasts = frame.drop("outcome")
    outcomes = frame.select("outcome", day=pl.col("time") + timedelta(days))
    with pytest.raises(InputError, match=r"out of step.*--known day.*--ignore day"):
        combine(forecasts, outcomes=outcomes)
    ignored = combine(forecasts, outcomes=outcomes, ignore="day")
    assert_frame_equal(ignored.table, combine(frame).table)


def test_outcomes_dated_before_the_next_round_or_their_stated_delay_go_by_position():
    frame = wide(4).with_columns(time=pl.date(2024, 1, 1 + 7 * pl.col("time")))
    for days, options in (6, {}), (10, {"delay": 2}):
        outcomes = frame.select("outcome", day=pl.col("time") + timedelta(days))
        result = combine(frame.drop("outcome"), outcomes=outcomes, **options)
        assert_frame_equal(result.table, combine(frame, **options).table)


def test_a_long_table_may_ignore_its_outcomes_dates_in_every_run(tmp_path):
    frame = wide(6).with_columns(time=pl.date(2024, 1, 1 + pl.col("time")))
    frame = frame.unpivot(index=["time", "outcome"], variable_name="expert", value_name="forecast")
    for _, rows in frame.group_by(pl.col("time").dt.day() > 3, maintain_order=True):
        outcomes = rows.select("outcome", day=pl.col("time") + timedelta(1))
        result = combine(
            rows.drop("outcome"), outcomes=outcomes, ignore="day", state=tmp_path / "s"
        )
    assert result.table["combined"].to_list() == pytest.approx(combine(frame).table["combined"][3:])


@pytest.mark.parametrize(
    ("step", "own", "options"),
    [
        ("5h", pl.col("time").dt.date(), {}),
        ("1d", pl.col("time").dt.to_string("%G-W%V"), {}),
        ("1w", pl.col("time").dt.to_string("%b %Y"), {}),
        ("1h", pl.col("time"), {"time_zone": "America/New_York"}),
        ("1d", pl.col("time").dt.truncate("1w") + timedelta(6), {"round": "1w", "item": "n"}),
    ],
)
def test_outcomes_are_in_step_if_their_times_overlap_the_forecasts(step, own, options):
    times = pl.datetime_range(date(2024, 1, 2), date(2024, 6, 1), step, eager=True)[:14]
    frame, options = wide(14).with_columns(n="time", time=times), {"keep": "n", **options}
    forecasts, outcomes = frame.drop("outcome"), frame.select("outcome", own=own)
    result = combine(forecasts, outcomes=outcomes, delay=1, **options)
    assert_frame_equal(result.table, combine(frame, delay=1, **options).table)
    with pytest.raises(InputError, match="out of step"):
        combine(forecasts, outcomes=outcomes.reverse(), delay=1, **options)

import multiprocessing

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from hedgerow.errors import InputError
from hedgerow.tables import forks
from tests.tables.samples import combine, naive_hedge, ragged, shuffled, wide


def test_a_wide_table_agrees_with_arrays():
    frame = wide().with_columns(pl.when(pl.col("time") % 4 != 1).then("a"))
    run = hr.combine(frame["c", "a", "b"].to_numpy(), frame["outcome"].to_numpy(), rule="mlpol")
    result = combine(frame)
    assert result.table.columns == ["time", "combined", "outcome"]
    np.testing.assert_allclose(result.table["combined"], run.predictions)
    weights = result.weights.pivot("expert", index="time").fill_null(0)
    np.testing.assert_allclose(weights["c", "a", "b"], run.weights, atol=1e-12)


@pytest.mark.parametrize("seed", range(4))
def test_a_ragged_table_agrees_with_a_naive_twin(seed):
    def outcome_at(row, time):
        return row["outcome"] if row["known"] is not None and row["known"] <= time else None

    frame = ragged(seed)
    table = combine(shuffled(frame), hr.rules.Hedge(eta=0.5)).table
    combined = {row[:3]: row[3] for row in table.rows()}
    assert combined == pytest.approx(naive_hedge(frame, 0.5, outcome_at))


@pytest.mark.parametrize("rule", ["mlpol", "auto"])
def test_presentation_does_not_change_a_bit(rule):
    frame = ragged()
    expected = combine(frame, rule)
    pivoted = frame.pivot("expert", values="forecast")
    for other in (shuffled(frame), frame.select(reversed(frame.columns)), shuffled(pivoted)):
        result = combine(other, rule, threads=2)
        assert_frame_equal(result.table, expected.table, check_exact=True)
        assert_frame_equal(result.weights, expected.weights, check_exact=True)


@pytest.mark.parametrize("rule", ["mlpol", "growing-markov-hedge", "auto"])
@pytest.mark.parametrize("timing", [{}, {"delay": 2, "ignore": "known"}])
def test_cutting_a_table_off_leaves_earlier_results_alone(rule, timing):
    frame = ragged()
    whole = combine(frame, rule, **timing).table
    for last in (1, 4, 7, 10):
        early = pl.col("time") <= last
        cut = combine(frame.filter(early), rule, **timing).table
        assert_frame_equal(cut, whole.filter(early), check_exact=True)


def test_text_gives_the_typed_tables_result_with_keys_as_read():
    frame = ragged()
    table = combine(frame.cast(pl.String)).table
    expected = combine(frame).table.cast({"time": pl.String, "item": pl.String})
    assert_frame_equal(table, expected, check_exact=True)


def test_the_first_round_is_the_mean_and_a_round_with_no_expert_is_missing():
    frame = pl.DataFrame({"a": [10, None, 7], "b": [20, None, None], "outcome": [1, 2, None]})
    result = combine(frame)
    assert result.table.rows() == [(15, 1), (None, 2), (7, None)]
    assert result.pending.rows() == [(7, None)]
    assert "1 item had no forecast, and so no result." in result.notes


def test_without_time_series_keep_file_order_and_learn_alone():
    frame = wide(20).drop("time").with_columns(series=pl.Series(["y", "x"] * 10))
    result = combine(frame, "auto")
    assert result.table["series"].equals(frame["series"])
    alone = combine(frame.filter(series="x"), "auto").table
    assert_frame_equal(result.table.filter(series="x"), alone, check_exact=True)


def test_pools_learn_nothing_from_one_another():
    frame = ragged().with_columns(region=pl.col("series") == "west")
    table = combine(frame, "auto", pool="region").table
    alone = combine(frame.filter(~pl.col("region")), "auto").table
    assert_frame_equal(table.filter(pl.col("series") != "west"), alone)
    assert combine(frame, pool="series").prepared.panel.pool.tolist() == [0, 1, 2]
    with pytest.raises(InputError, match="lies in one pool"):
        combine(frame.with_columns(parity=pl.col("time") % 2), pool="parity")


def test_experts_are_listed_by_column_or_by_first_appearance():
    assert combine(wide()).prepared.panel.names == ["c", "a", "b"]
    assert combine(shuffled(ragged())).prepared.panel.names == ["ann", "bob", "cy", "di", "abe"]


def test_kept_columns_pass_through():
    frame = wide().with_columns(note=pl.format("week {}", "time"))
    table = combine(shuffled(frame), keep="note").table
    assert table.columns == ["time", "note", "combined", "outcome"]
    assert table["note"].equals(frame["note"])
    with pytest.raises(InputError, match="--keep"):
        combine(ragged().with_row_index("line"), keep="line")


def test_the_description_names_roles_and_timing():
    result = combine(wide().rename({"time": " WEEK "}), time="week", delay=2)
    assert result.description.splitlines() == [
        "time: ' WEEK '",
        "outcome: 'outcome'",
        "experts: 'c', 'a', 'b'",
        "delay: '2'",
        "Outcomes were taken as known 2 rounds after their forecast.",
    ]
    assert "3 experts, 1 series, 12 rounds" in repr(result)


def test_pandas_comes_back_with_its_own_types():
    frame = wide().to_pandas().assign(name=pd.Categorical(["x"] * 12))
    frame["time"] = pd.period_range("2020Q1", periods=12, freq="Q")
    frame["a"] = frame["a"].astype(object).where(frame.index != 3, "n/a")
    result = combine(frame, series="name")
    pd.testing.assert_frame_equal(result.table[["time", "name"]], frame[["time", "name"]])
    assert list(result.scores["name"]) == ["combined", "mean", "median", "c", "a", "b"]
    assert list(result.scores["forecasts"]) == [12, 12, 12, 12, 11, 12]
    assert isinstance(result.polars.table, pl.DataFrame)


def test_a_pandas_index_of_dates_is_the_time():
    frame = wide().drop("time").to_pandas().set_axis(pd.date_range("2024-01-01", periods=12))
    table = combine(frame.iloc[::-1].rename(columns={"a": 0})).table
    assert list(table["time"]) == list(frame.index)
    np.testing.assert_allclose(table["combined"], combine(wide()).table["combined"])


def test_pyarrow_comes_back_with_its_own_types():
    frame = pa.table(ragged().to_dict(as_series=False))
    table = combine(frame).table
    assert table.schema.field("series") == frame.schema.field("series")
    assert_frame_equal(pl.from_arrow(table), combine(ragged()).table)


@pytest.mark.parametrize("rule", ["mlpol", "auto"])
def test_predict_matches_a_backtest_that_knew_every_outcome(rule):
    frame = ragged().with_columns(known=pl.col("known").clip(upper_bound=20))
    new = frame.filter(time=9).with_columns(time=20, outcome=None, known=None)
    new = new.with_columns(
        pl.col("series").replace("west", "east"), pl.col("expert").replace("cy", "al")
    )
    whole = combine(pl.concat([frame, new], how="vertical_relaxed"), rule).table
    predicted = combine(frame, rule).predict(shuffled(new.drop("outcome", "known")))
    assert_frame_equal(predicted, whole.filter(time=20).drop("outcome"), check_dtypes=False)


def test_predict_needs_no_time_and_learns_nothing_from_new_rows():
    frame = wide(14)
    result = combine(frame.head(12))
    predicted = result.predict(frame.tail(2).drop("time").to_pandas())
    waiting = frame.with_columns(pl.when(pl.col("time") < 12).then("outcome"))
    np.testing.assert_allclose(predicted["combined"], combine(waiting).pending["combined"])


def test_predict_leaves_out_the_same_experts_and_asks_for_missing_keys():
    result = combine(ragged(), ignore="ann")
    new = pl.DataFrame({"series": "west", "item": 0, "expert": ["ann", "bob"], "forecast": [9, 1]})
    assert result.predict(new)["combined"].to_list() == [1]
    assert result.predict(new.tail(1))["combined"].to_list() == [1]
    with pytest.raises(InputError, match="no column 'series'"):
        result.predict(new.drop("series"))


def test_standings_are_the_next_rounds_weights():
    frame = wide()
    result = combine(frame)
    new = frame.tail(1)
    expected = sum(new[row["expert"]][0] * row["weight"] for row in result.standings.to_dicts())
    assert result.predict(new)["combined"][0] == pytest.approx(expected)


def test_adjustments_line_up_with_the_table():
    frame = wide().with_columns(d=pl.col("a") + 1, e=pl.col("c") - 1)
    frame[7, "b"] = 1e88
    adjustments = combine(shuffled(frame), "auto").adjustments
    assert adjustments.row(by_predicate=pl.col("time") == 7, named=True)["fenced"] >= 1


@pytest.mark.parametrize(
    "times",
    [
        pd.period_range("2024-01-01", periods=12, freq="W"),
        pd.date_range("2024-01-01 00:00+05:30", periods=12),
    ],
)
def test_pandas_times_that_polars_lacks_are_ordered_and_given_back(times):
    frame = wide().to_pandas().assign(time=times)
    table = combine(frame[::-1]).table
    pd.testing.assert_series_equal(table["time"], frame["time"])
    np.testing.assert_array_equal(table["combined"], combine(wide()).table["combined"])


@pytest.mark.parametrize("column", [{"a": 1j}, {"series": b"\xff"}])
def test_a_column_of_an_unusable_type_is_a_mistake(column):
    with pytest.raises(InputError, match="Convert it"):
        combine(wide().to_pandas().assign(**column))


def test_outcomes_may_be_a_pyarrow_column():
    table = wide().to_arrow()
    assert combine(table.drop("outcome"), outcomes=table["outcome"]).table == combine(table).table


def test_new_rows_that_nobody_forecast_have_no_result():
    new = pl.DataFrame({"time": [12], "a": [None], "b": [np.nan]})
    assert combine(wide()).predict(new).rows() == [(12, None)]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_worker_forked_after_polars_ran_is_told_to_spawn(monkeypatch):
    monkeypatch.setattr(forks, "_PATIENCE", 0.1)
    combine(wide())
    fork = multiprocessing.get_context("fork")
    with fork.Pool(1) as pool, pytest.raises(InputError, match="spawn"):
        pool.apply_async(hr.combine_table, ["sales.csv"]).get(60)


def test_predict_before_any_outcome_is_known():
    frame = pl.DataFrame({"time": [1, 2], "a": [1.0, 2.0], "b": [3.0, 6.0], "outcome": None})
    assert combine(frame[:1]).predict(frame[1:])["combined"].to_list() == [4]


def test_predict_knows_an_earlier_round_whose_date_is_a_number():
    frame = wide(5).with_columns(pl.col("time") + 20240101)
    with pytest.raises(InputError, match="20240101 is not new"):
        combine(frame, delay="2d").predict(frame[:1])


def test_predict_passes_over_a_saved_index_as_the_first_table_did():
    frame = pl.DataFrame({"Unnamed: 0": [0, 1], "a": [1, 2], "b": [3, 6], "outcome": [2, None]})
    assert combine(frame[:1], "mean").predict(frame[1:])["combined"].to_list() == [4]


@pytest.mark.parametrize("delay", [2, "2d"])
def test_predict_uses_the_outcomes_in_hand_whatever_their_delay(delay):
    frame = wide().with_columns(time=pl.date(2024, 1, 1 + pl.col("time")))
    result, tomorrow = combine(frame[:-1], delay=delay), frame[-1:].drop("outcome")
    now = result.predict(tomorrow.drop("time"))["combined"]
    assert result.predict(tomorrow)["combined"].equals(now)


def test_predict_follows_each_series_of_a_panel_from_its_own_end():
    frame = pl.concat(wide(end).with_columns(unique_id=end) for end in (6, 12))
    frame = frame.rename({"time": "cutoff", "outcome": "y"}).with_columns(ds=pl.col("cutoff") + 1)
    is_last = pl.col("ds") == pl.col("unique_id")
    result, new = combine(frame.remove(is_last), "auto"), frame.filter(is_last).drop("y")
    now = result.predict(new.drop("cutoff"))["combined"]
    assert result.predict(new)["combined"].equals(now)


def test_a_faulty_cell_among_python_objects_gives_an_error_that_can_be_reworded():
    levels = pl.Series([0.5, "oops", 0.9], dtype=pl.Object)
    with pytest.raises(InputError, match="'level', row 2, reads 'oops'") as caught:
        combine(wide(3).with_columns(level=levels))
    caught.value.args = ("In a hub's terms.",)
    assert str(caught.value) == "In a hub's terms."


def test_levels_and_points_without_any_expert_are_explained():
    with pytest.raises(InputError, match="has no experts"):
        combine(pl.DataFrame({"time": 1, "level": [0.5, None], "outcome": 1.0}))

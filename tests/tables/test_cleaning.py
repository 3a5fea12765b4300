import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from hedgerow.errors import InputError
from hedgerow.tables.cells.codes import Codes, group
from hedgerow.tables.options import Options
from hedgerow.tables.prepared import prepare
from tests.tables.samples import combine, ragged, wide

LONG = wide().unpivot(index=["time", "outcome"], variable_name="expert", value_name="forecast")


def with_cell(frame, row, column, value):
    frame = frame.cast(pl.String) if isinstance(value, str) else frame.clone()
    frame[row, column] = value
    return frame


def noted(result, words):
    return any(words in note for note in result.notes)


@pytest.mark.parametrize(("frame", "repeats"), [(wide(), 6), (LONG, 2)])
def test_a_repeated_row_counts_once(frame, repeats):
    result = combine(pl.concat([frame, frame.head(2)]))
    assert_frame_equal(result.table, combine(frame).table, check_exact=True)
    assert noted(result, f"{repeats} repeated forecasts")


@pytest.mark.parametrize("column", ["forecast", "outcome"])
def test_two_values_for_one_key_are_both_shown(column):
    frame = with_cell(LONG.filter(expert="a"), 2, column, 7.5)
    frame = pl.concat([frame, with_cell(frame, 2, column, 8.5)[2]])
    with pytest.raises(InputError, match=r"time 2: 7.5 in row 3 and 8.5 in row 13.*series.*item"):
        combine(frame)


def test_an_outcome_may_stand_on_any_one_row_of_its_item():
    blanked = LONG.with_columns(pl.when(expert="a").then("outcome"))
    own_rows = wide().select("time", "outcome")
    apart = pl.concat([LONG.drop("outcome"), own_rows], how="diagonal")
    for frame in (blanked, apart):
        assert_frame_equal(combine(frame).table, combine(LONG).table)


def test_keys_that_differ_as_text_are_different_series():
    frame = pl.concat([wide().with_columns(series=pl.lit(name)) for name in ("1", "01")])
    assert combine(frame).table["series"].unique(maintain_order=True).to_list() == ["01", "1"]


def test_headers_match_whatever_their_case_and_spaces():
    frame = ragged().rename(lambda name: f" {name.title()} ")
    assert combine(frame).table.rows() == combine(ragged()).table.rows()


@pytest.mark.parametrize("absent", [None, np.nan, np.inf, 1e200, "n/a", -999.0])
def test_every_way_to_be_absent(absent):
    result = combine(with_cell(LONG, 4, "forecast", absent), missing=-999)
    without = combine(LONG.filter(pl.int_range(pl.len()) != 4))
    assert result.table["combined"].equals(without.table["combined"])
    assert noted(result, "1 row held no forecast")


def test_one_odd_cell_never_drops_its_column():
    comma = combine(with_cell(wide(), 3, "a", "12,5")).table["combined"]
    assert comma.equals(combine(with_cell(wide(), 3, "a", 12.5)).table["combined"])
    with pytest.raises(InputError, match="'a', row 4, reads 'oops'"):
        combine(with_cell(wide(), 3, "a", "oops"))


def test_an_expert_may_be_right_about_a_few_rows_of_a_rare_event():
    rare = pl.DataFrame({"time": range(100), "a": 0.1})
    rare = rare.with_columns(outcome=(pl.col("time") % 10 == 9).cast(float))
    brief, long = (pl.when(pl.col("time") < rows).then("outcome") for rows in (12, 45))
    assert combine(rare.with_columns(b=brief)).standings["expert"].to_list() == ["a", "b"]
    for copy in (rare.with_columns(b=long), rare.with_columns(b=brief).head(12)):
        with pytest.raises(InputError, match="equals the outcome"):
            combine(copy)


@pytest.mark.parametrize(
    ("column", "why"),
    [
        (pl.lit("checked").alias("note"), "holds no forecasts"),
        (pl.date(2024, 1, 1).alias("sent"), "holds no forecasts"),
        ((pl.col("time") + 1).alias("x"), "number the rows"),
        ((pl.col("time") * 7).alias("row_id"), "number the rows"),
        ((2020 + pl.col("time") // 4).alias("jahr"), "count years"),
        ((1 + pl.col("time") % 4).alias("trimestre"), "count years"),
        ((pl.col("time") > 3).alias("holiday"), "true and false"),
        (pl.lit(2024).alias("Year"), "suggests a time"),
        (pl.col("outcome").alias("actual"), "equals the outcome"),
    ],
)
def test_stray_columns_are_not_taken_for_experts(column, why):
    frame, name = wide().with_columns(column), column.meta.output_name()
    with pytest.raises(InputError, match=f"{why}.*--ignore"):
        combine(frame)
    for options in ({"ignore": name}, {"experts": ["a", "b", "c"]}):
        assert_frame_equal(combine(frame, **options).table, combine(wide()).table)


def test_a_listed_expert_may_be_exactly_right():
    frame = wide(60).with_columns(seer="outcome")
    table = combine(frame, experts=["a", "b", "seer"]).table
    assert table["combined"][-1] == pytest.approx(table["outcome"][-1], abs=0.5)


def test_empty_columns_and_blank_rows_are_skipped_and_reported():
    frame = pl.concat([wide().clear(1), wide(), wide().clear(2)]).with_columns(gone=None)
    result = combine(frame)
    assert_frame_equal(result.table, combine(wide()).table)
    assert noted(result, "no value: 'gone'")
    assert noted(result, "rows that have no time")


def test_a_long_tables_experts_can_be_chosen():
    expected = combine(wide().drop("c")).table
    assert_frame_equal(combine(LONG, experts=["a", "b"]).table, expected)
    assert_frame_equal(combine(with_cell(LONG, 0, "forecast", 1e9), ignore="c").table, expected)


def test_experts_may_have_any_name():
    names = {"c": "mean", "a": "combined", "b": "=1+1"}
    scores = combine(wide().rename(names)).scores
    assert scores.filter(kind="expert")["name"].to_list() == list(names.values())
    assert_frame_equal(scores.drop("name"), combine(wide()).scores.drop("name"))


CHANCES = pl.DataFrame({"a": [0.2, -0.01, 0.6, -0.01], "b": 0.5, "outcome": [0, 1, 1, 0]})


@pytest.mark.parametrize("loss", ["square", "brier"])
def test_a_code_among_probabilities_is_caught_whatever_the_loss(loss):
    with pytest.raises(InputError, match=r"'a' says -0.01 in row 2.*--missing -0.01"):
        combine(CHANCES, loss=loss)


def test_a_code_can_be_declared_or_denied():
    assert combine(CHANCES, missing=-0.01).table["combined"][1] == 0.5
    assert combine(CHANCES, "mean", missing=[]).table["combined"][1] == pytest.approx(0.245)


def test_percentage_loss_counts_the_outcomes_it_cannot_judge():
    prepared = prepare(with_cell(wide(), 3, "outcome", 0.0), Options(loss="percentage"))
    assert noted(prepared, "1 item had an outcome that percentage loss cannot judge")


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (wide().clear(), {}, "no rows"),
        (wide().select("time", "outcome"), {}, "no experts"),
        (LONG.with_columns(forecast=None), {}, "no experts"),
        (wide().drop("outcome"), {}, "--outcome"),
        (wide(), {"time": "week"}, "no 'week' for time.*'outcome'"),
        (wide(), {"ignore": "d"}, "no 'd' for ignore"),
        (wide(), {"experts": ["a", "d"]}, "no 'd' for experts"),
        (wide(), {"outcome": "time", "time": "time"}, "two roles"),
        (wide().rename({"time": "combined"}), {"time": "combined"}, "Rename"),
        (LONG, {"ignore": "d"}, "no 'd' for ignore"),
        (LONG.drop("time"), {}, "--time"),
        (LONG.rename({"forecast": "value"}), {}, "--forecast.*'value'"),
        (LONG.rename({"expert": "model"}), {}, "'model' has no role.*--expert"),
        (with_cell(LONG, 5, "time", None), {}, "'time' is empty in row 6"),
        (with_cell(LONG, 5, "expert", None), {}, "'expert' is empty in row 6"),
        (with_cell(LONG, 5, "forecast", -999.0), {}, "row 6.*--missing -999"),
        (with_cell(wide(), 5, "outcome", -999.0), {}, "row 6.*--missing"),
        (with_cell(CHANCES, 0, "a", 35.0), {"loss": "log"}, "'a' says 35 in row 1"),
        (with_cell(CHANCES, 2, "outcome", 3), {"loss": "log"}, "'outcome', row 3"),
        (wide().with_columns(time=None), {}, "'time' is empty in row 1"),
        (wide().rename({"a": "*"}), {}, "as a pattern"),
        (np.ones((3, 2)), {}, "hr.combine"),
    ],
)
def test_mistakes_are_explained(frame, options, message):
    with pytest.raises(InputError, match=message):
        combine(frame, **options)


def test_a_round_too_sparse_to_lay_out_is_refused():
    each = np.arange(50_000)
    frame = pl.DataFrame({"time": 1, "item": each, "expert": each, "forecast": 1, "outcome": 2})
    with pytest.raises(InputError, match=r"2,500,000,000 cells.*--series"):
        combine(frame)


def test_grouping_survives_keys_whose_product_overflows():
    keys = np.random.default_rng(0).choice([0, 7, 2**30], (200, 4)).astype(np.int32)
    _, first, label = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    groups = group(*(Codes(key, 2**30 + 1) for key in keys.T))
    assert groups.label.tolist() == label.tolist()
    assert groups.first.tolist() == first.tolist()


def test_a_few_forecasts_near_the_outcomes_may_count_up():
    frame = pl.DataFrame({"a": [1, 2, 3, 4, 5], "b": [2, 3, 4, 5, 6], "outcome": [2, 2, 4, 4, 6]})
    assert combine(frame).table["combined"][0] == 1.5
    with pytest.raises(InputError, match="number the rows"):
        combine(frame.with_columns(pl.col("b", "outcome") * 100))

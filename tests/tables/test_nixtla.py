import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.tables.samples import combine, first_row_to_learn, wide

COLUMNS = ["unique_id", "cutoff", "ds", "combined"]


def cross_validation():
    """Three steps ahead from every step."""
    steps = pl.int_range(pl.len())
    frame = wide(24).rename({"outcome": "y"}).drop("time")
    return frame.with_columns(
        unique_id=pl.lit("A"), cutoff=steps // 3, ds=steps // 3 + steps % 3 + 1
    )


def with_intervals(frame):
    half = 2 + pl.col("ds") - pl.col("cutoff")
    sides = {"lo": -half, "hi": half}
    return frame.with_columns(
        (pl.col(model) + shift).alias(f"{model}-{side}-80")
        for model in "ab"
        for side, shift in sides.items()
    )


@pytest.mark.parametrize("ahead", [1, 2, 3])
def test_an_outcome_is_used_once_the_cutoff_reaches_it(ahead):
    frame = cross_validation().with_columns(pl.when(pl.int_range(pl.len()) == ahead - 1).then("y"))
    assert first_row_to_learn(frame, ahead - 1, outcome="y") == 3 * ahead


def test_intervals_are_quantiles_around_the_point_forecast():
    frame = with_intervals(cross_validation())
    table = combine(frame).table
    assert table.columns == [*COLUMNS, "combined-lo-80", "combined-hi-80", "y"]
    name = pl.col("variable")
    long = frame.unpivot(index=["unique_id", "cutoff", "ds", "y"]).select(
        series="unique_id",
        time="cutoff",
        item="ds",
        known="ds",
        outcome="y",
        expert=name.str.head(1),
        level=name.str.slice(1).replace_strict({"-lo-80": 0.1, "": 0.5, "-hi-80": 0.9}),
        forecast="value",
    )
    quantiles = table["combined-lo-80", "combined", "combined-hi-80"].to_numpy()
    np.testing.assert_array_equal(quantiles.ravel(), combine(long).table["combined"])


def test_a_point_loss_leaves_intervals_out_and_says_so():
    result = combine(with_intervals(cross_validation()), loss="square")
    assert_frame_equal(result.table, combine(cross_validation()).table)
    assert "'a-lo-80'" in result.notes[0]


@pytest.mark.parametrize("choice", [{"experts": ["b", "c"]}, {"ignore": "a"}])
def test_choosing_a_model_chooses_its_intervals(choice):
    frame = with_intervals(cross_validation())
    result, expected = combine(frame, **choice), combine(frame.drop(pl.col("^a.*$")))
    assert_frame_equal(result.table, expected.table)
    new = frame.tail(3).drop("cutoff", "y")
    assert_frame_equal(result.predict(new), expected.predict(new.drop(pl.col("^a.*$"))))


def test_predict_takes_a_table_with_no_cutoff():
    frame = with_intervals(cross_validation()).filter(pl.col("cutoff").is_in([0, 1, 2, 7]))
    predicted = combine(frame.head(9)).predict(frame.tail(3).drop("cutoff", "y"))
    assert_frame_equal(predicted, combine(frame).table.tail(3).drop("cutoff", "y"))

"""Meaning in headers: each layout must give what the same numbers give as a long table."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from hedgerow.errors import InputError
from tests.tables.samples import combine, wide

BASE = wide()
SPREAD = {0.1: -3, 0.5: 0, 0.9: 5}
LONG = pl.concat(
    BASE.select("time", "outcome", expert=pl.lit(name), level=level, forecast=pl.col(name) + shift)
    for name in "abc"
    for level, shift in SPREAD.items()
)


def spelt(*forms):
    """A wide table with one of these headers for each level."""
    columns = {
        form.format(name): pl.col(name) + shift
        for name in "abc"
        for form, shift in zip(forms, SPREAD.values(), strict=True)
    }
    return BASE.select("time", "outcome", **columns)


def assert_as_long(result, headers):
    expected = combine(LONG)
    combined = result.table.select(headers).to_numpy().ravel()
    np.testing.assert_array_equal(combined, expected.table["combined"])
    assert_frame_equal(result.weights, expected.weights)


@pytest.mark.parametrize(
    "forms",
    [
        ("{}-lo-80", "{}", "{}-hi-80"),
        ("{}-lo-80", "{}-median", "{}-hi-80"),
        ("{}-lo-80", "{}_mean", "{}-hi-80"),
        ("{}_ql0.1", "{}_ql0.5", "{}_ql0.9"),
        ("{}-ql0.1", "{}", "{}-ql0.9"),
        ("{}-q-10", "{}-q-50", "{}-q-90"),
        ("{}_q0.100", "{}_q0.500", "{}_q0.900"),
        ("{}_q10", "{}_mean", "{}_q90"),
        ("{} P10", "{} P50", "{} P90"),
    ],
)
def test_conventions_need_no_pattern(forms):
    headers = [form.format("combined") if "0" in form else "combined" for form in forms]
    assert_as_long(combine(spelt(*forms)), headers)


@pytest.mark.parametrize(
    ("forms", "pattern", "headers"),
    [
        (("0.1 of {}", "0.5 of {}", "0.9 of {}"), "{level} of {expert}", "_q0.1 _q0.5 _q0.9"),
        (("{}:10%", "{}:50%", "{}:90%"), "{expert}:{level}", ":10% :50% :90%"),
        (("{}_P90", "{}_P50", "{}_P10"), "{expert}_P{exceedance}", "_P90 _P50 _P10"),
    ],
)
def test_a_pattern_describes_any_other_header(forms, pattern, headers):
    frame = spelt(*forms)
    result = combine(frame.with_columns(remark=pl.lit("fine")), columns=pattern)
    assert_as_long(result, [f"combined{header}" for header in headers.split()])
    assert "'remark'" in result.notes[0]
    with pytest.raises(InputError, match="--columns"):
        combine(frame)


@pytest.mark.parametrize(
    "names", [("0.1", "0.5", "0.9"), ("q10", "q50", "q90"), ("P10", "P50", "P90")]
)
def test_a_long_table_may_have_a_column_for_each_level(names):
    frame = LONG.pivot("level", values="forecast").rename(
        dict(zip(map(str, SPREAD), names, strict=True))
    )
    result = combine(frame.with_columns(mean=1.0))
    assert_as_long(result, [f"combined_{name}" for name in names])
    with pytest.raises(InputError, match="seem to be quantiles"):
        combine(frame.filter(expert="a").drop("expert"))


def test_a_model_counts_once_beside_its_median_and_its_parameters():
    others = {"a-median": pl.col("a") + 9, "a-loc": 1.0, "a-scale": 2.0, "b-mu-1": 3.0}
    result = combine(BASE.with_columns(**others))
    assert_frame_equal(result.table, combine(BASE).table)
    assert all(repr(name) in result.notes[0] for name in others)


def test_darts_parameters_are_no_experts():
    frame = BASE.rename({"a": "a_mu"}).with_columns(a_sigma=1.0)
    assert combine(frame).table["combined"].equals(combine(BASE).table["combined"])


@pytest.mark.parametrize(
    ("low", "high"),
    [("lower", "upper"), ("low", "high"), ("Min", "Max"), ("lcl", "ucl"), ("unten", "oben")],
)
def test_bounds_of_no_stated_level_are_no_experts(low, high):
    bounds = {f"a_{low}": pl.col("a") - 1, f"a_{high}": pl.col("a") + 1}
    with pytest.raises(InputError, match=f"'a_{low}', 'a_{high}' seem to be quantiles"):
        combine(BASE.with_columns(**bounds))


def test_lopsided_bounds_show_by_enclosing_the_outcomes():
    frame = BASE.with_columns(**{"下限 a": pl.col("a") - 20, "a (plafond)": pl.col("a") + 50})
    with pytest.raises(InputError, match=r"'下限 a', 'a \(plafond\)' seem to be quantiles"):
        combine(frame)
    assert combine(frame, experts=["a", "下限 a", "a (plafond)"]).standings.height == 3


def test_averages_and_scenarios_stay_experts_though_they_lie_as_an_interval_would():
    frame, base = wide(60).with_columns(series=pl.col("time") % 2), pl.col("b")
    low, high = pl.col("c") - 9, pl.col("a") + 9
    tens, share = (base / 5).round(), 0.1 + pl.col("series") / 10
    for columns in (
        {"shy": low, "bold": high, "average": (low + high) / 2},
        {"bear": base * (1 - share), "base": base, "bull": base * (1 + share)},
        {"bear": 5 * (tens * 0.77).round(), "base": 5 * tens, "bull": 5 * (tens * 1.23).round()},
        {"low": base - (high - low) / 2, "base": base, "high": base + (high - low) / 2},
    ):
        standings = combine(frame.select("series", "time", "outcome", **columns)).standings
        assert {*standings["expert"]} == {*columns}


@pytest.mark.parametrize("names", [("ets_low_alpha", "ets_high_alpha"), ("ets_slow", "ets_fast")])
def test_a_models_variants_stay_experts_though_a_trend_keeps_them_in_order(names):
    alphas = {names[0]: 0.1, "ets": 0.4, names[1]: 0.8}
    smoothed = {n: pl.col("outcome").ewm_mean(alpha=alpha).shift() for n, alpha in alphas.items()}
    frame = pl.DataFrame({"outcome": np.arange(40.0) ** 1.5}).with_columns(**smoothed)[2:]
    assert (np.diff(frame[[*alphas]].to_numpy()) > 0).all()
    assert set(combine(frame).standings["expert"]) == {*alphas}


def test_a_loss_at_one_level_takes_that_levels_columns():
    loss = hr.losses.Pinball(0.9)
    result = combine(spelt("{}_q10", "{}_q50", "{}_q90"), loss=loss)
    assert_frame_equal(
        result.table, combine(BASE.with_columns(pl.col(*"abc") + 5), loss=loss).table
    )


@pytest.mark.parametrize(
    "names",
    [
        "s_q1 s_q2 s_q3",
        "ar_p1 ar_p2 ar_p12",
        "id_p10 id_p23 id_p90",
        "ma_p20 ma_p50 ma_p100",
        "ses_0.1 ses_0.5 ses_0.9",
        "e_mean e_median large-scale",
        "a_q90 b_q90 c_q90",
    ],
)
def test_names_that_only_resemble_a_convention_stay_experts(names):
    result = combine(BASE.rename(dict(zip("cab", names.split(), strict=True))))
    assert set(result.standings["expert"]) == set(names.split())


def test_experts_are_chosen_by_name_and_predict_reads_the_same_headers():
    frame = spelt("{}_q10", "{}_q50", "{}_q90")
    expected = combine(frame.drop(pl.col("^a.*$")).with_columns(pl.col("outcome").shift(-1)))
    for choice in ({"experts": ["b", "c"]}, {"ignore": "a"}):
        result = combine(frame.with_columns(pl.col("outcome").shift(-1))[:-1], **choice)
        assert_frame_equal(result.predict(frame[-1:]), expected.pending.drop("outcome"))


ODDS = pl.DataFrame(
    {
        "time": [1, 2, 3],
        "Month": 5,
        "AxH": 2.0, "AxD": 4.0, "AxA": 4.0,
        "ByH": [2.5, 2.0, 5.0], "ByD": [2.5, 4.0, 2.5], "ByA": [5.0, 4.0, 2.5],
        "outcome": ["H", "A", None],
    }
)  # fmt: skip


def test_odds_by_category_though_no_draw_has_happened():
    result = combine(ODDS, columns="{expert}{category}", odds=True)
    assert result.table.row(0) == pytest.approx((1, 0.225, 0.325, 0.45, "H"))
    long = ODDS.drop("Month").unpivot(index=["time", "outcome"], value_name="forecast")
    name = pl.col("variable")
    long = long.with_columns(
        forecast=1 / pl.col("forecast"), expert=name.str.head(2), category=name.str.tail(1)
    )
    np.testing.assert_allclose(
        result.table[:, 1:4].to_numpy().ravel(), combine(long).table["combined"]
    )
    assert_frame_equal(result.predict(ODDS[-1:].drop("outcome")), result.pending.drop("outcome"))


@pytest.mark.parametrize(
    ("frame", "pattern", "message"),
    [
        (ODDS.with_columns(AxH=0.5), "{expert}{category}", "'AxH', row 1.*at least 1"),
        (ODDS.with_columns(outcome=None), "{expert}{category}", r"category:H\|D\|A"),
        (ODDS, "{model}H", "is no pattern"),
        (ODDS, "{expert}_q{level}", "No forecasts fit"),
        (ODDS, "Ax{category}", "--expert"),
    ],
)
def test_mistakes_are_explained(frame, pattern, message):
    with pytest.raises(InputError, match=message):
        combine(frame, columns=pattern, odds=True)


def test_point_rows_among_quantiles_are_left_out():
    points = LONG.filter(level=0.5).with_columns(level=None, forecast=1.0)
    result = combine(pl.concat([LONG, points], how="vertical_relaxed"))
    assert_frame_equal(result.table, combine(LONG).table)
    assert "36 rows with no level" in result.notes[0]


def test_rows_of_no_expert_are_left_out_where_the_experts_are_listed():
    frame = LONG.with_columns(pl.col("expert").replace("c", None))
    assert_frame_equal(combine(frame, experts=["a", "b"]).table, combine(LONG, ignore="c").table)


def test_nixtlas_series_may_be_overridden():
    frame = BASE.select(
        "a", "b", y="outcome", cutoff=pl.col("time") // 2, unique_id=pl.col("time") % 2
    )
    frame = frame.with_columns(ds=pl.col("cutoff") + 1)
    assert combine(frame, series=[]).standings.height == 2
    assert combine(frame).standings.height == 4


@pytest.mark.parametrize("choice", [{"experts": ["b", "c"]}, {"ignore": "a"}])
def test_predict_leaves_out_the_same_experts_where_levels_are_in_headers(choice):
    frame = LONG.pivot("level", values="forecast")
    is_last = pl.col("time") == pl.col("time").max()
    new, result = frame.filter(is_last), combine(frame.filter(~is_last), "mean", **choice)
    expected = combine(frame.filter(~is_last).remove(expert="a"), "mean")
    for rows in (new, new.filter(expert="b")):
        assert_frame_equal(result.predict(rows), expected.predict(rows.remove(expert="a")))

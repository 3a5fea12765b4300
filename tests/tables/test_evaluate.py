from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from tests.tables.samples import combine, ragged, shuffled, wide

METRICS = ["mae", "rmse", "wape", "bias", "mase", "rmsse"]
SOLD = {"tea": [5, 9, 4, 11, 6, 8, 3, 12], "jam": [40, 31, 45, 30, 52, 28, 47, 35]}
SAID = {"tea": [7, 7.5, 5, 9], "jam": [44, 33, 50, 41]}
#: From utilsforecast 0.2.17, with seasonality 2 and the first four days to train on.
TEA = [1.625, 1.887459, 0.224138, -0.125, 1.083333, 1.193734]
JAM = [5.5, 5.787918, 0.135802, 1.5, 1.833333, 1.60528]


def shop():
    """The history, and two windows of two steps over its second half."""
    history = pl.DataFrame(
        [(name, day, y) for name, sold in SOLD.items() for day, y in enumerate(sold)],
        ["unique_id", "ds", "y"],
        orient="row",
    )
    cv = history.filter(pl.col("ds") >= 4).with_columns(
        cutoff=pl.col("ds") // 2 * 2 - 1,
        ets=pl.Series([*SAID["tea"], *SAID["jam"]], strict=False),
        flat=20.0,
    )
    return history, cv


def figures(table, name, columns=METRICS, **where):
    return table.filter(name=name, **where).select(columns).row(0)


def test_figures_are_those_that_utilsforecast_gives():
    history, cv = shop()
    past = history.filter(pl.col("ds") < 4)
    table = combine(cv).evaluate(by="unique_id", seasonality=2, history=shuffled(past))
    assert figures(table, "ets", unique_id="tea") == pytest.approx(TEA, abs=1e-6)
    assert figures(table, "ets", unique_id="jam") == pytest.approx(JAM, abs=1e-6)


def test_series_are_pooled_but_for_scaled_metrics_which_are_averaged():
    history, cv = shop()
    table = combine(cv).evaluate(seasonality=2, history=history.filter(pl.col("ds") < 4))
    mean = np.add(TEA, JAM) / 2
    rmse, wape = np.sqrt((TEA[1] ** 2 + JAM[1] ** 2) / 2), (6.5 + 22) / (29 + 162)
    assert figures(table, "ets") == pytest.approx([mean[0], rmse, wape, *mean[3:]], abs=1e-6)
    assert table["name"].to_list() == ["combined", "mean", "median", "ets", "flat"]


def test_rivals_meet_the_combination_on_the_forecasts_that_both_made():
    result = combine(ragged())
    table = result.evaluate("rmse")
    assert table.columns == ["name", "kind", "forecasts", "rmse", "combined_rmse"]
    assert table["forecasts"].n_unique() > 3
    table = table.with_columns(pl.col(pl.Float64) ** 2)
    scores = result.scores["name", "kind", "forecasts", "loss", "combined_loss"]
    assert_frame_equal(table.rename(dict(zip(table.columns, scores.columns, strict=True))), scores)


def test_row_weights_count_in_every_metric():
    history, cv = shop()
    cv = cv.with_columns(price=pl.Series([3, 3, 3, 3, 1, 0, 2, 1]))
    table = combine(cv, row_weight="price").evaluate(
        seasonality=2, history=history.filter(pl.col("ds") < 4)
    )
    # Jam's errors are -8, 3 and 6 where it counts, and its naive errors 5 and 1.
    jam = [20 / 4, (118 / 4) ** 0.5, None, 4 / 4, 20 / 4 / 3, (118 / 4 / 13) ** 0.5]
    expected = {METRICS[at]: (12 * TEA[at] + 4 * jam[at]) / 16 for at in (0, 3, 4, 5)}
    expected["rmse"] = ((12 * TEA[1] ** 2 + 118) / 16) ** 0.5
    expected["wape"] = (3 * 6.5 + 20) / (3 * 29 + 52 + 2 * 47 + 35)
    assert figures(table, "ets", [*expected]) == pytest.approx([*expected.values()], abs=1e-6)
    assert figures(table, "ets", ["forecasts"]) == (7,)


def test_a_shadow_is_measured_but_takes_no_part():
    table = combine(wide(), shadow="c").evaluate("mae")
    assert figures(table, "c", ["kind", "forecasts"]) == ("shadow", 12)
    assert_frame_equal(table.remove(name="c"), combine(wide().drop("c")).evaluate("mae"))


def overlapping():
    """Each day's outcome comes up to three times, under different horizons."""
    sold = np.random.default_rng(0).normal(50, 10, (2, 16)) * [[1], [30]]
    rows = [
        (product, day, h, day + h, sold[product, day + h] + h, sold[product, day + h])
        for product in (0, 1)
        for day in range(0, 13, 2)
        for h in (1, 2, 3)
    ]
    names = ["product", "time", "horizon", "target_time", "a", "outcome"]
    return pl.DataFrame(rows, names, orient="row"), np.abs(np.diff(sold[:, 1:])).mean(axis=1)


@pytest.mark.parametrize(
    "roles", [{"series": "product", "item": "horizon"}, {"item": ["product", "horizon"]}]
)
def test_a_scale_counts_each_outcome_of_a_product_once(roles):
    frame, scales = overlapping()
    table = combine(frame, **roles).evaluate("mase", ["product", "horizon"]).filter(name="a")
    assert table["mase"].to_numpy() == pytest.approx(np.outer(1 / scales, [1, 2, 3]).ravel())


def test_a_missing_outcome_keeps_its_place_in_the_season():
    frame = pl.DataFrame({"outcome": [1, 10, None, 12, 3, 15], "a": [2, 11, 0, 13, 4, 16]})
    table = combine(frame).evaluate(["mase", "rmsse"], seasonality=2)
    assert figures(table, "a", ["mase", "rmsse"]) == pytest.approx([1 / 2.5, 6.5**-0.5])


def test_a_history_may_split_its_times_as_the_table_does():
    past = pl.DataFrame({"year": [2024, 2023, 2023], "month": [1, 12, 11], "outcome": [9, 3, 1]})
    frame = past.with_columns(year=2025, a=pl.col("outcome") + 2)
    table = combine(frame, time=["year", "month"]).evaluate("mase", "year", history=past)
    assert figures(table, "a", ["year", "mase"]) == (2025, 0.5)


def test_a_series_with_no_scale_is_counted_and_left_out():
    frame = pl.DataFrame({"series": [*"xxxzzz"], "outcome": [1, 3, 5, 0, 0, 0], "a": 4.0})
    result, columns = combine(frame), ["forecasts", "unscaled", "mae", "wape", "mase"]
    assert figures(result.evaluate(), "a", columns) == pytest.approx([6, 3, 17 / 6, 17 / 9, 5 / 6])
    assert figures(result.evaluate(by="series"), "a", columns, series="z") == (3, 3, 4, None, None)


def test_last_takes_the_rounds_of_each_series_that_have_outcomes():
    frame = ragged()
    scored = frame.drop_nulls("outcome")
    recent = scored.filter(pl.col("time").rank("dense", descending=True).over("series") <= 3)
    whole, part = combine(frame, "mean"), combine(recent, "mean")
    tables = whole.evaluate("bias", "series", 3), part.evaluate("bias", "series")
    assert_frame_equal(*tables, check_row_order=False)


@pytest.mark.parametrize(
    ("times", "last", "count"),
    [
        (pl.date_range(date(2024, 1, 1), date(2024, 3, 1), eager=True), timedelta(28), 28),
        (
            pl.date_range(date(2023, 8, 1), date(2024, 5, 1), "1mo", eager=True).dt.month_end(),
            "3mo",
            3,
        ),
        (
            pl.datetime_range(
                datetime(2024, 3, 1), datetime(2024, 4, 5), time_zone="CET", eager=True
            ),
            "2w",
            14,
        ),
        (pl.Series([f"2024-1-{day}" for day in range(1, 13)]), "4 days", 4),
    ],
)
def test_a_period_ends_at_the_latest_outcome(times, last, count):
    frame = wide(len(times)).with_columns(time=times)
    frame[-1, "outcome"] = None
    table = combine(shuffled(frame)).evaluate("bias", "time", last).filter(name="a")
    assert table["time"].to_list() == times[-count - 1 : -1].to_list()


def test_quantiles_are_measured_by_their_median():
    _, cv = shop()
    ends = {
        f"{m}-{e}-80": pl.col(m) + d for m in ("ets", "flat") for e, d in (("lo", -1), ("hi", 9))
    }
    tables = (combine(each).evaluate(by="cutoff") for each in (cv, cv.with_columns(**ends)))
    assert_frame_equal(*(table.filter(cutoff=3) for table in tables))  # Nothing is learnt yet.
    with pytest.raises(hr.InputError, match=r"include the level 0\.5"):
        combine(cv.with_columns(**ends).drop("ets", "flat")).evaluate()


def test_pandas_gets_its_types_back():
    frame = ragged().to_pandas().astype({"series": "category"})
    assert combine(frame).evaluate(by="Series")["series"].dtype == frame["series"].dtype


def test_with_no_outcome_there_are_no_rows():
    frame = wide().with_columns(
        outcome=pl.lit(None, pl.Float64), time=pl.date(2024, 1, pl.col("time") + 1)
    )
    assert [combine(frame).evaluate(last=last).height for last in (None, 2, "2d")] == [0, 0, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": "mape"}, "no 'mape' for metrics.*'wape'"),
        ({"by": "y"}, "no 'y' for by.*'unique_id', 'cutoff', 'ds'"),
        ({"last": 0}, "whole number of rounds"),
        ({"last": 1.5}, "whole number of rounds"),
        ({"last": "4w"}, "no dates"),
        ({"seasonality": 0}, "steps in a season"),
        ({"history": wide()}, "the columns 'unique_id', 'ds', 'y'"),
        ({"history": shop()[0].clear()}, "It has 0 rows"),
        ({"history": shop()[0].with_columns(ds=1)}, "two values for unique_id 'tea', ds 1"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(hr.InputError, match=message):
        combine(shop()[1]).evaluate(**options)

"""`explain`, against the result's own tables."""

from contextlib import nullcontext
from datetime import UTC, date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars import col

import hedgerow as hr
from tests.cli.conftest import cli  # noqa: F401
from tests.report.cases import noise
from tests.report.samples import classes, combine, draws, points, quantiles, thresholds

# ruff: noqa: F811

FIVE = dict(zip("abcde", (1, 2, 3, 4, 5), strict=True))
WEEK = col("time").rank("dense")
EFFECTS = ["own_change", "reweighting", "came_or_went"]


def ragged():
    """Three series of two items, with gaps, and a wild forecast in the last round."""
    table = points(FIVE, rounds=40, series=6).with_columns(
        item=col("series").str.slice(1).cast(int) % 2,
        series=col("series").str.slice(1).cast(int) // 2,
    )
    last = table.filter(WEEK == 40).with_columns(col("forecast").shift(1, fill_value=1e88))
    return pl.concat([table.filter(WEEK < 40).sample(fraction=0.85, seed=0), last[:-1]])


def last_two(result, *conditions):
    table = result.table.filter(*conditions or [True])
    return table.group_by("time").agg(pl.mean("combined")).sort("time")["combined"][-2:].to_list()


def check(found, previous, forecast):
    assert (found.previous, found.forecast) == pytest.approx((previous, forecast))
    assert sum(found.parts.values()) == pytest.approx(forecast - previous, abs=1e-10)


@pytest.mark.parametrize("rule", ["auto", "mlpol", "median", "ridge"])
def test_the_parts_add_up_over_series_and_items(rule):
    table = ragged() if rule in ("auto", "median") else ragged().filter(col("forecast") < 1e9)
    result = combine(table, rule)
    check(result.explain(), *last_two(result))
    check(result.explain(series=1), *last_two(result, col("series") == 1))
    check(result.explain(item="1"), *last_two(result, col("item") == 1))
    assert max(map(abs, result.explain().parts.values())) < 50


def test_the_table_and_the_correction_are_the_results_own():
    result, where = combine(ragged(), "auto"), {"series": 0, "item": 0}
    found = result.explain(**where)
    shifts = result.adjustments.filter(**where)["correction"]
    assert found.parts["correction"] == pytest.approx(shifts[-1] - shifts[-2])
    assert found.parts["correction"] != 0
    weights = result.weights.filter(**where).filter(time=result.table["time"].max())
    assert found.table["expert", "weight"].sort("expert").equals(weights["expert", "weight"])
    assert found.table[EFFECTS].sum().row(0) == pytest.approx([found.parts[n] for n in EFFECTS])
    assert "Given no weight, for being far from the others: a." in str(found)


def test_a_constant_added_to_everything_changes_no_part():
    table = ragged().filter(col("forecast") < 1e9)
    plain, raised = (
        combine(table.with_columns(col("forecast", "outcome") + constant)).explain()
        for constant in (0, 1000)
    )
    assert all(plain.parts[name] for name in EFFECTS)
    assert raised.parts == pytest.approx(plain.parts)
    np.testing.assert_allclose(raised.table[EFFECTS], plain.table[EFFECTS], atol=1e-9)


def test_it_reads_as_sentences_and_a_table():
    table = pl.DataFrame({"week": [1, 2], "a": [10, 14], "b": 20, "c": [60, None], "outcome": 0})
    assert str(combine(table, "mean", time="week").explain()).splitlines() == [
        "The forecast for week 2 is 17.00.",
        "That is down 13.00 from 30.00 for week 1: −15.00 from who came or went and +2.00 from "
        "the experts' own changes.",
        "Absent this time: c.",
        "The forecast combines 2 experts. The most weight went to a (50%) and b (50%).",
        "",
        "  expert    before    now  weight before  weight now  own change  came or went",
        "  c          60.00      –            33%          0%           0        −15.00",
        "  a          10.00  14.00            33%         50%       +2.00             0",
        "  b          20.00  20.00            33%         50%           0             0",
        "  combined   30.00  17.00                                  +2.00        −15.00",
    ]


def test_the_chart_steps_from_one_forecast_to_the_other():
    result = combine(ragged(), "auto")
    found, steps = result.explain(series=0), result.plot.explain(series=0).data
    assert steps["from"][1:-1].equals(steps["to"][:-2])
    ends = steps["from"][0], steps["to"][-2], *steps["from", "to"].row(-1)
    assert ends == pytest.approx([found.previous, found.forecast] * 2, abs=0.02)
    bar = steps.filter(cause="who came or went").select(col("to") - col("from")).item()
    assert bar == pytest.approx(found.parts["came_or_went"])


def test_crossed_quantiles_add_up_at_every_level():
    table = quantiles(rounds=20)
    table = table.with_columns(col("forecast") + 5 * noise(table.height))
    result = combine(table)
    check(result.explain(), *last_two(result, col("level") == 0.5))
    for level in (0.05, "0.950"):
        check(result.explain(level=level), *last_two(result, col("level") == float(level)))
    assert "The 95% quantile for" in str(result.explain(level=0.95))


def test_probabilities_and_samples():
    result = combine(classes())
    likeliest = result.table.filter(time=59).top_k(1, by="combined")["category"].item()
    check(result.explain(), *last_two(result, col("category") == likeliest))
    check(result.explain(level="draw"), *last_two(result, col("category") == "draw"))
    result = combine(thresholds(), threshold="at_most")
    check(result.explain(level=100), *last_two(result, col("at_most") == 100))
    means = draws().group_by("time").agg(pl.mean("forecast")).sort("time")["forecast"]
    check(combine(draws(), "mean", sample="draw").explain(), *means[-2:])


def test_arrays_go_by_their_rows():
    run = hr.combine(noise(30, 3), noise(30), "mlpol")
    check(run.explain(), *run.predictions[-2:])
    check(run.explain(9, against=4), *run.predictions[[4, 9]])


@pytest.mark.filterwarnings("error")
def test_arrays_that_never_had_enough_experts_have_nothing_to_explain():
    run = hr.combine(noise(30, 3), noise(30), "mlpol", min_experts=4)
    with pytest.raises(hr.InputError, match="No forecast was made"):
        run.explain()


@pytest.mark.parametrize(
    ("choice", "before", "now"),
    [
        ({"time": date(2024, 1, 22)}, 2, 3),
        ({"time": "2024-01-24"}, 2, 3),
        ({"against": "2024-01-08"}, 1, 9),
        ({"against": "2 weeks"}, 7, 9),
        ({"against": "14D"}, 7, 9),
        ({"time": "2024-01-29", "against": timedelta(days=21)}, 1, 4),
    ],
)
def test_the_time_and_the_comparison_can_be_chosen(choice, before, now):
    result = combine(points(rounds=10))
    check(result.explain(**choice), *result.table["combined"][[before, now]])


def test_a_series_that_has_stopped_counts_only_when_asked_for():
    result = combine(points(rounds=10, series=2).filter((col("series") == "s0") | (WEEK < 10)))
    check(result.explain(), *last_two(result, col("series") == "s0"))
    check(result.explain(series="s1"), *last_two(result, col("series") == "s1"))


def hourly(first, last, zone=None):
    """A forecast is 100 times its day, plus its hour."""
    times = pl.datetime_range(first, last, "1h", time_zone=zone, eager=True).alias("time")
    said = 100.0 * col("time").dt.day() + col("time").dt.hour()
    return times.to_frame().with_columns(a=said, b=said, outcome=1.0)


@pytest.mark.parametrize(
    "table",
    [
        hourly(datetime(2024, 3, 1), datetime(2024, 3, 3, 23)),
        hourly(datetime(2024, 3, 1), datetime(2024, 3, 3, 23))[[*range(48), *range(60, 72)]],
        hourly(datetime(2024, 3, 29), datetime(2024, 3, 31, 23), "Europe/Paris"),
        hourly(datetime(2024, 10, 25), datetime(2024, 10, 27, 23), "Europe/Paris"),
    ],
    ids=["whole", "short", "23 hours", "25 hours"],
)
def test_an_hour_is_compared_with_the_same_hour(table):
    result = combine(table, round="1d")
    assert result.explain().move == pytest.approx(100)
    assert result.explain(item="18:00").forecast % 100 == pytest.approx(18)


@pytest.mark.parametrize("zone", [None, "Europe/Paris"], ids=["named", "in the column"])
def test_a_time_with_a_zone_is_that_instant_on_the_tables_clock(zone):
    table = hourly(datetime(2024, 7, 1), datetime(2024, 7, 3, 23), zone)
    options = {} if zone else {"time_zone": "Europe/Paris"}
    by_hour, by_day = combine(table, delay=1, **options), combine(table, round="1d", **options)
    assert by_hour.explain("2024-07-02T16:00Z").forecast == 218
    assert by_hour.explain(against=datetime(2024, 7, 2, 16, tzinfo=UTC)).previous == 218
    assert by_hour.explain("2024-07-02 16:00").forecast == 216
    assert by_day.explain("2024-07-01T21:59Z", item="18:00").forecast == 118
    assert by_day.explain("2024-07-01T22:00Z", item="18:00").forecast == 218
    with nullcontext() if zone else pytest.raises(hr.InputError, match="There is no item"):
        assert by_day.explain(item="2024-07-02T16:00Z").forecast == 218


def test_an_hour_is_found_among_dates_that_only_their_format_settles():
    form = "%d/%m/%Y %H:%M"
    table = hourly(datetime(2024, 2, 1), datetime(2024, 2, 4, 23))
    result = combine(
        table.with_columns(col("time").dt.to_string(form)), round="1d", time_format=form
    )
    check(result.explain(item="18:00"), 318, 418)
    check(result.explain(item="2024-02-03 18:00"), 218, 318)


def test_a_target_is_compared_with_itself_or_else_with_the_same_horizon():
    rows = [(t, t + h, 10.0 * t + h, 1.0) for t in (0, 1, 9) for h in (1, 2, 3)]
    result = combine(pl.DataFrame(rows, ["time", "target_time", "a", "outcome"], orient="row"))
    check(result.explain(1), 2.5, 11.5)
    assert "over 2 of its 3 items" in str(result.explain(1))
    check(result.explain(item=11), 12, 92)


def test_two_matches_are_not_compared():
    table = pl.DataFrame({"time": [1, 1, 2, 3], "item": [*"wxyz"], "a": [1, 2, 3, 4], "outcome": 0})
    assert combine(table).explain().move is None


def test_an_absence_from_some_of_the_series_is_counted():
    result = combine(points({"a": 1, "b": 1}, rounds=3, series=4)[:-1], "mean")
    assert "Absent this time: b (in 1 of 4)." in str(result.explain())


def test_a_new_series_is_left_out_and_said_to_be():
    table = points(rounds=3, series=3).filter((col("series") != "s2") | (WEEK == 3))
    result = combine(table, "mean")
    check(found := result.explain(), *last_two(result, col("series") != "s2"))
    ending = ", on average over 2 series. That leaves out 1 series with no earlier forecast."
    assert found.sentences[0].endswith(ending)


def test_a_daily_run_is_compared_with_the_run_before(tmp_path):
    table = points(rounds=5)
    for part in (table.filter(WEEK < 5), table.filter(WEEK == 5)):
        today = combine(part, state=tmp_path / "state.db")
    check(today.explain(), *last_two(combine(table)))


def test_a_first_forecast_has_no_move():
    found = combine(points(rounds=3)).explain("2024-01-01")
    assert (found.previous, found.move, found.parts) == (None, None, {})
    assert found.forecast == pytest.approx(points(rounds=3)["forecast"][:3].mean())
    assert "no earlier forecast" in str(found)


def test_several_series_columns_and_the_users_kind_of_frame():
    table = ragged().rename({"series": "store", "item": "product"})
    result = combine(table.to_pandas(), "median", series=["store", "product"])
    expected = last_two(result.polars, col("store") == 0, col("product") == 1)
    for series in ((0, 1), {"product": 1, "store": 0}):
        check(result.explain(series=series), *expected)
    check(result.explain(series=2), *last_two(result.polars, col("store") == 2))
    assert result.explain().table.shape == (5, 8)
    assert type(result.explain().table) is type(result.table)
    with pytest.raises(hr.InputError, match=r"in each of 'store', 'product'.*--series product=1"):
        result.explain(series=1)


@pytest.mark.parametrize(
    ("choice", "remedy"),
    [
        ({"time": "soon"}, "such as 2024-01-15"),
        ({"time": 3}, "such as 2024-01-15"),
        ({"time": "2023-01-01"}, "before the first round, 2024-01-01"),
        ({"against": "3 moons"}, "not a duration"),
        ({"series": "z"}, "'s0', 's1'"),
        ({"series": {"shop": "s0"}}, "goes by 'series'"),
        ({"item": 1}, "no item column"),
        ({"level": 0.5}, "for quantiles"),
    ],
)
def test_a_wrong_choice_names_the_right_ones(choice, remedy):
    with pytest.raises(hr.InputError, match=remedy):
        combine(points(rounds=3, series=2)).explain(**choice)


def test_the_command_explains_daily_runs_as_python_does_the_table(cli):
    table = ragged().sort("time")
    for part in (table.filter(WEEK < 40), table.filter(WEEK == 40)):
        part.write_csv("day.csv")
        assert cli("combine", "day.csv", "--state", "state.db").status == 0
    result = combine(table, "auto")
    assert cli("explain", "state.db").out.strip() == str(result.explain())
    flags = ["--series", "series=2", "--item", 1, "--time", "2024-05-06", "--against", "4w"]
    run = cli("explain", "state.db", *flags, "-o", "why.csv")
    expected = result.explain("2024-05-06", against="4w", series=2, item=1)
    assert run.out.strip() == str(expected)
    np.testing.assert_allclose(pl.read_csv("why.csv")[EFFECTS], expected.table[EFFECTS], atol=1e-9)
    assert cli("explain", "state.db", "--series", 7).status == 2


def test_a_round_with_too_few_experts_is_passed_over_and_said_to_be(cli):
    table = points(rounds=4)[:-1]
    table.write_csv("all.csv")
    cli("combine", "all.csv", "--rule", "mlpol", "--min-experts", 3, "--state", "state.db")
    result = combine(table, min_experts=3)
    check(result.explain(), *result.table["combined"][1:3])
    assert str(result.explain()).startswith("No forecast was issued for 2024-01-22, so")
    assert cli("explain", "state.db").out.strip() == str(result.explain())


def test_the_command_explains_a_service(cli):
    with hr.Combiner.open("service.db", rule="mlpol") as combiner:
        issued = []
        for key, (a, b) in enumerate([(10, 20), (11, 25), (14, 21), (12, 30)]):
            issued.append(combiner.predict({"a": a, "b": b}, key=f"day {key}"))
            combiner.update(12, key=f"day {key}")
    for flags, now in ([], 3), (["--item", "day 1"], 1):
        said = cli("explain", "service.db", *flags).out
        assert f"day {now} is {issued[now]:.2f}" in said
        assert f"from {issued[now - 1]:.2f}" in said

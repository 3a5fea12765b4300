"""Intervals, contexts, row weights and `min_experts`, against one backtest of the same table."""

import copy
import math

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from tests.store import contents
from tests.store.feeds import assert_same
from tests.tables.test_samples import chances, draws

DAYS, START = 48, 44
ROLES = {"context": ["weather", "promotion"], "row_weight": "price"}
METHOD = {"intervals": [50, 80], "min_experts": 2}
ENDS = ["lo-80", "lo-50", "hi-50", "hi-80"]
TIME = pl.col("time")


@pytest.fixture(scope="module")
def table():
    rng, rows = np.random.default_rng(0), 2 * DAYS
    outcome, stormy = rng.normal(20, 3, rows), rng.random(rows) < 0.4
    return pl.DataFrame(
        {
            "time": np.arange(rows) // 2,
            "item": np.arange(rows) % 2,
            "weather": np.where(stormy, "storm", "calm"),
            "promotion": rng.random(rows) < 0.3,
            "price": rng.integers(0, 5, rows) * 1.5,
            "a": rng.normal(outcome, 1 + 4 * stormy),
            "b": np.where(np.arange(rows) % 7 == 6, np.nan, rng.normal(outcome, 5 - 4 * stormy)),
            "outcome": outcome,
        }
    )


@pytest.fixture(scope="module")
def whole(table):
    result = hr.combine_table(table, **ROLES, **METHOD)
    assert result.table.filter(TIME >= START)["combined-hi-80"].count() > 4
    return result


def morning(table, day, since, unknown=("outcome",)):
    rows = table.filter(TIME.is_between(since, day))
    return rows.with_columns(pl.when(day > TIME).then(pl.col(unknown)))


@pytest.mark.parametrize("price_comes", ["before", "with the outcome", "in the outcomes' table"])
def test_daily_runs_equal_a_backtest(price_comes, table, whole, state):
    unknown = ["outcome"] if price_comes == "before" else ["outcome", "price"]
    hr.combine_table(table.filter(TIME < 9), state=state, **ROLES, **METHOD)
    hr.combine_table(morning(table, START, 9, unknown), state=state)
    for day in range(START + 1, DAYS + 1):
        if price_comes == "in the outcomes' table":
            hr.combine_table(table.filter(time=day - 1)["time", "item", *unknown], state=state)
        since = day - (price_comes != "in the outcomes' table")
        if (today := morning(table, day, since, unknown)).height:
            hr.combine_table(today, state=state)
    for again, notes in (table, 0), (table.with_columns(weather=pl.lit("fog")), 1):
        run = hr.combine_table(again, state=state)
        assert run.summary == "Nothing was new."
        assert sum("Kept the context with which 96 items" in note for note in run.notes) == notes
    ours = contents.read(state)
    assert_same(ours.table, whole.table)
    assert_same(ours.history.scores, whole.scores)
    assert_same(ours.standings, whole.standings)


def test_a_state_learns_new_intervals_from_its_whole_history(table, state):
    table = table.drop("weather", "promotion", "price")
    whole = hr.combine_table(table, intervals=[50, 80])
    hr.combine_table(morning(table, START, 0), state=state)
    today = morning(table, START, START)
    issued = hr.combine_table(today, state=state, intervals=[80, 50]).table
    assert issued["combined-lo-80"].count() == 0
    assert "combined-lo-80" in contents.read(state).table
    contents.undo(state)
    assert "combined-lo-80" not in contents.read(state).table
    hr.combine_table(today, state=state, intervals=[80, 50], reissue=True)
    hr.combine_table(table.filter(TIME >= START), state=state)
    assert_same(contents.read(state).table.filter(TIME >= START), whole.table.filter(TIME >= START))


def answers(combiner, rounds, *, late=False):
    rows = []
    for (day,), items in rounds.group_by("time", maintain_order=True):
        said, weights = items["a", "b"].to_dicts(), items["price"].to_list()
        context = {name: items[name].to_list() for name in ROLES["context"]}
        combiner.preview({"c": 1, "d": 2}, context={"weather": f"unheard of {day}"})
        for _ in range(2):
            given = combiner.predict_items(
                said, day, context=context, row_weight=1 if late else weights
            )
        rows += [(each, *map(each.intervals.get, ENDS)) for each in given]
        combiner.update(items["outcome"].to_list(), day, row_weight=weights if late else None)
    return np.array(rows)


def shown(result):
    return result.table.select("combined", *(f"combined-{end}" for end in ENDS)).to_numpy()


@pytest.mark.parametrize("late", [False, True])
def test_a_combiner_equals_a_backtest_and_is_saved_bit_for_bit(late, table, whole, state):
    combiner = hr.Combiner(**METHOD)
    first = answers(combiner, table.filter(TIME < START), late=late)
    combiner.predict({"a": 1, "b": 2}, "waits", context={"weather": "storm"}, row_weight=2)
    combiner.save(state)
    loaded, waiting = hr.Combiner.load(state), copy.deepcopy(combiner).waiting[0].combined
    assert loaded.waiting[0].combined.intervals == waiting.intervals
    rest = [answers(each, table.filter(TIME >= START), late=late) for each in (combiner, loaded)]
    np.testing.assert_array_equal(*rest)
    np.testing.assert_allclose(np.vstack([first, rest[0]]), shown(whole), 1e-9)
    assert f"{table['b'].is_nan().sum()} forecasts had fewer than 2 experts" in loaded.notes[0]


def test_a_plain_dict_with_a_context_and_a_weight_equals_a_round_of_one_item(table):
    quick, general = (hr.Combiner() for _ in range(2))
    for k, row in enumerate(table.to_dicts()):
        said, context = {name: row[name] for name in "ab"}, {n: row[n] for n in ROLES["context"]}
        extras = {"context": context, "row_weight": row["price"]} if k % 5 < 4 else {}
        assert quick.predict(said, **extras) == general.predict_items([said], **extras)[0]
        quick.update(row["outcome"])
        general.update([row["outcome"]])
    assert quick.regret == general.regret


def test_a_service_learns_new_intervals_from_its_whole_record(table, whole, state):
    with hr.Combiner.open(state, min_experts=2, intervals=[60, 90]) as first:
        answers(first, table.filter(TIME < START), late=True)
        hr.Combiner.open(state, intervals=[50, 80]).close()
        np.testing.assert_allclose(
            answers(first, table.filter(TIME >= START)), shown(whole)[2 * START :], 1e-9
        )
        history = first.history
    np.testing.assert_allclose(shown(history)[2 * START :], shown(whole)[2 * START :], 1e-9)
    assert history.table["weather", "row_weight"].rows() == table["weather", "price"].rows()
    assert history.scores["loss"][0] == pytest.approx(whole.scores["loss"][0])


def test_row_weights_may_begin_while_a_forecast_waits():
    combiner = hr.Combiner("mlpol")
    for key in "xyz":
        assert type(combiner.predict({"a": 1, "b": 3}, key)) is float
    combiner.update(1, "x")
    combiner.update(1, "y", row_weight=10)
    combiner.update(1, "z")
    assert combiner.regret == {"a": 12, "b": -36}


@pytest.mark.parametrize(
    "mistake",
    [
        {"row_weight": -1},
        {"row_weight": math.nan},
        {"row_weight": [1, 2]},
        {"context": "rain"},
        {"context": {"new": 1}},
    ],
)
def test_a_mistake_changes_nothing(mistake, state):
    with hr.Combiner.open(state, "mlpol") as combiner:
        combiner.predict({"a": 1})
        with pytest.raises(hr.InputError, match=next(iter(mistake))):
            combiner.predict({"a": 1, "b": 2}, **mistake)
        assert (combiner.experts, len(combiner.waiting)) == (["a"], 1)


@pytest.mark.parametrize(
    ("table", "roles"),
    [(draws(4), {"sample": "draw", "intervals": 80}), (chances(), {"threshold": "at"})],
)
def test_samples_and_thresholds_in_daily_runs_equal_a_backtest(table, roles, state):
    whole = hr.combine_table(table, rule="mlpol", **roles)
    hr.combine_table(morning(table, 1, 0), state=state, rule="mlpol", **roles)
    outcomes = table.select(pl.col("^(time|item|outcome)$")).unique()
    for day in range(2, table["time"].max() + 1):
        today = morning(table, day, day)
        run = hr.combine_table(today, outcomes=outcomes.filter(time=day - 1), state=state)
        assert_same(run.pending.drop("outcome"), whole.table.filter(time=day).drop("outcome"))
    run = hr.combine_table(outcomes=outcomes, state=state)
    assert hr.combine_table(table, state=state).summary == "Nothing was new."
    assert_same(run.history.table, whole.table)
    assert_same(run.scores, whole.scores)


def test_a_context_is_read_alike_from_an_array_a_table_and_a_call():
    """Each group is one context, however it is spelt. The numbers are what they should mean."""
    spellings = [
        *((cell, 1) for cell in ("1", " 1.0", "TRUE")),
        *((cell, None) for cell in (None, "", "n/a", "inf")),
        *((cell, "\u00e9t\u00e9") for cell in ("\u00e9t\u00e9 ", "e\u0301te\u0301")),
        ("2.5e3", 2500),
    ]
    cells, meant = zip(*(spellings * 30), strict=True)
    rng = np.random.default_rng(0)
    outcomes = rng.normal(20, 3, len(cells))
    noise = np.array([[1, 5] if each == 1 else [5, 1] for each in meant])
    forecasts, combiner, streamed = rng.normal(outcomes[:, None], noise), hr.Combiner(), []
    for row, cell, outcome in zip(forecasts, cells, outcomes, strict=True):
        streamed.append(combiner.predict(dict(enumerate(row)), context={"c": cell}))
        combiner.update(outcome)
    frame = pl.DataFrame(forecasts).with_columns(outcome=outcomes, c=pl.Series(cells))
    expected = hr.combine(forecasts, outcomes, context=meant).predictions
    assert not np.allclose(expected, hr.combine(forecasts, outcomes).predictions)
    np.testing.assert_array_equal(
        hr.combine(forecasts, outcomes, context=cells).predictions, expected
    )
    np.testing.assert_allclose(
        hr.combine_table(frame, context="c").table["combined"], expected, 1e-9
    )
    np.testing.assert_allclose(streamed, expected, 1e-9)

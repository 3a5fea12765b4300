"""`Combiner.open` against the in-memory combiner."""

import copy
import math
import pickle
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.store import database
from hedgerow.stream import log
from tests.store import contents
from tests.store.feeds import assert_same

AB = {"a": 1, "b": 3}


def replayed(rule, calls):
    combiner = hr.Combiner(rule)
    for name, *arguments in calls:
        getattr(combiner, name)(*arguments)
    return combiner


@pytest.mark.parametrize(("rule", "seed"), [("auto", 0), ("auto", 1), ("growing-markov-hedge", 2)])
def test_a_random_life_matches_memory(rule, seed, state, monkeypatch):
    """Two handles take turns, with retries, reopenings, revisions and retirements."""
    monkeypatch.setattr(log, "CHECKPOINT_EVERY", 7)
    rng, calls, model = np.random.default_rng(seed), [], hr.Combiner(rule)
    handles = [hr.Combiner.open(state, rule) for _ in range(2)]

    def both(name, *arguments):
        calls.append([name, *arguments])
        expected = getattr(model, name)(*arguments)
        for _ in range(rng.integers(1, 3)):
            assert getattr(handles[rng.integers(2)], name)(*arguments) == expected

    for step in range(250):
        action, waiting = rng.random(), model.waiting
        series, key, _ = waiting[rng.integers(len(waiting))] if waiting else (None,) * 3
        updates = [call for call in calls if call[0] == "update"]
        if action < 0.45 or not waiting:
            forecasts = {name: rng.normal() for name in rng.permutation(6)[:4].tolist()}
            both("predict", forecasts, step, "xy"[rng.integers(2)])
        elif action < 0.8:
            both("update", rng.normal(), key, series)
        elif action < 0.85:
            both("discard", key, series)
        elif action < 0.88:
            both("retire", model.experts[0])
        elif action < 0.94 and updates:
            call = updates[rng.integers(len(updates))]
            call[1] = rng.normal()
            handles[rng.integers(2)].update(*call[1:])
            model = replayed(rule, calls)
        else:
            handles[0].close()
            handles[0] = hr.Combiner.open(state)
    handles[1].save(state.with_name("saved"))
    for handle in [*handles, hr.Combiner.load(state.with_name("saved"))]:
        assert {each[:2] for each in handle.waiting} == {each[:2] for each in model.waiting}
        assert handle.standings("x").weights == model.standings("x").weights


def test_a_retry_counts_once_even_after_the_outcome(state):
    with hr.Combiner.open(state, "mlpol") as combiner:
        for _ in range(2):
            assert combiner.predict(AB, key=date(2024, 1, 1), series="north") == 2
            combiner.update(1, key=date(2024, 1, 1))
        assert (combiner.regret, combiner.waiting) == ({"a": 1, "b": -3}, [])
        with pytest.raises(hr.InputError, match="never changes"):
            combiner.predict({"a": 1, "b": 4}, key=date(2024, 1, 1), series="north")


def test_a_revision_changes_no_issued_forecast(state):
    with hr.Combiner.open(state, "mlpol") as combiner:
        combiner.predict(AB, key=1)
        combiner.update(1, key=1)
        assert combiner.predict(AB, key=2) == 1
        combiner.update(3, key=1)
        assert combiner.waiting == [(None, 2, 1)]
        assert [combiner.predict(AB, key=key) for key in (1, 2, 3)] == [2, 1, 3]
        assert math.isnan(combiner.regret["a"])


@pytest.mark.parametrize("outcome", [1, 2])
def test_another_row_weight_is_a_revision(outcome, state):
    def fed(combiner, *updates):
        combiner.predict_items([AB, AB], "x", row_weight=[1, 4])
        for outcomes, weights in updates:
            combiner.update(outcomes, "x", row_weight=weights)
        return combiner

    model = fed(hr.Combiner("mlpol"), ({0: outcome, 1: 3}, {0: 9, 1: 4}))
    revisions = [({0: outcome}, 9)] * 2
    durable = fed(hr.Combiner.open(state, "mlpol"), ([1, 3], None), *revisions)
    assert durable.weights == hr.Combiner.open(state).weights == model.weights
    assert durable.history.table["row_weight"].to_list() == [9, 4]
    contents.undo(state)  # The retry counted for nothing.
    assert durable.history.table["row_weight"].to_list() == [1, 4]


def test_a_retry_from_before_the_intervals_has_ends_too(state):
    hr.Combiner.open(state, "mlpol").predict(AB, "x")
    answer = hr.Combiner.open(state, intervals=[80]).predict(AB, "x")
    assert (answer, [*answer.intervals]) == (2, ["lo-80", "hi-80"])
    assert np.isnan([*answer.intervals.values()]).all()


def test_a_record_in_memory_is_copied_again_before_any_call():
    combiner = hr.Combiner("mlpol", shadow="b")
    combiner.predict(AB, "x")
    assert copy.deepcopy(copy.deepcopy(combiner)).waiting == [(None, "x", 1)]


@pytest.mark.parametrize("kind", [lambda hour: hour, pd.Timestamp, lambda hour: ("de", hour)])
@pytest.mark.parametrize("has_file", [False, True])
def test_the_hour_that_comes_twice_in_autumn_is_two_keys(kind, has_file, state):
    instants = [datetime(2024, 10, 27, hour, tzinfo=UTC) for hour in range(3)]
    keys = [kind(each.astimezone(ZoneInfo("Europe/Berlin"))) for each in instants]
    combiner = hr.Combiner.open(state, "mlpol") if has_file else hr.Combiner("mlpol")
    assert [combiner.predict({"a": n}, key) for n, key in enumerate(keys)] == [0, 1, 2]
    combiner = copy.deepcopy(combiner)
    combiner.update(1, keys[1])
    combiner.discard(keys[2])
    assert combiner.waiting == [(None, kind(instants[0]), 0)]
    assert combiner.alerts.is_empty()


def test_the_hour_that_comes_twice_in_autumn_is_two_items(state):
    hours = pd.date_range("2024-10-27 01:00", periods=3, freq="h", tz="Europe/Berlin")
    items = {hour: {"a": n} for n, hour in enumerate(hours)}
    weights = pd.Series([4, 5, 6], hours)
    answers = hr.Combiner.open(state, "mlpol").predict_items(items, "x", row_weight=weights)
    assert [answers[hour] for hour in hours] == [0, 1, 2]
    with hr.Combiner.open(state) as combiner:
        combiner.update(pd.Series([7, 8, 9], hours), "x")
        rows = combiner.history.table.select("combined", "row_weight", "outcome").rows()
    assert rows == [(0, 4, 7), (1, 5, 8), (2, 6, 9)]


@pytest.mark.parametrize("key", ["k", None])
def test_items_and_classes(key, state):
    durable, model = hr.Combiner.open(state, "mlpol"), hr.Combiner("mlpol")
    odds = {"a": {"x": 0.2, "y": 0.3, "z": 0.5}, "b": {"x": 1.0}}
    for combiner in (durable, model):
        combiner.predict_items({"one": odds, "two": odds}, key)
        combiner.update({"one": "x"}, key)
    durable = pickle.loads(pickle.dumps(durable))
    assert list(durable.waiting[0].combined) == ["two"]
    durable.update({"one": "x", "two": "z"}, key)
    model.update({"two": "z"}, key)
    assert durable.preview(odds) == model.preview(odds)


def test_a_mistake_changes_nothing(state):
    with hr.Combiner.open(state, "mlpol") as combiner:
        combiner.predict(AB, key="k")
        for mistake in (
            lambda: combiner.update("1", "k"),
            lambda: combiner.update(1, "unknown"),
            lambda: combiner.predict({"a": "oops"}),
            lambda: combiner.predict(AB, key=object()),
            lambda: combiner.predict(AB, key=[]),
            lambda: combiner.retire("c"),
            lambda: hr.Combiner.open(state, "mean"),
            lambda: hr.Combiner.open(state, loss="absolute"),
            lambda: hr.Combiner.open(state, levels=[0.5]),
            lambda: hr.Combiner.open(state, expire_after=5),
        ):
            with pytest.raises(hr.InputError):
                mistake()
        assert (len(contents.read(state).table), combiner.waiting) == (1, [(None, "k", 2)])


def test_forecasts_expire(state, monkeypatch):
    with hr.Combiner.open(
        state, "mlpol", max_waiting=2, expire_after=timedelta(days=1)
    ) as combiner:
        for key in "xyz":
            combiner.predict(AB, key)
        assert [each.key for each in combiner.waiting] == ["y", "z"]
        later = time.time() + 86_401
        monkeypatch.setattr(time, "time", lambda: later)
        with pytest.raises(hr.InputError, match="expired"):
            combiner.update(1, "z")
    with hr.Combiner.open(state) as other:
        assert (other.waiting, other.notes) == ([], ("3 forecasts expired without an outcome.",))


def test_checkpoints_of_another_release_are_rebuilt(state, monkeypatch):
    monkeypatch.setattr(log, "CHECKPOINT_EVERY", 5)
    with hr.Combiner.open(state) as combiner:
        for key in range(20):
            combiner.predict(AB, key)
            combiner.update(key % 3, key)
        before = combiner.standings()
    with closing(sqlite3.connect(state)) as file, file:
        assert file.execute("UPDATE checkpoints SET fingerprint = 'old'").rowcount
    with hr.Combiner.open(state) as combiner:
        assert combiner.standings() == before
    with closing(sqlite3.connect(state)) as file:
        (ours,) = {each for (each,) in file.execute("SELECT fingerprint FROM checkpoints")}
    assert ours != "old"


def test_threads_share_a_handle(state):
    def work(thread):
        for key in range(30):
            combiner.predict(AB, (thread, key))
            combiner.update(3, (thread, key))

    with hr.Combiner.open(state, "mean") as combiner, ThreadPoolExecutor(4) as threads:
        list(threads.map(work, range(4)))
        assert combiner.regret == {"a": -3 * 120, "b": 120}


def test_every_commit_waits_for_the_disk(state):
    with hr.Combiner.open(state, "mean") as combiner, combiner._stream._connection.turn() as file:
        assert file.value("PRAGMA synchronous") == 3


def test_the_write_ahead_log_is_emptied_only_while_writers_are_kept_out(state, monkeypatch):
    """SQLite up to 3.51.2 can corrupt a file if a commit meets a checkpoint."""
    connect, locked_out = sqlite3.connect, []

    def watch(statement):
        if "wal_checkpoint" in statement:
            with closing(connect(state, timeout=0)) as writer:
                try:
                    writer.execute("BEGIN IMMEDIATE")
                    locked_out.append(False)
                except sqlite3.OperationalError:
                    locked_out.append(True)

    def watched(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(watch)
        return connection

    monkeypatch.setattr(sqlite3, "connect", watched)
    monkeypatch.setattr(database, "WAL_SIZE", 50_000)
    with hr.Combiner.open(state, "mean") as one, hr.Combiner.open(state) as other:
        for key in range(60):
            one.predict(AB, key)
            other.update(3, key)
            assert state.with_name("state.db-wal").stat().st_size < 100_000
        assert one._stream.database.value("PRAGMA wal_autocheckpoint") == 0
    assert len(locked_out) > 5
    assert all(locked_out)


def test_calls_are_undone_one_by_one_under_a_handle_that_stays_open(state, monkeypatch):
    monkeypatch.setattr(log, "CHECKPOINT_EVERY", 2)
    calls = [
        ("predict_items", [AB, AB], "x"),
        ("update", {0: 1}, "x"),
        ("predict", AB, "y"),
        ("update", {0: 3, 1: 2}, "x"),  # An outcome and a revision.
        ("predict", AB, "z"),
        ("predict", AB, "w"),  # Expires "y".
        ("retire", "a"),
        ("discard", "z"),
    ]
    with hr.Combiner.open(state, "mlpol", max_waiting=2) as combiner:

        def now():
            return repr((combiner.waiting, combiner.standings(), combiner.notes))

        before = []
        for name, *arguments in calls:
            before.append(now())
            getattr(combiner, name)(*arguments)
        while before:
            contents.undo(state)
            assert now() == before.pop()
        with pytest.raises(hr.InputError, match="no call to undo"):
            contents.undo(state)
        assert combiner.predict({"c": 5}, "x") == 5


@pytest.mark.parametrize("rule", ["mlpol", "auto"])
def test_its_history_is_that_of_the_same_table(rule, state):
    rng, rows = np.random.default_rng(0), []
    with hr.Combiner.open(state, rule) as combiner:
        for time_ in range(30):
            series, outcome = "xy"[time_ % 2], rng.normal()
            forecasts = {name: rng.normal() for name in rng.permutation([*"abcd"])[:3].tolist()}
            combiner.predict(forecasts | {"absent": None}, time_, series)
            combiner.update(outcome, time_)
            rows += [(series, time_, *each, outcome) for each in forecasts.items()]
    table = pl.DataFrame(rows, ["series", "time", "expert", "forecast", "outcome"], orient="row")
    table = table.with_columns(known=pl.col("time") + 1)
    ours, theirs = contents.read(state).history, hr.combine_table(table, rule=rule)
    assert_same(ours.scores, theirs.scores)
    weights = ours.weights.drop("time").with_columns(pl.col("key").cast(int))
    assert_same(weights.rename({"key": "time"}), theirs.weights)

"""Dry runs and reissues, against states that were fed the final forecasts in the first place."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.state import open_log
from hedgerow.store.daily.run import feeding
from hedgerow.store.database import Database
from hedgerow.tables.options import Options
from tests.store import contents
from tests.store.feeds import assert_same, backtest, history


def run(state, frame, outcomes=None, **how):
    with feeding(state, frame, outcomes, Options(), **how) as result:
        return result


def day(time, outcome=None, **forecasts):
    return pl.DataFrame({"time": time, **forecasts, "outcome": outcome})


def test_a_dry_run_gives_what_the_real_one_will_and_changes_nothing(state):
    for today in day(1, a=1.0, b=3.0), day([1, 2], [1.0, None], a=[None, 2.0], b=[None, 6.0]):
        before = {path: path.read_bytes() for path in state.parent.iterdir()}
        dry = run(state, today, dry_run=True)
        shown = dry.table, dry.scores, dry.standings, dry.history.table
        assert {path: path.read_bytes() for path in state.parent.iterdir()} == before
        real = run(state, today)
        expected = real.table, real.scores, real.standings, real.history.table
        assert all(map(pl.DataFrame.equals, shown, expected))


def test_an_error_in_the_block_leaves_the_folder_as_it_was(state):
    for time in (1, 2):
        before = {path: path.read_bytes() for path in state.parent.iterdir()}
        with pytest.raises(KeyError), feeding(state, day(time, a=1.0), None, Options()):
            raise KeyError
        assert {path: path.read_bytes() for path in state.parent.iterdir()} == before
        run(state, day(time, a=1.0))


def test_a_run_that_waited_for_a_failing_first_run_is_not_lost(state, monkeypatch):
    with ThreadPoolExecutor() as pool:
        with suppress(KeyError), feeding(state, day(1, a=1.0), None, Options()):
            connected, patiently = threading.Event(), Database._patiently
            monkeypatch.setattr(Database, "_patiently", lambda *a: (connected.set(), patiently(*a)))
            second = pool.submit(run, state, day(2, a=2.0))
            connected.wait()
            raise KeyError
        second.result()
    assert contents.read(state).table["combined"].to_list() == [2]


def test_runs_that_were_reissued_equal_a_backtest(state):
    forecasts, outcomes = history(days=7)
    for time in range(7):
        today, arrived = forecasts.filter(time=time), outcomes.filter(as_of=time).drop("as_of")
        early = [
            today.filter(expert="m9"),
            today.filter(item=0),
            pl.concat([today, today.filter(expert="m9").with_columns(pl.col("item") + 2)]),
            today.with_columns(pl.col("forecast") + (pl.col("series") == "a")),
        ]
        run(state, early[time % 4], arrived)
        run(state, today, arrived, reissue=True)
    assert run(state, today, reissue=True).summary == "Nothing was new."
    ours, theirs = contents.read(state), backtest(forecasts, outcomes)
    assert_same(ours.table, theirs.table)
    assert_same(ours.history.weights, theirs.weights)
    assert_same(ours.standings, theirs.standings)
    with open_log(state) as log:
        last_two = pl.col("time").rank("dense", descending=True).over("series") <= 2
        assert_same(log.recent(2).weights, theirs.weights.filter(last_two))


def test_a_reissue_uses_the_outcomes_that_came_after_the_first_issue(state):
    forecasts, outcomes = history(days=6)
    for time in range(6):
        today, arrived = forecasts.filter(time=time), outcomes.filter(as_of=time).drop("as_of")
        run(state, today.filter(expert="m9"))
        if arrived.height:
            run(state, None, arrived)
        run(state, today, reissue=True)
    ours, theirs = contents.read(state), backtest(forecasts, outcomes)
    assert_same(ours.table, theirs.table)
    assert_same(ours.standings, theirs.standings)


def test_a_reissue_follows_a_run_that_brought_a_revision_and_an_outcome_not_yet_due(state):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.normal(size=(8, 3)), ["a", "b", "outcome"])
    table = table.with_columns(time=np.arange(8) // 2, item=np.arange(8) % 2)
    forecasts, outcomes = table.with_columns(outcome=None), table.drop("a", "b")
    hr.combine_table(forecasts[:4], delay=2, rule="mlpol", state=state)
    run(state, forecasts[4:6].drop("b"), outcomes[:2].with_columns(outcome=9.0))
    run(state, None, outcomes[:4])
    again = run(state, forecasts[4:6], reissue=True)
    assert again.summary == "Reissued 1 round, and took in 0 outcomes and 0 revisions."
    ours = [*again.table["combined"], *run(state, forecasts[6:]).table["combined"]]
    theirs = hr.combine_table(table, delay=2, rule="mlpol").table["combined"][4:]
    assert ours == pytest.approx(theirs.to_list())


def test_the_log_keeps_both_issues_and_undo_brings_back_the_first(state):
    run(state, day(1, a=1.0, c=2.0))
    with pytest.raises(hr.InputError, match="--reissue"):
        run(state, day(1, a=1.0, b=3.0))
    again = run(state, day(1, a=1.0, b=3.0), reissue=True)
    assert again.summary.startswith("Reissued 1 round")
    assert "The reissue lacks 'c', who took part before." in again.notes
    assert run(state, day(1, a=1.0, b=5.0), reissue=True).table["combined"].item() == 3
    with open_log(state) as log:
        assert log.replaced()["combined"].to_list() == [1.5, 2]
    contents.undo(state)
    assert contents.read(state).table["combined"].to_list() == [2]


@pytest.mark.parametrize(
    ("before", "again"),
    [
        (day(1, 1.0, a=1.0), day(1, a=2.0)),
        (day(1, a=1.0), day(1, 1.0, a=2.0)),
        (day([1, 2], a=[1.0, 1.0]), day(1, a=2.0)),
        (day(1, a=1.0), day([1, 2], a=[2.0, 1.0])),
    ],
)
def test_no_reissue_once_there_is_an_outcome_or_a_later_round(before, again, state):
    run(state, before)
    kept = state.read_bytes()
    with pytest.raises(hr.InputError, match=r"never changes|too late"):
        run(state, again, reissue=True)
    assert state.read_bytes() == kept


def test_an_old_file_fed_again_gives_the_forecasts_that_are_waiting(state):
    run(state, day(1, a=1.0))
    today = run(state, day([1, 2], [1.0, None], a=[1.0, 2.0])).pending
    assert run(state, day(1, a=1.0)).pending.equals(today)
    assert run(state, day(3, 1.0, a=1.0)).pending.is_empty()


@pytest.mark.parametrize("key", ["today", None])
@pytest.mark.parametrize("has_file", [False, True])
def test_a_service_reissues_as_if_the_late_vendor_had_been_there(has_file, key, state):
    direct, full = hr.Combiner(), {"a": 1, "b": 3, "late": 8}
    with hr.Combiner.open(state) if has_file else hr.Combiner() as combiner:
        for step in range(5):
            name = key and (key, step)
            expected = direct.predict(full, name)
            assert combiner.predict(full, name, dry_run=True) == expected
            combiner.predict({"a": 1, "b": 3}, name)
            if key:
                with pytest.raises(hr.InputError, match="reissue=True"):
                    combiner.predict(full, name)
            for dry_run in (True, False, False):
                assert combiner.predict(full, name, reissue=True, dry_run=dry_run) == pytest.approx(
                    expected
                )
            assert len(combiner.waiting) == 1
            for each in (direct, combiner):
                each.update(7 + step, name)
        assert combiner.regret == pytest.approx(direct.regret)
        with pytest.raises(hr.InputError, match="cannot be reissued"):
            combiner.predict({"a": 2}, reissue=True)


def test_a_services_log_keeps_both_issues(state):
    with hr.Combiner.open(state) as combiner:
        for key in (1, 2, 3):
            combiner.predict({"a": key}, key)
        combiner.predict({"a": 3, "b": 5}, 3, reissue=True)
        with pytest.raises(hr.InputError, match="never changes"):
            combiner.predict({"a": 5}, 2, reissue=True)
        with open_log(state) as log:
            assert log.history().table["combined"].to_list() == [1, 2, 4]
            assert log.recent(2).table["combined"].to_list() == [2, 4]
            assert log.replaced()["key", "combined"].rows() == [("3", 3)]
            log.undo()
        assert [each.combined for each in combiner.waiting] == [1, 2, 3]

"""Real processes, real kills, full disks and files that are not what they should be."""

import multiprocessing
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

import hedgerow as hr
from tests.store import contents
from tests.store.feeds import assert_same, backtest, feed, feed_all, history

resource = pytest.importorskip("resource", reason="needs POSIX signals and limits")
AB = {"a": 1, "b": 3}

# A process that kills itself at a chosen statement. SQLite's cache is kept so small that
# half-written pages reach the file.
WATCHED = """
import os, signal, sqlite3, sys
from tests.store.feeds import feed_all, history

path, fatal, lives, connect = sys.argv[1], sys.argv[2], int(sys.argv[3]), sqlite3.connect

def watch(statement):
    global lives
    lives -= statement.startswith(fatal)
    if lives == 0:
        os.kill(os.getpid(), signal.SIGKILL)

def watched(*arguments, **options):
    connection = connect(*arguments, **options)
    connection.set_trace_callback(watch)
    if lives > 0:
        connection.execute("PRAGMA cache_size = 1")
    return connection

sqlite3.connect = watched
"""
DAILY = WATCHED + 'feed_all(path, *history(days=6, revised=0.3), rule="mlpol")'


def python(code, *arguments):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.Popen(command, cwd=Path(__file__).parents[2])


def test_daily_runs_survive_kills_and_take_turns(state):
    whole = backtest(*history(days=6, revised=0.3), "mlpol").table
    for moment in [("INSERT INTO parts", 2), ("COMMIT", 3), ("INSERT INTO checkpoints", 2)]:
        with python(DAILY, state, *moment) as child:
            assert child.wait() == -signal.SIGKILL
        assert Path(f"{state}-journal").exists()
    with python(DAILY, state, "never", -1) as one, python(DAILY, state, "never", -1) as other:
        assert (one.wait(), other.wait()) == (0, 0)
    assert_same(contents.read(state).table, whole)


def test_a_kill_while_a_state_takes_a_zone_leaves_it_as_it_was(state):
    shutil.copy(Path(__file__).with_name("fixtures") / "autumn-1.db", state)
    before = state.read_bytes()
    code = "import hedgerow; hedgerow.combine_table(state=path, time_zone='Europe/Paris')"
    with python(WATCHED + code, state, "UPDATE early", 1) as child:
        assert child.wait() == -signal.SIGKILL
    assert Path(f"{state}-journal").exists()
    with closing(sqlite3.connect(state)) as file:
        assert file.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert state.read_bytes() == before


def serve(combiner, keys, acknowledge=lambda: None):
    for key in keys:
        combiner.predict(AB, key)
        combiner.update(3, key)
        acknowledge()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_workers_share_a_combiner_and_what_returned_survives_a_kill(state):
    fork, combiner = multiprocessing.get_context("fork"), hr.Combiner.open(state, "mean")
    serve(combiner, [0])
    for _ in range(5):
        acknowledged, sender = os.pipe()
        arguments = combiner, range(10**6), lambda sender=sender: os.write(sender, b".")
        (worker := fork.Process(target=serve, args=arguments)).start()
        os.close(sender)
        with os.fdopen(acknowledged, "rb") as pipe:
            returned = len(pipe.read(int(combiner.regret["b"]) + 50))
            worker.kill()
            worker.join()
            returned += len(pipe.read())
        assert returned <= combiner.regret["b"] <= returned + 1
    keys = range(returned + 300)
    workers = [fork.Process(target=serve, args=(combiner, keys)) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0, 0, 0]
    assert (combiner.regret["b"], combiner.waiting) == (len(keys), [])


@pytest.fixture
def full_disk():
    """Limits the size of every file that this process writes."""
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)

    @contextmanager
    def limited(size):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, hard))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))

    return limited


def test_a_run_on_a_full_disk_can_be_run_again(state, full_disk):
    forecasts, outcomes = history(days=4)
    feed_all(state, forecasts, outcomes, range(3), rule="mlpol")
    before = contents.read(state).table
    for room in (0, 5000, state.stat().st_size):
        with pytest.raises(OSError, match="as before"), full_disk(room):
            feed(state, forecasts, outcomes, 3)
        assert contents.read(state).table.equals(before)
    last = feed(state, forecasts, outcomes, 3)
    assert_same(last.history.table, backtest(forecasts, outcomes, "mlpol").table)


def test_a_call_on_a_full_disk_does_not_count(state, full_disk):
    with hr.Combiner.open(state, "mean") as combiner:
        combiner.predict(AB, "k")
        with pytest.raises(OSError, match="as before"), full_disk(0):
            combiner.update(3, "k")
        assert combiner.regret["b"] == 0
        combiner.update(3, "k")
        assert combiner.regret["b"] == 1


def test_a_save_on_a_full_disk_leaves_the_old_file(state, full_disk):
    combiner = hr.Combiner("mean")
    combiner.save(state)
    combiner.predict(AB)
    with pytest.raises(OSError, match="too large"), full_disk(100):
        combiner.save(state)
    assert not hr.Combiner.load(state).waiting
    assert [*state.parent.iterdir()] == [state]


def sql(statement):
    def spoil(path):
        with closing(sqlite3.connect(path)) as file, file:
            file.executescript(statement)

    return spoil


def use_table(path):
    feed(path, *history(days=1), 0, rule="mlpol")


def use_stream(path):
    with hr.Combiner.open(path, "mlpol") as combiner:
        combiner.predict(AB)


@pytest.mark.parametrize("use", [use_table, use_stream])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (sql("PRAGMA user_version = 99"), "Upgrade"),
        (sql("PRAGMA application_id = 0"), "another program's"),
        (sql("UPDATE catalogue SET data = substr(data, 2)"), "checksum"),
        (sql("DROP TABLE checkpoints"), "damaged"),
        (lambda path: path.write_text("time,a,b\n" * 99), "not a hedgerow state file"),
        (lambda path: path.write_text("x"), "not a hedgerow state file"),
        (lambda path: path.write_bytes(path.read_bytes()[:8192]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "damaged"),
        (lambda path: path.unlink() or hr.Combiner().save(path), "not a hedgerow state file"),
    ],
)
def test_a_newer_foreign_or_damaged_file_is_refused_untouched(use, spoil, message, state):
    use(state)
    spoil(state)
    before = state.read_bytes()
    for attempt in (use, contents.read):
        with pytest.raises(hr.InputError, match=message):
            attempt(state)
    assert state.read_bytes() == before


@pytest.mark.parametrize(("ours", "other"), [(use_table, use_stream), (use_stream, use_table)])
def test_a_file_holds_one_kind_of_state(ours, other, state):
    ours(state)
    before = state.read_bytes()
    with pytest.raises(hr.InputError, match="belongs to"):
        other(state)
    for mistake in (hr.Combiner.load, hr.Combiner().save):
        with pytest.raises(hr.InputError, match="is a database"):
            mistake(state)
    assert state.read_bytes() == before

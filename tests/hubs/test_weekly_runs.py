"""Whatever happened since the last run, the next one gives what a run from nothing gives."""

import os
import shutil
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path
from random import Random

import pytest

from hedgerow.hubs import cache
from hedgerow.hubs.ensemble import build_ensemble
from hedgerow.hubs.model_output import forecasts
from hedgerow.hubs.season import Choices
from hedgerow.hubs.target_data import files as targets
from hedgerow.rules import resolve
from tests.hubs.conftest import (
    AMOUNT,
    CENTRES,
    LAST,
    ROUNDS,
    SPREAD,
    WEEK,
    output,
    quantiles,
    sampled,
)


class Weeks:
    """A hub with two targets, samples and snapshots. Each public method is an event."""

    def __init__(self, hub, seed, cache_folder):
        self.hub, self.random, self.cache = hub, Random(seed), cache_folder
        self.days, self.flags = ROUNDS[:0], []
        self._configure()
        for _ in range(3):
            self.a_new_round()

    def _configure(self, most=1000, **ids):
        outputs = {"quantile": output([*SPREAD], AMOUNT | {"maximum": most})} | sampled(4)
        self.hub.configure(outputs, **{"target": ["flu", "rsv"], "location": ["01"]} | ids)

    def _answer(self, model, task):
        draws = [("sample", k, CENTRES[model] + self.random.randrange(9)) for k in range(4)]
        return [*quantiles(model, task), *draws]

    def _publish(self, day):
        rows = [
            {"date": date, "target": target, "location": 1, "value": self.random.randrange(99, 170)}
            for date in ROUNDS[: ROUNDS.index(day) + 1]
            for target in ("flu", "rsv")
        ]
        self.hub.put(f"target-data/snapshots/{day + timedelta(3)}.csv", rows)

    def _a_file(self):
        return self.random.choice(sorted(Path("hub/model-output").glob("*/*.csv")))

    def a_new_round(self):
        self.days = ROUNDS[: len(self.days) + 1]
        self.hub.forecast(self._answer, rounds=self.days[-1:], location=["01"])
        self._publish(self.days[-1])

    def outcomes_are_revised(self):
        self._publish(self.random.choice(self.days[:-1]))

    def a_file_comes_late(self):
        def answer(_, task):
            return self._answer("t-good", task)

        self.hub.forecast(answer, ["t-late"], [self.random.choice(self.days)], location=["01"])

    def a_file_changes_but_not_its_size_or_time(self):
        path = self._a_file()
        before = path.stat()
        path.write_text(path.read_text().replace("0\n", "1\n"))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def a_file_goes(self):
        self._a_file().unlink()

    def a_file_gets_the_wrong_extension(self):
        (path := self._a_file()).rename(path.with_suffix(".parquet"))

    def a_limit_changes(self):
        self._configure(most=150)

    def a_task_id_becomes_a_number(self):
        self._configure(location=[1])

    def a_round_is_added_to_the_config(self):
        self._configure(rounds=[*ROUNDS, LAST + WEEK])

    def a_task_id_is_added(self):
        self._configure(age=["NA"])

    def the_options_change(self):
        choices = [["--exclude", "t-high"], ["--target-columns", "location="], ["--backtest"]]
        self.flags = self.random.choice(choices)

    def the_hub_is_cloned_again(self):
        shutil.copytree(Path("hub").rename("old"), "hub", copy_function=shutil.copyfile)
        shutil.rmtree("old")

    def the_cache_is_damaged(self):
        entries = sorted(self.cache.glob("*/*"))
        sound = [entry.read_bytes() for entry in entries]
        for entry, data in zip(entries, sound, strict=True):
            flipped, at = bytearray(data), self.random.randrange(len(data))
            flipped[at] ^= 1
            entry.write_bytes(self.random.choice([b"", data[:at], flipped, *sound[:2]]))


EVENTS = [name for name in vars(Weeks) if not name.startswith("_")]


def outcome(hub, flags):
    Path("out.csv").unlink(missing_ok=True)
    run = hub.run("hub", "hub", "--rule", "mlpol", *flags, "-o", "out.csv")
    return run, run.status or Path("out.csv").read_text()


@pytest.mark.parametrize("seed", [0])
def test_any_run_equals_one_from_nothing(hub, cache_folder, monkeypatch, seed):
    weeks = Weeks(hub, seed, cache_folder)
    assert outcome(hub, [])[0].status == 0
    for event in weeks.random.sample(EVENTS, len(EVENTS)):
        getattr(weeks, event)()
        with monkeypatch.context() as patch:
            patch.setattr(cache.Cache, "recall", lambda self, read, *_: read())
            from_nothing = outcome(hub, weeks.flags)
        assert outcome(hub, weeks.flags) == from_nothing, event


@pytest.mark.parametrize("seed", range(2))
def test_a_submission_is_the_last_round_of_a_backtest_that_saw_every_revision(hub, seed):
    random = Random(seed)
    hub.configure(horizon=[0, 1], location=["A", "B"]).forecast()
    rows = [
        {"date": day, "location": place, "as_of": later + timedelta(3), "value": value}
        for at, day in enumerate(ROUNDS)
        for later in ROUNDS[at:]
        for place in "AB"
        if (value := random.choice([0, None, 100, 120, 170])) != 0
    ]
    hub.put("target-data/time-series.csv", rows)
    backtest = hub.submission("--backtest", rule="auto")
    assert hub.submission(rule="auto").equals(backtest.filter(origin=ROUNDS[-1]))


@pytest.fixture
def parsed(monkeypatch):
    """The names of the files that get parsed."""
    names, model_file, target_file = [], forecasts.read_model_file, targets.read_file

    def read_model_file(hub, path):
        names.append(path.name)
        return model_file(hub, path)

    def read_file(path, **options):
        names.append(path.name)
        return target_file(path, **options)

    monkeypatch.setattr(forecasts, "read_model_file", read_model_file)
    monkeypatch.setattr(targets, "read_file", read_file)
    return names


def test_only_new_files_are_parsed_until_hedgerow_changes(hub, parsed, monkeypatch):
    hub.configure().forecast(rounds=ROUNDS[:-1]).observe().submission()
    parsed.clear()
    hub.forecast().submission()
    assert sorted(parsed) == [f"{ROUNDS[-1]}-{model}.csv" for model in sorted(CENTRES)]
    parsed.clear()
    hub.configure(rounds=[*ROUNDS, LAST + WEEK]).submission()
    assert parsed == []
    hub.configure(location=["A", "B"]).submission()
    assert parsed == ["time-series.csv"]
    parsed.clear()
    monkeypatch.setattr(cache, "_program", lambda: b"another")
    hub.submission()
    assert len(parsed) == len(ROUNDS) * len(CENTRES) + 1


@pytest.mark.parametrize("text", ["", "a,b\n1,2\n", "a\n1,2,3\n"])
def test_a_file_that_can_never_be_read_is_parsed_once_and_named_each_time(hub, parsed, text):
    hub.configure().forecast().put(f"model-output/t-good/{LAST}-t-good.csv", text).submission()
    said = hub.said
    parsed.clear()
    assert hub.median() == [145]
    assert parsed == []
    assert "cannot be read" in said
    assert hub.said.replace(" (replaced)", "") == said


def test_a_passing_failure_to_read_is_not_remembered(hub, monkeypatch):
    def read_model_file(hub, path, read=forecasts.read_model_file):
        if "t-good" in path.name:
            raise OSError("Input/output error")
        return read(hub, path)

    with monkeypatch.context() as patch:
        patch.setattr(forecasts, "read_model_file", read_model_file)
        assert hub.configure().forecast().median() == [145]
    assert hub.median() == [130]


def test_a_file_that_changes_while_it_is_read_is_not_remembered(tmp_path):
    (path := tmp_path / "file").write_text("old")
    recall = cache.Cache(tmp_path / "hub").recall
    assert recall(lambda: path.write_text("new") and path.read_text(), [path], ()) == "new"
    path.write_text("old")
    assert recall(path.read_text, [path], ()) == "old"


def test_two_runs_at_once(hub):
    def submission(_):
        return build_ensemble(Path("hub"), Choices(), resolve("mlpol"), 1).forecasts

    alone = hub.configure().forecast().observe().submission()
    shutil.rmtree(cache.Cache(Path("hub")).folder)
    with ThreadPoolExecutor(2) as pool:
        assert all(alone.equals(each) for each in pool.map(submission, range(2)))


@pytest.mark.parametrize("place", ["hub/cache", "a file/cache"])
def test_a_cache_that_cannot_or_may_not_be_written_is_done_without(hub, monkeypatch, place):
    hub.configure().forecast()
    Path("a file").touch()
    before = sorted(Path("hub").rglob("*"))
    monkeypatch.setattr(cache, "folders", lambda: [Path(place)])
    assert hub.median() == [130]
    assert sorted(Path("hub").rglob("*")) == before


def test_the_cache_keeps_what_was_used_last(tmp_path, monkeypatch):
    def kept():
        return sorted(path.read_bytes().count(b"~" * 100) for path in store.folder.iterdir())

    monkeypatch.setattr(cache, "MOST_BYTES", 2500)
    with cache.Cache(tmp_path / "hub") as store:
        for size, days_ago in (10, 5), (11, 4), (12, 3), (1, 61):
            others = {*store.folder.glob("*")}
            store.recall(lambda size=size: "~" * 100 * size, [], size)
            (entry,) = {*store.folder.glob("*")} - others
            os.utime(entry, (0, time.time() - days_ago * 86400))
        assert store.recall(str, [], 10)
    assert kept() == [10, 12]
    monkeypatch.setattr(cache, "MOST_IDLE_SECONDS", 86400)
    with store:
        assert os.name == "nt" or stat.S_IMODE(store.folder.stat().st_mode) == 0o700
    assert kept() == [10]

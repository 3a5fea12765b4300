import sys
from contextlib import contextmanager, nullcontext
from pathlib import Path

import psutil
import pytest

from hedgerow.report import page
from tests.cli.conftest import cli  # noqa: F401
from tests.cli.test_hub import hub  # noqa: F401
from tests.report.samples import points, words

# ruff: noqa: F811


@pytest.fixture
def table(cli):
    points().write_csv("sales.csv")
    return "sales.csv"


@contextmanager
def little_address_space():
    """As under `ulimit -v`, with 4 GB to spare."""
    process = psutil.Process()
    limits = process.rlimit(psutil.RLIMIT_AS)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 2**32, limits[1]))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_AS, limits)


def said(path="report.html"):
    return words(Path(path).read_text(encoding="utf-8"))


def test_combine_writes_the_page_with_its_other_outputs(cli, table):
    page._runtime.cache_clear()
    with little_address_space() if sys.platform == "linux" else nullcontext():
        run = cli("combine", Path(table).resolve(), "--report", "report.html", "-o", "out.csv")
    assert sorted(path.name for path in Path().iterdir()) == ["out.csv", "report.html", table]
    assert "window.vegaEmbed" in Path("report.html").read_text(encoding="utf-8")
    assert "Wrote out.csv, report.html." in run.err
    assert said().startswith("hedgerow sales.csv")
    assert str(Path.cwd()) not in Path("report.html").read_text(encoding="utf-8")


def test_a_failed_page_leaves_no_other_output(cli, table, monkeypatch):
    def full(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_text", full)
    run = cli("combine", table, "--rule", "mlpol", "--report", "report.html", "-o", "out.csv")
    assert (run.status, [path.name for path in Path().iterdir()]) == (2, [table])
    assert "No space left" in run.err


def test_a_library_that_cannot_be_loaded_is_an_error(cli, table, monkeypatch):
    def unmapped():
        raise ImportError("fft.so: failed to map segment")

    monkeypatch.setattr(page, "_templates", unmapped)
    run = cli("combine", table, "--rule", "mlpol", "--report", "report.html", "-o", "out.csv")
    assert (run.status, [path.name for path in Path().iterdir()]) == (2, [table])
    assert "failed to map" in run.err


def test_a_crash_in_the_bundler_is_an_error_that_leaves_nothing(cli, table, monkeypatch):
    monkeypatch.setattr(page, "_BUNDLE", "import os; os.write(2, b'no room'); os._exit(134)")
    monkeypatch.setattr(page, "_runtime", page._runtime.__wrapped__)
    run = cli("combine", table, "--rule", "mlpol", "--report", "report.html", "-o", "out.csv")
    assert (run.status, [path.name for path in Path().iterdir()]) == (2, [table])
    assert "no room" in run.err


def test_the_name_is_checked_before_anything_is_read(cli):
    run = cli("combine", "absent.csv", "--report", "report.pdf")
    assert run.status == 2
    assert ".html" in run.err


def test_demo(cli):
    assert cli("demo", "--report", "report.html").status == 0
    assert "model_1998" in said()


def test_compare_adds_its_ranking(cli, table):
    assert cli("compare", table, "--rules", "mlpol", "--report", "report.html").status == 0
    assert "Would another rule have done better?" in said()
    assert "mlpol rule" in said()
    assert "best-convex hindsight" in said()


@pytest.mark.parametrize("flags", [[], ["--backtest"]])
def test_a_hub_has_a_part_for_each_question(cli, hub, flags):
    assert cli("hub", hub, "--rule", "mlpol", "--report", "report.html", *flags).status == 0
    assert said().count("Did combining help?") == 4
    assert "trend (pmf)" in said()
    assert said().count("hub-ensemble all") == 4


def test_a_state_fed_in_parts_tells_the_same_story_as_the_whole_table(cli, table):
    whole, rule = points(), ("--rule", "growing-markov-hedge")
    whole[:180].write_csv("early.csv")
    whole[180:].write_csv("late.csv")
    assert cli("combine", "early.csv", *rule, "--state", "state.db").status == 0
    assert cli("combine", "late.csv", "--state", "state.db", "--report", "fed.html").status == 0
    assert cli("state", "state.db", "--report", "state.html").status == 0
    assert cli("combine", table, *rule, "--report", "report.html").status == 0
    findings = {
        said(name).partition("Did combining help?")[2].partition("What was wrong")[0]
        for name in ("fed.html", "state.html", "report.html")
    }
    assert len(findings) == 1
    assert "under its certificate" in findings.pop()

"""What only a process of its own can show."""

import os
import subprocess
import sys

import pytest

INTERRUPTED = """
import signal, sys, time
import hedgerow.cli.summary
from hedgerow.__main__ import run

def plainly():
    signal.raise_signal(signal.SIGINT)

def in_a_finaliser():
    type("Module", (), {"__del__": lambda self: plainly()})()

def disguised():
    try:
        plainly()
    except KeyboardInterrupt:
        raise RuntimeError("no compiled object yet") from None

def summarise(result):
    %s()
    for _ in range(3000):
        time.sleep(0.01)

signal.signal(signal.SIGINT, signal.default_int_handler)
hedgerow.cli.summary.summarise = summarise
sys.exit(run())
"""


@pytest.fixture
def command(tmp_path):
    (tmp_path / "in.csv").write_text("a,b,outcome\n1,3,2.5\n2,5,\n")
    return ["combine", tmp_path / "in.csv", "--rule", "mean", "-o", tmp_path / "out.csv"]


@pytest.mark.parametrize("how", ["plainly", "in_a_finaliser", "disguised"])
def test_ctrl_c_stops_the_command_wherever_it_lands(command, tmp_path, how):
    program = [sys.executable, "-c", INTERRUPTED % how, *command]
    run = subprocess.run(program, capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr.splitlines()[-1]) == (130, "Stopped.")
    assert "Traceback" not in run.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_files_are_written_although_nobody_reads_the_summary(command, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    run = subprocess.run([sys.executable, "-m", "hedgerow", *command], stderr=writer, check=False)
    os.close(writer)
    assert run.returncode == 0
    assert (tmp_path / "out.csv").read_text() == "combined,outcome\n2.0,2.5\n3.5,\n"

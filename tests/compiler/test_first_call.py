"""Starting without machine code, and finding it on disk."""

import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

import hedgerow as hr
from hedgerow import progress
from hedgerow.cli import main
from hedgerow.cli.demo import DEMO_FILE
from hedgerow.compiler import cache, internals
from hedgerow.compiler.jit import dispatcher
from hedgerow.compiler.routine import MOST_VALUES, Routine
from hedgerow.engine.program import program_for
from tests import every_rule
from tests.worlds import ragged

DEMO = DEMO_FILE, "--time", "month", "--outcome", "co2"

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")


@pytest.fixture
def cold(tmp_path, monkeypatch):
    """An empty cache, and the product's own choice of when to compile."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(Routine, "patient", True)
    return tmp_path / "hedgerow"


def add_inverse(values, of):
    values[0] += 1
    values[0] += 1 / of
    return values[0]


class Process:
    """A routine as a new process would find it, with an allowance of 1,000 values."""

    def __init__(self):
        make = partial(dispatcher, add_inverse, error_model="numpy")
        self.routine = Routine(add_inverse, make, "add_inverse", 1000)

    def call(self, size):
        """How a call on so many values is run."""
        result = self.routine(np.zeros(size), 2.0)
        assert (type(result), result) == (float, 1.5)
        if (made := self.routine._dispatcher) is None:
            return "interpreted"
        return "loaded" if made.stats.cache_hits else "compiled"


def test_a_job_that_is_repeated_compiles_once_that_pays(cold):
    runs = [Process().call(400) for _ in range(4)]
    assert runs == ["interpreted", "interpreted", "compiled", "loaded"]


def test_a_large_job_compiles_at_once_and_then_serves_small_ones(cold):
    assert [Process().call(size) for size in (1001, 1)] == ["compiled", "loaded"]


@pytest.mark.parametrize(("coming", "run"), [(500, "interpreted"), (700, "compiled")])
def test_work_that_is_expected_is_not_begun_in_vain(cold, coming, run):
    process = Process()
    assert process.call(400) == "interpreted"
    process.routine.expect(coming)
    assert process.call(100) == run


def test_a_small_part_of_a_large_job_compiles(cold):
    routine = Process().routine
    routine(np.zeros(MOST_VALUES + 1), 2.0, work=lambda *_: 1)
    assert routine._dispatcher


def test_without_a_writable_folder_a_process_still_counts_its_own_work(cold):
    cold.touch()
    process = Process()
    assert [process.call(600) for _ in range(2)] == ["interpreted", "compiled"]


def test_what_python_cannot_do_is_undone_and_left_to_machine_code(cold):
    values = np.zeros(1)
    assert Process().routine(values, 0.0) == np.inf

    def narrow(codes):
        codes[1] += 1
        return codes[0] + codes[0]

    codes = np.array([100, 0], dtype=np.int8)
    assert Routine(narrow, partial(dispatcher, narrow), "narrow", 1000)(codes) == 200
    assert codes[1] == 1


@pytest.mark.parametrize("damage", ["emptied", "one byte changed", "folder in the way"])
def test_a_damaged_cache_only_costs_a_compilation(cold, damage):
    assert [Process().call(size) for size in (1, 1001)] == ["interpreted", "compiled"]
    for file in cold.iterdir():
        data = bytearray(file.read_bytes())
        data[len(data) // 2] ^= 1
        file.write_bytes(b"" if damage == "emptied" else data)
        if damage == "folder in the way":
            file.unlink()
            file.mkdir()
    assert Process().call(1) == "compiled"
    assert Process().call(1) == ("compiled" if damage == "folder in the way" else "loaded")


def test_a_build_is_found_in_a_folder_that_is_not_the_one_written(cold, monkeypatch):
    assert Process().call(1001) == "compiled"
    monkeypatch.setattr(cache, "folders", lambda: [cold / "mine", cold])
    assert Process().call(1) == "loaded"


@pytest.mark.parametrize(
    ("built_for", "features", "found"),
    [
        (("generic", ""), "-avx2,-fma", True),
        (("generic", "+avx2,+fma"), "+avx,+avx2,+fma", True),
        (("generic", "+avx2,+fma"), "+avx,-avx2,+fma", False),
        (("znver4", "+avx2,+avx512f,+fma"), "+avx2,-avx512f,+fma", False),
    ],
)
def test_a_build_serves_only_processors_that_run_it(cold, monkeypatch, built_for, features, found):
    monkeypatch.setattr(internals, "target", lambda: ("linux", *built_for))
    cache.Builds("name").write("signature", b"code")
    monkeypatch.setattr(internals, "target", lambda: ("linux", "another", features))
    assert cache.Builds("name").read("signature") == (b"code" if found else None)


@every_rule.for_rules(without=["potential"])
def test_plain_python_agrees_with_machine_code(rule, request, monkeypatch):
    forecasts, outcomes = ragged(0)
    if (loss := every_rule.loss_for(rule)) == "zero-one":
        forecasts, outcomes = np.round(forecasts % 1), np.round(outcomes % 1)

    def results():
        run = hr.combine(forecasts, outcomes, rule, loss, delay=2)
        return np.concatenate([run.predictions, run.weights.ravel(), run.regret])

    compiled, loop = results(), program_for(rule, hr.losses.resolve(loss)).loop
    request.getfixturevalue("cold")
    monkeypatch.setattr(loop, "_dispatcher", None)
    assert_allclose(results(), compiled, rtol=1e-9, atol=1e-12)
    assert loop._dispatcher is None


def test_plain_python_agrees_on_intervals_contexts_and_row_weights(request, monkeypatch):
    forecasts, outcomes = ragged(0, rounds=80)
    given = {"context": np.arange(80) % 3, "row_weight": np.arange(80) % 4, "intervals": [80]}

    def results():
        run = hr.combine(forecasts, outcomes, "auto", **given)
        return run, np.concatenate([run.predictions, *run.intervals.values()])

    run, compiled = results()
    loop = program_for(hr.rules.Auto(), hr.losses.Square(), run.extras).loop
    request.getfixturevalue("cold")
    monkeypatch.setattr(loop, "_dispatcher", None)
    assert_allclose(results()[1], compiled, rtol=1e-9, atol=1e-12)
    assert loop._dispatcher is None


def test_a_stream_compiles_at_its_first_call_and_says_so(cold, monkeypatch):
    loop = program_for(hr.rules.Mean(), hr.losses.Square()).loop
    for expected in (["compiling"], []):
        monkeypatch.setattr(loop, "_dispatcher", None)
        stages = []
        with progress.watching(lambda stage, *_, seen=stages: seen.append(stage)):
            hr.Combiner("mean").predict({"a": 1.0})
        assert (stages, Routine.patient) == (expected, False)


def command(*words, cache):
    """What the command says, when it chooses for itself whether to compile."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "HEDGEROW_COMPILE": ""}
    words = [sys.executable, "-m", "hedgerow", *words]
    return subprocess.run(words, env=environment, capture_output=True, text=True, check=True).stderr


def test_the_first_command_compiles_nothing(tmp_path):
    assert "better" in command("combine", *DEMO, cache=tmp_path)
    assert {file.suffix for file in tmp_path.glob("hedgerow/*")} == {".work"}


def test_a_kernel_is_rebuilt_when_a_file_that_it_draws_on_changes(tmp_path):
    package = tmp_path / "hedgerow"
    shutil.copytree(Path(hr.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    code = (
        "import numpy as np; from hedgerow.engine.grid import _known_rows;"
        "print(_known_rows(np.full((2, 1), 1e50), 1)[1])"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "NUMBA_CACHE_DIR": str(tmp_path / "c")}

    def rows_known():
        return int(subprocess.check_output([sys.executable, "-c", code], env=environment))

    assert rows_known() == 1
    with (package / "shapes.py").open("a") as shapes:
        shapes.write("LARGEST = 1e40\n")
    assert rows_known() == 0


def test_what_is_compiled_ahead_is_found_after_a_copy_and_on_another_processor(cold, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(cold.parent))
    monkeypatch.setattr(cache, "PORTABLE", ("",))
    assert main(["compile", "--rule", "mean"]) == 0
    copy = shutil.copytree(cold, cold.parent / "copy/hedgerow", copy_function=shutil.copyfile)
    before = sorted(copy.iterdir())
    # This run is for this very processor, and would add to the folder whatever it did not find.
    assert "Compiling" not in command("combine", *DEMO, "--rule", "mean", cache=copy.parent)
    assert sorted(copy.iterdir()) == before

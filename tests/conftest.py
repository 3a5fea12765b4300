import gc
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings

# Small jobs would run as plain Python. The tests are of machine code, unless they say otherwise.
os.environ.setdefault("HEDGEROW_COMPILE", "always")
# Every core already has a worker, and these libraries' idle threads spin.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Compiling makes millions of objects that stay alive, so frequent collections find nothing.
gc.set_threshold(200_000)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def one_worker_to_a_build(tmp_path_factory):
    """A worker waits for a build that another is making, and then reads it from disk."""
    from hedgerow.compiler.routine import Routine

    locks, compiled = tmp_path_factory.getbasetemp().parent, Routine.compiled

    def in_turn(routine):
        if routine._dispatcher or not routine._name:
            return compiled(routine)
        # SQLite has the standard library's only lock that works on every system.
        with closing(sqlite3.connect(locks / f"{routine._name}.lock", timeout=300)) as lock:
            lock.execute("BEGIN EXCLUSIVE")
            return compiled(routine)

    with pytest.MonkeyPatch.context() as patch:
        if "PYTEST_XDIST_WORKER" in os.environ:
            patch.setattr(Routine, "compiled", in_turn)
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of other people's data that sits beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "arena").is_dir():
        pytest.skip("needs the third-party data in ../shared, which is not part of the project")
    return folder

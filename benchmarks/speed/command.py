"""The command's start-up, beside importing Numba and polars."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.pages import markdown
from benchmarks.speed.measure import figure, long_table, once, seconds


def python(*words, **environment):
    command = [sys.executable, *map(str, words)]
    environment["PYTHONDONTWRITEBYTECODE"] = ""  # An installed package has its bytecode.
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)


def start_up():
    with tempfile.TemporaryDirectory() as folder:
        long_table(1, 60, 5).write_csv(path := Path(folder, "small.csv"))
        combine = "-m", "hedgerow", "combine", path, "-o", Path(folder, "out.csv")

        def first_run(mode=""):
            return once(
                python,
                *combine,
                NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=folder),
                HEDGEROW_COMPILE=mode,
            )

        imports = seconds(python, "-c", "import numba, polars")
        times = {
            '`python -c "import numba, polars"`': imports,
            "`hedgerow --help`": seconds(python, "-m", "hedgerow", "--help"),
            "`hedgerow combine` on 300 rows, compiled before": seconds(python, *combine),
            "the same, as the first command after installing": min(first_run() for _ in range(3)),
            "the same, made to compile": first_run("always"),
        }
    rows = [[name, figure(each), figure(each / imports)] for name, each in times.items()]
    return markdown(["", "seconds", "over the imports"], rows)

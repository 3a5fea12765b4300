"""Time and memory of `hedgerow hub` on a generated hub, beside one scan of its files.

python benchmarks/hubs.py sample      # 100 rounds, 10 models, 100 million rows of Parquet
python benchmarks/hubs.py quantile    # 30 rounds, 40 models, 5.9 million rows of CSV
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

LEVELS = [0.01, 0.025, *(n / 20 for n in range(1, 20)), 0.975, 0.99]
SAMPLES = {"type": "integer", "min_samples_per_task": 100, "max_samples_per_task": 100}
SAMPLES["compound_taskid_set"] = ["reference_date", "location"]
#: Rounds, models, locations, output type ids, their entry in tasks.json, and the file format.
SHAPES = {
    "sample": (100, 10, 250, range(100), {"output_type_id_params": SAMPLES}, "parquet"),
    "quantile": (30, 40, 53, LEVELS, {"output_type_id": {"required": LEVELS}}, "csv"),
}


def generate(folder, kind, size=None):
    rounds, models, locations = size or SHAPES[kind][:3]
    names, output, ending = SHAPES[kind][3:]
    rng = np.random.default_rng(0)
    days = [date(2023, 1, 7) + timedelta(weeks=n) for n in range(rounds + 3)]
    places = pl.DataFrame({"location": [f"L{n}" for n in range(locations)]})
    ids = {"reference_date": days[:rounds], "target_end_date": days, "horizon": [0, 1, 2, 3]}
    ids |= {"target": ["cases"], "location": places["location"].to_list()}
    target = {"target_id": "cases", "target_keys": None, "is_step_ahead": True, "time_unit": "week"}
    task = {
        "task_ids": {name: {"optional": values} for name, values in ids.items()},
        "output_type": {kind: output | {"is_required": True, "value": {"type": "double"}}},
        "target_metadata": [target],
    }
    entry = {"round_id_from_variable": True, "round_id": "reference_date", "model_tasks": [task]}
    for name in "hub-config", "target-data":
        (folder / name).mkdir()
    (folder / "hub-config/tasks.json").write_text(json.dumps({"rounds": [entry]}, default=str))
    outcomes = places.join(pl.DataFrame({"date": days}), how="cross")
    outcomes = outcomes.with_columns(observation=rng.normal(200, 10, outcomes.height))
    outcomes.write_parquet(folder / "target-data/time-series.parquet")
    rows = places.join(pl.DataFrame({"horizon": ids["horizon"]}), how="cross")
    rows = rows.join(pl.DataFrame({"output_type_id": names}), how="cross")
    rows = rows.with_columns(target=pl.lit("cases"), output_type=pl.lit(kind))
    for model in range(models):
        (place := folder / f"model-output/team-m{model}").mkdir(parents=True)
        for day in days[:rounds]:
            values = rng.normal(200 + model, 10, (rows.height // len(names), len(names)))
            values = np.sort(values) if kind == "quantile" else values
            ends = pl.lit(day) + pl.duration(weeks="horizon")
            file = rows.with_columns(reference_date=day, target_end_date=ends, value=values.ravel())
            getattr(file, f"write_{ending}")(place / f"{day}-team-m{model}.{ending}")
    return [str(day) for day in days[:rounds]]


def scan(folder):
    """A hundred files at a time, so that the scan's own memory stays small."""
    files, start = sorted(folder.glob("model-output/team-*/*")), time.process_time()
    read = pl.scan_csv if files[0].suffix == ".csv" else pl.scan_parquet
    rows = sum(read(files[at : at + 100]).collect().height for at in range(0, len(files), 100))
    print(f"scan of {rows:,} rows: {time.process_time() - start:.1f} CPU s")


def measure(name, *arguments):
    command = [sys.executable, "-m", "hedgerow", "hub", *map(str, arguments)]
    _, status, used = os.wait4(subprocess.Popen(command, stderr=subprocess.DEVNULL).pid, 0)
    assert status == 0
    print(f"{name}: {used.ru_utime + used.ru_stime:.1f} CPU s, {used.ru_maxrss >> 10} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryDirectory() as cache:
        os.environ |= {"NUMBA_CACHE_DIR": cache, "HEDGEROW_COMPILE": "always"}
        days = generate(folder := Path(name), sys.argv[1])
        ours = folder, "--model-id", "my-blend"
        measure("first rounds, to compile", *ours, "--backtest", "--reference-date", days[1])
        for run, flags in {
            "backtest": ["--backtest"],
            "first submission": ["--reference-date", days[-2]],
        }.items():
            shutil.rmtree(Path(cache, "hedgerow", "hubs"))
            measure(run, *ours, *flags)
        measure("next submission", *ours)
        scan(folder)

"""Each layout at 10 million forecasts: `python -m benchmarks.layouts`."""

import multiprocessing
import tempfile
import threading
import time
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import psutil

import hedgerow as hr
from benchmarks.pages import markdown

ROUNDS, EXPERTS = 100, 100
KEYS = ["series", "time", "outcome"]
ROUND = pl.col("time")


def wide(series, names, spread=lambda name: 0):
    random = np.random.default_rng(0)
    outcome = random.normal(50, 5, series * ROUNDS)
    keys = dict(zip(KEYS, [*np.divmod(np.arange(len(outcome)), ROUNDS), outcome], strict=True))
    return pl.DataFrame(keys | {name: random.normal(outcome + spread(name)) for name in names})


def points(series):
    return wide(series, [f"m{k}" for k in range(EXPERTS)]), {}


def quantiles(series):
    names = [f"m{k}_q{level}" for k in range(EXPERTS // 5) for level in (10, 30, 50, 70, 90)]
    return wide(series, names, lambda name: (int(name[-2:]) - 50) / 2), {}


def odds(series):
    table = wide(series, [f"m{k}{side}" for k in range(EXPERTS // 3) for side in "HDA"])
    result = pl.lit(pl.Series([*"HDA"])).gather(ROUND % 3)
    table = table.with_columns(pl.exclude(KEYS) / 100 + 2.4, outcome=result)
    return table, {"columns": "{expert}{category}", "odds": True}


def quarters(series):
    table = points(series)[0].with_columns(year=2000 + ROUND // 4, quarter=ROUND % 4 + 1)
    return table.drop("time"), {"time": ["year", "quarter"]}


def across(series):
    days = [str(date(2024, 1, 1) + timedelta(k)) for k in range(ROUNDS)]
    table = points(series)[0].with_columns(time=pl.lit(pl.Series(days)).gather(ROUND))
    return table.unpivot(index=KEYS[:2]).pivot("time", values="value"), {}


def long(series):
    return points(series)[0].unpivot(index=KEYS, variable_name="expert", value_name="forecast"), {}


def log(series):
    monday = pl.date(2024, 1, 1) + pl.duration(weeks=ROUND)
    day = pl.duration(days=pl.col("expert").str.tail(1).cast(int) // 2)
    table = long(series)[0].with_columns(time=monday + day, target_time=monday + timedelta(5))
    return table, {"round": "1w"}


LAYOUTS = {
    "A column for each expert": points,
    "Quantiles in the headers": quantiles,
    "Odds by category": odds,
    "Year and quarter": quarters,
    "Dates across the header": across,
    "A row for each forecast": long,
    "A log with loose times": log,
}


def measured(layout, path):
    """In a fresh process: CPU seconds, and the table with the most that the call adds, over it."""
    small, options = layout(2)
    assert hr.combine_table(small, rule="mlpol", **options).scores.height
    table, process = pl.read_ipc(path.read_bytes()), psutil.Process()
    samples, finished = [process.memory_info().rss], threading.Event()

    def sample():
        while not finished.wait(0.005):
            samples.append(process.memory_info().rss)

    threading.Thread(target=sample).start()
    start = time.process_time()
    try:
        result = hr.combine_table(table, rule="mlpol", **options)
        assert result.table.height
        assert result.scores.height
    finally:
        finished.set()
    size, seconds = path.stat().st_size, time.process_time() - start
    return [f"{size / 1e6:.0f}", f"{seconds:.1f}", f"{1 + (max(samples) - samples[0]) / size:.1f}"]


def save(layout, path):
    layout(1000)[0].write_ipc(path)


if __name__ == "__main__":
    rows, context = [], multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, context.Pool(1, maxtasksperchild=1) as pool:
        for name, layout in LAYOUTS.items():
            pool.apply(save, job := (layout, Path(folder, "table.arrow")))
            rows.append([name, *pool.apply(measured, job)])
    print(markdown(["layout", "table, MB", "CPU, s", "peak memory / table"], rows))

"""`hr.combine_table` beside polars sorting the same table by its keys."""

import multiprocessing
import tempfile
import threading
import tracemalloc
from pathlib import Path

import polars as pl
import psutil

import hedgerow as hr
from benchmarks.pages import markdown
from benchmarks.speed.measure import figure, long_table, once, panel, seconds
from hedgerow.engine.backtest import backtest

KEYS = ["series", "time", "expert"]
LARGE = {
    "50,000 series share 10 experts": (50_000, 20, 10),
    "each series has its own": (50_000, 20, 10, "own"),
    "100 series, where an expert lasts 10 rounds": (100, 10_000, 10, "brief"),
}


def combined(table, rule):
    return hr.combine_table(table, rule=rule).table


def peak_over_size(path, rule):
    """In a fresh process: the table and the most that the call adds, over the table's bytes."""
    combined(long_table(2, 5, 3), rule)
    table, process = pl.read_ipc(path.read_bytes()), psutil.Process()
    samples, finished = [process.memory_info().rss], threading.Event()

    def sample():
        while not finished.wait(0.002):
            samples.append(process.memory_info().rss)

    threading.Thread(target=sample).start()
    combined(table, rule)
    finished.set()
    return 1 + (max(samples) - samples[0]) / path.stat().st_size


def large():
    rows, names = [], ("mlpol", "auto")
    for rule in names:
        combined(long_table(2, 5, 3), rule)
    for label, shape in LARGE.items():
        table = long_table(*shape)
        sort = once(table.sort, KEYS)
        times = [once(combined, table, rule) / sort for rule in names]
        with tempfile.TemporaryDirectory() as folder:
            table.write_ipc(path := Path(folder, "table.arrow"))
            with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
                peaks = pool.starmap(peak_over_size, [(path, rule) for rule in names], chunksize=1)
        rows.append([label, *map(figure, [sort, *times, *peaks])])
    header = ["sort, s", "`mlpol` / sort", "`auto` / sort", "`mlpol` memory", "`auto` memory"]
    return f"{markdown(['10 million rows', *header], rows)}\n\n{two_cores()}"


def two_cores():
    table = long_table(2000, 250, 20).with_columns(pool=pl.col("series").str.tail(1))
    prepared, gains = hr.combine_table(table).prepared, []
    for name in ("mlpol", "growing-markov-hedge", "auto"):
        job = hr.rules.resolve(name), prepared.loss, prepared.panel
        gain = seconds(backtest, *job, threads=1) / seconds(backtest, *job, threads=2)
        gains.append(f"{gain:.2f} times as fast for `{name}`")
    return f"With 2,000 series in ten pools, a second thread makes the engine {', '.join(gains)}."


def results():
    def features(table):
        def result():
            return hr.combine_table(table)

        later, done = table.filter(time=0).with_columns(time=10**6).drop("outcome"), result()
        with tempfile.TemporaryDirectory() as folder:
            calls = {
                "`combine_table`": lambda: result().table,
                "with `scores`": lambda: result().scores,
                "with `weights`": lambda: result().weights,
                "with `report`": lambda: result().report(Path(folder, "report.html")),
                "`predict` one more round": lambda: done.predict(later),
                "`compare`": lambda: hr.compare(table),
            }
            return {name: figure(1e3 * seconds(call, repeats=1)) for name, call in calls.items()}

    small, large_ = features(long_table(1, 60, 5)), features(long_table(300, 130, 25))
    rows = [[name, small[name], large_[name]] for name in small]
    table = long_table(1, 60, 5)
    ours, sort = seconds(combined, table, "auto", repeats=50), seconds(table.sort, KEYS, repeats=50)
    return (
        f"{markdown(['ms, with `auto`', '300 rows', '975,000 rows'], rows)}\n\n"
        f"At its best of 50, `combine_table` on 300 rows takes {figure(1e3 * ours)} ms, or "
        f"{figure(ours / sort)} times as long as polars takes to sort them."
    )


def leaving():
    short, long = (long_table(1, rounds, 10, "brief") for rounds in (4000, 40_000))

    def ratio(rule):
        before, after = (seconds(combined, each, rule, repeats=2) for each in (short, long))
        return figure(after / before)

    names = "growing-hedge", "growing-markov-hedge", "fresh-markov-hedge", "growing-sleeping-hedge"
    rows = [
        [f"`{name}`", *(ratio(hr.rules.resolve(name, gradient=each)) for each in (False, True))]
        for name in (*names, "fixed-share")
    ]
    rows.append(["`auto`", ratio("auto"), ""])
    return markdown(["40,000 rounds over 4,000", "default settings", "`gradient=True`"], rows)


def growth():
    def cost(call, *arguments):
        time = seconds(call, *arguments, repeats=3)
        tracemalloc.start()
        call(*arguments)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return time, peak

    def row(label, call, small, large_):
        cells = []
        for rule in ("growing-markov-hedge", "auto"):
            before, after = cost(call, *small, rule), cost(call, *large_, rule)
            cells += [figure(new / old) for old, new in zip(before, after, strict=True)]
        return [label, *cells]

    base, table = panel(10_000, 100), [long_table(2000, 20, 10)]
    rows = [
        row("rounds of an array", hr.combine, base, panel(100_000, 100)),
        row("experts of an array", hr.combine, base, panel(10_000, 1000)),
        row("series of a table", combined, table, [long_table(20_000, 20, 10)]),
        row("rounds of a table", combined, table, [long_table(2000, 200, 10)]),
    ]
    header = ["`growing-markov-hedge` time", "memory", "`auto` time", "memory"]
    return markdown(["ten times the", *header], rows)

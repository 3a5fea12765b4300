"""What each option adds to a run, through each interface, at two sizes."""

import io
import tempfile
from contextlib import redirect_stderr
from pathlib import Path
from unittest.mock import patch

import numpy as np
import polars as pl

import hedgerow as hr
from benchmarks import hubs
from benchmarks.pages import markdown
from benchmarks.speed.measure import figure, long_table, once, panel, seconds
from benchmarks.speed.streams import stream
from hedgerow.cli import main

OPTIONS = "intervals", "context", "row_weight"


def arrays(rounds, experts):
    forecasts, outcomes = panel(rounds, experts)
    given = {"intervals": [80], "context": np.arange(rounds) % 7, "row_weight": outcomes**2}

    def run(*names):
        return hr.combine(forecasts, outcomes, **{name: given[name] for name in names})

    return run


def tables(*shape):
    table = long_table(*shape)
    columns = {"context": pl.col("time") % 7, "row_weight": pl.col("outcome") ** 2}
    with_column = {name: table.with_columns(extra=each) for name, each in columns.items()}

    def run(name=None):
        if name in with_column:
            return hr.combine_table(with_column[name], **{name: "extra"}).table
        result = hr.combine_table(table, intervals=[80] if name == "intervals" else None)
        return result.table, result.alerts if name == "alerts" else None

    return run


def streams(experts):
    rounds = stream(experts)[1]

    def run(name=None):
        combiner = hr.Combiner(intervals=[80] if name == "intervals" else None)
        for turn, (forecasts, outcome) in enumerate(rounds):
            if name in ("context", "row_weight"):
                given = {"day": turn % 7} if name == "context" else outcome**2
                combiner.predict(forecasts, **{name: given})
            else:
                combiner.predict(forecasts)
            combiner.update(outcome)

    return run


def options():
    cases = {
        "an array, 700 rounds of 6": (arrays(700, 6), OPTIONS),
        "an array, 40,000 rounds of 30": (arrays(40_000, 30), OPTIONS),
        "a table, 840 rows": (tables(2, 70, 6), (*OPTIONS, "alerts")),
        "a table, 840,000 rows": (tables(700, 100, 12), (*OPTIONS, "alerts")),
        "a stream, 3,000 rounds of 6": (streams(6), OPTIONS),
        "a stream, 3,000 rounds of 60": (streams(60), OPTIONS),
    }
    rows = []
    for label, (run, names) in cases.items():
        plain = seconds(run, repeats=3)
        ratios = [figure(seconds(run, name, repeats=3) / plain) for name in names]
        rows.append([label, figure(1e3 * plain), *ratios, ""][:6])
    return markdown(["", "plain, ms", *(f"`{each}`" for each in (*OPTIONS, "alerts"))], rows)


def predict_seconds(rounds):
    table = long_table(100, rounds, 10)
    later = table.filter(time=0).with_columns(time=rounds).drop("outcome")
    return seconds(hr.combine_table(table).predict, later)


def hub_seconds(rounds, cached=True):
    """The best of three weeks, each of which adds a round to those of the run before."""
    with tempfile.TemporaryDirectory() as name, redirect_stderr(io.StringIO()):
        (folder := Path(name, "hub")).mkdir()
        days = hubs.generate(folder, "quantile", (rounds + 3, 10, 10))

        def submit(day):
            with patch(
                "hedgerow.hubs.cache.folders", lambda: [Path(name, "all" if cached else day)]
            ):
                assert (
                    main(["hub", str(folder), "--model-id", "my-mix", "--reference-date", day]) == 0
                )

        return min([once(submit, day) for day in days[-4:]][1:])


def next_round():
    times = {
        "`result.predict`, after 100 and 1,000 rounds": map(predict_seconds, (100, 1000)),
        "`hedgerow hub`, after 10 and 100 rounds": map(hub_seconds, (10, 100)),
        "The same with an empty cache": (hub_seconds(rounds, False) for rounds in (10, 100)),
    }
    rows = [
        [label, figure(1e3 * short), figure(1e3 * long), figure(long / short)]
        for label, (short, long) in times.items()
    ]
    return markdown(["one more round", "short history, ms", "long history, ms", "ratio"], rows)

"""Writes the files in tests/store/fixtures that every later release must open.

Run it once for each new format version. It never replaces a file.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl

import hedgerow as hr
from hedgerow.store.database import VERSION
from hedgerow.stream import archive

FOLDER = Path(__file__).parents[1] / "tests" / "store" / "fixtures"
#: Day, two experts' forecasts, and the outcome. The last day is left waiting.
DAYS = [(1, 10.0, 20.0, 12.0), (2, 11.0, 19.0, 13.0), (3, 12.0, 21.0, 11.0), (4, 10.0, 18.0, None)]
#: Neither these nor the reissues change what is combined.
EXTRAS = {"shadow": "new", "intervals": 80}


def stream(combiner):
    for day, low, high, outcome in DAYS:
        said = {"low": low, "high": high} | dict.fromkeys(combiner.shadows, 99)
        combiner.predict(said | {"high": None}, key=day, series="shop")
        combiner.predict(said, key=day, series="shop", reissue=True)
        if outcome is not None:
            combiner.update(outcome, key=day)
    return combiner


def daily_runs(path):
    table = pl.DataFrame(DAYS, ["time", "low", "high", "outcome"], orient="row")
    table = table.with_columns(series=pl.lit("shop"), new=99)
    for day in (3, 4):
        outcome = pl.when(pl.col("time") < day).then("outcome")
        today = table.head(day).with_columns(outcome)
        early = today.with_columns(pl.when(pl.col("time") < day).then("high"))
        hr.combine_table(early, state=path, **EXTRAS)
        hr.combine_table(today, state=path, reissue=True)


def quantiles(path):
    combiner = hr.Combiner(levels=[0.1, 0.5, 0.9])
    for day, low, high, outcome in DAYS:
        said = {"low": [low - 3, low, low + 3], "high": [high - 3, high, high + 3]}
        combiner.predict(said, key=day, series="shop")
        if outcome is not None:
            combiner.update(outcome, key=day)
    combiner.save(path)


MAKERS = {
    f"quantiles-{archive.VERSION}.combiner": quantiles,
    f"table-{VERSION}.db": daily_runs,
    f"service-{VERSION}.db": lambda path: stream(hr.Combiner.open(path, **EXTRAS)).close(),
    f"auto-{archive.VERSION}.combiner": lambda path: stream(hr.Combiner()).save(path),
    f"mlpol-{archive.VERSION}.combiner": lambda path: stream(
        hr.Combiner("mlpol", shadow="new")
    ).save(path),
}

for name, make in MAKERS.items():
    if not (FOLDER / name).exists():
        make(FOLDER / name)
        if name.endswith(".db"):
            with closing(sqlite3.connect(FOLDER / name)) as file:
                file.execute("VACUUM")

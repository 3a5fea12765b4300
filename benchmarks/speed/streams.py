"""`hr.Combiner` beside river's `EWARegressor`, and durable state."""

import itertools
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl
from river import base, ensemble

import hedgerow as hr
from benchmarks.pages import markdown
from benchmarks.speed.measure import figure, long_table, panel, seconds

ROUNDS, SERIES, DAYS = 3000, 10_000, 120


class Reader(base.Regressor):
    """The cheapest possible river model: it reads its forecast from the features."""

    def __init__(self, name):
        self.name = name

    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return x[self.name]


def stream(experts):
    forecasts, outcomes = panel(ROUNDS, experts, absent=0)
    names = [f"model-{i}" for i in range(experts)]
    rounds = [dict(zip(names, row, strict=True)) for row in forecasts.tolist()]
    return names, list(zip(rounds, outcomes.tolist(), strict=True))


def feed(combiner, rounds):
    for forecasts, outcome in rounds:
        combiner.predict(forecasts)
        combiner.update(outcome)


def feed_river(model, rounds):
    for forecasts, outcome in rounds:
        model.predict_one(forecasts)
        model.learn_one(forecasts, outcome)


def in_memory():
    rows = []
    for experts in (10, 100):
        names, rounds = stream(experts)
        peer = ensemble.EWARegressor([Reader(name) for name in names], learning_rate=1e-5)
        theirs = seconds(feed_river, peer, rounds)
        ours = [
            seconds(feed, hr.Combiner(rule), rounds) for rule in ("growing-markov-hedge", "auto")
        ]
        cells = (f"{1e6 * each / ROUNDS:.1f} ({theirs / each:.1f}× river)" for each in ours)
        rows.append([f"{experts} experts", f"{1e6 * theirs / ROUNDS:.1f}", *cells])
    return markdown(["µs a round", "river", "`growing-markov-hedge`", "`auto`"], rows)


def daily_seconds(path):
    """Each day brings its own forecasts, and yesterday's outcomes."""
    rows = long_table(SERIES, 1, 5).drop("outcome")
    keys, rng = rows.select("series").unique(maintain_order=True), np.random.default_rng(0)
    for day in itertools.count(1):
        today = rows.with_columns(time=day, forecast=rng.normal(size=len(rows)))
        outcomes = keys.with_columns(time=pl.lit(day - 1), outcome=rng.normal(size=SERIES))
        start = time.perf_counter()
        _ = hr.combine_table(today, outcomes=outcomes, state=path).pending
        yield time.perf_counter() - start


def durable():
    with tempfile.TemporaryDirectory() as folder:
        with hr.Combiner.open(Path(folder, "service.db")) as combiner:
            pairs = ROUNDS / seconds(feed, combiner, stream(10)[1], repeats=2)
        days = list(itertools.islice(daily_seconds(Path(folder, "daily.db")), DAYS))
    early, late = median(days[5:15]), median(days[-10:])
    rows = [
        ["`Combiner.open`, 10 experts: predict-and-update pairs a second", figure(pairs)],
        [f"`state=`, {SERIES:,} series of 5 experts: seconds on day 10", figure(early)],
        [f"day {DAYS:,} over day 10", figure(late / early)],
    ]
    return markdown(["with `auto`", ""], rows)

"""Runs of every form, and at the edges, which both the page and the browser must cope with."""

import numpy as np
import polars as pl
from polars import col

import hedgerow as hr
from tests.report.samples import AWKWARD, classes, combine, draws, points, quantiles, thresholds


def awkward_names():
    table = points(dict.fromkeys(AWKWARD, 1), series=len(AWKWARD), waiting=1)
    names = {f"s{n}": name for n, name in enumerate(AWKWARD)}
    table = table.with_columns(col("series").replace(names)).rename({"outcome": AWKWARD[0]})
    return combine(table, "growing-markov-hedge", outcome=AWKWARD[0])


def named_items():
    table = points(series=3, waiting=1).rename({"series": "item"})
    return combine(table.with_columns(item=pl.format("{} v {}", "item", "time")))


def wild():
    table = points()
    table[100, "forecast"] = 1e88
    return combine(table, "mean")


def revised():
    table = points(rounds=40).rename({"time": "issued"}).with_columns(target_time=col("issued"))
    first = table.select("target_time", "outcome", as_of=col("issued").dt.offset_by("1d")).unique()
    later = first.with_columns(col("outcome") + 1, col("as_of").dt.offset_by("3w"))
    outcomes = pl.concat([first, later])
    return combine(table.drop("outcome"), "growing-markov-hedge", time="issued", outcomes=outcomes)


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape)


def weather():
    """`sharp` is the best in storms and `fair` in calm. `poor` misses the last round."""
    table = points({"sharp": 6, "fair": 6, "poor": 6, "trial": 0.1}, rounds=110, series=2)
    week, error = col("time").rank("dense"), col("forecast") - col("outcome")
    sky = pl.when(week % 3 == 0).then(pl.lit("storm")).otherwise(pl.lit("calm"))
    suits = col("expert") == sky.replace({"storm": "sharp", "calm": "fair"})
    table = table.with_columns(
        sky=sky,
        forecast=col("outcome") + error * pl.when(suits).then(0.1).otherwise(1),
        outcome=pl.when(week < 110).then("outcome"),
    )
    return table.filter((week < 110) | (col("expert") != "poor"))


def everything(**options):
    options = {"intervals": [50, 90], "context": "sky", "shadow": "trial"} | options
    return combine(weather(), "auto", **options)


CASES = {
    "everything": everything,
    "series": lambda: combine(points(series=16, rounds=40, waiting=2), "growing-markov-hedge"),
    "quantiles": lambda: combine(quantiles(waiting=3)),
    "classes": lambda: combine(classes(AWKWARD)),
    "thresholds": lambda: combine(thresholds(), threshold="at_most"),
    "samples": lambda: combine(draws(), sample="draw"),
    "named items": named_items,
    "awkward names": awkward_names,
    "wild": wild,
    "withheld": lambda: combine(points()[:-1], min_experts=3),
    "revised": revised,
    "no outcomes": lambda: combine(points(rounds=5, series=2, waiting=5)),
    "one round": lambda: combine(points(rounds=1), "growing-markov-hedge"),
    "one expert": lambda: combine(points({"only": 1})),
    "perfect": lambda: combine(points({"a": 0, "b": 0})),
    "negative weights": lambda: hr.combine(noise(50, 3), -noise(50, 3)[:, 0], "ridge"),
    "durations": lambda: combine(
        points(series=2).with_columns(series=pl.duration(days=col("series").str.slice(1).cast(int)))
    ),
    "no time": lambda: combine(pl.DataFrame(noise(30, 3), ["a", "b", "outcome"])),
    "array": lambda: hr.combine(np.c_[noise(50, 2), np.full(50, np.nan)], noise(50), "auto"),
    "losses": lambda: hr.allocate(noise(50, 3)),
}

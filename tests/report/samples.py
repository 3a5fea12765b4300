"""Made-up tables for the report's tests, and a reader for its pages."""

import html
import json
import re
from datetime import date, timedelta
from statistics import NormalDist

import numpy as np
import polars as pl

import hedgerow as hr

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]
AWKWARD = [
    "</script><script>window.broken = 1</script>",
    '"><b id=broken>',
    "<!--<script>",
    "constructor",
    "__proto__",
    "a.b[0]\\' {{ 7 * 7 }}",
]


def points(noise=None, rounds=120, series=1, waiting=0, seed=0):
    """A long table of weekly forecasts, whose errors have these standard deviations."""
    noise = noise or {"sharp": 1, "fair": 3, "poor": 9}
    random, shape = np.random.default_rng(seed), (series, rounds, len(noise))
    place, week, expert = np.indices(shape).reshape(3, -1)
    outcome = 100 + 10 * np.sin(week / 6) + place % 7
    days = pl.Series([date(2024, 1, 1) + timedelta(weeks=n) for n in range(rounds)])
    return pl.DataFrame(
        {
            "series": "s" + pl.Series(place).cast(pl.String),
            "time": days[week],
            "expert": pl.Series(list(noise))[expert],
            "forecast": outcome + random.normal(0, np.array(list(noise.values()))[expert]),
            "outcome": np.where(week < rounds - waiting, outcome, np.nan),
        }
    )


def quantiles(spread=1.0, **options):
    """Every expert has the same standard normal error, and states `spread` as its size."""
    offsets = [NormalDist(0, spread).inv_cdf(level) for level in LEVELS]
    table = points({"a": 1}, **options)
    table = pl.concat([table, table.with_columns(expert=pl.lit("b"))])
    table = table.join(pl.DataFrame({"level": LEVELS, "offset": offsets}), how="cross")
    return table.with_columns(pl.col("forecast") + pl.col("offset")).drop("offset")


def classes(names=("home", "draw", "away"), rounds=60):
    random = np.random.default_rng(0)
    rows = [
        (time, expert, name, chance, None if time == rounds - 1 else names[time % len(names)])
        for time in range(rounds)
        for expert in "ab"
        for name, chance in zip(names, random.dirichlet([4] * len(names)), strict=True)
    ]
    return pl.DataFrame(rows, ["time", "expert", "category", "forecast", "outcome"], orient="row")


def thresholds(grid=range(0, 200, 2)):
    table = points(rounds=30, waiting=1).join(pl.DataFrame({"at_most": grid}), how="cross")
    chance = (0.5 + (pl.col("at_most") - pl.col("forecast")) / 40).clip(0, 1)
    return table.with_columns(forecast=chance)


def draws():
    """Two experts whose draws lie far apart, one on each side of the outcome."""
    table = points({"low": 1, "high": 1}, rounds=30, series=2, waiting=1)
    table = table.join(pl.DataFrame({"draw": range(20)}), how="cross")
    side = pl.col("expert").replace_strict({"low": -50, "high": 50})
    return table.with_columns(pl.col("forecast") + side + pl.col("draw") / 10)


def combine(table, rule="mlpol", **options):
    return hr.combine_table(table, rule=rule, **options)


def words(page):
    """What a page says, without its markup."""
    main = re.search("<main>(.*)</main>", page, re.DOTALL)[1]
    return " ".join(
        html.unescape(re.sub("</?(b|small)>", "", re.sub("<(?!/?b>)[^>]*>", " ", main))).split()
    )


def gallery(page):
    return json.loads(re.search('id="gallery">(.*?)</script>', page)[1])

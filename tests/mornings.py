"""A price desk's days, and the ways in which a morning goes wrong."""

from datetime import date, timedelta

import numpy as np
import polars as pl
from polars import col

VENDORS = [f"v{k}" for k in range(8)]
ROLES = {"time": "date", "item": "hour", "outcome": "price", "rule": "mean"}


def day(number):
    return date(2015, 1, 4) + timedelta(number)


def prices(days, seed=0):
    """Hourly prices with a daily shape and a drifting level, and vendors of unequal skill."""
    rng = np.random.default_rng(seed)
    level = 40 + np.cumsum(rng.normal(0, 0.5, days))[:, None] + 10 * np.sin(np.arange(24) / 4)
    said = {
        name: (level + rng.normal(0, 1, (days, 1)) + rng.normal(0, 1 + k / 4, level.shape)).ravel()
        for k, name in enumerate(VENDORS)
    }
    price = (level + rng.normal(0, 3, level.shape)).ravel()
    dates = [day(number) for number in range(days) for _ in range(24)]
    return pl.DataFrame({"date": dates, "hour": [*range(24)] * days, "price": price, **said})


def real_prices(shared, days):
    long = pl.read_parquet(shared / "arena/price_be.parquet").filter(col("time") < day(days))
    wide = long.pivot("expert", index=["time", "item", "outcome"], values="forecast")
    wide.columns = ["date", "hour", "price", *VENDORS]
    return wide.sort("date", "hour")


def changed(table, first, names, change, days=1):
    during = col("date").is_between(day(first), day(first + days - 1))
    return table.with_columns(
        pl.when(during).then(change(col(name))).otherwise(name).alias(name) for name in names
    )


def _stray(table, at):
    return table.with_columns(stray=pl.when(col("date") == day(at)).then(col("hour") + 30.0))


#: By name: how to break day `at`, and the (expert, kind) of each alert that must follow.
FAULTS = {
    "seven of eight missing": (
        lambda table, at: changed(table, at, VENDORS[1:], lambda _: None),
        {(name, "absent") for name in VENDORS[1:]},
    ),
    "all zeros": (lambda table, at: changed(table, at, ["v1"], lambda x: x * 0), {("v1", "flat")}),
    "one number": (lambda table, at: changed(table, at, ["v2"], lambda _: 41.0), {("v2", "flat")}),
    "yesterday's": (
        lambda table, at: changed(table, at, ["v3"], lambda x: x.shift(24)),
        {("v3", "stale")},
    ),
    "too large": (
        lambda table, at: changed(table, at, ["v4"], lambda x: x * 1e3),
        {("v4", "wild")},
    ),
    "too small": (
        lambda table, at: changed(table, at, ["v5"], lambda x: x / 1e3),
        {("v5", "wild")},
    ),
    "half a vendor": (
        lambda table, at: changed(table, at, ["v6"], lambda x: pl.when(col("hour") < 12).then(x)),
        {("v6", "short")},
    ),
    "12 hours of 24": (
        lambda table, at: table.filter((col("date") != day(at)) | (col("hour") < 12)),
        {(None, "short")},
    ),
    "a stray column": (_stray, {("stray", "newcomer")}),
    "ten days without outcomes": (
        lambda table, at: changed(table, at - 1, ["price"], lambda _: None, days=10),
        {(None, "overdue")},
    ),
    "wild outcomes": (
        lambda table, at: changed(table, at - 1, ["price"], lambda x: x * 1e3),
        {(None, "wild")},
    ),
}


def found(alerts, at):
    return set(alerts.filter(col("time") == day(at)).select("expert", "kind").rows())

"""What a context gains, or costs, on real panels."""

import numpy as np
import polars as pl
from polars import col

import hedgerow as hr
from benchmarks.pages import markdown

PRICES = "price_be", "price_de", "price_pjm"
_CATEGORY = col("series").str.split("/").list.last()


def _noise(keys, draw):
    """A value for each distinct `keys`, which says nothing about anything."""
    number = pl.struct(keys).rank("dense") - 1
    return number.map_batches(
        lambda codes: pl.Series(draw(np.random.default_rng(0), codes.max() + 1))[codes], pl.Float64
    )


_LABELS = _noise(["time", "item"], lambda random, count: random.integers(5, size=count) + 0.0)
_NUMBERS = _noise(["time"], lambda random, count: random.normal(size=count))
TRIALS = [
    (["retail_grocery"], "weekday", [col("item")]),
    (["retail_grocery"], "category", [_CATEGORY]),
    (["retail_grocery"], "both", [col("item"), _CATEGORY]),
    (["irradiance_models"], "hour of the day", [col("time").dt.hour()]),
    (["hub_covid", "hub_flu"], "horizon", [col("series").str.tail(2)]),
    (PRICES, "hour", [col("item")]),
    (PRICES, "noise: five labels", [_LABELS]),
    (PRICES, "noise: a number each day", [_NUMBERS]),
]


def contexts_table(arena):
    cases = {case.name: case for case in arena}

    def change(case, columns):
        named = {f"context {k}": column for k, column in enumerate(columns)}
        runs = (
            hr.combine_table(case.table, loss=case.loss),
            hr.combine_table(case.table.with_columns(**named), loss=case.loss, context=[*named]),
        )
        without, within = (run.scores["loss"][0] for run in runs)
        return f"{within / without - 1:+.2%}"

    rows = [
        [", ".join(names), label, ", ".join(change(cases[name], columns) for name in names)]
        for names, label, columns in TRIALS
    ]
    return markdown(["cases", "context", "change in loss"], rows)

"""Clocks and seeded inputs."""

import time

import numpy as np
import polars as pl


def once(call, *arguments, **options):
    start = time.perf_counter()
    call(*arguments, **options)
    return time.perf_counter() - start


def seconds(call, *arguments, repeats=5, **options):
    """The best of several calls, after one that may compile."""
    return min([once(call, *arguments, **options) for _ in range(repeats + 1)][1:])


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 3 else f"{value:.2f}"


def panel(rounds, experts, absent=0.05):
    """Experts of differing skill and bias, each absent at random."""
    rng = np.random.default_rng(0)
    outcomes = rng.normal(size=rounds)
    errors = rng.normal(
        rng.normal(0, 0.3, experts), rng.uniform(0.5, 2, experts), (rounds, experts)
    )
    forecasts = outcomes[:, None] + errors
    forecasts[rng.random(forecasts.shape) < absent] = np.nan
    return forecasts, outcomes


def long_table(series, rounds, experts, cast="shared"):
    """A shuffled table with text keys. Experts are shared, each series' own, or short-lived."""
    rng = np.random.default_rng(0)
    cell, seat = np.divmod(rng.permutation(series * rounds * experts), experts)
    which, time_ = np.divmod(cell, rounds)
    who = {"shared": seat, "own": which * experts + seat, "brief": time_ + seat}[cast]
    outcome = rng.normal(size=series * rounds)[cell]
    forecast = outcome + rng.normal(size=len(cell)) * (1 + who % 7 / 3)
    table = {
        "series": which,
        "time": time_,
        "expert": who,
        "forecast": forecast,
        "outcome": outcome,
    }
    return pl.DataFrame(table).with_columns(
        series=pl.format("store-{}", "series"), expert=pl.format("model-{}", "expert")
    )

"""Outcomes that reach a state in a later run than their forecasts."""

import numpy as np
import polars as pl

from hedgerow.shapes import Floats


def arrival_times(
    items: pl.DataFrame, new: pl.DataFrame, frontier: Floats, *, is_guess: bool
) -> tuple[Floats, Floats]:
    """The `arrival` and `cap` of `Timetable`, for the outcomes of items that were issued earlier.

    They serve no round that was issued before they came: `frontier` has the latest for each series,
    and `new` the items that come with them. If the wait `is_guess`, their coming settles it.
    """
    first_new = np.full(len(frontier), np.inf)
    np.minimum.at(first_new, new["series"].to_numpy(), new["time"].to_numpy())
    arrival = np.minimum(after(frontier), first_new)[items["series"].to_numpy()]
    now = np.maximum(arrival, new["time"].to_numpy().max(initial=-np.inf))
    cap = np.fmax(now, items["target_time"].to_numpy()) if is_guess else np.full(len(now), np.inf)
    return arrival, cap


def after(times: Floats) -> Floats:
    return np.nextafter(times, np.inf)

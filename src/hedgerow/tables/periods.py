"""The calendar: which periods a target time may stand for, and when a day or a month is over."""

import re
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.shapes import Integers
from hedgerow.tables.cells.codes import encode_with_values
from hedgerow.tables.clock_changes import as_on_the_clock


class Period(NamedTuple):
    length: str
    lead: str = "0d"
    """How long before polars' own period of that length it starts. Its weeks start on Monday."""


#: Shortest first. Stored state refers to them by their places.
PERIODS = (
    *map(Period, ("1m", "5m", "10m", "15m", "30m", "60m", "2h", "3h", "4h", "6h", "12h", "1d")),
    Period("1w"),
    Period("1w", lead="1d"),
    *map(Period, ("1mo", "1q", "6mo", "1y")),
)
_DAY = 1 << PERIODS.index(Period("1d"))
_END = re.compile(r"(?<![A-Za-z])(?i:end(s|ed|ing)?)(?![a-z])|(?<=[a-z])End(s|ed|ing)?(?![a-z])")


def names_an_end(name: str) -> bool:
    """Whether a column is called something like week_ending or target_end_date."""
    return _END.search(name) is not None


def ruled_out(targets: pl.Series, name: str) -> Integers:
    """Per target, by the local clock: a bit for each of the periods that it does not start."""
    codes, values = encode_with_values(targets)
    values = as_on_the_clock(values)
    bits = np.zeros(len(values), np.int64)
    for place, (length, lead) in enumerate(PERIODS):
        moved = values.dt.offset_by(lead)
        bits[(moved.dt.truncate(length) != moved).to_numpy()] |= 1 << place
    if names_an_end(name):  # The last day of a period is still a whole day.
        bits |= (1 << len(PERIODS)) - 1 - _DAY
    return bits.take(codes.values)


def later_by_clock(times: pl.DataFrame, duration: str | pl.Series) -> pl.Series:
    """The instants at which the local clock has moved on by this much.

    `times` has series, instant and local. Text gives offsets but no zone, so it is the series' own
    times that show when its clock changes.
    """
    instant, local = pl.col("instant"), pl.col("local")
    moved, offset = times["local"].dt.offset_by(duration), times["local"] - times["instant"]
    if offset.n_unique() == 1:
        return moved - offset
    seen = times.group_by("series", "local").agg(instant.min()).sort("local")
    asked = times.select("series", local=moved).with_row_index().sort("local")
    nearest = partial(pl.DataFrame.join_asof, on="local", by="series", check_sortedness=False)
    asked = nearest(asked, seen.select("series", local, offset=local - instant))
    asked = nearest(asked, seen, strategy="forward").sort("index")
    return asked.select(pl.min_horizontal(local - pl.col("offset"), instant)).to_series()

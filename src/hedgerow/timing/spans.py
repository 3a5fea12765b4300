"""A time as the stretch that it may stand for: a date is the whole day, 2020-12 the whole month."""

from typing import NamedTuple, Self

import numpy as np
import polars as pl

from hedgerow.shapes import Flags, Floats, Integers

#: The columns that hold each role's spans: the start, the start by the local clock, and the end.
COLUMNS = {
    "time": ("time", "local_time", "time_end"),
    "target_time": ("target_time", "local_target", "target_end"),
    "known": ("known", "local_known", "known_end"),
    "as_of": ("as_of", "local_as_of", "as_of_end"),
}
HOUR = 3600e6
DAY = 24 * HOUR


class Spans(NamedTuple):
    """Plain numbers, or dates in microseconds since 1970. NaN where there is none."""

    start: Floats
    local: Floats
    end: Floats
    """NaN unless the time spells out its period, as 2024-W05 does."""
    dates: bool

    @classmethod
    def of(cls, frame: pl.DataFrame, role: str) -> Self:
        start, local, end = (
            numbers(frame[name]) if name in frame else np.full(frame.height, np.nan)
            for name in COLUMNS[role]
        )
        dates = frame.schema.get(role) == pl.Datetime
        return cls(start, np.where(np.isnan(local), start, local), end, dates)

    @property
    def at_midnight(self) -> Flags:
        """Which may be dates. pandas and spreadsheets give every date a time of 00:00."""
        midnight: Flags = np.floor(self.local / DAY) * DAY == self.local
        return midnight & self.dates


def numbers(times: pl.Series) -> Floats:
    return np.asarray(times.to_physical().to_numpy(), np.float64)


def as_dates(times: Floats) -> pl.Series:
    return pl.Series(times, nan_to_null=True).cast(pl.Int64).cast(pl.Datetime("us"))


def by_series(series: Integers, times: Floats | Integers) -> np.ndarray:
    """Keys that sort by series and then by time, as NumPy's complex numbers do."""
    keys = series.astype(np.complex128)
    keys.imag = times
    return keys

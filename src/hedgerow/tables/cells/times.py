"""Columns of times: whether a column is one, and the stretch of time that each cell stands for."""

import re
from contextlib import suppress
from functools import partial

import polars as pl

from hedgerow.errors import InputError
from hedgerow.rounds.values import ABSENT
from hedgerow.tables.cells import notations, numerals, zones
from hedgerow.tables.cells.codes import standing_for
from hedgerow.tables.cells.notations import INSTANT
from hedgerow.tables.cells.numbers import as_text, filled
from hedgerow.tables.options import Options
from hedgerow.tables.wording import CellError
from hedgerow.timing.spans import COLUMNS

_END = re.compile(r"(?<![A-Za-z])(?i:end(s|ed|ing)?)(?![a-z])|(?<=[a-z])End(s|ed|ing)?(?![a-z])")
#: What kind of times a column holds is judged by this many of its cells.
_SAMPLE = 200
_DISTINCT = pl.first().unique(maintain_order=True)
_PRESENT = pl.first().filter(~pl.first().str.strip_chars().str.to_lowercase().is_in(ABSENT))


def parse_times(
    column: pl.Series, *, time_format: str | None = None, wall_clock: bool = False
) -> pl.Series:
    """Read a column of any type as numbers or as datetimes without a zone, null where absent.

    Times that carry an offset or a zone become UTC, so that they sort by instant. With
    `wall_clock` they stay as the local clock read, which is what tells their day.
    """
    if column.dtype == pl.Datetime:
        local = column if wall_clock else column.dt.convert_time_zone("UTC")
        return local.dt.replace_time_zone(None).cast(INSTANT)
    if column.dtype == pl.Date:
        return column.cast(INSTANT)
    if column.dtype.is_temporal():
        return column.to_physical()
    if column.dtype.is_numeric() and time_format is None:
        return notations.from_numbers(column).rename(column.name)
    codes, cells = _distinct_cells(text := as_text(column))
    with standing_for(text, cells):
        return notations.from_text(cells, time_format, wall_clock)[codes].rename(column.name)


def dated(column: pl.Series, time_format: str | None) -> pl.Series:
    """A column that must hold dates, with any numbers such as 202012 written out as such."""
    return column if holds_dates(column, time_format) else numerals.as_written_dates(column)


def read_span(
    column: pl.Series, role: str, options: Options, placed: pl.Series | None = None
) -> dict[str, pl.Series]:
    """The stretch of time that each cell stands for, in the role's `COLUMNS`.

    `placed` is the same column, parsed, if it is a key and so has been given its zone already.
    """
    read = partial(parse_times, time_format=options.time_format)
    start, zone = read(column) if placed is None else placed, options.time_zone
    if start.dtype != INSTANT:
        return {role: start}
    is_zoned = has_zone(column, options.time_format)
    clock = local = read(column, wall_clock=True) if is_zoned or zone else start
    # A target's date may start any period, but a date of publication is that one day.
    end = _written_ends(column, clock, options.time_format, days=role != "target_time")
    if zone is None or is_zoned:
        end = start + (end - clock)
    else:
        start = zones.to_utc(clock, zone) if placed is None else start
        whole_days = (end.dt.truncate("1d") == end).fill_null(False)
        end = zones.to_utc(end, zone).zip_with(whole_days, start + (end - clock))
    if zone is not None and is_zoned:
        local = zones.in_zone(start, zone).dt.replace_time_zone(None)
    return dict(zip(COLUMNS[role], (start, local, end), strict=True))


def _written_ends(
    column: pl.Series, starts: pl.Series, time_format: str | None, *, days: bool
) -> pl.Series:
    if column.dtype.is_temporal():
        return pl.Series([None], dtype=INSTANT).new_from_index(0, len(column))
    codes, cells = _distinct_cells(as_text(column))
    starts = starts.filter(codes.is_first_distinct() & codes.is_not_null())
    try:
        return notations.period_ends(cells, starts, time_format, days=days)[codes]
    except CellError as end:
        raise InputError(f"Column {column.name!r} has a range with an end {end.why}") from None


def names_an_end(name: str) -> bool:
    """Whether a column is called something like week_ending or target_end_date."""
    return _END.search(name) is not None


def holds_dates(column: pl.Series, time_format: str | None = None) -> bool:
    """Whether most of a column's cells are dates, even if none settles its day and month."""
    if column.dtype in (pl.Date, pl.Datetime):
        return column.count() > 0
    if time_format is None and column.dtype.is_numeric():
        return False
    cells = sample(column)
    if time_format is None and not any(map(notations.LIKE_A_DATE.search, cells)):
        return False
    return 2 * _local_days(cells, time_format).count() >= len(cells) > 0


def days_in(column: pl.Series, time_format: str | None = None) -> pl.Series | None:
    """If a column seems to hold dates, even as 20240131, the local day of each cell that is one."""
    if holds_dates(column, time_format):
        return _local_days(column, time_format)
    are_days = as_text(sample(column)).str.contains(f"^{numerals.COMPACT_DAY}$")
    is_dated = 2 * are_days.sum() >= len(are_days) > 0
    return as_text(column).str.to_date("%Y%m%d", strict=False) if is_dated else None


def _local_days(column: pl.Series, time_format: str | None) -> pl.Series:
    nothing = pl.repeat(None, len(column), dtype=pl.Date, eager=True).alias(column.name)
    with suppress(InputError):
        times = parse_times(column, time_format=time_format, wall_clock=True)
        return times.dt.date() if times.dtype == INSTANT else nothing
    if column.dtype.is_numeric():
        return nothing
    codes, cells = _distinct_cells(as_text(column))
    return notations.likely_days(cells).gather(codes).alias(column.name)


def has_zone(column: pl.Series, time_format: str | None = None) -> bool:
    """Whether a column's times say how they stand to UTC."""
    if column.dtype.is_temporal():
        return getattr(column.dtype, "time_zone", None) is not None
    cells = as_text(sample(column))
    if time_format is not None and re.search(r"%[:#]*z|%\+", time_format):
        with suppress(pl.exceptions.PolarsError):  # Reading the column will say what is wrong.
            if cells.str.to_datetime(time_format, strict=False).count():
                return True
    return any(map(notations.ENDS_IN_A_ZONE.search, cells))


def sample(column: pl.Series) -> pl.Series:
    """Numbers or text from all over the column, but for those that mean "no value"."""
    if column.dtype.is_temporal() or column.dtype.is_nested() or column.dtype == pl.Binary:
        return pl.Series(dtype=pl.String)
    cells = _thinned(filled(column), _SAMPLE**2)
    return _thinned(cells if cells.dtype.is_numeric() else _distinct(as_text(cells)), _SAMPLE)


def _thinned(cells: pl.Series, most: int) -> pl.Series:
    return cells if len(cells) < most else cells.gather_every(1 + len(cells) // most)


def _distinct(text: pl.Series) -> pl.Series:
    """The cells that are not absent, each once and in order."""
    return text.to_frame().select(_DISTINCT).select(_PRESENT).to_series()


def _distinct_cells(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each row's place among the distinct cells, or null if it is absent, and those cells."""
    cells = _distinct(text)
    return text.cast(pl.Enum(cells), strict=False).to_physical(), cells

"""Sheets with a column for each date and a row for each expert."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.tables.cells.codes import constant, encode, encode_with_values, group
from hedgerow.tables.cells.numbers import as_text
from hedgerow.tables.cells.times import holds_dates, parse_times
from hedgerow.tables.checks.limits import check_cells
from hedgerow.tables.options import Options, several
from hedgerow.tables.reshape.table_input import TableInput
from hedgerow.tables.roles.headers import Headers, is_year, plain, refuse_patterns
from hedgerow.tables.roles.resolve import BY_NAME
from hedgerow.tables.wording import listing

_KEYS = {*BY_NAME} - {"time", "expert", "forecast", "outcome"}
#: What a workbook and pandas put after a day in a header.
_MIDNIGHT = " 00:00:00"


def with_dates_down(given: TableInput) -> TableInput:
    """Turn such a table into a wide one. Its outcomes are a row like any expert's."""
    frame, outcomes, options, _ = given
    dates = [] if given.column("outcome") else _dates(frame)
    label = _label(frame, dates, options)
    if label is not None:
        time = _time_name(given, label)
        turned = _turned(frame, dates, label, time, options)
        given = given._replace(frame=turned, options=replace(options, expert=None))
        given = given.noting(f"Read the header as {time!r}, and {label!r} as the experts.")
        used = {*dates, label, *turned.columns}
        if dropped := [name for name in frame.columns if name not in used]:
            given = given.noting(f"Did not use {listing(dropped)}, beside the dates.")
    when = given.column("target_time") or given.column("time")
    if outcomes is None or when is None or not (dates := _dates(outcomes)):
        return given
    if Headers(outcomes.columns).find(options.outcome or "outcome") or when in outcomes.columns[1:]:
        return given
    if (label := _label(outcomes, dates, options)) is None:
        label = options.outcome or "outcome"
        outcomes = outcomes.with_columns(pl.lit(label).alias(label))
    return given._replace(outcomes=_turned(outcomes, dates, label, when, options))


def refuse_outcomes_in_a_row(frame: pl.DataFrame, options: Options) -> None:
    """The table would have been turned, if its header had been read as dates."""
    name = options.outcome
    if name is None or options.forecast is not None or Headers(frame.columns).find(name):
        return
    if any(column.dtype == pl.String and name in column for column in frame):
        raise InputError(
            f"{name!r} names a row, not a column, so the header should hold dates. Write those "
            f"among {listing(frame.columns)} like 2024-01-31, 2024-01, 2024Q1 or 2024-W05."
        )


def _dates(frame: pl.DataFrame) -> list[str]:
    """The headers that are dates or years, going by the commonest shape among those with digits."""
    shapes = {
        name: re.sub(r"\d+", "0", re.sub(r"[^\W\d]+\.?", "a", name))
        for name in frame.columns
        if re.search(r"\d\d", name) and not name.lower().startswith("total")
    }
    for shape, _ in Counter(shapes.values()).most_common(1):
        names = [name for name in shapes if shapes[name] == shape]
        if all(map(is_year, names)) or holds_dates(pl.Series(names[:1])):
            return names
    return []


def _label(frame: pl.DataFrame, dates: list[str], options: Options) -> str | None:
    """The column that names each row's expert: by default the last of words before the dates."""
    if not dates or options.forecast is not None:
        return None
    if named := Headers(frame.columns).find(options.expert or "expert"):
        return named
    taken = {plain(n) for role in _KEYS for n in several(getattr(options, role) or role)}
    taken.update(map(plain, options.aside))
    before = reversed(frame.columns[: frame.columns.index(dates[0])])
    return next((name for name in before if plain(name) not in taken and _words(frame[name])), None)


def _words(column: pl.Series) -> bool:
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum) or holds_dates(column):
        return False
    try:
        parse_times(column)
    except InputError:
        return True
    return False


def _time_name(given: TableInput, label: str) -> str:
    """The header's dates are the times, or the targets if a column has the times."""
    options = given.options
    if given.column("time") in (None, label):
        return given.column("time") or options.time or "time"
    return options.target_time or "target_time"


def _unmerged(frame: pl.DataFrame, label: str) -> pl.DataFrame:
    """A key that is merged down the rows of its experts is stored only in the first of them.

    An empty key is one of its own where filling it would give some expert two rows.
    """
    keys = frame[:, : frame.get_column_index(label) + 1]
    if not any(column.has_nulls() for column in keys):
        return frame
    filled = keys.fill_null(strategy="forward")
    return frame.with_columns(filled) if filled.n_unique() >= keys.n_unique() else frame


def _turned(
    frame: pl.DataFrame, dates: list[str], label: str, time: str, options: Options
) -> pl.DataFrame:
    frame = frame.filter(pl.any_horizontal(frame[name].is_not_null() for name in dates))
    if frame[label].has_nulls():
        raise InputError(f"Column {label!r} is empty in a row of figures. Say whose they are.")
    frame, named = _unmerged(frame, label), set(map(plain, options.mentioned))
    first, ignored = frame.columns.index(dates[0]), set(map(plain, several(options.ignore)))
    keys = [name for at, name in enumerate(frame.columns) if at < first or plain(name) in named]
    keys = [name for name in keys if name not in (label, *dates)]
    codes = [encode(frame[name]) for name in keys if plain(name) not in ignored]
    expert, names = encode_with_values(as_text(frame[label]))
    if clashes := {*names} & {*keys, time}:
        raise InputError(f"{listing(clashes)} names both a row and a column. Rename one.")
    refuse_patterns(names)
    # A repeated row starts a block of its own, and is checked as any repeated forecast is.
    own = pl.Series(group(*codes, expert).label)
    repeat = own.to_frame().select(pl.int_range(pl.len()).over(pl.first())).to_series()
    blocks = group(constant(frame.height), *codes, encode(repeat))
    check_cells(len(blocks.first) * len(dates) * len(names), frame.height * len(dates))
    rows = np.full((len(names), len(blocks.first)), -1)
    rows[expert.values, blocks.label] = np.arange(frame.height)
    cells = pl.concat([frame[name].alias("").to_frame() for name in dates], how="vertical_relaxed")
    date, block = np.divmod(np.arange(len(dates) * len(blocks.first)), len(blocks.first))
    columns = []
    for code in dict.fromkeys(expert.values.tolist()):
        place = pl.Series(date * frame.height + rows[code, block])
        place = place.set(pl.Series(rows[code, block] < 0), None)
        columns.append(cells.to_series().gather(place).alias(names[code]))
    are_days = all(name.endswith(_MIDNIGHT) for name in dates)
    times = pl.Series(time, dates).str.strip_suffix(_MIDNIGHT * are_days).gather(date)
    turned = pl.DataFrame([*frame[blocks.first[block], keys], times, *columns])
    return turned.filter(pl.any_horizontal(column.is_not_null() for column in columns))

"""Columns of a wide table that have no role, and yet are no expert's forecasts."""

import re

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.rounds.values import ABSENT
from hedgerow.shapes import Floats
from hedgerow.tables.cells.numbers import as_text, read_numbers, reads_as_number
from hedgerow.tables.options import Options, spell
from hedgerow.tables.roles.headers import plain
from hedgerow.tables.wording import quoted

_ROW_NUMBERS = re.compile(
    r"|#|(.*_)?id|idx|index(_level_\d)?|row|row_?(id|n[or]|num(ber)?|names?)|unnamed:_[\d.]+"
)
_CALENDAR = re.compile(
    r"date|timestamp|year|yr|quarter|qtr|month|mth|week|wk|day|hour|period|round|step"
    r"|(.*_)?horizon|lead_time"
)
#: With fewer rows, an expert can match the outcomes or count 1, 2, 3 by chance.
_ENOUGH_ROWS = 5
#: With fewer rows, an expert can still count 1, 2, 3 if the outcomes are of that size.
_MANY_ROWS = 12


def read_expert(written: pl.Series, outcomes: Floats, options: Options) -> Floats:
    """A column that is an expert only for want of a role. `outcomes` are per row."""
    name = written.name
    try:
        values = read_numbers(written, options).to_numpy()
    except InputError:
        text = as_text(written)
        if reads_as_number(text).any() and not written.dtype.is_temporal():
            raise
        row = (~text.str.to_lowercase().is_in(ABSENT)).arg_true()[0]
        raise InputError(
            f"Column {name!r} has no role, and holds no forecasts: row {row + 1} reads "
            f"{quoted(text[row])}. Give it a role, such as {spell('time', name)}, "
            f"{spell('series')} or {spell('expert')}. Or leave it out with "
            f"{spell('ignore', name)}, or pass it through with {spell('keep')}."
        ) from None
    if reason := _reason(written, values, outcomes):
        raise InputError(
            f"Column {name!r} would be an expert, but {reason}. Give it a role such as "
            f"{spell('time')} or {spell('series')}, leave it out with "
            f"{spell('ignore', name)}, or list the real experts with {spell('experts')}."
        )
    return values


def _reason(written: pl.Series, values: Floats, outcomes: Floats) -> str | None:
    """Why a column of numbers may not be forecasts."""
    present = ~np.isnan(values)
    if not present.any():
        return None
    name = plain(written.name)
    if _ROW_NUMBERS.fullmatch(name) or _counts_rows(written, values[present], outcomes):
        return "it seems to number the rows"
    if _CALENDAR.fullmatch(name):
        return "its name suggests a time"
    if _counts_periods(values[present], outcomes):
        return "it seems to count years, quarters or other periods"
    is_flag = str(written[int(present.argmax())]).lower() in ("true", "false")
    if is_flag and not np.isin(outcomes[~np.isnan(outcomes)], (0, 1)).all():
        return "it holds true and false, which the outcomes do not"
    if _copies_outcomes(values, outcomes):
        return "it equals the outcome in every row"
    return None


def _copies_outcomes(values: Floats, outcomes: Floats) -> bool:
    known = ~np.isnan(outcomes)
    same = values[values == outcomes]
    if len(same) < _ENOUGH_ROWS or len(same) < np.count_nonzero(known & ~np.isnan(values)):
        return False
    # Among many experts who each forecast a few rows, some are always right about the usual
    # outcome, such as no recession or no sale. So only the other outcomes count against them.
    unusual = len(same) - np.unique(same, return_counts=True)[1].max()
    return bool(unusual >= (1 if 2 * len(same) > known.sum() else _ENOUGH_ROWS - 1))


def _stand_apart(outcomes: Floats, low: float, high: float) -> bool:
    outside = (outcomes < low - 1) | (outcomes > high + 1)
    return bool(np.count_nonzero(outside) > len(outcomes) / 2)


def _counts_rows(written: pl.Series, values: Floats, outcomes: Floats) -> bool:
    count, low, high = len(values), values.min(), values.max()
    if (low, high) not in ((0, count - 1), (1, count)):
        return False
    if count < (_ENOUGH_ROWS if _stand_apart(outcomes, low, high) else _MANY_ROWS):
        return False
    return as_text(written).cast(pl.Int64, strict=False).drop_nulls().n_unique() == count


def _counts_periods(values: Floats, outcomes: Floats) -> bool:
    """Whether the values go up by one, or start again, whenever they change."""
    if (low := values.min()) % 1 or len(values) < _ENOUGH_ROWS:
        return False
    high, steps = values.max(), np.diff(values)
    again = (steps < 0) & (values[1:] == low)
    if not (np.isin(steps, (0, 1)) | again).all():
        return False
    if 1900 <= low < high <= 2100:
        return _stand_apart(outcomes, low - 100, high + 100)
    # Months and years differ in length, so a cycle may end a little short of the longest.
    ends = values[:-1][again]
    return bool(low in (0, 1) and high > 3 and len(ends) and ends.min() >= 0.9 * high)

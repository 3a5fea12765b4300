"""Columns of a wide table that have no role, and yet are no expert's forecasts."""

import re
from collections import defaultdict

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.shapes import Floats
from hedgerow.tables.cells.numbers import ABSENT, as_text, reads_as_number
from hedgerow.tables.options import Options, spell
from hedgerow.tables.roles.conventions import are_symmetric
from hedgerow.tables.roles.headers import plain
from hedgerow.tables.roles.patterns import read_level
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.wording import listing, quoted

_ROW_NUMBERS = re.compile(
    r"|#|(.*_)?id|idx|index(_level_\d)?|row|row_?(id|n[or]|num(ber)?|names?)|unnamed:_[\d.]+"
)
_CALENDAR = re.compile(
    r"date|timestamp|year|yr|quarter|qtr|month|mth|week|wk|day|hour|period|round|step"
    r"|(.*_)?horizon|lead_time"
)
_LEVEL = re.compile(r"(.*?)(\d*[.,]?\d+%?)(\D*)")
_LOWER, _UPPER = (
    ("lower", "lwr", "lb", "low", "lo", "min"),
    ("upper", "upr", "ub", "high", "hi", "max"),
)
_BOUND = re.compile(rf"(.*[\W_]|)({'|'.join(_LOWER + _UPPER)})([\W_\d].*|)", re.IGNORECASE)
#: Before another word, these tell a model's setting, as in ets_low_alpha and rf_max_depth.
_SETTING = re.compile(r".+[\W_](low|high|min|max)[\W_]+[^\W\d_]+", re.IGNORECASE)
BOUNDS_REMEDY = "put the interval's coverage in their headers, as in ets-lo-80 and ets-hi-80"
#: Alone, these name forecasts in their own right.
_SCENARIOS = "low", "high"
#: With fewer, they may be one model at several settings, such as ses_0.1 and ses_0.9.
_ENOUGH_LEVELS = 5
#: With fewer rows, an expert can match the outcomes or count 1, 2, 3 by chance.
_ENOUGH_ROWS = 5
#: With fewer rows, an expert can still count 1, 2, 3 if the outcomes are of that size.
_MANY_ROWS = 12


def refuse_words(written: pl.Series) -> None:
    """Say what to do with a column that holds no number at all."""
    text = as_text(written)
    if reads_as_number(text).any() and not written.dtype.is_temporal():
        return
    row = (~text.str.to_lowercase().is_in(ABSENT)).arg_true()[0]
    name = written.name
    raise InputError(
        f"Column {name!r} has no role, and holds no forecasts: row {row + 1} reads "
        f"{quoted(text[row])}. Give it a role, such as {spell('time', name)}, {spell('series')} or "
        f"{spell('expert')}. Or leave it out with {spell('ignore', name)}, or pass it through "
        f"with {spell('keep')}."
    ) from None


def refuse_false_expert(written: pl.Series, values: Floats, outcomes: Floats) -> None:
    """`values` and `outcomes` are per row."""
    if reason := _reason(written, values, outcomes):
        raise InputError(
            f"Column {written.name!r} would be an expert, but {reason}. Give it a role such as "
            f"{spell('time')} or {spell('series')}, leave it out with "
            f"{spell('ignore', written.name)}, or list the real experts with {spell('experts')}."
        )


def refuse_unread_quantiles(values: Floats, roles: Roles, options: Options) -> None:
    """Headers that differ only by a level, over values that keep their order, are quantiles."""
    if roles.long or options.experts is not None or options.columns is not None:
        return
    stems: dict[tuple[str, str], dict[float, int]] = defaultdict(dict)
    for at, (name, meaning) in enumerate(roles.forecasts.items()):
        if plain(name) in _SCENARIOS or _SETTING.fullmatch(name):
            continue
        if meaning.expert == name and (parts := _BOUND.fullmatch(name)):
            stems["bounds", parts[1] + parts[3]][0.25 if parts[2].lower() in _LOWER else 0.75] = at
        elif meaning.expert == name and (parts := _LEVEL.fullmatch(name)):
            stems["levels", parts[1] + parts[3]][read_level(parts[2])] = at
    ordered = {}
    for stem, places in stems.items():
        if are_symmetric(places):
            steps = np.diff(values[:, [places[level] for level in sorted(places)]])
            if (steps > 0).any() and not (steps < 0).any():
                ordered[stem] = [roles.experts[at] for at in places.values()]
    for (kind, rest), names in ordered.items():
        remedy = f"describe their headers with {spell('columns')}, such as {{expert}}_{{level}}"
        if kind == "bounds":
            remedy = BOUNDS_REMEDY
        elif plain(rest) in ("", "q", "p"):
            remedy = f"name the column that says whose with {spell('expert')}"
        elif len(ordered) == 1 and len(names) < _ENOUGH_LEVELS:
            continue
        raise seem_quantiles(names, remedy)


def seem_quantiles(names: list[str], remedy: str) -> InputError:
    return InputError(
        f"The columns {listing(names)} seem to be quantiles, and not experts. If so, {remedy}. "
        f"Or list the real experts with {spell('experts')}."
    )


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
    if (
        _is_flag(written[int(present.argmax())])
        and not np.isin(outcomes[~np.isnan(outcomes)], (0, 1)).all()
    ):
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


def _is_flag(cell: object) -> bool:
    return str(cell).lower() in ("true", "false")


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
    low, high, steps = values.min(), values.max(), np.diff(values)
    again = (steps < 0) & (values[1:] == low)
    if low % 1 or len(values) < _ENOUGH_ROWS or not (np.isin(steps, (0, 1)) | again).all():
        return False
    if 1900 <= low < high <= 2100:
        return _stand_apart(outcomes, low - 100, high + 100)
    # Months and years differ in length, so a cycle may end a little short of the longest.
    ends = values[:-1][again]
    return bool(low in (0, 1) and high > 3 and len(ends) and ends.min() >= 0.9 * high)

"""Values that cannot be forecasts or outcomes."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.losses import Loss
from hedgerow.shapes import Floats
from hedgerow.tables.cells.numbers import read_numbers
from hedgerow.tables.options import Options, spell
from hedgerow.tables.rows.experts import ForecastCells
from hedgerow.tables.rows.items import Items
from hedgerow.tables.wording import refuse_cells, refuse_empty

#: What statistical offices write for "no value".
_CUSTOMARY_CODES = (-999.0, -9999.0, -99999.0, -999.9, -9999.9)
_MOST_CODES = 3
#: The cells that tell a column's size.
_SAMPLE = 1000


def check_keys(said: ForecastCells, items: Items) -> None:
    """Every forecast must say when it was issued, by whom, and for what."""
    roles, lacking = items.roles, {}
    for role in ("time", "target_time"):
        if role in items.table and items.table[role].has_nulls():
            empty = items.table[role].is_null().to_numpy()
            lacking[getattr(roles, role)] = empty[items.groups.label[said.row]]
    lacking |= {roles.expert: said.expert == len(said.names), roles.cell: said.column < 0}
    for name, cells in lacking.items():
        refuse_empty(name, said.row[cells], "a forecast")


def check_forecasts(said: ForecastCells, outcomes: Floats, loss: Loss, options: Options) -> None:
    if loss.bounds is not None:
        low, high = loss.bounds
        if (outside := (said.value < low) | (said.value > high)).any():
            why = f"{loss.name} loss takes forecasts from {low:g} to {high:g}"
            raise _suspect(said, int(outside.argmax()), why)
    if options.may_hold_codes:
        _refuse_codes(said, outcomes[~np.isnan(outcomes)])


def _refuse_codes(said: ForecastCells, outcomes: Floats) -> None:
    """Catch a repeated value that is all that spoils a table of probabilities, or of amounts."""
    escape = " If it is a real forecast, pass missing=[] (--missing '')."
    if len(outcomes) and np.isin(outcomes, (0, 1)).all():
        odd = (said.value < 0) | (said.value > 1)
        codes, counts = np.unique(said.value[odd], return_counts=True)
        repeated = 0 < len(codes) <= _MOST_CODES and counts.min() > 1
        if repeated and ((codes < 0) | (codes >= 9)).all() and (said.value[~odd] > 0).any():
            why = "every outcome is 0 or 1, and the other forecasts are probabilities"
            raise _suspect(said, int(odd.argmax()), why, escape)
    if _is_code(said.value):
        raise _suspect(said, int(said.value.argmin()), "no other forecast is near that", escape)


def _suspect(said: ForecastCells, index: int, why: str, escape: str = "") -> InputError:
    value = float(said.value[index])
    code = float(f"{value:.7g}")
    return InputError(
        f"Expert {said.names[said.expert[index]]!r} says {value:g} in row {said.row[index] + 1}, "
        f"but {why}. If that means no forecast, declare it with "
        f"{spell('missing', int(code) if code.is_integer() else code)}.{escape}"
    )


def check_outcomes(outcomes: pl.Series, loss: Loss, options: Options) -> None:
    """`outcomes` has a value for each row of the table that holds them."""

    def refuse(wrong: pl.Series, why: str) -> None:
        remedy = f"If that means no outcome, declare it with {spell('missing')}."
        refuse_cells(outcomes, wrong, f"but {why}. {remedy}")

    if loss.binary:
        refuse(~outcomes.is_in([0.0, 1.0]), f"{loss.name} loss takes 0 or 1")
    if loss.bounds is not None and options.threshold is None:
        low, high = loss.bounds
        why = f"{loss.name} loss takes outcomes from {low:g} to {high:g}"
        refuse(~outcomes.is_between(low, high), why)
    if options.may_hold_codes and _is_code(outcomes.to_numpy()):
        why = "no other outcome is near that (if it is real, pass missing=[] or --missing '')"
        refuse(outcomes == outcomes.min(), why)


def _is_code(values: Floats) -> bool:
    """Whether the lowest is a customary code, and far from all the others."""
    lowest = np.fmin.reduce(values, initial=0)
    return lowest in _CUSTOMARY_CODES and not (values[values > lowest] < lowest / 2).any()


def refuse_mixed_percentages(
    forecasts: Sequence[pl.Series], outcome: pl.Series | None, options: Options
) -> None:
    """12% is read as 0.12, so it may stand beside 0.13, but not 13.

    `outcome` is None where the forecasts are probabilities of its values.
    """
    columns = [*forecasts] if outcome is None else [*forecasts, outcome]
    marked = [column.dtype == pl.String and column.str.ends_with("%").any() for column in columns]
    if not any(marked):
        return
    sizes = np.array([_size(column, options) for column in columns])
    are_chances, usual = outcome is None or not sizes[-1], sizes[marked].max()
    too_large = (sizes > max(10 * usual, are_chances)) & (usual > 0)
    if too_large.any():
        raise InputError(
            f"Column {columns[marked.index(True)].name!r} holds percentages, which are read as "
            f"shares of 1, but {columns[too_large.argmax()].name!r} holds far larger numbers. Give "
            "every column a % sign, or none."
        )


def _size(column: pl.Series, options: Options) -> float:
    """The typical size of a column's numbers, or 0 if they only say yes or no."""
    with suppress(InputError):  # A cell that is no number is reported where its row is known.
        numbers = read_numbers(column.drop_nulls().head(_SAMPLE), options)
        sizes = numbers.drop_nulls().abs().to_numpy()
        if not np.isin(sizes, (0, 1)).all():
            return float(np.median(sizes[sizes > 0]))
    return 0

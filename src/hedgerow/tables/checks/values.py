"""Values that cannot be forecasts or outcomes."""

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.losses import Loss
from hedgerow.shapes import Floats
from hedgerow.tables.options import Options, spell
from hedgerow.tables.rows.experts import ForecastCells
from hedgerow.tables.rows.items import Items

#: What statistical offices write for "no value".
_CUSTOMARY_CODES = (-999.0, -9999.0, -99999.0, -999.9, -9999.9)
_MOST_CODES = 3


def check_keys(said: ForecastCells, items: Items) -> None:
    """Every forecast must say when it was issued, by whom, and for what."""
    roles = items.roles
    for role in ("time", "target_time"):
        if role in items.table and items.table[role].has_nulls():
            empty = items.table[role].is_null().to_numpy()[items.groups.label[said.row]]
            _refuse_empty(getattr(roles, role), said, empty)
    _refuse_empty(roles.expert, said, said.expert == len(said.names))
    _refuse_empty(roles.cell, said, said.column < 0)


def _refuse_empty(column: str | None, said: ForecastCells, empty: np.ndarray) -> None:
    if empty.any():
        raise InputError(
            f"Column {column!r} is empty in row {said.row[empty.argmax()] + 1}, which holds a "
            "forecast. Fill it in, or remove the row."
        )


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
    lowest = said.value.min(initial=0)
    if lowest in _CUSTOMARY_CODES and not (said.value[said.value > lowest] < lowest / 2).any():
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
    if loss.binary:
        _refuse_outcome(outcomes, ~outcomes.is_in([0.0, 1.0]), f"{loss.name} loss takes 0 or 1")
    if loss.bounds is not None and options.threshold is None:
        low, high = loss.bounds
        why = f"{loss.name} loss takes outcomes from {low:g} to {high:g}"
        _refuse_outcome(outcomes, ~outcomes.is_between(low, high), why)
    lowest = outcomes.min()
    if options.may_hold_codes and lowest in _CUSTOMARY_CODES:
        near = outcomes.is_between(lowest, float(str(lowest)) / 2, closed="right")
        if not near.any():
            why = "no other outcome is near that (if it is real, pass missing=[] or --missing '')"
            _refuse_outcome(outcomes, outcomes == lowest, why)


def _refuse_outcome(outcomes: pl.Series, wrong: pl.Series, why: str) -> None:
    if wrong.any():
        row = wrong.arg_true()[0]
        raise InputError(
            f"Column {outcomes.name!r}, row {row + 1}, reads {outcomes[row]:g}, but {why}. "
            f"If that means no outcome, declare it with {spell('missing')}."
        )


def check_dated(items: Items, outcomes: pl.Series) -> None:
    """A row with an outcome and no time, unlike a blank row, is a mistake."""
    if items.undated is not None and (lost := items.undated & outcomes.is_not_null()).any():
        raise InputError(
            f"Column {items.roles.time!r} is empty in row {lost.arg_true()[0] + 1}, which holds "
            "an outcome. Fill it in, or remove the row."
        )

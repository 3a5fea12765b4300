"""Checks users' arrays, and works out what kind of forecasts they hold."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from hedgerow import losses
from hedgerow.engine.probabilities import normalised
from hedgerow.errors import InputError
from hedgerow.losses import Loss
from hedgerow.losses.distributions import Classes
from hedgerow.rounds.values import NO_WEIGHT, context_value, is_weight
from hedgerow.shapes import LARGEST, Flags, Floats


class Arrays(NamedTuple):
    forecasts: Floats
    """Rounds x columns x experts, contiguous."""
    outcomes: Floats
    targets: Floats
    """Rounds x columns, from `Loss.targets`."""
    loss: Loss
    flat: bool
    """Whether the user's forecasts had no axis of columns."""
    notes: tuple[str, ...]
    row_weight: Floats | None = None
    context: Floats | None = None


def as_floats(values: ArrayLike, name: str) -> Floats:
    """The values as floats, with None and masked entries as NaN."""
    try:
        array = np.asanyarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"they are of type {array.dtype}")
        if array.dtype == object and hasattr(values, "iloc"):  # NumPy cannot convert pandas' NA.
            array = cast(Any, values).to_numpy(dtype=object, na_value=np.nan)
        return np.asarray(np.ma.filled(array.astype(np.float64, copy=False), np.nan))
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must be a rectangular array of numbers: {error}.") from None


def check_arrays(
    forecasts: ArrayLike,
    outcomes: ArrayLike,
    loss: str | Loss | None = None,
    levels: Sequence[float] | None = None,
) -> Arrays:
    x, y = as_floats(forecasts, "forecasts"), as_floats(outcomes, "outcomes")
    y = y[:, 0] if y.ndim == 2 and y.shape[1] == 1 else y
    _check_shapes(x, y)
    flat = x.ndim == 2
    classes = None if flat or levels is not None else x.shape[2]
    loss = losses.resolve(loss, levels=levels, classes=classes)
    x = x[:, None, :] if flat else x.transpose(0, 2, 1)
    if x.shape[1] != loss.columns:
        raise InputError(
            f"There are {loss.columns} levels, so forecasts must be rounds x experts x "
            f"{loss.columns}. Each has {x.shape[1]}."
        )
    _check_values(x, y, loss)
    x, findings = normalised(x) if isinstance(loss, Classes) else (x, {})
    notes = tuple(f"{count:,} {finding}." for finding, count in findings.items() if count)
    targets = loss.targets(y)
    if idle := np.count_nonzero(np.abs(y[np.isnan(targets[:, 0])]) < LARGEST):
        notes += (f"{idle:,} outcomes teach nothing under {loss.name} loss.",)
    return Arrays(np.ascontiguousarray(x), y, targets, loss, flat, notes)


def check_row_weight(given: ArrayLike, rounds: int) -> Floats:
    weights = as_floats(given, "row_weight")
    if weights.shape != (rounds,):
        raise InputError(f"row_weight needs a number for each of {rounds:,} rounds.")
    for row in np.flatnonzero(~is_weight(weights))[:1]:
        raise InputError(f"row_weight is {weights[row]:g} in row {row}, {NO_WEIGHT}")
    return weights


def check_context(given: ArrayLike, rounds: int) -> Floats:
    """Rounds x columns, from one column or several, of numbers or of text."""
    table = np.asarray(given)
    table = table if table.dtype.kind in "biuf" else np.asarray(given, dtype=object)
    if table.ndim not in (1, 2) or len(table) != rounds or not table.size:
        raise InputError(f"context needs a value, or a row of them, for each of {rounds:,} rounds.")
    if table.dtype == object:
        table = np.frompyfunc(context_value, 1, 1)(table)
    else:
        table = np.where(np.abs(table.astype(np.float64)) < LARGEST, table, np.nan)
    return table.astype(np.float64).reshape(rounds, -1)


def _check_shapes(forecasts: Floats, outcomes: Floats) -> None:
    if forecasts.size == 0:
        missing = "rounds" if not len(forecasts) else "experts"
        raise InputError(f"There are no {missing}: forecasts has shape {forecasts.shape}.")
    if forecasts.ndim not in (2, 3):
        raise InputError(
            "forecasts must be rounds x experts, with a third axis for quantiles or classes, "
            f"not of shape {forecasts.shape}."
        )
    if outcomes.shape != forecasts.shape[:1]:
        raise InputError(
            f"There are {len(forecasts):,} rounds of forecasts, but outcomes has shape "
            f"{outcomes.shape}. Give one outcome for each row, with NaN where it is not known."
        )


def _check_values(forecasts: Floats, outcomes: Floats, loss: Loss) -> None:
    if loss.bounds is None:
        return
    low, high = loss.bounds
    if where := _first_outside(forecasts, low, high):
        raise InputError(
            f"Expert {where[2]} forecast {forecasts[where]:g} in row {where[0]}, outside the "
            f"[{low:g}, {high:g}] of this {loss.name} loss. Use NaN for a missing forecast."
            + (" For quantiles, give levels=." if isinstance(loss, Classes) else "")
        )
    if isinstance(loss, Classes) or loss.binary:
        classes = max(loss.columns, 2)
        wrong, right = ~np.isin(outcomes, range(classes)), f"a whole number from 0 to {classes - 1}"
    else:
        wrong, right = (outcomes < low) | (outcomes > high), f"in [{low:g}, {high:g}]"
    if where := _first(outcomes, wrong):
        raise InputError(
            f"The outcome in row {where[0]} is {outcomes[where]:g}. "
            f"Under this {loss.name} loss it must be {right}, or NaN."
        )


def _first_outside(values: Floats, low: float, high: float) -> tuple[int, ...]:
    if low <= np.fmin.reduce(values, axis=None) and np.fmax.reduce(values, axis=None) <= high:
        return ()
    return _first(values, (values < low) | (values > high))


def _first(values: Floats, wrong: Flags) -> tuple[int, ...]:
    """The index of the first value that is both wrong and present, or ()."""
    if not wrong.any():
        return ()
    return tuple(np.argwhere(wrong & (np.abs(values) < LARGEST))[:1].ravel().tolist())

"""Percentages beside plain numbers that seem to be percentages too."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.tables.options import Options
from hedgerow.tables.rows.experts import read_numbers

#: The cells that tell a column's size.
_SAMPLE = 1000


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

"""Percentages beside plain numbers that seem to be percentages too."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.tables.cells.numbers import parse_numbers
from hedgerow.tables.options import Options

#: The cells that tell a column's size.
_SAMPLE = 1000


def refuse_mixed_percentages(columns: Sequence[pl.Series], options: Options) -> None:
    """12% is read as 0.12, so it may stand beside 0.13, or an outcome of 0 or 1, but not 13."""
    text = [column for column in columns if column.dtype == pl.String]
    marked = {column.name: column for column in text if column.str.ends_with("%").any()}
    if not marked:
        return
    usual = max(_size(column, options) for column in marked.values())
    for column in columns:
        if marked.get(column.name) is not column and _size(column, options) > 10 * usual > 0:
            raise InputError(
                f"Column {next(iter(marked))!r} holds percentages, which are read as shares of 1, "
                f"but {column.name!r} holds numbers about 100 times as large. Give every column a "
                "% sign, or none."
            )


def _size(column: pl.Series, options: Options) -> float:
    """The typical size of a column's numbers, or 0 if they only say yes or no."""
    with suppress(InputError):  # A cell that is no number is reported where its row is known.
        cells = column.drop_nulls().head(_SAMPLE)
        numbers = parse_numbers(cells, decimal=options.decimal, missing=options.missing_codes)
        sizes = numbers.drop_nulls().abs().to_numpy()
        if not np.isin(sizes, (0, 1)).all():
            return float(np.median(sizes[sizes > 0]))
    return 0

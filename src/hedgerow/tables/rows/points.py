"""Point forecasts in a table whose levels are in a column."""

import numpy as np
import polars as pl

from hedgerow.tables.cells.codes import encode, encode_with_values, group
from hedgerow.tables.cells.numbers import as_text, blanked
from hedgerow.tables.options import Options, several
from hedgerow.tables.roles.patterns import MEDIAN
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.columns import Columns, read_levels
from hedgerow.tables.rows.experts import holds_forecast, left_out_rows, point_rows
from hedgerow.tables.wording import counted


def with_points_as_medians(
    frame: pl.DataFrame, roles: Roles, options: Options, earlier: Columns | None, notes: list[str]
) -> pl.DataFrame:
    """Where an expert gave an item a point and no quantile, the point is its median.

    It is given no spread, so it cannot make the combination narrower.
    """
    if roles.level is None or (earlier is not None and MEDIAN not in (earlier.levels or ())):
        return frame
    written = frame[roles.level]
    codes, spellings = encode_with_values(written)
    levels = read_levels(spellings, written, options)
    if not levels.has_nulls() or not levels.count():
        return frame
    unlevelled = levels.is_null().to_numpy()[codes.values]
    is_point = point_rows(frame, roles, unlevelled & ~left_out_rows(frame, roles, options))
    own = group(*(encode(frame[name]) for name in (*roles.keys, *several(roles.expert)))).label
    alone = {}
    for name in roles.forecasts:
        spoke = holds_forecast(frame[name], options)
        alone[name] = spoke & is_point & ~np.isin(own, own[spoke & ~unlevelled])
    if not (moved := np.logical_or.reduce([*alone.values()])).any():
        return frame
    count = sum(map(np.count_nonzero, alone.values()))
    notes.append(f"Took {counted(count, 'forecast')} with no level, and no quantiles, as medians.")
    median = next(iter(spellings.filter(levels == MEDIAN)), MEDIAN)
    if not written.dtype.is_numeric():
        written, median = as_text(written), str(median)
    return frame.with_columns(
        written.set(pl.Series(moved), median),
        *(blanked(frame[name], pl.Series(moved & ~kept)) for name, kept in alone.items()),
    )

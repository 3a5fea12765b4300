"""Reading who said what, from a long table's rows or a wide table's columns."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.shapes import Flags, Floats, Narrow, narrowed
from hedgerow.tables.cells.codes import Indexes, encode, encode_with_values, group
from hedgerow.tables.cells.numbers import as_text, blanked, filled, read_numbers
from hedgerow.tables.checks.bounds import refuse_bounds, refuse_unread_quantiles
from hedgerow.tables.checks.false_experts import read_expert
from hedgerow.tables.options import Options, several, spell
from hedgerow.tables.roles.forecasts import left_out
from hedgerow.tables.roles.headers import Headers
from hedgerow.tables.roles.patterns import MEDIAN
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.columns import Columns, header_places, read_levels
from hedgerow.tables.wording import counted, listing, refuse_cells


class ForecastCells(NamedTuple):
    """Every forecast that is present, in the table's order until it is sorted."""

    row: Indexes
    expert: Narrow
    column: Narrow
    value: Floats
    names: tuple[str, ...]
    """Per expert code, in the order of their names."""

    def sort(self, order: Indexes) -> None:
        """In place, so that only one array at a time is held twice."""
        for cells in (self.row, self.expert, self.column, self.value):
            cells[:] = cells[order]


def settle_points(
    frame: pl.DataFrame, roles: Roles, options: Options, earlier: Columns | None, notes: list[str]
) -> tuple[pl.DataFrame, Flags]:
    """The table, and its rows to skip: those of experts left out, and points beside quantiles.

    Where an expert gave an item a point and no quantile, the point is its median. It is given no
    spread, so it cannot make the combination narrower.
    """
    skipped = _left_out_rows(frame, roles, options)
    if roles.level is None or not (written := frame[roles.level]).count():
        return frame, skipped
    codes, spellings = encode_with_values(written)
    if not (levels := read_levels(spellings, written, options)).has_nulls():
        return frame, skipped
    unlevelled = levels.is_null().to_numpy()[codes.values]
    own = group(*(encode(frame[name]) for name in several(roles.keys, roles.expert))).label
    # An expert has one point forecast of an item. Several are quantiles that lost their levels.
    points = unlevelled & ~skipped
    said = frame[[*roles.keys, *roles.forecasts]].filter(points)
    versions = said.select(pl.struct(pl.all()).n_unique().over(pl.Series(own[points])))
    points[points] = versions.to_series() == 1
    alone = {}
    for name in roles.forecasts if earlier is None or MEDIAN in (earlier.levels or ()) else ():
        spoke = holds_forecast(frame[name], options)
        alone[name] = spoke & points & ~np.isin(own, own[spoke & ~unlevelled])
    moved = np.logical_or.reduce([*alone.values(), np.zeros_like(points)])
    if moved.any():
        taken = counted(sum(map(np.count_nonzero, alone.values())), "forecast")
        notes.append(f"Took {taken} with no level, and no quantiles, as medians.")
        median = next(iter(spellings.filter(levels == MEDIAN)), MEDIAN)
        if not written.dtype.is_numeric():
            written, median = as_text(written), str(median)
        others = (blanked(frame[name], moved & ~kept) for name, kept in alone.items())
        frame = frame.with_columns(written.set(pl.Series(moved), median), *others)
    if count := np.count_nonzero(points & ~moved):
        notes.append(f"Left out {counted(count, 'row')} with no level, as point forecasts.")
    return frame, skipped | (points & ~moved)


def read_values(
    frame: pl.DataFrame,
    roles: Roles,
    options: Options,
    skipped: Flags,
    outcomes: Floats,
    first: bool,
) -> Floats:
    """Rows x columns of forecasts. A `first` table has no earlier one to say who is an expert."""
    is_named = roles.long or options.experts is not None or options.columns is not None
    values = np.empty((frame.height, len(roles.forecasts)))
    for at, name in enumerate(roles.forecasts):
        written = blanked(frame[name], skipped)
        if is_named:
            numbers = read_numbers(written, options).to_numpy()
        else:
            numbers = read_expert(written, outcomes, options)
        if options.odds:
            remedy = f"If that means no odds, declare it with {spell('missing')}."
            refuse_cells(written, numbers < 1, f"but decimal odds are at least 1. {remedy}")
        values[:, at] = 1 / numbers if options.odds else numbers
    if not is_named:
        refuse_unread_quantiles(values, roles)
        if first:
            refuse_bounds(values, roles.experts, outcomes)
    return values


def cells_of(
    values: Floats, frame: pl.DataFrame, roles: Roles, columns: Columns, column: Indexes
) -> ForecastCells:
    """A cell's expert and column come from its row or its header. `column` is per row."""
    experts = frame[roles.expert] if roles.expert else pl.Series(models_of(roles))
    codes, names = encode_with_values(as_text(experts))
    expert = codes.values[:, None] if roles.long else codes.values[None, :]
    present = ~np.isnan(values)
    cells = slice(None) if present.all() else present.ravel()
    place = column[:, None]
    if roles.cell is None:
        place = np.array([header_places(roles.forecasts.values(), columns)], np.int32)

    def per_cell(numbers: Narrow) -> Narrow:
        return np.broadcast_to(numbers, values.shape).flatten()[cells]

    row, value = np.arange(frame.height, dtype=np.int32)[:, None], values.ravel()[cells]
    row, expert, place = map(per_cell, (row, narrowed(expert), narrowed(place)))
    return ForecastCells(row, expert, place, value, tuple(filled(names)))


def holds_forecast(written: pl.Series, options: Options) -> Flags:
    try:
        return read_numbers(written, options).is_not_null().to_numpy()
    except InputError:  # It is reported, or left out, when the forecasts are read.
        return written.is_not_null().to_numpy()


def _left_out_rows(frame: pl.DataFrame, roles: Roles, options: Options) -> Flags:
    """The rows of a long table whose experts `experts` or `ignore` keep out."""
    if not roles.long or (options.experts is None and options.ignore is None):
        return np.zeros(frame.height, np.bool_)
    codes, names = encode_with_values(as_text(frame[str(roles.expert)]))
    wanted = wanted_experts(tuple(filled(names)), frame, options)
    return np.asarray(~np.array([*wanted, options.experts is None])[codes.values])


def wanted_experts(names: tuple[str, ...], frame: pl.DataFrame, options: Options) -> list[bool]:
    """Per expert of a long table: whether `experts` and `ignore` let it in."""
    columns = Headers(frame.columns)
    ignored = [name for name in several(options.ignore) if columns.find(name) is None]
    options = replace(options, experts=several(options.experts) or None, ignore=ignored)
    out = left_out({name: name for name in names}, options)
    return [name not in out for name in names]


def models_of(roles: Roles) -> list[str]:
    """The expert behind each of a wide table's columns."""
    return [str(meaning.expert) for meaning in roles.forecasts.values()]


def absences(values: Floats, skipped: Flags, roles: Roles, options: Options) -> Iterator[str]:
    present = ~np.isnan(values)
    used = np.logical_or(present.any(axis=0), roles.forecast is not None)
    if empty := [name for name, has in zip(roles.forecasts, used, strict=True) if not has]:
        yield f"Left out {counted(len(empty), 'column')} with no value: {listing(empty)}."
    if absent := np.count_nonzero(~skipped) * int(used.sum()) - np.count_nonzero(present):
        cells = counted(absent, "cell" if roles.forecast is None else "row")
        why = ", or one that was updated" if options.latest else ": the expert sat that one out"
        yield f"{cells} held no forecast{why}."

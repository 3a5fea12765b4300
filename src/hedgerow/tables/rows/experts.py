"""Reading who said what, from a long table's rows or a wide table's columns."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.shapes import Flags, Floats, Narrow, narrowed
from hedgerow.tables.cells.codes import Indexes, encode_with_values
from hedgerow.tables.cells.numbers import as_text, blanked, filled, read_numbers
from hedgerow.tables.checks.false_experts import (
    refuse_false_expert,
    refuse_unread_quantiles,
    refuse_words,
)
from hedgerow.tables.options import Options, several, spell
from hedgerow.tables.roles.forecasts import meanings_of
from hedgerow.tables.roles.headers import Headers
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.columns import Columns, header_places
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


def read_forecasts(
    frame: pl.DataFrame,
    roles: Roles,
    options: Options,
    columns: Columns,
    column: Indexes,
    outcomes: Floats,
    notes: list[str],
) -> ForecastCells:
    """A cell's expert and column come from its row or its header. The arrays are per row."""
    meanings = roles.forecasts
    skipped = left_out_rows(frame, roles, options)
    if roles.long:
        codes, names = encode_with_values(as_text(frame[str(roles.expert)]))
        expert, names = codes.values[:, None], filled(names)
    else:
        codes, names = encode_with_values(pl.Series(models_of(roles), dtype=pl.String))
        expert = codes.values[None, :]
    if roles.level and (points := point_rows(frame, roles, (column < 0) & ~skipped)).any():
        notes.append(f"Left out {counted(points.sum(), 'row')} with no level, as point forecasts.")
        skipped |= points
    values = np.empty((frame.height, len(meanings)))
    for at, name in enumerate(meanings):
        written = blanked(frame[name], pl.Series(skipped)) if skipped.any() else frame[name]
        values[:, at] = _read_column(written, outcomes, roles, options)
    refuse_unread_quantiles(values, roles, options)
    present = ~np.isnan(values)
    _note_absent(present, skipped, roles, options, notes)
    cells = slice(None) if present.all() else present.ravel()
    place = column[:, None]
    if roles.cell is None:
        place = np.array([header_places(meanings.values(), columns)], np.int32)

    def per_cell(numbers: Narrow) -> Narrow:
        return np.broadcast_to(numbers, values.shape).flatten()[cells]

    row, value = np.arange(frame.height, dtype=np.int32)[:, None], values.ravel()[cells]
    return ForecastCells(
        per_cell(row), per_cell(narrowed(expert)), per_cell(narrowed(place)), value, tuple(names)
    )


def holds_forecast(written: pl.Series, options: Options) -> Flags:
    try:
        return read_numbers(written, options).is_not_null().to_numpy()
    except InputError:  # It is reported, or left out, when the forecasts are read.
        return written.is_not_null().to_numpy()


def left_out_rows(frame: pl.DataFrame, roles: Roles, options: Options) -> Flags:
    """The rows of a long table whose experts `experts` or `ignore` keep out."""
    if not roles.long or (options.experts is None and options.ignore is None):
        return np.zeros(frame.height, np.bool_)
    codes, names = encode_with_values(as_text(frame[str(roles.expert)]))
    wanted = wanted_experts(tuple(filled(names)), frame, options)
    return np.asarray(~np.array([*wanted, options.experts is None])[codes.values])


def wanted_experts(names: tuple[str, ...], frame: pl.DataFrame, options: Options) -> list[bool]:
    """Per expert of a long table: whether `experts` and `ignore` let it in."""
    choices, columns = Headers(names), Headers(frame.columns)
    chosen = {choices.get(name, "experts") for name in several(options.experts)} or set(names)
    chosen.update(filter(None, map(choices.find, several(options.shadow))))
    ignored = [name for name in several(options.ignore) if columns.find(name) is None]
    chosen -= {choices.get(name, "ignore") for name in ignored}
    return [name in chosen for name in names]


def among_present(options: Options, table: pl.DataFrame, roles: Roles) -> Options:
    """The options for a later table, which need not hold every expert who was chosen or ignored."""
    if options.experts is None and options.ignore is None:
        return options
    if roles.long:
        names = as_text(table[str(roles.expert)]).drop_nulls().unique().to_list()
    else:
        meanings = meanings_of(table.columns, options, long=False, nixtla=roles.nixtla)
        names = [str(meaning.expert) for meaning in meanings.values()]
    headers = Headers(dict.fromkeys([*names, *table.columns]))
    chosen, ignored = (
        [name for name in several(given) if headers.find(name)]
        for given in (options.experts, options.ignore)
    )
    if options.experts is None:
        return replace(options, ignore=ignored)
    return replace(options, experts=chosen, ignore=ignored if chosen else [*ignored, *names])


def models_of(roles: Roles) -> list[str]:
    """The expert behind each of a wide table's columns."""
    return [str(meaning.expert) for meaning in roles.forecasts.values()]


def point_rows(frame: pl.DataFrame, roles: Roles, unlevelled: Flags) -> Flags:
    """An expert has one point forecast of an item. Several are quantiles that lost their levels."""
    keys = [*roles.keys, *several(roles.expert)]
    rows = frame.select(*keys, *roles.forecasts).filter(unlevelled)
    points = unlevelled.copy()
    points[unlevelled] = rows.select(pl.struct(pl.all()).n_unique().over(keys) == 1).to_series()
    return points


def _note_absent(
    present: Flags, skipped: Flags, roles: Roles, options: Options, notes: list[str]
) -> None:
    used = np.logical_or(present.any(axis=0), roles.forecast is not None)
    if empty := [name for name, has in zip(roles.forecasts, used, strict=True) if not has]:
        notes.append(f"Left out {counted(len(empty), 'column')} with no value: {listing(empty)}.")
    if absent := np.count_nonzero(~skipped) * int(used.sum()) - np.count_nonzero(present):
        cells = counted(absent, "cell" if roles.forecast is None else "row")
        why = ", or one that was updated" if options.latest else ": the expert sat that one out"
        notes.append(f"{cells} held no forecast{why}.")


def _read_column(written: pl.Series, outcomes: Floats, roles: Roles, options: Options) -> Floats:
    is_named = roles.long or options.experts is not None or options.columns is not None
    try:
        values = read_numbers(written, options).to_numpy()
    except InputError:
        if not is_named:
            refuse_words(written)
        raise
    if not is_named:
        refuse_false_expert(written, values, outcomes)
    return _from_odds(written, values) if options.odds else values


def _from_odds(written: pl.Series, odds: Floats) -> Floats:
    remedy = f"If that means no odds, declare it with {spell('missing')}."
    refuse_cells(written, odds < 1, f"but decimal odds are at least 1. {remedy}")
    return 1 / odds

"""A table, checked and in order: the last stage that knows how it was written."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.losses import Loss
from hedgerow.shapes import Flags
from hedgerow.tables.cells.codes import Indexes, changes
from hedgerow.tables.cells.numbers import as_text
from hedgerow.tables.cells.times import parse_times, read_span
from hedgerow.tables.checks.limits import check_cells
from hedgerow.tables.checks.values import check_forecasts, check_keys
from hedgerow.tables.extras import row_weights
from hedgerow.tables.options import Options, spell
from hedgerow.tables.reshape.loose_times import latest_forecasts
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows import experts
from hedgerow.tables.rows.columns import Columns, read_columns
from hedgerow.tables.rows.forecasts import (
    ForecastList,
    as_distributions,
    check_quantiles,
    in_order,
    summarised,
)
from hedgerow.tables.rows.items import Items, find_items, first_filled
from hedgerow.tables.rows.outcomes import OutcomeFormat, find_outcomes
from hedgerow.tables.rows.times import aligned_outcomes, placed_forecasts, with_dates
from hedgerow.tables.wording import counted, listing
from hedgerow.timing.delay import Delay


@dataclass(frozen=True)
class Rows:
    """A table's items, sorted by series, time and item, and the forecasts made of them."""

    roles: Roles
    loss: Loss
    columns: Columns
    names: tuple[str, ...]
    """Per expert code, in the order of their names."""
    keys: pl.DataFrame
    """Per item: its key columns, as read."""
    kept: pl.DataFrame
    """Per item: the columns passed through, and those of its pool."""
    items: pl.DataFrame
    """Per item: the columns of `Items.table`, outcome, and known and delay if they are used."""
    given: Flags
    """Per item and column: whether the table has a row for it."""
    forecasts: ForecastList
    vintages: pl.DataFrame | None
    notes: tuple[str, ...]
    samples: pl.DataFrame | None = None
    """The draws that `forecasts` summarise: item, expert, and lists of path and value."""


def clean(
    frame: pl.DataFrame,
    roles: Roles,
    options: Options,
    outcomes: pl.DataFrame | None = None,
    columns: Columns | None = None,
    *,
    dates: bool = False,
    said: experts.ForecastCells | None = None,
) -> Rows:
    """Read and check a table.

    `columns` holds it to the levels or classes of an earlier one, and `dates` to its kind of times.
    A caller that has read its forecasts already gives them as `said`, many to a row of `frame`.
    """
    if frame.is_empty():
        raise InputError("The table has no rows.")
    size = frame.height * max(1, len(roles.experts))
    check_cells(size, size)
    notes: list[str] = []
    if roles.row_weight is not None:
        row_weights(frame[roles.row_weight], options)  # Here a negative one still has its row.
    frame = latest_forecasts(frame, roles, options, notes)
    frame, skipped = experts.settle_points(frame, roles, options, columns, notes)
    dated, outcomes = with_dates(frame, outcomes, roles, options, dates)
    outcomes = None if outcomes is None else aligned_outcomes(outcomes, roles, options)
    items = find_items(placed_forecasts(dated, roles, options), dated, roles, options)
    is_first = columns is None
    columns, column = read_columns(frame, roles, options, columns)
    loss = columns.loss(None if roles.sample else options.loss)
    found = find_outcomes(items, outcomes, OutcomeFormat(roles, options, columns, loss), notes)
    outcome = found.latest["outcome"].to_numpy()

    if said is None:
        per_row = outcome[items.groups.label]
        values = experts.read_values(frame, roles, options, skipped, per_row, is_first)
        notes += experts.absences(values, skipped, roles, options)
        said = experts.cells_of(values, frame, roles, columns, column)
        del values, per_row
    else:
        said = said._replace(column=column[said.row])
    check_keys(said, items)
    check_forecasts(said, outcome, loss, options)
    names, forecasts, samples = said.names, in_order(said, items, notes), None
    del said  # Its row numbers take half as much room as the values.

    given = _given(items, column, columns, forecasts)
    if roles.sample is not None:
        forecasts, samples = summarised(forecasts, names)
    elif columns.levels is not None:
        check_quantiles(forecasts, given, roles, notes)
    elif columns.classes is not None:
        forecasts = as_distributions(forecasts, given, items, names, notes)
    waits = _waits(items, forecasts, options)
    table = pl.DataFrame(items.table.to_dict() | found.latest.to_dict() | waits)
    keys = pl.DataFrame([frame[name][table["row"]] for name in roles.keys])
    kept = _kept(replace(items, frame=frame))
    read = forecasts, found.vintages, (*notes, *_other_notes(items)), samples
    return Rows(roles, loss, columns, names, keys, kept, table, given, *read)


def _given(items: Items, column: Indexes, columns: Columns, forecasts: ForecastList) -> Flags:
    check_cells(items.table.height * columns.count, max(len(column), len(forecasts.item)))
    is_whole = items.roles.cell in (None, items.roles.sample)
    given = np.full((items.table.height, columns.count), is_whole)
    if not is_whole:
        given[items.groups.label[column >= 0], column[column >= 0]] = True
    given[items.undated[items.groups.first]] = False
    return given


def _waits(items: Items, forecasts: ForecastList, options: Options) -> dict[str, pl.Series]:
    """The columns that say when each item's outcome is known, if this table has any."""
    known, delay = items.roles.known, items.roles.delay_column
    if known is not None and known in items.frame:
        times = parse_times(items.frame[known], time_format=options.time_format)
        items.agreed(times)
        return read_span(items.frame[known][first_filled(times, items.groups)], "known", options)
    if delay is not None:
        return {"delay": _delays(items.agreed(items.frame[delay]), items, forecasts)}
    return {}


def _delays(column: pl.Series, items: Items, forecasts: ForecastList) -> pl.Series:
    """Each forecast item's delay as text that `Delay.parse` is known to read."""
    item = forecasts.item[changes(forecasts.item)]
    column = column if column.dtype.is_numeric() or column.dtype.is_temporal() else as_text(column)
    used, spelt = column.gather(item).unique(maintain_order=True), []
    for value in used:
        try:
            if value is None:
                raise InputError("It is empty. Give every forecast a delay.")
            spelt.append(str(Delay.parse(value)))
        except InputError as error:
            row = items.table["row"].gather(item).filter(column.gather(item).eq_missing(value))[0]
            raise InputError(f"Column {column.name!r}, row {row + 1}: {error}") from None
    return column.replace_strict(used, spelt, default=None, return_dtype=pl.String)


def _kept(items: Items) -> pl.DataFrame:
    roles = items.roles
    remedy = f"The result has one row for them, so leave the column out of {spell('keep')}."
    remedies = dict.fromkeys([*roles.keep, *roles.pool], remedy)
    remedy = "An item has one context and one row weight, whoever forecasts it."
    remedies |= dict.fromkeys(roles.attributes, remedy)
    names = [name for name in remedies if name not in (*roles.keys, roles.cell)]
    return pl.DataFrame([items.agreed(items.frame[name], remedies[name]) for name in names])


def _other_notes(items: Items) -> Iterator[str]:
    roles, dated = items.roles, ~items.undated[items.groups.first]
    if roles.unused:
        yield f"Did not use {counted(len(roles.unused), 'column')}: {listing(roles.unused)}."
    if not dated.all():
        yield "Skipped the rows that have no time, forecast or outcome."
    for name in (*roles.series, *roles.item):
        if items.keys[name].has_nulls() and (empty := items.keys[name].filter(dated).null_count()):
            counts = "which counts as a value of its own"
            yield f"Column {name!r} is empty for {counted(empty, 'item')}, {counts}."

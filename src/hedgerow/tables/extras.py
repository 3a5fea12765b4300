"""From a table's options and columns to what the engine adds to any rule."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hedgerow.engine.panel import Panel
from hedgerow.errors import InputError
from hedgerow.rounds.values import NO_WEIGHT, checksum, context_value, is_weight, item_name
from hedgerow.rules.extras import Extras, percentages
from hedgerow.shapes import Flags, Floats, Integers
from hedgerow.tables.cells.codes import changes, encode_with_values, places_in_runs
from hedgerow.tables.cells.numbers import as_text, numbers_among, read_numbers
from hedgerow.tables.options import Options, several, spell
from hedgerow.tables.roles.headers import Headers, plain
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.columns import Columns
from hedgerow.tables.rows.forecasts import ForecastList
from hedgerow.tables.wording import refuse_cells


def extras_of(roles: Roles, columns: Columns, options: Options) -> Extras:
    """Only points get intervals from the engine. Quantiles and samples have their own."""
    extras = Extras(
        intervals=percentages(options.intervals),
        contexts=len(roles.context),
        weighted=roles.row_weight is not None,
        min_experts=0 if options.min_experts is None else options.min_experts,
    )
    if columns.levels is None:
        return extras
    if roles.sample is None:
        columns.places_of(extras.ends)
    return replace(extras, intervals=())


def ends_of(options: Options) -> dict[str, float]:
    """The level of each end of the intervals, lowest first, by names such as "lo-80"."""
    return Extras(intervals=percentages(options.intervals)).ends


def with_extras(
    panel: Panel, written: Mapping[str, pl.Series], item: Integers, roles: Roles, options: Options
) -> Panel:
    """The panel with all that `Extras` adds. `item` finds its items in `written`."""
    if roles.row_weight is not None:
        panel = replace(panel, row_weight=row_weights(written[roles.row_weight], options)[item])
    if roles.context:
        panel = replace(panel, context=contexts_of(written, roles, options)[item])
    if roles.item and options.intervals is not None:
        panel = with_item_names(panel, (written[name] for name in roles.item), item)
    if several(options.shadow):
        panel = replace(panel, shadowed=_are_shadows(panel.names, options)[panel.roster])
    return panel


def without_lone_shadows(
    forecasts: ForecastList, names: Sequence[str], options: Options
) -> ForecastList:
    """A round that only shadows forecast would shorten a delay that is counted in rounds."""
    if not several(options.shadow):
        return forecasts
    heard = forecasts.item[~_are_shadows(names, options)[forecasts.expert]]
    return forecasts.where(np.isin(forecasts.item, heard))


def _are_shadows(names: Sequence[Hashable], options: Options) -> Flags:
    experts = Headers(map(str, names))
    shadows = set(map(experts.find, several(options.shadow)))
    return np.array([name in shadows for name in experts.names], np.bool_)


def row_weights(column: pl.Series, options: Options) -> Floats:
    """A missing weight is 0, since no other number is right in every unit."""
    weights = read_numbers(column, options).fill_null(0).to_numpy(writable=True)
    refuse_cells(column, ~is_weight(weights), NO_WEIGHT)
    return weights


def contexts_of(written: Mapping[str, pl.Series], roles: Roles, options: Options) -> Floats:
    """Items x columns, in an order that owes nothing to the one in which they were named."""
    names = sorted(roles.context, key=lambda name: (plain(name), name))
    return np.column_stack([context_values(written[name], options) for name in names])


def context_values(column: pl.Series, options: Options) -> Floats:
    """As in an array or a stream, once the table's own notation and codes have been read."""
    if column.dtype == pl.Duration:
        column = column.dt.total_seconds(fractional=True)
    if column.dtype.is_numeric():
        return read_numbers(column, options).to_numpy()
    codes, cells = encode_with_values(as_text(column))
    numbers = numbers_among(cells, options.decimal)
    values, is_word = read_numbers(numbers, options).to_numpy(writable=True), numbers.is_null()
    missing = {code.lower() for code in options.missing_codes}
    values[is_word.to_numpy()] = [
        np.nan if word.strip().lower() in missing else context_value(word)
        for word in cells.filter(is_word).fill_null("")
    ]
    return np.asarray(values[codes.values])


def with_item_names(panel: Panel, labels: Iterable[pl.Series], item: Integers) -> Panel:
    """A round may have a label at several times or horizons. Its nth item gets its nth name."""
    names = item_name(_checksums(each)[item] for each in labels)
    rounds = panel.per_item(np.arange(len(panel.series)))
    order = np.lexsort((item, names, rounds))
    names[order] += places_in_runs(changes(rounds, names[order]))
    return replace(panel, item_name=names)


def _checksums(column: pl.Series) -> Integers:
    codes, cells = encode_with_values(column)
    cells = as_text(cells) if cells.dtype.is_numeric() else cells  # A float32's 0.1 is 0.1.
    return np.array([*map(checksum, cells)], np.int64)[codes.values]


def check_shadows(names: tuple[str, ...], options: Options) -> None:
    """A misspelt name would let the expert in."""
    experts = Headers(names)
    shadows = {experts.get(name, "shadow") for name in several(options.shadow)}
    if shadows and shadows >= {*names}:
        raise InputError(f"{spell('shadow')} names every expert, so none is left to combine.")

"""Reading who said what, from a long table's rows or a wide table's columns."""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.shapes import LARGEST, Flags, Floats
from hedgerow.tables.cells.codes import Indexes, constant, encode_with_values
from hedgerow.tables.cells.numbers import ABSENT, as_text, parse_numbers, reads_as_number
from hedgerow.tables.options import Options, several, spell
from hedgerow.tables.roles import nixtla
from hedgerow.tables.roles.headers import Headers, plain
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.columns import Columns, level_places
from hedgerow.tables.rows.items import blanked
from hedgerow.tables.wording import counted, listing, quoted

_ROW_NUMBERS = re.compile(
    r"|#|(.*_)?id|idx|index(_level_\d)?|row|row_?(id|n[or]|num(ber)?|names?)|unnamed:_[\d.]+"
)
_CALENDAR = re.compile(
    r"date|timestamp|year|quarter|month|week|day|hour|period|round|step|(.*_)?horizon|lead_time"
)
#: With fewer rows, an expert can match the outcomes or count 1, 2, 3 by chance.
_ENOUGH_ROWS = 5
#: With fewer rows, an expert can still count 1, 2, 3 if the outcomes are of that size.
_MANY_ROWS = 12


class Said(NamedTuple):
    """Every forecast that is present, in the table's order."""

    row: Indexes
    expert: Indexes
    column: Indexes
    value: Floats
    names: tuple[str, ...]
    """Per expert code, in the order of their names."""


def read_numbers(column: pl.Series, options: Options) -> pl.Series:
    numbers = parse_numbers(column, decimal=options.decimal, missing=options.missing_codes)
    too_large = np.abs(numbers.to_numpy()) >= LARGEST
    return blanked(numbers, pl.Series(too_large)) if too_large.any() else numbers


def read_long(
    frame: pl.DataFrame, roles: Roles, options: Options, column: Indexes, notes: list[str]
) -> Said:
    expert, names = encode_with_values(as_text(frame[str(roles.expert)]))
    written = frame[str(roles.forecast)]
    wanted = wanted_experts(tuple(names.drop_nulls()), frame, options)
    skipped = ~np.array([*wanted, True])[expert.values]
    if skipped.any():
        written = blanked(written, pl.Series(skipped))
    values = read_numbers(written, options)
    if absent := values.null_count() - int(skipped.sum()):
        notes.append(f"{counted(absent, 'row')} held no forecast: the expert sat that one out.")
    row = np.arange(frame.height, dtype=np.int32)
    present = values.is_not_null().to_numpy() if values.has_nulls() else slice(None)
    return Said(
        row[present],
        expert.values[present],
        column[present],
        values.drop_nulls().to_numpy(),
        tuple(names.drop_nulls()),
    )


def wanted_experts(names: tuple[str, ...], frame: pl.DataFrame, options: Options) -> list[bool]:
    """Per expert of a long table: whether `experts` and `ignore` let it in."""
    if options.experts is None and options.ignore is None:
        return [True] * len(names)
    choices, columns = Headers(names), Headers(frame.columns)
    chosen = {choices.get(name, "experts") for name in several(options.experts)} or set(names)
    ignored = [name for name in several(options.ignore) if columns.find(name) is None]
    chosen -= {choices.get(name, "ignore") for name in ignored}
    return [name in chosen for name in names]


def read_wide(
    frame: pl.DataFrame,
    roles: Roles,
    options: Options,
    columns: Columns,
    column: Indexes,
    outcomes: Floats,
    notes: list[str],
) -> Said:
    """`column` and `outcomes` are per row."""
    values = np.empty((frame.height, len(roles.experts)))
    for at, name in enumerate(roles.experts):
        values[:, at] = _read_expert(frame[name], outcomes, options)
    present = ~np.isnan(values)
    _note_absent(present, roles, notes)
    models, levels = _meanings(roles, columns)
    expert, names = encode_with_values(pl.Series(models, dtype=pl.String))
    row = np.arange(frame.height, dtype=np.int32)[:, None]
    values = values[present]
    row, who = (np.broadcast_to(each, present.shape)[present] for each in (row, expert.values))
    if roles.cell is None and columns.count == 1:
        column = constant(len(values)).values
    else:
        column = (column[:, None] + levels)[present]
    return Said(row, who, column, values, tuple(names))


def models_of(roles: Roles) -> list[str]:
    """The expert behind each of a wide table's columns."""
    if roles.nixtla:
        return [model for model, _ in nixtla.meanings(roles.experts)]
    return list(roles.experts)


def _meanings(roles: Roles, columns: Columns) -> tuple[list[str], Indexes]:
    places = [0] * len(roles.experts)
    if roles.nixtla and roles.cell is None:
        places = level_places([level for _, level in nixtla.meanings(roles.experts)], columns)
    return models_of(roles), np.array(places, np.int32)


def _note_absent(present: Flags, roles: Roles, notes: list[str]) -> None:
    used = np.count_nonzero(present, axis=0) > 0
    if empty := [name for name, has in zip(roles.experts, used, strict=True) if not has]:
        notes.append(f"Left out {counted(len(empty), 'column')} with no value: {listing(empty)}.")
    if absent := len(present) * int(used.sum()) - np.count_nonzero(present):
        notes.append(f"{counted(absent, 'cell')} held no forecast: the expert sat that one out.")


def _read_expert(written: pl.Series, outcomes: Floats, options: Options) -> Floats:
    if options.experts is not None:
        return read_numbers(written, options).to_numpy()
    try:
        values = read_numbers(written, options).to_numpy()
    except InputError:
        _refuse_words(written)
        raise
    if doubt := _doubt(written, values, outcomes):
        raise InputError(
            f"Column {written.name!r} would be an expert, but {doubt}. Give it a role such as "
            f"{spell('time')} or {spell('series')}, leave it out with "
            f"{spell('ignore', written.name)}, or list the real experts with {spell('experts')}."
        )
    return values


def _refuse_words(written: pl.Series) -> None:
    """Say what to do with a column that holds no number at all."""
    text = as_text(written)
    if reads_as_number(text).any() and not written.dtype.is_temporal():
        return
    row = (~text.str.to_lowercase().is_in(ABSENT)).arg_true()[0]
    name = written.name
    raise InputError(
        f"Column {name!r} has no role, and holds no forecasts: row {row + 1} reads "
        f"{quoted(text[row])}. Give it a role, such as {spell('time', name)}, {spell('series')} or "
        f"{spell('expert')}. Or leave it out with {spell('ignore', name)}, or pass it through "
        f"with {spell('keep')}."
    ) from None


def _doubt(written: pl.Series, values: Floats, outcomes: Floats) -> str | None:
    """Why a column of numbers may not be forecasts."""
    present = ~np.isnan(values)
    if not present.any():
        return None
    name = plain(written.name)
    if _ROW_NUMBERS.fullmatch(name) or _counts_rows(written, values[present], outcomes):
        return "it seems to number the rows"
    if _CALENDAR.fullmatch(name):
        return "its name suggests a time"
    if _is_flag(written) and not np.isin(outcomes[~np.isnan(outcomes)], (0, 1)).all():
        return "it holds true and false, which the outcomes do not"
    same, both = values == outcomes, present & ~np.isnan(outcomes)
    if (same == both).all() and same.sum() >= _ENOUGH_ROWS and np.ptp(values[same]) > 0:
        return "it equals the outcome in every row"
    return None


def _is_flag(written: pl.Series) -> bool:
    return str(written[written.is_not_null().arg_max() or 0]).lower() in ("true", "false")


def _counts_rows(written: pl.Series, values: Floats, outcomes: Floats) -> bool:
    count, low, high = len(values), values.min(), values.max()
    if (low, high) not in ((0, count - 1), (1, count)):
        return False
    stand_apart = np.count_nonzero((outcomes < low - 1) | (outcomes > high + 1)) > count / 2
    if count < (_ENOUGH_ROWS if stand_apart else _MANY_ROWS):
        return False
    return as_text(written).cast(pl.Int64, strict=False).drop_nulls().n_unique() == count

"""The numbers that make up one forecast: a point, quantiles or class probabilities."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.tables.cells.codes import Indexes, constant, encode_with_values
from hedgerow.tables.cells.numbers import as_text, parse_numbers
from hedgerow.tables.options import Options, spell
from hedgerow.tables.roles import nixtla
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.wording import listing, quoted

#: Levels that agree to this many decimals are one, even if one of them was held in 32 bits.
_LEVEL_DECIMALS = 6


@dataclass(frozen=True)
class Columns:
    levels: tuple[float, ...] | None = None
    classes: tuple[str, ...] | None = None
    labels: pl.Series | None = None
    """Each level or class as the table wrote it."""

    @property
    def count(self) -> int:
        return len(self.levels or self.classes or (None,))


def read_columns(
    frame: pl.DataFrame, roles: Roles, options: Options, earlier: Columns | None = None
) -> tuple[Columns, Indexes]:
    """The columns, and the one that each row holds, or -1. `earlier` fixes the choice."""
    if roles.cell is None:
        return earlier or _of_intervals(roles), constant(frame.height).values
    written = frame[roles.cell]
    if not written.count():
        raise InputError(f"Column {roles.cell!r} is empty. Fill it in, or use {spell('ignore')}.")
    codes, values = encode_with_values(written)
    if roles.level is not None:
        meanings = _levels(values, written, options)
        columns = earlier or _of_levels(meanings, values, written)
        lookup = level_places(meanings.to_list(), columns)
    else:
        names = as_text(values)
        classes = tuple(names.drop_nulls())
        columns = earlier or Columns(None, classes, _typed(values.drop_nulls(), written))
        lookup = _places(names.to_list(), columns.classes or (), "class")
    return columns, np.array(lookup, np.int32)[codes.values]


def level_places(levels: list[float | None], columns: Columns) -> list[int]:
    def coarse(level: float) -> float:
        return round(level, _LEVEL_DECIMALS)

    choices = tuple(map(coarse, columns.levels or (0.5,)))
    return _places([None if level is None else coarse(level) for level in levels], choices, "level")


def _places(values: list[object], choices: tuple[object, ...], noun: str) -> list[int]:
    places = {None: -1} | {choice: place for place, choice in enumerate(choices)}
    if new := [value for value in values if value not in places]:
        raise InputError(
            f"The {noun} {quoted(new[0])} is not among those learnt from: {listing(choices)}. "
            "Leave it out, or combine the old and new rows as one table."
        )
    return [places[value] for value in values]


def _of_intervals(roles: Roles) -> Columns:
    if not roles.nixtla or not any(map(nixtla.is_interval, roles.experts)):
        return Columns()
    return Columns(tuple(sorted({level for _, level in nixtla.meanings(roles.experts)})))


def _levels(values: pl.Series, written: pl.Series, options: Options) -> pl.Series:
    try:
        levels = parse_numbers(as_text(values), decimal=options.decimal)
    except InputError:
        parse_numbers(written, decimal=options.decimal)  # Fails too, and names the table's row.
        raise
    if (outside := ~levels.is_between(0, 1, closed="none")).any():
        value = as_text(values).filter(outside)[0]
        raise InputError(
            f"Column {written.name!r}, row {(as_text(written) == value).arg_true()[0] + 1}, reads "
            f"{value}, but a level lies between 0 and 1, such as 0.9. If these are not quantile "
            f"levels, give the column another role or use {spell('ignore', written.name)}."
        )
    return levels


def _of_levels(levels: pl.Series, values: pl.Series, written: pl.Series) -> Columns:
    """One column for each level, under its shortest spelling."""
    spellings = pl.DataFrame({"level": levels, "label": values, "text": as_text(values)})
    chosen = (
        spellings.drop_nulls()
        .sort(pl.col("text").str.len_chars(), "text")
        .filter(pl.col("level").round(_LEVEL_DECIMALS).is_first_distinct())
        .sort("level")
    )
    exact = tuple(round(level, 12) for level in chosen["level"])
    return Columns(exact, None, _typed(chosen["label"], written))


def _typed(labels: pl.Series, written: pl.Series) -> pl.Series:
    if written.dtype == pl.Boolean:
        labels = labels == "true"
    return labels.cast(written.dtype).alias(written.name)

"""The numbers that make up one forecast: a point, quantiles or class probabilities."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from hedgerow import losses
from hedgerow.errors import InputError
from hedgerow.losses import Loss
from hedgerow.losses.thresholds import Thresholds
from hedgerow.tables.cells.codes import Indexes, constant, encode_with_values, standing_for
from hedgerow.tables.cells.numbers import as_text, parse_numbers
from hedgerow.tables.options import Options, spell
from hedgerow.tables.roles.conventions import INTERVALS
from hedgerow.tables.roles.patterns import MEDIAN, Meaning, match
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.samples.draws import SUMMARY_LEVELS
from hedgerow.tables.wording import listing, quoted, refuse_cells

#: Levels that agree to this many decimals are one, even if one of them was held in 32 bits.
_LEVEL_DECIMALS = 6
#: What stands for a level in the row of a point forecast, if not an empty cell.
_POINT_ROWS = ("point", "mean")


@dataclass(frozen=True)
class Columns:
    levels: tuple[float, ...] | None = None
    classes: tuple[str, ...] | None = None
    labels: pl.Series | None = None
    """Each level or class as the table wrote it. For levels in headers, the result's headers."""
    thresholds: tuple[float, ...] | None = None

    @property
    def count(self) -> int:
        return len(self.levels or self.classes or self.thresholds or (None,))

    def loss(self, named: str | Loss | None) -> Loss:
        if self.thresholds is None:
            classes = None if self.classes is None else self.count
            return losses.resolve(named, levels=self.levels, classes=classes)
        if not isinstance(losses.resolve(named or "brier"), losses.Brier | Thresholds):
            raise InputError(f"Cumulative probabilities take {spell('loss', 'brier')}.")
        return Thresholds(self.thresholds)

    def places_of(self, ends: Mapping[str, float]) -> dict[str, int]:
        """The columns of quantiles that are these ends of intervals."""
        places = {round(level, _LEVEL_DECIMALS): at for at, level in enumerate(self.levels or ())}
        levels = {name: round(level, _LEVEL_DECIMALS) for name, level in ends.items()}
        if lacking := [level for level in levels.values() if level not in places]:
            raise InputError(
                f"These {spell('intervals')} need the quantiles at {listing(lacking)}, and the "
                f"table has {listing(places)}. Choose intervals whose ends it has. An 80% interval "
                "runs from 0.1 to 0.9."
            )
        return {name: places[level] for name, level in levels.items()}

    @property
    def headers(self) -> dict[str, int]:
        """The result's columns, and the place of each, where a forecast's numbers lie in a row."""
        if self.levels is None:
            names = [f"combined_{name}" for name in self.classes or ()] or ["combined"]
        else:
            names = [*(map(_interval, self.levels) if self.labels is None else self.labels)]
        places = {name: place for place, name in enumerate(names)}
        return dict(sorted(places.items(), key=lambda each: each[0] != "combined"))


def read_columns(
    frame: pl.DataFrame, roles: Roles, options: Options, earlier: Columns | None = None
) -> tuple[Columns, Indexes]:
    """The columns, and the one that each row holds, or -1. `earlier` fixes the choice."""
    if roles.cell is None:
        return earlier or _of_headers(frame, roles), constant(frame.height).values
    written = frame[roles.cell]
    if not written.count():
        raise InputError(f"Column {roles.cell!r} is empty. Fill it in, or use {spell('ignore')}.")
    codes, values = encode_with_values(written)
    if roles.level is not None:
        meanings = read_levels(values, written, options)
        columns = earlier or _of_levels(meanings, values, written)
        lookup = _level_places(meanings.to_list(), columns)
    elif roles.threshold is not None:
        numbers = parse_numbers(written, decimal=options.decimal)
        codes, values = encode_with_values(numbers)
        labels = written[np.unique(codes.values, return_index=True)[1][: values.count()]]
        columns = earlier or Columns(labels=labels, thresholds=(*values.drop_nulls(),))
        lookup = _places(values.to_list(), columns.thresholds or (), "threshold")
    elif roles.sample is not None:  # Here a row's place is the code of its draw.
        if options.loss not in (None, "crps", "CRPS"):
            raise InputError(f"Samples are scored by the CRPS. Leave out {spell('loss')}.")
        return Columns(SUMMARY_LEVELS), np.where(codes.values < values.count(), codes.values, -1)
    else:
        names = as_text(values)
        classes = tuple(names.drop_nulls())
        columns = earlier or Columns(None, classes, _typed(values.drop_nulls(), written))
        lookup = _places(names.to_list(), columns.classes or (), "class")
    return columns, np.array(lookup, np.int32)[codes.values]


def header_places(meanings: Iterable[Meaning], columns: Columns) -> list[int]:
    """The place among the columns of what each header says."""
    if columns.classes is not None:
        return _places([meaning.category or "" for meaning in meanings], columns.classes, "class")
    return _level_places([meaning.level or MEDIAN for meaning in meanings], columns)


def _level_places(levels: list[float | None], columns: Columns) -> list[int]:
    choices = tuple(round(level, _LEVEL_DECIMALS) for level in columns.levels or (MEDIAN,))
    return _places([level and round(level, _LEVEL_DECIMALS) for level in levels], choices, "level")


def _places(values: list[object], choices: tuple[object, ...], noun: str) -> list[int]:
    places = {None: -1} | {choice: place for place, choice in enumerate(choices)}
    if new := [value for value in values if value not in places]:
        raise InputError(
            f"The {noun} {quoted(new[0])} is not among those learnt from: {listing(choices)}. "
            "Leave it out, or combine the old and new rows as one table."
        )
    return [places[value] for value in values]


def _of_headers(frame: pl.DataFrame, roles: Roles) -> Columns:
    meanings = roles.forecasts
    if classes := [meaning.category for meaning in meanings.values() if meaning.category]:
        labels = encode_with_values(pl.Series("category", classes))[1]
        is_numbered = frame.schema.get(str(roles.outcome), pl.String()).is_numeric()
        numbers = labels.cast(pl.Int64, strict=False)
        typed = numbers if is_numbered and not numbers.has_nulls() else labels
        return Columns(None, tuple(labels), typed)
    levels = sorted({meaning.level for meaning in meanings.values() if meaning.level})
    if not levels or any(match(meanings, each.replace("{expert}_", "*")) for each in INTERVALS):
        return Columns(tuple(levels) or None)
    names = {meanings[name].level: _as_combined(name, meanings[name]) for name in sorted(meanings)}
    return Columns(tuple(levels), None, pl.Series([names[level] for level in levels]))


def _as_combined(header: str, meaning: Meaning) -> str:
    """The header with the combination as its expert."""
    rest = header.replace(meaning.expert or "", "", 1)
    if not any(map(str.isdigit, rest)):
        return "combined"
    if meaning.expert is None:
        return f"combined_{header}"
    return f"combined{rest}" if header.startswith(meaning.expert) else f"combined_q{meaning.level}"


def _interval(level: float) -> str:
    """A quantile's header as Nixtla writes it."""
    side = "lo" if level < MEDIAN else "hi"
    return "combined" if level == MEDIAN else f"combined-{side}-{abs(level - MEDIAN) * 200:g}"


def read_levels(values: pl.Series, written: pl.Series, options: Options) -> pl.Series:
    """The level of each of a column's distinct `values`, or null where it marks a point."""
    with standing_for(written, values):
        levels = parse_numbers(as_text(values), decimal=options.decimal, missing=_POINT_ROWS)
        refuse_cells(
            values,
            ~levels.is_between(0, 1, closed="none"),
            "but a level lies between 0 and 1, such as 0.9. If these are not quantile levels, give "
            f"the column another role or use {spell('ignore', written.name)}.",
        )
    if not levels.count():
        raise InputError(f"Column {written.name!r} has no level. Use {spell('ignore')}.")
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

"""Putting forecasts in order, each counted once."""

from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.engine.probabilities import SUM_TOLERANCE
from hedgerow.errors import InputError
from hedgerow.shapes import Flags, Floats, Integers, Narrow, narrowed
from hedgerow.tables.cells.codes import Codes, Indexes, arrange, changes, run_numbers
from hedgerow.tables.checks.limits import check_cells
from hedgerow.tables.options import spell
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.experts import ForecastCells
from hedgerow.tables.rows.items import APART, Items
from hedgerow.tables.samples.draws import SUMMARY_LEVELS, Samples
from hedgerow.tables.wording import counted, listing, place

#: Class probabilities that sum to something in this range are rescaled, and others refused.
_LEAST_TOTAL, _MOST_TOTAL = 0.5, 2.0
#: Probabilities that reach this total leave nothing for the classes that they omit.
_WHOLE = 0.99


class ForecastList(NamedTuple):
    """Every number that was forecast, sorted by item, expert and column."""

    item: Indexes
    expert: Narrow
    column: Narrow
    value: Floats

    def where(self, chosen: Flags) -> "ForecastList":
        item, expert, column, value = self
        return ForecastList(item[chosen], expert[chosen], column[chosen], value[chosen])

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame(self._asdict()).cast({"expert": pl.Int32, "column": pl.Int32})

    @property
    def starts(self) -> Flags:
        """Which numbers are the first of an expert's forecast for an item."""
        return changes(self.item, self.expert)


def in_order(said: ForecastCells, items: Items, notes: list[str]) -> ForecastList:
    """Sorts `said`, and shares its arrays."""
    order, fresh = arrange(
        Codes(items.groups.label[said.row], items.table.height),
        Codes(said.expert, len(said.names)),
        Codes(said.column, int(said.column.max(initial=0)) + 1),
    )
    said.sort(order)
    forecasts = ForecastList(items.groups.label[said.row], said.expert, said.column, said.value)
    if fresh.all():
        return forecasts
    if (clashes := ~fresh & changes(forecasts.value)).any():
        second = int(clashes.argmax())
        raise _clash(said, items, second - 1, second)
    notes.append(f"Counted {counted(np.count_nonzero(~fresh), 'repeated forecast')} once.")
    return forecasts.where(fresh)


def _clash(said: ForecastCells, items: Items, first: int, second: int) -> InputError:
    keys = [*items.roles.keys, *filter(None, [items.roles.cell])]
    return InputError(
        f"Expert {said.names[said.expert[first]]!r} has two forecasts for "
        f"{place(items.frame, keys, said.row[first]) or 'one round'}: {said.value[first]} in row "
        f"{said.row[first] + 1} and {said.value[second]} in row {said.row[second] + 1}. {APART} "
        f"If they are quantiles, name their levels with {spell('level')}, and if draws, their "
        f"names with {spell('sample')}."
    )


def check_quantiles(forecasts: ForecastList, given: Flags, roles: Roles, notes: list[str]) -> None:
    """`given` says which levels each item has."""
    starts = forecasts.starts
    expected = given.sum(axis=1)[forecasts.item[starts]]
    if partial := np.count_nonzero(_lengths(starts) < expected):
        notes.append(
            f"{counted(partial, 'forecast')} gave only some of the levels. Each level combines "
            "the experts who gave it, and the combined quantiles are sorted."
        )
    falls = ~starts[1:] & (forecasts.value[1:] < forecasts.value[:-1])
    rises = ~starts[1:] & (forecasts.value[1:] > forecasts.value[:-1])
    if roles.level is None and falls.sum() > 1 and not rises.any():
        raise InputError(
            f"Every forecast falls as its level rises, in {listing(roles.experts)}. If P90 is what "
            f"is exceeded 9 times in 10, say {spell('columns', '{expert}_P{exceedance}')}."
        )
    if crossing := len(np.unique(run_numbers(starts)[1:][falls])):
        notes.append(
            f"{counted(crossing, 'forecast')} had crossing quantiles. They are used as given, and "
            "the combined quantiles are sorted."
        )


def as_distributions(
    forecasts: ForecastList, given: Flags, items: Items, names: tuple[str, ...], notes: list[str]
) -> ForecastList:
    """Give every forecast all the classes, summing to 1. `given` says which each item has."""
    starts, classes = forecasts.starts, given.shape[1]
    item, expert = forecasts.item[starts], forecasts.expert[starts]
    check_cells(len(item) * classes, len(starts))
    complete = _lengths(starts) == given.sum(axis=1)[item]
    chances = np.zeros((len(item), classes))
    chances[run_numbers(starts), forecasts.column] = forecasts.value
    total = chances.sum(axis=1)
    whole = (complete & (total > 0)) | (total >= _WHOLE)
    if (odd := whole & ((total < _LEAST_TOTAL) | (total > _MOST_TOTAL))).any():
        first = odd.argmax()
        row = items.groups.first[item[first]]
        raise InputError(
            f"The probabilities of expert {names[expert[first]]!r} sum to {total[first]:.4g} for "
            f"{place(items.frame, items.roles.keys, row)} (row {row + 1}). Give each class a row, "
            "and correct the probabilities to sum to about 1."
        )
    if not whole.all():
        skipped = counted(np.count_nonzero(~whole), "forecast")
        notes.append(f"Skipped {skipped} that left out a class, or were all 0.")
    if len(off := total[whole & (np.abs(total - 1) > SUM_TOLERANCE)]):
        notes.append(
            f"Normalised {counted(len(off), 'forecast')} whose probabilities summed to between "
            f"{off.min():.6g} and {off.max():.6g}."
        )
    chances /= np.where(whole, total, 1)[:, None]
    column = np.tile(narrowed(np.arange(classes)), len(item))
    every = ForecastList(item.repeat(classes), expert.repeat(classes), column, chances.ravel())
    return every if whole.all() else every.where(whole.repeat(classes))


def _lengths(starts: Flags) -> Integers:
    return np.diff(np.flatnonzero(starts), append=len(starts))


def summarised(draws: ForecastList, names: tuple[str, ...]) -> tuple[ForecastList, pl.DataFrame]:
    """The quantiles of each forecast, and a row for each with its lists of `path` and `value`."""
    rows = draws.to_frame().rename({"column": "path"})
    samples = rows.group_by("item", "expert", maintain_order=True).agg("path", "value")
    size = len(SUMMARY_LEVELS)
    item, expert = (samples[name].to_numpy().repeat(size) for name in ("item", "expert"))
    column = np.tile(np.arange(size, dtype=np.int32), samples.height)
    quantiles = Samples.of(samples["value"]).quantiles().ravel()
    samples = samples.with_columns(expert=pl.Series(names, dtype=pl.String)[samples["expert"]])
    return ForecastList(item, expert, column, quantiles), samples

"""Putting the engine's numbers back beside the user's keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.shapes import Flags, Floats, Integers
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.clean import Rows
from hedgerow.tables.rows.columns import Columns


@dataclass(frozen=True)
class TableLayout:
    """Every item of a table, forecast or not."""

    roles: Roles
    columns: Columns
    written: dict[str, pl.Series]
    """The key, pool and kept columns, as read."""
    items: pl.DataFrame
    """row, time and outcome."""
    given: Flags
    item: Integers
    """Per item of the panel: its place here."""

    @classmethod
    def of(cls, rows: Rows, item: Integers) -> "TableLayout":
        written = {column.name: column for column in (*rows.keys, *rows.kept)}
        items = rows.items["row", "time", "outcome"]
        return cls(rows.roles, rows.columns, written, items, rows.given, item)

    @property
    def side_by_side(self) -> bool:
        """Whether a forecast's levels or classes lie in one row, under headers of their own."""
        return self.roles.cell is None and bool(self.columns.levels or self.columns.classes)

    def select(self, names: Sequence[str], item: Integers) -> pl.DataFrame:
        return pl.DataFrame([self.written[name][item] for name in names])

    def table(self, predictions: Floats, ends: Mapping[str, Floats]) -> pl.DataFrame:
        """The keys, the kept columns, `combined`, the ends of its intervals and the outcome."""
        combined = self.spread(predictions)
        item, column = self.in_order(self.given[:, :1] if self.side_by_side else self.given)
        if self.side_by_side:
            keys = self.select(self.roles.shown_keys, item)
            results = self._by_header(combined[item])
        else:
            keys, results = self.keys(item, column), [_numbers("combined", combined[item, column])]
        shown = {*keys.columns, self.roles.outcome}
        kept = self.select([name for name in self.roles.kept if name not in shown], item)
        headers = {column.name for column in results}
        bounds = [column for column in self.bounds(ends, item) if column.name not in headers]
        return beside(*keys, *kept, *results, *bounds, *self.outcome(item))

    def bounds(self, ends: Mapping[str, Floats], item: Integers) -> list[pl.Series]:
        """The columns of the intervals, from values for the panel's items."""
        return [_numbers(f"combined-{name}", self.spread(at)[item]) for name, at in ends.items()]

    def contexts(self, item: Integers) -> pl.DataFrame:
        """The columns of context that are not keys."""
        return self.select([n for n in self.roles.context if n not in self.roles.shown_keys], item)

    def spread(self, values: Floats) -> Floats:
        """Values for the panel's items, as values for all items."""
        spread = np.full((len(self.given), *values.shape[1:]), np.nan)
        spread[self.item] = values
        return spread

    def in_order(self, cells: Flags) -> tuple[Integers, Integers]:
        """The items and columns of these cells, in the order of a result's rows."""
        item, column = np.nonzero(cells)
        order = self.order(item)
        return item[order], column[order]

    def order(self, item: Integers) -> Integers:
        """Rows go by their keys, or without a time as the table had them."""
        rank = self.items["row"].to_numpy()[item] if self.roles.time is None else item
        return np.argsort(rank, kind="stable")

    def keys(self, item: Integers, column: Integers) -> pl.DataFrame:
        """The key columns of these cells, with their level or class."""
        labels = self.columns.labels
        if self.side_by_side and self.columns.levels:
            labels = pl.Series("level", self.columns.levels)
        cell = [] if labels is None else [labels.gather(column)]
        return beside(*self.select(self.roles.shown_keys, item), *cell)

    def _by_header(self, combined: Floats) -> list[pl.Series]:
        columns = (_numbers(name, combined[:, at]) for name, at in self.columns.headers.items())
        return [column for column in columns if column.count()]

    def outcome(self, item: Integers) -> list[pl.Series]:
        if self.roles.outcome is None:
            return []
        outcome = self.items["outcome"][item]
        if self.columns.classes is not None and self.columns.labels is not None:
            outcome = self.columns.labels.gather(outcome.cast(pl.Int64))
        return [outcome.alias(self.roles.outcome)]


def beside(*columns: pl.Series) -> pl.DataFrame:
    """A table of these columns, some of them the user's."""
    names = [column.name for column in columns]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"This result has a column called {name!r}. Rename the table's own.")
    return pl.DataFrame(columns)


def _numbers(name: str, values: Floats) -> pl.Series:
    return pl.Series(name, values, nan_to_null=True)

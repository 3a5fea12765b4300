"""A table made ready for any rule."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hedgerow.engine.panel import NEVER, Panel
from hedgerow.engine.revisions import Revisions
from hedgerow.errors import InputError
from hedgerow.losses import Loss
from hedgerow.rules import Extras
from hedgerow.shapes import Integers
from hedgerow.tables import frames
from hedgerow.tables.cells.codes import changes
from hedgerow.tables.cells.times import parse_times
from hedgerow.tables.checks.leaks import refuse_dates_left_aside
from hedgerow.tables.checks.loose_times import refuse_experts_who_never_meet, refuse_open_questions
from hedgerow.tables.checks.names import refuse_lookalikes, refuse_unnamed_series
from hedgerow.tables.extras import (
    check_shadows,
    ends_of,
    extras_of,
    with_extras,
    without_lone_shadows,
)
from hedgerow.tables.frames import Restore, unchanged
from hedgerow.tables.layout import TableLayout
from hedgerow.tables.options import Options, spell
from hedgerow.tables.packing import pack
from hedgerow.tables.reshape import TableInput, tidy
from hedgerow.tables.reshape.dates_across import refuse_outcomes_in_a_row
from hedgerow.tables.roles.resolve import Roles, resolve
from hedgerow.tables.rows.clean import Rows, clean
from hedgerow.tables.rows.outcomes import by_position, no_outcome
from hedgerow.tables.schedule import describe, lone_targets, schedule
from hedgerow.tables.wording import counted


@dataclass(frozen=True)
class Prepared:
    """What the engine needs, and what it takes to give its results back as a table."""

    panel: Panel
    revisions: Revisions | None
    loss: Loss
    layout: TableLayout
    options: Options
    notes: tuple[str, ...]
    """What was skipped, repeated or normalised."""
    restore: Restore
    samples: pl.DataFrame | None = None

    @property
    def roles(self) -> Roles:
        return self.layout.roles

    @property
    def timing(self) -> str:
        """A sentence on when outcomes were taken as known."""
        return describe(self.roles)

    @property
    def levels(self) -> tuple[float, ...] | None:
        return self.layout.columns.levels

    @property
    def classes(self) -> tuple[str, ...] | None:
        return self.layout.columns.classes

    @cached_property
    def extras(self) -> Extras:
        return extras_of(self.roles, self.layout.columns, self.options)

    @cached_property
    def keys(self) -> pl.DataFrame:
        """Per item of the panel: its key columns, as read."""
        return self.layout.select(self.roles.keys, self.layout.item)

    @cached_property
    def times(self) -> pl.Series:
        """Per item of the panel: the time of its round."""
        return self.layout.items["time"].gather(self.layout.item)

    def local_times(self, column: str) -> pl.Series:
        """Per item: its time on the table's clock. Midnight in Paris is the day before in UTC."""
        written, time_format = self.layout.written[column], self.options.time_format
        return parse_times(written, time_format=time_format, wall_clock=True)[self.layout.item]

    @cached_property
    def series_keys(self) -> pl.DataFrame:
        return self.layout.select(self.roles.series, self.series_items)

    @cached_property
    def series_items(self) -> Integers:
        """Per series: one of the layout's items that lies in it."""
        return self.layout.item[self.panel.item_start[:-1][changes(self.panel.series)]]


def prepare(frame: Any, options: Options, outcomes: Any = None, *, pooled: bool = True) -> Prepared:
    """Read, check and pack a table. `pooled` says whether its rule may let series share."""
    table = frames.to_polars(frame)
    beside = None if outcomes is None else frames.outcomes_to_polars(outcomes)
    if table.is_empty():
        raise InputError("The table has no rows.")
    table, beside, options, notes = tidy(TableInput(table, beside, options))
    if beside is None:
        refuse_outcomes_in_a_row(table, options)
    roles = resolve(table, options, beside)
    if roles.outcome is None:
        remedy = f"Or give them as a second table, with {spell('outcomes')}."
        raise no_outcome(roles.experts or roles.unused or table.columns, remedy)
    if by_position(roles):
        frames.check_same_order(frame, outcomes)
    rows = clean(table, roles, options, beside)
    refuse_likely_mistakes(table, rows, options)
    rows = replace(rows, notes=(*notes, *rows.notes))
    return pack_rows(rows, options, frames.restorer(frame), pooled=pooled)


def refuse_likely_mistakes(table: pl.DataFrame, rows: Rows, options: Options) -> None:
    """The checks of a table that has no earlier ones to go by."""
    check_shadows(rows.names, options)
    refuse_lookalikes(table, rows, options)
    refuse_unnamed_series(rows)
    refuse_experts_who_never_meet(rows, options)
    refuse_open_questions(rows, options)
    refuse_dates_left_aside(table, rows.roles, options)


def pack_rows(
    rows: Rows, options: Options, restore: Restore = unchanged, *, pooled: bool = True
) -> Prepared:
    rows = replace(rows, forecasts=without_lone_shadows(rows.forecasts, rows.names, options))
    if not len(rows.forecasts.value):
        raise no_experts()
    extras = extras_of(rows.roles, rows.columns, options)
    scheduled = schedule(rows, pooled=pooled or extras.pools)
    layout = TableLayout.of(rows, scheduled.item)
    panel = with_extras(pack(rows, scheduled), layout.written, layout.item, rows.roles, options)
    notes = (*rows.notes, *_notes(rows, panel))
    return Prepared(
        panel, scheduled.revisions, rows.loss, layout, options, notes, restore, rows.samples
    )


def no_experts() -> InputError:
    return InputError(
        "The table has no experts: none has made a forecast. A wide table needs a column of "
        f"numbers for each, and a long one needs {spell('expert')} and {spell('forecast')}."
    )


def unforecast(rows: Rows, options: Options) -> pl.DataFrame:
    """The result's table for rows that nobody forecast."""
    ends = dict.fromkeys(ends_of(options), np.empty(0))
    layout = TableLayout.of(rows, np.empty(0, np.int64))
    return layout.table(np.empty((0, rows.columns.count)), ends)


def _notes(rows: Rows, panel: Panel) -> list[str]:
    has_outcome = ~np.isnan(panel.outcomes)
    teaches = ~np.isnan(rows.loss.targets(panel.outcomes)[:, 0])
    counts = {
        "had no forecast, and so no result": rows.given.any(axis=1).sum() - len(panel.outcomes),
        "had no outcome, and taught nothing": np.count_nonzero(~has_outcome),
        f"had an outcome that {rows.loss.name} loss cannot judge, such as 0, and taught nothing": (
            np.count_nonzero(has_outcome & ~teaches)
        ),
        "had an outcome that is never known: it is scored, but taught nothing": (
            np.count_nonzero(teaches & (panel.due == NEVER))
        ),
        "taught nothing, since a series with one target does not show when that is over. Say "
        f"so with {spell('known')}, or put 'end' in the name of the targets' column": (
            lone_targets(rows)
        ),
    }
    return notes_on_items(counts)


def notes_on_items(counts: Mapping[str, Any]) -> list[str]:
    return [f"{counted(int(count), 'item')} {what}." for what, count in counts.items() if count > 0]

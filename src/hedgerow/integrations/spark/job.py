"""What a worker does with one batch: the same as `combine_table` does with a whole table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import polars as pl

from hedgerow.analysis.scores import Scorecard
from hedgerow.engine.panel import Panel
from hedgerow.errors import InputError
from hedgerow.losses import Loss
from hedgerow.results import Result
from hedgerow.rules import Extras, Rule
from hedgerow.tables.checks.loose_times import refuse_experts_who_never_meet, refuse_open_questions
from hedgerow.tables.evaluation import Evaluation, scored_times
from hedgerow.tables.extras import ends_of, extras_of, without_lone_shadows
from hedgerow.tables.layout import beside
from hedgerow.tables.options import Options, spell
from hedgerow.tables.prepared import pack_rows, unforecast
from hedgerow.tables.reshape.loose_times import are_loose
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.clean import Rows, clean
from hedgerow.tables.rows.columns import Columns
from hedgerow.tables.wording import counted

#: The name of one of a result's frames, or what makes another from it.
Part = str | Callable[[Result], pl.DataFrame]


@dataclass(frozen=True)
class Job:
    rule: Rule
    roles: Roles
    options: Options
    columns: Columns
    threads: int

    @property
    def extras(self) -> Extras:
        return extras_of(self.roles, self.columns, self.options)

    @property
    def loss(self) -> Loss:
        return self.columns.loss(self.options.loss)

    @property
    def pools(self) -> bool:
        """Whether the series of a pool must share a batch."""
        return self.rule.pools or self.extras.pools

    @property
    def means(self) -> list[str]:
        """The columns of `scores` that are means, as a table with no rows shows them."""
        none, start, nothing = np.empty(0, np.int64), np.zeros(1, np.int64), np.empty(0)
        count, loss = self.columns.count, self.loss
        panel = Panel([], none, none, none, start, start, none, nothing, nothing, none, count)
        ends = dict.fromkeys(ends_of(self.options), nothing)
        card = Scorecard(panel, loss, np.empty((0, count)), self.columns.levels, intervals=ends)
        names = card.table(sizes=True).columns
        return [name for name in names if f"{name}_size" in names]

    def run(
        self, part: Part, forecasts: pl.DataFrame, outcomes: pl.DataFrame | None = None
    ) -> pl.DataFrame:
        """One of the result's frames, for one batch."""
        try:
            return self._frame(part, self._read(forecasts, outcomes))
        except InputError as error:
            raise InputError(f"{error} (Under Spark, rows are counted within a batch.)") from None

    def _read(self, forecasts: pl.DataFrame, outcomes: pl.DataFrame | None) -> Rows:
        roles, options = self.roles, self.options
        rows = clean(forecasts, roles, options, outcomes, self.columns)
        if roles.round is not None and options.latest is None:
            options = replace(options, latest=are_loose(forecasts, roles, options))
            if options.latest and roles.target_time is None:
                raise InputError(
                    "The experts do not share their times, and one batch cannot settle for all "
                    f"what that means. Say {spell('latest', True)} to take each expert's latest "
                    f"forecast in a round, or {spell('latest', False)} to keep each time apart."
                )
        refuse_experts_who_never_meet(rows, options)
        refuse_open_questions(rows, options)
        if self.options.time_zone is not None and rows.keys.is_duplicated().any():
            raise InputError(
                "An hour comes twice as the clocks go back, and a Spark frame's rows have no order "
                "to tell the two apart. Give the times as timestamps, or with their UTC offsets."
            )
        return rows

    def _frame(self, part: Part, rows: Rows) -> pl.DataFrame:
        if not len(without_lone_shadows(rows.forecasts, rows.names, self.options).value):
            return _unforecast(part, rows, self.options)
        prepared = pack_rows(rows, self.options, pooled=self.rule.pools)
        result = Result(prepared, self.rule, self.threads)
        if part == "notes":
            return _notes(*result.notes, prepared.timing)
        frame: pl.DataFrame = part(result) if callable(part) else getattr(result, part)
        return frame


def _unforecast(part: Part, rows: Rows, options: Options) -> pl.DataFrame:
    """A table with no forecast at all is a mistake, but a batch with none is not."""
    if part == "table":
        return unforecast(rows, options)
    if part == "notes":
        skipped = f"{counted(rows.items.height, 'item')} had no forecast, and so no result."
        return _notes(*rows.notes, skipped)
    return pl.DataFrame()


def _notes(*notes: str) -> pl.DataFrame:
    return pl.DataFrame({"note": notes})


def sized_scores(result: Result) -> pl.DataFrame:
    """The scores, and the divisor of each mean."""
    sizes = result.scorecard.table(sizes=True).select(pl.selectors.ends_with("_size"))
    return pl.DataFrame(result.scores).hstack(sizes)


def period_end(result: Result) -> pl.DataFrame:
    return scored_times(result.prepared, result.scorecard).to_frame("end").max()


def totals(asked: Evaluation, end: datetime | None, result: Result) -> pl.DataFrame:
    groups, sums = asked.totals(result.prepared, result.scorecard, end)
    return beside(*groups, *sums)

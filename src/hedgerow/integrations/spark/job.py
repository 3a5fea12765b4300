"""What a worker does with one batch: the same as `combine_table` does with a whole table."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

import polars as pl

from hedgerow.analysis.scores import summed_certificates
from hedgerow.errors import InputError
from hedgerow.results import Result
from hedgerow.rules import Rule
from hedgerow.tables.checks.loose_times import refuse_experts_who_never_meet, refuse_open_questions
from hedgerow.tables.evaluation import Evaluation, scored_times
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
        if not len(rows.forecasts.value):
            return _unforecast(part, rows, self.options)
        prepared = pack_rows(rows, self.options, pooled=self.rule.pools)
        if part == "notes":
            return _notes(*prepared.notes, prepared.timing)
        result = Result(prepared, self.rule, self.threads)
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
    certificates = None
    if result.prepared.revisions is None:
        certificates = summed_certificates(result.scorecard, result.trace.standings)
    return result.scorecard.table(certificates, sizes=True)


def period_end(result: Result) -> pl.DataFrame:
    return scored_times(result.prepared, result.scorecard).to_frame("end").max()


def totals(asked: Evaluation, end: datetime | None, result: Result) -> pl.DataFrame:
    groups, sums = asked.totals(result.prepared, result.scorecard, end)
    return beside(*groups, *sums)

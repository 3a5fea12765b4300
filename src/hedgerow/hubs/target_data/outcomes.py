"""The outcome of each task of a question, as each round saw it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.grid import Notify
from hedgerow.hubs.config.schema import NA
from hedgerow.hubs.config.tasks import Hub, Question, as_date
from hedgerow.hubs.target_data import calendar
from hedgerow.hubs.target_data.files import TargetData
from hedgerow.tables.wording import listing

_OUTCOME = pl.col("outcome")
#: The first round comes before the first vintage, and the last after the last.
_USUALLY_OUTSIDE = 3


class TaskOutcomes(NamedTuple):
    #: Per task: the first round that may use its outcome.
    known: pl.Series
    #: task, outcome, and as_of if the source has it. A null outcome withdraws the one before.
    versions: pl.DataFrame


@dataclass(frozen=True)
class Matcher:
    """Finds a question's outcomes in the first source that has any."""

    hub: Hub
    question: Question
    #: task, the task ids, and observed_on.
    tasks: pl.DataFrame
    #: What each class or threshold is called in the table that is combined.
    labels: Mapping[str, float | str]
    #: The task id over which the forecasts sum to 1.
    share: str | None
    notify: Notify

    def find(self, sources: Sequence[TargetData]) -> TaskOutcomes:
        hub, unit = self.hub, self.question.time_unit
        for source in sources:
            found = self._matched(self._about_question(source.table))
            if found is not None and found["outcome"].count():
                self._describe(source, found)
                versions = self._versions(found, source)
                known = calendar.known(hub, unit, versioned=source.has_vintages)
                return TaskOutcomes(self._once_published(known, versions), versions)
        self.notify(f"{self.question}: {self._why_none()}, so nothing is learnt.")
        none = self.tasks.select(
            "task", known=pl.lit(None, pl.Date), outcome=pl.lit(None, pl.Float64)
        )
        return TaskOutcomes(none["known"], none.drop("known").clear())

    def _why_none(self) -> str:
        if self.question.time_unit is None:
            return "it is not a step ahead, and the target data cannot date its outcome"
        if not self.tasks["observed_on"].count():
            return "no task id called horizon or target_end_date dates its outcome"
        if self._needs_oracle:
            return "no oracle-output in the target data says which output_type_id came true"
        return "the target data has no outcome for it"

    @property
    def _needs_oracle(self) -> bool:
        """Whether an observed number cannot tell which class or threshold came true."""
        kind = self.question.output_type
        return kind == "pmf" or (kind == "cdf" and not all(map(_is_number, self.labels)))

    def _once_published(self, known: pl.Expr, versions: pl.DataFrame) -> pl.Series:
        tasks = self.tasks.with_columns(known=known)
        if "as_of" not in versions:
            return tasks["known"]
        first = versions.drop_nulls("outcome").group_by("task").agg(pl.min("as_of"))
        tasks = tasks.join(first, "task", "left", maintain_order="left")
        later = pl.when(pl.col("known").is_not_null()).then(pl.max_horizontal("known", "as_of"))
        return tasks.select(known=later).to_series()

    def _about_question(self, table: pl.DataFrame) -> pl.DataFrame:
        """A source's rows on this target, with outcomes of the kind that the question needs."""
        for key in self.hub.target_keys & set(table.columns):
            table = table.filter(pl.col(key).is_in(self.tasks[key].unique().to_list()))
        kind, label = self.question.output_type, pl.col("output_type_id").cast(pl.String)
        keys = table.drop("output_type", "output_type_id", "outcome", strict=False).columns
        if kind in ("pmf", "cdf") and "output_type_id" in table:
            own = table.filter(output_type=kind) if "output_type" in table else table
            if (own := own.filter(label != NA)).height:
                happened = (
                    label.replace_strict(self.labels, default=None).filter(_OUTCOME == 1).min()
                )
                if kind == "cdf":  # All 0: the outcome lay above the last threshold.
                    above = max(map(float, self.labels.values())) + 1
                    happened = happened.fill_null(pl.when(_OUTCOME.count() > 0).then(above))
                return own.group_by(keys).agg(outcome=happened)
        if self._needs_oracle:
            return table.select(*keys, "outcome").clear()
        if "output_type" in table:
            table = table.filter(~pl.col("output_type").is_in(["pmf", "cdf"]) | (label == NA))
        return table.select(*keys, "outcome")

    def _matched(self, table: pl.DataFrame) -> pl.DataFrame | None:
        hub, tasks = self.hub, self.tasks.cast({pl.String: pl.Categorical})
        keys = [name for name in hub.task_ids if name in table and (table[name] != NA).any()]
        if "observed_on" in table and table["observed_on"].count():
            dated = calendar.as_dated_in(hub, self.question.time_unit, table["observed_on"])
            tasks, keys = tasks.with_columns(observed_on=dated), [*keys, "observed_on"]
        if {hub.round_id, "observed_on"}.isdisjoint(keys):
            return None
        found = tasks.select("task", *keys).join(table, keys)
        return found.select("task", "outcome", "newest", pl.col("^as_of$"))

    def _versions(self, found: pl.DataFrame, source: TargetData) -> pl.DataFrame:
        """One value for each task and round. Of files that overlap, the most recent counts."""
        version = ["task", "as_of"] if "as_of" in found else ["task"]
        newest = pl.col("newest").eq_missing(pl.col("newest").max().over(version))
        found = found.filter(_OUTCOME.is_not_null() | (_OUTCOME.count().over(version) == 0))
        found = found.filter(newest).drop("newest").unique().sort(*version, "outcome")
        if (twice := found.filter(pl.struct(version).is_duplicated())).height:
            task = ", ".join(self.tasks.select(self.hub.task_ids).row(twice["task"][0]))
            raise InputError(
                f"{source.name} has two outcomes for {task}: {twice['outcome'][0]} and "
                f"{twice['outcome'][1]}. Choose the files with --target-data. Or if a column says "
                f"when each was published, check and add: {source.remedy}"
            )
        seen = calendar.first_to_see(self.hub, pl.col("as_of").fill_null(date.max))
        found = found.with_columns(as_of=seen if "as_of" in found else date.min)
        found = found.unique(["task", "as_of"], keep="last", maintain_order=True)
        found = self._as_shares(found) if self.share else found
        return found.select(*version, "outcome")

    def _as_shares(self, found: pl.DataFrame) -> pl.DataFrame:
        """Each class's part of the total. A class with no row counts 0. A total of 0 is none."""
        others = [name for name in self.hub.task_ids if name != self.share]
        wholes = self.tasks.select("task", whole=pl.col("task").min().over(others))
        grid = found.join(wholes, "task").select("whole", "as_of").unique().join(wholes, "whole")
        stated = found.with_columns(_OUTCOME.fill_null(float("nan")))
        counts = grid.sort("task", "as_of").join_asof(
            stated, on="as_of", by="task", check_sortedness=False
        )
        count = _OUTCOME.fill_null(0)
        return counts.with_columns((count / count.sum().over("whole", "as_of")).fill_nan(None))

    def _describe(self, source: TargetData, found: pl.DataFrame) -> None:
        if source.guess:
            self.notify(f"Read {source.name} as if by {source.guess}")
        if not (source.has_vintages or self.tasks["observed_on"].count()):
            self.notify(f"{self.question}: nothing dates its outcomes, so nothing is learnt.")
        elif "as_of" not in found:
            self.notify(f"{source.name} has no as_of column, so revised values were used.")
        elif not source.has_vintages:
            self.notify(
                f"{source.name} has one version of each outcome, and rounds before its as_of "
                "learnt nothing from it. To use revised values, add --target-columns as_of="
            )
        else:
            days = self.tasks.select(as_date(self.hub.round_id).unique()).to_series()
            first, last = source.table["as_of"].min(), source.table["as_of"].max()
            if (outside := len(days) - days.is_between(first, last).sum()) > _USUALLY_OUTSIDE:
                self.notify(
                    f"The vintages in {source.name} run from {first!s} to {last!s}, so "
                    f"{outside} rounds had few or no new outcomes to learn from."
                )
        matched = self.tasks[found.drop_nulls("outcome")["task"].unique()]
        for name in self.hub.series:
            lacking = sorted(set(self.tasks[name].unique()) - set(matched[name].unique()))
            if lacking and name != "horizon":
                self.notify(
                    f"{self.question.target}: {source.name} has no outcome for {name} "
                    f"{listing(lacking)}. Those forecasts are combined, but not scored."
                )


def _is_number(text: str) -> bool:
    return pl.Series([text]).cast(pl.Float64, strict=False).count() == 1

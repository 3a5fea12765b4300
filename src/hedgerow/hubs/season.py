"""A hub's forecasts and outcomes up to one round, as a table for each question."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.grid import Notify
from hedgerow.hubs.config import COMBINED_TYPES, Hub, Question
from hedgerow.hubs.forecasts import Forecasts, Submission, find_submissions, read_forecasts
from hedgerow.hubs.targets import TargetData, find_outcomes, with_timing
from hedgerow.tables.options import Options
from hedgerow.tables.prepared import Prepared, pack_rows
from hedgerow.tables.roles.resolve import resolve
from hedgerow.tables.rows.clean import clean

_LOSSES = {"quantile": "pinball", "pmf": "log", "mean": "square", "median": "absolute"}


@dataclass(frozen=True)
class Season:
    """The rounds up to and including `day`."""

    hub: Hub
    day: str
    forecasts: Forecasts

    def cells(self, question: Question) -> pl.DataFrame:
        """The cells of this question, each with its timing."""
        hub = self.hub
        requests = [at for at, r in enumerate(hub.requests) if r.question == question]
        cells = self.forecasts.cells.filter(pl.col("request").is_in(requests))
        ahead = pl.col("observed_on") - pl.col(hub.round_id).str.to_date()
        return with_timing(hub, question, cells).with_columns(days_ahead=ahead.dt.total_days())

    def questions(self, notify: Notify, *, ever: bool) -> list[Question]:
        """What can be combined, of all that was answered in the last round, or `ever`."""
        cells = self.forecasts.cells
        cells = cells if ever else cells.filter(pl.col(self.hub.round_id) == self.day)
        asked = dict.fromkeys(
            self.hub.requests[at].question for at in cells["request"].unique().sort()
        )
        if others := sorted({q.output_type for q in asked} - set(COMBINED_TYPES)):
            notify(f"Left out the output types that are not combined: {', '.join(others)}.")
        if not (questions := [q for q in asked if q.output_type in COMBINED_TYPES]):
            raise InputError(
                f"No sound file for {self.day} has any of: {', '.join(COMBINED_TYPES)}."
            )
        return questions


def read_season(hub: Hub, models: Sequence[str], day: str | None, notify: Notify) -> Season:
    """Read the models' files up to the round `day`, by default the latest that has any."""
    files = find_submissions(hub, models, notify)
    day = _choose_day(files, day)
    files = [file for file in files if file.day <= day]
    return Season(hub, day, read_forecasts(hub, files, notify))


def prepare_question(
    season: Season,
    question: Question,
    sources: Sequence[TargetData],
    notify: Notify,
    *,
    hindsight: bool,
) -> Prepared:
    """Get a question ready for a rule. With `hindsight`, later outcomes stay in, to be scored."""
    hub = season.hub
    cells, series = season.cells(question), _series(hub)
    tasks = cells.select(*hub.task_ids, "observed_on", "known", "days_ahead")
    outcomes = _outcomes(hub, question, tasks.unique(maintain_order=True), sources, notify)
    if not hindsight:
        times = [pl.col(name) for name in ("known", "as_of") if name in outcomes]
        outcomes = outcomes.filter(time <= date.fromisoformat(season.day) for time in times)
    options = Options(
        time=hub.round_id,
        series=series,
        expert="model_id",
        forecast="value",
        outcome="outcome",
        known="known",
        level="output_type_id" if question.output_type == "quantile" else None,
        category="output_type_id" if question.output_type == "pmf" else None,
        loss=_LOSSES[question.output_type],
        missing=[],
    )
    labels = ["output_type_id"] if options.level or options.category else []
    frame = _typed(hub, cells.select(hub.round_id, *series, *labels, "known"))
    frame = season.forecasts.rows_of(cells["cell"], frame)
    outcomes = outcomes.select(hub.round_id, *series, "outcome", pl.col("^as_of$"))
    # A hub has checked its own names, and may leave a task id empty, so `prepare` would overreach.
    outcomes = _typed(hub, outcomes)
    return pack_rows(clean(frame, resolve(frame, options, outcomes), options, outcomes), options)


def _series(hub: Hub) -> list[str]:
    """What names a series: every task id that does not move on with the rounds."""
    series = [name for name in hub.task_ids if name not in (hub.round_id, hub.target_date)]
    return series if "horizon" in series else [*series, "days_ahead"]


def cell_keys(hub: Hub, table: pl.DataFrame) -> pl.DataFrame:
    """A result's keys in the hub's own text again, to join with cells."""
    return table.cast({pl.Categorical: pl.String}).cast({hub.round_id: pl.String})


def _choose_day(files: Sequence[Submission], day: str | None) -> str:
    days = sorted({file.day for file in files})
    if not days:
        raise InputError("None of the models to combine has submitted a file.")
    if day is not None and day not in days:
        raise InputError(
            f"No model to combine has a file for {day!r}. Give --reference-date a round from "
            f"{days[0]} to {days[-1]}."
        )
    return day or days[-1]


def _typed(hub: Hub, table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(pl.col(hub.round_id).str.to_date()).cast({pl.String: pl.Categorical})


def _outcomes(
    hub: Hub, question: Question, tasks: pl.DataFrame, sources: Sequence[TargetData], notify: Notify
) -> pl.DataFrame:
    found = find_outcomes(hub, question, tasks, sources)
    if found is None:
        reason = "has no outcome for it" if question.time_unit else "cannot date its outcome"
        notify(f"{question}: the target data {reason}, so nothing is learnt.")
        return tasks.clear().with_columns(outcome=pl.lit(None, pl.Float64))
    source, outcomes = found
    if "as_of" not in outcomes:
        notify(f"{source.name} has no as_of column, so revised values were used.")
    elif not source.has_vintages:
        notify(
            f"{source.name} has one version of each outcome, and rounds before its as_of learnt "
            "nothing from it. To use revised values, pass --target-data without that column."
        )
    return outcomes

"""Combine a hub's models: one run for each question that it asks."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from hedgerow.errors import InputError
from hedgerow.hubs.backtest import score_by_horizon
from hedgerow.hubs.config import Question, read_hub
from hedgerow.hubs.models import Models, choose_models
from hedgerow.hubs.season import Season, cell_keys, prepare_question, read_season
from hedgerow.hubs.submission import check_model_id, gaps, to_rows, typed
from hedgerow.hubs.targets import read_target_data
from hedgerow.results import Result
from hedgerow.rules import Rule


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What the user asked of a hub."""

    model_id: str | None = None
    reference_date: str | None = None
    models: Sequence[str] = ()
    exclude: Sequence[str] = ()
    target_data: Path | None = None
    backtest: bool = False


@dataclass(frozen=True)
class Ensemble:
    """A hub's combined forecasts: of the last round, or in a backtest of every round."""

    season: Season
    models: Models
    choices: Choices
    results: dict[Question, Result]
    inputs: list[Path]
    remarks: list[str]

    @cached_property
    def forecasts(self) -> pl.DataFrame:
        """The rows of a submission."""
        hub = self.season.hub
        asked = hub.task_ids if self.choices.backtest else hub.rounds[self.season.day].task_ids
        return typed(hub, self._rows).drop(set(hub.task_ids) - set(asked))

    @cached_property
    def weights(self) -> pl.DataFrame:
        parts = (
            cell_keys(self.season.hub, self._wanted(result.weights))
            .rename({"expert": "model_id"})
            .insert_column(0, pl.lit(question.output_type).alias("output_type"))
            for question, result in self.results.items()
        )
        return pl.concat(parts, how="diagonal_relaxed")

    @cached_property
    def scores(self) -> pl.DataFrame:
        """Scores by horizon, beside the median and the hub's own ensembles."""
        rivals = None
        with suppress(InputError):  # A hub need not have an ensemble.
            rivals = read_season(self.season.hub, self.models.ensembles, None, self.remarks.append)
        parts = (score_by_horizon(run, question, rivals) for question, run in self.results.items())
        return pl.concat(parts, how="diagonal_relaxed")

    @property
    def notes(self) -> list[str]:
        """What was left out, skipped or repaired."""
        notes = list(self.remarks)
        for question, result in self.results.items():
            # A hub's latest rounds always wait for their outcomes.
            notes += [f"{question}: {n}" for n in result.notes if "had no outcome" not in n]
        if not self.choices.backtest:
            notes += gaps(self.season.hub, self.season.day, self._rows)
        return list(dict.fromkeys(notes))

    @cached_property
    def _rows(self) -> pl.DataFrame:
        return pl.concat(
            to_rows(self.season, question, self._wanted(result.table))
            for question, result in self.results.items()
        )

    def _wanted(self, table: pl.DataFrame) -> pl.DataFrame:
        last_round = pl.col(self.season.hub.round_id) == pl.lit(self.season.day).str.to_date()
        return table if self.choices.backtest else table.filter(last_round)


def build_ensemble(folder: Path, choices: Choices, rule: Rule, threads: int | None) -> Ensemble:
    """Read the hub, and run the rule over its rounds."""
    if choices.model_id is not None:
        check_model_id(choices.model_id)
    notes: list[str] = []
    hub, notify = read_hub(folder), notes.append
    models = choose_models(hub, choices.model_id, choices.models, choices.exclude, notify)
    sources = read_target_data(hub, choices.target_data, notify)
    season = read_season(hub, models.experts, choices.reference_date, notify)
    try:
        questions = season.questions(notify, ever=choices.backtest)
    except InputError as error:
        raise InputError("\n".join([str(error), *notes[-3:]])) from None
    results = {}
    for question in questions:
        prepared = prepare_question(season, question, sources, notify, hindsight=choices.backtest)
        results[question] = Result(prepared, rule=rule, threads=threads)
    inputs = [path for path in hub.model_output.glob("*/*") if path.parent.name != choices.model_id]
    inputs += [path for source in sources for path in source.paths]
    inputs += (folder / "hub-config").iterdir()
    return Ensemble(season, models, choices, results, inputs, notes)

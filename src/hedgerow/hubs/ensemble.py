"""Combine a hub's models: one run for each question that it asks."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from hedgerow.analysis.issued import Issued
from hedgerow.errors import InputError
from hedgerow.hubs import requirements, scoring
from hedgerow.hubs.learning import QuestionRun
from hedgerow.hubs.sampling import Sampler
from hedgerow.hubs.season import Choices, Season, read_season
from hedgerow.hubs.submission import check_model_id, typed
from hedgerow.hubs.target_data import calendar
from hedgerow.rules import Rule
from hedgerow.tables.wording import counted


@dataclass(frozen=True)
class Ensemble:
    """A hub's combined forecasts: of the last round, or in a backtest of every round."""

    season: Season
    runs: list[QuestionRun]
    remarks: list[str]

    @cached_property
    def forecasts(self) -> pl.DataFrame:
        """The rows of a submission, checked against `tasks.json`, or of every round."""
        hub, day, notify = self.season.hub, self.season.day, self.season.notify
        columns = ["request", *hub.task_ids, "output_type", "output_type_id", "value"]
        parts = [self._rows(run) for run in self.runs if run.question.output_type != "sample"]
        rows = pl.concat(part.select(columns) for part in (*parts, *self._sampler.rows(self._days)))
        if self.season.choices.backtest:
            return typed(hub, rows).drop("request")
        rows = typed(hub, requirements.complete(hub, day, rows, notify))
        rows = rows.drop("request", *set(hub.task_ids) - set(hub.rounds[day].task_ids))
        requirements.check(hub, day, rows)
        return rows

    @cached_property
    def weights(self) -> pl.DataFrame:
        """Each model's weight in each cell. For samples it is the model's share of the draws."""
        columns, parts = ("output_type", *self.season.hub.task_ids, "output_type_id"), []
        for run in self.runs:
            cells = self._wanted(run.places)
            if run.question.output_type == "sample":
                weights = cells.join(self._sampler.allotted(self._days), "cell")
                weights = weights.with_columns(weight=pl.col("count") / pl.col("total"))
            else:
                weights = cells.join(run.weights, ["item", "column"])
            weights = weights.cast({"model_id": pl.String}).sort("item", "column", "model_id")
            parts.append(weights.select("request", *columns, "model_id", "weight"))
        return pl.concat(parts)

    @cached_property
    def scores(self) -> pl.DataFrame:
        """Scores by horizon, beside those of the hub's models."""
        tables = map(scoring.score_by_horizon, self.runs, self._judged)
        return pl.concat(tables, how="diagonal_relaxed")

    def issued(self) -> list[Issued]:
        """For each run: the forecasts of every round, and the scores behind `scores`."""
        draws = self._sampler.draws(self.season.days, with_rivals=False)
        drawn = [mixture.select("cell", "value") for _, mixture in draws]
        return [
            scoring.as_issued(run, judged, drawn)
            for run, judged in zip(self.runs, self._judged, strict=True)
        ]

    @property
    def notes(self) -> list[str]:
        """What was left out, skipped or repaired."""
        notes = list(self.remarks)
        for run in self.runs:
            # A hub's latest rounds always wait for their outcomes.
            notes += [f"{run.question}: {n}" for n in run.result.notes if "had no outcome" not in n]
            if run.share:
                notes.append(
                    f"{run.question.target} is taken as shares, which sum to 1 over {run.share}."
                )
            if not self.season.choices.backtest and run.starts_afresh:
                notes.append(
                    f"{run.question}: no earlier outcome has the task ids of this round, as when "
                    "each round has its own scenarios. So no task has a record of its own yet."
                )
            if few := self._wanted(run.items, enough=False).height:
                notes.append(
                    f"{run.question}: left out {counted(few, 'task')} under --min-experts."
                )
        return list(dict.fromkeys(notes))

    @property
    def inputs(self) -> list[Path]:
        hub, own = self.season.hub, self.season.choices.model_id
        paths = [path for path in hub.model_output.glob("*/*") if path.parent.name != own]
        paths += [path for source in self.season.sources for path in source.paths]
        return [*paths, *(hub.folder / "hub-config").iterdir()]

    @cached_property
    def _sampler(self) -> Sampler:
        return Sampler(self.season, [r for r in self.runs if r.question.output_type == "sample"])

    @cached_property
    def _judged(self) -> list[pl.DataFrame]:
        """For each run: every forecaster's scores, item by item."""
        sampled = self._sampler.runs
        judged = {
            run: [] if run in sampled else [*scoring.judge_forecasts(run)] for run in self.runs
        }
        for who, drawn in self._sampler.draws(self.season.days, with_rivals=True):
            for run in sampled:
                judged[run].append((who, scoring.judge_samples(run, drawn)))
        return [scoring.chosen(run, parts) for run, parts in judged.items()]

    @property
    def _days(self) -> list[str]:
        return self.season.days if self.season.choices.backtest else [self.season.day]

    def _wanted(self, table: pl.DataFrame, *, enough: bool = True) -> pl.DataFrame:
        return table.filter(pl.col(self.season.hub.round_id).is_in(self._days), enough=enough)

    def _rows(self, run: QuestionRun) -> pl.DataFrame:
        cells = self._wanted(run.places)
        return cells.with_columns(value=run.issued[cells["item"], cells["column"]])


def build_ensemble(folder: Path, choices: Choices, rule: Rule, threads: int | None) -> Ensemble:
    """Read the hub, and run the rule over its rounds."""
    if choices.model_id is not None:
        check_model_id(choices.model_id)
    calendar.season_dates(choices.season)
    notes: list[str] = []
    try:
        season = read_season(folder, choices, notes.append)
        runs = [QuestionRun(season, question, rule, threads) for question in season.questions]
        ensemble = Ensemble(season, runs, notes)
        # The work is done here, so that its notes are all in before any is shown.
        _ = ensemble.scores if choices.backtest else ensemble.forecasts
    except InputError as error:
        for note in notes:
            if note.startswith(("Skipped", "Left out")):
                error.add_note(f"Note: {note}")
        raise
    return ensemble

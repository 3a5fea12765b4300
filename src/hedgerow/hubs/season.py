"""A hub's forecasts and outcomes up to one round."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.grid import Notify
from hedgerow.hubs.cache import Cache
from hedgerow.hubs.config.tasks import Hub, Question, read_hub
from hedgerow.hubs.model_output.faults import SUM_TOLERANCE, without_faults
from hedgerow.hubs.model_output.files import ModelFile, find_model_files
from hedgerow.hubs.model_output.forecasts import Forecasts, read_forecasts
from hedgerow.hubs.model_output.models import Models, choose_models
from hedgerow.hubs.target_data.columns import parse_mapping
from hedgerow.hubs.target_data.files import TargetData, read_target_data
from hedgerow.tables.wording import counted

#: A target is shares of a whole if this many of its forecasts sum to 1. One team may be careless.
_NEARLY_ALL = 0.75


@dataclass(frozen=True, kw_only=True)
class Choices:
    """What the user asked of a hub."""

    model_id: str | None = None
    reference_date: str | None = None
    models: Sequence[str] = ()
    exclude: Sequence[str] = ()
    min_experts: int = 1
    target_data: Sequence[Path] = ()
    target_columns: Sequence[str] = ()
    log_scale: bool = False
    backtest: bool = False
    #: Whether scores or a report are wanted beside a submission.
    with_scores: bool = False
    baseline: str | None = None
    season: str | None = None
    horizons: Sequence[str] = ()

    @property
    def scored(self) -> bool:
        """Then every model is read, and every round is combined."""
        return self.backtest or self.with_scores


@dataclass(frozen=True)
class Season:
    """The rounds up to and including `day`."""

    hub: Hub
    choices: Choices
    day: str
    models: Models
    files: Sequence[ModelFile]
    forecasts: Forecasts
    sources: list[TargetData]
    notify: Notify

    @property
    def days(self) -> list[str]:
        """The rounds whose combined forecasts are needed. The others only teach."""
        return (
            [day for day in self.hub.rounds if day <= self.day]
            if self.choices.scored
            else [self.day]
        )

    @cached_property
    def model_ids(self) -> pl.Series:
        """Per file."""
        names = [file.model for file in self.files]
        return pl.Series("model_id", names, pl.Enum(sorted(set(names))))

    @cached_property
    def eligible(self) -> pl.DataFrame:
        return self.combinable(self.forecasts.rows)

    def combinable(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Those of the rows that go into the ensemble, each with its `request`."""
        hub, names = self.hub, self.model_ids.to_numpy().astype(str)
        allowed = np.array([np.isin(names, self.models.eligible(r, hub)) for r in hub.requests])
        request = self.forecasts.cells["request"][rows["cell"]]
        return rows.with_columns(request).filter(allowed[request, rows["file"]])

    @cached_property
    def questions(self) -> list[Question]:
        """Those answered in the last round, or in a backtest in any."""
        rows = self.eligible
        if not self.choices.backtest:
            rows = rows.filter(pl.col("file") >= [file.day for file in self.files].index(self.day))
        if rows.is_empty():
            raise InputError(f"No model to combine has a sound file for {self.day}.")
        requests = (self.hub.requests[at] for at in rows["request"].unique().sort())
        return list(dict.fromkeys(request.question for request in requests))

    def share(self, target: str) -> str | None:
        """The task id, such as a variant, over which the models' forecasts of a target sum to 1."""
        hub = self.hub
        points = (q for q in self.questions if q.output_type in ("mean", "median", "sample"))
        requests = [at for q in points if q.target == target for at in hub.requests_of(q)]
        rows = self.eligible.filter(pl.col("request").is_in(requests))
        if rows["value"].is_between(0, 1).sum() <= _NEARLY_ALL * rows.height:
            return None
        for name in (n for n in hub.series if n != "horizon" and n not in hub.target_keys):
            others = [other for other in (*hub.task_ids, "output_type") if other != name]
            whole = self.forecasts.cells.select(pl.col("cell").min().over(others)).to_series()
            sums = rows.group_by("file", whole[rows["cell"]]).agg(pl.sum("value"), pl.len())
            is_whole = ((pl.col("value") - 1).abs() <= SUM_TOLERANCE) & (pl.col("len") > 1)
            if sums.select(is_whole.mean()).item() >= _NEARLY_ALL:
                return name
        return None


def read_season(folder: Path, choices: Choices, notify: Notify) -> Season:
    """Read the models to combine, and the others too if they are to be scored."""
    hub = read_hub(folder)
    models = choose_models(
        hub, choices.model_id, choices.models, choices.exclude, choices.baseline, notify
    )
    mapping = parse_mapping(hub, choices.target_columns)
    with Cache(folder) as cache:
        sources = read_target_data(hub, choices.target_data, mapping, cache, notify)
        files = find_model_files(hub, models.kinds if choices.scored else models.experts, notify)
        day = _choose_day(hub, [f for f in files if f.model in models.experts], choices, notify)
        files = [file for file in files if file.day <= day]
        forecasts = read_forecasts(hub, files, cache)
    forecasts = without_faults(hub, forecasts, files, models.experts, notify)
    return Season(hub, choices, day, models, files, forecasts, sources, notify)


def _choose_day(hub: Hub, files: Sequence[ModelFile], choices: Choices, notify: Notify) -> str:
    """The round asked for, or the latest in which there is something to combine."""
    sizes, asked = Counter(file.day for file in files), choices.reference_date
    day = next((day for day, each in hub.rounds.items() if each.name == asked), asked)
    if not sizes:
        raise InputError("None of the models to combine has submitted a file.")
    if day is not None and day not in sizes:
        raise InputError(
            f"No model to combine has a file for {day!r}. Give --reference-date a round from "
            f"{min(sizes)} to {max(sizes)}."
        )
    if day is not None or choices.backtest:
        return day or max(sizes)
    day = max((day for day in sizes if sizes[day] > 1), default=max(sizes))
    if later := [each for each in sizes if each > day]:
        notify(
            f"Passed over {counted(len(later), 'later round')} with only one model's file. For "
            f"the last, add --reference-date {max(later)}"
        )
    return day

"""What a hub asks for, from its `hub-config` folder.

Task ids are handled as text, spelt as `tasks.json` spells them, with NA for none.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from functools import cached_property
from math import inf
from pathlib import Path
from typing import Any

import polars as pl

from hedgerow.compiler.sources import short_hash
from hedgerow.errors import InputError
from hedgerow.hubs.config.rounds import HubRound, dating_task_id, read_rounds
from hedgerow.hubs.config.schema import NA, TARGET_DATES, as_list, column_types, listed, task_ids_of

_TIME_UNITS = {"day": "d", "week": "w", "month": "mo"}
_STRING_OR_COMMENT = re.compile(rb'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)


@dataclass(frozen=True)
class Question:
    """One target in one output type. Its forecasts share a loss, and are combined in one run."""

    target: str
    output_type: str
    #: In polars' notation. None for a target such as a season's peak, which is not a step ahead.
    time_unit: str | None

    def __str__(self) -> str:
        return f"{self.target} ({self.output_type})"


@dataclass(frozen=True)
class Sampling:
    """How many samples a task takes, and what one sample spans."""

    fewest: int
    most: float
    #: The task ids that are the same throughout a sample.
    compound: tuple[str, ...]
    longest_id: float


@dataclass(frozen=True)
class Request:
    """The tasks for which one model task of `tasks.json` asks a question, and what it allows."""

    question: Question
    #: The number of the model task, over all rounds.
    model_task: int
    #: The values of each task id that is not derived from others.
    allowed: dict[str, list[str]]
    required: dict[str, list[str]]
    #: The levels, classes or thresholds; NA for a mean, a median or samples with free names.
    output_type_ids: list[str]
    required_ids: list[str]
    is_required: bool
    minimum: float
    maximum: float
    integer: bool
    sampling: Sampling


@dataclass(frozen=True)
class Hub:
    folder: Path
    model_output: Path
    task_ids: tuple[str, ...]
    #: The task id whose value is a round's date.
    round_id: str
    #: The task ids that tell targets apart.
    target_keys: frozenset[str]
    derived: frozenset[str]
    #: Of the task ids, output_type_id and value.
    types: dict[str, pl.DataType]
    #: The target data's column of dates, if the hub names it.
    date_column: str | None
    rounds: dict[str, HubRound]
    requests: tuple[Request, ...]

    @cached_property
    def target_date(self) -> str | None:
        """The task id that says when the outcome happens."""
        others = [name for name in self.task_ids if name != self.round_id]
        dates = [name for name in others if self.types[name] == pl.Date]
        only = dates if len(dates) == 1 and "horizon" not in others else []
        return next((n for n in (*TARGET_DATES, self.date_column, *only) if n in others), None)

    @cached_property
    def series(self) -> list[str]:
        """The task ids that do not move on with the rounds."""
        moving = {self.round_id, self.target_date, *self.derived} - {"horizon"}
        return [name for name in self.task_ids if name not in moving]

    @cached_property
    def free_ids(self) -> list[str]:
        """The task ids that tell a round's tasks apart, without those that follow from others."""
        dated = self.target_date is not None and "horizon" not in self.task_ids
        return [*self.series, *[str(self.target_date)] * dated]

    def requests_of(self, question: Question) -> list[int]:
        return [at for at, request in enumerate(self.requests) if request.question == question]

    def of_request(self, name: str) -> pl.Expr:
        """An attribute of the request whose number is in the column `request`."""
        values = pl.Series(name, [getattr(request, name) for request in self.requests])
        return pl.lit(values).gather(pl.col("request"))

    def values(self, name: str) -> list[str]:
        """What a task id may be in any round."""
        return list(dict.fromkeys(v for r in self.requests for v in r.allowed.get(name, ())))

    @cached_property
    def output_type_ids(self) -> list[str]:
        return sorted({each for request in self.requests for each in request.output_type_ids})

    @property
    def spelling(self) -> object:
        """All that reading a team's file depends on. Adding rounds or places does not change it."""
        return self.task_ids, self.round_id, self.types, self.output_type_ids

    def without_rounds(self) -> "Hub":
        """What stays the same when a round is added that asks what an earlier one asked."""
        dates, requests = (self.round_id, self.target_date), {}
        for request in self.requests:
            allowed = {name: v for name, v in request.allowed.items() if name not in dates}
            undated = replace(request, model_task=0, allowed=allowed, required={})
            requests[repr(undated)] = undated
        return replace(self, rounds={}, requests=tuple(requests.values()))

    @cached_property
    def digest(self) -> str:
        """A hash of every field. Sets are sorted, as their order differs between processes."""
        values = (getattr(self, field.name) for field in fields(self))
        return short_hash(*(sorted(v) if isinstance(v, frozenset) else v for v in values))

    def spelt(self, name: str) -> pl.Expr:
        """A column of task ids or output type ids, of any type, as `tasks.json` spells them."""
        text = pl.col(name).cast(pl.String).str.strip_chars().str.replace(r"[ T]00:00:00.*", "")
        if name == "output_type_id":
            text = (
                pl.when(text.is_in(self.output_type_ids)).then(text).otherwise(spelt_number(text))
            )
        elif self.types.get(name, pl.String()).is_numeric():
            text = spelt_number(text)
        return text.replace("", NA).fill_null(NA)

    def typed(self, name: str) -> pl.Expr:
        """A column of such text in the hub's own type, with null for what does not fit it."""
        text, dtype = pl.col(name).cast(pl.String).replace(NA, None), self.types[name]
        return as_date(name) if dtype == pl.Date else text.cast(dtype, strict=False)


def as_date(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.String).str.to_date("%Y-%m-%d", strict=False)


def spelt_number(text: pl.Expr) -> pl.Expr:
    """One spelling for 1 and 1.0, and for 0.150 and 0.15000000000000002."""
    number = text.cast(pl.Float64, strict=False).round(9)
    return number.cast(pl.String).str.strip_suffix(".0").fill_null(text)


def read_hub(folder: Path) -> Hub:
    """Read a hub's configuration."""
    if not (folder / "hub-config" / "tasks.json").is_file():
        raise InputError(
            f"{folder} is not a hubverse hub: it has no hub-config/tasks.json. For a hub's "
            "forecasts in one table, use: hedgerow combine"
        )
    configs = [read_config(folder, name) for name in ("tasks", "admin", "target-data")]
    try:
        return _hub(folder, *configs)
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
        fault = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(
            f"{folder / 'hub-config'} does not follow version 2 or later of the hubverse schema: "
            f"{fault}."
        ) from None


def read_config(folder: Path, name: str) -> Any:
    """One of a hub's JSON files, which may have comments, as R's reader allows them."""
    path = folder / "hub-config" / f"{name}.json"
    try:
        return (
            json.loads(_STRING_OR_COMMENT.sub(rb"\1", path.read_bytes())) if path.exists() else {}
        )
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None


def _hub(folder: Path, config: Any, admin: Any, target_data: Any) -> Hub:
    entries, types = config["rounds"], column_types(config)
    round_id = dating_task_id(entries, types)
    tasks = [task for entry in entries for task in entry["model_tasks"]]
    task_ids = task_ids_of(tasks)
    targets = [target for task in tasks for target in task["target_metadata"]]
    target_keys = frozenset(key for target in targets for key in target["target_keys"] or ())
    if unknown := target_keys - set(task_ids):
        raise KeyError(*unknown)
    derived = {n for each in (config, *entries) for n in as_list(each.get("derived_task_ids"))}
    derived = (derived & set(task_ids)) - {round_id} - target_keys
    checked = [name for name in task_ids if name not in derived]
    return Hub(
        folder=folder,
        model_output=folder / admin.get("model_output_dir", "model-output"),
        task_ids=task_ids,
        round_id=round_id,
        target_keys=target_keys,
        derived=frozenset(derived),
        types=types,
        date_column=str(target_data.get("date_col") or "") or None,
        rounds=read_rounds(entries, round_id, admin),
        requests=tuple(r for at, task in enumerate(tasks) for r in _requests(at, task, checked)),
    )


def _requests(number: int, task: Any, task_ids: list[str]) -> Iterator[Request]:
    ids = {name: task["task_ids"].get(name) or {} for name in task_ids}
    allowed = {name: _spell(listed(values)) or [NA] for name, values in ids.items()}
    required = {name: _spell(values.get("required")) for name, values in ids.items()}
    for target in task["target_metadata"]:
        keys = {name: _spell(value) for name, value in (target["target_keys"] or {}).items()}
        unit = _TIME_UNITS[target["time_unit"]] if target["is_step_ahead"] else None
        for output_type, output in task["output_type"].items():
            names = {} if "output_type_id_params" in output else output["output_type_id"] or {}
            yield Request(
                Question(str(target["target_id"]), output_type, unit),
                model_task=number,
                allowed=allowed | keys,
                required=required,
                output_type_ids=_spell(listed(names)) or [NA],
                required_ids=_spell(names.get("required")),
                is_required=_is_required(output),
                minimum=float(output["value"].get("minimum", -inf)),
                maximum=float(output["value"].get("maximum", inf)),
                integer=output["value"]["type"] == "integer",
                sampling=_sampling(output, task_ids),
            )


def _is_required(output: Any) -> bool:
    """Before version 4 of the schema, this was said of the output type's ids."""
    ids = output.get("output_type_id_params") or output.get("output_type_id") or {}
    return bool(output.get("is_required", ids.get("is_required") or ids.get("required")))


def _sampling(output: Any, task_ids: list[str]) -> Sampling:
    if (params := output.get("output_type_id_params")) is None:
        # Before version 3, a hub listed its samples' names, and each spanned the model task.
        names = output.get("output_type_id") or {}
        return Sampling(len(names.get("required") or ()), len(listed(names)) or inf, (), inf)
    compound = params.get("compound_taskid_set")
    return Sampling(
        int(params.get("min_samples_per_task", 1)),
        float(params.get("max_samples_per_task", inf)),
        tuple(task_ids if compound is None else as_list(compound)),
        float(params.get("max_length", inf)) if params["type"] == "character" else inf,
    )


def _spell(values: Any) -> list[str]:
    texts = (
        f"{v:.9f}".rstrip("0").rstrip(".") if isinstance(v, float) else v for v in as_list(values)
    )
    return [NA if text in (None, "") else str(text) for text in texts]

"""What a hub asks for, from its `hub-config` folder.

Task ids are handled as text, spelt as `tasks.json` spells them, with NA for none.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from math import inf
from pathlib import Path
from typing import Any

import polars as pl

from hedgerow.errors import InputError
from hedgerow.hubs.schema import NA, column_types, listed

COMBINED_TYPES = ("quantile", "mean", "median", "pmf")
FILE_FORMATS = ("csv", "parquet", "arrow")
_TARGET_DATES = ("target_end_date", "target_date")
_TIME_UNITS = {"day": "d", "week": "w", "month": "mo"}


@dataclass(frozen=True)
class Question:
    """One target in one output type. Its forecasts share a loss, and are combined in one run."""

    target: str
    output_type: str
    #: The quantile levels or the classes; NA for a mean or a median.
    output_type_ids: tuple[str, ...]
    #: In polars' notation. None for a target such as a season's peak, which is not a step ahead.
    time_unit: str | None

    def __str__(self) -> str:
        return f"{self.target} ({self.output_type})"


@dataclass(frozen=True)
class Request:
    """The tasks for which one entry of `tasks.json` asks a question, and the answers it allows."""

    question: Question
    allowed: dict[str, list[str]]
    required: dict[str, list[str]]
    is_required: bool
    minimum: float
    maximum: float
    integer: bool


@dataclass(frozen=True)
class Round:
    """What a round's files look like, and when they are due."""

    task_ids: tuple[str, ...]
    file_formats: tuple[str, ...]
    #: The last day whose data it may use: its own date, or its deadline if that is earlier.
    closes: date


@dataclass(frozen=True)
class Hub:
    folder: Path
    model_output: Path
    task_ids: tuple[str, ...]
    #: The task id whose value names a round.
    round_id: str
    #: The task ids that tell targets apart.
    target_keys: frozenset[str]
    #: Of the task ids, output_type_id and value.
    types: dict[str, pl.DataType]
    #: The target data's column of dates, if the hub names it.
    date_column: str | None
    rounds: dict[str, Round]
    requests: tuple[Request, ...]

    @property
    def target_date(self) -> str | None:
        names = (name for name in (*_TARGET_DATES, self.date_column) if name != self.round_id)
        return next((name for name in names if name in self.task_ids), None)

    def requests_of(self, day: str) -> list[Request]:
        return [request for request in self.requests if day in request.allowed[self.round_id]]

    def spelt(self, name: str) -> pl.Expr:
        """A column of task ids, of any type, in the spelling of `tasks.json`."""
        text = pl.col(name).cast(pl.String).str.strip_chars().str.replace(r"[ T]00:00:00.*", "")
        is_number = self.types.get(name, pl.String()).is_numeric()
        return (spelt_number(text) if is_number else text).replace("", NA).fill_null(NA)


def spelt_number(text: pl.Expr) -> pl.Expr:
    """One spelling for 1 and 1.0, and for 0.150 and 0.15000000000000002."""
    number = text.cast(pl.Float64, strict=False).round(9)
    return number.cast(pl.String).str.strip_suffix(".0").fill_null(text)


def read_hub(folder: Path) -> Hub:
    """Read a hub's configuration."""
    config = folder / "hub-config"
    if not (config / "tasks.json").is_file():
        raise InputError(
            f"{folder} is not a hubverse hub: it has no hub-config/tasks.json. For a hub's "
            "forecasts in one table, use: hedgerow combine"
        )
    tasks, admin, target_data = (
        _read_json(config / f"{name}.json") for name in ("tasks", "admin", "target-data")
    )
    try:
        return _hub(folder, tasks, admin, target_data)
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
        raise InputError(f"{config} does not follow the hubverse schema, at {error}.") from None


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None


def _hub(folder: Path, config: Any, admin: Any, target_data: Any) -> Hub:
    entries, types = config["rounds"], column_types(config)
    round_id = entries[0]["round_id"]
    is_shared = all(e["round_id_from_variable"] and e["round_id"] == round_id for e in entries)
    if not is_shared or types[round_id] != pl.Date:
        raise InputError(
            "This hub's rounds are not named by one column of dates, so they cannot be put in "
            "order. Stack its files and use `hedgerow combine`."
        )
    tasks = [task for entry in entries for task in entry["model_tasks"]]
    task_ids = _task_ids(tasks)
    targets = [target for task in tasks for target in task["target_metadata"]]
    target_keys = frozenset(key for target in targets for key in target["target_keys"] or ())
    if unknown := target_keys - set(task_ids):
        raise KeyError(*unknown)
    return Hub(
        folder=folder,
        model_output=folder / admin.get("model_output_dir", "model-output"),
        task_ids=task_ids,
        round_id=round_id,
        target_keys=target_keys,
        types=types,
        date_column=str(target_data.get("date_col") or "") or None,
        rounds=dict(pair for entry in entries for pair in _rounds(entry, admin)),
        requests=tuple(request for task in tasks for request in _requests(task, task_ids)),
    )


def _task_ids(tasks: list[Any]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for task in tasks for name in task["task_ids"]))


def _rounds(entry: Any, admin: Any) -> Iterator[tuple[str, Round]]:
    tasks, accepted = entry["model_tasks"], entry.get("file_format", admin.get("file_format"))
    formats = tuple(kind for kind in FILE_FORMATS if kind in (accepted or ())) or FILE_FORMATS
    task_ids = _task_ids(tasks)
    for day in (day for task in tasks for day in listed(task["task_ids"][entry["round_id"]])):
        issued = date.fromisoformat(day)
        yield day, Round(task_ids, formats, min(issued, _deadline(entry, issued)))


def _deadline(entry: Any, issued: date) -> date:
    due = entry.get("submissions_due", {})
    if isinstance(due.get("end"), str):
        return date.fromisoformat(due["end"])
    return issued + timedelta(
        min(0, due["end"]) if due.get("relative_to") == entry["round_id"] else 0
    )


def _requests(task: Any, task_ids: tuple[str, ...]) -> Iterator[Request]:
    ids = {name: task["task_ids"].get(name, {}) for name in task_ids}
    allowed = {name: _spell(listed(values)) or [NA] for name, values in ids.items()}
    required = {name: _spell(values.get("required") or []) for name, values in ids.items()}
    for target in task["target_metadata"]:
        keys = {name: _spell([value]) for name, value in (target["target_keys"] or {}).items()}
        unit = _TIME_UNITS[target["time_unit"]] if target["is_step_ahead"] else None
        for output_type, output in task["output_type"].items():
            names = tuple(_spell(listed(output.get("output_type_id", {}))) or [NA])
            value = output["value"]
            yield Request(
                Question(str(target["target_id"]), output_type, names, unit),
                allowed=allowed | keys,
                required=required | {k: [v for v in keys[k] if v in required[k]] for k in keys},
                is_required=_is_required(output),
                minimum=float(value.get("minimum", -inf)),
                maximum=float(value.get("maximum", inf)),
                integer=value["type"] == "integer",
            )


def _is_required(output: Any) -> bool:
    """Before version 4 of the schema, this was said of the output type's ids."""
    ids = output.get("output_type_id_params") or output.get("output_type_id", {})
    return bool(output.get("is_required", ids.get("is_required") or ids.get("required")))


def _spell(values: list[Any]) -> list[str]:
    return [f"{v:.9f}".rstrip("0").rstrip(".") if isinstance(v, float) else str(v) for v in values]

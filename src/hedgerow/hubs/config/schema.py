"""The type of each column of a hub's files, as the hubverse derives it from `tasks.json`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import polars as pl

NA = "NA"
OUTPUT_IDS = ("output_type", "output_type_id")
TARGET_DATES = ("target_end_date", "target_date")
_DECLARED = {"integer": pl.Int32(), "double": pl.Float64(), "Date": pl.Date()}


def column_types(config: Any) -> dict[str, pl.DataType]:
    """One type for each column over all rounds, the simplest that holds every value."""
    found = defaultdict[str, set[pl.DataType]](set)
    for one in config["rounds"]:
        for task in one["model_tasks"]:
            for name, types in _types_in(task):
                found[name] |= types
    # The hubverse reads an output type's id as a date only where it is told to.
    found["output_type_id"] = {pl.String() if t == pl.Date else t for t in found["output_type_id"]}
    if (declared := config.get("output_type_id_datatype", "auto")) != "auto":
        found["output_type_id"] = {_named(declared)}
    return {name: _simplest(types) for name, types in found.items()}


def as_list(value: Any) -> list[Any]:
    """A field that may hold one value, several or none."""
    return value if isinstance(value, list) else [] if value is None else [value]


def listed(ids: Any) -> list[Any]:
    """The required and optional values of a task id or an output type."""
    return [*(ids.get("required") or ()), *(ids.get("optional") or ())]


def task_ids_of(tasks: list[Any]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for task in tasks for name in task["task_ids"]))


def _types_in(task: Any) -> Iterator[tuple[str, set[pl.DataType]]]:
    for name, ids in task["task_ids"].items():
        # A derived task id need not list its values.
        yield name, _types_of(ids) or ({pl.Date()} if name in TARGET_DATES else set())
    for output in task["output_type"].values():
        yield "value", {_named(output["value"]["type"])}
        if samples := output.get("output_type_id_params"):
            yield "output_type_id", {_named(samples["type"])}
        else:
            yield "output_type_id", _types_of(output.get("output_type_id", {}))


def _types_of(ids: Any) -> set[pl.DataType]:
    return {_type_of(value) for value in listed(ids) if value not in (NA, None, "")}


def _type_of(value: object) -> pl.DataType:
    if re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)):
        return pl.Date()
    return {int: pl.Int32(), float: pl.Float64()}.get(type(value), pl.String())


def _named(name: str) -> pl.DataType:
    return _DECLARED.get(name, pl.String())


def _simplest(types: set[pl.DataType]) -> pl.DataType:
    if len(types) == 1:
        return next(iter(types))
    return pl.Float64() if types == {pl.Int32(), pl.Float64()} else pl.String()

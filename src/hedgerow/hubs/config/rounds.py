"""A hub's rounds, each under the date that puts it in order."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import polars as pl

from hedgerow.errors import InputError
from hedgerow.hubs.config.schema import TARGET_DATES, listed, task_ids_of

FILE_FORMATS = ("csv", "parquet", "arrow")
_REMEDY = "Stack the hub's files and use `hedgerow combine`."


@dataclass(frozen=True)
class HubRound:
    """What a round's files look like, and what data it could use."""

    #: What its files' names start with: its date, or a fixed id such as round_3.
    name: str
    task_ids: tuple[str, ...]
    file_formats: tuple[str, ...]
    #: The last day whose publications it may use: its own date, or its deadline if that is earlier.
    closes: date
    last_data_date: date


def dating_task_id(entries: list[Any], types: Mapping[str, pl.DataType]) -> str:
    """The task id that names the rounds, or else the one that has one date in each round."""
    names = sorted({entry["round_id"] for entry in entries if entry["round_id_from_variable"]})
    if not names:
        dates = (n for n, dtype in types.items() if dtype == pl.Date and n not in TARGET_DATES)
        names = [name for name in dates if all(len(_days(entry, name)) == 1 for entry in entries)]
    if len(names) != 1:
        raise InputError(
            "The rounds cannot be put in order, since tasks.json dates them by "
            f"{' and by '.join(names) or 'no task id'}. {_REMEDY}"
        )
    if types[names[0]] != pl.Date:
        raise InputError(
            f"The rounds cannot be put in order, since tasks.json lists no dates for {names[0]}. "
            f"{_REMEDY}"
        )
    return str(names[0])


def read_rounds(entries: list[Any], dated_by: str, admin: Any) -> dict[str, HubRound]:
    rounds: dict[str, HubRound] = {}
    for day, found in (pair for entry in entries for pair in _rounds(entry, dated_by, admin)):
        if (first := rounds.setdefault(day, found)).name != found.name:
            raise InputError(
                f"The rounds {first.name} and {found.name} cannot be put in order, since both have "
                f"the {dated_by} {day}. {_REMEDY}"
            )
    return dict(sorted(rounds.items()))


def _rounds(entry: Any, dated_by: str, admin: Any) -> Iterator[tuple[str, HubRound]]:
    days, is_fixed = _days(entry, dated_by), not entry["round_id_from_variable"]
    if is_fixed and len(days) != 1:
        raise InputError(
            f"The round {entry['round_id']} cannot be put in order, since it has {len(days)} "
            f"values of {dated_by}. {_REMEDY}"
        )
    accepted = entry.get("file_format", admin.get("file_format"))
    formats = tuple(kind for kind in FILE_FORMATS if kind in (accepted or ())) or FILE_FORMATS
    last_data = date.fromisoformat(entry.get("last_data_date") or str(date.max))
    for day in days:
        name, closes = entry["round_id"] if is_fixed else day, _closing(entry, dated_by, day)
        yield day, HubRound(name, task_ids_of(entry["model_tasks"]), formats, closes, last_data)


def _days(entry: Any, name: str) -> set[str]:
    return {day for task in entry["model_tasks"] for day in listed(task["task_ids"].get(name, {}))}


def _closing(entry: Any, dated_by: str, day: str) -> date:
    issued, due = date.fromisoformat(day), entry.get("submissions_due", {})
    if isinstance(due.get("end"), str):
        return min(issued, date.fromisoformat(due["end"]))
    return issued + timedelta(min(0, due["end"]) if due.get("relative_to") == dated_by else 0)

"""The files in `model-output`: which there are, and what one holds."""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.grid import Notify
from hedgerow.files.limits import check_bytes
from hedgerow.hubs.config.schema import OUTPUT_IDS
from hedgerow.hubs.config.tasks import Hub
from hedgerow.tables.wording import counted

_READERS: dict[str, Callable[[bytes], pl.DataFrame]] = {
    ".csv": partial(pl.read_csv, infer_schema=False),
    ".parquet": partial(pl.read_parquet, parallel="none"),
    ".arrow": pl.read_ipc,
}
_FILES_NAMED = 3
_Job = TypeVar("_Job")
_Read = TypeVar("_Read")


@dataclass(frozen=True)
class ModelFile:
    path: Path
    model: str
    day: str


def find_model_files(hub: Hub, models: Collection[str], notify: Notify) -> list[ModelFile]:
    """The models' files, one for each model and round, in the order of the rounds."""
    found, skipped = dict[tuple[str, str], ModelFile](), []
    days = {each.name: day for day, each in hub.rounds.items()}
    for model in models:
        depth = len((folder := hub.model_output / model).parts)
        for path in sorted(folder.rglob("[!.]*"), key=str):
            if path.suffix.lower() not in _READERS:
                continue
            day = days.get(path.name.partition(f"-{model}.")[0].partition(".")[0])
            if len(path.parts) > depth + 1:
                cause = "in a subfolder, where a hub has one file for each round"
            elif day is None and f"-{model}." in path.name:
                cause = "for a round that tasks.json does not list"
            elif day is None:
                cause = "not named ROUND-MODEL, after a round and the model's folder"
            elif (day, model) in found:
                cause = "whose model has another for the same round"
            else:
                found[day, model] = ModelFile(path, model, day)
                continue
            skipped.append((str(path.relative_to(folder)), cause, ""))
    report_skipped(skipped, notify)
    return [found[key] for key in sorted(found)]


def report_skipped(files: Sequence[tuple[str, str, str]], notify: Notify) -> None:
    """One note for each cause. Each file has a name, a cause, and a detail that shows it."""
    for cause in dict.fromkeys(cause for _, cause, _ in files):
        names, _, details = zip(*(file for file in files if file[1] == cause), strict=True)
        some = ", such as" if len(names) > _FILES_NAMED else ":"
        latest = ", ".join(names[-_FILES_NAMED:]) + f" ({details[-1]})" * bool(details[-1])
        notify(f"Skipped {counted(len(names), 'file')} {cause}{some} {latest}.")


def in_parallel(read: Callable[[_Job], _Read], jobs: Sequence[_Job]) -> Iterator[_Read]:
    with ThreadPoolExecutor(min(4, pl.thread_pool_size())) as pool:
        yield from pool.map(read, jobs)


def read_model_file(hub: Hub, path: Path) -> pl.DataFrame:
    """A file's columns in the hub's order, with its values as numbers."""
    check_bytes(path.stat().st_size)
    frame = _READERS[path.suffix.lower()](path.read_bytes())
    columns = {column.name.strip(): column for column in frame}
    if missing := [name for name in ("value", *OUTPUT_IDS, hub.round_id) if name not in columns]:
        raise InputError(f"it has no column {missing[0]!r}")
    value = columns["value"]
    value = value if value.dtype.is_numeric() else value.cast(pl.String).str.strip_chars()
    columns["value"] = value.cast(pl.Float64, strict=False)
    columns["output_type"] = columns["output_type"].cast(pl.String).str.strip_chars()
    names = (*hub.task_ids, *OUTPUT_IDS, "value")
    absent = pl.Series([None], dtype=pl.String).new_from_index(0, frame.height)
    frame = pl.DataFrame({name: columns.get(name, absent) for name in names})
    if any(dtype.is_nested() or dtype == pl.Binary for dtype in frame.dtypes):
        raise InputError("it has a column that is neither text, numbers nor dates")
    if frame["output_type"].has_nulls():
        frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
    if frame.is_empty():
        raise InputError("it has no rows")
    return frame

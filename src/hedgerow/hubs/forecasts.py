"""Read the teams' files, a few at a time. One that breaks the hub's rules is named and skipped.

A season has millions of rows but few distinct *cells*, the task and output that a row answers.
So the rules are checked on the cells, and a row is only a file, a cell and a value. A task's
samples make one cell, of which only a summary is kept.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.grid import Notify
from hedgerow.files.limits import check_bytes
from hedgerow.hubs.config import Hub
from hedgerow.hubs.faults import find_faults, with_requests
from hedgerow.hubs.schema import NA
from hedgerow.tables.samples.draws import SUMMARY_LEVELS, Samples
from hedgerow.tables.wording import counted

_READERS: dict[str, Callable[[bytes], pl.DataFrame]] = {
    ".csv": partial(pl.read_csv, infer_schema=False),
    ".parquet": partial(pl.read_parquet, parallel="none"),
    ".arrow": pl.read_ipc,
}
_OUTPUT = ("output_type", "output_type_id")
_FILES_AT_ONCE, _FILES_NAMED = 64, 3
_SUMMARY = {
    "draws": pl.UInt32(),
    "low": pl.Float64(),
    "high": pl.Float64(),
    "quantiles": pl.Array(pl.Float64, len(SUMMARY_LEVELS)),
}
_Read = TypeVar("_Read")


@dataclass(frozen=True)
class Submission:
    path: Path
    model: str
    day: str


@dataclass(frozen=True)
class Forecasts:
    files: Sequence[Submission]
    #: A row per cell: the task ids, output_type, output_type_id, and the number of its `request`.
    cells: pl.DataFrame
    #: A row per forecast: file, model_id, cell and value. Samples have their mean as the value,
    #: and their place in `summaries` as `summary`.
    rows: pl.DataFrame
    #: A row per task's samples: the number of `draws`, and their `quantiles`.
    summaries: pl.DataFrame


class Skipped(defaultdict[str, list[tuple[str, str]]]):
    """Files by what is wrong with them, each with a detail that shows it."""

    def __init__(self) -> None:
        super().__init__(list)

    def report(self, notify: Notify) -> None:
        for cause, files in self.items():
            names = ", ".join(name for name, _ in files[-_FILES_NAMED:])
            earlier = f"{len(files) - _FILES_NAMED} more, " * (len(files) > _FILES_NAMED)
            detail = f" ({files[-1][1]})" * bool(files[-1][1])
            notify(f"Skipped {counted(len(files), 'file')} {cause}: {earlier}{names}{detail}.")


def find_submissions(hub: Hub, models: Collection[str], notify: Notify) -> list[Submission]:
    """The models' files, one for each model and round, in the order of the rounds."""
    found, skipped = dict[tuple[str, str], Submission](), Skipped()
    days = {each.name: day for day, each in hub.rounds.items()}
    for model in models:
        for path in sorted((folder := hub.model_output / model).rglob("[!.]*")):
            if path.suffix.lower() not in _READERS:
                continue
            name = str(path.relative_to(folder)), ""
            day = days.get(path.name.partition(f"-{model}.")[0].partition(".")[0])
            if path.parent != folder:
                skipped["in a subfolder, where a hub has one file for each round"].append(name)
            elif day is None:
                skipped["not named ROUND-MODEL, by a round in tasks.json"].append(name)
            elif (day, model) in found:
                skipped["whose model has another for the same round"].append(name)
            else:
                found[day, model] = Submission(path, model, day)
    skipped.report(notify)
    return [found[key] for key in sorted(found)]


def in_parallel(
    read: Callable[[Submission], _Read], files: Sequence[Submission]
) -> Iterator[_Read]:
    with ThreadPoolExecutor(min(4, pl.thread_pool_size())) as pool:
        yield from pool.map(read, files)


def read_forecasts(
    hub: Hub, files: Sequence[Submission], notify: Notify, output_types: Collection[str] = ()
) -> Forecasts:
    """The forecasts in all the sound files, of these output types if any are given."""
    faults, parts = dict[int, tuple[str, str]](), list[_Compact]()
    for start in range(0, len(files), _FILES_AT_ONCE):
        read = in_parallel(partial(_read, hub, output_types), files[start : start + _FILES_AT_ONCE])
        alike = defaultdict[object, dict[int, pl.DataFrame]](dict)
        for at, frames in enumerate(read, start):
            if isinstance(frames, str):
                faults[at] = "that cannot be read", frames
                continue
            for frame in frames:
                alike[*frame.dtypes,][at] = frame
        parts += [_Compact.of(frames, [*hub.task_ids, *_OUTPUT]) for frames in alike.values()]
    if not parts:
        raise InputError(f"No file can be read. {files[0].path.name}: {faults[0][1]}.")
    labels, rows, summaries = (pl.concat(each) for each in zip(*parts, strict=True))
    parts.clear()
    cells, rows = _split_cells(hub, labels, rows)
    for at, fault, row in find_faults(hub, [file.day for file in files], cells, rows, summaries):
        faults.setdefault(at, (f"with a row that {fault}", row))
    skipped = Skipped()
    for at, (cause, detail) in sorted(faults.items()):
        skipped[cause].append((files[at].path.name, detail))
    skipped.report(notify)
    rows = rows.filter(~pl.col("file").is_in(list(faults)))
    models = pl.Series([file.model for file in files], dtype=pl.Categorical)
    return Forecasts(files, cells, rows.with_columns(model_id=models[rows["file"]]), summaries)


def read_paths(hub: Hub, file: Submission, rows: pl.DataFrame) -> pl.DataFrame:
    """The draws behind a file's `rows` of samples: `cell`, and lists of `value` and of `path`."""
    draws = _load(hub, file.path).filter(output_type="sample")
    tasks = _by_task(hub, draws, pl.col("output_type_id").alias("path"))
    if tasks.height != rows.height or not np.allclose(tasks["value"].list.mean(), rows["value"]):
        raise InputError(f"{file.path} changed while the hub was being read. Run this again.")
    return tasks.with_columns(rows["cell"])


def _load(hub: Hub, path: Path) -> pl.DataFrame:
    """A file's columns in the hub's order, with its values as numbers."""
    check_bytes(path.stat().st_size)
    frame = _READERS[path.suffix.lower()](path.read_bytes())
    columns = {column.name.strip(): column for column in frame}
    if missing := [name for name in ("value", *_OUTPUT, hub.round_id) if name not in columns]:
        raise InputError(f"it has no column {missing[0]!r}")
    value = columns["value"]
    value = value if value.dtype.is_numeric() else value.cast(pl.String).str.strip_chars()
    columns["value"] = value.cast(pl.Float64, strict=False)
    columns["output_type"] = columns["output_type"].cast(pl.String).str.strip_chars()
    names = (*hub.task_ids, *_OUTPUT, "value")
    absent = pl.Series([None], dtype=pl.String).new_from_index(0, frame.height)
    frame = pl.DataFrame({name: columns.get(name, absent) for name in names})
    if any(dtype.is_nested() or dtype == pl.Binary for dtype in frame.dtypes):
        raise InputError("it has a column that is neither text, numbers nor dates")
    if frame["output_type"].has_nulls():
        frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
    if frame.is_empty():
        raise InputError("it has no rows")
    return frame


def _read(hub: Hub, output_types: Collection[str], file: Submission) -> list[pl.DataFrame] | str:
    """A file's rows and a summary of its samples, or why it cannot be read."""
    try:
        frame = _load(hub, file.path)
        if output_types:
            frame = frame.filter(pl.col("output_type").is_in(output_types))
        if not (is_draw := frame["output_type"].eq_missing("sample")).any():
            return [frame]
        return [frame.filter(~is_draw), _summarised(hub, frame.filter(is_draw))]
    except (InputError, OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        return str(error).splitlines()[0][:80]


def _by_task(hub: Hub, draws: pl.DataFrame, other: pl.Expr) -> pl.DataFrame:
    tasks = draws.group_by(key=draws.select(hub.task_ids).hash_rows(), maintain_order=True)
    return tasks.agg("value", other).drop("key")


def _summarised(hub: Hub, draws: pl.DataFrame) -> pl.DataFrame:
    tasks = _by_task(
        hub, draws.with_columns(pl.col("value").fill_null(np.nan)), pl.col(hub.task_ids).first()
    )
    value = pl.col("value").list
    return tasks.select(
        *hub.task_ids,
        output_type=pl.lit("sample"),
        output_type_id=pl.lit(NA),
        value=value.mean(),
        draws=value.len(),
        low=value.min(),
        high=value.max(),
        quantiles=Samples.of(tasks["value"]).quantiles(),
    )


class _Compact(NamedTuple):
    """Some files with columns of the same types. Each set of labels is kept once, under a `key`."""

    labels: pl.DataFrame
    rows: pl.DataFrame
    summaries: pl.DataFrame

    @classmethod
    def of(cls, frames: dict[int, pl.DataFrame], labels: list[str]) -> "_Compact":
        rows = pl.concat(frames.values())
        file = np.repeat(np.array(list(frames), np.uint32), [f.height for f in frames.values()])
        key, sampled = rows.select(labels).hash_rows().alias("key"), "draws" in rows
        distinct = rows.select(key, *labels)[key.arg_unique()]
        return cls(
            distinct.cast(dict.fromkeys(labels, pl.String)).cast({pl.String: pl.Categorical}),
            rows.select(key, "value", file=file, sampled=sampled),
            rows.select(*_SUMMARY) if sampled else pl.DataFrame(schema=_SUMMARY),
        )


def _split_cells(
    hub: Hub, labels: pl.DataFrame, rows: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    names = labels.columns[1:]
    spelt = labels.unique("key", maintain_order=True).with_columns(map(hub.spelt, names))
    cells = spelt.select(names).unique(maintain_order=True).with_row_index("cell")
    cell_of_key = spelt.join(cells, names).select("key", "cell")
    summary = pl.when("sampled").then(pl.col("sampled").cum_sum() - 1)
    rows = rows.join(cell_of_key, "key", maintain_order="left")
    return with_requests(hub, cells), rows.select("file", "cell", "value", summary=summary)

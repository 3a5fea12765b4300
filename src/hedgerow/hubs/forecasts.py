"""Read the teams' files, a few at a time. One that breaks the hub's rules is named and skipped.

A season has millions of rows but few distinct *cells*, the task and output that a row answers.
So the rules are checked on the cells, and a row is only a file, a cell and a value. A task's
samples make one cell, of which only a summary is kept.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.grid import Notify
from hedgerow.hubs.config import Hub
from hedgerow.hubs.faults import find_faults, with_requests
from hedgerow.hubs.model_files import ModelFile, in_parallel, read_model_file
from hedgerow.hubs.schema import NA, OUTPUT_IDS
from hedgerow.hubs.skipped import Skipped
from hedgerow.tables.samples.draws import SUMMARY_LEVELS, Samples
from hedgerow.tables.wording import first_line

_FILES_AT_ONCE = 64
_SUMMARY = {
    "draws": pl.UInt32(),
    "low": pl.Float64(),
    "high": pl.Float64(),
    "quantiles": pl.Array(pl.Float64, len(SUMMARY_LEVELS)),
}


@dataclass(frozen=True)
class Forecasts:
    files: Sequence[ModelFile]
    #: A row per cell: the task ids, output_type, output_type_id, and the number of its `request`.
    cells: pl.DataFrame
    #: A row per forecast: file, model_id, cell and value. Samples have their mean as the value,
    #: and their place in `summaries` as `summary`.
    rows: pl.DataFrame
    #: A row per task's samples: the number of `draws`, and their `quantiles`.
    summaries: pl.DataFrame


def read_forecasts(
    hub: Hub, files: Sequence[ModelFile], notify: Notify, output_types: Collection[str] = ()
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
        parts += [_Compact.of(frames, [*hub.task_ids, *OUTPUT_IDS]) for frames in alike.values()]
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


def read_paths(hub: Hub, file: ModelFile, rows: pl.DataFrame) -> pl.DataFrame:
    """The draws behind a file's `rows` of samples: `cell`, and lists of `value` and of `path`."""
    draws = read_model_file(hub, file.path).filter(output_type="sample")
    tasks = _by_task(hub, draws, pl.col("output_type_id").alias("path"))
    if tasks.height != rows.height or not np.allclose(tasks["value"].list.mean(), rows["value"]):
        raise InputError(f"{file.path} changed while the hub was being read. Run this again.")
    return tasks.with_columns(rows["cell"])


def _read(hub: Hub, output_types: Collection[str], file: ModelFile) -> list[pl.DataFrame] | str:
    """A file's rows and a summary of its samples, or why it cannot be read."""
    try:
        frame = read_model_file(hub, file.path)
        if output_types:
            frame = frame.filter(pl.col("output_type").is_in(output_types))
        if not (is_draw := frame["output_type"].eq_missing("sample")).any():
            return [frame]
        return [frame.filter(~is_draw), _summarised(hub, frame.filter(is_draw))]
    except (InputError, OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        return first_line(error)[:80]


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

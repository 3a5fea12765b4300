"""The teams' forecasts, read a round at a time.

A season has millions of rows but few distinct *cells*, the task and output that a row answers.
So a row is kept as only a file, a cell and a value. A task's samples make one cell, of which only
a summary is kept.
"""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.hubs.cache import Cache
from hedgerow.hubs.config.schema import NA, OUTPUT_IDS
from hedgerow.hubs.config.tasks import Hub
from hedgerow.hubs.model_output.files import ModelFile, in_parallel, read_model_file
from hedgerow.shapes import Integers, offsets
from hedgerow.tables.samples.draws import SUMMARY_LEVELS, Samples
from hedgerow.tables.wording import first_line

_ROW = {"file": pl.UInt32(), "value": pl.Float64()}
_SAMPLE = _ROW | {
    "cell": pl.UInt32(),
    "draws": pl.UInt32(),
    "low": pl.Float64(),
    "high": pl.Float64(),
    "quantiles": pl.Array(pl.Float64, len(SUMMARY_LEVELS)),
}


class Forecasts(NamedTuple):
    #: A row per `cell`: the task ids, output_type, output_type_id, and its task's first cell as
    #: `task`. Once checked, it has the number of its `request` too.
    cells: pl.DataFrame
    #: file, cell and value. Samples have their mean as the value.
    rows: pl.DataFrame
    #: The rows of samples again, with the number of `draws`, their range and their `quantiles`.
    samples: pl.DataFrame
    #: By a file's number: why it could not be read.
    unread: dict[int, str]


class _Reading(NamedTuple):
    forecasts: Forecasts
    #: Whether the files' bytes alone decided it. A failure of the disk or the system may pass.
    will_last: bool


def read_forecasts(hub: Hub, files: Sequence[ModelFile], cache: Cache) -> Forecasts:
    """Files are read whole, so that whether one is sound never depends on what is asked of it."""

    def recall(files: list[ModelFile]) -> Forecasts:
        paths = [file.path for file in files]
        facts = hub.spelling, [path.suffix for path in paths]
        read = partial(_read_round, hub, files)
        return cache.recall(read, paths, facts, lambda found: found.will_last).forecasts

    rounds = [list(own) for _, own in groupby(files, lambda file: file.day)]
    return _end_to_end(list(in_parallel(recall, rounds)), [*map(len, rounds)])


def tabulate(hub: Hub, frames: Sequence[tuple[int, pl.DataFrame]]) -> Forecasts:
    """From frames of a hub's columns, each with the number of its file."""
    names = [*hub.task_ids, *OUTPUT_IDS]
    parts = [pl.DataFrame(schema=dict.fromkeys(names, pl.String()) | _ROW)]
    for at, frame in frames:
        columns = [each.cast(pl.String) if each.name in names else each for each in frame]
        file = pl.Series("file", np.full(len(frame), at, np.uint32))
        parts.append(pl.DataFrame([*columns, file]))
    table = pl.concat(parts, how="diagonal")
    key = table[names].hash_rows()
    first, cell = key.arg_unique(), pl.col("cell")
    cells = table[names][first].select(map(hub.spelt, names)).with_row_index("cell")
    # The rows of a second spelling go to the cell of the first.
    cells = cells.with_columns(same=cell.min().over(names), task=cell.min().over(hub.task_ids))
    cell_of_row = key.replace_strict(key[first], cells["same"]).cast(pl.UInt32)
    table = table.drop(names).with_columns(cell=cell_of_row)
    samples = table.drop_nulls("draws") if "draws" in table else table.clear()
    samples = pl.concat([pl.DataFrame(schema=_SAMPLE), samples], how="diagonal")
    return Forecasts(cells.drop("same"), table["file", "cell", "value"], samples, {})


def read_paths(hub: Hub, file: ModelFile, rows: pl.DataFrame) -> pl.DataFrame:
    """The draws behind a file's `rows` of samples: `cell`, and lists of `value` and of `path`."""
    draws = read_model_file(hub, file.path).filter(output_type="sample")
    tasks = _by_task(hub, draws, pl.col("output_type_id").alias("path"))
    if tasks.height != rows.height or not np.allclose(tasks["value"].list.mean(), rows["value"]):
        raise InputError(f"{file.path} changed while the hub was being read. Run this again.")
    return tasks.with_columns(rows["cell"])


def _read_round(hub: Hub, files: Sequence[ModelFile]) -> _Reading:
    frames, unread, will_last = list[tuple[int, pl.DataFrame]](), {}, True
    for at, file in enumerate(files):
        try:
            frames += [(at, part) for part in _read(hub, file)]
        except (InputError, OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as e:
            unread[at] = first_line(e)[:80]
            will_last &= isinstance(e, InputError | pl.exceptions.PolarsError)
    return _Reading(tabulate(hub, frames)._replace(unread=unread), will_last)


def _read(hub: Hub, file: ModelFile) -> list[pl.DataFrame]:
    """A file's rows, and a summary of its samples."""
    frame = read_model_file(hub, file.path)
    if not (is_draw := frame["output_type"].eq_missing("sample")).any():
        return [frame]
    return [frame.filter(~is_draw), _summarised(hub, frame.filter(is_draw))]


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


def _end_to_end(rounds: Sequence[Forecasts], sizes: Sequence[int]) -> Forecasts:
    """Each round numbers its own files and cells from 0. `sizes` are their numbers of files."""
    cells, rows, samples, unread = zip(*rounds, strict=True)
    first_file, first_cell = offsets(np.array(sizes)), offsets(np.array([*map(len, cells)]))

    def stacked(parts: Sequence[pl.DataFrame], **firsts: Integers) -> pl.DataFrame:
        heights = [*map(len, parts)]
        return pl.concat(parts, rechunk=True).with_columns(
            pl.col(name) + first[:-1].astype(np.uint32).repeat(heights)
            for name, first in firsts.items()
        )

    return Forecasts(
        stacked(cells, cell=first_cell, task=first_cell),
        stacked(rows, file=first_file, cell=first_cell),
        stacked(samples, file=first_file, cell=first_cell),
        {int(first_file[n]) + at: why for n, own in enumerate(unread) for at, why in own.items()},
    )

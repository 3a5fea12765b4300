"""Read the teams' files. One that breaks the hub's rules is named and skipped.

A season has millions of rows but few distinct *cells*, the task and output that a row answers.
So the rules are checked on the cells, and a row is only a file, a cell and a value.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.grid import Notify
from hedgerow.files.limits import check_bytes
from hedgerow.hubs.config import COMBINED_TYPES, Hub, spelt_number
from hedgerow.hubs.faults import find_faults

_READERS: dict[str, Callable[[bytes], pl.DataFrame]] = {
    ".csv": partial(pl.read_csv, infer_schema=False),
    ".parquet": pl.read_parquet,
    ".arrow": pl.read_ipc,
}
_OUTPUT = ("output_type", "output_type_id")


@dataclass(frozen=True)
class Submission:
    path: Path
    model: str
    day: str


@dataclass(frozen=True)
class Forecasts:
    #: A row per cell: the task ids, output_type, output_type_id, and the number of its `request`.
    cells: pl.DataFrame
    #: A row per forecast: model_id, value, and the number of its `cell`.
    rows: pl.DataFrame

    def rows_of(self, cells: pl.Series, facts: pl.DataFrame) -> pl.DataFrame:
        """The forecasts in these cells, each beside its cell's row of `facts`."""
        places = pl.repeat(None, self.cells["cell"][-1] + 1, dtype=pl.UInt32, eager=True)
        places = places.scatter(cells, pl.int_range(len(cells), dtype=pl.UInt32, eager=True))
        rows = self.rows.with_columns(cell=places.gather(self.rows["cell"])).drop_nulls("cell")
        return rows.drop("cell").hstack(facts[rows["cell"]])


def find_submissions(hub: Hub, models: Sequence[str], notify: Notify) -> list[Submission]:
    """The models' files, one for each model and round."""
    found = dict[tuple[str, str], Submission]()
    for model in models:
        for path in sorted((hub.model_output / model).iterdir()):
            day = path.name[:10]
            if path.suffix.lower() not in _READERS or day.startswith("."):
                continue
            if day not in hub.rounds:
                notify(f"Skipped {path.name}: its name does not start with a round in tasks.json.")
            elif path.name.partition(".")[0] not in (f"{day}-{model}".partition(".")[0], day):
                notify(f"Skipped {path.name}: it is not named after its folder, {model}.")
            elif (model, day) in found:
                notify(f"Skipped {path.name}: {found[model, day].path.name} is for the same round.")
            else:
                found[model, day] = Submission(path, model, day)
    return list(found.values())


def read_forecasts(hub: Hub, files: Sequence[Submission], notify: Notify) -> Forecasts:
    """The forecasts in all the sound files."""
    check_bytes(sum(file.path.lstat().st_size for file in files))
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        read = list(pool.map(lambda file: _read(hub, file.path), files))
    faults = {at: fault for at, fault in enumerate(read) if isinstance(fault, str)}
    frames = {at: frame for at, frame in enumerate(read) if not isinstance(frame, str)}
    if not frames:
        raise InputError(f"No file can be read. {files[0].path.name}: {faults[0]}.")
    cells, rows = _split_cells(hub, frames)
    for at, fault in find_faults(hub, [file.day for file in files], cells, rows):
        faults.setdefault(at, fault)
    for at, fault in sorted(faults.items()):
        notify(f"Skipped {files[at].path.name}: {fault}.")
    rows = rows.filter(~pl.col("file").is_in(list(faults)))
    cells = cells.filter(pl.col("cell").is_in(rows["cell"].unique().implode()))
    models = pl.Series([file.model for file in files], dtype=pl.Categorical)
    return Forecasts(cells, rows.select("cell", "value", model_id=models.gather(rows["file"])))


def _read(hub: Hub, path: Path) -> pl.DataFrame | str:
    """A file's labels as categories and its values as numbers, or what is wrong with it."""
    labels = [*hub.task_ids, *_OUTPUT]
    try:
        frame = _READERS[path.suffix.lower()](path.read_bytes())
        if missing := [name for name in ("value", *_OUTPUT, hub.round_id) if name not in frame]:
            return f"it has no column {missing[0]!r}"
        if frame["output_type"].has_nulls():
            frame = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
        absent = pl.Series([None], dtype=pl.String).new_from_index(0, frame.height)
        text = {name: frame.get_column(name, default=absent).cast(pl.String) for name in labels}
        columns = {name: column.cast(pl.Categorical) for name, column in text.items()}
        frame = pl.DataFrame(columns | {"value": frame["value"].cast(pl.Float64, strict=False)})
    except (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        return f"it cannot be read ({str(error).splitlines()[0][:80]})"
    return frame if frame.height else "it has no rows"


def _split_cells(hub: Hub, frames: dict[int, pl.DataFrame]) -> tuple[pl.DataFrame, pl.DataFrame]:
    labels = [*hub.task_ids, *_OUTPUT]
    # Samples' ids are free, and would make a cell of every row.
    label = pl.when(pl.col("output_type") != "sample").then("output_type_id")
    rows = pl.concat(frames.values(), rechunk=True).with_columns(label)
    key = rows.select(pl.col(labels).to_physical()).hash_rows().to_frame("key")
    first = key.to_series().arg_unique()
    spelt = _spelt(hub, rows[first].select(labels))
    cells = spelt.unique(maintain_order=True).with_row_index("cell")
    cell_of_key = key[first].with_columns(spelt.join(cells, labels, maintain_order="left")["cell"])
    file = np.repeat(np.array(list(frames), np.uint32), [frame.height for frame in frames.values()])
    found = key.join(cell_of_key, "key", maintain_order="left")
    return _with_requests(hub, cells), found.select("cell", file=file, value=rows["value"])


def _spelt(hub: Hub, labels: pl.DataFrame) -> pl.DataFrame:
    label, is_level = pl.col("output_type_id"), pl.col("output_type") == "quantile"
    text = labels.select(*map(hub.spelt, labels.columns))
    return text.with_columns(pl.when(is_level).then(spelt_number(label)).otherwise(label))


def _with_requests(hub: Hub, cells: pl.DataFrame) -> pl.DataFrame:
    matches = []
    for at, request in enumerate(hub.requests):
        question = request.question
        allowed = request.allowed | {"output_type": [question.output_type]}
        if question.output_type in COMBINED_TYPES:
            allowed["output_type_id"] = list(question.output_type_ids)
        fits = (pl.col(name).is_in(values) for name, values in allowed.items())
        matches.append(pl.when(*fits).then(at))
    return cells.with_columns(request=pl.coalesce(matches))

"""From combined forecasts to a file that the hub accepts."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.reading import read_file
from hedgerow.hubs.config.schema import NA
from hedgerow.hubs.config.tasks import Hub


def submission_path(hub: Hub, model_id: str, day: str) -> Path:
    """Where the hub expects this model's one file of the round: by choice a CSV."""
    folder, formats = hub.model_output / model_id, hub.rounds[day].file_formats
    stem = f"{hub.rounds[day].name}-{model_id}"
    # An earlier one may be in another format, or have a compression's name before its extension.
    earlier = (p for p in sorted(folder.glob(f"{stem}.*")) if p.suffix[1:] in formats)
    return next(earlier, folder / f"{stem}.{formats[0]}")


@contextmanager
def making_room(path: Path) -> Iterator[None]:
    """Make a file's folder, and take it away again if nothing comes to be in it."""
    is_new = not path.parent.exists()
    path.parent.mkdir(exist_ok=True)
    try:
        yield
    finally:
        if is_new and not any(path.parent.iterdir()):
            path.parent.rmdir()


def check_replaceable(path: Path, rows: pl.DataFrame) -> None:
    """An earlier submission may give way only if the new rows have all its output types."""
    kinds: set[str] = set()
    with suppress(InputError, pl.exceptions.ColumnNotFoundError):
        kinds = set(read_file(path).frame["output_type"].drop_nulls())
    if others := sorted(kinds - set(rows["output_type"])):
        raise InputError(
            f"{path} holds {' and '.join(others)} rows, which a new submission would lose. Move "
            "it away, or write somewhere else with -o."
        )


def check_model_id(model_id: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_]+-[A-Za-z0-9_]+", model_id):
        raise InputError(
            f"--model-id is a team and a model joined by one hyphen, such as myteam-hedgerow, "
            f"each of letters, digits and _. {model_id!r} is not."
        )


def within_limits(hub: Hub, value: pl.Expr) -> pl.Expr:
    """Values of the type and range that the `request` beside each allows."""
    rounded = pl.when(hub.of_request("integer")).then(value.round()).otherwise(value)
    return rounded.clip(hub.of_request("minimum"), hub.of_request("maximum"))


def typed(hub: Hub, rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with the column types that the hub's schema implies."""
    labels = (hub.typed(name) for name in (*hub.task_ids, "output_type_id"))
    return rows.with_columns(*labels, pl.col("^value$").cast(hub.types["value"]))


def write_submission(rows: pl.DataFrame, path: Path) -> None:
    """Write the rows exactly as `tasks.json` spells them, with no marks for spreadsheets."""
    if path.suffix == ".csv":
        whole = pl.col(pl.Float64).cast(pl.String).str.strip_suffix(".0")
        rows.with_columns(whole).write_csv(path, null_value=NA)
    elif path.suffix == ".arrow":
        rows.write_ipc(path, compat_level=pl.CompatLevel.oldest())
    else:
        rows.write_parquet(path)

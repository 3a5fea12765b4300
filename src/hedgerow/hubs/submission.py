"""From combined forecasts to a file that the hub accepts."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.reading import read_table
from hedgerow.hubs.config import COMBINED_TYPES, Hub, Question
from hedgerow.hubs.schema import NA
from hedgerow.hubs.season import Season, cell_keys


def submission_path(hub: Hub, model_id: str, day: str) -> Path:
    """Where the hub expects this model's one file of the round: by choice a CSV."""
    folder, formats = hub.model_output / model_id, hub.rounds[day].file_formats
    # An earlier one may be in another format, or have a compression's name before its extension.
    earlier = (p for p in sorted(folder.glob(f"{day}-{model_id}.*")) if p.suffix[1:] in formats)
    return next(earlier, folder / f"{day}-{model_id}.{formats[0]}")


@contextmanager
def making_room(path: Path) -> Iterator[None]:
    """Make the submission's folder, and take it away again if nothing comes to be in it."""
    is_new = not path.parent.exists()
    path.parent.mkdir(exist_ok=True)
    try:
        yield
    finally:
        if is_new and not any(path.parent.iterdir()):
            path.parent.rmdir()


def check_replaceable(path: Path) -> None:
    """An earlier submission may give way only if all its output types can be made again."""
    kinds: set[str] = set()
    with suppress(InputError, pl.exceptions.ColumnNotFoundError):
        kinds = set(read_table([path])["output_type"].drop_nulls())
    if others := sorted(kinds & {"sample", "cdf"}):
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


def to_rows(season: Season, question: Question, table: pl.DataFrame) -> pl.DataFrame:
    """A result's table as the hub's rows, with values inside the limits that it sets."""
    hub = season.hub
    limits = pl.DataFrame(
        [(r.minimum, r.maximum, r.integer) for r in hub.requests],
        schema=["minimum", "maximum", "integer"],
        orient="row",
    )
    keys = [name for name in table.columns if name not in ("combined", "outcome")]
    cells = season.cells(question)
    found = cell_keys(hub, table).join(cells, keys, nulls_equal=True, maintain_order="left")
    rounded = pl.when("integer").then(pl.col("combined").round()).otherwise("combined")
    return (
        found.hstack(limits[found["request"]])
        .drop_nulls("combined")
        .select(
            *hub.task_ids, "output_type", "output_type_id", value=rounded.clip("minimum", "maximum")
        )
    )


def gaps(hub: Hub, day: str, rows: pl.DataFrame) -> Iterator[str]:
    """What the hub requires of this round that no combination can give."""
    for request in hub.requests_of(day):
        required = {k: v for k, v in request.required.items() if v and k != hub.round_id}
        is_mandatory = all(required.get(key) for key in hub.target_keys)
        if not request.is_required:
            continue
        question = request.question
        targeted = (pl.col(key).is_in(request.allowed[key]) for key in hub.target_keys)
        given = rows.filter(pl.lit(True), *targeted)
        if given.is_empty() and not is_mandatory:
            continue
        given = given.filter(output_type=question.output_type)
        if question.output_type not in COMBINED_TYPES or given.is_empty():
            yield f"The hub requires {question}, which this file lacks. Add it before submitting."
            continue
        for name, values in required.items():
            if lacking := sorted(set(values) - set(given[name])):
                yield f"The hub requires {name} {lacking[0]} for {question}, but no model gave it."


def typed(hub: Hub, rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with the column types that the hub's schema implies."""
    return rows.with_columns(pl.col(pl.String).replace(NA, None)).with_columns(
        pl.col(name).str.to_date("%Y-%m-%d") if dtype == pl.Date else pl.col(name).cast(dtype)
        for name, dtype in hub.types.items()
    )


def write_submission(rows: pl.DataFrame, path: Path) -> None:
    """Write the rows exactly as `tasks.json` spells them, with no marks for spreadsheets."""
    if path.suffix == ".csv":
        whole = pl.col(pl.Float64).cast(pl.String).str.strip_suffix(".0")
        rows.with_columns(whole).write_csv(path, null_value=NA)
    elif path.suffix == ".arrow":
        rows.write_ipc(path, compat_level=pl.CompatLevel.oldest())
    else:
        rows.write_parquet(path)

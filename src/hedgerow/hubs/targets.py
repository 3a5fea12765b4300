"""What happened, from a hub's `target-data` folder, and when it could first be known."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.grid import Notify
from hedgerow.files.reading import read_table
from hedgerow.hubs.config import FILE_FORMATS, Hub, Question
from hedgerow.tables.cells.numbers import parse_numbers
from hedgerow.tables.cells.times import parse_times

_VALUE_COLUMNS = ("observation", "oracle_value", "value")


@dataclass(frozen=True)
class TargetData:
    name: str
    paths: list[Path]
    #: Task ids, `outcome`, and perhaps `observed_on`, output_type, output_type_id and as_of.
    table: pl.DataFrame

    @property
    def has_vintages(self) -> bool:
        """An oracle's as_of only dates the one version that it holds."""
        dates = self.table.get_column("as_of", default=pl.Series())
        return dates.n_unique() > 1 and not self.name.startswith("oracle-output")


def read_target_data(hub: Hub, path: Path | None, notify: Notify) -> list[TargetData]:
    """The hub's tables of outcomes, the best first: one with every vintage, then the oracle's."""
    folder = hub.folder / "target-data"
    standard = [*folder.glob("oracle-output*"), *folder.glob("time-series*")]
    places = [path] if path else [p for p in standard if p.stem in ("oracle-output", "time-series")]
    found = [_read(hub, place, notify) for place in places if _files_in(place) or place == path]
    if not found and (others := _files_in(folder)):
        if len(others) > 1:
            names = ", ".join(other.name for other in others[:6])
            raise InputError(f"Say with --target-data which file holds the outcomes: {names}.")
        found = [_read(hub, others[0], notify)]
    return sorted(found, key=lambda data: not data.has_vintages)


def with_timing(hub: Hub, question: Question, tasks: pl.DataFrame) -> pl.DataFrame:
    """Add the date that each task is about, and the first date when its outcome may be `known`."""
    issued = pl.col(hub.round_id).str.to_date("%Y-%m-%d")
    if question.time_unit is None or not (hub.target_date or "horizon" in tasks):
        return tasks.with_columns(observed_on=pl.lit(None, pl.Date), known=pl.lit(None, pl.Date))

    def after(steps: int) -> pl.Expr:
        horizon = pl.col("horizon").cast(pl.Int64, strict=False)
        return issued.dt.offset_by((horizon + steps).cast(pl.String) + question.time_unit)

    date = pl.col(hub.target_date).str.to_date(strict=False) if hub.target_date else after(0)
    earliest = after(1) if "horizon" in tasks else date.dt.offset_by(f"1{question.time_unit}")
    over = _in_time_for(hub, date.dt.offset_by("1d"))
    return tasks.with_columns(observed_on=date, known=pl.max_horizontal(earliest, over))


def _in_time_for(hub: Hub, day: pl.Expr) -> pl.Expr:
    """`day`, put off until after every round whose submissions had closed before it."""
    rounds = sorted(hub.rounds)
    closes = pl.Series([hub.rounds[name].closes for name in rounds]).cum_min(reverse=True)
    after = pl.Series([None, *rounds]).str.to_date().dt.offset_by("1d")
    missed = pl.lit(closes).search_sorted(day)
    return pl.when(day.is_not_null()).then(pl.max_horizontal(day, pl.lit(after).gather(missed)))


def _as_rounds_saw_it(hub: Hub, table: pl.DataFrame) -> pl.DataFrame:
    """Put off each as_of likewise. Of the versions that then share a date, the last counts."""
    if "as_of" not in table:
        return table
    version = table.drop("outcome").columns
    table = table.with_columns(published="as_of", as_of=_in_time_for(hub, pl.col("as_of")))
    latest = pl.col("published").max().over(version)
    return table.filter(pl.col("published").eq_missing(latest)).drop("published")


def find_outcomes(
    hub: Hub, question: Question, tasks: pl.DataFrame, sources: Sequence[TargetData]
) -> tuple[TargetData, pl.DataFrame] | None:
    """The first source with outcomes for these tasks, and the tasks joined to its values."""
    for source in sources:
        table = _outcomes_for(hub, question, source.table)
        if table is not None:
            keys = [name for name in table.columns if name in tasks]
            asked = _as_rounds_saw_it(hub, table.join(tasks, keys, "semi"))
            if (found := tasks.join(asked, keys).drop_nulls("outcome")).height:
                return source, found
    return None


def _outcomes_for(hub: Hub, question: Question, table: pl.DataFrame) -> pl.DataFrame | None:
    if question.output_type == "pmf":
        if "output_type_id" not in table:
            return None
        happened = table.filter(
            pl.col("outcome") == 1, pl.col("output_type_id").is_in(question.output_type_ids)
        )
        table = happened.with_columns(outcome="output_type_id")
    if "output_type" in table:
        kinds = (
            ["pmf"] if question.output_type == "pmf" else ["quantile", "mean", "median", "sample"]
        )
        table = table.filter(pl.col("output_type").is_in(kinds))
    return table.drop("output_type", "output_type_id", strict=False).unique(maintain_order=True)


def _files_in(place: Path) -> list[Path]:
    paths = sorted(place.rglob("*")) if place.is_dir() else [place]
    return [path for path in paths if path.suffix.lower()[1:] in FILE_FORMATS and path.is_file()]


def _read(hub: Hub, place: Path, notify: Notify) -> TargetData:
    paths = _files_in(place) if place.is_dir() else [place]
    parts = [_with_partitions(read_table([path], notify=notify), path, place) for path in paths]
    try:
        return TargetData(place.name, paths, _tidy(hub, pl.concat(parts, how="diagonal_relaxed")))
    except ValueError as error:
        raise InputError(f"Cannot use {place}. {error}") from None


def _with_partitions(table: pl.DataFrame, path: Path, root: Path) -> pl.DataFrame:
    """Add the columns that a partitioned data set keeps in its folders' names."""
    pairs = (part.split("=", 1) for part in path.relative_to(root).parts[:-1] if "=" in part)
    return table.with_columns(pl.lit(unquote(v)).alias(k) for k, v in pairs if k not in table)


def _tidy(hub: Hub, table: pl.DataFrame) -> pl.DataFrame:
    # Beside a horizon, a round's date says when the outcome was forecast, not when it happened.
    by_round = {hub.round_id, "horizon"} <= {*table.columns} & {*hub.task_ids}
    date = None if by_round else _one_of(table, [hub.target_date, hub.date_column, "date", "time"])
    value = _one_of(table, _VALUE_COLUMNS)
    _check_targets_are_told_apart(hub, table)
    labels = {*hub.task_ids, "output_type", "output_type_id"} - {date, hub.target_date}
    return table.select(
        *(hub.spelt(name) for name in table.columns if name in labels),
        *([_dates(table["as_of"])] if "as_of" in table else []),
        *([_dates(table[date]).alias("observed_on")] if date else []),
        outcome=parse_numbers(table[value]),
    )


def _check_targets_are_told_apart(hub: Hub, table: pl.DataFrame) -> None:
    stepwise = [r for r in hub.requests if r.question.time_unit and r.question.output_type != "pmf"]
    for key in hub.target_keys - set(table.columns):
        if len({value for request in stepwise for value in request.allowed[key]}) > 1:
            raise InputError(f"The hub has several targets, so it needs a column {key!r}.")


def _one_of(table: pl.DataFrame, names: Sequence[str | None]) -> str:
    wanted = [name for name in dict.fromkeys(names) if name]
    for name in wanted:
        if name in table:
            return name
    raise InputError(f"It needs a column called {' or '.join(wanted)}.")


def _dates(column: pl.Series) -> pl.Series:
    times = parse_times(column)
    if times.dtype != pl.Datetime and times.null_count() < len(times):
        raise InputError(f"Column {column.name!r} does not hold dates.")
    return times.cast(pl.Date)

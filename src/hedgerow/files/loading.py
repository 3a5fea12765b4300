"""From paths to the frames and options that the table interface takes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.grid import Table
from hedgerow.files.pairing import in_step
from hedgerow.files.paths import expand
from hedgerow.files.ragged import EndsInOutcome
from hedgerow.files.reading import STANDARD_STREAM, read_file, stack
from hedgerow.tables.cells.numbers import shared_decimal_mark
from hedgerow.tables.options import Names, Options, several
from hedgerow.tables.reshape import TableInput
from hedgerow.tables.roles.headers import Headers, plain
from hedgerow.tables.rows.outcomes import maybe_the_outcome

_Part = tuple[Path, Table]
_Paths = Sequence[tuple[Path, dict[str, str]]]


class FileOptions(NamedTuple):
    """Where the tables lie in their files. A state gives its earlier runs' as the `usual` ones."""

    sheets: Sequence[str] = ()
    outcomes_sheets: Sequence[str] = ()
    encoding: str | None = None

    @property
    def of_outcomes(self) -> "FileOptions":
        """For reading the outcomes alone, as one would the forecasts."""
        return FileOptions(self.outcomes_sheets, (), self.encoding)


UNSAID = FileOptions()


def load(
    files: Sequence[Path],
    outcomes: Sequence[Path],
    options: Options,
    *,
    sheets: Sequence[str] = (),
    outcomes_sheets: Sequence[str] = (),
    encoding: str | None = None,
    usual: FileOptions = UNSAID,
) -> TableInput:
    """Read and stack the forecasts and the outcomes, and settle their decimal mark."""
    if [*files, *outcomes].count(STANDARD_STREAM) > 1:
        raise InputError("Standard input can be read only once. Give the other table as a file.")
    notes: list[str] = []
    apart = bool(outcomes or outcomes_sheets)

    def read(
        paths: _Paths, names: Sequence[str], usual_names: Sequence[str], ends: EndsInOutcome
    ) -> Iterator[_Part]:
        reading = partial(read_file, encoding=encoding, usual_encoding=usual.encoding)
        places: Sequence[str | None] = names or usual_names or (None,)
        for path, labels in paths:
            for name in places:
                sheet = name if names else None
                table = reading(
                    path, sheet, usual_sheet=name, notify=notes.append, ends_in_outcome=ends
                )
                yield path, _labelled(table, path, labels)
                if not (names or table.other_sheets):
                    break

    ends_in_outcome, paths = partial(_ends_in_outcome, options.outcome), [*expand(files)]
    parts = [*read(paths, sheets, usual.sheets, lambda names: not apart and ends_in_outcome(names))]
    tables = [stack([table for _, table in parts])]
    if outcomes:
        paths = [*expand(outcomes)]
    elif not outcomes_sheets:  # Those workbooks that have the usual sheet of outcomes.
        books = {path for path, table in parts if {*usual.outcomes_sheets} & {*table.other_sheets}}
        paths = [(path, labels) for path, labels in paths if path in books]
    if paths:
        beside = read(paths, outcomes_sheets, usual.outcomes_sheets, ends_in_outcome)
        tables.append(stack([table for _, table in beside]))
    frames = [table.frame for table in tables]
    labels = {
        name
        for role in ("series", "item", "ignore", "keep")
        for name in several(getattr(options, role))
    }
    figures = [frame.drop(labels, strict=False) for frame in frames]
    semicolons = any(table.semicolons for table in tables)
    decimal = options.decimal or shared_decimal_mark(figures, semicolons=semicolons)
    options = replace(options, decimal=decimal)
    if len(tables) == 1:
        _check_outcome_not_renamed(parts, options)
        return TableInput(frames[0], None, options, tuple(notes))
    if any(table.blanks for table in tables) and not _share_a_key(frames[0], frames[1], options):
        frames = [*in_step(*tables)]
    return TableInput(frames[0], frames[1], options, tuple(notes))


def load_any(
    frame: Any,
    outcomes: Any,
    options: Options,
    sheets: Names,
    encoding: str | None,
    usual: FileOptions = UNSAID,
) -> tuple[Any, Any, Options, tuple[str, ...]]:
    """As `load`, where either table may be in memory already."""
    files, beside = _paths(frame), _paths(outcomes)
    if files:
        read = load(files, beside, options, sheets=several(sheets), encoding=encoding, usual=usual)
        outcomes = read.outcomes if beside or outcomes is None else outcomes
        return read.frame, outcomes, read.options, read.notes
    if beside:
        read = load(beside, (), options, encoding=encoding, usual=usual.of_outcomes)
        return frame, read.frame, read.options, read.notes
    return frame, outcomes, options, ()


def _paths(given: object) -> list[Path]:
    """A list of words may be a column of outcomes, such as home and away, but not of file names."""
    if isinstance(given, str | PathLike):
        return [Path(given)]
    names = given if isinstance(given, list | tuple) else ()
    are_files = all(
        isinstance(name, str | PathLike) and Path(name).suffix[1:2].isalpha() for name in names
    )
    return [*map(Path, names)] if are_files else []


def _ends_in_outcome(outcome: str | None, names: list[str]) -> bool:
    """A state remembers the outcome's name, so a run may have none to go by."""
    if outcome is not None:
        return plain(names[-1]) == plain(outcome)
    return {"outcome", "y"}.isdisjoint(map(plain, names[:-1]))


def _labelled(table: Table, path: Path, labels: dict[str, str]) -> Table:
    """The table with a column for each {name} in its path."""
    for name in filter(Headers(table.frame.columns).find, labels):
        raise InputError(f"{path} has a column {name!r}. Write * for {{{name}}} in the path.")
    frame = table.frame.with_columns(pl.lit(value).alias(name) for name, value in labels.items())
    return table._replace(frame=frame[[*labels, *table.frame.columns]])


def _share_a_key(frame: pl.DataFrame, outcomes: pl.DataFrame, options: Options) -> bool:
    """Whether a column may join the tables. A state's roles are not known yet, so any may."""
    others = options.series, "series", options.outcome or "outcome", options.ignore, options.keep
    keys = {*map(plain, frame.columns), "time", "target_time"}
    keys -= {plain(name) for names in others for name in several(names)}
    return outcomes.width > 1 and not keys.isdisjoint(map(plain, outcomes.columns))


def _check_outcome_not_renamed(parts: list[_Part], options: Options) -> None:
    """Among stacked files, outcomes under another name would become an expert's forecasts."""
    outcome = plain(options.outcome or "outcome")
    headers = [{plain(name): name for name in part.frame.columns} for _, part in parts]
    usual = {name for names in headers if outcome in names for name in names}
    if not usual or options.experts is not None:
        return
    usual.update(map(plain, options.aside))
    for (path, _), names in zip(parts, headers, strict=True):
        if new := [written for name, written in names.items() if name not in usual]:
            raise InputError(f"{path}: {maybe_the_outcome(new[0], options.outcome or outcome)}")

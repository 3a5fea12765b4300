"""From paths to the frames and options that the table interface takes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.delimited import EndsInOutcome
from hedgerow.files.grid import Notify, Table
from hedgerow.files.pairing import in_step
from hedgerow.files.paths import expand
from hedgerow.files.reading import STANDARD_STREAM, read_file, stack
from hedgerow.tables.cells.numbers import shared_decimal_mark
from hedgerow.tables.options import Options, several
from hedgerow.tables.reshape import TableInput
from hedgerow.tables.roles.headers import Headers, plain
from hedgerow.tables.rows.outcomes import maybe_the_outcome

_Part = tuple[Path, Table]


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
    frame: Any,
    outcomes: Any,
    options: Options,
    given: FileOptions = UNSAID,
    usual: FileOptions = UNSAID,
) -> TableInput:
    """Read and stack whichever of the two are paths, and settle their decimal mark."""
    files, beside = _paths(frame), _paths(outcomes)
    if [*files, *beside].count(STANDARD_STREAM) > 1:
        raise InputError("Standard input can be read only once. Give the other table as a file.")
    notes: list[str] = []
    ends_in_outcome, apart = partial(_ends_in_outcome, options), beside or given.outcomes_sheets
    paths = expand(files)
    parts = [*_read(paths, given, usual, notes.append, None if apart else ends_in_outcome)]
    if outcomes is not None:
        paths = expand(beside)
    elif not given.outcomes_sheets:  # Those workbooks that have the usual sheet of outcomes.
        books = {path for path, table in parts if {*usual.outcomes_sheets} & {*table.other_sheets}}
        paths = [(path, labels) for path, labels in paths if path in books]
    others = [*_read(paths, given.of_outcomes, usual.of_outcomes, notes.append, ends_in_outcome)]
    tables = [stack([table for _, table in each]) for each in (parts, others) if each]
    labels = several(options.series, options.item, options.ignore, options.keep)
    figures = [table.frame.drop(labels, strict=False) for table in tables]
    semicolons = any(table.semicolons for table in tables)
    decimal = options.decimal or shared_decimal_mark(figures, semicolons=semicolons)
    frame, outcomes = tables[0].frame if parts else frame, tables[-1].frame if others else outcomes
    if not (parts and others):
        _check_outcome_not_renamed(parts or others, options)
    elif any(table.blanks for table in tables) and not _share_a_key(frame, outcomes, options):
        frame, outcomes = in_step(*tables)
    return TableInput(frame, outcomes, replace(options, decimal=decimal), tuple(notes))


def _paths(given: object) -> list[Path]:
    """A list of words may be a column of outcomes, such as home and away, but not of file names."""
    if isinstance(given, str | PathLike):
        return [Path(given)]
    names = given if isinstance(given, list | tuple) else ()
    are_files = all(
        isinstance(name, PathLike) or (isinstance(name, str) and Path(name).suffix[1:2].isalpha())
        for name in names
    )
    return [*map(Path, names)] if are_files else []


def _read(
    paths: Sequence[tuple[Path, dict[str, str]]],
    given: FileOptions,
    usual: FileOptions,
    notify: Notify,
    ends_in_outcome: EndsInOutcome,
) -> Iterator[_Part]:
    """Each sheet of each file, with a column for each {name} in its path."""
    for path, labels in paths:
        for name in given.sheets or usual.sheets or [""]:
            sheet, fallback = name if given.sheets else None, (name or None, usual.encoding)
            table = read_file(path, sheet, given.encoding, notify, ends_in_outcome, fallback)
            for label in filter(Headers(table.frame.columns).find, labels):
                raise InputError(
                    f"{path} has a column {label!r}. Write * for {{{label}}} in the path."
                )
            frame = table.frame.with_columns(pl.lit(text).alias(n) for n, text in labels.items())
            yield path, table._replace(frame=frame[[*labels, *table.frame.columns]])
            if not (given.sheets or table.other_sheets):
                break


def _ends_in_outcome(options: Options, names: list[str]) -> bool:
    """A state remembers the outcome's name, so a run may have none to go by."""
    if options.outcome is not None:
        return plain(names[-1]) == plain(options.outcome)
    return {"outcome", "y"}.isdisjoint(map(plain, names[:-1]))


def _share_a_key(frame: pl.DataFrame, outcomes: pl.DataFrame, options: Options) -> bool:
    """Whether a column may join the tables. A state's roles are not known yet, so any may."""
    others = options.series, "series", options.outcome or "outcome", options.ignore, options.keep
    keys = {*map(plain, frame.columns), "time", "target_time"} - {*map(plain, several(*others))}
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

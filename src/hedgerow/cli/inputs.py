"""From files and flags to the frames and options that the table interface takes."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from itertools import product
from pathlib import Path
from typing import Any

import polars as pl

from hedgerow.cli.flags import TableFlags, split_names
from hedgerow.errors import InputError
from hedgerow.files.grid import Table
from hedgerow.files.pairing import in_step
from hedgerow.files.reading import STANDARD_STREAM, read_file, shared_decimal_mark, stack
from hedgerow.tables.options import Options, several
from hedgerow.tables.roles.headers import plain
from hedgerow.tables.rows.outcomes import maybe_the_outcome


@dataclass(frozen=True)
class Inputs:
    """What a command was given, read and ready for `prepare` or `combine_table`."""

    frame: pl.DataFrame
    outcomes: pl.DataFrame | None
    options: Options
    #: What the readers skipped or chose.
    notes: tuple[str, ...]

    @contextmanager
    def explaining_mistakes(self) -> Iterator[None]:
        """A column may be missing because of the sheet, or the header, that was chosen."""
        try:
            yield
        except InputError as error:
            for note in self.notes:
                error.add_note(f"Note: {note}")
            raise


def load(files: Sequence[Path], flags: TableFlags) -> Inputs:
    """Read the forecasts and the outcomes."""
    if not files:
        raise InputError("Name a file of forecasts, or - for standard input. Try: hedgerow demo")
    if [*files, *(flags.outcomes or ())].count(STANDARD_STREAM) > 1:
        raise InputError("Standard input can be read only once. Give the other table as a file.")
    notes: list[str] = []

    def read(paths: Sequence[Path], sheets: Sequence[str | None] | None) -> list[Table]:
        places = product(paths, sheets or [None])
        return [read_file(path, sheet, flags.encoding, notes.append) for path, sheet in places]

    parts = read(files, flags.sheet)
    tables = [stack(parts)]
    if flags.outcomes or flags.outcomes_sheet:
        tables.append(stack(read(flags.outcomes or files, flags.outcomes_sheet)))
    frames = [table.frame for table in tables]
    options = _options(flags, frames, any(table.semicolons for table in tables))
    if len(tables) == 1:
        sources = [path for path in files for _ in flags.sheet or [""]]
        _check_outcome_not_renamed(sources, parts, options)
        return Inputs(frames[0], None, options, tuple(notes))
    if any(table.blanks for table in tables) and not _share_a_key(frames[0], frames[1], options):
        frames = [*in_step(*tables)]
    return Inputs(frames[0], frames[1], options, tuple(notes))


def _share_a_key(frame: pl.DataFrame, outcomes: pl.DataFrame, options: Options) -> bool:
    """Whether a column may join the tables. A state's roles are not known yet, so any may."""
    others = options.series, "series", options.outcome or "outcome", options.ignore, options.keep
    keys = {*map(plain, frame.columns), "time", "target_time"}
    keys -= {plain(name) for names in others for name in several(names)}
    return outcomes.width > 1 and not keys.isdisjoint(map(plain, outcomes.columns))


def _check_outcome_not_renamed(files: Sequence[Path], parts: list[Table], options: Options) -> None:
    """Among stacked files, outcomes under another name would become an expert's forecasts."""
    outcome = plain(options.outcome or "outcome")
    headers = [{plain(name): name for name in part.frame.columns} for part in parts]
    usual = {name for names in headers if outcome in names for name in names}
    if not usual or options.experts is not None:
        return
    usual.update(map(plain, (*several(options.ignore), *several(options.keep))))
    for path, names in zip(files, headers, strict=True):
        if new := [written for name, written in names.items() if name not in usual]:
            raise InputError(f"{path}: {maybe_the_outcome(new[0], options.outcome or outcome)}")


def _options(flags: TableFlags, frames: list[pl.DataFrame], semicolons: bool) -> Options:
    given: dict[str, Any] = {f.name: getattr(flags, f.name, None) for f in fields(Options)}
    for role in ("series", "item", "pool", "experts", "ignore", "keep"):
        given[role] = split_names(given[role], whole=frames[0].columns)
    labels = {name for role in ("series", "item", "ignore", "keep") for name in given[role] or ()}
    figures = [frame.drop(labels, strict=False) for frame in frames]
    given["decimal"] = flags.decimal or shared_decimal_mark(figures, semicolons=semicolons)
    given["missing"] = _codes(flags.missing)
    given["loss"] = flags.resolve_loss()
    return Options(**given)


def _codes(missing: list[str] | None) -> list[str] | None:
    """Commas part several codes, as in -999,-1, unless the whole is one number, as in -0,01."""
    numbers = [code for code in missing or () if re.fullmatch(r"-?0,\d+", code)]
    for code in missing or ():
        if code not in numbers and re.fullmatch(r"-?\d+,\d+", code):
            raise InputError(
                f"--missing {code} could be one code or two. Write {code.replace(',', '.')}, "
                "or repeat the flag."
            )
    return split_names(missing, whole=numbers)

"""The tables of outcomes in a hub's `target-data` folder, whatever their files are called."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.grid import Notify
from hedgerow.files.reading import read_file
from hedgerow.hubs.cache import Cache
from hedgerow.hubs.config.rounds import FILE_FORMATS
from hedgerow.hubs.config.tasks import Hub
from hedgerow.hubs.model_output.files import report_skipped
from hedgerow.hubs.target_data.columns import TargetColumns

_STANDARD = ("oracle-output", "time-series")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_DATE = re.compile(r"(?<!\d)(20\d\d)[-_]?(\d\d)[-_]?(\d\d)(?!\d)")


@dataclass(frozen=True)
class TargetData:
    """Files with the same columns, stacked."""

    name: str
    paths: list[Path]
    #: The columns of `TargetColumns.tidy`, and `newest`: the last date that the row's file holds.
    table: pl.DataFrame
    #: The flag that says how its columns were read, if any was guessed.
    guess: str | None
    #: The flag that would take another column for as_of.
    remedy: str

    @property
    def has_vintages(self) -> bool:
        """An oracle's as_of only dates the one version that it holds."""
        dates = self.table.get_column("as_of", default=pl.Series())
        return dates.n_unique() > 1 and not self.name.startswith("oracle-output")


def read_target_data(
    hub: Hub, places: Sequence[Path], mapping: Mapping[str, str], cache: Cache, notify: Notify
) -> list[TargetData]:
    """The hub's tables of outcomes, the best first: those with vintages, then the standard ones."""
    # Many hubs add a round to tasks.json each week, which is no reason to read every vintage again.
    reader = _Reader(hub.without_rounds(), mapping, cache, notify)
    folder = hub.folder / "target-data"
    standard = [p for p in sorted(folder.glob("*")) if p.stem in _STANDARD and _files_in(p)]
    found = [data for place in standard * (not places) for data in reader.read([place], True)]
    if places or not any(data.has_vintages for data in found):
        used = [path for data in found for path in data.paths]
        found += reader.read(places or [folder] * folder.is_dir(), False, besides=used)
    if unused := [column for column in mapping.values() if column not in {*reader.headers, ""}]:
        raise InputError(f"--target-columns names {unused[0]!r}, which the target data lacks.")
    return sorted(found, key=lambda data: (not data.has_vintages, "as_of" in data.table))


@dataclass(frozen=True)
class _Reader:
    hub: Hub
    mapping: Mapping[str, str]
    cache: Cache
    notify: Notify
    #: Of all the files that were read.
    headers: set[str] = field(default_factory=set)

    def read(
        self, places: Sequence[Path], is_standard: bool, besides: Sequence[Path] = ()
    ) -> list[TargetData]:
        """A folder may hold tables of other things, such as populations, which are skipped."""
        groups = defaultdict[frozenset[str], list[TargetData]](list)
        skipped, failures = [], []
        for place in places:
            for path in _files_in(place) if place.is_dir() else [place]:
                try:
                    if path not in besides:
                        data = self._file(path, place, is_standard)
                        groups[frozenset(data.table.columns)].append(data)
                except InputError as error:
                    failures.append(InputError(f"Cannot use {path}. {error}"))
                    skipped.append((path.name, "of target data that cannot be used", str(error)))
                    if is_standard or path == place:
                        raise failures[-1] from None
        if not besides:
            if failures and not groups:
                raise failures[-1]
            report_skipped(skipped, self.notify)
        return [_stacked(parts, places[0].name * is_standard) for parts in groups.values()]

    def _file(self, path: Path, root: Path, is_standard: bool) -> TargetData:
        def read() -> tuple[TargetData, list[str], list[str]]:
            notes: list[str] = []
            table = _with_partitions(read_file(path, notify=notes.append).frame, path, root)
            self.headers.update(table.columns)  # Even if it turns out to be of no use.
            return self._tidied(table, path, root, is_standard), table.columns, notes

        facts = self.hub.digest, self.mapping, path, root, is_standard
        data, headers, notes = self.cache.recall(read, [path], facts)
        self.headers.update(headers)
        for note in notes:
            self.notify(note)
        return data

    def _tidied(self, table: pl.DataFrame, path: Path, root: Path, is_standard: bool) -> TargetData:
        is_trusted = is_standard or path.stem in _STANDARD
        columns = TargetColumns(self.hub, table, path, is_trusted, self.mapping)
        table = columns.tidy()
        dates = table.drop_nulls("outcome").get_column("observed_on", default=pl.Series([None]))
        newest = dates.cast(pl.Date).to_frame().max().item()
        table = table.with_columns(newest=pl.lit(newest, pl.Date))
        day = _date_in(path.relative_to(root.parent))
        if day and newest and day >= newest and not (is_standard or "as_of" in table):
            # A file that is named after the last date in it is taken to be out a step later.
            units = {request.question.time_unit for request in self.hub.requests}
            step = next((f"1{unit}" for unit in ("mo", "w") if unit in units), "1d")
            table = table.with_columns(
                named=pl.lit(day).dt.offset_by(step if day == newest else "0d")
            )
        remedy = columns.flag(as_of=next(iter(columns.spare), "COLUMN"))
        guess = columns.flag() if columns.is_guessed else None
        return TargetData(path.name, [path], table, guess, remedy)


def _stacked(parts: list[TargetData], name: str) -> TargetData:
    last = parts[-1]
    name = name or last.name + f" and {len(parts) - 1} more" * (len(parts) > 1)
    table = pl.concat((part.table for part in parts), how="diagonal")
    if "named" in table:  # Files with dates in their names are vintages, if there are several.
        table = (
            table.rename({"named": "as_of"})
            if table["named"].n_unique() > 1
            else table.drop("named")
        )
    return TargetData(name, [part.paths[0] for part in parts], table, last.guess, last.remedy)


def _files_in(place: Path) -> list[Path]:
    paths = sorted(place.rglob("[!.]*")) if place.is_dir() else [place]
    return [path for path in paths if path.suffix.lower()[1:] in FILE_FORMATS and path.is_file()]


def _date_in(path: Path) -> date | None:
    for part in reversed(path.parts):
        for found in _DATE.findall(part * ("=" not in part))[::-1]:
            with suppress(ValueError):
                return date(*map(int, found))
    return None


def _with_partitions(table: pl.DataFrame, path: Path, root: Path) -> pl.DataFrame:
    """Add the columns that a partitioned data set keeps in its folders' names."""
    pairs = (part.split("=", 1) for part in path.relative_to(root).parts[:-1] if "=" in part)
    return table.with_columns(
        pl.lit(None if value == _HIVE_NULL else unquote(value), pl.String).alias(name)
        for name, value in pairs
        if name not in table
    )

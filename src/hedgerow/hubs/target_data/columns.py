"""Which column of a file of target data is what. A guess is made only if it has no rival."""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from hedgerow.errors import InputError
from hedgerow.hubs.config.schema import NA, OUTPUT_IDS, TARGET_DATES
from hedgerow.hubs.config.tasks import Hub, Request, as_date
from hedgerow.tables.cells.numbers import parse_numbers
from hedgerow.tables.cells.times import parse_times

_VALUES = ("observation", "oracle_value", "value")
_ROWS_TRIED = 2000


def parse_mapping(hub: Hub, pairs: Iterable[str]) -> dict[str, str]:
    """What --target-columns says: a column for each of some names."""
    mapping = {n.strip(): column.strip() for n, _, column in (p.partition("=") for p in pairs)}
    names = ["date", "as_of", "observation", *hub.series, hub.round_id, *_targets(hub)]
    if unknown := [name for name in mapping if name not in names]:
        raise InputError(
            f"--target-columns takes NAME=COLUMN, and {unknown[0]!r} is none of the names: "
            f"{', '.join(names)}."
        )
    return mapping


@dataclass
class TargetColumns:
    """One file's columns, by the names that --target-columns takes."""

    hub: Hub
    table: pl.DataFrame
    path: Path
    #: The hubverse's own files may leave out any task id that their outcomes do not depend on.
    is_standard: bool
    given: Mapping[str, str]
    found: dict[str, str] = field(default_factory=dict)
    doubts: dict[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.found = {name: c for name, c in self.given.items() if c in self.table or not c}
        hub = self.hub
        for name in ("as_of", *OUTPUT_IDS, *hub.series):
            self._by_name(name, [name])
        self._by_name("observation", _VALUES)
        # Beside a horizon, a round's date says when the outcome was forecast, not when it happened.
        if not ("horizon" in self.found and hub.round_id in self.table):
            self._by_name("date", [hub.target_date, hub.date_column, *TARGET_DATES, "date", "time"])
        self._by_name(hub.round_id, [hub.round_id])
        by_round = "horizon" in self.found or (
            hub.target_date is None and hub.series == hub.free_ids
        )
        if not (by_round and hub.round_id in self.found):
            self._guess("date", self._holding(lambda name: self._share(as_date(name)) == 1))
        for name in hub.series:
            self._guess_task_id(name)
        self._guess_values()
        if self.doubts:
            raise InputError(self._question())

    def tidy(self) -> pl.DataFrame:
        """Task ids, `outcome`, and perhaps observed_on, as_of, output_type and output_type_id."""
        hub, table = self.hub, self.table
        found = {name: column for name, column in self.found.items() if column}
        labels = [name for name in (*hub.series, hub.round_id, *OUTPUT_IDS) if name in found]
        dates = {"date": "observed_on", "as_of": "as_of"}
        keys = pl.DataFrame(
            [table[found[name]].alias(name) for name in labels]
            + [
                _dates(table[found[name]]).alias(new)
                for name, new in dates.items()
                if name in found
            ]
        ).with_columns(map(self._spelt, labels))
        targets = _targets(hub)
        parts = [
            keys.with_columns(
                *(
                    pl.lit(targets[name].allowed[key][0]).alias(key)
                    for key in sorted(hub.target_keys)
                )
                if name in targets
                else (),
                outcome=parse_numbers(table[column]),
            )
            for name, column in found.items()
            if name == "observation" or name in targets
        ]
        return pl.concat(parts).cast({pl.String: pl.Categorical})

    def flag(self, **more: str) -> str:
        """The flag that would read the file as it was read, or as `more` says."""
        pairs = (
            f"{n}={c}" for n, c in (self.found | more).items() if n != c and n not in OUTPUT_IDS
        )
        return f"--target-columns {shlex.quote(','.join(pairs))}"

    @property
    def is_guessed(self) -> bool:
        usual = {"date": ("date", *TARGET_DATES, self.hub.date_column), "observation": _VALUES}
        return any(
            c not in (n, self.given.get(n), *usual.get(n, ())) for n, c in self.found.items()
        )

    @property
    def spare(self) -> list[str]:
        return [name for name in self.table.columns if name not in self.found.values()]

    def _spelt(self, name: str) -> pl.Expr:
        """A spreadsheet, or a reader of CSV files, turns location 06 into 6."""
        values = self.hub.values(name)
        padded = {str(int(v)): v for v in values if v.isdecimal() and str(int(v)) not in values}
        return self.hub.spelt(name).replace(padded)

    def _by_name(self, role: str, names: Iterable[str | None]) -> None:
        spare = {name.lower(): name for name in self.spare}
        for name in names:
            if name and name.lower() in spare:
                self.found.setdefault(role, spare[name.lower()])

    def _guess(self, role: str, candidates: list[str]) -> None:
        if role in self.found:
            return
        if len(candidates) == 1:
            self.found[role] = candidates[0]
        else:
            self.doubts[role] = candidates

    def _holding(self, test: Callable[[str], bool]) -> list[str]:
        return [name for name in self.spare if self.table[name].count() and test(name)]

    def _share(self, parsed: pl.Expr) -> float:
        """The share of a column's cells that are not empty and that `parsed` can read."""
        (name,) = set(parsed.meta.root_names())
        cells = self.table.select(self.hub.spelt(name)).filter(pl.col(name) != NA).head(_ROWS_TRIED)
        return float(cells.select(parsed.is_not_null().mean()).item() or 0)

    def _guess_task_id(self, name: str) -> None:
        values = [value for value in self.hub.values(name) if value != NA]
        if name in self.found or name == "horizon":
            return
        candidates = self._holding(
            lambda column: (
                not self._is_numeric(column)
                and self.table[column].cast(pl.String).is_in(values).any()
            )
        )
        if candidates or (
            len(values) > 1 and not (self.is_standard or name in self.hub.target_keys)
        ):
            self._guess(name, candidates)

    def _is_numeric(self, name: str) -> bool:
        return self._share(pl.col(name).cast(pl.Float64, strict=False)) == 1

    def _guess_values(self) -> None:
        """One column of outcomes, or one for each target. A file's name may say its target."""
        targets = _targets(self.hub)
        if not self.found.keys().isdisjoint(targets):
            self.found.pop("observation", None)
            return
        numeric = [] if "observation" in self.found else self._holding(self._is_numeric)
        told_apart = self.hub.target_keys <= self.found.keys()
        if told_apart or len(targets) < 2:
            self._guess("observation", numeric)
        elif "observation" in self.found:
            named = _named_by(self.path.stem, targets) or _named_by(self.path.parent.name, targets)
            if len(named) == 1:
                self.found[named[0]] = self.found.pop("observation")
            else:
                self.doubts |= {key: [] for key in self.hub.target_keys - self.found.keys()}
        else:
            for target in targets:
                self._guess(target, [c for c in numeric if _named_by(c, targets) == [target]])
            if numeric and set(numeric).isdisjoint(self.spare):
                self.doubts = {name: c for name, c in self.doubts.items() if name not in targets}

    def _question(self) -> str:
        spare = [c for c in self.spare if not any(c in each for each in self.doubts.values())]
        spare.sort(key=self._is_numeric)
        guesses = {}
        for name, candidates in self.doubts.items():
            is_value = name == "observation" or name in _targets(self.hub)
            fitting = [c for c in spare if self._is_numeric(c) == is_value] or ["COLUMN"]
            guesses[name] = next(iter(candidates or fitting))
            spare = [column for column in spare if column != guesses[name]]
        return (
            f"It is not clear which column holds {' or '.join(map(repr, self.doubts))}, among "
            f"{', '.join(self.table.columns)}. Check and add: {self.flag(**guesses)}"
        )


def _targets(hub: Hub) -> dict[str, Request]:
    """The targets whose outcomes are numbers in a time series."""
    stepwise = (r for r in hub.requests if r.question.time_unit and r.question.output_type != "pmf")
    return {request.question.target: request for request in stepwise}


def _named_by(text: str, targets: Iterable[str]) -> list[str]:
    """The targets that share with the text a word that no other target has."""

    def words(name: str) -> set[str]:
        return set(re.findall(r"[a-z]+", name.lower()))

    holders = ([target for target in targets if word in words(target)] for word in words(text))
    return sorted({each[0] for each in holders if len(each) == 1})


def _dates(column: pl.Series) -> pl.Series:
    times = parse_times(column, wall_clock=True)
    if times.dtype != pl.Datetime and times.null_count() < len(times):
        raise InputError(f"Column {column.name!r} does not hold dates.")
    return times.cast(pl.Date)

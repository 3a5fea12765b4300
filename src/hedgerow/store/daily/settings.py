"""What a file remembers about its table: the rule, the loss, and every option."""

import json
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.loading import FileOptions
from hedgerow.losses import Loss
from hedgerow.rounds.shadows import Shadows, Spell
from hedgerow.rules import Extras, Rule
from hedgerow.shapes import Floats
from hedgerow.store import recipes
from hedgerow.store.daily.checkpoint import Position
from hedgerow.tables.extras import ends_of, extras_of
from hedgerow.tables.options import Options, several, spell
from hedgerow.tables.roles.headers import plain
from hedgerow.tables.roles.patterns import unlisted
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.columns import Columns
from hedgerow.tables.schedule import describe, wait_of
from hedgerow.tables.wording import listing, quoted
from hedgerow.timing.delay import NEXT_ROUND, Delay, parse_span
from hedgerow.timing.spans import COLUMNS
from hedgerow.timing.timetable import Timetable, after

_OPTIONS = [each.name for each in fields(Options) if each.name != "loss"]
#: The options that make the table what it is. They never change, though its experts come and go.
ROLES = [name for name in _OPTIONS if name in Roles.__annotations__ and name != "experts"]
#: The others say how to read a run's table, so a later run may change them.
READING = [name for name in _OPTIONS if name not in ROLES]
TIMES = [name for names in COLUMNS.values() for name in names]


@dataclass(frozen=True)
class Settings:
    rule: Rule
    loss: Loss
    options: Options
    """Each role under its column's real name, and the latest options for reading."""
    roles: Roles
    columns: Columns
    dates: bool
    """Whether times are dates rather than numbers."""
    others: tuple[str, ...]
    """The columns of the latest table of forecasts that were its outcome, or had no role."""
    shadows: Shadows = field(default_factory=Shadows)
    """By the ids of items. `options` keeps only the names in `shadow` that no table has had yet."""
    files: FileOptions = field(default_factory=FileOptions)

    @cached_property
    def extras(self) -> Extras:
        return extras_of(self.roles, self.columns, self.options)

    @property
    def pools(self) -> bool:
        return self.rule.pools or self.extras.pools

    @property
    def admitting_shadows(self) -> Options:
        """`experts` does not shut out those whom `shadow` names, or has named."""
        options = self.options
        if options.experts is None:
            return options
        named = *several(options.shadow), *several(spell.expert for spell in self.shadows.spells)
        return replace(options, experts=(*several(options.experts), *named))

    @property
    def method(self) -> object:
        """What a later run may change about how forecasts are combined."""
        return ends_of(self.options), self.extras, self.shadows, several(self.options.shadow)

    @property
    def timing(self) -> str:
        return f"{describe(self.roles)} None was used before it arrived."

    def describe(self) -> list[str]:
        reading = {name: several(vars(self.options)[name]) for name in READING}
        reading |= {name: several(value) for name, value in self.files._asdict().items()}
        reading["shadow"] += several(self.shadows.now)
        said = self.roles.describe() | {
            k: listing(each) for k, each in reading.items() if each and each != ("False",)
        }
        return ["; ".join(f"{name}: {value}" for name, value in said.items()), self.timing]

    def to_bytes(self) -> bytes:
        labels = self.columns.labels
        described = {
            "rule": recipes.describe(self.rule),
            "loss": recipes.describe(self.loss),
            "roles": {role: role_of(self.roles, role) for role in ROLES},
            "delay_is_column": self.roles.delay_column is not None,
            "nixtla": self.roles.nixtla,
            "reading": {name: _for_json(vars(self.options)[name]) for name in READING},
            "levels": self.columns.levels,
            "classes": self.columns.classes,
            "thresholds": self.columns.thresholds,
            "labels": None if labels is None else labels.to_list(),
            "dates": self.dates,
            "others": self.others,
            "spells": self.shadows.spells,
            "files": self.files._asdict(),
        }
        return json.dumps(described, default=str).encode()

    @classmethod
    def from_bytes(cls, data: bytes, rule: Any, loss: Any) -> Self:
        """`rule` and `loss` are what the user gave this time, or None."""
        described, said = json.loads(data), remembered_options(data)
        rule = recipes.recall("rule", described["rule"], rule)
        # The engine learns from a sample's quantiles, under a loss that is not the user's to name.
        loss = recipes.recall("loss", described["loss"], None if "sample" in said else loss)
        roles = Roles(**{k: said[k] for k in ROLES if k in said}, nixtla=described["nixtla"])
        if described["delay_is_column"]:
            roles = replace(roles, delay=None, delay_column=said["delay"])
        elif "delay" in said:
            roles = replace(roles, delay=Delay.parse(said["delay"]))
        labels = described["labels"] and pl.Series(roles.cell, described["labels"])
        levels, classes, thresholds = (
            _tuple(described.get(k)) for k in ("levels", "classes", "thresholds")
        )
        columns = Columns(levels, classes, labels, thresholds)
        options = Options(**said, loss=None if roles.sample else loss)
        others = tuple(described.get("others", [roles.outcome]))
        shadows = Shadows(tuple(Spell(*each) for each in described.get("spells", ())))
        dates, files = described["dates"], remembered_files(data)
        return cls(rule, loss, options, roles, columns, dates, others, shadows, files)

    def read_from(self, given: FileOptions, *, has_forecasts: bool) -> Self:
        """With what a run said of its files. If it had only outcomes, any sheet was theirs."""
        if not has_forecasts:
            given = FileOptions((), given.outcomes_sheets or given.sheets, given.encoding)
        said: Any = {name: value for name, value in given._asdict().items() if value}
        return replace(self, files=self.files._replace(**said))

    def given(self, options: Options) -> Self:
        """These settings for a run with `options`, which must not contradict them."""
        said = {name: value for name in _OPTIONS if (value := vars(options)[name]) is not None}
        for role in ROLES:
            if role in said and not self._agrees(role, said[role]):
                raise contradiction(role, role_of(self.roles, role), said[role])
        # Another zone would move every instant.
        if (zone := self.options.time_zone) and said.get("time_zone", zone) != zone:
            raise contradiction("time_zone", zone, options.time_zone)
        # A day's outcomes need not show every category, so those first listed stand.
        if several(options.columns) == tuple(map(unlisted, several(self.options.columns))):
            said.pop("columns", None)
        changed, roles = {name: said[name] for name in READING if name in said}, self.roles
        if "delay" in said and self.options.delay is None:  # The user confirms the default.
            changed, roles = changed | {"delay": 1}, replace(roles, delay=NEXT_ROUND)
        return replace(self, roles=roles, options=replace(self.options, **changed))

    def numbers(self, times: pl.Series) -> pl.Series:
        """Parsed times as the file keeps them: dates in microseconds since 1970."""
        if times.count() and (times.dtype == pl.Datetime) != self.dates:
            raise InputError(
                f"Column {times.name!r} has {quoted(times.drop_nulls()[0])}, but the state's times "
                f"are {'dates' if self.dates else 'numbers'}. Write them as before, or describe "
                f"them with {spell('time_format')}."
            )
        return times.to_physical().cast(pl.Float64)

    def spans(self, parsed: pl.DataFrame, *roles: str) -> list[pl.Series]:
        """Likewise, those of these roles' columns that `parsed` has."""
        return [
            self.numbers(parsed[name].alias(getattr(self.roles, role) or role)).alias(name)
            for role in roles
            for name in COLUMNS[role]
            if name in parsed
        ]

    def times(self, numbers: pl.Series) -> pl.Series:
        """The reverse. An infinity says that no time was given."""
        if not self.dates:
            return numbers
        return numbers.cast(pl.Int64, strict=False).cast(pl.Datetime("us"))

    def with_times(self, logged: pl.DataFrame) -> pl.DataFrame:
        return logged.with_columns(self.times(logged[name]) for name in TIMES if name in logged)

    def timetable(
        self, items: pl.DataFrame, past: Position | None = None, frontier: Floats | None = None
    ) -> Timetable:
        """For judged items by series and time, whose outcomes serve no round up to `frontier`."""
        series, arrival = items["series"].to_numpy(), items["arrival"].fill_null(np.inf).to_numpy()
        if frontier is not None:
            arrival = np.maximum(arrival, after(frontier[series]))
        turns = past.turns[series] if past and frontier is not None else 0
        items = self.with_times(items).with_columns(arrival=arrival, past_turns=turns)
        return Timetable(items, wait_of(self.roles), past.evidence if past else None)

    def _agrees(self, role: str, value: Any) -> bool:
        roles = self.roles
        if role == "round":
            return parse_span(value, role) == roles.round
        if role == "delay" and roles.delay_column is None:
            return Delay.parse(value) == wait_of(roles)
        # The columns that make up a time are kept without being asked for.
        parts = f"{roles.time},{roles.target_time}".split(",") if role == "keep" else []
        given, ours = (
            {*map(plain, [*several(each), *parts])} for each in (value, role_of(roles, role))
        )
        return given == ours


def remembered_options(data: bytes) -> dict[str, Any]:
    described = json.loads(data)
    said = described["roles"] | described["reading"]
    said = {name: _tuple(value) for name, value in said.items() if value is not None}
    for name in said.keys() - {*_OPTIONS}:
        raise InputError(f"The state uses {spell(name)}, which needs a newer hedgerow. Upgrade it.")
    return said


def remembered_files(data: bytes) -> FileOptions:
    return FileOptions(**json.loads(data).get("files", {}))


def with_option(data: bytes, name: str, value: str) -> bytes:
    described = json.loads(data)
    described["reading"][name] = value
    return json.dumps(described).encode()


def role_of(roles: Roles, role: str) -> Any:
    if role == "delay":
        return roles.delay_column or (roles.delay and (roles.delay.span or roles.delay.rounds))
    return getattr(roles, role)


def contradiction(role: str, stored: object, given: object) -> InputError:
    return InputError(
        f"The state was made with {listing(several(stored)) or 'nothing'} as {spell(role)}, not "
        f"{listing(several(given)) or 'nothing'}. That cannot change. Leave it out, or feed the "
        "whole history to a new state file."
    )


def _tuple(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _for_json(option: object) -> object:
    return option if isinstance(option, str | int | float | None) else several(option)

"""What a file remembers about its table: roles, rule, loss, and how to read values."""

import json
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import polars as pl

from hedgerow.errors import InputError
from hedgerow.losses import Loss
from hedgerow.rules import Rule
from hedgerow.store import recipes
from hedgerow.tables.options import Options, several, spell
from hedgerow.tables.roles.headers import plain
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.columns import Columns
from hedgerow.tables.wording import listing, quoted
from hedgerow.timing.delay import NEXT_ROUND, Delay, parse_span

ON_ARRIVAL = "None was used before it arrived."
#: These only say how to read a run's table, so a later run may change them.
_READING = (
    *(
        "experts",
        "ignore",
        "missing",
        "time_format",
        "time_zone",
        "decimal",
        "columns",
        "odds",
        "latest",
        "first_hour",
    ),
)
ROLES = tuple(field.name for field in fields(Options) if field.name not in (*_READING, "loss"))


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
    timing: str
    """A sentence on when outcomes are taken as known."""
    others: tuple[str, ...]
    """The columns of the latest table of forecasts that were its outcome, or had no role."""

    @property
    def reading(self) -> dict[str, object]:
        return {name: _text(getattr(self.options, name)) for name in _READING}

    def to_bytes(self) -> bytes:
        labels = self.columns.labels
        described = {
            "rule": recipes.describe(self.rule),
            "loss": recipes.describe(self.loss),
            "roles": {role: role_of(self.roles, role) for role in ROLES},
            "delay_is_column": self.roles.delay_column is not None,
            "nixtla": self.roles.nixtla,
            "reading": self.reading,
            "levels": self.columns.levels,
            "classes": self.columns.classes,
            "labels": None if labels is None else labels.to_list(),
            "dates": self.dates,
            "timing": self.timing,
            "others": self.others,
        }
        return json.dumps(described, default=str).encode()

    @classmethod
    def from_bytes(cls, data: bytes, rule: Any, loss: Any) -> Self:
        """`rule` and `loss` are what the user gave this time, or None."""
        described = json.loads(data)
        rule = recipes.recall("rule", described["rule"], rule)
        loss = recipes.recall("loss", described["loss"], loss)
        given = {role: _tuple(value) for role, value in described["roles"].items()}
        roles = Roles(**given, nixtla=described["nixtla"])
        if described["delay_is_column"]:
            roles = replace(roles, delay=None, delay_column=given["delay"])
        elif given["delay"] is not None:
            roles = replace(roles, delay=Delay.parse(given["delay"]))
        labels = described["labels"] and pl.Series(roles.cell, described["labels"])
        columns = Columns(_tuple(described["levels"]), _tuple(described["classes"]), labels)
        options = Options(**given, **described["reading"], loss=loss)
        dates, timing = described["dates"], described["timing"]
        others = tuple(described.get("others", [roles.outcome]))
        return cls(rule, loss, options, roles, columns, dates, timing, others)

    def given(self, options: Options) -> Self:
        """These settings for a run with `options`, which must not contradict them."""
        for role in ROLES:
            if (value := getattr(options, role)) is not None and not self._agrees(role, value):
                raise contradiction(role, role_of(self.roles, role), value)
        reading = {name: value for name in _READING if (value := vars(options)[name]) is not None}
        if options.delay is None or self.options.delay is not None:
            return replace(self, options=replace(self.options, **reading))
        roles, options = (
            replace(self.roles, delay=NEXT_ROUND),
            replace(self.options, delay=1, **reading),
        )
        return replace(self, roles=roles, options=options)

    def numbers(self, times: pl.Series) -> pl.Series:
        """Parsed times as the file keeps them: dates in microseconds since 1970."""
        if times.count() and (times.dtype == pl.Datetime) != self.dates:
            raise InputError(
                f"Column {times.name!r} has {quoted(times.drop_nulls()[0])}, but the state's times "
                f"are {'dates' if self.dates else 'numbers'}. Write them as before, or describe "
                f"them with {spell('time_format')}."
            )
        return times.to_physical().cast(pl.Float64)

    def times(self, numbers: pl.Series) -> pl.Series:
        return numbers.cast(pl.Int64).cast(pl.Datetime("us")) if self.dates else numbers

    def _agrees(self, role: str, value: Any) -> bool:
        roles = self.roles
        if role == "round":
            return parse_span(value, role) == roles.round
        if role == "delay" and roles.delay_column is None:
            usual = NEXT_ROUND if roles.known is roles.target_time is None else None
            return Delay.parse(value) == (roles.delay or usual)
        return {*map(plain, several(value))} == {*map(plain, several(role_of(roles, role)))}


def role_of(roles: Roles, role: str) -> Any:
    if role == "delay":
        return roles.delay_column or (roles.delay and (roles.delay.span or roles.delay.rounds))
    return getattr(roles, role)


def contradiction(role: str, stored: object, given: object) -> InputError:
    return InputError(
        f"The state was made with {listing(several(stored)) or 'nothing'} as {spell(role)}, not "
        f"{listing(several(given)) or 'nothing'}. Leave that out, or start a new state file."
    )


def _tuple(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _text(option: object) -> object:
    return option if option is None or isinstance(option, str | int) else several(option)

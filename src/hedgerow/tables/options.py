"""Everything that a user can say about a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import timedelta
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

from hedgerow.errors import InputError

if TYPE_CHECKING:
    from hedgerow.losses import Loss

Names = str | Sequence[str] | None
_OTHER_ARGUMENTS = (
    "rule",
    "outcomes",
    "state",
    "threads",
    "sheet",
    "encoding",
    "dry_run",
    "reissue",
)


@dataclass(frozen=True, kw_only=True)
class Options:
    """The roles of a table's columns, and how to read them. None means "not given"."""

    time: str | None = None
    """When a forecast was issued."""
    expert: str | None = None
    """Who forecast. A table with this role is long, and any other is wide."""
    forecast: str | None = None
    """What they said, in a long table."""
    outcome: str | None = None
    """What happened."""
    series: Names = None
    """What names separate problems, each with its own weights."""
    item: Names = None
    """What tells apart the forecasts of one round, which share weights."""
    target_time: str | None = None
    """The time being forecast."""
    known: str | None = None
    """The earliest `time` at which a row's outcome may be used. Null means never."""
    level: str | None = None
    """The quantile level of a forecast."""
    category: str | None = None
    """The class whose probability a forecast is."""
    threshold: str | None = None
    """The value that a forecast is the probability of not exceeding."""
    sample: str | None = None
    """The name of a draw. An expert's draws of one name make a path across a round's items."""
    pool: Names = None
    """What groups the series that may learn from one another."""
    context: Names = None
    """What is known of an item when it is forecast, and may change whom to trust."""
    row_weight: str | None = None
    """How much an item counts."""
    as_of: str | None = None
    """When an outcome's value was published."""
    round: str | timedelta | None = None
    """A duration, such as "1d", whose rows form one round."""
    latest: bool | None = None
    """Whether a round takes each expert's latest forecast. If not, its times are its items."""
    delay: int | str | timedelta | None = None
    """How long until an outcome may be used: rounds, a duration, or a column of either."""
    columns: Names = None
    """A pattern for the headers of the forecasts, such as "{expert}_q{level}"."""
    odds: bool | None = None
    """Whether the forecasts are decimal odds."""
    experts: Names = None
    """The only experts to combine."""
    ignore: Names = None
    """Columns, or experts, to leave out."""
    keep: Names = None
    """Columns to pass through to the result."""
    missing: float | str | Sequence[float | str] | None = None
    """Codes that mean "no value". An empty list says that there are none."""
    time_format: str | None = None
    """How times are written, such as "%d/%m/%Y"."""
    time_zone: str | None = None
    """The zone of the local clock, such as "Europe/Berlin". Times without one are read in it."""
    first_hour: int | None = None
    """Whether a column of hours counts from 0 or from 1."""
    decimal: str | None = None
    """The decimal mark, for numbers such as 1,234 that read both ways."""
    loss: "str | Loss | None" = None
    """By default pinball with levels, log with categories, and otherwise square."""
    intervals: float | Sequence[float] | None = None
    """The percentages of outcomes that intervals should cover."""
    shadow: Names = None
    """Experts to score, but to give no weight."""
    min_experts: int | None = None
    """An item that fewer experts forecast gets no result."""

    def refuse_distributions(
        self, where: str, roles: Sequence[str] = ("sample", "threshold")
    ) -> None:
        for role in roles:
            if getattr(self, role) is not None:
                raise InputError(
                    f"{spell(role)} does not work {where}. Combine the whole table in one call, or "
                    f"give quantiles with {spell('level')}."
                )

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Options":
        """The options from a call's keyword arguments."""
        names = [field.name for field in fields(cls)]
        for name in given.keys() - {*names}:
            nearest = get_close_matches(name, [*names, *_OTHER_ARGUMENTS], n=1, cutoff=0)[0]
            raise TypeError(f"There is no option {name!r}. Did you mean {nearest!r}?")
        # A time in several columns goes by the name that the command gives it.
        times = {
            role: ",".join(several(given.get(role))) or None for role in ("time", "target_time")
        }
        return cls(**{**given, **times})

    @property
    def mentioned(self) -> set[str]:
        """All that was given, as text. A column among it has been spoken for."""
        return {name for option in vars(self).values() for name in several(option)}

    @property
    def aside(self) -> tuple[str, ...]:
        """The columns that were left out, kept, or said to describe the items."""
        given = self.ignore, self.keep, self.context, self.row_weight
        return tuple(name for names in given for name in several(names))

    @property
    def missing_codes(self) -> tuple[str, ...]:
        return tuple(filter(None, several(self.missing)))

    @property
    def may_hold_codes(self) -> bool:
        """False once the user has said that no number stands for "no value"."""
        return self.missing is None or bool(self.missing_codes)


def several(given: object) -> tuple[str, ...]:
    """None, one or many names, as a tuple of text without repeats."""
    if given is None:
        return ()
    if isinstance(given, str) or not isinstance(given, Iterable):
        return (str(given),)
    return tuple(dict.fromkeys(map(str, given)))


def spell(option: str, value: object = ...) -> str:
    """An option as it is typed in Python and on the command line, for a message."""
    flag = "--" + option.replace("_", "-")
    if value is ...:
        return f"{option}= ({flag})"
    if isinstance(value, bool):
        return f"{option}={value} ({flag if value else '--no-' + flag[2:]})"
    if not isinstance(value, str):
        return f"{option}={value} ({flag} {value})"
    word = f'"{value}"' if not value or {*value} & {*" {|"} else value
    return f'{option}="{value}" ({flag} {word})'

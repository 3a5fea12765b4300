"""Everything that a user can say about a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import timedelta
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

from hedgerow.errors import InputError

if TYPE_CHECKING:
    from hedgerow.losses import Loss

Names = str | Sequence[str] | None
_OTHERS = "rule", "outcomes", "state", "threads", "sheet", "encoding", "dry_run", "reissue"


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments of `combine_table` that describe a table. None means "not given"."""

    time: str | None = None
    expert: str | None = None
    forecast: str | None = None
    outcome: str | None = None
    series: Names = None
    item: Names = None
    target_time: str | None = None
    known: str | None = None
    level: str | None = None
    category: str | None = None
    threshold: str | None = None
    sample: str | None = None
    pool: Names = None
    context: Names = None
    row_weight: str | None = None
    as_of: str | None = None
    round: str | timedelta | None = None
    latest: bool | None = None
    delay: int | str | timedelta | None = None
    columns: Names = None
    odds: bool | None = None
    experts: Names = None
    ignore: Names = None
    keep: Names = None
    missing: float | str | Sequence[float | str] | None = None
    time_format: str | None = None
    time_zone: str | None = None
    first_hour: int | None = None
    decimal: str | None = None
    loss: "str | Loss | None" = None
    intervals: float | Sequence[float] | None = None
    shadow: Names = None
    min_experts: int | None = None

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
            nearest = get_close_matches(name, [*names, *_OTHERS], n=1, cutoff=0)[0]
            raise TypeError(f"There is no option {name!r}. Did you mean {nearest!r}?")
        # A time in several columns goes by the name that the command gives it.
        times = {
            role: ",".join(several(given.get(role))) or None for role in ("time", "target_time")
        }
        return cls(**{**given, **times})

    @property
    def mentioned(self) -> set[str]:
        """All that was given, as text. A column among it has been spoken for."""
        return set(several(*vars(self).values()))

    @property
    def aside(self) -> tuple[str, ...]:
        """The columns that were left out, kept, or said to describe the items."""
        return several(self.ignore, self.keep, self.context, self.row_weight)

    @property
    def missing_codes(self) -> tuple[str, ...]:
        return tuple(filter(None, several(self.missing)))

    @property
    def may_hold_codes(self) -> bool:
        """False once the user has said that no number stands for "no value"."""
        return self.missing is None or bool(self.missing_codes)


def several(*given: object) -> tuple[str, ...]:
    """All the names in these, each of which is none, one or many, as text without repeats."""
    names: list[object] = []
    for each in given:
        names.extend(each if hasattr(each, "__iter__") and not isinstance(each, str) else [each])
    return tuple(dict.fromkeys([str(name) for name in names if name is not None]))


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

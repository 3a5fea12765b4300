"""How long an outcome waits: a number of rounds, or a span of time."""

import re
from dataclasses import dataclass
from datetime import timedelta
from numbers import Real
from typing import Self

from hedgerow.errors import InputError

#: Matches a span whose length goes by the local calendar. "24h" is always 24 hours.
BY_CALENDAR = "[dwqy]|mo"

_UNITS = {
    "us": ("us",),
    "ms": ("ms",),
    "s": ("s", "sec", "secs", "second", "seconds"),
    "m": ("m", "min", "mins", "minute", "minutes"),
    "h": ("h", "hr", "hrs", "hour", "hours"),
    "d": ("d", "day", "days"),
    "w": ("w", "wk", "week", "weeks"),
    "mo": ("mo", "month", "months"),
    "q": ("q", "quarter", "quarters"),
    "y": ("y", "yr", "year", "years"),
}
_UNIT_OF = {word: unit for unit, words in _UNITS.items() for word in words}
#: To pandas these are months, and to polars minutes and milliseconds.
_EITHER_WAY = re.compile(r"\d\s*M[Ss]?(?![A-Za-z])")


@dataclass(frozen=True)
class Delay:
    """Either `rounds` of the outcome's own series, or a `span` in polars' notation."""

    rounds: int = 0
    span: str = ""

    @classmethod
    def parse(cls, given: object) -> Self:
        """Read 3, "3", "14d", "2 weeks" or a timedelta."""
        if not isinstance(given, str | timedelta | Real):
            raise InputError(
                f"delay= (--delay) takes rounds, a duration or a column, not {given!r}."
            )
        try:
            rounds = float(given)  # type: ignore[arg-type]
        except (TypeError, ValueError):
            others = " Or give a number of rounds, or a column's name."
            return cls(span=parse_span(given, "delay", others))
        if not (rounds >= 1 and rounds.is_integer()):
            raise InputError(
                f"A delay is a whole number of rounds, at least 1, not {given}. A forecast h steps "
                "past the last known outcome has delay h, so a hub's horizon 0 has delay 1."
            )
        return cls(rounds=int(min(rounds, 2**40)))

    def __str__(self) -> str:
        return self.span or str(self.rounds)


NEXT_ROUND = Delay(rounds=1)


def parse_span(given: object, option: str, others: str = "") -> str:
    """A duration such as "2 weeks" or "1h30m", given for `option`, in polars' notation."""
    text, name = str(given), f"{option}= (--{option})"
    if isinstance(given, timedelta):
        days, rest = divmod(given, timedelta(days=1))
        text = f"{days}d" * bool(days or not rest)
        text += f"{rest // timedelta(microseconds=1)}us" * bool(rest)
    parts = re.findall(r"(\d+)\s*([a-z]+)", text.lower())
    whole = re.fullmatch(r"\s*(\d{1,12}\s*[a-zA-Z]+\s*)+", text)
    if not whole or _EITHER_WAY.search(text) or any(word not in _UNIT_OF for _, word in parts):
        raise InputError(
            f"{name}: {text!r} is not a duration. Write it like 30min, 36h, 14d, 2w or 3mo.{others}"
        )
    span = "".join(f"{int(count)}{_UNIT_OF[word]}" for count, word in parts)
    if not any(int(count) for count, _ in parts):
        raise InputError(f"{name} must be longer than {given}.")
    if re.search(rf"\d{{6}}(h|{BY_CALENDAR})", span):
        raise InputError(f"{name} of {given} is longer than any calendar.")
    return span

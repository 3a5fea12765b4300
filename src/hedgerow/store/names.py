"""The names of experts, series, keys, items and classes: their order, and their form in JSON."""

import json
from collections.abc import Callable, Collection, Hashable
from datetime import UTC, date, datetime, time, timedelta, timezone
from numbers import Integral, Real
from typing import Any
from uuid import UUID

import numpy as np

from hedgerow.errors import InputError

_MICROSECOND = timedelta(microseconds=1)
#: Each tag's type, writer and reader. A datetime is also a date, so it comes first.
_TAGS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Hashable]]] = {
    "datetime": (
        datetime,
        lambda at: (at.astimezone(UTC) if at.tzinfo else at).isoformat(),
        datetime.fromisoformat,
    ),
    "date": (date, date.isoformat, date.fromisoformat),
    "time": (time, time.isoformat, time.fromisoformat),
    "microseconds": (timedelta, lambda span: span // _MICROSECOND, _MICROSECOND.__mul__),
    "datetime64": (np.datetime64, str, np.datetime64),
    "uuid": (UUID, str, UUID),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
}


def in_order(names: Collection[Any]) -> list[Any]:
    """An order that owes nothing to the one in which they were given."""
    try:
        return sorted(names)
    except TypeError:
        return sorted(names, key=repr)


def unambiguous(name: Hashable) -> Hashable:
    """With each zone as its offset. Python cannot tell a zone's repeated hours apart."""
    if type(name) is tuple:
        return tuple(map(unambiguous, name))
    if isinstance(name, datetime) and name.tzinfo:
        return name.replace(tzinfo=timezone(name.utcoffset() or timedelta(0)), fold=0)
    return name


def encode(name: Any, *, or_text: bool = False) -> Any:
    """What JSON can hold, and `decode` turns back into an equal name, or failing that its text."""
    if name is None or isinstance(name, str) or type(name) is int:
        return name
    if isinstance(name, bool | np.bool_):
        return bool(name)
    if isinstance(name, Integral):
        return int(name)
    if isinstance(name, Real) and np.isfinite(number := float(name)):
        return int(number) if number.is_integer() else number
    if isinstance(name, tuple):
        return [encode(part, or_text=or_text) for part in name]
    for tag, (kind, write, read) in _TAGS.items():
        if isinstance(name, kind) and read(write(name)) == name:
            return {tag: write(name)}
    if or_text:
        return str(name)
    raise InputError(
        f"{name!r} cannot be stored as a name or key. Use text, a number, a date, a time, a UUID "
        "or a tuple of those."
    )


def decode(value: Any) -> Hashable:
    if isinstance(value, list):
        return tuple(map(decode, value))
    if isinstance(value, dict):
        ((tag, text),) = value.items()
        return _TAGS[tag][2](text)
    return value  # type: ignore[no-any-return]


def to_text(name: Hashable) -> str:
    return json.dumps(encode(name))


def from_text(text: str) -> Hashable:
    return decode(json.loads(text))

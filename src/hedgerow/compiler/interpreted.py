"""What `self` is when a rule runs as plain Python: for a small job, or under a debugger."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

from hedgerow.compiler.layout import Node, Region, Shape, Slot
from hedgerow.shapes import Floats

Window = tuple[Floats, int, int, int]


class _Bound:
    def __init__(self, windows: Sequence[Window]) -> None:
        self._windows = windows


def interpreted(node: Node) -> Callable[[Sequence[Window]], Any]:
    """A class with the node's methods, whose objects find its members in their windows."""
    members = {name: _attribute(member) for name, member in node.members}
    return type("Interpreted", (_Bound,), members | dict(node.methods))


def _attribute(member: Slot | Node | Callable[..., Any]) -> object:
    if isinstance(member, Node):
        kind = interpreted(member)
        return cached_property(lambda part: kind(part._windows))
    if not isinstance(member, Slot):
        return staticmethod(member)
    if member.shape is Shape.NUMBER and member.region is not Region.SETTINGS:
        return _scalar(member.region, member.at)
    return cached_property(partial(_read, member))


def _scalar(region: Region, at: int) -> property:
    def read(part: _Bound) -> float:
        array, start, _, _ = part._windows[region]
        return array[start + at]

    def write(part: _Bound, value: float) -> None:
        array, start, _, _ = part._windows[region]
        array[start + at] = value

    return property(read, write)


def _read(slot: Slot, part: _Bound) -> Any:
    array, start, stride, length = part._windows[slot.region]
    values, settings = array.reshape(-1)[start:], part._windows[Region.SETTINGS][0]
    match slot.shape:
        case Shape.ROW:
            return values[slot.at * stride :][:length]
        case Shape.NUMBER:
            return values[slot.at]
        case Shape.HEADCOUNT:
            return length
        case Shape.TAIL:
            whole_rows = values[: len(values) // stride * stride].reshape(-1, stride)
            return whole_rows[int(settings[slot.at]) :]
        case Shape.REST:
            rest = values[int(settings[slot.at]) : stride]
            return rest[: len(rest) // slot.size * slot.size].reshape(-1, slot.size)
        case Shape.TABLE:
            first, count = map(int, settings[slot.at : slot.at + 2])
            return array[first : first + count, start : start + length]
        case Shape.FIXED:
            return values[slot.at :][: slot.size]
        case Shape.SIZED:
            return values[int(settings[slot.at]) :][: int(settings[slot.at + 1])]
        case Shape.INTEGER:
            return int(values[slot.at])
        case Shape.FLAG:
            return bool(values[slot.at])

"""What `self` is under `NUMBA_DISABLE_JIT=1`, where debuggers and coverage can follow a rule."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from hedgerow.compiler.layout import Node, Region, Shape, Slot
from hedgerow.shapes import Floats

Window = tuple[Floats, int, int, int]


class Interpreted:
    def __init__(self, node: Node, windows: Sequence[Window]) -> None:
        vars(self).update(_entries=dict(node.members), _methods=dict(node.methods), _at=windows)

    def __getattr__(self, name: str) -> Any:
        if name in self._methods:
            return partial(self._methods[name], self)
        member = self._entries[name]
        if isinstance(member, Node):
            return Interpreted(member, self._at)
        return self._read(member) if isinstance(member, Slot) else member

    def __setattr__(self, name: str, value: float) -> None:
        slot = self._entries[name]
        array, start, _, _ = self._at[slot.region]
        array[start + slot.at] = value

    def _read(self, slot: Slot) -> Any:
        array, start, stride, length = self._at[slot.region]
        values, settings = array.reshape(-1)[start:], self._at[Region.SETTINGS][0]
        match slot.shape:
            case Shape.HEADCOUNT:
                return length
            case Shape.ROW:
                return values[slot.at * stride :][:length]
            case Shape.TAIL:
                whole_rows = values[: len(values) // stride * stride].reshape(-1, stride)
                return whole_rows[int(settings[slot.at]) :]
            case Shape.TABLE:
                first, count = map(int, settings[slot.at : slot.at + 2])
                return array[first : first + count, start : start + length]
            case Shape.FIXED:
                return values[slot.at :][: slot.size]
            case Shape.SIZED:
                return values[int(settings[slot.at]) :][: int(settings[slot.at + 1])]
            case Shape.INTEGER:
                return int(values[slot.at])
        return values[slot.at]

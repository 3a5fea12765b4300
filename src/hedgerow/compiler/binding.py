"""What `self` is inside a compiled method: a few pointers, with the layout known to its type.

`self.total` therefore compiles to an address, and `self.part.method()` to an inlined call.
"""

import hashlib
from collections.abc import Callable
from functools import cache, wraps
from types import FunctionType
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    overload_method,
    register_model,
)

from hedgerow.compiler.jit import ARITHMETIC, INLINE
from hedgerow.compiler.layout import Node, Region, Shape, Slot
from hedgerow.compiler.views import emit_view

WINDOW = types.Tuple([types.CPointer(types.float64), types.intp, types.intp])
FRAME = types.UniTuple(WINDOW, len(Region))
SCALARS = {
    Shape.NUMBER: types.float64,
    Shape.INTEGER: types.int64,
    Shape.HEADCOUNT: types.int64,
    Shape.FLAG: types.boolean,
}


def is_ours(function: Callable[..., Any]) -> bool:
    return (function.__module__ or "").startswith("hedgerow.")


def fingerprint(member: object) -> str:
    """A name for a node's machine code, the same in every process unless it holds users' code."""
    if isinstance(member, Node):
        entries = [(name, fingerprint(each)) for name, each in member.members + member.methods]
        return hashlib.sha256(repr(entries).encode()).hexdigest()[:16]
    if isinstance(member, FunctionType) and is_ours(member):
        return f"{member.__module__}.{member.__qualname__}"
    return repr(member)


class PartType(types.Type):
    def __init__(self, node: Node) -> None:
        self.members = dict(node.members)
        super().__init__(f"Part_{fingerprint(node)}")


@cache
def numba_type(member: Any) -> Any:
    if isinstance(member, Node):
        return _part_type(member)
    if not isinstance(member, Slot):
        return types.Dispatcher(_compiled(member))
    if member.shape in (Shape.TAIL, Shape.TABLE):
        return types.Array(types.float64, 2, "C")
    return SCALARS.get(member.shape, types.Array(types.float64, 1, "C"))


@cache  # The type holds only a weak reference.
def _compiled(function: Callable[..., Any]) -> Any:
    return numba.njit(function, error_model="numpy")


def _part_type(node: Node) -> PartType:
    # Numba finds methods by the class of a type, so each node gets a class of its own.
    kind = type("PartType", (PartType,), {})
    register_model(kind)(lambda manager, _: models.UniTupleModel(manager, FRAME))
    for name, method in node.methods:
        define = overload_method(kind, name, jit_options=ARITHMETIC | INLINE)
        define(_always(method))
    for _, member in node.members:
        numba_type(member)  # Numba sees only what was registered before a compilation began.
    return kind(node)


def _always(method: Callable[..., Any]) -> Callable[..., Any]:
    return wraps(method)(lambda *_: method)


@infer_getattr
class _Members(AttributeTemplate):
    key = PartType

    def generic_resolve(self, part: PartType, name: str) -> Any:
        return numba_type(part.members[name]) if name in part.members else None


class _Access:
    """Emits the instructions that reach a slot through a frame."""

    def __init__(self, context: Any, builder: Any, frame: Any, slot: Slot) -> None:
        self.context, self.builder, self.slot = context, builder, slot
        window = builder.extract_value(frame, int(slot.region))
        self.start, self.stride, self.length = cgutils.unpack_tuple(builder, window, 3)
        self.settings = builder.extract_value(frame, [int(Region.SETTINGS), 0])
        self.at = cgutils.intp_t(slot.at)

    def address(self, offset: Any) -> Any:
        return self.builder.gep(self.start, [offset], inbounds=True)

    def setting(self, at: int) -> Any:
        value = self.builder.load(self.builder.gep(self.settings, [cgutils.intp_t(at)]))
        # Saying that settings never change lets reads of them move out of loops.
        value.set_metadata("invariant.load", self.builder.module.add_metadata([]))
        return value

    def count(self, at: int) -> Any:
        return self.builder.fptosi(self.setting(at), cgutils.intp_t)

    def array(self, offset: Any, *shape: Any) -> Any:
        kind = numba_type(self.slot)
        return emit_view(self.context, self.builder, kind, self.address(offset), list(shape))

    def read(self) -> Any:
        slot, builder = self.slot, self.builder
        match slot.shape:
            case Shape.HEADCOUNT:
                return self.length
            case Shape.ROW:
                return self.array(builder.mul(self.at, self.stride), self.length)
            case Shape.TAIL | Shape.TABLE:
                rows = self.length if slot.shape is Shape.TAIL else self.count(slot.at + 1)
                return self.array(builder.mul(self.count(slot.at), self.stride), rows, self.stride)
            case Shape.FIXED:
                return self.array(self.at, cgutils.intp_t(slot.size))
            case Shape.SIZED:
                return self.array(self.count(slot.at), self.count(slot.at + 1))
        if slot.region is not Region.SETTINGS:
            return builder.load(self.address(self.at))
        return self.context.cast(builder, self.setting(slot.at), types.float64, numba_type(slot))


@lower_getattr_generic(PartType)
def _get(context: Any, builder: Any, part: PartType, frame: Any, name: str) -> Any:
    member = part.members[name]
    if isinstance(member, Slot):
        return _Access(context, builder, frame, member).read()
    return frame if isinstance(member, Node) else context.get_dummy_value()


@lower_setattr_generic(PartType)
def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (part, value_type), (frame, value) = signature.args, arguments
    slot = part.members[name]
    if not isinstance(slot, Slot) or slot.shape is not Shape.NUMBER or not slot.region:
        raise numba.TypingError(
            f"self.{name} is not a Scalar, so it cannot be assigned to. "
            f"Change an array by its elements, as in self.{name}[i] += 1"
        )
    access = _Access(context, builder, frame, slot)
    number = context.cast(builder, value, value_type, types.float64)
    builder.store(number, access.address(access.at))


def binder(node: Node) -> Any:
    """A function from one `(array, start, stride, length)` for each region to a bound part."""
    part = numba_type(node)

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        windows = []
        kinds, values = signature.args[0], cgutils.unpack_tuple(builder, arguments[0])
        for kind, given in zip(kinds, values, strict=True):
            array, start, stride, length = cgutils.unpack_tuple(builder, given)
            data = context.make_array(kind[0])(context, builder, array).data
            window = [builder.gep(data, [start]), stride, length]
            windows.append(context.make_tuple(builder, WINDOW, window))
        return context.make_tuple(builder, FRAME, windows)

    return intrinsic(lambda typing, windows: (part(windows), emit))

"""What `self` is inside a compiled method: a few pointers, one of them to its slots' places.

`self.part.method()` compiles to an inlined call, after which `self.total` folds to an address. The
type of a part leaves the places out, so its methods are compiled once wherever its state lies.
"""

from collections.abc import Callable
from functools import cache, wraps
from itertools import accumulate
from types import FunctionType
from typing import Any, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    overload_method,
    register_model,
)

from hedgerow.compiler.internals import INLINE, emit_view, type_attributes
from hedgerow.compiler.jit import ARITHMETIC
from hedgerow.compiler.layout import Node, Region, Shape, Slot
from hedgerow.compiler.sources import is_ours, short_hash

WINDOW = types.Tuple([types.CPointer(types.float64), types.intp, types.intp])
FRAME = types.Tuple([*[WINDOW] * len(Region), types.CPointer(types.intp)])
PLACES = len(Region)
SCALARS = {
    Shape.NUMBER: types.float64,
    Shape.INTEGER: types.int64,
    Shape.HEADCOUNT: types.int64,
    Shape.FLAG: types.boolean,
}


def fingerprint(member: object) -> str:
    """A name for a node's machine code, the same in every process unless it holds users' code."""
    if isinstance(member, Node):
        entries = [(name, fingerprint(each)) for name, each in member.members + member.methods]
        return short_hash(entries)
    if isinstance(member, FunctionType) and is_ours(member):
        return f"{member.__module__}.{member.__qualname__}"
    return repr(member)


def _places(member: object) -> list[int]:
    if isinstance(member, Node):
        return [at for _, each in member.members for at in _places(each)]
    return [member.at] if isinstance(member, Slot) else []


def _unplaced(member: Any) -> Any:
    if isinstance(member, Node):
        return Node(tuple((name, _unplaced(each)) for name, each in member.members), member.methods)
    return member._replace(at=0) if isinstance(member, Slot) else member


class PartType(types.Type):
    def __init__(self, node: Node) -> None:
        self.members = dict(node.members)
        counts = (len(_places(each)) for each in self.members.values())
        #: Where each member's places start among the part's.
        self.first = dict(zip(self.members, accumulate(counts, initial=0), strict=False))
        super().__init__(f"Part_{fingerprint(node)}")


@cache
def numba_type(member: Any) -> Any:
    if isinstance(member, Node):
        return _part_type(member)
    if not isinstance(member, Slot):
        return types.Dispatcher(_compiled(member))
    if member.shape in (Shape.TAIL, Shape.TABLE, Shape.REST):
        return types.Array(types.float64, 2, "C")
    return SCALARS.get(member.shape, types.Array(types.float64, 1, "C"))


@cache  # The type holds only a weak reference.
def _compiled(function: Callable[..., Any]) -> Any:
    # Numba can call the likes of math.exp, but not compile them on their own.
    plain = function if isinstance(function, FunctionType) else lambda *given: function(*given)
    return numba.njit(plain, error_model="numpy")


def _part_type(node: Node) -> PartType:
    # Numba finds methods by the class of a type, so each node gets a class of its own.
    kind = type("PartType", (PartType,), {})
    register_model(kind)(_frame_model)
    for name, method in node.methods:
        define = overload_method(kind, name, jit_options=ARITHMETIC | INLINE)
        define(_always(method))
    for _, member in node.members:
        numba_type(member)  # Numba sees only what was registered before a compilation began.
    return kind(node)


def _frame_model(manager: Any, part: PartType) -> Any:
    """One value. A tuple would be taken apart and put together again at every call."""
    return models.PrimitiveModel(manager, part, manager.lookup(FRAME).get_value_type())


def _always(method: Callable[..., Any]) -> Callable[..., Any]:
    return wraps(method)(lambda *_: method)


def _member_type(part: PartType, name: str) -> Any:
    return numba_type(part.members[name]) if name in part.members else None


type_attributes(PartType, _member_type)


class _Access:
    """Emits the instructions that reach a slot through a frame."""

    def __init__(self, context: Any, builder: Any, frame: Any, part: PartType, name: str) -> None:
        slot = cast(Slot, part.members[name])
        self.context, self.builder, self.slot = context, builder, slot
        window = builder.extract_value(frame, int(slot.region))
        self.start, self.stride, self.length = cgutils.unpack_tuple(builder, window, 3)
        self.settings = builder.extract_value(frame, [int(Region.SETTINGS), 0])
        self.at = self.constant(_places_of(builder, frame, part, name))

    def address(self, offset: Any) -> Any:
        return self.builder.gep(self.start, [offset], inbounds=True)

    def constant(self, address: Any) -> Any:
        value = self.builder.load(address)
        # Saying that a value never changes lets reads of it move out of loops.
        value.set_metadata("invariant.load", self.builder.module.add_metadata([]))
        return value

    def setting(self, further: int = 0) -> Any:
        first = self.builder.gep(self.settings, [self.at])
        return self.constant(cgutils.gep(self.builder, first, further) if further else first)

    def count(self, further: int = 0) -> Any:
        return self.builder.fptosi(self.setting(further), cgutils.intp_t)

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
                rows = self.length if slot.shape is Shape.TAIL else self.count(1)
                return self.array(builder.mul(self.count(), self.stride), rows, self.stride)
            case Shape.REST:
                room, fields = builder.sub(self.stride, self.count()), cgutils.intp_t(slot.size)
                return self.array(self.count(), builder.sdiv(room, fields), fields)
            case Shape.FIXED:
                return self.array(self.at, cgutils.intp_t(slot.size))
            case Shape.SIZED:
                return self.array(self.count(), self.count(1))
        if slot.region is not Region.SETTINGS:
            return builder.load(self.address(self.at))
        return self.context.cast(builder, self.setting(), types.float64, numba_type(slot))


def _places_of(builder: Any, frame: Any, part: PartType, name: str) -> Any:
    return cgutils.gep(builder, builder.extract_value(frame, PLACES), part.first[name])


@lower_getattr_generic(PartType)
def _get(context: Any, builder: Any, part: PartType, frame: Any, name: str) -> Any:
    member = part.members[name]
    if isinstance(member, Slot):
        return _Access(context, builder, frame, part, name).read()
    if isinstance(member, Node):
        return builder.insert_value(frame, _places_of(builder, frame, part, name), PLACES)
    return context.get_dummy_value()


@lower_setattr_generic(PartType)
def _set(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    (part, value_type), (frame, value) = signature.args, arguments
    slot = part.members[name]
    if not isinstance(slot, Slot) or slot.shape is not Shape.NUMBER or not slot.region:
        raise numba.TypingError(
            f"self.{name} is not a Scalar, so it cannot be assigned to. "
            f"Change an array by its elements, as in self.{name}[i] += 1"
        )
    access = _Access(context, builder, frame, part, name)
    number = context.cast(builder, value, value_type, types.float64)
    builder.store(number, access.address(access.at))


def binder(node: Node) -> Any:
    """A function from one `(array, start, stride, length)` for each region to a bound part."""
    part, places = numba_type(_unplaced(node)), _places(node)

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        windows = []
        kinds, values = signature.args[0], cgutils.unpack_tuple(builder, arguments[0])
        for kind, given in zip(kinds, values, strict=True):
            array, start, stride, length = cgutils.unpack_tuple(builder, given)
            data = context.make_array(kind[0])(context, builder, array).data
            window = [builder.gep(data, [start]), stride, length]
            windows.append(context.make_tuple(builder, WINDOW, window))
        name, table = (
            builder.module.get_unique_name("places"),
            ir.ArrayType(cgutils.intp_t, len(places)),
        )
        first = cgutils.gep(builder, cgutils.global_constant(builder, name, table(places)), 0, 0)
        return context.make_tuple(builder, FRAME, [*windows, first])

    return intrinsic(lambda typing, windows: (part(windows), emit))

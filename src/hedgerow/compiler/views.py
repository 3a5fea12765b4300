"""Reaching into flat arrays, without the checks and the waits that a short round would feel."""

import math
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from hedgerow.compiler.internals import emit_view
from hedgerow.shapes import Floats, Integers

#: The numbers in a cache line, and in the widest vector.
LINE = 8
#: The most numbers worth fetching early. The processor sees longer runs coming by itself.
EARLY = 1024
LOCAL = 48

Array = TypeVar("Array", Floats, Integers)
Count = TypeVar("Count", int, Integers)


def whole_lines(count: Count) -> Count:
    return (count + LINE - 1) & -LINE


def view(flat: Array, start: int, shape: tuple[int, ...]) -> Array:
    return flat[start : start + math.prod(shape)].reshape(shape)


@type_callable(view)
def _type_view(_: Any) -> Any:
    return lambda flat, start, shape: flat.copy(ndim=len(shape))


@lower_builtin(view, types.Array, types.intp, types.BaseTuple)
def _lower_view(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    flat, start, shape = arguments
    data = builder.gep(context.make_array(signature.args[0])(context, builder, flat).data, [start])
    return emit_view(
        context, builder, signature.return_type, data, cgutils.unpack_tuple(builder, shape)
    )


def local() -> Floats:
    """`LOCAL` numbers on the stack, which stay in registers if every index is a constant."""
    return np.empty(LOCAL)


type_callable(local)(lambda _: lambda: types.float64[::1])


@lower_builtin(local)
def _lower_local(context: Any, builder: Any, signature: Any, _: Any) -> Any:
    data = cgutils.alloca_once(builder, ir.DoubleType(), LOCAL)
    return emit_view(context, builder, signature.return_type, data, [cgutils.intp_t(LOCAL)])


def prefetch(flat: Floats | Integers, start: int, length: int) -> None:
    """Start loading part of an array into the processor's cache."""


type_callable(prefetch)(lambda _: lambda flat, start, length: types.none)


@lower_builtin(prefetch, types.Array, types.intp, types.intp)
def _lower_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    flat, start, length = arguments
    data = context.make_array(signature.args[0])(context, builder, flat).data
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    for_reading, keep_close, as_data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
    most, line = cgutils.intp_t(EARLY), cgutils.intp_t(LINE)
    stop = builder.add(start, builder.select(builder.icmp_signed("<", length, most), length, most))
    with cgutils.for_range_slice(builder, start, stop, line) as (place, _):
        address = builder.bitcast(builder.gep(data, [place]), cgutils.voidptr_t)
        builder.call(function, [address, for_reading, keep_close, as_data])
    return context.get_dummy_value()

"""Copies a round's forecasts to where rules can read them in whole vectors.

It is written in vectors by hand. LLVM would store parts of one, and a processor cannot read
such a vector back until everything before it has finished.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from hedgerow.compiler import internals
from hedgerow.compiler.jit import inlined
from hedgerow.shapes import Floats

#: The numbers in one of this processor's vectors. Padding to more would only add work.
VECTOR = 8 if "+avx512f" in internals.target()[2] else 4

_VECTOR, _MASK = (ir.VectorType(each, VECTOR) for each in (ir.DoubleType(), ir.IntType(1)))
_ABSENT = _VECTOR([math.nan] * VECTOR)


@inlined
def padded(count: int, wanted: bool) -> int:
    """Rounded up to whole vectors. Knowing the range, LLVM needs no guard before a loop."""
    return max(VECTOR, (count + VECTOR - 1) & (2**40 - VECTOR)) if wanted else count


def copy_present(source: Floats, target: Floats, limit: float) -> None:
    """Fill `target` with the values smaller than `limit`, and NaN to the end of its vector."""
    target[: len(source)] = np.where(np.abs(source) < limit, source, np.nan)
    target[len(source) :] = np.nan


type_callable(copy_present)(lambda _: lambda source, target, limit: types.none)


@lower_builtin(copy_present, types.Array, types.Array, types.float64)
def _lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    source, target = (
        context.make_array(kind)(context, builder, array)
        for kind, array in zip(signature.args[:2], arguments[:2], strict=True)
    )
    limits = builder.insert_element(_ABSENT, arguments[2], cgutils.int32_t(0))
    limits = builder.shuffle_vector(limits, limits, ir.VectorType(cgutils.int32_t, VECTOR)(None))

    def vector_at(array: Any, place: Any) -> Any:
        return builder.bitcast(builder.gep(array.data, [place]), _VECTOR.as_pointer())

    def call(name: str, *given: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [each.type for each in given])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), given)

    def store(values: Any, place: Any) -> None:
        sizes = call(f"llvm.fabs.v{VECTOR}f64", values)
        present = builder.fcmp_ordered("<", sizes, limits)
        builder.store(builder.select(present, values, _ABSENT), vector_at(target, place), align=8)

    zero, one, step, round_down = map(cgutils.intp_t, (0, 1, VECTOR, -VECTOR))
    last = builder.and_(builder.sub(target.nitems, one), round_down)
    last = builder.select(builder.icmp_signed(">", last, zero), last, zero)
    with cgutils.for_range_slice(builder, zero, last, step) as (place, _):
        store(builder.load(vector_at(source, place), align=8), place)
    bits = builder.sub(builder.shl(one, builder.sub(source.nitems, last)), one)
    mask = builder.bitcast(builder.trunc(bits, ir.IntType(VECTOR)), _MASK)
    given = vector_at(source, last), cgutils.int32_t(8), mask, _ABSENT
    store(call(f"llvm.masked.load.v{VECTOR}f64.p0", *given), last)
    return context.get_dummy_value()

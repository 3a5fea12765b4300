"""Loops whose iterations are independent, which the processor can run side by side.

Left alone, LLVM guards each loop with checks for overlapping arrays, and unrolls it for lengths
in the hundreds. With ten experts that costs more than the arithmetic.
"""

from numba import types
from numba.extending import lower_builtin, type_callable


def lanes(count: int) -> range:
    """`range(count)`, promising that no iteration reads or writes what another one writes."""
    return range(count)


type_callable(lanes)(lambda _: lambda count: types.range_state64_type)
lower_builtin(lanes, types.int64)(
    lambda context, builder, signature, count: context.get_function(range, signature)(
        builder, count
    )
)

"""The ways in which a function is handed to Numba."""

from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any, TypeVar, cast

import numba

from hedgerow.compiler import internals
from hedgerow.compiler.cache import Builds
from hedgerow.compiler.routine import Routine, values_in
from hedgerow.compiler.sources import digest

Function = TypeVar("Function", bound=Callable[..., Any])

# These flags let sums vectorise. Full `fastmath` would also remove the checks for NaN.
ARITHMETIC = {
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
    "pipeline_class": internals.Pipeline,
}
#: In numbers passed to it: what a kernel does as plain Python in the second that it compiles in.
KERNEL_ALLOWANCE = 500_000


def dispatcher(function: Callable[..., Any], builds: Builds | None, **options: Any) -> Any:
    """Compile on first use, release the GIL, and keep the result among the `builds`."""
    made = numba.njit(function, nogil=True, no_cfunc_wrapper=True, **options)
    if builds:
        internals.keep_builds(made, builds.read, builds.write)
    return made


def kernel(function: Function, work: Callable[..., int] = values_in) -> Function:
    """A compiled function that Python calls. Give `work` if it outgrows the arguments' sizes."""
    function.__qualname__ += f"_{digest([function])}"
    make = partial(dispatcher, function, error_model="numpy")
    routine = Routine(function, make, function.__qualname__, KERNEL_ALLOWANCE)
    return cast(Function, update_wrapper(partial(routine, work=work), function))


def inlined_with(**options: Any) -> Callable[[Function], Function]:
    """Like `inlined`, with other options for its arithmetic."""

    def decorate(function: Function) -> Function:
        chosen = ARITHMETIC | internals.INLINE | internals.UNCOUNTED | options
        internals.stand_in(function, numba.njit(function, **chosen))
        return function

    return decorate


def inlined(function: Function) -> Function:
    """A helper of compiled code. It counts no references, so it makes and returns no array.

    To any other caller it stays plain Python.
    """
    return inlined_with()(function)

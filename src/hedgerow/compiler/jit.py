"""The ways in which a function is handed to Numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

from hedgerow.compiler.lanes import Pipeline
from hedgerow.compiler.sources import digest

Function = TypeVar("Function", bound=Callable[..., Any])

# These flags let sums vectorise. Full `fastmath` would also remove the checks for NaN.
ARITHMETIC = {
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "error_model": "numpy",
    "pipeline_class": Pipeline,
}
INLINE = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


class _ForgivingCache(FunctionCache):
    """A damaged or full cache costs a compilation, and is never a reason to fail."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling a damaged file may raise anything.
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):
            super().save_overload(signature, compiled)


def cached(function: Function, **options: Any) -> Any:
    """Compile on first use, release the GIL, and keep the result on disk where possible."""
    dispatcher = numba.njit(function, nogil=True, **options)
    if not numba.config.DISABLE_JIT:
        with suppress(RuntimeError):  # No cache folder is writable.
            dispatcher._cache = _ForgivingCache(function)
    return dispatcher


def kernel(function: Function) -> Function:
    """A compiled function that Python calls."""
    function.__qualname__ += f"_{digest()}"
    return cast(Function, cached(function, error_model="numpy"))


def inlined_with(**options: Any) -> Callable[[Function], Function]:
    """Like `inlined`, with other options for its arithmetic."""
    return numba.njit(**{**ARITHMETIC, "forceinline": True, "_nrt": False, **options})


def inlined(function: Function) -> Function:
    """A helper of compiled code. It counts no references, so it makes and returns no array."""
    return inlined_with()(function)

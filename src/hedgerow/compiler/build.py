"""Builds a function once for each arrangement of parts."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from types import FunctionType
from typing import Any

from numba.core.errors import NumbaError

from hedgerow import progress
from hedgerow.compiler.binding import binder, fingerprint
from hedgerow.compiler.cache import Builds
from hedgerow.compiler.internals import UNCOUNTED
from hedgerow.compiler.interpreted import Window, interpreted
from hedgerow.compiler.jit import ARITHMETIC, dispatcher
from hedgerow.compiler.layout import Node
from hedgerow.compiler.routine import Routine
from hedgerow.compiler.sources import digest, is_ours
from hedgerow.errors import InputError

#: Whether no user's rule, loss or function is compiled in. `build` supplies the value.
ALL_OURS = False


def bind(windows: Sequence[Window]) -> Any:
    """The root part over these windows, one for each `Region`. `build` supplies the meaning."""
    raise NotImplementedError("bind() means something only inside a function given to build()")


@cache
def build(function: Callable[..., Any], root: Node, signature: Any, allowance: int) -> Routine:
    """`function`, with `bind` giving the part that `root` describes."""
    functions, name = [function, *root.functions()], None
    # Users' code may read anything, so no name could tell when a stored build had gone stale.
    if all(map(is_ours, functions)):
        name = f"{function.__name__}_{fingerprint(root)}_{digest(functions)}"
    plain = _clone(function, bind=interpreted(root), ALL_OURS=bool(name))
    return Routine(plain, partial(_compile, function, root, signature), name, allowance)


def _compile(
    function: Callable[..., Any], root: Node, signature: Any, builds: Builds | None
) -> Any:
    clone = _clone(function, bind=binder(root), ALL_OURS=bool(builds))
    if builds:
        clone.__qualname__ = builds.name
    # Our own parts allocate nothing, so they can do without reference counts.
    made = dispatcher(clone, builds, **ARITHMETIC, **(UNCOUNTED if builds else {}))
    if not (builds and builds.exist()):
        progress.report("compiling", 0, 1)
    try:
        made.compile(signature)
    except NumbaError as error:
        # Numba nests the cause in a page about each of the engine's calls on the way to it.
        cause = re.split(r"Failed in nopython mode.*\n", str(error))[-1].split("During: Pass")[0]
        raise InputError(f"Numba cannot compile this rule or loss.\n{cause.rstrip()}") from error
    made.disable_compile()
    return made


def _clone(function: Callable[..., Any], **meanings: object) -> FunctionType:
    return FunctionType(function.__code__, function.__globals__ | meanings)

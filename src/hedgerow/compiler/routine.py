"""Runs a function as plain Python until compiling it would pay.

The work done so is added up on disk. So a small job starts at once, a large one compiles at once,
and one that is repeated spends about as long without machine code as it then takes to compile.
"""

import os
import threading
from collections.abc import Callable
from typing import Any, ClassVar

import numba
import numpy as np

from hedgerow.compiler.cache import Builds
from hedgerow.compiler.internals import entry_point
from hedgerow.errors import InputError

#: A call whose arrays hold more numbers is part of a large job, which threads may be sharing.
MOST_VALUES = 1 << 20
#: However small the calls, so many take as long as compiling, since each is noted on disk.
MOST_CALLS = 500


def values_in(*arguments: Any) -> int:
    return sum(each.size for each in _arrays(arguments))


class Routine:
    """`plain`, or the dispatcher that `make` returns. It keeps its `builds` on disk, if any.

    `allowance` is the work that plain Python does in the time that compiling takes.
    """

    #: Whether this process may do without machine code.
    patient: ClassVar[bool] = os.environ.get("HEDGEROW_COMPILE") != "always"
    _making = threading.RLock()

    def __init__(
        self,
        plain: Callable[..., Any],
        make: Callable[[Builds | None], Any],
        name: str | None,
        allowance: int,
    ) -> None:
        self._plain, self._make, self._name, self._allowance = plain, make, name, allowance
        self._dispatcher: Any = None
        self._spent = 0

    def __call__(self, *arguments: Any, work: Callable[..., int] = values_in) -> Any:
        if self._dispatcher is not None:
            return self._dispatcher(*arguments)
        if numba.config.DISABLE_JIT:
            return self._interpret(arguments)
        if values_in(*arguments) <= MOST_VALUES and self._affords(work(*arguments)):
            before = [(each, each.copy()) for each in _arrays(arguments) if each.flags.writeable]
            try:
                return self._interpret(arguments)
            except InputError:
                raise
            except Exception:  # Python raises where machine code goes on, as after 1 / 0.
                for array, values in before:
                    array[...] = values
        return self.compiled()(*arguments)

    def compiled(self) -> Any:
        with self._making:
            if self._dispatcher is None:
                self._dispatcher = self._make(Builds(self._name) if self._name else None)
        return self._dispatcher

    def steady(self, signature: Any) -> Callable[..., Any]:
        """The machine code, for a caller that must never pause later or change its rounding."""
        Routine.patient = False
        return self if numba.config.DISABLE_JIT else entry_point(self.compiled(), signature)

    @property
    def is_plain(self) -> bool:
        """Whether a small call would do without machine code."""
        waits = self.patient and self._dispatcher is None
        return bool(waits and self._name and not Builds(self._name).exist())

    def expect(self, work: int) -> None:
        """So much work is on its way. If it would lead to compiling, the next call compiles."""
        if self._spent + work > self._allowance:
            self._spent = self._allowance

    def _affords(self, work: int) -> bool:
        if not self.is_plain:
            return False
        builds = Builds(str(self._name))
        self._spent = max(self._spent, builds.work_done()) + max(
            work, self._allowance // MOST_CALLS
        )
        if self._spent <= self._allowance:
            builds.note_work(self._spent)
        return self._spent <= self._allowance

    def _interpret(self, arguments: tuple[Any, ...]) -> Any:
        # Machine code widens narrow integers, where NumPy would let their sums wrap.
        narrow = any(each.dtype.kind in "iu" and each.itemsize < 8 for each in _arrays(arguments))
        with np.errstate(all="ignore", over="raise" if narrow else "ignore"):
            return _boxed(self._plain(*arguments))


def _arrays(arguments: tuple[Any, ...]) -> list[np.ndarray]:
    within = [array for each in arguments if isinstance(each, tuple) for array in _arrays(each)]
    return [each for each in arguments if isinstance(each, np.ndarray)] + within


def _boxed(result: Any) -> Any:
    """With Python's numbers for NumPy's, as machine code returns them."""
    if isinstance(result, tuple):
        return tuple(map(_boxed, result))
    return result.item() if isinstance(result, np.generic) else result

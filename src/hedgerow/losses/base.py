"""What a loss is."""

import math
import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import ClassVar, cast

import numpy as np
from numba import types
from numpy.typing import ArrayLike

from hedgerow.compiler.build import bind, build
from hedgerow.compiler.jit import KERNEL_ALLOWANCE, inlined
from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.layout import Layout
from hedgerow.compiler.numerics import is_present
from hedgerow.compiler.parts import Given, Part, derived
from hedgerow.errors import InputError
from hedgerow.shapes import LARGEST, Floats

#: Numbers this close, relative to their size, differ only by rounding.
ROUNDING = 2.0**-46
#: What follows from a loss's formula.
_FACTS = "value_at", "slope", "slope_at", "regret_at", "convex", "span", "exp_concavity", "name"


@inlined
def differs(value: float, reference: float) -> bool:
    """Whether `value` is not NaN, and further from `reference` than rounding could put it."""
    return abs(reference - value) > ROUNDING * abs(reference)


class Loss(Part):
    """How wrong a forecast is. Subclasses write `value`, and `slope` if the loss is convex.

    A *cell* is one number of a forecast: the point forecast, one quantile or one class's
    probability. A forecast's loss is the sum over its cells.
    """

    #: The range that forecasts and outcomes must lie in, if any.
    bounds = cast(tuple[float, float] | None, None)
    #: Whether outcomes must be 0 or 1.
    binary: ClassVar[bool] = False

    row_weights = Given(name="row_weight")

    def __init_subclass__(cls) -> None:
        """A new formula inherits nothing that was true only of the one that it replaces."""
        formulas = [each for each in cls.__mro__ if vars(each).keys() & {"value", "value_at"}]
        for name in _FACTS:
            if next(each for each in cls.__mro__ if name in vars(each)) in formulas[1:]:
                setattr(cls, name, vars(Loss)[name])
        super().__init_subclass__()

    def value(self, forecast: float, outcome: float) -> float:
        """The loss."""
        raise NotImplementedError

    def slope(self, forecast: float, outcome: float) -> float:
        """The derivative of `value` in the forecast."""
        return math.nan

    @property
    def name(self) -> str:
        return hyphenated(type(self).__name__)

    @property
    def columns(self) -> int:
        """The cells in one forecast."""
        return 1

    @property
    def convex(self) -> bool:
        """Writing a `slope` declares that the loss is convex in the forecast."""
        return type(self).slope is not Loss.slope

    @property
    def of_probabilities(self) -> bool:
        """Whether each cell is a probability, whose outcome is 0 or 1."""
        return self.binary

    @property
    def span(self) -> float | None:
        """The largest possible loss, where `bounds` limit it."""
        return None

    @property
    def exp_concavity(self) -> float | None:
        """The largest η for which exp(−η loss) is concave in the forecast, if there is one."""
        return None

    def targets(self, outcomes: Floats) -> Floats:
        """The outcome that each cell is judged by, as items x columns. NaN teaches nothing."""
        usable = np.where(np.abs(outcomes) < LARGEST, outcomes, np.nan)[:, None]
        return usable if self.columns == 1 else usable.repeat(self.columns, axis=1)

    def evaluate(self, forecasts: ArrayLike, targets: ArrayLike) -> Floats:
        """Each cell's loss, with columns on the last axis. NaN where either side is absent."""
        return _over_cells(self, _VALUE, forecasts, targets)

    def slopes(self, forecasts: ArrayLike, targets: ArrayLike) -> Floats:
        """Each cell's derivative, in the manner of `evaluate`."""
        return _over_cells(self, _SLOPE, forecasts, targets)

    def regrets(self, ours: ArrayLike, theirs: ArrayLike, targets: ArrayLike) -> Floats:
        """Each cell's loss for `ours` minus that for `theirs`, in the manner of `evaluate`."""
        return _over_cells(self, _REGRET, ours, targets, theirs)

    # Rules call the methods below, which a user's loss need not override.

    def level(self, cell: int) -> float:
        """What sets this cell's loss apart from its neighbours'. Read it outside hot loops."""
        return 0.0

    def row_weight(self, cell: int) -> float:
        """What this cell's loss is multiplied by."""
        return self.row_weights[0, cell] if len(self.row_weights) else 1.0

    def value_at(self, level: float, forecast: float, outcome: float) -> float:
        return self.value(forecast, outcome)

    def slope_at(self, level: float, forecast: float, outcome: float) -> float:
        return self.slope(forecast, outcome)

    def regret_at(self, level: float, ours: float, theirs: float, outcome: float) -> float:
        """Our loss minus theirs. Overrides avoid subtracting two losses that may both be huge."""
        return self.value_at(level, ours, outcome) - self.value_at(level, theirs, outcome)

    def tells_apart(self, theirs: float, ours: float) -> bool:
        """Whether `theirs` is not NaN, and differs from `ours` by more than rounding."""
        return differs(theirs, ours)

    def tidy(self, combined: Floats) -> None:
        """Make the cells of a round's forecasts consistent with one another, in place."""


#: As an attribute of a part: the loss that it is being run under.
THE_LOSS: Loss = derived(lambda _, loss: loss)


def hyphenated(class_name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "-", class_name).lower()


def check_bounds(bounds: tuple[float, float] | None) -> tuple[float, float] | None:
    if bounds is None:
        return None
    try:
        low, high = map(float, bounds)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -LARGEST < low < high < LARGEST:
        raise InputError(f"bounds must be two finite numbers, the lower first, not {bounds!r}.")
    return low, high


_VALUE, _SLOPE, _REGRET = range(3)


def _each_cell(
    settings: Floats, what: int, forecasts: Floats, targets: Floats, rivals: Floats, results: Floats
) -> None:
    window = (settings, 0, 0, 0)
    loss = bind((window, window, window, window, window, window, window, window))
    for cell in lanes(len(results)):
        level, x, y, rival = loss.level(cell), forecasts[cell], targets[cell], rivals[cell]
        if what == _REGRET:
            result = loss.regret_at(level, x, rival, y) if loss.tells_apart(rival, x) else 0.0
        else:
            result = loss.slope_at(level, x, y) if what == _SLOPE else loss.value_at(level, x, y)
        results[cell] = result if is_present(x) & is_present(y) & is_present(rival) else np.nan


_OUT = types.float64[::1]
_IN = _OUT.copy(readonly=True)


@lru_cache(maxsize=64)
def _compiled(loss: Loss) -> Callable[..., None]:
    layout = Layout(loss, loss)
    each_cell = build(
        _each_cell, layout.root, (_OUT, types.int64, _IN, _IN, _IN, _OUT), KERNEL_ALLOWANCE
    )
    return partial(each_cell, layout.settings)


def _over_cells(loss: Loss, what: int, *arrays: ArrayLike) -> Floats:
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    broadcast = (np.broadcast_to(each, shape) for each in arrays)
    x, y, *rivals = (np.ascontiguousarray(each, dtype=np.float64).ravel() for each in broadcast)
    results = np.empty(len(x))
    _compiled(loss)(what, x, y, *(rivals or [x]), results)
    return results.reshape(shape)

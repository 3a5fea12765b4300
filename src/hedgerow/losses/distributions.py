"""Losses of several quantiles, or of the probabilities of several classes."""

import numpy as np

from hedgerow.compiler.numerics import is_present, log
from hedgerow.compiler.parts import derived
from hedgerow.errors import InputError
from hedgerow.losses.base import Loss
from hedgerow.losses.point import PROBABILITY_FLOOR, Square, pinball, pinball_regret, pinball_slope
from hedgerow.shapes import Floats


class Quantiles(Loss):
    """Pinball loss at each of `levels`, which ascend."""

    levels: tuple[float, ...]

    name = "pinball"
    convex = True

    def __post_init__(self) -> None:
        try:
            levels = tuple(map(float, self.levels))
        except (TypeError, ValueError):
            levels = ()
        if not levels or not np.all(np.diff([0, *levels, 1]) > 0):
            raise InputError(f"Levels must ascend, strictly between 0 and 1, unlike {self.levels}.")
        object.__setattr__(self, "levels", levels)

    @property
    def columns(self) -> int:
        return len(self.levels)

    @derived
    def grid(self, _: Loss) -> Floats:
        return np.array(self.levels)

    def level(self, cell: int) -> float:
        return self.grid[cell % len(self.grid)]

    def value_at(self, level: float, forecast: float, outcome: float) -> float:
        return pinball(level, forecast, outcome)

    def slope_at(self, level: float, forecast: float, outcome: float) -> float:
        return pinball_slope(level, forecast, outcome)

    def regret_at(self, level: float, ours: float, theirs: float, outcome: float) -> float:
        return pinball_regret(level, ours, theirs, outcome)

    def tidy(self, combined: Floats) -> None:
        """Sort each item's quantiles, by insertion as they seldom cross, leaving any gaps."""
        columns = len(self.grid)
        for first in range(0, len(combined), columns):
            for cell in range(first + 1, first + columns):
                value, place = combined[cell], cell
                for earlier in range(cell - 1, first - 1, -1):
                    if combined[earlier] > value:
                        combined[place], place = combined[earlier], earlier
                    elif is_present(combined[earlier]):
                        break
                combined[place] = value


class Classes(Loss):
    """A loss of one probability for each of `classes`. The outcome is the index of a class."""

    classes: int

    bounds = (0.0, 1.0)
    of_probabilities = True

    @property
    def columns(self) -> int:
        return self.classes

    def targets(self, outcomes: Floats) -> Floats:
        rows = np.flatnonzero(np.isin(outcomes, range(self.classes)))
        targets = np.full((len(outcomes), self.classes), np.nan)
        targets[rows] = 0.0
        targets[rows, outcomes[rows].astype(np.int64)] = 1.0
        return targets

    def tidy(self, combined: Floats) -> None:
        """Make each item's probabilities sum to 1, which their medians, say, need not."""
        for first in range(0, len(combined), self.classes):
            total = 0.0
            for cell in range(first, first + self.classes):
                total += combined[cell]
            for cell in range(first, first + self.classes):
                combined[cell] = 1 / self.classes if total == 0 else combined[cell] / total


class ClassLog(Classes):
    """−log of the probability given to the class that happened."""

    name = "log"
    exp_concavity = 1.0

    def value(self, forecast: float, outcome: float) -> float:
        return -outcome * log(forecast + PROBABILITY_FLOOR)

    def slope(self, forecast: float, outcome: float) -> float:
        return -outcome / (forecast + PROBABILITY_FLOOR)


class ClassBrier(Classes):
    """The square loss, summed over the classes."""

    name = "brier"
    span = 2.0
    exp_concavity = 0.25
    value = Square.value
    slope = Square.slope
    regret_at = Square.regret_at

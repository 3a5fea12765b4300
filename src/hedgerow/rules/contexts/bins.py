"""Sorts the numbers of a context into bins, by the mean and the spread of those so far."""

import math

from hedgerow.compiler.numerics import clamped, larger
from hedgerow.compiler.parts import Part, Vector
from hedgerow.shapes import LARGEST

#: A coarse bin is half a standard deviation wide, and holds this many fine ones.
COARSE, FINER = 7, 3
#: A column's contexts are all items in each of its two layers, those with no value, and its bins.
MISSING = 2
BINS = 3 + COARSE * (1 + FINER)
#: The last three are as of the latest forecast, so the order of the series' updates is immaterial.
COUNT, MASS, TOTAL, SQUARES, WEIGHT, MEAN, DEVIATION = range(7)
FIELDS = 7


class Bins(Part):
    """For a pool. Call `place` when a forecast is issued, and `learn` with its outcome.

    A wild number must not squeeze the rest into one bin. So later ones are drawn in, and the first,
    which nothing could judge, are soon outweighed: the nth counts for n³.
    """

    columns: int
    #: In standard deviations.
    furthest: float = 3.0

    moments = Vector(size=lambda bins, _: bins.columns * FIELDS)

    def place(self, column: int, number: float) -> tuple[float, float]:
        """The coarse and the fine bin, among those of all columns, or NaN."""
        moments = self.moments[column * FIELDS :]
        if moments[COUNT] == 0 or math.isnan(number):
            return math.nan, math.nan
        moments[WEIGHT], moments[MEAN] = moments[COUNT] ** 3, moments[TOTAL] / moments[MASS]
        mean, square = moments[MEAN], moments[SQUARES] / moments[MASS]
        rounding = 1e-13 * square
        moments[DEVIATION] = math.sqrt(larger(square - mean * mean - rounding, 0.0))
        at = 2 * (number - mean) / (moments[DEVIATION] + math.sqrt(rounding) + 1 / LARGEST)
        at, first = clamped(at + COARSE / 2, 0.0, COARSE - 0.5 / FINER), column * BINS + MISSING + 1
        return float(first + int(at)), float(first + COARSE + int(at * FINER))

    def learn(self, column: int, number: float) -> None:
        if math.isnan(number):
            return
        moments = self.moments[column * FIELDS :]
        reach, weight = self.furthest * moments[DEVIATION], 1 + moments[WEIGHT]
        if reach:
            number = clamped(number, moments[MEAN] - reach, moments[MEAN] + reach)
        moments[COUNT] += 1
        moments[MASS] += weight
        moments[TOTAL] += weight * number
        moments[SQUARES] += weight * number * number

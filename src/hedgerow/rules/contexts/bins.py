"""Sorts the numbers of a context into bins, by the mean and the spread of those so far."""

import math

from hedgerow.compiler.numerics import clamped, larger
from hedgerow.compiler.parts import Part, Vector

#: A coarse bin is half a standard deviation wide, and holds this many fine ones.
COARSE, FINER = 7, 3
#: A column's contexts are all items in each of its two layers, those with no value, and its bins.
MISSING = 2
BINS = 3 + COARSE * (1 + FINER)
COUNT, TOTAL, SQUARES, MEAN, DEVIATION = range(5)
FIELDS = 5


class Bins(Part):
    """For a pool. Call `place` when a forecast is issued, and `learn` with its outcome."""

    columns: int
    #: In standard deviations. One mistyped number must not squeeze the rest into a single bin.
    furthest: float = 10.0

    moments = Vector(size=lambda bins, _: bins.columns * FIELDS)

    def place(self, column: int, number: float) -> tuple[float, float]:
        """The coarse and the fine bin, among those of all columns, or NaN."""
        moments = self.moments[column * FIELDS :]
        if moments[COUNT] == 0 or math.isnan(number):
            return math.nan, math.nan
        moments[MEAN] = mean = moments[TOTAL] / moments[COUNT]
        variance = moments[SQUARES] / moments[COUNT] - mean * mean
        # Below this, the variance is rounding error.
        moments[DEVIATION] = deviation = math.sqrt(larger(variance - 1e-13 * mean * mean, 0.0))
        if deviation == 0:
            return math.nan, math.nan
        at = clamped(2 * (number - mean) / deviation + COARSE / 2, 0.0, COARSE - 0.5 / FINER)
        first = column * BINS + MISSING + 1
        return float(first + int(at)), float(first + COARSE + int(at * FINER))

    def learn(self, column: int, number: float) -> None:
        if math.isnan(number):
            return
        moments = self.moments[column * FIELDS :]
        reach = self.furthest * moments[DEVIATION]
        if reach:
            number = clamped(number, moments[MEAN] - reach, moments[MEAN] + reach)
        moments[COUNT] += 1
        moments[TOTAL] += number
        moments[SQUARES] += number * number

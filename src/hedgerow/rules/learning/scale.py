"""How large something typically is, so that series of any size can learn together."""

from hedgerow.compiler.numerics import clamped, larger, ratio, smaller
from hedgerow.compiler.parts import Part, Scalar
from hedgerow.rules.learning.constants import FREAK, LONG, MEDIUM


class Scale(Part):
    """A discounted mean of sizes, in which one that sets a record counts as the old record did.

    So a freak is ignored, while spikes that recur come to count in full.
    """

    memory: float = MEDIUM
    #: So few sizes are too unsure a measure of the next, which therefore joins them first.
    few: float = 8.0

    typical = Scalar()
    #: What to divide the latest size by. It leaves that size out, since spikes would otherwise
    #: count for less than the quiet between them.
    unit = Scalar()
    peak = Scalar()
    count = Scalar()

    def add(self, size: float) -> None:
        if not size > 0:
            return
        self.count += 1
        # Nothing can tell whether the first is a freak until the second has come.
        if self.count <= 2:
            first = size if self.count == 1 else smaller(self.typical, FREAK * size)
            self.typical = self.peak = first
        young, before = self.count <= self.few, self.typical
        counted = smaller(size, FREAK * before if young else self.peak)
        self.typical += (counted - before) * larger(1 / self.count, 1 - self.memory)
        self.peak = clamped(size, LONG * self.peak, FREAK * self.peak)
        unit = (self.typical if young else before) * ratio(size, counted)
        self.unit = larger(unit, size / FREAK**2)

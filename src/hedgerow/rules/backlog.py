"""Puts off an update that is the same for every absent expert, until each returns."""

from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.parts import Part, PerExpert, Scalar


class Backlog(Part):
    """A sum that stands for the updates since all experts were last up to date."""

    total = Scalar()
    #: The total when each expert was last up to date.
    had = PerExpert()

    def owed(self, i: int) -> float:
        return self.total - self.had[i]

    def add(self, amount: float, count: int) -> None:
        """Note an update that the first `count` experts have had, and the others have not."""
        if count < len(self.had):
            self.total += amount
            self.settle(count)

    def settle(self, count: int) -> None:
        """The first `count` experts are now up to date."""
        self.total = total = self.total if count < len(self.had) else 0.0
        for i in lanes(count):
            self.had[i] = total

"""The default rule. docs/auto.md gives the reason for each stage and each constant."""

from hedgerow.rules.auto.blend import Blend
from hedgerow.rules.base import Rule
from hedgerow.rules.markov import GrowingMarkovHedge
from hedgerow.rules.stages.certified import Certified
from hedgerow.rules.stages.corrected import Corrected
from hedgerow.rules.stages.fenced import Fenced


class Auto(Certified):
    """Use it unless you have a reason not to. It has nothing to tune, and survives wild values.

    It fences off wild values, blends the median with two weighted means, and corrects for the
    errors that experts share. The series of a pool learn together.
    """

    inner: Rule = Fenced(Corrected(Blend()))

    name = "auto"

    def for_losses(self) -> Rule:
        """Losses have no median to fence them by, so the self-tuned Markov rule stands in."""
        return GrowingMarkovHedge()

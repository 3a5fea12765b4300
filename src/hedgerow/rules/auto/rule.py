"""The default rule. docs/auto.md gives the reason for each stage and each constant."""

from dataclasses import replace

from hedgerow.losses.base import Loss
from hedgerow.rules.auto.blend import Blend
from hedgerow.rules.base import Rule
from hedgerow.rules.markov import GrowingMarkovHedge
from hedgerow.rules.stages.calibrated import Calibrated, levels_of
from hedgerow.rules.stages.certified import Certified
from hedgerow.rules.stages.corrected import Corrected
from hedgerow.rules.stages.fenced import Fenced


class Auto(Certified):
    """Use it unless you have a reason not to. It has nothing to tune, and survives wild values.

    It fences off wild values, blends the median with two weighted means, and corrects for the
    errors that experts share. It also calibrates quantiles. The series of a pool learn together.
    """

    inner: Rule = Fenced(Corrected(Blend()))

    name = "auto"

    def under(self, loss: Loss) -> Rule:
        return replace(self, inner=Calibrated(self.inner)) if levels_of(loss) else self

    def for_losses(self) -> Rule:
        """Losses have no median to fence them by, so the self-tuned Markov rule stands in."""
        return GrowingMarkovHedge()

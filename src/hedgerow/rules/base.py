"""What a rule is, and the adapter that makes one from a formula for weights."""

import math
from typing import ClassVar

from hedgerow.compiler.jit import inlined
from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import HIGHEST, is_present, larger, smaller, total
from hedgerow.compiler.parts import Part, PerExpert, Scratch
from hedgerow.compiler.views import view
from hedgerow.errors import InputError
from hedgerow.losses.base import THE_LOSS, Loss, differs, hyphenated
from hedgerow.rules.history import History
from hedgerow.shapes import LARGEST, Floats, Integers

#: Weights that sum to less than this may have lost digits to underflow.
FAINT = 1e-150


class Rule(Part):
    """An algorithm that turns a round's forecasts into one, and learns from outcomes.

    `forecasts` is cells x the round's experts, with NaN for the absent. `present` is 1 for each
    expert with a forecast in the cells that count, and 0 for the others. For our own rules both
    are padded to whole vectors with absent experts, as the state is, but `weights` is not.
    """

    #: What the rule promises, in one sentence.
    guarantee: ClassVar[str] = "None."
    #: Rises whenever a release changes the rule's mathematics, so that stored state is rebuilt.
    revision: ClassVar[int] = 1
    #: Whether a round costs the square of the number of experts.
    quadratic: ClassVar[bool] = False
    #: Whether the weights are shares: none negative, and summing to 1.
    averages: ClassVar[bool] = True
    #: Whether series learn from one another.
    pools: ClassVar[bool] = False
    #: The `PerCell` notes, by path, that tell users what moved a forecast besides its weights.
    #: Several paths, with spaces between them, are added up.
    adjustments: ClassVar[dict[str, str]] = {}
    #: The state, by path, whose history `certify_sequence` reads.
    witnesses: ClassVar[tuple[str, ...]] = ()

    #: The proven ceiling on each expert's regret so far, or NaN where no theorem applies.
    certificate = PerExpert(math.nan)

    loss = THE_LOSS

    def predict(
        self, forecasts: Floats, present: Floats, combined: Floats, weights: Floats
    ) -> None:
        """Fill `combined` for each cell, NaN if no one forecast it, and `weights` likewise."""
        raise NotImplementedError

    def learn(self, forecasts: Floats, present: Floats, combined: Floats, outcomes: Floats) -> None:
        """Learn from cells that were predicted, perhaps long ago. A NaN outcome is skipped."""

    def dilute(self, cell: int, share: float) -> None:
        """A stage kept only this share of the cell's forecast, so scale its `adjustments`."""

    @property
    def name(self) -> str:
        return hyphenated(type(self).__name__)

    def check(self, loss: Loss) -> None:
        """Raise `InputError` if the rule cannot work with this loss."""

    def under(self, loss: Loss) -> "Rule":
        """The rule that runs under this loss."""
        return self

    def for_losses(self) -> "Rule":
        """The rule that `allocate` runs. Its weights must not depend on the round's own values."""
        raise InputError(f"{self.name} looks at forecasts, so it cannot allocate from losses.")

    def certify_sequence(self, history: History, experts: Integers) -> float | None:
        """The ceiling on regret against one expert for each update, if a theorem gives one."""
        return None


class WeightRule(Rule):
    """A rule that issues a weighted mean. Subclasses write `weigh` and `update`.

    Both see regrets, never forecasts, so an absent expert is one who said what we said.
    """

    gradient = False

    trust = Scratch()
    covering = Scratch()
    covering_trust = Scratch()
    regrets = Scratch()

    def __post_init__(self) -> None:
        if self.gradient not in (True, False):
            raise InputError(f"gradient is True or False, not {self.gradient!r}.")

    def greet(self, present: Floats) -> None:
        """Notice newcomers. Called once in each round, before `weigh`."""

    def weigh(self, present: Floats, weights: Floats) -> None:
        """Fill in weights on any scale. The absent's are ignored, and all 0 means equal."""
        raise NotImplementedError

    def update(self, present: Floats, regrets: Floats) -> None:
        """Learn from each expert's instant regret: our loss minus theirs, or 0 if absent."""

    def audit(self, forecasts: Floats, combined: Floats, outcomes: Floats) -> None:
        """See the update just learnt in full, for a certificate that regrets cannot give."""

    def predict(
        self, forecasts: Floats, present: Floats, combined: Floats, weights: Floats
    ) -> None:
        self.greet(present)
        self.mix(forecasts, present, combined, weights)

    def learn(self, forecasts: Floats, present: Floats, combined: Floats, outcomes: Floats) -> None:
        regrets = view(self.regrets, 0, present.shape)
        instant_regrets(self.loss, self.gradient, forecasts, combined, outcomes, regrets)
        self.update(present, regrets)
        self.audit(forecasts, combined, outcomes)

    def mix(self, forecasts: Floats, present: Floats, combined: Floats, weights: Floats) -> None:
        trust = view(self.trust, 0, present.shape)
        self.weigh(present, trust)
        for cell in range(len(combined)):
            combined[cell], mass = weighted_mean(forecasts[cell], trust, weights[cell])
            if mass < FAINT:
                combined[cell] = self.mix_afresh(forecasts[cell], weights[cell])

    def mix_afresh(self, forecasts: Floats, weights: Floats) -> float:
        """Mix a cell whose experts are too far behind the round's leaders to show."""
        covering, trust = self.covering[: len(forecasts)], self.covering_trust[: len(forecasts)]
        for i in lanes(len(forecasts)):
            covering[i] = is_present(forecasts[i])
        if total(covering) == 0:
            return math.nan
        self.weigh(covering, trust)
        mean, mass = weighted_mean(forecasts, trust, weights)
        return mean if mass else weighted_mean(forecasts, covering, weights)[0]

    def for_losses(self) -> Rule:
        return self

    def check(self, loss: Loss) -> None:
        if self.gradient and not loss.convex:
            raise InputError(
                f"The gradient trick needs a convex loss with a slope, which {loss.name} is not. "
                f"Give {self.name} gradient=False."
            )


@inlined
def weighted_mean(forecasts: Floats, trust: Floats, weights: Floats) -> tuple[float, float]:
    """The mean of those present, and their total trust. Fills in the normalised `weights`."""
    mass, moment, low, high = 0.0, 0.0, LARGEST, -LARGEST
    for i in lanes(len(forecasts)):
        x, weight = forecasts[i], trust[i]
        here = not math.isnan(x)
        weight = weight if here else 0.0
        mass += weight
        x, banished = (x, 0.0) if here else (0.0, LARGEST)
        moment += weight * x
        low, high = smaller(low, x + banished), larger(high, x - banished)
    if mass == 0:
        for i in range(len(weights)):
            weights[i] = 0.0
        return math.nan, mass
    if not 0 < mass < HIGHEST:
        raise InputError("A rule's weights must be finite and not negative.")
    for i in lanes(len(weights)):
        weight = trust[i] / mass
        weights[i] = 0.0 if math.isnan(forecasts[i]) else weight
    # Rounding must not carry the mean outside the forecasts, or it would teach.
    return smaller(larger(moment / mass, low), high), mass


@inlined
def instant_regrets(
    loss: Loss,
    gradient: bool,
    forecasts: Floats,
    combined: Floats,
    outcomes: Floats,
    regrets: Floats,
) -> None:
    """r = loss(p) − loss(x), or slope(p) (p − x), summed over the cells that an expert covered."""
    started = False
    for cell in range(len(combined)):
        p, y, level = combined[cell], outcomes[cell], loss.level(cell)
        if not (is_present(p) and is_present(y)):
            continue
        weight = loss.row_weight(cell)
        if gradient:
            slope = weight * loss.slope_at(level, p if differs(p, y) else y, y)
            for i in lanes(len(regrets)):
                x = forecasts[cell, i]
                regret, before = slope * (p - x), regrets[i] if started else 0.0
                regrets[i] = before + (regret if loss.tells_apart(x, p) else 0.0)
        else:
            for i in lanes(len(regrets)):
                x = forecasts[cell, i]
                regret = weight * loss.regret_at(level, p, x, y)
                before = regrets[i] if started else 0.0
                regrets[i] = before + (regret if loss.tells_apart(x, p) else 0.0)
        started = True

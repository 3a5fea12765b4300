"""What a run adds to any rule: intervals, contexts, row weights and a least number of experts."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

from hedgerow.errors import InputError
from hedgerow.losses.base import Loss
from hedgerow.rules.base import Rule
from hedgerow.rules.contexts.stage import InContext
from hedgerow.rules.intervals.band import Band, NoBand
from hedgerow.rules.stages.calibrated import Calibrated
from hedgerow.rules.stages.certified import Certified
from hedgerow.rules.stages.fenced import Fenced

MOST_INTERVALS = 100
MOST_CONTEXTS = 50


@dataclass(frozen=True, kw_only=True)
class Extras:
    intervals: tuple[float, ...] = ()
    """The share of outcomes that each should hold, in percent. They are put in ascending order."""
    contexts: int = 0
    """How many columns of context each item has."""
    weighted: bool = False
    min_experts: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "intervals", percentages(self.intervals))
        least: Any = self.min_experts
        if not isinstance(least, Integral) or isinstance(least, bool) or int(least) < 0:
            raise InputError(f"min_experts is a whole number of experts, not {least!r}.")
        if self.contexts > MOST_CONTEXTS:
            raise InputError(f"context takes at most {MOST_CONTEXTS} columns, not {self.contexts}.")

    @property
    def pools(self) -> bool:
        """Whether the series of a pool learn from one another, whatever the rule."""
        return bool(self.intervals or self.contexts)

    @property
    def ends(self) -> dict[str, float]:
        """The level of each end, from the lowest to the highest, by names such as "lo-80"."""
        lows = {f"lo-{width:.10g}": (100 - width) / 200 for width in reversed(self.intervals)}
        return lows | {f"hi-{width:.10g}": (100 + width) / 200 for width in self.intervals}

    @property
    def band(self) -> NoBand:
        return Band(tuple(self.ends.values())) if self.intervals else NoBand()

    @property
    def given(self) -> dict[str, int]:
        """The rows of each note that parts share by name."""
        rows = {"row_weight": int(self.weighted), "difficulty": min(self.contexts, 1)}
        rows |= dict.fromkeys(("item_name", "displaced"), int(bool(self.intervals)))
        return rows | dict.fromkeys(("context", "context_label"), self.contexts)

    def around(self, rule: Rule, loss: Loss) -> Rule:
        """The rule as it runs. Contexts go inside its fence, calibration and certificate."""
        rule = rule.under(loss)
        if not self.contexts:
            return rule
        within = _in_context(rule, self.contexts)
        return within if isinstance(within, Certified) else Certified(within)

    def check(self, loss: Loss) -> None:
        if self.intervals and (loss.of_probabilities or loss.columns > 1):
            raise InputError(
                "intervals surround a forecast of a quantity, and "
                + ("a probability" if loss.of_probabilities else "a set of quantiles")
                + " already says how sure it is. Leave intervals out."
            )


def _in_context(rule: Rule, columns: int) -> Rule:
    if isinstance(rule, Calibrated | Certified | Fenced):
        return replace(rule, inner=_in_context(rule.inner, columns))
    return InContext(rule, columns)


def percentages(intervals: Any) -> tuple[float, ...]:
    """One or several, as numbers or as text such as "50,80", in ascending order."""
    given = intervals.split(",") if isinstance(intervals, str) else intervals
    given = () if given is None else given if isinstance(given, Iterable) else [given]
    try:
        widths = sorted({round(float(str(each).strip().removesuffix("%")), 6) for each in given})
    except ValueError:
        widths = [0.0]
    if len(widths) > MOST_INTERVALS or not all(1 <= width < 100 for width in widths):
        raise InputError(
            f"intervals are up to {MOST_INTERVALS} percentages, each at least 1 and below 100, "
            f"such as [50, 80, 95]. They cannot be {intervals!r}."
        )
    return tuple(widths)


NO_EXTRAS = Extras()

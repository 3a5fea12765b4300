"""The algorithms that set the weights. Each is mathematics only: a state, a forecast, an update."""

import dataclasses
from typing import Any

from hedgerow.compiler.parts import PerCell, PerExpert, Scalar, derived
from hedgerow.errors import InputError
from hedgerow.losses.base import hyphenated
from hedgerow.rules.adahedge import AdaHedge as AdaHedge
from hedgerow.rules.auto import Auto as Auto
from hedgerow.rules.base import Rule, WeightRule
from hedgerow.rules.baselines import Mean as Mean
from hedgerow.rules.baselines import Median as Median
from hedgerow.rules.baselines import TrimmedMean as TrimmedMean
from hedgerow.rules.boa import BOA as BOA
from hedgerow.rules.chain import MarkovHedge as MarkovHedge
from hedgerow.rules.extras import NO_EXTRAS, Extras
from hedgerow.rules.hedge import GrowingHedge as GrowingHedge
from hedgerow.rules.hedge import Hedge as Hedge
from hedgerow.rules.hedge import SpecialistHedge as SpecialistHedge
from hedgerow.rules.majority import WeightedMajority as WeightedMajority
from hedgerow.rules.markov import FixedShare as FixedShare
from hedgerow.rules.markov import FreshMarkovHedge as FreshMarkovHedge
from hedgerow.rules.markov import GrowingMarkovHedge as GrowingMarkovHedge
from hedgerow.rules.markov import MixingPastPosteriors as MixingPastPosteriors
from hedgerow.rules.mlewa import MLEwa as MLEwa
from hedgerow.rules.mlpol import MLPol as MLPol
from hedgerow.rules.mlprod import MLProd as MLProd
from hedgerow.rules.ogd import OGD as OGD
from hedgerow.rules.potential import Polynomial as Polynomial
from hedgerow.rules.potential import Potential as Potential
from hedgerow.rules.ridge import Ridge as Ridge
from hedgerow.rules.sleeping import GrowingSleepingHedge as GrowingSleepingHedge
from hedgerow.rules.stages.calibrated import Calibrated as Calibrated
from hedgerow.rules.stages.certified import Certified as Certified
from hedgerow.rules.stages.corrected import Corrected as Corrected
from hedgerow.rules.stages.fenced import Fenced as Fenced

#: The stages, by the word that wraps a rule's name in them, as in "fenced-mlpol".
STAGES = {
    "calibrated": Calibrated,
    "certified": Certified,
    "corrected": Corrected,
    "fenced": Fenced,
}
_NOT_RULES = Rule, WeightRule, *STAGES.values()
#: Every rule imported above, by its name on the command line.
RULES: dict[str, type[Rule]] = {
    hyphenated(name): value
    for name, value in sorted(globals().items())
    if isinstance(value, type) and issubclass(value, Rule) and value not in _NOT_RULES
}

__all__ = ["RULES", "PerCell", "PerExpert", "Rule", "Scalar", "WeightRule", "derived", "resolve"]
__all__ += ["NO_EXTRAS", "Extras"]
__all__ += [kind.__name__ for kind in (*RULES.values(), *STAGES.values())]

_SPELLINGS = {name.replace("-", ""): kind for name, kind in RULES.items()}


def resolve(rule: str | Rule | type[Rule], **parameters: Any) -> Rule:
    """The rule that a name stands for, with these parameters changed."""
    if isinstance(rule, Rule) and not parameters:
        return rule
    if isinstance(rule, str):
        word, _, rest = rule.strip().lower().replace("_", "-").partition("-")
        if word in STAGES and rest:
            return STAGES[word](resolve(rest, **parameters))
    kind = type(rule) if isinstance(rule, Rule) else rule if isinstance(rule, type) else None
    kind = kind or _SPELLINGS.get(str(rule).strip().lower().replace("-", "").replace("_", ""))
    if kind is None or not issubclass(kind, Rule):
        raise InputError(f"There is no rule {rule!r}. Choose from: {', '.join(RULES)}.")
    fields = {field.name: field for field in dataclasses.fields(kind)}
    settings = {**vars(rule), **parameters} if isinstance(rule, Rule) else parameters
    name = hyphenated(kind.__name__)
    if unknown := sorted(parameters.keys() - fields.keys()):
        takes = ", ".join(fields) or "none"
        raise InputError(f"{name} has no parameter {unknown[0]!r}. It takes: {takes}.")
    for key, field in fields.items():
        if field.default is field.default_factory is dataclasses.MISSING and key not in settings:
            raise InputError(f"{name} needs its {key}, as in hr.rules.{kind.__name__}({key}=...).")
    return kind(**{key: value for key, value in settings.items() if key in fields})

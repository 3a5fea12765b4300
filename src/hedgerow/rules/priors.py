"""The weight π that an expert is given on entry, and the record of who has entered."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import log
from hedgerow.compiler.parts import Headcount, Part, PerExpert, PerName, Scalar
from hedgerow.errors import InputError
from hedgerow.rules.settings import number
from hedgerow.shapes import Floats

PriorSetting = str | Mapping[Hashable, float] | Sequence[float] | Callable[[int, int], float]

# Ratios of priors multiply weights that span 1e±100, and the product must stay a float.
SMALLEST_PRIOR, LARGEST_PRIOR = 1e-40, 1e40


class Prior(Part):
    def of(self, i: int, tau: int, m: int) -> float:
        """π for expert i, who enters at round τ among m newcomers."""
        raise NotImplementedError


class Named(Prior):
    by_cohort: bool
    by_time: bool

    def of(self, i: int, tau: int, m: int) -> float:
        return 1 / ((m if self.by_cohort else 1) * (tau if self.by_time else 1))


class Formula(Prior):
    formula: Callable[[int, int], float]

    def of(self, i: int, tau: int, m: int) -> float:
        prior = self.formula(tau, m)
        if not SMALLEST_PRIOR < prior < LARGEST_PRIOR:
            raise InputError("The prior function must return a number between 1e-40 and 1e40.")
        return prior


class ByName(Mapping[Hashable, float]):
    """A mapping that can be hashed, as a rule's settings must be."""

    def __init__(self, priors: Mapping[Hashable, float]) -> None:
        self._priors = dict(priors)

    def __getitem__(self, name: Hashable) -> float:
        return self._priors[name]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._priors)

    def __len__(self) -> int:
        return len(self._priors)

    def __hash__(self) -> int:
        return hash(frozenset(self._priors.items()))

    def __repr__(self) -> str:
        return repr(self._priors)


def look_up(priors: ByName | tuple[float, ...], position: int, name: Hashable) -> float:
    try:
        return priors[name] if isinstance(priors, ByName) else priors[position]
    except LookupError:
        raise InputError(f"The prior has no entry for expert {name!r}.") from None


class Listed(Prior):
    priors: ByName | tuple[float, ...]

    given = PerName(lookup=lambda self, position, name: look_up(self.priors, position, name))

    def of(self, i: int, tau: int, m: int) -> float:
        return self.given[i]


NAMED = {
    "uniform": Named(by_cohort=False, by_time=False),
    "cohort": Named(by_cohort=True, by_time=False),
    "entry-time": Named(by_cohort=True, by_time=True),
}


def checked(prior: PriorSetting) -> PriorSetting:
    """The setting in a form that can be hashed."""
    if callable(prior) or (isinstance(prior, str) and prior in NAMED):
        return prior
    if isinstance(prior, str | set | frozenset) or not hasattr(prior, "__iter__"):
        choices = ", ".join(map(repr, NAMED))
        raise InputError(f"prior is {choices}, a mapping, a sequence or a function, not {prior!r}.")

    def one(value: object) -> float:
        return number("A prior", value, SMALLEST_PRIOR, LARGEST_PRIOR)

    if hasattr(prior, "items"):  # A pandas Series has labels too.
        return ByName({name: one(value) for name, value in prior.items()})
    return tuple(map(one, prior))


def resolve(prior: PriorSetting) -> Prior:
    if isinstance(prior, str):
        return NAMED[prior]
    return Formula(prior) if callable(prior) else Listed(prior)  # type: ignore[arg-type]


class Entrants(Part):
    """Who has entered. A prior is fixed by a first forecast, and counts from a first update."""

    source: Prior = NAMED["uniform"]

    prior = PerExpert()
    log_prior = PerExpert()
    rounds = Scalar()
    known = Headcount()
    #: Experts who have forecast.
    entered = Scalar()

    #: The prior of each expert who has been in an update, and 0 for the others.
    mass = PerExpert()
    #: M, the experts who have been in an update.
    joined = Scalar()
    #: log Π, where Π is the sum of their priors.
    log_total = Scalar(-math.inf)
    total = Scalar()

    def admit(self, present: Floats) -> None:
        """Count a round, and give its newcomers their priors."""
        self.rounds += 1
        if self.entered == self.known:
            return
        newcomers = 0
        for i in lanes(len(present)):
            newcomers += (present[i] > 0) & (self.prior[i] == 0)
        self.entered += newcomers
        for i in range(len(present) if newcomers else 0):
            if present[i] > 0 and self.prior[i] == 0:
                self.prior[i] = self.source.of(i, int(self.rounds), newcomers)
                self.log_prior[i] = log(self.prior[i])

    def awaits(self) -> bool:
        """Whether anyone has forecast, but has not yet been in an update."""
        return self.joined < self.entered

    def join(self, i: int, present: Floats) -> bool:
        """Count expert i from now on if this update is its first, and say whether it is."""
        if present[i] == 0 or self.mass[i] > 0:
            return False
        self.mass[i] = self.prior[i]
        self.joined += 1
        self.total += self.prior[i]
        self.log_total = log(self.total)
        return True

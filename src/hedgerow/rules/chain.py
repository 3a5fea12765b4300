"""Exponential weights over every sequence of experts, with any Markov chain as the prior."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from hedgerow.compiler.jit import inlined
from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import exp, larger, log, softmax
from hedgerow.compiler.parts import Part, PerName, Vector, derived
from hedgerow.errors import InputError
from hedgerow.losses.base import Loss
from hedgerow.rules import priors
from hedgerow.rules.hedge import ExponentialWeights
from hedgerow.rules.history import History
from hedgerow.rules.priors import Entrants, PriorSetting
from hedgerow.rules.rates import RateSetting
from hedgerow.rules.settings import settle
from hedgerow.shapes import Floats, Integers

#: Stands for log 0. Unlike −∞ it can be subtracted from itself.
LOG_ZERO = -1e300


@inlined
def log_or_zero(probability: float) -> float:
    logarithm = log(probability)
    return logarithm if probability > 1e-300 else LOG_ZERO


@inlined
def log_sum(logs: Floats, more_logs: Floats) -> float:
    """log Σ exp(logs + more_logs)."""
    top, total = LOG_ZERO, 0.0
    for i in lanes(len(logs)):
        top = larger(top, logs[i] + more_logs[i])
    for i in lanes(len(logs)):
        total += exp(logs[i] + more_logs[i] - top)
    return top + log(total) if top > LOG_ZERO else LOG_ZERO


class Matrix(Part):
    """A fixed chain. After `load(t)`, `logs` is log θ_t, flattened with a row for each target."""

    rows: tuple[tuple[float, ...], ...]

    @derived
    def logs(self, _: Loss) -> Floats:
        theta = np.array(self.rows).T
        return np.log(theta, out=np.full(theta.shape, LOG_ZERO), where=theta > 1e-300)

    def load(self, t: float) -> None:
        pass


class MatrixSchedule(Part):
    transition: Callable[[int], Floats]
    size: int

    logs = Vector(size=lambda self, _: self.size**2)

    def load(self, t: float) -> None:
        theta, size = self.transition(int(t)), self.size
        if theta.shape != (size, size):
            raise InputError("Every transition matrix must have the same shape.")
        for j in range(size):
            if theta[j].min() < 0 or not abs(theta[j].sum() - 1) < 1e-9:
                raise InputError("Each row of a transition matrix must be probabilities.")
            for i in range(size):
                self.logs[i * size + j] = log_or_zero(theta[j, i])


def _by_state(initial: float = 0.0) -> Vector:
    return Vector(initial, size=lambda self, _: len(self.matrix_at(2)))


class MarkovHedge(ExponentialWeights):
    """Use it when you know how the best expert tends to change.

    v_i ← Σ_j θ[j, i] v^m_j. The `transition` θ is a matrix or a function of t, over a fixed set
    of experts: the `experts` named, or else the columns in their order.
    """

    transition: Any
    eta: RateSetting = "auto"
    prior: PriorSetting = "uniform"
    gradient: bool = False
    experts: Sequence[Hashable] | None = None

    guarantee = "A sequence costs −log of its probability under the chain, over η."
    quadratic = True

    #: Each expert's state of the chain, by which the vectors below are indexed.
    state = PerName(lookup=lambda self, position, name: self.state_of(position, name))
    #: μ, the chain's own marginal, serves as the prior: v = μ u.
    log_marginal = _by_state()
    log_u = _by_state()
    log_staying = _by_state()
    work = _by_state()
    next_marginal = _by_state()

    def __post_init__(self) -> None:
        super().__post_init__()
        theta = self.matrix_at(2)
        if not callable(self.transition):
            settle(self, "transition", tuple(map(tuple, theta.tolist())))
        if self.experts is None and isinstance(self.prior, priors.ByName):
            raise InputError("A prior by name needs experts=[...], naming the matrix's rows.")
        if self.experts is not None:
            settle(self, "experts", tuple(self.experts))
            if not len(set(self.experts)) == len(self.experts) == len(theta):
                raise InputError(f"experts must name the {len(theta)} rows of the transition.")

    def matrix_at(self, t: int) -> Floats:
        given = self.transition(t) if callable(self.transition) else self.transition
        try:
            theta = np.array(given, dtype=np.float64)
        except (TypeError, ValueError):
            theta = np.empty(0)
        square = theta.ndim == 2 and theta.shape[0] == theta.shape[1] > 0
        if not (square and (theta >= 0).all() and np.allclose(theta.sum(axis=1), 1, 0, 1e-9)):
            raise InputError("transition must be a square matrix whose rows are probabilities.")
        return theta

    def state_of(self, position: int, name: Hashable) -> int:
        if self.experts is not None and name in self.experts:
            return self.experts.index(name)
        if self.experts is None and position < len(self.matrix_at(2)):
            return position
        raise InputError(f"The transition matrix has no row for expert {name!r}.")

    @derived
    def entries(self, _: Loss) -> Entrants:
        return Entrants()

    @derived
    def chain(self, _: Loss) -> Matrix | MatrixSchedule:
        if callable(self.transition):
            return MatrixSchedule(self.transition, len(self.matrix_at(2)))
        return Matrix(self.transition)

    @derived
    def log_start(self, _: Loss) -> Floats:
        return np.log(self.start())

    def start(self) -> Floats:
        """The chain's first distribution. All its experts are one cohort."""
        names = self.experts or range(len(self.matrix_at(2)))
        given = priors.resolve(self.prior)
        start = np.ones(len(names))
        if isinstance(given, priors.Listed):
            start[:] = [priors.look_up(given.priors, *each) for each in enumerate(names)]
        return start / start.sum()

    def open_round(self) -> None:
        for k in range(len(self.log_u) if self.t == 0 else 0):
            self.log_marginal[k] = self.log_staying[k] = self.log_start[k]

    def weigh(self, present: Floats, weights: Floats) -> None:
        for i in range(len(present)):
            k = int(self.state[i])
            weights[i] = self.log_marginal[k] + self.log_u[k]
        softmax(present, weights, weights)

    def temper(self, power: float, count: int) -> None:
        for k in range(len(self.log_u)):
            self.log_u[k] *= power

    def reweigh(self, present: Floats, regrets: Floats, eta: float, count: int) -> float:
        before = log_sum(self.log_marginal, self.log_u)
        for i in range(len(regrets)):
            self.log_u[int(self.state[i])] += eta * regrets[i]
        after = log_sum(self.log_marginal, self.log_u)
        for k in range(len(self.log_u)):
            self.log_u[k] -= after
        return after - before

    def certify(self, present: Floats) -> None:
        for i in range(len(present)):
            if present[i] > 0:
                cost = -self.log_staying[int(self.state[i])]
                bound = self.gap + self.void + cost / self.last_eta
                self.certificate[i] = bound if cost < -LOG_ZERO else math.inf

    def share(self, count: int) -> None:
        self.chain.load(self.t + 1)
        log_theta, size = self.chain.logs, len(self.log_u)
        for k in range(size):
            self.work[k] = self.log_marginal[k] + self.log_u[k]
        for k in range(size):
            into = log_theta[k * size : (k + 1) * size]
            self.next_marginal[k] = log_sum(self.log_marginal, into)
            self.log_u[k] = log_sum(self.work, into) - self.next_marginal[k]
            self.log_staying[k] = larger(self.log_staying[k] + into[k], LOG_ZERO)
        for k in range(size):
            self.log_marginal[k] = self.next_marginal[k]

    def admits(self, history: History, experts: Integers) -> bool:
        return True  # The chain's experts are all there from the start.

    def sequence_cost(self, history: History, experts: Integers) -> tuple[int, float]:
        states = np.array([self.state_of(i, i) for i in range(experts.max() + 1)])[experts]
        if callable(self.transition):
            moves = [self.matrix_at(t + 1)[states[t - 1], states[t]] for t in range(1, len(states))]
        else:
            moves = self.matrix_at(2)[states[:-1], states[1:]].tolist()
        with np.errstate(divide="ignore"):
            return 1, -np.log([self.start()[states[0]], *moves]).sum()

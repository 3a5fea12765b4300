"""Combining forecasts that are held in arrays."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hedgerow import rules
from hedgerow.engine.grid import run_grid
from hedgerow.engine.inputs import Arrays, as_floats, check_arrays, check_context, check_row_weight
from hedgerow.engine.memory import LEDGER, certificate
from hedgerow.engine.program import program_for
from hedgerow.errors import InputError
from hedgerow.losses import Loss
from hedgerow.losses.point import Linear
from hedgerow.reportable import Reportable
from hedgerow.rules import NO_EXTRAS, Extras, Rule
from hedgerow.rules.extras import percentages
from hedgerow.shapes import Floats, Integers
from hedgerow.timing.delay import Delay


def combine(
    forecasts: ArrayLike,
    outcomes: ArrayLike,
    rule: str | Rule = "auto",
    loss: str | Loss | None = None,
    delay: int = 1,
    *,
    levels: Sequence[float] | None = None,
    intervals: float | Sequence[float] | None = None,
    context: ArrayLike | None = None,
    row_weight: ArrayLike | None = None,
    min_experts: int | None = None,
) -> "Run":
    """Merge forecasts round by round, learning from each outcome `delay` rounds after its own.

    `forecasts` is rounds x experts, with NaN where an expert is absent. A third axis holds
    quantiles at `levels`, or else class probabilities, and then an outcome is a class's index.
    The loss is pinball for quantiles, log for classes and otherwise square, unless given.

    `intervals`, such as `[80, 95]`, puts bands around point forecasts. `context` has a value, or a
    row of values, for each round, and lets the weights follow them. `row_weight` multiplies each
    round's loss. A round with fewer than `min_experts` gets no forecast.

    >>> combine([[10, 20], [10, 20]], [11, 12], rule="mlpol").predictions
    array([15., 10.])
    """
    data = check_arrays(forecasts, outcomes, loss, levels)
    if context is not None:
        data = data._replace(context=check_context(context, len(data.outcomes)))
    if row_weight is not None:
        data = data._replace(row_weight=check_row_weight(row_weight, len(data.outcomes)))
    extras = Extras(
        intervals=percentages(intervals),
        contexts=0 if data.context is None else data.context.shape[1],
        weighted=row_weight is not None,
        min_experts=0 if min_experts is None else min_experts,
    )
    return Run(data, rules.resolve(rule), delay, extras, context)


def allocate(losses: ArrayLike, rule: str | Rule = "auto", delay: int = 1) -> "Run":
    """Weigh experts from their losses alone, rounds x experts. Ours is the weighted mean."""
    losses, rule = as_floats(losses, "losses"), rules.resolve(rule)
    if losses.ndim != 2:
        raise InputError(f"losses must be rounds x experts, not of shape {losses.shape}.")
    return Run(check_arrays(losses, np.zeros(len(losses)), Linear()), rule.for_losses(), delay)


class Comparison(NamedTuple):
    regret: float
    certificate: float | None


class Run(Reportable):
    """What a rule issued in each round, whom it trusted, and how far it fell behind."""

    data: Arrays
    rule: Rule
    loss: Loss
    delay: int
    extras: Extras
    notes: tuple[str, ...]
    _cell_weights: Floats
    #: Per round, and per level or class if there are any. NaN where no expert was present.
    predictions: Floats
    #: Per expert: our summed loss minus theirs, over the forecasts that they made.
    regret: Floats
    #: Per expert: the proven ceiling on `regret`, or None where no theorem applies.
    certificate: Floats | None

    def __init__(
        self,
        data: Arrays,
        rule: Rule,
        delay: int,
        extras: Extras = NO_EXTRAS,
        context: ArrayLike | None = None,
    ) -> None:
        if (wait := Delay.parse(delay)).span:
            raise InputError(f"Arrays have no times, so their delay is in rounds, not {delay!r}.")
        self.data, self.rule, self.loss, self.delay = data, rule, data.loss, wait.rounds
        self.notes, self.extras, self._context = data.notes, extras, context
        program = program_for(rule, data.loss, extras)
        run = run_grid(program, data, self.delay)
        self._cell_weights = run.tape.weights.reshape(data.forecasts.shape)
        self.predictions = self._shaped(run.tape.issued)
        #: What moved each prediction besides the weights, such as a fence.
        self.adjustments = {
            name: self._shaped(values)
            for name, values in program.adjustments(run.tape.notes).items()
        }
        #: Each round's ends, from the lowest to the highest, by names such as "lo-80".
        self.intervals = program.intervals(run.tape.notes)
        experts = np.arange(data.forecasts.shape[2])
        self.regret, bound = run.memory.ledger(np.full_like(experts, run.block), experts)
        self.certificate = None if np.isnan(bound).any() else bound

    @cached_property
    def weights(self) -> Floats:
        """Rounds x experts, 0 when absent. For quantiles or classes, the mean over them."""
        if self.loss.columns == 1:
            return self._cell_weights[:, 0]
        issued = np.isfinite(self.predictions)
        shares = issued / np.maximum(issued.sum(axis=1, keepdims=True), 1)
        return np.asarray(np.einsum("rc,rce->re", shares, self._cell_weights))

    @cached_property
    def context(self) -> np.ndarray | None:
        """Rounds x columns: the context as it was given."""
        given, rounds = self._context, len(self.predictions)
        return None if given is None else np.asarray(given, dtype=object).reshape(rounds, -1)

    @cached_property
    def regret_path(self) -> Floats:
        """Rounds x experts: `regret` up to and including each round."""
        return self._history("regret")["regret"]

    @cached_property
    def certificate_path(self) -> Floats | None:
        """Rounds x experts: `certificate` up to and including each round."""
        if self.certificate is None:
            return None
        history = self._history(*LEDGER[1:])
        return certificate(*(history[path] for path in LEDGER[1:]))

    def against(self, sequence: ArrayLike) -> Comparison:
        """Regret and certificate against following one expert, by index, in each round.

        A round in which that expert is absent counts as a draw.
        """
        forecasts, targets = self.data.forecasts, self.data.targets
        experts = self._checked_sequence(sequence)
        rule = self.extras.around(self.rule, self.loss)
        history = self._history("tidying", *(f"rule.{path}" for path in rule.witnesses))
        theirs = np.take_along_axis(forecasts, experts[:, None, None], axis=2)[..., 0]
        issued = self.predictions.reshape(targets.shape)
        regret = self.loss.regrets(issued, theirs, targets) * self._row_weights
        counted = np.isfinite(issued) & np.isfinite(targets) & (self._row_weights > 0)
        updates = np.flatnonzero(counted.any(axis=1))
        if not len(updates):
            return Comparison(0.0, 0.0 if rule.witnesses else None)
        tidying = np.diff(history.pop("tidying"), axis=0, prepend=0)[updates, experts[updates]]
        witnessed = {path.removeprefix("rule."): rows[updates] for path, rows in history.items()}
        bound = rule.certify_sequence(witnessed, experts[updates])
        surcharge = max(float(tidying.sum()), 0.0)
        return Comparison(float(np.nansum(regret)), None if bound is None else bound + surcharge)

    def __repr__(self) -> str:
        rounds, _, experts = self.data.forecasts.shape
        loss = self.loss.evaluate(self.predictions.reshape(rounds, -1), self.data.targets)
        scored = (np.isfinite(loss).any(axis=1, keepdims=True) * self._row_weights).sum()
        return (
            f"<Run of {self.rule.name}: {rounds:,} rounds, {experts:,} experts, "
            f"mean {self.loss.name} loss {np.nansum(loss * self._row_weights) / (scored or 1):.4g}>"
        )

    @property
    def _row_weights(self) -> Floats:
        return np.ones((1, 1)) if self.data.row_weight is None else self.data.row_weight[:, None]

    def _shaped(self, cells: Floats) -> Floats:
        return cells.reshape(-1 if self.data.flat else self.data.targets.shape)

    def _history(self, *paths: str) -> dict[str, Floats]:
        """Run again, recording state. Paths cost nothing until they are asked for."""
        program = program_for(self.rule, self.loss, self.extras)
        watched = list(dict.fromkeys([*paths, "regret"]))
        history = run_grid(program, self.data, self.delay, watched).history
        if not np.array_equal(history["regret"][-1], self.regret, equal_nan=True):
            raise InputError("The forecasts were changed in place after this run. Combine a copy.")
        return {path: history[path] for path in paths}

    def _checked_sequence(self, sequence: ArrayLike) -> Integers:
        rounds, _, count = self.data.forecasts.shape
        given = as_floats(sequence, "The sequence")
        if given.shape != (rounds,) or not np.isin(given, range(count)).all():
            raise InputError(
                f"A sequence is an expert's index, 0 to {count - 1}, for each of {rounds:,} rounds."
            )
        return given.astype(np.int64)

"""Who helps, and who could be dropped? The whole run again, without each expert in turn.

Weights cannot answer this: twins share a large weight though either could go, and an expert with
a small one may be all that offsets the others' bias.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from hedgerow.analysis.contests import Contest, Referee
from hedgerow.engine.backtest import backtest
from hedgerow.engine.panel import Panel
from hedgerow.engine.program import program_for, step_cost
from hedgerow.report.source import Source
from hedgerow.report.story.scope import Scope
from hedgerow.shapes import Floats

#: The work of all reruns, in the engine's units. It is counted, not timed, so reports repeat.
WORK = 60_000_000
#: How much more a run costs when revised outcomes make it replay its past.
REPLAY_FACTOR = 8
FEWEST_TRIED, MOST_TRIED = 6, 60
#: The chart keeps this many from each end.
EXTREMES = 10
#: An expert has left if it made no forecast in this last share of the run.
RECENT = 0.1
#: An expert is needed, whatever its loss, if it is alone in more than this share of its forecasts.
SOLE_SHARE = 0.01
VERDICTS = {"lower": "hurts", "higher": "helps", "unclear": "could be chance", "same": "no effect"}


@dataclass(frozen=True)
class Omission:
    contest: Contest
    """The combination without these experts, against the one with everyone."""
    experts: list[int]
    forecasts: int
    alone: int
    """The items, or levels of them, that no one else forecast. The contest leaves those out."""

    @property
    def needless(self) -> bool:
        return self.alone <= SOLE_SHARE * self.forecasts and self.contest.difference <= 0


@dataclass(frozen=True)
class Dropping:
    trials: list[Omission]
    """One for each expert tried, the most missed first."""
    together: Omission | None
    """Without all of the needless at once, if they are several and not everyone."""
    candidates: int
    """The experts who could have been tried, since some of their forecasts were scored."""

    @property
    def early(self) -> bool:
        """Whether there are too few times to tell an effect from chance."""
        return all(math.isnan(trial.contest.doubt.margin) for trial in self.trials)

    @property
    def extremes(self) -> list[Omission]:
        few = len(self.trials) <= 2 * EXTREMES
        return self.trials if few else self.trials[:EXTREMES] + self.trials[-EXTREMES:]

    @property
    def needless(self) -> list[Omission]:
        return [trial for trial in reversed(self.trials) if trial.needless]

    @property
    def missed(self) -> list[Omission]:
        """Those whose loss hurt by more than luck would give to any of the experts tried."""
        among = len(self.trials)
        return [trial for trial in self.trials if trial.contest.stands_out("higher", among)]


def dropping(source: Source, work: int = WORK) -> Dropping:
    if (heard := np.count_nonzero(~source.shadows)) < 2 or not source.card.scored.any():
        return Dropping([], None, 0)
    candidates, cost = _candidates(source), _cost(source)
    tried = candidates[: int(np.clip(work // cost, FEWEST_TRIED, MOST_TRIED))]
    reruns = _Reruns(source, cost * (len(tried) + 2))
    # Each rerun holds a copy of the forecasts, so only two go at once.
    with ThreadPoolExecutor(2) as executor:
        trials = list(executor.map(reruns.without, ([code] for code in tried)))
    trials.sort(key=lambda trial: -trial.contest.difference)
    needless = [trial.experts[0] for trial in trials if trial.needless]
    several = 1 < len(needless) < heard
    return Dropping(trials, reruns.without(needless) if several else None, len(candidates))


class _Reruns:
    def __init__(self, source: Source, work: int) -> None:
        self.source, self.referee, program = source, Referee(source.card), source.trace.program
        # A band changes no forecast. It slows plain Python, but is not worth a second build.
        if program.loop.is_plain:
            program = program_for(program.rule, program.loss, replace(program.extras, intervals=()))
        self.extras = program.extras
        program.loop.expect(work)
        # A state file's forecasts stand as issued, and may differ from those of a fresh run.
        self.with_everyone = source.card.losses_of(self._predictions(source.panel))

    def without(self, experts: list[int]) -> Omission:
        source, card = self.source, self.source.card
        dropped, forecasts = np.isin(card.entries.expert, experts), card.panel.forecasts.copy()
        forecasts[card.entries.position[dropped]] = np.nan
        predictions = self._predictions(replace(card.panel, forecasts=forecasts))
        name, losses = source.experts[experts[0]], card.losses_of(predictions)
        lost = (np.isnan(predictions) & ~np.isnan(card.predictions)).any(axis=1)
        contest = self.referee.contest(name, losses, self.with_everyone)
        return Omission(contest, experts, int(dropped.sum()), int(lost.sum()))

    def _predictions(self, panel: Panel) -> Floats:
        rule, loss, revisions = self.source.rule, self.source.card.loss, self.source.revisions
        run = backtest(rule, loss, panel, extras=self.extras, revisions=revisions, threads=1)
        return run.predictions


def _candidates(source: Source) -> list[int]:
    """In turn the most trusted and the furthest behind us, with those who have left last."""
    scope, scored = Scope(source), source.card.scored[source.card.entries.item]
    trusted = np.argsort(-scope.by_expert(np.abs(source.entry_weights) * scored), kind="stable")
    behind = np.argsort(scope.by_expert(source.entry_regrets), kind="stable")
    in_turn = chain.from_iterable(zip(trusted.tolist(), behind.tolist(), strict=True))
    left = source.item_clock[scope.tenures[1]] < np.quantile(source.panel.clock, 1 - RECENT)
    return sorted((code for code in dict.fromkeys(in_turn) if scope.tested[code]), key=left.item)


def _cost(source: Source) -> int:
    panel = source.panel
    cells, widths = np.diff(panel.item_start) * panel.columns, np.diff(panel.roster_start)
    seats = np.bincount(source.trace.standings.series)[panel.series]
    cost = int(np.sum(step_cost(source.trace.program, cells, widths, seats)))
    return cost if source.revisions is None else cost * REPLAY_FACTOR

"""Who helps, and who could be dropped? The whole run again, without each expert in turn.

Weights cannot answer this: twins share a large weight though either could go, and an expert with
a small one may be all that offsets the others' bias.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from hedgerow.analysis.contests import Contest, PairedTest
from hedgerow.engine.backtest import backtest
from hedgerow.engine.program import program_for, step_cost
from hedgerow.report.source import Source
from hedgerow.report.story.rivals import as_frame
from hedgerow.report.story.scope import Scope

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


class Dropping:
    """Of a whole run with some outcomes, and at least two experts who take part."""

    def __init__(self, scope: Scope, work: int = WORK) -> None:
        self._source = source = scope.source
        #: The experts who could have been tried, since some of their forecasts were scored.
        self.candidates, cost, program = _candidates(scope), _cost(source), source.trace.program
        tried = self.candidates[: int(np.clip(work // cost, FEWEST_TRIED, MOST_TRIED))]
        # A band changes no forecast. It slows plain Python, but is not worth a second build.
        if program.loop.is_plain:
            program = program_for(program.rule, program.loss, replace(program.extras, intervals=()))
        program.loop.expect(cost * (len(tried) + 2))
        run = partial(backtest, program.rule, program.loss, extras=program.extras)
        self._run = partial(run, revisions=source.revisions, threads=1)
        self._paired = PairedTest(source.card)
        # A state file's forecasts stand as issued, and may differ from those of a fresh run.
        self._with_everyone = source.card.losses_of(self._run(source.panel).predictions)
        # Each rerun holds a copy of the forecasts, so only two go at once.
        with ThreadPoolExecutor(2) as executor:
            trials = list(executor.map(self._without, ([code] for code in tried)))

        #: One for each expert tried, the most missed first.
        self.trials = trials = sorted(trials, key=lambda trial: -trial.contest.difference)
        #: Those whose loss hurt by more than luck would give to any of the experts tried.
        self.missed = [each for each in trials if each.contest.stands_out("higher", len(trials))]
        self.needless = [trial for trial in reversed(trials) if trial.needless]
        codes = [trial.experts[0] for trial in self.needless]
        are_several = 1 < len(codes) < np.count_nonzero(~source.shadows)
        #: Without all of the needless at once, if they are several and not everyone.
        self.together = self._without(codes) if are_several else None
        #: Whether there are too few times to tell an effect from chance.
        self.early = all(math.isnan(trial.contest.uncertainty.margin) for trial in trials)
        extremes = trials[:EXTREMES] + trials[EXTREMES:][-EXTREMES:]
        self.frame = as_frame([trial.contest for trial in extremes], VERDICTS)

    def _without(self, experts: list[int]) -> Omission:
        source, card = self._source, self._source.card
        dropped, forecasts = np.isin(card.entries.expert, experts), card.panel.forecasts.copy()
        forecasts[card.entries.position[dropped]] = np.nan
        predictions = self._run(replace(card.panel, forecasts=forecasts)).predictions
        name, losses = source.experts[experts[0]], card.losses_of(predictions)
        lost = (np.isnan(predictions) & ~np.isnan(card.predictions)).any(axis=1)
        contest = self._paired.contest(name, losses, self._with_everyone)
        return Omission(contest, experts, int(dropped.sum()), int(lost.sum()))


def _candidates(scope: Scope) -> list[int]:
    """In turn the most trusted and the furthest behind us, with those who have left last."""
    trusted, behind = (-pl.col("tried")).rank("ordinal"), pl.col("regret").rank("ordinal")
    recent = np.quantile(scope.source.panel.clock, 1 - RECENT)
    has_left = pl.lit(scope.rounds["clock"]).gather("left") < recent
    ranked = scope.experts.sort("code").sort(has_left, pl.min_horizontal(trusted, behind + 0.5))
    return ranked.filter("tested")["code"].to_list()


def _cost(source: Source) -> int:
    panel = source.panel
    cells, widths = np.diff(panel.item_start) * panel.columns, np.diff(panel.roster_start)
    seats = np.bincount(source.trace.standings.series)[panel.series]
    cost = int(np.sum(step_cost(source.trace.program, cells, widths, seats)))
    return cost if source.revisions is None else cost * REPLAY_FACTOR

"""Who is trusted, and since when? Weights over time, with arrivals and absences."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hedgerow.analysis.leaders import latest_weights
from hedgerow.report.story.scope import Periods, Scope
from hedgerow.report.wording import moment
from hedgerow.shapes import Floats, Integers

#: A stack names this many experts, and groups the rest by when they joined.
NAMED, COHORTS = 7, 4
LEADERS = 3
#: The roster of a whole run lists everyone, up to a point. Otherwise it keeps the most trusted.
WHOLE_ROSTER, THINNED_ROSTER = 50, 20
STACK_PERIODS, ROSTER_PERIODS = 120, 64


@dataclass(frozen=True)
class Trust:
    stack: pl.DataFrame
    """Per period and band: its weight, and the `low` and `high` edges of its place in the stack."""
    roster: pl.DataFrame
    """Per period and expert who was present in it: its weight."""
    leaders: list[tuple[str, float]]
    """The largest weights of the latest round."""
    experts: int
    rounds: int
    rounds_per_period: int

    @property
    def grouped(self) -> int:
        return max(0, self.experts - NAMED)


def trust(scope: Scope) -> Trust:
    source, now = scope.source, weights_now(scope)
    first, _ = scope.tenures
    by_arrival = np.flatnonzero(first >= 0)
    by_arrival = by_arrival[np.argsort(source.item_clock[first[by_arrival]], kind="stable")]
    overall = scope.by_expert(source.entry_weights, sizes=True)
    # Those who lead now are always named, however lately they came.
    overall[np.argsort(-np.abs(now), kind="stable")[:LEADERS]] += overall.max()
    by_standing = by_arrival[np.argsort(-overall[by_arrival], kind="stable")]
    whole = len(source.item_series) == scope.items.stop - scope.items.start
    listed = by_standing[: None if whole and len(by_standing) <= WHOLE_ROSTER else THINNED_ROSTER]
    periods = scope.periods(STACK_PERIODS)
    return Trust(
        _stack(scope, periods, by_arrival, by_standing[:NAMED]),
        _roster(scope, by_arrival[np.isin(by_arrival, listed)]),
        leaders(scope),
        len(by_arrival),
        periods.rounds,
        periods.size,
    )


def leaders(scope: Scope) -> list[tuple[str, float]]:
    now = weights_now(scope)
    largest = np.argsort(-np.abs(now), kind="stable")[:LEADERS].tolist()
    return [(scope.source.experts[code], float(now[code])) for code in largest if now[code]]


def weights_now(scope: Scope) -> Floats:
    """Per expert: its weight in each series' latest round, averaged over the series."""
    return latest_weights(scope.source.panel, scope.source.trace.weights, scope.series)


def _stack(scope: Scope, periods: Periods, by_arrival: Integers, named: Integers) -> pl.DataFrame:
    is_named = np.isin(by_arrival, named)
    bands = {scope.source.experts[int(code)]: code for code in by_arrival[is_named]}
    cells = _weights(scope, periods, [*bands.items(), *_cohorts(scope, by_arrival[~is_named])])
    weight = pl.col("weight")
    high = weight.cum_sum().over("start", weight < 0)
    return cells.with_columns(low=high - weight, high=high)


def _cohorts(scope: Scope, experts: Integers) -> list[tuple[str, Integers]]:
    """Split experts, who are in order of arrival, into groups that joined at different times."""
    if not len(experts):
        return []
    source, first = scope.source, scope.tenures[0][experts]
    clocks = source.item_clock[first]
    cohort = np.searchsorted(clocks, clocks) * COHORTS // len(experts)
    groups = []
    for each in np.unique(cohort):
        members, since = experts[cohort == each], source.times[int(first[cohort == each][0])]
        joined = f", {moment(since)}+" if cohort.any() else ""
        name = f"{len(members):,} others{joined}" if len(members) > 1 else None
        groups.append((name or source.experts[int(members[0])], members))
    return groups


def _roster(scope: Scope, experts: Integers) -> pl.DataFrame:
    rows = [(scope.source.experts[code], code) for code in experts.tolist()]
    return _weights(scope, scope.periods(ROSTER_PERIODS), rows)


def _weights(
    scope: Scope, periods: Periods, groups: list[tuple[str, Integers | int]]
) -> pl.DataFrame:
    """Each group's mean weight in each period in which any of its experts was present."""
    group_of = np.full(len(scope.source.experts), len(groups))
    for place, (_, members) in enumerate(groups):
        group_of[members] = place
    count = periods.spans.height
    cell = group_of[scope.entry_expert] * count + periods.of_item[scope.entry_item]
    present = np.flatnonzero(np.bincount(cell)[: len(groups) * count])
    totals = np.bincount(cell, scope.source.entry_weights[scope.entries])[present]
    group, period = np.divmod(present, count)
    return periods.spans[period].select(
        *("start", "end"),
        expert=pl.Series([name for name, _ in groups])[group],
        weight=totals / np.bincount(periods.of_item)[period],
    )

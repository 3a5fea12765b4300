"""From some rounds and the statistics before them, to findings and the statistics after."""

from typing import NamedTuple

import numpy as np

from hedgerow.analysis.alerts import checks
from hedgerow.analysis.alerts.measures import Rounds, oddities
from hedgerow.analysis.alerts.past import COUNT, Past, Records, expert_of, member_key
from hedgerow.analysis.alerts.screen import screen
from hedgerow.analysis.scores import Scorecard
from hedgerow.engine.panel import NEVER, Panel
from hedgerow.shapes import Flags, Floats, Integers

_ROW = [
    *[("round", "i8"), ("member", "i8"), ("check", "i8"), ("evidence", "f8")],
    *[("lasted", "i8"), ("seen", "f8"), ("usual", "f8")],
]
#: `time` counts the table's times from its first, and `among` is how many series that one has.
#: `round` is -1 for outcomes that no round has used, and `expert` or `series` where there is none.
FINDING = np.dtype([*_ROW, *((name, "i8") for name in ("time", "among", "series", "expert"))])


class Portion(NamedTuple):
    """What is new in a panel that goes on from earlier ones."""

    fresh: Flags
    """Per round: whether it is reviewed now. The others only bring their outcomes."""
    settled: Flags
    """Per item: whether no later panel will bring its outcome again."""
    ahead: Flags
    """Per item: whether its outcome is judged at once, without waiting for a round to use it."""

    @classmethod
    def whole(cls, panel: Panel) -> "Portion":
        latest = panel.per_item(panel.clock == panel.clock.max(initial=0))
        return cls(np.ones(len(panel.clock), np.bool_), np.zeros_like(latest), latest)


def review(
    card: Scorecard, past: Past | None = None, portion: Portion | None = None
) -> tuple[Records, Past]:
    """Judge each round by the rounds before it, and by the outcomes that it could use.

    So a panel gives the same findings whole as in portions, if each time lies in one portion.
    """
    panel, portion = card.panel, portion or Portion.whole(card.panel)
    fresh = np.flatnonzero(portion.fresh)
    keys = member_key(np.repeat(panel.series, np.diff(panel.roster_start)), panel.roster)
    past = (past or Past()).admitting(len(panel.pool), keys)
    delivered, ahead = _deliveries(card, past, portion)
    clocks, first, widths = np.unique(panel.clock[fresh], return_index=True, return_counts=True)
    rounds, times = _rounds(card, keys, past, delivered), np.column_stack([fresh[first], widths])
    odd = oddities(rounds, fresh, times, ahead, past.table, past.series, past.members)
    rows = np.concatenate([np.array(odd, _ROW), _withheld(card, fresh)])

    found = np.zeros(len(rows), FINDING)
    found[[name for name, _ in _ROW]] = rows
    is_ahead, round_ = rows["round"] < 0, rows["round"].clip(0)
    time = np.where(is_ahead, len(clocks), np.searchsorted(clocks, panel.clock[round_]))
    found["round"][is_ahead] = -1
    found["time"] = past.table["times"] + time
    found["among"] = np.append(widths, np.count_nonzero(ahead[:, COUNT]))[time]
    found["series"] = np.where(is_ahead, -1 - rows["round"], panel.series[round_])
    found["expert"] = np.append(expert_of(past.members["key"]), -1)[rows["member"]]
    past.table["times"] += len(clocks)
    return _screened(found, past)


def _rounds(card: Scorecard, keys: Integers, past: Past, delivered: Floats) -> Rounds:
    panel, members = card.panel, np.ascontiguousarray(past.members["key"])
    rounds = Rounds(
        *(panel.series, panel.item_start, panel.roster_start, panel.block_start),
        forecasts=panel.forecasts,
        bits=panel.forecasts.view(np.uint64),
        median=card.median,
        member=np.searchsorted(members, keys),
        shadowed=np.zeros(len(keys), np.bool_) if panel.shadowed is None else panel.shadowed,
        member_start=np.searchsorted(members, member_key(np.arange(len(past.series) + 1), 0)),
        delivered=delivered,
    )
    # Any other sort of array would be compiled for anew.
    return Rounds._make(np.require(array, requirements=["C", "W"]) for array in rounds)


def _screened(found: Records, past: Past) -> tuple[Records, Past]:
    found["evidence"] = found["evidence"].clip(1)
    whole = found["check"] == checks.FEW_SERIES
    found["series"][whole], found["among"][whole] = -1, 1
    # These speak for each expert or series that is missing.
    many = whole | (found["check"] == checks.FEW_EXPERTS)
    found["evidence"][many] *= (found["usual"] - found["seen"])[many]
    found = found[np.argsort(found["time"], kind="stable")]
    certain, ahead = found["check"] == checks.WITHHELD, found["round"] < 0
    kept = certain.copy()
    kept[~certain & ~ahead], past = screen(found[~certain & ~ahead], past)
    kept[ahead], _ = screen(found[ahead], past)
    return found[kept], past


def _withheld(card: Scorecard, fresh: Integers) -> Records:
    start = card.panel.item_start
    missing = np.diff(np.append(0, np.cumsum(np.isnan(card.predictions).all(axis=1)))[start])
    hit = fresh[missing[fresh] > 0]
    rows = np.zeros(len(hit), _ROW)
    rows["round"], rows["member"], rows["check"] = hit, -1, checks.WITHHELD
    rows["seen"], rows["usual"] = missing[hit], np.diff(start)[hit]
    return rows


def _deliveries(card: Scorecard, past: Past, portion: Portion) -> tuple[Floats, Floats]:
    """Sums over the outcomes that each round is first to use, and those ahead in each series.

    Those that are settled before their series has another round wait for it in `past`.
    """
    panel, fresh = card.panel, np.flatnonzero(portion.fresh)
    series = panel.per_item(panel.series)
    span = int(panel.clock.max(initial=0)) + 2
    order = panel.series[fresh] * span + panel.clock[fresh]
    user = np.searchsorted(order, series * span + np.minimum(panel.due, span - 1))
    is_used = np.append(panel.series[fresh], -1)[user] == series
    terms, came = _terms(card), ~np.isnan(panel.outcomes) & (panel.due != NEVER)

    def summed(items: Flags, groups: Integers, count: int) -> Floats:
        items = items & came
        sums = [np.bincount(groups[items], term[items], count) for term in terms]
        return np.column_stack(sums).astype(np.float64)

    delivered = summed(is_used, np.append(fresh, 0)[user], len(panel.clock))
    codes, first = np.unique(panel.series[fresh], return_index=True)
    waiting = past.series["delivered"]
    delivered[fresh[first]] += waiting[codes]
    waiting[codes] = 0
    waiting += summed(portion.settled & ~is_used, series, len(waiting))
    return delivered, summed(portion.ahead, series, len(waiting))


def _terms(card: Scorecard) -> list[Floats]:
    """Per item, in the order of `past.COUNT` and the rest."""
    outcomes, forecast = card.panel.outcomes, _mean_of_columns(card.median)
    # An outcome that is a class has no size, and none is far from its probability.
    error = outcomes - (np.nan if card.loss.of_probabilities else forecast)
    ours, theirs = card.losses, card.losses_of(card.mean)
    losses = (np.where(np.isnan(ours + theirs), 0, each).sum(axis=1) for each in (ours, theirs))
    return [np.ones(len(error)), abs(outcomes), abs(forecast), error, abs(error), *losses]


def _mean_of_columns(values: Floats) -> Floats:
    return np.asarray(np.nansum(values, axis=1) / (~np.isnan(values)).sum(axis=1).clip(1))

"""Takes the measures of each round, and lists those that are odd for their series or expert.

A measure of something that seldom happens by chance, such as a repeat, is the number of items in
which it happened. So a repeat of 24 hours is stronger evidence than a repeat of one number.
"""

from typing import Any, NamedTuple

import numpy as np

from hedgerow.analysis.alerts import checks, past
from hedgerow.analysis.alerts.bars import LASTS, WARM_UP, excess, helper
from hedgerow.analysis.alerts.past import Records
from hedgerow.compiler.jit import kernel
from hedgerow.shapes import LARGEST, Flags, Floats, Integers

_CHECKS = len(checks.CHECKS)
#: An expert is missed until its bar has taken its absence as usual.
_MISSED = LASTS + 1
#: The combination is held against the mean over about this many deliveries of outcomes.
_LATELY = 20
#: Forecasts this close, relative to their size, agree but for rounding.
_AGREE = 1e-9
#: A digest folds its upper half down and multiplies, so that every bit and its place count.
_HALF, _ODD = np.uint64(32), np.uint64(0x9E3779B97F4A7C15)


class Rounds(NamedTuple):
    """A panel's arrays, and what goes with them."""

    series: Integers
    item_start: Integers
    roster_start: Integers
    block_start: Integers
    forecasts: Floats
    bits: Records
    """The forecasts again, as unsigned integers."""
    median: Floats
    """Items x columns: the median expert's forecast."""
    member: Integers
    """Per entry of the roster: its place in `Past.members`."""
    shadowed: Flags
    """Likewise."""
    member_start: Integers
    """Per series, and one more: where its members start."""
    delivered: Floats
    """Rounds x terms: sums over the outcomes that each is the first of its series to use."""


#: Round, member, check, excess, rounds lasted, seen and usual.
Row = tuple[int, int, int, float, int, float, float]


@kernel
def oddities(
    rounds: Rounds,
    fresh: Integers,
    times: Integers,
    ahead: Floats,
    table: Records,
    all_series: Records,
    members: Records,
) -> list[Row]:
    """Take the `fresh` rounds into the statistics, and judge the outcomes `ahead` of them all.

    `times` has the first round and the number of series of each time, and `ahead` each series'
    sums. A check of no expert has the member -1, and one of what is ahead the round -1 - series.
    """
    found = [(0, 0, 0, 0.0, 0, 0.0, 0.0)][:0]
    # Per check: the measure, or NaN until it is taken, and the two numbers for its sentence.
    taken = np.full((_CHECKS, 3), np.nan)

    def judge(bars: Records, first: int, round_: int, member: int) -> None:
        for check in range(first, first + len(bars)):
            if not np.isnan(taken[check, 0]):
                bar, seen, usual = bars[check - first], taken[check, 1], taken[check, 2]
                above, taken[check, 0] = excess(bar, taken[check, 0], check), np.nan
                # A shadow changes no forecast, and suspending an expert is how to silence it.
                if above and not (member >= 0 and members[member]["shadowed"]):
                    found.append((round_, member, check, above, int(bar["lasted"]), seen, usual))

    for round_ in fresh:
        code, experts = rounds.series[round_], 0
        series = all_series[code]
        series["rounds"] += 1
        turn = series["rounds"]
        for seat in range(rounds.roster_start[round_], rounds.roster_start[round_ + 1]):
            place = rounds.member[seat]
            members[place]["shadowed"] = rounds.shadowed[seat]
            is_new = members[place]["last"] == 0 and not rounds.shadowed[seat]
            if _take_forecasts(taken, rounds, round_, seat, members[place], turn):
                experts += 1
                if is_new and turn > 1:
                    found.append((round_, place, checks.NEW, 1.0, int(turn > WARM_UP), 0.0, 0.0))
                judge(members[place]["bars"], 0, round_, place)
        for place in range(rounds.member_start[code], rounds.member_start[code + 1]):
            member = members[place]
            if member["last"] and 0 < turn - member["last"] <= _MISSED:
                # The longer it had not missed a round, the more its absence says.
                _take(taken, checks.ABSENT, np.sqrt(member["run"]), 0.0, 0.0)
                judge(member["bars"], 0, round_, place)
        items = rounds.item_start[round_ + 1] - rounds.item_start[round_]
        _take_shortfall(taken, checks.FEW_EXPERTS, experts, series["experts"])
        _take_shortfall(taken, checks.FEW_ITEMS, items, series["items"])
        _take_delivery(taken, rounds.delivered[round_], series)
        judge(series["bars"], checks.FEW_EXPERTS, round_, -1)
        if not series["bars"][0]["lasted"]:
            series["experts"] = experts
        if not series["bars"][checks.FEW_ITEMS - checks.FEW_EXPERTS]["lasted"]:
            series["items"] = items
    for time in range(len(times)):
        _take_shortfall(taken, checks.FEW_SERIES, times[time, 1], table[0]["series"])
        judge(table[0]["bars"], checks.FEW_SERIES, times[time, 0], -1)
        if not table[0]["bars"][0]["lasted"]:
            table[0]["series"] = times[time, 1]
    trial = all_series.copy()
    for code in range(len(ahead)):
        _take_outcomes(taken, ahead[code])
        judge(trial[code]["bars"], checks.FEW_EXPERTS, -1 - code, -1)
    return found


@helper
def _take(taken: Floats, check: int, measure: float, seen: float, usual: float) -> None:
    taken[check, 0], taken[check, 1], taken[check, 2] = measure, seen, usual


@helper
def _take_shortfall(taken: Floats, check: int, count: float, usual: float) -> None:
    _take(taken, check, usual / max(count, 1) - 1, count, usual)


@helper
def _take_forecasts(
    taken: Floats, rounds: Rounds, round_: int, seat: int, member: Any, turn: int
) -> bool:
    """Measure what one expert said in a round. False if it said nothing."""
    first, columns = rounds.item_start[round_], rounds.median.shape[1]
    items, start = rounds.item_start[round_ + 1] - first, rounds.roster_start[round_]
    width = rounds.roster_start[round_ + 1] - start
    origin = rounds.block_start[round_] + seat - start
    cells, digest, size, distance, others, is_flat = 0, np.uint64(0), 0.0, 0.0, 0.0, items > 1
    for item in range(items):
        for column in range(columns):
            at = origin + (item * columns + column) * width
            value, median = rounds.forecasts[at], rounds.median[first + item, column]
            is_flat &= value == rounds.forecasts[origin + column * width]
            if abs(value) < LARGEST:
                cells += 1
                digest = (digest ^ digest >> _HALF ^ rounds.bits[at]) * _ODD
                size += abs(value)
                distance += abs(value - median)
                others += abs(median)
    if not cells:
        return False
    size, distance, others = size / cells, distance / cells, others / cells
    _take(taken, checks.ABSENT, 0.0, 0.0, 0.0)
    _take(taken, checks.ZERO, items * (size == 0), 0.0, 0.0)
    _take(taken, checks.FLAT, items * (is_flat and size > 0), rounds.forecasts[origin], 0.0)
    _take(taken, checks.STALE, items * (digest == member["digest"] and size > 0), 0.0, 0.0)
    _take_shortfall(taken, checks.PARTIAL, cells, items * columns)
    if size > 0:
        _take(taken, checks.LARGE, size, size, 0.0)
        _take(taken, checks.SMALL, 1 / size, size, 0.0)
    if width > 2 and distance > _AGREE * others:  # Of two who disagree, either may be right.
        _take(taken, checks.FAR, distance, distance, others)
    member["run"] = member["run"] + 1 if member["last"] == turn - 1 else 1
    member["last"], member["digest"] = turn, digest
    return True


@helper
def _take_outcomes(taken: Floats, sums: Floats) -> None:
    count = sums[past.COUNT]
    if count:
        error, forecast = sums[past.ERROR] / count, sums[past.FORECAST] / count
        if not np.isnan(error):
            _take(taken, checks.ZERO_OUTCOMES, count * (sums[past.SIZE] == 0), 0.0, 0.0)
            _take(taken, checks.FAR_OUTCOMES, error * (error > _AGREE * forecast), error, forecast)


@helper
def _take_delivery(taken: Floats, sums: Floats, series: Any) -> None:
    """Measure the outcomes that have come since the series' last round."""
    if not sums[past.COUNT]:
        if series["waited"]:
            _take(taken, checks.OVERDUE, series["waited"], 0.0, 0.0)
            series["waited"] += 1
        return
    series["waited"] = 1
    _take(taken, checks.OVERDUE, 0.0, 0.0, 0.0)
    _take_outcomes(taken, sums)
    biases, bias = series["biases"], sums[past.BIAS] / sums[past.COUNT]
    lowest = highest = bias
    for k in range(len(biases) - 1, -1, -1):
        lowest, highest = min(lowest, biases[k]), max(highest, biases[k])
        biases[k] = biases[k - 1] if k else bias
    if not np.isnan(bias):
        _take(taken, checks.SHIFTED, max(lowest, -highest, 0.0), bias, 0.0)
    ours, theirs = sums[past.LOSS], sums[past.BASELINE]
    total = abs(ours) + abs(theirs)
    if 0 < total < np.inf:
        # No credit is kept for having been ahead, or it would hide a fall.
        deficit = series["deficit"] + ((ours - theirs) / total - series["deficit"]) / _LATELY
        series["deficit"] = max(deficit, 0.0)
        _take(taken, checks.BEHIND, series["deficit"], 0.0, 0.0)

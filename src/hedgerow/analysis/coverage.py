"""How often intervals and quantiles held the outcome, and the interval score."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from hedgerow.shapes import Floats


def interval_scores(ends: Mapping[str, Floats], outcomes: Floats) -> dict[str, Floats]:
    """Per forecast: the coverage and interval score of each interval, from ends such as "lo-80"."""
    scores = {}
    for width in (name.removeprefix("hi-") for name in ends if name.startswith("hi-")):
        low, high = ends[f"lo-{width}"], ends[f"hi-{width}"]
        miss = np.maximum(low - outcomes, 0) + np.maximum(outcomes - high, 0)
        scores[f"coverage_{width}"] = _inside(low, high, outcomes)
        # Winkler's: the width, plus 2 / α for each unit by which the outcome lies outside.
        scores[f"interval_score_{width}"] = high - low + 200 / (100 - float(width)) * miss
    return scores


def quantile_scores(
    levels: Sequence[float], quantiles: Floats, outcomes: Floats, ends: Collection[str] = ()
) -> dict[str, Floats]:
    """Per forecast: the coverage of every level, and the scores of intervals with these `ends`."""
    intervals, lone = central_intervals(levels), lone_levels(levels)
    own = {
        name: quantiles[:, intervals[f"coverage_{float(name[3:]):g}"][name.startswith("hi")]]
        for name in ends
    }
    below = {name: _inside(-np.inf, quantiles[:, at], outcomes) for name, at in lone.items()}
    return coverage(levels, quantiles, outcomes) | below | interval_scores(own, outcomes)


def coverage(levels: Sequence[float], quantiles: Floats, outcomes: Floats) -> dict[str, Floats]:
    """For each central interval: 1 where it holds the outcome, 0 where not, NaN without an end."""
    return {
        name: _inside(quantiles[:, low], quantiles[:, high], outcomes)
        for name, (low, high) in central_intervals(levels).items()
    }


def central_intervals(levels: Sequence[float]) -> dict[str, tuple[int, int]]:
    """The columns at the ends of each central interval, narrowest first."""
    places = {round(level, 6): place for place, level in enumerate(levels)}
    return {
        f"coverage_{(2 * level - 1) * 100:g}": (places[round(1 - level, 6)], place)
        for level, place in places.items()
        if level > 0.5 and round(1 - level, 6) in places
    }


def lone_levels(levels: Sequence[float]) -> dict[str, int]:
    """The columns that end no central interval. Each covers the outcomes at or below it."""
    ends = {place for pair in central_intervals(levels).values() for place in pair}
    return {
        f"coverage_q{level:g}": place
        for place, level in enumerate(levels)
        if place not in ends and not (level == 0.5 and ends)
    }


def _inside(low: Floats | float, high: Floats, outcomes: Floats) -> Floats:
    known = ~(np.isnan(low) | np.isnan(high) | np.isnan(outcomes))
    return np.where(known, (low <= outcomes) & (outcomes <= high), np.nan)

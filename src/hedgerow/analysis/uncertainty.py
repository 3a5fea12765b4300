"""How far a difference in mean loss can be told from noise.

Differences at one time count as a single observation, since series share their shocks. Their
slowest swings over time, measured by cosines, show how much their mean could have swung. That gives
Student's t if the swings are equally large. If the slowest are larger, the differences are
persistent and the mean is less sure still. A short table cannot say how persistent, so the interval
averages over the degrees of persistence, each by how well it explains the swings.
"""

import math
from typing import NamedTuple

import numpy as np

from hedgerow.errors import require
from hedgerow.shapes import Floats, Integers

#: The share of intervals that may miss.
RISK = 0.05
#: With fewer distinct times than this, persistence cannot be told from a real difference.
FEWEST_TIMES = 20
#: Equally likely correlations between neighbouring stretches of time. Half are under a quarter.
CORRELATIONS = ((np.arange(32) + 0.5) / 32)[:, None] ** 2


class Uncertainty(NamedTuple):
    """Both are NaN where there are too few times."""

    margin: float = math.nan
    """Half the width of the 95% interval."""
    chance: float = math.nan
    """Of noise alone putting the mean this far from 0, on either side."""


def uncertainty_of(differences: Floats, times: Integers, overlap: int = 1) -> Uncertainty:
    """That of the mean of `differences`, whose outcomes took `overlap` times to arrive.

    `times` are ranks, from 0.
    """
    if np.count_nonzero(np.bincount(times)) < max(FEWEST_TIMES, 2 * overlap):
        return Uncertainty()
    swings, mean = _swings(differences, times), float(differences.mean())
    # One wild forecast can make a difference whose square overflows.
    if not (unit := float(np.abs(swings).max())):
        return Uncertainty(0.0, float(mean == 0))
    scales, likelihoods = _standard_errors(swings / unit)
    special = require("scipy.special", "compare")

    def chance(distance: float) -> float:
        return float(2 * likelihoods @ special.stdtr(len(swings), -distance / scales))

    reach = require("scipy.optimize", "compare").brentq(
        lambda distance: chance(distance) - RISK, 0, 3 * scales.max()
    )
    return Uncertainty(reach * unit, chance(abs(mean) / unit))


def _swings(differences: Floats, times: Integers) -> Floats:
    """The slowest cosines of the differences. Without correlation, each varies as the mean does."""
    counts, totals = np.bincount(times), np.bincount(times, differences - differences.mean())
    counts, totals = counts[counts > 0], totals[counts > 0]
    # A time with many of the items pulls the mean its way, so measure it from the others' mean.
    pulls = totals / (len(differences) - counts) * (1 - 1 / len(counts))
    cosines = require("scipy.fft", "compare").dct(pulls, norm="ortho")
    return np.asarray(cosines[1 : 1 + int(8 * len(counts) ** 0.25)] * math.sqrt(len(counts)))


def _standard_errors(swings: Floats) -> tuple[Floats, Floats]:
    """For each of `CORRELATIONS`: the mean's standard error, and how likely that correlation is."""
    count, rho = len(swings), CORRELATIONS
    frequencies = np.pi * np.arange(1, count + 1) / (count + 1)
    # An AR(1)'s spectrum at 0, over its spectrum at each frequency.
    gains = (1 + rho**2 - 2 * rho * np.cos(frequencies)) / (1 - rho) ** 2
    variances = gains @ swings**2 / count
    fits = (np.log(gains).sum(axis=1) - count * np.log(variances)) / 2
    return np.sqrt(variances), require("scipy.special", "compare").softmax(fits)

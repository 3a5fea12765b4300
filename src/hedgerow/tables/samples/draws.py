"""The quantiles and the CRPS of many samples of different sizes."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from hedgerow.shapes import Floats, Integers, offsets

#: The quantiles that stand for a sample while weights are learnt: the middle of each tenth.
SUMMARY_LEVELS = tuple((2 * tenth + 1) / 20 for tenth in range(10))


class Samples(NamedTuple):
    """Samples laid end to end, each in ascending order."""

    sizes: Integers
    draws: Floats

    @classmethod
    def of(cls, lists: pl.Series) -> Self:
        """From a column that holds a list of draws in each row."""
        sizes = lists.list.len().to_numpy().astype(np.int64)
        draws, starts = lists.explode().to_numpy(writable=True), offsets(sizes)[:-1]
        for size in np.unique(sizes):  # Ten times as quick as sorting the lists one by one.
            places = starts[sizes == size, None] + np.arange(size)
            draws[places] = np.sort(draws[places], axis=1)
        return cls(sizes, draws)

    def quantiles(self, levels: Sequence[float] = SUMMARY_LEVELS) -> Floats:
        """Samples x levels: the least draw that has that share of the draws at or below it."""
        ranks = np.ceil(np.round(self.sizes[:, None] * np.array(levels), 9)).astype(np.int64) - 1
        return np.asarray(self.draws[offsets(self.sizes)[:-1, None] + ranks])

    def crps(self, outcomes: Floats) -> Floats:
        """E|X − y| − E|X − X′| / 2, as twice the mean pinball loss of each draw at its own rank."""
        starts = offsets(self.sizes)[:-1]
        ranks = np.arange(len(self.draws)) - starts.repeat(self.sizes)
        errors = self.draws - outcomes.repeat(self.sizes)
        pinball = errors * ((errors > 0) - (ranks + 0.5) / self.sizes.repeat(self.sizes))
        return np.asarray(2 * np.add.reduceat(pinball, starts) / self.sizes)

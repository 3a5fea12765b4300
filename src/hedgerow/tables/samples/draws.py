"""The quantiles and the CRPS of many samples of different sizes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from hedgerow.shapes import Floats, Integers, offsets

#: The quantiles that stand for a sample while weights are learnt: the middle of each tenth.
SUMMARY_LEVELS = tuple((2 * tenth + 1) / 20 for tenth in range(10))


@dataclass(frozen=True)
class Samples:
    """Samples laid end to end, each in ascending order."""

    sizes: Integers
    draws: Floats

    @classmethod
    def of(cls, lists: pl.Series) -> Self:
        """From a column that holds a list of draws in each row."""
        sizes = lists.list.len().to_numpy().astype(np.int64)
        draws, starts = lists.explode().to_numpy(writable=True), offsets(sizes)[:-1]
        for size in np.unique(sizes):  # Ten times as quick as sorting the lists one by one.
            windows, own = sliding_window_view(draws, size, writeable=True), starts[sizes == size]
            windows[own] = np.sort(windows[own])
        return cls(sizes, draws)

    def quantiles(self, levels: Sequence[float] = SUMMARY_LEVELS) -> Floats:
        """Samples x levels: the least draw that has that share of the draws at or below it."""
        ranks = np.ceil(np.round(self.sizes[:, None] * np.array(levels), 9)).astype(np.int64) - 1
        return np.asarray(self.draws[offsets(self.sizes)[:-1, None] + ranks])

    def crps(self, outcomes: Floats) -> Floats:
        """E|X − y| − E|X − X′| / 2."""
        return self._mean(np.abs(self.draws - outcomes.repeat(self.sizes))) - self._half_distance

    @cached_property
    def _half_distance(self) -> Floats:
        """E|X − X′| / 2. The gap above the k-th of n draws lies between k (n − k) pairs."""
        sizes = self.sizes.repeat(self.sizes)
        below = np.arange(1, len(sizes) + 1) - offsets(self.sizes)[:-1].repeat(self.sizes)
        gaps = np.diff(self.draws, append=0)
        return self._mean(gaps * (below * (sizes - below))) / self.sizes

    def _mean(self, values: Floats) -> Floats:
        return np.asarray(np.add.reduceat(values, offsets(self.sizes)[:-1]) / self.sizes)

"""The state of every series and pool, in one array that the loop can reach."""

import copy
import math
from collections.abc import Hashable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hedgerow.compiler.jit import kernel
from hedgerow.compiler.layout import Layout, Region, Shape
from hedgerow.compiler.views import LINE, whole_lines
from hedgerow.engine.loop.seating import (
    BLOCK_FIELDS,
    CAPACITY,
    POOL,
    ROW_COUNT,
    ROWS,
    SCALARS,
    SIZE,
    START,
)
from hedgerow.shapes import Floats, Integers

#: The most numbers that a vectorised loop takes at once.
MARGIN = 64

SERIES_REGIONS = Region.SERIES_SCALARS, Region.SERIES_ROWS
POOL_REGIONS = Region.POOL_SCALARS, Region.POOL_ROWS


class Memory:
    """Blocks that can be added and widened. `engine.loop.seating` shows what one holds."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.values: Floats = np.empty(0)
        self.blocks: Integers = np.empty((0, BLOCK_FIELDS), dtype=np.int64)
        #: How much of each is in use.
        self.size = self.count = 0
        #: The number of each label of a context so far, by its column and its value.
        #: It is replaced and never changed, so copies may share it.
        self.labels: dict[tuple[int, float], int] = {}
        #: How many contexts every pool has room for.
        self.contexts = 0

    def add(
        self,
        capacities: Integers,
        pools: Integers | None = None,
        *,
        pool: bool = False,
        records: Integers | int = 0,
    ) -> Integers:
        """New blocks for series, in the blocks `pools` if they share any state, or for pools."""
        blocks = np.arange(self.count, self.count + len(capacities))
        self.count += len(blocks)
        self.blocks = _with_room(self.blocks, self.count)
        self.blocks[blocks] = 0
        self.blocks[blocks, POOL] = blocks if pools is None else pools
        self.widen(blocks, capacities, pool=pool, records=records)
        return blocks

    def widen(
        self,
        blocks: Integers,
        capacities: Integers,
        *,
        pool: bool = False,
        records: Integers | int = 0,
    ) -> None:
        """Make room for so many experts and records, moving the blocks that lack it to the end."""
        capacities = np.maximum(
            whole_lines(np.maximum(capacities, 1)), self.blocks[blocks, CAPACITY]
        )
        regions = POOL_REGIONS if pool else SERIES_REGIONS
        scalars, rows = (np.array(self.layout.initial[each], dtype=np.float64) for each in regions)
        tail = self.contexts * self.layout.rows_per_context if pool else capacities
        tail = tail if regions[1] in self.layout.tails else 0
        heads = np.full(len(blocks), 1 + len(scalars))
        if (per_item := self.layout.per_item) and not pool:
            least = np.maximum(self.records(blocks), per_item.count(np.zeros_like(blocks)))
            heads += per_item.fields * np.maximum(records, least)
        heads = whole_lines(heads)
        sizes = heads + (2 + len(rows) + tail) * capacities
        cramped = sizes > self.blocks[blocks, SIZE]
        blocks, capacities = blocks[cramped], capacities[cramped]
        heads, sizes = heads[cramped], sizes[cramped]
        starts = self.size + np.cumsum(sizes) - sizes
        self.size += int(sizes.sum())
        self.values = _with_room(self.values, self.size)
        _move(self.values, self.blocks, blocks, starts, sizes, heads, capacities, scalars, rows)

    @property
    def pools(self) -> Integers:
        """The blocks that series share."""
        shared = self.blocks[: self.count, POOL]
        return np.unique(shared[shared != np.arange(self.count)])

    def hold_contexts(self, count: int) -> None:
        """Make room for this many contexts in every pool."""
        if count > self.contexts:
            self.contexts = max(count, self.contexts * 3 // 2)
            self.widen(self.pools, self.blocks[self.pools, CAPACITY], pool=True)

    def records(self, blocks: Integers) -> Integers:
        """How many rows of `PerItem` these series have room for, in whole lines."""
        assert self.layout.per_item is not None
        room = self.blocks[blocks, ROWS] - self.blocks[blocks, SCALARS]
        room = np.maximum(room - len(self.layout.initial[Region.SERIES_SCALARS]), 0)
        return room // self.layout.per_item.fields & -LINE

    def introduce(
        self, blocks: Integers, numbers: Integers, codes: Integers, names: Sequence[Hashable]
    ) -> None:
        """Give the experts of these series' blocks any state that depends on their names."""
        for slot, look_up in self.layout.lookups.items():
            distinct, which = np.unique(codes, return_inverse=True)
            values = np.array([look_up(code, names[code]) for code in distinct.tolist()])
            self.values[self._places(slot.at, blocks, numbers)] = values[which]

    def read(self, path: str, blocks: Integers, numbers: Integers) -> Floats:
        """The series' `PerExpert` state at `path`, for experts by their numbers."""
        return self.values[self._places(self.layout.find(path).at, blocks, numbers)]

    def ledger(self, blocks: Integers, numbers: Integers) -> tuple[Floats, Floats]:
        """These experts' regrets and certificates."""
        regret, bound, tidying = (self.read(path, blocks, numbers) for path in LEDGER)
        return regret, certificate(bound, tidying)

    def places(self, path: str, block: int, seats: int) -> Integers:
        """Where a series keeps its state at `path`: one place, or one for each seat."""
        slot, fields = self.layout.find(path), self.blocks[block]
        if slot.shape is Shape.NUMBER:
            return np.array([fields[SCALARS] + slot.at])
        return fields[ROWS] + slot.at * fields[CAPACITY] + np.arange(seats)

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin.values, twin.blocks = aligned((self.size,)), self.blocks[: self.count].copy()
        twin.values[:] = self.values[: self.size]
        return twin

    def _places(self, row: int, blocks: Integers, numbers: Integers) -> Integers:
        capacity = self.blocks[blocks, CAPACITY]
        seats = self.values[self.blocks[blocks, START] + 1 + capacity + numbers].astype(np.int64)
        return self.blocks[blocks, ROWS] + row * capacity + seats


LEDGER = "regret", "rule.certificate", "tidying"


def certificate(bound: Floats, tidying: Floats) -> Floats:
    """The rule's bound, plus any loss that sorting quantiles cost on the expert's own cells."""
    return bound + np.maximum(tidying, 0)


def aligned(shape: tuple[int, ...], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """An empty array that starts on a cache line. A vector that straddles two costs double.

    It keeps clear of other arrays. A loop over two close ones would not run in vectors, and so
    would round differently as the heap happened to lie.
    """
    size = math.prod(shape)
    spare = np.empty(size + LINE + 2 * MARGIN, dtype)[MARGIN:]
    return spare[-spare.ctypes.data // spare.itemsize % LINE :][:size].reshape(shape)


def _with_room(array: np.ndarray, length: int) -> np.ndarray:
    if length <= len(array):
        return array
    larger = aligned((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


@kernel
def _move(
    values: Floats,
    table: Integers,
    blocks: Integers,
    starts: Integers,
    sizes: Integers,
    heads: Integers,
    capacities: Integers,
    scalars: Floats,
    rows: Floats,
) -> None:
    """Lay out each block afresh at its new start, keeping whatever it held."""
    for k in range(len(blocks)):
        block, start, capacity = table[blocks[k]], starts[k], capacities[k]
        held = block[CAPACITY]
        scalars_at = start + 1 + 2 * capacity
        rows_at = start + heads[k] + 2 * capacity
        values[start] = values[block[START]] if held else 0.0
        for row in range(2):
            for i in range(capacity):
                old = block[START] + 1 + row * held + i
                values[start + 1 + row * capacity + i] = values[old] if i < held else i
        for i in range(rows_at - scalars_at):
            initial = scalars[i] if i < len(scalars) else 0.0
            old = block[SCALARS] + i
            values[scalars_at + i] = values[old] if old < block[ROWS] else initial
        for row in range((start + sizes[k] - rows_at) // capacity):
            initial = rows[row] if row < len(rows) else 0.0
            kept = held if block[ROWS] + row * held < block[START] + block[SIZE] else 0
            for i in range(capacity):
                old = block[ROWS] + row * held + i
                values[rows_at + row * capacity + i] = values[old] if i < kept else initial
        block[START], block[CAPACITY], block[SCALARS] = start, capacity, scalars_at
        block[SIZE], block[ROWS], block[ROW_COUNT] = sizes[k], rows_at, len(rows)

"""The best sequence of experts, for Mourtada and Maillard's three classes of competitor."""

import itertools
import math
from dataclasses import dataclass
from functools import partial
from numbers import Integral

import numpy as np

from hedgerow.analysis.oracles.history import History, Oracle
from hedgerow.compiler.jit import kernel
from hedgerow.errors import InputError
from hedgerow.shapes import Flags, Floats, Integers

#: Rounds times switches. The search keeps 8 bytes for each.
LARGEST_SEARCH = 100_000_000
#: Every pool is tried while that takes at most this many steps, or about two seconds.
EXHAUSTIVE_STEPS = 2_000_000_000
#: What starting one search costs, in those steps.
STEPS_TO_START = 20_000


@dataclass(frozen=True)
class BestSequence(Oracle):
    """The best sequence of experts within some limits."""

    sequence: Integers
    """Per round: the index of the expert followed, as `run.against` takes it."""
    exact: bool
    """False if the pool came from a local search, so that a better sequence may exist."""
    stand_ins: int
    """The rounds in which the expert followed was absent, and the mean stood in."""


def sequence(
    history: History, switches: int, *, fresh: bool = False, pool: int | None = None
) -> BestSequence:
    """Keep to the experts present if the limits allow it, and else to those who have entered."""
    check_count("switches", switches, least=0)
    if pool is not None:
        check_count("pool", pool, least=1)
    entered = history.entered
    joinable = np.diff(entered, axis=0, prepend=False) if fresh else entered
    exact = True
    for allowed in (entered & ~history.missed, entered):
        search = Search(np.where(allowed, history.round_losses, np.inf), joinable, switches)
        best, proven = search.within_pool_of(pool)
        exact &= proven
        if math.isfinite(best.total):
            break
    return _followed(history, best.experts, exact)


def sequence_with_stand_ins(history: History, switches: int) -> BestSequence:
    """Follow the absent as freely as the best expert is followed, and so never do worse than it."""
    losses = np.where(history.tested, history.round_losses, np.inf)
    best, exact = Search(losses, np.ones(losses.shape, np.bool_), switches).within_pool_of(None)
    return _followed(history, best.experts, exact)


def _followed(history: History, experts: Integers, exact: bool) -> BestSequence:
    per_item = np.repeat(experts, np.diff(history.item_start))
    predictions = history.forecasts[np.arange(len(per_item)), :, per_item]
    stand_ins = int(history.missed[np.arange(len(experts)), experts].sum())
    return BestSequence(*history.judge(predictions), experts, exact, stand_ins)


def check_count(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or value < least:
        raise InputError(f"{name} is {value!r}. Give a whole number of at least {least}.")


@dataclass(frozen=True)
class Path:
    """One expert per round, and their summed loss: infinite if the limits cannot be met."""

    experts: Integers
    total: float


@dataclass(frozen=True)
class Search:
    """Shortest paths through rounds x experts, switching only where `joinable`."""

    losses: Floats
    joinable: Flags
    switches: int

    def among(self, pool: Integers) -> Path:
        """The best path that uses only these experts."""
        rounds = len(self.losses)
        switches = min(self.switches, rounds - 1)
        if rounds * switches > LARGEST_SEARCH:
            most = LARGEST_SEARCH // rounds
            raise InputError(
                f"Over {rounds} rounds, switches can be at most {most}. Ask for fewer."
            )
        losses, joinable = self.losses.take(pool, axis=1), self.joinable.take(pool, axis=1)
        path, total = _shortest_path(losses, joinable, switches)
        return Path(pool[path], total)

    def within_pool_of(self, size: int | None) -> tuple[Path, bool]:
        """The best path found with at most `size` experts, and whether it is proven the best."""
        rounds, experts = self.losses.shape
        free = self.among(np.arange(experts))
        if size is None or math.isinf(free.total) or len(np.unique(free.experts)) <= size:
            return free, True
        steps_per_pool = STEPS_TO_START + rounds * (size + 4) * (self.switches + 1)
        if math.comb(experts, size) * steps_per_pool > EXHAUSTIVE_STEPS:
            return self._refine(free, size), False
        pools = itertools.combinations(range(experts), size)
        paths = (self.among(np.array(pool)) for pool in pools)
        return min(paths, key=lambda path: path.total), True

    def _refine(self, path: Path, size: int) -> Path:
        """Fit a pool to the path's stretches and a path to that pool, until nothing is gained."""
        best = self.among(self._pool_for(path, size))
        while (better := self.among(self._pool_for(best, size))).total < best.total:
            best = better
        return best

    def _pool_for(self, path: Path, size: int) -> Integers:
        """Experts who between them serve the path's stretches well, each picked given the rest."""
        starts = np.flatnonzero(np.diff(path.experts, prepend=-1))
        costs = np.add.reduceat(self.losses, starts)
        costs[1:][~self.joinable[starts[1:]]] = np.inf
        # Only a pool with an expert for the first stretch can start at all.
        pool = np.full(size, path.experts[0])
        for place in [*range(1, size), *range(size), *range(size)]:
            rest = costs[:, np.delete(pool, place)].min(axis=1, initial=np.inf, keepdims=True)
            served = np.minimum(costs, rest)
            unserved = np.isinf(served)
            rank = (served.sum(axis=0, where=~unserved), unserved.sum(axis=0), unserved[0])
            pool[place] = np.lexsort(rank)[0]
        return np.unique(pool)


@partial(kernel, work=lambda losses, _, switches: losses.size * (switches + 1))
def _shortest_path(losses: Floats, joinable: Flags, switches: int) -> tuple[Integers, float]:
    """Dynamic programming in O(rounds x experts x switches) time and O(rounds x switches) space.

    A best path switches away only from the leader among paths with one switch fewer. So it is
    enough to keep, per round, each leader and the round at which its last stretch began.
    """
    rounds, experts = losses.shape
    total = np.zeros((switches + 1, experts))
    began = np.zeros((switches + 1, experts), np.int32)
    leader = np.zeros((rounds, switches + 1), np.int32)
    leader_began = np.zeros((rounds, switches + 1), np.int32)
    for t in range(rounds):
        for k in range(switches, -1, -1):
            on_switch = total[k - 1, leader[t - 1, k - 1]] if k and t else np.inf
            least = np.inf
            for i in range(experts):
                if on_switch < total[k, i] and joinable[t, i]:
                    total[k, i], began[k, i] = on_switch, t
                total[k, i] += losses[t, i]
                if total[k, i] < least:
                    least, leader[t, k] = total[k, i], i
            leader_began[t, k] = began[k, leader[t, k]]

    path = np.empty(rounds, np.int64)
    end, k = rounds, switches
    while end > 0:
        start = leader_began[end - 1, k]
        path[start:end] = leader[end - 1, k]
        end, k = start, k - 1
    return path, total[switches, path[-1]]

"""The engine's side of a stream: who sits where, and one step of the loop at a time."""

from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from hedgerow.compiler.sources import is_ours
from hedgerow.engine import contexts
from hedgerow.engine.checkpoint import Checkpoint
from hedgerow.engine.loop.seating import CAPACITY, SIZE, START
from hedgerow.engine.members import Members
from hedgerow.engine.memory import Memory
from hedgerow.engine.program import Brief, Program
from hedgerow.shapes import Floats, Integers
from hedgerow.store.names import in_order
from hedgerow.stream.buffer import RoundBuffer
from hedgerow.stream.values import Block


@dataclass(slots=True)
class Roster:
    """The experts of a round, ready for the next round that has the same."""

    pick: Callable[[Any], Sequence[Any]]
    buffer: RoundBuffer
    heading: bytes


@dataclass(slots=True)
class Group:
    """A series, or the pool."""

    block: int
    numbers: dict[int, int] = field(default_factory=dict)
    """By expert code."""
    roster: Roster | None = None


class SeriesStandings(NamedTuple):
    """The experts of a series, by name."""

    weights: dict[Hashable, float]
    """Their shares of a next round in which they all agree."""
    regret: dict[Hashable, float]
    certificate: dict[Hashable, float] | None
    """None where no theorem applies."""


class Learner:
    def __init__(self, program: Program) -> None:
        self.program, self.memory = program, Memory(program.layout)
        self.scratch = program.scratch(1)
        drive = program.drive
        self._drive: Callable[[], Callable[..., None]] = lambda: drive  # As `Program` hides it.
        self.buffer = lru_cache(maxsize=128)(partial(RoundBuffer, notes=program.notes))
        self.is_briefed = any(program.extras.given.values())
        layout = program.layout
        self._rows = {name: layout.rows(slot).start for name, slot in layout.given.items()}
        #: Users' code may raise an error halfway through a step.
        self.fallible = not all(map(is_ours, program.layout.root.functions()))
        #: By code. A name that was retired and came back is here twice.
        self.names: list[Hashable] = []
        #: By name, for those who are not retired.
        self.codes: dict[Hashable, int] = {}
        self.series: dict[Hashable, Group] = {}
        self.pool: Group | None = None

    def run(self, arguments: tuple[Any, ...]) -> None:
        """Take a buffer's `issuing` or `learning` step."""
        memory, drive = self.memory, self._drive()
        drive(memory.layout.settings, memory.values, memory.blocks, self.scratch, *arguments)

    def issue(self, series: Hashable, block: Block, brief: Brief) -> tuple[RoundBuffer, Floats]:
        """Issue a round, admitting its newcomers. Call it inside `tentatively`.

        Also returns the weights, laid out as the block's values are.
        """
        present = np.flatnonzero(~np.isnan(block.values).all(axis=(0, 1)))
        group = self._admit(series, [block.names[place] for place in present])
        if brief.item_name is not None:
            self._hold_items(np.array([group.block]), np.array([len(brief.item_name)]))
        places = {name: place for place, name in enumerate(block.names)}
        names = in_order([name for name in places if self.codes.get(name) in group.numbers])
        seated = np.array([places[name] for name in names], np.int64)
        values, weights = block.values[:, :, seated], np.zeros(block.values.shape)
        buffer = self.lay(group, [self.codes[name] for name in names], values, brief)
        self.run(buffer.issuing)
        weights[:, :, seated] = buffer.weights.reshape(values.shape)
        return buffer, weights

    def lay(
        self, group: Group, codes: Sequence[int], values: np.ndarray, brief: Brief
    ) -> RoundBuffer:
        """A buffer that holds these members' forecasts, which are items x columns x experts."""
        buffer = self.buffer(values.shape[0] * values.shape[1], len(codes))
        buffer.fill(buffer.bytes, 0, self._heading(buffer, group, codes), *values.ravel().tolist())
        if self.is_briefed:
            self.program.brief(self.memory, buffer.notes, brief)
        return buffer

    def brief_one(
        self, buffer: RoundBuffer, weight: float | None, context: Sequence[float]
    ) -> None:
        """`Program.brief` for one point forecast, without NumPy. A new label raises KeyError."""
        notes, rows = buffer.first_notes, self._rows
        if self.program.extras.weighted:
            notes[rows["row_weight"]] = 1.0 if weight is None else weight
        if self.program.extras.intervals:
            notes[rows["item_name"]] = 0.0
        for column, value in enumerate(context):
            found = contexts.look_up(self.memory, len(context), column, value)
            notes[rows["context"] + column], notes[rows["context_label"] + column] = found

    def intervals(self, buffer: RoundBuffer) -> dict[str, list[float]]:
        ends = self.program.intervals(buffer.notes) if self.program.extras.intervals else {}
        return {name: values.tolist() for name, values in ends.items()}

    def lay_numbers(self, group: Group, forecasts: dict[Hashable, Any]) -> RoundBuffer:
        """Likewise for point forecasts by name, quickly. A newcomer raises KeyError."""
        roster = group.roster
        if roster is None or roster.buffer.width != len(forecasts):
            roster = group.roster = self._roster(group, forecasts)
        try:
            values = roster.pick(forecasts)
        except KeyError:  # As many experts as last time, but others.
            roster = group.roster = self._roster(group, forecasts)
            values = roster.pick(forecasts)
        roster.buffer.fill(roster.buffer.bytes, 0, roster.heading, *values)
        return roster.buffer

    def forecasts_of(self, series: Hashable, buffer: RoundBuffer) -> tuple[list[int], np.ndarray]:
        """The codes of the experts on a buffer, and their forecasts as `lay` takes them."""
        by_number, columns = list(self.series[series].numbers), self.program.loss.columns
        values = buffer.forecasts.reshape(buffer.cells // columns, columns, buffer.width)
        return [by_number[number] for number in buffer.rosters[0].tolist()], values

    def retire(self, name: Hashable) -> None:
        del self.codes[name]
        for group in self.series.values():
            group.roster = None

    def standings(self, series: Hashable, shadows: Sequence[Hashable]) -> SeriesStandings:
        group, columns = self.series[series], self.program.loss.columns
        names = in_order([name for name, code in self.codes.items() if code in group.numbers])
        codes = [self.codes[name] for name in names]
        agreed = [np.nan if name in shadows else 1 / max(columns, 2) for name in names]
        with self.tentatively(series, keep=False):
            buffer = self.lay(group, codes, np.tile(agreed, (1, columns, 1)), Brief())
            self.run(buffer.issuing)
        numbers = np.array([group.numbers[code] for code in codes], dtype=np.int64)
        ledger = self.memory.ledger(np.full_like(numbers, group.block), numbers)
        weights, regret, certificate = (
            dict(zip(names, each.tolist(), strict=True))
            for each in (buffer.weights.reshape(columns, -1).mean(axis=0), *ledger)
        )
        return SeriesStandings(weights, regret, None if np.isnan(ledger[1]).any() else certificate)

    @contextmanager
    def tentatively(self, series: Hashable, *, keep: bool = True) -> Iterator[None]:
        """Undo what the block did to this series and the pool, if it fails or unless `keep`."""
        if keep and not (self.fallible or self.memory.layout.lookups):
            yield  # Nothing can fail, so nothing need be copied.
            return
        memory, known, pool = self.memory, series in self.series, self.pool
        groups = [group for group in (self.series.get(series), pool) if group]
        saved = [_saved(memory, group) for group in groups]
        size, count, scratch, experts = memory.size, memory.count, self.scratch, len(self.names)
        labels, undo = (memory.contexts, memory.labels), True
        try:
            yield
            undo = not keep
        finally:
            if undo:
                for restore in saved:
                    restore()
                memory.size, memory.count, self.scratch, self.pool = size, count, scratch, pool
                memory.contexts, memory.labels = labels
                while len(self.names) > experts:
                    del self.codes[self.names.pop()]
                if not known:
                    self.series.pop(series, None)

    def checkpoint(self) -> Checkpoint:
        groups = list(self.series.values()), [self.pool] if self.pool else []
        members = [_members(each) for each in groups]
        blocks = [np.array([group.block for group in each], dtype=np.int64) for each in groups]
        return Checkpoint(self.memory, *members, *blocks, np.zeros_like(blocks[0]))  # type: ignore[call-arg, arg-type]

    def resume(self, checkpoint: Checkpoint, series: list[Hashable]) -> None:
        """Take over a checkpoint whose codes are those of `names`."""
        self.memory = memory = checkpoint.memory
        groups = _groups(checkpoint.series_members, checkpoint.series_blocks)
        self.series = dict(zip(series, groups, strict=True))
        self.pool = next(_groups(checkpoint.pool_members, checkpoint.pool_blocks), None)
        widest = memory.blocks[: memory.count, CAPACITY].max(initial=1)
        self.scratch = self.program.scratch(int(widest))

    def _roster(self, group: Group, experts: Collection[Hashable]) -> Roster:
        names, buffer = in_order(experts), self.buffer(1, len(experts))
        # Given fewer than two names, itemgetter returns no tuple.
        pick = itemgetter(*names) if len(names) > 1 else lambda said: [said[n] for n in names]
        return Roster(pick, buffer, self._heading(buffer, group, [self.codes[n] for n in names]))

    def _heading(self, buffer: RoundBuffer, group: Group, codes: Sequence[int]) -> bytes:
        own, shared = group.numbers, (self.pool or group).numbers
        return buffer.heading(group.block, [own[c] for c in codes], [shared[c] for c in codes])

    def _admit(self, series: Hashable, names: list[Hashable]) -> Group:
        members = self.series[series].numbers if series in self.series else {}
        self.program.check_room(len(members) + sum(self.codes.get(n) not in members for n in names))
        for name in names:
            if name not in self.codes:
                self.codes[name] = len(self.names)
                self.names.append(name)
        capacity = np.array([_capacity(len(names))])
        if self.program.pools and self.pool is None:
            self.pool = Group(int(self.memory.add(capacity, pool=True)[0]))
        if series not in self.series:
            pools = np.array([self.pool.block]) if self.pool else None
            self.series[series] = Group(int(self.memory.add(capacity, pools)[0]))
        group = self.series[series]
        newcomers = [self.codes[n] for n in in_order(names) if self.codes[n] not in group.numbers]
        if newcomers:
            for each in filter(None, (group, self.pool)):
                self._seat(each, newcomers)
            numbers = np.array([group.numbers[code] for code in newcomers])
            blocks = np.full_like(numbers, group.block)
            self.memory.introduce(blocks, numbers, np.array(newcomers), self.names)
        return group

    def _hold_items(self, blocks: Integers, items: Integers) -> None:
        memory, per_item = self.memory, self.memory.layout.per_item
        if per_item and (records := per_item.count(items)) > memory.records(blocks):
            memory.widen(blocks, memory.blocks[blocks, CAPACITY], records=records)

    def _seat(self, group: Group, codes: list[int]) -> None:
        for code in codes:
            group.numbers.setdefault(code, len(group.numbers))
        capacity = _capacity(len(group.numbers))
        if capacity > self.memory.blocks[group.block, CAPACITY]:
            self.memory.widen(
                np.array([group.block]), np.array([capacity]), pool=group is self.pool
            )
        if capacity > self.scratch.shape[1]:
            self.scratch = self.program.scratch(capacity)


def _capacity(experts: int) -> int:
    """A power of two, so that a steady trickle of newcomers seldom moves the block."""
    return 1 << max(experts - 1, 0).bit_length()


def _saved(memory: Memory, group: Group) -> Callable[[], None]:
    fields, members = memory.blocks[group.block].copy(), len(group.numbers)
    span = slice(fields[START], fields[START] + fields[SIZE])
    values = memory.values[span].copy()

    def restore() -> None:
        memory.blocks[group.block], memory.values[span] = fields, values
        while len(group.numbers) > members:
            group.numbers.popitem()

    return restore


def _members(groups: list[Group]) -> Members:
    start = np.cumsum([0, *(len(group.numbers) for group in groups)])
    return Members(start, np.array([c for group in groups for c in group.numbers], dtype=np.int64))


def _groups(members: Members, blocks: np.ndarray) -> Iterator[Group]:
    for k, block in enumerate(blocks.tolist()):
        codes = members.codes[members.start[k] : members.start[k + 1]].tolist()
        yield Group(block, {code: number for number, code in enumerate(codes)})

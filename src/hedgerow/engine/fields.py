"""A checkpoint as named arrays, which say nothing of where a release keeps its state."""

import hashlib
from collections.abc import Iterator, Mapping

import numpy as np

from hedgerow.compiler.layout import Node, Region, Shape, Slot
from hedgerow.engine.checkpoint import Checkpoint
from hedgerow.engine.loop.seating import CAPACITY, ROWS, SCALARS, START
from hedgerow.engine.members import Members
from hedgerow.engine.memory import POOL_REGIONS, SERIES_REGIONS, Memory
from hedgerow.engine.program import Program
from hedgerow.shapes import Integers, offsets, ranges

Fields = Mapping[str, np.ndarray]

_REGIONS = {"series": SERIES_REGIONS, "pool": POOL_REGIONS}


def fingerprint(program: Program) -> str:
    """Differs when the rule's maths, constants or fields do."""
    layout = program.layout
    described = program.rule.revision, [*_slots(layout.root)], layout.settings.tolist()
    return hashlib.sha256(repr(described).encode()).hexdigest()[:16]


def note_names(program: Program) -> list[str]:
    """The name of each row of `Tape.notes`."""
    names: dict[int, str] = {}
    for path, slot in _slots(program.layout.root):
        if slot.shape is Shape.TABLE:
            rows = range(program.notes)[program.layout.rows(slot)]
            names = {row: f"{path}.{k}" for k, row in enumerate(rows)} | names
        elif slot.region is Region.NOTES:
            names[slot.at] = path
    return [names[row] for row in range(program.notes)]


def to_fields(checkpoint: Checkpoint) -> dict[str, np.ndarray]:
    memory = checkpoint.memory
    fields: dict[str, np.ndarray] = {"series/pool": checkpoint.pool_of_series}
    if memory.contexts:
        fields["contexts/count"] = np.array(memory.contexts)
        fields["contexts/labels"] = np.array([*memory.labels], dtype=np.float64).reshape(-1, 2)
    if memory.layout.per_item:
        fields["series/records"] = memory.records(checkpoint.series_blocks)
    for group, members, blocks in _groups(checkpoint):
        table, sizes = memory.blocks[blocks], members.sizes
        fields[f"{group}/size"], fields[f"{group}/capacity"] = sizes, table[:, CAPACITY]
        fields[f"{group}/experts"] = members.codes
        fields[f"{group}/seen"] = memory.values[table[:, START]].astype(np.int64)
        fields[f"{group}/seated"] = memory.values[ranges(table[:, START] + 1, sizes)].astype(
            np.int64
        )
        for name, places in _state(memory, group, blocks, sizes):
            fields[name] = memory.values[places]
    return fields


def from_fields(program: Program, fields: Fields, *, afresh: bool = False) -> Checkpoint:
    """State that the fields lack, or all of it if `afresh`, is as in a rule that has just begun."""
    memory, pools = Memory(program.layout), fields["series/pool"]
    if program.extras.contexts and "contexts/count" in fields:
        memory.contexts, labels = int(fields["contexts/count"]), fields["contexts/labels"].tolist()
        memory.labels = {(int(column), value): k for k, (column, value) in enumerate(labels)}
    in_series, in_pools = _members(fields, "series"), _members(fields, "pool")
    pool_capacity = fields["pool/capacity"]
    if program.pools and not len(pool_capacity):
        # The rule did not pool when its state was written.
        in_pools, _ = Members.none().pooling(in_series, pools)
        pool_capacity = in_pools.sizes
    pool_blocks = memory.add(pool_capacity if program.pools else pools[:0], pool=True)
    homes, records = pool_blocks[pools] if program.pools else None, fields.get("series/records", 0)
    blocks = memory.add(fields["series/capacity"], homes, records=records)
    in_pools = in_pools if program.pools else Members.none()
    checkpoint = Checkpoint(memory, in_series, in_pools, blocks, pool_blocks, pools)
    for group, members, blocks in () if afresh else _groups(checkpoint):
        if len(blocks) and len(fields[f"{group}/size"]):
            _fill(memory, fields, group, members, blocks)
    return checkpoint


def _fill(memory: Memory, fields: Fields, group: str, members: Members, blocks: Integers) -> None:
    table = memory.blocks[blocks]
    start, sizes, seated = table[:, START], members.sizes, fields[f"{group}/seated"]
    # Compiled code checks no index, so these must be sound.
    in_order = np.sort(np.repeat(members.start[:-1], sizes) + seated)
    sound = (fields[f"{group}/seen"] >= 0) & (fields[f"{group}/seen"] <= sizes)
    if not (sound.all() and np.array_equal(in_order, np.arange(len(members.codes)))):
        raise ValueError("its experts' seats are muddled")
    memory.values[start] = fields[f"{group}/seen"]
    memory.values[ranges(start + 1, sizes)] = seated
    memory.values[np.repeat(start + 1 + table[:, CAPACITY], sizes) + seated] = members.numbers
    for name, places in _state(memory, group, blocks, sizes):
        if name in fields and fields[name].shape == places.shape:
            memory.values[places] = fields[name]


def _members(fields: Fields, group: str) -> Members:
    sizes, codes = fields[f"{group}/size"], fields[f"{group}/experts"]
    if not ((sizes >= 0) & (sizes <= fields[f"{group}/capacity"])).all() or sizes.sum() != len(
        codes
    ):
        raise ValueError("its counts of experts disagree")
    return Members(offsets(sizes), codes)


def _groups(checkpoint: Checkpoint) -> list[tuple[str, Members, Integers]]:
    return [
        ("series", checkpoint.series_members, checkpoint.series_blocks),
        ("pool", checkpoint.pool_members, checkpoint.pool_blocks),
    ]


def _slots(node: Node, prefix: str = "") -> Iterator[tuple[str, Slot]]:
    for name, member in node.members:
        if isinstance(member, Node):
            yield from _slots(member, f"{prefix}{name}.")
        elif isinstance(member, Slot) and member.shape is not Shape.HEADCOUNT:
            yield prefix + name, member


def _state(
    memory: Memory, group: str, blocks: Integers, sizes: Integers
) -> Iterator[tuple[str, Integers]]:
    """Each piece of state by name, with its places in these blocks, whose experts are by seat."""
    layout, table = memory.layout, memory.blocks[blocks]
    first_row, stride = ranges(table[:, ROWS], sizes), np.repeat(table[:, CAPACITY], sizes)
    for path, slot in _slots(layout.root):
        if slot.region not in _REGIONS[group]:
            continue
        if slot.shape is Shape.ROW:
            places = first_row + slot.at * stride
        elif slot.shape is Shape.TAIL:
            contexts = np.full_like(sizes, memory.contexts * layout.rows_per_context)
            heights = contexts if group == "pool" else sizes
            rows = ranges(np.full(len(sizes), int(layout.settings[slot.at])), heights)
            starts = table[:, ROWS].repeat(heights) + rows * table[:, CAPACITY].repeat(heights)
            places = ranges(starts, sizes.repeat(heights))
        elif slot.shape is Shape.REST:
            starts = table[:, SCALARS] + int(layout.settings[slot.at])
            places = ranges(starts, memory.records(blocks) * slot.size)
        else:
            at, size = slot.at, slot.size
            if slot.shape is Shape.SIZED:
                at, size = map(int, layout.settings[at : at + 2])
            places = table[:, SCALARS, None] + at + np.arange(size)
        yield f"{group}/state/{path}", places

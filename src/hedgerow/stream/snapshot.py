"""A combiner as plain data and named arrays, for a file or a copy."""

import warnings
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from hedgerow import rules
from hedgerow.engine import fields
from hedgerow.engine.checkpoint import Checkpoint
from hedgerow.engine.fields import Fields
from hedgerow.engine.program import Program
from hedgerow.losses import Loss
from hedgerow.rules import Rule
from hedgerow.stream.buffer import RoundBuffer
from hedgerow.stream.learner import Learner
from hedgerow.stream.method import Method
from hedgerow.stream.migration import migrated
from hedgerow.stream.values import Kind
from hedgerow.stream.waiting import Queues, WaitingRound


class Progress(NamedTuple):
    """What has happened since the start. All but the arrays is made of names and tuples."""

    revision: int
    experts: tuple[Hashable, ...]
    retired: tuple[int, ...]
    series: tuple[Hashable, ...]
    waiting: tuple[tuple[Hashable, Hashable, tuple[Hashable, ...] | None, tuple[int, ...]], ...]
    """Each round's series, key and items, and the places of the items that were delivered."""
    arrays: Fields


class Snapshot(NamedTuple):
    rule: Rule
    kind: Kind
    loss_is_default: bool
    max_waiting: int | None
    notes: dict[str, int]
    progress: Progress | None
    method: Method = Method()
    faithful: bool = True
    """Whether it issued and learnt what really was. If not, its regrets mean nothing."""
    record: bytes = b""
    """The log of a combiner that keeps one in memory. It then stands for all progress."""

    @classmethod
    def blank(cls, rule: str | Rule, loss: str | Loss | None, levels: Any, classes: Any) -> Self:
        """A combiner that has seen nothing."""
        rule, kind = rules.resolve(rule), Kind.declared(loss, levels, classes)
        rule.check(kind.loss)
        return cls(rule, kind, loss is None, None, {}, None)


def take(learner: Learner, queues: Queues) -> Progress:
    retired = set(range(len(learner.names))) - set(learner.codes.values())
    waiting = tuple((each.series, each.key, each.items, _delivered_places(each)) for each in queues)
    return Progress(
        learner.program.rule.revision,
        tuple(learner.names),
        tuple(sorted(retired)),
        tuple(learner.series),
        waiting,
        fields.to_fields(learner.checkpoint()) | _round_fields(learner, queues),
    )


def resume(program: Program, progress: Progress) -> tuple[Learner, Queues]:
    """A revised rule goes on from what was learnt, unless it needs state that was never kept."""
    afresh = False
    if arrays := migrated(program, progress.revision, progress.arrays):
        progress = progress._replace(arrays=arrays)
    elif progress.revision != program.rule.revision:
        afresh = not fields.to_fields(Checkpoint.empty(program)).keys() <= progress.arrays.keys()
        then = "learns afresh" if afresh else "may not keep to its certificate"
        warnings.warn(
            f"{program.rule.name} has changed since this was saved, so it {then}. Experts and "
            "waiting forecasts are kept. Combiner.open keeps a record, and relearns from it.",
            stacklevel=2,
        )
    learner, queues, retired = Learner(program), Queues(), set(progress.retired)
    learner.names = list(progress.experts)
    learner.codes = {name: code for code, name in enumerate(learner.names) if code not in retired}
    checkpoint = fields.from_fields(program, progress.arrays, afresh=afresh)
    learner.resume(checkpoint, list(progress.series))
    if afresh:
        members, blocks = checkpoint.series_members, checkpoint.series_blocks
        codes = members.codes
        learner.memory.introduce(blocks[members.groups], members.numbers, codes, learner.names)
    buffers = _buffers(learner, progress, afresh)
    for (series, key, items, places), buffer in zip(progress.waiting, buffers, strict=True):
        delivered = frozenset((items or ())[place] for place in places)
        queues.add(WaitingRound(series, key, buffer, buffer.bytes.tobytes(), items, delivered))
    return learner, queues


def _delivered_places(round_: WaitingRound) -> tuple[int, ...]:
    return tuple(k for k, item in enumerate(round_.items or ()) if item in round_.delivered)


def _round_fields(learner: Learner, queues: Queues) -> dict[str, np.ndarray]:
    names = fields.note_names(learner.program)
    widths, experts = [], []
    forecasts, cells = [np.empty(0)], [np.empty((1 + len(names), 0))]
    for round_ in queues:
        buffer = round_.laid_out()
        codes, values = learner.forecasts_of(round_.series, buffer)
        widths.append(len(codes))
        experts += codes
        forecasts.append(values.flatten())
        cells.append(np.vstack([buffer.issued, buffer.notes]))
    issued, *notes = np.hstack(cells)
    return {
        "waiting/width": np.array(widths, dtype=np.int64),
        "waiting/experts": np.array(experts, dtype=np.int64),
        "waiting/forecasts": np.concatenate(forecasts),
        "waiting/issued": issued,
        **{f"waiting/notes/{name}": row for name, row in zip(names, notes, strict=True)},
    }


def _buffers(learner: Learner, progress: Progress, afresh: bool) -> Iterator[RoundBuffer]:
    """Lay out each waiting round in turn."""
    arrays, program = progress.arrays, learner.program
    names = [f"waiting/notes/{name}" for name in fields.note_names(program)]
    expert = value = cell = 0
    widths = arrays["waiting/width"].tolist()
    for (series, _, items, _), width in zip(progress.waiting, widths, strict=True):
        cells = len(items or (None,)) * program.loss.columns
        codes = arrays["waiting/experts"][expert : expert + width].tolist()
        values = arrays["waiting/forecasts"][value : value + cells * width]
        buffer = learner.lay(learner.series[series], codes, values.reshape(cells, 1, width))
        if afresh or not arrays.keys() >= set(names):
            with learner.tentatively(series, keep=afresh):
                learner.run(buffer.issuing)
        for row, name in enumerate(names):
            if name in arrays and not afresh:
                buffer.notes[row] = arrays[name][cell : cell + cells]
        buffer.issued[:] = arrays["waiting/issued"][cell : cell + cells]
        yield buffer
        expert, value, cell = expert + width, value + cells * width, cell + cells

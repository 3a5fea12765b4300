"""A combiner as plain data and named arrays, for a file or a copy."""

import warnings
from collections.abc import Hashable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple, Self

import numpy as np

from hedgerow import rules
from hedgerow.engine import fields
from hedgerow.engine.checkpoint import Checkpoint
from hedgerow.engine.fields import Fields
from hedgerow.engine.program import Brief, Program
from hedgerow.losses import Loss
from hedgerow.rules import Rule
from hedgerow.stream.learner import Learner
from hedgerow.stream.method import Method
from hedgerow.stream.migration import migrated
from hedgerow.stream.recent import Call
from hedgerow.stream.values import Kind
from hedgerow.stream.waiting import Outcomes, Round

_described = attrgetter(*Round.__match_args__)


class Progress(NamedTuple):
    """What has happened since the start. All but the arrays is made of names and tuples."""

    revision: int
    experts: tuple[Hashable, ...]
    retired: tuple[int, ...]
    series: tuple[Hashable, ...]
    waiting: tuple[tuple[Any, ...], ...]
    """The fields of each `Round`."""
    arrays: Fields
    finished: tuple[tuple[Any, ...], ...] = ()
    """Likewise for the other rounds of the recent calls."""
    calls: tuple[tuple[int, Outcomes], ...] = ()
    """Each with its round's place among those."""
    position: int = 0
    rounds: int = 0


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


def take(learner: Learner, rounds: Sequence[Round], calls: Sequence[Call] = ()) -> Progress:
    """Of the `rounds`, those that wait come first."""
    retired = set(range(len(learner.names))) - set(learner.codes.values())
    places = {round_: place for place, round_ in enumerate(rounds)}
    return Progress(
        learner.program.rule.revision,
        tuple(learner.names),
        tuple(sorted(retired)),
        tuple(learner.series),
        tuple(_described(each) for each in rounds if each.status == "waiting"),
        fields.to_fields(learner.checkpoint()) | _round_fields(learner, rounds),
        tuple(_described(each) for each in rounds if each.status != "waiting"),
        tuple((places[round_], outcomes) for round_, outcomes in calls),
    )


def resume(program: Program, progress: Progress) -> tuple[Learner, list[Round]]:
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
    learner, retired = Learner(program), set(progress.retired)
    learner.names = list(progress.experts)
    learner.codes = {name: code for code, name in enumerate(learner.names) if code not in retired}
    checkpoint = fields.from_fields(program, progress.arrays, afresh=afresh)
    learner.resume(checkpoint, list(progress.series))
    if afresh:
        members, blocks = checkpoint.series_members, checkpoint.series_blocks
        codes = members.codes
        learner.memory.introduce(blocks[members.groups], members.numbers, codes, learner.names)
    rounds = [_round(*each) for each in (*progress.waiting, *progress.finished)]
    _lay_out(rounds, learner, progress.arrays, afresh)
    return learner, rounds


def _round(series: Hashable, key: Hashable, items: Any, outcomes: Any, *rest: Any) -> Round:
    """Format 1 has only the places of the items that had outcomes, and nothing after them."""
    outcomes = outcomes if rest else tuple((items[place], None) for place in outcomes)
    return Round(series, key, items, outcomes, *rest)


def _round_fields(learner: Learner, rounds: Sequence[Round]) -> dict[str, np.ndarray]:
    names = fields.note_names(learner.program)
    widths, experts = [], []
    forecasts, cells = [np.empty(0)], [np.empty((1 + len(names), 0))]
    for round_ in rounds:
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


def _lay_out(rounds: list[Round], learner: Learner, arrays: Fields, afresh: bool) -> None:
    """Notes that the arrays lack come from issuing the round again."""
    names = [f"waiting/notes/{name}" for name in fields.note_names(learner.program)]
    kept = [row for row, name in enumerate(names) if name in arrays and not afresh]
    issued = arrays["waiting/issued"]
    notes = np.reshape([arrays[names[row]] for row in kept], (len(kept), len(issued)))
    expert = value = cell = 0
    for round_, width in zip(rounds, arrays["waiting/width"].tolist(), strict=True):
        cells = len(round_.items or (None,)) * learner.program.loss.columns
        codes = arrays["waiting/experts"][expert : expert + width].tolist()
        values = arrays["waiting/forecasts"][value : value + cells * width]
        group = learner.series[round_.series]
        buffer = learner.lay(group, codes, values.reshape(cells, 1, width), Brief())
        if (afresh or len(kept) < len(names)) and round_.status == "waiting":
            with learner.tentatively(round_.series, keep=afresh):
                learner.run(buffer.issuing)
        buffer.notes[kept], buffer.issued[:] = (
            notes[:, cell : cell + cells],
            issued[cell : cell + cells],
        )
        round_.holding(buffer)
        expert, value, cell = expert + width, value + cells * width, cell + cells

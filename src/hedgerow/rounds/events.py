"""What can happen to a stream of rounds, one event at a time. `batch` holds them in bulk."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

from hedgerow.shapes import Floats

ByName = dict[Hashable, Any]
Labels = tuple[Hashable, ...] | None
"""The labels of a round's items, in order, or None for a round that is one forecast."""


@dataclass(slots=True, kw_only=True)
class Event:
    id: int = 0
    """Its place in a log, or 0 if no log has it."""
    at: float = 0.0
    """When it was logged, in seconds since 1970."""


@dataclass(slots=True)
class RoundEvent(Event):
    series: Hashable
    key: Hashable


@dataclass(slots=True)
class Issue(RoundEvent):
    """A round is forecast. Whatever is said of each item goes in a list beside `items`."""

    items: Labels
    forecasts: list[ByName]
    """Per item: each expert's forecast."""
    issued: Floats | None = None
    """Items x columns, once the engine has combined them."""
    weights: Floats | None = None
    """Likewise: items x columns x the experts in the order in which they are named."""
    replaces: int | None = None
    """In a reissue, the id of the series' newest waiting round, which gives way to this one."""
    context: dict[Hashable, list[Any]] = field(default_factory=dict)
    row_weight: list[float] | None = None
    intervals: dict[str, list[float]] = field(default_factory=dict)
    """The ends that were issued, by names such as "lo-80"."""


@dataclass(slots=True)
class Backtest(RoundEvent):
    """Challengers say what they would have forecast for a round that was issued without them."""

    round: int
    forecasts: list[ByName]


@dataclass(slots=True)
class Outcome(RoundEvent):
    """Some of a round's items get their first outcomes."""

    round: int
    """The id of the round's `Issue`."""
    outcomes: ByName
    """By item. A round that is one forecast has the item None."""
    row_weights: ByName = field(default_factory=dict)
    """Likewise, if they come only now."""


@dataclass(slots=True)
class Revise(RoundEvent):
    """Some of a round's items get other outcomes, as if they had had them all along."""

    round: int
    outcomes: ByName
    row_weights: ByName = field(default_factory=dict)


@dataclass(slots=True)
class Discard(RoundEvent):
    """A round stops waiting for its outcomes."""

    round: int
    expired: bool = False


@dataclass(slots=True)
class Retire(Event):
    """An expert is absent from now on."""

    expert: Hashable


@dataclass(slots=True)
class Configure(Event):
    """The intervals, shadows and so on change. The latest of these events governs a replay."""

    method: dict[str, Any]


@dataclass(slots=True)
class Undo(Event):
    """Earlier events were taken out of the log, so whoever has read them must replay."""

"""Reading a stream's forecasts and outcomes: numbers, quantiles or class probabilities."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from hedgerow import losses
from hedgerow.engine.probabilities import normalised
from hedgerow.errors import InputError
from hedgerow.losses import Loss
from hedgerow.losses.distributions import Classes, Quantiles
from hedgerow.rounds.events import ByName, Labels
from hedgerow.shapes import LARGEST, Floats
from hedgerow.store.names import decode, encode, in_order, unambiguous

#: Probabilities that reach this total leave nothing for the classes that they omit.
_WHOLE = 0.99
_LEVEL_DECIMALS = 6


class Block(NamedTuple):
    """A round's forecasts, checked."""

    names: list[Hashable]
    values: Floats
    """Items x columns x experts, with NaN where absent."""

    def by_expert(self) -> dict[Hashable, bytes]:
        """The experts who are present, in a form that can be compared."""
        values = np.where(np.abs(self.values) < LARGEST, self.values + 0.0, np.nan)
        columns = zip(self.names, values.transpose(2, 0, 1), strict=True)
        return {name: each.tobytes() for name, each in columns if not np.isnan(each).all()}


class Answer(NamedTuple):
    """What a round was given, and what it gave."""

    block: Block
    combined: Floats
    intervals: dict[str, list[float]]


class Banded(float):
    """A combined forecast that also has `intervals`, by names such as "lo-80" and "hi-80"."""

    intervals: dict[str, float]

    @classmethod
    def of(cls, combined: float, intervals: Mapping[str, Any], item: int) -> Self:
        banded = cls(combined)
        banded.intervals = {name: float(ends[item]) for name, ends in intervals.items()}
        return banded


def labelled(collection: Any, what: str) -> ByName:
    """A mapping as a dict, or a sequence as a dict by position."""
    if hasattr(collection, "items"):
        if len(pairs := dict(collection.items())) < len(collection):
            raise InputError(f"The {what} repeat a name. Give each its own.")
        return pairs
    if _is_sequence(collection):
        return dict(enumerate(collection))
    raise InputError(f"The {what} must be a dict by name or a sequence, not {collection!r}.")


def itemised(collection: Any, what: str) -> ByName:
    """Likewise for what is given for each item, whose label may be an hour in a time zone."""
    return {unambiguous(label): each for label, each in labelled(collection, what).items()}


@dataclass(frozen=True)
class Kind:
    """What one forecast consists of, and how it is judged."""

    loss: Loss
    classes: tuple[Hashable, ...] | None = None

    @classmethod
    def declared(
        cls,
        loss: str | Loss | None,
        levels: Sequence[float] | None,
        classes: Sequence[Hashable] | int | None,
    ) -> Self:
        if classes is None and isinstance(loss, Classes):
            classes = loss.classes
        if classes is None:
            return cls(losses.resolve(loss, levels=levels))
        labels = tuple(range(classes) if isinstance(classes, int) else classes)
        if not len(set(labels)) == len(labels) > 1:
            raise InputError(f"classes must name two or more classes, once each, not {classes!r}.")
        return cls(losses.resolve(loss, levels=levels, classes=len(labels)), labels)

    def fitted(self, items: list[ByName], loss: str | Loss | None) -> Self:
        """If the first forecasts are not single numbers, they show what the classes are."""
        several = [value for said in items for value in said.values() if is_several(value)]
        if self.labels or not several:
            return self
        classes = in_order({label for value in several for label in labelled(value, "classes")})
        return self.declared(loss, None, classes)

    @cached_property
    def labels(self) -> tuple[Hashable, ...]:
        """The levels or classes, or nothing for a point forecast."""
        return self.loss.levels if isinstance(self.loss, Quantiles) else self.classes or ()

    @cached_property
    def plain(self) -> bool:
        """Whether any number will do as a forecast, and as an outcome."""
        return not self.labels and not self.loss.bounds and type(self.loss).targets is Loss.targets

    def read(self, items: list[ByName], notes: Counter[str]) -> Block:
        names = list(dict.fromkeys(name for said in items for name in said))
        rows = [[self._forecast(name, said.get(name)) for name in names] for said in items]
        shape = len(items), len(names), self.loss.columns
        values = np.array(rows, dtype=np.float64).reshape(shape).transpose(0, 2, 1)
        values = np.where(np.abs(values) < LARGEST, values, np.nan)
        if self.loss.bounds:
            self._check_bounds(names, values, *self.loss.bounds)
        if self.classes:
            values, findings = normalised(values)
            notes.update(findings)
        return Block(names, values)

    def check_labels(self, levels: Any, classes: Any) -> None:
        """Refuse levels or classes that contradict these, which are a file's."""
        if levels is None and classes is None:
            return
        given = self.declared(None, levels, classes)
        if (given.labels, given.classes) != (self.labels, self.classes):
            raise InputError(
                f"The file's levels or classes are {self.labels}, not {given.labels}. Leave them "
                "out, or start a new file."
            )

    def outcomes(self, given: Any, items: Labels) -> ByName:
        """What a call gave for a round, checked: by item, a number or a class."""
        by_item = {None: given} if items is None else _by_item(given, items)
        numbers = {item: self.number(outcome) for item, outcome in by_item.items()}
        return {k: self.classes[int(y)] for k, y in numbers.items()} if self.classes else numbers

    def numbers(self, outcomes: ByName, items: Sequence[Hashable]) -> Floats:
        """For each item, with NaN where it has none."""
        return np.array(
            [self.number(outcomes[k]) if k in outcomes else np.nan for k in items], float
        )

    def number(self, given: Any) -> float:
        """An outcome as a number, or as the index of its class."""
        if self.classes:
            if not isinstance(given, Hashable) or given not in self.classes:
                raise InputError(f"The outcome {given!r} is not one of the classes {self.classes}.")
            return self.classes.index(given)
        value = as_number(given, "The outcome")
        low, high = self.loss.bounds or (-LARGEST, LARGEST)
        if not abs(value) < LARGEST:
            raise InputError(
                f"The outcome is {given!r}, not a number. If it will never be known, use discard."
            )
        if not low <= value <= high or (self.loss.binary and value not in (0, 1)):
            right = "0 or 1" if self.loss.binary else f"in [{low:g}, {high:g}]"
            raise InputError(
                f"The outcome is {value:g}. Under {self.loss.name} loss it is {right}."
            )
        return value

    def answers(self, issued: Any, intervals: Mapping[str, Any], items: list[ByName]) -> list[Any]:
        """Each item's combined forecast, in the form that its experts' took."""
        if intervals:
            return [Banded.of(x, intervals, k) for k, x in enumerate(issued.ravel().tolist())]
        if not self.labels:
            return issued.ravel().tolist()  # type: ignore[no-any-return]
        rows = issued.reshape(len(items), -1).copy()
        if any(isinstance(value, Mapping) for said in items for value in said.values()):
            return [dict(zip(self.labels, row, strict=True)) for row in rows.tolist()]
        return list(rows)

    def _forecast(self, name: Hashable, value: Any) -> list[float]:
        if type(value) is float and not self.labels:
            return [value]
        who = f"The forecast of {name!r}"
        if not is_several(value):
            number = as_number(value, who)
            if not self.labels or not abs(number) < LARGEST:
                return [number] * self.loss.columns
        elif not self.labels:
            raise InputError(f"{who} is not one number. Give the Combiner levels= or classes=.")
        elif isinstance(value, Mapping):
            return self._by_label(who, value)
        elif len(value) == len(self.labels):
            return [as_number(each, who) for each in value]
        raise InputError(f"{who} is {value!r}, but needs a number for each of {self.labels}.")

    def _by_label(self, who: str, value: Mapping[Any, Any]) -> list[float]:
        numbers = {self._place(who, label): as_number(each, who) for label, each in value.items()}
        omitted = 0.0 if self.classes and sum(numbers.values()) >= _WHOLE else math.nan
        return [numbers.get(place, omitted) for place in range(len(self.labels))]

    def _place(self, who: str, label: Any) -> int:
        labels: Sequence[Any] = self.labels
        if not self.classes and isinstance(label, float | np.floating):
            label = round(float(label), _LEVEL_DECIMALS)
            labels = [round(level, _LEVEL_DECIMALS) for level in labels]
        if label not in labels:
            raise InputError(
                f"{who} has {label!r}, which is not among {self.labels}. Give the Combiner all "
                f"of them at the start, as {'classes' if self.classes else 'levels'}=."
            )
        return labels.index(label)

    def _check_bounds(self, names: list[Hashable], values: Floats, low: float, high: float) -> None:
        for place in np.argwhere((values < low) | (values > high))[:1]:
            raise InputError(
                f"Expert {names[place[2]]!r} forecast {values[tuple(place)]:g}, outside the "
                f"[{low:g}, {high:g}] of this {self.loss.name} loss. Use None for a missing "
                "forecast." + (" For quantiles, give levels=." if self.classes else "")
            )


def plain_forecasts(items: list[ByName]) -> list[ByName]:
    """Forecasts as a log gives them back: floats, in lists or dicts, with None where absent."""
    return [{_storable(name): _plain(x, name) for name, x in each.items()} for each in items]


def _storable(name: Hashable) -> Hashable:
    return name if type(name) is str else decode(encode(name))


def _plain(value: Any, name: Hashable) -> Any:
    if not is_several(value):
        number = as_number(value, f"The forecast of {name!r}")
        return number if abs(number) < LARGEST else None
    if isinstance(value, Mapping):
        return {_storable(label): _plain(each, name) for label, each in value.items()}
    return [_plain(each, name) for each in value]


def _by_item(outcomes: Any, items: tuple[Hashable, ...]) -> ByName:
    given = itemised(outcomes, "outcomes of a round of items")
    if not given or (not hasattr(outcomes, "items") and len(given) != len(items)):
        raise InputError(
            f"The round has {len(items):,} items, not {len(given):,}. Give a list of all their "
            "outcomes, or a dict of some."
        )
    for item in given.keys() - set(items):
        raise InputError(f"The round has no item {item!r}.")
    return given


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0


def is_several(value: Any) -> bool:
    return type(value) is not float and (_is_sequence(value) or isinstance(value, Mapping))


def as_number(value: Any, what: str) -> float:
    if type(value) is float:
        return value
    if value is None or type(value).__name__ == "NAType":
        return math.nan
    try:
        if not isinstance(value, str | bytes | complex) and not is_several(value):
            return float(value)
    except OverflowError:
        return math.inf
    except (TypeError, ValueError):
        pass
    raise InputError(f"{what} is {value!r}, not a number.")

"""What a combiner adds to its rule, and reading the contexts and row weights of a call."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from hedgerow.engine.program import Brief
from hedgerow.errors import InputError
from hedgerow.rounds.events import ByName, Labels
from hedgerow.rounds.shadows import Shadows, Spell
from hedgerow.rounds.values import (
    NO_WEIGHT,
    checksum,
    context_value,
    is_weight,
    item_name,
    plain_context,
)
from hedgerow.rules import Extras
from hedgerow.shapes import Floats, Integers
from hedgerow.store import names
from hedgerow.stream.values import as_number, is_several, itemised


class Method(NamedTuple):
    intervals: tuple[float, ...] = ()
    min_experts: int = 0
    context: tuple[Hashable, ...] = ()
    """Its names. If none was declared, the first round settles them."""
    weighted: bool = False
    """From the first call that gives a row weight."""
    shadows: Shadows = Shadows()

    @property
    def extras(self) -> Extras:
        return Extras(
            intervals=self.intervals,
            contexts=len(self.context),
            weighted=self.weighted,
            min_experts=self.min_experts,
        )

    def given(self, intervals: Any, min_experts: int | None, context: Any) -> Self:
        """With the arguments that are not None."""
        least = self.min_experts if min_experts is None else min_experts
        extras = Extras(
            intervals=self.intervals if intervals is None else intervals, min_experts=least
        )
        columns = self.context if context is None else tuple(names.in_order({*listed(context)}))
        return self._replace(intervals=extras.intervals, min_experts=least, context=columns)

    def brief(self, row_weight: list[float] | None, context: ByName, items: Labels) -> Brief:
        for name in context.keys() - {*self.context}:
            raise InputError(
                f"The context {name!r} was not in the first round. Name them all when you make or "
                "open the Combiner, as context=[...]."
            )
        values = context_values(context, self.context, len(items or (None,))) if context else None
        weights = np.array(row_weight) if row_weight else None
        return Brief(weights, values, *(identified(items) if self.intervals and items else ()))

    def values_of_one(self, context: Any) -> list[float]:
        """Quickly, for a round that is one forecast. Anything unusual raises TypeError."""
        rest = {} if context is None else {**context}
        given = [rest.pop(name, None) for name in self.context]
        if rest or tuple in map(type, given):
            raise TypeError(context)
        return [*map(context_value, given)]

    def encode(self) -> dict[str, Any]:
        return {name: names.encode(each) for name, each in self._asdict().items()}

    @classmethod
    def decode(cls, encoded: dict[str, Any]) -> Self:
        given: Any = {name: names.decode(each) for name, each in encoded.items()}
        (spells,) = given.pop("shadows", [()])
        return cls(**given, shadows=Shadows(tuple(Spell(*each) for each in spells)))


def listed(given: Any) -> list[Hashable]:
    """No name, one, or several."""
    if given is None:
        return []
    return [given] if isinstance(given, str) or not hasattr(given, "__iter__") else [*given]


def read_context(context: Any, items: Labels) -> dict[Hashable, list[float | str | None]]:
    """By name: each item's number or text."""
    if context is not None and not hasattr(context, "items"):
        raise InputError(f"context is a dict, such as {{'promotion': True}}, not {context!r}.")
    return {
        name: [*map(plain_context, _per_item(given, items, f"context {name!r}"))]
        for name, given in ({} if context is None else context).items()
    }


def context_values(context: ByName, columns: tuple[Hashable, ...], items: int) -> Floats:
    """Items x columns, as the engine takes them. A name that is left out is unknown."""
    values = [context.get(name, [None] * items) for name in columns]
    numbers = [[*map(context_value, column)] for column in values]
    return np.array(numbers, dtype=np.float64).reshape(-1, items).T


def identified(items: Sequence[Hashable]) -> tuple[Floats, Integers]:
    """Each item's name, and how far it is from its place in a table, where "9" precedes "10"."""
    labels = [label if isinstance(label, tuple) else (label,) for label in items]
    keys = [(*map(_by_value, parts), place) for place, parts in enumerate(labels)]
    places = np.argsort([key[-1] for key in names.in_order(keys)])
    found = np.array([item_name(map(checksum, parts)) for parts in labels])
    return found, places - np.arange(len(places))


def _by_value(part: Hashable) -> Hashable:
    if not isinstance(part, str):
        return part
    try:
        return float(part), part
    except ValueError:
        return math.inf, part


def read_weights(given: Any, items: Labels) -> list[float] | None:
    if given is None:
        return None
    weights = [as_number(each, "row_weight") for each in _per_item(given, items, "row_weight")]
    for weight in (each for each in weights if not is_weight(each)):
        raise InputError(f"row_weight is {weight:g}, {NO_WEIGHT}")
    return weights


def _per_item(given: Any, items: Labels, what: str) -> list[Any]:
    """One value serves all of a round's items."""
    if not is_several(given):
        return [given] * len(items or (None,))
    by_item = itemised(given, what)
    if items is None or not by_item.keys() >= {*items}:
        raise InputError(f"{what} takes one value, or in a round of items one for each item.")
    return [by_item[item] for item in items]

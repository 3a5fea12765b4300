"""How a rule or a loss declares its settings and its state.

A `Part` is immutable settings, with methods that run compiled. Inside those methods `self` also
holds the state that the class declares, and the parts that it is made of:

    class Tally(Part):
        discount: float = 0.9       # a setting
        total = PerExpert()         # state, kept by the engine for each series

        def add(self, values):
            for i in range(len(values)):
                self.total[i] = self.discount * self.total[i] + values[i]
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, fields, is_dataclass
from inspect import get_annotations
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, cast, dataclass_transform

from hedgerow.errors import InputError
from hedgerow.shapes import Floats, Integers

Value = TypeVar("Value")


@dataclass_transform(frozen_default=True)
class Part:
    """A frozen dataclass whose numbers, arrays, functions and parts compiled methods can read."""

    #: Settings that only Python reads. Leaving them out lets more parts share one build.
    _python_only: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        # From Python 3.14 on, reading the annotations adds to the namespace.
        for name, value in dict(vars(cls)).items():
            if not name.startswith("_") and hasattr(super(cls, cls), name):
                _check_override(cls, name, value)
        dataclass(frozen=True)(cls)


def _check_override(cls: type, name: str, value: object) -> None:
    """Refuse the overrides that would silently do something else than they say."""
    inherited = getattr(super(cls, cls), name)
    new_start = type(value) is type(inherited) and value != inherited
    if (isinstance(value, State) or isinstance(inherited, State)) and not new_start:
        raise InputError(f"{cls.__name__} inherits a use for {name!r}. Choose another name.")
    settings = [field.name for field in fields(cls)] if is_dataclass(cls) else []
    if name in settings and name not in get_annotations(cls):
        kind = type(value).__name__
        raise InputError(f"A new default needs its type, as in `{name}: {kind} = {value!r}`.")


@dataclass(frozen=True)
class State(Generic[Value]):
    """A declaration of state. The values themselves live in the engine's memory."""

    initial: float = 0.0

    if TYPE_CHECKING:

        def __get__(self, part: object, owner: object = None) -> Value: ...
        def __set__(self, part: object, value: Value) -> None: ...


class Scalar(State[float]):
    """One number."""


class Headcount(State[int]):
    """How many experts there have been so far. A `PerExpert` may be padded beyond them."""


class PerExpert(State[Floats]):
    """A number for each expert so far. The round's experts come first, in the round's order."""


class PerPair(State[Floats]):
    """A square matrix with a row for each expert so far, whose entries the engine never moves."""


class PerCell(State[Floats]):
    """A note on each cell of a round, written by `predict` and handed back to `learn`."""


@dataclass(frozen=True, kw_only=True)
class CellTable(State[Floats]):
    """`rows(part, loss)` notes on each cell, indexed by row and then by cell."""

    rows: Callable[[Any, Any], int]


@dataclass(frozen=True, kw_only=True)
class Given(State[Floats]):
    """A `CellTable` that the engine fills in. It has no rows unless the run gives `name`."""

    name: str


@dataclass(frozen=True, kw_only=True)
class PerContext(State[Floats]):
    """For a pool: `rows` rows for each context so far, whose entries the engine never moves."""

    rows: int


@dataclass(frozen=True, kw_only=True)
class PerItem(State[Floats]):
    """For a series: `count(the items with names in its longest round)` rows of `fields` numbers."""

    fields: int
    count: Callable[[Integers], Integers]


class Scratch(State[Floats]):
    """Working space as long as a `PerExpert`, whose contents are lost after each call."""


class Spare(State[Floats]):
    """Room for a changed copy of the round's forecasts and then its outcomes, shared by all."""


@dataclass(frozen=True, kw_only=True)
class Vector(State[Floats]):
    """`size(part, loss)` numbers."""

    size: Callable[[Any, Any], int]


@dataclass(frozen=True, kw_only=True)
class PerName(PerExpert):
    """A `PerExpert` that starts at `lookup(part, position, name)`."""

    lookup: Callable[[Any, int, Hashable], float]


@dataclass(frozen=True)
class Derived:
    compute: Callable[[Any, Any], object]


def derived(compute: Callable[[Any, Any], Value]) -> Value:
    """Decorate `method(self, loss)`: compiled code sees its result as a setting."""
    return cast(Value, Derived(compute))


@dataclass(frozen=True)
class Placed:
    part: Part
    pooled: bool = False
    size: int | None = None


def pooled(part: Value) -> Value:
    """The same part, with one state for all the series of a pool."""
    return cast(Value, Placed(cast(Part, part), pooled=True))


def over(size: int, part: Value) -> Value:
    """The same part, whose experts are `size` members of a rule rather than the user's."""
    return cast(Value, Placed(cast(Part, part), size=size))

"""Gives each setting and each piece of state in a tree of parts its place in flat arrays."""

import dataclasses
import inspect
from collections.abc import Callable, Hashable, Iterator, Mapping
from enum import Enum, IntEnum, auto
from functools import partial, reduce
from types import BuiltinFunctionType, FunctionType
from typing import Any, NamedTuple, cast

import numpy as np

from hedgerow.compiler import parts
from hedgerow.compiler.parts import Part, Placed

_FUNCTIONS = FunctionType | BuiltinFunctionType | np.ufunc


class Region(IntEnum):
    """The arrays that compiled methods can reach."""

    SETTINGS = 0
    SERIES_SCALARS = 1
    SERIES_ROWS = 2
    POOL_SCALARS = 3
    POOL_ROWS = 4
    SCRATCH = 5
    NOTES = 6
    SPARE = 7


class Shape(Enum):
    NUMBER = auto()
    INTEGER = auto()
    FLAG = auto()
    HEADCOUNT = auto()
    """The length that is given with its region."""
    ROW = auto()
    """Row `at` of its region."""
    TAIL = auto()
    """The rows from the one that setting `at` names."""
    TABLE = auto()
    """Rows of notes, whose first and count are settings `at` and `at + 1`."""
    REST = auto()
    """Rows of `size` numbers, from where setting `at` says to the end of the scalars."""
    FIXED = auto()
    """`size` numbers from `at`."""
    SIZED = auto()
    """Numbers whose start and count are settings `at` and `at + 1`, so one build fits any count."""


class Slot(NamedTuple):
    region: Region
    shape: Shape
    at: int
    size: int = 0


@dataclasses.dataclass(frozen=True)
class Node:
    """All that the machine code of a part depends on. Parts with equal nodes share it."""

    members: tuple[tuple[str, "Slot | Node | Callable[..., Any]"], ...]
    methods: tuple[tuple[str, Callable[..., Any]], ...]

    def functions(self) -> Iterator[Callable[..., Any]]:
        """Every function that this part and its parts may call."""
        yield from (method for _, method in self.methods)
        for _, member in self.members:
            if isinstance(member, Node):
                yield from member.functions()
            elif callable(member):
                yield member


class Home(NamedTuple):
    """Where the state of the part being placed goes."""

    pooled: bool = False
    size: int | None = None

    @property
    def scalars(self) -> Region:
        return Region.POOL_SCALARS if self.pooled else Region.SERIES_SCALARS

    @property
    def rows(self) -> Region:
        return Region.POOL_ROWS if self.pooled else Region.SERIES_ROWS


class Layout:
    """The places of everything in `part`, and what each holds at the start.

    `given` has the number of rows of each `Given` that this run fills in.
    """

    def __init__(self, part: Part, loss: object, given: Mapping[str, int] | None = None) -> None:
        self.initial: dict[Region, list[float]] = {region: [] for region in Region}
        self.lookups: dict[Slot, Callable[[int, Hashable], float]] = {}
        self.tails: dict[Region, int] = {}
        self.rows_per_context = 0
        self.per_item: parts.PerItem | None = None
        self.given: dict[str, Slot] = {}
        self._loss, self._given_rows = loss, given or {}
        self._sized: list[tuple[Slot, list[float]]] = []
        self.root = self._node(part, Home())
        self._place_last()
        self.settings = np.array(self.initial[Region.SETTINGS], dtype=np.float64)

    def find(self, path: str) -> Any:
        """The slot or node at a dotted path from the root, such as `rule.certificate`."""
        return reduce(lambda node, name: dict(node.members)[name], path.split("."), self.root)  # type: ignore[arg-type, return-value]

    def rows(self, table: Slot) -> slice:
        """Where a `CellTable` or a `Given` lies among the notes."""
        first, count = map(int, self.settings[table.at : table.at + 2])
        return slice(first, first + count)

    def _node(self, part: Part, home: Home) -> Node:
        fields = {field.name for field in dataclasses.fields(cast(Any, part))}
        members, methods = [], []
        for name in dir(part):
            value = inspect.getattr_static(part, name)
            if name.startswith("_") or name in part._python_only:
                continue
            if inspect.isfunction(value) and name not in fields:
                methods.append((name, value))
            elif (member := self._member(part, value, home)) is not None:
                members.append((name, member))
        return Node(tuple(members), tuple(methods))

    def _member(self, part: Part, value: Any, home: Home) -> Any:
        match value:
            case parts.Derived():
                return self._member(part, value.compute(part, self._loss), home)
            case Placed():
                inner = Home(home.pooled or value.pooled, value.size or home.size)
                return self._member(part, value.part, inner)
            case Part():
                return self._node(value, home)
            case parts.State():
                return self._state(part, value, home)
            case bool() | np.bool_():
                return self._add(Region.SETTINGS, Shape.FLAG, [float(value)])
            case int() | np.integer():
                return self._add(Region.SETTINGS, Shape.INTEGER, [float(value)])
            case float() | np.floating():
                return self._add(Region.SETTINGS, Shape.NUMBER, [float(value)])
            case np.ndarray():
                return self._add_sized(Region.SETTINGS, value.ravel().tolist())
        function = getattr(value, "py_func", value)
        return function if isinstance(function, _FUNCTIONS) else None

    def _state(self, part: Part, state: parts.State[Any], home: Home) -> Slot:
        start = [state.initial]
        match state:
            case parts.Scalar():
                return self._add(home.scalars, Shape.NUMBER, start)
            case parts.Headcount():
                return Slot(home.scalars, Shape.HEADCOUNT, 0)
            case parts.PerCell():
                return self._add(Region.NOTES, Shape.ROW, start)
            case parts.CellTable(rows=rows):
                return self._add_table(rows(part, self._loss))
            case parts.Given(name=name):
                if name not in self.given:
                    self.given[name] = self._add_table(self._given_rows.get(name, 0))
                return self.given[name]
            case parts.Spare():
                return Slot(Region.SPARE, Shape.ROW, 0)
            case parts.Vector(size=size):
                return self._add_sized(home.scalars, start * size(part, self._loss))
            case parts.PerItem(fields=fields):
                self.per_item = state
                slot = self._add_tail(Region.SERIES_SCALARS)
                return slot._replace(shape=Shape.REST, size=fields)
            case parts.PerPair():
                return self._add_tail(home.rows)
            case parts.PerContext(rows=count):
                self.rows_per_context = count
                return self._add_tail(Region.POOL_ROWS)
        if home.size is not None:
            return self._add(home.scalars, Shape.FIXED, start * home.size)
        is_scratch = isinstance(state, parts.Scratch)
        slot = self._add(Region.SCRATCH if is_scratch else home.rows, Shape.ROW, start)
        if isinstance(state, parts.PerName):
            self.lookups[slot] = partial(state.lookup, part)
        return slot

    def _add(self, region: Region, shape: Shape, values: list[float]) -> Slot:
        slot = Slot(region, shape, len(self.initial[region]), len(values))
        self.initial[region] += values
        return slot

    def _add_sized(self, region: Region, values: list[float]) -> Slot:
        slot = self._add(Region.SETTINGS, Shape.SIZED, [0.0, len(values)])._replace(region=region)
        self._sized.append((slot, values))
        return slot

    def _add_table(self, rows: int) -> Slot:
        return self._add_sized(Region.NOTES, [0.0] * rows)._replace(shape=Shape.TABLE)

    def _add_tail(self, region: Region) -> Slot:
        slot = self._add(Region.SETTINGS, Shape.TAIL, [0.0])
        self.tails[region] = slot.at
        return slot._replace(region=region)

    def _place_last(self) -> None:
        """What varies in size goes last, so that it moves nothing whose place is compiled in."""
        settings = self.initial[Region.SETTINGS]
        for slot, values in self._sized:
            settings[slot.at] = len(self.initial[slot.region])
            self.initial[slot.region] += values
        for region, at in self.tails.items():
            settings[at] = len(self.initial[region])

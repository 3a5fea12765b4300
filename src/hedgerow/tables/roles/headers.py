"""Finding columns by name, whatever their letter case and spacing."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import zip_longest

from hedgerow.errors import InputError
from hedgerow.tables.options import spell
from hedgerow.tables.wording import listing


@lru_cache(maxsize=1 << 16)
def plain(name: str) -> str:
    """A header without case, and with spaces and underscores alike."""
    return "_".join(name.casefold().replace("_", " ").split())


def is_index(name: str) -> bool:
    """Whether this is what an index with no name is called, in a text file or in Parquet."""
    return re.fullmatch(r"Unnamed: 0|__index_level_\d+__", name) is not None


def is_year(name: str) -> bool:
    return re.fullmatch(r"(19|20)\d\d", name) is not None


def merged_names(rows: Sequence[Sequence[str | None]]) -> list[str]:
    """One name for each column of a header of several rows.

    It is the lowest cell. If other columns have that too, the cells above it come first, as in
    arima_q10. A year above it follows it, as in Q1 2024. An empty cell above a filled one is merged
    with the cell to its left.
    """
    stacks: list[list[str]] = []
    written = [[" ".join((cell or "").split()) for cell in cells] for cells in zip_longest(*rows)]
    for cells in written:
        left = stacks[-1] if stacks else cells
        stacks.append([cell or left[at] * any(cells[at:]) for at, cell in enumerate(cells)])
    lowest = [next(filter(None, reversed(cells)), "") for cells in written]
    counts = Counter(filter(None, lowest))
    groups = {stack[0] for stack, name in zip(stacks, lowest, strict=True) if counts[name] > 1}
    names = []
    for stack, cells, name in zip(stacks, written, lowest, strict=True):
        in_group = stack[0] in groups and (cells[0] or re.search(r"\d", name))
        parts = filter(None, stack) if counts[name] > 1 or in_group else [name]
        if is_year(stack[0]) and name != stack[0]:
            names.append(f"{name} {stack[0]}")
            continue
        is_level = re.fullmatch(r"0[.,]\d+", name)
        names.append(("_q" if is_level else "_").join(parts))
    return names


def refuse_patterns(names: Iterable[str]) -> None:
    if patterns := [name for name in names if re.fullmatch(r"\*|\^.*\$", name)]:
        raise InputError(f"polars reads the column name {patterns[0]!r} as a pattern. Rename it.")


class Headers:
    def __init__(self, names: Iterable[str]) -> None:
        self.names = list(names)
        self._spellings = defaultdict(list)
        for name in self.names:
            self._spellings[plain(name)].append(name)

    def find(self, name: str) -> str | None:
        """The header that `name` means, if there is one."""
        spellings = self._spellings.get(plain(name), [])
        if name in spellings:
            return name
        if len(spellings) > 1:
            raise InputError(f"{name!r} could be any of {listing(spellings)}. Spell it exactly.")
        return spellings[0] if spellings else None

    def get(self, name: str, option: str) -> str:
        """The header that `name`, given for `option`, means."""
        found = self.find(name)
        if found is None:
            raise InputError(
                f"There is no {name!r} for {spell(option)}. Choose from: {listing(self.names)}."
            )
        return found

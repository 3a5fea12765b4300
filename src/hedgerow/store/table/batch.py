"""Items and what is known about them, in the columns that the file keeps."""

import io
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.shapes import Integers
from hedgerow.tables.cells.numbers import as_text

#: Marks the user's own columns, which may have any name.
WRITTEN = "written/"
#: What a run says about an outcome.
VALUES = ("outcome", "known", "as_of")
#: The times of an item that say when its outcome may be used.
TIMES = ("time", "local_time", "target_time", "local_target", "target_end", "known", "time_end")

_ID = {"id": pl.Int64}
_TIMES = dict.fromkeys((*TIMES, "instant"), pl.Float64)
_ARRIVAL = dict.fromkeys(("outcome", "known", "as_of", "arrival", "cap"), pl.Float64)
_WHO = {"expert": pl.Int32, "column": pl.Int32}
EMPTY = {
    kind: pl.DataFrame(schema=_ID | columns)  # type: ignore[operator]
    for kind, columns in {
        "items": dict.fromkeys(("segment", "series", "turn"), pl.Int64) | _TIMES,
        "forecasts": _WHO | {"value": pl.Float64},
        "outcomes": _ARRIVAL | {"run": pl.Int64},
        "issued": {},
        "notes": {},
        "weights": _WHO | {"weight": pl.Float64},
    }.items()
}


class Batch(NamedTuple):
    """Frames that refer to items by `id`. docs/format.md describes their columns."""

    items: pl.DataFrame = EMPTY["items"]
    forecasts: pl.DataFrame = EMPTY["forecasts"]
    outcomes: pl.DataFrame = EMPTY["outcomes"]
    issued: pl.DataFrame = EMPTY["issued"]
    notes: pl.DataFrame = EMPTY["notes"]
    weights: pl.DataFrame = EMPTY["weights"]

    def only(self, ids: pl.Series) -> "Batch":
        return Batch(*(each.filter(among(ids)) for each in self))

    def plus(self, other: "Batch") -> "Batch":
        return Batch(*map(stacked, zip(self, other, strict=True)))

    def judged(self) -> pl.DataFrame:
        """The items, each with its latest outcome and with when one first arrived."""
        latest = self.outcomes.sort("as_of", "run").unique("id", keep="last")
        usable = self.outcomes.drop_nulls(["outcome", "known"])
        first = usable.sort("run").unique("id", keep="first").select("id", "arrival", "cap")
        return (
            self.items.drop("known", "outcome", strict=False)
            .join(latest.select("id", "outcome", "known"), "id", "left", maintain_order="left")
            .join(first, "id", "left", maintain_order="left")
        )


def among(ids: pl.Series) -> pl.Expr:
    return pl.col("id").is_in(ids.implode())


def places(ids: pl.Series, within: pl.Series) -> Integers:
    """Where each of `ids` lies in `within`, which holds it once."""
    order = np.argsort(within.to_numpy())
    return order[np.searchsorted(within.to_numpy()[order], ids.to_numpy())]


def written(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """The user's columns under their own names."""
    return pl.DataFrame([frame[WRITTEN + name].alias(name) for name in names])


def marked(columns: Iterable[pl.Series]) -> list[pl.Series]:
    return [column.alias(WRITTEN + column.name) for column in columns]


def stacked(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """One frame of all the rows. A column whose type changed between runs becomes text."""
    frames = list(frames)
    frames = [frame for frame in frames if frame.height] or frames[-1:]
    types: dict[str, set[pl.DataType]] = {}
    for column in (column for frame in frames for column in frame if column.count()):
        types.setdefault(column.name, set()).add(column.dtype)

    def fitted(column: pl.Series) -> pl.Series:
        kinds = types.get(column.name, {column.dtype})
        if len(kinds) > 1 and not all(kind.is_numeric() for kind in kinds):
            return as_text(column)
        return column if column.count() else column.cast(next(iter(kinds)))

    return pl.concat([pl.DataFrame([*map(fitted, f)]) for f in frames], how="diagonal_relaxed")


def to_bytes(frame: pl.DataFrame) -> bytes:
    file, coded = io.BytesIO(), (pl.Categorical, pl.Enum, pl.Object)
    plain = pl.DataFrame([as_text(each) if each.dtype in coded else each for each in frame])
    plain.write_ipc(file, compression="zstd", compat_level=pl.CompatLevel.oldest())
    return file.getvalue()


def from_bytes(data: bytes) -> pl.DataFrame:
    return pl.read_ipc(io.BytesIO(data))

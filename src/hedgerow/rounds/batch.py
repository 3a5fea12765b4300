"""The events of many rounds at once, as frames that refer to items by `id`."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
import polars.selectors as cs

from hedgerow.shapes import Floats, Integers

#: Marks the user's own columns, which may have any name.
WRITTEN = "written/"
#: Marks what moved a forecast besides the weights.
ADJUSTMENT = "adjustment/"
#: The kind of frame that lists the items of a round that was then issued again.
REPLACED = "replaced"
#: Marks the ends of the intervals.
INTERVAL = "interval/"
#: When an outcome is known. A time may have a local clock and an end beside it.
KNOWN = cs.by_name("known", "local_known", "known_end", require_all=False)
#: What the rule is told of an item.
ATTRIBUTES = cs.by_name("context", "row_weight", require_all=False)
#: Marks what the log has of those, beside what a run says.
LOGGED = "logged/"
#: All that a run says about an outcome.
VALUES = KNOWN | cs.by_name(
    "outcome", "as_of", "local_as_of", "as_of_end", "row_weight", require_all=False
)

_ID = {"id": pl.Int64}
_TIMES = dict.fromkeys(("time", "instant", "target_time", "known"), pl.Float64)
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
        REPLACED: {},
        "weights": _WHO | {"weight": pl.Float64},
        "draws": {"expert": pl.Int32, "path": pl.List(pl.Int32), "value": pl.List(pl.Float64)},
    }.items()
}


class Batch(NamedTuple):
    """docs/format.md describes the columns.

    Issuing a round adds its `items` and `forecasts`, and the engine answers with `issued`,
    `weights` and `notes`. Whatever else is said of an item is a further column of `items`. A row of
    `outcomes` is an outcome, or a revision if its item already has one.
    """

    items: pl.DataFrame = EMPTY["items"]
    forecasts: pl.DataFrame = EMPTY["forecasts"]
    outcomes: pl.DataFrame = EMPTY["outcomes"]
    issued: pl.DataFrame = EMPTY["issued"]
    notes: pl.DataFrame = EMPTY["notes"]
    weights: pl.DataFrame = EMPTY["weights"]
    draws: pl.DataFrame = EMPTY["draws"]
    """The samples that `forecasts` summarise, if that is what they are."""

    def only(self, ids: pl.Series) -> "Batch":
        wanted = among(ids)
        return Batch(*(each.filter(wanted) if each.height else each for each in self))

    def plus(self, other: "Batch") -> "Batch":
        return Batch(*map(_joined, zip(self, other, strict=True)))

    def judged(self) -> pl.DataFrame:
        """The items, each with its latest outcome and with when one first arrived."""
        latest = self.outcomes.sort("as_of", "run").unique("id", keep="last")
        usable = self.outcomes.drop_nulls(["outcome", "known"])
        first = (
            usable.sort("arrival", "run").unique("id", keep="first").select("id", "arrival", "cap")
        )
        items = self.items
        if "row_weight" in items and "row_weight" in latest:
            later = items.select("id").join(latest, "id", "left", maintain_order="left")
            items = items.with_columns(later["row_weight"].fill_null(items["row_weight"]))
        return (
            items.drop(KNOWN, "outcome", strict=False)
            .join(latest.select("id", "outcome", KNOWN), "id", "left", maintain_order="left")
            .join(first, "id", "left", maintain_order="left")
        )


def among(ids: pl.Series) -> pl.Expr:
    return pl.col("id").is_in(ids.implode())


def places(ids: pl.Series, within: pl.Series) -> Integers:
    """Where each of `ids` lies in `within`, which holds it."""
    order = np.argsort(within.to_numpy())
    return order[np.searchsorted(within.to_numpy()[order], ids.to_numpy())]


def written(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """The user's columns under their own names."""
    return pl.DataFrame([frame[WRITTEN + name].alias(name) for name in names])


def marked(columns: Iterable[pl.Series]) -> list[pl.Series]:
    return [column.alias(WRITTEN + column.name) for column in columns]


def cells(frame: pl.DataFrame, name: str, ids: pl.Series, width: int) -> Floats:
    """The rows of an array column for these ids, with NaN where it is null."""
    if ids.is_empty():
        return np.empty((0, width))
    return frame[name].gather(places(ids, frame["id"])).to_numpy(writable=True)


def _joined(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(
        [each for each in frames if each.height] or frames[-1:], how="diagonal_relaxed"
    )

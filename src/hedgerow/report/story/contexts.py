"""Who is trusted in each context?"""

from collections.abc import Iterator

import polars as pl

from hedgerow.report.source import Source
from hedgerow.report.wording import distinct_labels, figure, moment
from hedgerow.shapes import Integers

#: Numbers with more values than this are put in ranges, and of other values the commonest are kept.
MOST_VALUES, RANGES = 24, 5
LEADERS, MOST_EXPERTS = 2, 8


def weights(source: Source, items: Integers, *, lately: bool = False) -> dict[str, pl.DataFrame]:
    """For each context column: the leading `expert`s' mean `weight` at each `value`.

    With `lately`, only over the later half of the items that have that value.
    """
    if not source.contexts.width:
        return {}
    entries, clock, tables = source.entries_of(items), pl.col("clock"), {}
    weight = source.weights_of(entries)
    said = pl.DataFrame({"item": entries.item, "code": entries.expert, "weight": weight})
    for column in source.contexts:
        rows = _groups(column.gather(items)).hstack(source.items[items])
        rows = rows.filter(clock >= clock.median().over("group")) if lately else rows
        commonest = rows.group_by("group").len().top_k(MOST_VALUES, by=["len", "group"])
        cells = said.join(rows.join(commonest, "group"), "item", maintain_order="left")
        table = cells.group_by("group", "value", "code").agg(pl.sum("weight") / pl.first("len"))
        best = table.group_by("code").agg(top=pl.col("weight").abs().max())
        best = best.top_k(MOST_EXPERTS, by=["top", "code"])
        table = table.join(best, "code").sort("group", "code")
        tables[column.name] = table.select("value", "weight", expert=source.experts[table["code"]])
    return tables


def leaders(table: pl.DataFrame) -> Iterator[tuple[str, list[tuple[str, float]]]]:
    for (value,), rows in table.group_by("value", maintain_order=True):
        ranked = rows.filter(pl.col("weight") != 0).sort(-pl.col("weight").abs(), "expert")
        yield value, ranked["expert", "weight"][:LEADERS].rows()


def _groups(values: pl.Series) -> pl.DataFrame:
    """Each value's `group`, numbered in order, and that group's name as `value`."""
    numbers = values.cast(pl.String).cast(pl.Float64, strict=False)
    order = numbers.fill_nan(None) if numbers.count() == values.count() else values
    group = order.rank("dense")
    if order.dtype.is_float() and order.n_unique() > MOST_VALUES:
        group = (order.rank("min") * RANGES / order.count()).ceil()
    frame = pl.DataFrame({"group": group.fill_null(0), "order": order})
    ends = frame.group_by("group").agg(low=pl.min("order"), high=pl.max("order")).sort("group")
    names = pl.Series([_name(low, high) for _, low, high in ends.rows()], dtype=pl.String)
    named = ends.select("group", value=distinct_labels(names))
    return frame.join(named, "group", maintain_order="left").drop("order")


def _name(low: object, high: object) -> str:
    if low != high:
        return f"{figure(low, 3)} to {figure(high, 3)}"
    return "missing" if low is None else moment(low)

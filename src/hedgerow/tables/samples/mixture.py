"""Drawing from a weighted mixture of samples, with no randomness and no averaging.

A *path* is an expert's draws that share a name, across the items of one *round*.
"""

import numpy as np
import polars as pl

from hedgerow.shapes import Integers, offsets, ranges
from hedgerow.tables.cells.codes import Codes, arrange, encode, group

_GOLDEN_RATIO = (5**0.5 - 1) / 2
#: Paths of shares all have one mean, and the order of a sum must not decide between them.
_DIGITS = 9


def allot(entries: pl.DataFrame) -> pl.DataFrame:
    """Share out each item's `total` of draws among its experts.

    `entries` has round, item, expert, weight, total, and a `centre` of the expert's draws, which
    settles ties so that names do not. Items of a round that have the same experts share weights.
    The result has each entry's `count` of draws, and the number of the `first` of them.
    """
    items = entries.group_by("round", "item").agg(experts=pl.col("expert").sort())
    blocks = items.select("item", block=pl.col("item").min().over("round", "experts"))
    entries = entries.join(blocks, "item", maintain_order="left")
    weight, count = pl.col("weight"), pl.col("count")
    exact = (pl.col("total") * (weight / weight.sum()).fill_nan(1 / pl.len())).round(9)
    largest_remainders = pl.struct((exact.floor() - exact).round(9), "centre").rank("ordinal")
    extra = largest_remainders <= pl.col("total") - exact.floor().sum()
    shares = (
        entries.group_by("round", "block", "expert")
        .agg(
            weight.clip(0).mean(),
            pl.col("centre").mean().round_sig_figs(_DIGITS),
            pl.col("total").max(),
        )
        .sort("block", "expert")
        .with_columns(count=(exact.floor() + extra).over("block").cast(pl.Int64))
    )
    firsts = (
        shares.group_by("round", "expert")
        .agg(count.max(), pl.col("centre").min())
        .sort("round", "centre", "expert")
        .select("round", "expert", first=(count.cum_sum() - count).over("round"))
    )
    shares = shares.join(firsts, ["round", "expert"]).select("block", "expert", "count", "first")
    return entries.join(shares, ["block", "expert"], maintain_order="left").drop("block")


def take(entries: pl.DataFrame, wanted: pl.DataFrame) -> pl.DataFrame:
    """The draws that `wanted` asks for, as lists in the column `value`.

    `entries` has round, expert, and lists of `value` and of `path`. Each row of `wanted`
    asks for a `count` from the `entry` with that number.
    """
    sizes = entries["value"].list.len().to_numpy().astype(np.int64)
    ordered = _in_order_of_paths(entries, sizes)
    wanted = wanted.filter(pl.col("count") > 0)
    entry, count = wanted["entry"].to_numpy(), wanted["count"].to_numpy()
    places = offsets(sizes)[entry].repeat(count) + _spread(sizes[entry], count)
    taken = pl.DataFrame({"row": np.arange(len(entry)).repeat(count)})
    taken = taken.with_columns(pl.col("row").set_sorted(), ordered.gather(places))
    return wanted.with_columns(taken.group_by("row", maintain_order=True).agg("value")["value"])


def numbered(taken: pl.DataFrame) -> pl.DataFrame:
    """A row for each draw taken, with its number in the round as `sample`."""
    sample = pl.int_ranges("first", pl.col("first") + pl.col("count"))
    return taken.with_columns(sample=sample).explode("sample", "value")


def _in_order_of_paths(entries: pl.DataFrame, sizes: Integers) -> pl.Series:
    """Each entry's draws by the means of their whole paths, so that every item picks the same."""
    count, values = entries.height, entries["value"].explode()
    source = entries.select(pl.struct("round", "expert").rank("dense").cast(pl.Int32)).to_series()
    sources = Codes(source.to_numpy().repeat(sizes), count + 1)
    path = group(sources, encode(entries["path"].explode())).label
    means = pl.Series(np.bincount(path, values.to_numpy()) / np.bincount(path))
    ranks = means.round_sig_figs(_DIGITS).rank("ordinal").cast(pl.Int32).to_numpy()
    entry = Codes(np.arange(count, dtype=np.int32).repeat(sizes), count)
    return values.gather(arrange(entry, Codes(ranks[path], len(ranks) + 1))[0])


def _spread(sizes: Integers, counts: Integers) -> Integers:
    """`count` of the ranks below each `size`, in an order that is evenly spread so far."""
    distinct, which = np.unique(sizes, return_inverse=True)
    points = ((0.5 + _GOLDEN_RATIO * np.arange(size)) % 1 for size in distinct)
    orders = np.concatenate([counts[:0], *(each.argsort().argsort() for each in points)])
    turns = ranges(0 * counts, counts) % sizes.repeat(counts)
    return np.asarray(orders[offsets(distinct)[which].repeat(counts) + turns])

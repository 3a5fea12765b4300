"""The numbers by which the log knows series, pools and experts."""

from collections.abc import Hashable, Sequence

import numpy as np
import polars as pl

from hedgerow.analysis.leaders import without
from hedgerow.engine.panel import Standings
from hedgerow.errors import InputError
from hedgerow.rounds.batch import WRITTEN, marked, written
from hedgerow.shapes import Integers
from hedgerow.store.database import Database
from hedgerow.store.frames import from_bytes, stacked, to_bytes
from hedgerow.tables.cells.codes import constant, encode, group
from hedgerow.tables.cells.matching import look_up
from hedgerow.tables.layout import beside
from hedgerow.tables.options import several
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.wording import listing, place

_EMPTY = {
    "series": pl.DataFrame(schema={"run": pl.Int64, "pool": pl.Int64}),
    "experts": pl.DataFrame(schema={"run": pl.Int64, "name": pl.String, "retired": pl.Int64}),
}


class Catalogue:
    """A row's place is its number. Each says which run added it."""

    def __init__(self, database: Database, roles: Roles) -> None:
        self._database, self._roles = database, roles
        stored = {name: database.get(name) for name in _EMPTY}
        self._saved = {n: from_bytes(data) if data else _EMPTY[n] for n, data in stored.items()}
        self.series, self.experts = self._saved["series"], self._saved["experts"]

    def save(self) -> None:
        for name, frame in (("series", self.series), ("experts", self.experts)):
            if frame is not self._saved[name]:
                self._database.put(name, to_bytes(frame))

    @property
    def pools(self) -> Integers:
        return self.series["pool"].to_numpy(writable=True)

    @property
    def rank(self) -> Integers:
        """Per series: its place in the order of their keys, which is a backtest's."""
        return _order_of(self.series, self._roles.series)

    @property
    def active(self) -> dict[str, int]:
        rows = enumerate(self.experts.select("name", "retired").rows())
        return {name: code for code, (name, retired) in rows if retired is None}

    @property
    def names(self) -> list[str]:
        return self.experts["name"].to_list()

    @property
    def retired(self) -> list[str]:
        return self.experts.drop_nulls("retired")["name"].to_list()

    @property
    def spellings(self) -> dict[str, pl.Series]:
        """The names met so far, by the column that holds them."""
        experts = dict.fromkeys(several(self._roles.expert), self.experts["name"])
        return written(self.series, self._roles.series).to_dict() | experts

    def in_key_order(self, items: pl.DataFrame) -> pl.DataFrame:
        return items.sort(pl.Series(self.rank[items["series"].to_numpy()]), "time", "id")

    def named(self, standings: Standings, shadows: Sequence[Hashable]) -> pl.DataFrame:
        """The engine's standings by name, with the weight shared among those who take part."""
        active, rank = self.active, pl.Series(self.rank[standings.series])
        left_out = np.array([name not in active or name in shadows for name in self.names], bool)
        table = pl.DataFrame(vars(without(standings, left_out)), nan_to_null=True)
        table = table.sort(rank, "expert").filter(pl.col("expert").is_in([*active.values()]))
        keys = written(self.series[table["series"]], self._roles.series)
        names = self.experts["name"].gather(table["expert"]).alias("expert")
        return beside(*keys, names, *table.select("weight", "regret", "certificate"))

    def number_series(self, keys: pl.DataFrame, wanted: np.ndarray, run: int) -> Integers:
        """The numbers of series with these keys and pools. A new one is -1 unless `wanted`."""
        keys = pl.DataFrame({"run": np.full(len(wanted), run)}).with_columns(marked(keys))
        numbers = _find(keys, self.series, self._roles.series)
        sibling = _find(keys, self.series, self._roles.pool)
        pools = np.append(self.pools, -1)
        for row in np.flatnonzero((numbers >= 0) & wanted & (pools[numbers] != pools[sibling]))[:1]:
            series = place(written(keys, self._roles.series), self._roles.series, row)
            raise InputError(
                f"The series with {series} is in another pool than before. A series keeps its "
                f"{listing(self._roles.pool)}: restore that, or start a new state file."
            )
        if (new := (numbers < 0) & wanted).any():
            numbers[new] = self.series.height + np.arange(np.count_nonzero(new))
            pool, keys = pools[sibling[new]], keys.filter(new)
            if (unseen := pool < 0).any():
                pool[unseen] = pools.max() + 1 + _order_of(keys.filter(unseen), self._roles.pool)
            self.series = stacked([self.series, keys.with_columns(pool=pool)])
        return numbers

    def number_experts(self, names: Sequence[str], run: int) -> dict[str, int]:
        active = self.active
        if new := [name for name in names if name not in active]:
            added = pl.DataFrame(
                [(run, name, None) for name in new], self.experts.schema, orient="row"
            )
            self.experts = pl.concat([self.experts, added])
        return self.active

    def retire(self, name: str, run: int) -> None:
        if name not in self.active:
            raise InputError(f"There is no expert {name!r}. Choose from: {listing(self.active)}.")
        retired = pl.when(pl.col("name") == name).then(run).otherwise("retired")
        self.experts = self.experts.with_columns(retired=retired)

    def undo(self, run: int) -> None:
        self.series = self.series.filter(pl.col("run") < run)
        retired = pl.when(pl.col("retired") < run).then("retired")
        self.experts = self.experts.filter(pl.col("run") < run).with_columns(retired)


def _find(ours: pl.DataFrame, theirs: pl.DataFrame, names: Sequence[str]) -> Integers:
    if not (names and theirs.height):
        return np.full(ours.height, 0 if theirs.height else -1)
    return look_up(written(ours, names), written(theirs, names))


def _order_of(frame: pl.DataFrame, names: Sequence[str]) -> Integers:
    codes = [encode(frame[WRITTEN + name]) for name in names]
    return group(constant(frame.height), *codes).label.astype(np.int64)

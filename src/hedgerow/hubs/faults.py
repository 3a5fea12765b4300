"""The ways in which a team's file can break a hub's rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from hedgerow.hubs.config import COMBINED_TYPES, Hub

_PMF_TOLERANCE = 0.02


def find_faults(
    hub: Hub, days: Sequence[str], cells: pl.DataFrame, rows: pl.DataFrame
) -> Iterator[tuple[int, str]]:
    """Each faulty file's number, with its fault and a row that shows it. `days` is per file."""
    for fault, found in _Inspection(hub, cells, rows).faulty_rows(days):
        for file, cell in found.unique("file", keep="first").select("file", "cell").rows():
            yield file, f"the row {', '.join(cells.drop('cell', 'request').row(cell))} {fault}"


@dataclass(frozen=True)
class _Inspection:
    hub: Hub
    cells: pl.DataFrame
    rows: pl.DataFrame

    def faulty_rows(self, days: Sequence[str]) -> Iterator[tuple[str, pl.DataFrame]]:
        hub, value = self.hub, pl.col("value")
        day = pl.lit(pl.Series(days, dtype=pl.Categorical)).gather(pl.col("file"))
        issued = self._of_cell(pl.col(hub.round_id).cast(pl.Categorical))
        yield "is for another round", self.rows.filter(issued != day)
        yield "is not allowed by tasks.json", self._rows_in(pl.col("request").is_null())
        combined = self._rows_in(pl.col("output_type").is_in(COMBINED_TYPES))
        yield "has no number for its value", combined.filter(~value.is_finite().fill_null(False))
        in_range = value.is_between(self._limit("minimum"), self._limit("maximum"))
        yield "has a value out of range", combined.filter(~in_range)
        yield "is given twice", self._repeats(combined)
        yield "is among probabilities that do not sum to 1", self._improper()
        if hub.target_date and "horizon" in hub.task_ids:
            yield f"has another {hub.target_date} than most", self._oddly_dated(hub.target_date)

    def _of_cell(self, fact: pl.Expr) -> pl.Expr:
        return pl.lit(self.cells.select(fact).to_series()).gather(pl.col("cell"))

    def _rows_in(self, cells: pl.Expr) -> pl.DataFrame:
        return self.rows.filter(self._of_cell(cells))

    def _limit(self, name: str) -> pl.Expr:
        limits = pl.Series([getattr(request, name) for request in self.hub.requests])
        return self._of_cell(pl.lit(limits).gather(pl.col("request")))

    def _repeats(self, rows: pl.DataFrame) -> pl.DataFrame:
        keyed = rows.with_columns(
            key=pl.col("file").cast(pl.Int64) * len(self.cells) + pl.col("cell")
        )
        keys = keyed["key"].sort()
        return keyed.filter(pl.col("key").is_in(keys.filter(keys.diff() == 0).implode()))

    def _improper(self) -> pl.DataFrame:
        task = self._of_cell(pl.col("cell").first().over(self.hub.task_ids))
        pmf = self._rows_in(pl.col("output_type") == "pmf").with_columns(task=task)
        return pmf.filter((pl.col("value").sum().over("file", "task") - 1).abs() > _PMF_TOLERANCE)

    def _oddly_dated(self, date: str) -> pl.DataFrame:
        """Rows that pair a round and a horizon with another date than most files do.

        A tie goes to the date that lies as far ahead as is usual in other rounds, or else to none.
        """
        round_id, *step = steps = [self.hub.round_id, "horizon", *self.hub.target_keys]
        dated = self.rows.select(
            "file", first=self._of_cell(pl.col("cell").first().over(*steps, date))
        )
        votes = dated.unique().group_by("first").len().sort("first")
        votes = votes.hstack(self.cells[votes["first"]].select(*steps, date))
        issued, target = (pl.col(n).str.to_date("%Y-%m-%d", strict=False) for n in (round_id, date))
        votes = votes.with_columns(usual=pl.col("len").sum().over(*step, target - issued))
        place = pl.struct("len", "usual").rank("max", descending=True).over(steps)
        odd = votes.filter(place > 1)["first"]
        return self.rows.filter(dated["first"].is_in(odd.implode()))

"""The ways in which a file, a team's or ours, can break a hub's rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from hedgerow.hubs.config import Hub, as_date
from hedgerow.hubs.schema import NA

#: How far from 1 a team's rounding may put a sum of probabilities or shares.
SUM_TOLERANCE = 0.02


def with_requests(hub: Hub, cells: pl.DataFrame) -> pl.DataFrame:
    """Add the number of the `request` that allows each cell, or null."""
    found = pl.Series("request", [None], pl.UInt32).new_from_index(0, cells.height)
    legible = ((pl.col(name) == NA) | hub.typed(name).is_not_null() for name in hub.derived)
    rounds = cells.with_row_index("at").filter(True, *legible).group_by(hub.round_id)
    parts = {day: part for (day,), part in rounds}
    for at, request in reversed([*enumerate(hub.requests)]):
        allowed = request.allowed | {"output_type": [request.question.output_type]}
        if request.question.output_type != "sample":
            allowed["output_type_id"] = request.output_type_ids
        if own := [parts[day] for day in set(allowed[hub.round_id]) if day in parts]:
            fits = (pl.col(name).is_in(values) for name, values in allowed.items())
            found.scatter(pl.concat(own).filter(fits)["at"], at)
    return cells.with_columns(found)


def find_faults(
    hub: Hub,
    days: Sequence[str],
    cells: pl.DataFrame,
    rows: pl.DataFrame,
    summaries: pl.DataFrame | None = None,
) -> Iterator[tuple[int, str, str]]:
    """Each faulty file's number, with its fault and a row that shows it. `days` is per file."""
    for fault, found in _Inspection(hub, cells, rows, summaries).faulty_rows(days):
        for file, cell in found.unique("file", keep="first").select("file", "cell").rows():
            yield file, fault, ", ".join(cells.drop("cell", "request").row(cell))


@dataclass(frozen=True)
class _Inspection:
    hub: Hub
    cells: pl.DataFrame
    rows: pl.DataFrame
    summaries: pl.DataFrame | None

    def faulty_rows(self, days: Sequence[str]) -> Iterator[tuple[str, pl.DataFrame]]:
        hub, rows = self.hub, self.rows
        day = pl.lit(pl.Series(days, dtype=pl.Categorical)).gather(pl.col("file"))
        issued = self._of_cell(pl.col(hub.round_id).cast(pl.Categorical))
        yield "is for another round", rows.filter(issued != day)
        yield "is not allowed by tasks.json", self._rows_in(pl.col("request").is_null())
        yield (
            "has no number for its value",
            rows.filter(~rows["value"].is_finite().fill_null(False)),
        )
        low, high = (self._of_cell(hub.of_request(name)) for name in ("minimum", "maximum"))
        outside = (self._extreme("low") < low) | (self._extreme("high") > high)
        yield "has a value out of range", rows.filter(outside)
        yield "is given twice", self._repeats()
        yield "is among probabilities that do not sum to 1", self._improper()
        if hub.target_date and "horizon" in hub.task_ids:
            yield f"has another {hub.target_date} than most", self._oddly_dated(hub.target_date)

    def _of_cell(self, fact: pl.Expr) -> pl.Expr:
        return pl.lit(self.cells.select(fact).to_series()).gather(pl.col("cell"))

    def _rows_in(self, cells: pl.Expr) -> pl.DataFrame:
        return self.rows.filter(self._of_cell(cells))

    def _extreme(self, end: str) -> pl.Expr:
        if self.summaries is None or self.summaries.is_empty():
            return pl.col("value")
        return pl.coalesce(pl.lit(self.summaries[end]).gather(pl.col("summary")), "value")

    def _repeats(self) -> pl.DataFrame:
        key = self.rows["file"].cast(pl.Int64) * len(self.cells) + self.rows["cell"]
        keys = key.sort()
        return self.rows.filter(key.is_in(keys.filter(keys.diff() == 0).implode()))

    def _improper(self) -> pl.DataFrame:
        task = self._of_cell(pl.col("cell").first().over(self.hub.task_ids))
        pmf = self._rows_in(pl.col("output_type") == "pmf").with_columns(task=task)
        return pmf.filter((pl.col("value").sum().over("file", "task") - 1).abs() > SUM_TOLERANCE)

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
        issued, target = as_date(round_id), as_date(date)
        votes = votes.with_columns(usual=pl.col("len").sum().over(*step, target - issued))
        place = pl.struct("len", "usual").rank("max", descending=True).over(steps)
        odd = votes.filter(place > 1)["first"]
        return self.rows.filter(dated["first"].is_in(odd.implode()))

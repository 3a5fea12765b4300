"""The ensemble's samples: whole paths from the models' files, as many from each as its weight says.

Only summaries of the draws were kept for learning, so the files are read again, a round at a time.
A sample spans the task ids outside the hub's `compound_taskid_set`, which may include the target.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import polars as pl

from hedgerow.hubs.config.schema import NA
from hedgerow.hubs.config.tasks import Request
from hedgerow.hubs.learning import QuestionRun
from hedgerow.hubs.model_output.files import in_parallel
from hedgerow.hubs.model_output.forecasts import read_paths
from hedgerow.hubs.scoring import Forecaster
from hedgerow.hubs.season import Season
from hedgerow.hubs.submission import within_limits
from hedgerow.tables.samples.mixture import allot, numbered, take
from hedgerow.tables.wording import counted

#: The weights of each mixture that is drawn. The second is what a backtest compares with.
_WEIGHTS = {"combined": pl.col("weight"), "mean": pl.lit(1.0)}


@dataclass(frozen=True)
class Sampler:
    """In the terms of `tables.samples.mixture`, a cell is an item, and a file is an expert."""

    season: Season
    runs: Sequence[QuestionRun]

    @cached_property
    def entries(self) -> pl.DataFrame:
        """The samples that can go into the ensemble, each with its `round`: what a path spans."""
        hub, parts = self.season.hub, []
        for run in self.runs:
            cells = run.places.drop("task", "column", "output_type", "output_type_id")
            rows = run.rows.select("file", "cell", "value", "draws").join(cells, "cell")
            rows = rows.with_columns(self.season.model_ids[rows["file"]])
            parts.append(rows.join(run.weights, ["item", "model_id"]).drop("item"))
        entries = pl.concat(parts).with_columns(hub.of_request("model_task"))
        shares = {run.share for run in self.runs}
        return pl.concat(
            self._spanned(part, hub.requests[part["request"][0]], shares)
            for part in entries.partition_by("model_task")
        )

    def _spanned(
        self, entries: pl.DataFrame, request: Request, shares: set[str | None]
    ) -> pl.DataFrame:
        """One model task's entries. Every sample of a file must span the same tasks."""
        hub, sampling = self.season.hub, request.sampling
        compound = [name for name in hub.free_ids if name in {*sampling.compound} - shares]
        spanned = [name for name in hub.free_ids if name not in compound]
        entries = entries.with_columns(
            day=hub.round_id,
            round=pl.col("cell").min().over(hub.round_id, *compound),
            step=pl.struct(spanned or "model_task").rank("dense"),
        )
        spans = entries.group_by("day", "round", "file").agg(pl.col("step").sort())
        usual = [(day, _best_span(part["step"])) for (day,), part in spans.group_by("day")]
        steps = pl.DataFrame(usual, {"day": pl.String, "step": spans["step"].dtype}, orient="row")
        steps = steps.with_columns(span=pl.col("step").list.len()).explode("step")
        whole = entries.join(steps, ["day", "step"])
        whole = whole.filter(pl.len().over("round", "file") == pl.col("span"))
        if cut := entries.height - whole.height:
            self.season.notify(
                f"Left out {counted(cut, 'forecast')} by samples, since every sample "
                f"in a file must span the same values of {', '.join(spanned)}."
            )
        whole = whole.filter(pl.len().over("cell") >= self.season.choices.min_experts)
        most = pl.col("draws").max().over("day").cast(pl.Float64)
        total = most.clip(sampling.fewest, sampling.most).cast(pl.UInt32)
        columns = "cell", "file", "model_id", "day", "round", "weight"
        return whole.select(*columns, total=total, centre="value").sort("cell", "file")

    def allotted(self, days: Sequence[str], name: str = "combined") -> pl.DataFrame:
        entries = self.entries.filter(pl.col("day").is_in(days))
        entries = entries.with_columns(item="cell", expert="file", weight=_WEIGHTS[name])
        return allot(entries).with_columns(name=pl.lit(name))

    def draws(
        self, days: Sequence[str], *, with_rivals: bool
    ) -> Iterator[tuple[Forecaster, pl.DataFrame]]:
        """Each forecaster's samples of a round: a row for each cell, or each cell and expert."""
        if not self.runs:
            return
        season = self.season
        wanted = pl.concat(self.allotted(days, name) for name in [*_WEIGHTS][: 1 + with_rivals])
        wanted_of = wanted.partition_by("file", as_dict=True)
        rows = season.forecasts.samples.select("file", "cell", "value")
        rows = rows if with_rivals else rows.join(wanted, "file", "semi", maintain_order="left")

        def read(rows: pl.DataFrame) -> tuple[str, pl.DataFrame, list[pl.DataFrame]]:
            """One file's model, its samples, and what the mixtures take of them."""
            file = season.files[at := rows["file"][0]]
            own = read_paths(season.hub, file, rows)
            if (asked := wanted_of.get((at,))) is None:
                return file.model, own, []
            entries = own.join(asked.select("cell", "round", "expert").unique(), "cell")
            asked = asked.join(entries.select("cell").with_row_index("entry"), "cell")
            return file.model, own, [take(entries, asked)]

        for _, files in groupby(
            rows.partition_by("file"), lambda f: season.files[f["file"][0]].day
        ):
            taken = []
            for model, own, drawn in in_parallel(read, list(files)):
                taken += drawn
                if with_rivals:
                    yield (model, season.models.kinds[model]), own
            for (name,), mixture in pl.concat(taken).group_by("name") if taken else ():
                yield (name, name), mixture

    def rows(self, days: Sequence[str]) -> list[pl.DataFrame]:
        """Each round's draws, numbered through its file unless the hub lists their names."""
        hub, cells, parts = self.season.hub, self.season.forecasts.cells, []
        for _, drawn in self.draws(days, with_rivals=False):
            draws = numbered(drawn).select("cell", "round", "sample", "value")
            rows = draws.join(cells.drop("output_type_id"), "cell")
            task = pl.struct(hub.task_ids).rank("dense")
            rows = rows.with_columns(task=task).with_columns(first=pl.min("task").over("round"))
            number = pl.struct("first", "sample").rank("dense").cast(pl.String)
            listed = hub.of_request("output_type_ids").list
            name = listed.get("sample", null_on_oob=True).replace(NA, None).fill_null(number)
            rows = rows.with_columns(output_type_id=name, value=within_limits(hub, pl.col("value")))
            parts.append(rows.sort("first", "sample", "task"))
        return parts or [cells.clear().with_columns(value=pl.lit(None, pl.Float64))]


def _best_span(spans: pl.Series) -> list[int]:
    """Of the spans that the models chose, the one that keeps the most of their forecasts."""
    counts = Counter(map(frozenset, spans.to_list()))

    def kept(span: frozenset[int]) -> tuple[int, list[int]]:
        return len(span) * sum(n for other, n in counts.items() if span <= other), sorted(span)

    return sorted(max(counts, key=kept))

"""Bringing the checkpoints up to date with the record, and issuing the rounds that are new."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.engine import fields
from hedgerow.engine.backtest import Resumption, Trace, backtest
from hedgerow.engine.panel import NEVER, Standings
from hedgerow.engine.program import Program, program_for
from hedgerow.results import Result
from hedgerow.rounds.replay import replay
from hedgerow.shapes import Floats, Integers
from hedgerow.store.log import SPACING, Log, SavedCheckpoint, agree
from hedgerow.store.table import dues, results
from hedgerow.store.table.batch import WRITTEN, Batch, among, places
from hedgerow.store.table.catalogue import Catalogue
from hedgerow.store.table.panels import cells, packed
from hedgerow.store.table.progress import Marks, Progress, Reach
from hedgerow.store.table.record import Record
from hedgerow.store.table.settings import Settings
from hedgerow.tables.options import several
from hedgerow.tables.wording import listing

#: The most forecasts that a replay holds in memory at once, unless one time has more.
STAGE_SIZE = 1 << 22
_KINDS = ("items", "forecasts", "outcomes", "issued", "notes")


class Stage(NamedTuple):
    """The engine's run over a batch."""

    batch: Batch
    items: pl.DataFrame
    """In the panel's order, with `fresh` for those that the checkpoint had not issued."""
    position: Integers
    trace: Trace


class Replay(Log):
    def __init__(
        self, record: Record, settings: Settings, catalogue: Catalogue, threads: int | None = None
    ) -> None:
        self.database, self.record, self.settings = record.database, record, settings
        self.catalogue, self.threads = catalogue, threads
        self._head: Progress | None = None
        self._loaded: tuple[SavedCheckpoint, Progress] | None = None

    @property
    def fingerprint(self) -> str:
        return fields.fingerprint(self.program)

    def describe(self) -> list[str]:
        settings, (at, summary) = self.settings, self.record.latest_run()
        reading = {name: listing(several(x)) for name, x in settings.reading.items() if x}
        said = settings.roles.describe() | reading
        return [
            "; ".join(f"{role}: {columns}" for role, columns in said.items()),
            settings.timing,
            f"The last run, number {self.record.run}, was at {at}. {summary}",
        ]

    def history(self) -> Result:
        return results.history(self)

    def standings(self) -> pl.DataFrame:
        return results.standings(self)

    def retire(self, name: str) -> str:
        self.catalogue.retire(name, self.record.run + 1)
        self.record.begin_run(f"Retired {name!r}.", self.settings.to_bytes())
        self.catalogue.save()
        self.head()
        return f"Retired {name!r}. Later runs leave out its forecasts."

    def undo(self) -> str:
        """The next use of the state makes up the checkpoints that go with the run."""
        run, (at, summary) = self.record.run, self.record.latest_run()
        self.catalogue.undo(run)
        self.record.undo_run()
        self.catalogue.save()
        for checkpoint in self.checkpoints():
            if checkpoint.about["run"] == run:
                self.forget(checkpoint)
        return f"Undid run {run}, of {at}: {summary}"

    @cached_property
    def program(self) -> Program:
        return program_for(self.settings.rule, self.settings.loss)

    def frontier(self, marks: Marks) -> Floats:
        """Per series: the latest round whose forecast a change to the series could have altered."""
        pools = self.catalogue.pools
        return marks.frontier(pools if self.program.pools else np.arange(len(pools)))

    def marks(self, progress: Progress) -> Marks:
        return progress.marks.padded(self.catalogue.series.height)

    def head(self) -> Progress:
        """The checkpoint at the end of the record, rebuilt if it was undone or the rule changed."""
        self._first_new = math.inf
        replay(self)
        assert self._head is not None
        return self._head

    def take_in(self, new: pl.DataFrame, revised: pl.DataFrame) -> None:
        """Issue the latest run's `new` items, replaying whatever they or the `revised` precede."""
        self._first_new = start = new["time"].to_numpy().min(initial=math.inf)

        def precedes(checkpoint: SavedCheckpoint) -> bool:
            kept = self._load(checkpoint)
            return kept.reach.published <= start and self._precedes(self.marks(kept), new, revised)

        replay(self, precedes)

    def run_from(self, checkpoint: SavedCheckpoint | None) -> None:
        if checkpoint is None:
            self.record.forget_notes()
        base, start = (
            self._load(checkpoint) if checkpoint else Progress(self.program),
            self._first_new,
        )
        if self.settings.roles.as_of is not None and start < math.inf:
            whole = self._window(base, math.inf)
            if (whole.outcomes["as_of"] > start).any():
                self._record_issue(self._run(base, whole, vintages_from=start))
        is_current = base.reach.run == self.record.run and base.reach.until == math.inf
        self._head = base if is_current else self._advance(base)

    def engine_standings(self) -> Standings:
        head = self.head()
        standings = self._run(head, head.unlearnt).trace.standings
        if head.reach.faithful:
            return standings
        unknown = np.full(len(standings.weight), np.nan)
        return replace(standings, regret=unknown, certificate=unknown)

    def _load(self, checkpoint: SavedCheckpoint) -> Progress:
        if not (self._loaded and self._loaded[0] == checkpoint):
            reach, data = Reach(**checkpoint.about), self.load(checkpoint)
            self._loaded = checkpoint, Progress.from_bytes(self.program, reach, data)
        return self._loaded[1]

    def _precedes(self, marks: Marks, new: pl.DataFrame, revised: pl.DataFrame) -> bool:
        before_new = self.frontier(marks)[new["series"].to_numpy()] < new["time"].to_numpy()
        return bool(before_new.all() and _is_fresh(revised, marks).all())

    def _advance(self, progress: Progress) -> Progress:
        for until in self._stops(progress.reach):
            progress = self._step(progress, until)
            position, about = int(progress.marks.turns.sum()), progress.reach._asdict()
            self.keep(position, about, progress.to_bytes())
        return progress

    def _stops(self, reach: Reach) -> list[float]:
        """Times that thin out into the past, so that the next revision has a checkpoint near it."""
        query = "SELECT last, size FROM segments WHERE run > ? OR last > ?"
        spans = sorted(self.record.database.execute(query, reach[:2]), reverse=True)
        stops, after, gap = {math.inf}, 0, 0
        for last, size in spans:
            if gap and last < spans[0][0] and gap + size > min(SPACING * after, STAGE_SIZE):
                stops.add(last)
                after, gap = after + gap, 0
            gap += size
        return sorted(stops)

    def _window(self, base: Progress, until: float) -> Batch:
        """What `base` has not issued, up to `until`, and the outcomes that it has not learnt."""
        run, done = base.reach[:2]
        segments = self.record.segments("(run > ? OR last > ?) AND +first <= ?", run, done, until)
        answered = "SELECT segment FROM parts WHERE run > ? AND kind = 'outcomes'"
        segments += self.record.segments(f"+run <= ? AND segment IN ({answered})", run, run)
        batch = self.record.read(sorted(set(segments)), _KINDS)
        items = batch.items.select(name for name in batch.items.columns if WRITTEN not in name)
        arrived = among(batch.outcomes.filter(pl.col("run") > run)["id"])
        fresh = pl.Series(_is_fresh(items, self.marks(base)))
        wanted = items.filter(pl.when(fresh).then(pl.col("time") <= until).otherwise(arrived))
        return base.unlearnt.plus(batch._replace(items=items).only(wanted["id"]))

    def _run(self, base: Progress, batch: Batch, vintages_from: float | None = None) -> Stage:
        """Go by the latest outcomes, or from `vintages_from` on by those published at the time."""
        marks, program, pools = self.marks(base), self.program, self.catalogue.pools
        items = batch.judged().sort("series", "time", "id")
        items = items.with_columns(fresh=_is_fresh(items, marks), pool=0)
        vintages = None if vintages_from is None else _vintages(batch, items, vintages_from)
        timing = dues.schedule(items, self.settings, marks, self.frontier(marks), vintages)
        panel, codes, position = packed(
            items, batch.forecasts, timing, self.settings, self.catalogue.names
        )
        items = items[timing.item]
        rounds, done = items[panel.item_start[:-1]], items.filter(~pl.col("fresh"))["id"]
        panel = replace(
            panel,
            names=self.catalogue.names,
            roster=codes[panel.roster],
            series=rounds["series"].to_numpy(writable=True),
            pool=pools,
        )
        notes = cells(batch.notes, "notes", done, program.notes * panel.columns)
        resume = Resumption(
            base.engine(),
            ~rounds["fresh"].to_numpy(),
            cells(batch.issued, "combined", done, panel.columns),
            notes.reshape(-1, program.notes, panel.columns).transpose(1, 0, 2),
            self.catalogue.rank,
        )
        rule, loss, revisions = program.rule, program.loss, timing.revisions
        trace = backtest(
            rule, loss, panel, revisions=revisions, resume=resume, threads=self.threads
        )
        return Stage(batch, items.with_columns(due=timing.due), position, trace)

    def _step(self, base: Progress, until: float) -> Progress:
        stage = self._run(base, self._window(base, until))
        batch, items, _, trace = stage
        issued = self._record_issue(stage)
        as_issued = cells(issued, "combined", items["id"], trace.predictions.shape[1])
        faithful = agree(trace.predictions, as_issued)
        width = trace.notes.shape[0] * trace.notes.shape[2]
        notes = items.select(
            "id", notes=pl.Series(trace.notes.transpose(1, 0, 2).reshape(-1, width))
        )
        self.record.replace_notes(notes.filter(items["fresh"], ~among(batch.outcomes["id"])), items)
        unlearnt = items.filter(
            pl.col("outcome").is_not_null(), pl.col("due") != NEVER, ~trace.learnt
        )
        published = batch.outcomes["as_of"].to_numpy().max(initial=base.reach.published)
        reach = Reach(self.record.run, until, float(published), base.reach.faithful and faithful)
        marks = dues.advanced(self.marks(base), items, self.settings)
        carried = batch._replace(issued=issued, notes=notes).only(unlearnt["id"])
        return Progress.of(self.program, reach, marks, trace.checkpoint, carried)

    def _record_issue(self, stage: Stage) -> pl.DataFrame:
        """Record the items that were issued for the first time. Returns all, as first issued."""
        batch, items, position, trace = stage
        first_time = ~among(batch.issued["id"])
        numbers = {f"adjustment/{name}": each for name, each in trace.adjustments.items()}
        issued = pl.DataFrame({"id": items["id"], "combined": trace.predictions, **numbers})
        weights = batch.forecasts.drop("value").with_columns(weight=trace.weights[position])
        self.record.add("issued", issued := issued.filter(first_time), items)
        self.record.add("weights", weights.filter(first_time), items)
        return batch.plus(Batch(issued=issued)).issued


def _is_fresh(items: pl.DataFrame, marks: Marks) -> np.ndarray:
    return np.asarray(items["turn"].to_numpy() >= marks.turns[items["series"].to_numpy()])


def _vintages(batch: Batch, items: pl.DataFrame, start: float) -> pl.DataFrame:
    """What was published before `start` might as well have been there all along."""
    outcomes = batch.outcomes.sort("as_of", "run")
    item = places(outcomes["id"], items["id"])
    as_of = (
        pl.when(pl.col("as_of") > start)
        .then("as_of")
        .otherwise(items["time"].gather(item).clip(None, start))
    )
    return outcomes.select(item=item, as_of=as_of, outcome="outcome")

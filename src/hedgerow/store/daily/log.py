"""The log of daily runs: issuing its new rounds, and keeping its checkpoints up to date."""

import math
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.analysis.alerts.past import REVISION
from hedgerow.analysis.scores import Scorecard
from hedgerow.engine import fields
from hedgerow.engine.backtest import Resumption, Trace, backtest
from hedgerow.engine.panel import NEVER, Panel
from hedgerow.engine.program import Program, program_for
from hedgerow.results import Result
from hedgerow.rounds.batch import (
    ADJUSTMENT,
    INTERVAL,
    WRITTEN,
    Batch,
    among,
    cells,
    places,
    written,
)
from hedgerow.rounds.replay import replay
from hedgerow.rounds.shadows import DONE, Change
from hedgerow.shapes import Floats, Integers
from hedgerow.store import npz
from hedgerow.store.daily import panels
from hedgerow.store.daily.alerts import RunAlerts
from hedgerow.store.daily.catalogue import Catalogue
from hedgerow.store.daily.checkpoint import DailyCheckpoint, Extent, Position
from hedgerow.store.daily.settings import Settings
from hedgerow.store.frames import stacked
from hedgerow.store.history import IssuedResult, LoggedResult, suited
from hedgerow.store.log import SPACING, EventLog, SavedCheckpoint, agree
from hedgerow.store.segments import Segments
from hedgerow.tables.extension import Learnt
from hedgerow.tables.frames import Restore, unchanged
from hedgerow.tables.schedule import Scheduled
from hedgerow.timing.periods import Evidence
from hedgerow.timing.timetable import Timetable

#: The most forecasts that a replay holds in memory at once, unless one time has more.
STAGE_SIZE = 1 << 22


class BatchRun(NamedTuple):
    """The engine's run over a batch."""

    batch: Batch
    items: pl.DataFrame
    """In the panel's order, with `due`, and `fresh` if the checkpoint had not issued them."""
    places: Integers
    """Per row of the batch's forecasts: its place in the panel's blocks."""
    trace: Trace
    evidence: Evidence
    published: float
    """By when all the batch's outcomes had been published."""
    panel: Panel


class DailyLog(EventLog):
    """Use it inside one transaction."""

    def __init__(self, segments: Segments, settings: Settings, threads: int | None = None) -> None:
        self.database, self.segments, self.settings = segments.database, segments, settings
        self.catalogue, self.threads = Catalogue(self.database, settings.roles), threads
        self._head, self._first_new = DailyCheckpoint(), math.inf
        self.alerts = RunAlerts()
        self._loaded: tuple[SavedCheckpoint, DailyCheckpoint] | None = None

    @cached_property
    def program(self) -> Program:
        return program_for(self.settings.rule, self.settings.loss, self.settings.extras)

    @property
    def fingerprint(self) -> str:
        promotions = self.settings.shadows.promotions
        return f"6-{REVISION}-{fields.fingerprint(self.program)}{promotions}"

    @property
    def has_new_method(self) -> bool:
        """Whether the settings combine forecasts in another way than the latest run's did."""
        stored, ours = self.segments.settings(), self.settings
        return not stored or Settings.from_bytes(stored, ours.rule, ours.loss).method != ours.method

    def position(self) -> Position:
        """At the end of the log. Checkpoints that were undone, or are outdated, are rebuilt."""
        replay(self)
        return self._position(self._head)

    def frontier(self, position: Position) -> Floats:
        """Per series: the latest round whose forecast a change to the series could have altered."""
        pools = self.catalogue.pools
        return position.frontier(pools if self.program.pools else np.arange(len(pools)))

    def issue(self, new: pl.DataFrame, revised: pl.DataFrame) -> None:
        """Issue the latest run's `new` items, replaying whatever they or the `revised` precede."""
        times, series = new["time"].to_numpy(), new["series"].to_numpy()

        def precedes(saved: SavedCheckpoint) -> bool:
            checkpoint = self._load(saved)
            position = self._position(checkpoint)
            return bool(
                checkpoint.extent.published <= self._first_new
                and (self.frontier(position)[series] < times).all()
                and position.lies_before(revised).all()
            )

        self._first_new = times.min(initial=math.inf)
        replay(self, precedes)
        self._first_new = math.inf

    def run_from(self, checkpoint: SavedCheckpoint | None) -> None:
        if checkpoint is None:
            self.segments.forget_notes()
        head = self._load(checkpoint) if checkpoint else DailyCheckpoint()
        if self.settings.roles.as_of is not None and self._first_new < math.inf:
            self._issue_by_vintage(head)
        is_current = head.extent.run == self.segments.run and head.extent.until == math.inf
        for until in () if is_current else self._stops(head.extent):
            head = self._step(head, until)
            self.keep(head.rounds, head.extent._asdict(), npz.pack(head.arrays))
        self._head = head

    def describe(self) -> list[str]:
        """Lines on the settings, besides the rule and the loss."""
        at, summary = self.segments.latest_run()
        last_run = f"The last run, number {self.segments.run}, was at {at}. {summary}"
        return [*self.settings.describe(), last_run]

    def history(self, restore: Restore = unchanged) -> Result:
        """Every forecast as it was issued, with its latest outcome."""
        batch = self.segments.read(self.segments.where(), panels.SHOWN)
        items = self.catalogue.in_key_order(batch.judged())
        in_turn = items.with_columns(pl.col("series").rle_id().cast(int))
        scheduled = Scheduled.of(self.settings.timetable(in_turn))
        names, pools = self.catalogue.names, self.catalogue.pools
        shown = panels.as_issued(items, batch, scheduled, self.settings, names, pools, restore)
        return suited(LoggedResult, shown[0])(self.settings.rule, *shown, self.threads)

    def recent(self, rounds: int, restore: Restore = unchanged) -> Result:
        """Likewise for only the last rounds of each series that is still going. It is quick."""
        segments, turn, reach = self.segments, pl.col("turn"), rounds
        items = segments.read(segments.latest(reach), ["items"]).items
        going = items.filter(pl.col("time").rank("dense", descending=True) <= rounds)["series"]
        first = (turn.max().over("series") - rounds + 1).clip(0)
        while True:
            items = items.filter(pl.col("series").is_in(going.implode()), turn >= first)
            if items.select((turn.min().over("series") == first).all()).item():
                return self._as_issued(panels.logged(items, segments), restore)
            reach *= 4  # A series skipped some of the file's times.
            items = segments.read(segments.latest(reach), ["items"]).items

    def replaced(self) -> pl.DataFrame:
        """The table of the forecasts that were issued, and then replaced by a reissue."""
        batch = self.segments.read_replaced(panels.SHOWN)
        # Two issues of one round cannot share a panel.
        issues = batch.items.partition_by("segment") or [self.segments.no_items()]
        return stacked(
            self._as_issued(batch.only(each["id"])._replace(items=each)).table for each in issues
        )

    def _as_issued(self, batch: Batch, restore: Restore = unchanged) -> Result:
        batch = batch._replace(items=self.catalogue.in_key_order(batch.items))
        shown = panels.unscheduled(batch, self.settings, self.catalogue, restore)
        return suited(IssuedResult, shown[0])(self.settings.rule, *shown)

    def standings(self) -> pl.DataFrame:
        """Who is trusted now, among the experts who are not retired."""
        replay(self)
        standings = self._run(self._head, self._head.unlearnt).trace.standings
        if not self._head.extent.faithful:
            unknown = np.full(len(standings.weight), np.nan)
            standings = replace(standings, regret=unknown, certificate=unknown)
        return self.catalogue.named(standings, self.settings.shadows.now)

    def past(self) -> Learnt:
        """For combining rows that are not logged."""
        catalogue, roles, judged = self.catalogue, self.settings.roles, self.position().judged
        final = self._run(self._head, self._head.unlearnt).trace.final
        keys = written(catalogue.series, [*dict.fromkeys([*roles.series, *roles.pool])])
        times = self.settings.times(pl.Series(judged).replace(-np.inf, None))
        return Learnt(final, catalogue.names, keys, catalogue.pools, times)

    def retire(self, name: str) -> str:
        """Like `change` and `undo`, it returns a sentence on what was done."""
        self.catalogue.retire(name, self.segments.run + 1)
        self.segments.begin_run(f"Retired {name!r}.", self.settings.to_bytes())
        self.catalogue.save()
        replay(self)
        return f"Retired {name!r}. Later runs leave out its forecasts."

    def change(self, change: Change, name: str) -> str:
        segments, known = self.segments, self.catalogue.active
        shadows = self.settings.shadows.after(change, name, known, segments.next_id)
        self.settings = replace(self.settings, shadows=shadows)
        segments.begin_run(done := DONE[change].format(name), self.settings.to_bytes())
        replay(self)
        return done

    def undo(self) -> str:
        """The next use of the file replays from the checkpoints that are left."""
        run, (at, summary) = self.segments.run, self.segments.latest_run()
        self.catalogue.undo(run)
        self.catalogue.save()
        self.segments.undo_run()
        for checkpoint in self.checkpoints():
            if checkpoint.about["run"] == run:
                self.forget(checkpoint)
        return f"Undid run {run}, of {at}: {summary}"

    def _load(self, saved: SavedCheckpoint) -> DailyCheckpoint:
        if not (self._loaded and self._loaded[0] == saved):
            _, arrays = npz.unpack(self.load(saved))
            self._loaded = saved, DailyCheckpoint(Extent(**saved.about), arrays)
        return self._loaded[1]

    def _position(self, checkpoint: DailyCheckpoint) -> Position:
        return checkpoint.position.padded(self.catalogue.series.height)

    def _stops(self, extent: Extent) -> list[float]:
        """Times that thin out into the past, so that the next revision has a checkpoint near it."""
        spans = sorted(self.segments.sizes_beyond(extent.run, extent.until), reverse=True)
        stops, after, gap = {math.inf}, 0, 0
        for last, size in spans:
            if gap and last < spans[0][0] and gap + size > min(SPACING * after, STAGE_SIZE):
                stops.add(last)
                after, gap = after + gap, 0
            gap += size
        return sorted(stops)

    def _window(self, base: DailyCheckpoint, until: float) -> Batch:
        """What `base` has not issued, up to `until`, and the outcomes that it has not learnt."""
        run, kinds = base.extent.run, ("items", "forecasts", "outcomes", "issued", "notes")
        batch = self.segments.read(self.segments.changed(run, base.extent.until, until), kinds)
        labels = [WRITTEN + name for name in self.settings.roles.item]
        items = batch.items.select(
            n for n in batch.items.columns if WRITTEN not in n or n in labels
        )
        news, carried = batch.outcomes.filter(pl.col("run") > run), base.unlearnt
        fresh = pl.Series(self._position(base).lies_before(items))
        is_wanted = pl.when(fresh).then(pl.col("time") <= until).otherwise(among(news["id"]))
        # An item comes once, though a reissue may have brought its carried outcome forward.
        is_carried = among(carried.items["id"])
        batch = batch._replace(items=items).only(items.filter(is_wanted, ~is_carried)["id"])
        return carried.plus(batch).plus(Batch(outcomes=news.filter(is_carried)))

    def _issue_by_vintage(self, base: DailyCheckpoint) -> None:
        """If some outcomes were published after the first new round, each sees its own vintage."""
        batch = self._window(base, math.inf)
        items, timetable = self._timetable(base, batch)
        if self._published(batch, items, timetable) > self._first_new:
            self._record_issue(self._run(base, batch, by_vintage=True))

    def _timetable(self, base: DailyCheckpoint, batch: Batch) -> tuple[pl.DataFrame, Timetable]:
        items, position = batch.judged().sort("series", "time", "id"), self._position(base)
        items = items.with_columns(fresh=position.lies_before(items), pool=0)
        return items, self.settings.timetable(items, position, self.frontier(position))

    def _vintages(self, batch: Batch, items: pl.DataFrame) -> pl.DataFrame:
        outcomes = self.settings.with_times(batch.outcomes.sort("as_of", "run"))
        return outcomes.with_columns(item=places(outcomes["id"], items["id"]))

    def _published(self, batch: Batch, items: pl.DataFrame, timetable: Timetable) -> float:
        if self.settings.roles.as_of is None or batch.outcomes.is_empty():
            return -math.inf
        return float(timetable.published(self._vintages(batch, items)).max())

    def _run(self, base: DailyCheckpoint, batch: Batch, *, by_vintage: bool = False) -> BatchRun:
        program, catalogue, revisions = self.program, self.catalogue, None
        items, timetable = self._timetable(base, batch)
        published, scheduled = self._published(batch, items, timetable), Scheduled.of(timetable)
        if by_vintage:
            vintages = self._vintages(batch, items)
            revisions = timetable.revisions(vintages, scheduled.item, since=self._first_new)
        panel, codes, filled = panels.packed(
            items, batch.forecasts, scheduled, self.settings, catalogue.names
        )
        items = items[scheduled.item].with_columns(due=scheduled.due)
        rounds, done = items[panel.item_start[:-1]], items.filter(~pl.col("fresh"))["id"]
        panel = replace(
            panel,
            names=catalogue.names,
            roster=codes[panel.roster],
            series=rounds["series"].to_numpy(writable=True),
            pool=catalogue.pools,
        )
        notes = cells(batch.notes, "notes", done, program.notes * panel.columns)
        notes = notes.reshape(-1, program.notes, panel.columns).transpose(1, 0, 2)
        notes = notes.reshape(program.notes, -1)
        if panel.row_weight is not None:  # It may have come with the outcome.
            program.weigh(notes, panel.row_weight[~items["fresh"].to_numpy()])
        resume = Resumption(
            base.engine(program),
            ~rounds["fresh"].to_numpy(),
            cells(batch.notes, "combined", done, panel.columns),
            notes,
            catalogue.rank,
        )
        trace = backtest(
            program.rule,
            program.loss,
            panel,
            extras=program.extras,
            revisions=revisions,
            resume=resume,
            threads=self.threads,
        )
        return BatchRun(batch, items, filled, trace, timetable.evidence, published, panel)

    def _step(self, base: DailyCheckpoint, until: float) -> DailyCheckpoint:
        stage = self._run(base, self._window(base, until))
        batch, items, _, trace, evidence, published, panel = stage
        issued = self._record_issue(stage)
        as_issued = cells(issued, "combined", items["id"], trace.predictions.shape[1])
        faithful = base.extent.faithful and agree(trace.predictions, as_issued)
        extent = Extent(self.segments.run, until, max(base.extent.published, published), faithful)

        width = trace.notes.shape[0] * trace.notes.shape[2]
        notes = items.select("id", notes=pl.Series(trace.notes.swapaxes(0, 1).reshape(-1, width)))
        # After a replay, what an item is learnt from is not what was issued.
        notes = notes.with_columns(combined=trace.predictions)
        self.segments.replace_notes(
            notes.filter(items["fresh"], ~among(batch.outcomes["id"])), items
        )
        waits = pl.col("outcome").is_not_null() & (pl.col("due") != NEVER)
        unlearnt = items.filter(waits, ~(learnt := trace.learnt))["id"]
        carried = batch._replace(issued=issued, notes=notes).only(unlearnt)

        evidence = evidence.plus_times_of_day(self.settings.with_times(batch.outcomes)).recent()
        position = self._position(base).after(items, evidence)
        head = DailyCheckpoint.of(extent, position, trace.checkpoint, carried)
        card = Scorecard(panel, self.program.loss, as_issued, self.settings.columns.levels)
        head.arrays.update(self.alerts.review(card, items, learnt, base.arrays))
        return head

    def _record_issue(self, stage: BatchRun) -> pl.DataFrame:
        """Log the items that were issued for the first time. Returns all, as first issued."""
        batch, items, filled, trace, *_ = stage
        first_time = ~among(batch.issued["id"])
        numbers = {ADJUSTMENT + name: each for name, each in trace.adjustments.items()}
        numbers |= {INTERVAL + name: each for name, each in trace.intervals.items()}
        issued = pl.DataFrame({"id": items["id"], "combined": trace.predictions, **numbers})
        weights = batch.forecasts.drop("value").with_columns(weight=trace.weights[filled])
        self.segments.add("issued", issued := issued.filter(first_time), items)
        self.segments.add("weights", weights.filter(first_time), items)
        return batch.plus(Batch(issued=issued)).issued

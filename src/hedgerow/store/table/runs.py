"""The transactions on a table's state: feed it, retire an expert, undo a run, or look."""

import os
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from hedgerow.errors import InputError
from hedgerow.store.database import Database
from hedgerow.store.table import results
from hedgerow.store.table.arrivals import Arrivals, find_arrivals
from hedgerow.store.table.batch import among, stacked
from hedgerow.store.table.catalogue import Catalogue
from hedgerow.store.table.delivery import Delivery, read_later
from hedgerow.store.table.first_run import read_first
from hedgerow.store.table.intake import Intake, take_in
from hedgerow.store.table.record import Record
from hedgerow.store.table.replay import Replay
from hedgerow.store.table.results import RunResult
from hedgerow.store.table.settings import Settings
from hedgerow.tables.frames import (
    Restore,
    check_same_order,
    outcomes_to_polars,
    restorer,
    to_polars,
)
from hedgerow.tables.options import Options
from hedgerow.tables.rows.outcomes import by_position
from hedgerow.tables.wording import counted, listing


@contextmanager
def feeding(
    path: str | PathLike[str],
    frame: Any,
    outcomes: Any,
    options: Options,
    rule: Any = None,
    threads: int | None = None,
) -> Iterator[RunResult]:
    """One run. It becomes part of the state only if the block succeeds."""
    options.refuse_distributions("with a stored state")
    table = None if frame is None else to_polars(frame)
    beside = None if outcomes is None else outcomes_to_polars(outcomes)
    # A first run is read before the file is made, so that a mistake leaves none behind.
    first = None if Path(path).exists() else read_first(table, beside, options, rule)
    with closing(Database(path, "table")) as database, database.transaction():
        record = Record(database)
        if stored := record.settings():
            settings = Settings.from_bytes(stored, rule, options.loss).given(options)
            catalogue = Catalogue(database, settings.roles)
            delivery = read_later(table, beside, settings, record, catalogue)
        else:
            delivery = first or read_first(table, beside, options, rule)
            catalogue = Catalogue(database, delivery.settings.roles)
        if delivery.rows and not delivery.outcomes and by_position(delivery.rows.roles):
            check_same_order(frame, outcomes)
        settings, notes = delivery.settings, list(delivery.notes)
        replay = Replay(record, settings, catalogue, threads)
        items, summary = _feed(delivery, replay, notes)
        restore = _restorer(outcomes if frame is None else frame, table, delivery)
        prepared, issued = results.of_run(items, replay, tuple(notes), restore)
        current = [replay]

        def reopen() -> AbstractContextManager[Replay]:
            return (
                nullcontext(replay)
                if current
                else opened(database.path, settings.rule, settings.loss)
            )

        try:
            yield RunResult(prepared, issued, summary, replay, reopen)
        finally:
            current.clear()


@contextmanager
def opened(path: str | PathLike[str], rule: Any = None, loss: Any = None) -> Iterator[Replay]:
    """The state, inside a transaction."""
    with closing(Database(path)) as database, database.transaction(write=os.access(path, os.W_OK)):
        record = Record(database)
        if not (stored := record.settings()):
            raise InputError(f"{path} holds no state yet.")
        settings = Settings.from_bytes(stored, rule, loss)
        yield Replay(record, settings, Catalogue(database, settings.roles))


def _feed(delivery: Delivery, replay: Replay, notes: list[str]) -> tuple[pl.DataFrame, str]:
    """Returns the items to show, and a sentence on what changed."""
    record, catalogue = replay.record, replay.catalogue
    head = replay.head()
    _note_experts(delivery, catalogue, notes)
    intake = take_in(delivery, record, catalogue, head.marks)
    arrivals = find_arrivals(delivery, intake, replay, replay.frontier(head.marks), notes)
    summary, new = _summary(intake, arrivals), intake.new
    if new.height or arrivals.outcomes.height or arrivals.early:
        record.begin_run(summary, replay.settings.to_bytes(), delivery.digest)
        catalogue.save()
        new = record.add_items(new, intake.forecasts) if new.height else new
        owners = stacked([new, arrivals.items.filter(~among(new["id"]))])
        record.add("outcomes", arrivals.outcomes, owners.select("id", "segment"))
        for outcomes in arrivals.early:
            record.add_early(outcomes)
        replay.take_in(new, arrivals.revised)
    return _shown(delivery, intake, new, arrivals, replay), summary


def _note_experts(delivery: Delivery, catalogue: Catalogue, notes: list[str]) -> None:
    names = set(delivery.rows.names if delivery.rows else ())
    if retired := sorted(names.intersection(catalogue.retired)):
        notes.append(f"Left out the retired {listing(retired)}.")
    if catalogue.names and (new := sorted(names.difference(catalogue.names))):
        notes.append(f"New among the experts: {listing(new)}.")


def _shown(
    delivery: Delivery, intake: Intake, new: pl.DataFrame, arrivals: Arrivals, replay: Replay
) -> pl.DataFrame:
    """The run's own rows, or if it brought only outcomes, the items that they belong to."""
    if delivery.rows is None:
        items = arrivals.items if arrivals.items.height else replay.record.no_items()
        return results.in_key_order(items, replay)
    segment = pl.col("id").replace_strict(new["id"], new["segment"], default=pl.col("segment"))
    return intake.items.with_columns(delivery.rows.items["outcome"], segment=segment)


def _summary(intake: Intake, arrivals: Arrivals) -> str:
    rounds, revised = intake.new.select("series", "turn").n_unique(), arrivals.revised.height
    if not (intake.new.height or arrivals.outcomes.height or arrivals.early):
        return "Nothing was new."
    outcomes = arrivals.outcomes["id"].n_unique() - revised
    return (
        f"Issued {counted(rounds, 'round')}, and took in {counted(outcomes, 'outcome')} and "
        f"{counted(revised, 'revision')}."
    )


def _restorer(frame: Any, table: pl.DataFrame | None, delivery: Delivery) -> Restore:
    """Only the columns that came from this run's frame can be given its types."""
    restore, ours = restorer(frame), table.columns if delivery.rows and table is not None else ()

    def restored(table: pl.DataFrame, written: Collection[str] = ()) -> Any:
        return restore(table, [name for name in written if name in ours])

    return restored

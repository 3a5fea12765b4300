"""One daily run: read its tables, log what is new in them, and issue the new rounds."""

import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.loading import UNSAID, FileOptions
from hedgerow.rounds.batch import Batch, among
from hedgerow.store.daily import panels
from hedgerow.store.daily.alerts import RunAlerts
from hedgerow.store.daily.first_run import read_first
from hedgerow.store.daily.forecasts import MatchedForecasts, match_forecasts
from hedgerow.store.daily.leaks import refuse_leaks_across_runs
from hedgerow.store.daily.log import DailyLog
from hedgerow.store.daily.notation import decimal_of
from hedgerow.store.daily.outcomes import MatchedOutcomes, match_outcomes
from hedgerow.store.daily.reading import RunInput, read_later
from hedgerow.store.daily.repeats import check_reissue
from hedgerow.store.daily.result import RunResult
from hedgerow.store.daily.settings import Settings, remembered_files, remembered_options
from hedgerow.store.daily.zones import adopt_zone
from hedgerow.store.database import Database
from hedgerow.store.frames import stacked
from hedgerow.store.history import suited
from hedgerow.store.segments import Segments
from hedgerow.tables.frames import (
    Restore,
    check_same_order,
    outcomes_to_polars,
    restorer,
    to_polars,
)
from hedgerow.tables.options import Options, several, spell
from hedgerow.tables.reshape import TableInput
from hedgerow.tables.reshape.dates_across import with_dates_down
from hedgerow.tables.roles.headers import Headers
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
    files: FileOptions = UNSAID,
    *,
    dry_run: bool = False,
    reissue: bool = False,
) -> Iterator[RunResult]:
    """One run. It becomes part of the state only if the block succeeds, and it is no `dry_run`."""
    table = None if frame is None else to_polars(frame)
    beside = None if outcomes is None else outcomes_to_polars(outcomes)
    path = Path(path).absolute()

    @contextmanager
    def fed() -> Iterator[tuple[RunResult, DailyLog]]:
        with _transaction(path, keep=not dry_run) as segments:
            given, log = _read(segments, table, beside, options, rule, threads)
            log.settings = log.settings.read_from(files, has_forecasts=given.rows is not None)
            if given.rows and not given.outcomes and by_position(given.rows.roles):
                check_same_order(frame, outcomes)
            restore = _restorer(outcomes if frame is None else frame, table, given)
            yield _run(given, log, restore, reissue=reissue), log

    @contextmanager
    def fed_again() -> Iterator[DailyLog]:
        with fed() as (_, log):
            yield log

    with fed() as (result, log):
        try:
            yield result
        finally:
            settings = log.settings
            result.open_log = (
                fed_again if dry_run else partial(opened, path, settings.rule, settings.loss)
            )


@contextmanager
def opened(
    path: str | PathLike[str], rule: Any = None, loss: Any = None, *, to_change: bool = False
) -> Iterator[DailyLog]:
    """The log, inside a transaction."""
    with closing(Database(path)) as database:
        if not (to_change or os.access(path, os.W_OK)):
            database.work_on_a_copy()  # Even reading may have to rebuild checkpoints.
        with database.transaction():
            segments = Segments(database)
            if not (stored := segments.settings()):
                raise InputError(f"{path} holds no state yet.")
            yield DailyLog(segments, Settings.from_bytes(stored, rule, loss))


def remembered(path: str | PathLike[str]) -> tuple[str | None, FileOptions]:
    """The decimal mark, sheets and encoding, for whoever reads a run's files."""
    if Path(path).exists():
        with closing(Database(path, "table")) as database, database.transaction(write=False):
            if stored := Segments(database).settings():
                return remembered_options(stored).get("decimal"), remembered_files(stored)
    return None, UNSAID


@contextmanager
def _transaction(path: Path, *, keep: bool) -> Iterator[Segments]:
    """A first run that fails, or that is not kept, leaves no file behind."""
    with ExitStack() as stack:
        if (is_new := not path.exists()) and not keep:
            path = Path(stack.enter_context(TemporaryDirectory())) / path.name
        database = stack.enter_context(closing(Database(path, "table")))
        stack.enter_context(database.transaction(keep=keep))
        if is_new and not path.stat().st_size:
            stack.enter_context(database.removed_on_failure())
        yield Segments(database)


def _read(
    segments: Segments,
    table: pl.DataFrame | None,
    beside: pl.DataFrame | None,
    options: Options,
    rule: Any,
    threads: int | None,
) -> tuple[RunInput, DailyLog]:
    if not (stored := segments.settings()):
        given = read_first(table, beside, options, rule)
        return given, DailyLog(segments, given.settings, threads)
    before = Settings.from_bytes(stored, rule, options.loss)
    # What these tables show overrules the remembered mark, though not a new one.
    if options.decimal in (None, before.options.decimal):
        options = replace(options, decimal=decimal_of(before.options, table, beside))
    if table is not None and options.expert and not before.roles.long:
        # With dates across the header, the experts' column turns into the header.
        options = with_dates_down(TableInput(table, None, options)).options
    log = DailyLog(segments, before.given(options), threads)
    if log.settings.options.time_zone != before.options.time_zone:
        adopt_zone(log)
    given = read_later(table, beside, log)
    log.settings = given.settings
    return given, log


def _run(given: RunInput, log: DailyLog, restore: Restore, *, reissue: bool) -> RunResult:
    segments, catalogue, position = log.segments, log.catalogue, log.position()
    notes = [*given.notes, *_notes_on_experts(given, log)]
    _name_shadows(given, log, notes)
    forecasts = match_forecasts(given, log, position, notes, reissue=reissue)
    if (replaced := forecasts.replaced.items).height:
        segments.replace(replaced)
        position = position.padded(catalogue.series.height).without(replaced)
    outcomes = match_outcomes(given, forecasts, log, log.frontier(position), notes)
    summary, new, backtests = "Nothing was new.", forecasts.new, forecasts.backtests
    if replaced.height:
        again = Batch(new, forecasts.values, outcomes.news)
        notes += check_reissue(forecasts.replaced, again, catalogue.names)
    has_forecasts, has_outcomes = len(new) or len(backtests), len(outcomes.news) or outcomes.spare
    # New outcomes in a table of their own do not excuse an old table of forecasts.
    is_news = has_forecasts or (has_outcomes and not (given.rows and given.outcomes))
    log.alerts = RunAlerts(new, outcomes.news)
    if has_forecasts or has_outcomes or log.has_new_method:
        if new.height and segments.run:
            refuse_leaks_across_runs(given, new, outcomes.news, log, position)
        summary = _summary(forecasts, outcomes)
        segments.begin_run(summary, log.settings.to_bytes(), given.digest)
        catalogue.save()
        new = _store(forecasts, outcomes, segments)
        log.issue(new, outcomes.revised)

    # It shows its own rows, or if it brought only outcomes, the items that they belong to.
    if given.rows is None:
        items = catalogue.in_key_order(
            outcomes.items if outcomes.items.height else segments.no_items()
        )
    else:
        segment = pl.col("id").replace_strict(new["id"], new["segment"], default=pl.col("segment"))
        items = forecasts.items.with_columns(given.rows.items["outcome"], segment=segment)
    batch = panels.logged(items, segments)
    prepared, issued = panels.unscheduled(batch, log.settings, catalogue, restore)
    prepared = replace(prepared, notes=(*notes,))
    is_old = bool(given.rows) and not has_forecasts
    return suited(RunResult, prepared)(
        prepared, issued, summary, log, is_old=is_old, is_repeat=not is_news
    )


def _name_shadows(given: RunInput, log: DailyLog, notes: list[str]) -> None:
    """Those whom `shadow` names become shadows once a table has them."""
    settings, known = log.settings, log.catalogue.names
    if not (names := several(settings.options.shadow)):
        return
    experts = Headers(dict.fromkeys([*known, *(given.rows.names if given.rows else ())]))
    found = [*filter(None, map(experts.find, names))]
    shadows = settings.shadows.naming(found, known, log.segments.next_id)
    if unseen := tuple(name for name in names if not experts.find(name)):
        notes.append(f"No table has had {listing(unseen)} yet, whom {spell('shadow')} names.")
    if ended := [name for name in found if name not in shadows.now]:
        notes.append(f"{spell('shadow')} names {listing(ended)}, who has since been let in.")
    options = replace(settings.options, shadow=unseen or None)
    log.settings = replace(settings, options=options, shadows=shadows)


def _store(
    forecasts: MatchedForecasts, outcomes: MatchedOutcomes, segments: Segments
) -> pl.DataFrame:
    """Returns the new items, with their segments."""
    new = forecasts.new
    new = segments.add_items(new, forecasts.values) if new.height else new
    logged = (each.filter(~among(new["id"])) for each in (forecasts.items, outcomes.items))
    owners = stacked(each.select("id", "segment") for each in (new, *logged))
    segments.add("forecasts", forecasts.backtests, owners)
    segments.add("draws", forecasts.draws, owners)
    segments.add("outcomes", outcomes.news, owners)
    for spare in outcomes.spare:
        segments.add_spare(spare)
    return new


def _notes_on_experts(given: RunInput, log: DailyLog) -> Iterator[str]:
    names, catalogue = set(given.rows.names if given.rows else ()), log.catalogue
    if retired := sorted(names.intersection(catalogue.retired)):
        yield f"Left out the retired {listing(retired)}."
    if catalogue.names and (new := sorted(names.difference(catalogue.names))):
        yield f"New among the experts: {listing(new)}."


def _summary(forecasts: MatchedForecasts, outcomes: MatchedOutcomes) -> str:
    rounds, revised = forecasts.new.select("series", "turn").n_unique(), outcomes.revised.height
    verb = "Reissued" if forecasts.replaced.items["series"].n_unique() == rounds > 0 else "Issued"
    backtest = forecasts.backtests["id"].n_unique()
    also = f" Logged a backtest of {counted(backtest, 'item')}." if backtest else ""
    return (
        f"{verb} {counted(rounds, 'round')}, and took in {counted(outcomes.first, 'outcome')} "
        f"and {counted(revised, 'revision')}.{also}"
    )


def _restorer(frame: Any, table: pl.DataFrame | None, given: RunInput) -> Restore:
    """Only the columns that came from this run's frame can be given its types."""
    restore, ours = restorer(frame), table.columns if given.rows and table is not None else ()

    def restored(table: pl.DataFrame, written: Collection[str] = ()) -> Any:
        return restore(table, [name for name in written if name in ours])

    return restored

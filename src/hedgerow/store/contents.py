"""Reading and correcting a state file of either kind."""

from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import polars as pl

from hedgerow.errors import InputError
from hedgerow.results import Result
from hedgerow.store.database import Database
from hedgerow.store.service.durable import DurableCombiner
from hedgerow.store.service.views import Views
from hedgerow.store.table import results, runs
from hedgerow.stream.recipes import describe, spelt
from hedgerow.tables.options import several
from hedgerow.tables.wording import listing


class Contents(NamedTuple):
    settings: list[str]
    """Lines of text."""
    method: str
    series: int
    table: pl.DataFrame
    pending: pl.DataFrame
    standings: pl.DataFrame
    scores: pl.DataFrame
    history: Result | None = None


def read(path: Path) -> Contents:
    return _read_stream(path) if _is_stream(path) else _read_table(path)


def retire(path: Path, name: str) -> str:
    """Returns a sentence on what was done."""
    if _is_stream(path):
        with DurableCombiner(path) as combiner:
            combiner.retire({str(each): each for each in combiner.experts}.get(name, name))
        return f"Retired {name!r}. If it forecasts again, it will be a newcomer."
    with runs.opened(path) as replay:
        runs.retire(replay, name)
    return f"Retired {name!r}. Later runs leave out its forecasts."


def undo(path: Path) -> str:
    if _is_stream(path):
        raise InputError(
            f"{path} belongs to Combiner.open, and has no runs to undo. To correct an outcome, "
            "update its key again."
        )
    with runs.opened(path) as replay:
        run, (at, summary) = replay.record.run, replay.record.latest_run()
        runs.undo(replay)
    return f"Undid run {run}, of {at}: {summary}"


def _is_stream(path: Path) -> bool:
    with closing(Database(path)) as database, database.transaction(write=False):
        return database.kind == "stream"


def _read_table(path: Path) -> Contents:
    with runs.opened(path) as replay:
        history, standings = results.history(replay), results.standings(replay)
        run, (at, summary) = replay.record.run, replay.record.latest_run()
    settings, catalogue = replay.settings, replay.catalogue
    said = settings.roles.describe() | {
        name: listing(several(value)) for name, value in settings.reading.items() if value
    }
    lines = [
        f"rule: {spelt(describe(settings.rule))}; loss: {spelt(describe(settings.loss))}",
        "; ".join(f"{role}: {columns}" for role, columns in said.items()),
        settings.timing,
        f"The last run, number {run}, was at {at}. {summary}",
    ]
    frames = history.table, history.pending, standings, history.scores
    method = f"{settings.rule.name}, {settings.loss.name} loss"
    return Contents(lines, method, catalogue.series.height, *frames, history)


def _read_stream(path: Path) -> Contents:
    with DurableCombiner(path) as combiner:
        views, rule, loss = Views(combiner), combiner.rule, combiner.loss
        lines = [f"rule: {spelt(describe(rule))}; loss: {spelt(describe(loss))}", *combiner.notes]
        frames = views.table, views.pending, views.standings, views.scores
        return Contents(lines, f"{rule.name}, {loss.name} loss", len(combiner.series), *frames)

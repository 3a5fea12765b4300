"""One screen on a run: how the table was read, how the combination did, and what comes next."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from hedgerow.analysis.leaders import best_regular, latest_weights
from hedgerow.cli.coverage import coverage_lines
from hedgerow.cli.terminal import cell, heading, say, show_table
from hedgerow.results import Result
from hedgerow.tables.prepared import Prepared
from hedgerow.tables.wording import ceiling_percent, counted

if TYPE_CHECKING:
    from hedgerow.store.daily.result import RunResult

_TRUSTED, _WAITING = 4, 3
_FIGURES = ["name", "forecasts", "loss", "combined_loss"]


def summarise(result: Result) -> None:
    """Of a result that holds polars frames."""
    show_scores(result)
    show_trust(result)
    show_waiting(result.pending)


def summarise_day(result: "RunResult", state: Path, *, dry_run: bool) -> None:
    """Scores are left out, since they would read the whole file each day."""
    heading(f"{state}: {result.rule.name}, {result.prepared.loss.name} loss")
    then = f"For the scores so far, run: hedgerow state {state}"
    then = "This was a dry run, so the state is as it was." if dry_run else then
    say(f"  {result.summary} {then}")
    if len(result.prepared.panel.clock):
        show_trust(result, "Trusted in the latest of these rounds")
    show_waiting(result.pending)


def show_reading(prepared: Prepared, notes: Sequence[str]) -> None:
    say("; ".join(f"{role}: {columns}" for role, columns in prepared.roles.describe().items()))
    say(prepared.timing)
    show_notes(notes)


def show_notes(notes: Sequence[str]) -> None:
    for note in notes:
        say(f"Note: {note}", style="yellow")


def verdict(combined_loss: float, loss: float) -> str:
    """The combination's loss against another's, in words."""
    if abs(combined_loss - loss) <= 5e-4 * loss:
        return "about the same"
    if combined_loss > 10 * loss:
        return "far worse"
    return f"{abs(combined_loss / loss - 1):.1%} {'better' if combined_loss < loss else 'worse'}"


def show_scores(result: Result) -> None:
    method = f"{result.rule.name}, {result.loss_name}"
    scored = result.scores.filter(pl.col("forecasts") > 0)
    if scored.is_empty():
        heading(f"No forecast has an outcome yet, so nothing was learnt ({method}).")
        return
    heading(f"How the combination did ({method})")
    best, baselines = best_regular(scored), scored.filter(pl.col("kind").is_in(["mean", "median"]))
    rows = [
        (title + name, forecasts, theirs, ours, verdict(ours, theirs))
        for title, rivals in (("the ", baselines), ("best expert: ", best))
        for name, forecasts, theirs, ours in rivals[_FIGURES].rows()
    ]
    show_table(("against", "forecasts", "its loss", "combined", ""), rows)
    for name, certificate in best["name", "certificate"].drop_nulls().rows():
        code = list(map(str, result.prepared.panel.names)).index(name)
        if (theirs := result.scorecard.summed_losses[code]) > 0:
            share = ceiling_percent(certificate / theirs)
            say(f"  Certified: never more than {share} behind {cell(name)}.")
    ours, points = scored.filter(kind="combined").to_dicts()[0], result.prepared.levels is None
    for line in coverage_lines(ours, result.intervals, points):
        say(f"  {line}")
    for row in scored.filter(kind="shadow").to_dicts():
        say(
            f"  With the shadow {cell(row['name'])} added, the combination would have done "
            f"{verdict(row['combined_loss_if_added'], row['combined_loss'])} on the "
            f"{counted(row['forecasts'], 'forecast')} that it made."
        )


def show_trust(result: Result, title: str = "Trusted now") -> None:
    """Print the largest weights of the latest round, which leaves out experts who have gone."""
    panel = result.prepared.panel
    weights = latest_weights(panel, result.trace.weights)
    shares = pl.DataFrame({"expert": list(map(str, panel.names)), "weight": weights})
    show_shares(shares, int(panel.series[-1]) + 1, title)
    if result.prepared.roles.context and weights.any():
        show_contexts(result)


def show_contexts(result: Result) -> None:
    from hedgerow.report.finished import source_of
    from hedgerow.report.story import contexts

    forecast = np.flatnonzero(~np.isnan(result.trace.predictions).all(axis=1))
    for name, table in contexts.weights(source_of(result), forecast, lately=True).items():
        heading(f"Trusted lately, by {cell(name)}")
        rows = [
            (value, ", ".join(f"{cell(expert)} {weight:.0%}" for expert, weight in leaders))
            for value, leaders in contexts.leaders(table)
        ]
        show_table(("", ""), rows)


def show_shares(shares: pl.DataFrame, series: int, title: str) -> None:
    shares = shares.filter(pl.col("weight") != 0)
    shares = shares.sort("weight", "expert", descending=[True, False])
    leaders = [f"{cell(name)} {weight:.0%}" for name, weight in shares.head(_TRUSTED).rows()]
    if (others := shares[_TRUSTED:]).height:
        leaders.append(f"{counted(others.height, 'other')} {others['weight'].sum():.0%}")
    heading(title + (f", on average over {series:,} series" if series > 1 else ""))
    say(f"  {', '.join(leaders) or 'Nobody: no forecast was given.'}")


def show_waiting(pending: pl.DataFrame) -> None:
    waiting = pending.filter(pl.any_horizontal(pl.col("^combined.*$").is_not_null()))
    if waiting.is_empty():
        return
    more = f", the last {_WAITING} (--pending gives all)" if waiting.height > _WAITING else ""
    heading(f"Waiting for outcomes: {counted(waiting.height, 'row')}{more}")
    shown = waiting.tail(_WAITING)
    shown = shown.drop(column.name for column in shown if column.null_count() == len(column))
    show_table(shown.columns, shown.rows())

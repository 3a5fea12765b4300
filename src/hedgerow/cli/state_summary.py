"""One screen on a run with a state file, and one on the file itself."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from hedgerow.cli import summary
from hedgerow.cli.terminal import heading, say
from hedgerow.results import Result
from hedgerow.store.daily.result import RunResult
from hedgerow.store.recipes import describe, spelt


def summarise_run(result: RunResult, notes: Sequence[str], path: Path, *, dry_run: bool) -> None:
    """Scores are left out, since they would read the whole file each day."""
    summary.show_reading(result, notes)
    heading(f"{path}: {result.rule.name}, {result.prepared.loss.name} loss")
    then = f"For the scores so far, run: hedgerow state {path}"
    then = "This was a dry run, so the state is as it was." if dry_run else then
    say(f"  {result.summary} {then}")
    if len(result.prepared.panel.clock):
        summary.show_trust(result, "Trusted in the latest of these rounds")
    summary.show_waiting(result.pending)


def summarise_file(lines: Sequence[str], history: Result, standings: pl.DataFrame) -> None:
    rule, loss = history.rule, history.prepared.loss
    for line in f"rule: {spelt(describe(rule))}; loss: {spelt(describe(loss))}", *lines:
        say(line)
    summary.show_scores(history)
    if standings.height:
        keys = standings.drop("expert", "weight", "regret", "certificate")
        series = keys.n_unique() if keys.width else 1
        shares = standings.group_by("expert").agg(pl.col("weight").sum() / series)
        summary.show_shares(shares, series, "Trusted now, of all who are not retired")
    summary.show_waiting(history.pending)

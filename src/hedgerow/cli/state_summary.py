"""One screen on a state file."""

from collections.abc import Sequence

import polars as pl

from hedgerow.cli import summary
from hedgerow.cli.terminal import say
from hedgerow.results import Result
from hedgerow.store.recipes import describe, spelt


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

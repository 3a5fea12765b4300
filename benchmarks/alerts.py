"""Writes the tables of docs/alerts.md. It reads the third-party panels in ../shared."""

from pathlib import Path

import polars as pl

import hedgerow as hr
from benchmarks.pages import fill, markdown

ARENA = Path(__file__).parents[2] / "shared" / "arena"


def quiet_row(case, loss):
    table = pl.read_parquet(ARENA / f"{case}.parquet")
    result = hr.combine_table(table, loss=loss)
    times, alerted = table["time"].n_unique(), result.alerts["time"].n_unique()
    kinds = ", ".join(result.alerts["kind"].unique().sort())
    series = len(result.prepared.panel.pool)
    return case, f"{series:,}", f"{times:,}", alerted, f"{alerted / times:.1%}", kinds


if __name__ == "__main__":
    cases = pl.read_csv(ARENA / "cases.csv").select("case", "loss").rows()
    header = "panel", "series", "times", "with an alert", "share", "kinds"
    fill("alerts.md", {"quiet": markdown(header, [quiet_row(*case) for case in cases])})

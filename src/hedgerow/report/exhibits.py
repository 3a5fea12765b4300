"""The tables that particular commands add to a page."""

from dataclasses import dataclass

import polars as pl

from hedgerow.report.charts import scores as score_charts
from hedgerow.report.charts.style import Draw
from hedgerow.report.story import rivals
from hedgerow.report.wording import interval, percent
from hedgerow.tables.compare import Ranking


@dataclass(frozen=True)
class Exhibit:
    run: str
    """The heading of the run that it belongs with."""
    title: str
    caption: str
    table: pl.DataFrame
    chart: tuple[Draw, pl.DataFrame] | None = None
    conclusion: str = ""


def by_horizon(run: str, scores: pl.DataFrame, measure: str) -> Exhibit:
    """A hub's scores for one question."""
    others = scores.filter(pl.col("kind") != "combined")
    change = others.select(pl.col("combined_loss") / pl.col("loss") - 1).to_series()
    is_ours = pl.col("kind").is_in(["mean", "median"])
    table = others.select(
        Against=pl.when(is_ours).then("the " + pl.col("name")).otherwise("name"),
        **{"Horizon": "horizon", "Forecasts": "forecasts", "Its loss": "loss"},
        Combined="combined_loss",
        Change=pl.Series([percent(each, signed=True) for each in change], dtype=pl.String),
    )
    caption = f"Each loss is the mean {measure}. A negative change is a gain."
    title = "By horizon, and against the hub’s own ensembles"
    return Exhibit(run, title, caption, table.sort("Against", maintain_order=True))


def ranking(comparison: Ranking) -> Exhibit:
    """What `compare` found."""
    rows, drawn = [], []
    for name, kind, verdict in comparison.table["name", "kind", "verdict"].rows():
        contest, issued = comparison.contests[name], kind in ("rule", "baseline")
        reach = interval(contest.interval) if issued else None
        rows.append((name, kind, contest.loss, percent(contest.change, True), reach, verdict))
        drawn += [contest] if issued and contest.change < 1 else []
    caption = (
        "Bars are 95% intervals, and a hollow point could be chance. Only the table has rules with "
        "twice the default’s loss, and rows of kind “hindsight”, which were fitted to these "
        "outcomes and could not have been issued. The rest of this page is about the default."
    )
    header = ["Rule", "Kind", "Loss", "Change", "95% interval", "Verdict"]
    frame = rivals.as_frame(drawn, rivals.AGAINST_A_RIVAL)
    return Exhibit(
        "",
        "Would another rule have done better?",
        " ".join([caption, *comparison.omissions]),
        pl.DataFrame(rows, header, orient="row"),
        (score_charts.against_default, frame) if drawn else None,
        comparison.conclusion,
    )

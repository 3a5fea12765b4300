"""The page that each command writes for --report."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from hedgerow.report.finished import source_of
from hedgerow.report.page import Page
from hedgerow.report.story import rivals
from hedgerow.report.story.whole import Exhibit, Story
from hedgerow.report.wording import interval, percent
from hedgerow.results import Result

if TYPE_CHECKING:
    from hedgerow.hubs.ensemble import Ensemble
    from hedgerow.tables.compare import Ranking


def page_of(
    result: Result, files: Sequence[Path], notes: Sequence[str] = (), rules: "Ranking | None" = None
) -> Page:
    """`rules` is a comparison in which the result is the default's."""
    story = Story(source_of(result), _ranking(rules) if rules else None)
    return Page([story], _title(files), notes)


def page_of_hub(ensemble: "Ensemble", folder: Path) -> Page:
    stories, scores = [], ensemble.scores.filter(~pl.col("kind").is_in(["model", "combined"]))
    for run, issued in zip(ensemble.runs, ensemble.issued(), strict=True):
        question, source = run.question, source_of(run.result, issued)
        own = scores.filter(target=question.target, output_type=question.output_type)
        exhibit = _by_horizon(own, issued.measure) if own.height else None
        stories.append(Story(source, exhibit, str(question), len(ensemble.runs)))
    return Page(stories, _title([folder]), ensemble.remarks)


def _title(paths: Sequence[Path]) -> str | None:
    """Names without their folders, since a page gets passed on."""
    names = [path.resolve().name for path in paths if str(path) != "-"]
    return f"{names[0]} and {len(names) - 1} more" if len(names) > 1 else "".join(names) or None


def _by_horizon(others: pl.DataFrame, measure: str) -> Exhibit:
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
    return Exhibit(title, caption, table.sort("Against", maintain_order=True))


def _ranking(comparison: "Ranking") -> Exhibit:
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
    return Exhibit(
        "Would another rule have done better?",
        " ".join([caption, *comparison.omissions]),
        pl.DataFrame(rows, header, orient="row"),
        comparison.conclusion,
        rivals.as_frame(drawn, rivals.AGAINST_A_RIVAL) if drawn else None,
    )

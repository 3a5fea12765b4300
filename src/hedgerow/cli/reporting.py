"""The page that each command writes for --report."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hedgerow.reportable import require_extra

if TYPE_CHECKING:
    from hedgerow.hubs.ensemble import Ensemble
    from hedgerow.report.page import Page
    from hedgerow.results import Result
    from hedgerow.tables.compare import Ranking


def checked(report: Path | None) -> Path | None:
    """Make sure, before any work is spent, that the extra is installed and the name will do."""
    if report is not None:
        require_extra()
        from hedgerow.report.page import check_destination

        check_destination(report)
    return report


def of_result(result: "Result", files: Sequence[Path], notes: Sequence[str]) -> "Page":
    from hedgerow.report.page import Page

    return Page({"": result}, _title(files), notes)


def of_comparison(
    comparison: "Ranking", files: Sequence[Path], notes: Sequence[str], threads: int | None
) -> "Page":
    from hedgerow.report.exhibits import ranking
    from hedgerow.report.page import Page
    from hedgerow.results import Result

    default = Result(comparison.prepared, threads=threads)
    return Page({"": default}, _title(files), notes, [ranking(comparison)])


def of_hub(ensemble: "Ensemble", folder: Path) -> "Page":
    from hedgerow.report.exhibits import by_horizon
    from hedgerow.report.page import Page

    runs, issued, exhibits, scores = {}, {}, [], ensemble.scores
    for run, made in zip(ensemble.runs, ensemble.issued(), strict=True):
        question, name = run.question, str(run.question)
        runs[name], issued[name] = run.result, made
        own = scores.filter(target=question.target, output_type=question.output_type)
        own = own.filter(own["kind"] != "model")
        exhibits += [by_horizon(name, own, made.measure)] if own.height else []
    return Page(runs, _title([folder]), ensemble.remarks, exhibits, issued)


def _title(paths: Sequence[Path]) -> str | None:
    """Names without their folders, since a page gets passed on."""
    names = [path.resolve().name for path in paths if str(path) != "-"]
    return f"{names[0]} and {len(names) - 1} more" if len(names) > 1 else "".join(names) or None

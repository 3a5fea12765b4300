"""The methods by which a result shows itself. They load the report only when called."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from hedgerow.errors import InputError, require

if TYPE_CHECKING:
    from hedgerow.report.explain.explanation import Explanation
    from hedgerow.report.plots import Plots


class Reportable:
    @property
    def plot(self) -> "Plots":
        """The report's charts, as Altair objects. Needs the `report` extra."""
        _require_extra()
        from hedgerow.report.plots import Plots

        return Plots(self)

    def report(self, path: str | PathLike[str], title: str | None = None) -> None:
        """Write one HTML page on this run, which works offline. Needs the `report` extra."""
        check_report(path := Path(path).expanduser())
        from hedgerow.report.page import write_report

        write_report(self, path, title)

    def explain(
        self,
        time: object = None,
        *,
        against: object = None,
        series: object = None,
        item: object = None,
        level: object = None,
    ) -> "Explanation":
        """Say why a forecast is what it is, and why it moved. Several are explained on average.

        Args:
            time: Explain the latest round up to this time. By default, the latest of all.
            against: Compare with the round at this time, or this much earlier, such as "7d". By
                default, with the round before.
            series: Only this series: a value, a tuple of values, or a dict by column.
            item: Only this item, given likewise. A time of day is written like "18:00".
            level: The quantile level, class or threshold. By default the median, the likeliest
                class, or the threshold with the most even chance.
        """
        from hedgerow.report.explain.choice import Choice
        from hedgerow.report.explain.explanation import explain
        from hedgerow.report.finished import source_of
        from hedgerow.report.story.scope import Scope

        return explain(Scope(source_of(self)), Choice(time, against, series, item, level))

    def _repr_html_(self) -> str | None:
        from hedgerow.report.notebook import summary

        return summary(self)


def check_report(path: Path | None) -> None:
    """Make sure, before any work is spent, that the extra is installed and the name will do."""
    if path is not None:
        _require_extra()
        if path.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"A report is a web page, so end its name in .html, unlike {path}.")


def _require_extra() -> None:
    """Call this before importing the charts or the page, so that the error says what to install."""
    for module in ("altair", "jinja2", "vl_convert", "scipy"):
        require(module, "report")

"""The methods by which a result shows itself. They load the charts only when called."""

from os import PathLike
from typing import TYPE_CHECKING, cast

from hedgerow.errors import require

if TYPE_CHECKING:
    from hedgerow.report.plots import Plots
    from hedgerow.report.source import Finished


class Reportable:
    @property
    def plot(self) -> "Plots":
        """The report's charts, as Altair objects. Needs the `report` extra."""
        require_extra()
        from hedgerow.report.plots import Plots

        return Plots(cast("Finished", self))

    def report(self, path: str | PathLike[str], title: str | None = None) -> None:
        """Write one HTML page on this run, which works offline. Needs the `report` extra."""
        require_extra()
        from hedgerow.report.page import write_report

        write_report(cast("Finished", self), path, title)

    def _repr_html_(self) -> str | None:
        from hedgerow.report.notebook import summary

        return summary(cast("Finished", self))


def require_extra() -> None:
    """Call this before importing the charts or the page, so that the error says what to install."""
    for module in ("altair", "jinja2", "vl_convert", "scipy"):
        require(module, "report")

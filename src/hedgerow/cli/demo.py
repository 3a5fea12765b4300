"""`hedgerow demo`: the bundled example."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hedgerow.cli import terminal
from hedgerow.cli.combine import combine
from hedgerow.cli.flags import Destination, TableFlags

DEMO_FILE = Path(__file__).with_name("demo.csv")
_STORY = """\
Forecasting next month's CO2 at Mauna Loa, in ppm. A new model is trained every four years and
runs beside the older ones until it is retired. hedgerow is never told who will come or go.
Data: C. D. Keeling and T. P. Whorf, Scripps Institution of Oceanography (public domain).
"""


def demo(
    *,
    output: Annotated[Destination, Parameter(alias="-o")] = None,
    report: Destination = None,
    data: Destination = None,
) -> None:
    """Run the bundled example: models that join over time.

    Args:
        output: Write the combined forecasts.
        report: Write a page of charts and findings, as one .html file.
        data: Instead of running, write the example's table, to try other flags on.
    """
    if data:
        return _export(data)
    terminal.say(_STORY)
    terminal.say("$ hedgerow demo --data demo.csv", style="dim")
    terminal.say(
        "$ hedgerow combine demo.csv --time month --outcome co2 --intervals 80", style="dim"
    )
    table = TableFlags(time=["month"], outcome="co2", intervals=["80"])
    return combine(DEMO_FILE, table=table, output=output, report=report)


def _export(path: Path) -> None:
    import polars as pl

    from hedgerow.files.writing import Outputs

    with Outputs(tables=[path], inputs=[DEMO_FILE]) as outputs:
        outputs.write(pl.read_csv(DEMO_FILE, infer_schema_length=None), path)
    terminal.say(outputs.receipt())

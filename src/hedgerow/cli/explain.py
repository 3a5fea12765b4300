"""`hedgerow explain`: why a state file's latest forecast moved."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group, Parameter

from hedgerow.cli import terminal
from hedgerow.cli.flags import Destination, File
from hedgerow.errors import InputError

if TYPE_CHECKING:
    from hedgerow.report.explain.explanation import Explanation
    from hedgerow.results import Result

WHICH = Group.create_ordered("Which forecast")
Time = Annotated[str | None, Parameter(group=WHICH, metavar="TIME", allow_leading_hyphen=True)]
Keys = Annotated[list[str] | None, Parameter(group=WHICH, metavar="[COL=]VALUE")]


def explain(
    file: File,
    /,
    *,
    time: Time = None,
    against: Time = None,
    series: Keys = None,
    item: Keys = None,
    level: Annotated[str | None, Parameter(group=WHICH, metavar="LEVEL")] = None,
    output: Annotated[Destination, Parameter(alias="-o")] = None,
) -> None:
    """Say why the latest forecast is what it is, and why it moved.

    Args:
        file: A file made by combine --state, or by Combiner.open.
        time: Explain the latest round up to this time.
        against: Compare with the round at this time, or this much earlier, such as 7d.
        series: Only this series. Repeat the flag for each of several columns.
        item: Only this item, such as 18 or 18:00. Repeat the flag likewise.
        level: The quantile level, class or threshold.
        output: Write every expert's row of the table. - is standard output.
    """
    from hedgerow.files.reading import STANDARD_STREAM
    from hedgerow.files.writing import Outputs
    from hedgerow.state import open_log

    def of(result: "Result") -> "Explanation":
        keys = result.prepared.roles.keys
        where = {"series": _by_column(series, keys), "item": _by_column(item, keys)}
        return result.explain(time, against=against, level=level, **where)

    with Outputs(tables=[output], inputs=[file]) as outputs:
        with terminal.showing_progress(), open_log(file) as log:
            found = None
            # The last two rounds are quick to read, but a series may have stopped or paused.
            with suppress(InputError):
                found = None if time or against else of(log.recent(2))
            if found is None or found.move is None:
                found = of(log.history())
        if output:
            outputs.write(found.table, output)
        terminal.say(str(found), stderr=output == STANDARD_STREAM)
    return terminal.say(f"\n{outputs.receipt()}") if output else None


def _by_column(values: list[str] | None, columns: tuple[str, ...]) -> object:
    named = {name: value for name, _, value in (each.partition("=") for each in values or ())}
    is_named = values and all("=" in each for each in values) and named.keys() <= {*columns}
    return named if is_named else values

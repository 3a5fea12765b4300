"""`hedgerow evaluate`: the measures that planners report, for files or for a state."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group, Parameter

from hedgerow.cli import terminal
from hedgerow.cli.flags import INPUT, Destination, File, RuleFlags, TableFlags, split_names
from hedgerow.errors import InputError

if TYPE_CHECKING:
    import polars as pl

    from hedgerow.results import Result

MEASURES = Group.create_ordered("What to measure")
_SHOWN = 60


def evaluate(
    *files: File,
    state: Annotated[Path | None, Parameter(group=INPUT, metavar="FILE")] = None,
    metrics: Annotated[list[str] | None, Parameter(group=MEASURES, metavar="NAME,NAME")] = None,
    by: Annotated[list[str] | None, Parameter(group=MEASURES, metavar="COL,COL")] = None,
    last: Annotated[str | None, Parameter(group=MEASURES, metavar="PERIOD")] = None,
    seasonality: Annotated[int, Parameter(group=MEASURES, metavar="N")] = 1,
    history: Annotated[Path | None, Parameter(group=MEASURES, metavar="FILE")] = None,
    table: TableFlags = TableFlags(),
    method: RuleFlags = RuleFlags(),
    output: Annotated[Destination, Parameter(alias="-o")] = None,
) -> None:
    """Measure the combination, the baselines and each expert by MAE, WAPE, MASE and others.

    Args:
        files: Forecasts and outcomes, as for combine.
        state: Measure what this file has issued, in place of files. It is not changed.
        metrics: Any of mae, rmse, wape, bias, mase and rmsse. By default, all.
        by: Measure each value of these key or kept columns apart.
        last: Take only each series' latest rounds (4), or the latest period (28d).
        seasonality: The steps in a season, for mase and rmsse. By default 1.
        history: Past outcomes that scale mase and rmsse. By default, the table's own.
        output: Write the measures, in the extension's format. - is CSV on standard output.
    """
    from hedgerow.files.writing import Outputs

    sources = [*files, *(table.outcomes or ()), *filter(None, [state, history])]
    with Outputs(tables=[output], inputs=sources) as outputs:
        with terminal.showing_progress():
            result = _result(files, table, method, state)
            groups = split_names(by, whole=result.prepared.layout.written)
            measures = result.evaluate(
                split_names(metrics), groups, last, seasonality=seasonality, history=history
            )
        if output:
            outputs.write(measures, output)
    _show(measures)
    if receipt := outputs.receipt():
        terminal.say(f"\n{receipt}")


def _result(
    files: Sequence[Path], table: TableFlags, method: RuleFlags, state: Path | None
) -> "Result":
    from hedgerow.cli import running, summary

    if state is None:
        result, notes = running.run(files, table, method)
        summary.show_reading(result.prepared, [*notes, *result.notes])
        return result
    if files or table != TableFlags() or method.rule or method.param:
        raise InputError(
            "A state is measured as it was issued, so --state takes no files, roles or rule. Add "
            "new rows with combine --state first."
        )
    from hedgerow.state import open_log

    with open_log(state) as log:
        return log.history()


def _show(measures: "pl.DataFrame") -> None:
    """Under an expert who missed some forecasts goes the combination, on the rest."""
    from hedgerow.analysis.metrics import METRICS

    if measures.is_empty():
        return terminal.heading("No forecast has an outcome yet.")
    by = measures.columns[: measures.get_column_index("name")]
    metrics = [name for name in measures.columns if name in METRICS and name not in by]
    rows, most = [], 0
    for row in measures.head(_SHOWN).to_dicts():
        rows.append([row[name] for name in (*by, "name", "forecasts", *metrics)])
        if row["kind"] == "combined":
            most = row["forecasts"]
        elif row["forecasts"] < most:
            ours = (row[f"combined_{name}"] for name in metrics)
            rows.append([*[None] * len(by), "(combined, on those)", row["forecasts"], *ours])
    terminal.say()
    terminal.show_table([*by, "name", "forecasts", *metrics], rows)
    if measures.height > _SHOWN:
        terminal.say(f"These are {_SHOWN} of {measures.height:,} rows. -o FILE writes them all.")
    if unscaled := sum(measures.filter(kind="combined").get_column("unscaled", default=())):
        terminal.say(
            f"Note: mase and rmsse leave out {unscaled:,} of the forecasts. Their series' outcomes "
            "never change from one season to the next, or do not span a season.",
            style="yellow",
        )
    return None

"""`hedgerow combine`: a table of forecasts in, one forecast out."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hedgerow.cli import reporting, terminal
from hedgerow.cli.flags import INPUT, OUTPUT, Destination, File, RuleFlags, TableFlags
from hedgerow.errors import InputError


def combine(
    *files: File,
    table: TableFlags = TableFlags(),
    method: RuleFlags = RuleFlags(),
    output: Annotated[Destination, Parameter(alias="-o")] = None,
    pending: Annotated[bool, Parameter(group=OUTPUT)] = False,
    weights: Destination = None,
    scores: Destination = None,
    report: Destination = None,
    state: Annotated[Path | None, Parameter(group=INPUT, metavar="FILE")] = None,
    reissue: Annotated[bool, Parameter(group=INPUT)] = False,
    dry_run: Annotated[bool, Parameter(group=OUTPUT)] = False,
) -> None:
    """Combine the forecasts in a table.

    Args:
        files: CSV, Excel, Parquet, Arrow or JSON Lines. Several are stacked. - is standard input.
            A path such as runs/{expert}/*.csv reads a file for each expert.
        output: Write the combined forecasts, in the extension's format. - is standard output.
        pending: Write only the rows with no outcome yet, by default to standard output.
        weights: Write every expert's weight in every round.
        scores: Write the scores of the combination, the baselines and each expert.
        report: Write a page of charts and findings, as one .html file.
        state: Go on from this file, and add this run to it. It remembers roles, rule and loss.
        reissue: Replace the state's latest round with this one, if it has had no outcome.
        dry_run: Write the outputs, and leave the state as it is.
    """
    from hedgerow.files.reading import STANDARD_STREAM
    from hedgerow.files.writing import Outputs

    if pending and output is None:
        output = STANDARD_STREAM
    if reissue and state is None:
        raise InputError("--reissue replaces a round in a state file. Name it with --state.")
    if state is None:  # The store takes a while to import, so only a run that uses it does.
        from hedgerow.cli.running import running

        work = running(files, table, method)
    else:
        from hedgerow.cli.resuming import resuming

        work = resuming(files, table, method, state, dry_run=dry_run, reissue=reissue)
    sources: list[Path] = [*files, *(table.outcomes or ()), *filter(None, [state])]
    tables, others = [output, weights, scores], [reporting.checked(report)]
    with Outputs(tables=tables, others=others, inputs=sources) as outputs:
        with terminal.showing_progress(), work as run:
            if output:
                outputs.write(run.result.pending if pending else run.result.table, output)
            if weights:
                outputs.write(run.result.weights, weights)
            if scores:
                outputs.write(run.result.scores, scores)
            if report:
                reporting.of_result(run.history, files, run.notes).write(report, outputs)
        run.summarise()
    terminal.say()
    terminal.say(outputs.receipt() or "No file was written. Add -o FILE to save the forecasts.")

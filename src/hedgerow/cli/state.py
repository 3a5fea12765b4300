"""`hedgerow state`: look into a state file, export from it, or correct it."""

from typing import Annotated

from cyclopts import Group, Parameter

from hedgerow.cli import terminal
from hedgerow.cli.flags import OUTPUT, Destination, File
from hedgerow.errors import InputError
from hedgerow.reportable import check_report
from hedgerow.rounds.shadows import Change

CHANGES = Group.create_ordered("Changes")
Expert = Annotated[str | None, Parameter(group=CHANGES, metavar="EXPERT")]


def state(
    file: File,
    /,
    *,
    output: Annotated[Destination, Parameter(alias="-o")] = None,
    pending: Annotated[bool, Parameter(group=OUTPUT)] = False,
    weights: Destination = None,
    scores: Destination = None,
    replaced: Destination = None,
    report: Destination = None,
    promote: Expert = None,
    suspend: Expert = None,
    restore: Expert = None,
    retire: Expert = None,
    undo: Annotated[bool, Parameter(group=CHANGES)] = False,
) -> None:
    """Show a state file's settings, weights, scores and waiting forecasts.

    Args:
        file: A file made by combine --state, or by Combiner.open.
        output: Write every forecast as it was issued. - is standard output.
        pending: Write only those with no outcome yet, by default to standard output.
        weights: Write each expert's current weight, regret and certificate in each series.
        scores: Write the scores of the combination, the baselines and each expert.
        replaced: Write the forecasts that were issued, and then replaced by --reissue.
        report: Write a page of charts and findings, as one .html file.
        promote: Let this shadow take part, with the record that it has earned.
        suspend: Make this expert a shadow: it is still scored, but has no weight.
        restore: Let this shadow take part, without what it forecast as one.
        retire: Take this expert as absent for good.
        undo: Take back the last run or call that changed the file.
    """
    from hedgerow.cli import state_summary
    from hedgerow.files.reading import STANDARD_STREAM
    from hedgerow.files.writing import Outputs
    from hedgerow.state import open_log

    if pending and output is None:
        output = STANDARD_STREAM
    check_report(report)
    tables = [output, weights, scores, replaced]
    asked: dict[Change, str | None] = {"promote": promote, "suspend": suspend, "restore": restore}
    changes = {change: name for change, name in asked.items() if name is not None}
    if count := len(changes) + (retire is not None) + undo:
        if any([*tables, report]) or count > 1:
            raise InputError("Make one change at a time, and export with another command.")
        with terminal.showing_progress(), open_log(file, to_change=True) as log:
            if changes:
                done = log.change(*changes.popitem())
            else:
                done = log.undo() if retire is None else log.retire(retire)
        return terminal.say(done)
    with Outputs(tables=tables, others=[report], inputs=[file]) as outputs:
        with terminal.showing_progress():
            with open_log(file) as log:
                lines, history, standings = log.describe(), log.history(), log.standings()
                old = log.replaced() if replaced else history.table
            if report:
                if not history.prepared.panel.names:
                    raise InputError("No expert has made a forecast, so there is no report.")
                from hedgerow.report.commands import page_of

                page_of(history, [file]).write(report, outputs)
            issued = history.pending if pending else history.table
            for frame, path in zip((issued, standings, history.scores, old), tables, strict=True):
                if path:
                    outputs.write(frame, path)
        state_summary.summarise_file(lines, history, standings)
    return terminal.say(f"\n{outputs.receipt()}") if outputs.receipt() else None

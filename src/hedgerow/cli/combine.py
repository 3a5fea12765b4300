"""`hedgerow combine`: a table of forecasts in, one forecast out."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hedgerow.analysis.alerts.checks import REPEATED
from hedgerow.atomic import AtomicFiles
from hedgerow.cli import alerting, terminal
from hedgerow.cli.flags import INPUT, OUTPUT, Destination, File, RuleFlags, TableFlags
from hedgerow.errors import InputError
from hedgerow.reportable import check_report


def combine(
    *files: File,
    table: TableFlags = TableFlags(),
    method: RuleFlags = RuleFlags(),
    output: Annotated[Destination, Parameter(alias="-o")] = None,
    pending: Annotated[bool, Parameter(group=OUTPUT)] = False,
    weights: Destination = None,
    scores: Destination = None,
    report: Destination = None,
    alerts: Destination = None,
    json: Destination = None,
    fail_on: Annotated[list[str] | None, Parameter(group=OUTPUT, metavar="KIND,KIND")] = None,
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
        alerts: Write the alerts of every round. Those of the latest are always printed.
        json: Write the latest alerts, the scores, the weights and the notes, for a scheduler.
        fail_on: Exit with 3, and change no state or output, if the latest round has an alert of
            these kinds, such as absent,wild, or of any.
        state: Go on from this file, and add this run to it. It remembers roles, rule and loss.
        reissue: Replace the state's latest round with this one, if it has had no outcome.
        dry_run: Write the outputs, and leave the state as it is.
    """
    from hedgerow.cli import json_summary, summary
    from hedgerow.cli.running import resuming, run
    from hedgerow.files.reading import STANDARD_STREAM
    from hedgerow.files.writing import Outputs

    if pending and output is None:
        output = STANDARD_STREAM
    if reissue and state is None:
        raise InputError("--reissue replaces a round in a state file. Name it with --state.")
    fatal = alerting.kinds_of(fail_on)
    sources: list[Path] = [*files, *(table.outcomes or ()), *filter(None, [state])]
    check_report(report)
    tables = [output, weights, scores, alerts]
    with Outputs(tables=tables, others=[report, json], inputs=sources) as outputs:
        with terminal.showing_progress(), ExitStack() as transaction:
            if state is None:
                result, notes = run(files, table, method)
            else:
                day = resuming(files, table, method, state, dry_run=dry_run, reissue=reissue)
                today, notes = transaction.enter_context(day)
                # New outcomes are no comfort to a job that has come for forecasts.
                today.is_repeat |= pending and today.is_old
                result = today
            found = {*result.noticed.latest["kind"]}
            if stopped_by := sorted(fatal & found):
                with AtomicFiles() as drafts:  # The scheduler is still told why.
                    if json:
                        json_summary.write(drafts[json], result, notes, stopped_by)
                alerting.show(result.noticed)
                raise alerting.AlertError(
                    f"Stopped by --fail-on {','.join(stopped_by)}. No state or output was changed. "
                    "Mend the input and run again, or leave out --fail-on to accept it."
                )
            if report:  # First, so that no draft is left if drawing it ends the process.
                from hedgerow.report.commands import page_of

                page_of(today.history if state else result, files, notes).write(report, outputs)
            # An old table with nothing waiting must not wipe out what a reader may still need.
            is_spared = pending and REPEATED in found and result.pending.is_empty()
            is_spared = is_spared and output is not None and output.exists()
            if output and not is_spared:
                outputs.write(result.pending if pending else result.table, output)
            for path, name in (weights, "weights"), (scores, "scores"), (alerts, "alerts"):
                if path:
                    outputs.write(getattr(result, name), path)
            if json:
                json_summary.write(outputs.draft(json), result, notes, [])
        summary.show_reading(result.prepared, [*notes, *result.notes])
        if state is None:
            summary.summarise(result)
        else:
            summary.summarise_day(today, state, dry_run=dry_run)
    alerting.show(result.noticed, is_history=state is None)
    terminal.say()
    if is_spared:
        terminal.say(f"No forecast is waiting, so {output} was left as it was.")
    if outputs.receipt() or not is_spared:
        terminal.say(outputs.receipt() or "No file was written. Add -o FILE to save the forecasts.")

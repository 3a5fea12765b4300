"""`hedgerow hub`: a hubverse forecast hub in, a submission file out."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hedgerow.cli import reporting, terminal
from hedgerow.cli.flags import INPUT, OUTPUT, Destination, RuleFlags, split_names
from hedgerow.errors import InputError

Models = Annotated[list[str] | None, Parameter(group=INPUT, metavar="ID,ID")]


def hub(
    folder: Annotated[Path, Parameter(group=INPUT)],
    /,
    *,
    model_id: Annotated[str | None, Parameter(group=OUTPUT, metavar="TEAM-MODEL")] = None,
    reference_date: Annotated[str | None, Parameter(group=INPUT, metavar="DATE")] = None,
    models: Models = None,
    exclude: Models = None,
    target_data: Annotated[Path | None, Parameter(group=INPUT, metavar="FILE")] = None,
    method: RuleFlags = RuleFlags(),
    backtest: Annotated[bool, Parameter(group=OUTPUT)] = False,
    output: Annotated[Destination, Parameter(alias="-o")] = None,
    weights: Destination = None,
    scores: Destination = None,
    report: Destination = None,
) -> None:
    """Combine a hubverse hub's models into a submission, or replay its season.

    Args:
        folder: The hub: hub-config, model-output and target-data.
        model_id: The name to submit under. That model is never combined.
        reference_date: The round to forecast, by default the latest. Later ones are ignored.
        models: Combine only these models, even if they are ensembles.
        exclude: Leave out these models too.
        target_data: The outcomes, if the hub keeps them under a name of its own.
        backtest: Replay every round and score it by horizon, instead of submitting.
        output: Write the forecasts here instead of into the hub.
        weights: Write each model's weight in each forecast.
        scores: Write the scores by horizon.
        report: Write a page of charts and findings, as one .html file.
    """
    from hedgerow.cli.hub_summary import summarise_hub
    from hedgerow.files.writing import Outputs
    from hedgerow.hubs.ensemble import Choices, build_ensemble
    from hedgerow.hubs.submission import (
        check_replaceable,
        making_room,
        submission_path,
        write_submission,
    )

    if not (model_id or backtest or output or report):
        raise InputError("Name the submission with --model-id team-model, or ask for --backtest.")
    reporting.checked(report)
    choices = Choices(
        model_id=model_id,
        reference_date=reference_date,
        models=split_names(models) or (),
        exclude=split_names(exclude) or (),
        target_data=target_data,
        backtest=backtest,
    )
    with terminal.showing_progress():
        ensemble = build_ensemble(folder, choices, method.resolve(), method.threads)
    submission = None
    if model_id and not (backtest or output):
        submission = submission_path(ensemble.season.hub, model_id, ensemble.season.day)
        check_replaceable(submission)
    tables = [output, weights, scores]
    outputs = Outputs(tables=tables, others=[submission, report], inputs=ensemble.inputs)
    with making_room(submission) if submission else nullcontext(), outputs:
        if submission:
            write_submission(ensemble.forecasts, outputs.draft(submission))
        if output:
            outputs.write(ensemble.forecasts, output)
        if weights:
            outputs.write(ensemble.weights, weights)
        if scores:
            outputs.write(ensemble.scores, scores)
        if report:
            reporting.of_hub(ensemble, folder).write(report, outputs)
        summarise_hub(ensemble)
    if receipt := outputs.receipt():
        terminal.say(f"\n{receipt}")

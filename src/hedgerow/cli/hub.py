"""`hedgerow hub`: a hubverse forecast hub in, a submission file out."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter, validators

from hedgerow.cli import terminal
from hedgerow.cli.flags import INPUT, METHOD, OUTPUT, Destination, RuleFlags, split_names
from hedgerow.errors import InputError
from hedgerow.reportable import check_report

Models = Annotated[list[str] | None, Parameter(group=INPUT, metavar="ID,ID")]
SCORING = Group.create_ordered("What is scored")


def hub(
    folder: Annotated[Path, Parameter(group=INPUT)],
    /,
    *,
    model_id: Annotated[str | None, Parameter(group=OUTPUT, metavar="TEAM-MODEL")] = None,
    reference_date: Annotated[str | None, Parameter(group=INPUT, metavar="DATE")] = None,
    models: Models = None,
    exclude: Models = None,
    min_experts: Annotated[
        int, Parameter(group=INPUT, metavar="N", validator=validators.Number(gte=1))
    ] = 1,
    target_data: Annotated[list[Path] | None, Parameter(group=INPUT, metavar="PATH")] = None,
    target_columns: Annotated[list[str] | None, Parameter(group=INPUT, metavar="NAME=COL")] = None,
    method: RuleFlags = RuleFlags(),
    scale: Annotated[Literal["natural", "log"], Parameter(group=METHOD)] = "natural",
    baseline: Annotated[str | None, Parameter(group=SCORING, metavar="ID")] = None,
    season: Annotated[str | None, Parameter(group=SCORING, metavar="YEARS")] = None,
    horizon: Annotated[
        list[str] | None, Parameter(group=SCORING, metavar="H,H", allow_leading_hyphen=True)
    ] = None,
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
        reference_date: The round's date or id, by default the latest. Later ones are ignored.
        models: Combine only these models, whatever their metadata says.
        exclude: Leave out these models too.
        min_experts: Leave out the tasks that fewer models forecast. By default 1.
        target_data: A file or folder of outcomes to use instead of the hub's. Repeat it for more.
        target_columns: Name the outcomes' columns, as in date=week,location=region.
        scale: With log, learn and score on log(1 + x).
        baseline: The model that relative skill is measured against.
        season: Score only these rounds: 2025-26, 2025 or 2025-11-01:2026-03-31.
        horizon: Score only these horizons.
        backtest: Replay every round and score it by horizon, instead of submitting.
        output: Write the forecasts here instead of into the hub.
        weights: Write each model's weight in each forecast.
        scores: Write the scores by horizon.
        report: Write a page of charts and findings, as one .html file.
    """
    from hedgerow.cli.hub_summary import in_hub_terms, summarise_hub
    from hedgerow.files.writing import Outputs
    from hedgerow.hubs import submission
    from hedgerow.hubs.ensemble import build_ensemble
    from hedgerow.hubs.metadata import draft_metadata, metadata_path
    from hedgerow.hubs.season import Choices

    if not (model_id or backtest or output or report):
        raise InputError("Name the submission with --model-id team-model, or ask for --backtest.")
    if (season or horizon) and not (backtest or scores or report):
        raise InputError("--season and --horizon choose what is scored. Add --backtest.")
    check_report(report)
    choices = Choices(
        model_id=model_id,
        reference_date=reference_date,
        models=split_names(models) or (),
        exclude=split_names(exclude) or (),
        min_experts=min_experts,
        target_data=target_data or (),
        target_columns=split_names(target_columns) or (),
        log_scale=scale == "log",
        backtest=backtest,
        with_scores=bool(scores or report),
        baseline=baseline,
        season=season,
        horizons=split_names(horizon) or (),
    )
    rule = method.resolve()
    try:
        with terminal.showing_progress():
            ensemble = build_ensemble(folder, choices, rule, method.threads)
    except InputError as error:
        error.args = (in_hub_terms(str(error)),)
        raise
    config, path, metadata = ensemble.season.hub, None, None
    if model_id and not (backtest or output):
        path = submission.submission_path(config, model_id, ensemble.season.day)
        submission.check_replaceable(path, ensemble.forecasts)
        if not metadata_path(config, model_id).exists():
            metadata = metadata_path(config, model_id)
    tables = [output, weights, scores]
    outputs = Outputs(tables=tables, others=[path, metadata, report], inputs=ensemble.inputs)
    with ExitStack() as stack:
        for new in filter(None, (path, metadata)):
            stack.enter_context(submission.making_room(new))
        stack.enter_context(outputs)
        if path:
            submission.write_submission(ensemble.forecasts, outputs.draft(path))
        if metadata and model_id:
            outputs.draft(metadata).write_text(draft_metadata(config, model_id, rule.name), "utf-8")
            ensemble.remarks.append(f"Check the contributors and the licence in {metadata}.")
        if output:
            outputs.write(ensemble.forecasts, output)
        if weights:
            outputs.write(submission.typed(config, ensemble.weights.drop("request")), weights)
        if scores:
            outputs.write(ensemble.scores, scores)
        if report:
            from hedgerow.report.commands import page_of_hub

            page_of_hub(ensemble, folder).write(report, outputs)
        summarise_hub(ensemble)
    if receipt := outputs.receipt():
        terminal.say(f"\n{receipt}")

"""What `hedgerow hub` tells the user."""

import inspect
import re
from dataclasses import fields

import polars as pl

from hedgerow.cli.flags import RuleFlags
from hedgerow.cli.hub import hub
from hedgerow.cli.summary import show_notes, show_shares, verdict
from hedgerow.cli.terminal import heading, say, show_table
from hedgerow.hubs.ensemble import Ensemble
from hedgerow.hubs.learning import QuestionRun
from hedgerow.hubs.scoring import ALL_HORIZONS, MEASURES
from hedgerow.tables.wording import counted

_MOST_HORIZONS = 8
_PARTS = {"dispersion": "spread", "overprediction": "over", "underprediction": "under"}


def in_hub_terms(message: str) -> str:
    """A message of the shared readers, without its advice on flags that `hub` lacks."""
    names = {*inspect.signature(hub).parameters, *(field.name for field in fields(RuleFlags))}

    def applies(sentence: str) -> bool:
        flags = re.findall(r"(?<![\w-])--([a-z][a-z-]*)", sentence)
        return all(flag.replace("-", "_") in names for flag in flags)

    return " ".join(filter(applies, re.split(r"(?<=[.?]) (?=[A-Z])", message))) or message


def summarise_hub(ensemble: Ensemble) -> None:
    season, config = ensemble.season, ensemble.season.hub
    files = [season.files[at] for at in season.eligible["file"].unique()]
    models = counted(len({file.model for file in files}), "model")
    rounds = counted(len({file.day for file in files}), "round")
    say(f"Combined {models} over {rounds}, up to {config.round_id} {season.day}.")
    show_notes([*map(in_hub_terms, ensemble.notes)])
    if season.choices.backtest and ensemble.scores.is_empty():
        heading("No forecast among those chosen has an outcome yet, so there is nothing to score.")
    for run in ensemble.runs:
        question = run.question
        if not season.choices.backtest:
            is_own = pl.col("request").is_in(config.requests_of(question))
            _show_trust(run, ensemble.weights.filter(is_own))
            continue
        scores = ensemble.scores.filter(target=question.target, output_type=question.output_type)
        if scores.height:
            _show_scores(run, scores)
            _show_rivals(run, scores)


def _show_trust(run: QuestionRun, weights: pl.DataFrame) -> None:
    if weights.height:
        cells = weights.drop("model_id", "weight").n_unique()
        shares = weights.group_by(expert="model_id").agg(pl.sum("weight") / cells)
        show_shares(shares, 1, f"{run.question}: trusted now, on average over the round's tasks")


def _show_scores(run: QuestionRun, scores: pl.DataFrame) -> None:
    measure, ours = MEASURES[run.question.output_type][0], scores.filter(kind="combined")
    heading(f"{run.question}: the combination" + ", on a log scale" * run.on_log_scale)
    given = [column.name for column in ours if column.count()]
    covered = [name for name in given if name.startswith("coverage")]
    covered = [name for name in covered if name in ("coverage_50", "coverage_95")] or covered[-2:]
    titles = {"horizon": "horizon", "forecasts": "forecasts", "loss": measure, **_PARTS}
    titles = {n: t for n, t in (titles | {"relative_skill": "rel. skill"}).items() if n in given}
    percent = (
        pl.format("{}%", (100 * pl.col(name)).round().cast(pl.Int64)).alias(name)
        for name in covered
    )
    header = [*titles.values(), *(f"in {name.removeprefix('coverage_')}%" for name in covered)]
    show_table(header, ours.select(*titles, *percent).rows())
    if "relative_skill" in given:
        say(f"  Relative skill is 1 for {run.season.models.baseline}, and lower is better.")


def _show_rivals(run: QuestionRun, scores: pl.DataFrame) -> None:
    """Both scores in a row are of the same forecasts."""
    rivals = scores.filter(~pl.col("kind").is_in(["combined", "model"]))
    if rivals["horizon"].n_unique() > _MOST_HORIZONS:
        rivals = rivals.filter(horizon=ALL_HORIZONS)
    rivals = rivals.sort(
        pl.col("name").cast(pl.Enum(rivals["name"].unique(maintain_order=True))),
        maintain_order=True,
    )
    name = pl.when(pl.col("name").is_first_distinct()).then("name")
    rows = rivals.select(name, "horizon", "forecasts", "loss", "combined_loss").rows()
    measure = MEASURES[run.question.output_type][0]
    say()
    show_table(
        ("against", "horizon", "shared forecasts", f"its {measure}", "combined", ""),
        [(*row, verdict(row[-1], row[-2])) for row in rows],
    )

"""What `hedgerow hub` tells the user."""

import polars as pl

from hedgerow.cli.summary import show_notes, show_trust, verdict
from hedgerow.cli.terminal import heading, say, show_table
from hedgerow.hubs.ensemble import Ensemble
from hedgerow.tables.wording import counted

_MEASURES = {"pmf": "log loss", "mean": "square loss", "median": "absolute loss"}


def summarise_hub(ensemble: Ensemble) -> None:
    hub, rows = ensemble.season.hub, ensemble.season.forecasts
    models = counted(rows.rows["model_id"].n_unique(), "model")
    rounds = counted(rows.cells[hub.round_id].n_unique(), "round")
    say(f"Read {models} over {rounds}, up to {hub.round_id} {ensemble.season.day}.")
    say(f"A horizon-h outcome was taken as known h + 1 steps after its {hub.round_id}, or later.")
    scores = ensemble.scores if ensemble.choices.backtest else None
    show_notes(ensemble.notes)
    if scores is not None:
        _show_backtest(scores)
        return
    for question, result in ensemble.results.items():
        show_trust(result, f"{question}: trusted now")


def _show_backtest(scores: pl.DataFrame) -> None:
    if scores.is_empty():
        heading("No forecast has an outcome yet, so there is nothing to score.")
    for (target, kind), table in scores.group_by("target", "output_type", maintain_order=True):
        heading(f"{target} ({kind})")
        measure = "weighted_interval_score" if kind == "quantile" else "loss"
        covered = [c.name for c in table if c.name.startswith("coverage") and c.count()]
        covered = [c for c in covered if c in ("coverage_50", "coverage_95")] or covered[-2:]
        show_table(
            (
                *("horizon", "", "forecasts", _MEASURES.get(str(kind), "WIS")),
                *(f"{name.replace('_', ' ')}%" for name in covered),
                "combined is",
            ),
            [
                (
                    row["horizon"] if row["kind"] == "combined" else "",
                    *(row["name"], row["forecasts"], row[measure]),
                    *(None if row[name] is None else f"{row[name]:.0%}" for name in covered),
                    "" if row["kind"] == "combined" else verdict(row["combined_loss"], row["loss"]),
                )
                for row in table.to_dicts()
            ],
        )

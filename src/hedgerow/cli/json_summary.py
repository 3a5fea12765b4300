"""A run's summary as JSON, for a scheduler. docs/alerts.md gives its shape."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from hedgerow.analysis.leaders import latest_weights
from hedgerow.results import Result

#: With a state, so that a day's cost does not grow with the history.
SCORED_ROUNDS = 28


def write(path: Path, result: Result, notes: Sequence[str], stopped_by: Sequence[str]) -> None:
    """`result` holds polars frames."""
    recent, panel = getattr(result, "recent", None), result.prepared.panel
    weights = latest_weights(panel, result.trace.weights) if len(panel.clock) else None
    summary = {
        "stopped_by": stopped_by,
        "alerts": _objects(result.noticed.latest),
        "scores": _objects(recent(SCORED_ROUNDS).scorecard.table() if recent else result.scores),
        "weights": _objects(pl.DataFrame({"expert": [*map(str, panel.names)], "weight": weights})),
        "notes": [*notes, *result.notes],
    }
    path.write_text(json.dumps(summary, indent=2, allow_nan=False) + "\n")


def _objects(table: pl.DataFrame) -> Any:
    """As polars writes them, which makes text of times and null of what is not finite."""
    return json.loads(table.write_json())

"""The results of a state file, which always show the forecasts as they were issued."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hedgerow.analysis.scores import Scorecard
from hedgerow.results import Result
from hedgerow.rules import Rule
from hedgerow.shapes import Floats
from hedgerow.store.log import agree
from hedgerow.tables.prepared import Prepared


class AsIssued(NamedTuple):
    """The part of a `Trace` that a log keeps."""

    predictions: Floats
    weights: Floats
    """NaN where the log lacks them."""
    adjustments: dict[str, Floats]
    intervals: dict[str, Floats]


@dataclass(frozen=True, kw_only=True)
class LoggedTable(Prepared):
    sentence: str

    @property
    def timing(self) -> str:
        return self.sentence


class IssuedResult(Result):
    """Some of a log's rounds. No rule runs over them, so it has no standings of its own."""

    def __init__(self, rule: Rule, prepared: Prepared, issued: AsIssued) -> None:
        self.prepared, self.rule, self._restore = prepared, rule, prepared.restore
        self.trace = issued  # type: ignore[assignment]
        self.scorecard = Scorecard(
            prepared.panel, prepared.loss, issued.predictions, prepared.levels
        )


class LoggedResult(Result):
    """A backtest of a whole log, overwritten with what was really issued."""

    def __init__(
        self, rule: Rule, prepared: Prepared, issued: AsIssued, threads: int | None = None
    ) -> None:
        super().__init__(prepared, rule, threads)
        trace = self.trace
        same = agree(trace.predictions, issued.predictions)
        adjustments = issued.adjustments or (trace.adjustments if same else {})
        trace.predictions[:] = issued.predictions
        np.copyto(trace.weights, issued.weights, where=~np.isnan(issued.weights))
        self.trace = replace(trace, adjustments=adjustments, replayed=not same)

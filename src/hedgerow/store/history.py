"""The results of a state file, which always show the forecasts as they were issued."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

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


@dataclass(frozen=True, kw_only=True)
class LoggedTable(Prepared):
    sentence: str

    @property
    def timing(self) -> str:
        return self.sentence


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

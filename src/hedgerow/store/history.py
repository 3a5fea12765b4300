"""The results of a state file, which always show the forecasts as they were issued."""

from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

import numpy as np

from hedgerow.results import Result
from hedgerow.rules import Rule
from hedgerow.sample_results import SampleResult
from hedgerow.shapes import Flags, Floats
from hedgerow.store.log import agree
from hedgerow.tables.prepared import Prepared

Shown = TypeVar("Shown", bound=Result)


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
    hidden: Flags | None
    """Like the panel's `shadowed`, which is as issued, but without those who were then promoted."""

    @property
    def timing(self) -> str:
        return self.sentence


class IssuedResult(Result):
    """Some of a log's rounds. No rule runs over them, so it has no standings of its own."""

    def __init__(self, rule: Rule, prepared: Prepared, issued: AsIssued) -> None:
        self.prepared, self.rule, self._restore = prepared, rule, prepared.restore
        self.trace = issued  # type: ignore[assignment]


class LoggedResult(Result):
    """A backtest of a whole log, overwritten with what was really issued."""

    def __init__(
        self, rule: Rule, table: LoggedTable, issued: AsIssued, threads: int | None = None
    ) -> None:
        learnt = replace(table, panel=replace(table.panel, shadowed=table.hidden))
        super().__init__(learnt, rule, threads)
        self.prepared, trace = table, self.trace
        same = agree(trace.predictions, issued.predictions)
        adjustments = issued.adjustments or (trace.adjustments if same else {})
        trace.predictions[:] = issued.predictions
        np.copyto(trace.weights, issued.weights, where=~np.isnan(issued.weights))
        intervals = issued.intervals
        self.trace = replace(trace, adjustments=adjustments, intervals=intervals, replayed=not same)


def suited(kind: type[Shown], prepared: Prepared) -> type[Shown]:
    """That kind of result, which for a table of samples gives draws by the logged weights."""
    return kind if prepared.samples is None else type(kind.__name__, (kind, SampleResult), {})

"""What one daily run gives."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike
from typing import Any

from hedgerow.results import Result
from hedgerow.store.daily.log import DailyLog
from hedgerow.store.history import AsIssued, IssuedResult
from hedgerow.tables.alerts import Noticed
from hedgerow.tables.options import several
from hedgerow.tables.prepared import Prepared


class RunResult(IssuedResult):
    """One run's rows. Its scores, standings and history are the whole file's, read on first use."""

    def __init__(
        self,
        prepared: Prepared,
        issued: AsIssued,
        summary: str,
        log: DailyLog,
        *,
        is_old: bool,
        is_repeat: bool,
    ) -> None:
        super().__init__(log.settings.rule, prepared, issued)
        #: What the run added to the state.
        self.summary = summary
        #: Whether it brought rows of forecasts, and none of them was new.
        self.is_old = is_old
        #: Whether to raise the alert `repeated`.
        self.is_repeat = is_repeat
        #: Gives the log, also once the run is over.
        self.open_log: Callable[[], AbstractContextManager[DailyLog]] = lambda: nullcontext(log)
        self._noticed = partial(
            log.alerts.noticed, prepared.layout, log.catalogue, log.settings.shadows.now
        )

    @cached_property
    def noticed(self) -> Noticed:
        """In the rounds that this run issued. Those of earlier runs are in `history`."""
        return self._noticed(is_repeat=self.is_repeat)

    @cached_property
    def pending(self) -> Any:
        """Its rows with no outcome yet. For an old table that has none, the state's latest."""
        if self.is_old and not self._table[str(self.prepared.roles.outcome)].has_nulls():
            return self._restore(self.recent(1).polars.pending)
        return super().pending

    def recent(self, rounds: int) -> Result:
        """The last rounds of each of the file's series."""
        with self.open_log() as log:
            return log.recent(rounds, self._restore_logged)

    @cached_property
    def history(self) -> Result:
        """Everything that the file has issued."""
        with self.open_log() as log:
            return log.history(self._restore_logged)

    @cached_property
    def scores(self) -> Any:
        return self._restore(self.history.polars.scores)

    @cached_property
    def standings(self) -> Any:
        with self.open_log() as log:
            return self._restore(log.standings())

    def evaluate(self, *arguments: Any, **options: Any) -> Any:
        return self.history.evaluate(*arguments, **options)

    def explain(self, *arguments: Any, **options: Any) -> Any:
        return self.history.explain(*arguments, **options)

    @property
    def plot(self) -> Any:
        return self.history.plot

    def report(self, path: str | PathLike[str], title: str | None = None) -> None:
        self.history.report(path, title)

    def predict(self, frame: Any) -> Any:
        twin, layout, options = copy(self), self.prepared.layout, self.prepared.options
        with self.open_log() as log:
            twin._past, twin._threads, experts = log.past(), log.threads, log.catalogue
        # The new rows may have experts whom this run lacked.
        roles = (
            layout.roles if layout.roles.long else replace(layout.roles, experts=(*experts.names,))
        )
        options = replace(options, shadow=[*several(options.shadow), *experts.retired])
        twin.prepared = replace(self.prepared, layout=replace(layout, roles=roles), options=options)
        return Result.predict(twin, frame)

    def _restore_logged(self, table: Any, written: Any = ()) -> Any:
        """Earlier runs' columns need not fit the types of this run's."""
        return self.prepared.restore(table)

    def _repr_html_(self) -> None:
        """Showing a run in a notebook should not read the whole file."""

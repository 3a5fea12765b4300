"""One run of `hedgerow combine --state`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from hedgerow.cli.flags import RuleFlags, TableFlags
from hedgerow.cli.running import CombineRun, load
from hedgerow.cli.state_summary import summarise_run
from hedgerow.files.loading import FileOptions
from hedgerow.results import Result
from hedgerow.store.daily.result import RunResult
from hedgerow.store.daily.run import feeding, remembered


@dataclass(frozen=True)
class ResumedRun(CombineRun):
    result: RunResult
    state: Path
    dry_run: bool

    @property
    def history(self) -> Result:
        return self.result.history

    def summarise(self) -> None:
        summarise_run(self.result, self.notes, self.state, dry_run=self.dry_run)


@contextmanager
def resuming(
    files: Sequence[Path],
    flags: TableFlags,
    method: RuleFlags,
    state: Path,
    *,
    dry_run: bool = False,
    reissue: bool = False,
    pending: bool = False,
) -> Iterator[CombineRun]:
    """The state changes only if the block succeeds, and it is no `dry_run`."""
    rule = method.resolve() if method.rule or method.param else None
    decimal, usual = remembered(state)
    flags = replace(flags, decimal=flags.decimal or decimal)
    frame: pl.DataFrame | None
    outcomes: pl.DataFrame | None
    if flags.outcomes and not files:
        alone = replace(flags, outcomes=None, outcomes_sheet=None, sheet=flags.outcomes_sheet)
        inputs = load(flags.outcomes, alone, usual.of_outcomes)
        frame, outcomes = None, inputs.frame
    else:
        inputs = load(files, flags, usual)
        frame, outcomes = inputs.frame, inputs.outcomes
    named = FileOptions(flags.sheet or (), flags.outcomes_sheet or (), flags.encoding)
    given = frame, outcomes, inputs.options, rule, method.threads, named
    with feeding(state, *given, dry_run=dry_run, reissue=reissue) as result:
        # New outcomes are no comfort to a job that has come for forecasts.
        result.is_repeat |= pending and result.is_old
        yield ResumedRun(result, inputs.notes, state, dry_run)

"""One run of `hedgerow combine` that keeps no state."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hedgerow.cli import summary
from hedgerow.cli.flags import RuleFlags, TableFlags
from hedgerow.cli.inputs import load, prepare_input
from hedgerow.results import Result
from hedgerow.sample_results import result_of


@dataclass(frozen=True)
class CombineRun:
    result: Result
    notes: tuple[str, ...]

    @property
    def history(self) -> Result:
        return self.result

    def summarise(self) -> None:
        summary.summarise(self.result, self.notes)


@contextmanager
def running(files: Sequence[Path], flags: TableFlags, method: RuleFlags) -> Iterator[CombineRun]:
    rule = method.resolve()
    inputs = load(files, flags)
    prepared = prepare_input(inputs, pooled=rule.pools)
    yield CombineRun(result_of(prepared, rule, method.threads), inputs.notes)

"""From files and flags to a table, and one run over it that keeps no state."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from hedgerow.cli import summary
from hedgerow.cli.flags import RuleFlags, TableFlags, split_names
from hedgerow.errors import InputError
from hedgerow.files import loading
from hedgerow.results import Result
from hedgerow.sample_results import result_of
from hedgerow.tables.options import Options
from hedgerow.tables.prepared import Prepared, prepare
from hedgerow.tables.reshape import TableInput

_LISTS = ("series", "item", "pool", "context", "experts", "shadow", "ignore", "keep", "intervals")


def load(
    files: Sequence[Path], flags: TableFlags, usual: loading.FileOptions = loading.UNSAID
) -> TableInput:
    """Read the forecasts and the outcomes."""
    if not files:
        raise InputError("Name a file of forecasts, or - for standard input. Try: hedgerow demo")
    given: dict[str, Any] = {f.name: getattr(flags, f.name, None) for f in fields(Options)}
    given |= {"missing": _codes(flags.missing), "loss": flags.resolve_loss()}
    named = loading.FileOptions(flags.sheet or (), flags.outcomes_sheet or (), flags.encoding)
    options = Options.of(given | _lists(flags))
    frame, outcomes, options, notes = loading.load(
        files, flags.outcomes or None, options, named, usual
    )
    return TableInput(frame, outcomes, replace(options, **_lists(flags, frame.columns)), notes)


def prepare_input(given: TableInput, *, pooled: bool = True) -> Prepared:
    try:
        return prepare(given.frame, given.options, given.outcomes, pooled=pooled)
    except InputError as error:
        for note in given.notes:  # A column may be missing because of the sheet that was chosen.
            error.add_note(f"Note: {note}")
        raise


def _lists(flags: TableFlags, headers: Sequence[str] = ()) -> dict[str, Any]:
    """The flags that take several names. A header may itself hold a comma."""
    return {name: split_names(getattr(flags, name), whole=headers) for name in _LISTS}


def _codes(missing: list[str] | None) -> list[str] | None:
    """Commas part several codes, as in -999,-1, unless the whole is one number, as in -0,01."""
    numbers = [code for code in missing or () if re.fullmatch(r"-?0,\d+", code)]
    for code in missing or ():
        if code not in numbers and re.fullmatch(r"-?\d+,\d+", code):
            raise InputError(
                f"--missing {code} could be one code or two. Write {code.replace(',', '.')}, "
                "or repeat the flag."
            )
    return split_names(missing, whole=numbers)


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

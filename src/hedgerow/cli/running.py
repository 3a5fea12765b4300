"""From files and flags to a table, and one run over it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hedgerow.cli.flags import RuleFlags, TableFlags, split_names
from hedgerow.errors import InputError
from hedgerow.files import loading
from hedgerow.results import Result
from hedgerow.sample_results import result_of
from hedgerow.tables.options import Options
from hedgerow.tables.prepared import Prepared, prepare
from hedgerow.tables.reshape import TableInput

if TYPE_CHECKING:
    from hedgerow.store.daily.result import RunResult

_LISTS = ("series", "item", "pool", "context", "experts", "shadow", "ignore", "keep", "intervals")
#: What was wrong with the files, besides what the run found.
Notes = Sequence[str]


def run(files: Sequence[Path], flags: TableFlags, method: RuleFlags) -> tuple[Result, Notes]:
    rule, inputs = method.resolve(), load(files, flags)
    return result_of(prepare_input(inputs, pooled=rule.pools), rule, method.threads), inputs.notes


@contextmanager
def resuming(
    files: Sequence[Path],
    flags: TableFlags,
    method: RuleFlags,
    state: Path,
    *,
    dry_run: bool,
    reissue: bool,
) -> Iterator[tuple["RunResult", Notes]]:
    """The state changes only if the block succeeds, and it is no `dry_run`."""
    from hedgerow.store.daily.run import feeding, remembered  # It takes a while to import.

    rule = method.resolve() if method.rule or method.param else None
    decimal, usual = remembered(state)
    flags = replace(flags, decimal=flags.decimal or decimal)
    if flags.outcomes and not files:
        alone = replace(flags, outcomes=None, outcomes_sheet=None, sheet=flags.outcomes_sheet)
        inputs = load(flags.outcomes, alone, usual.of_outcomes)
    else:
        inputs = load(files, flags, usual)
    frame, outcomes = (inputs.frame, inputs.outcomes) if files else (None, inputs.frame)
    given = frame, outcomes, inputs.options, rule, method.threads, _file_options(flags)
    with feeding(state, *given, dry_run=dry_run, reissue=reissue) as result:
        yield result, inputs.notes


def load(
    files: Sequence[Path], flags: TableFlags, usual: loading.FileOptions = loading.UNSAID
) -> TableInput:
    """Read the forecasts and the outcomes."""
    if not files:
        raise InputError("Name a file of forecasts, or - for standard input. Try: hedgerow demo")
    given: dict[str, Any] = {f.name: getattr(flags, f.name, None) for f in fields(Options)}
    given |= {"missing": _codes(flags.missing), "loss": flags.resolve_loss()}
    options = Options.of(given | _lists(flags))
    read = loading.load(files, flags.outcomes or None, options, _file_options(flags), usual)
    return read._replace(options=replace(read.options, **_lists(flags, read.frame.columns)))


def _file_options(flags: TableFlags) -> loading.FileOptions:
    return loading.FileOptions(flags.sheet or (), flags.outcomes_sheet or (), flags.encoding)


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

"""The flags that several commands share, each declared once."""

import ast
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter, validators

from hedgerow.errors import InputError

if TYPE_CHECKING:
    from hedgerow.losses import Loss
    from hedgerow.rules import Rule

INPUT = Group.create_ordered("Input")
ROLES = Group.create_ordered("Which column plays which role")
TIMING = Group.create_ordered("When outcomes are known")
METHOD = Group.create_ordered("Method")
OUTPUT = Group.create_ordered("Output")
READING = Group.create_ordered("Reading files")

File = Annotated[Path, Parameter(group=INPUT)]
Column = Annotated[str | None, Parameter(group=ROLES, metavar="COL")]
Columns = Annotated[list[str] | None, Parameter(group=ROLES, metavar="COL,COL")]
Threads = Annotated[
    int | None, Parameter(group=METHOD, metavar="N", validator=validators.Number(gte=1))
]
Destination = Annotated[
    Path | None, Parameter(group=OUTPUT, metavar="OUT", allow_leading_hyphen=True)
]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class TableFlags:
    """How to read a table of forecasts. `hedgerow.cli.running.load` acts on these."""

    outcomes: Annotated[
        list[Path] | None, Parameter(group=INPUT, metavar="FILE", allow_leading_hyphen=True)
    ] = None
    """A second table with the outcomes, joined on shared key columns or else by position."""

    time: Columns = None
    """When a forecast was issued, such as date or year,month. Without it, each row is a round."""
    expert: Column = None
    """Who forecast, in a long table. Without it, each other column is an expert."""
    forecast: Column = None
    """What they said, in a long table."""
    outcome: Column = None
    """What happened."""
    series: Columns = None
    """Separate problems, each with its own weights."""
    item: Columns = None
    """Forecasts of one round that share weights."""
    target_time: Columns = None
    """The time being forecast."""
    level: Column = None
    """The quantile level."""
    category: Column = None
    """The class whose probability is forecast."""
    threshold: Column = None
    """The value that a forecast is the probability of not exceeding."""
    sample: Column = None
    """The name of a draw. The result is a sample from the weighted mixture."""
    pool: Columns = None
    """Groups of series that may learn from one another."""
    context: Columns = None
    """What may change whom to trust, and is known in advance, such as a promotion."""
    row_weight: Column = None
    """How much each item counts in learning and in scores, such as its price."""
    columns: Annotated[list[str] | None, Parameter(group=ROLES, metavar="PATTERN")] = None
    """What the forecasts' headers say, such as {expert}_q{level} or {expert}{category}."""
    experts: Columns = None
    """Use only these experts."""
    ignore: Columns = None
    """Leave out these columns or experts."""
    keep: Columns = None
    """Pass these columns through to the output."""

    delay: Annotated[str | None, Parameter(group=TIMING, metavar="WAIT")] = None
    """Rounds (2), a duration (14d) or a column of either. By default 1, the next round."""
    known: Annotated[str | None, Parameter(group=TIMING, metavar="COL")] = None
    """The earliest time at which a row's outcome may be used."""
    round: Annotated[str | None, Parameter(group=TIMING, metavar="DURATION")] = None
    """Make one round of each such period, such as 1d."""
    latest: Annotated[bool | None, Parameter(group=TIMING, negative="--no-latest")] = None
    """A round takes each expert's latest forecast, or else has its times as items."""
    as_of: Annotated[str | None, Parameter(group=TIMING, metavar="COL")] = None
    """In the outcomes: when each value was published."""

    loss: Annotated[str | None, Parameter(group=METHOD, metavar="NAME")] = None
    """square, absolute, percentage, pinball, log, brier or zero-one."""
    quantile: Annotated[float | None, Parameter(group=METHOD, metavar="LEVEL")] = None
    """Every forecast is this one quantile, such as 0.9. Implies pinball loss."""
    intervals: Annotated[list[str] | None, Parameter(group=METHOD, metavar="80,95")] = None
    """Add intervals that should cover these percentages of the outcomes."""
    shadow: Annotated[list[str] | None, Parameter(group=METHOD, metavar="NAME,NAME")] = None
    """Experts on trial: they are scored, but get no weight."""
    min_experts: Annotated[int | None, Parameter(group=METHOD, metavar="N")] = None
    """Give no forecast where fewer experts than this took part."""

    missing: Annotated[
        list[str] | None, Parameter(group=READING, metavar="CODE", allow_leading_hyphen=True)
    ] = None
    """A code for no value, such as -999. Repeat the flag for more."""
    odds: Annotated[bool | None, Parameter(group=READING)] = None
    """The forecasts are decimal odds, to be read as probabilities."""
    decimal: Annotated[str | None, Parameter(group=READING, metavar="MARK")] = None
    """The decimal mark, . or , for cells such as 1,234."""
    time_format: Annotated[str | None, Parameter(group=READING, metavar="FORMAT")] = None
    """How times are written, such as %d/%m/%Y."""
    time_zone: Annotated[str | None, Parameter(group=READING, metavar="ZONE")] = None
    """The zone of local times, such as Europe/Berlin."""
    first_hour: Annotated[int | None, Parameter(group=READING, metavar="N")] = None
    """Whether a column of hours counts from 0 or from 1."""
    sheet: Annotated[list[str] | None, Parameter(group=READING, metavar="NAME")] = None
    """The workbook's sheet with the forecasts. Repeat the flag to stack several."""
    outcomes_sheet: Annotated[list[str] | None, Parameter(group=READING, metavar="NAME")] = None
    """The workbook's sheet with the outcomes."""
    encoding: Annotated[str | None, Parameter(group=READING, metavar="NAME")] = None
    """A text file's encoding, such as cp1250."""

    def resolve_loss(self) -> "str | Loss | None":
        from hedgerow.losses import Pinball

        if self.quantile is None:
            return self.loss
        if self.loss not in (None, "pinball") or self.level:
            raise InputError("--quantile means pinball loss at one level. Drop --loss and --level.")
        return Pinball(self.quantile)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class RuleFlags:
    """Which rule sets the weights."""

    rule: Annotated[str | None, Parameter(group=METHOD, metavar="NAME")] = None
    """The rule, by default auto. `hedgerow rules` lists them."""
    param: Annotated[list[str] | None, Parameter(group=METHOD, metavar="NAME=VALUE")] = None
    """A setting of the rule, such as alpha=0.05. Repeat the flag for more."""
    threads: Threads = None
    """How many threads to use. By default, one for each core."""

    def resolve(self) -> "Rule":
        from hedgerow import rules

        return rules.resolve(self.rule or "auto", **dict(map(_setting, self.param or ())))


def split_names(values: list[str] | None, whole: Container[str] = ()) -> list[str] | None:
    """Split a flag's values at commas, except those that are among the names in `whole`."""
    if values is None:
        return None
    parts = (part for value in values for part in ([value] if value in whole else value.split(",")))
    return [part.strip() for part in parts if part.strip()]


def _setting(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not (name and equals):
        raise InputError(f"--param takes NAME=VALUE, such as alpha=0.05, not {text!r}.")
    literal = value.capitalize() if value.lower() in ("true", "false", "none") else value
    try:
        return name.replace("-", "_"), ast.literal_eval(literal)
    except (ValueError, SyntaxError):
        return name.replace("-", "_"), value

"""The "Alert:" lines, and the alerts that stop a run."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from hedgerow.analysis.alerts.checks import KINDS
from hedgerow.cli.terminal import say
from hedgerow.errors import InputError

if TYPE_CHECKING:
    from hedgerow.tables.alerts import Noticed

_MOST_LINES = 12


class AlertError(Exception):
    """Rolls a run back, for alerts that the user said should stop it."""


def kinds_of(fail_on: Sequence[str] | None) -> set[str]:
    kinds = {word.strip().lower() for given in fail_on or () for word in given.split(",")}
    if unknown := sorted(kinds - {*KINDS, "any"}):
        raise InputError(f"--fail-on has no kind {unknown[0]!r}. Use any, or {', '.join(KINDS)}.")
    return set(KINDS) if "any" in kinds else kinds


def show(noticed: "Noticed", *, is_history: bool = True) -> None:
    """Earlier rounds are mentioned if they are no `history`, as when a missed day is made up."""
    latest, earlier = noticed.latest, noticed.table.height - noticed.latest.height
    if latest.height:
        say()
    for kind, message in latest.select("kind", "message").head(_MOST_LINES).rows():
        say(f"Alert: {message} [{kind}]", style="bold red")
    if latest.height > _MOST_LINES:
        say(f"There are {latest.height + earlier:,} alerts in all. --alerts FILE writes them.")
    elif earlier and not is_history:
        say(f"This run's earlier rounds had alerts, {earlier:,} in all. --alerts FILE writes them.")

"""Talking to the user, on standard error. Nothing here reads users' text as markup."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from datetime import datetime, time
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table

from hedgerow import progress

if TYPE_CHECKING:
    from rich.progress import Progress

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_CELL_WIDTH = 40
_PIPE_WIDTH = 160


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """That nobody reads the summary to its end is no reason to withhold the files."""
        if not self.stderr:
            raise BrokenPipeError
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())


def console(*, stderr: bool = True) -> Console:
    """A console that leaves colour out of pipes and honours NO_COLOR."""
    screen = _Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not screen.is_terminal:
        screen.width = max(screen.width, _PIPE_WIDTH)
    return screen


def say(text: str = "", style: str | None = None, *, stderr: bool = True) -> None:
    """Print text unwrapped, so that a suggested command can be copied whole."""
    console(stderr=stderr).print(_printable(text), style=style, soft_wrap=True)


def heading(text: str) -> None:
    say(f"\n{text}", style="bold")


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print an indented table, with numbers rounded and set to the right."""
    rows = list(rows)
    table = Table(box=None, header_style="dim", padding=(0, 0, 0, 2), show_header=any(header))
    for at, name in enumerate(header):
        numeric = any(isinstance(row[at], int | float) for row in rows)
        table.add_column(cell(name), justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(cell, row))
    console().print(table)


def cell(value: object) -> str:
    """A value on one short line."""
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e5 <= abs(value) < 1e12 else f"{value:.5g}"
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    text = " ".join(_printable(str(value)).split())
    return text if len(text) <= _CELL_WIDTH else f"{text[: _CELL_WIDTH - 3]}..."


@contextmanager
def showing_progress() -> Iterator["Progress"]:
    """Announce compiling, and draw a bar on a terminal, while the block works."""
    from rich.progress import Progress

    screen = console()
    bar = Progress(console=screen, transient=True, redirect_stdout=False)
    task = bar.add_task("Reading", total=None)
    announced = False

    def watch(stage: progress.Stage, done: int, total: int) -> None:
        nonlocal announced
        if stage == "running" and done < total:
            bar.update(task, description="Combining", completed=done, total=total)
        elif stage == "running":  # A bar that stood at 100% would seem to hang.
            bar.update(task, description="Finishing", completed=0)
            bar.tasks[0].total = None
        elif not announced:
            bar.update(task, description="Compiling")
            announced = True
            say("Compiling, once for each rule and loss. Later runs start at once.", "dim")

    with bar if screen.is_terminal else nullcontext(), progress.watching(watch):
        yield bar


def _printable(text: str) -> str:
    """Spell out control characters, with which a name could repaint the screen."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)

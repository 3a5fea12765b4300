"""The list of commands, and the one place where an error becomes a message."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from cyclopts import App, CycloptsError, Parameter

from hedgerow.cli import alerting, terminal
from hedgerow.cli.combine import combine
from hedgerow.cli.compare import compare
from hedgerow.cli.compile import compile_ahead
from hedgerow.cli.demo import demo
from hedgerow.cli.evaluate import evaluate
from hedgerow.cli.explain import explain
from hedgerow.cli.hub import hub
from hedgerow.cli.rules import rules
from hedgerow.cli.state import state
from hedgerow.errors import InputError, MissingExtraError

MISTAKE, STOPPED, PIPE_CLOSED = 2, 3, 141

app = App(
    name="hedgerow",
    help="Merge many forecasts into one, learning whom to trust as outcomes arrive.",
    help_format="plaintext",
    version=lambda: import_module("importlib.metadata").version("hedgerow"),
    default_parameter=Parameter(negative=(), show_default=False),
    result_action="return_none",
    suppress_keyboard_interrupt=False,
)
for command in (combine, compare, evaluate, hub, state, explain, rules, demo):
    app.command(command)
app.command(compile_ahead, name="compile")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # Not every locale can spell the rules' bounds.
        sys.stdout.reconfigure(errors="replace")
    try:
        app(arguments, print_error=False, exit_on_error=False)
    except CycloptsError as error:
        return _fail(f"{error} See --help.")
    except (InputError, MissingExtraError) as error:
        return _fail("\n".join([str(error), *getattr(error, "__notes__", ())]))
    except alerting.AlertError as stop:
        terminal.say(f"\n{stop}")
        return STOPPED
    except ImportError as error:  # As when too little memory is left to map a library.
        return _fail(f"A library could not be loaded: {error}")
    except MemoryError:  # There may be too little left to make a console.
        sys.stderr.write(
            "Error: Out of memory. Split the input by series, or run with more memory.\n"
        )
        return MISTAKE
    except BrokenPipeError:
        # Python flushes standard output once more on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    return 0


def _fail(message: str) -> int:
    terminal.say(f"Error: {message}", style="red")
    return MISTAKE

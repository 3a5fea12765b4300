"""Runs the examples on a page of the manual, and compares what they print with what it shows.

A page's examples run in order, in this process, in one folder and one namespace.

- A `python` block is run. What it prints is shown in a `text` block straight after it.
- In a `console` block, each `$ command` is followed by what it prints, on both streams. A command
  may fail only if the page shows its `Error:` or goes on with `$ echo $?`.
- A block with `title="NAME"` is saved under that name.
- In what is shown, `...` stands for any text, and the UTC time of a run for any other.
"""

import io
import math
import re
import shlex
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from hedgerow.cli import main

EXAMPLE = re.compile(
    r"^```python\n(?P<python>.*?)^```\n(?P<printed>\n```text\n(?P<shown>.*?)^```\n)?"
    r"|^```console\n(?P<console>.*?)^```\n"
    r'|^```\w+ title="(?P<name>[^"]+)"\n(?P<content>.*?)^```\n',
    re.DOTALL | re.MULTILINE,
)
_COMMAND = re.compile(r"^\$ (?P<line>(?:.*\\\n)*.*)\n(?P<shown>(?:(?!\$ ).*\n)*)", re.MULTILINE)
#: Whether this is said depends on what the machine has run before.
_COMPILING = re.compile(r"^Compiling .*\n", re.MULTILINE)
_DECIMAL = re.compile(r"-?\d+\.\d+(?:e[-+]?\d+)?")
_CLOCK = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\+00:00")
_PIECE = re.compile(rf"\.\.\.|{_CLOCK.pattern}|{_DECIMAL.pattern}|\s+|([─═╌])\1*|.")
_GAP = "..."
_GAP_LINE = re.compile(r"^ *\.\.\.\n", re.MULTILINE)


class Output(NamedTuple):
    """What an example printed, and where on the page it belongs."""

    source: str
    shown: str
    printed: str
    span: tuple[int, int]
    fenced: bool

    def agrees(self) -> bool:
        """Spacing may differ, and so may the last digits, as they do on another processor."""
        found = self._decimals()
        return found is not None and all(
            math.isclose(float(shown), float(printed), rel_tol=1e-4, abs_tol=1e-9)
            for shown, printed in zip(_DECIMAL.findall(self.shown), found, strict=True)
        )

    def refreshed(self) -> str:
        """What the page should say. An excerpt stays one."""
        text = re.sub(r"(?m)^\$ ", " $ ", self.printed)  # Or it would be read as a command.
        if _GAP in self.shown and (found := self._decimals()) is not None:
            text = _DECIMAL.sub(lambda _: found.pop(0), self.shown)
        elif _GAP_LINE.search(self.shown) and text:
            text = _excerpt(text.splitlines(keepends=True), like=self.shown)
        return f"\n```text\n{text}```\n" if self.fenced and text else text

    def _decimals(self) -> list[str] | None:
        """The numbers printed where decimals are shown, provided that the rest is the same."""
        pattern = "".join(_pattern(piece) for piece in _PIECE.finditer(self.shown))
        match = re.fullmatch(rf"\s*+{pattern}\s*", self.printed, re.DOTALL)
        return list(match.groups()) if match else None


def _excerpt(lines: list[str], like: str) -> str:
    """The runs of lines that begin and end most like the parts of an older excerpt."""

    def nearest(line: str, start: int) -> int:
        likeness = [SequenceMatcher(None, line.split(), new.split()).ratio() for new in lines]
        return max(range(start, len(lines)), key=likeness.__getitem__, default=start)

    parts, kept, end = _GAP_LINE.split(like), [], 0
    for at, part in enumerate(parts):
        if old := part.strip().splitlines():
            start = nearest(old[0], end) if at > 0 else 0
            end = nearest(old[-1], start) + 1 if at < len(parts) - 1 else len(lines)
        kept.append("".join(lines[start:end]) if old else "")
    return f"{_GAP}\n".join(kept)


def _pattern(piece: re.Match) -> str:
    if piece[0] == _GAP:
        return ".*?"
    if _CLOCK.fullmatch(piece[0]):
        return _CLOCK.pattern
    if piece[0].isspace():
        return r"\s*+"
    if _DECIMAL.fullmatch(piece[0]):
        return r"(?<![-\d.])(-?\d++(?:\.\d++)?+(?:e[-+]?\d+)?)"
    return f"{piece[1]}++" if piece[1] else re.escape(piece[0])


def run(page: str) -> list[Output]:
    """Run a page's examples in the current folder."""
    namespace = {"__name__": "__main__"}
    outputs = []
    for block in EXAMPLE.finditer(page):
        if block["name"]:
            Path(block["name"]).parent.mkdir(parents=True, exist_ok=True)
            Path(block["name"]).write_text(block["content"], encoding="utf-8")
        elif block["python"]:
            printed, _ = _capture(exec, block["python"], namespace)
            span = block.span("printed") if block["printed"] else (block.end(), block.end())
            outputs.append(Output(block["python"], block["shown"] or "", printed, span, True))
        else:
            outputs.extend(_session(page, *block.span("console")))
    return outputs


def refresh(page: str, outputs: list[Output]) -> str:
    for output in reversed(outputs):
        start, end = output.span
        page = page[:start] + output.refreshed() + page[end:]
    return page


def _session(page: str, start: int, end: int) -> Iterator[Output]:
    status = 0
    for command in _COMMAND.finditer(page, start, end):
        line, shown = command["line"], command["shown"]
        printed, status = _capture(_shell, shlex.split(line.replace("\\\n", " ")), status)
        meant = "Error:" in shown or page.startswith("$ echo $?", command.end())
        assert status == 0 or meant, f"{line}\n{printed}"
        yield Output(line, shown, printed, command.span("shown"), False)


def _shell(words: list[str], last_status: int) -> int:
    match words:
        case ["hedgerow", *arguments]:
            return main(arguments)
        case ["cat", name]:
            print(Path(name).read_text(encoding="utf-8"))
        case ["head" | "tail" as end, "-n", count, name]:
            lines = Path(name).read_text(encoding="utf-8").splitlines()
            print(*lines[: int(count)] if end == "head" else lines[-int(count) :], sep="\n")
        case ["echo", "$?"]:
            print(last_status)
        case _:
            raise AssertionError(f"{shlex.join(words)} is not run here. Put it in a `sh` block.")
    return 0


def _capture(function: Callable, *arguments: object) -> tuple[str, int]:
    """What a terminal would show, and the function's result."""
    screen = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    with redirect_stdout(screen), redirect_stderr(screen):
        result = function(*arguments)
    text = _COMPILING.sub("", screen.buffer.getvalue().decode()).rstrip().lstrip("\r\n")
    return "".join(f"{line.rstrip()}\n" for line in text.splitlines()), result

"""Checks the examples in the manual, a page at a time, and those in docstrings.

`REFRESH_DOCS=1 pytest tests/test_docs.py` rewrites the outputs that the pages show.
"""

import doctest
import os
import re
from pathlib import Path

import polars as pl
import pytest

from hedgerow.cli.app import app
from tests import manual

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
LINK = re.compile(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)")
CODE = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)
WITH_EXAMPLES = [page for page in PAGES if manual.EXAMPLE.search(page.read_text(encoding="utf-8"))]
NEED_NIXTLA = ("retailer.md", "totals.md")
WITH_DOCTESTS = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("src/**/*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples_print_what_is_shown(page, tmp_path, monkeypatch):
    if page.name in NEED_NIXTLA:
        pytest.importorskip("statsforecast", reason="needs statsforecast: run `make test-nixtla`")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    text = page.read_text(encoding="utf-8")
    with pl.Config():
        outputs = manual.run(text)
    if os.environ.get("REFRESH_DOCS"):
        page.write_text(manual.refresh(text, outputs), encoding="utf-8")
        return
    for output in outputs:
        assert output.agrees(), f"{output.source}\nprints\n{output.printed}\nnot\n{output.shown}"


@pytest.mark.parametrize(
    ("shown", "printed", "agrees"),
    [
        ("loss 0.333333\n", "loss  0.33333334\n", True),
        ("┌──┐\n0.0\n", "┌─────┐\n-1e-17\n", True),
        ("a\n...\nd 1.5\n", "a\nb 2.5\nc\nd 1.5\n", True),
        ("loss 0.333\n", "loss 0.334\n", False),
        ("...\n1.5\n", "-1.5\n", False),
        ("20240101\n", "20240102\n", False),
        ("a\n", "a\nb\n", False),
        ("", "a\n", False),
    ],
)
def test_only_rounding_and_spacing_may_differ(shown, printed, agrees):
    assert manual.Output("", shown, printed, (0, 0), False).agrees() is agrees


def test_refreshing_fills_in_outputs_and_keeps_excerpts():
    page = "```python\nprint('a\\nb', 1 / 4)\n```\n{}\n```console\n$ echo $?\n{}```\n"
    for before, after in [
        ("", "\n```text\na\nb 0.25\n```\n"),
        ("\n```text\n...\nb 0.5\n```\n", "\n```text\n...\nb 0.25\n```\n"),
        ("\n```text\n...\nb 7%\n```\n", "\n```text\n...\nb 0.25\n```\n"),
    ]:
        stale = page.format(before, "")
        assert manual.refresh(stale, manual.run(stale)) == page.format(after, "0\n")


def prose(page):
    return CODE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in LINK.findall(prose(page)):
        target = page.parent / (name or page.name)
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


@pytest.mark.parametrize("command", [name for name in app if not name.startswith("-")])
def test_the_manual_names_every_command_and_flag(command):
    text = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md"))
    assert f"`hedgerow {command}" in (ROOT / "docs/command-line.md").read_text(encoding="utf-8")
    named = {*re.findall(r"(?<!\w)--?[a-z-]+", text)}
    named |= {f"--{option.replace('_', '-')}" for option in re.findall(r"`(\w+)`", text)}
    arguments = app[command].assemble_argument_collection()
    flags = [argument.names for argument in arguments if argument.show]
    assert [names for names in flags if names[0].startswith("-") and not named & {*names}] == []


@pytest.mark.parametrize("name", WITH_DOCTESTS)
def test_docstring_examples(name):
    failed, attempted = doctest.testmod(pytest.importorskip(name, exc_type=ImportError))
    assert attempted
    assert not failed

"""The short summary that a notebook shows. It needs no extra."""

from collections.abc import Iterable
from html import escape

import numpy as np

from hedgerow.errors import InputError
from hedgerow.report.finished import source_of
from hedgerow.report.source import Source
from hedgerow.report.story.rivals import forecasts_of_rivals
from hedgerow.report.story.scope import Scope
from hedgerow.report.wording import figure, shares
from hedgerow.reportable import Reportable
from hedgerow.tables.wording import counted

_HEADER = ("against", "forecasts", "its loss", "combined loss")


def summary(shown: Reportable) -> str | None:
    """None leaves the notebook to show the plain `repr`."""
    try:
        source = source_of(shown)
    except InputError:
        return None
    method = f"{source.trace.program.rule.name}, {source.measure}"
    sizes = f"{counted(len(source.experts), 'expert')}, {len(source.series_names):,} series"
    lines = [f"Trusted now: {shares(Scope(source).leaders)}", *source.notes]
    # A notebook reads text between dollar signs as mathematics, unless told not to.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><b>{escape(method)}</b>: {sizes}'
        f"{_table(source.scoring)}{_tags('p', lines)}</div>"
    )


def _table(source: Source) -> str:
    """Without the contests' intervals, which need SciPy."""
    card, body = source.card, ""
    for name, said in forecasts_of_rivals(source).items():
        scores = card.totals([(np.zeros(len(said), int), card.judge(said))], 1)
        row = name, *(scores[score].item() for score in ("forecasts", "loss", "combined_loss"))
        body += f"<tr>{_tags('td', map(figure, row))}</tr>"
    if not body:
        return "<p>No forecast has an outcome yet.</p>"
    return f"<table><tr>{_tags('th', _HEADER)}</tr>{body}</table>"


def _tags(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)

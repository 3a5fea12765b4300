"""The short summary that a notebook shows. It needs no extra."""

from html import escape

from hedgerow.errors import InputError
from hedgerow.report.finished import Finished, source_of
from hedgerow.report.source import Source
from hedgerow.report.story.rivals import contests
from hedgerow.report.story.scope import Scope
from hedgerow.report.story.trust import leaders
from hedgerow.report.wording import figure, shares
from hedgerow.tables.wording import counted

_HEADER = ("against", "forecasts", "its loss", "combined loss")


def summary(shown: Finished) -> str | None:
    """None leaves the notebook to show the plain `repr`."""
    try:
        source = source_of(shown)
    except InputError:
        return None
    trusted = shares(leaders(Scope(source)))
    method = f"{source.rule.name}, {source.measure}"
    sizes = f"{counted(len(source.experts), 'expert')}, {len(source.series_names):,} series"
    lines = [f"Trusted now: {trusted}", *source.notes]
    # A notebook reads text between dollar signs as mathematics, unless told not to.
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><b>{escape(method)}</b>: {sizes}'
        f"{_scores(source.scoring)}{_tags('p', lines)}</div>"
    )


def _scores(source: Source) -> str:
    if not (found := contests(source)):
        return "<p>No forecast has an outcome yet.</p>"
    rows = [(each.name, each.forecasts, each.reference, each.loss) for each in found]
    body = "".join(f"<tr>{_tags('td', list(map(figure, row)))}</tr>" for row in rows)
    return f"<table><tr>{_tags('th', list(_HEADER))}</tr>{body}</table>"


def _tags(tag: str, texts: list[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)

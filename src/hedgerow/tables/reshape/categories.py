"""Categories in headers, which the outcomes tell apart from the experts' names."""

from dataclasses import replace

import polars as pl

from hedgerow.tables.cells.numbers import as_text
from hedgerow.tables.options import several
from hedgerow.tables.reshape.table_input import TableInput
from hedgerow.tables.roles.headers import Headers
from hedgerow.tables.roles.patterns import with_categories

#: A column with more values than this holds no categories.
_MOST_CATEGORIES = 1000


def with_categories_listed(given: TableInput) -> TableInput:
    """Settle what {category} stands for, so that later tables need no outcomes to show it."""
    frame, outcomes, options, _ = given
    if not any("{category}" in pattern for pattern in several(options.columns)):
        return given
    table = frame if outcomes is None else outcomes
    name = Headers(table.columns).find(options.outcome or "outcome")
    if name is None and outcomes is not None:
        name = next((name for name in reversed(table.columns) if name not in frame), None)
    values = pl.Series(dtype=pl.String) if name is None else as_text(table[name])
    words = values.drop_nulls().unique().str.strip_suffix(".0").head(_MOST_CATEGORIES).to_list()
    headers = [header for header in frame.columns if header != name]
    patterns = [with_categories(pattern, headers, words) for pattern in several(options.columns)]
    return given._replace(options=replace(options, columns=patterns))

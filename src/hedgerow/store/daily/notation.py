"""What a table shows about how it writes numbers and dates, for later ones that may not."""

import re
from dataclasses import replace

import polars as pl

from hedgerow.tables.cells.notations import without_clock
from hedgerow.tables.cells.numbers import as_text, shown_decimal_mark
from hedgerow.tables.cells.times import sample
from hedgerow.tables.options import Options, several
from hedgerow.tables.roles.headers import plain

_LABELS = ("time", "target_time", "expert", "series", "item", "pool", "ignore", "keep")
_DAY_AND_MONTH = re.compile(r"\d\d?([-/])\d\d?\1(\d{4}|\d\d)")


def decimal_of(options: Options, *tables: pl.DataFrame | None) -> str | None:
    labels = {plain(n) for role in _LABELS for n in several(getattr(options, role) or role)}
    columns = [c for table in tables if table is not None for c in table]
    text = [c for c in columns if c.dtype == pl.String and plain(c.name) not in labels]
    return shown_decimal_mark(text)


def with_time_format(options: Options, table: pl.DataFrame, time: str) -> Options:
    """With the format of the dates, if they show whether day or month comes first."""
    if options.time_format:
        return options
    for name in filter(table.__contains__, (time, *time.split(","))):
        dates = without_clock(as_text(sample(table[name])))
        if shape := _DAY_AND_MONTH.fullmatch(next(iter(dates), "")):
            mark, year = shape[1], "%Y" if len(shape[2]) == 4 else "%y"
            forms = (mark.join([*order, year]) for order in (("%d", "%m"), ("%m", "%d")))
            fit = [form for form in forms if not dates.str.to_date(form, strict=False).has_nulls()]
            return replace(options, time_format=fit[0]) if len(fit) == 1 else options
    return options

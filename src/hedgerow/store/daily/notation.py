"""What a table shows about how it writes numbers and dates, for later ones that may not."""

import re
from functools import partial

import polars as pl

from hedgerow.tables.cells.numbers import as_text, shown_decimal_mark
from hedgerow.tables.cells.times import parse_times
from hedgerow.tables.options import Options, several
from hedgerow.tables.roles.headers import plain
from hedgerow.tables.rows.clean import Rows

_LABELS = ("time", "target_time", "expert", "series", "item", "pool", "ignore", "keep")
_DAY_AND_MONTH = re.compile(r"\d\d?([-/])\d\d?\1(\d{4}|\d\d)( \d\d?:\d\d)?(:\d\d)?")


def decimal_of(options: Options, *tables: pl.DataFrame | None) -> str | None:
    labels = {plain(n) for role in _LABELS for n in several(getattr(options, role) or role)}
    columns = [c for table in tables if table is not None for c in table]
    text = [c for c in columns if c.dtype == pl.String and plain(c.name) not in labels]
    return shown_decimal_mark(text)


def time_format_of(rows: Rows) -> str | None:
    """Whether day or month comes first, if these times show it. One day's may not."""
    cells = as_text(rows.keys[str(rows.roles.time)].drop_nulls().unique(maintain_order=True))
    if cells.is_empty() or not (shape := _DAY_AND_MONTH.fullmatch(cells[0])):
        return None
    mark, year, clock, seconds = shape.groups()
    rest = "%Y" if len(year) == 4 else "%y"
    rest += (" %H:%M" if clock else "") + (":%S" if seconds else "")
    read, times = partial(cells.str.to_datetime, time_unit="us", strict=False), parse_times(cells)
    forms = [mark.join([*order, rest]) for order in (("%d", "%m"), ("%m", "%d"))]
    forms = [form for form in forms if read(form).equals(times)]
    return forms[0] if len(forms) == 1 else None

"""Empty cells where a series should be named: slips and merged cells, or else a total."""

from collections.abc import Mapping

import polars as pl

from hedgerow.errors import InputError
from hedgerow.tables.cells.codes import changes
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.clean import Rows

#: A series without a name is one of its own if it stands beside the named ones in this share of
#: their rounds.
_MOSTLY = 0.7


def refuse_unnamed_series(rows: Rows, known: Mapping[str, pl.Series] | None = None) -> None:
    """`known` has, by column, the names in earlier tables. They settle if one may be empty."""
    for name in rows.roles.series:
        if not rows.keys[name].has_nulls():
            continue
        item = rows.forecasts.item[changes(rows.forecasts.item)]
        if known is None:
            strays = stray_blanks(rows.keys[item], rows.items["time"][item], name, rows.roles)
        else:
            strays = rows.keys[name][item].is_null() & (not known[name].has_nulls())
        if strays.any():
            row = rows.items["row"][item].filter(strays).sort()[0]
            raise unnamed_series(name, f"row {row + 1}")


def stray_blanks(keys: pl.DataFrame, times: pl.Series, name: str, roles: Roles) -> pl.Series:
    """Which items lack a value in this series column, and may belong with those that have one."""
    others = [keys[other].alias(str(at)) for at, other in enumerate(roles.series) if other != name]
    items = pl.DataFrame([times.alias("time"), keys[name].is_null().alias("blank"), *others])
    blank, family = pl.col("blank"), [pl.lit(0), *(pl.col(column.name) for column in others)]
    items = items.with_columns(beside=blank.any().over(*family, "time"))
    share = pl.col("beside").filter(~blank).mean().over(family)
    return items.select((blank & (share < _MOSTLY)).fill_null(False)).to_series()


def unnamed_series(name: str, where: str) -> InputError:
    return InputError(
        f"Column {name!r} is empty in {where}, which holds a forecast. Fill in its series, also "
        "where a sheet's cells are merged. If it is a series of its own, give it a name."
    )

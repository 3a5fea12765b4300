"""Slips in the names of experts and series: two spellings of one, or an empty cell."""

from collections.abc import Iterable, Mapping

import polars as pl

from hedgerow.errors import InputError
from hedgerow.tables.cells.codes import changes
from hedgerow.tables.cells.numbers import filled
from hedgerow.tables.options import Options, several
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.clean import Rows
from hedgerow.tables.wording import listing

_BARE = pl.col("name").str.normalize("NFKC").str.to_lowercase().str.strip_chars()
_BARE = _BARE.str.strip_suffix(".").str.replace_all(r"\s+", " ").alias("bare")
#: A series without a name is one of its own if it stands beside the named ones in this share of
#: their rounds.
_MOSTLY = 0.7


def refuse_lookalikes(
    frame: pl.DataFrame,
    rows: Rows,
    options: Options,
    known: Mapping[str, pl.Series] | None = None,
) -> None:
    """Two such names are different only if both have a row for the same forecast.

    `known` has, by column, the names that earlier tables have settled.
    """
    roles = rows.roles
    spelt = {name: rows.keys[name] for name in (*roles.series, *roles.item)}
    if roles.expert is not None and options.experts is None:
        spelt = {roles.expert: pl.Series(rows.names, dtype=pl.String), **spelt}
    for name, values in spelt.items():
        if frame.schema[name] not in (pl.String, pl.Categorical, pl.Enum):
            continue
        settled = (known or {}).get(name, values[:0]).cast(pl.String)
        names = values.cast(pl.String).append(settled)
        if names.n_unique() < 2:
            continue
        alike = filled(names.unique()).to_frame("name").with_columns(_BARE)
        if alike["bare"].n_unique() == alike.height:
            continue
        is_new = (~pl.col("name").is_in(settled.implode())).any().over("bare")
        alike = alike.filter(~pl.col("name").is_in(several(options.ignore))).sort("name")
        alike = alike.filter(pl.col("bare").is_duplicated(), is_new)
        if alike.height:
            alike = alike.filter(~pl.col("bare").is_in(_side_by_side(frame, name, roles).implode()))
        for bare in alike["bare"].head(1):
            raise lookalikes(name, alike.filter(bare=bare)["name"])


def lookalikes(column: str, names: Iterable[str]) -> InputError:
    return InputError(
        f"Column {column!r} has {listing(names)}, which look alike. If they are one, spell it one "
        "way. If not, make them differ by more."
    )


def _side_by_side(frame: pl.DataFrame, name: str, roles: Roles) -> pl.Series:
    """The bare names of which two spellings have rows that agree in every other key."""
    others = {*roles.keys, *several(roles.expert), *several(roles.cell)} - {name}
    keys = [frame[other].alias(str(at)) for at, other in enumerate(others)]
    rows = pl.DataFrame([frame[name].cast(pl.String).alias("name"), *keys]).with_columns(_BARE)
    rows = rows.with_row_index() if roles.time is None else rows
    spellings = rows.group_by(pl.exclude("name")).agg(pl.col("name").n_unique())
    return spellings.filter(pl.col("name") > 1)["bare"].unique()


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

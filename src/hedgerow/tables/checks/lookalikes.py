"""Names that may be one, mistyped, such as arima and Arima."""

from collections.abc import Iterable, Mapping

import polars as pl

from hedgerow.errors import InputError
from hedgerow.tables.cells.numbers import filled
from hedgerow.tables.options import Options, several
from hedgerow.tables.roles.resolve import Roles
from hedgerow.tables.rows.clean import Rows
from hedgerow.tables.wording import listing

_BARE = pl.col("name").str.normalize("NFKC").str.to_lowercase().str.strip_chars()
_BARE = _BARE.str.strip_suffix(".").str.replace_all(r"\s+", " ").alias("bare")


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

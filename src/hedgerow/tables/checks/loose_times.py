"""Logs of forecasts that would be combined alone, or taught an outcome that is still open."""

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.tables.cells.codes import changes, constant, encode, group
from hedgerow.tables.options import Options, spell
from hedgerow.tables.rows.clean import Rows
from hedgerow.tables.wording import place

#: Experts never meet if there are fewer forecasts than this for each item, on average.
_ALONE = 1.1
#: They take turns if this share of the items follows another expert's forecast of the same thing.
_TURNS = 0.25


def refuse_experts_who_never_meet(rows: Rows, options: Options) -> None:
    roles, forecasts = rows.roles, rows.forecasts
    if (
        roles.round is not None
        or options.latest is False
        or rows.items["time"].dtype != pl.Datetime
    ):
        return
    first = changes(forecasts.item)
    if np.count_nonzero(forecasts.starts) >= _ALONE * np.count_nonzero(first):
        return
    item = forecasts.item[first]
    # Without a target, only its outcome shows that a thing is the same.
    log = rows.items[item].select(
        "time",
        same="target_time" if roles.target_time else "outcome",
        thing=pl.Series(_things(rows)[item]),
        expert=pl.Series(forecasts.expert[first]),
        item=pl.Series(item),
    )
    log = log.sort("thing", *["same"] * bool(roles.target_time), "time")
    thing, same, expert = (pl.col(n) == pl.col(n).shift() for n in ("thing", "same", "expert"))
    turns = log.with_columns(before=pl.col("item").shift()).filter(thing, same, ~expert)
    if turns.height >= _TURNS * log.height:
        one, other = (place(rows.keys, roles.keys, turns[name][0]) for name in ("before", "item"))
        raise InputError(
            f"The experts forecast the same things at different times, as for {one} and {other}, "
            f"so each would be combined alone. Gather them with {spell('round', '1w')} or another "
            "length. If each time is a round of its own, say latest=False (--no-latest)."
        )


def refuse_open_questions(rows: Rows, options: Options) -> None:
    """A question that is forecast round after round is not settled by the next of them."""
    roles = rows.roles
    ways = (roles.target_time, roles.known, roles.delay, roles.delay_column, roles.as_of)
    if (
        not options.latest
        or any(way is not None for way in ways)
        or not (roles.series or roles.item)
    ):
        return
    log = rows.items.select("time", "outcome", thing=pl.Series(_things(rows))).with_row_index()
    counts = log.drop_nulls().group_by("thing").agg(pl.n_unique("time", "outcome"), pl.min("index"))
    again = counts.filter(pl.col("time") > 1)
    if again.height and (again["outcome"] == 1).all():
        where = place(rows.keys, [*roles.series, *roles.item], again["index"].sort()[0])
        raise InputError(
            f"Several rounds forecast {where}, and all have one outcome, which later ones would "
            f"learn. Say when it became known, with {spell('known')} or {spell('target_time')}. If "
            f"each round has its own, known by the next, say {spell('delay', 1)}."
        )


def _things(rows: Rows) -> np.ndarray:
    keys = (encode(rows.keys[name]) for name in (*rows.roles.series, *rows.roles.item))
    return group(constant(rows.keys.height), *keys).label

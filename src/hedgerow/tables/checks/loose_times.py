"""Logs of forecasts that would be combined alone, or taught an outcome that is still open."""

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.tables.cells.codes import Indexes, changes, constant, encode, group
from hedgerow.tables.options import Options, spell
from hedgerow.tables.rows.clean import Rows
from hedgerow.tables.wording import place

#: Experts are alone if there are fewer forecasts than this for each item, on average.
_ALONE = 1.1
#: They take turns if this share of the items follows other experts' forecasts of the same thing.
_TURNS = 0.25


def refuse_experts_who_never_meet(rows: Rows, options: Options) -> None:
    roles, forecasts = rows.roles, rows.forecasts
    has_rounds, is_dated = roles.round is not None, rows.items["time"].dtype == pl.Datetime
    if not is_dated or options.latest is False or (has_rounds and not options.latest):
        return
    first = changes(forecasts.item)
    items = np.count_nonzero(first)
    leaders = np.zeros(rows.items.height, np.int32)
    leaders[forecasts.item[first]] = forecasts.expert[first]
    # An item whose first expert is not the commonest one is in at most two pairs that differ.
    if 2 * (items - np.bincount(forecasts.expert[first]).max(initial=0)) < _TURNS * items:
        return
    pairs = _successive(rows, forecasts.item[first])
    if np.count_nonzero(leaders[pairs["item"]] != leaders[pairs["before"]]) < _TURNS * items:
        return  # Items whose first experts are the same have met.
    starts = forecasts.starts
    said = pl.DataFrame({"item": forecasts.item[starts], "expert": forecasts.expert[starts]})
    met = pairs.join(said, "item").join(said.rename({"item": "before"}), ["before", "expert"])
    turns = pairs.join(met, "item", "anti", maintain_order="left")
    alone = said.height < _ALONE * items and not has_rounds
    if turns.height >= _TURNS * items and (alone or turns.height >= max(0.9 * pairs.height, 2)):
        one, other = (place(rows.keys, roles.keys, turns[name][0]) for name in ("before", "item"))
        remedy = f"Gather them with {spell('round', '1w')} or another length."
        if has_rounds:
            remedy = "Rounds follow the calendar, with weeks from Monday. Date each round alike."
        raise InputError(
            f"The experts forecast the same things in different rounds ({one}, and {other}), so "
            f"they would not be combined. {remedy} If that is meant, say {spell('latest', False)}."
        )


def _successive(rows: Rows, item: Indexes) -> pl.DataFrame:
    """Each of these items that forecasts the same thing as an earlier one, and that one."""
    # Without a target, only its outcome shows that a thing is the same.
    same = "target_time" if rows.roles.target_time else "outcome"
    log = rows.items[item].select(
        "time", same, thing=pl.Series(_things(rows)[item]), item=pl.Series(item)
    )
    log = log.sort("thing", *[same] * bool(rows.roles.target_time), "time")
    follows = [pl.col(name) == pl.col(name).shift() for name in ("thing", same)]
    return log.with_columns(before=pl.col("item").shift()).filter(follows).select("before", "item")


def refuse_open_questions(rows: Rows, options: Options) -> None:
    """A question that is forecast round after round is not settled by the next of them."""
    roles = rows.roles
    if not options.latest or roles.says_how_late or not (roles.series or roles.item):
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

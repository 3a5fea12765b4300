"""Rounds from loose times, in which each expert's latest forecast of an item counts."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.tables.cells.codes import Codes, Indexes, encode, group, standing_for
from hedgerow.tables.cells.numbers import blanked
from hedgerow.tables.cells.times import dated, parse_times, read_span
from hedgerow.tables.options import Options, several, spell
from hedgerow.tables.roles.resolve import Roles, resolve
from hedgerow.tables.rows.experts import holds_forecast
from hedgerow.tables.rows.items import round_spans

#: The first rounds, with about this many forecasts, show whether the experts share their times.
_EARLY_CELLS = 100_000


def with_latest_settled(frame: pl.DataFrame, options: Options, outcome: str | None) -> Options:
    """Settle what the times within a round are, since a later table may be too short to show it."""
    if options.round is not None and options.latest is None:
        with suppress(InputError):  # The table's mistakes are reported when it is read.
            own = replace(options, outcome=outcome, known=None, as_of=None)
            latest = are_loose(frame, resolve(frame, own, later=True), options)
            return replace(options, latest=latest)
    return options


def latest_forecasts(
    frame: pl.DataFrame, roles: Roles, options: Options, notes: list[str]
) -> pl.DataFrame:
    """The table with one time for each item of a round, its last, and no superseded forecast."""
    if roles.round is None or not (roles.target_time if options.latest is None else options.latest):
        return frame
    if roles.target_time is None and roles.time in dict(roles.joined):
        raise InputError(
            f"The experts do not share their times, so {roles.time!r} cannot match the outcomes. "
            f"Match them by {spell('target_time')} or {spell('item')}. If each time is an item of "
            f"its own, say {spell('latest', False)}."
        )
    time, round_ = _times(frame, roles, options)
    if time.max() + 1 == round_.size:  # Each round has one time.
        return frame
    item = _items(frame, round_, roles, options)
    last = _greatest(time, item)
    if (time == last).all():
        return frame
    own = group(item, encode(frame[roles.expert])).codes if roles.expert else item
    columns = defaultdict(list)
    for name, meaning in roles.forecasts.items():
        columns[meaning.expert].append(name)
    for names in columns.values():
        spoke = np.logical_or.reduce([holds_forecast(frame[name], options) for name in names])
        earlier = spoke & (time < _greatest(np.where(spoke, time, -1), own))
        frame = frame.with_columns(blanked(frame[name], earlier) for name in names)
    notes.append("Each round took each expert's latest forecast of an item.")
    rows = _greatest(np.where(time == last, np.arange(frame.height, dtype=np.int32), -1), item)
    return frame.with_columns(frame[rows, several(roles.time, roles.parts(roles.time))])


def are_loose(frame: pl.DataFrame, roles: Roles, options: Options) -> bool | None:
    """Whether each expert's latest forecast counts.

    None unless some round has several experts and several times.
    """
    if roles.target_time is not None:
        return True
    if not roles.forecasts:
        return None
    time, round_ = _times(frame, roles, options)
    cells = np.bincount(round_.values).cumsum() * len(roles.forecasts)
    early = round_.values <= np.searchsorted(cells, _EARLY_CELLS)
    frame, round_ = frame.filter(early), Codes(round_.values[early], round_.size)
    keys = pl.DataFrame({"item": _items(frame, round_, roles, options).values, "time": time[early]})
    keys = keys.with_columns(outcome=frame.get_column(str(roles.outcome), default=None))
    spoke = pl.concat(
        keys.with_columns(
            expert=frame[roles.expert] if roles.expert else pl.lit(meaning.expert)
        ).filter(holds_forecast(frame[name], options))
        for name, meaning in roles.forecasts.items()
    )
    experts, times = pl.col("expert").n_unique(), pl.col("time").n_unique()
    spoke = spoke.with_columns(shared=2 * experts.over("item", "time") > experts.over("item"))
    items = spoke.group_by("item").agg(
        telling=(experts > 1) & (times > 1),
        # Times with outcomes of their own are different things, whoever forecast them.
        loose=(pl.col("time").filter("shared").n_unique() < 2)
        & (pl.col("outcome").drop_nulls().n_unique() < 2),
    )
    loose = items["loose"].filter(items["telling"])
    return 2 * loose.sum() > len(loose) if len(loose) else None


def _times(frame: pl.DataFrame, roles: Roles, options: Options) -> tuple[Indexes, Codes]:
    """Per row: the rank of its time, and its round."""
    written = frame[str(roles.time)]
    distinct = group(encode(written))
    cells = written.gather(distinct.first)
    with standing_for(written, cells):
        spans = read_span(dated(cells, options.time_format), "time", options)
    time, round_ = encode(spans["time"]), encode(round_spans(spans, roles)["time"])
    return time.values[distinct.label], Codes(round_.values[distinct.label], round_.size)


def _items(frame: pl.DataFrame, round_: Codes, roles: Roles, options: Options) -> Codes:
    keys = [frame[name] for name in (*roles.series, *roles.item)]
    if roles.target_time is not None:
        keys.append(parse_times(frame[roles.target_time], time_format=options.time_format))
    return group(round_, *map(encode, keys)).codes


def _greatest(values: Indexes, groups: Codes) -> Indexes:
    """Per row: the greatest value in its group."""
    greatest = np.full(groups.size, -1, np.int32)
    np.maximum.at(greatest, groups.values, values)
    return greatest[groups.values]

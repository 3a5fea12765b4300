"""Laying forecasts out as the engine's rounds."""

import numpy as np

from hedgerow.engine.panel import Panel
from hedgerow.shapes import Flags, Integers, Narrow, narrowed, offsets
from hedgerow.tables.cells.codes import Codes, Indexes, arrange, changes, grouped, run_numbers
from hedgerow.tables.checks.limits import check_cells
from hedgerow.tables.rows.clean import Rows
from hedgerow.tables.rows.experts import models_of
from hedgerow.tables.schedule import Scheduled


def pack(rows: Rows, schedule: Scheduled) -> Panel:
    item = schedule.item
    series = rows.items["series"].to_numpy()[item]
    opens_series, opens_round = changes(series), changes(series, schedule.clock)
    item_start = np.append(np.flatnonzero(opens_round), len(item))
    round_of, place_of = np.zeros((2, rows.items.height), np.int32)
    round_of[item] = run_numbers(opens_round)
    place_of[item] = np.arange(len(item)) - item_start[round_of[item]]

    seat, roster, widths = _seated(rows, round_of, len(item_start) - 1)
    clock = schedule.clock[opens_round]
    listed = _listed(rows, roster, clock, widths)
    roster = _renumbering(listed, len(rows.names))[roster]
    pools = rows.items["pool"].to_numpy()[item[opens_series]]
    return Panel(
        names=[rows.names[code] for code in listed],
        pool=np.unique(pools, return_inverse=True)[1],
        series=run_numbers(opens_series)[opens_round].astype(np.int64),
        clock=clock,
        item_start=item_start,
        roster_start=offsets(widths),
        forecasts=_blocks(rows, seat, round_of, place_of, np.diff(item_start), widths),
        roster=roster,
        outcomes=rows.items["outcome"].to_numpy()[item],
        due=schedule.due,
        columns=rows.columns.count,
        displaced=_displaced(item, opens_round),
    )


def _displaced(item: Integers, opens_round: Flags) -> Integers | None:
    """When an outcome will be known must not show in the order in which a rule sees items."""
    if (opens_round[1:] | (item[1:] > item[:-1])).all():
        return None
    by_keys, places = np.lexsort((item, run_numbers(opens_round))), np.arange(len(item))
    places[by_keys] = places.copy()
    return places - np.arange(len(item))


def _seated(rows: Rows, round_of: Indexes, rounds: int) -> tuple[Indexes, Narrow, Integers]:
    """Each forecast's seat, each seat's expert, and each round's number of seats."""
    forecasts = rows.forecasts
    # Experts' codes follow their names, so a roster's order owes nothing to other rounds.
    expert = Codes(forecasts.expert, len(rows.names))
    seat, first = grouped(*arrange(Codes(round_of[forecasts.item], rounds), expert))
    roster, first = forecasts.expert[first], forecasts.item[first]
    starts = np.searchsorted(round_of[first], np.arange(rounds + 1, dtype=np.int32))
    return seat, roster, np.diff(starts)


def _blocks(
    rows: Rows,
    seat: Indexes,
    round_of: Indexes,
    place_of: Indexes,
    heights: Integers,
    widths: Integers,
) -> np.ndarray:
    """`seat` is per forecast, `round_of` and `place_of` per item, and the sizes per round.

    The seats become places in the blocks, to spare an array of their size.
    """
    forecasts, columns = rows.forecasts, rows.columns.count
    block_start = offsets(heights * columns * widths)
    check_cells(int(block_start[-1]), len(seat))
    width = widths[round_of]
    origin = block_start[round_of] + place_of * width * columns - offsets(widths)[round_of]
    seat += origin.astype(np.int32)[forecasts.item]
    if columns > 1:
        seat += forecasts.column * width.astype(np.int32)[forecasts.item]
    blocks = np.full(block_start[-1], np.nan)
    blocks[seat] = forecasts.value
    return blocks


def _listed(rows: Rows, roster: Narrow, clock: Integers, widths: Integers) -> Integers:
    """The experts who forecast: in column order, or by first appearance and then by name."""
    never = np.iinfo(np.int64).max
    rank = np.full(len(rows.names), never)
    np.minimum.at(rank, roster, clock.repeat(widths))
    present = np.flatnonzero(rank != never)
    if not rows.roles.long:
        places = {name: place for place, name in enumerate(dict.fromkeys(models_of(rows.roles)))}
        rank = np.array([places[name] for name in rows.names])
    return present[np.argsort(rank[present], kind="stable")]


def _renumbering(listed: Integers, count: int) -> Narrow:
    codes = np.zeros(count, np.int64)
    codes[listed] = np.arange(len(listed))
    return narrowed(codes)

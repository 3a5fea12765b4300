"""What is the forecast now? The latest forecasts of one series, and those still waiting."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from hedgerow.report.source import Source
from hedgerow.report.story.scope import Scope, stretches
from hedgerow.report.wording import distinct_labels, figure
from hedgerow.shapes import LARGEST, Floats, Integers

Form = Literal["line", "list", "classes"]
MOST_SHOWN: dict[Form, int] = {"line": 400, "list": 16, "classes": 12}
MOST_ROUNDS, MOST_WAITING, MOST_CLASSES = 120, 8, 12
#: The intervals of a fan, by the coverage that each would ideally have.
FAN = {"outer": 0.9, "inner": 0.5}


@dataclass(frozen=True)
class Forecast:
    form: Form
    """Items follow one another in a line, unless they have names, as matches do."""
    frame: pl.DataFrame
    shown: int
    total: int
    cut: bool
    """Whether the experts' range was cut short, to keep a wild forecast from setting the scale."""
    centre: float
    """The level that stands for the whole of a quantile forecast."""
    coverages: list[float]
    waiting: pl.DataFrame
    """The latest few forecasts without an outcome, headed for the reader."""
    waiting_count: int


def forecast(scope: Scope) -> Forecast:
    source, form = scope.source, _form(scope.source)
    every = np.argsort(source.order[scope.items]) + scope.items.start
    latest = _latest_per_target(source, every) if form == "line" else every
    items = latest[-MOST_SHOWN[form] :]
    clocks = source.item_clock[items]
    items = items[clocks >= np.unique(clocks)[-MOST_ROUNDS:][0]]
    if form == "classes":
        frame, cut = _probabilities(source, items), False
    else:
        frame, cut = _within_reach(_values(source, items))
        places = (
            _positions(source, items) if form == "line" else source.item_labels(items).to_frame()
        )
        frame = places.hstack(frame)
        # A chart has no legend entry for a column that is missing.
        frame = frame.drop(["waiting"] * (not frame["waiting"].any()))
        frame = frame.drop(["outcome"] * (not frame["outcome"].count()))
    waiting = every[~(np.abs(source.panel.outcomes[every]) < LARGEST)]
    return Forecast(
        form=form,
        frame=frame,
        shown=len(items),
        total=len(latest),
        cut=cut,
        centre=(source.card.levels or [0.5])[_centre(source)],
        coverages=[coverage for coverage, _, _ in _fan(source).values()],
        waiting=_waiting(source, waiting[-MOST_WAITING:]),
        waiting_count=len(waiting),
    )


def _form(source: Source) -> Form:
    if source.classes or source.thresholds:
        return "classes"
    # An item that comes round again, as an hour of the day does, has a place in time.
    keys = source.item_keys.drop(source.dated, strict=False)
    recurring = not keys.width or keys.n_unique() <= 2 * np.diff(source.panel.item_start).max()
    ordered = all(
        column.dtype.is_temporal() or column.cast(pl.String).str.contains(r"^-?\d").all()
        for column in keys
    )
    return "line" if recurring and ordered else "list"


def _latest_per_target(source: Source, items: Integers) -> Integers:
    """Of the rounds that forecast one target time, only the latest."""
    if source.target_times is None:
        return items
    frame = pl.DataFrame(
        {"item": items, "target": source.target_times[items], "clock": source.item_clock[items]}
    )
    latest = frame.filter(pl.col("clock") == pl.col("clock").max().over("target"))
    return latest.sort("target", maintain_order=True)["item"].to_numpy()


def _positions(source: Source, items: Integers) -> pl.DataFrame:
    """Spread the items of one time evenly up to the next. A pause starts a new `stretch`."""
    times = (source.item_times if source.target_times is None else source.target_times)[items]
    spans, start, end = stretches(times.unique().sort()), pl.col("start"), pl.col("end")
    frame = times.to_frame("start").join(spans, "start", maintain_order="left")
    # Counting from the end keeps a round that the window cuts in its place.
    size, later = pl.len().over("start"), start.cum_count(reverse=True).over("start")
    size = pl.when(start == start.first()).then(size.max()).otherwise(size)
    return frame.select("stretch", time=start + (end - start) * (size - later) / size)


def _centre(source: Source) -> int:
    return int(np.abs(np.array(source.card.levels or [0.5]) - 0.5).argmin())


def _fan(source: Source) -> dict[str, tuple[float, int, int]]:
    """Each interval's coverage, and the columns at its ends."""
    levels = np.array(source.card.levels or [0.5])
    fan: dict[str, tuple[float, int, int]] = {}
    for name, ideal in FAN.items():
        low, high = (int(np.abs(levels - (1 + side * ideal) / 2).argmin()) for side in (-1, 1))
        interval = (float(levels[high] - levels[low]), low, high)
        if low < high and interval not in fan.values():
            fan[name] = interval
    return fan


def _values(source: Source, items: Integers) -> pl.DataFrame:
    card, centre = source.card, _centre(source)
    combined, outcomes = card.predictions[items], source.panel.outcomes[items]
    known = np.abs(outcomes) < LARGEST
    low, high = _experts_range(source, items, centre)
    columns = {"combined": combined[:, centre], "lowest": low, "highest": high, "waiting": ~known}
    columns["outcome"] = np.where(known & (not source.losses_only), outcomes, np.nan)
    for name, (_, below, above) in _fan(source).items():
        columns |= {f"{name}_low": combined[:, below], f"{name}_high": combined[:, above]}
    return pl.DataFrame(columns).fill_nan(None)


def _experts_range(source: Source, items: Integers, column: int) -> tuple[Floats, Floats]:
    entries = source.entries_of(items)
    said, starts = entries.forecasts[:, column], np.flatnonzero(np.diff(entries.item, prepend=-1))
    return np.fmin.reduceat(said, starts), np.fmax.reduceat(said, starts)


def _within_reach(values: pl.DataFrame) -> tuple[pl.DataFrame, bool]:
    """Add the experts' range as drawn: at most half again as far out as all the rest."""
    rest = values.drop("lowest", "highest", "waiting").to_numpy()
    low, high = np.fmin.reduce(rest, axis=None), np.fmax.reduce(rest, axis=None)
    reach = ((high - low) or abs(high) or 1) * (0.5 if values.height > 20 else 5)
    drawn = values.select(pl.col("lowest", "highest").clip(low - reach, high + reach))
    cut = not drawn.equals(values.select(drawn.columns))
    return values.with_columns(floor=drawn["lowest"], ceiling=drawn["highest"]), cut


def _events(source: Source, items: Integers) -> tuple[Integers, pl.Series]:
    """The columns and names of the likeliest classes, or of thresholds in even steps of chance."""
    mass = np.nansum(source.card.predictions[items], axis=0)
    names = source.classes or [f"≤ {name}" for name in source.thresholds or ()]
    if source.thresholds and len(mass) > MOST_CLASSES:
        steps = np.linspace(mass.min(), mass.max(), 2 * MOST_CLASSES + 1)[1::2]
        kept = np.unique(np.abs(mass - steps[:, None]).argmin(axis=1))
    else:
        kept = np.sort(np.argsort(-mass, kind="stable")[:MOST_CLASSES])
    return kept, distinct_labels(pl.Series(names, dtype=pl.String)[kept])


def _probabilities(source: Source, items: Integers) -> pl.DataFrame:
    kept, names = _events(source, items)
    happened = source.card.loss.targets(source.panel.outcomes[items]) == 1
    row, column = np.indices((len(items), len(kept))).reshape(2, -1)
    return pl.DataFrame(
        {
            "item": source.item_labels(items)[row],
            "class": names[column],
            "probability": source.card.predictions[items[row], kept[column]],
            "happened": happened[row, kept[column]],
        }
    ).fill_nan(None)


def _waiting(source: Source, items: Integers) -> pl.DataFrame:
    if not len(items):
        return pl.DataFrame()
    combined, levels = source.card.predictions[items], source.card.levels
    if _form(source) == "classes":
        columns = {f"P({name})": k for k, name in zip(*_events(source, items), strict=True)}
    elif levels is not None:
        ends = {end for _, *both in _fan(source).values() for end in both}
        columns = {f"{levels[k] * 100:g}%": k for k in sorted({_centre(source), *ends})}
    else:
        columns = {"Combined": 0}
    numbers = {name: [figure(each, 5) for each in combined[:, k]] for name, k in columns.items()}
    return pl.DataFrame({"Forecast": source.item_labels(items), **numbers})

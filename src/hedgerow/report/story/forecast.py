"""What is the forecast now? The latest forecasts of one series, and those still waiting."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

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


class Band(NamedTuple):
    coverage: float
    ends: dict[str, Floats]
    """Per item: the lower and the upper, by their headers."""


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
        coverages=[band.coverage for band in _fan(source).values()],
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


def _fan(source: Source) -> dict[str, Band]:
    """The bands to draw: two of those that were asked for, or else from the quantiles."""
    card, fan = source.card, {}
    if card.intervals and not card.levels:
        widths = sorted({name[3:] for name in card.intervals}, key=float)
        for name, width in zip(FAN, dict.fromkeys([widths[-1], widths[0]]), strict=False):
            ends = {f"{end}-{width}": card.intervals[f"{end}-{width}"] for end in ("lo", "hi")}
            fan[name] = Band(float(width) / 100, ends)
    levels = np.array(card.levels or [0.5])
    for name, ideal in FAN.items():
        low, high = (int(np.abs(levels - (1 + side * ideal) / 2).argmin()) for side in (-1, 1))
        ends = {f"{levels[k] * 100:g}%": card.predictions[:, k] for k in (low, high)}
        if low < high and all(ends.keys() != band.ends.keys() for band in fan.values()):
            fan[name] = Band(float(levels[high] - levels[low]), ends)
    return fan


def _values(source: Source, items: Integers) -> pl.DataFrame:
    card, centre = source.card, _centre(source)
    combined, outcomes = card.predictions[items], source.panel.outcomes[items]
    known = np.abs(outcomes) < LARGEST
    low, high = _experts_range(source, items, centre)
    columns = {"combined": combined[:, centre], "lowest": low, "highest": high, "waiting": ~known}
    columns["outcome"] = np.where(known & (not source.losses_only), outcomes, np.nan)
    for name, band in _fan(source).items():
        below, above = band.ends.values()
        columns |= {f"{name}_low": below[items], f"{name}_high": above[items]}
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
    combined, levels, centre = source.card.predictions, source.card.levels, _centre(source)
    columns = {f"{levels[centre] * 100:g}%" if levels else "Combined": combined[:, centre]}
    for band in reversed(_fan(source).values()):
        low, high = band.ends.items()
        columns = dict([low, *columns.items(), high])
    if _form(source) == "classes":
        events = zip(*_events(source, items), strict=True)
        columns = {f"P({name})": combined[:, k] for k, name in events}
    numbers = {
        name: [figure(each, 5) for each in values[items]] for name, values in columns.items()
    }
    return pl.DataFrame({"Forecast": source.item_labels(items), **numbers})

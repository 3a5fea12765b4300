"""What is the forecast now? The latest forecasts of one series, and those still waiting."""

from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from hedgerow.analysis.scores import Scorecard
from hedgerow.report.source import Source
from hedgerow.report.story.scope import Scope, stretches
from hedgerow.report.wording import distinct_labels, figure
from hedgerow.shapes import LARGEST, Floats, Integers

Form = Literal["line", "list", "classes"]
MOST_SHOWN: dict[Form, int] = {"line": 400, "list": 16, "classes": 12}
MOST_ROUNDS, MOST_WAITING, MOST_CLASSES = 120, 8, 12
#: The intervals of a fan, by the coverage that each would ideally have.
FAN = {"outer": 0.9, "inner": 0.5}


class CentralInterval(NamedTuple):
    coverage: float
    ends: dict[str, Floats]
    """Per item: the lower and the upper, by their headers."""


class Forecast:
    def __init__(self, scope: Scope) -> None:
        self._source = source = scope.source
        #: Items follow one another in a line, unless they have names, as matches do.
        self.form, self.fan = _form(source), _fan(source.card)
        levels = np.array(source.card.levels or [0.5])
        #: The column that stands for the whole of a quantile forecast, and its level.
        self._column = int(np.abs(levels - 0.5).argmin())
        self.centre = levels[self._column]

        every = latest = scope.items.sort(pl.lit(source.order).gather("item"))
        clock = pl.col("clock")
        if self.form == "line" and source.target_times is not None:
            # Of the rounds that forecast one target time, only the latest.
            target = pl.lit(source.target_times).gather("item")
            latest = every.filter(clock == clock.max().over(target))
            latest = latest.sort(target, maintain_order=True)
        shown = latest.tail(MOST_SHOWN[self.form])
        items = shown.filter(clock.rank("dense", descending=True) <= MOST_ROUNDS)["item"].to_numpy()
        self.shown, self.total = len(items), latest.height
        #: Whether the experts' range was cut short, to keep a wild forecast from setting the scale.
        self.cut = False
        self.frame = _chances(source, items) if self.form == "classes" else self._values(items)

        items = every["item"].to_numpy()
        waiting = items[~(np.abs(source.panel.outcomes[items]) < LARGEST)]
        self.waiting_count = len(waiting)
        #: The latest few forecasts without an outcome, headed for the reader.
        self.waiting = self._listed(waiting[-MOST_WAITING:]) if len(waiting) else pl.DataFrame()

    def _values(self, items: Integers) -> pl.DataFrame:
        source, outcomes = self._source, self._source.panel.outcomes[items]
        known = np.abs(outcomes) < LARGEST
        columns = {"combined": source.card.predictions[items, self._column]}
        columns["outcome"] = np.where(known & (not source.losses_only), outcomes, np.nan)
        for name, band in self.fan.items():
            below, above = band.ends.values()
            columns |= {f"{name}_low": below[items], f"{name}_high": above[items]}
        # The experts' range is drawn at most half again as far out as all the rest.
        rest = np.array([*columns.values()])
        low, high = np.fmin.reduce(rest, axis=None), np.fmax.reduce(rest, axis=None)
        reach = ((high - low) or abs(high) or 1) * (0.5 if len(items) > 20 else 5)
        ends = _experts_range(source, items, self._column)
        drawn = np.clip(ends, low - reach, high + reach)
        self.cut = not np.array_equal(drawn, ends, equal_nan=True)
        columns |= {"lowest": ends[0], "highest": ends[1], "floor": drawn[0], "ceiling": drawn[1]}
        places = _positions(source, items) if self.form == "line" else [source.item_labels(items)]
        frame = pl.DataFrame(places).with_columns(**columns, waiting=~known).fill_nan(None)
        # A chart has no legend entry for a column that is missing.
        frame = frame.drop(["waiting"] * (not frame["waiting"].any()))
        return frame.drop(["outcome"] * (not frame["outcome"].count()))

    def _listed(self, items: Integers) -> pl.DataFrame:
        source, combined = self._source, self._source.card.predictions
        header = f"{self.centre * 100:g}%" if source.card.levels else "Combined"
        columns = {header: combined[:, self._column]}
        for band in reversed(self.fan.values()):
            low, high = band.ends.items()
            columns = dict([low, *columns.items(), high])
        if self.form == "classes":
            events = zip(*_events(source, items), strict=True)
            columns = {f"P({name})": combined[:, k] for k, name in events}
        numbers = {name: [figure(x, 5) for x in values[items]] for name, values in columns.items()}
        return pl.DataFrame({"Forecast": source.item_labels(items), **numbers})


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


def _positions(source: Source, items: Integers) -> pl.DataFrame:
    """Spread the items of one time evenly up to the next. A pause starts a new `stretch`."""
    times = (source.item_times if source.target_times is None else source.target_times)[items]
    spans, start, end = stretches(times.unique().sort()), pl.col("start"), pl.col("end")
    frame = times.to_frame("start").join(spans, "start", maintain_order="left")
    # Counting from the end keeps a round that the window cuts in its place.
    size, later = pl.len().over("start"), start.cum_count(reverse=True).over("start")
    size = pl.when(start == start.first()).then(size.max()).otherwise(size)
    return frame.select("stretch", time=start + (end - start) * (size - later) / size)


def _fan(card: Scorecard) -> dict[str, CentralInterval]:
    """The bands to draw: two of those that were asked for, or else from the quantiles."""
    fan = {}
    if card.intervals and not card.levels:
        widths = sorted({name[3:] for name in card.intervals}, key=float)
        for name, width in zip(FAN, dict.fromkeys([widths[-1], widths[0]]), strict=False):
            ends = {f"{end}-{width}": card.intervals[f"{end}-{width}"] for end in ("lo", "hi")}
            fan[name] = CentralInterval(float(width) / 100, ends)
    levels = np.array(card.levels or [0.5])
    for name, ideal in FAN.items():
        low, high = (int(np.abs(levels - (1 + side * ideal) / 2).argmin()) for side in (-1, 1))
        ends = {f"{levels[k] * 100:g}%": card.predictions[:, k] for k in (low, high)}
        if low < high and all(ends.keys() != band.ends.keys() for band in fan.values()):
            fan[name] = CentralInterval(float(levels[high] - levels[low]), ends)
    return fan


def _experts_range(source: Source, items: Integers, column: int) -> tuple[Floats, Floats]:
    entries = source.entries_of(items)
    said, starts = entries.forecasts[:, column], np.flatnonzero(np.diff(entries.item, prepend=-1))
    return np.fmin.reduceat(said, starts), np.fmax.reduceat(said, starts)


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


def _chances(source: Source, items: Integers) -> pl.DataFrame:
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

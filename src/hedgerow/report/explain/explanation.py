"""A move, as a few sentences and a small table."""

from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.report.explain.choice import Choice, chosen, column_of
from hedgerow.report.explain.numbers import PARTS, Move
from hedgerow.report.source import Source
from hedgerow.report.story import contexts
from hedgerow.report.story.scope import Scope
from hedgerow.report.wording import figure, joined, key_labels, moment, percent, shares
from hedgerow.shapes import Integers
from hedgerow.tables.wording import counted

MOST_ROWS, MOST_STEPS, MOST_NAMED, MOST_CONTEXTS = 8, 5, 3, 3
CAUSES = {
    "own_change": "the experts' own changes",
    "reweighting": "changes in the weights",
    "came_or_went": "who came or went",
    "correction": "the correction",
}


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why a forecast is what it is, and why it moved. Print it to read it."""

    forecast: float
    previous: float | None
    """The forecast that it is compared with, if there is one."""
    parts: dict[str, float]
    """`own_change`, `reweighting`, `came_or_went` and `correction`, which add up to `move`."""
    table: Any
    """A row per expert, largest effect first, with its forecasts, weights and parts."""
    sentences: list[str]
    cells: list[list[str]]
    """The table as it is printed, from its header to its total."""
    steps: pl.DataFrame
    """The way from the previous forecast to this one, for a chart."""

    @property
    def move(self) -> float | None:
        return None if self.previous is None else self.forecast - self.previous

    def __repr__(self) -> str:
        first, *rest = (max(map(len, column)) for column in zip(*self.cells, strict=True))
        lines = (
            "  ".join(["", name.ljust(first), *map(str.rjust, numbers, rest)]).rstrip()
            for name, *numbers in self.cells
        )
        return "\n".join([*self.sentences, "", *lines])

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre-wrap">{escape(repr(self))}</pre>'


def explain(scope: Scope, choice: Choice) -> Explanation:
    source, items = scope.source, chosen(scope, choice)
    column, noun = column_of(source, items["item"].to_numpy(), choice.level)
    made = pl.Series(np.isfinite(source.card.predictions[:, column]))
    items = items.filter(made.gather(items["item"]))
    if items.is_empty():
        raise InputError(f"No {noun} was issued in that round. Choose another.")
    paired = items.filter(made.gather(items["earlier"]))
    # With nothing to compare with, a forecast is compared with itself.
    pairs = paired["earlier", "item"] if paired.height else items.select(earlier="item", now="item")
    before, now = both = pairs.to_numpy().T
    move = Move(source, both, column)

    words = _Words(source, move)
    sentences = [words.level(noun, now, items["item"].to_numpy())]
    if paired.height:
        sentences += [*words.change(before), *words.turnover(), *words.largest(now)]
    else:
        sentences.append("There is no earlier forecast of the same thing to compare it with.")
    sentences += words.trust(before, now)
    ours = source.items[now]
    later = scope.items.filter(pl.col("clock") > ours["clock"].max()).join(ours, "series", "semi")
    if later.height and choice.time is None and choice.item is None:
        when = moment(later["time"].max())
        sentences.insert(0, f"No {noun} was issued for {when}, so this is about the last one.")
    shown = ["forecast_before", "forecast", "weight_before", "weight", *PARTS]
    shown = shown if paired.height else ["forecast", "weight"]
    names = pl.Series("expert", map(str, source.panel.names))[move.experts["code"]]
    table = move.experts.select(names, *shown)
    return Explanation(
        move.forecast,
        move.previous if paired.height else None,
        move.parts if paired.height else {},
        source.result.prepared.restore(table) if source.result else table,
        sentences,
        words.cells(shown),
        words.steps() if paired.height else pl.DataFrame(),
    )


class _Words:
    def __init__(self, source: Source, move: Move) -> None:
        self.source, self.move, self.experts, self.parts = source, move, move.experts, move.parts
        size = max(abs(move.previous), abs(move.forecast)) or 1
        step = np.clip(abs(move.forecast - move.previous) or size, size * 1e-6, size / 10)
        #: Enough to show the move to three digits, and the forecast to between four and nine.
        self._decimals = max(0, 2 - int(np.floor(np.log10(step))))

    def level(self, noun: str, items: Integers, wanted: Integers) -> str:
        """`items` are those of the `wanted` that had an earlier one to compare with."""
        codes, asked = (self.source.items["series"][each] for each in (items, wanted))
        series, among, every = codes.n_unique(), np.isin(asked, codes).sum(), asked.n_unique()
        over = f"{len(items):,} of its {among:,}" if len(items) < among else f"{among:,}"
        over = f", on average over {over} items" * int(among > series)
        over += f"{' in' if over else ', on average over'} {series:,} series" * (series > 1)
        rest = f" That leaves out {every - series:,} series with no earlier forecast."
        number = self._number(self.move.forecast)
        return f"The {noun} for {self._name(items)} is {number}{over}.{rest * (every > series)}"

    def trust(self, before: Integers, now: Integers) -> list[str]:
        heard, shift = self.experts["forecast"].count(), self.move.shift
        added = f" and adds a correction of {self._effect(shift)}" * self._shows(shift)
        lines = [f"The forecast combines {counted(heard, 'expert')}{added}."]
        ranked = self.experts.filter(pl.col("weight") != 0).sort(-pl.col("weight").abs(), "expert")
        if ranked.height and not self.source.contexts.width:
            lines[0] += f" The most weight went to {shares(ranked['expert', 'weight'][:3].rows())}."
        earlier = contexts.weights(self.source, before)
        for name, table in contexts.weights(self.source, now).items():
            found, was = [*contexts.leaders(table)], earlier[name]["value"].unique().to_list()
            for value, leaders in found[:MOST_CONTEXTS]:
                lines.append(f"Where {name} is {value}, the most weight went to {shares(leaders)}.")
            if len(found) > MOST_CONTEXTS:
                lines.append(f"Choose a series or an item to see the other values of {name}.")
            if len(found) == len(was) == 1 and was[0] != found[0][0]:
                lines[-1] += f" For the earlier forecast, {name} was {was[0]}."
        return lines

    def change(self, before: Integers) -> list[str]:
        previous, parts = self.move.previous, self.parts
        change, was = sum(parts.values()), f"{self._number(previous)} for {self._name(before)}"
        how = f"{'up' if change > 0 else 'down'} {self._effect(change)[1:]} from"
        ranked = sorted(parts, key=lambda part: -abs(parts[part]))
        ranked = [part for part in ranked if self._shows(parts[part])]
        because = joined([f"{self._effect(parts[part])} from {CAUSES[part]}" for part in ranked])
        how = how if self._shows(change) else "the same as"
        lines = [f"That is {how} {was}{': ' * bool(ranked)}{because}."]
        if self._shows(self.move.total_weight):
            sums = [*map(percent, self.experts["weight_before", "weight"].sum().row(0))]
            lines.append(
                f"The weights' total went from {sums[0]} to {sums[1]}, which accounts for "
                f"{self._effect(self.move.total_weight)} of the reweighting."
            )
        return lines

    def turnover(self) -> list[str]:
        titles = {
            "went": "Absent this time",
            "fenced": "Given no weight, for being far from the others",
            "came": "New or back",
        }
        lines, pairs = [], self.move.combined.shape[1]
        for kind, title in titles.items():
            names = [
                name + f" (in {count:,} of {pairs:,})" * (count < pairs)
                for name, count in self.experts.filter(pl.col(kind) > 0)["expert", kind].rows()
            ]
            more = [f"{len(names) - MOST_NAMED:,} more"] * (len(names) > MOST_NAMED)
            lines += [f"{title}: {joined(names[:MOST_NAMED] + more)}."] * bool(names)
        return lines

    def largest(self, items: Integers) -> list[str]:
        moves = np.abs(np.diff(self.move.combined, axis=0)[0])
        if len(items) == 1 or not moves.any():
            return []
        at = int(moves.argmax())
        before, now = map(self._number, self.move.combined[:, at])
        return [f"The largest move was for {self._name(items[[at]])}, from {before} to {now}."]

    def cells(self, columns: list[str]) -> list[list[str]]:
        looks: dict[str, tuple[str, Callable[[Any], str]]] = {
            "forecast_before": ("before", self._number),
            "forecast": ("now", self._number),
            "weight_before": ("weight before", percent),
            "weight": ("weight now", percent),
            **{part: (part.replace("_", " "), self._effect) for part in self.parts},
        }
        sizes = self.experts.select(pl.col(PARTS).abs().sum()).row(0, named=True)
        columns = [name for name in columns if name not in PARTS or self._shows(sizes[name])]
        columns += ["correction"] * self._shows(self.parts["correction"])
        named = self.experts.height if self.experts.height <= MOST_ROWS + 1 else MOST_ROWS
        rows, rest = self.experts[:named].to_dicts(), self.experts[named:]
        added = pl.sum("weight_before", "weight", *PARTS)
        if rest.height:
            rows += rest.select(added, expert=pl.lit(f"{rest.height:,} others")).to_dicts()
        ends = {"forecast_before": self.move.previous, "forecast": self.move.forecast}
        body = (
            [row["expert"], *(looks[name][1](row[name]) if name in row else "" for name in columns)]
            for row in [*rows, {"expert": "combined", **ends, **self.parts}]
        )
        return [["expert", *(looks[name][0] for name in columns)], *body]

    def steps(self) -> pl.DataFrame:
        movers = self.experts.sort(pl.col("own_change").abs(), descending=True, maintain_order=True)
        named = movers.height if movers.height <= MOST_STEPS + 1 else MOST_STEPS
        effects = {
            f"{name}'s own change": effect
            for name, effect in movers["expert", "own_change"][:named].rows()
        }
        effects["the other experts' changes"] = movers["own_change"][named:].sum()
        effects |= {CAUSES[part]: self.parts[part] for part in [*CAUSES][1:]}
        effects = {name: effect for name, effect in effects.items() if self._shows(effect)}
        previous, forecast = self.move.previous, self.move.forecast
        ends = previous + np.cumsum([0, *effects.values()])
        return pl.DataFrame(
            {
                "cause": [*effects, "the whole move"],
                "from": [*ends[:-1], previous],
                "to": [*ends[1:], forecast],
                "effect": [*map(self._effect, [*effects.values(), forecast - previous])],
                "way": [*("up" if each > 0 else "down" for each in effects.values()), "whole"],
            }
        )

    def _name(self, items: Integers) -> str:
        """By the keys that all these items share, and otherwise by the time of the round."""
        source = self.source
        keys, series = source.keys[items], source.items["series"][items].unique()
        time, *others = keys
        time = time if time.n_unique() == 1 else source.times[items].top_k(1).alias(time.name)
        shared = pl.DataFrame([key[:1] for key in (time, *others) if key.n_unique() == 1])
        where = source.series_names[series[0]] if len(series) == 1 else ""
        return " · ".join(filter(None, [where, key_labels(shared, source.dated[1:]).item()]))

    def _number(self, value: float | None) -> str:
        if value is None or self._decimals > 9 or abs(value) >= 1e12:
            return figure(value)
        return f"{value:,.{self._decimals}f}".replace("-", "−")

    def _effect(self, value: float) -> str:
        if not self._shows(value):
            return "0"
        return ("+" if value > 0 else "−") + self._number(abs(value))

    def _shows(self, value: float) -> bool:
        return bool(round(value, self._decimals))

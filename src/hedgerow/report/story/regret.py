"""How far behind could it have fallen? Regret over time, and the certificate where there is one."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from hedgerow.engine.ledger import ledger_paths
from hedgerow.report.source import Source
from hedgerow.report.story.scope import Scope
from hedgerow.tables.wording import ceiling_percent

PERIODS, MOST_EXPERTS = 120, 6
#: A line stops once it is this many times further below 0 than the highest lines ever stray.
DEEPEST = 4


class Regret:
    """Of a scope in which some expert was tested."""

    def __init__(self, scope: Scope) -> None:
        source = scope.source
        #: The expert whom the combination trails most, or leads least, comes first.
        self.experts = scope.experts.filter("tested").sort(-pl.col("regret"), "code")
        self.drawn = self.experts.head(MOST_EXPERTS)
        self.toughest = self.experts.row(0, named=True)
        items = scope.items["item"].to_numpy()
        ours = abs(source.summed(source.card.losses[items], items).sum())
        #: That regret over all of the combination's loss in the scope.
        self.share = self.toughest["regret"] / ours if ours else None
        #: The certificate for that expert, and in words its share of the expert's own loss.
        self.ceiling, self.ceiling_share = _ceiling(scope, self.toughest["code"]), None
        if self.ceiling is not None and self.toughest["loss"] > 0:
            self.ceiling_share = ceiling_percent(self.ceiling / self.toughest["loss"])
        paths = _paths(scope, self.drawn)
        #: Per period and rival: its name, its kind, and the regret so far.
        self.paths = _without_plunges(paths)
        self.cut = self.paths.height < paths.height
        #: That regret and its certificate over time. Only one series has such a path.
        self.ledger: pl.DataFrame | None = None


def regrets(source: Source, scopes: Iterable[Scope]) -> dict[int | None, Regret]:
    """For each of these scopes that has an outcome. One more run gives all of their ledgers."""
    found = {scope.series: Regret(scope) for scope in scopes if scope.experts["tested"].any()}
    wanted = {
        series: (each.toughest["code"], each.toughest["item"])
        for series, each in found.items()
        if series is not None and each.ceiling is not None
    }
    paths = ledger_paths(source.trace.program, source.panel, wanted, PERIODS) if wanted else {}
    for series, path in paths.items():
        ledger = pl.DataFrame(path, ["time", "regret", "certificate"], orient="row").fill_nan(None)
        # A state file's forecasts stand as issued, and a fresh run's path may not be theirs.
        if np.isclose(path[-1][2], found[series].ceiling or 0):
            found[series].ledger = ledger.with_columns(time=source.times[ledger["time"]])
    return found


def _paths(scope: Scope, experts: pl.DataFrame) -> pl.DataFrame:
    source, card = scope.source, scope.source.card
    of_round, periods = scope.periods(PERIODS)

    def path(name: str, kind: str, turns: pl.Series, regrets: ArrayLike) -> pl.DataFrame:
        """From 0 at the rival's first period, to the end of its last."""
        period = of_round[turns].to_numpy()
        spans = periods[period.min() : period.max() + 1]
        values = np.append(0, np.bincount(period - period.min(), regrets).cumsum())
        times = pl.concat([spans["start"].head(1), spans["end"]])
        return pl.DataFrame({"time": times, "rival": name, "kind": kind, "regret": values})

    lines, items = [], scope.items["item"].to_numpy()
    for name, said in source.baselines.items():
        theirs = card.loss.evaluate(said[items], card.targets[items])
        behind = source.summed(card.losses[items] - theirs, items)
        lines.append(path(f"the {name}", f"the {name}", scope.turns, behind))
    for place, (name, code) in enumerate(experts["name", "code"].rows()):
        kind = "next toughest" if place else "toughest expert"
        lines.append(path(name, kind, *scope.record.filter(code=code)["turn", "regret"]))
    return pl.concat(lines)


def _without_plunges(paths: pl.DataFrame) -> pl.DataFrame:
    """Being far ahead of a poor rival is no news, and would flatten the lines that matter."""
    reach = paths.group_by("kind", "rival").agg(pl.col("regret").abs().max())
    baselines = pl.col("regret").filter(pl.col("kind").str.starts_with("the")).min()
    toughest = pl.col("regret").filter(kind="toughest expert").max()
    scale = reach.select(pl.max_horizontal(baselines, toughest)).item()
    lowest = pl.col("regret").cum_min().over("kind", "rival")
    return paths.filter(lowest >= -DEEPEST * scale) if scale else paths


def _ceiling(scope: Scope, expert: int) -> float | None:
    summed = scope.source.scores.filter(code=expert)["certificate"].item()
    if summed is None or not np.isfinite(summed):
        return None
    standings = scope.source.trace.standings
    own = (standings.series == scope.series) & (standings.expert == expert)
    return float(summed if scope.series is None else standings.certificate[own].item())

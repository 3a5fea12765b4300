"""How far behind could it have fallen? Regret over time, and the certificate where there is one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from hedgerow.engine.ledger import ledger_paths
from hedgerow.report.source import Source
from hedgerow.report.story.scope import Scope
from hedgerow.shapes import Floats, Integers
from hedgerow.tables.wording import ceiling_percent

PERIODS, MOST_EXPERTS = 120, 6
#: A line stops once it is this many times further below 0 than the highest lines ever stray.
DEEPEST = 4


@dataclass(frozen=True)
class Regret:
    paths: pl.DataFrame
    """Per period and rival: its name, its kind, and the regret so far."""
    toughest: str
    """The expert whom the combination trails most, or leads least."""
    code: int
    final: float
    share: float | None
    """`final` over all of the combination's loss in the scope."""
    ceiling: float | None
    """The certificate for that expert."""
    ceiling_share: str | None
    """It in words, over that expert's own loss in the scope."""
    drawn: int
    experts: int
    cut: bool
    ledger: pl.DataFrame | None = None
    """That regret and its certificate over time. Only one series has such a path."""


def regrets(source: Source, series: Sequence[int | None]) -> dict[int | None, Regret]:
    """For each of these series that has an outcome. One more run gives all of their ledgers."""
    scopes = {code: Scope(source, code) for code in series}
    found = {code: each for code, scope in scopes.items() if (each := _regret(scope))}
    wanted = {
        code: (each.code, scopes[code].tenures[0][each.code])
        for code, each in found.items()
        if code is not None and each.ceiling is not None
    }
    paths = ledger_paths(source.trace.program, source.panel, wanted, PERIODS) if wanted else {}
    for code, path in paths.items():
        ledger = pl.DataFrame(path, ["time", "regret", "certificate"], orient="row").fill_nan(None)
        # A state file's forecasts stand as issued, and a fresh run's path may not be theirs.
        if np.isclose(path[-1][2], found[code].ceiling or 0):
            ledger = ledger.with_columns(time=source.times[ledger["time"]])
            found[code] = replace(found[code], ledger=ledger)
    return found


def _regret(scope: Scope) -> Regret | None:
    source = scope.source
    tested, totals = np.flatnonzero(scope.tested), scope.by_expert(source.entry_regrets)
    if not len(tested):
        return None
    codes = tested[np.argsort(-totals[tested], kind="stable")][:MOST_EXPERTS].tolist()
    paths, ceiling = _paths(scope, codes), _ceiling(scope, codes[0])
    final, ours = float(totals[codes[0]]), abs(float(source.item_losses[scope.items].sum()))
    theirs = scope.by_expert(source.entry_losses)[codes[0]]
    shown = _without_plunges(paths)
    return Regret(
        paths=shown,
        toughest=source.experts[codes[0]],
        code=codes[0],
        final=final,
        share=final / ours if ours else None,
        ceiling=ceiling,
        ceiling_share=None if ceiling is None or theirs <= 0 else ceiling_percent(ceiling / theirs),
        drawn=len(codes),
        experts=len(tested),
        cut=shown.height < paths.height,
    )


def _paths(scope: Scope, codes: list[int]) -> pl.DataFrame:
    source, periods = scope.source, scope.periods(PERIODS)

    def path(name: str, kind: str, period: Integers, regrets: Floats) -> pl.DataFrame:
        """From 0 at the rival's first period, to the end of its last."""
        spans = periods.spans[period.min() : period.max() + 1]
        values = np.append(0, np.bincount(period - period.min(), regrets).cumsum())
        times = pl.concat([spans["start"].head(1), spans["end"]])
        return pl.DataFrame({"time": times, "rival": name, "kind": kind, "regret": values})

    lines = [
        path(f"the {name}", f"the {name}", periods.of_item, regrets[scope.items])
        for name, regrets in source.baseline_regrets.items()
    ]
    period, regrets = periods.of_item[scope.entry_item], source.entry_regrets[scope.entries]
    for code in codes:
        own = scope.entry_expert == code
        kind = "toughest expert" if code == codes[0] else "next toughest"
        lines.append(path(source.experts[code], kind, period[own], regrets[own]))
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
    summed, standings = scope.source.certificates[expert], scope.source.trace.standings
    if not np.isfinite(summed):
        return None
    own = (standings.series == scope.series) & (standings.expert == expert)
    return float(summed if scope.series is None else standings.certificate[own].item())

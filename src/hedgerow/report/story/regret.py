"""How far behind could it have fallen? Regret over time, and the certificate where there is one."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hedgerow.engine.ledger import ledger_path
from hedgerow.engine.program import program_for
from hedgerow.report.story.scope import Periods, Scope
from hedgerow.shapes import Floats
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
    final: float
    share: float | None
    """`final` over all of the combination's loss in the scope."""
    ceiling: float | None
    """The certificate for that expert."""
    ceiling_share: str | None
    """It in words, over that expert's own loss in the scope."""
    ledger: pl.DataFrame | None
    """That regret and its certificate over time. Only one series has such a path."""
    drawn: int
    experts: int
    cut: bool


def regret(scope: Scope) -> Regret | None:
    source = scope.source
    scored = source.card.scored[source.card.entries.item].astype(np.float64)
    tested, totals = np.flatnonzero(scope.by_expert(scored)), scope.by_expert(source.entry_regrets)
    if not len(tested):
        return None
    codes = tested[np.argsort(-totals[tested], kind="stable")][:MOST_EXPERTS].tolist()
    paths = _paths(scope, scope.periods(PERIODS), codes)
    shown, ceiling = _without_plunges(paths), _ceiling(scope, codes[0])
    final, ours = float(totals[codes[0]]), abs(float(np.nansum(source.card.losses[scope.items])))
    ledger = None
    if ceiling is not None and scope.series is not None:
        ledger = _ledger(scope, scope.series, codes[0])
        # A state file's forecasts stand as issued, and a fresh run's path may not be theirs.
        ledger = ledger if np.isclose(ledger["certificate"].to_numpy()[-1], ceiling) else None
    theirs = np.nansum(source.entry_losses[scope.entries][scope.entry_expert == codes[0]])
    return Regret(
        paths=shown,
        toughest=source.experts[codes[0]],
        final=final,
        share=final / ours if ours else None,
        ceiling=ceiling,
        ceiling_share=None if ceiling is None or theirs <= 0 else ceiling_percent(ceiling / theirs),
        ledger=ledger,
        drawn=len(codes),
        experts=len(tested),
        cut=shown.height < paths.height,
    )


def _paths(scope: Scope, periods: Periods, codes: list[int]) -> pl.DataFrame:
    source, card, count = scope.source, scope.source.card, periods.spans.height

    def path(name: str, kind: str, period: np.ndarray, regrets: Floats) -> pl.DataFrame:
        """From 0 at the rival's first period, to the end of its last."""
        first, last = period.min(), period.max()
        spans, sums = periods.spans[first : last + 1], np.bincount(period, regrets, count).cumsum()
        times = pl.concat([spans["start"].head(1), spans["end"]])
        values = np.append(0, sums[first : last + 1])
        return pl.DataFrame({"time": times, "rival": name, "kind": kind, "regret": values})

    lines = []
    for name, said in source.baselines.items():
        theirs = card.loss.evaluate(said[scope.items], card.targets[scope.items])
        regrets = np.nansum(source.card.losses[scope.items] - theirs, axis=1)
        lines.append(path(f"the {name}", f"the {name}", periods.of_item, regrets))
    for code in codes:
        own, kind = (
            scope.entry_expert == code,
            "toughest expert" if code == codes[0] else "next toughest",
        )
        period, regrets = (
            periods.of_item[scope.entry_item[own]],
            source.entry_regrets[scope.entries],
        )
        lines.append(path(source.experts[code], kind, period, regrets[own]))
    return pl.concat(lines)


def _without_plunges(paths: pl.DataFrame) -> pl.DataFrame:
    """Being far ahead of a poor rival is no news, and would flatten the lines that matter."""
    reach = paths.group_by("kind", "rival").agg(pl.col("regret").abs().max())
    baselines = pl.col("regret").filter(pl.col("kind").str.starts_with("the")).min()
    toughest = pl.col("regret").filter(kind="toughest expert").max()
    scale = reach.select(pl.max_horizontal(baselines, toughest)).item()
    lowest = pl.col("regret").cum_min().over("kind", "rival")
    return paths.filter(lowest >= -DEEPEST * scale) if scale else paths


def _ledger(scope: Scope, series: int, expert: int) -> pl.DataFrame:
    source = scope.source
    program, joined = program_for(source.rule, source.card.loss), scope.tenures[0][expert]
    item, regret, certificate = ledger_path(program, source.panel, series, expert, joined, PERIODS)
    path = pl.DataFrame({"regret": regret, "certificate": certificate})
    return path.fill_nan(None).with_columns(time=source.times[item])


def _ceiling(scope: Scope, expert: int) -> float | None:
    summed, standings = scope.source.certificates[expert], scope.source.trace.standings
    if not np.isfinite(summed):
        return None
    own = (standings.series == scope.series) & (standings.expert == expert)
    return float(summed if scope.series is None else standings.certificate[own].item())

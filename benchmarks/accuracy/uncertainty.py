"""Tables on intervals from point forecasts, and on the coverage of combined quantiles."""

import sys
from functools import cache
from importlib import import_module
from statistics import geometric_mean

import numpy as np
import polars as pl

from benchmarks.accuracy.cases import SHARED
from benchmarks.pages import markdown
from hedgerow.rules import Auto, Certified, Extras

WIDTHS = 50, 80, 95


@cache
def scorer():
    """The arena's own scorer of intervals, and its conformal rivals."""
    sys.path.append(str(SHARED / "arena"))
    return import_module("intervals")


def suits(case):
    """Whether it has point forecasts, and some outcome is known before the scoring starts."""
    panel = case.prepared.panel
    times = np.unique(panel.clock)
    return case.loss in ("square", "absolute") and panel.due.min() <= times[len(times) // 5]


def judged(case, rival=None):
    """The ratio to the best conformal method, and the coverage of each interval."""
    ends = np.column_stack([*case.run(Auto(), Extras(intervals=WIDTHS)).intervals.values()])
    panel = case.prepared.panel
    known = ~np.isnan(panel.outcomes)
    times = panel.clock.repeat(np.diff(panel.item_start))
    found = scorer().judge(times[known], panel.outcomes[known], ends[known])
    rival = rival or scorer().best_rival(case.table, case.loss)["pinball"]
    return found["pinball"] / rival, *(found[f"covers_{width}"] for width in WIDTHS)


def intervals_table(arena, others):
    published = pl.read_csv(SHARED / "arena" / "cases.csv").drop_nulls("conformal")
    rivals = dict(published["case", "conformal"].rows())
    found = {case.name: judged(case, rivals[case.name]) for case in arena if case.name in rivals}
    rows = [[name, ratio, *percentages(shares)] for name, (ratio, *shares) in found.items()]
    groups = {"the arena": [*found.values()]}
    for name, cases in others.items():
        groups[name] = [judged(case) for case in cases if suits(case)]
    for name, results in groups.items():
        ratios, *shares = zip(*results, strict=True)
        score = f"{geometric_mean(ratios):.3f} ({max(ratios):.3f})"
        rows.append([f"**{name}: {len(ratios)} cases**", score, *percentages(np.mean(shares, 1))])
    return markdown(["case", "ratio (worst)", *(f"{width}% covers" for width in WIDTHS)], rows)


def quantiles_table(hubs):
    def covered(case, rule):
        levels, outcomes = np.array(case.prepared.levels), case.prepared.panel.outcomes[:, None]
        lower = [np.abs(levels - level).argmin() for level in (0.25, 0.05, 0.025)]
        issued = case.run(rule).predictions
        inside = (issued[:, lower] <= outcomes) & (outcomes <= issued[:, ::-1][:, lower])
        return ", ".join(percentages(inside[~np.isnan(outcomes[:, 0])].mean(axis=0)))

    uncalibrated = Certified(Auto().inner)
    rows = [
        [
            case.name,
            *(covered(case, rule) for rule in (Auto(), uncalibrated, "mean")),
            case.mean_loss(Auto()) / case.mean_loss(uncalibrated),
        ]
        for case in hubs
    ]
    return markdown(["hub", "Auto", "without calibration", "mean", "cost in loss"], rows)


def percentages(shares):
    return [f"{share:.1%}" for share in shares]

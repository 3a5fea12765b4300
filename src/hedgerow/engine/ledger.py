"""Experts' ledgers over time. A run keeps only their last entries, so their pools are run again."""

from collections.abc import Mapping

import numpy as np

from hedgerow.engine.backtest import set_up
from hedgerow.engine.loop.steps import CELL, LEARN, SERIES, VERB
from hedgerow.engine.panel import Panel
from hedgerow.engine.program import Program
from hedgerow.engine.schedule import schedule


def ledger_paths(
    program: Program, panel: Panel, wanted: Mapping[int, tuple[int, int]], count: int
) -> dict[int, list[tuple[int, float, float]]]:
    """For each series, given an expert and an item: up to `count` readings of its ledger.

    They are evenly spaced from when that item is learnt to the end. Each is the first item of the
    latest round learnt, the regret and the certificate.
    """
    order, state, tape, issued = set_up(program, panel)
    blocks, members = state.series_blocks, state.series_members
    pools = {int(panel.pool[series]) if program.pools else series for series in wanted}
    plans = [schedule(panel, order.part(p, p + 1), blocks, issued, fuse=True) for p in pools]
    steps = np.vstack([part for plan in plans for part in (plan.steps, plan.closing)])

    pauses, numbers = [], {}
    for series, (expert, since) in wanted.items():
        numbers[series] = members.numbers[(members.groups == series) & (members.codes == expert)]
        updates = np.flatnonzero(
            (steps[:, SERIES] == blocks[series]) & (steps[:, VERB] & LEARN > 0)
        )
        latest = np.maximum.accumulate(steps[updates, CELL] // panel.columns)
        first = np.searchsorted(latest, since).clip(max=len(updates) - 1)
        kept = np.unique(np.linspace(first, len(updates) - 1, count).round().astype(np.int64))
        pauses += [(int(updates[at]) + 1, series, int(latest[at])) for at in kept]

    paths: dict[int, list[tuple[int, float, float]]] = {series: [] for series in wanted}
    workspace, done = program.workspace(state.memory, steps), 0
    for end, series, item in sorted(pauses):
        program.run(state.memory, workspace, steps[done:end], tape)
        regret, certificate = state.memory.ledger(blocks[[series]], numbers[series])
        paths[series].append((item, regret.item(), certificate.item()))
        done = end
    return paths

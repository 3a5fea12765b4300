"""Takes steps on several threads, in calls short enough for progress and Ctrl-C."""

import threading
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

import numpy as np

from hedgerow import progress
from hedgerow.engine.memory import Memory
from hedgerow.engine.program import Program, Tape
from hedgerow.shapes import Integers

#: In values touched: under a tenth of a second for the slowest rule.
WORK_PER_CALL = 1 << 20
SECONDS_BETWEEN_REPORTS = 0.1


def take_steps(program: Program, memory: Memory, shares: Sequence[Integers], tape: Tape) -> None:
    """Take each share of steps on a thread of its own. No two may touch the same pool."""
    done, total, stopping = [0] * len(shares), sum(map(len, shares)), threading.Event()

    def take(worker: int) -> None:
        steps = shares[worker]
        work = np.cumsum(program.costs(memory, steps))
        workspace = program.workspace(memory, steps)
        while (start := done[worker]) < len(steps) and not stopping.is_set():
            end = int(np.searchsorted(work, work[start] + WORK_PER_CALL))
            program.run(memory, workspace, steps[start:end], tape)
            done[worker] = end
            progress.report("running", sum(done), total)  # Only the caller's thread is watched.

    if len(shares) == 1:
        take(0)
        return
    with ThreadPoolExecutor(len(shares)) as executor:
        running = {executor.submit(take, worker) for worker in range(len(shares))}
        try:
            while running:
                finished, running = wait(running, SECONDS_BETWEEN_REPORTS, FIRST_EXCEPTION)
                for future in finished:
                    future.result()
                progress.report("running", sum(done), total)
        finally:
            stopping.set()

"""`hedgerow compile`: machine code made ahead, as an image for containers needs."""

import io
import os
from contextlib import redirect_stderr
from dataclasses import replace
from pathlib import Path

from hedgerow.cli import terminal
from hedgerow.cli.combine import combine
from hedgerow.cli.demo import DEMO_FILE
from hedgerow.cli.flags import File, RuleFlags, TableFlags
from hedgerow.errors import InputError


def compile_ahead(
    *files: File, table: TableFlags = TableFlags(), method: RuleFlags = RuleFlags()
) -> None:
    """Compile now what `combine` would need with these flags, for this and other processors.

    Args:
        files: A few rows like your job's. Point forecasts of a quantity need none.
    """
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    from hedgerow.compiler import cache

    if not files:
        files, table = (DEMO_FILE,), replace(table, time=["month"], outcome="co2")
    if (folder := cache.writable_folder()) is None:
        raise InputError("There is nowhere to keep compiled code. Set NUMBA_CACHE_DIR to a folder.")
    terminal.say("Compiling. This takes up to a minute.", style="dim")
    # Numba settles on a processor as it is imported, so each needs a process of its own.
    with ProcessPoolExecutor(mp_context=get_context("spawn"), max_tasks_per_child=1) as pool:
        settings = cache.portable_settings()
        for job in [pool.submit(_rehearse, each, files, table, method) for each in settings]:
            job.result()
    terminal.say(f"Wrote the compiled code to {folder}.")


def _rehearse(
    settings: dict[str, str], files: tuple[Path, ...], table: TableFlags, method: RuleFlags
) -> None:
    os.environ.update(settings, HEDGEROW_COMPILE="always")
    from hedgerow import arrays

    with redirect_stderr(io.StringIO()):
        combine(*files, table=table, method=method)
    # Arrays have steps of their own, whatever the rule.
    arrays.combine([[0.0]], [0.0], "mean", delay=2)

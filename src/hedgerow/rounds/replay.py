"""The one way to take in a change to the past, for a backtest, a daily run and a service."""

from collections.abc import Callable
from typing import Protocol, TypeVar

Saved = TypeVar("Saved")


class Replayable(Protocol[Saved]):
    """Events, and checkpoints of the engine's state along them."""

    def newest_checkpoint(self) -> Saved | None: ...

    def forget(self, checkpoint: Saved) -> None: ...

    def run_from(self, checkpoint: Saved | None) -> None:
        """Run the engine over the later events, or over all, leaving checkpoints on the way.

        It learns the outcomes as they now stand. What was already issued stays as it was.
        """


def replay(events: Replayable[Saved], precedes: Callable[[Saved], bool] = lambda _: True) -> None:
    """Go back to the latest checkpoint that `precedes` every changed event, and run forward."""
    while (checkpoint := events.newest_checkpoint()) is not None and not precedes(checkpoint):
        events.forget(checkpoint)
    events.run_from(checkpoint)

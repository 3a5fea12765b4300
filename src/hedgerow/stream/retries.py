"""What a call to predict means when its key has been used: a retry, a backtest or a reissue."""

from collections import Counter
from collections.abc import Hashable
from typing import Any

from hedgerow.errors import InputError
from hedgerow.rounds.events import Backtest, ByName, Issue
from hedgerow.stream.log import LoggedRound
from hedgerow.stream.state import Stream
from hedgerow.stream.waiting import WaitingRound


def to_reissue(event: Issue, stream: Stream) -> WaitingRound | None:
    """The round whose place the event may take. Without a key, it is the series' latest."""
    queue = stream.waiting.by_series.get(event.series)
    latest = stream.waiting.newest(event.series) if queue else None
    if latest and not latest.delivered and event.key in (None, latest.key):
        return latest
    if event.key is None and queue is not None:
        raise InputError("The series' latest forecast has had an outcome, so cannot be reissued.")
    return None


def check_repeat(event: Issue, stream: Stream, past: LoggedRound | WaitingRound) -> Backtest | None:
    """Refuse a call that contradicts the round. Returns what challengers add to it."""
    shadows, now = stream.method.shadows, _by_expert(event.forecasts, stream)
    if isinstance(past, WaitingRound):  # It holds only what the rule was shown.
        first, items = stream.forecasts_of(past).by_expert(), past.items
        known = {name: now[name] for name in shadows.ever & now.keys()} | first
    else:
        first, items = _by_expert(past.issue.forecasts, stream), past.issue.items
        known = first | {
            n: x for each in past.backtests for n, x in _by_expert(each, stream).items()
        }
    added = (now.keys() - known.keys()) & {*shadows.challengers}
    is_whole = now.keys() >= first.keys() - {*shadows.now} or (
        now and now.keys() <= {*shadows.challengers}
    )
    if not (
        items == event.items
        and is_whole
        and all(known.get(n) == now[n] for n in now.keys() - added)
    ):
        raise _contradiction(event, stream)
    if not added or isinstance(past, WaitingRound):
        return None
    forecasts = [{name: x for name, x in said.items() if name in added} for said in event.forecasts]
    return Backtest(past.issue.series, past.issue.key, past.issue.id, forecasts)


def _by_expert(forecasts: list[ByName], stream: Stream) -> dict[Hashable, Any]:
    return stream.kind.read(forecasts, Counter()).by_expert()


def _contradiction(event: Issue, stream: Stream) -> InputError:
    waiting = stream.waiting.get(event.series, event.key)
    changed = (
        f"The key {event.key!r} {'is waiting' if waiting else 'was issued'} with other forecasts"
    )
    if to_reissue(event, stream):
        return InputError(f"{changed}. To replace them, pass reissue=True. Or use a new key.")
    return InputError(
        f"{changed}, and an issued forecast never changes once it has an outcome or a later "
        f"round. Use a new key{', or discard this one first' if waiting else ''}."
    )

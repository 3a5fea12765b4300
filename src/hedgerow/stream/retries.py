"""What a call to predict means when its key has been used: a retry, a backtest or a reissue."""

from collections import Counter
from collections.abc import Hashable

from hedgerow.errors import InputError
from hedgerow.rounds.events import Backtest, ByName, Issue
from hedgerow.stream.state import Stream
from hedgerow.stream.values import Answer
from hedgerow.stream.waiting import Round


def to_reissue(event: Issue, stream: Stream) -> Round | None:
    """The round whose place the event may take. Without a key, it is the series' latest."""
    latest = stream.waiting.newest(event.series)
    if latest and not (latest.outcomes or latest.is_overtaken) and event.key in (None, latest.key):
        return latest
    if event.key is None and event.series in stream.series:
        raise InputError(
            "The series' latest forecast has had an outcome or was discarded, so cannot be "
            "reissued. Leave out reissue=True to begin a new round."
        )
    return None


def repeated(event: Issue, stream: Stream, *, reissue: bool, keep: bool) -> Answer | None:
    """What was issued under the event's key, or None if the key is free for a new round.

    The event must not contradict that round, though challengers may add to it.
    """
    past = stream.under(event.series, event.key)
    if past is None or event.key is None or past.status == "discarded":
        return None

    def by_expert(forecasts: list[ByName]) -> dict[Hashable, bytes]:
        return stream.kind.read(forecasts, Counter()).by_expert()

    issued, shadows, now = stream.issued(past), stream.method.shadows, by_expert(event.forecasts)
    first, challengers = issued.block.by_expert(), {*shadows.challengers}
    known = first | {n: x for each in stream.backtests(past) for n, x in by_expert(each).items()}
    if not stream.has_record:  # It holds only what the rule was shown.
        known |= {name: now[name] for name in now.keys() & shadows.at(past.id)}
    added = (now.keys() - known.keys()) & challengers
    is_whole = now.keys() >= first.keys() - {*shadows.now} or (now and now.keys() <= challengers)
    is_same = all(known.get(name) == now[name] for name in now.keys() - added)
    if not (past.items == event.items and is_whole and is_same):
        raise _contradiction(event, past, stream)
    if added and keep:
        forecasts = [{n: x for n, x in said.items() if n in added} for said in event.forecasts]
        stream.apply(Backtest(past.series, past.key, past.id, forecasts))
    return issued


def _contradiction(event: Issue, past: Round, stream: Stream) -> InputError:
    waits = past.status == "waiting"
    changed = f"The key {past.key!r} {'is waiting' if waits else 'was issued'} with other forecasts"
    if to_reissue(event, stream):
        return InputError(f"{changed}. To replace them, pass reissue=True. Or use a new key.")
    return InputError(
        f"{changed}, and an issued forecast never changes once it has an outcome or a later "
        f"round. Use a new key{', or discard this one first' if waits else ''}."
    )

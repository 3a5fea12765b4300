"""What `hedgerow state` does with a service's file. It has the methods of a `DailyLog`."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import polars as pl

from hedgerow.results import Result
from hedgerow.rounds.events import Backtest, Configure, Discard, Issue, Retire
from hedgerow.rounds.shadows import DONE, Change
from hedgerow.stream.history import StreamResult, as_issued, in_order, text
from hedgerow.stream.log import LoggedStream


@dataclass(frozen=True)
class ServiceLog:
    """Each method takes its own turn, so that the service is not held up between them."""

    stream: LoggedStream

    def describe(self) -> list[str]:
        with self.stream.turn() as stream:
            intervals, least, context, _, shadows = stream.method
            said = {"intervals": intervals, "context": context, "shadow": shadows.now}
            lines = [f"{name}: {', '.join(map(repr, each))}" for name, each in said.items() if each]
            return [*lines, *[f"min_experts: {least}"] * bool(least), *stream.notes]

    def history(self) -> Result:
        return StreamResult(self.stream)

    def recent(self, rounds: int) -> Result:
        with self.stream.turn() as stream:
            return as_issued(stream.calls.recent(rounds, len(stream.series)), stream.settings)

    def replaced(self) -> pl.DataFrame:
        with self.stream.turn() as stream:
            events = [replace(each, replaces=None) for each in stream.calls.replaced()]
            return in_order(as_issued(events, stream.settings).table)

    def standings(self) -> pl.DataFrame:
        with self.stream.turn() as stream:
            rows = [
                (text(series), str(name), weight, regret[name], (certificate or {}).get(name))
                for series in stream.series
                for weights, regret, certificate in [stream.standings(series)]
                for name, weight in weights.items()
            ]
        numbers = dict.fromkeys(("weight", "regret", "certificate"), pl.Float64)
        schema: Any = {"series": pl.String, "expert": pl.String, **numbers}
        return pl.DataFrame(rows, schema, orient="row").fill_nan(None)

    def retire(self, name: str) -> str:
        with self.stream.turn() as stream:
            stream.apply(Retire(self._expert(name)))
        return f"Retired {name!r}. If it forecasts again, it will be a newcomer."

    def change(self, change: Change, name: str) -> str:
        with self.stream.turn() as stream:
            stream.shift(change, self._expert(name))
        return DONE[change].format(name)

    def undo(self) -> str:
        with self.stream.turn() as stream:
            last = stream.undo()
        at = datetime.fromtimestamp(last.at, UTC).isoformat(timespec="seconds")
        return f"Undid the call of {at}: {_spelt(last)}."

    def _expert(self, name: str) -> Any:
        """A service's names need not be text."""
        names = *self.stream.method.shadows.now, *self.stream.experts
        return {str(each): each for each in names}.get(name, name)


def _spelt(event: Any) -> str:
    if isinstance(event, Retire):
        return f"retire({event.expert!r})"
    if isinstance(event, Configure):
        return "a change of the shadows or the settings"
    call = {Issue: "predict", Backtest: "predict", Discard: "discard"}.get(type(event), "update")
    return f"{call}(key={event.key!r}, series={event.series!r})"

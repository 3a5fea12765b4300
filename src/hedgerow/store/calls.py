"""Events that come one at a time, each as a row of JSON."""

import json
import time
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from contextlib import closing
from typing import Any

import numpy as np

from hedgerow.rounds.events import (
    Backtest,
    ByName,
    Configure,
    Discard,
    Event,
    Issue,
    Outcome,
    Retire,
    Revise,
    Undo,
)
from hedgerow.store import names
from hedgerow.store.database import Database

#: A key by which the index finds `Configure` events. They belong to no series.
_METHOD = "method"


class Calls:
    def __init__(self, database: Database) -> None:
        self._database = database

    def append(self, event: Event) -> None:
        """Log an event, and give it its id. Its forecasts and outcomes have been checked."""
        verb, series, key, round_, data = _encode(event)
        self._database.upgrade()
        event.at = event.at or time.time()
        key = None if key is None else names.to_text(key)
        row = event.at, verb, names.to_text(series), key, round_, json.dumps(data)
        insert = "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?)"
        event.id = self._database.execute(insert, row).lastrowid or 0

    def undo_from(self, first: int) -> None:
        """The `Undo` stays for good, so that no id is used twice."""
        self.append(Undo())
        self._database.execute("DELETE FROM events WHERE id >= ? AND verb != 'undo'", (first,))

    def method(self) -> dict[str, Any] | None:
        """What the latest `Configure` set."""
        events = self._where("key = ? AND verb = 'configure'", names.to_text(_METHOD))
        return next((event.method for event in reversed([*events])), None)

    def issue(self, id_: int) -> Issue:
        return next(self._where("id = ?", id_))  # type: ignore[no-any-return]

    def after(self, id_: int) -> Iterator[Event]:
        return self._where("id > ?", id_)

    def amendments_after(self, id_: int) -> Iterator[Revise | Backtest]:
        """What was added to rounds in hindsight."""
        return self._where("id > ? AND verb IN ('revise', 'backtest')", id_)

    def recent(self, rounds: int, series: int) -> list[Event]:
        """The last rounds of each of so many series, and what became of them."""
        query = "SELECT id, series, round FROM events WHERE verb = 'predict' ORDER BY id DESC"
        counts, ids, replaced = Counter[str](), [], set()
        with closing(self._database.execute(query)) as issues:
            for id_, name, replaces in issues:
                replaced.add(replaces)
                if id_ not in replaced and counts[name] < rounds:
                    counts[name] += 1
                    ids.append(id_)
                if len(ids) == rounds * series:
                    break
        chosen = "id >= ? AND iif(verb = 'predict', id, round) IN (SELECT value FROM json_each(?))"
        return [*self._where(chosen, min(ids, default=0), json.dumps(ids))]

    def replaced(self) -> list[Issue]:
        return [*self._where("id IN (SELECT round FROM events WHERE verb = 'predict')")]

    def latest_call(self) -> list[Event]:
        """The events of the last call that changed something, without those that expired."""
        called = "FROM events WHERE verb NOT IN ('expire', 'undo') ORDER BY id DESC"
        last = [*self._where(f"id IN (SELECT id {called} LIMIT 2)")]
        match last:
            case [Outcome() as first, Revise() as then] if _is_one_call(first, then):
                return last
        return last[-1:]

    def of_key(self, series: Hashable, key: Hashable) -> list[Any]:
        """The last round issued under this key, and what became of it."""
        keys = names.to_text(key), names.to_text(series)
        of_rounds = "key = ? AND series = ? AND verb NOT IN ('retire', 'configure')"
        found = [*self._where(of_rounds, *keys)]
        starts = [place for place, event in enumerate(found) if isinstance(event, Issue)]
        return found[starts[-1] :] if starts else []

    def first_learnt(self, round_: int) -> int:
        """The id of the event that gave this round its first outcomes."""
        query = "SELECT id FROM events WHERE id > ?1 AND round = ?1 AND verb = 'update' ORDER BY id"
        return int(self._database.value(f"{query} LIMIT 1", round_))

    def row_weights(self, round_: int) -> ByName:
        """The latest of each of its items."""
        issue = self.issue(round_)
        items = issue.items or (None,)
        weights = dict(zip(items, issue.row_weight or [1.0] * len(items), strict=True))
        for told in self._where("id > ?1 AND round = ?1 AND verb IN ('update', 'revise')", round_):
            weights |= told.row_weights
        return weights

    def has_undone(self, since: int) -> bool:
        return any(self._where("id > ? AND verb = 'undo'", since))

    def series_with(self, key: Hashable) -> list[Hashable]:
        """Up to two of the series that have used this key."""
        query = "SELECT DISTINCT series FROM events WHERE key = ? AND verb = 'predict' LIMIT 2"
        rows = self._database.execute(query, (names.to_text(key),))
        return [names.from_text(series) for (series,) in rows]

    def _where(self, condition: str, *parameters: Any) -> Iterator[Any]:
        columns = "id, at, verb, series, key, round, data"
        query = f"SELECT {columns} FROM events WHERE {condition} ORDER BY id"
        for id_, at, verb, series, key, round_, data in self._database.execute(query, parameters):
            try:
                series, key = names.from_text(series), key and names.from_text(key)
                event = _decode(verb, series, key, round_, json.loads(data))
            except (ValueError, TypeError, LookupError) as error:
                raise self._database.damaged(error) from None
            event.id, event.at = id_, at
            yield event


def _is_one_call(outcome: Outcome, revision: Revise) -> bool:
    return (outcome.at, outcome.round) == (revision.at, revision.round)


def _encode(event: Event) -> tuple[str, Hashable, Hashable, int | None, Any]:
    """Its verb, series, key, round and data."""
    match event:
        case Issue(series, key, items, forecasts, np.ndarray() as issued, np.ndarray() as weights):
            data = {
                "items": names.encode(items),
                "forecasts": [_pairs(each) for each in forecasts],
                "issued": [*map(_nulled, issued.tolist())],
                "weights": weights.ravel().tolist(),
            }
            ends = {name: _nulled(values) for name, values in event.intervals.items()}
            more = {
                "context": _pairs(event.context),
                "row_weight": event.row_weight,
                "intervals": ends,
            }
            data |= {name: value for name, value in more.items() if value}
            return "predict", series, key, event.replaces, data
        case Backtest(series, key, round_, forecasts):
            return "backtest", series, key, round_, [_pairs(each) for each in forecasts]
        case Outcome() | Revise():
            verb, by_item = "update" if isinstance(event, Outcome) else "revise", event.row_weights
            rows = ((k, y, by_item[k]) if by_item else (k, y) for k, y in event.outcomes.items())
            return verb, event.series, event.key, event.round, names.encode(tuple(rows))
        case Configure(method):
            return "configure", None, _METHOD, None, method
        case Discard(series, key, round_, expired):
            return "expire" if expired else "discard", series, key, round_, None
        case Retire(expert):
            return "retire", None, expert, None, None
        case Undo():
            return "undo", None, None, None, None
    raise TypeError(f"{event} cannot be logged.")


def _decode(verb: str, series: Hashable, key: Hashable, round_: int, data: Any) -> Event:
    match verb:
        case "predict":
            items: Any = names.decode(data["items"])
            forecasts = [_mapping(each) for each in data["forecasts"]]
            weights = np.array(data["weights"], float) if "weights" in data else None
            issued = np.array(data["issued"], float)
            ends = {n: np.array(x, float).tolist() for n, x in data.get("intervals", {}).items()}
            more = _mapping(data.get("context", [])), data.get("row_weight"), ends
            return Issue(series, key, items, forecasts, issued, weights, round_, *more)
        case "backtest":
            return Backtest(series, key, round_, [_mapping(each) for each in data])
        case "update" | "revise":
            outcomes = {names.decode(row[0]): names.decode(row[1]) for row in data}
            by_item = {names.decode(row[0]): row[2] for row in data if len(row) > 2}
            return (Outcome if verb == "update" else Revise)(series, key, round_, outcomes, by_item)
        case "configure":
            return Configure(data)
        case "discard" | "expire":
            return Discard(series, key, round_, verb == "expire")
        case "retire":
            return Retire(key)
        case "undo":
            return Undo()
    raise ValueError(f"it has an event called {verb!r}")


def _nulled(numbers: list[float]) -> list[float | None]:
    return [x if x == x else None for x in numbers]


def _pairs(values: Mapping[Hashable, Any]) -> list[Any]:
    """A dict by expert, or inside it one by level or class."""
    return [
        [names.encode(name), {"by": _pairs(value)} if isinstance(value, dict) else value]
        for name, value in values.items()
    ]


def _mapping(pairs: list[Any]) -> dict[Hashable, Any]:
    return {
        names.decode(name): _mapping(value["by"]) if isinstance(value, dict) else value
        for name, value in pairs
    }

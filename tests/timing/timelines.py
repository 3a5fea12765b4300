"""Random tables of forecasts, made from a calendar that knows when each outcome truly came."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import product
from random import Random
from zoneinfo import ZoneInfo

import polars as pl

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
#: A period's length in hours or months, and the hours between rounds that suit it.
PERIODS = {
    "hour": (1, 0, (1, 3)),
    "day": (24, 0, (5, 24)),
    "week": (168, 0, (48, 168)),
    "fortnight": (336, 0, (120,)),
    "month": (0, 1, (216, 336)),
    "quarter": (0, 3, (744,)),
}
WAYS = ("target", "end", "known", "as_of", "span")
#: Shortly before the clocks change, in each direction.
STARTS = {
    "UTC": [datetime(2024, 1, 27)],
    "Europe/Berlin": [datetime(2024, 3, 30, 18), datetime(2024, 10, 26, 18)],
    "America/New_York": [datetime(2024, 3, 3), datetime(2024, 10, 27)],
}
ROUNDS = 24
KEYS = ["site", "ahead", "time"]


@dataclass
class World:
    """Times are instants in UTC until they are written. `true` is when a value really came."""

    forecasts: pl.DataFrame
    outcomes: pl.DataFrame
    options: dict
    zone: str
    spelling: str
    dated: tuple[str, ...]
    """The columns that give a day, but no time of day."""
    bare: tuple[str, ...]
    """Those without a zone, which is then an option."""

    def written(self, table):
        def write(name):
            local = pl.col(name).dt.convert_time_zone(self.zone)
            local = local.dt.truncate("1d") if name in self.dated else local
            if self.spelling == "zoned":
                return local
            if self.spelling == "offsets":
                return local.dt.to_string("%Y-%m-%dT%H:%M%:z")
            if name in self.dated:
                return local.dt.date()
            # A bare local time would be ambiguous in the hour that comes twice.
            return local.dt.replace_time_zone(None) if name in self.bare else local

        names = [name for name in ("time", "for", "for_end", "known", "as_of") if name in table]
        return table.with_columns(map(write, names)).drop("true", strict=False)


def world(seed):
    random = Random(seed)
    way, zone = WAYS[seed % len(WAYS)], random.choice([*STARTS])
    hours, months, paces = PERIODS[random.choice([*PERIODS])]
    start, pace = random.choice(STARTS[zone]), random.choice(paces)
    edges = _edges(random, start, hours, months, ZoneInfo(zone))
    first = edges[3] + random.choice([0, 0, 9]) * HOUR
    times = [_later(first, n, pace, ZoneInfo(zone)) for n in range(ROUNDS)]
    target, labels = ("for_end", edges[1:]) if way == "end" else ("for", edges)
    if way == "end" and all(edge.astimezone(ZoneInfo(zone)).hour == 0 for edge in edges):
        labels = [_later(edge, -1, 24, ZoneInfo(zone)) for edge in labels]
    # A backcast belies the target's own timing, and some tables must be refused for it.
    horizons = random.sample(range(0 if way == "span" else -1, 4), 2)

    forecasts, outcomes = [], {}
    for time, site, ahead in product(times, "xyz", horizons):
        period = sum(edge <= time for edge in edges) - 1 + ahead
        if (site, period) not in outcomes:
            outcomes[site, period] = _values(random, way, edges[period + 1], pace)
        if random.random() < 0.9:
            truth = outcomes[site, period][0][1]
            said = {name: random.gauss(truth, 1 + n) for n, name in enumerate("abc")}
            keys = {"site": site, "ahead": ahead, "time": time, target: labels[period]}
            forecasts.append(keys | said | {"pool": site == "z"})
    rows = [
        {"site": site, target: labels[period], "true": came, "outcome": value}
        | ({way: came} if way in ("known", "as_of") else {})
        for (site, period), values in outcomes.items()
        for came, value in values
        if random.random() < 0.95
    ]
    options = {"series": ["site", "ahead"], "target_time": target}
    if way == "span":
        options["delay"] = f"{(max(horizons) + 1) * (hours + 744 * months) + 1}h"
    spelling = random.choice(["zoned", "offsets", "named"])
    bare = ("time",) * (pace % 24 == 0 and hours != 1) + (target,) * (hours != 1)
    if spelling == "named":
        options["time_zone"] = zone
    # Among rounds that are all at midnight, a date is as fine as they are, and equal is known.
    timed = times[0].astimezone(ZoneInfo(zone)).hour > 0 and pace >= 24
    dated = (way,) if way in ("known", "as_of") and timed and random.random() < 0.7 else ()
    return World(pl.DataFrame(forecasts), pl.DataFrame(rows), options, zone, spelling, dated, bare)


def _edges(random, start, hours, months, zone):
    """When each period begins: on any weekday, in any month, and for a day at any hour."""
    if months:
        first = random.randrange(12)
        days = (divmod(first + months * n, 12) for n in range(60))
        return [datetime(2020 + y, 1 + m, 1, tzinfo=zone).astimezone(UTC) for y, m in days]
    if hours > 1:
        start = start.replace(hour=random.choice([0, 6])) - (random.randrange(7) + 7) * DAY
    start = start.replace(tzinfo=zone).astimezone(UTC)
    return [_later(start, n, hours, zone) for n in range(100)]


def _later(moment, steps, hours, zone):
    """Steps of whole days go by the local clock."""
    moment = moment if hours % 24 else moment.astimezone(zone)
    return (moment + steps * hours * HOUR).astimezone(UTC)


def _values(random, way, over, pace):
    """One outcome's published values, each with when it came."""
    value = random.gauss(50, 10)
    if way not in ("known", "as_of"):
        return [(over, value)]
    came = over + random.randrange(3 * pace) * HOUR
    revised = way == "as_of" and random.random() < 0.4
    later = came + (25 + random.randrange(4 * pace)) * HOUR
    return [(came, value), *[(later, value + random.gauss(0, 5))] * revised]

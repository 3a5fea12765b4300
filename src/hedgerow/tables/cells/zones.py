"""Local times placed in the time zone that the user named."""

import polars as pl

from hedgerow.errors import InputError
from hedgerow.tables.options import spell

_TICK = pl.duration(microseconds=1)


def check_zone(zone: str) -> None:
    try:
        pl.Series(dtype=pl.Datetime).dt.replace_time_zone(zone or "?")
    except (pl.exceptions.PolarsError, TypeError):
        raise InputError(
            f"{spell('time_zone')} takes a name from the time zone database, such as "
            f"Europe/Berlin or America/New_York, not {zone!r}."
        ) from None


def readings(local: pl.Series, zone: str) -> pl.DataFrame:
    """Per local time, in UTC: `first` and `last`, which differ in the hour that comes twice.

    A time may label the end of an interval, so `as_an_end` is what the clock read as it ran up to
    it. That is how 02:00 exists in spring, and 03:00 comes twice in autumn.
    """

    def placed(times: pl.Expr, which: str) -> pl.Expr:
        zoned = times.dt.replace_time_zone(zone, ambiguous=pl.lit(which), non_existent="null")
        return zoned.dt.convert_time_zone("UTC").dt.replace_time_zone(None)

    return local.to_frame().select(
        first=placed(pl.first(), "earliest"),
        last=placed(pl.first(), "latest"),
        as_an_end=placed(pl.first() - _TICK, "earliest") + _TICK,
    )


def to_utc(local: pl.Series, zone: str) -> pl.Series:
    """The latest instant that each local time could mean. One that the clocks skip is put off."""
    skipped = readings(local.dt.offset_by("1h"), zone)["last"]
    return readings(local, zone)["last"].fill_null(skipped).alias(local.name)


def in_zone(instants: pl.Series, zone: str) -> pl.Series:
    return instants.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)


def on_the_clock(hours: pl.Series, zone: str) -> pl.Series:
    """Local times from numbered hours, which on a short day may count the hours that have passed.

    They do if they include one that the clocks skip, and then end with the day.
    """
    day = hours.dt.truncate("1d")
    clock = in_zone(to_utc(day, zone) + (hours - day), zone).dt.replace_time_zone(None)
    skipped = readings(hours, zone)["first"].is_null()
    rows = pl.DataFrame({"day": day, "skipped": skipped, "hour": (clock - day).dt.total_hours()})
    passed = rows.select((pl.col("skipped").any() & (pl.max("hour") == 23)).over("day")).to_series()
    return clock.zip_with(passed.fill_null(False), hours)


def as_lettered(local: pl.Series, letters: pl.Series, zone: str) -> pl.Series:
    """Local times in their zone, where a and b tell apart those that come twice."""
    said = pl.when(letters == "a").then("as_an_end").when(letters == "b").then("last")
    instants = readings(local, zone).select(pl.coalesce(said, "first", "as_an_end"))
    return in_zone(instants.to_series(), zone)

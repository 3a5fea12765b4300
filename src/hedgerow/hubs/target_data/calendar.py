"""When each task's outcome happens, and the first round that could have known it."""

import re
from datetime import date, timedelta

import polars as pl

from hedgerow.errors import InputError
from hedgerow.hubs.config.tasks import Hub, as_date

#: A horizon may be text, such as "2 wk".
STEPS = pl.col("horizon").cast(pl.String).str.extract(r"(-?\d+)").cast(pl.Int64)
_OBSERVED = pl.col("observed_on")
#: A season starts in August.
_FIRST_MONTH = 8


def with_dates(hub: Hub, unit: str | None, tasks: pl.DataFrame) -> pl.DataFrame:
    """Add the date that each task is `observed_on`, and a `horizon` if the hub has none."""
    issued, has_horizon = as_date(hub.round_id), "horizon" in hub.task_ids
    observed = pl.lit(None, pl.Date)
    if unit and hub.target_date:
        observed = as_date(hub.target_date)
    elif unit and has_horizon:
        observed = _later(issued, STEPS, unit)
    tasks = tasks.with_columns(observed_on=observed)
    if has_horizon:
        return tasks
    steps = (_OBSERVED - issued).dt.total_days()
    if unit == "w":
        steps = -(-steps // 7)
    elif unit == "mo":
        years = _OBSERVED.dt.year() - issued.dt.year()
        steps = 12 * years + _OBSERVED.dt.month() - issued.dt.month()
    return tasks.with_columns(horizon=steps.cast(pl.String).fill_null("NA"))


def as_dated_in(hub: Hub, unit: str | None, dates: pl.Series) -> pl.Expr:
    """`observed_on`, moved to the day by which the target data names that month or week."""
    dates = dates.drop_nulls().unique()
    months, weekdays = dates.dt.month_start(), dates.dt.weekday().unique()
    if unit == "mo" and months.is_unique().all():
        return _OBSERVED.dt.month_start().replace_strict(months, dates, default=None)
    if unit == "w" and hub.target_date is None and len(weekdays) == 1:
        return _OBSERVED - pl.duration(days=(_OBSERVED.dt.weekday() - weekdays[0]) % 7)
    return _OBSERVED


def known(hub: Hub, unit: str | None, *, versioned: bool) -> pl.Expr:
    """Per task: the first round that may use its outcome, whenever that was published.

    Without dates of publication, an outcome is taken to be out a step after it happened.
    """
    issued = as_date(hub.round_id)
    recorded = _first_round(hub, "last_data_date", _OBSERVED)
    earliest = pl.max_horizontal(issued.dt.offset_by("1d"), recorded)
    if versioned:
        return earliest
    if unit is None:
        return pl.lit(None, pl.Date)
    if "horizon" in hub.task_ids:
        a_step_later = _later(issued, STEPS + 1, unit)
    else:
        a_step_later = _OBSERVED.dt.offset_by(f"1{unit}")
    over = first_to_see(hub, _OBSERVED.dt.offset_by("1d"))
    return pl.when(_OBSERVED.is_not_null()).then(pl.max_horizontal(earliest, a_step_later, over))


def first_to_see(hub: Hub, published: pl.Expr) -> pl.Expr:
    """The first round that was still open on that day, or the day after the last round."""
    return _first_round(hub, "closes", published)


def season_dates(season: str | None) -> tuple[date, date]:
    """The first and last day of a season, of a year, or of FROM:TO."""
    try:
        if found := re.fullmatch(r"(\d{4})[-/_](\d\d){1,2}", season or ""):
            start = date(int(found[1]), _FIRST_MONTH, 1)
            if int(found[2]) == (start.year + 1) % 100:
                return start, date(start.year + 1, _FIRST_MONTH - 1, 31)
        if season and season.isdecimal():
            return date(int(season), 1, 1), date(int(season), 12, 31)
        first, last = (season or ":").split(":")
        return date.fromisoformat(first or str(date.min)), date.fromisoformat(last or str(date.max))
    except ValueError:
        raise InputError(
            f"--season takes 2025-26, 2025 or 2025-11-01:2026-03-31, not {season!r}."
        ) from None


def _first_round(hub: Hub, limit: str, day: pl.Expr) -> pl.Expr:
    limits = pl.Series([getattr(each, limit) for each in hub.rounds.values()])
    days = [date.fromisoformat(name) for name in hub.rounds]
    missed = pl.lit(limits.cum_min(reverse=True)).search_sorted(day)
    return pl.lit(pl.Series([*days, days[-1] + timedelta(1)])).gather(missed)


def _later(day: pl.Expr, steps: pl.Expr, unit: str) -> pl.Expr:
    return day.dt.offset_by(steps.cast(pl.String) + unit)

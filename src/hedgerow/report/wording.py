"""Numbers, times and names, as a reader wants them."""

import math
from collections.abc import Container, Iterable, Sequence
from datetime import datetime, time, timedelta

import polars as pl

LONGEST_LABEL = 80
NOTHING = "–"


def figure(value: object, digits: int = 4) -> str:
    """A table's cell. A number gets these significant digits, or all of those before its point."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return NOTHING
    if not isinstance(value, int | float):
        return str(value)
    whole = isinstance(value, int) or value == 0 or 10 ** (digits - 1) - 0.5 <= abs(value) < 1e12
    sign = "−" if value < 0 else ""
    return sign + format(abs(value), ",.0f" if whole else f"#,.{digits}g")


def percent(share: float | None, signed: bool = False) -> str:
    """A share to about two significant digits, since small differences matter here."""
    if share is None or not math.isfinite(share):
        return NOTHING
    size = abs(share)
    digits = 0 if size >= 0.0995 or size == 0 else 1 if size >= 0.00995 else 2
    text = f"{size:,.{digits}%}" if size < 1e3 else f"{100 * size:.0e}%"
    sign = "−" if share < 0 else "+" * signed
    return sign + text if size >= 5e-5 else text


def interval(ends: tuple[float, float]) -> str:
    low, high = ends
    return (
        "cannot be told yet"
        if math.isnan(low)
        else f"{percent(low, True)} to {percent(high, True)}"
    )


def joined(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def shares(weights: Iterable[tuple[str, float]]) -> str:
    return joined([f"{name} ({percent(weight)})" for name, weight in weights])


def moment(value: object, among_hours: bool = False) -> str:
    """A time or another key, without the zeros that end a date, a minute or a number of days."""
    if isinstance(value, datetime):
        local = str(value.replace(tzinfo=None)).removesuffix(":00")
        local = local if among_hours else local.removesuffix(" 00:00")
        comes_twice = value.replace(fold=0).utcoffset() != value.replace(fold=1).utcoffset()
        return f"{local} {value.tzname()}" if comes_twice else local
    if isinstance(value, timedelta):
        return str(value).removesuffix(", 0:00:00")
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return NOTHING if value is None else str(value)


def key_labels(keys: pl.DataFrame, named: Container[str] = ()) -> pl.Series:
    """A label for each row. Numbers say little without their column's name, as do the `named`."""
    parts = []
    for column in keys:
        hours = column.dtype == pl.Datetime and (column.dt.time() != time()).any()
        text = pl.Series([moment(value, hours) for value in column], dtype=pl.String)
        numbers = text.cast(pl.Float64, strict=False).count() == column.count()
        parts.append(f"{column.name} " + text if numbers or column.name in named else text)
    return distinct_labels(pl.select(pl.concat_str(parts, separator=" · ")).to_series())


def distinct_labels(names: pl.Series) -> pl.Series:
    """Names cut to a readable length, and numbered where that makes two alike."""
    name = pl.col("name")
    cut = pl.when(name.str.len_chars() > LONGEST_LABEL).then(name.str.head(LONGEST_LABEL) + "…")
    numbered = pl.format("{} ({})", name, name.cum_count().over(name))
    labels = names.to_frame("name").with_columns(cut.otherwise(name).alias("name"))
    return labels.select(pl.when(name.is_unique()).then(name).otherwise(numbered)).to_series()

"""Findings as a table of sentences, with one row for a cause that many series share."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from hedgerow.analysis.alerts import checks
from hedgerow.analysis.alerts.past import Records


class Alert(NamedTuple):
    round: int | None
    """One of the panel's rounds at that time. None for outcomes that no round has used."""
    series: int | None
    """None if it is about several."""
    expert: str | None
    kind: str
    message: str


def grouped(findings: Records, names: Sequence[Hashable], series: pl.DataFrame) -> list[Alert]:
    """`names` are those of the experts, and `series` has each series' keys, if it has any."""
    findings = findings[np.lexsort([findings[name] for name in ("expert", "check", "time")])]
    groups: dict[tuple[int, Hashable, str], list[int]] = {}
    # In a series, an expert has one alert, and those who are absent explain that few took part.
    explained: set[tuple[int, int, Hashable]] = set()
    keys = findings[["time", "check", "series", "expert"]].tolist()
    for at, (time, check, code, expert) in enumerate(keys):
        subject = expert if expert >= 0 else checks.CHECKS[check]
        if (time, code, subject) not in explained:
            explained.add((time, code, subject))
            if check == checks.ABSENT:
                explained.add((time, code, checks.CHECKS[checks.FEW_EXPERTS]))
            groups.setdefault((time, subject, checks.CHECKS[check].kind), []).append(at)
    return [_alert(findings[places], names, series) for places in groups.values()]


def _alert(group: Records, names: Sequence[Hashable], series: pl.DataFrame) -> Alert:
    """In the words of the series that shows it most clearly."""
    clearest = group[np.argmax(group["evidence"].round(3))]
    round_, code, lasted = clearest[["round", "series", "lasted"]].item()
    check, expert = checks.CHECKS[clearest["check"]], clearest["expert"]
    name = str(names[expert]) if expert >= 0 else None
    seen, usual = _rounded(clearest["seen"]), _rounded(clearest["usual"])
    message = check.sentence.format(expert=repr(name), seen=seen, usual=usual)
    if lasted > 1:
        message += f", for {lasted} rounds now"
    if code >= 0 and series.height > 1:
        keys = ", ".join(f"{key} {value!s}" for key, value in series.row(code, named=True).items())
        among = f"{len(group):,} of {clearest['among']:,} series, such as " * (len(group) > 1)
        message += f" (in {among}{keys})"
    alone = code if code >= 0 and len(group) == 1 else None
    return Alert(round_ if round_ >= 0 else None, alone, name, check.kind, f"{message}.")


def _rounded(number: float) -> str:
    return f"{number:,.0f}" if 100 <= abs(number) < 1e12 else f"{number:.3g}"


def alerts_table(alerts: Sequence[Alert], times: pl.Series, series: pl.DataFrame) -> pl.DataFrame:
    """`times` is per alert. A key column that has one of this table's names gets a prefix."""
    schema = dict(zip(Alert._fields, [pl.Int64] * 2 + [pl.String] * 3, strict=True))
    rows = pl.DataFrame(alerts, schema, orient="row")
    words = rows.select("expert", "kind", "message")
    keys = (
        key.gather(rows["series"]).alias(
            "series_" * (key.name in ("time", *words.columns)) + key.name
        )
        for key in series
    )
    return pl.DataFrame([times.alias("time"), *keys, *words])

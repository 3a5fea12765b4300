"""Sentences on how often the combination's intervals and quantiles held the outcome."""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any

#: Of a table's many central intervals, these are shown unless others were asked for.
_USUAL = ("50", "80", "90", "95")
#: A quantile is called off if it misses its level by this share, and by so many standard errors.
_TOLERANCE, _STANDARD_ERRORS = 0.03, 3


def coverage_lines(
    scores: Mapping[str, Any], asked: Collection[str], points: bool
) -> Iterator[str]:
    """`scores` is the combination's row, and `asked` the ends of intervals, such as "lo-80"."""
    shares = {
        name.removeprefix("coverage_"): share
        for name, share in scores.items()
        if name.startswith("coverage_") and share is not None
    }
    levels = {float(name[1:]): shares.pop(name) for name in [*shares] if name.startswith("q")}
    widths = [width for width in shares if f"lo-{width}" in asked]
    widths = widths or [width for width in shares if width in _USUAL] or [*shares]
    if widths:
        held = (f"the {width}% interval covered {shares[width]:.0%}" for width in widths)
        yield f"Of the outcomes, {', '.join(held)}."
    elif asked:
        yield "There are too few outcomes so far to judge the intervals."
    for level, share in levels.items():
        name = f"P{100 * level:g}"
        line = f"The combined {name} covered {share:.0%} of the outcomes"
        noise = _STANDARD_ERRORS * math.sqrt(level * (1 - level) / scores["forecasts"])
        if abs(share - level) <= max(_TOLERANCE, noise):
            yield f"{line}."
        else:
            yield f"{line}, where a {name} should cover {100 * level:g}%.{_remedy(level) * points}"


def _remedy(level: float) -> str:
    width, side = round(abs(200 * level - 100), 6), "hi" if level > 0.5 else "lo"
    return (width >= 1) * (
        f" If the experts give point forecasts, use --intervals {width:g} instead of --quantile, "
        f"and take combined-{side}-{width:g}."
    )

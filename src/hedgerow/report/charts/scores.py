"""Charts of how well the combination did."""

import altair as alt
import polars as pl

from hedgerow.report.charts import style
from hedgerow.report.charts.style import CHANGE, SHARE, Chart, finished, palette, tip


def against_rivals(frame: pl.DataFrame) -> Chart:
    title = "Change in loss (left is better)"
    return _intervals(frame, title, lower=style.BLUE, higher=style.RED, step=34)


def without_experts(frame: pl.DataFrame) -> Chart:
    title = "Change in loss without the expert"
    return _intervals(frame, title, lower=style.RED, higher=style.BLUE, step=21)


def against_default(frame: pl.DataFrame) -> Chart:
    title = "Loss against the default's"
    return _intervals(frame, title, lower=style.BLUE, higher=style.RED, step=21)


def _intervals(frame: pl.DataFrame, title: str, *, lower: str, higher: str, step: int) -> Chart:
    """A point and its interval for each name. The point is hollow where chance could explain it."""
    clear = {"lower": lower, "higher": higher}
    stroke = palette(clear | dict.fromkeys(("unclear", "same"), style.GREY))
    fill = palette(clear | dict.fromkeys(("unclear", "same"), "white"))
    changes = [tip(field, CHANGE) for field in ("change", "low", "high")]
    base = alt.Chart().encode(
        y=style.rows("name"),
        stroke=alt.Stroke("finding:N", scale=stroke, legend=None),
        tooltip=["name:N", *changes, "verdict:N"],
    )
    # One absurd rival would otherwise squeeze every other row onto the zero line.
    base = base.transform_calculate(
        **{f"_{end}": _within_one(end) for end in ("low", "high", "change")}
    )
    axis = style.change_axis()
    return finished(
        frame,
        base.mark_rule(strokeWidth=2).encode(alt.X("_low:Q", title=title, axis=axis), x2="_high:Q"),
        style.zero_line("x"),
        base.mark_point(size=80, opacity=1, strokeWidth=2).encode(
            x=alt.X("_change:Q", title=title), fill=alt.Fill("finding:N", scale=fill, legend=None)
        ),
        height=alt.Step(step),
    )


def overflows(frame: pl.DataFrame) -> bool:
    """Whether a chart of this frame's changes stops short of some."""
    if "change" not in frame:
        return False
    return any((frame[end].abs() > 1).any() for end in ("low", "high", "change") if end in frame)


def _within_one(field: str) -> str:
    return f"isValid(datum.{field}) ? clamp(datum.{field}, -1, 1) : null"


def by_series(frame: pl.DataFrame) -> Chart:
    """Named rows for a few series. Many are ranked instead, and named only by their tooltips."""
    better = alt.when("datum.change < 0").then(alt.value(style.BLUE))
    bars = alt.Chart().transform_calculate(_change=_within_one("change")).mark_bar()
    bars = bars.encode(
        color=better.otherwise(alt.value(style.RED)), tooltip=["name:N", tip("change", CHANGE)]
    )
    title, axis = "Loss against the mean's", style.change_axis()
    if "rank" not in frame:
        names = style.rows("name").scale(paddingInner=0.35)
        bars = bars.encode(alt.X("_change:Q", title=title, axis=axis), names)
        return finished(frame, bars, style.zero_line("x"), height=alt.Step(21))
    rank = alt.X("rank:O", title="Series, from best to worst").axis(labels=False, ticks=False)
    bars = bars.encode(rank.scale(paddingInner=0), alt.Y("_change:Q", title=title, axis=axis))
    return finished(frame, bars, style.zero_line("y"), height=170)


def calibration(frame: pl.DataFrame) -> Chart:
    unit, axis = alt.Scale(domain=[0, 1]), alt.Axis(format="%", tickCount=5)
    colours = {"the combination": style.BLUE, "the mean": style.ORANGE}
    if "count" not in frame:  # A band is the combination's alone.
        del colours["the mean"]
    counts = [tip("count", ",")] * ("count" in frame)
    base = alt.Chart().encode(
        x=alt.X("stated:Q", title="Stated", scale=unit, axis=axis),
        y=alt.Y("observed:Q", title="Observed", scale=unit, axis=axis),
        color=alt.Color("forecaster:N", title=None, scale=palette(colours)),
    )
    ideal = alt.Chart().transform_sample(1).mark_rule(color=style.GREY, strokeDash=[4, 4])
    points = base.mark_point(filled=True, size=45, opacity=1).encode(
        shape=alt.Shape("forecaster:N", title=None).scale(
            domain=list(colours), range=["circle", "square"]
        ),
        tooltip=["forecaster:N", tip("stated", SHARE), tip("observed", SHARE), *counts],
    )
    diagonal = ideal.encode(x=alt.datum(0), y=alt.datum(0), x2=alt.datum(1), y2=alt.datum(1))
    chart = finished(frame, base.mark_line(strokeWidth=1.5), diagonal, points, height=300)
    return chart.properties(width=320)

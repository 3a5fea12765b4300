"""What the charts have in common."""

from collections.abc import Callable
from typing import Any

import altair as alt
import polars as pl

from hedgerow.report.charts.names import defused

Chart = alt.LayerChart
Draw = Callable[[pl.DataFrame], Chart]

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, PINK = "#0072b2", "#e69f00", "#009e73", "#cc79a7"
SKY, RED, YELLOW = "#56b4e9", "#d55e00", "#f0e442"
INK, GREY, PALE, FAINT = "#1d2428", "#66717a", "#b4bcc2", "#e6e9eb"
GREYS = ["#7b868e", "#a3acb3", "#c5cbd0", "#e2e6e8"]
SHADES = ["#e3eef6", SKY, BLUE, "#032f4f"]

NUMBER, SHARE, CHANGE = ",.5~r", ".1%", "+.2~%"
#: Thousands and millions get a suffix, but small numbers get no "m".
_SHORT = "abs(datum.value) >= 1e6 ? format(datum.value, '.9~s') : format(datum.value, ',.9~g')"
_DATES = alt.TimeFormatSpecifier(
    hours="%H:%M", date="%-d %b", week="%-d %b", month="%b %Y", quarter="%b %Y", year="%Y"
)
_TEXT = {"labelFontSize": 12, "titleFontSize": 12, "labelColor": GREY, "titleColor": GREY}
_THEME: dict[str, Any] = {
    "font": "system-ui, sans-serif",
    "view": {"stroke": None},
    "axis": {
        **_TEXT,
        "titleFontWeight": "normal",
        "gridColor": FAINT,
        "domain": False,
        "tickColor": PALE,
        "labelPadding": 4,
    },
    "axisY": {"ticks": False, "labelPadding": 8},
    "axisYDiscrete": {"labelColor": INK, "labelLimit": 260},
    "legend": {
        **_TEXT,
        "labelColor": INK,
        "titleFontWeight": "normal",
        "orient": "top",
        "labelLimit": 200,
        "offset": 12,
        "rowPadding": 4,
        "columns": 4,
        "columnPadding": 16,
    },
}


def finished(frame: pl.DataFrame, *layers: alt.Chart, height: int | alt.Step = 280) -> Chart:
    chart = alt.LayerChart(data=defused(frame), layer=layers, width=680, height=height)
    return chart.configure(**_THEME)


def time_axis(frame: pl.DataFrame, field: str) -> alt.X:
    dates = frame[field].dtype.is_temporal()
    axis = alt.Axis(
        format=_DATES if dates else "~f",
        grid=False,
        tickCount=alt.ExprRef("max(3, width / 90)"),
        labelSeparation=8,
    )
    scale = alt.Scale() if dates else alt.Scale(zero=False, nice=False)
    return alt.X(f"{field}:{'T' if dates else 'Q'}", title=None, axis=axis, scale=scale)


def time_tip(frame: pl.DataFrame, field: str, title: str = "time") -> alt.Tooltip:
    if frame[field].dtype.is_temporal():
        return alt.Tooltip(f"{field}:T", title=title, format="%Y-%m-%d %H:%M")
    return alt.Tooltip(f"{field}:Q", title=title, format="~f")


def tip(field: str, number_format: str = NUMBER, title: str | None = None) -> alt.Tooltip:
    return alt.Tooltip(f"{field}:Q", title=title or field, format=number_format)


def value_axis() -> alt.Axis:
    return alt.Axis(labelExpr=_SHORT, tickCount=6)


def change_axis() -> alt.Axis:
    return alt.Axis(format=CHANGE, tickCount=5, labelExpr="datum.value ? datum.label : '0'")


def rows(field: str) -> alt.Y:
    """A row for each name, in the frame's order."""
    return alt.Y(f"{field}:N", title=None, sort=None)


def grid(row: str, column: str, share: str, suffix: str = "") -> tuple[alt.Chart, ...]:
    """A table of shares: what its layers have in common, its shaded cells, and their labels."""
    axis = alt.Axis(orient="top", labelAngle=0, ticks=False, labelOverlap=True, labelLimit=110)
    base = alt.Chart().transform_filter(f"isValid(datum.{share})")
    base = base.encode(
        x=alt.X(f"{column}:N", title=None, sort=None, axis=axis),
        y=rows(row).scale(paddingInner=0.15),
        tooltip=[f"{row}:N", f"{column}:N", tip(share, SHARE)],
    )
    shades = alt.Color(
        f"{share}:Q", scale=alt.Scale(domain=[0, 1], range=SHADES, clamp=True), legend=None
    )
    ink = alt.when(f"datum.{share} > 0.5").then(alt.value("white")).otherwise(alt.value(INK))
    labels = base.transform_calculate(label=f"format(datum.{share}, '.0%'){suffix}")
    cells = base.mark_rect(stroke="white", strokeWidth=2).encode(color=shades)
    return base, cells, labels.mark_text(fontSize=12).encode(text="label:N", color=ink)


def zero_line(channel: str) -> alt.Chart:
    line = alt.Chart().transform_sample(1).mark_rule(color=INK)
    return line.encode(**{channel: alt.datum(0)})


def palette(colours: dict[str, str]) -> alt.Scale:
    return alt.Scale(domain=list(colours), range=list(colours.values()))

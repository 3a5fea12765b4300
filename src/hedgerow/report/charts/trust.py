"""Charts of the weights, and of the alerts over the same periods."""

import altair as alt
import polars as pl

from hedgerow.report.charts import style
from hedgerow.report.charts.style import Chart, finished

#: One for each named expert, and then the greys of the groups.
_BANDS = [
    *(style.BLUE, style.ORANGE, style.GREEN, style.PINK, style.SKY, style.RED, style.YELLOW),
    *style.GREYS,
]
#: In pixels. Steps that merely touch show seams.
_OVERLAP = 0.6


def stack(frame: pl.DataFrame) -> Chart:
    colours = alt.Scale(range=_BANDS)
    legend = alt.Legend(title=None, symbolType="square")
    bands = _periods(frame).encode(
        y=alt.Y("low:Q", title=None).axis(format="%", tickCount=4).scale(nice=False),
        y2="high:Q",
        color=alt.Color("expert:N", sort=None, scale=colours, legend=legend),
    )
    return finished(frame, bands, height=250)


def roster(frame: pl.DataFrame) -> Chart:
    shades = alt.Scale(type="sqrt", range=style.SHADES, domainMin=0, clamp=True)
    legend = alt.Legend(
        title="Weight",
        titleOrient="left",
        format=".0%",
        gradientLength=130,
        gradientThickness=10,
        tickCount=2,
    )
    cells = _periods(frame).encode(
        y=style.rows("expert").scale(paddingInner=0.15),
        color=alt.Color("size:Q", scale=shades, legend=legend),
    )
    return finished(frame, cells.transform_calculate(size="abs(datum.weight)"), height=alt.Step(16))


def alerts(frame: pl.DataFrame) -> Chart:
    colour = alt.when("datum.alerts").then(alt.value(style.RED)).otherwise(alt.value(style.FAINT))
    tips = [style.time_tip(frame, "start", "from"), style.tip("alerts", ","), alt.Tooltip("last:N")]
    cells = _periods(frame).encode(
        y=style.rows("kind").scale(paddingInner=0.3), color=colour, tooltip=tips
    )
    return finished(frame, cells, height=alt.Step(20))


def contexts(frame: pl.DataFrame) -> Chart:
    return finished(frame, *style.grid("value", "expert", "weight")[1:], height=alt.Step(24))


def _periods(frame: pl.DataFrame) -> alt.Chart:
    tips = [
        alt.Tooltip("expert:N"),
        style.tip("weight", style.SHARE),
        style.time_tip(frame, "start", "from"),
    ]
    cells = alt.Chart().mark_rect(x2Offset=_OVERLAP)
    return cells.encode(x=style.time_axis(frame, "start"), x2="end", tooltip=tips)

"""Charts of the latest forecasts."""

import altair as alt
import polars as pl

from hedgerow.report.charts import style
from hedgerow.report.charts.style import Chart, finished, palette, tip

_RANGE, _OUTCOME, _COMBINED, _WAITING = "experts' range", "outcome", "combined", "waiting"
_COLOURS = {_OUTCOME: style.INK, _COMBINED: style.BLUE, _RANGE: "#dde1e4", _WAITING: style.RED}
_FAN_OPACITY = {"outer": 0.2, "inner": 0.35}


def forecast(frame: pl.DataFrame) -> Chart:
    if "class" in frame:
        return _classes(frame)
    return _line(frame) if "time" in frame else _list(frame)


def _line(frame: pl.DataFrame) -> Chart:
    base = alt.Chart().encode(x=style.time_axis(frame, "time"))
    joined = base.encode(detail="stretch:N")

    def y(field: str) -> alt.Y:
        return alt.Y(f"{field}:Q", title=None, axis=style.value_axis()).scale(zero=False)

    fan = (
        joined.mark_area(color=style.BLUE, opacity=opacity).encode(
            y(f"{name}_low"), y2=f"{name}_high:Q"
        )
        for name, opacity in _fan(frame).items()
    )
    marks = {
        _COMBINED: joined.mark_line(strokeWidth=1.75, strokeJoin="round").encode(y("combined")),
        _OUTCOME: base.mark_circle(size=14, opacity=0.9).encode(y("outcome")),
        _WAITING: _diamonds(base).encode(y("combined")),
    }
    band, *lines = _keyed(
        frame, {_RANGE: joined.mark_area().encode(y("floor"), y2="ceiling:Q")} | marks
    )
    # Invisible and of full height, so that a tooltip needs no precise aim.
    targets = base.mark_rule(strokeWidth=6, opacity=0, aria=False)
    targets = targets.encode(tooltip=[style.time_tip(frame, "time"), *_tips(frame)])
    return finished(frame, band, *fan, *lines, targets, height=300)


def _list(frame: pl.DataFrame) -> Chart:
    base = alt.Chart().encode(
        y=style.rows("item").axis(grid=True), tooltip=["item:N", *_tips(frame)]
    )

    padded = alt.Scale(zero=False, nice=False, padding=10)

    def x(field: str) -> alt.X:
        return alt.X(f"{field}:Q", title=None, axis=style.value_axis(), scale=padded)

    fan = (
        base.mark_rule(color=style.BLUE, opacity=opacity, strokeWidth=6).encode(
            x(f"{name}_low"), x2=f"{name}_high:Q"
        )
        for name, opacity in _fan(frame).items()
    )
    marks = {
        _RANGE: base.mark_bar(height=12).encode(x("floor"), x2="ceiling:Q"),
        _COMBINED: base.mark_tick(thickness=3, size=16, opacity=1).encode(x("combined")),
        _OUTCOME: base.mark_circle(size=50, opacity=1).encode(x("outcome")),
        _WAITING: _diamonds(base).encode(x("combined")),
    }
    band, *points = _keyed(frame, marks)
    return finished(frame, band, *fan, *points, height=alt.Step(22))


def _classes(frame: pl.DataFrame) -> Chart:
    base, cells, labels = style.grid(
        "item", "class", "probability", " + (datum.happened ? ' ✓' : '')"
    )
    frames = base.transform_filter("datum.happened")
    frames = frames.mark_rect(filled=False, stroke=style.INK, strokeWidth=2)
    return finished(frame, cells, frames, labels, height=alt.Step(26))


def move(frame: pl.DataFrame) -> Chart:
    """A waterfall from the previous forecast to the latest."""
    colours = palette({"up": style.BLUE, "down": style.ORANGE, "whole": style.INK})
    scale = alt.Scale(zero=False, nice=False, padding=60)
    base = alt.Chart().encode(
        y=style.rows("cause").scale(paddingInner=0.3),
        tooltip=["cause:N", "effect:N", tip("from"), tip("to")],
    )
    bars = base.mark_bar().encode(
        alt.X("from:Q", title=None, axis=style.value_axis(), scale=scale),
        x2="to:Q",
        color=alt.Color("way:N", scale=colours, legend=None),
    )
    labels = base.transform_calculate(end="max(datum.from, datum.to)").encode(x="end:Q")
    labels = labels.mark_text(align="left", dx=5, fontSize=12).encode(text="effect:N")
    return finished(frame, bars, labels, height=alt.Step(24))


def _diamonds(base: alt.Chart) -> alt.Chart:
    waiting = base.transform_filter("datum.waiting")
    return waiting.mark_point(shape="diamond", filled=True, size=80, opacity=1)


def _keyed(frame: pl.DataFrame, layers: dict[str, alt.Chart]) -> list[alt.Chart]:
    """The layers that the frame has a column for, coloured and entered in one legend."""
    keys = [key for key in layers if key == _RANGE or key in frame]
    legend = alt.Legend(title=None, symbolType="square", symbolOpacity=1, symbolStrokeWidth=0)
    colour = alt.Color("key:N", scale=palette({key: _COLOURS[key] for key in keys}), legend=legend)
    return [layers[key].transform_calculate(key=f'"{key}"').encode(color=colour) for key in keys]


def _fan(frame: pl.DataFrame) -> dict[str, float]:
    return {name: opacity for name, opacity in _FAN_OPACITY.items() if f"{name}_low" in frame}


def _tips(frame: pl.DataFrame) -> list[alt.Tooltip]:
    ends = [f"{name}_{end}" for name in _fan(frame) for end in ("low", "high")]
    return [
        *(tip(name) for name in (_OUTCOME, _COMBINED) if name in frame),
        *(tip(end, title=end.replace("_", " ")) for end in ends),
        *(tip(end, title=f"{end} expert") for end in ("lowest", "highest")),
    ]

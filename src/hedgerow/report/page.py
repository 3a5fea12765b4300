"""One HTML page that needs no network: the stories' words, their charts, and Vega to draw them."""

import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import altair as alt
import jinja2
import polars as pl
import polars.selectors as cs
from markupsafe import Markup

from hedgerow.errors import InputError
from hedgerow.files.writing import Outputs
from hedgerow.report import wording
from hedgerow.report.charts import forecast, regret, scores, trust
from hedgerow.report.charts.names import defused
from hedgerow.report.charts.style import Draw
from hedgerow.report.finished import source_of
from hedgerow.report.story import quality
from hedgerow.report.story.rivals import in_words
from hedgerow.report.story.whole import Story
from hedgerow.reportable import Reportable
from hedgerow.tables.wording import counted

#: Given no snippet, vl-convert would start V8, which needs 64 GB of address space.
_BUNDLE = """
import sys, vl_convert
script = vl_convert.javascript_bundle("window.vegaEmbed = vegaEmbed;", sys.argv[1])
sys.stdout.buffer.write(script.encode())
"""

Form = tuple[Draw, tuple[tuple[str, pl.DataType], ...]]

#: Shares need few digits, and times may be milliseconds since 1970. Other numbers get 9, since
#: they may be small movements on a large level.
_SHARES = ("weight", "low", "high", "change", "probability", "stated", "observed")
_DIGITS = dict.fromkeys(_SHARES, 4) | dict.fromkeys(("time", "start", "end"), 15)


@dataclass(frozen=True)
class Page:
    stories: Sequence[Story]
    title: str | None = None
    notes: Sequence[str] = ()
    """What was wrong with the files, besides what each run found."""

    def write(self, path: Path, outputs: Outputs) -> None:
        """Write the page as one of a command's outputs."""
        text = self.html()
        try:
            outputs.draft(path).write_text(text, encoding="utf-8", errors="replace")
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from None

    def html(self) -> str:
        template = _templates().get_template("page.html")
        with ThreadPoolExecutor(1) as meanwhile:
            runtime = meanwhile.submit(_runtime)
            return template.render(page=self, gallery=Gallery(), runtime=runtime)


def write_report(shown: Reportable, path: Path, title: str | None) -> None:
    with Outputs(others=[path]) as outputs:
        Page([Story(source_of(shown))], title).write(path, outputs)


@dataclass
class Gallery:
    """The charts that a page asks for as it is rendered. Those of one form share a spec."""

    forms: dict[Form, int] = field(default_factory=dict)
    frames: list[dict[str, Any]] = field(default_factory=list)

    def add(self, draw: Draw, frame: pl.DataFrame) -> dict[str, int]:
        """Keep a chart, and give the attributes by which the page's script finds it."""
        form = self.forms.setdefault((draw, (*frame.schema.items(),)), len(self.forms))
        self.frames.append(_packed(defused(frame)))
        return {"data-spec": form, "data-frame": len(self.frames) - 1}

    @property
    def specs(self) -> list[dict[str, Any]]:
        return list(map(_spec, self.forms))


@cache
def _spec(form: Form) -> dict[str, Any]:
    draw, columns = form
    with alt.utils.schemapi.debug_mode(False):  # Otherwise each object checks itself as it is made.
        chart = draw(pl.DataFrame(schema=columns))
        chart.data = alt.NamedData("rows")
        return chart.to_dict(validate=False)


def _packed(frame: pl.DataFrame) -> dict[str, dict[str, list[Any]]]:
    """Each column's `values`. Text repeats a lot, so it is stored once and reached by `codes`."""
    numbers = [name for name, dtype in frame.schema.items() if dtype.is_float()]
    rounded = (
        pl.when(pl.col(name).is_finite()).then(pl.col(name).round_sig_figs(_DIGITS.get(name, 9)))
        for name in numbers
    )
    # With no zone, every reader sees the table's own times.
    frame = frame.with_columns(*rounded, cs.temporal().dt.to_string("%Y-%m-%dT%H:%M:%S%.3f"))
    packed = {}
    for name, values in frame.to_dict(as_series=False).items():
        packed[name] = {"values": values}
        if name not in numbers:
            code = {value: place for place, value in enumerate(dict.fromkeys(values))}
            packed[name] = {"values": [*code], "codes": [code[value] for value in values]}
    return packed


@cache
def _runtime() -> Markup:
    """Vega, as one script. vl-convert aborts when memory is short, so it gets its own process."""
    command = [sys.executable, "-P", "-c", _BUNDLE, alt.VEGALITE_VERSION.rpartition(".")[0]]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise InputError(f"Cannot put Vega in the page. vl-convert may need more memory: {said}")
    return Markup(done.stdout.decode())


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("hedgerow.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    words = wording.figure, wording.percent, wording.moment, wording.interval, counted, in_words
    templates.filters |= {function.__name__: function for function in (*words, scores.overflows)}
    draw = {"forecast": forecast, "regret": regret, "scores": scores, "trust": trust}
    templates.globals |= {"draw": draw, "quality": quality}
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates

"""Pages on forecasts that are not the rule's own output, and on cumulative probabilities."""

from pathlib import Path

import polars as pl
import pytest

from hedgerow.report.finished import source_of
from hedgerow.report.story.whole import Story
from hedgerow.report.wording import figure
from tests.hubs.conftest import CENTRES, ROUNDS, cli, hub, output, sampled  # noqa: F401
from tests.report.samples import combine, draws, thresholds, words

# ruff: noqa: F811


def test_thresholds_are_a_grid_of_probabilities():
    result = combine(thresholds(), threshold="at_most")
    grid = result.plot.forecast().data.with_columns(
        time=pl.col("item").str.to_date(), at_most=pl.col("class").str.slice(2).cast(int)
    )
    both = grid.join(result.table, ["time", "at_most"])
    assert both.height == grid.height == 12 * 12
    assert both["probability"].equals(both["combined"])
    assert both["happened"].equals((both["outcome"] <= both["at_most"]).fill_null(False))
    assert both["at_most"].is_between(65, 125).all()


def test_samples_are_shown_and_scored_as_drawn():
    result = combine(draws().reverse(), "mean", sample="draw")
    fan = result.plot.forecast("s1").data
    drawn = result.table.filter(series="s1").group_by("time").agg(pl.col("combined").sort())
    assert fan["outer_low"].equals(drawn.sort("time")["combined"].list.get(0))
    assert (fan["outer_high"] - fan["outer_low"]).min() > 90
    story, scores = Story(source_of(result)), result.scores
    assert story.rivals.contests[0].loss == pytest.approx(scores["loss"][0])
    columns = ["loss", "combined_loss", "regret"]
    theirs = scores.filter(kind="expert").sort("name")[columns].to_numpy()
    assert story.experts.sort("name")[columns].to_numpy() == pytest.approx(theirs)


@pytest.mark.parametrize(
    ("kind", "measure"), [("quantile", "weighted interval score"), ("sample", "CRPS")]
)
def test_a_hubs_page_has_the_terminals_scores(hub, kind, measure):
    ids, whole = [0.1, 0.5, 0.9], {"type": "integer"}
    hub.configure(sampled(3) if kind == "sample" else {kind: output(ids, whole)})
    hub.forecast(lambda m, _: [(kind, k, CENTRES[m] + int(20 * k)) for k in ids]).observe()
    scores = hub.scores("--season", f"{ROUNDS[2]}:", "--report", "page.html")
    page = words(Path("page.html").read_text(encoding="utf-8"))
    assert f"Over 4 forecasts, the combination’s {measure} was" in page
    assert "pinball" not in page
    for row in scores.filter(pl.col("kind") != "combined").to_dicts():
        assert f" 4 {figure(row['loss'])} {figure(row['combined_loss'])}" in page

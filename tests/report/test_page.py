import re
import sys

import altair as alt
import polars as pl
import pytest

import hedgerow as hr
from hedgerow.report.story import dropping
from tests.report.cases import CASES, awkward_names, noise
from tests.report.samples import AWKWARD, combine, gallery, points, words

QUESTIONS = [
    "Did combining help?",
    "What is the forecast now?",
    "Who is trusted, and since when?",
    "Who helps, and who could be dropped?",
    "How far behind could it have fallen?",
    "What was wrong with the data?",
]
MEGABYTE = 10**6


@pytest.mark.parametrize("case", CASES)
def test_every_page_answers_the_six_questions(case_page, case):
    page = case_page(case)
    assert re.findall("<h2>(.*)</h2>", page.partition("</main>")[0]) == QUESTIONS
    assert "Why did it move?" in page
    assert not re.search(r"\b(nan|None|inf)\b", words(page))


def test_the_page_says_when_combining_helped_and_when_it_did_not(page_of):
    assert "<h1>Combining helped.</h1>" in page_of(combine(points(rounds=300)))
    table = points({"a": 1, "b": 1, "c": 1, "d": 1, "poor": 30}, rounds=300)
    assert "<h1>Combining did not help: the median did better.</h1>" in page_of(
        combine(table, "mean")
    )


def test_waiting_forecasts_are_listed(page_of):
    result = combine(points(waiting=2))
    text = words(page_of(result))
    assert "2 forecasts still waiting" in text
    for day, value in result.pending["time", "combined"].rows():
        assert f"{day} {value:#.5g}" in text


def test_an_arrays_gaps_are_owned_up_to_and_its_empty_columns_are_not_experts(page_of):
    forecasts, outcomes = noise(40, 4), noise(40)
    forecasts[:, 3] = forecasts[5] = outcomes[[9, 12]] = float("nan")
    text = words(page_of(hr.combine(forecasts, outcomes, "mlpol")))
    assert "1 row had no forecast" in text
    assert "2 rows had no usable outcome" in text
    assert "3 experts 39 rounds" in text
    assert "of 4 experts" not in text


def test_a_short_run_does_not_say_that_no_one_is_missed(page_of):
    assert "Clearly missed It is too early to tell." in words(page_of(combine(points(rounds=12))))


def test_an_outcome_that_decides_the_scores_is_pointed_out(page_of):
    table = points(series=2)
    assert "decides the scores" not in words(page_of(combine(table)))
    table[[3, 4, 5], "outcome"] = 1e6
    assert "One forecast (s0, 2024-01-08) holds 100%" in words(page_of(combine(table)))


def test_times_a_second_apart_stay_apart(page_of):
    table = points(waiting=2).with_columns(time=pl.col("time").rank("dense").cast(int) + 10**12)
    frames = gallery(page_of(combine(table, delay=1)))["frames"]
    assert len(set(next(each for each in frames if "combined" in each)["time"]["values"])) == 120
    table = table.with_columns(pl.from_epoch(pl.col("time") - 10**12))
    assert "1970-01-01 00:01:59 " in words(page_of(combine(table, delay=1)))


def test_names_stay_text(case_page):
    page = case_page("awkward names")
    assert page.count("</script>") == 3
    assert "id=broken>" not in page
    assert all(name in words(page) for name in AWKWARD)
    assert not any(name in str(gallery(page)["specs"]) for name in AWKWARD)


@pytest.mark.parametrize("case", ["series", "everything"])
def test_the_same_run_gives_the_same_page(page_of, case_page, case):
    assert page_of(CASES[case](), AWKWARD[0]) == case_page(case)


@pytest.fixture
def few_reruns(monkeypatch):
    """They take most of a large page's time, and next to none of its room."""
    monkeypatch.setattr(dropping, "WORK", 0)


@pytest.mark.usefixtures("few_reruns")
def test_ten_thousand_series_are_thinned_and_say_so(page_of):
    page = page_of(combine(points(series=10_000, rounds=8)))
    assert len(page.encode()) < 2 * MEGABYTE
    assert "Thinned to 150 series" in words(page)
    assert re.search(r"offers 1\d of the 10,000 series", words(page))


@pytest.mark.usefixtures("few_reruns")
def test_hundreds_of_long_names_are_thinned_and_say_so(page_of):
    table = points({f"{'x' * 2000}{n}": 1 for n in range(400)}, rounds=12, series=16)
    page = page_of(combine(table))
    assert len(page.encode()) < 5 * MEGABYTE
    assert "20 most trusted of 400 experts" in words(page)
    assert "of 400 experts were tried" in words(page)


@pytest.mark.usefixtures("few_reruns")
@pytest.mark.parametrize("case", ["hub_flu", "survey_us_recession"])
def test_the_largest_real_pages_are_under_five_megabytes(shared, page_of, case):
    page = page_of(combine(pl.read_parquet(shared / f"arena/{case}.parquet")))
    assert len(page.encode()) < 5 * MEGABYTE


def test_a_failed_report_leaves_the_old_one(tmp_path):
    forecasts, path = noise(30, 2), tmp_path / "report.html"
    run = hr.combine(forecasts, noise(30), "mlpol")
    path.write_text("old")
    forecasts *= 2
    with pytest.raises(hr.InputError, match="changed in place"):
        run.report(path)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [(path.name, "old")]


@pytest.mark.parametrize(("name", "remedy"), [("a.csv", r"\.html"), ("no/a.html", "no folder")])
def test_a_bad_destination_is_refused(tmp_path, name, remedy):
    with pytest.raises(hr.InputError, match=remedy):
        combine(points()).report(tmp_path / name)


@pytest.mark.parametrize(
    ("case", "charts"),
    [
        ("everything", "weights regret scores explain contexts alerts calibration"),
        ("quantiles", "forecast"),
        ("classes", "forecast"),
        ("named items", "forecast"),
        ("array", "forecast weights regret"),
    ],
)
def test_each_form_of_plot_is_valid_vega_lite(case, charts):
    plot = CASES[case]().plot
    for name in charts.split():
        assert all(getattr(plot, name)().to_dict(validate=True)["datasets"].values())


def test_plots_pick_a_series_and_show_its_certificate():
    result = CASES["series"]()
    expected = result.table.filter(series="s7")["combined"]
    assert result.plot.forecast("s7").data["combined"].equals(expected)
    both = result.plot.regret("s7")
    assert isinstance(both, alt.VConcatChart)
    assert "certificate" in both.to_json()
    with pytest.raises(hr.InputError, match=r"no series 'z'.*'s0'"):
        result.plot.weights("z")


def test_a_plot_saved_by_altair_keeps_names_as_text():
    plain, awkward = (
        each.plot.weights().to_html() for each in (combine(points()), awkward_names())
    )
    assert awkward.count("</script>") == plain.count("</script>")
    assert "<!--" not in awkward


def test_the_prompt_shows_the_loss_beside_the_baselines():
    table = pl.DataFrame({"a": [1], "b": [2], "c": [9], "outcome": [1]})
    assert "loss: combined 9, mean 9, median 1>" in repr(combine(table))
    assert "no outcomes yet" in repr(CASES["no outcomes"]())


@pytest.fixture
def no_extra(monkeypatch):
    for name in ("altair", "scipy.special", "scipy.fft"):
        monkeypatch.setitem(sys.modules, name, None)
    for name in [name for name in sys.modules if name.startswith("hedgerow.report.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.delattr(hr, "report", raising=False)


@pytest.mark.usefixtures("no_extra")
def test_without_the_extra_the_error_names_it_and_notebooks_still_work(tmp_path):
    result = combine(points())
    for use in (lambda: result.plot, lambda: result.report(tmp_path / "report.html")):
        with pytest.raises(ImportError, match=r"hedgerow\[report\]"):
            use()
    assert "sharp, the best expert" in result._repr_html_()


@pytest.mark.parametrize("case", CASES)
def test_a_notebook_summary_is_short_and_escaped(case):
    summary = CASES[case]()._repr_html_()
    assert "Trusted now" in summary
    assert len(summary) < 2000
    assert set(re.findall(r"</?([\w!]+)", summary)) <= {"div", "b", "p", "table", "tr", "th", "td"}

"""The page in Chromium. Run with `make test-browser`."""

import os
import shutil

import pytest

from tests.report.cases import CASES
from tests.report.samples import AWKWARD

pytestmark = pytest.mark.browser

QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
DRAWN = """() => [...document.querySelectorAll(".chart")].every(
    chart => !chart.clientWidth || chart.dataset.drawn == chart.clientWidth)"""
#: For each chart on show: how many of its data's marks take up any room.
MARKS = """charts => charts.map(chart => [...chart.querySelectorAll(".role-mark > *")].filter(
    mark => mark.getBBox().width + mark.getBBox().height > 0).length)"""


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.fail(
            "These tests need Chromium. Install it (Debian: apt-get install chromium), "
            "or set CHROMIUM to the path of Chromium or Chrome.",
            pytrace=False,
        )
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a case's report. Afterwards, check that it logged nothing and fetched nothing."""
    path, complaints, requests = tmp_path / "report.html", [], []
    page = browser.new_page(offline=True, viewport={"width": 1000, "height": 800})
    page.on("console", lambda message: complaints.append((message.type, message.text)))
    page.on("pageerror", lambda error: complaints.append(("error", str(error))))
    page.on("request", lambda request: requests.append(request.url))

    def visit(case):
        CASES[case]().report(path)
        page.goto(path.as_uri())
        page.wait_for_function(DRAWN)
        return page

    yield visit
    page.close()
    assert [text for kind, text in complaints if kind == "error"] == []
    assert requests == [path.as_uri()]


@pytest.mark.parametrize("case", CASES)
def test_every_chart_draws(visit, case):
    marks = visit(case).locator(".chart:visible").evaluate_all(MARKS)
    assert len(marks) >= 3
    assert all(marks)


def test_the_picker_changes_the_series(visit):
    page = visit("series")
    weights = page.locator("[aria-label='Weights over time']:visible")
    certificate = page.locator("[aria-label='Regret and its certificate']:visible")
    before = weights.inner_html()
    assert certificate.count() == 0
    name = page.locator("optgroup[label=Worst] option").first.inner_text()
    page.select_option("select", label=name)
    page.wait_for_function(DRAWN)
    headings = page.locator("[data-views]:not(.move):visible > h3").all_inner_texts()
    assert [heading.split()[0] for heading in headings] == [name] * 3
    assert weights.inner_html() != before
    assert all(certificate.evaluate_all(MARKS))
    assert certificate.count() == 1


def test_names_stay_text_in_charts_and_tooltips(visit):
    page = visit("awkward names")
    roster = page.locator("[aria-label='When each expert was present']:visible")
    assert len(roster.locator(".role-axis-label").last.locator("text").all()) == len(AWKWARD)
    tips = set()
    for row in range(len(AWKWARD)):
        roster.locator(".role-mark path").nth(60 * row + 5).hover()
        tips.add(page.locator("#vg-tooltip-element td.value").first.inner_text())
    assert {tip.replace("\u2060", "") for tip in tips} == set(AWKWARD)
    assert page.evaluate("window.broken") is None


@pytest.mark.parametrize("case", ["series", "awkward names"])
def test_a_phone_needs_no_sideways_scrolling(visit, case):
    page = visit(case)
    page.set_viewport_size({"width": 360, "height": 700})
    page.wait_for_function(DRAWN)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert all(page.locator(".chart:visible").evaluate_all(MARKS))


def test_print_keeps_the_charts_and_drops_the_picker(visit):
    page = visit("series")
    charts = page.locator(".chart:visible svg").count()
    page.emulate_media(media="print")
    page.wait_for_function(DRAWN)
    assert page.locator(".chart:visible svg").count() == charts
    assert not page.locator("select").is_visible()

from functools import cache

import pytest

from tests.report.cases import CASES
from tests.report.samples import AWKWARD


@pytest.fixture(scope="session")
def page_of(tmp_path_factory):
    """Write a result's report, and give its text."""
    path = tmp_path_factory.mktemp("page") / "report.html"

    def page_of(result, title=None):
        result.report(path, title)
        return path.read_text(encoding="utf-8")

    return page_of


@pytest.fixture(scope="session")
def case_page(page_of):
    """A case's report, under an awkward title. Each is written once."""
    return cache(lambda case: page_of(CASES[case](), AWKWARD[0]))

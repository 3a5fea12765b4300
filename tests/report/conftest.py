import pytest


@pytest.fixture(scope="session")
def page_of(tmp_path_factory):
    """Write a result's report, and give its text."""
    path = tmp_path_factory.mktemp("page") / "report.html"

    def page_of(result, title=None):
        result.report(path, title)
        return path.read_text(encoding="utf-8")

    return page_of

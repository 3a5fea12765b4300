from pathlib import Path

import polars as pl
import pytest

import hedgerow as hr

FIRST = ("--time", "date", "--outcome", "sold", "--series", "shop", "--rule", "mlpol")
STATE = ("--state", "state.db")


@pytest.fixture
def started(cli):
    Path("monday.csv").write_text("date,shop,a,b\n2024-01-01,01,10,20\n2024-01-01,1,1,3\n")
    Path("sold.csv").write_text("date,shop,sold\n2024-01-01,01,10\n")
    Path("tuesday.csv").write_text("Date,shop,a,b\n2024-01-02,01,11,21\n")
    run = cli("combine", "monday.csv", *FIRST, *STATE, "--pending")
    assert run.out == "shop,date,combined,sold\n01,2024-01-01,15.0,\n1,2024-01-01,2.0,\n"
    return cli


@pytest.mark.parametrize("outcomes", [["sold.csv"], ["--outcomes", "sold.csv"]])
def test_a_morning(outcomes, started):
    assert "took in 1 outcome" in started("combine", *outcomes, *STATE).err
    for _ in range(2):
        run = started("combine", "tuesday.csv", *STATE, "--pending", "-o", "out.csv")
        assert Path("out.csv").read_text().splitlines()[1:] == ["01,2024-01-02,11.0,"]
    assert "Nothing was new" in run.err
    run = started("state", "state.db", "--pending", "--weights", "w.csv", "--scores", "s.csv")
    assert run.out.splitlines()[1:] == ["01,2024-01-02,11.0,", "1,2024-01-01,2.0,"]
    for shown in ("rule: MLPol", "series: 'shop'", "the median", "a 75%, b 25%", "Waiting"):
        assert shown in run.err
    assert pl.read_csv("w.csv")["weight"].to_list() == [1, 0, 0.5, 0.5]
    assert pl.read_csv("s.csv").filter(kind="combined")["loss"].item() == 25


def test_retire_and_undo(started):
    assert started("state", "state.db", "--retire", "b").status == 0
    assert "a 100%" in started("state", "state.db").err
    assert "Retired 'b'" in started("state", "state.db", "--undo").err
    assert "a 50%, b 50%" in started("state", "state.db").err
    assert started("state", "state.db", "--undo").status == 0
    assert "no state yet" in started("state", "state.db").err
    assert started("combine", "monday.csv", *FIRST[:6], *STATE, "--rule", "mean").status == 0


@pytest.mark.parametrize(
    "command",
    [
        ("combine", "tuesday.csv", *STATE, "--rule", "auto"),
        ("combine", "tuesday.csv", *STATE, "-o", "state.db"),
        ("combine", "tuesday.csv", *STATE, "-o", "nowhere/out.csv"),
        ("combine", "tuesday.csv", *FIRST, "--state", "nowhere/state.db"),
        ("combine", "tuesday.csv", *FIRST, "--state", "monday.csv"),
        ("state", "missing.db"),
        ("state", "state.db", "--retire", "nobody"),
        ("state", "state.db", "--undo", "--pending"),
    ],
)
def test_a_mistake_changes_no_file(command, started):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert started(*command).status == 2
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_services_file(cli):
    with hr.Combiner.open("service.db", "mlpol") as combiner:
        assert cli("state", "service.db").status == 0
        for key in "xyz":
            combiner.predict({1: 1, 2: 3}, key)
        combiner.update(1, "x")
        combiner.discard("y")
        run = cli("state", "service.db", "-o", "issued.csv", "--scores", "scores.csv")
        assert "1 100%" in run.err
        assert "Waiting for outcomes: 1 row" in run.err
        assert pl.read_csv("issued.csv").drop("time").rows() == [
            ("x", 2, 1),
            ("y", 2, None),
            ("z", 2, None),
        ]
        assert pl.read_csv("scores.csv")["loss"].to_list() == [1, 1, 1, 0, 4]
        assert cli("state", "service.db", "--retire", "1").status == 0
        assert combiner.weights == {2: 1}
        assert "retire(1)" in cli("state", "service.db", "--undo").err
        assert combiner.weights == {1: 1, 2: 0}


@pytest.mark.parametrize(
    ("options", "forecast", "outcome"),
    [({}, 1, 2), ({"levels": [0.1, 0.9]}, [1, 2], 2), ({"classes": "hd"}, [0.3, 0.7], "d")],
)
def test_a_services_report(options, forecast, outcome, cli):
    pytest.importorskip("altair")
    with hr.Combiner.open("service.db", "mlpol", **options) as combiner:
        assert cli("state", "service.db", "--report", "page.html").status == 2
        combiner.predict({})
        for key in range(6):
            combiner.predict_items([{"arima": forecast, "gbm": forecast}, {}], key, "shop")
            combiner.update({0: outcome}, key)
    assert cli("state", "service.db", "--report", "page.html").status == 0
    assert "arima" in Path("page.html").read_text()

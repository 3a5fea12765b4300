"""A user's first jobs run as plain Python, while the other tests run machine code."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hedgerow as hr
from hedgerow.compiler.routine import Routine
from tests import every_rule
from tests.report.samples import classes, draws, points, quantiles
from tests.worlds import ragged

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def plain(monkeypatch):
    """With no machine code to fall back on, which would cost a user the wait for it."""
    monkeypatch.setattr(Routine, "__call__", lambda self, *given, **_: self._interpret(given))


@every_rule.for_rules(without=["weighted-majority"])
def test_awkward_values_need_no_machine_code(rule, plain):
    forecasts, outcomes = ragged(0, rounds=12)
    wild = np.where(np.eye(12, 6), 1e88, forecasts)
    for said, scale in (forecasts, 0), (forecasts, 1e-300), (forecasts, 1e88), (wild, 1):
        run = hr.combine(said * scale, outcomes * scale, rule)
        np.testing.assert_array_equal(np.isfinite(run.predictions), np.isfinite(said).any(axis=1))


def with_a_fault():
    table = points(rounds=40, series=2, waiting=1).sample(fraction=0.95, seed=0)
    is_broken = pl.col("time") == pl.col("time").max(), pl.col("expert") == "fair"
    return table.with_columns(forecast=pl.when(*is_broken).then(1e6).otherwise("forecast"))


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (with_a_fault(), {"rule": "auto", "delay": 2, "shadow": "poor"}),
        (quantiles(rounds=20), {"rule": "mlpol"}),
        (classes(rounds=20), {"rule": "mlpol"}),
        (draws(), {"rule": "mlpol", "sample": "draw"}),
    ],
    ids=["points", "quantiles", "classes", "samples"],
)
def test_a_table_gives_what_machine_code_does(table, options, request):
    def frames():
        result = hr.combine_table(table, **options)
        return result.table, result.weights, result.scores, result.standings, result.alerts

    compiled = frames()
    request.getfixturevalue("plain")
    for found, expected in zip(frames(), compiled, strict=True):
        assert_frame_equal(found, expected, rel_tol=1e-9, abs_tol=1e-9)


def test_a_state_goes_on_in_plain_python_from_where_machine_code_left_it(tmp_path, request):
    table, state = with_a_fault().sort("time"), tmp_path / "state.db"
    whole, is_early = hr.combine_table(table), pl.col("time").rank("dense") <= 30
    hr.combine_table(table.filter(is_early), state=state)
    request.getfixturevalue("plain")
    history = hr.combine_table(table.filter(~is_early), state=state).history
    assert_frame_equal(history.table, whole.table, check_row_order=False, rel_tol=1e-9)

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sktime.forecasting.compose import YfromX, make_reduction
from sktime.forecasting.naive import NaiveForecaster
from sktime.forecasting.trend import PolynomialTrendForecaster
from sktime.split import SlidingWindowSplitter
from sktime.utils.estimator_checks import check_estimator

import hedgerow as hr
from hedgerow.integrations.sktime import CombinedForecaster

MEMBERS = [("last", NaiveForecaster()), ("mean", NaiveForecaster("mean", window_length=15))]
pytestmark = pytest.mark.filterwarnings("ignore:NotImplementedWarning")


def sticky(length=40):
    """A series whose last value is the better guide one step on, and its mean many steps on."""
    random, values = np.random.default_rng(0), [0.0]
    for _ in range(length - 1):
        values.append(0.8 * values[-1] + random.normal())
    return pd.Series(values, pd.period_range("2020-01", periods=length, freq="M"), name="sales")


def by_table(y, cutoffs, steps, rule, levels=None):
    """The last cutoff's forecasts, from a table of what the members said at each."""
    rows = []
    for size in cutoffs:
        for name, member in MEMBERS:
            member = member.clone().fit(y.iloc[:size], fh=steps)
            said = member.predict_quantiles(alpha=levels) if levels else member.predict().to_frame()
            for step, forecasts in zip(steps, said.to_numpy(), strict=True):
                outcome = y.iloc[size + step - 1] if size + step <= len(y) else np.nan
                cells = zip(levels or [None], forecasts, strict=True)
                rows += [(size, step, size + step, name, *cell, outcome) for cell in cells]
    names = ["time", "series", "known", "expert", "level", "forecast", "outcome"]
    frame = pd.DataFrame(rows, columns=names).dropna(axis=1, how="all")
    table = hr.combine_table(frame, rule=rule).table
    return table[table["time"] == len(y)]["combined"].to_numpy()


@pytest.mark.sktime
def test_sktimes_own_checks():
    results = check_estimator(CombinedForecaster, verbose=False)
    assert results
    assert {name: result for name, result in results.items() if result != "PASSED"} == {}


@pytest.mark.parametrize("rule", ["auto", "mlpol"])
def test_fit_and_update_are_combine_table_over_the_members_forecasts(rule):
    y, steps = sticky(), [1, 3]
    forecaster = CombinedForecaster(MEMBERS, rule, backtest=6, levels=()).fit(y[:30], fh=steps)
    assert forecaster.predict().to_numpy() == pytest.approx(
        by_table(y[:30], [*range(22, 28), 30], steps, rule)
    )
    for start, stop in [(30, 31), (31, 35), (33, 36), (36, 40)]:
        forecaster.update(y[start:stop])
    expected = by_table(y, [*range(22, 28), 30, 31, 35, 36, 40], steps, rule)
    assert forecaster.predict().to_numpy() == pytest.approx(expected)


def test_quantiles_are_learnt_under_pinball_loss_and_never_cross():
    y, levels = sticky(), [0.1, 0.5, 0.9]
    forecaster = CombinedForecaster(MEMBERS, "mlpol", backtest=5, levels=levels).fit(y, fh=[1, 2])
    quantiles = forecaster.predict_quantiles(alpha=levels).to_numpy()
    assert quantiles.ravel() == pytest.approx(
        by_table(y, [*range(34, 39), 40], [1, 2], "mlpol", levels)
    )
    others = forecaster.predict_quantiles(alpha=[0.99, 0.01, 0.29, 0.31]).sort_index(axis=1)
    assert (np.diff(others.to_numpy()) > 0).all()


def test_each_step_has_its_own_weights():
    forecaster = CombinedForecaster(MEMBERS, "mlpol", backtest=80, levels=())
    weights = forecaster.fit(sticky(160), fh=[1, 12]).weights_
    assert weights.idxmax(axis=1).to_dict() == {1: "last", 12: "mean"}


@pytest.mark.parametrize("method", ["predict", "predict_interval"])
def test_the_horizon_may_come_at_predict(method):
    y = sticky()
    early, late = (
        CombinedForecaster(MEMBERS, "mlpol", backtest=3, levels=[0.1, 0.9]) for _ in "ab"
    )
    early.fit(y[:39], fh=[1, 2])
    late.fit(y[:35]).update(y[35:39])
    assert getattr(late, method)(pd.period_range(y.index[39], periods=2)).equals(
        getattr(early, method)()
    )
    assert late.weights_.equals(early.weights_)
    assert late.weights_["last"].ne(0.5).all()


def test_a_longer_horizon_adds_steps_and_keeps_what_was_learnt():
    y = sticky()
    forecaster = CombinedForecaster(MEMBERS, "mlpol", backtest=3, levels=()).fit(y[:38], fh=[1])
    forecaster.update(y[38:39]).update(y[39:])
    near = by_table(y, [35, 36, 37, 38, 39, 40], [1], "mlpol")
    far = by_table(y, [35, 36, 37, 40], [3], "mlpol")
    assert forecaster.predict([1, 3]).to_numpy() == pytest.approx([*near, *far])


def test_a_member_that_needs_the_horizon_at_fit_makes_the_ensemble_need_it():
    direct = make_reduction(LinearRegression(), "direct", window_length=2)
    with pytest.raises(ValueError, match="`fit` of CombinedForecaster"):
        CombinedForecaster([NaiveForecaster(), direct]).fit(sticky())


def test_a_refit_starts_afresh():
    y = sticky()
    used, fresh = (CombinedForecaster(MEMBERS, backtest=3, levels=()) for _ in range(2))
    used.fit(-y[:20], fh=[1, 2]).update(-y[20:])
    pd.testing.assert_series_equal(used.fit(y, fh=[1]).predict(), fresh.fit(y, fh=[1]).predict())


def test_a_cutoff_wound_back_teaches_nothing():
    y = sticky()
    forecaster = CombinedForecaster(MEMBERS, "mlpol", backtest=4, levels=()).fit(y, fh=[1])
    before = forecaster.combiner_.regret
    splitter = SlidingWindowSplitter(fh=[1], window_length=1)
    forecaster.update_predict(y[-8:], splitter, reset_forecaster=False)
    assert forecaster.combiner_.regret == before


def test_with_features_every_step_is_learnt_from_updates_of_one_row():
    y = sticky()
    X = (2 * y).to_frame("double")
    members = [("last", NaiveForecaster()), ("reader", YfromX(LinearRegression()))]
    forecaster = CombinedForecaster(members, "mlpol", backtest=0, levels=())
    forecaster.fit(y[:20], X[:20], fh=[1, 2, 3])
    for row in range(20, 37):
        forecaster.update(y[row : row + 1], X[row : row + 1])
    assert forecaster.weights_["reader"].gt(0.9).to_dict() == {1: True, 2: True, 3: True}
    assert forecaster.predict(X=X[37:]).to_numpy() == pytest.approx(y[37:].to_numpy(), abs=0.2)


@pytest.mark.parametrize("with_features", [False, True])
def test_a_horizon_longer_than_the_backtest_is_learnt_at_every_step(with_features):
    y = pd.Series(np.arange(60.0))
    exact = YfromX(LinearRegression()) if with_features else NaiveForecaster("drift")
    X = pd.DataFrame({"x": np.arange(72.0)})
    forecaster = CombinedForecaster([NaiveForecaster(), exact], "mlpol", backtest=4, levels=())
    past, future = (X[:60], X[60:]) if with_features else (None, None)
    forecaster.fit(y, past, fh=range(1, 13))
    assert forecaster.predict(X=future).to_numpy() == pytest.approx(np.arange(60, 72), abs=0.1)


def test_a_member_sits_out_the_cutoffs_that_leave_it_too_few_rows():
    y = sticky(20)
    members = [("last", NaiveForecaster()), ("long", NaiveForecaster("mean", window_length=17))]
    with pytest.warns(UserWarning, match="'long' sat out a past cutoff"):
        forecaster = CombinedForecaster(members, "mlpol", levels=()).fit(y, fh=[1])
    means = y.rolling(17).mean()
    outcomes = y.shift(-1)
    run = hr.combine(np.column_stack([y, means])[9:], outcomes[9:].to_numpy(), rule="mlpol")
    assert forecaster.predict().item() == pytest.approx(run.predictions[-1])
    with pytest.raises(ValueError, match="larger than the training series"):
        forecaster.fit(y[:16], fh=[1])


def test_updates_without_features_teach_the_members_that_need_none():
    y = sticky()
    members = [*MEMBERS, ("reader", YfromX(LinearRegression()))]
    forecaster = CombinedForecaster(members, "mlpol", backtest=0, levels=())
    forecaster.fit(y[:30], y[:30].to_frame("x"), fh=[1])
    blind = CombinedForecaster(MEMBERS, "mlpol", backtest=0, levels=()).fit(y[:30], fh=[1])
    for row in range(30, 40):
        forecaster.update(y[row : row + 1])
        blind.update(y[row : row + 1])
    assert forecaster.combiner_.regret == blind.combiner_.regret != {}


def test_a_horizon_may_be_in_days():
    y = sticky().set_axis(pd.date_range("2020", periods=40, freq="D"))
    in_days, in_steps = (
        CombinedForecaster(MEMBERS, "mlpol", backtest=3, levels=()).fit(y, fh=fh).predict()
        for fh in (pd.to_timedelta([1, 3], "D"), [1, 3])
    )
    pd.testing.assert_series_equal(in_days, in_steps, check_freq=False)


def test_a_panel_has_weights_for_each_series():
    series = {"north": sticky(), "south": sticky()[::-1].set_axis(sticky().index)}
    forecaster = CombinedForecaster(MEMBERS, "mlpol", backtest=3, levels=())
    weights = forecaster.clone().fit(pd.concat(series).to_frame(), fh=[1, 2]).weights_
    for name, y in series.items():
        alone = forecaster.fit(y, fh=[1, 2]).weights_
        assert weights.loc[name].to_numpy() == pytest.approx(alone.to_numpy())


def test_a_rule_for_points_only_needs_quantiles_off():
    forecaster = CombinedForecaster(MEMBERS, "ridge", backtest=0)
    with pytest.raises(hr.InputError, match=r"levels=\(\)"):
        forecaster.fit(sticky(), fh=[1])
    assert forecaster.set_params(levels=()).fit(sticky(), fh=[1]).quantile_combiner_ is None


def test_tags_follow_a_replaced_member():
    forecaster = CombinedForecaster([("only", PolynomialTrendForecaster())])
    assert not forecaster.get_tag("capability:pred_int")
    assert forecaster.set_params(only=NaiveForecaster()).get_tag("capability:pred_int")


def test_a_missing_outcome_blocks_nothing():
    y = sticky()
    y.iloc[-3] = np.nan
    forecaster = CombinedForecaster(MEMBERS, backtest=5, levels=()).fit(y, fh=[1])
    assert not forecaster.combiner_.waiting
    assert forecaster.predict().notna().all()

"""Against Nixtla's own libraries. They pin an older pandas, so `make test-nixtla` runs these."""

from functools import partial

import numpy as np
import pytest

import hedgerow as hr
from hedgerow.tables.frames import to_polars

REASON = "needs statsforecast: run `make test-nixtla`"
statsforecast = pytest.importorskip("statsforecast", reason=REASON)

from statsforecast.models import AutoETS, Naive, SeasonalNaive  # noqa: E402
from utilsforecast import losses  # noqa: E402
from utilsforecast.data import generate_series  # noqa: E402
from utilsforecast.evaluation import evaluate  # noqa: E402

MODELS = ["Naive", "SeasonalNaive", "AutoETS"]


@pytest.fixture(scope="module", params=["pandas", "polars"])
def history(request):
    return generate_series(3, min_length=120, max_length=150, engine=request.param)


@pytest.fixture(scope="module")
def models(history):
    freq = "D" if hasattr(history, "iloc") else "1d"
    return statsforecast.StatsForecast([Naive(), SeasonalNaive(7), AutoETS(7, "ANA")], freq=freq)


def mean_of(metric, table, model, **options):
    return np.mean(evaluate(table, [metric], models=[model], **options)[model].to_numpy())


def test_scores_agree_with_utilsforecast(history, models):
    cv = models.cross_validation(df=history, h=4, step_size=2, n_windows=15)
    result = hr.combine_table(cv)
    loss = dict(result.polars.scores["name", "loss"].rows())
    assert type(result.table) is type(cv)
    assert loss["combined"] == pytest.approx(mean_of(losses.mse, result.table, "combined"))
    for model in MODELS:
        assert loss[model] == pytest.approx(mean_of(losses.mse, cv, model), rel=1e-5)
    assert loss["combined"] < loss["mean"] / 2


def test_intervals_score_and_predict(history, models):
    cv = models.cross_validation(df=history, h=4, step_size=2, n_windows=15, level=[80, 95])
    result = hr.combine_table(cv)
    coverage = dict(result.polars.scores["name", "coverage_80"].rows())
    for table, model in ((result.table, "combined"), (cv, "AutoETS")):
        assert coverage[model] == pytest.approx(mean_of(losses.coverage, table, model, level=[80]))

    future = models.forecast(df=history, h=4, level=[80, 95])
    combined = result.predict(future)
    for key in ("unique_id", "ds"):
        assert combined[key].dtype == future[key].dtype
        assert list(combined[key]) == list(future[key])
    ends = ["combined-lo-95", "combined-lo-80", "combined", "combined-hi-80", "combined-hi-95"]
    assert (np.diff(combined[ends].to_numpy()) > 0).all()


def test_evaluate_agrees_with_utilsforecast(history, models):
    result = hr.combine_table(models.cross_validation(df=history, h=4, step_size=4, n_windows=8))
    table, train = result.polars.table.drop("cutoff"), to_polars(history)
    scaled = [partial(each, seasonality=7) for each in (losses.mase, losses.rmsse)]
    metrics = [losses.mae, losses.rmse, losses.wape, losses.bias, *scaled]
    for past, given in ((train, history), (table, None)):
        theirs = evaluate(table, metrics, train_df=past.select("unique_id", "ds", "y"))
        ours = result.polars.evaluate(by="unique_id", seasonality=7, history=given)
        assert theirs.height == 3 * 6
        for series, metric, value in theirs.rows():
            found = ours.filter(unique_id=series, name="combined")[metric].item()
            assert found == pytest.approx(value)

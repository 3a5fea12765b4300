import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import hedgerow as hr
from hedgerow.integrations.sklearn import GrowingClassifier, GrowingRegressor


def regimes(order, length=100, seed=0):
    """Rows whose targets follow one of three linear laws at a time."""
    random = np.random.default_rng(seed)
    laws = random.normal(size=(3, 4))[np.repeat(order, length)]
    X = random.normal(size=laws.shape)
    return X, (X * laws).sum(axis=1) + random.normal(0, 0.1, len(X))


def ahead(model, X, y, step):
    """Each batch after the first, predicted before it is learnt."""
    model.fit(X[:step], y[:step])
    predictions = []
    for start in range(step, len(y), step):
        predictions.append(model.predict(X[start : start + step]))
        model.partial_fit(X[start : start + step], y[start : start + step])
    return np.concatenate(predictions)


class Witness(RegressorMixin, BaseEstimator):
    """Takes the first feature as a row's number, and refuses to predict a row that it knows."""

    def fit(self, X, y):
        self.rows_ = X[:, 0].tolist()
        return self

    def predict(self, X):
        assert X[:, 0].min() > max(self.rows_)
        return np.zeros(len(X))


@parametrize_with_checks(
    [
        GrowingRegressor(Ridge(), every=20, window=100),
        GrowingClassifier(LogisticRegression(), every=20, window=100, rule="mlpol"),
    ]
)
def test_scikit_learns_own_checks(estimator, check):
    if "sample_weight_equivalence" in repr(check):
        # It shuffles and repeats rows, which can be harmless only until the first model joins.
        estimator = clone(estimator).set_params(every=200)
    check(estimator)


@pytest.mark.parametrize("rule", ["auto", "mlpol"])
def test_it_is_combine_over_the_models_forecasts(rule):
    X, y = regimes([0, 1, 0, 2], length=30)
    forecasts = np.full((len(y), 5), np.nan)
    for number, end in enumerate(range(20, len(y), 20)):
        model = Ridge().fit(X[max(0, end - 35) : end], y[max(0, end - 35) : end])
        forecasts[end:, number] = model.predict(X[end:])
    growing = GrowingRegressor(Ridge(), every=20, window=35, rule=rule)
    expected = hr.combine(forecasts[20:], y[20:], rule=rule).predictions
    np.testing.assert_allclose(ahead(growing, X, y, step=1)[19:], expected, rtol=1e-8)


def test_sample_weight_is_the_row_weight_and_trains_the_models_too():
    X, y = regimes([0, 1, 0], length=25)
    given = np.random.default_rng(0).choice([0, 0.5, 1, 6], len(y))
    growing = GrowingRegressor(Ridge(), every=15, rule="mlpol").fit(X[:33], y[:33], given[:33])
    growing.partial_fit(X[33:], y[33:], given[33:]).partial_fit(X[:3], y[:3], [0, 0, 0])

    X, y, w = X[given > 0], y[given > 0], given[given > 0]
    table = pl.DataFrame({"outcome": [*y, None], "w": [*w, 1]})
    for end in range(15, len(y) + 1, 15):
        model = Ridge().fit(*(each[end - 15 : end] for each in (X, y, w)))
        table = table.with_columns(
            pl.Series(f"m{end}", [None] * end + [*model.predict([*X[end:], X[0]])])
        )
    expected = hr.combine_table(table[15:], rule="mlpol", row_weight="w").pending["combined"]
    assert growing.predict(X[:1]) == pytest.approx(expected.to_numpy())
    with pytest.raises(ValueError, match="Negative values"):
        growing.partial_fit(X, y, -w)


@pytest.mark.parametrize("routing", [False, True])
def test_a_pipelines_last_step_is_trained_with_the_weights(routing):
    X, y = regimes([0, 1], length=10)
    weights, pipeline = np.arange(1.0, 21), make_pipeline("passthrough", make_pipeline(Ridge()))
    with config_context(enable_metadata_routing=routing):
        model = GrowingRegressor(pipeline, every=20).fit(X, y, weights)
    assert model.models_[0][-1][-1].coef_ == pytest.approx(Ridge().fit(X, y, weights).coef_)


@pytest.mark.parametrize("step", [1, 7, 50])
def test_fit_is_partial_fit_in_batches_of_any_size(step):
    X, y = regimes([0, 1, 2], length=45)
    whole, pieces = (GrowingRegressor(Ridge(), every=20, max_models=4) for _ in range(2))
    ahead(pieces, X, y, step)
    assert whole.fit(X, y).weights_ == pytest.approx(pieces.weights_)
    np.testing.assert_allclose(whole.predict(X), pieces.predict(X))


def test_each_model_learns_its_window_and_is_scored_only_after_it():
    rows = np.arange(100.0)
    model = GrowingRegressor(Witness(), every=30, window=40).fit(rows[:, None], rows)
    windows = [(each.rows_[0], each.rows_[-1]) for each in model.models_.values()]
    assert windows == [(0, 29), (20, 59), (50, 89)]


def test_a_provisional_model_predicts_until_the_first_joins_and_is_never_scored():
    model = GrowingRegressor(DummyRegressor(), every=4).partial_fit([[0], [0]], [1, 3])
    assert model.predict([[0]]) == [2]
    assert model.partial_fit([[0]], [8]).predict([[0]]) == [4]
    assert model.weights_ == model.combiner_.regret == {}
    assert model.partial_fit([[0]], [0]).weights_ == {0: 1}
    assert model.provisional_ is None


@pytest.mark.parametrize("max_models", [50, 5])
def test_recurring_regimes_halve_the_error_of_the_newest_model(max_models):
    X, y = regimes([0, 1, 2] * 6, length=200)
    newest = [
        Ridge().fit(X[end - 100 : end], y[end - 100 : end]).predict(X[end : end + 100])
        for end in range(100, len(y), 100)
    ]
    model = GrowingRegressor(Ridge(), every=100, max_models=max_models)
    ours = ahead(model, X, y, step=5)[95:]
    assert np.mean((ours - y[100:]) ** 2) < np.mean((np.concatenate(newest) - y[100:]) ** 2) / 2
    assert len(model.models_) == min(max_models, 36)


def test_an_added_model_is_a_copy_that_earns_its_place_and_a_useless_one_retires():
    X, y = regimes([0] * 3)
    good, bad = LinearRegression().fit(X[:50], y[:50]), LinearRegression().fit(X[:50], -y[:50])
    model = GrowingRegressor(DummyRegressor(), every=50, max_models=3).add(good).add(bad)
    good.fit(X, 0 * y)
    assert model.weights_ == {0: 0.5, 1: 0.5}
    model.partial_fit(X[50:], y[50:])
    assert 1 not in model.models_
    assert max(model.weights_, key=model.weights_.get) == 0
    assert list(model.fit(X[:50], y[:50]).models_) == [0]


def test_a_lowered_limit_holds_from_the_next_model_on():
    X, y = regimes([0])
    model = GrowingRegressor(Ridge(), every=10).fit(X[:90], y[:90])
    assert len(model.set_params(max_models=3).partial_fit(X[90:], y[90:]).models_) == 3


@pytest.mark.parametrize("size", [5, 60])
def test_a_batch_with_a_bad_row_changes_nothing(size):
    X, y = regimes([0])
    model = GrowingRegressor(Ridge(), every=20).fit(X[:30], y[:30])
    before = pickle.dumps(model)
    X[29 + size] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(X[30 : 30 + size], y[30 : 30 + size])
    assert pickle.dumps(model) == before


def test_a_batch_with_an_outcome_that_the_loss_refuses_changes_nothing():
    X, y = np.zeros((30, 1)), np.linspace(0, 1, 30)
    loss = hr.losses.Square(bounds=(0, 1))
    model = GrowingRegressor(DummyRegressor(), every=10, rule="mlpol", loss=loss).fit(X, y)
    before = pickle.dumps(model)
    with pytest.raises(hr.InputError, match="outcome is 7"):
        model.partial_fit(X[:3], [0.1, 0.2, 7])
    assert pickle.dumps(model) == before


def test_batches_may_differ_in_their_categories():
    frame, y = pd.DataFrame({"shop": list("ab" * 10 + "bc" * 10)}), np.arange(40.0)
    trees = HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=2)
    model = GrowingRegressor(trees, every=40)
    for rows in (slice(20), slice(20, 40)):
        model.partial_fit(frame[rows].astype("category"), y[rows])
    whole = frame.astype("category")
    np.testing.assert_allclose(model.predict(whole), trees.fit(whole, y).predict(whole))


def test_a_caller_may_refill_its_buffers():
    X, y = regimes([0])
    model, features, targets = GrowingRegressor(Ridge(), every=20), X[:10].copy(), y[:10].copy()
    for start in range(0, 100, 10):
        features[:], targets[:] = X[start : start + 10], y[start : start + 10]
        model.partial_fit(features, targets)
    expected = GrowingRegressor(Ridge(), every=20).fit(X, y)
    np.testing.assert_allclose(model.predict(X), expected.predict(X))


def test_a_pickled_pipeline_goes_on_learning():
    X, y = regimes([0, 1])
    pipeline = make_pipeline(StandardScaler(), GrowingRegressor(Ridge(), every=40)).fit(X, y)
    twin = pickle.loads(pickle.dumps(pipeline))
    for each in (pipeline, twin):
        each[-1].partial_fit(each[:-1].transform(X[:50]), y[:50])
    np.testing.assert_array_equal(pipeline.predict(X), twin.predict(X))


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame])
def test_models_get_frames_with_their_names_and_text(kind):
    frame = kind({"shop": ["a", "b", "c"] * 20, "unused": range(60)})
    encoder = make_column_transformer((OneHotEncoder(), ["shop"]))
    model = GrowingRegressor(make_pipeline(encoder, LinearRegression()), every=9, window=14)
    assert model.fit(frame, [1, 5, 2] * 20).predict(frame.head(3)) == pytest.approx([1, 5, 2])


def test_models_get_documents():
    texts, labels = ["good fine", "bad poor"] * 10, ["yes", "no"] * 10
    model = GrowingClassifier(make_pipeline(CountVectorizer(), MultinomialNB()), 6, rule="mlpol")
    assert model.fit(texts, labels).predict(["poor", "good"]).tolist() == ["no", "yes"]


@pytest.mark.parametrize("estimator", [LogisticRegression(), RidgeClassifier()])
def test_windows_may_lack_classes_or_hold_just_one(estimator):
    x = np.tile([-2.0, 2.0], 50)
    y = np.concatenate([["c"] * 20, np.where(x[20:] > 0, "a", "c")])
    model = GrowingClassifier(estimator, every=20).partial_fit(x[:, None], y, ["a", "b", "c"])
    chances = model.predict_proba([[2.0], [-2.0]])
    assert chances.sum(axis=1) == pytest.approx(1)
    assert chances[:, 1] == pytest.approx(0)
    assert min(chances[0, 0], chances[1, 2]) > 0.9


def test_mistakes_are_named():
    X, y = [[0], [1]], [0, 1]
    classifier = GrowingClassifier(LogisticRegression(), rule="mlpol")
    with pytest.raises(hr.InputError, match="needs classes="):
        classifier.partial_fit(X, y)
    with pytest.raises(hr.InputError, match="class 2 is not among"):
        classifier.fit(X, y).partial_fit(X, [0, 2])
    with pytest.raises(hr.InputError, match="same form"):
        classifier.partial_fit(pd.DataFrame(X), y)
    with pytest.raises(hr.InputError, match="combines classifiers"):
        classifier.add(Ridge().fit(X, y))
    with pytest.raises(ValueError, match="not fitted"):
        classifier.add(LogisticRegression())
    with pytest.raises(ValueError, match="every == 0"):
        GrowingRegressor(Ridge(), every=0).fit(X, y)


@pytest.mark.filterwarnings("error")
def test_a_frame_in_several_batches_gives_no_warning():
    frame = pd.DataFrame({"x": np.arange(30.0)})
    model = GrowingRegressor(Ridge(), every=10).fit(frame[:15], frame["x"][:15])
    assert list(model.partial_fit(frame[15:], frame["x"][15:]).models_) == [0, 1, 2]

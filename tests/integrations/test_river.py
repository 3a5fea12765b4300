import json

import numpy as np
import polars as pl
import pytest
from river import (
    base,
    checks,
    datasets,
    evaluate,
    linear_model,
    metrics,
    naive_bayes,
    preprocessing,
    tree,
)

import hedgerow as hr
from hedgerow.integrations.river import CombinedClassifier, CombinedRegressor


class Reader(base.Regressor):
    """Says what one feature says."""

    def __init__(self, feature):
        self.feature = feature

    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return x[self.feature]


class Latest(base.Regressor):
    """Says the latest label."""

    latest = 0.0

    def learn_one(self, x, y):
        self.latest = y

    def predict_one(self, x):
        return self.latest


class Namer(base.Classifier):
    """Names a class from a crib sheet, and gives no probabilities."""

    def __init__(self):
        self.answers = {}

    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return self.answers.get(x.get("intensity-mean"))


def own_checks():
    for kind in (CombinedRegressor, CombinedClassifier):
        for params in kind._unit_test_params():
            model = kind(**params)
            for check in checks.yield_checks(model):
                yield pytest.param(model, check, id=f"{kind.__name__}-{check.__name__}")


def drifting(rounds=200):
    random = np.random.default_rng(0)
    y = np.cumsum(random.normal(size=rounds))
    return [({"guess": each + random.normal(0, 2)}, each) for each in y.tolist()]


@pytest.mark.parametrize(("model", "check"), list(own_checks()))
def test_rivers_own_checks(model, check):
    check(model.clone())


@pytest.mark.parametrize("delay", [1, 20])
def test_under_a_delay_the_issued_predictions_are_scored(delay):
    """Asked again when a label comes, `Latest` would seem far better than it was."""
    stream = drifting()
    guesses, y = np.array([(x["guess"], label) for x, label in stream]).T
    forecasts = np.column_stack([guesses, np.append(np.zeros(delay), y[:-delay])])
    run = hr.combine(forecasts, y, delay=delay)
    model = CombinedRegressor([Reader("guess"), Latest()])
    error = evaluate.progressive_val_score(stream, model, metrics.MSE(), delay=delay)
    assert error.get() == pytest.approx(np.mean((run.predictions - y) ** 2))
    assert max(model.weights, key=model.weights.get) == (1 if delay == 1 else 0)


@pytest.mark.parametrize("kinds", [1, 3])
def test_equal_features_are_scored_in_the_order_that_they_were_asked_about(kinds):
    delay, y = 20, np.array([label for _, label in drifting()])
    guesses = np.arange(len(y)) % kinds * 1.0
    forecasts = np.column_stack([guesses, np.append(np.zeros(delay), y[:-delay])])
    run = hr.combine(forecasts, y, delay=delay)
    stream = [({"guess": guess}, label) for guess, label in zip(guesses, y, strict=True)]
    model = CombinedRegressor([Reader("guess"), Latest()])
    error = evaluate.progressive_val_score(stream, model, metrics.MSE(), delay=delay)
    assert error.get() == pytest.approx(np.mean((run.predictions - y) ** 2))
    assert not model.combiner.waiting


def test_learning_needs_no_prediction_and_repeated_predictions_count_once():
    silent, chatty = (CombinedRegressor([Reader("guess"), Latest()]) for _ in range(2))
    for x, y in drifting(50):
        assert chatty.predict_one(x) == chatty.predict_one(x)
        silent.learn_one(x, y)
        chatty.learn_one(x, y)
    assert silent.combiner.regret == pytest.approx(chatty.combiner.regret)
    assert not chatty.combiner.waiting


def test_predictions_without_labels_do_not_pile_up():
    model = CombinedRegressor([Reader("guess")], max_waiting=5)
    for guess in range(20):
        model.predict_one({"guess": guess})
    assert [each.combined for each in model.combiner.waiting] == [15, 16, 17, 18, 19]


def test_a_model_added_while_running_takes_the_lead():
    model = CombinedRegressor([Reader("guess")])
    for count, (x, y) in enumerate(drifting()):
        if count == 100:
            model.add(Reader("truth"))
        model.learn_one({**x, "truth": y}, y)
    assert model.weights[1] > 0.8


def test_a_clone_has_learnt_nothing():
    model = CombinedRegressor([Latest()])
    model.learn_one({}, 5.0)
    assert (model.predict_one({}), model.clone().predict_one({})) == (5, 0)


def test_classes_appear_as_the_stream_goes_and_labels_may_be_late():
    members = [naive_bayes.GaussianNB(), tree.HoeffdingTreeClassifier(), Namer()]
    model = CombinedClassifier(members)
    assert model.predict_proba_one({}) == {}
    stream = list(datasets.ImageSegments().take(200))
    members[2].answers = {x["intensity-mean"]: y for x, y in stream}
    accuracy = evaluate.progressive_val_score(stream, model, metrics.Accuracy(), delay=5)
    assert accuracy.get() > 0.85
    assert max(model.weights, key=model.weights.get) == 2
    assert len(model.predict_proba_one(stream[0][0])) == 7


def test_a_label_finds_its_prediction_after_the_features_went_through_json():
    x = {"guess": 1.0, "from": (town := "Leeds"), "to": town}
    model = CombinedRegressor([Reader("guess"), Latest()])
    model.predict_one(x)
    model.learn_one(json.loads(json.dumps(x)), 1.0)
    assert model.combiner.waiting == []


def test_w_is_the_row_weight_and_goes_to_the_models_that_take_it():
    random = np.random.default_rng(0)
    table = pl.DataFrame(random.normal(size=(30, 3)), ["a", "b", "outcome"])
    table = table.with_columns(w=random.choice([0, 0.5, 1, 6], 30))
    alone = preprocessing.StandardScaler() | linear_model.LinearRegression()
    model, said = CombinedRegressor([Reader("a"), Reader("b"), alone.clone()], "mlpol"), []
    for a, b, y, w in table.rows():
        said.append((alone.predict_one(x := {"a": a, "b": b}), model.predict_one(x)))
        for each in (model, alone) if w else (model,):
            each.learn_one(x, y, w=w)
    theirs, ours = np.transpose(said)
    result = hr.combine_table(table.with_columns(c=theirs), rule="mlpol", row_weight="w")
    assert ours == pytest.approx(result.table["combined"].to_numpy())
    with pytest.raises(hr.InputError, match="0 or more"):
        model.learn_one(x, y, w=-1)

"""The growing regressor and classifier."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.dummy import DummyClassifier
from sklearn.utils import get_tags
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import validate_data

from hedgerow.errors import InputError
from hedgerow.integrations.sklearn.growing import Growing
from hedgerow.shapes import Floats
from hedgerow.stream.combiner import Combiner


class GrowingRegressor(RegressorMixin, Growing):  # type: ignore[misc]
    """An ensemble that gains a model every so many rows, and learns which to trust now.

    Rows must come in time order. No model is ever scored on a row that it was trained on.
    A row's `sample_weight` is its `row_weight`, and goes to `estimator` too if its `fit` takes one.

    Args:
        estimator: What is cloned and trained.
        every: How many rows pass between one model and the next.
        window: How many of the latest rows each model is trained on. By default, `every`.
        rule: What sets the weights: a rule from `hr.rules`, or its name.
        max_models: Past this many, the model with the least mean weight retires.
        loss: What the models are judged by. By default, square loss.

    Attributes:
        models_: The models at work, numbered from 0 in the order that they joined.
        provisional_: Until the first joins, a clone trained on the rows so far.
        combiner_: The `hr.Combiner` whose experts are those numbers.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start afresh, and replay these rows in order."""
        self._start(None)
        return self.partial_fit(X, y, sample_weight)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Score the models on these rows, and train a new one whenever it is due."""
        targets = _targets(self, y, numeric=True)
        if not self.__sklearn_is_fitted__():
            self._start(None)
        return self._learn(X, targets, sample_weight)

    def predict(self, X: Any) -> Floats:
        """Combine the models' predictions with the present weights."""
        return self._combined(X)

    def _new_combiner(self, classes: None) -> Combiner:
        return Combiner(self.rule, self.loss)

    def _forecast(self, model: Any, features: Any) -> Floats:
        return np.asarray(model.predict(features), np.float64).reshape(features.shape[0])

    def _any_forecast(self) -> float:
        return 0.5


class GrowingClassifier(ClassifierMixin, Growing):  # type: ignore[misc]
    """`GrowingRegressor` for classes. It combines probabilities, by default under log loss.

    A model gives probability 0 to a class that it never saw. One without `predict_proba` gives 1
    to the class that it predicts.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start afresh, and replay these rows in order."""
        targets = _targets(self, y, numeric=False)
        check_classification_targets(targets)
        self._start(unique_labels(targets))
        return self._learn(X, targets, sample_weight)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Score the models on these rows, and train a new one whenever it is due.

        The first call needs `classes`: all that will ever occur.
        """
        targets = _targets(self, y, numeric=False)
        if not self.__sklearn_is_fitted__():
            self._start(classes)
        elif classes is not None and not np.array_equal(unique_labels(classes), self.classes_):
            raise InputError(f"classes={classes!r} differs from the earlier {self.classes_!r}.")
        self._check_known(unique_labels(targets))
        return self._learn(X, targets, sample_weight)

    def predict_proba(self, X: Any) -> Floats:
        """Combine the models' probabilities of `classes_` with the present weights."""
        return self._combined(X)

    def predict(self, X: Any) -> Any:
        """The likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        theirs = get_tags(self.estimator).classifier_tags
        tags.classifier_tags.multi_class = theirs is None or theirs.multi_class
        return tags

    def _new_combiner(self, classes: Any) -> Combiner:
        if classes is None:
            raise InputError("The first call to partial_fit needs classes=: all that will occur.")
        self.classes_ = unique_labels(classes)
        if len(self.classes_) < 2:
            raise InputError("There is only one class. Name all with partial_fit's classes=.")
        return Combiner(self.rule, self.loss, classes=len(self.classes_))

    def _trained(self, features: Any, targets: np.ndarray, weights: Floats | None) -> Any:
        if (targets == targets[0]).all():  # Many classifiers refuse a window with one class.
            return DummyClassifier().fit(features, targets)
        return super()._trained(features, targets, weights)

    def _forecast(self, model: Any, features: Any) -> Floats:
        if not hasattr(model, "predict_proba"):
            return np.asarray(model.predict(features)[:, None] == self.classes_, np.float64)
        chances = np.zeros((features.shape[0], len(self.classes_)))
        chances[:, self._outcomes(model.classes_)] = model.predict_proba(features)
        return chances.clip(0, 1)

    def _any_forecast(self) -> Floats:
        return np.full(len(self.classes_), 1 / len(self.classes_))

    def _outcomes(self, targets: np.ndarray) -> list[Any]:
        return list(np.searchsorted(self.classes_, targets).tolist())

    def _check_model(self, model: Any) -> None:
        super()._check_model(model)
        self._check_known(model.classes_)

    def _check_known(self, classes: np.ndarray) -> None:
        if unknown := [each for each in classes.tolist() if each not in self.classes_.tolist()]:
            raise InputError(
                f"The class {unknown[0]!r} is not among {self.classes_.tolist()}. Name all of "
                "them in the first call to partial_fit, with classes=."
            )


def _targets(estimator: Growing, y: Any, *, numeric: bool) -> np.ndarray:
    # A fitted estimator would warn that the features, which are not passed here, have no names.
    unfitted = type(estimator)(estimator.estimator)
    return np.asarray(validate_data(unfitted, y=y, y_numeric=numeric))

"""What the regressor and the classifier share: when models join, are scored and retire."""

from collections.abc import Hashable
from copy import copy, deepcopy
from itertools import repeat
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import check_consistent_length, check_scalar, gen_batches, get_tags
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from hedgerow.errors import InputError
from hedgerow.integrations.sklearn.rows import as_rows, check_same_form, copied, joined, row_weights
from hedgerow.losses import Loss
from hedgerow.rules import Rule
from hedgerow.shapes import Floats
from hedgerow.stream.combiner import Combiner

#: Rows are predicted this many at a time, to bound the memory for their forecasts.
_BATCH = 10_000


class _Stretch(NamedTuple):
    """Consecutive rows, kept for training."""

    features: Any
    targets: np.ndarray
    weights: Floats | None = None

    @property
    def row_weight(self) -> Floats:
        return np.ones(len(self.targets)) if self.weights is None else self.weights


class Growing(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        estimator: Any,
        every: int = 200,
        window: int | None = None,
        rule: str | Rule = "auto",
        max_models: int | None = 50,
        loss: str | Loss | None = None,
    ) -> None:
        self.estimator = estimator
        self.every = every
        self.window = window
        self.rule = rule
        self.max_models = max_models
        self.loss = loss

    def add(self, model: Any) -> Self:
        """Bring in a copy of a model trained elsewhere. It is scored on the rows from now on."""
        check_is_fitted(model)
        if not self.__sklearn_is_fitted__():
            self._start(getattr(model, "classes_", None))
        self._check_model(model)
        self._join(deepcopy(model))
        return self

    @property
    def weights_(self) -> dict[int, float]:
        """Each model's share of the next prediction, by its key in `models_`."""
        check_is_fitted(self)
        ahead = deepcopy(self.combiner_)
        # A model has no weight until its first forecast, so a copy hears one from each.
        ahead.predict(dict.fromkeys(self.models_, self._any_forecast()))
        return {number: ahead.weights[number] for number in self.models_}

    def __sklearn_is_fitted__(self) -> bool:
        return bool(getattr(self, "models_", None) or getattr(self, "n_samples_seen_", 0))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = copy(get_tags(self.estimator).input_tags)
        return tags

    def _new_combiner(self, classes: Any) -> Combiner:
        raise NotImplementedError

    def _forecast(self, model: Any, features: Any) -> Floats:
        raise NotImplementedError

    def _any_forecast(self) -> Any:
        raise NotImplementedError

    def _outcomes(self, targets: np.ndarray) -> list[Any]:
        return list(targets.tolist())

    def _check_model(self, model: Any) -> None:
        kind = get_tags(self).estimator_type
        if get_tags(model).estimator_type not in (kind, None):
            raise InputError(f"{type(self).__name__} combines {kind}s, unlike {model!r}.")

    def _trained(self, features: Any, targets: np.ndarray, weights: Floats | None) -> Any:
        last, keyword = self.estimator, ""
        while isinstance(last, Pipeline):
            last, keyword = last[-1], f"{keyword}{last.steps[-1][0]}__"
        weighs = weights is not None and has_fit_parameter(last, "sample_weight")
        given = {f"{keyword}sample_weight": weights} if weighs else {}
        # Routing refuses a step's prefix.
        with config_context(enable_metadata_routing=False if keyword and weighs else None):
            return clone(self.estimator).fit(features, targets, **given)

    def _start(self, classes: Any) -> None:
        for name, least in {"every": 1, "window": 1, "max_models": 2}.items():
            if name == "every" or getattr(self, name) is not None:
                check_scalar(getattr(self, name), name, Integral, min_val=least)
        self.combiner_ = self._new_combiner(classes)
        self.models_: dict[int, Any] = {}
        self.provisional_: Any = None
        self.n_samples_seen_ = self.n_models_seen_ = 0
        self._recent: list[_Stretch] = []
        #: Per model: the sum of the weights that it held when others joined, and their number.
        self._trust: dict[Hashable, tuple[float, int]] = {}

    def _learn(self, features: Any, targets: np.ndarray, sample_weight: Any) -> Self:
        validate_data(self, features, reset=not self.n_samples_seen_, skip_check_array=True)
        features = as_rows(features)
        check_consistent_length(features, targets)
        if self._recent:
            check_same_form(self._recent[0].features, features)
        weights = row_weights(sample_weight, targets)
        counted = np.arange(len(targets)) if weights is None else np.flatnonzero(weights)
        if not (len(counted) or self.__sklearn_is_fitted__()):
            raise InputError("Every sample_weight is zero, so there is nothing to train on.")
        joins = range(self.every - self.n_samples_seen_ % self.every, len(counted), self.every)
        learner = self._twin()  # So that a batch is learnt whole or not at all.
        for rows in filter(len, np.split(counted, joins)):
            part = None if weights is None else weights[rows]
            learner._learn_stretch(_Stretch(copied(features, rows), targets[rows], part))
        self.__dict__.update(learner.__dict__)
        return self

    def _twin(self) -> Self:
        twin = copy(self)
        twin.combiner_, twin._trust = deepcopy((self.combiner_, self._trust))
        twin.models_ = dict(self.models_)
        return twin

    def _learn_stretch(self, stretch: _Stretch) -> None:
        """Score the models on rows that none has seen, and only then train on them."""
        rounds, outcomes = self._rounds(stretch.features), self._outcomes(stretch.targets)
        seen, recent = self.n_samples_seen_ + len(outcomes), [*self._recent, stretch]
        due, newest = seen % self.every == 0, None
        if due or not self.models_:
            recent = [self._latest(recent)]
            newest = self._trained(*recent[0])
        weights = repeat(None) if stretch.weights is None else stretch.weights
        for forecasts, outcome, weight in zip(rounds, outcomes, weights, strict=False):
            self.combiner_.predict(forecasts, row_weight=weight)
            self.combiner_.update(outcome)
        self.n_samples_seen_, self._recent, self.provisional_ = seen, recent, newest
        if due:
            self._join(newest)

    def _latest(self, stretches: list[_Stretch]) -> _Stretch:
        parts = ((each.features, each.targets, each.row_weight) for each in stretches)
        features, targets, weights = map(joined, zip(*parts, strict=True))
        rows = np.arange(len(targets))[-(self.window or self.every) :]
        weights = None if (weights[rows] == 1).all() else weights[rows]
        return _Stretch(copied(features, rows), targets[rows], weights)

    def _join(self, model: Any) -> None:
        for number, weight in self.combiner_.weights.items():
            total, count = self._trust.get(number, (0.0, 0))
            self._trust[number] = total + weight, count + 1
        while len(self.models_) >= (self.max_models or np.inf):
            self._retire(min(self.models_, key=self._usefulness))
        self.models_[self.n_models_seen_], self.provisional_ = model, None
        self.n_models_seen_ += 1

    def _usefulness(self, number: int) -> float:
        """Its mean weight, not its latest, so that a model outlives the wait for its regime."""
        total, count = self._trust.get(number, (np.inf, 1))
        return total / count

    def _retire(self, number: int) -> None:
        del self.models_[number]
        if self._trust.pop(number, None):
            self.combiner_.retire(number)

    def _rounds(self, features: Any) -> list[dict[int, Any]]:
        """Per row: each model's forecast. Without models there are no rounds."""
        said = [self._forecast(model, features).tolist() for model in self.models_.values()]
        return [dict(zip(self.models_, row, strict=True)) for row in zip(*said, strict=True)]

    def _combined(self, features: Any) -> Floats:
        check_is_fitted(self)
        rows = as_rows(features)
        if self.n_samples_seen_ and len(rows.shape) > 1:
            validate_data(self, features, reset=False, skip_check_array=True)
        if not self.models_:
            return self._forecast(self.provisional_, rows)
        batches = (copied(rows, np.r_[batch]) for batch in gen_batches(rows.shape[0], _BATCH))
        return np.concatenate([self.combiner_.preview_items(self._rounds(x)) for x in batches])

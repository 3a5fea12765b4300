"""A regressor and a classifier over river models, which may be added while they run."""

import inspect
import io
import math
import pickle
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache
from hashlib import blake2b
from typing import Any

from hedgerow.errors import InputError, require
from hedgerow.losses import Loss
from hedgerow.rules import Rule
from hedgerow.stream.combiner import Combiner

require("river", "river")

from river import base, linear_model, naive_bayes, preprocessing  # noqa: E402

__all__ = ["CombinedClassifier", "CombinedRegressor"]

Features = dict[Any, Any]


class _Combined(base.Estimator):
    """river's labels come with features but no key, so they find their predictions by those."""

    predict_one: Callable[..., Any]

    def __init__(
        self, models: Iterable[Any], rule: str | Rule, loss: str | Loss, max_waiting: int
    ) -> None:
        if max_waiting < 1:
            raise InputError(f"max_waiting is at least 1, not {max_waiting!r}.")
        self.models = list(models)
        self.rule, self.loss, self.max_waiting = rule, loss, max_waiting
        self.combiner = Combiner(rule, loss)
        #: The fingerprint and any classes of each prediction that has no label yet, oldest first.
        self._waiting = OrderedDict[int, tuple[bytes, tuple[Hashable, ...]]]()
        self._keys: dict[bytes, list[int]] = {}
        self._issued = 0
        #: The very object last asked about, if nothing has been learnt since.
        self._asked: Features | None = None

    def add(self, model: Any) -> None:
        """Bring in another model, trained or not. It is scored from its first prediction on."""
        self.models.append(model)

    @property
    def weights(self) -> dict[Hashable, float]:
        """The share of each model that has made a prediction, by its place in `models`."""
        return self.combiner.weights

    def learn_one(self, x: Features, y: Any, w: float = 1.0) -> None:
        """Score the oldest prediction for `x`, or else what it would be now. Then train.

        `w` is how much this example counts: in the weights, and for the models that take it.
        """
        if not 0 <= w < math.inf:
            raise InputError(f"w is a weight of 0 or more, not {w!r}.")
        fingerprint = _fingerprint(x)
        if fingerprint not in self._keys:
            self.predict_one(x)
        for key in self._keys.get(fingerprint, [])[:1]:
            happened = {label: float(label == y) for label in self._waiting[key][1]}
            self.combiner.update(happened or y, key, row_weight=None if w == 1 else w)
            self._forget(key)
        self._asked = None
        for model in self.models if w else ():
            weighs = w != 1 and _takes_weights(type(model).learn_one)
            model.learn_one(x, y, **({"w": w} if weighs else {}))

    def clone(self, new_params: Any = None, include_attributes: bool = False) -> Any:
        """river would copy a list of models as it is, with all that they have learnt."""
        models = [model.clone(include_attributes=include_attributes) for model in self.models]
        return super().clone({"models": models, **(new_params or {})}, include_attributes)

    def _remember(self, x: Features, classes: tuple[Hashable, ...] = ()) -> None:
        """Note the prediction just issued. It replaces the last, if that was the same question."""
        fingerprint, last = _fingerprint(x), self._issued - 1
        again = x is self._asked and self._keys.get(fingerprint, [])[-1:] == [last]
        if again or len(self._waiting) == self.max_waiting:
            replaced = last if again else next(iter(self._waiting))
            self.combiner.discard(replaced)
            self._forget(replaced)
        self._waiting[self._issued] = fingerprint, classes
        self._keys.setdefault(fingerprint, []).append(self._issued)
        self._issued, self._asked = self._issued + 1, x

    def _forget(self, key: int) -> None:
        fingerprint, _ = self._waiting.pop(key)
        self._keys[fingerprint].remove(key)
        if not self._keys[fingerprint]:
            del self._keys[fingerprint]


class CombinedRegressor(_Combined, base.Regressor):
    """Merges regressors, and learns which to trust.

    Args:
        models: Regressors or pipelines. Each is trained on every example.
        rule: What sets the weights: a rule from `hr.rules`, or its name.
        loss: What the models are judged by.
        max_waiting: How many predictions may wait for their labels.
    """

    def __init__(
        self,
        models: Iterable[Any],
        rule: str | Rule = "auto",
        loss: str | Loss = "square",
        max_waiting: int = 10_000,
    ) -> None:
        super().__init__(models, rule, loss, max_waiting)

    def predict_one(self, x: Features) -> float:
        """The combined prediction. It is remembered until `learn_one` brings its label."""
        forecasts = {place: model.predict_one(x) for place, model in enumerate(self.models)}
        combined = self.combiner.predict(forecasts, self._issued)
        self._remember(x)
        return float(combined)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        regressors = linear_model.LinearRegression(intercept_lr=0.1), linear_model.PARegressor()
        yield {"models": [preprocessing.StandardScaler() | model for model in regressors]}


class CombinedClassifier(_Combined, base.Classifier):
    """`CombinedRegressor` for classes, which need not be known in advance.

    The probability of each class is one item of a round, under `loss`, "brier" or "log".
    """

    def __init__(
        self,
        models: Iterable[Any],
        rule: str | Rule = "auto",
        loss: str | Loss = "brier",
        max_waiting: int = 10_000,
    ) -> None:
        super().__init__(models, rule, loss, max_waiting)

    def predict_proba_one(self, x: Features, **kwargs: Any) -> dict[Any, float]:
        """The combined probabilities. They are remembered until `learn_one` brings their label."""
        said = {i: each for i, model in enumerate(self.models) if (each := _chances(model, x))}
        classes = tuple(dict.fromkeys(label for each in said.values() for label in each))
        if not classes:
            return {}
        items = {c: {i: min(each.get(c, 0.0), 1.0) for i, each in said.items()} for c in classes}
        combined = self.combiner.predict_items(items, self._issued)
        self._remember(x, classes)
        total = sum(combined.values())
        return {c: p / total if total else 1 / len(classes) for c, p in combined.items()}

    @property
    def _multiclass(self) -> bool:
        return all(model._multiclass for model in self.models)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        for linear in (linear_model.LogisticRegression(), linear_model.SoftmaxRegression()):
            yield {"models": [naive_bayes.GaussianNB(), preprocessing.StandardScaler() | linear]}


@cache
def _takes_weights(learn_one: Any) -> bool:
    """A pipeline takes any keyword, and passes it to the steps that know it."""
    parameters = inspect.signature(learn_one).parameters.values()
    return any(each.name == "w" or each.kind is each.VAR_KEYWORD for each in parameters)


def _chances(model: Any, x: Features) -> dict[Any, float]:
    """A classifier's probabilities: none if it cannot say yet, and 1 if it only names a class."""
    try:
        chances = model.predict_proba_one(x)
    except NotImplementedError:
        chances = {model.predict_one(x): 1.0}
    return chances if None not in chances and sum(chances.values()) > 0 else {}


def _fingerprint(x: Any) -> bytes:
    features = sorted(x.items(), key=lambda pair: repr(pair[0])) if isinstance(x, dict) else x
    pickler = pickle.Pickler(file := io.BytesIO())
    pickler.fast = True  # Otherwise the bytes depend on which equal values are one object.
    pickler.dump(features)
    return blake2b(file.getvalue(), digest_size=16).digest()

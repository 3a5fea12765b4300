"""A forecaster over other forecasters, with weights for each step of the horizon."""

import warnings
from bisect import bisect, insort
from collections.abc import Callable, Sequence
from copy import deepcopy
from numbers import Integral
from typing import Any, ClassVar, NamedTuple

import numpy as np

from hedgerow.errors import InputError, require
from hedgerow.losses import Loss
from hedgerow.rules import Rule
from hedgerow.stream.combiner import Combiner

require("sktime", "sktime")

import pandas as pd  # noqa: E402
from sktime.base import _HeterogenousMetaEstimator  # noqa: E402
from sktime.datatypes import get_cutoff  # noqa: E402
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon  # noqa: E402
from sktime.forecasting.naive import NaiveForecaster  # noqa: E402
from sktime.forecasting.trend import PolynomialTrendForecaster  # noqa: E402

__all__ = ["CombinedForecaster"]

Members = list[tuple[str, Any]]

_LEVELS = (0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975)


class _Round(NamedTuple):
    """The members as they stood at one cutoff."""

    members: Members
    cutoff: Any
    fh: Any

    @property
    def times(self) -> list[Any]:
        return list(self.fh.to_absolute_index(self.cutoff))

    def tell(self, combiner: Combiner, forecasts: dict[str, Any]) -> None:
        """Issue the members' forecasts: a series for each step, with the time as the key."""
        steps = _steps(self.fh, self.cutoff)
        for said, time, step in zip(_by_step(forecasts), self.times, steps, strict=False):
            combiner.predict(said, time, step)


class CombinedForecaster(_HeterogenousMetaEstimator, BaseForecaster):  # type: ignore[misc]
    """Merges forecasters, and learns which to trust at each step of the horizon.

    Parameters
    ----------
    forecasters : list of forecasters, or of (name, forecaster)
        The members. Quantiles come from those that give them.
    rule : str or Rule, default="auto"
        What sets the weights: a rule from ``hr.rules``, or its name.
    loss : str or Loss, default="square"
        What point forecasts are judged by. Quantiles are judged by pinball loss.
    backtest : int, default=10
        How many past cutoffs a step is learnt from, when ``fit`` or ``predict`` first names it:
        the latest whose whole horizon has outcomes. The members are refitted at each, and always
        keep at least half of the series to train on.
    levels : ascending sequence of float, default=nine from 0.025 to 0.975
        The levels at which the members' quantiles are scored. Empty turns quantiles off.

    Attributes
    ----------
    members_ : list of (name, forecaster)
        The fitted members.
    combiner_, quantile_combiner_ : hr.Combiner
        Their series are the steps of the horizon, and their experts the members' names. The
        second is None without quantiles.

    Examples
    --------
    >>> from hedgerow.integrations.sktime import CombinedForecaster
    >>> from sktime.datasets import load_airline
    >>> from sktime.forecasting.naive import NaiveForecaster
    >>> members = [("last", NaiveForecaster()), ("seasonal", NaiveForecaster(sp=12))]
    >>> CombinedForecaster(members).fit(load_airline(), fh=[1, 2, 3]).predict().shape
    (3,)
    """

    _tags: ClassVar[dict[str, Any]] = {
        "authors": "hedgerow",
        "maintainers": "hedgerow",
        "capability:insample": False,
        "capability:pred_int:insample": False,
        "capability:update": True,
    }
    _steps_attr = "_forecasters"
    _steps_fitted_attr = "members_"

    members_: Members
    combiner_: Combiner
    quantile_combiner_: Any
    #: The latest time that the members have seen.
    _latest: Any
    #: The rounds not issued yet, oldest first, and every row of y and X so far.
    _rounds: list[_Round]
    _outcomes: pd.Series
    _features: pd.DataFrame | None

    def __init__(
        self,
        forecasters: Sequence[Any],
        rule: str | Rule = "auto",
        loss: str | Loss = "square",
        backtest: int = 10,
        levels: Sequence[float] = _LEVELS,
    ) -> None:
        self.forecasters = forecasters
        self.rule = rule
        self.loss = loss
        self.backtest = backtest
        self.levels = levels
        super().__init__()

    def __dynamic_tags__(self) -> None:
        members = [member for _, member in self._forecasters]
        for tag, merge in (("pred_int", any), ("exogenous", any), ("missing_values", all)):
            name = f"capability:{tag}"
            self.set_tags(**{name: merge(member.get_tag(name) for member in members)})
        self._anytagis_then_set("requires-fh-in-fit", True, False, self._forecasters)
        if not len(self.levels):
            self.set_tags(**{"capability:pred_int": False})

    @property
    def _forecasters(self) -> Members:
        return self._check_estimators(  # type: ignore[no-any-return]
            list(self.forecasters), "forecasters", BaseForecaster, clone_ests=False
        )

    @_forecasters.setter
    def _forecasters(self, forecasters: Members) -> None:
        self.forecasters = forecasters
        self.reset()  # sktime replaces a member here, and would leave the tags as they were.

    @property
    def weights_(self) -> pd.DataFrame:
        """Each member's share of the next point forecast, with a row per step scored so far."""
        self.check_is_fitted()
        if self._is_vectorized:
            each = self.forecasters_.stack().items()
            return pd.concat({place: forecaster.weights_ for place, forecaster in each})
        steps = sorted(self.combiner_.series)  # type: ignore[type-var]
        return pd.DataFrame([self.combiner_.standings(step).weights for step in steps], steps)

    def _fit(self, y: pd.Series, X: pd.DataFrame | None, fh: Any) -> "CombinedForecaster":
        if not isinstance(self.backtest, Integral) or self.backtest < 0:
            raise InputError(f"backtest is a whole number of cutoffs, not {self.backtest!r}.")
        self.combiner_ = Combiner(self.rule, self.loss)
        self.quantile_combiner_ = self._new_quantile_combiner()
        self.members_ = [(name, each.clone().fit(y, X, fh)) for name, each in self._forecasters]
        self._rounds, self._outcomes, self._features = [], y, X
        self._latest = y.index[-1]
        if fh is not None:
            self._backtest(fh)
        return self

    def _backtest(self, fh: Any) -> None:
        """Learn from past cutoffs about the steps that no round has had."""
        seen = {*self.combiner_.series}.union(*(_steps(r.fh, r.cutoff) for r in self._rounds))
        if new := [step for step in _steps(fh, self.cutoff) if step not in seen]:
            steps = ForecastingHorizon(pd.Index(new), is_relative=True, freq=fh.freq)
            y = self._outcomes.loc[: self.cutoff[0]]
            for size in _backtest_sizes(y, steps, self.backtest):
                self._queue(self._fitted_earlier(y.iloc[:size], self._features, steps), steps)
            self._catch_up()

    def _update(
        self, y: pd.Series, X: pd.DataFrame | None = None, update_params: bool = True
    ) -> "CombinedForecaster":
        # sktime can wind a cutoff back, and the members have then seen what they would forecast.
        if self._fh is not None and self.members_[0][1].cutoff[0] == self._latest < y.index[-1]:
            self._queue(deepcopy(self.members_), self.fh)
        for _, member in self.members_:
            member.update(y, X, update_params=update_params)
        self._latest = max(self._latest, y.index[-1])
        self._outcomes = y.combine_first(self._outcomes)
        if X is not None:
            self._features = X if self._features is None else X.combine_first(self._features)
        self._catch_up()
        return self

    def _predict(self, fh: Any, X: pd.DataFrame | None) -> pd.Series:
        self._backtest(fh)
        rounds = _by_step({name: member.predict(fh, X) for name, member in self.members_})
        combined = list(map(self.combiner_.preview, rounds, _steps(fh, self.cutoff)))
        return pd.Series(combined, fh.to_absolute_index(self.cutoff), name=self._outcomes.name)

    def _predict_quantiles(self, fh: Any, X: pd.DataFrame | None, alpha: list[float]) -> Any:
        """Each level is combined as the nearest of `levels` would be."""
        self._backtest(fh)
        nearest = [min(self.levels, key=lambda level: abs(level - each)) for each in alpha]
        able = _capable(self.members_, "pred_int")
        rounds = _by_step({name: member.predict_quantiles(fh, X, alpha) for name, member in able})
        combined = np.empty((len(fh), len(alpha)))
        for row, step, said in zip(combined, _steps(fh, self.cutoff), rounds, strict=True):
            items = [{n: {at: q[i]} for n, q in said.items()} for i, at in enumerate(nearest)]
            answers = self.quantile_combiner_.preview_items(items, step)
            row[np.argsort(alpha)] = np.sort(
                [a[at] for a, at in zip(answers, nearest, strict=True)]
            )
        columns = self._get_columns("predict_quantiles", alpha=alpha)
        return pd.DataFrame(combined, fh.to_absolute_index(self.cutoff), columns)

    def _new_quantile_combiner(self) -> Any:
        if not self.get_tag("capability:pred_int"):
            return None
        try:
            return Combiner(self.rule, levels=[*self.levels])
        except InputError as error:
            raise InputError(f"{error} Or turn quantiles off, with levels=().") from None

    def _fitted_earlier(self, y: pd.Series, X: pd.DataFrame | None, fh: Any) -> Members:
        X = None if X is None else X[X.index <= y.index[-1]]
        return list(_ask(self._forecasters, lambda member: member.clone().fit(y, X, fh)).items())

    def _queue(self, members: Members, fh: Any) -> None:
        if members and fh.is_all_out_of_sample(cutoff := members[0][1].cutoff):
            insort(self._rounds, _Round(members, cutoff, fh), key=lambda each: each.cutoff[0])

    def _catch_up(self) -> None:
        """Replay the rounds in order. With `X`, each waits until that covers its horizon."""
        while self._rounds:
            round_, X = self._rounds[0], self._features
            now, last = round_.cutoff[0], round_.times[-1]
            self._score(now)
            if X is None or (X.index >= last).any():
                self._issue(round_, None if X is None else X[(X.index > now) & (X.index <= last)])
            elif last <= self._latest:  # The outcomes came without X.
                blind = _capable(round_.members, "exogenous", value=False)
                self._issue(round_._replace(members=blind), None)
            else:
                return
            del self._rounds[0]
        self._score(self._latest)

    def _issue(self, round_: _Round, X: pd.DataFrame | None) -> None:
        members, fh, levels = round_.members, round_.fh, [*self.levels]
        round_.tell(self.combiner_, _ask(members, lambda member: member.predict(fh, X)))
        if self.quantile_combiner_ is not None:
            able = _capable(members, "pred_int")
            quantiles = _ask(able, lambda member: member.predict_quantiles(fh, X, levels))
            round_.tell(self.quantile_combiner_, quantiles)

    def _score(self, now: Any) -> None:
        """Learn from the outcomes up to now."""
        for combiner in filter(None, (self.combiner_, self.quantile_combiner_)):
            due = sorted((time, step) for step, time, _ in combiner.waiting if time <= now)
            for time, step in due:
                if np.isfinite(outcome := self._outcomes.get(time, np.nan)):
                    combiner.update(float(outcome), time, step)
                else:
                    combiner.discard(time, step)

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """The settings that sktime's checks try."""
        members = [("last", NaiveForecaster()), ("mean", NaiveForecaster("mean"))]
        return [
            {"forecasters": members, "backtest": 2},
            {"forecasters": [PolynomialTrendForecaster()], "rule": "mlpol", "backtest": 0},
        ]


def _backtest_sizes(y: pd.Series, steps: Any, count: int) -> range:
    """How many rows the members train on at each cutoff, so that every step gets scored."""

    def horizon_end(size: int) -> Any:
        return steps.to_absolute_index(get_cutoff(y.iloc[:size], return_index=True))[-1]

    sizes = range((len(y) + 1) // 2, len(y))
    scored_whole = bisect(sizes, y.index[-1], key=horizon_end)
    return sizes[max(0, scored_whole - count) :][:count]


def _ask(members: Members, question: Callable[[Any], Any]) -> dict[str, Any]:
    """Each member's answer at a past cutoff. One that fails, as on too few rows, is absent."""
    answers = {}
    for name, member in members:
        try:
            answers[name] = question(member)
        except Exception as error:
            warnings.warn(f"{name!r} sat out a past cutoff: {error!r}", stacklevel=2)
    return answers


def _capable(members: Members, capability: str, *, value: bool = True) -> Members:
    return [pair for pair in members if pair[1].get_tag(f"capability:{capability}") == value]


def _by_step(forecasts: dict[str, Any]) -> list[dict[str, Any]]:
    rows = zip(*(table.to_numpy(float) for table in forecasts.values()), strict=True)
    return [dict(zip(forecasts, row, strict=True)) for row in rows]


def _steps(fh: Any, cutoff: Any) -> list[Any]:
    return list(fh.to_relative(cutoff).to_pandas())

"""Predicts how far an outcome will fall from its forecast."""

import math

from hedgerow.compiler.jit import inlined
from hedgerow.compiler.lanes import lanes
from hedgerow.compiler.numerics import clamped, exp, extremes, faded, larger, log, smaller
from hedgerow.compiler.parts import Given, Part, PerCell, Scalar, Scratch, pooled
from hedgerow.compiler.views import view
from hedgerow.losses.base import differs
from hedgerow.rules.intervals.items import BIAS, COUNT, ERROR, SCATTER, ItemRecords
from hedgerow.rules.learning.constants import FREAK
from hedgerow.rules.learning.regression import Regression, Terms
from hedgerow.rules.selection import distances_from, middle_pair
from hedgerow.shapes import Floats

#: The memories of a series' errors: for the last few updates, the last dozen, and its habit.
LATEST, RECENT, USUAL = 0.6, 0.92, 0.99
#: Of an item's errors, and of its bias.
ITEM, LEANING = 0.95, 0.98
#: Experts who agree are not always right, so this share of a forecast counts as disagreement.
LEAST_DOUBT = 0.02


class PoolErrors(Part):
    """Sums over updates: of the error over the experts' doubt, and of the error's logarithm."""

    updates = Scalar()
    over_doubt = Scalar()
    logs = Scalar()


class ErrorSize(Part):
    """size = the series' usual error × exp(θ · terms), with θ learnt over the pool.

    Each term is the logarithm of something over its usual value. A young series' usual error is
    mostly a guess from its experts' disagreement, scaled as the pool's errors have been.
    """

    regression: Regression = Regression((20.0,) * 6, (0.0, 0.3, 0.3, 0.5, 0.3, 0.2), growth=0.3)
    #: How many updates it takes for a series' own errors, or an item's, to count for half.
    youth: float = 5.0
    #: In sizes: the most that an error counts for in the regression, and in the running means.
    most_fitted: float = 2.0
    most_counted: float = 4.5
    #: An expert is wild beyond this many times the usual error and the median distance together.
    wild: float = 10.0
    #: The squared t of a bias that is put down to luck.
    luck: float = 30.0

    pool = pooled(PoolErrors())
    updates = Scalar()
    #: How many updates the latest one's forecast had not seen.
    lag = Scalar(1.0)
    latest_error = Scalar()
    recent_error = Scalar()
    usual_error = Scalar()
    usual_spread = Scalar()
    usual_forecast = Scalar()
    items = ItemRecords()

    #: The result: outcomes are expected to fall about `size` from `centre`, unless it is 0.
    centre = PerCell()
    size = PerCell()
    forecast = PerCell()
    place = PerCell()
    spread = PerCell()
    updates_at_issue = PerCell()
    fitted = PerCell()
    by_latest = PerCell()
    by_recent = PerCell()
    by_item = PerCell()
    by_spread = PerCell()
    by_forecast = PerCell()
    difficulty = Given(name="difficulty")
    work = Scratch()

    def issue(self, forecasts: Floats, issued: Floats) -> None:
        self.regression.solve()
        cells, errors, known = len(issued), 0.0, 0.0
        self.items.make_room(cells)
        for cell in range(cells):
            place = self.items.place(cell, cells)
            item = self.items.records[self.items.find(cell, place)]
            errors, known = errors + item[ERROR], known + (item[COUNT] > 0)
            self.place[cell], self.updates_at_issue[cell], self.size[cell] = place, self.updates, 0
            self.centre[cell] = self.forecast[cell] = issued[cell]
            self.spread[cell] = self.disagreement(forecasts[cell], issued[cell])
        for cell in range(cells if self.pool.updates else 0):
            if not math.isnan(issued[cell]):
                self.predict(cell, issued[cell], errors / larger(known, 1.0))

    def disagreement(self, forecasts: Floats, ours: float) -> float:
        """The experts' mean distance from our forecast, leaving out any that is wild."""
        distances = view(self.work, 0, forecasts.shape)
        distances_from(ours, forecasts, distances)
        most, total, count = self.wild * self.usual_error, 0.0, 0.0
        if extremes(distances)[1] > most:
            most += self.wild * middle_pair(distances)[0]
        for i in lanes(len(distances)):
            tame = distances[i] <= most
            total, count = total + (distances[i] if tame else 0.0), count + tame
        return total / larger(count, 1.0)

    def predict(self, cell: int, ours: float, others: float) -> None:
        """`others` is the mean ERROR of the round's items."""
        item = self.items.records[self.items.find(cell, int(self.place[cell]))]
        count, spread = item[COUNT], self.spread[cell]
        usual_spread = self.usual_spread if self.updates else spread
        usual_forecast = self.usual_forecast if self.updates else abs(ours)
        own = self.updates / (self.updates + self.youth)
        guess = self.guess(usual_spread + LEAST_DOUBT * usual_forecast)
        usual = own * self.usual_error + (1 - own) * guess
        # Errors that are several updates old say less about the next.
        self.by_latest[cell] = own / self.lag * softened(self.latest_error, usual, usual / 20)
        self.by_recent[cell] = own / self.lag * softened(self.recent_error, usual, usual / 20)
        by_item = softened(item[ERROR], others, others / 20) if others else 0.0
        by_context = self.difficulty[0, cell] if len(self.difficulty) else 0.0
        self.by_item[cell] = count / (count + self.youth) * by_item + by_context
        self.by_spread[cell] = softened(spread, usual_spread, usual / 5)
        self.by_forecast[cell] = softened(abs(ours), usual_forecast, usual / 10)
        self.fitted[cell] = self.regression.fit(self.terms(cell))
        self.size[cell] = size = usual * exp(self.fitted[cell])
        t_squared = (count - 1) / self.lag * (item[BIAS] / larger(item[SCATTER], size / 4)) ** 2
        if t_squared > self.luck:
            self.centre[cell] += item[BIAS] * (1 - self.luck / t_squared)

    def guess(self, doubt: float) -> float:
        """The usual error as the pool suggests it, unless the series' own errors rule that out."""
        pool, own = self.pool, self.usual_error
        guess = doubt * pool.over_doubt / pool.updates if doubt else exp(pool.logs / pool.updates)
        return clamped(guess, own / 2, FREAK * own) if own else guess

    def terms(self, cell: int) -> Terms:
        lately = self.by_latest[cell], self.by_recent[cell]
        now = self.by_item[cell], self.by_spread[cell], self.by_forecast[cell]
        return 1.0, lately[0], lately[1], now[0], now[1], now[2]

    def error(self, cell: int, outcome: float) -> float:
        """Its size, as the running means count it."""
        error = abs(outcome - self.centre[cell]) if differs(self.centre[cell], outcome) else 0.0
        most = self.most_counted * larger(self.size[cell], self.usual_error)
        return smaller(error, most) if self.usual_error else error

    def learn(self, outcomes: Floats) -> None:
        cells = error = spread = forecast = 0.0
        for cell in range(len(outcomes)):
            ours, outcome, size = self.forecast[cell], outcomes[cell], self.size[cell]
            if math.isnan(outcome - ours):
                continue
            cells, error = cells + 1, error + self.error(cell, outcome)
            spread, forecast = spread + self.spread[cell], forecast + abs(ours)
            self.lag = self.updates + 1 - self.updates_at_issue[cell]
            if size:
                step = smaller(abs(outcome - self.centre[cell]) / size, self.most_fitted) - 1
                self.regression.observe(self.terms(cell), self.fitted[cell] + step, 1.0, 1.0)
        self.regression.update(1 / math.sqrt(cells))
        unit = RECENT * self.recent_error + (1 - RECENT) * error / cells
        unit = unit if self.updates else error / cells
        for cell in range(len(outcomes)):
            if not math.isnan(outcomes[cell] - self.forecast[cell]):
                self.learn_item(int(self.place[cell]), cell, outcomes[cell], unit)
                record = self.items.claim(cell, self.updates)
                if record:
                    self.learn_item(record, cell, outcomes[cell], unit)
        self.remember(error / cells, spread / cells, forecast / cells)

    def learn_item(self, record: int, cell: int, outcome: float, unit: float) -> None:
        item, most = self.items.records[record], self.most_counted * self.size[cell]
        item[COUNT] = count = LEANING * item[COUNT] + 1
        if unit:
            item[ERROR] = averaged(item[ERROR], self.error(cell, outcome) / unit, count, ITEM)
        if self.updates < self.youth:  # A young series' bias may rest on a freak.
            reach = FREAK * abs(outcome - self.forecast[cell])
            item[BIAS] = clamped(item[BIAS], -reach, reach)
        surprise = clamped(outcome - self.forecast[cell] - item[BIAS], -most, most)
        item[BIAS] = faded(item[BIAS], 1.0) + surprise / count
        item[SCATTER] = averaged(item[SCATTER], abs(surprise), count, LEANING)

    def remember(self, error: float, spread: float, forecast: float) -> None:
        self.updates += 1
        self.latest_error = self.mean(self.latest_error, error, error, LATEST)
        self.recent_error = self.mean(self.recent_error, error, error, RECENT)
        self.usual_error = self.mean(self.usual_error, error, error, USUAL)
        self.usual_spread = self.mean(self.usual_spread, spread, self.usual_error, USUAL)
        self.usual_forecast = self.mean(self.usual_forecast, forecast, self.usual_error, USUAL)
        if error:
            self.pool.updates += 1
            self.pool.logs += log(error)
            self.pool.over_doubt += error / larger(spread + LEAST_DOUBT * forecast, error / FREAK)

    def mean(self, before: float, value: float, error: float, memory: float) -> float:
        """Neither may dwarf the other. In a young series it may be the past that was the freak."""
        if self.updates > 1 and error:
            value = smaller(value, FREAK * (before + error))
            before = (
                smaller(before, FREAK * (value + error)) if self.updates <= self.youth else before
            )
        return averaged(before, value, self.updates, memory)


@inlined
def averaged(before: float, value: float, count: float, memory: float) -> float:
    """A plain mean at first, and then a discounted one."""
    step = larger(1 / count, 1 - memory)
    return faded(before, 1 - step) + step * value


@inlined
def softened(value: float, usual: float, floor: float) -> float:
    """log(value / usual), where either may be 0."""
    return clamped(log((value + floor) / (usual + floor)), -4.0, 4.0)

"""`Auto` on one series of point forecasts, written plainly from docs/auto.md and guarantees.md.

Each class has `predict(x)`, which returns the forecast and what it must remember, and `learn`.
"""

import numpy as np

LONG, MEDIUM, SHORT, FREAK = 0.999, 0.9, 0.8, 100


class Square:
    value = staticmethod(lambda p, y: (p - y) ** 2)
    slope = staticmethod(lambda p, y: 2 * (p - y))
    residual = staticmethod(lambda p, y, miss: y - p)
    deviation = staticmethod(lambda miss: 2 * miss)


class Pinball:
    def __init__(self, level):
        self.level = level

    def value(self, p, y):
        return np.maximum(self.level * (y - p), (1 - self.level) * (p - y))

    def slope(self, p, y):
        return (p > y) - self.level

    def residual(self, p, y, miss):
        return -2 * miss * self.slope(p, y)

    def deviation(self, miss):
        return np.sqrt(self.level * (1 - self.level))


class Scale:
    def __init__(self, memory=MEDIUM):
        self.memory, self.count, self.typical = memory, 0, 0.0

    def add(self, size):
        self.count += 1
        if self.count <= 2:
            self.peak = self.typical = min(self.typical or size, FREAK * size)
        young, before = self.count <= 8, self.typical
        counted = min(size, FREAK * before if young else self.peak)
        self.typical += (counted - before) * max(1 / self.count, 1 - self.memory)
        self.peak = np.clip(size, LONG * self.peak, FREAK * self.peak)
        return max((self.typical if young else before) * size / counted, size / FREAK**2)


class Regression:
    def __init__(self, penalties, centre=0.0, growth=0.1):
        self.penalties, self.centre, self.growth = np.array(penalties), centre, growth
        self.rows = []

    def add(self, terms, target, noise, novelty):
        noise = max(noise, np.abs(terms).max() / FREAK)
        most = self.growth * (self.penalties + (self.data()[:, :-1] ** 2).sum(axis=0))
        weight = 1 / max(1 / novelty, *((terms / noise) ** 2 / most))
        self.rows.append(np.append(terms, target) * np.sqrt(weight) / noise)

    def data(self):
        ages = np.arange(len(self.rows))[::-1, None]
        return np.reshape(self.rows, (-1, len(self.penalties) + 1)) * LONG ** (ages / 2)

    def theta(self):
        """Least squares on the whole history, with a made-up row for each penalty."""
        roots = np.sqrt(self.penalties)
        rows = np.vstack([self.data(), np.column_stack([np.diag(roots), roots * self.centre])])
        return np.linalg.lstsq(rows[:, :-1], rows[:, -1])[0]


class Blend:
    def __init__(self, experts, loss):
        self.loss, self.updates, self.shares = loss, 0, Regression([10, 10], 1 / 3, 1.0)
        self.sums = np.zeros((6, experts))
        self.miss, self.stake, self.losses = Scale(), Scale(SHORT), Scale()

    def predict(self, x):
        here = ~np.isnan(x)
        lead, lead_variance, offset, offset_variance, own, medians = self.sums[:, here]
        sureness = 1 + medians**2 / 2
        edge = (1 + sureness * medians) / (1 + sureness * own)
        form = edge * np.exp(1.4 * lead / np.sqrt(20 + lead_variance))
        balance = edge * np.exp(1.4 * offset / np.sqrt(20 + offset_variance))
        median = np.median(x[here])
        terms = np.array([np.average(x[here] - median, weights=w) for w in (form, balance)])
        shares = np.maximum(self.shares.theta(), 1 / FREAK) if self.updates else np.full(2, 0.5)
        on_median = max(1 - shares.sum(), 0) / max(np.average(edge, weights=form), 1)
        p = median + (1 - on_median) * np.average(terms, weights=shares)
        return p, (p, median, terms, self.updates)

    def learn(self, x, y, p, median, terms, issued_at):
        self.updates += 1
        loss, here, novelty = self.loss, ~np.isnan(x), 1 / min(self.updates - issued_at, 10)
        miss, x, balance = self.miss.add(abs(y - p)), x[here], median + terms[1]
        residual = np.clip(loss.residual(p, y, miss), -FREAK * miss, FREAK * miss)
        noise = np.sqrt(miss * max(miss, *np.abs(terms)))
        self.shares.add(terms, p - median + residual, noise, novelty)
        if len(x) == 1:
            return
        own, medians = loss.value(x, y), np.full(len(x), loss.value(median, y))
        stakes = loss.deviation(miss) * np.abs(x - p)
        self.stake.add(stakes.mean())
        unit, new = (self.stake.typical + stakes.mean()) / 2, []
        for gain in medians - own, loss.slope(balance, y) * (balance - x):
            gain = np.clip(gain / unit, -FREAK, FREAK)
            new += [gain, (gain**2 + (stakes / unit) ** 2) / 2]
        new += list(np.array([own, medians]) / self.losses.add(np.mean([own, medians])))
        memories = np.array([SHORT, SHORT, LONG, LONG, LONG, LONG])[:, None]
        self.sums[:, here] = memories * self.sums[:, here] + novelty * np.array(new)


class Corrected:
    def __init__(self, inner, loss):
        self.inner, self.loss, self.regression = inner, loss, Regression([10, 60, 200, 1200])
        self.miss, self.uncorrected_miss = Scale(), Scale()
        self.limits, self.worst, self.heed = [], 0.0, Regression([2], 1.0, 1.0)
        self.outcomes, self.bias, self.drift, self.headroom = [], 0.0, 0.0, 0.0

    def predict(self, x):
        q, notes = self.inner.predict(x)
        terms, fitted, shift, miss = np.zeros(4), 0.0, 0.0, self.uncorrected_miss.typical
        if self.outcomes and np.nanmin(x) < np.nanmax(x):
            weights = 0.98 ** np.arange(len(self.outcomes))[::-1]
            bias = self.bias * weights.sum() / (weights.sum() + 2)
            towards = np.array([self.outcomes[-1], np.average(self.outcomes, weights=weights)]) - q
            terms = np.array([bias, self.drift, *np.clip(towards, -FREAK * miss, FREAK * miss)])
            fitted = np.clip(self.regression.theta() @ terms, -2 * miss, 2 * miss)
            shift = fitted * np.clip(self.heed.theta()[0], 0, 1)
            shift = min(shift, max([np.nanmax(x), *self.limits]) + self.headroom - q)
            if min([np.nanmin(x), *self.limits]) >= 0:
                shift = max(shift, np.clip(min(self.limits, default=q), q / FREAK, q / 2) - q)
        return q + shift, (q + shift, q, terms, fitted, len(self.outcomes), notes)

    def learn(self, x, y, p, q, terms, fitted, issued_at, notes):
        self.inner.learn(x, y, *notes)
        miss, novelty = self.miss.add(abs(y - p)), 1 / min(len(self.outcomes) + 1 - issued_at, 10)
        residual = np.clip(self.loss.residual(p, y, miss), -FREAK * miss, FREAK * miss)
        self.regression.add(terms, p - q + residual, miss, novelty)
        self.heed.add(np.array([fitted]), p - q + residual, miss, novelty)
        self.headroom *= MEDIUM
        if abs(y - q) <= 2 * self.worst:
            self.headroom += max(y - max(self.limits), 0) if len(set(self.limits)) > 1 else 0
            self.limits.append(y)
        self.worst = max(LONG * self.worst, abs(y - q))
        self.uncorrected_miss.add(abs(y - q))
        most = 2 * self.uncorrected_miss.typical
        self.drift = np.clip(SHORT * self.drift + (1 - SHORT) * (y - q), -most, most)
        self.outcomes.append(y)
        step = 1 / np.sum(0.98 ** np.arange(len(self.outcomes)))
        self.bias = np.clip(self.bias + step * (y - q - self.bias), -most, most)


class Fenced:
    def __init__(self, inner, experts):
        self.inner, self.outcomes, self.largest, self.second = inner, [], 0.0, 0.0
        self.strays, self.earned = np.zeros((2, experts))

    def widening(self):
        return (1 + 40 / (len(self.outcomes) + 1)) * (1 + 1e-9)

    def predict(self, x):
        given, size = np.sort(x[~np.isnan(x)]), 2 * self.second
        centre = (given[0] + given[-1]) / 2
        if np.ptp(given) > size * self.widening():
            low, high = given[(len(given) - 1) // 2], given[len(given) // 2]
            centre = np.clip(self.outcomes[-1], low, high) if self.outcomes else (low + high) / 2
            size = max(size, 8 * np.sort(np.abs(given - centre))[(len(given) - 1) // 2])
        radius = (size or abs(centre)) * self.widening()
        out = np.abs(x - centre) > radius * np.maximum(2 * self.earned / (self.strays + 1), 1)
        p, notes = self.inner.predict(np.where(out, np.nan, x))
        return p, (centre, radius, out.any(), notes)

    def learn(self, x, y, centre, radius, fenced, notes):
        stray = np.abs(x - centre) > radius
        right = stray & (2 * np.abs(x - y) < abs(centre - y))
        self.strays += stray
        self.earned[right] += np.minimum(np.abs(x - centre)[right] / radius, FREAK)
        low, high = np.nanmin(x[~stray]), np.nanmax(x[~stray])
        margin = max(2 * self.largest * self.widening(), radius)
        believed = y if right.any() else np.clip(y, low - margin, high + margin)
        worst, foreseen = max(believed - low, high - believed), abs(y - centre) * right.any()
        worst, foreseen = np.minimum([worst, foreseen], FREAK * margin)
        second, largest = np.minimum([LONG * self.second, LONG * self.largest], FREAK**3 * worst)
        self.second, self.largest = max(second, min(worst, largest), foreseen), max(largest, worst)
        if max(low - y, y - high) <= FREAK * margin:
            self.outcomes.append(believed)
            self.inner.learn(np.where(stray & fenced, np.nan, x), believed, *notes)


class Certified:
    def __init__(self, inner, experts, loss):
        self.inner, self.loss, self.B, self.G, self.reach = inner, loss, 0.0, 0.0, 0.0
        self.Q, self.V, self.U, self.certificate = np.zeros((4, experts))

    @property
    def E(self):
        return np.maximum(self.Q - 3 * np.sqrt(self.V), 0)

    def predict(self, x):
        q, notes = self.inner.predict(x)
        heard = np.abs(x - q) <= self.reach
        pull = self.E[heard]
        p = (self.B * q + pull @ x[heard]) / (self.B + pull.sum()) if pull.any() else q
        return p, (p, q, heard, notes)

    def learn(self, x, y, p, q, heard, notes):
        here, before = ~np.isnan(x), self.E
        r = np.where(here, self.loss.value(p, y) - self.loss.value(x, y), 0)
        self.reach = max([self.reach, *(2 * np.abs(x - q)[r > 0])])
        self.U += np.where((before > 0) & ~heard, np.maximum(r, 0), 0)
        r = np.where((before > 0) & ~heard, 0, r)
        self.B = max(self.B, r.max())
        self.V += here * np.where(before > 0, self.B, np.minimum(np.abs(r), self.B)) ** 2
        self.Q = np.maximum(self.Q + r, 0)
        self.G += 2 * max(before @ r, 0) + np.sum(r[before + self.E > 0] ** 2)
        self.certificate[here] = (3 * np.sqrt(self.V) + np.sqrt(self.G) + self.U)[here]
        self.inner.learn(x, y, *notes)


class Mean:
    def predict(self, x):
        return np.nanmean(x), ()

    def learn(self, x, y):
        pass


def auto(experts, loss):
    return Certified(Fenced(Corrected(Blend(experts, loss), loss), experts), experts, loss)


def play(twin, forecasts, outcomes, delay):
    """Every round must have a forecast. Outcomes due after the last are learnt too."""
    issued = []
    for t in range(len(outcomes) + delay):
        if t >= delay and not np.isnan(outcomes[t - delay]):
            twin.learn(forecasts[t - delay], outcomes[t - delay], *issued[t - delay][1])
        if t < len(outcomes):
            issued.append(twin.predict(forecasts[t]))
    return np.array([forecast for forecast, _ in issued])

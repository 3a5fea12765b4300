"""Made-up panels of many kinds, each drawn from a seed, in which to look for the worst ratio."""

from dataclasses import asdict, dataclass

import numpy as np
import polars as pl
from scipy import signal, special, stats

LOSSES = {
    "mean": "square",
    "median": "absolute",
    "one level": "pinball",
    "levels": "pinball",
    "chance": "brier",
    "odds": "log",
    "classes": "log",
}
LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]


@dataclass(frozen=True)
class Situation:
    seed: int
    target: str
    """What the experts forecast: a key of `LOSSES`."""
    noise: str
    """Normal, heavy-tailed, skewed, or skewed and mostly 0."""
    level: float
    """Of a lone quantile, or the usual chance of an event."""
    series: int
    experts: int
    rounds: int
    delay: int
    error: float
    """The size of a typical expert's own error, beside noise of size 1."""
    unevenness: float
    """How much the experts differ in skill."""
    drift: bool
    """Whether their skill changes."""
    bias: float
    """The size of an error that all share, and that differs among series."""
    persistence: float
    """How much of a round's error is left in the next."""
    churn: str

    @classmethod
    def drawn(cls, seed):
        random = np.random.default_rng([seed, 0])

        def one_of(*values):
            return values[random.integers(len(values))]

        series, rounds = one_of((1, 150), (1, 600), (1, 2500), (6, 60), (6, 300), (50, 40))
        return cls(
            seed,
            target=one_of("mean", "mean", "median", *LOSSES),
            noise=one_of("normal", "heavy", "skewed", "sparse"),
            level=one_of(0.02, 0.1, 0.5, 0.9, 0.98),
            series=series,
            experts=one_of(2, 3, 5, 8, 15, 40),
            rounds=rounds,
            delay=one_of(1, 1, 1, 2, 4, 12),
            error=one_of(0.15, 0.4, 1.0),
            unevenness=one_of(0.0, 0.4, 1.0),
            drift=one_of(False, False, True),
            bias=one_of(0.0, 0.0, 0.3, 1.0),
            persistence=one_of(0.0, 0.5, 0.9),
            churn=one_of("none", "none", "skips", "turnover"),
        )

    def __str__(self):
        return ", ".join(f"{name} {value}" for name, value in asdict(self).items())

    @property
    def loss(self):
        return LOSSES[self.target]

    @property
    def _zeros(self):
        """The share of outcomes that are 0."""
        return 0.0 if self.noise != "sparse" else 0.4 if self.target == "median" else 0.8

    def table(self):
        random = np.random.default_rng([self.seed, 1])
        if self.target in ("chance", "odds", "classes"):
            columns, said, outcomes = self._probabilities(random)
        else:
            columns, said, outcomes = self._amounts(random)
        time, series, expert, column = np.indices(said.shape).reshape(4, -1)
        keys = {"time": time, "known": time + self.delay, "series": series, "expert": expert}
        keys |= {name: np.array(values)[column] for name, values in columns.items()}
        table = pl.DataFrame(keys | {"forecast": said.ravel(), "outcome": outcomes[time, series]})
        return table.filter(self._presence(random)[time, expert])

    def _views(self, random):
        """A signal for each round and series, and what each expert takes it to be."""
        shape = self.rounds, self.series
        truth = _wandering(random, shape, 0.8)
        skill = _wandering(random, (self.rounds, 1, self.experts), 0.99)
        skill = (skill if self.drift else skill[:1]) + 0.3 * random.normal(
            size=(self.series, self.experts)
        )
        own = _wandering(random, (*shape, self.experts), self.persistence)
        own += 0.3 * random.normal(size=self.experts)
        shared = self.bias * random.normal(size=self.series)
        shared = shared + 0.5 * self.error * _wandering(random, shape, self.persistence)
        errors = shared[..., None] + self.error * np.exp(0.7 * self.unevenness * skill) * own
        return truth, truth[..., None] + errors

    def _amounts(self, random):
        truth, views = self._views(random)
        volatility = np.exp(0.4 * _wandering(random, truth.shape, 0.97))
        unit = random.lognormal(0, 0.5, self.series)

        def amount(centre, rank):
            """The value at this rank of the distribution about this centre."""
            spread = volatility[..., None, None]
            if self.noise in ("normal", "heavy"):
                noise = stats.t.ppf(rank, 3 if self.noise == "heavy" else 1000)
                value = 20 + spread * (centre + noise)
            else:
                zeros = self._zeros
                noise = special.ndtri(np.clip((rank - zeros) / (1 - zeros), 0, 1))
                value = spread * np.exp(0.5 * centre.clip(-6, 6) + 0.7 * noise)
            return unit[:, None, None] * value

        ranks = random.random((*truth.shape, 1, 1))
        outcomes = amount(truth[..., None, None], ranks)[..., 0, 0]
        views = views[..., None]
        if self.target == "mean":
            return {}, amount(views, np.arange(0.5, 100) / 100).mean(-1, keepdims=True), outcomes
        if self.target == "median":
            return {}, amount(views, 0.5), outcomes
        # Lower quantiles are 0 for every expert, and leave nothing to combine.
        levels = [self.level] if self.target == "one level" else LEVELS
        levels = self._zeros + (1 - self._zeros) * np.array(levels)
        return {"level": levels.round(3)}, amount(views, levels), outcomes

    def _probabilities(self, random):
        classes = random.choice([3, 10]) if self.target == "classes" else 1
        truth, views = (
            np.stack(each, -1)
            for each in zip(*(self._views(random) for _ in range(classes)), strict=True)
        )
        if classes > 1:
            outcomes = (truth + random.gumbel(size=truth.shape)).argmax(-1)
            return {"category": range(classes)}, special.softmax(views.clip(-9, 9), -1), outcomes
        base = special.logit(np.clip(self.level, 0.05, 0.95))
        outcomes = random.random(truth.shape) < special.expit(base + truth)
        return {}, special.expit(base + views).clip(1e-4, 1 - 1e-4), 1.0 * outcomes[..., 0]

    def _presence(self, random):
        """Rounds x experts. One expert is always there."""
        present = random.random((self.rounds, self.experts)) < (0.6 if self.churn == "skips" else 1)
        if self.churn == "turnover":
            middle = random.uniform(0, self.rounds, self.experts)
            present = np.abs(np.arange(self.rounds)[:, None] - middle) < self.rounds / 4
        present[:, 0] = True
        return present


def _wandering(random, shape, persistence):
    """An autoregression along the first axis, with variance 1."""
    shocks = random.normal(size=shape)
    shocks[1:] *= np.sqrt(1 - persistence**2)
    return signal.lfilter([1], [1, -persistence], shocks, axis=0)

"""What a page says of a ragged table, against plain loops over its rows."""

import math
from collections import defaultdict
from statistics import fmean, median

import numpy as np
import polars as pl
import pytest

from hedgerow.report.wording import figure, percent
from tests.report.samples import combine, words

#: For each form: the column that names a cell, its values, and a cell's loss.
FORMS = {
    "points": (None, [0], lambda _, said, outcome: (said - outcome) ** 2),
    "quantiles": ("level", [0.1, 0.5, 0.9], lambda q, x, y: max(q * (y - x), (q - 1) * (y - x))),
    "classes": ("category", ["x", "y", "z"], lambda c, p, y: -math.log(p) * (c == y)),
}


def ragged_rows(form):
    """Experts join, skip and leave, series differ in their times, and some outcomes never come."""
    rng, cells = np.random.default_rng(0), FORMS[form][1]
    tenures = {"early": range(30), "late": range(15, 50), "mean": range(50), "<b>": range(5, 45)}
    for series, time, item in np.ndindex(3, 50, 2):
        outcome = str(rng.choice(cells)) if form == "classes" else rng.normal()
        known = time < 48 and rng.random() > 0.1
        for expert, tenure in tenures.items():
            if time not in tenure or time % 7 == series or rng.random() < 0.2:
                continue
            said = rng.dirichlet([4] * 3) if form == "classes" else np.sort(rng.normal(size=3))
            for cell, forecast in zip(cells, said, strict=False):
                yield (
                    f"s{series}",
                    time,
                    f"i{item}",
                    expert,
                    cell,
                    forecast,
                    outcome if known else None,
                )


class Naive:
    def __init__(self, form, weighted):
        self.column, self.cells, self.cell_loss = FORMS[form]
        rows, keys = list(ragged_rows(form)), ["series", "time", "item"]
        names = [*keys, "expert", self.column or "cell", "forecast", "outcome"]
        table = pl.DataFrame(rows, names, orient="row").drop("cell", strict=False)
        self.weight = lambda key: 1 + 3 * weighted * (key[1] % 4) * int(key[0][1])
        price = pl.Series(map(self.weight, rows)).alias("price")
        options = {"row_weight": "price"} if weighted else {}
        self.result = combine(table.with_columns(price) if weighted else table, delay=2, **options)
        self.experts, self.outcomes = defaultdict(lambda: defaultdict(list)), {}
        for *key, expert, _, forecast, outcome in rows:
            self.experts[expert][*key].append(forecast)
            self.outcomes[*key] = outcome
        self.ours = defaultdict(list)
        for *key, forecast in self.result.table[*keys, "combined"].rows():
            self.ours[*key].append(forecast)

    def baseline(self, average):
        said = {}
        for key in self.outcomes:
            given = [each[key] for each in self.experts.values() if key in each]
            cells = [average(cell) for cell in zip(*given, strict=True)]
            said[key] = (
                [each / sum(cells) for each in cells] if self.column == "category" else cells
            )
        return said

    def totals(self, rival, series=None):
        """The number of forecasts scored, and the rival's and our summed loss on them."""
        keys = [key for key in rival if self.outcomes[key] is not None and series in (None, key[0])]
        return len(keys), *(
            sum(self.loss(said, key) for key in keys) for said in (rival, self.ours)
        )

    def loss(self, said, key):
        cells = map(self.cell_loss, self.cells, said[key], [self.outcomes[key]] * 3)
        return self.weight(key) * sum(cells)

    def scores(self, rival):
        count, theirs, ours = self.totals(rival)
        size = sum(self.weight(key) for key in rival if self.outcomes[key] is not None)
        size *= 3 if self.column == "level" else 1
        return f"{count} {figure(theirs / size)} {figure(ours / size)}"


@pytest.fixture(
    scope="module", params=[*((form, False) for form in FORMS), ("points", True)], ids=str
)
def checked(request, page_of):
    naive = Naive(*request.param)
    return naive, words(page_of(naive.result))


def test_the_verdict(checked):
    naive, text = checked
    rivals = {"the mean": naive.baseline(fmean), "the median": naive.baseline(median)}
    ratios = {name: np.divide(*naive.totals(said)[1:]) for name, said in naive.experts.items()}
    best = min(ratios, key=ratios.get)
    for name, said in (rivals | {f"{best}, the best expert": naive.experts[best]}).items():
        _, theirs, ours = naive.totals(said)
        side = "lower" if ours < theirs else "higher"
        assert f"{percent(abs(ours / theirs - 1))} {side} than that of {name}" in text
        assert naive.scores(said) in text
    assert f"over the {naive.totals(naive.experts[best])[0]} that it made" in text
    assert "4 experts 3 series 50 times, 0 to 49" in text


def test_each_series(checked):
    naive, text = checked
    mean, wins = naive.baseline(fmean), 0
    for series in ("s0", "s1", "s2"):
        count, theirs, ours = naive.totals(mean, series)
        share, wins = ours / naive.totals(mean)[2], wins + (ours < theirs)
        assert f"{series} {count} {percent(share)} {percent(ours / theirs - 1, True)}" in text
        waiting = sum(key[0] == series and y is None for key, y in naive.outcomes.items())
        assert f"{waiting} forecasts still waiting" in text
    assert f"beat the mean in {wins} of 3 series" in text


def test_each_experts_record(checked):
    naive, text = checked
    latest = naive.result.weights.filter(pl.col("time") == pl.col("time").max().over("series"))
    shares = latest.with_columns(pl.col("weight") / pl.col("weight").sum().over("series") / 3)
    regrets = {}
    for name, said in naive.experts.items():
        times, (_, theirs, ours) = [key[1] for key in said], naive.totals(said)
        regrets[name] = ours - theirs
        assert f"{min(times)} {max(times)} {naive.scores(said)} {figure(ours - theirs)}" in text
        assert f"{name} {percent(shares.filter(expert=name)['weight'].sum())} " in text
    assert f"was {max(regrets, key=regrets.get)}" in text.partition("could it have fallen?")[2][:99]


def test_the_rounds_sat_out(checked):
    naive, text = checked
    rounds, skipped = {key[:2] for key in naive.outcomes}, 0
    for said in naive.experts.values():
        for series in ("s0", "s1", "s2"):
            times = {key[1] for key in said if key[0] == series}
            gaps = set(range(min(times), max(times))) - times
            skipped += sum((series, time) in rounds for time in gaps)
    assert f"sat out {skipped} rounds" in text

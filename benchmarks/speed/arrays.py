"""`hr.combine` beside one `np.exp` over the same array."""

from functools import cache
from statistics import geometric_mean

import numpy as np

import hedgerow as hr
from benchmarks.pages import markdown
from benchmarks.speed.measure import figure, panel, seconds
from hedgerow.rules import BOA, RULES, Hedge, MLPol, resolve

VALUES, WIDTHS, RATE = 2_000_000, (10, 100, 1000), 0.02

# opera 1.2.2's C++ path in ns per expert and round, on a machine where np.exp took OPERA_UNIT.
OPERA = {
    "MLPol": (MLPol(), (55, 62, 32)),
    "BOA": (BOA(), (71, 76, 77)),
    "Hedge, fixed rate": (Hedge(RATE, gradient=True), (44, 30, 23)),
}
OPERA_UNIT = 0.65


def unit(values):
    return seconds(np.exp, values, out=np.empty_like(values), repeats=15)


def weights(*arguments, **options):
    return hr.combine(*arguments, **options).weights


@cache
def timed(rule, experts):
    """The ns per expert and round of the whole call, and of np.exp."""
    values = VALUES // experts * 10 if rule.quadratic else VALUES
    forecasts, outcomes = panel(values // experts, experts)
    loss = "square"
    if rule.name == "weighted-majority":
        forecasts, outcomes, loss = (np.sign(forecasts) + 1) / 2, outcomes > 0, "zero-one"
    ours = seconds(weights, forecasts, outcomes, rule, loss, repeats=9)
    return 1e9 * ours / forecasts.size, 1e9 * unit(forecasts) / forecasts.size


def against_opera():
    rows, in_ns, in_units = [], [], []
    for name, (rule, theirs) in OPERA.items():
        ours = [timed(rule, experts) for experts in WIDTHS]
        ratios = [opera / ns for opera, (ns, _) in zip(theirs, ours, strict=True)]
        in_ns += ratios
        in_units += [ratio * exp / OPERA_UNIT for ratio, (_, exp) in zip(ratios, ours, strict=True)]
        cells = zip(ours, theirs, ratios, strict=True)
        rows.append([name, *(f"{ns:.1f} / {opera} = {r:.0f}×" for (ns, _), opera, r in cells)])
    exp = np.median([timed(MLPol(), experts)[1] for experts in WIDTHS])
    return (
        f"{markdown(['ns: ours, opera', *(f'{each:,} experts' for each in WIDTHS)], rows)}\n\n"
        f"The geometric mean is **{geometric_mean(in_ns):.0f} times** opera. `np.exp` took "
        f"{exp:.2f} ns here and {OPERA_UNIT} there, and in those units it is "
        f"{geometric_mean(in_units):.0f} times."
    )


def size(regret):
    return abs(regret)


def settings_of(name, experts):
    if name == "markov-hedge":
        return {"transition": 0.95 * np.eye(experts) + 0.05 / experts}
    return {"derivative": size} if name == "potential" else {}


def every_rule():
    def row(name, label="", **changes):
        cells = []
        quadratic = resolve(name, **settings_of(name, 2)).quadratic
        for experts in WIDTHS[: 2 if quadratic else 3]:
            ns, exp = timed(resolve(name, **settings_of(name, experts), **changes), experts)
            cells.append(figure(ns / exp))
        return [f"`{name}`{label}", *cells, ""][:4]

    rows = []
    for name, kind in RULES.items():
        rows.append(row(name))
        if hasattr(kind, "eta") and "eta" in kind.__dataclass_fields__:
            rows.append(row(name, ", fixed rate", eta=RATE))
    return markdown(["units", *(f"{each:,} experts" for each in WIDTHS)], rows)


def other_shapes():
    points, outcomes = panel(100_000, 23)
    levels = np.linspace(0.05, 0.95, 19)
    quantiles = points[:5000, :, None] + levels
    classes = np.exp(points[:30_000, :, None] * np.array([-1, 0, 1]))
    classes /= classes.sum(axis=2, keepdims=True)
    shapes = {
        "23 experts": (points, outcomes, {}),
        "with a delay of 30": (points, outcomes, {"delay": 30}),
        "with 19 quantiles": (quantiles, outcomes[:5000], {"levels": levels}),
        "with 3 classes": (classes, np.digitize(outcomes[:30_000], [-0.5, 0.5]), {}),
        "3 experts": (*panel(500_000, 3), {}),
        "20,000 experts": (*panel(100, 20_000), {}),
    }
    names = ["mlpol", "growing-markov-hedge", "auto"]
    rows = [
        [label, *(figure(seconds(weights, x, y, name, **options) / unit(x)) for name in names)]
        for label, (x, y, options) in shapes.items()
    ]
    x, y = panel(50, 10)
    median = seconds(np.median, x, axis=1, repeats=200)
    small = (figure(seconds(weights, x, y, name, repeats=200) / median) for name in names)
    rows.append(["50 rounds of 10, over `np.median`", *small])
    return markdown(["units", *(f"`{name}`" for name in names)], rows)


def hindsight():
    def features(x, y):
        def run():
            return hr.combine(x, y, "growing-markov-hedge")

        leaders = np.where(np.isnan(x), -np.inf, x).argmax(axis=1)
        return {
            "a run and its `regret_path`": lambda: run().regret_path,
            "a run and its `certificate_path`": lambda: run().certificate_path,
            "a run and `against`": lambda: run().against(leaders),
            "`best_expert`": lambda: hr.oracles.best_expert(x, y),
            "`best_convex`": lambda: hr.oracles.best_convex(x, y),
            "`best_linear`": lambda: hr.oracles.best_linear(x, y),
            "`best_sequence`, 20 switches": lambda: hr.oracles.best_sequence(x, y, switches=20),
        }

    small, large = features(*panel(500, 10)), features(*panel(100_000, 100))
    rows = [
        [name, *(figure(1e3 * seconds(each[name], repeats=1)) for each in (small, large))]
        for name in small
    ]
    return markdown(["ms", "500 rounds of 10", "100,000 rounds of 100"], rows)

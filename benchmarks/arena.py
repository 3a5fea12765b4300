"""Writes the tables of docs/accuracy.md, or those named. It reads the panels in ../shared."""

import sys
from statistics import geometric_mean

import numpy as np
import polars as pl

import hedgerow as hr
from benchmarks.accuracy import cases
from benchmarks.accuracy.contexts import contexts_table
from benchmarks.accuracy.situations import Situation
from benchmarks.accuracy.uncertainty import intervals_table, quantiles_table
from benchmarks.accuracy.variants import ablations, neighbours
from benchmarks.pages import fill, markdown
from hedgerow.analysis.leaders import best_regular

RULES = {"Auto": "auto", "MLPol": "mlpol", "mean": "mean", "median": "median"}
#: Seeds under 160 helped to shape `Auto`, so others are searched for its worst ratio.
SEARCHED = range(1000, 1200)


def ratios(panels, rule):
    return [case.ratio(rule) for case in panels]


def summary(values):
    return f"{geometric_mean(values):.3f} ({max(values):.3f})"


def by_case(panels):
    columns = [ratios(panels, rule) for rule in RULES.values()]
    named = zip(panels, *columns, strict=True)
    rows = [[case.name, case.loss, case.best_rival, *row] for case, *row in named]
    rows.append(["**score**", "", "", *map(geometric_mean, columns)])
    rows.append(["**worst**", "", "", *map(max, columns)])
    return markdown(["case", "loss", "best rival", *RULES], rows)


def by_group(groups):
    rows = [
        [name, *(summary(ratios(panels, rule)) for rule in RULES.values())]
        for name, panels in groups.items()
    ]
    return markdown(["score (worst)", *RULES], rows)


def hubs_table(hubs):
    rows = [
        [case.name, *(case.mean_loss(rule) / case.rivals["official"] for rule in RULES.values())]
        for case in hubs
    ]
    return markdown(["hub", *RULES], rows)


def short_table(arena):
    cuts = {
        "the arena's first 10 rounds": [case.first_rounds(10) for case in arena],
        "its first 25 rounds": [case.first_rounds(25) for case in arena],
        "100 monthly series of 36 rounds, each alone": list(cases.short_series()),
    }
    return by_group(cuts)


def worst_table(searched, count=5):
    worst = sorted(searched, key=lambda case: -case.ratio("auto"))[:count]
    rows = [[case.ratio("auto"), case.best_rival, case.name] for case in worst]
    return markdown(["ratio", "best rival", "situation"], rows)


def certificates_table(arena):
    def row(case):
        result = hr.combine_table(case.table, loss=case.loss)
        card, experts = result.scorecard, result.scores.filter(kind="expert").with_row_index("code")
        regulars = experts.filter(2 * pl.col("forecasts") >= pl.col("forecasts").max())
        shares = {
            name: certificate / card.summed_losses[code]
            for code, name, certificate in regulars["code", "name", "certificate"].rows()
        }
        best, leaned = best_regular(experts)["name"].item(), result.adjustments["held"] > 0
        return [
            case.name,
            *(f"{s:.1%}" for s in (shares[best], max(shares.values()), leaned.mean())),
        ]

    header = ["case", "the best regular", "the largest of any regular", "forecasts that leaned"]
    return markdown(header, map(row, arena))


def ablation_table(groups):
    rows = [
        [name, *(summary(ratios(panels, rule)) for panels in groups.values())]
        for name, rule in ablations()
    ]
    return markdown(["without", *groups], rows)


def neighbours_table(groups):
    rows = []
    for name, panels in groups.items():
        scores = [geometric_mean(ratios(panels, rule)) for rule in ["auto", *neighbours()]]
        rows.append([name, scores[0], np.min(scores), np.max(scores)])
    return markdown(["score", "Auto", "best variant", "worst variant"], rows)


def situations(seeds):
    return [cases.Case(str(each), each.table(), each.loss) for each in map(Situation.drawn, seeds)]


def main():
    if not (cases.SHARED / "arena").is_dir():
        sys.exit("This needs the third-party panels in ../shared.")
    arena, models, searched = list(cases.arena()), list(cases.models()), situations(SEARCHED)
    hubs = [*(case for case in arena if "official" in case.published), cases.metrocast()]
    groups = {"arena": arena, "models": models, "situations": searched}
    tables = {
        "arena": lambda: by_case(arena),
        "hubs": lambda: hubs_table(hubs),
        "intervals": lambda: intervals_table(arena, {"models": models, "situations": searched}),
        "quantiles": lambda: quantiles_table(hubs),
        "contexts": lambda: contexts_table(arena),
        "models": lambda: by_case(models),
        "short": lambda: short_table(arena),
        "situations": lambda: by_group({f"{len(searched)} situations": searched}),
        "worst": lambda: worst_table(searched),
        "certificates": lambda: certificates_table(arena),
        "ablation": lambda: ablation_table(groups),
        "neighbours": lambda: neighbours_table(groups),
    }
    for name in sys.argv[1:] or tables:
        fill("accuracy.md", {name: tables[name]()})


if __name__ == "__main__":
    main()

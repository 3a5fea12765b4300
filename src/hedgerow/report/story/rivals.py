"""Did combining help? The combination against the mean, the median and the best expert."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from hedgerow.analysis.contests import Contest, PairedTest
from hedgerow.analysis.leaders import best_regular
from hedgerow.report.source import Source
from hedgerow.report.wording import percent
from hedgerow.shapes import Floats

AGAINST_A_RIVAL = {"lower": "better", "higher": "worse", "unclear": "could be chance"}


def forecasts_of_rivals(source: Source) -> dict[str, Floats]:
    """Each baseline's and then the best expert's. There are none before the first outcome."""
    if (best := best_regular(source.scores)).is_empty():
        return {}
    entries = source.card.entries
    said, own = np.full(source.card.predictions.shape, np.nan), entries.expert == best["code"][0]
    said[entries.item[own]] = entries.forecasts[own]
    baselines = {f"the {name}": each for name, each in source.baselines.items()}
    return baselines | {f"{best['name'][0]}, the best expert": said}


class Rivals:
    def __init__(self, source: Source) -> None:
        card, paired = source.card, PairedTest(source.card)
        self.contests = [
            paired.contest(name, card.losses, card.losses_of(said))
            for name, said in forecasts_of_rivals(source).items()
        ]
        self.headline = headline(self.contests[:-1])
        self.frame = as_frame(self.contests, AGAINST_A_RIVAL)


def headline(baselines: Sequence[Contest]) -> str:
    """The verdict. It is "helped" only if every baseline was beaten by more than chance."""
    findings = {contest.finding for contest in baselines}
    if not baselines:
        return "It is too early to tell: no forecast has an outcome yet."
    if findings == {"lower"}:
        return "Combining helped."
    if findings == {"same"}:
        return "Combining made no difference."
    toughest = max(baselines, key=lambda each: (each.finding == "higher", each.difference))
    if toughest.finding == "same":
        return f"Combining did no better than {toughest.name}."
    if toughest.finding == "higher":
        return f"Combining did not help: {toughest.name} did better."
    early = math.isnan(toughest.uncertainty.margin)
    doubt = "it is too early to be sure" if early else "that could be chance"
    if toughest.difference > 0:
        return f"Combining did not help: {toughest.name} did better, though {doubt}."
    if "lower" not in findings:
        return f"Combining came out ahead, but {doubt}."
    beaten, other = sorted(baselines, key=lambda contest: contest.finding != "lower")
    return f"Combining beat {beaten.name}, but its lead over {other.name} could be chance."


def in_words(contest: Contest) -> str:
    """Such as "3.1% lower than that of the mean"."""
    if contest.finding == "same":
        return f"the same as that of {contest.name}"
    size = "" if math.isnan(contest.change) else f"{percent(abs(contest.change))} "
    side = "lower" if contest.difference < 0 else "higher"
    return f"{size}{side} than that of {contest.name}"


def as_frame(rows: Sequence[Contest], words: Mapping[str, str]) -> pl.DataFrame:
    """The rows of an interval chart. `words` says what each finding means to the reader."""
    schema = {"name": str, "change": float, "low": float, "high": float, "finding": str}
    frame = pl.DataFrame(
        [(row.name, row.change, *row.interval, row.finding) for row in rows], schema, orient="row"
    )
    return frame.fill_nan(None).with_columns(verdict=pl.col("finding").replace(words))

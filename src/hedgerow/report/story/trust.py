"""Who is trusted, and since when? Weights over time, with arrivals and absences."""

import numpy as np
import polars as pl

from hedgerow.report.story.scope import Scope
from hedgerow.report.wording import moment

#: A stack names this many experts, and groups the rest by when they joined.
NAMED, COHORTS = 7, 4
#: The roster of a whole run lists everyone, up to a point. Otherwise it keeps the most trusted.
WHOLE_ROSTER, THINNED_ROSTER = 50, 20
STACK_PERIODS, ROSTER_PERIODS = 120, 64


class Trust:
    def __init__(self, scope: Scope) -> None:
        # Those who lead now are always named, however lately they came.
        leads = pl.col("name").is_in([name for name, _ in scope.leaders])
        standing = pl.struct(~leads, -pl.col("trust")).rank("ordinal")
        experts, count = scope.experts.with_columns(standing=standing), scope.experts.height
        is_whole = scope.items.height == scope.source.items.height and count <= WHOLE_ROSTER
        listed = experts.filter(is_whole | (pl.col("standing") <= THINNED_ROSTER))
        #: Per period and expert who was present in it: its weight.
        self.roster = _weights(scope, ROSTER_PERIODS, listed["name", "code"])

        is_named, weight = pl.col("standing") <= NAMED, pl.col("weight")
        bands = [experts.filter(is_named)["name", "code"], _cohorts(experts.filter(~is_named))]
        cells = _weights(scope, STACK_PERIODS, pl.concat(bands))
        high = weight.cum_sum().over("start", weight < 0)
        #: Per period and band: its weight, and the `low` and `high` edges of its place.
        self.stack = cells.with_columns(low=high - weight, high=high)
        self.named, self.step = min(count, NAMED), scope.step(STACK_PERIODS)


def _cohorts(experts: pl.DataFrame) -> pl.DataFrame:
    """Name experts, who are in order of arrival, after groups that joined at different times."""
    cohorts = (experts["arrived"].rank("min") - 1) * COHORTS // max(experts.height, 1)
    names: list[str] = []
    for _, members in experts.group_by(cohorts, maintain_order=True):
        joined = f", {moment(members['first'][0])}+" if cohorts.max() else ""
        name = f"{members.height:,} others{joined}" if members.height > 1 else members["name"][0]
        names += [name] * members.height
    return experts.select(pl.Series("name", names, pl.String), "code")


def _weights(scope: Scope, most: int, bands: pl.DataFrame) -> pl.DataFrame:
    """The mean weight under each `name` of these `code`s, in the periods when any was present."""
    (of_round, periods), names = scope.periods(most), bands["name"].rle().struct["value"]
    band = np.full(len(scope.source.experts), len(names))  # The others go past the last band.
    band[bands["code"]] = bands["name"].rle_id()
    code, turn, weight = scope.record["code", "turn", "weight"]
    cell = band[code] * periods.height + of_round.to_numpy()[turn]
    present = np.flatnonzero(np.bincount(cell)[: len(names) * periods.height])
    bands_at, periods_at = np.divmod(present, periods.height)
    weights = pl.lit(np.bincount(cell, weight)[present]) / pl.col("items")
    return periods[periods_at].select("start", "end", expert=names[bands_at], weight=weights)

"""Score the contenders on the same forecasts, and say which differences are more than noise."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from hedgerow.analysis.contests import Contest, PairedTest
from hedgerow.analysis.scores import Scorecard
from hedgerow.errors import InputError, require
from hedgerow.tables.compare.contenders import DEFAULT, Contender
from hedgerow.tables.prepared import Prepared
from hedgerow.tables.wording import counted

_VERDICTS = {"lower": "better", "higher": "worse", "unclear": "unclear", "same": "same"}


@dataclass(frozen=True)
class Ranking:
    """What `compare` found."""

    table: Any
    """Least loss first: name, kind, loss, difference from the default, low, high and verdict."""
    left_out: Mapping[str, str]
    """The reason for each rule or oracle that is not in the table."""
    prepared: Prepared
    """How the table was read: its `roles`, `timing` and `notes`."""
    contests: Mapping[str, Contest]
    """Each row's, against the default."""
    challengers: tuple[str, ...]
    """The rules and baselines other than the default, least loss first."""

    @property
    def winners(self) -> list[str]:
        """Those that beat the default by more than luck would give to any of those tried."""
        among = len(self.challengers)
        return [name for name in self.challengers if self.contests[name].stands_out("lower", among)]

    @property
    def conclusion(self) -> str:
        """Whether to leave the default, in a sentence."""
        if math.isnan(self.contests[DEFAULT].uncertainty.margin):
            return "There are too few times to tell any difference from noise."
        if self.winners:
            return f"Clearly better than {DEFAULT}: {', '.join(self.winners)}."
        if ahead := [name for name in self.challengers if self.contests[name].finding == "lower"]:
            tried = counted(len(self.challengers), "rule")
            return (
                f"{', '.join(ahead)} did better than {DEFAULT}, but of {tried} some will by luck."
            )
        return f"No rule was clearly better than {DEFAULT}, the default."

    @property
    def omissions(self) -> list[str]:
        """`left_out`, as sentences."""
        return [f"Left out {name}: {reason}" for name, reason in self.left_out.items()]

    def __repr__(self) -> str:
        with pl.Config(tbl_rows=-1):
            return "\n".join([str(self.table), self.conclusion, *self.omissions])


def rank(prepared: Prepared, field: Iterable[Contender]) -> Ranking:
    """Run the contenders in turn, the default first. The table is a polars frame."""
    require("scipy", "compare")
    prepared.options.refuse_distributions("in a comparison of rules", ["sample"])
    field = iter(field)
    default = next(field)
    card = Scorecard(prepared.panel, prepared.loss, default.predict(), prepared.levels)
    if not card.scored.any():
        raise InputError("No forecast has an outcome yet, so there is nothing to compare on.")
    paired, left_out = PairedTest(card), {}
    contests = {DEFAULT: paired.contest(DEFAULT, card.losses, card.losses)}
    rows = [_row(default.kind, contests[DEFAULT])]
    for contender in field:
        try:
            contests[contender.name] = _against_default(paired, contender)
            rows.append(_row(contender.kind, contests[contender.name]))
        except InputError as reason:
            left_out[contender.name] = str(reason).removeprefix(f"{contender.name} ")
    table = pl.DataFrame(rows).fill_nan(None).sort("loss", "difference", maintain_order=True)
    challengers = table.filter(pl.col("kind").is_in(["rule", "baseline"]))["name"]
    return Ranking(table, left_out, prepared, contests, tuple(challengers))


def _against_default(paired: PairedTest, contender: Contender) -> Contest:
    card = paired.card
    losses = card.losses_of(contender.predict())
    if failed := np.count_nonzero((~np.isfinite(losses) & np.isfinite(card.losses)).any(axis=1)):
        raise InputError(f"It gave no usable forecast for {counted(failed, 'item')}.")
    return paired.contest(contender.name, losses, card.losses)


def _row(kind: str, contest: Contest) -> dict[str, str | float]:
    # An oracle was fitted to these very outcomes, so an interval would mean nothing.
    reach = math.nan if kind == "hindsight" else contest.uncertainty.margin
    return {
        "name": contest.name,
        "kind": kind,
        "loss": contest.loss,
        "difference": contest.difference,
        "low": contest.difference - reach,
        "high": contest.difference + reach,
        "verdict": kind if kind in ("default", "hindsight") else _VERDICTS[contest.finding],
    }

"""Every suitable rule, the baselines and the oracles, ranked on one table."""

import math
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hedgerow import rules
from hedgerow.analysis.contests import Contest, PairedTest
from hedgerow.analysis.oracles import mixtures, sequences
from hedgerow.analysis.oracles.history import History, Oracle
from hedgerow.analysis.scores import Scorecard
from hedgerow.engine.backtest import backtest
from hedgerow.errors import InputError, require
from hedgerow.rules import NO_EXTRAS, Rule
from hedgerow.shapes import Floats
from hedgerow.tables.prepared import Prepared
from hedgerow.tables.wording import counted

DEFAULT = "auto"
BASELINES = ("mean", "median", "trimmed-mean")
#: Forecast cells times experts squared, over all series, past which quadratic work is left out.
QUADRATIC_BUDGET = 5e9
#: Forecast cells times experts in one series, which an oracle holds several copies of.
ORACLE_CELLS = 2e7

_VERDICTS = {"lower": "better", "higher": "worse", "unclear": "unclear", "same": "same"}

Choice = Iterable[str | Rule] | Mapping[str, str | Rule]


class Contender(NamedTuple):
    name: str
    kind: str
    predict: Callable[[], Floats]
    """Gives items x columns, or raises an `InputError` that says why it cannot."""


def contenders(
    prepared: Prepared, chosen: Choice | None, switches: int, threads: int | None
) -> Iterator[Contender]:
    """The default first, then the other rules, then the oracles."""
    sequences.check_count("switches", switches, least=0)
    obstacles = _obstacles(prepared)

    def check(*limits: str) -> None:
        for reason in filter(None, map(obstacles.get, limits)):
            raise InputError(reason)

    def predict(choice: Rule | type[Rule], kind: str) -> Floats:
        if isinstance(choice, type) and choice.__bases__[0] in rules.RULES.values():
            raise InputError(f"It is another name for {choice.__bases__[0]().name}.")
        rule = rules.resolve(choice)
        rule.check(prepared.loss)
        if rule.quadratic and chosen is None:
            check("square")
        # A baseline learns nothing, not even from a context.
        extras = NO_EXTRAS if kind == "baseline" else replace(prepared.extras, intervals=())
        loss, panel, revisions = prepared.loss, prepared.panel, prepared.revisions
        run = backtest(rule, loss, panel, extras=extras, revisions=revisions, threads=threads)
        return run.predictions

    def hindsight(oracle: Callable[[History], Oracle], *limits: str) -> Floats:
        """The oracle's predictions, found for each series on its own."""
        check("memory", *limits, "weights")
        panel = replace(prepared.panel, forecasts=prepared.panel.heard)
        predictions = np.full((len(panel.outcomes), panel.columns), np.nan)
        for items, history in History.of_each_series(panel, prepared.loss):
            if history.scored.any():
                predictions[items] = oracle(history).predictions
        return predictions

    best_sequence = partial(sequences.sequence_with_stand_ins, switches=switches)
    oracles = {
        "best-expert": partial(hindsight, mixtures.expert),
        "best-convex": partial(hindsight, mixtures.convex, "square"),
        "best-linear": partial(hindsight, mixtures.linear, "square", "fit"),
        "best-sequence": partial(hindsight, best_sequence),
    }
    for name, rule in _field(chosen, taken=oracles).items():
        kind = "default" if name == DEFAULT else "baseline" if name in BASELINES else "rule"
        yield Contender(name, kind, partial(predict, rule, kind))
    yield from (Contender(name, "hindsight", oracle) for name, oracle in oracles.items())


def _obstacles(prepared: Prepared) -> dict[str, str]:
    """Why this table is beyond a contender that is limited by each of these."""
    panel, obstacles = prepared.panel, {}
    series = np.repeat(panel.series, np.diff(panel.roster_start))
    experts = np.bincount(np.unique(series * len(panel.names) + panel.roster) // len(panel.names))
    cells = np.bincount(panel.per_item(panel.series)) * panel.columns
    costly = "Too costly for this table:"
    if (largest := (cells * experts).max()) > ORACLE_CELLS:
        obstacles["memory"] = f"{costly} it would hold {largest:,} forecasts at once."
    if cells @ experts.astype(float) ** 2 > QUADRATIC_BUDGET:
        growth = "its work grows with the square of the experts"
        obstacles["square"] = f"{costly} {growth}, and a series has up to {experts.max():,}."
    if 2 * experts.sum() > len(panel.outcomes):
        obstacles["fit"] = "With under two outcomes for each expert, it would only fit noise."
    if prepared.extras.weighted:
        obstacles["weights"] = "It is fitted without row weights, so it would not be the best."
    return obstacles


def _field(chosen: Choice | None, taken: Container[str]) -> dict[str, Rule | type[Rule]]:
    """The rules by their labels. No label may stand for two things."""
    always = {name: rules.resolve(name) for name in (DEFAULT, "mean", "median")}
    if chosen is None:
        return {**always, **rules.RULES}
    field: dict[str, Rule | type[Rule]] = {**always}
    for label, rule in _labelled(chosen):
        if label in taken or field.setdefault(label, rule) != rule:
            raise InputError(
                f"Two rows would be called {label!r}. Give rules as a mapping, with another label."
            )
    return field


def _labelled(chosen: Choice) -> list[tuple[str, Rule]]:
    if isinstance(chosen, Mapping):
        return [(str(label), rules.resolve(rule)) for label, rule in chosen.items()]
    resolved = map(rules.resolve, [chosen] if isinstance(chosen, str | Rule) else chosen)
    return [(rule.name if _is_plain(rule) else repr(rule), rule) for rule in resolved]


def _is_plain(rule: Rule) -> bool:
    """Whether the rule's name alone tells what it is."""
    return all(getattr(rule, field.name) == field.default for field in fields(rule))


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

"""What takes part in a comparison, and why the rest does not."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial

import numpy as np

from hedgerow import rules
from hedgerow.analysis.oracles import mixtures, sequences
from hedgerow.analysis.oracles.history import History, Oracle
from hedgerow.engine.backtest import backtest
from hedgerow.engine.panel import Panel
from hedgerow.errors import InputError
from hedgerow.rules import NO_EXTRAS, Rule
from hedgerow.shapes import Floats, Integers
from hedgerow.tables.prepared import Prepared

DEFAULT = "auto"
BASELINES = ("mean", "median", "trimmed-mean")
#: Forecast cells times experts squared, over all series, past which quadratic work is left out.
QUADRATIC_BUDGET = 5e9
#: Forecast cells times experts in one series, which an oracle holds several copies of.
ORACLE_CELLS = 2e7

Choice = Iterable[str | Rule] | Mapping[str, str | Rule]


@dataclass(frozen=True)
class Contender:
    name: str
    kind: str
    predict: Callable[[], Floats]
    """Gives items x columns, or raises an `InputError` that says why it cannot."""


def contenders(
    prepared: Prepared, chosen: Choice | None, switches: int, threads: int | None
) -> Iterator[Contender]:
    """The default first, then the other rules, then the oracles."""
    sequences.check_count("switches", switches, least=0)
    sizes = Sizes.of(prepared.panel)

    def predict(choice: Rule | type[Rule], kind: str) -> Floats:
        if isinstance(choice, type) and choice.__bases__[0] in rules.RULES.values():
            raise InputError(f"It is another name for {choice.__bases__[0]().name}.")
        rule = rules.resolve(choice)
        rule.check(prepared.loss)
        if rule.quadratic and chosen is None:
            sizes.check_quadratic()
        # A baseline learns nothing, not even from a context.
        extras = NO_EXTRAS if kind == "baseline" else replace(prepared.extras, intervals=())
        loss, panel, revisions = prepared.loss, prepared.panel, prepared.revisions
        run = backtest(rule, loss, panel, extras=extras, revisions=revisions, threads=threads)
        return run.predictions

    best_sequence = partial(sequences.sequence_with_stand_ins, switches=switches)
    oracles: dict[str, tuple[Callable[[History], Oracle], list[Callable[[], None]]]] = {
        "best-expert": (mixtures.expert, []),
        "best-convex": (mixtures.convex, [sizes.check_quadratic]),
        "best-linear": (mixtures.linear, [sizes.check_quadratic, sizes.check_spare_items]),
        "best-sequence": (best_sequence, []),
    }
    for name, rule in _field(chosen, taken=oracles).items():
        kind = "default" if name == DEFAULT else "baseline" if name in BASELINES else "rule"
        yield Contender(name, kind, partial(predict, rule, kind))
    for name, (oracle, checks) in oracles.items():
        hindsight = partial(_hindsight, prepared, oracle, [sizes.check_memory, *checks])
        yield Contender(name, "hindsight", hindsight)


@dataclass(frozen=True)
class Sizes:
    """Per series: its items, their cells, and the experts who ever took part."""

    items: Integers
    cells: Integers
    experts: Integers

    @classmethod
    def of(cls, panel: Panel) -> "Sizes":
        series = np.repeat(panel.series, np.diff(panel.roster_start))
        seats = np.unique(series * len(panel.names) + panel.roster)
        items = np.bincount(panel.per_item(panel.series))
        return cls(items, items * panel.columns, np.bincount(seats // len(panel.names)))

    def check_quadratic(self) -> None:
        if self.cells @ self.experts.astype(float) ** 2 > QUADRATIC_BUDGET:
            raise InputError(
                f"Too costly for this table: its work grows with the square of the experts, "
                f"and a series has up to {self.experts.max():,}."
            )

    def check_memory(self) -> None:
        if (largest := (self.cells * self.experts).max()) > ORACLE_CELLS:
            raise InputError(
                f"Too costly for this table: it would hold {largest:,} forecasts at once."
            )

    def check_spare_items(self) -> None:
        if 2 * self.experts.sum() > self.items.sum():
            raise InputError("With under two outcomes for each expert, it would only fit noise.")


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


def _hindsight(
    prepared: Prepared, oracle: Callable[[History], Oracle], checks: list[Callable[[], None]]
) -> Floats:
    """The oracle's predictions, found for each series on its own."""
    for check in checks:
        check()
    if prepared.extras.weighted:
        raise InputError("It is fitted without row weights, so it would not be the best.")
    panel = replace(prepared.panel, forecasts=prepared.panel.heard)
    predictions = np.full((len(panel.outcomes), panel.columns), np.nan)
    for items, history in History.of_each_series(panel, prepared.loss):
        if history.scored.any():
            predictions[items] = oracle(history).predictions
    return predictions

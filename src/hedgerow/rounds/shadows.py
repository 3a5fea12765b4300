"""Which experts are scored but given no weight, and in which stretches of a log."""

import math
from collections.abc import Collection, Hashable
from typing import Any, Literal, NamedTuple

from hedgerow.errors import InputError

Change = Literal["suspend", "restore", "promote"]

DONE: dict[Change, str] = {
    "suspend": "Suspended {!r}. From now on it is scored, but has no weight.",
    "restore": "Restored {!r}. It takes part again, without what it forecast as a shadow.",
    "promote": "Promoted {!r}. It takes part from now on, with its record as a shadow.",
}


class Spell(NamedTuple):
    """An expert's time as a shadow. It is counted in the ids of what the log issues."""

    expert: Hashable
    since: int
    """0 for a challenger, who has never taken part."""
    until: int | None = None
    promoted: bool = False
    """If so, the rule learns as if the spell had never been."""

    def hides(self, id_: Any) -> Any:
        until = math.inf if self.until is None else self.until
        return (self.since <= id_) & (id_ < (0 if self.promoted else until))


class Shadows(NamedTuple):
    spells: tuple[Spell, ...] = ()

    @property
    def now(self) -> list[Hashable]:
        return [spell.expert for spell in self.spells if spell.until is None]

    @property
    def challengers(self) -> list[Hashable]:
        """Those of them who have never taken part, and so may bring a backtest."""
        return [spell.expert for spell in self.spells if spell.until is None and not spell.since]

    @property
    def ever(self) -> set[Hashable]:
        return {spell.expert for spell in self.spells}

    @property
    def promotions(self) -> str:
        """For a fingerprint: no checkpoint from before a promotion is of any use after it."""
        return "".join(f"+{place}" for place, spell in enumerate(self.spells) if spell.promoted)

    def at(self, id_: int) -> list[Hashable]:
        """Those whom the rule is not shown in the round with this id."""
        return [spell.expert for spell in self.spells if spell.hides(id_)]

    def naming(
        self, names: Collection[Hashable], known: Collection[Hashable], id_: int
    ) -> "Shadows":
        """As `shadow` asks. It acts once for each name, so a job that repeats it undoes nothing."""
        new = (name for name in dict.fromkeys(names) if name not in self.ever)
        return Shadows((*self.spells, *(Spell(name, id_ * (name in known)) for name in new)))

    def after(
        self, change: Change, name: Hashable, known: Collection[Hashable], id_: int
    ) -> "Shadows":
        """With a change that holds from this id on."""
        is_suspension, now = change == "suspend", self.now
        choices = [each for each in known if each not in now] if is_suspension else now
        if name not in choices:
            listed = f"Choose from: {', '.join(map(repr, choices))}." if choices else "Nobody is."
            is_what = "taking part" if is_suspension else "a shadow"
            raise InputError(f"Cannot {change} {name!r}, which is not {is_what}. {listed}")
        if is_suspension:
            return Shadows((*self.spells, Spell(name, id_)))
        ended = {
            spell: spell._replace(until=id_, promoted=change == "promote")
            for spell in self.spells
            if (spell.expert, spell.until) == (name, None)
        }
        return Shadows(tuple(ended.get(spell, spell) for spell in self.spells))

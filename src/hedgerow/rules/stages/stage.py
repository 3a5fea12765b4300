"""What every stage shares."""

from typing import ClassVar

from hedgerow.errors import InputError
from hedgerow.losses.base import Loss
from hedgerow.rules.base import Rule


class Stage(Rule):
    """A rule around an `inner` one. Subclasses call its `predict` and `learn` from their own."""

    inner: Rule

    #: What this stage adds to the `adjustments`, `pools` and `revision` of the rule inside it.
    own_adjustments: ClassVar[dict[str, str]] = {}
    own_pools: ClassVar[bool] = False
    own_revision: ClassVar[int] = 1

    def __post_init__(self) -> None:
        if not isinstance(self.inner, Rule):
            stage = type(self).__name__
            raise InputError(
                f"{stage} wraps a rule, as in {stage}(hr.rules.MLPol()), not {self.inner!r}."
            )

    @property
    def name(self) -> str:
        return f"{super().name}-{self.inner.name}"

    @property
    def adjustments(self) -> dict[str, str]:  # type: ignore[override]
        paths = {
            name: " ".join(f"inner.{path}" for path in within.split())
            for name, within in self.inner.adjustments.items()
        }
        own = self.own_adjustments.items()
        return paths | {name: f"{path} {paths.get(name, '')}".strip() for name, path in own}

    @property
    def pools(self) -> bool:  # type: ignore[override]
        return self.own_pools or self.inner.pools

    @property
    def revision(self) -> int:  # type: ignore[override]
        return self.own_revision + self.inner.revision

    @property
    def quadratic(self) -> bool:  # type: ignore[override]
        return self.inner.quadratic

    @property
    def averages(self) -> bool:  # type: ignore[override]
        return self.inner.averages

    def check(self, loss: Loss) -> None:
        self.inner.check(loss)

    def dilute(self, cell: int, share: float) -> None:
        self.inner.dilute(cell, share)

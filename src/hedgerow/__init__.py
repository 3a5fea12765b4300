"""Merge many forecasts into one, learning whom to trust as outcomes arrive."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hedgerow.errors import InputError as InputError
from hedgerow.tables import forks as _forks  # noqa: F401  It must be loaded before any fork.

if TYPE_CHECKING:
    from hedgerow import losses as losses
    from hedgerow import rates as rates
    from hedgerow import rules as rules
    from hedgerow.analysis import oracles as oracles
    from hedgerow.api import Combiner as Combiner
    from hedgerow.api import combine_table as combine_table
    from hedgerow.api import compare as compare
    from hedgerow.arrays import allocate as allocate
    from hedgerow.arrays import combine as combine

# Numba and polars take most of a second to import, so each name is loaded on first use.
_MODULES = {"losses": "losses", "oracles": "analysis.oracles", "rates": "rates", "rules": "rules"}
_HOMES = {
    "Combiner": "api",
    "allocate": "arrays",
    "combine": "arrays",
    "combine_table": "api",
    "compare": "api",
}

__all__ = ["InputError"]
__all__ += sorted([*_MODULES, *_HOMES])


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = import_module(f"{__name__}.{_MODULES.get(name) or _HOMES[name]}")
    globals()[name] = module if name in _MODULES else getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(__all__)

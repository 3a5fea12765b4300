"""Which of a hub's models are combined, and which are its own ensembles."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import yaml

from hedgerow.errors import InputError
from hedgerow.files.grid import Notify
from hedgerow.hubs.config import Hub

# Hubs call their linear opinion pools "lop".
_ENSEMBLE_NAME = re.compile(r"ensemble|hedgerow|(?<![a-z])(ens|lop)(?![a-z])", re.IGNORECASE)


@dataclass(frozen=True)
class Models:
    experts: list[str]
    #: Left out, and scored beside the combination in a backtest.
    ensembles: list[str]


def choose_models(
    hub: Hub, own: str | None, only: Sequence[str], exclude: Sequence[str], notify: Notify
) -> Models:
    """Every model but our own and the hub's ensembles, unless `only` names the ones to use."""
    if not hub.model_output.is_dir():
        raise InputError(f"The hub has no folder {hub.model_output}.")
    names = sorted(path.name for path in hub.model_output.glob("[!.]*") if path.is_dir())
    if unknown := [name for name in (*only, *exclude) if name not in names]:
        raise InputError(f"The hub has no model {unknown[0]!r}. It has: {', '.join(names)}.")
    others = [name for name in names if name != own]
    declared = {name: _declares_ensemble(hub, name) for name in others if name not in only}
    by_metadata = [name for name, said in declared.items() if said]
    by_name = [n for n, said in declared.items() if said is None and _ENSEMBLE_NAME.search(n)]
    left_out = {
        "our own model": [own] if own and own in names else [],
        "ensembles of the hub's models, by their metadata": by_metadata,
        "ensembles by name, as no metadata says ensemble_of_hub_models": by_name,
        "by --exclude": exclude,
    }
    for reason, models in left_out.items():
        if models:
            notify(f"Left out, {reason}: {', '.join(models)}.")
    ensembles = [*by_metadata, *by_name]
    experts = [n for n in others if (n in only or not only) and n not in (*ensembles, *exclude)]
    if not experts:
        raise InputError("No model is left to combine. Name some with --models.")
    return Models(experts, ensembles)


def _declares_ensemble(hub: Hub, model: str) -> bool | None:
    for extension in ("yml", "yaml"):
        try:
            text = (hub.folder / "model-metadata" / f"{model}.{extension}").read_bytes()
            declared = yaml.safe_load(text)["ensemble_of_hub_models"]
        except (OSError, yaml.YAMLError, KeyError, TypeError, ValueError):
            continue
        return {"true": True, "false": False}.get(str(declared).lower())
    return None

"""Which of a hub's models are combined, as their metadata and their names say."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hedgerow.errors import InputError
from hedgerow.files.grid import Notify
from hedgerow.hubs.config.schema import as_list
from hedgerow.hubs.config.tasks import Hub, Request
from hedgerow.hubs.metadata import read_metadata

# Hubs call their linear opinion pools "lop".
_ENSEMBLE_NAME = re.compile(r"ensemble|hedgerow|(?<![a-z])(ens|lop)(?![a-z])", re.IGNORECASE)
_REASONS = {
    "own": "our own model",
    "excluded": "by --exclude",
    "declared": "ensembles of the hub's models, by their metadata",
    "named": "ensembles by name, as no metadata says ensemble_of_hub_models",
    "baseline": "baselines",
    "undesignated": "not designated for the ensemble by their metadata",
}


@dataclass(frozen=True)
class Models:
    #: The models to combine, each with the only targets that it is designated for, if it has any.
    experts: dict[str, list[str]]
    #: Every model that a backtest scores, as an "ensemble", a "baseline" or a "model".
    kinds: dict[str, str]
    #: What relative skill is measured against.
    baseline: str | None

    def eligible(self, request: Request, hub: Hub) -> list[str]:
        names = {request.question.target, *(v for k in hub.target_keys for v in request.allowed[k])}
        return [m for m, targets in self.experts.items() if not targets or names & set(targets)]


def choose_models(
    hub: Hub,
    own: str | None,
    only: Sequence[str],
    exclude: Sequence[str],
    baseline: str | None,
    notify: Notify,
) -> Models:
    """The models that the hub would put in its ensemble, unless `only` names the ones to use."""
    if not hub.model_output.is_dir():
        raise InputError(f"The hub has no folder {hub.model_output}.")
    names = sorted(path.name for path in hub.model_output.glob("[!.]*") if path.is_dir())
    if unknown := [name for name in (*only, *exclude, baseline) if name and name not in names]:
        raise InputError(f"The hub has no model {unknown[0]!r}. It has: {', '.join(names)}.")
    metadata = {name: read_metadata(hub, name) for name in names}
    standing = {name: _standing(name, metadata[name], baseline) for name in names}
    kind_of = {"declared": "ensemble", "named": "ensemble", "baseline": "baseline"}
    kinds = {name: kind_of.get(standing[name], "model") for name in names if name != own}
    standing |= dict.fromkeys(only, "expert") | dict.fromkeys(exclude, "excluded")
    groups = defaultdict[str, list[str]](list)
    for name in names:
        groups["own" if name == own else standing[name]].append(name)
    for key, reason in _REASONS.items():
        if groups[key]:
            notify(f"Left out, {reason}: {', '.join(groups[key])}.")
    targets = {name: as_list(metadata[name].get("designated_targets") or None) for name in names}
    experts = {
        name: [] if only else [*map(str, targets[name])]
        for name in groups["expert"]
        if name in only or not only
    }
    if not experts:
        raise InputError("No model is left to combine. Name some with --models.")
    baselines = [name for name, kind in kinds.items() if kind == "baseline"]
    baselines.sort(key=lambda name: -len(list((hub.model_output / name).iterdir())))
    return Models(experts, kinds, baseline or next(iter(baselines), None))


def _standing(name: str, metadata: dict[str, Any], baseline: str | None) -> str:
    is_ensemble = _truth(metadata.get("ensemble_of_hub_models"))
    designated = _truth(metadata.get("designated_model"))
    designation = metadata.get("team_model_designation")  # As the European hubs say it.
    if name == baseline or "baseline" in name.lower():
        return "baseline"
    if is_ensemble or designation == "ensemble":
        return "declared"
    if is_ensemble is None and _ENSEMBLE_NAME.search(name):
        return "named"
    if designated is False or "other" in str(designation):
        return "undesignated"
    return "expert"


def _truth(value: object) -> bool | None:
    return {"true": True, "false": False}.get(str(value).lower())

"""The files in `model-metadata`: reading the teams', and drafting our own."""

from pathlib import Path
from typing import Any

import yaml

from hedgerow.hubs.config.tasks import Hub, read_config

_METHODS = (
    "A weighted combination of the hub's models, made with hedgerow. The weights are learnt round "
    "by round from the outcomes that were known at the time."
)
_DATA = "The hub's model output and target data."
_EMPTY = {"boolean": False, "array": [], "object": {}, "integer": 0, "number": 0}


def metadata_path(hub: Hub, model: str) -> Path:
    paths = [hub.folder / "model-metadata" / f"{model}.{ending}" for ending in ("yml", "yaml")]
    return next(filter(Path.exists, paths), paths[0])


def read_metadata(hub: Hub, model: str) -> dict[str, Any]:
    """What a model's file says. One that is missing or broken says nothing."""
    try:
        return dict(yaml.safe_load(metadata_path(hub, model).read_bytes()))
    except (OSError, yaml.YAMLError, TypeError, ValueError):
        return {}


def draft_metadata(hub: Hub, model_id: str, rule: str) -> str:
    """A file that fits the hub's schema, with the team as the contributor."""
    admin, schema = (read_config(hub.folder, name) for name in ("admin", "model-metadata-schema"))
    team, model = model_id.split("-")
    person = {"name": team, "affiliation": team, "email": f"{team}@example.org"}
    facts = {
        "team_name": team,
        "team_abbr": team,
        "model_name": model,
        "model_abbr": model,
        "model_contributors": [person],
        "license": "CC-BY-4.0",
        "designated_model": False,
        "ensemble_of_models": True,
        "ensemble_of_hub_models": True,
        "methods": _METHODS,
    }
    if "properties" in schema:
        facts |= {"model_id": model_id, "methods_long": f"{_METHODS} The rule is {rule}."}
        facts |= {"data_inputs": _DATA, "data_sources": _DATA, "team_model_designation": "ensemble"}
        facts = _fitted(facts, schema, _address(admin))
    return yaml.safe_dump(facts, sort_keys=False, allow_unicode=True)


def _fitted(value: Any, schema: Any, address: str) -> Any:
    """The value as the schema allows it. None becomes a blank of the right type."""
    if "properties" in schema:
        known, fields = value or {}, schema["properties"]
        # Some hubs allow a model's id or its two halves, but not both.
        required = [*schema.get("required", ())]
        required += (schema.get("oneOf") or [{}])[0].get("required", ())
        optional = [name for name in known if name != "model_id" and name in fields]
        if "model_id" in required:
            optional = [name for name in optional if not name.endswith("_abbr")]
        names = dict.fromkeys([*optional, *required])
        return {name: _fitted(known.get(name), fields.get(name, {}), address) for name in names}
    if "enum" in schema:
        return next(each for each in (value, "other", *schema["enum"]) if each in schema["enum"])
    if isinstance(value, list):
        return [_fitted(each, schema.get("items", {}), address) for each in value]
    if value is None:
        blank = address if schema.get("format") == "uri" else "none"
        value = _EMPTY.get(str(schema.get("type")), blank)
    return value[: schema.get("maxLength")] if isinstance(value, str) else value


def _address(admin: Any) -> str:
    repository = admin.get("repository", {})
    if {"owner", "name"} <= repository.keys():
        return f"https://github.com/{repository['owner']}/{repository['name']}"
    return str(repository.get("url") or admin.get("repository_url") or "https://hubverse.io")

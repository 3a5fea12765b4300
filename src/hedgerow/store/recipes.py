"""Rules and losses as JSON. A recipe names code and never holds any."""

import dataclasses
import json
from collections.abc import Iterator, Mapping
from typing import Any

from hedgerow import losses, rules
from hedgerow.compiler.parts import Part
from hedgerow.compiler.sources import is_ours
from hedgerow.errors import InputError
from hedgerow.store import names


def describe(setting: Any) -> Any:
    """A part's type and the settings that differ from its defaults, which a release may change."""
    if isinstance(setting, Part):
        kind, fields = type(setting), dataclasses.fields(setting)  # type: ignore[arg-type]
        values = {field.name: (getattr(setting, field.name), field.default) for field in fields}
        settings = {name: describe(ours) for name, (ours, usual) in values.items() if ours != usual}
        return {"type" if is_ours(kind) else "own": kind.__name__, "settings": settings}
    if callable(setting):
        return {"own": getattr(setting, "__name__", type(setting).__name__)}
    if isinstance(setting, Mapping):
        keys = names.in_order(setting)
        return {"mapping": [[names.encode(key), describe(setting[key])] for key in keys]}
    if isinstance(setting, tuple):
        return [describe(each) for each in setting]
    return setting if isinstance(setting, float) else names.encode(setting)


def recall(role: str, recipe: Any, given: Any) -> Any:
    """The stored rule or loss, which is `given` if that is not None and agrees with the recipe."""
    if given is None:
        return _build(role, recipe)
    if role == "rule":
        given = rules.resolve(given)
    elif isinstance(given, str):
        given = losses.resolve(given)
        if "type" in recipe and (stored := _build(role, recipe)).name == given.name:
            return stored  # A name says nothing of levels, classes or bounds.
    if describe(given) != recipe:
        raise InputError(
            f"The file's {role} is {spelt(recipe)}, not {spelt(describe(given))}. Leave the "
            f"{role} out, or start a new file."
        )
    return given


def holds_code(part: Any) -> bool:
    """Whether it must be passed again, since no recipe can build it."""
    return '"own":' in json.dumps(describe(part))


def spelt(recipe: Any) -> str:
    """A recipe much as it would be typed in Python."""
    if not isinstance(recipe, dict) or not recipe.keys() & {"type", "own"}:
        return repr(recipe)
    settings = ", ".join(f"{key}={spelt(each)}" for key, each in recipe.get("settings", {}).items())
    return f"{recipe.get('type') or recipe['own']}{f'({settings})' if settings else ''}"


def _build(role: str, recipe: Any) -> Any:
    match recipe:
        case {"own": name}:
            raise InputError(
                f"The file was made with code of your own, {name}, and holds no code. "
                f"Pass the same {role} again, as {role}=."
            )
        case {"type": name, "settings": settings}:
            kinds = {kind.__name__: kind for kind in _descendants(Part) if is_ours(kind)}
            if name not in kinds:
                raise InputError(f"The file's {role}, {name}, needs a newer hedgerow. Upgrade it.")
            return kinds[name](**{key: _build(role, each) for key, each in settings.items()})
        case {"mapping": pairs}:
            return {names.decode(key): _build(role, each) for key, each in pairs}
        case list():
            return tuple(_build(role, each) for each in recipe)
    return names.decode(recipe)


def _descendants(kind: type[object]) -> Iterator[type]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)

"""`Auto` with a part removed, or a constant changed."""

from dataclasses import replace
from functools import reduce

from hedgerow.rules import Auto

FENCE, CORRECTION, BLEND = "inner", "inner.inner", "inner.inner.inner"
TERMS = "bias", "drift", "latest outcome", "usual outcome", "stretch"
PENALTIES = [f"{CORRECTION}.regression.penalties.{k}" for k in range(len(TERMS))]
NEVER = 1e30
#: Those that were fitted, each with the paths that share it.
FITTED = [
    [f"{BLEND}.trust.boldness"],
    [f"{BLEND}.trust.pool_share"],
    [f"{BLEND}.trust.leads.caution", f"{BLEND}.trust.offsets.caution"],
    [f"{BLEND}.shares.penalties.0", f"{BLEND}.shares.penalties.1"],
    [f"{BLEND}.errors.longest_overlap", f"{CORRECTION}.errors.longest_overlap"],
    [f"{CORRECTION}.leash"],
    [f"{FENCE}.doubt"],
    *([path] for path in PENALTIES),
]


def setting(part, name):
    return part[int(name)] if name.isdigit() else getattr(part, name)


def changed(part, path, value):
    name, _, rest = path.partition(".")
    value = changed(setting(part, name), rest, value) if rest else value
    if name.isdigit():
        return (*part[: int(name)], value, *part[int(name) + 1 :])
    return replace(part, **{name: value})


def variant(paths, value):
    return reduce(lambda rule, path: changed(rule, path, value), paths, Auto())


def ablations():
    """Each changes only settings, so that none needs a build of its own."""
    yield "nothing", Auto()
    yield "the certificate", variant(["tolerance"], NEVER)
    yield "the fence", variant([f"{FENCE}.doubt"], NEVER)
    yield "the whole correction", variant(PENALTIES, NEVER)
    for term, path in zip(TERMS, PENALTIES, strict=True):
        yield f"its term for the {term}", variant([path], NEVER)
    yield "its check on later outcomes", variant([f"{CORRECTION}.heed.penalties.0"], NEVER)
    yield "learnt shares", variant(FITTED[3], NEVER)
    yield "form's t", variant([f"{BLEND}.trust.leads.caution"], NEVER)
    yield "balance's t", variant([f"{BLEND}.trust.offsets.caution"], NEVER)
    yield "the discount for overlap", variant(FITTED[4], 1.0)


def neighbours():
    """Each fitted constant halved, and doubled."""
    for paths in FITTED:
        value = reduce(setting, paths[0].split("."), Auto())
        yield from (variant(paths, factor * value) for factor in (0.5, 2.0))

"""Carries what a saved combiner had learnt into the fields of a later revision of its rule."""

from typing import Any

import numpy as np

from hedgerow.engine.fields import Fields
from hedgerow.engine.program import Program
from hedgerow.rules import Auto
from hedgerow.rules.stages.fenced import Fenced
from hedgerow.shapes import Integers, offsets

_SERIES, _POOL = "series/state/rule.", "pool/state/rule."
_TRUST = "inner.inner.inner.trust."
#: The first `Auto` remembered losses for about this many updates.
_REMEMBERED = 100
#: About how many times the mean miss the largest is, when errors are normal.
_PEAK = 4


def migrated(program: Program, revision: int, fields: Fields) -> Fields | None:
    """The fields for its rule as it is now, or None if there is no migration from that revision."""
    if not (isinstance(program.rule, Auto) and revision == 1):
        return None
    new = {**_evidence(fields), **_losses(fields), **_fence_and_certificate(fields)}
    # Some losses put further stages between the certificate and the fence.
    stage: Any = program.issuer
    while not isinstance(stage := stage.inner, Fenced):
        new = {path.replace("/rule.inner.", "/rule.inner.inner."): x for path, x in new.items()}
    return {**fields, **new}


def _evidence(fields: Fields) -> dict[str, np.ndarray]:
    new = {f"{_POOL}{_TRUST}series.values": fields[f"{_POOL}members.form.pool.series"]}
    for member, evidence in ("form", "leads"), ("balance", "offsets"):
        for old, name in ("gain", "gain"), ("square", "variance"):
            path = f"{_TRUST}{evidence}.{name}"
            new[f"{_SERIES}{path}.own"] = fields[f"{_SERIES}members.{member}.{old}"]
            new[f"{_POOL}{path}.pool.values"] = fields[f"{_POOL}members.{member}.pool.{old}"]
    return new


def _losses(fields: Fields) -> dict[str, np.ndarray]:
    """They were kept by each series in its own units, and are now pooled in typical losses."""
    own, median = (fields[f"{_SERIES}members.record.{name}"] for name in ("own", "median"))
    updates = np.repeat(fields[f"{_SERIES}updates"][:, 0], fields["series/size"])
    unit = np.zeros_like(own)
    np.divide(2 * np.minimum(updates, _REMEMBERED), own + median, out=unit, where=own + median > 0)
    seats, new = _pool_seats(fields), {}
    for name, losses in ("own_loss", unit * own), ("median_loss", unit * median):
        new[f"{_SERIES}{_TRUST}{name}.own"] = losses
        pooled = np.bincount(seats, losses, len(fields["pool/experts"]))
        new[f"{_POOL}{_TRUST}{name}.pool.values"] = pooled
    return new


def _pool_seats(fields: Fields) -> Integers:
    """For each seat of each series: its expert's place among the seats of the pools."""

    def keys(group: str, pools: Integers) -> Integers:
        sizes, codes = fields[f"{group}/size"], fields[f"{group}/experts"]
        experts = codes[np.repeat(offsets(sizes)[:-1], sizes) + fields[f"{group}/seated"]]
        return np.asarray(experts * len(fields["pool/size"]) + np.repeat(pools, sizes))

    in_pools = keys("pool", np.arange(len(fields["pool/size"])))
    order = np.argsort(in_pools)
    return order[np.searchsorted(in_pools, keys("series", fields["series/pool"]), sorter=order)]


def _fence_and_certificate(fields: Fields) -> dict[str, np.ndarray]:
    """The regret so far was never certified, so it is added to the certificate as it stands."""
    miss = fields[f"{_SERIES}fence.misses"] / np.maximum(fields[f"{_SERIES}fence.updates"], 1)
    peak = np.maximum(_PEAK * miss, fields[f"{_SERIES}fence.reach"])
    regret = np.maximum(fields["series/state/regret"], 0)
    new = {
        "inner.largest_miss": peak,
        "inner.second_miss": peak,
        "inner.updates": fields[f"{_SERIES}updates"],
        "inner.latest_outcome": fields[f"{_SERIES}correction.latest_outcome"],
        "U": regret,
        "certificate": regret,
    }
    return {_SERIES + path: values for path, values in new.items()}

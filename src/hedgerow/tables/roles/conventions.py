"""The patterns of headers that need no `columns`, and what shows that a table follows one."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from hedgerow.tables.roles.patterns import MEDIAN, Meaning, match

#: Nixtla's intervals, R's, and the same spelt out.
INTERVALS = (
    "{expert}_lo_{lower}",
    "{expert}_hi_{upper}",
    "{expert}_lower_{lower}",
    "{expert}_upper_{upper}",
)
#: These mean quantiles wherever they stand. The others are neuralforecast's and TimeGPT's.
_CERTAIN = (*INTERVALS, "{expert}_ql{level}", "{expert}-q-{level}")
#: darts', and those written by hand. Their levels must tell them from quarters and lags.
_LIKELY = ("{expert}_q{level}", "{expert}_p{level}", "{expert}_q_{level}")
#: AutoGluon's, where a column names the expert. There the others need no expert either.
_BARE = "{level}"
#: These belong to an expert who has quantiles, or the column on the right: neuralforecast's
#: median and parameters, and darts' parameters.
_COMPANIONS = {
    "{expert}-{level:median}": "{expert}",
    "{expert}-{unused:loc|scale|df|logits|total_count|log_mu}": "{expert}",
    "{expert}-{unused:mu|std|lambda|weight|total_count|probs}-*": "{expert}",
    "{expert}_{unused:sigma|b|beta}": "{expert}_mu",
    "{expert}_{level:mean|median}": "",
    "{level:mean|median|point|point forecast}": "",
}
_TAILS, _PERCENTILES = (0.01, 0.99), 99


def recognised(headers: Sequence[str], *, long: bool, nixtla: bool) -> dict[str, Meaning]:
    """The headers that follow a convention."""
    meanings: dict[str, Meaning] = {}
    for pattern in (*_CERTAIN, *_LIKELY, *[_BARE] * long):
        found = match(headers, pattern)
        if long:
            found |= match(headers, pattern.removeprefix("{expert}_"))
        if pattern in _CERTAIN or _are_quantiles(found, long):
            meanings = found | meanings
    with_quantiles, names = {meaning.expert for meaning in meanings.values()}, set(headers)
    for pattern, beside in _COMPANIONS.items():
        for header, meaning in match(headers, pattern).items():
            belongs = (
                meaning.expert in with_quantiles or beside.format(**meaning._asdict()) in names
            )
            if belongs or (nixtla and header.endswith("-median")):
                meanings.setdefault(header, meaning)
    return meanings


def are_symmetric(levels: Collection[float]) -> bool:
    """Whether two of the levels bound a central interval."""
    return any(level < MEDIAN and round(1 - level, 12) in levels for level in levels)


def _are_quantiles(found: dict[str, Meaning], long: bool) -> bool:
    """Whole numbers may as well be lags, horizons or the forecasters' own numbers."""
    if any(re.search(r"(^|q_?)0[.,]\d", header, re.IGNORECASE) for header in found):
        return True
    levels = defaultdict(set)
    for expert, level, _, unused in found.values():
        if level and not unused:
            levels[expert].add(level)
    for own in levels.values():
        are_round = all(level in _TAILS or round(level * 40, 6).is_integer() for level in own)
        are_paired = own == {round(1 - level, 12) for level in own} != {MEDIAN}
        is_central = are_symmetric(own) or (MEDIAN in own and max(own) > MEDIAN)
        if are_paired and (long or len(own) < _PERCENTILES):
            return True
        if are_round and is_central and not all(map(str.isdigit, found)):
            return True
    return False

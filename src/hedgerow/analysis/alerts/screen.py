"""Keeps the oddities that are rare in the table as a whole.

In a survey some regular is always away, and among 10,000 series one is always odd. So the
oddities of one time, check and expert are scored together, and held against the year before.
A tidy table, in which little is ever odd, is also told of what recurs and of what lasts.
"""

from collections import defaultdict
from itertools import pairwise

import numpy as np

from hedgerow.analysis.alerts.checks import ABSENT, NEW, PARTIAL
from hedgerow.analysis.alerts.past import Past, Records
from hedgerow.shapes import Flags, Floats

#: Nothing is told in a table's first times, which show what is ordinary in it.
WARM_UP = 12
_WINDOW = 365
#: What was told is forgotten if it does not show for this many times.
_PAUSE = 14
#: What has not happened for this many times is news again, however often it did before.
_LULL = 100
#: A score is matched by any that is at least this share of it.
_MATCH = 1 / 2
#: What is matched more often than this, by what was not told, is the table's background.
_BACKGROUND = 1 / 50
#: Less evidence than this for each series counts only if it is in this share of them.
_WEAK, _WIDESPREAD = 3, 1 / 2
#: This much in each of that share is a broken feed, whatever came before.
_PLAIN = 5.5
#: A table is tidy if trouble of this score for each series begins no more often than a background,
#: but for this many times.
_TROUBLE, _SPARE = 1 / 20, 3
#: In an untidy table, an expert who stays away for more than this many rounds has left.
_AWAITED = 3

_TIME, _CHECK, _SCORE, _TOLD = range(4)


def screen(oddities: Records, past: Past) -> tuple[Flags, Past]:
    """Which to tell, of oddities that are sorted by time."""
    scores, told = past.scores, {(*key,): time for *key, time in past.told.tolist()}
    kept = np.zeros(len(oddities), np.bool_)
    for start, end in pairwise([*np.unique(oddities["time"], return_index=True)[1], len(kept)]):
        now, time = oddities[start:end], int(oddities["time"][start])
        keys, lasted = now[["check", "series", "expert"]].tolist(), now["lasted"].tolist()
        groups = defaultdict(list)
        for at, key in enumerate(keys):
            if time - told.pop(key, -np.inf) <= _PAUSE and lasted[at] > 1:
                told[key] = time
            else:
                groups[key[0], key[2]].append(at)
        scores = scores[scores[:, _TIME] >= time - _WINDOW]
        troubled = np.unique(scores[scores[:, _SCORE] >= _TROUBLE * now["among"].max(), _TIME])
        is_tidy = len(troubled) <= _SPARE + _BACKGROUND * min(time, _WINDOW)
        begun: dict[tuple[int, bool], float] = {}
        for (check, _), places in groups.items():
            group = now[places]
            is_told = time >= WARM_UP and _is_rare(group, scores, time, is_tidy=is_tidy)
            told |= {keys[at]: time for at in places if is_told and lasted[at]}
            if score := group["evidence"][group["lasted"] <= 1].sum():
                begun[check, is_told] = max(score, begun.get((check, is_told), 0))
        rows = [(time, check, score, is_told) for (check, is_told), score in begun.items()]
        scores = np.vstack([scores, *rows])
        kept[start:end] = [key in told for key in keys]
        if not is_tidy:
            has_left = np.isin(now["check"], (ABSENT, PARTIAL)) & (now["lasted"] > _AWAITED)
            kept[start:end] &= ~has_left
    since = past.table["times"][0] - _PAUSE
    lasting = [(*key, time) for key, time in told.items() if time >= since]
    return kept, past._replace(scores=scores, told=np.array(lasting, np.int64).reshape(-1, 4))


def _is_rare(group: Records, scores: Floats, time: int, *, is_tidy: bool) -> bool:
    evidence, check = group["evidence"].sum(), group["check"][0]
    strength = evidence / len(group)
    is_widespread = len(group) >= _WIDESPREAD * group["among"][0]
    if is_widespread and strength >= _PLAIN:
        return True
    if strength < _WEAK and not is_widespread:
        return False
    matches = scores[:, _SCORE] >= _MATCH * evidence
    background = np.unique(scores[matches & (scores[:, _TOLD] == 0), _TIME])
    if len(background) > 1 + _BACKGROUND * min(time, _WINDOW):
        return False
    if is_tidy and is_widespread:
        return True
    alike = matches & (scores[:, _CHECK] == check)
    if check == ABSENT:  # Where experts keep joining, they also leave.
        alike |= scores[:, _CHECK] == NEW
    # The stronger the evidence in each series, the more often the same may be told again.
    repeats = scores[alike, _TIME]
    return bool(len(repeats) < strength or time - repeats.max() > _LULL)

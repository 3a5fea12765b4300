"""What a header's parts mean: the expert, and a quantile level or a category."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from hedgerow.errors import InputError
from hedgerow.tables.options import spell
from hedgerow.tables.wording import listing

MEDIAN = 0.5
_NUMBER = r"\d*[.,]?\d+%?"
#: What each field of a pattern matches, unless it lists its own words, as {category:H|D|A} does.
_FIELDS = {
    "expert": ".+?",
    "level": f"{_NUMBER}|median|mean",
    "exceedance": _NUMBER,
    "lower": _NUMBER,
    "upper": _NUMBER,
    "category": ".+",
    "unused": ".+?",
}
_FIELD = re.compile(r"\{(\w*)(?::([^{}]+))?\}")


class Meaning(NamedTuple):
    """What a column holds. With neither a level nor a category, it is a point forecast."""

    expert: str | None = None
    level: float | None = None
    category: str | None = None
    unused: bool = False
    """Whether it is no forecast, as a distribution's scale is not."""


def match(headers: Iterable[str], pattern: str) -> dict[str, Meaning]:
    """The headers that fit the pattern. Its `_` stands for a hyphen, a point or a space too."""
    found = ((header, _compiled(pattern).fullmatch(header.strip())) for header in headers)
    return {header: _meaning(parts.groupdict(), pattern) for header, parts in found if parts}


def described(headers: Sequence[str], patterns: Sequence[str]) -> dict[str, Meaning]:
    """The headers that fit the user's patterns, each under the first that it fits."""
    meanings: dict[str, Meaning] = {}
    for pattern in patterns:
        if "{category}" in pattern:
            raise InputError(
                f"No outcome shows which categories {spell('columns', pattern)} has. List them, "
                f"as in {pattern.replace('{category}', '{category:H|D|A}')}."
            )
        meanings = match(headers, pattern) | meanings
    # Other headers fit by chance, as Month fits {expert}{category:H|D|A}.
    classes = {meaning.category for meaning in meanings.values()} - {None}
    counts = Counter(expert for expert, _, category, _ in {*meanings.values()} if category)
    meanings = {
        header: meaning
        for header, meaning in meanings.items()
        if not classes or (meaning.category and counts[meaning.expert] == len(classes))
    }
    if not meanings:
        raise InputError(
            f"No forecasts fit {spell('columns', patterns[0])}. The columns without a role are: "
            f"{listing(headers)}."
        )
    return meanings


def with_categories(pattern: str, headers: Sequence[str], outcomes: Sequence[str]) -> str:
    """The pattern with its categories listed: the outcomes, and others that most experts have."""

    def listed(words: Iterable[str]) -> str:
        return pattern.replace("{category}", f"{{category:{'|'.join(sorted(words))}}}")

    found = match(headers, listed(outcomes)) if outcomes else {}
    counts = Counter(meaning.expert for meaning in found.values())
    most = max(counts.values(), default=0)
    experts = [expert for expert, count in counts.items() if count == most]
    classes = {str(meaning.category) for meaning in found.values() if meaning.expert in experts}
    # A draw that has yet to happen has its columns all the same.
    others, rest = defaultdict(set), [header for header in headers if header not in found]
    for expert in experts:
        own = pattern.replace("{expert}", f"{{expert:{expert}}}")
        for meaning in match(rest, own).values():
            others[str(meaning.category)].add(expert)
    longest = max(map(len, classes), default=0)
    classes.update(
        word
        for word, owners in others.items()
        if len(owners) > len(experts) / 2
        and (len(word) <= longest or word.isalnum() > (longest < 2))
    )
    return listed(classes) if classes else pattern


def unlisted(pattern: str) -> str:
    """The pattern as it was before its categories were listed."""
    return re.sub(r"\{category:[^{}]+\}", "{category}", pattern)


def read_level(text: str) -> float:
    """0.1, 10, 10% and 025 as shares of 1."""
    number = float(text.removesuffix("%").replace(",", "."))
    if text.isdigit() and len(text) > 2 and number != 100:
        return round(number / 10.0 ** len(text), 12)
    return round(number / 100, 12) if number >= 1 or text.endswith("%") else number


def _meaning(parts: dict[str, str], pattern: str) -> Meaning:
    word = parts.get("level", "").lower()
    level = read_level(word) if re.fullmatch(_NUMBER, word) else {"median": MEDIAN}.get(word)
    if "exceedance" in parts:
        level = round(1 - read_level(parts["exceedance"]), 12)
    for side, sign in (("lower", -1), ("upper", 1)):
        if side in parts:
            coverage = float(parts[side].removesuffix("%").replace(",", "."))
            level = round(MEDIAN + sign * coverage / 200, 12)
    category = parts.get("category")
    words = dict(_FIELD.findall(pattern)).get("category", "").split("|")
    if category is not None and category not in words:
        category = next((word for word in words if word.lower() == category.lower()), category)
    unused = "unused" in parts or not (level is None or 0 < level < 1)
    return Meaning(parts.get("expert"), level, category, unused)


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> re.Pattern[str]:
    def literal(text: str) -> str:
        return re.escape(text).replace("_", "[-_. ]").replace(r"\*", ".*")

    first, *rest = _FIELD.split(pattern)
    names, regex = rest[::3], literal(first)
    if not names or len({*names}) < len(names) or not {*names} <= {*_FIELDS}:
        raise InputError(
            f"{spell('columns', pattern)} is no pattern. It holds some of {{expert}}, {{level}} "
            "and {category}, each once, as in {expert}_q{level}."
        )
    for name, words, text in zip(names, rest[1::3], rest[2::3], strict=True):
        choices = "|".join(map(re.escape, words.split("|"))) if words else _FIELDS[name]
        regex += f"(?P<{name}>{choices}){literal(text)}"
    return re.compile(regex, re.IGNORECASE)

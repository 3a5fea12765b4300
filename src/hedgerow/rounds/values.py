"""What a value stands for, whether it came in an array, a table or a call."""

import hashlib
import math
import unicodedata
import zlib
from collections.abc import Iterable
from datetime import timedelta
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from hedgerow.shapes import LARGEST

#: What programs and people write for "no value", in lower case.
ABSENT = (
    *("", "na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "none", "missing", "\\n"),
    *("-", "--", "–", "—", ".", "..", "?"),
    *("#n/a", "#na", "#nv", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"),
)
#: As a context, "none" is something known: no promotion, or no rain.
_WORDS = {word: None for word in ABSENT if word != "none"} | {"true": 1.0, "false": 0.0}
#: A prime modulus mixes all of a label's parts into the low bits of its name.
_PRIME = 2**40 - 87
#: Ends the error for a number that is no row weight.
NO_WEIGHT = "but a row weight is finite and never negative. Write 0 for what should not count."


def is_weight(number: Any) -> Any:
    """Of one number, or of each in an array."""
    return (number >= 0) & (number < LARGEST)


def plain_context(given: Any) -> float | str | None:
    """A number, a label's text, or None if it is unknown. Text that reads as a number is one."""
    if isinstance(given, timedelta | np.timedelta64):
        given = given / np.timedelta64(1, "s")
    if isinstance(given, float | int | np.bool_ | Real):
        return float(given) if abs(float(given)) < LARGEST else None
    return None if given is None else _read(str(given))


@lru_cache(maxsize=1 << 12, typed=True)
def context_value(given: Any) -> float:
    """As the engine takes it: a number, a `label` or NaN."""
    plain = plain_context(given)
    return label(plain) if isinstance(plain, str) else math.nan if plain is None else plain


def label(text: str) -> float:
    """A float that stands for this text in every run. It lies beyond all real numbers."""
    digest = hashlib.sha256(text.encode(errors="surrogatepass")).digest()
    return 2.0**500 * (2**52 + (int.from_bytes(digest[:7]) >> 4))


def checksum(given: Any) -> int:
    """Of one part of an item's label. A number and its text have the same."""
    plain = plain_context(given)
    is_exact = isinstance(plain, str) or (plain is not None and abs(plain) < 2**53)
    return zlib.crc32(str(plain if is_exact else given).encode(errors="surrogatepass"))


def item_name(checksums: Iterable[Any]) -> Any:
    """A positive whole float for an item, or for each in arrays, from its label's parts."""
    name = 0
    for each in checksums:
        name = (name * 1_000_003 + each) % _PRIME
    return name + 1.0


def _read(text: str) -> float | str | None:
    text = unicodedata.normalize("NFC", text).strip()
    try:
        return plain_context(float(text))
    except ValueError:
        return _WORDS.get(text.lower(), text)

"""Names for the arrays that every layer passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]
#: Codes that are kept for every forecast, and so may be of any width. Widen them for arithmetic.
Narrow = NDArray[np.signedinteger[Any]]

#: A value this large counts as infinite, and so as absent: sums of its square would overflow.
LARGEST = 1e120


def narrowed(codes: Narrow) -> Narrow:
    """These codes, of -1 or more, in the smallest type that holds them."""
    return codes.astype(np.min_scalar_type(-1 - int(codes.max(initial=0))))


def ranges(starts: Integers, lengths: Integers) -> Integers:
    """The whole numbers of each range, end to end."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def offsets(sizes: Integers) -> Integers:
    """Where each of these stretches starts when laid end to end, and where the last ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])

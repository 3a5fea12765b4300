"""Named arrays and a JSON header as a NumPy archive: every checkpoint, and a saved combiner."""

import io
import json
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from hedgerow.engine.fields import Fields


def pack(arrays: Fields, header: dict[str, Any] | None = None) -> bytes:
    """The arrays lie end to end, since an archive takes long over hundreds of small ones."""
    layout = {
        "arrays": [(name, dtype_to_descr(each.dtype), each.shape) for name, each in arrays.items()],
        "ends": [*accumulate(each.nbytes for each in arrays.values())],
    }
    text = json.dumps((header or {}) | layout).encode()
    joined, file = b"".join(each.tobytes() for each in arrays.values()), io.BytesIO()
    np.savez(file, header=np.frombuffer(text, np.uint8), arrays=np.frombuffer(joined, np.uint8))
    return file.getvalue()


def unpack(contents: bytes) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    with np.load(io.BytesIO(contents), allow_pickle=False) as archive:
        arrays = dict(archive)
    header = json.loads(arrays.pop("header").tobytes())
    if "arrays" in header:  # In format 1, each is a member of the archive.
        pieces = np.split(arrays.pop("arrays"), header["ends"])
        for (name, kind, shape), piece in zip(header["arrays"], pieces, strict=False):
            arrays[name] = piece.copy().view(descr_to_dtype(kind)).reshape(shape)
    return header, arrays

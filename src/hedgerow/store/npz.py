"""Named arrays and a JSON header, as the bytes of a NumPy archive."""

import io
import json
from typing import Any

import numpy as np

from hedgerow.engine.fields import Fields


def pack(arrays: Fields, header: dict[str, Any] | None = None) -> bytes:
    file, text = io.BytesIO(), np.frombuffer(json.dumps(header or {}).encode(), np.uint8)
    np.savez(file, allow_pickle=False, header=text, **arrays)
    return file.getvalue()


def unpack(contents: bytes) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    with np.load(io.BytesIO(contents), allow_pickle=False) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("header").tobytes()), arrays

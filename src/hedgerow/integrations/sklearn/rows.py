"""Cutting and joining rows in the form they came in, since a model may need their names."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing, check_array

from hedgerow.errors import InputError
from hedgerow.shapes import Floats, Integers


def as_rows(features: Any) -> Any:
    """A frame as it is, and anything else as an array. What it may hold is the models' affair."""
    if nw.dependencies.is_into_dataframe(features):
        return features
    return check_array(
        features,
        accept_sparse="csr",
        dtype=None,
        ensure_all_finite=False,
        ensure_2d=False,
        allow_nd=True,
    )


def row_weights(sample_weight: Any, targets: np.ndarray) -> Floats | None:
    if sample_weight is None:
        return None
    weights = check_array(
        sample_weight,
        dtype=float,
        ensure_2d=False,
        ensure_non_negative=True,
        input_name="sample_weight",
    )
    if weights.shape != targets.shape:
        raise InputError(f"sample_weight has shape {weights.shape}, and y {targets.shape}.")
    return np.asarray(weights)


def check_same_form(earlier: Any, rows: Any) -> None:
    if type(rows) is not type(earlier):
        raise InputError(
            f"These rows are a {type(rows)}, and the earlier ones a {type(earlier)}. One model may "
            "be trained on both, so pass them in the same form."
        )


def copied(rows: Any, places: Integers) -> Any:
    """These rows, safe from a caller who refills the same buffer."""
    return _safe_indexing(rows, places)


def joined(parts: Sequence[Any]) -> Any:
    if nw.dependencies.is_into_dataframe(parts[0]):
        return _joined_frames([nw.from_native(part, eager_only=True) for part in parts])
    return sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)


def _joined_frames(frames: list[nw.DataFrame[Any]]) -> Any:
    """pandas turns a categorical column into a plain one if the parts' categories differ."""
    whole = nw.concat(frames)
    categorical = [name for name, dtype in frames[0].schema.items() if dtype == nw.Categorical]
    return whole.with_columns(
        whole.get_column(n).cast(nw.Categorical) for n in categorical
    ).to_native()

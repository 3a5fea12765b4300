"""Frames as the file keeps them, whose columns may have had another type in an earlier run."""

import io
from collections.abc import Iterable

import polars as pl

from hedgerow.tables.cells.numbers import as_text


def stacked(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """One frame of all the rows. A column whose type changed between runs becomes text."""
    frames = list(frames)
    frames = [frame for frame in frames if frame.height] or frames[-1:]
    if len(frames) == 1:
        return frames[0].clone()
    types: dict[str, set[pl.DataType]] = {}
    for column in (column for frame in frames for column in frame if column.count()):
        types.setdefault(column.name, set()).add(column.dtype)

    def fitted(column: pl.Series) -> pl.Series:
        kinds = types.get(column.name, {column.dtype})
        if len(kinds) > 1 and not all(kind.is_numeric() for kind in kinds):
            return as_text(column)
        return column if column.count() else column.cast(next(iter(kinds)))

    return pl.concat([pl.DataFrame([*map(fitted, f)]) for f in frames], how="diagonal_relaxed")


def to_bytes(frame: pl.DataFrame) -> bytes:
    file, coded = io.BytesIO(), (pl.Categorical, pl.Enum, pl.Object)
    plain = pl.DataFrame([as_text(each) if each.dtype in coded else each for each in frame])
    plain.write_ipc(file, compression="zstd", compat_level=pl.CompatLevel.oldest())
    return file.getvalue()


def from_bytes(data: bytes) -> pl.DataFrame:
    return pl.read_ipc(io.BytesIO(data))

"""pandas, polars or pyarrow in, and the same kind out."""

from collections import Counter
from collections.abc import Collection
from datetime import timedelta, timezone
from functools import partial
from typing import Any, Protocol

import narwhals as nw
import numpy as np
import polars as pl
from narwhals import dependencies as kinds

from hedgerow.errors import InputError, require
from hedgerow.tables.roles.headers import merged_names
from hedgerow.tables.wording import first_line, listing


class Restore(Protocol):
    def __call__(self, table: pl.DataFrame, written: Collection[str] = ()) -> Any:
        """The table as the user's kind of frame. The `written` columns get their types back."""


def to_polars(frame: Any) -> pl.DataFrame:
    """A user's table as polars, with a pandas index among its columns if it means anything."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.collect() if isinstance(frame, pl.LazyFrame) else frame.clone()
    if kinds.is_pandas_dataframe(frame):
        require("pyarrow", "pandas")
        frame = _flattened(frame)
        _check_headers(list(frame.columns))
        frame = frame.astype({name: "string" for name in frame if _needs_text(frame[name])})
    elif kinds.is_pyarrow_table(frame):
        _check_headers(frame.column_names)
    table = nw.from_native(frame, eager_only=True, pass_through=True)
    if not isinstance(table, nw.DataFrame):
        raise InputError(
            f"A table is a pandas, polars or pyarrow frame, not {type(frame).__name__}. "
            "For arrays use hr.combine."
        )
    try:
        return table.to_polars()
    except (TypeError, ValueError, NotImplementedError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"A column is not of numbers, text or times: {first_line(error)}. Convert it."
        ) from None


def outcomes_to_polars(outcomes: Any) -> pl.DataFrame:
    """Like `to_polars`, but a bare column will do."""
    is_array = isinstance(outcomes, list | tuple | np.ndarray) and np.ndim(outcomes) == 1
    if is_array or kinds.is_pyarrow_chunked_array(outcomes):
        return pl.Series("outcome", outcomes, strict=False).to_frame()
    if kinds.is_pandas_series(outcomes) or isinstance(outcomes, pl.Series):
        outcomes = outcomes.rename(outcomes.name or "outcome").to_frame()
    return to_polars(outcomes)


def check_same_order(frame: Any, outcomes: Any) -> None:
    """pandas would pair these rows by label, so position must not pair them otherwise."""
    labelled = kinds.is_pandas_dataframe(outcomes) or kinds.is_pandas_series(outcomes)
    if labelled and kinds.is_pandas_dataframe(frame):
        ours, theirs = frame.index, outcomes.index
        if not ours.equals(theirs) and ours.symmetric_difference(theirs, sort=False).empty:
            raise InputError(
                "The outcomes have the forecasts' index in another order. Pass "
                "outcomes.reindex(frame.index) to match by label, or .to_numpy() by position."
            )


def restorer(frame: Any) -> Restore:
    """What turns results into this kind of frame."""
    if kinds.is_pandas_dataframe(frame):
        return partial(_to_pandas, _flattened(frame.iloc[:1]).dtypes.to_dict())
    if kinds.is_pyarrow_table(frame):
        return partial(_to_pyarrow, frame.schema)
    return unchanged


def unchanged(table: pl.DataFrame, written: Collection[str] = ()) -> pl.DataFrame:
    return table


def _flattened(frame: Any) -> Any:
    pandas = kinds.get_pandas()
    if frame.columns.nlevels > 1:
        levels = (frame.columns.get_level_values(at) for at in range(frame.columns.nlevels))
        frame = frame.set_axis(merged_names([[*map(str, level)] for level in levels]), axis=1)
    dated = pandas.DatetimeIndex | pandas.PeriodIndex
    if frame.index.name is None and isinstance(frame.index, dated):
        frame = frame.rename_axis("time")
    if (
        frame.index.name is None
        and frame.index.inferred_type == "string"
        and isinstance(frame.columns, dated)
    ):
        frame = frame.rename_axis("expert")
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return (frame.reset_index(named) if named else frame).rename(columns=str)


def _check_headers(names: list[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"Several columns are called {listing(repeated)}. Rename or drop one.")


def _needs_text(column: Any) -> bool:
    """Whether polars has no fitting type: periods, offsets like +05:30, or numbers among words."""
    if isinstance(zone := getattr(column.dtype, "tz", None), timezone):
        return bool(zone.utcoffset(None) % timedelta(hours=1))
    kind = kinds.get_pandas().api.types.infer_dtype(column)
    return kind in ("period", "interval", "mixed", "mixed-integer")


def _to_pandas(dtypes: dict[str, Any], table: pl.DataFrame, written: Collection[str] = ()) -> Any:
    frame = table.to_pandas()
    for name in {*written} & {*table.columns} & {*dtypes}:
        as_dates = table.schema[name] == pl.Date
        frame[name] = (frame[name].dt.date if as_dates else frame[name]).astype(dtypes[name])
    return frame


def _to_pyarrow(schema: Any, table: pl.DataFrame, written: Collection[str] = ()) -> Any:
    arrow = table.to_arrow()
    for name in {*written} & {*table.columns} & {*schema.names}:
        position = arrow.schema.get_field_index(name)
        arrow = arrow.set_column(position, name, arrow[name].cast(schema.field(name).type))
    return arrow

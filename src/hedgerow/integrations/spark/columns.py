"""Users' columns: names that Spark would read as paths, and types that only Spark has."""

from collections.abc import Iterable

from pyspark.sql import Column, DataFrame, types
from pyspark.sql import functions as sf

#: These mean the same in Arrow and in polars.
_PORTABLE = (
    types.BinaryType,
    types.BooleanType,
    types.DateType,
    types.DayTimeIntervalType,
    types.NullType,
    types.NumericType,
    types.TimestampNTZType,
    types.TimestampType,
)


def column(name: str) -> Column:
    return sf.col("`" + name.replace("`", "``") + "`")


def columns(names: Iterable[str]) -> list[Column]:
    return [column(name) for name in names]


def portable(frame: DataFrame) -> DataFrame:
    """The frame in types that a worker can read. Any other column becomes plain text.

    That includes collated text, so that Spark groups and joins keys just as the workers do.
    """
    odd = (field.name for field in frame.schema if not _is_portable(field.dataType))
    text = {name: sf.collate(column(name).cast("string"), "UTF8_BINARY") for name in odd}
    return frame.withColumns(text) if text else frame


def collated(frame: DataFrame, like: types.StructType) -> DataFrame:
    """Text with its collation back, without which Spark will not join a result to its source."""
    texts = (field for field in like if isinstance(field.dataType, types.StringType))
    cast = {f.name: column(f.name).cast(f.dataType) for f in texts if f.name in frame.columns}
    return frame.withColumns(cast) if cast else frame


def _is_portable(kind: types.DataType) -> bool:
    match kind:
        case types.ArrayType():
            return _is_portable(kind.elementType)
        case types.MapType():
            return _is_portable(kind.keyType) and _is_portable(kind.valueType)
        case types.StructType():
            return all(_is_portable(field.dataType) for field in kind)
    return isinstance(kind, _PORTABLE) or kind == types.StringType()

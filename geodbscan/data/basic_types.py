"""Lossless conversion of Arrow columns to the basic types that GIS formats support."""

from datetime import timedelta

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from .arrow import (
    DATETIME_METADATA,
    JSON_METADATA,
    Column,
    build_arrow_table,
    decode_column,
    is_all_true,
    is_binary,
    is_text,
    list_field_column_pairs,
)
from .times import format_iso_timestamps, to_python_compatible


def to_basic_table(table: pa.Table) -> pa.Table:
    """Convert every column of `table` to a basic type."""
    return build_arrow_table(
        to_basic_column(field, decode_column(column))
        for field, column in list_field_column_pairs(table)
    )


def to_basic_column(field: pa.Field, column: Column) -> tuple[pa.Field, Column]:
    """Convert `column` to a basic type, or to text if no such type preserves its values."""
    dtype = column.type
    metadata = field.metadata
    if pa.types.is_nested(dtype):
        values = to_python_compatible(column).to_pylist(maps_as_pydicts="lossy")
        encode_json = msgspec.json.Encoder(enc_hook=str, decimal_format="number").encode
        texts = [None if value is None else encode_json(value) for value in values]
        column = pa.array(texts, pa.string())
        metadata = JSON_METADATA
    elif pa.types.is_timestamp(dtype):
        try:
            column = column.cast(pa.timestamp("ms", dtype.tz))
        except pa.ArrowInvalid:  # GeoPackage datetimes have millisecond precision.
            column = format_iso_timestamps(column)
        else:
            if dtype.tz:
                column = format_iso_timestamps(column)
                metadata = DATETIME_METADATA
    elif pa.types.is_date(dtype):
        column = column.cast(pa.date32())
    elif pa.types.is_unsigned_integer(dtype):
        fits_int64 = is_all_true(pc.less(column.cast(pa.uint64()), pa.scalar(2**63, pa.uint64())))
        column = column.cast(pa.int64() if fits_int64 else pa.string())
    elif pa.types.is_decimal(dtype) and dtype.precision <= 15:
        column = column.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_duration(dtype):
        durations = [
            None if ticks is None else _format_duration(ticks, dtype.unit)
            for ticks in column.cast(pa.int64()).to_pylist()
        ]
        column = pa.array(durations, pa.string())
    elif pa.types.is_fixed_size_binary(dtype) or pa.types.is_binary_view(dtype):
        column = column.cast(pa.large_binary())
    elif not (is_text(dtype) or is_binary(dtype) or _is_primitive(dtype)):
        column = column.cast(pa.string())
    return pa.field(field.name, column.type, metadata=metadata), column


def to_text_column(field: pa.Field, column: Column) -> Column:
    """Convert `column` to text: hexadecimal for binary values, and ISO 8601 for timestamps."""
    _, column = to_basic_column(field, decode_column(column))
    if is_binary(column.type):
        return pa.array([value and value.hex() for value in column.to_pylist()], pa.string())
    if pa.types.is_timestamp(column.type):
        return format_iso_timestamps(column)
    return column.cast(pa.large_string())


def _format_duration(ticks: int, unit: str) -> str:
    """Format `ticks` of `unit` like `str(timedelta)`, with nanoseconds if there are any."""
    nanoseconds_per_tick = {"s": 10**9, "ms": 10**6, "us": 1000, "ns": 1}[unit]
    microseconds, nanoseconds = divmod(ticks * nanoseconds_per_tick, 1000)
    text = str(timedelta(microseconds=microseconds))
    return f"{text if '.' in text else text + '.000000'}{nanoseconds:03}" if nanoseconds else text


def _is_primitive(dtype: pa.DataType) -> bool:
    return bool(pa.types.is_integer(dtype) or pa.types.is_floating(dtype) or dtype == pa.bool_())

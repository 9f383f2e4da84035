"""Arrow column conventions and helpers shared by the readers and writers."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .arrays import AnyArray, Float64Array, Int64Array

# Field metadata. Datetimes are stored as ISO text with this tag, because an Arrow timestamp
# column has one time zone for all rows.
DATETIME_METADATA = {b"GDAL:OGR:type": b"DateTime"}
JSON_METADATA = {b"GDAL:OGR:subtype": b"JSON"}

MAX_32_BIT_OFFSET_BYTES = 2**30  # A larger string or binary column gets 64-bit offsets.

Column = Any  # A pyarrow Array or ChunkedArray.
FieldColumnPair = tuple[pa.Field, Column]

# pyarrow tries to import pandas on first use. Trigger that here, where `runtime.startup` can
# attribute the import to this module.
pa.array([])


def is_text(dtype: pa.DataType) -> bool:
    return bool(pa.types.is_string(dtype) or pa.types.is_large_string(dtype))


def is_binary(dtype: pa.DataType) -> bool:
    return dtype in (pa.binary(), pa.large_binary())


def is_number(dtype: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(dtype) or pa.types.is_floating(dtype) or pa.types.is_decimal(dtype)
    )


def has_field_metadata(field: pa.Field, metadata: dict[bytes, bytes]) -> bool:
    """Check that the metadata of `field` contains every item of `metadata`."""
    return bool(metadata.items() <= (field.metadata or {}).items())


def describe_field_type(field: pa.Field) -> str:
    """Describe the type of `field` for a user, such as "integer" or "date and time"."""
    dtype = field.type
    if has_field_metadata(field, DATETIME_METADATA) or pa.types.is_timestamp(dtype):
        return "date and time"
    if has_field_metadata(field, JSON_METADATA) or pa.types.is_nested(dtype):
        return "list or object"
    if is_number(dtype):
        return "integer" if pa.types.is_integer(dtype) else "number"
    if is_text(dtype):
        return "text"
    return "date" if pa.types.is_date(dtype) else str(dtype)


def is_all_true(mask: Column) -> bool:
    """Check that every non-null value of `mask` is true."""
    return bool(pc.all(mask, min_count=0).as_py())


def is_any_true(mask: Column) -> bool:
    return bool(pc.any(mask, min_count=0).as_py())


def set_null_where(mask: Column, column: Column) -> Column:
    """Replace the values of `column` with null where `mask` is true."""
    return pc.if_else(mask, pa.scalar(None, column.type), column) if is_any_true(mask) else column


def to_numpy(column: Column) -> AnyArray:
    """Convert `column` to a NumPy array. Nulls in a numeric column become NaN."""
    array: AnyArray = column.to_numpy(zero_copy_only=False)
    return array


def decode_column(column: Column) -> Column:
    """Decode a dictionary, extension, string view or float16 column to a basic type."""
    if pa.types.is_dictionary(column.type):
        return decode_column(pc.dictionary_decode(column))
    if pa.types.is_float16(column.type):
        return column.cast(pa.float32())
    if isinstance(column.type, pa.BaseExtensionType):
        return column.cast(column.type.storage_type)
    return column.cast(pa.large_string()) if pa.types.is_string_view(column.type) else column


def widen_offsets(column: Column, copy_count: int = 1) -> Column:
    """Cast to 64-bit offsets if `copy_count` copies of the rows could overflow 32-bit offsets."""
    large_dtype = {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}.get(column.type)
    if large_dtype and copy_count * column.nbytes > MAX_32_BIT_OFFSET_BYTES:
        return column.cast(large_dtype)
    return column


def to_float64(column: Column) -> Float64Array:
    """Convert `column` to float64, with NaN for null. Integers above 2**53 are rounded."""
    return to_numpy(column.cast(pa.float64(), safe=False))


def compute_match_fraction(text: Column, pattern: str) -> float:
    """Compute the fraction of the non-null values of `text` that match the regex `pattern`."""
    return float(pc.mean(pc.match_substring_regex(text, pattern)).as_py() or 0)


def build_arrow_table(columns: Iterable[FieldColumnPair]) -> pa.Table:
    """Build a table that preserves the field metadata, which `pa.table` would drop."""
    pairs = list(columns)
    schema = pa.schema([field for field, _ in pairs])
    return pa.Table.from_arrays([column for _, column in pairs], schema=schema)


def list_field_column_pairs(table: pa.Table) -> list[FieldColumnPair]:
    """List the (field, column) pairs of `table`."""
    return list(zip(table.schema, table.columns, strict=True))


def take_rows(table: pa.Table, rows: Int64Array) -> pa.Table:
    """Select `rows` by index. A table without columns is returned unchanged."""
    return table.take(rows) if table.num_columns else table

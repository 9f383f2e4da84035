"""Conversion between Arrow timestamps and ISO 8601 text with a UTC offset per row."""

import contextlib
from datetime import UTC, datetime, timedelta, tzinfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .arrays import Float64Array, Int64Array
from .arrow import DATETIME_METADATA, Column, has_field_metadata, is_all_true, is_any_true, to_numpy

UTC_OFFSET_PATTERN = r"(?:Z|[-+]\d\d(?::?\d\d)?)$"
_TIMESTAMP_UNITS = ("s", "ms", "us", "ns")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EPOCH_SECONDS_RANGE = -62_100_000_000, 253_370_000_000  # The years 2 to 9998.


def parse_iso_timestamps(text: Column, zone: str | None) -> Column:
    """Parse ISO `text` into timestamps, in the coarsest of ms, us and ns that is lossless.

    The text must have UTC offsets if and only if `zone` is set. Otherwise raise `ArrowInvalid`.
    """
    for unit in ("ms", "us"):
        with contextlib.suppress(pa.ArrowInvalid):
            # A failing cast is slow, so try a sample first.
            text.slice(0, 100).cast(pa.timestamp(unit, zone))
            return text.cast(pa.timestamp(unit, zone))
    return text.cast(pa.timestamp("ns", zone))


def parse_wall_clock_times(text: Column) -> Column:
    """Parse ISO `text` into naive timestamps, ignoring any UTC offsets."""
    return parse_iso_timestamps(
        pc.replace_substring_regex(text, rf"(:\d\d(?:\.\d+)?){UTC_OFFSET_PATTERN}", r"\1"), None
    )


def to_local_times(times: Column) -> Column:
    """Convert `times` to naive timestamps in the column's time zone."""
    naive_times = times.cast(pa.timestamp(times.type.unit))
    if times.type.tz in (None, "UTC"):
        return naive_times
    return pc.add(naive_times, pa.array(_compute_utc_offsets(times), pa.duration("s")))


def _compute_utc_offsets(times: Column) -> Int64Array:
    """Compute the UTC offset of each timestamp, in seconds.

    Use Python's time zone database, because Arrow often finds none on Windows.
    """
    zone: tzinfo = pa.lib.string_to_tzinfo(times.type.tz)
    ticks = to_numpy(times.cast(pa.int64()).fill_null(0))
    ticks_per_second = 1000 ** _TIMESTAMP_UNITS.index(times.type.unit)
    seconds = np.clip(ticks // ticks_per_second, *_EPOCH_SECONDS_RANGE)

    def look_up_offsets(instants: Int64Array) -> Int64Array:
        datetimes = (
            (_EPOCH + timedelta(seconds=instant)).astimezone(zone) for instant in instants.tolist()
        )
        return np.array(
            [(local.utcoffset() or timedelta()).total_seconds() for local in datetimes], np.int64
        )

    # Individual times need a lookup only on days when the offset changes.
    days, day_indices = np.unique(seconds // 86_400, return_inverse=True)
    start_offsets = look_up_offsets(days * 86_400)
    end_offsets = look_up_offsets((days + 1) * 86_400)
    offsets = start_offsets[day_indices]
    is_transition_day = (start_offsets != end_offsets)[day_indices]
    distinct_seconds, inverse = np.unique(seconds[is_transition_day], return_inverse=True)
    offsets[is_transition_day] = look_up_offsets(distinct_seconds)[inverse]
    return offsets


def parse_datetime_columns(table: pa.Table) -> pa.Table:
    """Parse the text columns tagged as datetimes into timestamps, unless that loses an offset."""
    for index, field in enumerate(table.schema):
        if has_field_metadata(field, DATETIME_METADATA):
            is_utc = is_all_true(pc.ends_with(table[index], "Z"))
            try:
                times = parse_iso_timestamps(table[index], "UTC" if is_utc else None)
            except pa.ArrowInvalid:
                continue
            table = table.set_column(index, field.name, times)
    return table


def _to_microsecond_dtype(dtype: pa.DataType) -> pa.DataType:
    """Replace nanosecond units with microseconds in `dtype` and its nested types."""
    if getattr(dtype, "unit", None) == "ns":
        if pa.types.is_timestamp(dtype):
            return pa.timestamp("us", dtype.tz)
        return pa.duration("us") if pa.types.is_duration(dtype) else pa.time64("us")
    if pa.types.is_struct(dtype):
        return pa.struct([field.with_type(_to_microsecond_dtype(field.type)) for field in dtype])
    if pa.types.is_list(dtype) or pa.types.is_large_list(dtype):
        value_dtype = _to_microsecond_dtype(dtype.value_type)
        return dtype if value_dtype == dtype.value_type else pa.large_list(value_dtype)
    return dtype


def to_python_compatible(column: Column) -> Column:
    """Convert `column` so that Python types can represent its values.

    Nanoseconds are truncated, and a column with years before 1 becomes date text.
    """
    dtype = _to_microsecond_dtype(column.type)
    if dtype != column.type:
        column = column.cast(dtype, safe=False)
    if pa.types.is_timestamp(dtype) and not dtype.tz and is_any_true(pc.less(column, datetime.min)):
        return column.cast(pa.date32()).cast(pa.string())
    return column


def format_iso_timestamps(times: Column) -> Column:
    """Format `times` as ISO 8601 text, with UTC offsets if the column has a time zone."""
    if times.type.tz in (None, "UTC"):
        text = pc.replace_substring(to_local_times(times).cast(pa.string()), " ", "T")
        return pc.binary_join_element_wise(text, "Z", "") if times.type.tz else text
    # Local mean time offsets have seconds, but ISO offsets cannot. Shifting by the truncated
    # offset preserves the instant.
    offset_minutes, inverse = np.unique(
        np.trunc(_compute_utc_offsets(times) / 60).astype(np.int64), return_inverse=True
    )
    offsets = pa.array(60 * offset_minutes[inverse], pa.duration("s"))
    local_text = format_iso_timestamps(pc.add(times.cast(pa.timestamp(times.type.unit)), offsets))
    offset_texts = [
        f"{'+-'[minutes < 0]}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
        for minutes in offset_minutes.tolist()
    ]
    suffixes = pa.array(offset_texts, pa.string()).take(inverse)
    return pc.binary_join_element_wise(local_text, suffixes, "")


def from_milliseconds(times: Float64Array, zone: str | None = None) -> pa.Array:
    """Convert milliseconds since the epoch to timestamps, with null for NaN."""
    return pa.array(
        np.nan_to_num(times).astype(np.int64), pa.timestamp("ms", zone), np.isnan(times)
    )

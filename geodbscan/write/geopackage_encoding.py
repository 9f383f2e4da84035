"""The GeoPackage encoding of values and geometries."""

import struct
import zlib
from datetime import datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from ..data.arrays import AnyArray, Float64Array
from ..data.arrow import (
    DATETIME_METADATA,
    Column,
    has_field_metadata,
    is_all_true,
    is_any_true,
)
from ..data.times import format_iso_timestamps
from ..data.wkb import decode_wkb_points, wkb_to_shapes

_CONFORMANT_TIME = r"T\d\d:\d\d(:\d\d(\.\d{1,3})?)?Z?$"


class GeometryColumn(NamedTuple):
    """A WKB column with its bounding boxes and dimensions."""

    wkb: Column
    # Arrays of min x, max x, min y and max y by row. NaN without geometry.
    bounds: list[Float64Array]
    are_points: bool
    has_z: bool
    has_m: bool

    @classmethod
    def from_wkb(cls, wkb: Column, geometries: AnyArray | None = None) -> GeometryColumn:
        """Measure `wkb`. Passing its Shapely `geometries` saves parsing it."""
        if geometries is None:
            if points := decode_wkb_points(pa.chunked_array(wkb)):
                coordinates, type_code = points
                x, y = coordinates[:2]
                return cls(wkb, [x, x, y, y], True, type_code in (1001, 3001), type_code > 2000)
            with np.errstate(invalid="ignore", over="ignore"):
                geometries = wkb_to_shapes(wkb)
        bounds = list(shapely.bounds(geometries).T[[0, 2, 1, 3]])
        has_z = bool(shapely.has_z(geometries).any())
        has_m = bool(shapely.has_m(geometries).any())
        return cls(wkb, bounds, False, has_z, has_m)

    def compute_checksum(self) -> int:
        """Compute the CRC-32 of each row's min x, and then of each row's min y. NaN counts as 0."""
        checksum = 0
        for minimums in self.bounds[::2]:
            checksum = zlib.crc32((np.nan_to_num(minimums) + 0.0).astype("<f8").data, checksum)
        return checksum

    def encode_blobs(self, start: int, row_count: int, srs_id: int) -> Column:
        """Encode `row_count` rows from `start`, each as header, envelope and WKB.

        Points have no envelope.
        """
        dtype = pa.large_binary()
        flags = 1 if self.are_points else 3
        parts = [pa.scalar(struct.pack("<2sBBi", b"GP", 0, flags, srs_id), dtype)]
        if not self.are_points:
            envelopes = np.column_stack([bound[start : start + row_count] for bound in self.bounds])
            buffers = [None, pa.py_buffer(envelopes)]
            parts.append(pa.Array.from_buffers(pa.binary(32), row_count, buffers).cast(dtype))
        wkb = self.wkb.slice(start, row_count).cast(dtype)
        return pc.binary_join_element_wise(*parts, wkb, pa.scalar(b"", dtype))


def convert_nonconformant_times(table: pa.Table) -> pa.Table:
    """Convert to plain text the time columns that a GeoPackage DATETIME cannot represent.

    A DATETIME has millisecond precision, and no UTC offset other than Z.
    """
    for index, field in enumerate(table.schema):
        if has_field_metadata(field, DATETIME_METADATA) and not _are_times_conformant(table[index]):
            table = table.set_column(index, field.remove_metadata(), table[index])
        elif pa.types.is_timestamp(field.type) and is_any_true(pc.less(table[index], datetime.min)):
            table = table.set_column(index, field.name, format_iso_timestamps(table[index]))
    return table


def _are_times_conformant(times: Column) -> bool:
    # Checking for the lengths of second and millisecond precision is 10x faster than the regex.
    lengths = pc.unique(_compute_lengths_without_zone(times)).drop_null().to_pylist()
    return {*lengths} <= {19, 23} or is_all_true(pc.match_substring_regex(times, _CONFORMANT_TIME))


def _compute_lengths_without_zone(times: Column) -> Column:
    return pc.subtract(pc.binary_length(times), pc.ends_with(times, "Z").cast(pa.int32()))


def encode_for_sqlite(field: pa.Field, column: Column) -> Column:
    """Encode `column` for SQLite: dates and times become text, and times get three decimals."""
    if has_field_metadata(field, DATETIME_METADATA):
        lengths = _compute_lengths_without_zone(column)
        column = column.cast(pa.large_string())
        distinct_lengths = pc.unique(lengths).drop_null().to_pylist()
        for length in distinct_lengths:
            padded = pc.binary_replace_slice(column, length, length, ":00.000"[length - 16 :])
            if len(distinct_lengths) == 1:
                return padded
            column = pc.if_else(pc.equal(lengths, length), padded, column)
        return column
    if pa.types.is_timestamp(column.type):
        return format_iso_timestamps(column)
    return column.cast(pa.string()) if pa.types.is_date(column.type) else column

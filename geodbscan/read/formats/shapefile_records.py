"""Vectorized reading of a shapefile's fixed-width records: its points and its attribute table.

Each function returns None for anything irregular, which is then left to GDAL.
"""

import struct
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...data.arrays import UInt8Array
from ...data.arrow import Column, is_all_true, is_any_true, set_null_where
from ...data.wkb import points_to_wkb
from ...runtime import Progress, run_in_chunks
from ..limits import check_memory

_HEADER_SIZE = 100  # Of a .shp and a .shx.
_POINT_SHAPE_TYPE = 1
_POINT_DTYPE = np.dtype([("header", ">i4", 2), ("shape_type", "<i4"), ("xy", "<f8", 2)])
_DESCRIPTOR_SIZE = 32  # Of a .dbf's own header, and of each field's descriptor.
_BYTES_PER_CHUNK = 40_000_000  # Each call waits for the GIL while Numba is imported.
_SPACE = ord(" ")
_ARROW_TYPES = {
    "OFTString": pa.string(),
    "OFTInteger": pa.int32(),
    "OFTInteger64": pa.int64(),
    "OFTReal": pa.float64(),
    "OFTDate": pa.date32(),
}
# The bytes of a value that Arrow and GDAL parse alike. GDAL reads 0x1F as 0, for example.
_NUMBER_BYTES = b" 0123456789+-.eE*"


class DbfLayout(NamedTuple):
    """The position of the records in a .dbf file."""

    row_count: int
    data_offset: int
    row_size: int  # In bytes, including the deletion flag.

    @classmethod
    def from_header(cls, header: bytes) -> DbfLayout:
        return cls(*struct.unpack_from("<IHH", header, 4))


class _IrregularValueError(Exception):
    """A field has a value whose meaning is left to GDAL."""


def map_records(path: Path, layout: DbfLayout) -> UInt8Array:
    """Map the records of the .dbf at `path` into memory, with the shape (rows, row size)."""
    data = np.asarray(np.memmap(path, np.uint8, "r"))[layout.data_offset :]
    return data[: layout.row_count * layout.row_size].reshape(layout.row_count, layout.row_size)


def read_points(shp_path: Path, shx_path: Path, row_count: int) -> Column | None:
    """Read the shapes as WKB, if they are `row_count` consecutive, finite XY points."""
    if shp_path.stat().st_size != _HEADER_SIZE + row_count * _POINT_DTYPE.itemsize:
        return None
    records = np.fromfile(shp_path, _POINT_DTYPE, offset=_HEADER_SIZE)
    word_offsets = np.fromfile(shx_path, ">i4", 2 * row_count, offset=_HEADER_SIZE)[::2]
    expected_offsets = (_HEADER_SIZE + np.arange(row_count) * _POINT_DTYPE.itemsize) // 2
    is_regular = (
        np.array_equal(word_offsets, expected_offsets)
        and (records["shape_type"] == _POINT_SHAPE_TYPE).all()
        and np.isfinite(records["xy"]).all()
    )
    return points_to_wkb(*records["xy"].T) if is_regular else None


def read_attributes(
    path: Path, layout: DbfLayout, names: list[str], ogr_types: list[str], progress: Progress
) -> pa.Table | None:
    """Read the fields that GDAL lists as `names` and `ogr_types`, with text as Latin-1."""
    with path.open("rb") as file:
        descriptors = file.read(_DESCRIPTOR_SIZE * (len(names) + 1))[_DESCRIPTOR_SIZE:]
    fields = list(struct.iter_unpack("11xc4xB15x", descriptors))
    offsets = np.cumsum([1, *(width for _, width in fields)])
    has_regular_fields = all(code in b"CNFD" and width for code, width in fields)
    if not (fields and has_regular_fields and offsets[-1] == layout.row_size):
        return None
    dtypes = [_ARROW_TYPES[ogr_type] for ogr_type in ogr_types]
    all_records = map_records(path, layout)
    tables = {}

    def read_chunk(start: int, stop: int) -> None:
        records = all_records[start:stop]
        is_used = (records.max(axis=0) != _SPACE) | (records.min(axis=0) != _SPACE)
        columns = []
        for field_start, field_stop, dtype in zip(offsets, offsets[1:], dtypes, strict=False):
            used_offsets = field_start + np.flatnonzero(is_used[field_start:field_stop])
            if len(used_offsets):
                cells = records[:, used_offsets[0] : used_offsets[-1] + 1]
                columns.append(_parse_cells(np.ascontiguousarray(cells), dtype))
            else:
                columns.append(pa.nulls(len(records), dtype))
        tables[start] = pa.table(columns, names)
        if not start:
            check_memory(path.name, tables[0].nbytes / stop * layout.row_count)

    chunk_size = max(_BYTES_PER_CHUNK // layout.row_size, 4096)
    try:
        run_in_chunks(read_chunk, layout.row_count, progress, chunk_size, chunk_size)
    except _IrregularValueError, pa.ArrowInvalid:
        return None
    return pa.concat_tables(tables[start] for start in sorted(tables))


def _parse_cells(cells: UInt8Array, dtype: pa.DataType) -> Column:
    """Parse `cells`, which has the shape (rows, width), as `dtype`."""
    if not cells.all():  # A null byte ends a value.
        cells = np.where(np.logical_and.accumulate(cells, axis=1), cells, _SPACE)
    offsets = np.arange(len(cells) + 1, dtype=np.int32) * cells.shape[1]
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(cells)]
    text = pc.ascii_trim(pa.Array.from_buffers(pa.string(), len(cells), buffers), " ")
    text = set_null_where(pc.equal(pc.binary_length(text), 0), text)
    if dtype == pa.string():
        return text if cells.max() < 128 else _decode_latin_1(text)
    if cells.tobytes().translate(None, _NUMBER_BYTES):
        raise _IrregularValueError
    if dtype == pa.date32():
        return _parse_dates(text)
    return set_null_where(pc.starts_with(text, "*"), text).cast(dtype)


def _decode_latin_1(text: Column) -> Column:
    encoded = pc.dictionary_encode(text.view(pa.binary()))
    values = [value.decode("latin-1") for value in encoded.dictionary.to_pylist()]
    return pa.array(values, pa.string()).take(encoded.indices)


def _parse_dates(text: Column) -> Column:
    """Parse dates of the form YYYYMMDD, of which 00000000 is null."""
    text = set_null_where(pc.equal(text, "00000000"), text)
    if is_any_true(pc.starts_with(text, "0")) or not is_all_true(pc.ascii_is_decimal(text)):
        raise _IrregularValueError
    with_month_separator = pc.binary_replace_slice(text, 4, 4, "-")
    return pc.binary_replace_slice(with_month_separator, 7, 7, "-").cast(pa.date32())
